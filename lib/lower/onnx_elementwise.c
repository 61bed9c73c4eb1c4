/* ONNX's rarer elementwise ops, and its random ones. */
#include "lower/onnx.h"

static void lower_mish(nt_lower *l)
{
    nt_ir_value *x = nt_onnx_only_input(l, NT_FLOATS);
    nt_ir_value *gate = nt_emit_unary(l, "Tanh", nt_emit_unary(l, "Softplus", x));
    nt_lower_output(l, 0, nt_emit_binary(l, "Mul", x, gate));
}

static void lower_swish(nt_lower *l)
{
    nt_ir_value *x = nt_onnx_only_input(l, NT_FLOATS);
    float alpha = nt_lower_float(l, "alpha", 1);
    nt_ir_value *gate = nt_emit_unary(l, "Sigmoid", alpha == 1 ? x : nt_emit_with_scalar(l, "Mul", x, alpha));
    nt_lower_output(l, 0, nt_emit_binary(l, "Mul", x, gate));
}

static void lower_softsign(nt_lower *l)
{
    nt_ir_value *x = nt_onnx_only_input(l, NT_FLOATS);
    nt_ir_value *divisor = nt_emit_with_scalar(l, "Add", nt_emit_unary(l, "Abs", x), 1);
    nt_lower_output(l, 0, nt_emit_binary(l, "Div", x, divisor));
}

/* The attributes are floats, so an integer is shrunk as a float64 and then truncated. */
static void lower_shrink(nt_lower *l)
{
    nt_ir_value *given = nt_onnx_only_input(l, NT_NUMBERS);
    nt_dtype dtype = given->type.dtype;
    nt_ir_value *x = nt_dtype_in(dtype, NT_FLOATS) ? given : nt_emit_cast(l, given, NT_FLOAT64);
    float limit = nt_lower_float(l, "lambd", 0.5F);
    float bias = nt_lower_float(l, "bias", 0);
    nt_ir_value *is_high = nt_emit_with_scalar(l, "Greater", x, limit);
    nt_ir_value *is_low = nt_emit_with_scalar(l, "Less", x, -limit);
    nt_ir_value *y = nt_lower_scalar(l, x->type.dtype, 0);
    y = nt_emit_where(l, is_high, nt_emit_with_scalar(l, "Sub", x, bias), y);
    y = nt_emit_where(l, is_low, nt_emit_with_scalar(l, "Add", x, bias), y);
    nt_lower_output(l, 0, nt_emit_cast(l, y, dtype));
}

/* In float64, so that a tiny probability is not lost between the steps of a narrower type. */
static void lower_bernoulli(nt_lower *l)
{
    nt_ir_value *chances = nt_emit_cast(l, nt_onnx_only_input(l, NT_FLOATS), NT_FLOAT64);
    const nt_attr *seed = nt_lower_attr(l, "seed");
    nt_emit_spec uniform = {
        .op = "RandomUniformLike", NT_INPUTS(chances), .attrs = seed, .n_attrs = seed ? 1 : 0
    };
    nt_ir_value *succeeds = nt_emit_binary(l, "Less", nt_emit(l, uniform), chances);
    nt_lower_output(l, 0, nt_emit_cast(l, succeeds, nt_onnx_result_dtype(l)));
}

static const nt_onnx_forms bernoulli = { .current = lower_bernoulli };
static const nt_onnx_forms mish = { .current = lower_mish };
static const nt_onnx_forms shrink = { .current = lower_shrink };
static const nt_onnx_forms softsign = { .current = lower_softsign };
static const nt_onnx_forms swish = { .current = lower_swish };

static const nt_lowering lowerings[] = {
    { "Acosh", nt_onnx_lower, NULL },         { "Asinh", nt_onnx_lower, NULL },
    { "Atanh", nt_onnx_lower, NULL },         { "Bernoulli", nt_onnx_lower, &bernoulli },
    { "BitCast", nt_onnx_lower, NULL },       { "BitShift", nt_onnx_lower, NULL },
    { "BitwiseAnd", nt_onnx_lower, NULL },    { "BitwiseNot", nt_onnx_lower, NULL },
    { "BitwiseOr", nt_onnx_lower, NULL },     { "BitwiseXor", nt_onnx_lower, NULL },
    { "Celu", nt_onnx_lower, NULL },          { "IsInf", nt_onnx_lower, NULL },
    { "Mish", nt_onnx_lower, &mish },         { "Multinomial", nt_onnx_lower, NULL },
    { "RandomNormal", nt_onnx_lower, NULL },  { "RandomNormalLike", nt_onnx_lower, NULL },
    { "RandomUniform", nt_onnx_lower, NULL }, { "RandomUniformLike", nt_onnx_lower, NULL },
    { "Round", nt_onnx_lower, NULL },         { "Shrink", nt_onnx_lower, &shrink },
    { "Softsign", nt_onnx_lower, &softsign }, { "Swish", nt_onnx_lower, &swish },
};

const nt_lowering_table nt_onnx_elementwise_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
