/* ONNX's elementwise ops and matrix products. */
#include "lower/onnx.h"

static void lower_legacy_binary(nt_lower *l)
{
    nt_lower_expect_inputs(l, 2, 2);
    nt_ir_value *a = nt_lower_input(l, 0);
    nt_ir_value *b = nt_lower_input(l, 1);
    int64_t axis = nt_lower_int(l, "axis", -1);
    if (nt_lower_int(l, "broadcast", 0))
        b = nt_emit_aligned(l, a, b, axis);
    nt_onnx_forward(l, (nt_ir_value *[]){ a, b }, 2);
}

/* Before broadcasting was defined for it, a list of slopes had one for each channel. */
static void lower_legacy_prelu(nt_lower *l)
{
    nt_lower_expect_inputs(l, 2, 2);
    nt_ir_value *x = nt_lower_input(l, 0);
    nt_ir_value *slope = nt_lower_input(l, 1);
    if (slope->type.rank == 1 && x->type.rank > 2)
        slope = nt_emit_aligned(l, x, slope, 1);
    nt_onnx_forward(l, (nt_ir_value *[]){ x, slope }, 2);
}

static void lower_legacy_gemm(nt_lower *l)
{
    nt_lower_int(l, "broadcast", 0); /* it only permits what is now always done */
    nt_onnx_forward_as_is(l);
}

static void lower_cast_like(nt_lower *l)
{
    nt_lower_expect_inputs(l, 2, 2);
    nt_attr attrs[] = {
        nt_attr_int("to", nt_lower_input(l, 1)->type.dtype),
        nt_attr_int("saturate", nt_lower_int(l, "saturate", 1)),
        nt_attr_string("round_mode", nt_lower_string(l, "round_mode", "up")),
    };
    nt_ir_value *x = nt_lower_input(l, 0);
    nt_emit_spec cast = { .op = "Cast", NT_INPUTS(x), .attrs = attrs, .n_attrs = NT_COUNT_OF(attrs) };
    nt_lower_output(l, 0, nt_emit(l, cast));
}

static const nt_onnx_forms binary = { .since = 7, .older = lower_legacy_binary };
static const nt_onnx_forms cast_like = { .current = lower_cast_like };
static const nt_onnx_forms clip = { .since = 11, .older = nt_lower_clip_by_attrs };
static const nt_onnx_forms gemm = { .since = 7, .older = lower_legacy_gemm };
static const nt_onnx_forms prelu = { .since = 7, .older = lower_legacy_prelu };

static const nt_lowering lowerings[] = {
    { "Abs", nt_onnx_lower, NULL },         { "Acos", nt_onnx_lower, NULL },
    { "Add", nt_onnx_lower, &binary },      { "And", nt_onnx_lower, &binary },
    { "Asin", nt_onnx_lower, NULL },        { "Atan", nt_onnx_lower, NULL },
    { "Cast", nt_onnx_lower, NULL },        { "CastLike", nt_onnx_lower, &cast_like },
    { "Ceil", nt_onnx_lower, NULL },        { "Clip", nt_onnx_lower, &clip },
    { "Cos", nt_onnx_lower, NULL },         { "Cosh", nt_onnx_lower, NULL },
    { "Div", nt_onnx_lower, &binary },      { "Elu", nt_onnx_lower, NULL },
    { "Equal", nt_onnx_lower, &binary },    { "Erf", nt_onnx_lower, NULL },
    { "Exp", nt_onnx_lower, NULL },         { "Floor", nt_onnx_lower, NULL },
    { "Gelu", nt_onnx_lower, NULL },        { "Gemm", nt_onnx_lower, &gemm },
    { "Greater", nt_onnx_lower, &binary },  { "GreaterOrEqual", nt_onnx_lower, NULL },
    { "HardSigmoid", nt_onnx_lower, NULL }, { "HardSwish", nt_onnx_lower, NULL },
    { "IsNaN", nt_onnx_lower, NULL },       { "LeakyRelu", nt_onnx_lower, NULL },
    { "Less", nt_onnx_lower, &binary },     { "LessOrEqual", nt_onnx_lower, NULL },
    { "Log", nt_onnx_lower, NULL },         { "MatMul", nt_onnx_lower, NULL },
    { "Max", nt_onnx_lower, NULL },         { "Mean", nt_onnx_lower, NULL },
    { "Min", nt_onnx_lower, NULL },         { "Mod", nt_onnx_lower, NULL },
    { "Mul", nt_onnx_lower, &binary },      { "Neg", nt_onnx_lower, NULL },
    { "Not", nt_onnx_lower, NULL },         { "Or", nt_onnx_lower, &binary },
    { "PRelu", nt_onnx_lower, &prelu },     { "Pow", nt_onnx_lower, &binary },
    { "Reciprocal", nt_onnx_lower, NULL },  { "Relu", nt_onnx_lower, NULL },
    { "Selu", nt_onnx_lower, NULL },        { "Sigmoid", nt_onnx_lower, NULL },
    { "Sign", nt_onnx_lower, NULL },        { "Sin", nt_onnx_lower, NULL },
    { "Sinh", nt_onnx_lower, NULL },        { "Softplus", nt_onnx_lower, NULL },
    { "Sqrt", nt_onnx_lower, NULL },        { "Sub", nt_onnx_lower, &binary },
    { "Sum", nt_onnx_lower, NULL },         { "Tan", nt_onnx_lower, NULL },
    { "Tanh", nt_onnx_lower, NULL },        { "ThresholdedRelu", nt_onnx_lower, NULL },
    { "Where", nt_onnx_lower, NULL },       { "Xor", nt_onnx_lower, &binary },
};

const nt_lowering_table nt_onnx_math_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
