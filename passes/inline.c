/* Offers each call of a model-local function to the backends whole, and replaces those that none takes with
 * their ops. A call among those is then offered in its turn. */
#include "backend/offer.h"
#include "eval/control.h"
#include "ir/free_names.h"
#include "ir/validate.h"
#include "passes/pass.h"

/* Inlining one call may give another the types that an offer needs. Past this many rounds, none waits for
 * that. */
enum {
    MAX_PATIENT_ROUNDS = 16
};

typedef struct inliner {
    nt_rewrite *rw;
    bool (*picks)(const struct inliner *in, const nt_net_op *call);
    nt_name_map refused; /* by the call's instance */
    size_t n_refused;
    bool is_patient;
    size_t n_waiting;
} inliner;

static nt_status list_nested_graphs(nt_rewrite *rw, const nt_net_op *op)
{
    size_t position = 0;
    for (const nt_attr *attr; (attr = nt_next_graphs(op, &position));) {
        for (size_t i = 0; i < attr->count; i++) {
            NT_TRY(nt_list_push(&rw->arena, &rw->graphs, attr->graphs[i]));
            for (size_t k = 0; k < attr->graphs[i]->ops.count; k++)
                NT_TRY(list_nested_graphs(rw, attr->graphs[i]->ops.items[k]));
        }
    }
    return NT_OK;
}

static nt_status add_op(const inliner *in, const nt_net_op *op, bool is_new, nt_list *ops)
{
    const nt_net_graph *instance = op->detail->instance;
    if (!instance || !in->picks(in, op)) {
        if (is_new)
            NT_TRY(list_nested_graphs(in->rw, op));
        return nt_list_push(&in->rw->model->arena, ops, op);
    }
    for (size_t i = 0; i < instance->ops.count; i++)
        NT_TRY(add_op(in, instance->ops.items[i], true, ops));
    return NT_OK;
}

static nt_status inline_picked(const inliner *in)
{
    for (size_t g = 0; g < in->rw->graphs.count; g++) {
        nt_net_graph *graph = in->rw->graphs.items[g];
        nt_list before = graph->ops;
        graph->ops = (nt_list){ 0 };
        for (size_t i = 0; i < before.count; i++)
            NT_TRY(add_op(in, before.items[i], false, &graph->ops));
    }
    return nt_pass_op_index(in->rw);
}

/* A function may use a name that it never defines. */
static nt_status inline_and_validate(const inliner *in)
{
    NT_TRY(inline_picked(in));
    return nt_model_validate(in->rw->ws, in->rw->model);
}

static bool is_outside_cuts(const inliner *in, const nt_net_op *call)
{
    (void)in;
    return !call->detail->cut;
}

nt_status nt_pass_inline_all(nt_rewrite *rw)
{
    return rw->model->functions.count > 0
               ? inline_and_validate(&(inliner){ .rw = rw, .picks = is_outside_cuts })
               : NT_OK;
}

static bool is_unblocked(const inliner *in, const nt_net_op *call)
{
    return !nt_blocking_reason(in->rw, call);
}

static bool was_refused(const inliner *in, const nt_net_op *call)
{
    return nt_name_map_get_bytes(&in->refused, (const void *)&call->detail->instance, sizeof(nt_net_graph *));
}

static nt_status offer_call(inliner *in, const nt_lowered *lowered, const nt_lowered_op *call)
{
    nt_rewrite *rw = in->rw;
    const nt_net_op *op = call->vertex->op;
    if (nt_blocking_reason(rw, op))
        return NT_OK;
    if (call->host_only && in->is_patient) {
        in->n_waiting++;
        return NT_OK;
    }
    for (size_t i = 0; !nt_holds_blocked_op(rw, op) && i < rw->backends.count; i++) {
        nt_status status = nt_offer_op(&rw->env, rw->backends.items[i], lowered, call->vertex);
        if (status != NT_ERR_UNSUPPORTED)
            return status == NT_OK ? NT_OK : nt_error_wrap(status, "%s", nt_net_op_label(op).text);
    }
    in->n_refused++;
    return nt_name_map_put_bytes(&in->refused, (const void *)&op->detail->instance, sizeof(nt_net_graph *),
                                 op);
}

static nt_status offer_calls(inliner *in, const nt_lowered *lowered)
{
    for (size_t i = 0; lowered && i < lowered->flow.n_vertices; i++) {
        const nt_lowered_op *op = &lowered->ops[i];
        if (op->state == NT_OP_CALL)
            NT_TRY(offer_call(in, lowered, op));
        for (size_t k = 0; op->control && k < NT_MAX_BODIES; k++)
            NT_TRY(offer_calls(in, op->control->bodies[k].lowered));
    }
    return NT_OK;
}

nt_status nt_pass_inline(nt_rewrite *rw)
{
    if (rw->model->functions.count == 0)
        return NT_OK;
    /* The built-in backend takes no call whole, so there is no need to ask. */
    const nt_backend *first = rw->backends.items[0];
    if (rw->backends.count == 1 && strcmp(first->vtable.name, NT_HOST_BACKEND) == 0)
        return inline_and_validate(&(inliner){ .rw = rw, .picks = is_unblocked });

    for (int round = 0;; round++) {
        inliner in = { .rw = rw,
                       .picks = was_refused,
                       .refused = { .arena = &rw->arena },
                       .is_patient = round < MAX_PATIENT_ROUNDS };
        NT_TRY(nt_pass_bound_shapes(rw));
        NT_TRY(offer_calls(&in, rw->lowered));
        in.is_patient = false;
        if (in.n_refused == 0 && in.n_waiting > 0)
            NT_TRY(offer_calls(&in, rw->lowered));
        if (in.n_refused == 0)
            return NT_OK;
        NT_TRY(inline_and_validate(&in));
    }
}
