#include "backend/bodies.h"

#include "base/error.h"

static nt_status list_region(nt_arena *arena, const nt_lowered *lowered, nt_region *region)
{
    *region = (nt_region){ .lowered = lowered, .inputs = lowered->inputs };
    for (size_t i = 0; i < lowered->flow.n_vertices; i++)
        NT_TRY(nt_list_push(arena, &region->vertices, &lowered->flow.vertices[i]));
    for (size_t i = 0; i < lowered->flow.edges.count; i++) {
        const nt_edge *edge = lowered->flow.edges.items[i];
        if (edge->is_output && nt_edge_value(lowered, edge)->is_constant)
            NT_TRY(nt_list_push(arena, &region->constants, edge));
        else if (edge->is_output && edge->writer)
            NT_TRY(nt_list_push(arena, &region->outputs, edge));
    }
    return NT_OK;
}

/* NULL for a port that the body doesn't use. */
static const nt_value *find_value(const nt_lowered *lowered, const nt_subgraph *subgraph,
                                  const nt_net_port *port)
{
    const nt_ir_value *value = nt_edge_value(lowered, nt_name_map_get(&lowered->flow.by_name, port->value));
    for (size_t i = 0; value && i < subgraph->values.count; i++) {
        if (subgraph->values.items[i] == value)
            return subgraph->graph.values[i];
    }
    return NULL;
}

static const nt_value **find_values(nt_arena *arena, const nt_lowered *lowered, const nt_subgraph *subgraph,
                                    const nt_list *ports)
{
    const nt_value **values = nt_arena_alloc(arena, ports->count, sizeof(nt_value *));
    for (size_t i = 0; values && i < ports->count; i++)
        values[i] = find_value(lowered, subgraph, ports->items[i]);
    return values;
}

static nt_status describe_body(nt_arena *arena, nt_host *host, const nt_body *body,
                               const nt_node_body **result)
{
    nt_region region;
    const nt_subgraph *subgraph = NULL;
    NT_TRY(list_region(arena, body->lowered, &region));
    NT_TRY(nt_subgraph_build(arena, host, 0, &region, &subgraph));
    nt_node_body described = { .struct_size = sizeof described,
                               .attribute = body->attribute,
                               .graph = &subgraph->graph,
                               .parameters =
                                   find_values(arena, body->lowered, subgraph, &body->graph->inputs),
                               .n_parameters = body->graph->inputs.count,
                               .results = find_values(arena, body->lowered, subgraph, &body->graph->outputs),
                               .n_results = body->graph->outputs.count };
    *result = nt_arena_copy(arena, &described, 1, sizeof described);
    return *result && described.parameters && described.results ? NT_OK : NT_ERR_MEMORY;
}

nt_status nt_describe_bodies(nt_arena *arena, nt_host *host, const nt_control *control, nt_node *node)
{
    const nt_node_body **bodies = nt_arena_alloc(arena, NT_MAX_BODIES, sizeof(nt_node_body *));
    if (!bodies)
        return NT_ERR_MEMORY;
    node->bodies = bodies;
    for (size_t i = 0; i < NT_MAX_BODIES && control->bodies[i].lowered; i++)
        NT_TRY(describe_body(arena, host, &control->bodies[i], &bodies[node->n_bodies++]));
    return NT_OK;
}
