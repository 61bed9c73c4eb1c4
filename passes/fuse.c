/* Puts the net in the order of its stages, with one Onnxifi op for each partition. */
#include "formats/export.h"
#include "passes/pass.h"

/* An Onnxifi op's inputs come in this order. */
typedef enum input_kind {
    INPUT_FED,
    INPUT_FOLDED,
    INPUT_WEIGHT,
    INPUT_KINDS
} input_kind;

static input_kind kind_of(const nt_lowered *lowered, const nt_edge *edge)
{
    if (!nt_edge_value(lowered, edge)->is_constant)
        return INPUT_FED;
    return edge->writer ? INPUT_FOLDED : INPUT_WEIGHT;
}

static nt_status order_inputs(nt_rewrite *rw, const nt_lowered *lowered, const nt_stage *stage,
                              nt_list *inputs, size_t *n_weights)
{
    for (input_kind kind = INPUT_FED; kind < INPUT_KINDS; kind++) {
        for (size_t i = 0; i < stage->inputs.count; i++) {
            if (kind_of(lowered, stage->inputs.items[i]) != kind)
                continue;
            NT_TRY(nt_list_push(&rw->arena, inputs, stage->inputs.items[i]));
            *n_weights += kind == INPUT_WEIGHT;
        }
    }
    return NT_OK;
}

static nt_status describe_edges(nt_rewrite *rw, const nt_lowered *lowered, const nt_list *edges,
                                const char *const **names_of_edges, const nt_port **ports_of_edges)
{
    nt_arena *arena = &rw->model->arena;
    const char **names = nt_arena_alloc(arena, edges->count, sizeof *names);
    nt_port *ports = nt_arena_alloc(arena, edges->count, sizeof *ports);
    if (!names || !ports)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < edges->count; i++) {
        const nt_edge *edge = edges->items[i];
        NT_TRY(nt_describe_edge(lowered, arena, edge, &ports[i]));
        names[i] = edge->name;
    }
    *names_of_edges = names;
    *ports_of_edges = ports;
    return NT_OK;
}

static nt_status list_ops(nt_arena *arena, const nt_stage *stage, nt_list *ops)
{
    for (size_t i = 0; i < stage->vertices.count; i++)
        NT_TRY(nt_list_push(arena, ops, ((const nt_vertex *)stage->vertices.items[i])->op));
    return NT_OK;
}

static nt_status add_fused_op(nt_rewrite *rw, const nt_lowered *lowered, const nt_stage *stage, nt_list *ops)
{
    nt_arena *arena = &rw->model->arena;
    nt_net_op *op = NULL;
    NT_TRY(nt_model_new_op(rw->model, &(nt_net_op){ .type = NT_CUT_TYPE }, &op));
    nt_op_detail *detail = (nt_op_detail *)op->detail;
    op->backend = nt_arena_strdup(arena, stage->backend->vtable.name);
    if (!op->backend)
        return NT_ERR_MEMORY;

    nt_list body = { 0 };
    NT_TRY(list_ops(arena, stage, &body));
    op->body = (const nt_net_op *const *)body.items;
    op->n_body = body.count;

    nt_list inputs = { 0 };
    NT_TRY(order_inputs(rw, lowered, stage, &inputs, &detail->n_weights));
    NT_TRY(describe_edges(rw, lowered, &inputs, &op->inputs, &op->input_ports));
    NT_TRY(describe_edges(rw, lowered, &stage->outputs, &op->outputs, &op->output_ports));
    op->n_inputs = inputs.count;
    op->n_outputs = stage->outputs.count;
    nt_export_spec part = { .vertices = stage->vertices, .inputs = inputs, .outputs = stage->outputs };
    if (nt_rewrite_embeds_onnx(rw))
        NT_TRY(nt_export_part_bytes(arena, lowered, &part, &detail->onnx_model));
    if (rw->model->format == NT_FORMAT_CAFFE2)
        NT_TRY(nt_record_batch_shapes(rw, stage, op));
    return nt_list_push(arena, ops, op);
}

static nt_status fuse(nt_rewrite *rw, const nt_scope *scope)
{
    const nt_lowered *lowered = scope->lowered;
    nt_list ops = { 0 };
    for (size_t i = 0; i < scope->stages.count; i++) {
        const nt_stage *stage = scope->stages.items[i];
        NT_TRY(stage->backend ? add_fused_op(rw, lowered, stage, &ops)
                              : list_ops(&rw->model->arena, stage, &ops));
    }
    scope->graph->ops = ops;
    return NT_OK;
}

nt_status nt_pass_fuse(nt_rewrite *rw)
{
    for (size_t i = 0; i < rw->scopes.count; i++)
        NT_TRY(fuse(rw, rw->scopes.items[i]));
    return rw->model->format == NT_FORMAT_CAFFE2 ? nt_record_all_shapes(rw, rw->model) : NT_OK;
}
