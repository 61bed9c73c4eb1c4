/* The filtering rules: gives each op to the first backend that takes it, or says why it stays on the host. */
#include "backend/offer.h"
#include "ir/blocklist.h"
#include "passes/pass.h"

/* NULL if no rule keeps the op from being offered. */
static const char *reason_to_keep(const nt_rewrite *rw, const nt_lowered_op *lowered)
{
    const nt_net_op *op = lowered->vertex->op;
    if (lowered->state == NT_OP_FOLDED)
        return "folded";
    if (op->detail->is_pinned)
        return "it prepares the merged float16 input, which is the host's work";
    if (nt_blocklist_has_position(rw->blocklist, op->net_pos))
        return "its position is on the blocklist";
    if (nt_blocklist_has_type(rw->blocklist, op->type))
        return "its type is on the blocklist";
    return lowered->host_only;
}

/* Leaves decision->backend NULL if all refuse, and adds their reasons to `reasons`. */
static nt_status ask_backends(const nt_rewrite *rw, const nt_vertex *vertex, nt_decision *decision,
                              nt_text_buffer *reasons)
{
    for (size_t i = 0; i < rw->backends.count; i++) {
        nt_status status = nt_offer_op(&rw->env, rw->backends.items[i], rw->lowered, vertex);
        if (status == NT_OK) {
            decision->backend = rw->backends.items[i];
            return NT_OK;
        }
        if (status != NT_ERR_UNSUPPORTED)
            return nt_error_wrap(status, "%s", nt_net_op_label(vertex->op).text);
        nt_text_append(reasons, "%s%s", i > 0 ? "; " : "", nt_last_error());
    }
    return NT_OK;
}

static nt_status decide(nt_rewrite *rw, const nt_lowered_op *op, nt_decision *decision)
{
    char text[NT_MESSAGE_SIZE];
    nt_text_buffer reasons = nt_text_begin(text, sizeof text);
    const char *rule = reason_to_keep(rw, op);
    if (rule)
        nt_text_append(&reasons, "%s", rule);
    else
        NT_TRY(ask_backends(rw, op->vertex, decision, &reasons));
    if (decision->backend)
        return NT_OK;
    if (op->state == NT_OP_FOREIGN)
        nt_text_append(&reasons, "; the host can't run it either: %s", op->unsupported);
    decision->reason = nt_arena_strdup(&rw->arena, text);
    return decision->reason ? NT_OK : NT_ERR_MEMORY;
}

nt_status nt_pass_filter(nt_rewrite *rw)
{
    size_t count = rw->lowered->flow.n_vertices;
    NT_TRY(nt_backends_choose(rw->env.ctx, &rw->env.settings, &rw->arena, &rw->backends));
    rw->decisions = nt_arena_alloc(&rw->arena, count, sizeof *rw->decisions);
    if (!rw->decisions)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < count; i++)
        NT_TRY(decide(rw, &rw->lowered->ops[i], &rw->decisions[i]));
    return NT_OK;
}
