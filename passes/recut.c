#include "passes/recut.h"

#include <stdlib.h>

#include "backend/offer.h"
#include "ir/free_names.h"
#include "passes/components.h"
#include "passes/report.h"

static nt_amendment *amendment_of(const nt_amendments *amendments, const nt_net_op *op)
{
    return nt_name_map_get_bytes(&amendments->by_position, &op->net_pos, sizeof op->net_pos);
}

nt_status nt_amend(nt_amendments *amendments, const nt_net_op *op, nt_amendment **amendment)
{
    *amendment = amendment_of(amendments, op);
    if (*amendment)
        return NT_OK;
    nt_amendment *added = nt_arena_alloc(amendments->arena, 1, sizeof *added);
    if (!added)
        return NT_ERR_MEMORY;
    added->net_pos = op->net_pos;
    *amendment = added;
    return nt_name_map_put_bytes(&amendments->by_position, &added->net_pos, sizeof added->net_pos, added);
}

static nt_status add_to_unit(nt_arena *arena, const nt_vertex *vertex, bool starts_unit, nt_list *units)
{
    if (starts_unit) {
        nt_list *unit = nt_arena_alloc(arena, 1, sizeof *unit);
        NT_TRY(unit ? nt_list_push(arena, units, unit) : NT_ERR_MEMORY);
    }
    return nt_list_push(arena, units->items[units->count - 1], vertex);
}

static int by_order(const void *left, const void *right)
{
    const nt_vertex *a = *(const nt_vertex *const *)left;
    const nt_vertex *b = *(const nt_vertex *const *)right;
    return a->index < b->index ? -1 : a->index > b->index;
}

static nt_status list_grouped_units(nt_arena *arena, const nt_flow *flow, const nt_list *claims,
                                    const nt_list *vertices, nt_list *units)
{
    nt_components components;
    bool *is_member = nt_arena_alloc(arena, flow->n_vertices, sizeof *is_member);
    NT_TRY(is_member ? nt_find_components(arena, flow, claims, &components) : NT_ERR_MEMORY);
    for (size_t i = 0; i < vertices->count; i++)
        is_member[((const nt_vertex *)vertices->items[i])->index] = true;
    size_t last = SIZE_MAX;
    for (size_t i = 0; i < flow->n_vertices; i++) {
        const nt_vertex *vertex = components.order[i];
        if (!is_member[vertex->index])
            continue;
        NT_TRY(add_to_unit(arena, vertex, components.component_of[vertex->index] != last, units));
        last = components.component_of[vertex->index];
    }
    for (size_t i = 0; i < units->count; i++) {
        const nt_list *unit = units->items[i];
        qsort((void *)unit->items, unit->count, sizeof *unit->items, by_order);
    }
    return NT_OK;
}

nt_status nt_list_units(nt_arena *arena, const nt_flow *flow, const nt_list *claims, const nt_list *vertices,
                        nt_list *units)
{
    if (claims->count > 0)
        return list_grouped_units(arena, flow, claims, vertices, units);
    for (size_t i = 0; i < vertices->count; i++)
        NT_TRY(add_to_unit(arena, vertices->items[i], true, units));
    return NT_OK;
}

/* Reading the cut back */

/* The options may leave out a backend of a saved cut. It was preferred to the others once, and still is. */
static nt_status rank_backend(nt_rewrite *rw, const nt_backend *backend)
{
    nt_list *backends = &rw->backends;
    if (nt_priority_of(rw, backend) < backends->count)
        return NT_OK;
    NT_TRY(nt_list_push(&rw->arena, backends, backend));
    if (strcmp(backend->vtable.name, NT_HOST_BACKEND) == 0)
        return NT_OK;
    for (size_t i = backends->count - 1; i > 0; i--)
        backends->items[i] = backends->items[i - 1];
    backends->items[0] = (void *)backend;
    return NT_OK;
}

static const nt_net_op *cut_of(const nt_lowered_op *op)
{
    return op->state == NT_OP_FOLDED ? NULL : op->vertex->op->detail->cut;
}

static nt_status read_decision(nt_rewrite *rw, const nt_amendments *amendments, const nt_lowered_op *op,
                               nt_decision *decision)
{
    const nt_amendment *amendment = amendment_of(amendments, op->vertex->op);
    decision->reason = amendment ? amendment->reason : NULL;
    if (cut_of(op)) {
        decision->was_offered = true;
        NT_TRY(nt_backend_find(rw->env.ctx, cut_of(op)->backend, &decision->backend));
        return rank_backend(rw, decision->backend);
    }
    if (op->state == NT_OP_FOLDED)
        decision->reason = "folded";
    if (!decision->reason)
        decision->reason = op->host_only ? op->host_only : "the net's cut leaves it on the host";
    return NT_OK;
}

static nt_status add_stage(nt_rewrite *rw, nt_list *stages, const nt_backend *backend, nt_stage **stage)
{
    *stage = nt_arena_alloc(&rw->arena, 1, sizeof **stage);
    if (!*stage)
        return NT_ERR_MEMORY;
    (*stage)->backend = backend;
    return nt_list_push(&rw->arena, stages, *stage);
}

static nt_status find_boundaries(nt_rewrite *rw, const nt_scope *scope)
{
    nt_grouping grouping;
    NT_TRY(nt_grouping_init(&rw->arena, &scope->lowered->flow, &grouping));
    for (size_t i = 0; i < scope->stages.count; i++) {
        const nt_list *vertices = &((const nt_stage *)scope->stages.items[i])->vertices;
        for (size_t k = 0; k < vertices->count; k++)
            grouping.group_of[((const nt_vertex *)vertices->items[k])->index] = i + 1;
    }
    for (size_t i = 0; i < scope->stages.count; i++) {
        nt_stage *stage = scope->stages.items[i];
        stage->inputs = stage->outputs = (nt_list){ 0 };
        if (stage->backend)
            NT_TRY(nt_group_boundary(&grouping, &stage->vertices, &stage->inputs, &stage->outputs));
    }
    return NT_OK;
}

/* Adds the ops that are folded, or those that are not. */
static nt_status read_stages(nt_rewrite *rw, nt_scope *scope, bool are_folded)
{
    nt_stage *stage = NULL;
    const nt_net_op *cut = NULL;
    for (size_t i = 0; i < scope->lowered->flow.n_vertices; i++) {
        const nt_lowered_op *op = &scope->lowered->ops[i];
        if ((op->state == NT_OP_FOLDED) != are_folded)
            continue;
        if (!stage || cut_of(op) != cut)
            NT_TRY(add_stage(rw, &scope->stages, scope->decisions[i].backend, &stage));
        cut = cut_of(op);
        NT_TRY(nt_list_push(&rw->arena, &stage->vertices, op->vertex));
    }
    return NT_OK;
}

static nt_status read_scope(nt_rewrite *rw, const nt_amendments *amendments, nt_scope *scope)
{
    const nt_lowered *lowered = scope->lowered;
    for (size_t i = 0; i < lowered->flow.n_vertices; i++) {
        NT_TRY(read_decision(rw, amendments, &lowered->ops[i], &scope->decisions[i]));
        NT_TRY(nt_add_body_scopes(rw, &lowered->ops[i], &scope->decisions[i]));
    }
    NT_TRY(read_stages(rw, scope, true));
    NT_TRY(read_stages(rw, scope, false));
    return find_boundaries(rw, scope);
}

/* Gives the rewrite the scopes that it would have after making the cut itself, but for their claims. */
static nt_status read_cut(nt_rewrite *rw, const nt_amendments *amendments)
{
    for (size_t i = 0; i < amendments->backends.count; i++)
        NT_TRY(nt_list_push(&rw->arena, &rw->backends, amendments->backends.items[i]));
    if (rw->backends.count == 0)
        NT_TRY(nt_backends_choose(rw->env.ctx, &rw->env.settings, &rw->arena, &rw->backends));
    NT_TRY(nt_add_scope(rw, &rw->model->graph, rw->lowered));
    for (size_t i = 0; i < rw->scopes.count; i++)
        NT_TRY(read_scope(rw, amendments, rw->scopes.items[i]));
    return NT_OK;
}

static nt_status report_snapshot(nt_rewrite *rw, const nt_amendments *amendments, nt_report **report)
{
    NT_TRY(read_cut(rw, amendments));
    NT_TRY(nt_report_create(rw, report));
    for (size_t i = 0; i < amendments->warnings.count; i++)
        NT_TRY(nt_report_add_warning(*report, amendments->warnings.items[i]));
    return NT_OK;
}

nt_status nt_report_snapshot(const nt_env *env, nt_lowered *lowered, const nt_amendments *amendments,
                             nt_report **report)
{
    nt_rewrite rw = { .model = (nt_model *)lowered->model, .env = *env, .lowered = lowered };
    nt_arena_init(&rw.arena, &env->ctx->allocator);
    *report = NULL;
    nt_status status = report_snapshot(&rw, amendments, report);
    nt_arena_clear(&rw.arena);
    if (status != NT_OK) {
        nt_report_release(*report);
        *report = NULL;
    }
    return status;
}

/* Changing it */

static bool is_within(const nt_scope *scope, const nt_claim *claim, const nt_net_op *cut)
{
    for (size_t i = 0; i < claim->members.count; i++) {
        if (cut_of(&scope->lowered->ops[((const nt_vertex *)claim->members.items[i])->index]) != cut)
            return false;
    }
    return true;
}

static nt_status read_claims(nt_rewrite *rw, nt_scope *scope)
{
    for (size_t i = 0; i < scope->lowered->flow.n_vertices; i++) {
        const nt_lowered_op *op = &scope->lowered->ops[i];
        const nt_backend *backend = scope->decisions[i].backend;
        nt_list claims = { 0 };
        if (backend && backend->vtable.claim)
            NT_TRY(nt_ask_for_claims(&rw->env, backend, scope->lowered, op->vertex, &rw->arena, &claims));
        for (size_t k = 0; k < claims.count; k++) {
            if (is_within(scope, claims.items[k], cut_of(op)))
                NT_TRY(nt_list_push(&rw->arena, &scope->claims, claims.items[k]));
        }
    }
    return NT_OK;
}

/* Notes why each op has moved, as the cut may move more than it was asked to. */
static nt_status keep_reasons(nt_amendments *amendments, const nt_scope *scope)
{
    for (size_t i = 0; i < scope->lowered->flow.n_vertices; i++) {
        const nt_lowered_op *op = &scope->lowered->ops[i];
        const nt_decision *decision = &scope->decisions[i];
        if (!cut_of(op) ||
            (decision->backend && strcmp(decision->backend->vtable.name, cut_of(op)->backend) == 0))
            continue;
        nt_amendment *amendment = NULL;
        NT_TRY(nt_amend(amendments, op->vertex->op, &amendment));
        const char *earlier = amendment->reason;
        amendment->reason = nt_arena_printf(amendments->arena, "%s%s%s", earlier ? earlier : "",
                                            earlier ? "; " : "", decision->reason);
        if (!amendment->reason)
            return NT_ERR_MEMORY;
    }
    return NT_OK;
}

static nt_status evict(nt_rewrite *rw, nt_amendments *amendments, nt_scope *scope)
{
    const nt_flow *flow = &scope->lowered->flow;
    bool has_evicted = false;
    for (size_t i = 0; i < flow->n_vertices; i++) {
        nt_amendment *amendment = amendment_of(amendments, flow->vertices[i].op);
        if (!amendment || !amendment->eviction)
            continue;
        NT_TRY(nt_evict(rw, scope, &flow->vertices[i], amendment->eviction));
        amendment->eviction = NULL;
        has_evicted = true;
    }
    if (!has_evicted)
        return NT_OK;
    NT_TRY(nt_cut_scope(rw, scope));
    return keep_reasons(amendments, scope);
}

static bool has_start(const nt_amendments *amendments, const nt_list *vertices)
{
    for (size_t i = 0; i < vertices->count; i++) {
        const nt_amendment *amendment = amendment_of(amendments, ((const nt_vertex *)vertices->items[i])->op);
        if (amendment && amendment->starts_partition)
            return true;
    }
    return false;
}

static nt_status split_stage(nt_rewrite *rw, const nt_amendments *amendments, nt_scope *scope,
                             const nt_stage *whole)
{
    if (!whole->backend || !has_start(amendments, &whole->vertices))
        return nt_list_push(&rw->arena, &scope->stages, whole);
    nt_list units = { 0 };
    NT_TRY(nt_list_units(&rw->arena, &scope->lowered->flow, &scope->claims, &whole->vertices, &units));
    nt_stage *part = NULL;
    for (size_t i = 0; i < units.count; i++) {
        const nt_list *unit = units.items[i];
        if (!part || has_start(amendments, unit))
            NT_TRY(add_stage(rw, &scope->stages, whole->backend, &part));
        for (size_t k = 0; k < unit->count; k++)
            NT_TRY(nt_list_push(&rw->arena, &part->vertices, unit->items[k]));
    }
    return NT_OK;
}

static nt_status split(nt_rewrite *rw, const nt_amendments *amendments, nt_scope *scope)
{
    nt_list before = scope->stages;
    scope->stages = (nt_list){ 0 };
    for (size_t i = 0; i < before.count; i++)
        NT_TRY(split_stage(rw, amendments, scope, before.items[i]));
    return find_boundaries(rw, scope);
}

/* The ops that are now outside every Onnxifi op would otherwise go back to the one that they came from. */
static nt_status forget_old_cuts(nt_model *model, nt_net_graph *graph)
{
    for (size_t i = 0; i < graph->ops.count; i++) {
        const nt_net_op *op = graph->ops.items[i];
        size_t position = 0;
        for (const nt_attr *attr; (attr = nt_next_graphs(op, &position));) {
            for (size_t k = 0; k < attr->count; k++)
                NT_TRY(forget_old_cuts(model, (nt_net_graph *)attr->graphs[k]));
        }
        if (!op->detail->cut)
            continue;
        nt_op_draft *draft = NULL;
        NT_TRY(nt_model_edit_op(model, &graph->ops, i, &draft));
        draft->detail.cut = NULL;
    }
    return NT_OK;
}

static nt_status recut(nt_rewrite *rw, nt_amendments *amendments)
{
    NT_TRY(read_cut(rw, amendments));
    /* One order serves every recut, so that no op goes back and forth. */
    for (size_t i = amendments->backends.count; i < rw->backends.count; i++)
        NT_TRY(nt_list_push(amendments->arena, &amendments->backends, rw->backends.items[i]));
    /* An eviction may add scopes, which are cut already. */
    for (size_t i = 0, count = rw->scopes.count; i < count; i++) {
        NT_TRY(read_claims(rw, rw->scopes.items[i]));
        NT_TRY(evict(rw, amendments, rw->scopes.items[i]));
        NT_TRY(split(rw, amendments, rw->scopes.items[i]));
    }
    NT_TRY(nt_pass_fuse(rw));
    return forget_old_cuts(rw->model, &rw->model->graph);
}

nt_status nt_recut(const nt_env *env, nt_workspace *ws, nt_model *flat, nt_lowered *lowered,
                   nt_amendments *amendments)
{
    nt_rewrite rw = { .ws = ws, .model = flat, .env = *env, .lowered = lowered };
    rw.env.settings.number[NT_OPTION_USE_ONNX] = 0; /* the result is never saved */
    nt_arena_init(&rw.arena, &env->ctx->allocator);
    nt_status status = recut(&rw, amendments);
    nt_arena_clear(&rw.arena);
    return status;
}
