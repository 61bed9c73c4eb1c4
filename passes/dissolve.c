/* Replaces each Onnxifi op with the ops that it holds, so that a transformed net is cut afresh. */
#include "passes/pass.h"

static nt_status add_body(nt_rewrite *rw, const nt_net_op *cut, nt_list *ops)
{
    for (size_t i = 0; i < cut->n_body; i++) {
        NT_TRY(nt_list_push(&rw->model->arena, ops, cut->body[i]));
        if (!rw->remembers_cuts)
            continue;
        nt_op_draft *draft = NULL;
        NT_TRY(nt_model_edit_op(rw->model, ops, ops->count - 1, &draft));
        draft->detail.cut = cut;
    }
    return NT_OK;
}

nt_status nt_pass_dissolve(nt_rewrite *rw)
{
    nt_list *ops = &rw->model->graph.ops;
    nt_list before = *ops;
    *ops = (nt_list){ 0 };
    for (size_t i = 0; i < before.count; i++) {
        const nt_net_op *op = before.items[i];
        NT_TRY(op->backend ? add_body(rw, op, ops) : nt_list_push(&rw->model->arena, ops, op));
    }
    return NT_OK;
}
