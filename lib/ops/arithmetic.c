/* Elementwise arithmetic on two or more inputs. */
#include "ops/arithmetic.h"

#include <math.h>

#include "ops/broadcast.h"
#include "ops/walk.h"

static void combine_over(const nt_view *space, const nt_arithmetic *f, const nt_view *y, const nt_view *a,
                         const nt_view *b)
{
    bool is_float = nt_dtype_in(y->dtype, NT_FLOATS);
    bool is_signed = f->on_signed && nt_dtype_in(y->dtype, NT_SIGNED);
    nt_walk walk;
    for (nt_walk_views(&walk, space, (const nt_view *[]){ y, a, b }, 3); walk.length > 0;
         nt_walk_next(&walk)) {
        for (size_t i = 0; i < walk.length; i++) {
            size_t y_at = nt_walk_at(&walk, 0, i);
            size_t a_at = nt_walk_at(&walk, 1, i);
            size_t b_at = nt_walk_at(&walk, 2, i);
            if (is_float) {
                nt_view_set_number(y, y_at, f->on_floats(nt_view_number(a, a_at), nt_view_number(b, b_at)));
                continue;
            }
            int64_t left = nt_view_integer(a, a_at);
            int64_t right = nt_view_integer(b, b_at);
            int64_t result = is_signed ? f->on_signed(left, right)
                                       : (int64_t)f->on_unsigned((uint64_t)left, (uint64_t)right);
            nt_view_set_integer(y, y_at, result);
        }
    }
}

void nt_combine(const nt_arithmetic *f, const nt_view *y, const nt_view *a, const nt_view *b)
{
    combine_over(y, f, y, a, b);
}

void nt_accumulate(const nt_arithmetic *f, const nt_view *total, const nt_view *x)
{
    combine_over(x, f, total, total, x);
}

static nt_order order_of(bool is_less, bool is_equal)
{
    if (is_equal)
        return NT_EQUAL;
    return is_less ? NT_LESS : NT_GREATER;
}

nt_order nt_compare(const nt_view *a, size_t i, const nt_view *b, size_t j)
{
    if (nt_dtype_in(a->dtype, NT_FLOATS)) {
        double left = nt_view_number(a, i);
        double right = nt_view_number(b, j);
        return isunordered(left, right) ? NT_UNORDERED : order_of(left < right, left == right);
    }
    int64_t left = nt_view_integer(a, i);
    int64_t right = nt_view_integer(b, j);
    return order_of(a->dtype == NT_UINT64 ? (uint64_t)left < (uint64_t)right : left < right, left == right);
}

nt_status nt_run_binary(const nt_kernel_call *call)
{
    nt_combine(call->op->variant, call->outputs[0], call->inputs[0], call->inputs[1]);
    return NT_OK;
}

#define BINARY .inputs = { 2, 2 }, .outputs = { 1, 1 }

/* Add, Sub and Mul */

static double add_floats(double a, double b)
{
    return a + b;
}

static uint64_t add_integers(uint64_t a, uint64_t b)
{
    return a + b;
}

static bool add_sizes(nt_dim_pool *pool, nt_dim a, nt_dim b, nt_dim *result)
{
    *result = nt_dim_add(pool, a, b);
    return true;
}

static double subtract_floats(double a, double b)
{
    return a - b;
}

static uint64_t subtract_integers(uint64_t a, uint64_t b)
{
    return a - b;
}

static bool subtract_sizes(nt_dim_pool *pool, nt_dim a, nt_dim b, nt_dim *result)
{
    *result = nt_dim_sub(pool, a, b);
    return true;
}

static double multiply_floats(double a, double b)
{
    return a * b;
}

static uint64_t multiply_integers(uint64_t a, uint64_t b)
{
    return a * b;
}

static bool multiply_sizes(nt_dim_pool *pool, nt_dim a, nt_dim b, nt_dim *result)
{
    *result = nt_dim_mul(pool, a, b);
    return true;
}

const nt_arithmetic nt_addition = { add_floats, add_integers, NULL, add_sizes };
static const nt_arithmetic subtraction = { subtract_floats, subtract_integers, NULL, subtract_sizes };
const nt_arithmetic nt_multiplication = { multiply_floats, multiply_integers, NULL, multiply_sizes };

static nt_status infer_tracked(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_arithmetic *f = node->op->variant;
    NT_TRY(nt_infer_broadcast(graph, node));
    NT_TRY(nt_dim_pool_take_status(graph->dims));
    return node->n_inputs == 2 ? nt_track_binary(graph, node, f->on_sizes) : NT_OK;
}

const nt_op nt_op_add = {
    .name = "Add",
    BINARY,
    .dtypes = NT_NUMBERS,
    .infer = infer_tracked,
    .reference = nt_run_binary,
    .variant = &nt_addition,
};

const nt_op nt_op_sub = {
    .name = "Sub",
    BINARY,
    .dtypes = NT_NUMBERS,
    .infer = infer_tracked,
    .reference = nt_run_binary,
    .variant = &subtraction,
};

const nt_op nt_op_mul = {
    .name = "Mul",
    BINARY,
    .dtypes = NT_NUMBERS,
    .infer = infer_tracked,
    .reference = nt_run_binary,
    .variant = &nt_multiplication,
};

/* Div and Mod */

static double divide_floats(double a, double b)
{
    return a / b;
}

static uint64_t divide_unsigned(uint64_t a, uint64_t b)
{
    return a / b;
}

static int64_t divide_signed(int64_t a, int64_t b)
{
    return b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b;
}

/* Sizes round down and Div rounds to zero, so they only agree on what is not negative. */
static bool divide_sizes(nt_dim_pool *pool, nt_dim a, nt_dim b, nt_dim *result)
{
    if (nt_dim_is(b, 0))
        return false;
    if (nt_dim_is_constant(a) && nt_dim_is_constant(b))
        *result = nt_dim_of(divide_signed(a.value, b.value));
    else if (nt_dim_least(a) >= 0 && nt_dim_least(b) >= 0)
        *result = nt_dim_div(pool, a, b);
    else
        return false;
    return true;
}

static uint64_t remainder_unsigned(uint64_t a, uint64_t b)
{
    return a % b;
}

static int64_t remainder_signed(int64_t a, int64_t b)
{
    return b == -1 ? 0 : a % b;
}

static int64_t modulo_signed(int64_t a, int64_t b)
{
    int64_t rest = remainder_signed(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

const nt_arithmetic nt_division = { divide_floats, divide_unsigned, divide_signed, divide_sizes };
static const nt_arithmetic c_remainder = { fmod, remainder_unsigned, remainder_signed, NULL };
static const nt_arithmetic python_modulo = { NULL, remainder_unsigned, modulo_signed, NULL };

static nt_status run_dividing(const nt_kernel_call *call, const nt_arithmetic *f)
{
    const nt_view *y = call->outputs[0];
    const nt_view *divisor = call->inputs[1];
    if (y->count > 0 && !nt_dtype_in(y->dtype, NT_FLOATS)) {
        for (size_t i = 0; i < divisor->count; i++) {
            if (nt_view_integer(divisor, i) == 0)
                return nt_fail(NT_ERR_DATA, "integer division by zero, at element %zu of the divisor", i);
        }
    }
    nt_combine(f, y, call->inputs[0], divisor);
    return NT_OK;
}

static nt_status run_div(const nt_kernel_call *call)
{
    return run_dividing(call, &nt_division);
}

const nt_op nt_op_div = {
    .name = "Div",
    BINARY,
    .dtypes = NT_NUMBERS,
    .infer = infer_tracked,
    .reference = run_div,
    .variant = &nt_division,
};

static nt_status infer_mod(nt_ir_graph *graph, nt_ir_node *node)
{
    nt_dtype dtype = nt_input_type(node, 0)->dtype;
    if (nt_dtype_in(dtype, NT_FLOATS) && !nt_rule_attr(node, "fmod")->i)
        return nt_fail(NT_ERR_GRAPH, "fmod must be 1 for type %s", nt_dtype_name(dtype));
    return nt_infer_broadcast(graph, node);
}

static nt_status run_mod(const nt_kernel_call *call)
{
    return run_dividing(call, nt_kernel_attr(call, "fmod")->i ? &c_remainder : &python_modulo);
}

const nt_op nt_op_mod = {
    .name = "Mod",
    BINARY,
    .dtypes = NT_NUMBERS,
    .attrs = NT_RULES(NT_RULE_SWITCH("fmod", 0)),
    .infer = infer_mod,
    .reference = run_mod,
};

/* Pow */

static int64_t wrapping_power(int64_t base, uint64_t exponent)
{
    uint64_t power = 1;
    for (uint64_t square = (uint64_t)base; exponent > 0; exponent /= 2, square *= square) {
        if (exponent % 2)
            power *= square;
    }
    return (int64_t)power;
}

static nt_status store_integer_power(const nt_view *y, size_t y_at, int64_t base, const nt_view *exponents,
                                     size_t at)
{
    double exponent = nt_view_number(exponents, at);
    if (base == 0 && exponent < 0)
        return nt_fail(NT_ERR_DATA, "integer division by zero: 0 to the power %g", exponent);

    if (!nt_dtype_in(exponents->dtype, NT_FLOATS)) {
        bool vanishes = exponent < 0 && base != 1 && base != -1;
        nt_view_set_integer(y, y_at,
                            vanishes ? 0 : wrapping_power(base, (uint64_t)nt_view_integer(exponents, at)));
    } else if (exponent >= 0 && exponent < 64 && exponent == floor(exponent)) {
        nt_view_set_integer(y, y_at, wrapping_power(base, (uint64_t)exponent));
    } else {
        nt_view_set_number(y, y_at, pow((double)base, exponent));
    }
    return NT_OK;
}

static nt_status run_pow(const nt_kernel_call *call)
{
    const nt_view *y = call->outputs[0];
    const nt_view *bases = call->inputs[0];
    const nt_view *exponents = call->inputs[1];
    if (nt_dtype_in(y->dtype, NT_FLOATS)) {
        nt_combine(&(nt_arithmetic){ .on_floats = pow }, y, bases, exponents);
        return NT_OK;
    }
    nt_walk walk;
    for (nt_walk_views(&walk, y, (const nt_view *[]){ y, bases, exponents }, 3); walk.length > 0;
         nt_walk_next(&walk)) {
        for (size_t i = 0; i < walk.length; i++) {
            int64_t base = nt_view_integer(bases, nt_walk_at(&walk, 1, i));
            NT_TRY(store_integer_power(y, nt_walk_at(&walk, 0, i), base, exponents, nt_walk_at(&walk, 2, i)));
        }
    }
    return NT_OK;
}

const nt_op nt_op_pow = {
    .name = "Pow",
    BINARY,
    .dtypes = NT_FLOATS | NT_INDICES,
    .operand_dtypes = { [1] = NT_NUMBERS },
    .infer = nt_infer_broadcast,
    .reference = run_pow,
};

/* PRelu */

static double prelu_floats(double x, double slope)
{
    return x < 0 ? x * slope : x;
}

static uint64_t prelu_unsigned(uint64_t x, uint64_t slope)
{
    (void)slope;
    return x;
}

static int64_t prelu_signed(int64_t x, int64_t slope)
{
    return x < 0 ? (int64_t)((uint64_t)x * (uint64_t)slope) : x;
}

static const nt_arithmetic prelu = { prelu_floats, prelu_unsigned, prelu_signed, NULL };

static nt_status infer_prelu(nt_ir_graph *graph, nt_ir_node *node)
{
    NT_TRY(nt_expect_broadcast_to(node, 1, nt_input_type(node, 0)));
    return nt_infer_same(graph, node);
}

const nt_op nt_op_prelu = {
    .name = "PRelu",
    BINARY,
    .dtypes = NT_WIDE_NUMBERS,
    .infer = infer_prelu,
    .reference = nt_run_binary,
    .variant = &prelu,
};

/* Max, Min, Sum and Mean */

#define VARIADIC .inputs = { 1, NT_VARIADIC }, .outputs = { 1, 1 }

static double max_floats(double a, double b)
{
    return a < b || isnan(b) ? b : a;
}

static uint64_t max_unsigned(uint64_t a, uint64_t b)
{
    return a < b ? b : a;
}

static int64_t max_signed(int64_t a, int64_t b)
{
    return a < b ? b : a;
}

static bool max_sizes(nt_dim_pool *pool, nt_dim a, nt_dim b, nt_dim *result)
{
    *result = nt_dim_max(pool, a, b);
    return true;
}

static double min_floats(double a, double b)
{
    return b < a || isnan(b) ? b : a;
}

static uint64_t min_unsigned(uint64_t a, uint64_t b)
{
    return b < a ? b : a;
}

static int64_t min_signed(int64_t a, int64_t b)
{
    return b < a ? b : a;
}

static bool min_sizes(nt_dim_pool *pool, nt_dim a, nt_dim b, nt_dim *result)
{
    *result = nt_dim_min(pool, a, b);
    return true;
}

const nt_arithmetic nt_maximum = { max_floats, max_unsigned, max_signed, max_sizes };
const nt_arithmetic nt_minimum = { min_floats, min_unsigned, min_signed, min_sizes };

static void combine_inputs(const nt_kernel_call *call, const nt_arithmetic *f, const nt_view *y)
{
    const nt_view *first = call->inputs[0];
    if (call->n_inputs == 1)
        nt_convert(first->dtype, first->data, y->dtype, y->data, y->count);
    for (size_t i = 1; i < call->n_inputs; i++)
        nt_combine(f, y, i == 1 ? first : y, call->inputs[i]);
}

static nt_status run_extreme(const nt_kernel_call *call)
{
    combine_inputs(call, call->op->variant, call->outputs[0]);
    return NT_OK;
}

const nt_op nt_op_max = {
    .name = "Max",
    VARIADIC,
    .dtypes = NT_NUMBERS,
    .infer = infer_tracked,
    .reference = run_extreme,
    .variant = &nt_maximum,
};

const nt_op nt_op_min = {
    .name = "Min",
    VARIADIC,
    .dtypes = NT_NUMBERS,
    .infer = infer_tracked,
    .reference = run_extreme,
    .variant = &nt_minimum,
};

static nt_status sum_and_divide(const nt_kernel_call *call, double divisor)
{
    nt_view total;
    NT_TRY(nt_scratch_view(call, NT_FLOAT64, call->outputs[0], &total));
    combine_inputs(call, &nt_addition, &total);
    nt_view scalar = nt_scalar_view(NT_FLOAT64, &divisor);
    nt_combine(&nt_division, call->outputs[0], &total, &scalar);
    nt_free(call->allocator, total.data);
    return NT_OK;
}

static nt_status run_sum(const nt_kernel_call *call)
{
    return sum_and_divide(call, 1);
}

static nt_status run_mean(const nt_kernel_call *call)
{
    return sum_and_divide(call, (double)call->n_inputs);
}

const nt_op nt_op_sum = {
    .name = "Sum", VARIADIC, .dtypes = NT_FLOATS, .infer = nt_infer_broadcast, .reference = run_sum
};

const nt_op nt_op_mean = {
    .name = "Mean", VARIADIC, .dtypes = NT_FLOATS, .infer = nt_infer_broadcast, .reference = run_mean
};
