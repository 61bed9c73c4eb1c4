/* Operators that draw random numbers. Nothing is kept between runs: each starts a stream of its own, from the
 * attribute `seed` or else from the system's entropy. */
#include <sys/random.h>

#include "base/random.h"
#include "ops/narrow.h"
#include "ops/rule.h"

static nt_status start_stream(const nt_kernel_call *call, uint64_t *state)
{
    const nt_attr *seed = nt_kernel_attr(call, "seed");
    if (!seed)
        return getentropy(state, sizeof *state) == 0 ? NT_OK
                                                     : nt_fail(NT_ERR_IO, "the system gave no random seed");
    if (seed->kind == NT_ATTR_INT) {
        *state = (uint64_t)seed->i;
        return NT_OK;
    }
    double number = seed->f;
    memcpy(state, &number, sizeof *state);
    return NT_OK;
}

#define RANDOM .outputs = { 1, 1 }, .flags = NT_OP_NEVER_FOLD
#define SEED_RULE NT_RULE("seed", NT_ATTR_FLOAT, NT_USE_OPTIONAL)

/* RandomNormal, RandomUniform and their Like forms */

static nt_status infer_by_attrs(nt_ir_graph *graph, nt_ir_node *node)
{
    (void)graph;
    nt_dtype dtype;
    NT_TRY(nt_attr_dtype(nt_rule_attr(node, "dtype"), NT_FLOATS, &dtype));
    const nt_attr *sizes = nt_rule_attr(node, "shape");
    nt_shape shape;
    NT_TRY(nt_shape_set_rank(&shape, (int64_t)sizes->count));
    return nt_ir_value_set_shape(node->outputs[0], dtype, shape.rank, sizes->ints);
}

static nt_status infer_like(nt_ir_graph *graph, nt_ir_node *node)
{
    (void)graph;
    const nt_type *x = nt_input_type(node, 0);
    if (!nt_rule_attr(node, "dtype"))
        nt_set_attr(node, nt_attr_int("dtype", x->dtype));
    nt_dtype dtype;
    NT_TRY(nt_attr_dtype(nt_rule_attr(node, "dtype"), NT_FLOATS, &dtype));
    return nt_ir_value_set_type(node->outputs[0], dtype, x->rank, x->dims);
}

static nt_status run_normal(const nt_kernel_call *call)
{
    const nt_view *y = call->outputs[0];
    double mean = nt_kernel_attr(call, "mean")->f;
    double scale = nt_kernel_attr(call, "scale")->f;
    uint64_t state;
    NT_TRY(start_stream(call, &state));
    double pair[2];
    for (size_t i = 0; i < y->count; i++) {
        if (i % 2 == 0)
            nt_random_normals(&state, pair);
        nt_view_set_number(y, i, mean + scale * pair[i % 2]);
    }
    return NT_OK;
}

enum {
    MAX_DRAWS = 32 /* a very narrow range may have no number of the type below `high` */
};

/* A number that rounds up to `high` is drawn again. */
static nt_status run_uniform(const nt_kernel_call *call)
{
    const nt_view *y = call->outputs[0];
    double low = nt_kernel_attr(call, "low")->f;
    double high = nt_kernel_attr(call, "high")->f;
    uint64_t state;
    NT_TRY(start_stream(call, &state));
    for (size_t i = 0; i < y->count; i++) {
        for (int draw = 0; draw < MAX_DRAWS; draw++) {
            nt_view_set_number(y, i, low + (high - low) * nt_random_unit(&state));
            if (nt_view_number(y, i) < high || low >= high)
                break;
        }
    }
    return NT_OK;
}

#define NORMAL_RULES NT_RULE_FLOAT("mean", 0), NT_RULE_FLOAT("scale", 1), SEED_RULE
#define UNIFORM_RULES NT_RULE_FLOAT("low", 0), NT_RULE_FLOAT("high", 1), SEED_RULE

#define BY_ATTRS(rules)                                                                                      \
    .infer = infer_by_attrs, .attrs = NT_RULES(rules, NT_RULE_INT("dtype", NT_FLOAT32, NT_USE_DEFAULT),      \
                                               NT_RULE("shape", NT_ATTR_INTS, NT_USE_REQUIRED))

#define LIKE(rules)                                                                                          \
    .inputs = { 1, 1 }, .dtypes = NT_ANY_DTYPE, .infer = infer_like,                                         \
    .attrs = NT_RULES(rules, NT_RULE("dtype", NT_ATTR_INT, NT_USE_OPTIONAL))

const nt_op nt_op_random_normal = {
    .name = "RandomNormal", RANDOM, BY_ATTRS(NORMAL_RULES), .reference = run_normal
};
const nt_op nt_op_random_normal_like = {
    .name = "RandomNormalLike", RANDOM, LIKE(NORMAL_RULES), .reference = run_normal
};
const nt_op nt_op_random_uniform = {
    .name = "RandomUniform", RANDOM, BY_ATTRS(UNIFORM_RULES), .reference = run_uniform
};
const nt_op nt_op_random_uniform_like = {
    .name = "RandomUniformLike", RANDOM, LIKE(UNIFORM_RULES), .reference = run_uniform
};

/* Multinomial */

static nt_status infer_multinomial(nt_ir_graph *graph, nt_ir_node *node)
{
    (void)graph;
    NT_TRY(nt_expect_rank(node, 0, 2, 2));
    nt_dtype dtype;
    NT_TRY(nt_attr_dtype(nt_rule_attr(node, "dtype"), NT_INDICES, &dtype));
    nt_dim dims[] = { nt_input_type(node, 0)->dims[0], nt_dim_of(nt_rule_attr(node, "sample_size")->i) };
    return nt_ir_value_set_type(node->outputs[0], dtype, 2, dims);
}

/* Turns log-probabilities into running totals of their weights, and returns the last. */
static double accumulate_weights(double *numbers, size_t count)
{
    double peak = -INFINITY;
    for (size_t i = 0; i < count; i++)
        peak = fmax(peak, numbers[i]);
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        total += exp(numbers[i] - peak);
        numbers[i] = total;
    }
    return total;
}

static size_t first_above(const double *totals, size_t count, double point)
{
    size_t low = 0;
    size_t high = count - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (totals[middle] > point)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static nt_status sample_rows(const nt_kernel_call *call, double *totals)
{
    const nt_view *x = call->inputs[0];
    const nt_view *y = call->outputs[0];
    size_t classes = (size_t)x->dims[1];
    size_t samples = (size_t)y->dims[1];
    uint64_t state;
    NT_TRY(start_stream(call, &state));
    for (size_t row = 0; row < y->count / samples; row++) {
        nt_numbers_load(x->dtype, x->data, row * classes, 1, classes, totals);
        double total = accumulate_weights(totals, classes);
        if (!(total > 0))
            return nt_fail(NT_ERR_DATA, "row %zu has a NaN or +infinity, or no class that can be drawn", row);
        for (size_t i = 0; i < samples; i++) {
            size_t drawn = first_above(totals, classes, total * nt_random_unit(&state));
            nt_view_set_integer(y, row * samples + i, (int64_t)drawn);
        }
    }
    return NT_OK;
}

static nt_status run_multinomial(const nt_kernel_call *call)
{
    if (call->outputs[0]->count == 0)
        return NT_OK;
    nt_view totals;
    NT_TRY(nt_scratch_view(call, NT_FLOAT64, &(nt_view){ .rank = 1, .dims = call->inputs[0]->dims + 1 },
                           &totals));
    nt_status status = sample_rows(call, totals.data);
    nt_free(call->allocator, totals.data);
    return status;
}

const nt_op nt_op_multinomial = {
    .name = "Multinomial",
    RANDOM,
    .inputs = { 1, 1 },
    .dtypes = NT_FLOATS,
    .attrs = NT_RULES(NT_RULE_INT("dtype", NT_INT32, NT_USE_DEFAULT),
                      NT_RULE_INT("sample_size", 1, NT_USE_DEFAULT), SEED_RULE),
    .infer = infer_multinomial,
    .reference = run_multinomial,
};

/* Dropout. One that is known not to train is lowered to a copy instead. */

enum {
    RATIO = 1,
    IS_TRAINING
};

static nt_status infer_dropout(nt_ir_graph *graph, nt_ir_node *node)
{
    NT_TRY(nt_expect_scalar(node, RATIO));
    NT_TRY(nt_expect_scalar(node, IS_TRAINING));
    nt_shape shape;
    nt_shape_of(nt_input_type(node, 0), &shape);
    NT_TRY(nt_set_output(node, 1, NT_BOOL, &shape));
    return nt_infer_same(graph, node);
}

static nt_status run_dropout(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    const nt_view *mask = nt_kernel_output(call, 1);
    const nt_view *is_training = nt_kernel_input(call, IS_TRAINING);
    if (!is_training || !nt_view_integer(is_training, 0)) {
        if (mask)
            nt_fill(mask->data, mask->count, &(uint8_t){ 1 }, 1);
        return nt_run_copy(call);
    }
    double ratio = call->inputs[RATIO] ? nt_view_number(call->inputs[RATIO], 0) : 0.5;
    if (!(ratio >= 0 && ratio < 1))
        return nt_fail(NT_ERR_DATA, "the ratio is %g, but must be at least 0 and below 1", ratio);
    uint64_t state;
    NT_TRY(start_stream(call, &state));
    for (size_t i = 0; i < x->count; i++) {
        bool is_kept = nt_random_unit(&state) >= ratio;
        double number = is_kept ? nt_view_number(x, i) / (1 - ratio) : 0;
        if (nt_dtype_in(x->dtype, NT_NARROW))
            nt_narrow_store(call->outputs[0], i, number, (nt_rounding){ .saturates = true });
        else
            nt_view_set_number(call->outputs[0], i, number);
        if (mask)
            nt_view_set_integer(mask, i, is_kept);
    }
    return NT_OK;
}

const nt_op nt_op_dropout = {
    .name = "Dropout",
    .flags = NT_OP_NEVER_FOLD,
    .inputs = { 1, 3 },
    .outputs = { 1, 2 },
    .dtypes = NT_FLOATS | NT_BYTE_FLOATS,
    .operand_dtypes = { [RATIO] = NT_FLOATS | NT_BYTE_FLOATS, [IS_TRAINING] = NT_ONLY(NT_BOOL) },
    .attrs = NT_RULES(NT_RULE("seed", NT_ATTR_INT, NT_USE_OPTIONAL)),
    .infer = infer_dropout,
    .reference = run_dropout,
};
