/* The proof of backend/rows.h, for a whole net and in terms of its inputs and outputs. */
#include <nettransform/batching.h>

#include "backend/rows.h"
#include "runtime/predictor.h"

typedef struct search {
    const nt_predictor *predictor;
    const nt_lowered *lowered;
    nt_arena arena;
    nt_region region;
    const nt_subgraph *graph;
    nt_rows *inputs;
    nt_rows *outputs;
} search;

static nt_status build_graph(search *s)
{
    const nt_flow *flow = &s->lowered->flow;
    const bool *is_live = nt_find_live_ops(&s->arena, s->lowered);
    nt_grouping grouping;
    NT_TRY(is_live ? nt_grouping_init(&s->arena, flow, &grouping) : NT_ERR_MEMORY);
    for (size_t i = 0; i < flow->n_vertices; i++) {
        grouping.group_of[i] = is_live[i];
        if (is_live[i] && s->lowered->ops[i].state != NT_OP_LOWERED)
            return nt_fail(
                NT_ERR_UNSUPPORTED, "%s may mix them%s", nt_net_op_label(flow->vertices[i].op).text,
                s->lowered->ops[i].state == NT_OP_DEFERRED ? ", as only a run tells its shapes" : "");
        if (is_live[i])
            NT_TRY(nt_list_push(&s->arena, &s->region.vertices, &flow->vertices[i]));
    }
    NT_TRY(nt_region_find_boundary(&grouping, &s->region));
    return nt_subgraph_build(&s->arena, NULL, 0, &s->region, &s->graph);
}

static int64_t index_of(const nt_list *edges, const nt_edge *edge)
{
    for (size_t i = 0; i < edges->count; i++) {
        if (edges->items[i] == edge)
            return (int64_t)i;
    }
    return NT_UNKNOWN;
}

/* For a value that no op touches: an input that is unread or passed straight on, or a constant. */
static nt_status find_untouched_rows(const search *s, const nt_edge *edge, nt_dim symbol, nt_rows *rows)
{
    const nt_type *type = &nt_edge_value(s->lowered, edge)->type;
    *rows = (nt_rows){ NT_UNKNOWN, NT_UNKNOWN };
    for (int axis = 0; axis < type->rank; axis++) {
        if (!nt_dim_equal(type->dims[axis], symbol))
            continue;
        if (rows->axis != NT_UNKNOWN)
            return nt_fail(NT_ERR_UNSUPPORTED, "'%s' has them on two axes", edge->name);
        rows->axis = axis;
    }
    return NT_OK;
}

static nt_status describe_inputs(const search *s, const nt_row_proof *proof, nt_dim symbol)
{
    const nt_list *inputs = &s->lowered->inputs;
    for (size_t i = 0; i < inputs->count; i++) {
        const nt_edge *edge = inputs->items[i];
        int64_t inner = index_of(&s->region.inputs, edge);
        NT_TRY(find_untouched_rows(s, edge, symbol, &s->inputs[i]));
        if (inner == NT_UNKNOWN || proof->lengths[inner] == NT_UNKNOWN)
            continue;
        if (edge->is_output)
            return nt_fail(NT_ERR_UNSUPPORTED, "'%s' is ragged, and also an output", edge->name);
        s->inputs[i] = (nt_rows){ 0, index_of(inputs, s->region.inputs.items[proof->lengths[inner]]) };
    }
    return NT_OK;
}

static nt_status describe_outputs(const search *s, const nt_row_proof *proof, nt_dim symbol)
{
    const nt_list *outputs = &s->lowered->flow.outputs;
    for (size_t i = 0; i < outputs->count; i++) {
        int64_t inner = index_of(&s->region.outputs, outputs->items[i]);
        if (inner == NT_UNKNOWN)
            NT_TRY(find_untouched_rows(s, outputs->items[i], symbol, &s->outputs[i]));
        else
            s->outputs[i] = (nt_rows){ proof->axes[s->graph->graph.outputs[inner]->index], NT_UNKNOWN };
    }
    return NT_OK;
}

static nt_status prove_rows(search *s, nt_dim symbol)
{
    if (!s->graph)
        NT_TRY(build_graph(s));
    nt_row_proof proof = { .allows_ragged = true };
    NT_TRY(nt_follow_rows(&s->arena, s->lowered->graph->dims, s->graph, symbol, &proof));
    const nt_value *obstacle = proof.obstacle;
    if (obstacle && obstacle->producer)
        return nt_fail(NT_ERR_UNSUPPORTED, "%s may mix them, or depend on their count",
                       nt_net_op_label(obstacle->producer->source).text);
    if (!proof.axes)
        return nt_fail(NT_ERR_UNSUPPORTED, "the input '%s' decides a shape, or doesn't have them on one axis",
                       obstacle ? obstacle->name : "");
    NT_TRY(describe_inputs(s, &proof, symbol));
    return describe_outputs(s, &proof, symbol);
}

static nt_status try_symbol(search *s, nt_dim symbol)
{
    nt_status status = prove_rows(s, symbol);
    if (status != NT_ERR_UNSUPPORTED)
        return status;
    return nt_error_wrap(status, "the rows of '%s' can't be proved apart", nt_dim_symbol_name(symbol));
}

static const nt_type *input_type(const search *s, size_t index)
{
    return &nt_edge_value(s->lowered, s->lowered->inputs.items[index])->type;
}

static bool find_symbol(const search *s, const char *name, nt_dim *symbol)
{
    for (size_t i = 0; i < s->lowered->inputs.count; i++) {
        const nt_type *type = input_type(s, i);
        for (int axis = 0; axis < type->rank; axis++) {
            const char *own = nt_dim_symbol_name(type->dims[axis]);
            *symbol = type->dims[axis];
            if (own && strcmp(own, name) == 0)
                return true;
        }
    }
    return false;
}

/* If none will do, the first is the one to explain. */
static nt_status try_leading_axes(search *s)
{
    const nt_dim *first = NULL;
    nt_name_map tried = { .arena = &s->arena };
    for (size_t i = 0; i < s->lowered->inputs.count; i++) {
        const nt_type *type = input_type(s, i);
        const char *name = type->rank > 0 ? nt_dim_symbol_name(type->dims[0]) : NULL;
        if (!name || nt_name_map_get(&tried, name))
            continue;
        NT_TRY(nt_name_map_put(&tried, name, name));
        nt_status status = try_symbol(s, type->dims[0]);
        if (status != NT_ERR_UNSUPPORTED)
            return status;
        first = first ? first : type->dims;
    }
    return first ? try_symbol(s, *first)
                 : nt_fail(NT_ERR_UNSUPPORTED, "no input has a first axis that is known to vary");
}

static nt_status find_rows(search *s, const char *name)
{
    nt_dim symbol;
    if (find_symbol(s, name ? name : "batch", &symbol))
        return try_symbol(s, symbol);
    return name ? nt_fail(NT_ERR_NOT_FOUND, "no input has a size called '%s'", name) : try_leading_axes(s);
}

static nt_status find_and_copy(search *s, const char *symbol, nt_rows *inputs, nt_rows *outputs)
{
    size_t n_inputs = s->predictor->inputs.count;
    size_t n_outputs = s->predictor->outputs.count;
    s->inputs = nt_arena_alloc(&s->arena, n_inputs + n_outputs, sizeof *s->inputs);
    if (!s->inputs)
        return NT_ERR_MEMORY;
    s->outputs = s->inputs + n_inputs;
    NT_TRY(find_rows(s, symbol));
    memcpy(inputs, s->inputs, n_inputs * sizeof *inputs);
    memcpy(outputs, s->outputs, n_outputs * sizeof *outputs);
    return NT_OK;
}

nt_status nt_predictor_find_rows(nt_predictor *predictor, const char *symbol, nt_rows *inputs,
                                 nt_rows *outputs)
{
    NT_REQUIRE(predictor);
    NT_REQUIRE(inputs);
    NT_REQUIRE(outputs);
    const nt_lowered *lowered = predictor->schedule->lowered;
    search s = { .predictor = predictor, .lowered = lowered, .region.lowered = lowered };
    nt_arena_init(&s.arena, &predictor->env.ctx->allocator);
    nt_status status = find_and_copy(&s, symbol, inputs, outputs);
    nt_arena_clear(&s.arena);
    return status;
}
