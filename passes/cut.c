/* The cut: stages.c gives each op its earliest stage, traffic.c puts some off, and min_ops is applied. */
#include <inttypes.h>

#include "passes/stages.h"
#include "passes/traffic.h"

/* Data must flow only to the same or a later stage, or the fused net would have a cycle. */
static nt_status check_order(const nt_vertex *vertex, const size_t *stage_of)
{
    for (size_t i = 0; i < vertex->n_reads; i++) {
        const nt_vertex *writer = vertex->reads[i] ? vertex->reads[i]->writer : NULL;
        if (writer && stage_of[writer->index] > stage_of[vertex->index])
            return nt_fail(NT_ERR_GRAPH, "the cut puts %s before what it reads",
                           nt_net_op_label(vertex->op).text);
    }
    return NT_OK;
}

/* Each stage keeps the net's order, and the empty ones are left out. */
static nt_status list_stages(nt_rewrite *rw, nt_scope *scope, const size_t *stage_of, size_t n_numbers,
                             nt_grouping *grouping)
{
    const nt_flow *flow = &scope->lowered->flow;
    nt_stage **by_number = nt_arena_alloc(&rw->arena, n_numbers, sizeof(nt_stage *));
    if (!by_number)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < flow->n_vertices; i++) {
        nt_stage **stage = &by_number[stage_of[i]];
        if (!*stage)
            *stage = nt_arena_copy(&rw->arena, &(nt_stage){ .backend = scope->decisions[i].backend }, 1,
                                   sizeof **stage);
        NT_TRY(*stage ? nt_list_push(&rw->arena, &(*stage)->vertices, &flow->vertices[i]) : NT_ERR_MEMORY);
        NT_TRY(check_order(&flow->vertices[i], stage_of));
        grouping->group_of[i] = stage_of[i] + 1;
    }
    scope->stages = (nt_list){ 0 };
    for (size_t i = 0; i < n_numbers; i++) {
        if (by_number[i])
            NT_TRY(nt_list_push(&rw->arena, &scope->stages, by_number[i]));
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

static bool is_under_min_ops(const nt_rewrite *rw, const nt_stage *stage)
{
    return stage->backend && stage->vertices.count < (uint64_t)rw->env.settings.number[NT_OPTION_MIN_OPS];
}

static const char *min_ops_reason(nt_rewrite *rw, const nt_stage *stage)
{
    return nt_arena_printf(&rw->arena,
                           "its partition would have %zu of the %" PRId64 " ops that min_ops asks for",
                           stage->vertices.count, rw->env.settings.number[NT_OPTION_MIN_OPS]);
}

static nt_status settle_partition(nt_rewrite *rw, const nt_scope *scope, nt_stage *stage,
                                  nt_grouping *grouping)
{
    if (is_under_min_ops(rw, stage))
        return return_to_host(scope, stage, min_ops_reason(rw, stage));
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

static nt_status divide(nt_rewrite *rw, nt_scope *scope, nt_grouping *grouping)
{
    const nt_flow *flow = &scope->lowered->flow;
    size_t *stage_of = nt_arena_alloc(&rw->arena, flow->n_vertices, sizeof *stage_of);
    if (!stage_of)
        return NT_ERR_MEMORY;
    nt_components components;
    size_t n_partitions = 0;
    NT_TRY(nt_evict_broken_groups(rw, scope));
    NT_TRY(nt_find_components(&rw->arena, flow, &scope->claims, &components));
    NT_TRY(nt_assign_stages(rw, scope, scope->decisions, &components, stage_of, &n_partitions));
    NT_TRY(nt_lessen_traffic(rw, scope, &components, stage_of));
    return list_stages(rw, scope, stage_of, (n_partitions + 1) * (rw->backends.count + 1), grouping);
}

/* What is too small for one backend may join a partition of a later one. */
static nt_status pass_on_small_partitions(nt_rewrite *rw, nt_scope *scope, const nt_backend *backend,
                                          bool *has_evicted)
{
    for (size_t i = 0; i < scope->stages.count; i++) {
        const nt_stage *stage = scope->stages.items[i];
        if (stage->backend != backend || !is_under_min_ops(rw, stage))
            continue;
        const char *reason = min_ops_reason(rw, stage);
        for (size_t k = 0; k < stage->vertices.count; k++)
            NT_TRY(nt_evict(rw, scope, stage->vertices.items[k], reason));
        *has_evicted = true;
    }
    return NT_OK;
}

nt_status nt_cut_scope(nt_rewrite *rw, nt_scope *scope)
{
    nt_grouping grouping;
    NT_TRY(nt_grouping_init(&rw->arena, &scope->lowered->flow, &grouping));
    NT_TRY(divide(rw, scope, &grouping));
    for (size_t i = 0; i + 1 < rw->backends.count; i++) {
        bool has_evicted = false;
        NT_TRY(pass_on_small_partitions(rw, scope, rw->backends.items[i], &has_evicted));
        if (has_evicted)
            NT_TRY(divide(rw, scope, &grouping));
    }
    for (size_t i = 0; i < scope->stages.count; i++) {
        nt_stage *stage = scope->stages.items[i];
        if (stage->backend)
            NT_TRY(settle_partition(rw, scope, stage, &grouping));
    }
    return NT_OK;
}

nt_status nt_pass_cut(nt_rewrite *rw)
{
    for (size_t i = 0; i < rw->scopes.count; i++)
        NT_TRY(nt_cut_scope(rw, rw->scopes.items[i]));
    return NT_OK;
}

nt_status nt_pass_single_subnet(nt_rewrite *rw)
{
    size_t n_partitions = 0;
    for (size_t i = 0; rw->env.settings.number[NT_OPTION_SINGLE_SUBNET] && i < rw->scopes.count; i++)
        NT_TRY(check_single_partition(rw->scopes.items[i], &n_partitions));
    return NT_OK;
}
