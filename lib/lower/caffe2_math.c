/* Caffe2's elementwise ops. Where a variant is a string, it names the core operator. */
#include "lower/caffe2.h"

static const double LARGEST_FLOAT16 = 65504;

static nt_ir_value *only_input(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    return nt_lower_input(l, 0);
}

static void lower_unary(nt_lower *l)
{
    nt_lower_output(l, 0, nt_emit_unary(l, l->variant, only_input(l)));
}

static void lower_variadic(nt_lower *l)
{
    nt_ir_value **inputs = nt_caffe2_all_inputs(l);
    if (!inputs)
        return;
    nt_emit_spec spec = { .op = l->variant, .inputs = inputs, .n_inputs = l->op->n_inputs };
    nt_lower_output(l, 0, nt_emit(l, spec));
}

/* Legacy broadcasting takes its axis as a number, or as a letter of the storage order. */
static int64_t legacy_axis(nt_lower *l)
{
    int64_t axis = nt_lower_int(l, "axis", -1);
    const char *letter = nt_lower_string(l, "axis_str", "");
    if (letter[0] == '\0')
        return axis;
    const char *order = nt_lower_string(l, "order", "NCHW");
    const char *found = strchr(order, letter[0]);
    if (axis != -1)
        nt_lower_fail(l, NT_ERR_GRAPH, "has both 'axis' and 'axis_str'");
    else if (!found || letter[1] != '\0')
        nt_lower_fail(l, NT_ERR_GRAPH, "'axis_str' is '%s', not a letter of '%s'", letter, order);
    else
        return found - order;
    return axis;
}

static void lower_binary(nt_lower *l)
{
    nt_lower_expect_inputs(l, 2, 2);
    nt_ir_value *a = nt_lower_input(l, 0);
    nt_ir_value *b = nt_lower_input(l, 1);
    int64_t axis = legacy_axis(l);
    if (nt_lower_int(l, "broadcast", 0))
        b = nt_emit_aligned(l, a, b, axis);
    nt_lower_output(l, 0, nt_emit_binary(l, l->variant, a, b));
}

static void lower_pow(nt_lower *l)
{
    bool has_exponent = nt_lower_attr(l, "exponent") != NULL;
    if (l->op->n_inputs != 1) {
        lower_binary(l);
        return;
    }
    if (!has_exponent)
        nt_lower_fail(l, NT_ERR_GRAPH, "needs a second input or the argument 'exponent'");
    float exponent = nt_lower_float(l, "exponent", 1);
    nt_lower_output(l, 0, nt_emit_with_scalar(l, "Pow", nt_lower_input(l, 0), exponent));
}

static void lower_sqr(nt_lower *l)
{
    nt_ir_value *x = only_input(l);
    nt_lower_output(l, 0, nt_emit_binary(l, "Mul", x, x));
}

static void lower_scale(nt_lower *l)
{
    nt_ir_value *x = only_input(l);
    nt_dtype dtype = x->type.dtype;
    if (dtype != NT_FLOAT32 && dtype != NT_FLOAT16 && dtype != NT_FLOAT64)
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "scales only floats, not %s", nt_dtype_name(dtype));
    nt_lower_output(l, 0, nt_emit_with_scalar(l, "Mul", x, nt_lower_float(l, "scale", 1)));
}

static void lower_leaky_relu(nt_lower *l)
{
    nt_ir_value *x = only_input(l);
    nt_attr alpha = nt_attr_float("alpha", nt_lower_float(l, "alpha", 0.01F));
    nt_lower_output(l, 0, nt_emit(l, (nt_emit_spec){ .op = "LeakyRelu", NT_INPUTS(x), NT_ATTRS(alpha) }));
}

static void lower_dropout(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    if (nt_lower_float(l, "ratio", 0.5F) != 0)
        nt_caffe2_require_inference(l);
    nt_lower_keep_all(l, NT_BOOL);
}

static void lower_cast(nt_lower *l)
{
    nt_ir_value *x = only_input(l);
    nt_lower_attr(l, "from_type"); /* for the backward pass */
    nt_lower_output(l, 0, nt_emit_cast(l, x, nt_lower_caffe2_dtype(l, "to", NT_FLOAT32)));
}

static void lower_float_to_half(nt_lower *l)
{
    nt_ir_value *x = only_input(l);
    if (nt_lower_int(l, "clip", 0))
        x = nt_emit_clip(l, x, -LARGEST_FLOAT16, LARGEST_FLOAT16);
    nt_lower_output(l, 0, nt_emit_cast(l, x, NT_FLOAT16));
}

static void lower_half_to_float(nt_lower *l)
{
    nt_lower_output(l, 0, nt_emit_cast(l, only_input(l), NT_FLOAT32));
}

static const nt_lowering lowerings[] = {
    { "Abs", lower_unary, "Abs" },
    { "Add", lower_binary, "Add" },
    { "Alias", lower_unary, "Identity" },
    { "Cast", lower_cast, NULL },
    { "Clip", nt_lower_clip_by_attrs, NULL },
    { "Copy", lower_unary, "Identity" },
    { "Cos", lower_unary, "Cos" },
    { "Div", lower_binary, "Div" },
    { "Dropout", lower_dropout, NULL },
    { "Exp", lower_unary, "Exp" },
    { "FloatToHalf", lower_float_to_half, NULL },
    { "HalfToFloat", lower_half_to_float, NULL },
    { "LeakyRelu", lower_leaky_relu, NULL },
    { "Log", lower_unary, "Log" },
    { "Max", lower_variadic, "Max" },
    { "Mean", lower_variadic, "Mean" },
    { "Min", lower_variadic, "Min" },
    { "Mul", lower_binary, "Mul" },
    { "Negative", lower_unary, "Neg" },
    { "Pow", lower_pow, "Pow" },
    { "Relu", lower_unary, "Relu" },
    { "Scale", lower_scale, NULL },
    { "Sigmoid", lower_unary, "Sigmoid" },
    { "Sin", lower_unary, "Sin" },
    { "Sqr", lower_sqr, NULL },
    { "Sqrt", lower_unary, "Sqrt" },
    { "StopGradient", lower_unary, "Identity" },
    { "Sub", lower_binary, "Sub" },
    { "Sum", lower_variadic, "Sum" },
    { "Tanh", lower_unary, "Tanh" },
};

const nt_lowering_table nt_caffe2_math_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
