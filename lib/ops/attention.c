/* Attention. */
#include <math.h>
#include <string.h>

#include "ops/heads.h"

enum {
    PRESENT_KEY = 1,
    PRESENT_VALUE,
    SCORES
};

/* The stages at which `qk_matmul_output_mode` can take the scores. */
enum {
    AFTER_PRODUCT,
    AFTER_SOFTCAP,
    AFTER_MASK,
    AFTER_SOFTMAX
};

static nt_status check_attrs(const nt_ir_node *node)
{
    const nt_attr *stage = nt_rule_attr(node, "qk_matmul_output_mode");
    if (stage->i < AFTER_PRODUCT || stage->i > AFTER_SOFTMAX)
        return nt_refuse_attr(stage);
    const nt_attr *type = nt_rule_attr(node, "softmax_precision");
    if (type && !nt_attr_is_dtype_in(type, NT_FLOATS))
        return nt_refuse_attr(type);
    return NT_OK;
}

/* Lengthens `heads`, which is of input `fresh`, by that cache. */
static nt_status add_past(nt_dim_pool *pool, const nt_ir_node *node, size_t fresh, size_t cache,
                          nt_shape *heads)
{
    NT_TRY(nt_expect_rank(node, cache, NT_HEADS_RANK, NT_HEADS_RANK));
    const nt_type *past = nt_input_type(node, cache);
    if (past->dtype != nt_input_type(node, fresh)->dtype)
        return nt_fail_inputs(node, fresh, cache, "differ in type");
    for (int axis = 0; axis < NT_HEADS_RANK; axis++) {
        if (axis != NT_HEADS_STEPS && nt_dim_conflict(past->dims[axis], heads->dims[axis]))
            return nt_fail_inputs(node, fresh, cache, "differ in their batch or heads");
    }
    heads->dims[NT_HEADS_STEPS] = nt_dim_add(pool, past->dims[NT_HEADS_STEPS], heads->dims[NT_HEADS_STEPS]);
    return NT_OK;
}

/* The mask broadcasts to the scores, but for its last axis, which may be short. */
static nt_status check_mask(nt_dim_pool *pool, const nt_ir_node *node, const nt_shape *scores)
{
    if (!nt_has_input(node, NT_ATTENTION_MASK))
        return NT_OK;
    NT_TRY(nt_expect_rank(node, NT_ATTENTION_MASK, 1, scores->rank));
    const nt_type *mask = nt_input_type(node, NT_ATTENTION_MASK);
    for (int back = 1; back <= mask->rank; back++) {
        nt_dim size = mask->dims[mask->rank - back];
        nt_dim full = scores->dims[scores->rank - back];
        if (!nt_dim_conflict(size, full) || (back == 1 ? size.value < full.value : size.value == 1))
            continue;
        nt_type wanted = { .rank = scores->rank, .dims = scores->dims };
        return nt_fail(NT_ERR_SHAPE, "the mask %s doesn't fit the scores %s", nt_type_format(pool, mask).text,
                       nt_type_format(pool, &wanted).text);
    }
    return NT_OK;
}

static nt_status infer_attention(nt_ir_graph *graph, nt_ir_node *node)
{
    nt_dim_pool *pool = graph->dims;
    int rank = nt_input_type(node, NT_ATTENTION_QUERY)->rank;
    nt_shape q;
    nt_shape k;
    nt_shape v;
    NT_TRY(check_attrs(node));
    NT_TRY(nt_read_heads(pool, node, NT_ATTENTION_QUERY, "q_num_heads", &q));
    NT_TRY(nt_expect_rank(node, NT_ATTENTION_KEY, rank, rank));
    NT_TRY(nt_expect_rank(node, NT_ATTENTION_VALUE, rank, rank));
    NT_TRY(nt_read_heads(pool, node, NT_ATTENTION_KEY, "kv_num_heads", &k));
    NT_TRY(nt_read_heads(pool, node, NT_ATTENTION_VALUE, "kv_num_heads", &v));
    NT_TRY(nt_check_heads(node, &q, &k, &v));
    NT_TRY(nt_expect_vector(node, NT_ATTENTION_LENGTHS, q.dims[NT_HEADS_BATCH]));

    if (nt_has_input(node, NT_ATTENTION_PAST_KEY) != nt_has_input(node, NT_ATTENTION_PAST_VALUE))
        return nt_fail(NT_ERR_GRAPH, "past_key and past_value must be given together");
    if (nt_has_input(node, NT_ATTENTION_PAST_KEY)) {
        NT_TRY(add_past(pool, node, NT_ATTENTION_KEY, NT_ATTENTION_PAST_KEY, &k));
        NT_TRY(add_past(pool, node, NT_ATTENTION_VALUE, NT_ATTENTION_PAST_VALUE, &v));
        if (nt_dim_conflict(k.dims[NT_HEADS_STEPS], v.dims[NT_HEADS_STEPS]))
            return nt_fail_inputs(node, NT_ATTENTION_PAST_KEY, NT_ATTENTION_PAST_VALUE,
                                  "differ in their steps");
    }
    nt_shape scores = q;
    scores.dims[NT_HEADS_SIZE] = k.dims[NT_HEADS_STEPS];
    NT_TRY(check_mask(pool, node, &scores));

    nt_dtype dtype = nt_input_type(node, NT_ATTENTION_QUERY)->dtype;
    NT_TRY(nt_set_output(node, PRESENT_KEY, dtype, &k));
    NT_TRY(nt_set_output(node, PRESENT_VALUE, nt_input_type(node, NT_ATTENTION_VALUE)->dtype, &v));
    NT_TRY(nt_set_output(node, SCORES, dtype, &scores));
    q.dims[NT_HEADS_SIZE] = v.dims[NT_HEADS_SIZE];
    if (rank == 3)
        nt_pack_heads(pool, &q);
    return nt_set_result(node, &q);
}

/* Keys or values. */
typedef struct memory {
    nt_heads past;
    nt_heads fresh;
    nt_heads present;
    double *rows; /* all the steps of the head in hand */
} memory;

typedef struct attention {
    const nt_kernel_call *call;
    nt_heads queries;
    nt_heads results;
    nt_heads scores;
    memory keys;
    memory values;
    size_t n_keys;
    double scale;
    double softcap;
    int64_t stage;
    bool is_causal;
    double *query;
    double *weights;
    double *result;
} attention;

typedef struct place {
    size_t batch;
    size_t head;
    size_t step;
} place;

static memory memory_of(const nt_kernel_call *call, size_t fresh, size_t past, size_t present)
{
    return (memory){
        .past = nt_heads_of(nt_kernel_input(call, past), NULL),
        .fresh = nt_heads_of(call->inputs[fresh], nt_kernel_attr(call, "kv_num_heads")),
        .present = nt_heads_of(nt_kernel_output(call, present), NULL),
    };
}

/* Also writes the head to the new cache. */
static void load_memory(const memory *m, size_t batch, size_t head)
{
    for (size_t step = 0; step < m->past.steps + m->fresh.steps; step++) {
        double *row = m->rows + step * m->fresh.size;
        if (step < m->past.steps)
            nt_head_load(&m->past, batch, head, step, row);
        else
            nt_head_load(&m->fresh, batch, head, step - m->past.steps, row);
        if (m->present.view)
            nt_head_store(&m->present, batch, head, step, row);
    }
}

static void show_scores(const attention *a, place at, int64_t stage)
{
    if (a->scores.view && a->stage == stage)
        nt_head_store(&a->scores, at.batch, at.head, at.step, a->weights);
}

static void add_mask(const attention *a, const nt_view *mask, place at)
{
    const size_t indices[] = { at.batch, at.head, at.step };
    size_t row = 0;
    for (int axis = 0; axis < mask->rank - 1; axis++) {
        size_t size = (size_t)mask->dims[axis];
        row = row * size + (size == 1 ? 0 : indices[axis + NT_HEADS_RANK - mask->rank]);
    }
    size_t width = (size_t)mask->dims[mask->rank - 1];
    for (size_t key = 0; key < a->n_keys; key++) {
        double bias = key < width ? nt_view_number(mask, row * width + key) : -INFINITY;
        if (mask->dtype == NT_BOOL)
            bias = bias > 0 ? 0 : -INFINITY;
        a->weights[key] += bias;
    }
}

static void mask_scores(const attention *a, place at)
{
    const nt_view *mask = nt_kernel_input(a->call, NT_ATTENTION_MASK);
    const nt_view *lengths = nt_kernel_input(a->call, NT_ATTENTION_LENGTHS);
    if (mask)
        add_mask(a, mask, at);
    for (size_t key = 0; key < a->n_keys; key++) {
        bool is_ahead = a->is_causal && key > a->keys.past.steps + at.step;
        if (is_ahead || (lengths && (int64_t)key >= nt_view_integer(lengths, at.batch)))
            a->weights[key] -= INFINITY;
    }
}

/* As at the padding ahead of a prompt. A softmax would make NaNs, which the next layer would spread. */
static bool sees_no_key(const attention *a)
{
    for (size_t key = 0; key < a->n_keys; key++) {
        if (a->weights[key] != -INFINITY)
            return false;
    }
    return nt_kernel_input(a->call, NT_ATTENTION_MASK) || nt_kernel_input(a->call, NT_ATTENTION_LENGTHS);
}

static void take_softmax(double *numbers, size_t count)
{
    double peak = -INFINITY;
    for (size_t i = 0; i < count; i++)
        peak = fmax(peak, numbers[i]);
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        numbers[i] = exp(numbers[i] - peak);
        total += numbers[i];
    }
    for (size_t i = 0; i < count; i++)
        numbers[i] /= total;
}

static void attend(const attention *a, place at)
{
    nt_head_load(&a->queries, at.batch, at.head, at.step, a->query);
    for (size_t key = 0; key < a->n_keys; key++)
        a->weights[key] = a->scale * nt_dot(a->query, a->keys.rows + key * a->queries.size, a->queries.size);
    show_scores(a, at, AFTER_PRODUCT);
    for (size_t key = 0; key < a->n_keys && a->softcap > 0; key++)
        a->weights[key] = a->softcap * tanh(a->weights[key] / a->softcap);
    show_scores(a, at, AFTER_SOFTCAP);
    mask_scores(a, at);
    show_scores(a, at, AFTER_MASK);
    bool is_blind = sees_no_key(a);
    if (is_blind)
        memset(a->weights, 0, a->n_keys * sizeof *a->weights);
    else
        take_softmax(a->weights, a->n_keys);
    show_scores(a, at, AFTER_SOFTMAX);

    size_t size = a->results.size;
    for (size_t i = 0; i < size; i++)
        a->result[i] = 0;
    for (size_t key = 0; key < a->n_keys && !is_blind; key++) {
        for (size_t i = 0; i < size; i++)
            a->result[i] += a->weights[key] * a->values.rows[key * size + i];
    }
    nt_head_store(&a->results, at.batch, at.head, at.step, a->result);
}

/* For all the query heads that share one head of keys and values. */
static void attend_group(const attention *a, size_t batch, size_t group)
{
    load_memory(&a->keys, batch, group);
    load_memory(&a->values, batch, group);
    size_t members = a->queries.count / a->keys.fresh.count;
    for (size_t head = group * members; head < (group + 1) * members; head++) {
        for (size_t step = 0; step < a->queries.steps; step++)
            attend(a, (place){ batch, head, step });
    }
}

static nt_status run_attention(const nt_kernel_call *call)
{
    if (nt_kernel_makes_nothing(call))
        return NT_OK;
    const nt_attr *n_heads = nt_kernel_attr(call, "q_num_heads");
    const nt_attr *scale = nt_kernel_attr(call, "scale");
    attention a = {
        .call = call,
        .queries = nt_heads_of(call->inputs[NT_ATTENTION_QUERY], n_heads),
        .results = nt_heads_of(call->outputs[0], n_heads),
        .scores = nt_heads_of(nt_kernel_output(call, SCORES), NULL),
        .keys = memory_of(call, NT_ATTENTION_KEY, NT_ATTENTION_PAST_KEY, PRESENT_KEY),
        .values = memory_of(call, NT_ATTENTION_VALUE, NT_ATTENTION_PAST_VALUE, PRESENT_VALUE),
        .softcap = nt_kernel_attr(call, "softcap")->f,
        .stage = nt_kernel_attr(call, "qk_matmul_output_mode")->i,
        .is_causal = nt_kernel_attr(call, "is_causal")->i,
    };
    a.scale = scale ? scale->f : 1 / sqrt(fmax((double)a.queries.size, 1));
    a.n_keys = a.keys.past.steps + a.keys.fresh.steps;

    /* Keys and values have a spare row each, for the query and the result. */
    size_t n_rows = a.n_keys + 1;
    if (n_rows > SIZE_MAX / sizeof(double))
        return nt_fail(NT_ERR_SHAPE, "%zu keys are too many", a.n_keys);
    a.weights = nt_alloc(call->allocator, 1 + a.queries.size + a.results.size, n_rows * sizeof(double));
    if (!a.weights)
        return NT_ERR_MEMORY;
    a.query = a.weights + n_rows;
    a.keys.rows = a.query + a.queries.size;
    a.result = a.query + n_rows * a.queries.size;
    a.values.rows = a.result + a.results.size;
    for (size_t batch = 0; batch < (size_t)call->inputs[NT_ATTENTION_QUERY]->dims[0]; batch++) {
        for (size_t group = 0; group < a.keys.fresh.count; group++)
            attend_group(&a, batch, group);
    }
    nt_free(call->allocator, a.weights);
    return NT_OK;
}

const nt_op nt_op_attention = {
    .name = "Attention",
    .inputs = { 3, 7 },
    .outputs = { 1, 4 },
    .dtypes = NT_FLOATS,
    .operand_dtypes = { [NT_ATTENTION_VALUE] = NT_FLOATS,
                        [NT_ATTENTION_MASK] = NT_CONVERTIBLE,
                        [NT_ATTENTION_PAST_VALUE] = NT_FLOATS,
                        [NT_ATTENTION_LENGTHS] = NT_ONLY(NT_INT64) },
    .attrs = NT_RULES(NT_RULE("q_num_heads", NT_ATTR_INT, NT_USE_OPTIONAL),
                      NT_RULE("kv_num_heads", NT_ATTR_INT, NT_USE_OPTIONAL),
                      NT_RULE("scale", NT_ATTR_FLOAT, NT_USE_OPTIONAL), NT_RULE_FLOAT("softcap", 0),
                      NT_RULE_SWITCH("is_causal", 0), NT_RULE_INT("qk_matmul_output_mode", 0, NT_USE_DEFAULT),
                      NT_RULE("softmax_precision", NT_ATTR_INT, NT_USE_OPTIONAL)),
    .infer = infer_attention,
    .reference = run_attention,
};
