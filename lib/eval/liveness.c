#include "eval/liveness.h"

static bool is_read_by_live_op(const nt_edge *edge, const bool *is_live)
{
    for (size_t i = 0; i < edge->readers.count; i++) {
        if (is_live[((const nt_vertex *)edge->readers.items[i])->index])
            return true;
    }
    return false;
}

const bool *nt_find_live_ops(nt_arena *arena, const nt_lowered *lowered)
{
    bool *is_live = nt_arena_alloc(arena, lowered->flow.n_vertices, sizeof *is_live);
    for (size_t v = lowered->flow.n_vertices; is_live && v-- > 0;) {
        const nt_vertex *vertex = &lowered->flow.vertices[v];
        for (size_t i = 0; lowered->ops[v].state != NT_OP_FOLDED && i < vertex->op->n_outputs; i++) {
            const nt_edge *edge = vertex->writes[i];
            if (edge && (edge->is_output || is_read_by_live_op(edge, is_live)))
                is_live[v] = true;
        }
    }
    return is_live;
}
