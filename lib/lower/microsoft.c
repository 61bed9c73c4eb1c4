/* The fused ops that ONNX Runtime's optimizer leaves in a file. */
#include "lower/microsoft.h"

void nt_microsoft_lower(nt_lower *l)
{
    const nt_microsoft_form *form = l->variant;
    if (l->opset > 1 && !nt_domain_is_default(l->op->domain))
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "version %lld of its domain is not supported, only 1",
                      (long long)l->opset);
    nt_lower_expect_inputs(l, form->least_inputs, form->most_inputs);
    if (l->status == NT_OK)
        form->lower(l);
}

nt_ir_value *nt_emit_with_unread_attrs(nt_lower *l, nt_emit_spec spec)
{
    nt_onnx_take_unread_attrs(l, &spec);
    return nt_emit(l, spec);
}

nt_ir_value *nt_emit_plus_optional(nt_lower *l, nt_ir_value *x, size_t index)
{
    nt_ir_value *addend = nt_lower_optional(l, index);
    return addend ? nt_emit_binary(l, "Add", x, addend) : x;
}

nt_ir_value *nt_emit_matrix_transpose(nt_lower *l, nt_ir_value *x)
{
    int rank = x->type.rank;
    return rank < 2 ? x : nt_emit_move_axis(l, x, rank - 1, rank - 2);
}

bool nt_lower_expect_rank_of(nt_lower *l, size_t index, int rank)
{
    const nt_ir_value *input = nt_lower_optional(l, index);
    if (input && input->type.rank != rank)
        nt_lower_fail(l, NT_ERR_SHAPE, "input %zu has rank %d, but needs rank %d", index, input->type.rank,
                      rank);
    return l->status == NT_OK;
}

/* Activations that are fused into a Conv or a Gemm. */

enum {
    MOST_PARAMETERS = 2
};

typedef struct activation {
    const char *op;
    const char *parameters[MOST_PARAMETERS]; /* the core operator's attributes, in FusedConv's order */
} activation;

static const activation activations[] = {
    { "Elu", { "alpha" } },    { "HardSigmoid", { "alpha", "beta" } },
    { "HardSwish", { NULL } }, { "LeakyRelu", { "alpha" } },
    { "Relu", { NULL } },      { "Selu", { "alpha", "gamma" } },
    { "Sigmoid", { NULL } },   { "Softplus", { NULL } },
    { "Tanh", { NULL } },      { "ThresholdedRelu", { "alpha" } },
};

static const activation *find_activation(nt_lower *l, const char *name)
{
    for (size_t i = 0; i < NT_COUNT_OF(activations); i++) {
        if (strcmp(activations[i].op, name) == 0)
            return &activations[i];
    }
    nt_lower_fail(l, NT_ERR_UNSUPPORTED, "activation = '%s' is not supported", name);
    return NULL;
}

static size_t count_parameters(const activation *kind)
{
    size_t count = 0;
    while (count < MOST_PARAMETERS && kind->parameters[count])
        count++;
    return count;
}

static nt_ir_value *emit_conv_activation(nt_lower *l, nt_ir_value *x, const char *name, const float *numbers,
                                         size_t count)
{
    bool is_clip = strcmp(name, "Clip") == 0;
    const activation *kind = is_clip ? NULL : find_activation(l, name);
    size_t needed = kind ? count_parameters(kind) : 2;
    if (count < needed) {
        nt_lower_fail(l, NT_ERR_GRAPH, "%s needs %zu activation_params, but has %zu", name, needed, count);
        return x;
    }
    if (!kind)
        return nt_emit_clip(l, x, numbers[0], numbers[1]);
    nt_attr attrs[MOST_PARAMETERS];
    for (size_t i = 0; i < needed; i++)
        attrs[i] = nt_attr_float(kind->parameters[i], numbers[i]);
    return nt_emit(l, (nt_emit_spec){ .op = kind->op, NT_INPUTS(x), .attrs = attrs, .n_attrs = needed });
}

static void lower_fused_conv(nt_lower *l)
{
    const char *name = nt_lower_string(l, "activation", NULL);
    size_t count = 0;
    const float *numbers = nt_lower_floats(l, "activation_params", &count);
    nt_ir_value *y = nt_emit_with_unread_attrs(
        l, (nt_emit_spec){ .op = "Conv",
                           NT_INPUTS(nt_lower_input(l, 0), nt_lower_input(l, 1), nt_lower_optional(l, 2)) });
    y = nt_emit_plus_optional(l, y, 3);
    nt_lower_output(l, 0, name ? emit_conv_activation(l, y, name, numbers, count) : y);
}

/* Reads the attributes activation_alpha and so on into `attrs`, under the core operator's names. */
static size_t read_gemm_parameters(nt_lower *l, const activation *kind, nt_attr *attrs)
{
    static const char prefix[] = "activation_";
    static const char *const names[] = { "activation_alpha", "activation_beta", "activation_gamma" };
    size_t count = 0;
    for (size_t i = 0; i < count_parameters(kind); i++) {
        for (size_t k = 0; k < NT_COUNT_OF(names); k++) {
            if (strcmp(names[k] + strlen(prefix), kind->parameters[i]) == 0 && nt_lower_attr(l, names[k]))
                attrs[count++] = nt_attr_float(kind->parameters[i], nt_lower_float(l, names[k], 0));
        }
    }
    return count;
}

static void lower_fused_gemm(nt_lower *l)
{
    const char *name = nt_lower_string(l, "activation", "");
    bool is_softsign = strcmp(name, "Softsign") == 0;
    const activation *kind = is_softsign ? NULL : find_activation(l, name);
    nt_attr attrs[MOST_PARAMETERS];
    size_t n_attrs = kind ? read_gemm_parameters(l, kind, attrs) : 0;
    nt_ir_value *y = nt_emit_with_unread_attrs(
        l, (nt_emit_spec){ .op = "Gemm", .inputs = l->inputs, .n_inputs = l->op->n_inputs });
    if (kind)
        y = nt_emit(l, (nt_emit_spec){ .op = kind->op, NT_INPUTS(y), .attrs = attrs, .n_attrs = n_attrs });
    else
        y = nt_emit_binary(l, "Div", y, nt_emit_with_scalar(l, "Add", nt_emit_unary(l, "Abs", y), 1));
    nt_lower_output(l, 0, y);
}

/* With `batch_name` set, the rows are on the first axis, ahead of the batch. */
static nt_ir_value *emit_factor(nt_lower *l, size_t index, const char *name, const char *batch_name)
{
    nt_ir_value *x = nt_lower_input(l, index);
    if (nt_lower_int(l, batch_name, 0)) {
        if (x->type.rank < 3)
            nt_lower_fail(l, NT_ERR_SHAPE, "%s needs a rank of at least 3", batch_name);
        else
            x = nt_emit_move_axis(l, x, 0, x->type.rank - 2);
    }
    return nt_lower_int(l, name, 0) ? nt_emit_matrix_transpose(l, x) : x;
}

static void lower_fused_matmul(nt_lower *l)
{
    nt_ir_value *a = emit_factor(l, 0, "transA", "transBatchA");
    nt_ir_value *y = nt_emit_binary(l, "MatMul", a, emit_factor(l, 1, "transB", "transBatchB"));
    float alpha = nt_lower_float(l, "alpha", 1);
    nt_lower_output(l, 0, alpha == 1 ? y : nt_emit_with_scalar(l, "Mul", y, alpha));
}

static void lower_gelu(nt_lower *l)
{
    nt_lower_output(l, 0, nt_emit_unary(l, "Gelu", nt_emit_plus_optional(l, nt_lower_input(l, 0), 1)));
}

static void lower_fast_gelu(nt_lower *l)
{
    nt_ir_value *x = nt_emit_plus_optional(l, nt_lower_input(l, 0), 1);
    nt_attr approximate = nt_attr_string("approximate", "tanh");
    nt_lower_output(l, 0, nt_emit(l, (nt_emit_spec){ .op = "Gelu", NT_INPUTS(x), NT_ATTRS(approximate) }));
}

static void lower_quick_gelu(nt_lower *l)
{
    nt_ir_value *x = nt_lower_input(l, 0);
    float alpha = nt_lower_float(l, "alpha", 1.702F);
    nt_ir_value *scaled = alpha == 1 ? x : nt_emit_with_scalar(l, "Mul", x, alpha);
    nt_lower_output(l, 0, nt_emit_binary(l, "Mul", x, nt_emit_unary(l, "Sigmoid", scaled)));
}

static const nt_microsoft_form bias_gelu = { lower_gelu, 2, 2, NULL };
static const nt_microsoft_form fast_gelu = { lower_fast_gelu, 1, 2, NULL };
static const nt_microsoft_form fused_conv = { lower_fused_conv, 2, 4, NULL };
static const nt_microsoft_form fused_gemm = { lower_fused_gemm, 2, 3, NULL };
static const nt_microsoft_form fused_matmul = { lower_fused_matmul, 2, 2, NULL };
static const nt_microsoft_form gelu = { lower_gelu, 1, 1, NULL };
static const nt_microsoft_form quick_gelu = { lower_quick_gelu, 1, 1, NULL };

static const nt_lowering lowerings[] = {
    { "BiasGelu", nt_microsoft_lower, &bias_gelu },
    { "FastGelu", nt_microsoft_lower, &fast_gelu },
    { "FusedConv", nt_microsoft_lower, &fused_conv },
    { "FusedGemm", nt_microsoft_lower, &fused_gemm },
    { "FusedMatMul", nt_microsoft_lower, &fused_matmul },
    { "Gelu", nt_microsoft_lower, &gelu },
    { "QuickGelu", nt_microsoft_lower, &quick_gelu },
    { "TransposeMatMul", nt_microsoft_lower, &fused_matmul },
};

const nt_lowering_table nt_microsoft_fused_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
