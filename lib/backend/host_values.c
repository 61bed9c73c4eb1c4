#include "backend/host_values.h"

#include "backend/blocks.h"
#include "base/error.h"

nt_status nt_host_values_pin(nt_arena *arena, const nt_subgraph *compiled, const nt_view *const **constants)
{
    const nt_graph *graph = &compiled->graph;
    const nt_view **views = nt_arena_alloc(arena, graph->n_values, sizeof(nt_view *));
    if (!views)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < graph->n_values; i++) {
        if (graph->values[i]->is_constant)
            NT_TRY(nt_subgraph_pin(compiled, graph->values[i], &views[i]));
    }
    *constants = views;
    return NT_OK;
}

static nt_block block_of(const nt_value *value)
{
    if (!value->producer || value->output_index != NT_UNKNOWN || value->count == NT_UNKNOWN)
        return (nt_block){ 0 };
    const nt_node *last = value->n_readers > 0 ? value->readers[value->n_readers - 1] : value->producer;
    return (nt_block){ .bytes = nt_dtype_bytes(value->dtype, (size_t)value->count),
                       .first = value->producer->index,
                       .last = last->index };
}

nt_status nt_host_values_plan(nt_arena *arena, const nt_graph *sized, nt_host_values *plan,
                              size_t *scratch_bytes)
{
    nt_block *blocks = nt_arena_alloc(arena, sized->n_values, sizeof *blocks);
    if (!blocks)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < sized->n_values; i++)
        blocks[i] = block_of(sized->values[i]);
    plan->blocks = blocks;

    size_t data_bytes = 0;
    size_t view_bytes = sized->n_values * (sizeof(nt_view) + sizeof(nt_view *));
    NT_TRY(nt_plan_blocks(&arena->allocator, blocks, sized->n_values, &data_bytes));
    NT_TRY(nt_reserve_block(scratch_bytes, view_bytes, &plan->views_offset));
    return nt_reserve_block(scratch_bytes, data_bytes, &plan->data_offset);
}

static const nt_view *view_of(const nt_host_values *plan, const nt_call *call, const nt_value *value,
                              nt_view *spare)
{
    if (value->is_constant)
        return plan->constants[value->index];
    if (value->input_index != NT_UNKNOWN)
        return call->inputs[value->input_index];
    if (value->output_index != NT_UNKNOWN)
        return call->outputs[value->output_index];
    *spare =
        (nt_view){ .struct_size = sizeof *spare,
                   .dtype = value->dtype,
                   .rank = value->rank,
                   .dims = value->dims,
                   .count = value->count == NT_UNKNOWN ? 0 : (size_t)value->count,
                   .data = (char *)call->scratch + plan->data_offset + plan->blocks[value->index].offset };
    return spare;
}

void nt_host_values_bind(const nt_host_values *plan, nt_call *call)
{
    const nt_graph *graph = call->graph;
    nt_view *views = (nt_view *)((char *)call->scratch + plan->views_offset);
    const nt_view **values = (const nt_view **)(views + graph->n_values);
    for (size_t i = 0; i < graph->n_values; i++)
        values[i] = view_of(plan, call, graph->values[i], &views[i]);
    call->values = values;
}
