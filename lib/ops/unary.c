/* Functions of one element, Clip and Cast. */
#include <math.h>

#include "ops/arithmetic.h"
#include "ops/narrow.h"
#include "ops/strings.h"

typedef struct coefficients {
    double alpha;
    double beta;
    double gamma;
} coefficients;

/* One of the first two is set. */
typedef struct unary {
    double (*plain)(double x);
    double (*with_coefficients)(double x, const coefficients *c);
    int64_t (*on_integers)(int64_t x,
                           bool is_negative); /* x holds a uint64's bits, so its sign can mislead */
} unary;

static double coefficient(const nt_kernel_call *call, const char *name)
{
    const nt_attr *attr = nt_kernel_attr(call, name);
    return attr ? attr->f : 0;
}

static nt_status apply(const nt_kernel_call *call, const unary *f)
{
    const nt_view *x = call->inputs[0];
    const nt_view *y = call->outputs[0];
    if (!nt_dtype_in(x->dtype, NT_FLOATS) && f->on_integers) {
        for (size_t i = 0; i < x->count; i++) {
            int64_t integer = nt_view_integer(x, i);
            nt_view_set_integer(y, i, f->on_integers(integer, integer < 0 && x->dtype != NT_UINT64));
        }
        return NT_OK;
    }
    coefficients c = { coefficient(call, "alpha"), coefficient(call, "beta"), coefficient(call, "gamma") };
    for (size_t i = 0; i < x->count; i++) {
        double number = nt_view_number(x, i);
        nt_view_set_number(y, i, f->plain ? f->plain(number) : f->with_coefficients(number, &c));
    }
    return NT_OK;
}

static nt_status run_unary(const nt_kernel_call *call)
{
    return apply(call, call->op->variant);
}

#define UNARY(types, ...)                                                                                    \
    .inputs = { 1, 1 }, .outputs = { 1, 1 }, .dtypes = (types), .infer = nt_infer_same,                      \
    .reference = run_unary, .variant = (const unary[])                                                       \
    {                                                                                                        \
        {                                                                                                    \
            __VA_ARGS__                                                                                      \
        }                                                                                                    \
    }

const nt_op nt_op_acos = { .name = "Acos", UNARY(NT_FLOATS, .plain = acos) };
const nt_op nt_op_acosh = { .name = "Acosh", UNARY(NT_FLOATS, .plain = acosh) };
const nt_op nt_op_asin = { .name = "Asin", UNARY(NT_FLOATS, .plain = asin) };
const nt_op nt_op_asinh = { .name = "Asinh", UNARY(NT_FLOATS, .plain = asinh) };
const nt_op nt_op_atan = { .name = "Atan", UNARY(NT_FLOATS, .plain = atan) };
const nt_op nt_op_atanh = { .name = "Atanh", UNARY(NT_FLOATS, .plain = atanh) };
const nt_op nt_op_ceil = { .name = "Ceil", UNARY(NT_FLOATS, .plain = ceil) };
const nt_op nt_op_cos = { .name = "Cos", UNARY(NT_FLOATS, .plain = cos) };
const nt_op nt_op_cosh = { .name = "Cosh", UNARY(NT_FLOATS, .plain = cosh) };
const nt_op nt_op_erf = { .name = "Erf", UNARY(NT_FLOATS, .plain = erf) };
const nt_op nt_op_exp = { .name = "Exp", UNARY(NT_FLOATS, .plain = exp) };
const nt_op nt_op_floor = { .name = "Floor", UNARY(NT_FLOATS, .plain = floor) };
const nt_op nt_op_log = { .name = "Log", UNARY(NT_FLOATS, .plain = log) };
const nt_op nt_op_round = { .name = "Round", UNARY(NT_FLOATS, .plain = nearbyint) };
const nt_op nt_op_sin = { .name = "Sin", UNARY(NT_FLOATS, .plain = sin) };
const nt_op nt_op_sinh = { .name = "Sinh", UNARY(NT_FLOATS, .plain = sinh) };
const nt_op nt_op_sqrt = { .name = "Sqrt", UNARY(NT_FLOATS, .plain = sqrt) };
const nt_op nt_op_tan = { .name = "Tan", UNARY(NT_FLOATS, .plain = tan) };
const nt_op nt_op_tanh = { .name = "Tanh", UNARY(NT_FLOATS, .plain = tanh) };

static double reciprocal(double x)
{
    return 1 / x;
}

const nt_op nt_op_reciprocal = { .name = "Reciprocal", UNARY(NT_FLOATS, .plain = reciprocal) };

static double negate(double x)
{
    return -x;
}

static int64_t negate_integer(int64_t x, bool is_negative)
{
    (void)is_negative;
    return (int64_t)(0 - (uint64_t)x);
}

const nt_op nt_op_neg = {
    .name = "Neg",
    UNARY(NT_FLOATS | NT_SIGNED, .plain = negate, .on_integers = negate_integer),
};

static int64_t abs_integer(int64_t x, bool is_negative)
{
    return is_negative ? negate_integer(x, true) : x;
}

const nt_op nt_op_abs = { .name = "Abs", UNARY(NT_NUMBERS, .plain = fabs, .on_integers = abs_integer) };

static double sign(double x)
{
    return isnan(x) ? x : (x > 0) - (x < 0);
}

static int64_t sign_integer(int64_t x, bool is_negative)
{
    return is_negative ? -1 : x != 0;
}

const nt_op nt_op_sign = { .name = "Sign", UNARY(NT_NUMBERS, .plain = sign, .on_integers = sign_integer) };

static double thresholded_relu(double x, const coefficients *c)
{
    return x > c->alpha ? x : 0;
}

const nt_op nt_op_thresholded_relu = {
    .name = "ThresholdedRelu",
    .attrs = NT_RULES(NT_RULE_FLOAT("alpha", 1)),
    UNARY(NT_FLOATS, .with_coefficients = thresholded_relu),
};

/* Activations. Each test is written so that NaN passes through. */

static double relu(double x)
{
    return x < 0 ? 0 : x;
}

static int64_t relu_integer(int64_t x, bool is_negative)
{
    return is_negative ? 0 : x;
}

const nt_op nt_op_relu = {
    .name = "Relu",
    UNARY(NT_FLOATS | NT_SIGNED, .plain = relu, .on_integers = relu_integer),
};

static double leaky_relu(double x, const coefficients *c)
{
    return x < 0 ? c->alpha * x : x;
}

const nt_op nt_op_leaky_relu = {
    .name = "LeakyRelu",
    .attrs = NT_RULES(NT_RULE_FLOAT("alpha", 0.01F)),
    UNARY(NT_FLOATS, .with_coefficients = leaky_relu),
};

static double elu(double x, const coefficients *c)
{
    return x < 0 ? c->alpha * expm1(x) : x;
}

const nt_op nt_op_elu = {
    .name = "Elu",
    .attrs = NT_RULES(NT_RULE_FLOAT("alpha", 1)),
    UNARY(NT_FLOATS, .with_coefficients = elu),
};

static double celu(double x, const coefficients *c)
{
    return x < 0 ? c->alpha * expm1(x / c->alpha) : x;
}

const nt_op nt_op_celu = {
    .name = "Celu",
    .attrs = NT_RULES(NT_RULE_FLOAT("alpha", 1)),
    UNARY(NT_FLOATS, .with_coefficients = celu),
};

static double selu(double x, const coefficients *c)
{
    return c->gamma * elu(x, c);
}

const nt_op nt_op_selu = {
    .name = "Selu",
    .attrs = NT_RULES(NT_RULE_FLOAT("alpha", 1.67326319F), NT_RULE_FLOAT("gamma", 1.05070102F)),
    UNARY(NT_FLOATS, .with_coefficients = selu),
};

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

const nt_op nt_op_sigmoid = { .name = "Sigmoid", UNARY(NT_FLOATS, .plain = sigmoid) };

static double hard_sigmoid(double x, const coefficients *c)
{
    double line = c->alpha * x + c->beta;
    return line > 1 ? 1 : relu(line);
}

const nt_op nt_op_hard_sigmoid = {
    .name = "HardSigmoid",
    .attrs = NT_RULES(NT_RULE_FLOAT("alpha", 0.2F), NT_RULE_FLOAT("beta", 0.5F)),
    UNARY(NT_FLOATS, .with_coefficients = hard_sigmoid),
};

static double hard_swish(double x)
{
    return x * hard_sigmoid(x, &(coefficients){ .alpha = 1.0 / 6, .beta = 0.5 });
}

const nt_op nt_op_hard_swish = { .name = "HardSwish", UNARY(NT_FLOATS, .plain = hard_swish) };

static double softplus(double x)
{
    return relu(x) + log1p(exp(-fabs(x)));
}

const nt_op nt_op_softplus = { .name = "Softplus", UNARY(NT_FLOATS, .plain = softplus) };

static double gelu(double x)
{
    return 0.5 * x * erfc(-x * M_SQRT1_2);
}

static double gelu_by_tanh(double x)
{
    return 0.5 * x * (1 + tanh(sqrt(M_2_PI) * (x + 0.044715 * x * x * x)));
}

static nt_status run_gelu(const nt_kernel_call *call)
{
    bool is_exact = strcmp(nt_kernel_attr(call, "approximate")->s, "none") == 0;
    return apply(call, &(unary){ .plain = is_exact ? gelu : gelu_by_tanh });
}

const nt_op nt_op_gelu = {
    .name = "Gelu",
    .inputs = { 1, 1 },
    .outputs = { 1, 1 },
    .dtypes = NT_FLOATS,
    .attrs = NT_RULES(NT_RULE_CHOICE("approximate", "none", "tanh")),
    .infer = nt_infer_same,
    .reference = run_gelu,
};

/* IsNaN and IsInf */

static nt_status infer_test(nt_ir_graph *graph, nt_ir_node *node)
{
    (void)graph;
    const nt_type *x = nt_input_type(node, 0);
    return nt_ir_value_set_type(node->outputs[0], NT_BOOL, x->rank, x->dims);
}

static nt_status run_is_nan(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    for (size_t i = 0; i < x->count; i++)
        nt_view_set_integer(call->outputs[0], i, isnan(nt_view_number(x, i)) != 0);
    return NT_OK;
}

const nt_op nt_op_is_nan = {
    .name = "IsNaN",
    .inputs = { 1, 1 },
    .outputs = { 1, 1 },
    .dtypes = NT_FLOATS | NT_BYTE_FLOATS,
    .infer = infer_test,
    .reference = run_is_nan,
};

static nt_status run_is_inf(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    bool finds_negative = nt_kernel_attr(call, "detect_negative")->i;
    bool finds_positive = nt_kernel_attr(call, "detect_positive")->i;
    for (size_t i = 0; i < x->count; i++) {
        double number = nt_view_number(x, i);
        nt_view_set_integer(call->outputs[0], i,
                            isinf(number) && (number < 0 ? finds_negative : finds_positive));
    }
    return NT_OK;
}

const nt_op nt_op_is_inf = {
    .name = "IsInf",
    .inputs = { 1, 1 },
    .outputs = { 1, 1 },
    .dtypes = NT_FLOATS | NT_BYTE_FLOATS,
    .attrs = NT_RULES(NT_RULE_SWITCH("detect_negative", 1), NT_RULE_SWITCH("detect_positive", 1)),
    .infer = infer_test,
    .reference = run_is_inf,
};

/* Clip */

static nt_status infer_clip(nt_ir_graph *graph, nt_ir_node *node)
{
    NT_TRY(nt_expect_scalar(node, 1));
    NT_TRY(nt_expect_scalar(node, 2));
    return nt_infer_same(graph, node);
}

static void apply_limit(const nt_arithmetic *f, const nt_view *y, const nt_view *limit)
{
    if (!limit)
        return;
    nt_view scalar = nt_scalar_view(limit->dtype, limit->data);
    nt_combine(f, y, y, &scalar);
}

static nt_status run_clip(const nt_kernel_call *call)
{
    NT_TRY(nt_run_copy(call));
    apply_limit(&nt_maximum, call->outputs[0], nt_kernel_input(call, 1));
    apply_limit(&nt_minimum, call->outputs[0], nt_kernel_input(call, 2));
    return NT_OK;
}

const nt_op nt_op_clip = {
    .name = "Clip",
    .inputs = { 1, 3 },
    .outputs = { 1, 1 },
    .dtypes = NT_NUMBERS,
    .infer = infer_clip,
    .reference = run_clip,
};

/* Cast */

static nt_status infer_cast(nt_ir_graph *graph, nt_ir_node *node)
{
    (void)graph;
    nt_dtype dtype;
    NT_TRY(nt_attr_dtype(nt_rule_attr(node, "to"), node->op->dtypes, &dtype));
    const nt_ir_value *x = node->inputs[0];
    nt_dtypes pair = NT_ONLY(dtype) | NT_ONLY(x->type.dtype);
    if (pair & NT_ONLY(NT_STRING) && pair & NT_NARROW)
        return nt_fail(NT_ERR_UNSUPPORTED, "a cast from %s to %s is not supported",
                       nt_dtype_name(x->type.dtype), nt_dtype_name(dtype));
    NT_TRY(nt_ir_value_set_type(node->outputs[0], dtype, x->type.rank, x->type.dims));
    return nt_track_applies(node) ? nt_track_write(node->outputs[0], x->elements) : NT_OK;
}

static nt_rounding rounding_of(const nt_kernel_call *call)
{
    const char *mode = nt_kernel_attr(call, "round_mode")->s;
    nt_rounding rounding = { NT_ROUND_UP, nt_kernel_attr(call, "saturate")->i };
    if (strcmp(mode, "up") != 0)
        rounding.mode = strcmp(mode, "down") == 0 ? NT_ROUND_DOWN : NT_ROUND_NEAREST;
    return rounding;
}

static nt_status run_cast(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    const nt_view *y = call->outputs[0];
    if (x->dtype == NT_STRING || y->dtype == NT_STRING)
        return nt_run_string_cast(call);
    if (nt_dtype_in(y->dtype, NT_NARROW) && x->dtype != y->dtype)
        nt_narrow_convert(y, x, rounding_of(call));
    else
        nt_convert(x->dtype, x->data, y->dtype, y->data, y->count);
    return NT_OK;
}

/* `saturate` and `round_mode` only bear on 8-bit floats. */
const nt_op nt_op_cast = {
    .name = "Cast",
    .inputs = { 1, 1 },
    .outputs = { 1, 1 },
    .dtypes = NT_CONVERTIBLE | NT_NARROW | NT_ONLY(NT_STRING),
    .attrs = NT_RULES(NT_RULE("to", NT_ATTR_INT, NT_USE_REQUIRED), NT_RULE_SWITCH("saturate", 1),
                      NT_RULE_CHOICE("round_mode", "up", "down", "nearest")),
    .infer = infer_cast,
    .reference = run_cast,
};
