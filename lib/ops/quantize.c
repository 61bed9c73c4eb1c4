/* Turning real numbers into integer levels, and back. */
#include "ops/quantize.h"

#include <math.h>

#include "ops/narrow.h"

enum {
    FLOAT_LEVELS = NT_BYTE_FLOATS | NT_ONLY(NT_FLOAT4E2M1),
    LEVELS = NT_BYTE_LEVELS | NT_ONLY(NT_INT16) | NT_ONLY(NT_UINT16) | NT_PACKED_INTEGERS | FLOAT_LEVELS,
    SIGNED_LEVELS = NT_SIGNED | NT_ONLY(NT_INT4) | NT_ONLY(NT_INT2)
};

int64_t nt_level_load(const nt_view *view, size_t index)
{
    return view ? nt_view_integer(view, index) : 0;
}

void nt_level_store(const nt_view *view, size_t index, double steps, int64_t zero_point)
{
    size_t bits = nt_dtype_describe(view->dtype).bits;
    double range = ldexp(1, (int)bits);
    double least = nt_dtype_in(view->dtype, SIGNED_LEVELS) ? -range / 2 : 0;
    double unbounded = nearbyint(steps) + (double)zero_point;
    int64_t level = (int64_t)fmin(fmax(unbounded, least), least + range - 1);
    if (bits >= 8)
        nt_view_set_integer(view, index, level);
    else
        nt_narrow_store(view, index, (double)level, (nt_rounding){ 0 });
}

bool nt_type_is_single(const nt_type *type)
{
    for (int axis = 0; axis < type->rank; axis++) {
        if (!nt_dim_is(type->dims[axis], 1))
            return false;
    }
    return true;
}

nt_status nt_expect_zero_point_of(const nt_ir_node *node, size_t zero_point, size_t data)
{
    if (!nt_has_input(node, zero_point))
        return NT_OK;
    nt_dtype given = nt_input_type(node, zero_point)->dtype;
    nt_dtype needed = nt_input_type(node, data)->dtype;
    if (given != needed)
        return nt_fail(NT_ERR_SHAPE, "input %zu is %s, but must be %s like input %zu", zero_point,
                       nt_dtype_name(given), nt_dtype_name(needed), data);
    return NT_OK;
}

/* QuantizeLinear and DequantizeLinear, whose inputs are the data, the scales and the zero points. */

static nt_status check_zero_point_shape(const nt_ir_node *node)
{
    if (!nt_has_input(node, 2))
        return NT_OK;
    const nt_type *scale = nt_input_type(node, 1);
    const nt_type *zero_point = nt_input_type(node, 2);
    if (scale->rank == 0 || zero_point->rank == 0)
        return nt_expect_scalar(node, scale->rank == 0 ? 2 : 1);
    bool differ = scale->rank != zero_point->rank;
    for (int axis = 0; axis < scale->rank && !differ; axis++)
        differ = nt_dim_conflict(scale->dims[axis], zero_point->dims[axis]);
    return differ ? nt_fail_inputs(node, 1, 2, "differ in shape") : NT_OK;
}

static nt_status check_blocks(nt_ir_graph *graph, const nt_ir_node *node, int axis, int64_t block_size)
{
    const nt_type *x = nt_input_type(node, 0);
    NT_TRY(nt_expect_rank(node, 1, x->rank, x->rank));
    for (int i = 0; i < x->rank; i++) {
        nt_dim needed = i == axis ? nt_dim_ceil_div(graph->dims, x->dims[i], block_size) : x->dims[i];
        if (nt_dim_conflict(nt_input_type(node, 1)->dims[i], needed))
            return nt_fail_inputs(node, 0, 1, "don't have one scale for each block");
    }
    return NT_OK;
}

/* With one scale `axis` means nothing, and may be out of range. */
static nt_status check_granularity(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_type *x = nt_input_type(node, 0);
    const nt_type *scale = nt_input_type(node, 1);
    int64_t given_axis = nt_rule_attr(node, "axis")->i;
    int64_t block_size = nt_rule_attr(node, "block_size")->i;
    if (block_size < 0)
        return nt_fail(NT_ERR_GRAPH, "block_size is %" PRId64 ", but can't be negative", block_size);
    NT_TRY(check_zero_point_shape(node));
    if (scale->rank <= 1 && nt_type_is_single(scale)) {
        if (given_axis < 0)
            nt_set_attr(node, nt_attr_int("axis", given_axis >= -x->rank ? given_axis + x->rank : 0));
        return NT_OK;
    }
    int axis = 0;
    NT_TRY(nt_resolve_axis(given_axis, x->rank, &axis));
    nt_set_attr(node, nt_attr_int("axis", axis));
    return block_size > 0 ? check_blocks(graph, node, axis, block_size)
                          : nt_expect_vector(node, 1, x->dims[axis]);
}

/* An attribute that is 0, or names one of the types. */
static nt_status read_dtype_attr(const nt_ir_node *node, const char *name, nt_dtypes allowed, nt_dtype *dtype)
{
    const nt_attr *attr = nt_rule_attr(node, name);
    return attr->i == 0 ? NT_OK : nt_attr_dtype(attr, allowed, dtype);
}

static nt_status set_output_like_input(nt_ir_node *node, nt_dtype dtype)
{
    nt_shape shape;
    nt_shape_of(nt_input_type(node, 0), &shape);
    return nt_set_output(node, 0, dtype, &shape);
}

static nt_status infer_quantize(nt_ir_graph *graph, nt_ir_node *node)
{
    NT_TRY(check_granularity(graph, node));
    nt_dtype precision = NT_UNDEFINED;
    NT_TRY(read_dtype_attr(node, "precision", NT_FLOATS, &precision));
    nt_dtype dtype = nt_has_input(node, 2) ? nt_input_type(node, 2)->dtype : NT_UINT8;
    NT_TRY(read_dtype_attr(node, "output_dtype", LEVELS, &dtype));
    if (nt_has_input(node, 2) && nt_input_type(node, 2)->dtype != dtype)
        return nt_fail(NT_ERR_SHAPE, "output_dtype is %s, but the zero point is %s", nt_dtype_name(dtype),
                       nt_dtype_name(nt_input_type(node, 2)->dtype));
    return set_output_like_input(node, dtype);
}

static nt_status infer_dequantize(nt_ir_graph *graph, nt_ir_node *node)
{
    NT_TRY(check_granularity(graph, node));
    nt_dtype scale = nt_input_type(node, 1)->dtype;
    nt_dtype dtype = scale == NT_FLOAT8E8M0 ? NT_FLOAT32 : scale;
    NT_TRY(read_dtype_attr(node, "output_dtype", NT_SCALES, &dtype));
    return set_output_like_input(node, dtype);
}

/* Which scale and zero point go with each element. */
typedef struct granularity {
    size_t size;  /* of the axis; 0 if there is one scale */
    size_t inner; /* the elements after the axis */
    size_t block_size;
    size_t n_blocks;
} granularity;

static granularity granularity_of(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    if (call->inputs[1]->count == 1)
        return (granularity){ 0 };
    int axis = (int)nt_kernel_attr(call, "axis")->i;
    size_t block_size = (size_t)nt_kernel_attr(call, "block_size")->i;
    return (granularity){ .size = (size_t)x->dims[axis],
                          .inner = nt_view_span(x, axis + 1, x->rank),
                          .block_size = block_size,
                          .n_blocks = block_size ? (size_t)call->inputs[1]->dims[axis] : 0 };
}

static size_t pair_of(const granularity *g, size_t element)
{
    if (g->size == 0)
        return 0;
    size_t line = element / g->inner;
    if (g->block_size == 0)
        return line % g->size;
    size_t block = line / g->size * g->n_blocks + line % g->size / g->block_size;
    return block * g->inner + element % g->inner;
}

/* The nearest number that a float type holds. An integer type leaves it as it is. */
static double in_precision(nt_dtype dtype, double number)
{
    if (!nt_dtype_in(dtype, NT_SCALES))
        return number;
    max_align_t element;
    nt_number_store(dtype, &element, 0, number);
    return nt_number_load(dtype, &element, 0);
}

static double zero_point_of(const nt_kernel_call *call, size_t pair)
{
    return nt_kernel_input(call, 2) ? nt_view_number(call->inputs[2], pair) : 0;
}

static nt_status run_quantize(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    const nt_view *scales = call->inputs[1];
    int64_t given = nt_kernel_attr(call, "precision")->i;
    nt_dtype precision = given ? (nt_dtype)given : scales->dtype;
    const nt_view *y = call->outputs[0];
    nt_rounding rounding = { .saturates = nt_kernel_attr(call, "saturate")->i };
    granularity g = granularity_of(call);
    for (size_t i = 0; i < x->count; i++) {
        size_t pair = pair_of(&g, i);
        double steps = in_precision(precision, nt_view_number(x, i)) /
                       in_precision(precision, nt_view_number(scales, pair));
        steps = in_precision(precision, steps);
        double zero_point = zero_point_of(call, pair);
        if (nt_dtype_in(y->dtype, FLOAT_LEVELS))
            nt_narrow_store(y, i, zero_point == 0 ? steps : steps + zero_point, rounding); /* keeps -0 */
        else
            nt_level_store(y, i, steps, (int64_t)zero_point);
    }
    return NT_OK;
}

static nt_status run_dequantize(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    granularity g = granularity_of(call);
    for (size_t i = 0; i < x->count; i++) {
        size_t pair = pair_of(&g, i);
        double steps = nt_view_number(x, i) - zero_point_of(call, pair);
        nt_view_set_number(call->outputs[0], i, steps * nt_view_number(call->inputs[1], pair));
    }
    return NT_OK;
}

const nt_op nt_op_quantize_linear = {
    .name = "QuantizeLinear",
    .inputs = { 2, 3 },
    .outputs = { 1, 1 },
    .dtypes = NT_SCALES | NT_ONLY(NT_INT32),
    .operand_dtypes = { [1] = NT_SCALES | NT_ONLY(NT_INT32) | NT_ONLY(NT_FLOAT8E8M0), [2] = LEVELS },
    .attrs = NT_RULES(NT_RULE_INT("axis", 1, NT_USE_DEFAULT), NT_RULE_INT("block_size", 0, NT_USE_DEFAULT),
                      NT_RULE_INT("output_dtype", 0, NT_USE_DEFAULT),
                      NT_RULE_INT("precision", 0, NT_USE_DEFAULT), NT_RULE_SWITCH("saturate", 1)),
    .infer = infer_quantize,
    .reference = run_quantize,
};

const nt_op nt_op_dequantize_linear = {
    .name = "DequantizeLinear",
    .flags = NT_OP_NEVER_FOLD,
    .inputs = { 2, 3 },
    .outputs = { 1, 1 },
    .dtypes = LEVELS | NT_ONLY(NT_INT32),
    .operand_dtypes = { [1] = NT_SCALES | NT_ONLY(NT_FLOAT8E8M0) },
    .attrs = NT_RULES(NT_RULE_INT("axis", 1, NT_USE_DEFAULT), NT_RULE_INT("block_size", 0, NT_USE_DEFAULT),
                      NT_RULE_INT("output_dtype", 0, NT_USE_DEFAULT)),
    .infer = infer_dequantize,
    .reference = run_dequantize,
};

/* DynamicQuantizeLinear */

static nt_status infer_dynamic_quantize(nt_ir_graph *graph, nt_ir_node *node)
{
    (void)graph;
    const nt_shape scalar = { 0 };
    NT_TRY(nt_set_output(node, 1, NT_FLOAT32, &scalar));
    NT_TRY(nt_set_output(node, 2, NT_UINT8, &scalar));
    return set_output_like_input(node, NT_UINT8);
}

static nt_status run_dynamic_quantize(const nt_kernel_call *call)
{
    const float *x = call->inputs[0]->data;
    size_t count = call->inputs[0]->count;
    float least = 0;
    float most = 0;
    for (size_t i = 0; i < count; i++) {
        least = fminf(least, x[i]);
        most = fmaxf(most, x[i]);
    }
    /* The formula gives 0 for a tensor of zeros, which nothing could be divided by. */
    float scale = most == least ? 1 : (most - least) / UINT8_MAX;
    uint8_t zero_point = 0;
    nt_view zero_point_view = nt_scalar_view(NT_UINT8, &zero_point);
    nt_level_store(&zero_point_view, 0, -least / scale, 0);
    for (size_t i = 0; i < count; i++)
        nt_level_store(call->outputs[0], i, x[i] / scale, zero_point);
    if (nt_kernel_output(call, 1))
        nt_view_set_number(call->outputs[1], 0, scale);
    if (nt_kernel_output(call, 2))
        nt_view_set_integer(call->outputs[2], 0, zero_point);
    return NT_OK;
}

const nt_op nt_op_dynamic_quantize_linear = {
    .name = "DynamicQuantizeLinear",
    .inputs = { 1, 1 },
    .outputs = { 1, 3 },
    .dtypes = NT_ONLY(NT_FLOAT32),
    .infer = infer_dynamic_quantize,
    .reference = run_dynamic_quantize,
};
