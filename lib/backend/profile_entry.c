#include "backend/profile_entry.h"

#include "base/error.h"
#include "eval/work.h"

static nt_status describe_op(nt_arena *arena, const nt_net_op *op, nt_profile_op *described)
{
    *described = (nt_profile_op){ .net_pos = op->net_pos,
                                  .type = nt_arena_strdup(arena, op->type),
                                  .name = nt_arena_strdup(arena, op->name ? op->name : "") };
    return described->type && described->name ? NT_OK : NT_ERR_MEMORY;
}

static nt_status copy_port(nt_arena *arena, nt_port port, const nt_port **copy)
{
    size_t rank = port.rank > 0 ? (size_t)port.rank : 0;
    port.struct_size = sizeof port;
    port.name = nt_arena_strdup(arena, port.name);
    port.dims = nt_arena_copy(arena, port.dims, rank, sizeof *port.dims);
    port.dim_names = nt_arena_alloc(arena, rank, sizeof *port.dim_names);
    *copy = nt_arena_copy(arena, &port, 1, sizeof port);
    return port.name && port.dims && port.dim_names && *copy ? NT_OK : NT_ERR_MEMORY;
}

static nt_status describe_value(nt_arena *arena, const nt_value *value, const nt_port **port)
{
    nt_port given = { .name = value->name, .dtype = value->dtype, .rank = value->rank, .dims = value->dims };
    return copy_port(arena, given, port);
}

nt_status nt_entry_describe_transfer(nt_arena *arena, const char *name, const nt_view *view,
                                     nt_profile_entry *entry)
{
    nt_port given = { .name = name, .dtype = view->dtype, .rank = view->rank, .dims = view->dims };
    return copy_port(arena, given, &entry->result);
}

nt_status nt_entry_describe_region(nt_arena *arena, const nt_region *region, nt_profile_entry *entry)
{
    nt_profile_op *ops = nt_arena_alloc(arena, region->vertices.count, sizeof *ops);
    if (!ops)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < region->vertices.count; i++)
        NT_TRY(describe_op(arena, ((const nt_vertex *)region->vertices.items[i])->op, &ops[i]));
    entry->ops = ops;
    entry->n_ops = region->vertices.count;
    return NT_OK;
}

const nt_value *nt_step_result(const nt_graph *sized, const nt_step *step)
{
    if (step->result)
        return sized->values[step->result->index];
    const nt_node *last = step->n_nodes > 0 ? sized->nodes[step->nodes[step->n_nodes - 1]] : NULL;
    return last && last->n_outputs > 0 ? last->outputs[0] : NULL;
}

static nt_status describe_inputs(nt_arena *arena, const nt_node *node, nt_profile_entry *entry)
{
    const nt_port **inputs = nt_arena_alloc(arena, node->n_inputs, sizeof(nt_port *));
    if (!inputs)
        return NT_ERR_MEMORY;
    entry->inputs = inputs;
    for (size_t i = 0; i < node->n_inputs; i++) {
        if (node->inputs[i])
            NT_TRY(describe_value(arena, node->inputs[i], &inputs[entry->n_inputs++]));
    }
    return NT_OK;
}

static bool follows_node_of_same_op(const nt_graph *sized, const nt_step *step, size_t place)
{
    for (size_t i = place; i-- > 0;) {
        if (sized->nodes[step->nodes[i]]->source == sized->nodes[step->nodes[place]]->source)
            return true;
    }
    return false;
}

nt_status nt_entry_describe_step(nt_arena *arena, const nt_graph *sized, const nt_step *step,
                                 nt_profile_entry *entry)
{
    nt_profile_op *ops = nt_arena_alloc(arena, step->n_nodes, sizeof *ops);
    const char **nodes = nt_arena_alloc(arena, step->n_nodes, sizeof *nodes);
    if (!ops || !nodes)
        return NT_ERR_MEMORY;
    entry->ops = ops;
    entry->nodes = nodes;
    entry->n_nodes = step->n_nodes;
    for (size_t i = 0; i < step->n_nodes; i++) {
        const nt_node *node = sized->nodes[step->nodes[i]];
        nodes[i] = nt_arena_strdup(arena, node->op);
        if (!nodes[i])
            return NT_ERR_MEMORY;
        if (!follows_node_of_same_op(sized, step, i))
            NT_TRY(describe_op(arena, node->source, &ops[entry->n_ops++]));
        entry->flops += nt_node_flops(nt_subgraph_of(sized)->nodes.items[node->index]);
    }
    if (step->n_nodes > 0)
        NT_TRY(describe_inputs(arena, sized->nodes[step->nodes[0]], entry));
    const nt_value *result = nt_step_result(sized, step);
    return result ? describe_value(arena, result, &entry->result) : NT_OK;
}
