/* Keeps the outline of a cut in its report, so that it can be drawn when the net is gone. */
#include "eval/work.h"
#include "passes/report.h"

enum {
    MOST_DETAILED_OPS = 24
};

typedef struct sketcher {
    nt_report *report;
    nt_sketch *sketch;
    nt_arena scratch;
    nt_name_map holders; /* from the address of a nested graph to the end that runs it */
    size_t *latest_link; /* as the ends: the last link from each, counted from 1 */
    size_t n_partitions;

    /* Of one scope. */
    const nt_scope *scope;
    size_t *end_of;  /* as the vertices */
    size_t *sent_to; /* as the edges: the last end that has read each */
} sketcher;

static nt_status add_link(const sketcher *s, nt_sketch_link link)
{
    nt_sketch *sketch = s->sketch;
    size_t latest = s->latest_link[link.from];
    if (latest > 0 && sketch->links[latest - 1].to == link.to) {
        sketch->links[latest - 1].bytes += link.bytes;
        return NT_OK;
    }
    sketch->links = nt_arena_grow(&s->report->arena, sketch->links, sketch->n_links, sizeof link);
    if (!sketch->links)
        return NT_ERR_MEMORY;
    sketch->links[sketch->n_links++] = link;
    s->latest_link[link.from] = sketch->n_links;
    return NT_OK;
}

static nt_status send(const sketcher *s, const nt_edge *edge, size_t to)
{
    const nt_lowered *lowered = s->scope->lowered;
    if (!edge || s->sent_to[edge->index] == to)
        return NT_OK;
    s->sent_to[edge->index] = to;
    size_t from = edge->writer ? s->end_of[edge->writer->index] : NT_END_INPUTS;
    const nt_ir_value *value = nt_edge_value(lowered, edge);
    if (from == to || !value || value->is_constant || (!edge->writer && lowered->depth > 0))
        return NT_OK;
    bool is_guess = false;
    return add_link(
        s, (nt_sketch_link){ .from = from, .to = to, .bytes = nt_edge_bytes(lowered, edge, &is_guess) });
}

static nt_status add_op(sketcher *s, const nt_vertex *vertex)
{
    nt_sketch *sketch = s->sketch;
    size_t *end = &s->end_of[vertex->index];
    *end = NT_FIRST_END + (sketch->is_detailed ? sketch->n_ops : sketch->n_runs - 1);
    sketch->ops[sketch->n_ops++] = vertex->op->net_pos;
    sketch->runs[sketch->n_runs - 1].n_ops++;
    for (size_t i = 0; i < vertex->n_reads; i++)
        NT_TRY(send(s, vertex->reads[i], *end));
    const nt_net_graph *const *bodies = s->scope->decisions[vertex->index].cut_bodies;
    for (size_t i = 0; i < NT_MAX_BODIES; i++) {
        if (bodies[i])
            NT_TRY(nt_name_map_put_bytes(&s->holders, (const void *)&bodies[i], sizeof(void *), end));
    }
    return NT_OK;
}

static nt_status add_stage(sketcher *s, const nt_stage *stage, size_t first_run)
{
    nt_sketch *sketch = s->sketch;
    const nt_vertex *first = stage->vertices.items[0];
    if (s->scope->lowered->ops[first->index].state == NT_OP_FOLDED)
        return NT_OK;
    if (stage->backend || sketch->n_runs == first_run || !sketch->runs[sketch->n_runs - 1].is_hosts) {
        sketch->runs = nt_arena_grow(&s->report->arena, sketch->runs, sketch->n_runs, sizeof *sketch->runs);
        if (!sketch->runs)
            return NT_ERR_MEMORY;
        sketch->runs[sketch->n_runs++] = (nt_sketch_run){ .is_hosts = !stage->backend,
                                                          .partition = s->n_partitions,
                                                          .first = sketch->n_ops };
    }
    s->n_partitions += stage->backend != NULL;
    for (size_t i = 0; i < stage->vertices.count; i++)
        NT_TRY(add_op(s, stage->vertices.items[i]));
    return NT_OK;
}

static nt_status add_scope(sketcher *s, const nt_scope *scope)
{
    const nt_flow *flow = &scope->lowered->flow;
    s->scope = scope;
    s->end_of = nt_arena_alloc(&s->scratch, flow->n_vertices, sizeof *s->end_of);
    s->sent_to = nt_arena_alloc(&s->scratch, flow->edges.count, sizeof *s->sent_to);
    if (!s->end_of || !s->sent_to)
        return NT_ERR_MEMORY;
    size_t first_run = s->sketch->n_runs;
    size_t first_end = NT_FIRST_END + (s->sketch->is_detailed ? s->sketch->n_ops : first_run);
    for (size_t i = 0; i < scope->stages.count; i++)
        NT_TRY(add_stage(s, scope->stages.items[i], first_run));

    const size_t *holder = nt_name_map_get_bytes(&s->holders, (const void *)&scope->graph, sizeof(void *));
    if (holder && s->sketch->n_runs > first_run)
        NT_TRY(add_link(s, (nt_sketch_link){ .from = *holder, .to = first_end, .is_call = true }));
    for (size_t i = 0; !holder && i < flow->outputs.count; i++)
        NT_TRY(send(s, flow->outputs.items[i], NT_END_OUTPUTS));
    return NT_OK;
}

static nt_status keep_names(nt_report *report, const nt_list *edges, nt_list *names)
{
    for (size_t i = 0; i < edges->count; i++) {
        const char *name = NULL;
        NT_TRY(nt_report_keep(report, ((const nt_edge *)edges->items[i])->name, &name));
        NT_TRY(nt_list_push(&report->arena, names, name));
    }
    return NT_OK;
}

static nt_status draw_outline(sketcher *s, const nt_rewrite *rw)
{
    nt_report *report = s->report;
    size_t n_running = 0;
    for (size_t i = 0; i < report->n_ops; i++)
        n_running += report->ops[i].place != NT_PLACE_FOLDED;
    s->sketch->is_detailed = n_running <= MOST_DETAILED_OPS;
    s->sketch->ops = nt_arena_alloc(&report->arena, report->n_ops, sizeof *s->sketch->ops);
    s->latest_link = nt_arena_alloc(&s->scratch, NT_FIRST_END + report->n_ops, sizeof *s->latest_link);
    if (!s->sketch->ops || !s->latest_link)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < rw->scopes.count; i++)
        NT_TRY(add_scope(s, rw->scopes.items[i]));
    NT_TRY(keep_names(report, &rw->lowered->inputs, &s->sketch->inputs));
    return keep_names(report, &rw->lowered->flow.outputs, &s->sketch->outputs);
}

nt_status nt_report_sketch(nt_report *report, const nt_rewrite *rw)
{
    sketcher s = { .report = report, .sketch = &report->sketch };
    nt_arena_init(&s.scratch, &rw->arena.allocator);
    s.holders.arena = &s.scratch;
    nt_status status = draw_outline(&s, rw);
    nt_arena_clear(&s.scratch);
    return status;
}
