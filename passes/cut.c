/* The cut: groups the ops into stages.
 *
 * Stages are numbered, and belong in turn to the host and to each backend. An op joins the earliest stage of
 * its place that is not before any op that it reads from. Data then flows only to later stages, so there is
 * no cycle. With one backend an op reaches the nth partition only if some path to it has n separate supported
 * runs, so no cut has fewer. Stage 0 holds the folded ops. traffic.c then puts some ops off. */
#include <inttypes.h>
#include <stdlib.h>

#include "passes/traffic.h"

typedef struct staged_op {
    size_t stage;
    const nt_vertex *vertex;
} staged_op;

/* 0 for the host, and then the backends by priority. */
static size_t turn_of(const nt_rewrite *rw, const nt_backend *backend)
{
    for (size_t i = 0; i < rw->backends.count; i++) {
        if (rw->backends.items[i] == backend)
            return i + 1;
    }
    return 0;
}

static size_t earliest_stage(const nt_rewrite *rw, const nt_scope *scope, const nt_vertex *vertex,
                             const size_t *stage_of)
{
    if (scope->lowered->ops[vertex->index].state == NT_OP_FOLDED)
        return 0;
    size_t earliest = 1;
    for (size_t i = 0; i < vertex->n_reads; i++) {
        const nt_vertex *writer = vertex->reads[i] ? vertex->reads[i]->writer : NULL;
        if (!writer)
            continue;
        /* A partition is sized before it runs, so it can't go on from a result that only running sizes. */
        bool ends_partition =
            scope->decisions[writer->index].backend && scope->lowered->ops[writer->index].is_sized_late;
        if (stage_of[writer->index] + ends_partition > earliest)
            earliest = stage_of[writer->index] + ends_partition;
    }
    size_t turns = rw->backends.count + 1;
    size_t wait =
        (turn_of(rw, scope->decisions[vertex->index].backend) + turns - (earliest - 1) % turns) % turns;
    return earliest + wait;
}

/* The ops of a component share a place. Those not yet staged have stage 0, so they hold nothing back. */
static void stage_components(const nt_rewrite *rw, const nt_scope *scope, const nt_components *components,
                             size_t *stage_of)
{
    const nt_vertex *const *order = components->order;
    size_t count = scope->lowered->flow.n_vertices;
    for (size_t first = 0, end = 0; first < count; first = end) {
        size_t component = components->component_of[order[first]->index];
        size_t stage = 0;
        for (; end < count && components->component_of[order[end]->index] == component; end++) {
            size_t earliest = earliest_stage(rw, scope, order[end], stage_of);
            stage = earliest > stage ? earliest : stage;
        }
        for (size_t i = first; i < end; i++)
            stage_of[order[i]->index] = stage;
    }
}

static int by_stage_then_order(const void *left, const void *right)
{
    const staged_op *a = left;
    const staged_op *b = right;
    if (a->stage != b->stage)
        return a->stage < b->stage ? -1 : 1;
    return a->vertex->index < b->vertex->index ? -1 : a->vertex->index > b->vertex->index;
}

static nt_status list_stages(nt_rewrite *rw, nt_scope *scope, const staged_op *ops, size_t count,
                             nt_grouping *grouping)
{
    nt_stage *stage = NULL;
    for (size_t i = 0; i < count; i++) {
        const nt_vertex *vertex = ops[i].vertex;
        if (i == 0 || ops[i].stage != ops[i - 1].stage) {
            stage = nt_arena_alloc(&rw->arena, 1, sizeof *stage);
            if (!stage)
                return NT_ERR_MEMORY;
            stage->backend = scope->decisions[vertex->index].backend;
            NT_TRY(nt_list_push(&rw->arena, &scope->stages, stage));
        }
        NT_TRY(nt_list_push(&rw->arena, &stage->vertices, vertex));
        grouping->group_of[vertex->index] = scope->stages.count;
    }
    return NT_OK;
}

static nt_status return_to_host(const nt_scope *scope, nt_stage *stage, const char *reason)
{
    if (!reason)
        return NT_ERR_MEMORY;
    stage->backend = NULL;
    for (size_t i = 0; i < stage->vertices.count; i++) {
        const nt_vertex *vertex = stage->vertices.items[i];
        scope->decisions[vertex->index] = (nt_decision){ .reason = reason };
    }
    return NT_OK;
}

static nt_status settle_partition(nt_rewrite *rw, const nt_scope *scope, nt_stage *stage,
                                  nt_grouping *grouping)
{
    int64_t min_ops = rw->env.settings.number[NT_OPTION_MIN_OPS];
    if (stage->vertices.count < (uint64_t)min_ops)
        return return_to_host(scope, stage,
                              nt_arena_printf(&rw->arena,
                                              "its partition would have %zu of the %" PRId64
                                              " ops that min_ops asks for",
                                              stage->vertices.count, min_ops));
    NT_TRY(nt_group_boundary(grouping, &stage->vertices, &stage->inputs, &stage->outputs));
    if (stage->outputs.count == 0)
        return return_to_host(scope, stage, "nothing reads what its partition would compute");
    return NT_OK;
}

static nt_status check_single_partition(const nt_scope *scope, size_t *n_partitions)
{
    for (size_t i = 0; i < scope->stages.count; i++) {
        const nt_stage *stage = scope->stages.items[i];
        if (!stage->backend || ++*n_partitions == 1)
            continue;
        const nt_vertex *first =
            ((const nt_stage *)scope->stages.items[i > 0 ? i - 1 : 0])->vertices.items[0];
        const char *reason = scope->decisions[first->index].reason;
        return nt_fail(NT_ERR_UNSUPPORTED,
                       "verify_only_single_subnet is set, but there is a second partition at %s%s%s",
                       nt_net_op_label(first->op).text, reason ? ": " : "", reason ? reason : "");
    }
    return NT_OK;
}

static nt_status cut(nt_rewrite *rw, nt_scope *scope)
{
    const nt_flow *flow = &scope->lowered->flow;
    staged_op *ops = nt_arena_alloc(&rw->arena, flow->n_vertices, sizeof *ops);
    size_t *stage_of = nt_arena_alloc(&rw->arena, flow->n_vertices, sizeof *stage_of);
    if (!ops || !stage_of)
        return NT_ERR_MEMORY;
    nt_components components;
    NT_TRY(nt_find_components(&rw->arena, flow, &scope->claims, &components));
    stage_components(rw, scope, &components, stage_of);
    NT_TRY(nt_lessen_traffic(rw, scope, &components, stage_of));
    for (size_t i = 0; i < flow->n_vertices; i++)
        ops[i] = (staged_op){ stage_of[i], &flow->vertices[i] };
    qsort(ops, flow->n_vertices, sizeof *ops, by_stage_then_order);

    nt_grouping grouping;
    NT_TRY(nt_grouping_init(&rw->arena, flow, &grouping));
    NT_TRY(list_stages(rw, scope, ops, flow->n_vertices, &grouping));
    for (size_t i = 0; i < scope->stages.count; i++) {
        nt_stage *stage = scope->stages.items[i];
        if (stage->backend)
            NT_TRY(settle_partition(rw, scope, stage, &grouping));
    }
    return NT_OK;
}

nt_status nt_pass_cut(nt_rewrite *rw)
{
    size_t n_partitions = 0;
    for (size_t i = 0; i < rw->scopes.count; i++) {
        NT_TRY(cut(rw, rw->scopes.items[i]));
        if (rw->env.settings.number[NT_OPTION_SINGLE_SUBNET])
            NT_TRY(check_single_partition(rw->scopes.items[i], &n_partitions));
    }
    return NT_OK;
}
