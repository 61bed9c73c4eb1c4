#include "backend/claims.h"

#include "base/error.h"

static nt_status add_nodes_of(nt_arena *arena, const nt_graph *graph, const nt_node *first, nt_group *group)
{
    size_t *nodes = (size_t *)group->nodes;
    for (size_t i = first->index; i < graph->n_nodes && graph->nodes[i]->source == first->source; i++) {
        nodes = nt_arena_grow(arena, nodes, group->n_nodes, sizeof *nodes);
        if (!nodes)
            return NT_ERR_MEMORY;
        nodes[group->n_nodes++] = i;
    }
    group->nodes = nodes;
    return NT_OK;
}

static nt_status describe_group(const nt_name_map *first_nodes, const nt_claim *claim, const nt_graph *graph,
                                const nt_group **result)
{
    nt_arena *arena = first_nodes->arena;
    nt_group *group = nt_arena_alloc(arena, 1, sizeof *group);
    if (!group)
        return NT_ERR_MEMORY;
    *group = (nt_group){ .struct_size = sizeof *group, .tag = claim->tag };
    for (size_t i = 0; i < claim->members.count; i++) {
        const nt_vertex *member = claim->members.items[i];
        const nt_node *first =
            nt_name_map_get_bytes(first_nodes, (const void *)&member->op, sizeof(nt_net_op *));
        if (first)
            NT_TRY(add_nodes_of(arena, graph, first, group));
    }
    *result = group;
    return NT_OK;
}

nt_status nt_describe_groups(nt_arena *arena, const nt_list *claims, nt_graph *graph)
{
    if (claims->count == 0)
        return NT_OK;
    nt_name_map first_nodes = { .arena = arena };
    for (size_t i = graph->n_nodes; i-- > 0;) {
        const nt_node *node = graph->nodes[i];
        NT_TRY(nt_name_map_put_bytes(&first_nodes, (const void *)&node->source, sizeof(nt_net_op *), node));
    }
    const nt_group **groups = nt_arena_alloc(arena, claims->count, sizeof(nt_group *));
    if (!groups)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < claims->count; i++)
        NT_TRY(describe_group(&first_nodes, claims->items[i], graph, &groups[i]));
    graph->groups = groups;
    graph->n_groups = claims->count;
    return NT_OK;
}
