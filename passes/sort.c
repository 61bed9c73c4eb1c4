/* Puts each ONNX node after those that it reads from, as some exporters don't. A net that is in order stays
 * as it is, and a Caffe2 net always is. */
#include "passes/pass.h"

typedef struct visit {
    const nt_vertex *reader; /* the vertex that waits for this one; a path may be too long for the C stack */
    size_t next_read;
    bool is_open;
    bool is_placed;
} visit;

static nt_status place_with_ancestors(const nt_vertex *vertex, visit *visits, nt_list *ops, size_t *n_placed)
{
    while (vertex) {
        visit *here = &visits[vertex->index];
        here->is_open = true;
        if (here->next_read == vertex->n_reads) {
            here->is_placed = true;
            ops->items[(*n_placed)++] = (void *)vertex->op;
            vertex = here->reader;
            continue;
        }
        const nt_edge *edge = vertex->reads[here->next_read++];
        if (!edge || !edge->writer || visits[edge->writer->index].is_placed)
            continue;
        if (visits[edge->writer->index].is_open)
            return nt_fail(NT_ERR_GRAPH,
                           "the net has a cycle: %s reads '%s', which depends on its own result",
                           nt_net_op_label(vertex->op).text, edge->name);
        visits[edge->writer->index].reader = vertex;
        vertex = edge->writer;
    }
    return NT_OK;
}

nt_status nt_sort_graph(nt_rewrite *rw, nt_net_graph *graph)
{
    nt_flow flow;
    NT_TRY(nt_flow_of_graph(&rw->arena, rw->model->format, graph, &flow));
    visit *visits = nt_arena_alloc(&rw->arena, flow.n_vertices, sizeof *visits);
    if (!visits)
        return NT_ERR_MEMORY;
    size_t n_placed = 0;
    for (size_t i = 0; i < flow.n_vertices; i++) {
        if (!visits[i].is_placed)
            NT_TRY(place_with_ancestors(&flow.vertices[i], visits, &graph->ops, &n_placed));
    }
    return NT_OK;
}

nt_status nt_pass_sort(nt_rewrite *rw)
{
    for (size_t i = 0; rw->model->format == NT_FORMAT_ONNX && i < rw->graphs.count; i++)
        NT_TRY(nt_sort_graph(rw, rw->graphs.items[i]));
    return NT_OK;
}
