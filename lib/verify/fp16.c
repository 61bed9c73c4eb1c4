/* The error that comes of passing inputs as float16. The cut net holds the ops that round and restore them,
 * so the reference kernels round too, and no backend is blamed. A second run goes without those ops. */
#include "ops/convert.h"
#include "passes/pipeline.h"
#include "verify/verifier.h"

static const nt_vertex *only_reader(const nt_edge *edge)
{
    const nt_vertex *reader = edge && edge->readers.count == 1 ? edge->readers.items[0] : NULL;
    return reader && reader->op->n_outputs > 0 && reader->writes[0] ? reader : NULL;
}

nt_status nt_take_input(nt_verifier *v, const nt_edge *edge, nt_tensor *tensor)
{
    const nt_view *view = &tensor->view;
    const nt_vertex *bridge = only_reader(edge);
    bool is_enforced = bridge ? nt_is_fp16_bridge(bridge->op) : edge->readers.count == 0;
    if (!is_enforced || view->dtype != NT_FLOAT32 ||
        nt_edge_value(v->subject.lowered, edge)->type.dtype != NT_FLOAT16)
        return nt_keep_value(v, (nt_expected){ .name = edge->name, .tensor = tensor });

    nt_tensor *rounded = NULL;
    NT_TRY(nt_tensor_new(&v->arena.allocator, NT_FLOAT16, view->rank, view->dims, &rounded));
    NT_TRY(nt_arena_keep_tensor(&v->arena, rounded));
    for (size_t i = 0; i < view->count; i++)
        nt_number_store(NT_FLOAT16, rounded->view.data, i, ((const float *)view->data)[i]);
    if (bridge)
        NT_TRY(nt_name_map_put(&v->unrounded, bridge->writes[0]->name, tensor));
    return nt_keep_value(v, (nt_expected){ .name = edge->name, .tensor = rounded });
}

/* The merge is a Concat, more pinned ops, a Split, and a conversion for each input of the Concat. */
static nt_status note_merged_inputs(nt_verifier *v, const nt_vertex *concat)
{
    const nt_vertex *split = concat;
    while (split && split->op->detail->is_pinned && split->op->n_outputs > 0)
        split = only_reader(split->writes[0]);
    if (!split || split->op->n_outputs != concat->op->n_inputs)
        return NT_OK;
    for (size_t i = 0; i < concat->op->n_inputs; i++) {
        const nt_vertex *restorer = only_reader(split->writes[i]);
        const nt_expected *input = nt_name_map_get(&v->values, concat->op->inputs[i]);
        if (restorer && input)
            NT_TRY(nt_name_map_put(&v->unrounded, restorer->writes[0]->name, input->tensor));
    }
    return NT_OK;
}

nt_status nt_probe_fp16(nt_verifier *v, nt_probe *probe)
{
    const nt_list *ops = &v->subject.ops;
    nt_list others = { 0 };
    for (size_t i = 0; i < ops->count; i++) {
        const nt_vertex *vertex = ops->items[i];
        if (vertex->op->detail->is_pinned && strcmp(vertex->op->type, "Concat") == 0)
            NT_TRY(note_merged_inputs(v, vertex));
        if (vertex->op->n_outputs != 1 || !nt_name_map_get(&v->unrounded, vertex->op->outputs[0]))
            NT_TRY(nt_list_push(&v->arena, &others, vertex));
    }
    *probe = (nt_probe){ 0 };
    if (others.count < ops->count)
        NT_TRY(nt_probe_ops(v, &v->subject, &others, NT_SLICE_UNROUNDED, probe));
    if (probe->failure)
        return nt_fail(probe->status, "on the reference kernels, without float16: %s", probe->failure);
    return NT_OK;
}
