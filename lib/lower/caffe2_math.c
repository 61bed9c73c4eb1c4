/* Caffe2's elementwise ops. Where a variant is a string, it names the core operator. */
#include "lower/caffe2.h"

static const double LARGEST_FLOAT16 = 65504;

static void lower_unary(nt_lower *l)
{
    nt_lower_output(l, 0, nt_emit_unary(l, l->variant, nt_caffe2_only_input(l)));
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

typedef struct operands {
    nt_ir_value *a;
    nt_ir_value *b;
} operands;

static operands emit_operands(nt_lower *l)
{
    nt_lower_expect_inputs(l, 2, 2);
    nt_ir_value *a = nt_lower_input(l, 0);
    nt_ir_value *b = nt_lower_input(l, 1);
    int64_t axis = legacy_axis(l);
    return (operands){ a, nt_lower_int(l, "broadcast", 0) ? nt_emit_aligned(l, a, b, axis) : b };
}

static void lower_binary(nt_lower *l)
{
    operands in = emit_operands(l);
    nt_lower_output(l, 0, nt_emit_binary(l, l->variant, in.a, in.b));
}

static void lower_not_equal(nt_lower *l)
{
    operands in = emit_operands(l);
    nt_lower_output(l, 0, nt_emit_unary(l, "Not", nt_emit_binary(l, "Equal", in.a, in.b)));
}

/* Caffe2 orders booleans too. */
static void lower_ordering(nt_lower *l)
{
    operands in = emit_operands(l);
    if (in.a->type.dtype == NT_BOOL && in.b->type.dtype == NT_BOOL) {
        in.a = nt_emit_cast(l, in.a, NT_INT32);
        in.b = nt_emit_cast(l, in.b, NT_INT32);
    }
    nt_lower_output(l, 0, nt_emit_binary(l, l->variant, in.a, in.b));
}

static void lower_choice(nt_lower *l, bool is_by_row)
{
    nt_lower_expect_inputs(l, 3, 3);
    nt_ir_value *test = nt_lower_input(l, 0);
    nt_ir_value *if_true = nt_lower_input(l, 1);
    if (is_by_row && test->type.rank != 1)
        nt_lower_fail(l, NT_ERR_SHAPE, "the condition has rank %d, and needs 1", test->type.rank);
    if (is_by_row)
        test = nt_emit_aligned(l, if_true, test, 0);
    nt_lower_output(l, 0, nt_emit_where(l, test, if_true, nt_lower_input(l, 2)));
}

static void lower_where(nt_lower *l)
{
    lower_choice(l, nt_lower_int(l, "broadcast_on_rows", 0) != 0);
}

static void lower_conditional(nt_lower *l)
{
    lower_choice(l, true);
}

/* Mod with fmod=1 means the same, but ONNX Runtime computes that in doubles, which loses a hashed id's low
 * bits. */
static nt_ir_value *emit_remainder(nt_lower *l, nt_ir_value *dividend, nt_ir_value *divisor)
{
    nt_ir_value *quotient = nt_emit_binary(l, "Div", dividend, divisor);
    return nt_emit_binary(l, "Sub", dividend, nt_emit_binary(l, "Mul", quotient, divisor));
}

/* The divisor may be too large for the input's type. */
static void lower_mod(nt_lower *l)
{
    nt_ir_value *x = nt_caffe2_only_input(l);
    int64_t number = nt_lower_int(l, "divisor", 0);
    if (number == 0)
        nt_lower_fail(l, NT_ERR_GRAPH, "needs a 'divisor' other than 0");
    if (!nt_dtype_in(x->type.dtype, NT_INDICES))
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "takes int32 or int64, not %s", nt_dtype_name(x->type.dtype));
    nt_ir_value *dividend = number < INT32_MIN || number > INT32_MAX ? nt_emit_cast(l, x, NT_INT64) : x;
    nt_ir_value *divisor =
        nt_emit_cast(l, nt_lower_constant(l, NT_INT64, 0, NULL, &number), dividend->type.dtype);
    nt_ir_value *y = nt_lower_int(l, "sign_follow_divisor", 0) ? nt_emit_binary(l, "Mod", dividend, divisor)
                                                               : emit_remainder(l, dividend, divisor);
    nt_lower_output(l, 0, nt_emit_cast(l, y, x->type.dtype));
}

/* Each term is followed by its weight, and is read in the shape of the first. */
static void lower_weighted_sum(nt_lower *l)
{
    nt_lower_attr(l, "grad_on_w");
    nt_ir_value **terms = nt_caffe2_all_inputs(l);
    if (l->op->n_inputs % 2 != 0)
        nt_lower_fail(l, NT_ERR_GRAPH, "has %zu inputs, and needs a weight after each term", l->op->n_inputs);
    if (!terms || l->status != NT_OK)
        return;
    nt_ir_value *first = terms[0];
    size_t count = l->op->n_inputs / 2;
    for (size_t i = 0; i < count; i++) {
        nt_ir_value *term = i == 0 ? first : nt_emit_reshape_like(l, terms[2 * i], first);
        terms[i] = nt_emit_binary(l, "Mul", term, nt_emit_reshape_to(l, terms[2 * i + 1], NULL, 0));
    }
    nt_lower_output(l, 0, nt_emit(l, (nt_emit_spec){ .op = "Sum", .inputs = terms, .n_inputs = count }));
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
    nt_ir_value *x = nt_caffe2_only_input(l);
    nt_lower_output(l, 0, nt_emit_binary(l, "Mul", x, x));
}

static void lower_scale(nt_lower *l)
{
    nt_ir_value *x = nt_caffe2_only_input(l);
    nt_dtype dtype = x->type.dtype;
    if (dtype != NT_FLOAT32 && dtype != NT_FLOAT16 && dtype != NT_FLOAT64)
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "scales only floats, not %s", nt_dtype_name(dtype));
    nt_lower_output(l, 0, nt_emit_with_scalar(l, "Mul", x, nt_lower_float(l, "scale", 1)));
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
    nt_ir_value *x = nt_caffe2_only_input(l);
    nt_lower_attr(l, "from_type"); /* for the backward pass */
    nt_lower_output(l, 0, nt_emit_cast(l, x, nt_lower_caffe2_dtype(l, "to", NT_FLOAT32)));
}

static void lower_float_to_half(nt_lower *l)
{
    nt_ir_value *x = nt_caffe2_only_input(l);
    if (nt_lower_int(l, "clip", 0))
        x = nt_emit_clip(l, x, -LARGEST_FLOAT16, LARGEST_FLOAT16);
    nt_lower_output(l, 0, nt_emit_cast(l, x, NT_FLOAT16));
}

static void lower_half_to_float(nt_lower *l)
{
    nt_lower_output(l, 0, nt_emit_cast(l, nt_caffe2_only_input(l), NT_FLOAT32));
}

static const nt_lowering lowerings[] = {
    { "Abs", lower_unary, "Abs" },
    { "Acos", lower_unary, "Acos" },
    { "Add", lower_binary, "Add" },
    { "Alias", lower_unary, "Identity" },
    { "And", lower_binary, "And" },
    { "Asin", lower_unary, "Asin" },
    { "Atan", lower_unary, "Atan" },
    { "Cast", lower_cast, NULL },
    { "Ceil", lower_unary, "Ceil" },
    { "Clip", nt_lower_clip_by_attrs, NULL },
    { "Conditional", lower_conditional, NULL },
    { "Copy", lower_unary, "Identity" },
    { "Cos", lower_unary, "Cos" },
    { "Cosh", lower_unary, "Cosh" },
    { "Div", lower_binary, "Div" },
    { "Dropout", lower_dropout, NULL },
    { "EQ", lower_binary, "Equal" },
    { "Erf", lower_unary, "Erf" },
    { "Exp", lower_unary, "Exp" },
    { "FloatToHalf", lower_float_to_half, NULL },
    { "Floor", lower_unary, "Floor" },
    { "GE", lower_ordering, "GreaterOrEqual" },
    { "GT", lower_ordering, "Greater" },
    { "HalfToFloat", lower_half_to_float, NULL },
    { "LE", lower_ordering, "LessOrEqual" },
    { "LT", lower_ordering, "Less" },
    { "Log", lower_unary, "Log" },
    { "Max", lower_variadic, "Max" },
    { "Mean", lower_variadic, "Mean" },
    { "Min", lower_variadic, "Min" },
    { "Mod", lower_mod, NULL },
    { "Mul", lower_binary, "Mul" },
    { "NE", lower_not_equal, NULL },
    { "Negative", lower_unary, "Neg" },
    { "Not", lower_unary, "Not" },
    { "Or", lower_binary, "Or" },
    { "Pow", lower_pow, "Pow" },
    { "Relu", lower_unary, "Relu" },
    { "Scale", lower_scale, NULL },
    { "Sigmoid", lower_unary, "Sigmoid" },
    { "Sin", lower_unary, "Sin" },
    { "Sinh", lower_unary, "Sinh" },
    { "Softplus", lower_unary, "Softplus" },
    { "Sqr", lower_sqr, NULL },
    { "Sqrt", lower_unary, "Sqrt" },
    { "StopGradient", lower_unary, "Identity" },
    { "Sub", lower_binary, "Sub" },
    { "Sum", lower_variadic, "Sum" },
    { "Tan", lower_unary, "Tan" },
    { "Tanh", lower_unary, "Tanh" },
    { "WeightedSum", lower_weighted_sum, NULL },
    { "Where", lower_where, NULL },
    { "Xor", lower_binary, "Xor" },
};

const nt_lowering_table nt_caffe2_math_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
