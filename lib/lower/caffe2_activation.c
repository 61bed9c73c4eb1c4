/* Caffe2's functions of one element that take arguments, or that no one core operator computes. */
#include "lower/caffe2.h"

typedef struct with_alpha {
    const char *op;
    float fallback;
} with_alpha;

static void lower_with_alpha(nt_lower *l)
{
    const with_alpha *form = l->variant;
    nt_ir_value *x = nt_caffe2_only_input(l);
    nt_attr alpha = nt_attr_float("alpha", nt_lower_float(l, "alpha", form->fallback));
    nt_lower_output(l, 0, nt_emit(l, (nt_emit_spec){ .op = form->op, NT_INPUTS(x), NT_ATTRS(alpha) }));
}

static void lower_selu(nt_lower *l)
{
    nt_ir_value *x = nt_caffe2_only_input(l);
    nt_attr alpha = nt_attr_float("alpha", nt_lower_float(l, "alpha", 1.67326319F));
    nt_attr gamma = nt_attr_float("gamma", nt_lower_float(l, "scale", 1.05070102F));
    nt_lower_output(l, 0, nt_emit(l, (nt_emit_spec){ .op = "Selu", NT_INPUTS(x), NT_ATTRS(alpha, gamma) }));
}

static void lower_relu_n(nt_lower *l)
{
    float cap = nt_lower_float(l, "n", 6);
    if (!(cap > 0))
        nt_lower_fail(l, NT_ERR_GRAPH, "'n' must be positive");
    nt_lower_output(l, 0, nt_emit_clip(l, nt_caffe2_only_input(l), 0, cap));
}

static void lower_gelu(nt_lower *l)
{
    nt_ir_value *x = nt_caffe2_only_input(l);
    nt_attr form = nt_attr_string("approximate", nt_lower_int(l, "fast_gelu", 0) ? "tanh" : "none");
    nt_lower_output(l, 0, nt_emit(l, (nt_emit_spec){ .op = "Gelu", NT_INPUTS(x), NT_ATTRS(form) }));
}

static void lower_swish(nt_lower *l)
{
    nt_ir_value *x = nt_caffe2_only_input(l);
    nt_lower_output(l, 0, nt_emit_binary(l, "Mul", x, nt_emit_unary(l, "Sigmoid", x)));
}

static void lower_logit(nt_lower *l)
{
    float margin = nt_lower_float(l, "eps", 1e-6F);
    if (!(margin > 0 && margin < 0.5F))
        nt_lower_fail(l, NT_ERR_GRAPH, "'eps' must lie between 0 and 0.5");
    nt_ir_value *p = nt_emit_clip(l, nt_caffe2_only_input(l), margin, 1 - margin);
    nt_ir_value *rest = nt_emit_binary(l, "Sub", nt_lower_scalar(l, p->type.dtype, 1), p);
    nt_lower_output(l, 0, nt_emit_unary(l, "Log", nt_emit_binary(l, "Div", p, rest)));
}

static nt_ir_value *emit_without_nan(nt_lower *l, nt_ir_value *x, double replacement)
{
    nt_ir_value *is_nan = nt_emit_unary(l, "IsNaN", x);
    return nt_emit_where(l, is_nan, nt_lower_scalar(l, x->type.dtype, replacement), x);
}

static void lower_replace_nan(nt_lower *l)
{
    nt_ir_value *x = nt_caffe2_only_input(l);
    nt_lower_output(l, 0, emit_without_nan(l, x, nt_lower_float(l, "value", 0)));
}

/* Caffe2's sign of NaN is 0. */
static void lower_sign(nt_lower *l)
{
    nt_ir_value *y = nt_emit_unary(l, "Sign", nt_caffe2_only_input(l));
    nt_lower_output(l, 0, nt_dtype_in(y->type.dtype, NT_FLOATS) ? emit_without_nan(l, y, 0) : y);
}

/* Rounding 1 + x loses a small x, so what it lost is put back, scaled by the logarithm's slope. That
 * correction is NaN at -1 and at infinity, where none is needed. */
static void lower_log1p(nt_lower *l)
{
    nt_ir_value *x = nt_caffe2_only_input(l);
    nt_ir_value *sum = nt_emit_with_scalar(l, "Add", x, 1);
    nt_ir_value *lost = nt_emit_binary(l, "Sub", x, nt_emit_with_scalar(l, "Sub", sum, 1));
    nt_ir_value *correction = emit_without_nan(l, nt_emit_binary(l, "Div", lost, sum), 0);
    nt_lower_output(l, 0, nt_emit_binary(l, "Add", nt_emit_unary(l, "Log", sum), correction));
}

static const nt_lowering lowerings[] = {
    { "Elu", lower_with_alpha, &(const with_alpha){ "Elu", 1 } },
    { "Gelu", lower_gelu, NULL },
    { "LeakyRelu", lower_with_alpha, &(const with_alpha){ "LeakyRelu", 0.01F } },
    { "Log1p", lower_log1p, NULL },
    { "Logit", lower_logit, NULL },
    { "ReluN", lower_relu_n, NULL },
    { "ReplaceNaN", lower_replace_nan, NULL },
    { "Selu", lower_selu, NULL },
    { "Sign", lower_sign, NULL },
    { "Swish", lower_swish, NULL },
    { "ThresholdedRelu", lower_with_alpha, &(const with_alpha){ "ThresholdedRelu", 1 } },
};

const nt_lowering_table nt_caffe2_activation_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
