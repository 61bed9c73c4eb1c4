/* Some of a net's ops as a model of their own. */
#include "passes/pipeline.h"
#include "verify/verifier.h"

enum {
    MAX_SHAPE_ELEMENTS = 64
};

typedef struct slicer {
    nt_verifier *v;
    const nt_subject *subject;
    nt_slice_mode mode;
    nt_slice *slice;
    bool *is_member; /* as the vertices */
    nt_list reads;   /* of nt_edge: what comes from outside */

    /* It reads only what the net itself is given, so it keeps the net's symbols and bounds. Any other slice
     * has the sizes of this run. */
    bool is_head;
    bool is_all_shapes; /* its ops only compute with shapes, so on constants they would be folded */
} slicer;

static void release_workspace(void *ws)
{
    nt_workspace_release(ws);
}

static bool comes_from_outside(const slicer *s, const nt_edge *edge)
{
    return edge && (!edge->writer || !s->is_member[edge->writer->index]);
}

/* The ops that compute constants come along, so a backend sees the same weights. */
static void add_folded_ops(slicer *s)
{
    const nt_lowered *lowered = s->subject->lowered;
    for (size_t i = lowered->flow.n_vertices; i-- > 0;) {
        const nt_vertex *vertex = &lowered->flow.vertices[i];
        for (size_t k = 0; s->is_member[i] && k < vertex->n_reads; k++) {
            const nt_vertex *writer = vertex->reads[k] ? vertex->reads[k]->writer : NULL;
            if (writer && lowered->ops[writer->index].state == NT_OP_FOLDED)
                s->is_member[writer->index] = true;
        }
    }
}

static bool computes_only_shapes(const nt_lowered *lowered, const nt_list *ops)
{
    for (size_t i = 0; i < ops->count; i++) {
        const nt_vertex *vertex = ops->items[i];
        for (size_t k = 0; k < vertex->n_reads; k++) {
            if (vertex->reads[k] && !nt_edge_value(lowered, vertex->reads[k])->follows_shapes)
                return false;
        }
    }
    return true;
}

static nt_status list_reads(slicer *s)
{
    const nt_flow *flow = &s->subject->lowered->flow;
    bool *is_listed = nt_arena_alloc(&s->slice->arena, flow->edges.count, sizeof *is_listed);
    if (!is_listed)
        return NT_ERR_MEMORY;
    s->is_head = true;
    for (size_t i = 0; i < flow->n_vertices; i++) {
        for (size_t k = 0; s->is_member[i] && k < flow->vertices[i].n_reads; k++) {
            const nt_edge *edge = flow->vertices[i].reads[k];
            if (!comes_from_outside(s, edge) || is_listed[edge->index])
                continue;
            is_listed[edge->index] = true;
            s->is_head &= !edge->writer;
            NT_TRY(nt_list_push(&s->slice->arena, &s->reads, edge));
        }
    }
    return NT_OK;
}

static nt_status find_value(const slicer *s, const nt_edge *edge, nt_tensor **tensor)
{
    const nt_expected *value = nt_name_map_get(&s->v->values, edge->name);
    if (!value)
        return nt_fail(NT_ERR_NOT_FOUND, "the reference kernels gave no value for '%s'", edge->name);
    *tensor = value->tensor;
    return NT_OK;
}

/* The type and shape that the edge had in the reference run. */
static nt_status describe(const slicer *s, const nt_edge *edge, nt_port *port)
{
    const nt_lowered *lowered = s->subject->lowered;
    nt_tensor *tensor = NULL;
    NT_TRY(find_value(s, edge, &tensor));
    const nt_view *view = &tensor->view;
    *port = (nt_port){ .name = edge->name,
                       .dtype = view->dtype,
                       .rank = view->rank,
                       .dims = view->dims,
                       .quantization = view->quantization };
    const nt_type *type = &nt_edge_value(lowered, edge)->type;
    if (!port->quantization)
        port->quantization = type->quantization;
    if (!nt_dtype_is_container(view->dtype))
        return NT_OK;
    return nt_type_describe(&s->slice->arena, lowered->graph->dims, type, port);
}

static nt_status add_port(const slicer *s, nt_list *ports, const char *name, const nt_port *type)
{
    nt_model *model = s->slice->model;
    NT_TRY(nt_model_add_port(model, ports, name));
    nt_net_port *added = ports->items[ports->count - 1];
    if (!type || model->format != NT_FORMAT_ONNX)
        return NT_OK;
    return nt_port_copy(&model->arena, type, &added->port);
}

static nt_status copy_hint(const slicer *s, const nt_edge *edge)
{
    nt_model *model = s->slice->model;
    const nt_port *hint = nt_hint_set_shape(&s->subject->flat->hints, edge->name);
    return hint ? nt_hint_set_put_shape(&model->arena, &model->hints, hint) : NT_OK;
}

static nt_status add_input(const slicer *s, const nt_edge *edge)
{
    nt_model *model = s->slice->model;
    NT_TRY(nt_list_push(&s->slice->arena, &s->slice->inputs, edge));
    if (s->is_head) {
        NT_TRY(copy_hint(s, edge));
        return add_port(s, &model->graph.inputs, edge->name,
                        nt_name_map_get(&s->subject->lowered->declared, edge->name));
    }
    nt_port port;
    NT_TRY(describe(s, edge, &port));
    if (model->format == NT_FORMAT_CAFFE2)
        NT_TRY(nt_hint_set_put_shape(&model->arena, &model->hints, &port));
    return add_port(s, &model->graph.inputs, edge->name, &port);
}

static nt_status add_weight(const slicer *s, const nt_edge *edge, nt_tensor *tensor)
{
    nt_model *model = s->slice->model;
    NT_TRY(nt_workspace_add_all(s->slice->ws, &(nt_named_tensor){ edge->name, tensor }, 1));
    return model->format == NT_FORMAT_CAFFE2 ? add_port(s, &model->graph.inputs, edge->name, NULL) : NT_OK;
}

/* What was worked out from shapes is a constant at these sizes. As an input it would leave shapes unknown. */
static nt_status add_read(const slicer *s, const nt_edge *edge)
{
    const nt_ir_value *value = nt_edge_value(s->subject->lowered, edge);
    if (!edge->writer && value->is_constant) {
        nt_tensor *weight = nt_workspace_find(s->v->ws, edge->name);
        if (!weight)
            return nt_fail(NT_ERR_NOT_FOUND, "the weight '%s' has left the workspace", edge->name);
        NT_TRY(nt_arena_keep_tensor(&s->slice->arena, weight));
        return add_weight(s, edge, weight);
    }
    nt_tensor *tensor = NULL;
    NT_TRY(find_value(s, edge, &tensor));
    bool is_shape = !s->is_all_shapes && value->follows_shapes && tensor->view.count <= MAX_SHAPE_ELEMENTS &&
                    !nt_dtype_is_container(tensor->view.dtype);
    return is_shape ? add_weight(s, edge, tensor) : add_input(s, edge);
}

/* A value that stays inside is no output, or the backend could not fuse its writer and reader. */
static bool is_exported(const slicer *s, const nt_edge *edge)
{
    bool is_exported = edge->is_output;
    for (size_t i = 0; !is_exported && i < edge->readers.count; i++) {
        size_t reader = ((const nt_vertex *)edge->readers.items[i])->index;
        is_exported = s->subject->is_live[reader] && (!s->is_member[reader] || s->mode == NT_SLICE_APART);
    }
    return is_exported;
}

static nt_status add_output(const slicer *s, const nt_edge *edge)
{
    int64_t unknown[NT_MAX_RANK];
    for (int axis = 0; axis < NT_MAX_RANK; axis++)
        unknown[axis] = NT_UNKNOWN;
    nt_port port;
    NT_TRY(describe(s, edge, &port));
    if (s->is_head && !nt_dtype_is_container(port.dtype))
        port.dims = unknown;
    NT_TRY(nt_list_push(&s->slice->arena, &s->slice->outputs, edge));
    return add_port(s, &s->slice->model->graph.outputs, edge->name, &port);
}

static nt_status add_op(const slicer *s, const nt_vertex *vertex)
{
    nt_model *model = s->slice->model;
    const nt_net_op *op = vertex->op;
    NT_TRY(nt_list_push(&model->arena, &model->graph.ops, op));
    if (s->mode == NT_SLICE_APART && op->detail->cut) {
        nt_op_draft *draft = NULL;
        NT_TRY(nt_model_edit_op(model, &model->graph.ops, model->graph.ops.count - 1, &draft));
        draft->detail.cut = nt_arena_copy(&model->arena, op->detail->cut, 1, sizeof *op);
        if (!draft->detail.cut)
            return NT_ERR_MEMORY;
    }
    for (size_t i = 0; i < op->n_outputs; i++) {
        const nt_edge *edge = vertex->writes[i];
        if (edge && s->is_head)
            NT_TRY(copy_hint(s, edge));
        if (edge && s->subject->is_live[vertex->index] && is_exported(s, edge))
            NT_TRY(add_output(s, edge));
    }
    return NT_OK;
}

/* Empty, but for the opsets and functions. Only the model's file holds those in a form that can be saved. */
static nt_status start_model(const slicer *s)
{
    nt_model *flat = s->subject->flat;
    NT_TRY(nt_model_derive(flat, &s->slice->model));
    nt_model *model = s->slice->model;
    NT_TRY(nt_arena_keep_model(&s->slice->arena, model));
    model->graph = (nt_net_graph){ .name = flat->graph.name };
    model->file = flat->functions.count > 0 ? flat->file : NULL;
    model->hints = (nt_hint_set){ 0 };
    model->shapes = NULL;
    model->n_shapes = 0;
    model->is_transformed = true; /* so that its hints are saved */
    model->max_batch_size = s->is_head ? flat->max_batch_size : 0;
    model->max_seq_size = s->is_head ? flat->max_seq_size : 0;
    for (size_t i = 0; s->is_head && i < flat->hints.bounds.count; i++) {
        const nt_bound *bound = flat->hints.bounds.items[i];
        NT_TRY(nt_hint_set_put_bound(&model->arena, &model->hints, bound->symbol, bound->bound));
    }
    return NT_OK;
}

nt_status nt_slice_build(nt_verifier *v, const nt_subject *subject, const nt_list *ops, nt_slice_mode mode,
                         nt_slice *slice)
{
    *slice = (nt_slice){ 0 };
    nt_arena_init(&slice->arena, &v->arena.allocator);
    const nt_flow *flow = &subject->lowered->flow;
    slicer s = { .v = v, .subject = subject, .mode = mode, .slice = slice };
    s.is_member = nt_arena_alloc(&slice->arena, flow->n_vertices, sizeof *s.is_member);
    if (!s.is_member)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < ops->count; i++)
        s.is_member[((const nt_vertex *)ops->items[i])->index] = true;
    s.is_all_shapes = computes_only_shapes(subject->lowered, ops);
    add_folded_ops(&s);
    NT_TRY(list_reads(&s));

    NT_TRY(nt_workspace_create(v->ctx, &slice->ws));
    NT_TRY(nt_arena_defer(&slice->arena, release_workspace, slice->ws));
    NT_TRY(start_model(&s));
    for (size_t i = 0; i < s.reads.count; i++)
        NT_TRY(add_read(&s, s.reads.items[i]));
    for (size_t i = 0; i < flow->n_vertices; i++) {
        if (s.is_member[i])
            NT_TRY(add_op(&s, &flow->vertices[i]));
    }
    if (mode != NT_SLICE_ON_HOST)
        return NT_OK;
    NT_TRY(nt_model_flatten(slice->ws, slice->model, false, &slice->model));
    return nt_arena_keep_model(&slice->arena, slice->model);
}
