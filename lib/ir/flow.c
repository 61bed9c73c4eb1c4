#include "ir/flow.h"

#include "base/error.h"
#include "ir/free_names.h"

nt_status nt_flow_edge(nt_flow *flow, const char *name, nt_edge **edge)
{
    void **place = nt_name_map_place(&flow->by_name, name);
    *edge = place ? *place : NULL;
    if (*edge)
        return NT_OK;
    nt_arena *arena = flow->by_name.arena;
    *edge = place ? nt_arena_alloc(arena, 1, sizeof **edge) : NULL;
    if (!*edge)
        return NT_ERR_MEMORY;
    **edge = (nt_edge){ .name = name, .index = flow->edges.count };
    *place = *edge;
    return nt_list_push(arena, &flow->edges, *edge);
}

static nt_status add_read(nt_flow *flow, nt_vertex *vertex, const char *name)
{
    nt_edge **edge = &vertex->reads[vertex->n_reads++];
    if (!*name)
        return NT_OK;
    NT_TRY(nt_flow_edge(flow, name, edge));
    nt_list *readers = &(*edge)->readers;
    if (readers->count > 0 && readers->items[readers->count - 1] == vertex)
        return NT_OK;
    return nt_list_push(flow->by_name.arena, readers, vertex);
}

static nt_status add_write(nt_flow *flow, nt_vertex *vertex, size_t index)
{
    const char *name = vertex->op->outputs[index];
    if (!*name)
        return NT_OK;
    NT_TRY(nt_flow_edge(flow, name, &vertex->writes[index]));
    nt_edge *edge = vertex->writes[index];
    if (edge->writer)
        return nt_fail(NT_ERR_GRAPH, "'%s' is written by both %s and %s", name,
                       nt_net_op_label(edge->writer->op).text, nt_net_op_label(vertex->op).text);
    edge->writer = vertex;
    return NT_OK;
}

static nt_status find_captures(nt_arena *arena, nt_format format, const nt_net_op *op, nt_list *captures)
{
    if (op->detail->is_scoped || !nt_next_graphs(op, &(size_t){ 0 }))
        return NT_OK;
    nt_net_op bodies = *op;
    bodies.n_inputs = 0;
    bodies.n_outputs = 0;
    void *only = &bodies;
    return nt_find_free_names(arena, format, &(nt_net_graph){ .ops = { &only, 1 } }, captures);
}

static nt_status connect_vertex(nt_flow *flow, nt_format format, nt_vertex *vertex)
{
    nt_arena *arena = flow->by_name.arena;
    const nt_net_op *op = vertex->op;
    nt_list captures = { 0 };
    NT_TRY(find_captures(arena, format, op, &captures));
    vertex->writes = nt_arena_alloc(arena, op->n_outputs + op->n_inputs + captures.count, sizeof(nt_edge *));
    if (!vertex->writes)
        return NT_ERR_MEMORY;
    vertex->reads = vertex->writes + op->n_outputs;

    for (size_t i = 0; i < op->n_inputs; i++)
        NT_TRY(add_read(flow, vertex, op->inputs[i]));
    for (size_t i = 0; i < captures.count; i++)
        NT_TRY(add_read(flow, vertex, ((const nt_free_name *)captures.items[i])->name));
    for (size_t i = 0; i < op->n_outputs; i++)
        NT_TRY(add_write(flow, vertex, i));
    return NT_OK;
}

nt_status nt_flow_build(nt_arena *arena, nt_format format, const nt_list *ops, const nt_list *output_names,
                        nt_flow *flow)
{
    *flow = (nt_flow){ .n_vertices = ops->count, .by_name = { .arena = arena } };
    flow->vertices = nt_arena_alloc(arena, ops->count, sizeof *flow->vertices);
    if (!flow->vertices)
        return NT_ERR_MEMORY;
    NT_TRY(nt_name_map_reserve(&flow->by_name, ops->count));
    for (size_t i = 0; i < ops->count; i++) {
        flow->vertices[i] = (nt_vertex){ .op = ops->items[i], .index = i };
        NT_TRY(connect_vertex(flow, format, &flow->vertices[i]));
    }
    for (size_t i = 0; i < output_names->count; i++) {
        nt_edge *edge = NULL;
        NT_TRY(nt_flow_edge(flow, output_names->items[i], &edge));
        edge->is_output = true;
        NT_TRY(nt_list_push(arena, &flow->outputs, edge));
    }
    return NT_OK;
}

nt_status nt_flow_of_graph(nt_arena *arena, nt_format format, const nt_net_graph *graph, nt_flow *flow)
{
    nt_list names = { 0 };
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const nt_net_port *output = graph->outputs.items[i];
        NT_TRY(nt_list_push(arena, &names, output->value));
    }
    return nt_flow_build(arena, format, &graph->ops, &names, flow);
}

nt_status nt_grouping_init(nt_arena *arena, const nt_flow *flow, nt_grouping *grouping)
{
    *grouping = (nt_grouping){ .arena = arena,
                               .group_of = nt_arena_alloc(arena, flow->n_vertices, sizeof(size_t)),
                               .listed_by = nt_arena_alloc(arena, flow->edges.count, sizeof(size_t)) };
    return grouping->group_of && grouping->listed_by ? NT_OK : NT_ERR_MEMORY;
}

static bool is_needed_outside(const nt_grouping *grouping, const nt_edge *edge, size_t group)
{
    for (size_t i = 0; i < edge->readers.count; i++) {
        const nt_vertex *reader = edge->readers.items[i];
        size_t other = grouping->group_of[reader->index];
        if (other != 0 && other != group)
            return true;
    }
    return edge->is_output;
}

nt_status nt_group_boundary(nt_grouping *grouping, const nt_list *vertices, nt_list *inputs, nt_list *outputs)
{
    for (size_t v = 0; v < vertices->count; v++) {
        const nt_vertex *vertex = vertices->items[v];
        size_t group = grouping->group_of[vertex->index];
        for (size_t i = 0; i < vertex->n_reads; i++) {
            const nt_edge *edge = vertex->reads[i];
            if (!edge || grouping->listed_by[edge->index] == group ||
                (edge->writer && grouping->group_of[edge->writer->index] == group))
                continue;
            grouping->listed_by[edge->index] = group;
            NT_TRY(nt_list_push(grouping->arena, inputs, edge));
        }
        for (size_t i = 0; i < vertex->op->n_outputs; i++) {
            if (vertex->writes[i] && is_needed_outside(grouping, vertex->writes[i], group))
                NT_TRY(nt_list_push(grouping->arena, outputs, vertex->writes[i]));
        }
    }
    return NT_OK;
}
