/* LinearAttention, a step at a time. */
#include <math.h>

#include "ops/heads.h"

enum {
    QUERY,
    KEY,
    VALUE,
    PAST_STATE,
    DECAY,
    BETA
};

/* The rule takes that input if its name has `word`. Its last size is one of two. */
static nt_status check_gate(const nt_ir_node *node, size_t index, const char *word, nt_dim narrow,
                            nt_dim wide)
{
    const char *rule = nt_rule_attr(node, "update_rule")->s;
    bool is_needed = strstr(rule, word) != NULL;
    if (is_needed != nt_has_input(node, index))
        return nt_fail(NT_ERR_GRAPH, "update_rule '%s' %s the input '%s'", rule,
                       is_needed ? "needs" : "can't have", index == DECAY ? "decay" : "beta");
    if (!is_needed)
        return NT_OK;
    NT_TRY(nt_expect_rank(node, index, 3, 3));
    const nt_dim *steps = nt_input_type(node, QUERY)->dims;
    nt_dim width = nt_dim_conflict(nt_input_type(node, index)->dims[2], narrow) ? wide : narrow;
    return nt_expect_dims(node, index, (nt_dim[]){ steps[0], steps[1], width }, 3);
}

static nt_status infer_linear_attention(nt_ir_graph *graph, nt_ir_node *node)
{
    nt_shape heads[VALUE + 1];
    for (size_t i = QUERY; i <= VALUE; i++) {
        NT_TRY(nt_expect_rank(node, i, 3, 3));
        NT_TRY(nt_read_heads(graph->dims, node, i, i == QUERY ? "q_num_heads" : "kv_num_heads", &heads[i]));
    }
    NT_TRY(nt_check_heads(node, &heads[QUERY], &heads[KEY], &heads[VALUE]));
    if (nt_dim_conflict(heads[QUERY].dims[NT_HEADS_STEPS], heads[KEY].dims[NT_HEADS_STEPS]))
        return nt_fail_inputs(node, QUERY, KEY, "differ in their steps");

    nt_shape state = heads[VALUE];
    state.dims[2] = heads[KEY].dims[NT_HEADS_SIZE];
    nt_dim count = state.dims[NT_HEADS_COUNT];
    NT_TRY(nt_expect_dims(node, PAST_STATE, state.dims, state.rank));
    NT_TRY(check_gate(node, DECAY, "gated", count, nt_input_type(node, KEY)->dims[2]));
    NT_TRY(check_gate(node, BETA, "delta", nt_dim_of(1), count));
    size_t typed_like = nt_has_input(node, PAST_STATE) ? PAST_STATE : QUERY;
    NT_TRY(nt_set_output(node, 1, nt_input_type(node, typed_like)->dtype, &state));

    nt_shape *result = &heads[QUERY];
    result->dims[NT_HEADS_SIZE] = state.dims[NT_HEADS_SIZE];
    nt_pack_heads(graph->dims, result);
    return nt_set_result(node, result);
}

typedef struct recurrence {
    nt_heads queries;
    nt_heads keys;
    nt_heads values;
    nt_heads results;
    nt_heads decay;
    const nt_view *beta;
    double scale;
    double *state; /* [size of a key, size of a value] */
    double *key;   /* or a query */
    double *value;
    double *recalled;
} recurrence;

/* What the state holds for `key`. */
static void recall(const recurrence *r, double scale)
{
    for (size_t column = 0; column < r->values.size; column++) {
        double sum = 0;
        for (size_t row = 0; row < r->keys.size; row++)
            sum += r->key[row] * r->state[row * r->values.size + column];
        r->recalled[column] = scale * sum;
    }
}

static void update_state(const recurrence *r, size_t batch, size_t head, size_t step)
{
    size_t width = r->values.size;
    for (size_t row = 0; row < r->keys.size && r->decay.view; row++) {
        size_t at = nt_head_start(&r->decay, batch, head, step) + row % r->decay.size;
        double kept = exp(nt_view_number(r->decay.view, at));
        for (size_t column = 0; column < width; column++)
            r->state[row * width + column] *= kept;
    }
    nt_head_load(&r->keys, batch, head, step, r->key);
    nt_head_load(&r->values, batch, head, step, r->value);
    if (r->beta) {
        size_t n_rates = (size_t)r->beta->dims[2];
        double rate = nt_view_number(r->beta, (batch * r->keys.steps + step) * n_rates + head % n_rates);
        recall(r, 1);
        for (size_t column = 0; column < width; column++)
            r->value[column] = rate * (r->value[column] - r->recalled[column]);
    }
    for (size_t row = 0; row < r->keys.size; row++) {
        for (size_t column = 0; column < width; column++)
            r->state[row * width + column] += r->key[row] * r->value[column];
    }
}

static void run_head(const recurrence *r, size_t batch, size_t head)
{
    size_t members = r->queries.count / r->keys.count;
    for (size_t step = 0; step < r->keys.steps; step++) {
        update_state(r, batch, head, step);
        for (size_t reader = head * members; reader < (head + 1) * members; reader++) {
            nt_head_load(&r->queries, batch, reader, step, r->key);
            recall(r, r->scale);
            nt_head_store(&r->results, batch, reader, step, r->recalled);
        }
    }
}

static nt_status run_linear_attention(const nt_kernel_call *call)
{
    if (nt_kernel_makes_nothing(call))
        return NT_OK;
    const nt_attr *n_readers = nt_kernel_attr(call, "q_num_heads");
    const nt_attr *n_heads = nt_kernel_attr(call, "kv_num_heads");
    recurrence r = {
        .queries = nt_heads_of(call->inputs[QUERY], n_readers),
        .keys = nt_heads_of(call->inputs[KEY], n_heads),
        .values = nt_heads_of(call->inputs[VALUE], n_heads),
        .results = nt_heads_of(call->outputs[0], n_readers),
        .decay = nt_heads_of(nt_kernel_input(call, DECAY), n_heads),
        .beta = nt_kernel_input(call, BETA),
        .scale = nt_kernel_attr(call, "scale")->f,
    };
    if (r.scale == 0)
        r.scale = 1 / sqrt(fmax((double)r.keys.size, 1));
    r.state = nt_alloc(call->allocator, r.keys.size + 2, (r.values.size + 1) * sizeof(double));
    if (!r.state)
        return NT_ERR_MEMORY;
    size_t area = r.keys.size * r.values.size;
    r.key = r.state + area;
    r.value = r.key + r.keys.size;
    r.recalled = r.value + r.values.size;

    const nt_view *past = nt_kernel_input(call, PAST_STATE);
    const nt_view *present = nt_kernel_output(call, 1);
    for (size_t block = 0; block < (size_t)r.keys.view->dims[0] * r.keys.count; block++) {
        for (size_t i = 0; i < area; i++)
            r.state[i] = past ? nt_view_number(past, block * area + i) : 0;
        run_head(&r, block / r.keys.count, block % r.keys.count);
        for (size_t i = 0; i < area && present; i++)
            nt_view_set_number(present, block * area + i, r.state[i]);
    }
    nt_free(call->allocator, r.state);
    return NT_OK;
}

const nt_op nt_op_linear_attention = {
    .name = "LinearAttention",
    .inputs = { 3, 6 },
    .outputs = { 1, 2 },
    .dtypes = NT_FLOATS,
    .operand_dtypes = { [PAST_STATE] = NT_FLOATS },
    .attrs = NT_RULES(NT_RULE("q_num_heads", NT_ATTR_INT, NT_USE_REQUIRED),
                      NT_RULE("kv_num_heads", NT_ATTR_INT, NT_USE_REQUIRED),
                      NT_RULE_CHOICE("update_rule", "gated_delta", "linear", "gated", "delta"),
                      NT_RULE_FLOAT("scale", 0), NT_RULE_INT("chunk_size", 64, NT_USE_DEFAULT)),
    .infer = infer_linear_attention,
    .reference = run_linear_attention,
};
