/* Gives backends the groups that they claim, in place of what the filter decided for each member, wherever a
 * whole group can be in one partition. */
#include "backend/offer.h"
#include "eval/liveness.h"
#include "passes/components.h"
#include "passes/pass.h"

typedef struct grouper {
    nt_rewrite *rw;
    nt_scope *scope;
    const bool *is_live;
    const nt_backend **places; /* as the ops: with the claims that stand */
} grouper;

size_t nt_priority_of(const nt_rewrite *rw, const nt_backend *backend)
{
    size_t index = 0;
    while (index < rw->backends.count && rw->backends.items[index] != backend)
        index++;
    return index;
}

static bool is_free_for(const grouper *g, const nt_vertex *vertex, const nt_backend *backend)
{
    return g->scope->decisions[vertex->index].was_offered && g->is_live[vertex->index] &&
           nt_priority_of(g->rw, g->places[vertex->index]) >= nt_priority_of(g->rw, backend);
}

static void place(const grouper *g, const nt_claim *claim)
{
    for (size_t i = 0; i < claim->members.count; i++)
        g->places[((const nt_vertex *)claim->members.items[i])->index] = claim->backend;
}

static void place_all(const grouper *g)
{
    for (size_t i = 0; i < g->scope->lowered->flow.n_vertices; i++)
        g->places[i] = g->scope->decisions[i].backend;
    for (size_t i = 0; i < g->scope->claims.count; i++)
        place(g, g->scope->claims.items[i]);
}

static nt_status collect_at(const grouper *g, const nt_backend *backend, const nt_vertex *vertex)
{
    nt_list claims = { 0 };
    NT_TRY(nt_ask_for_claims(&g->rw->env, backend, g->scope->lowered, vertex, &g->rw->arena, &claims));
    for (size_t i = 0; i < claims.count; i++) {
        const nt_claim *claim = claims.items[i];
        bool is_free = true;
        for (size_t k = 0; is_free && k < claim->members.count; k++)
            is_free = is_free_for(g, claim->members.items[k], backend);
        if (!is_free)
            continue;
        place(g, claim);
        NT_TRY(nt_list_push(&g->rw->arena, &g->scope->claims, claim));
    }
    return NT_OK;
}

/* Marks each component that can't be one partition. */
static void find_broken(const grouper *g, const nt_components *components, bool *is_broken)
{
    const nt_lowered *lowered = g->scope->lowered;
    for (size_t v = 0; v < lowered->flow.n_vertices; v++) {
        const nt_vertex *vertex = &lowered->flow.vertices[v];
        size_t component = components->component_of[v];
        is_broken[component] |= g->places[v] != g->places[component];
        for (size_t i = 0; i < vertex->n_reads; i++) {
            const nt_vertex *writer = vertex->reads[i] ? vertex->reads[i]->writer : NULL;
            if (writer && components->component_of[writer->index] == component)
                is_broken[component] |= lowered->ops[writer->index].is_sized_late;
        }
    }
}

/* Moves the claims that `places` breaks from the scope to `dropped`. Moving their ops may break others. */
static nt_status drop_broken(const grouper *g, nt_list *dropped)
{
    const nt_flow *flow = &g->scope->lowered->flow;
    nt_list *claims = &g->scope->claims;
    nt_components components;
    bool *is_broken = nt_arena_alloc(&g->rw->arena, flow->n_vertices, sizeof *is_broken);
    NT_TRY(is_broken ? nt_find_components(&g->rw->arena, flow, claims, &components) : NT_ERR_MEMORY);
    find_broken(g, &components, is_broken);
    size_t count = claims->count;
    claims->count = 0;
    for (size_t i = 0; i < count; i++) {
        const nt_claim *claim = claims->items[i];
        size_t component = components.component_of[((const nt_vertex *)claim->members.items[0])->index];
        if (is_broken[component] || g->places[component] != claim->backend)
            NT_TRY(nt_list_push(&g->rw->arena, dropped, claim));
        else
            claims->items[claims->count++] = claims->items[i];
    }
    return NT_OK;
}

static bool can_any_claim(const nt_rewrite *rw)
{
    for (size_t i = 0; i < rw->backends.count; i++) {
        if (((const nt_backend *)rw->backends.items[i])->vtable.claim)
            return true;
    }
    return false;
}

nt_status nt_group_scope(nt_rewrite *rw, nt_scope *scope)
{
    const nt_flow *flow = &scope->lowered->flow;
    grouper g = { .rw = rw,
                  .scope = scope,
                  .is_live = can_any_claim(rw) ? nt_find_live_ops(&rw->arena, scope->lowered) : NULL,
                  .places = nt_arena_alloc(&rw->arena, flow->n_vertices, sizeof(nt_backend *)) };
    if ((!g.is_live && can_any_claim(rw)) || !g.places)
        return NT_ERR_MEMORY;
    place_all(&g);
    for (size_t b = 0; b < rw->backends.count; b++) {
        const nt_backend *backend = rw->backends.items[b];
        for (size_t i = 0; g.is_live && backend->vtable.claim && i < flow->n_vertices; i++) {
            if (is_free_for(&g, &flow->vertices[i], backend))
                NT_TRY(collect_at(&g, backend, &flow->vertices[i]));
        }
    }
    while (scope->claims.count > 0) {
        nt_list dropped = { 0 };
        NT_TRY(drop_broken(&g, &dropped));
        if (dropped.count == 0)
            break;
        place_all(&g);
    }
    for (size_t i = 0; i < flow->n_vertices; i++)
        scope->decisions[i].backend = g.places[i];
    scope->takers = g.places;
    return NT_OK;
}

static nt_status evict_members(nt_rewrite *rw, nt_scope *scope, const nt_claim *claim)
{
    const char *reason = nt_arena_printf(&rw->arena, "its group '%s' on %s lost an op", claim->tag,
                                         claim->backend->vtable.name);
    for (size_t i = 0; i < claim->members.count; i++) {
        const nt_vertex *member = claim->members.items[i];
        if (scope->decisions[member->index].backend == claim->backend)
            NT_TRY(nt_evict(rw, scope, member, reason));
    }
    return NT_OK;
}

nt_status nt_evict_broken_groups(nt_rewrite *rw, nt_scope *scope)
{
    size_t count = scope->lowered->flow.n_vertices;
    while (scope->claims.count > 0) {
        grouper g = { .rw = rw,
                      .scope = scope,
                      .places = nt_arena_alloc(&rw->arena, count, sizeof(nt_backend *)) };
        if (!g.places)
            return NT_ERR_MEMORY;
        for (size_t i = 0; i < count; i++)
            g.places[i] = scope->decisions[i].backend;
        nt_list dropped = { 0 };
        NT_TRY(drop_broken(&g, &dropped));
        if (dropped.count == 0)
            break;
        for (size_t i = 0; i < dropped.count; i++)
            NT_TRY(evict_members(rw, scope, dropped.items[i]));
    }
    return NT_OK;
}

nt_status nt_pass_group(nt_rewrite *rw)
{
    for (size_t i = 0; i < rw->scopes.count; i++)
        NT_TRY(nt_group_scope(rw, rw->scopes.items[i]));
    return NT_OK;
}
