#include "ir/validate.h"

#include "base/error.h"
#include "ir/flow.h"

static const nt_vertex *first_reader(const nt_edge *edge)
{
    return edge->readers.count > 0 ? edge->readers.items[0] : NULL;
}

static nt_status check_order(const nt_flow *flow)
{
    for (size_t i = 0; i < flow->edges.count; i++) {
        const nt_edge *edge = flow->edges.items[i];
        const nt_vertex *reader = first_reader(edge);
        if (reader && edge->writer && reader->index <= edge->writer->index)
            return nt_fail(NT_ERR_GRAPH, "%s reads '%s' before %s writes it",
                           nt_net_op_label(reader->op).text, edge->name,
                           nt_net_op_label(edge->writer->op).text);
    }
    return NT_OK;
}

static nt_status check_cut(nt_arena *arena, nt_format format, const nt_net_op *cut)
{
    nt_flow body;
    nt_list ops = { (void **)cut->body, cut->n_body };
    nt_list outputs = { (void **)cut->outputs, cut->n_outputs };
    NT_TRY(nt_flow_build(arena, format, &ops, &outputs, &body));
    NT_TRY(check_order(&body));

    nt_name_map inputs = { .arena = arena };
    for (size_t i = 0; i < cut->n_inputs; i++)
        NT_TRY(nt_name_map_put(&inputs, cut->inputs[i], cut));
    for (size_t i = 0; i < body.edges.count; i++) {
        const nt_edge *edge = body.edges.items[i];
        if (!edge->writer && !nt_name_map_get(&inputs, edge->name))
            return nt_fail(NT_ERR_GRAPH, "'%s' is neither an input of an Onnxifi op nor written in its body",
                           edge->name);
    }
    return NT_OK;
}

static nt_status fail_undefined(const nt_model *model, const nt_edge *edge)
{
    const nt_vertex *reader = first_reader(edge);
    if (!reader)
        return nt_fail(NT_ERR_GRAPH, "no op writes the output '%s'", edge->name);
    return nt_fail(NT_ERR_GRAPH, "%s reads '%s', which is undefined: it is not an input, a weight or %s",
                   nt_net_op_label(reader->op).text, edge->name,
                   model->format == NT_FORMAT_CAFFE2 ? "the result of an earlier op" : "the result of an op");
}

/* An ONNX value has one definition. A Caffe2 net may list a name as an input and then overwrite it unread. */
static nt_status check_unwritten(const nt_model *model, const nt_flow *flow, const char *name,
                                 const char *role)
{
    const nt_edge *edge = nt_name_map_get(&flow->by_name, name);
    if (model->format == NT_FORMAT_ONNX && edge && edge->writer)
        return nt_fail(NT_ERR_GRAPH, "%s writes '%s', which is %s of the model",
                       nt_net_op_label(edge->writer->op).text, name, role);
    return NT_OK;
}

static nt_status check_sources(nt_arena *arena, nt_workspace *ws, const nt_model *model, const nt_flow *flow)
{
    nt_name_map inputs = { .arena = arena };
    for (size_t i = 0; i < model->graph.inputs.count; i++) {
        const nt_net_port *input = model->graph.inputs.items[i];
        NT_TRY(check_unwritten(model, flow, input->value, "an input"));
        NT_TRY(nt_name_map_put(&inputs, input->value, input));
    }
    for (size_t i = 0; i < model->graph.initializers.count; i++) {
        const nt_named_tensor *initializer = model->graph.initializers.items[i];
        NT_TRY(check_unwritten(model, flow, initializer->name, "an initializer"));
        const nt_edge *edge = nt_name_map_get(&flow->by_name, initializer->name);
        if (edge && !initializer->tensor && !nt_workspace_has(ws, edge->name))
            return nt_fail(NT_ERR_UNSUPPORTED,
                           "initializer '%s' is of a kind that can't be read, or is sparse and too large",
                           edge->name);
    }
    for (size_t i = 0; i < flow->edges.count; i++) {
        const nt_edge *edge = flow->edges.items[i];
        bool is_defined = edge->writer || nt_name_map_get(&inputs, edge->name) ||
                          nt_hint_set_shape(&model->hints, edge->name) || nt_workspace_has(ws, edge->name);
        if (!is_defined)
            return fail_undefined(model, edge);
    }
    return NT_OK;
}

static nt_status validate(nt_arena *arena, nt_workspace *ws, const nt_model *model)
{
    nt_flow flow;
    NT_TRY(nt_flow_of_model(arena, model, &flow));
    NT_TRY(check_order(&flow));
    for (size_t i = 0; i < flow.n_vertices; i++) {
        if (flow.vertices[i].op->backend)
            NT_TRY(check_cut(arena, model->format, flow.vertices[i].op));
    }
    return check_sources(arena, ws, model, &flow);
}

nt_status nt_model_validate(nt_workspace *ws, const nt_model *model)
{
    nt_arena arena;
    nt_arena_init(&arena, &model->arena.allocator);
    nt_status status = validate(&arena, ws, model);
    nt_arena_clear(&arena);
    return status;
}
