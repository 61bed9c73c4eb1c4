/* Finding again the groups that backends claimed when the net was cut. */
#include "backend/offer.h"
#include "runtime/schedule.h"

static bool is_within(const nt_claim *claim, const nt_net_op *cut, const bool *is_live)
{
    for (size_t i = 0; i < claim->members.count; i++) {
        const nt_vertex *member = claim->members.items[i];
        if (member->op->detail->cut != cut || !is_live[member->index])
            return false;
    }
    return true;
}

static nt_status find_claims_at(nt_schedule *s, const nt_vertex *vertex, const bool *is_live)
{
    const nt_net_op *cut = vertex->op->detail->cut;
    const nt_backend *backend = NULL;
    nt_list claims = { 0 };
    NT_TRY(nt_backend_find(s->env->ctx, cut->backend, &backend));
    if (backend->vtable.claim)
        NT_TRY(nt_ask_for_claims(s->env, backend, s->lowered, vertex, &s->arena, &claims));
    for (size_t i = 0; i < claims.count; i++) {
        const nt_claim *claim = claims.items[i];
        if (!is_within(claim, cut, is_live))
            continue;
        for (size_t k = 0; k < claim->members.count; k++)
            s->is_claimed[((const nt_vertex *)claim->members.items[k])->index] = true;
        NT_TRY(nt_list_push(&s->arena, &s->claims, claim));
    }
    return NT_OK;
}

nt_status nt_schedule_find_claims(nt_schedule *s, const bool *is_live)
{
    const nt_flow *flow = &s->lowered->flow;
    s->is_claimed = nt_arena_alloc(&s->arena, flow->n_vertices, sizeof *s->is_claimed);
    if (!s->is_claimed)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < flow->n_vertices; i++) {
        if (is_live[i] && flow->vertices[i].op->detail->cut)
            NT_TRY(find_claims_at(s, &flow->vertices[i], is_live));
    }
    return NT_OK;
}
