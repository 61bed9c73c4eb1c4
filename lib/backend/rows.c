/* The shapes say where the rows of a value would be, and each operator's rule whether they got there whole.
 */
#include "backend/rows.h"

#include "backend/row_rules.h"
#include "backend/sizing.h"
#include "ops/op.h"

/* The operands of an embedding bag. */
enum {
    BAG_TABLE,
    BAG_IDS,
    BAG_LENGTHS,
    BAG_WEIGHTS
};

typedef struct proof {
    const nt_subgraph *graph;
    nt_dim_pool *pool;
    nt_dim symbol;
    int *axes;
    bool *holds_count; /* as the values: it has no rows, but its data may depend on how many there are */
    bool allows_ragged;
    int64_t *lengths;
} proof;

typedef struct search {
    const char *symbol;
    bool takes_fresh;
    bool *is_found;
} search;

static nt_range note_symbol(const void *argument, const char *symbol, nt_range range)
{
    const search *s = argument;
    if (strcmp(symbol, s->symbol) == 0 || (s->takes_fresh && symbol[0] == '?'))
        *s->is_found = true;
    return range;
}

/* A fresh symbol may stand for an expression that grew too large, and so hide ours. */
static bool mentions(const proof *p, nt_dim dim, bool takes_fresh)
{
    bool is_found = false;
    nt_dim_range_if(dim, note_symbol, &(search){ nt_dim_symbol_name(p->symbol), takes_fresh, &is_found });
    return is_found;
}

static const nt_ir_value *core_value(const proof *p, const nt_value *value)
{
    return p->graph->values.items[value->index];
}

/* False if the symbol is on two axes, or the size of its axis is not a multiple of it. */
static bool find_axis(const proof *p, const nt_value *value)
{
    const nt_type *type = &core_value(p, value)->type;
    int *found = &p->axes[value->index];
    for (int axis = 0; axis < type->rank; axis++) {
        if (!mentions(p, type->dims[axis], false))
            continue;
        nt_dim per_row = nt_dim_div(p->pool, type->dims[axis], p->symbol);
        if (*found != NT_UNKNOWN || mentions(p, per_row, false) ||
            !nt_dim_equal(nt_dim_mul(p->pool, per_row, p->symbol), type->dims[axis]))
            return false;
        *found = axis;
    }
    return type->rank != NT_UNKNOWN;
}

static bool follow_input(const proof *p, const nt_value *input)
{
    if (!find_axis(p, input))
        return false;
    int axis = p->axes[input->index];
    return axis == NT_UNKNOWN || nt_dim_equal(core_value(p, input)->type.dims[axis], p->symbol);
}

static bool may_hold_count(const proof *p, const nt_value *value)
{
    const nt_dim *elements = core_value(p, value)->elements;
    for (int64_t i = 0; elements && i < value->count; i++) {
        if (mentions(p, elements[i], true))
            return true;
    }
    return !elements;
}

static bool has_fresh_size(const proof *p, const nt_type *type, int skipped_axis)
{
    for (int axis = 0; axis < type->rank; axis++) {
        if (axis != skipped_axis && mentions(p, type->dims[axis], true))
            return true;
    }
    return false;
}

static bool is_bag(const nt_node *node)
{
    return nt_node_is(node, "SparseLengthsSum") || nt_node_is(node, "SparseLengthsSumRowwise");
}

/* Whether it is an input that is only ever read as the ids or weights of bags with these lengths. */
static bool is_divided_by(const nt_value *value, const nt_value *lengths)
{
    for (size_t i = 0; i < value->n_readers; i++) {
        const nt_node *reader = value->readers[i];
        if (!is_bag(reader) || reader->inputs[BAG_LENGTHS] != lengths || reader->inputs[BAG_TABLE] == value)
            return false;
    }
    return value != lengths && value->input_index != NT_UNKNOWN;
}

static bool follow_bag(const proof *p, const nt_node *node)
{
    const nt_value *lengths = node->inputs[BAG_LENGTHS];
    if (!p->allows_ragged || lengths->input_index == NT_UNKNOWN || p->axes[lengths->index] != 0 ||
        p->axes[node->inputs[BAG_TABLE]->index] != NT_UNKNOWN)
        return false;
    const nt_value *ragged[] = { node->inputs[BAG_IDS], nt_node_input(node, BAG_WEIGHTS) };
    for (size_t i = 0; i < 2 && ragged[i]; i++) {
        bool is_proved = ragged[i]->input_index != NT_UNKNOWN &&
                         p->lengths[ragged[i]->input_index] == lengths->input_index;
        if (!is_proved && (ragged[i]->count != NT_UNKNOWN || !is_divided_by(ragged[i], lengths)))
            return false;
        p->lengths[ragged[i]->input_index] = lengths->input_index;
    }
    return true;
}

/* The count of rows may only be computed with, or be the shape that rows are given. */
static bool follow_output(const proof *p, const nt_node *node, const nt_value *output)
{
    const nt_ir_node *core = p->graph->nodes.items[node->index];
    bool reads_rows = false;
    bool reads_count = false;
    bool computes_with_count = false;
    for (size_t i = 0; i < node->n_inputs; i++) {
        if (!node->inputs[i])
            continue;
        bool is_count = p->holds_count[node->inputs[i]->index];
        reads_rows |= p->axes[node->inputs[i]->index] != NT_UNKNOWN;
        reads_count |= is_count;
        computes_with_count |= is_count && !nt_is_shape_operand(core, i);
    }
    if (!find_axis(p, output))
        return false;
    const nt_type *type = &core_value(p, output)->type;
    int axis = p->axes[output->index];
    if (!reads_rows && !reads_count)
        return axis == NT_UNKNOWN;
    if (node->is_foreign)
        return false;
    if (axis == NT_UNKNOWN) {
        p->holds_count[output->index] = may_hold_count(p, output);
        /* An untracked result might fail for another count, as a division by it less 4 does. */
        return core_value(p, output)->elements && (!reads_rows || core->op->flags & NT_OP_READS_ONLY_SHAPE);
    }
    if (computes_with_count || (reads_count && has_fresh_size(p, type, axis)))
        return false;
    if (is_bag(node))
        return follow_bag(p, node);
    return nt_step_keeps_rows_apart(&(nt_row_step){ node, core, p->axes, p->pool, type, axis });
}

/* NULL if the proof holds. */
static const nt_value *find_obstacle(const proof *p, const bool *is_deciding)
{
    const nt_graph *graph = &p->graph->graph;
    for (size_t i = 0; i < graph->n_values; i++)
        p->axes[i] = NT_UNKNOWN;
    for (size_t i = 0; i < graph->n_inputs; i++) {
        p->lengths[i] = NT_UNKNOWN;
        if (is_deciding[i] || !follow_input(p, graph->inputs[i]))
            return graph->inputs[i];
    }
    for (size_t n = 0; n < graph->n_nodes; n++) {
        const nt_node *node = graph->nodes[n];
        for (size_t i = 0; i < node->n_outputs; i++) {
            if (node->outputs[i] && !follow_output(p, node, node->outputs[i]))
                return node->outputs[i];
        }
    }
    for (size_t i = 0; i < graph->n_outputs; i++) {
        if (p->holds_count[graph->outputs[i]->index])
            return graph->outputs[i];
    }
    return NULL;
}

nt_status nt_follow_rows(nt_arena *arena, nt_dim_pool *pool, const nt_subgraph *graph, nt_dim symbol,
                         nt_row_proof *result)
{
    proof p = { .graph = graph,
                .pool = pool,
                .symbol = symbol,
                .axes = nt_arena_alloc(arena, graph->graph.n_values, sizeof *p.axes),
                .holds_count = nt_arena_alloc(arena, graph->graph.n_values, sizeof *p.holds_count),
                .allows_ragged = result->allows_ragged,
                .lengths = nt_arena_alloc(arena, graph->graph.n_inputs, sizeof *p.lengths) };
    const bool *is_deciding = nt_find_deciding_values(arena, graph);
    if (!p.axes || !p.holds_count || !p.lengths || !is_deciding)
        return NT_ERR_MEMORY;
    result->axes = NULL;
    result->lengths = p.lengths;
    result->obstacle = nt_dim_symbol_name(symbol) ? find_obstacle(&p, is_deciding) : NULL;
    nt_status status = nt_dim_pool_take_status(pool);
    if (status == NT_OK && nt_dim_symbol_name(symbol) && !result->obstacle)
        result->axes = p.axes;
    return status == NT_ERR_MEMORY ? status : NT_OK;
}
