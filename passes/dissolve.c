/* Replaces each Onnxifi op with the ops that it holds, so that a transformed net is cut afresh. It also gives
 * the model its own copy of each nested graph, for the other passes to edit. */
#include "ir/free_names.h"
#include "passes/pass.h"

static nt_status add_op(nt_rewrite *rw, const nt_net_op *op, const nt_net_op *cut, nt_list *ops)
{
    NT_TRY(nt_list_push(&rw->model->arena, ops, op));
    bool has_graphs = nt_next_graphs(op, &(size_t){ 0 });
    if (!cut)
        cut = op->detail->cut; /* the model may be flat already */
    if (!rw->remembers_cuts)
        cut = NULL;
    if (!has_graphs && !op->detail->instance && op->detail->cut == cut)
        return NT_OK;
    nt_op_draft *draft = NULL;
    NT_TRY(nt_model_edit_op(rw->model, ops, ops->count - 1, &draft));
    draft->detail.instance = NULL;
    draft->detail.cut = cut;
    return has_graphs ? nt_model_edit_graphs(rw->model, draft, &rw->arena, &rw->graphs) : NT_OK;
}

/* `around` is the Onnxifi op that holds the graph, or NULL. `holders` gets that of each graph that is found.
 */
static nt_status dissolve(nt_rewrite *rw, nt_net_graph *graph, const nt_net_op *around, nt_list *holders)
{
    nt_list before = graph->ops;
    graph->ops = (nt_list){ 0 };
    for (size_t i = 0; i < before.count; i++) {
        const nt_net_op *op = before.items[i];
        const nt_net_op *cut = op->backend ? op : around;
        if (!op->backend)
            NT_TRY(add_op(rw, op, cut, &graph->ops));
        for (size_t k = 0; k < op->n_body; k++)
            NT_TRY(add_op(rw, op->body[k], cut, &graph->ops));
        while (holders->count < rw->graphs.count)
            NT_TRY(nt_list_push(&rw->arena, holders, cut));
    }
    return NT_OK;
}

nt_status nt_pass_dissolve(nt_rewrite *rw)
{
    nt_list holders = { 0 };
    NT_TRY(nt_list_push(&rw->arena, &rw->graphs, &rw->model->graph));
    NT_TRY(nt_list_push(&rw->arena, &holders, NULL));
    for (size_t i = 0; i < rw->graphs.count; i++)
        NT_TRY(dissolve(rw, rw->graphs.items[i], holders.items[i], &holders));
    return NT_OK;
}
