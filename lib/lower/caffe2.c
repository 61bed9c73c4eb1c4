#include "lower/caffe2.h"

bool nt_caffe2_attr_is_inert(const char *name)
{
    static const char *const inert[] = {
        "net_pos",
        "length1", /* a guess that Caffe2's transform passes to backends */
        /* Model builders put these two on every op. The lowerings of the ops that heed them read them. */
        "order",
        "is_test",
        /* The choice and tuning of an engine. */
        "algo",
        "allow_broadcast_fastpath",
        "convolution_transform_strategy",
        "cudnn_exhaustive_search",
        "cudnn_state",
        "deterministic",
        "enable_tensor_core",
        "engine",
        "exhaustive_search",
        "float16_compute",
        "force_algo",
        "force_algo_dgrad",
        "force_algo_fwd",
        "force_algo_wgrad",
        "shared_buffer",
        "use_cudnn",
        "use_gpu_engine",
        "ws_nbytes_limit",
        /* For the backward pass. */
        "grad_on_weights",
        "no_bias",
        "no_gradient_to_input",
    };
    for (size_t i = 0; i < NT_COUNT_OF(inert); i++) {
        if (strcmp(name, inert[i]) == 0)
            return true;
    }
    return false;
}

/* `upper` is in capitals. This is strcasecmp without the locale. */
static bool equals_in_any_case(const char *text, const char *upper)
{
    for (; *upper; text++, upper++) {
        bool is_lower = *text >= 'a' && *text <= 'z';
        if ((is_lower ? *text - 'a' + 'A' : *text) != *upper)
            return false;
    }
    return *text == '\0';
}

bool nt_caffe2_is_channels_last(nt_lower *l)
{
    const char *order = nt_lower_string(l, "order", "NCHW");
    if (equals_in_any_case(order, "NHWC"))
        return true;
    if (!equals_in_any_case(order, "NCHW"))
        nt_lower_fail(l, NT_ERR_GRAPH, "'order' is '%s', not NCHW or NHWC", order);
    return false;
}

nt_axis_span nt_caffe2_channels(nt_lower *l, nt_ir_value *x)
{
    if (x->type.rank < 2)
        nt_lower_fail(l, NT_ERR_SHAPE, "an input has rank %d, and so no channels", x->type.rank);
    return nt_span_axis(x, nt_caffe2_is_channels_last(l) && x->type.rank >= 2 ? x->type.rank - 1 : 1);
}

int64_t nt_caffe2_groups(nt_lower *l, nt_axis_span channels, int64_t fallback)
{
    int64_t groups = nt_lower_int(l, "group", fallback);
    nt_dim count = nt_span_size(l, channels);
    if (groups < 1 || groups > INT32_MAX)
        nt_lower_fail(l, NT_ERR_GRAPH, "'group' is out of range: %lld", (long long)groups);
    else if (!nt_dim_is_constant(count))
        nt_lower_needs_sizes(l, "its channels");
    else if (count.value % groups != 0)
        nt_lower_fail(l, NT_ERR_SHAPE, "%lld channels can't form %lld groups", (long long)count.value,
                      (long long)groups);
    else
        return groups;
    return 1;
}

nt_dtype nt_lower_caffe2_dtype(nt_lower *l, const char *name, nt_dtype fallback)
{
    static const struct {
        const char *name;
        int number;
        nt_dtype dtype;
    } types[] = {
        { "FLOAT", 1, NT_FLOAT32 },   { "INT32", 2, NT_INT32 },  { "BOOL", 5, NT_BOOL },
        { "UINT8", 6, NT_UINT8 },     { "INT8", 7, NT_INT8 },    { "UINT16", 8, NT_UINT16 },
        { "INT16", 9, NT_INT16 },     { "INT64", 10, NT_INT64 }, { "FLOAT16", 12, NT_FLOAT16 },
        { "DOUBLE", 13, NT_FLOAT64 },
    };
    const nt_attr *attr = nt_lower_attr(l, name);
    if (!attr)
        return fallback;
    bool is_named = attr->kind == NT_ATTR_STRING;
    int64_t number = is_named ? 0 : nt_lower_int(l, name, 0);
    for (size_t i = 0; i < NT_COUNT_OF(types); i++) {
        if (is_named ? equals_in_any_case(attr->s, types[i].name) : number == types[i].number)
            return types[i].dtype;
    }
    if (is_named)
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "'%s' is '%s', which is not a numeric type", name, attr->s);
    else
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "'%s' is %lld, which is not a numeric type", name,
                      (long long)number);
    return fallback;
}

void nt_caffe2_require_inference(nt_lower *l)
{
    if (nt_lower_int(l, "is_test", 0) == 0)
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "training (is_test=0) is not supported");
}

nt_ir_value *nt_caffe2_only_input(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    return nt_lower_input(l, 0);
}

void nt_caffe2_read_floats(nt_lower *l, size_t index, float *numbers, size_t count)
{
    const nt_view *given = nt_lower_data(l, index);
    if (!given)
        return;
    if (given->dtype != NT_FLOAT32 || given->count != count)
        nt_lower_fail(l, NT_ERR_SHAPE, "input %zu must hold %zu of float32, not %zu of %s", index, count,
                      given->count, nt_dtype_name(given->dtype));
    else
        memcpy(numbers, given->data, count * sizeof *numbers);
}

nt_ir_value **nt_caffe2_all_inputs(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, SIZE_MAX);
    nt_ir_value **inputs = nt_lower_alloc(l, l->op->n_inputs, sizeof(nt_ir_value *));
    for (size_t i = 0; inputs && i < l->op->n_inputs; i++)
        inputs[i] = nt_lower_input(l, i);
    return l->status == NT_OK ? inputs : NULL;
}
