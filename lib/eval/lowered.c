#include "eval/lowered.h"

#include "base/error.h"
#include "base/progress.h"
#include "eval/bind.h"
#include "eval/control.h"
#include "eval/custom_ops.h"
#include "eval/fold.h"
#include "eval/limits.h"
#include "ir/free_names.h"
#include "ir/workspace.h"
#include "lower/expansions.h"

static const char *const holds_no_numbers =
    "it reads or writes strings, a sequence or an optional, which backends can't";

static nt_status keep_text(const char **kept, const char *text)
{
    *kept = text;
    return text ? NT_OK : NT_ERR_MEMORY;
}

static const nt_edge *find_untyped_read(const nt_lowered *lowered, const nt_vertex *vertex)
{
    for (size_t i = 0; i < vertex->n_reads; i++) {
        const nt_edge *edge = vertex->reads[i];
        if (edge && !nt_type_is_known(&nt_edge_value(lowered, edge)->type))
            return edge;
    }
    return NULL;
}

static nt_ir_value **values_of(const nt_lowered *lowered, nt_edge *const *edges, size_t count)
{
    nt_ir_value **values = nt_arena_alloc(&lowered->graph->arena, count, sizeof(nt_ir_value *));
    for (size_t i = 0; values && i < count; i++)
        values[i] = nt_edge_value(lowered, edges[i]);
    return values;
}

static size_t without_trailing_omitted(nt_ir_value *const *values, size_t count)
{
    while (count > 0 && !values[count - 1])
        count--;
    return count;
}

static const char *foreign_name(const nt_lowered *lowered, const nt_net_op *op)
{
    const char *own = lowered->model->format == NT_FORMAT_ONNX ? "ai.onnx" : "caffe2";
    return nt_arena_printf(&lowered->graph->arena, "%s::%s", op->domain && *op->domain ? op->domain : own,
                           op->type);
}

/* Its outputs have values. What nested graphs capture follows the op's own inputs. */
static nt_status add_foreign_node(nt_lowered *lowered, nt_lowered_op *result)
{
    nt_ir_graph *graph = lowered->graph;
    const nt_vertex *vertex = result->vertex;
    const nt_net_op *op = vertex->op;
    nt_ir_node *node = nt_arena_alloc(&graph->arena, 1, sizeof *node);
    if (!node)
        return NT_ERR_MEMORY;
    *node = (nt_ir_node){ .op_name = foreign_name(lowered, op),
                          .inputs = values_of(lowered, vertex->reads, vertex->n_reads),
                          .outputs = values_of(lowered, vertex->writes, op->n_outputs),
                          .attrs = op->attrs,
                          .n_attrs = op->n_attrs,
                          .source = op,
                          .control = result->control };
    if (!node->op_name || !node->inputs || !node->outputs)
        return NT_ERR_MEMORY;
    node->n_inputs = without_trailing_omitted(node->inputs, vertex->n_reads);
    node->n_outputs = without_trailing_omitted(node->outputs, op->n_outputs);
    for (size_t i = 0; i < node->n_outputs; i++) {
        if (!node->outputs[i])
            continue;
        node->outputs[i]->producer = node;
        result->is_sized_late |= !nt_is_sized_by_inputs(lowered, vertex->writes[i]);
    }
    result->first_node = graph->nodes.count;
    if (nt_node_is_interpreted(node))
        result->host_only = holds_no_numbers;
    return nt_list_push(&graph->arena, &graph->nodes, node);
}

/* The message says why it can't be lowered. */
static nt_status keep_foreign(nt_lowered *lowered, nt_lowered_op *result)
{
    const nt_vertex *vertex = result->vertex;
    result->state = NT_OP_FOREIGN;
    NT_TRY(keep_text(&result->unsupported, nt_arena_strdup(&lowered->graph->arena, nt_last_error())));
    if (nt_next_graphs(vertex->op, &(size_t){ 0 }))
        result->host_only = "it holds a nested graph, which backends can't read";
    for (size_t i = 0; i < vertex->op->n_outputs; i++) {
        if (vertex->writes[i])
            NT_TRY(nt_bind_foreign_output(lowered, vertex->writes[i]));
    }
    return add_foreign_node(lowered, result);
}

static nt_status defer(nt_lowered *lowered, nt_lowered_op *result)
{
    const nt_vertex *vertex = result->vertex;
    result->state = NT_OP_DEFERRED;
    result->first_node = lowered->graph->nodes.count;
    for (size_t i = 0; i < vertex->op->n_outputs; i++) {
        if (vertex->writes[i])
            NT_TRY(nt_bind_unknown(lowered, vertex->writes[i]));
    }
    return NT_OK;
}

/* Whether any node from `first` on has a result of unknown rank, which its kernel would need. */
static bool loses_rank(const nt_ir_graph *graph, size_t first)
{
    for (size_t n = first; n < graph->nodes.count; n++) {
        const nt_ir_node *node = graph->nodes.items[n];
        for (size_t i = 0; !(node->op->flags & NT_OP_SIZES_ITSELF) && i < node->n_outputs; i++) {
            const nt_ir_value *output = node->outputs[i];
            if (output && output->type.dtype != NT_UNDEFINED && output->type.rank == NT_UNKNOWN)
                return true;
        }
    }
    return false;
}

static bool is_shaped_by_data(const nt_ir_graph *graph, size_t first)
{
    for (size_t n = first; n < graph->nodes.count; n++) {
        const nt_ir_node *node = graph->nodes.items[n];
        for (size_t i = 0; i < node->n_inputs; i++) {
            if (nt_is_shape_operand(node, i) && !node->inputs[i]->follows_shapes)
                return true;
        }
    }
    return false;
}

static nt_status accept(nt_lowered *lowered, nt_lowered_op *result, nt_ir_value *const *outputs)
{
    const nt_vertex *vertex = result->vertex;
    result->state = outputs[0]->is_constant ? NT_OP_FOLDED : NT_OP_LOWERED;
    result->is_shaped_by_data = is_shaped_by_data(lowered->graph, result->first_node);
    if (result->is_shaped_by_data)
        result->host_only = "the shape of its output depends on the data of each run";
    for (size_t n = result->first_node; n < lowered->graph->nodes.count; n++)
        result->is_interpreted |= nt_node_is_interpreted(lowered->graph->nodes.items[n]);
    if (result->is_interpreted)
        result->host_only = holds_no_numbers;
    for (size_t i = 0; i < vertex->op->n_outputs; i++) {
        const nt_edge *edge = vertex->writes[i];
        if (!edge || !outputs[i])
            continue;
        lowered->values[edge->index] = outputs[i];
        if (!outputs[i]->name)
            outputs[i]->name = edge->name;
        NT_TRY(nt_check_result_hint(lowered, edge));
    }
    return NT_OK;
}

static nt_status lower_typed(nt_lowered *lowered, nt_lowered_op *result)
{
    const nt_model *model = lowered->model;
    const nt_vertex *vertex = result->vertex;
    const nt_net_op *op = vertex->op;
    nt_ir_value **inputs = values_of(lowered, vertex->reads, op->n_inputs);
    bool *is_read = nt_arena_alloc(&lowered->graph->arena, op->n_outputs, sizeof *is_read);
    if (!inputs || !is_read)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < op->n_outputs; i++)
        is_read[i] = nt_edge_is_read(vertex->writes[i]);

    nt_lower l = { .graph = lowered->graph,
                   .op = op,
                   .opset = nt_model_opset(model, op->domain),
                   .inputs = inputs,
                   .is_read = is_read };
    lowered->graph->needs_sizes = false;
    const nt_registered_op *custom = nt_custom_op_find(lowered->ctx, model->format, op);
    nt_status status = custom ? nt_lower_custom(&l, custom) : nt_lower_op(&l, model->format);
    if (status == NT_ERR_UNSUPPORTED && lowered->graph->needs_sizes) {
        result->needed_data = l.needed_data;
        NT_TRY(keep_text(&result->host_only, nt_arena_strdup(&lowered->graph->arena, nt_last_error())));
        return defer(lowered, result);
    }
    if (status != NT_ERR_MEMORY && !custom && loses_rank(lowered->graph, result->first_node)) {
        result->host_only = "the rank of its output is not known before a run";
        return defer(lowered, result);
    }
    if (status == NT_ERR_UNSUPPORTED)
        return keep_foreign(lowered, result);
    NT_TRY(status);
    NT_TRY(nt_check_limits(lowered->ctx, lowered->graph, result->first_node));
    return accept(lowered, result, l.outputs);
}

static bool can_offer_body(const nt_body *body)
{
    bool can = body->lowered || !body->graph;
    for (size_t i = 0; can && body->lowered && i < body->lowered->flow.n_vertices; i++)
        can = !body->lowered->ops[i].host_only;
    return can;
}

static nt_status lower_control(nt_lowered *lowered, nt_lowered_op *result)
{
    nt_status status = nt_lower_control(lowered, result);
    if (status != NT_OK)
        return status == NT_ERR_UNSUPPORTED ? keep_foreign(lowered, result) : status;
    result->state = NT_OP_CONTROL;
    const nt_body *bodies = result->control->bodies;
    if (lowered->model->format == NT_FORMAT_CAFFE2)
        result->host_only = "Caffe2's control flow runs on the host";
    else if (!can_offer_body(&bodies[0]) || !can_offer_body(&bodies[1]) ||
             find_untyped_read(lowered, result->vertex))
        result->host_only = "its body needs the host";
    return add_foreign_node(lowered, result);
}

static nt_status bind_arguments(const nt_lowered *lowered, const nt_vertex *call, nt_lowered *body)
{
    for (size_t i = 0; i < call->n_reads; i++) {
        const nt_edge *edge =
            call->reads[i] ? nt_name_map_get(&body->flow.by_name, call->reads[i]->name) : NULL;
        if (edge)
            body->values[edge->index] = nt_edge_value(lowered, call->reads[i]);
    }
    for (size_t i = 0; i < body->flow.edges.count; i++) {
        const nt_edge *edge = body->flow.edges.items[i];
        if (!edge->writer && !nt_edge_value(body, edge))
            return nt_fail(NT_ERR_GRAPH, "its function uses '%s', which is undefined", edge->name);
    }
    return NT_OK;
}

/* The function's ops are lowered only for the types of their results. */
static nt_status lower_call(nt_lowered *lowered, nt_lowered_op *result)
{
    const nt_vertex *vertex = result->vertex;
    nt_lowered *body = NULL;
    NT_TRY(nt_lowered_begin_body(lowered, vertex->op->detail->instance, &body));
    NT_TRY(bind_arguments(lowered, vertex, body));
    NT_TRY(nt_lowered_walk(body));
    result->state = NT_OP_CALL;
    if (find_untyped_read(lowered, vertex) || nt_next_graphs(vertex->op, &(size_t){ 0 }))
        result->host_only = "it has an input of unknown type, or is passed a graph";
    for (size_t i = 0; i < vertex->op->n_outputs; i++) {
        const nt_edge *edge = vertex->writes[i];
        if (!edge)
            continue;
        NT_TRY(nt_bind_unknown(lowered, edge));
        nt_edge_value(lowered, edge)->type =
            nt_edge_value(body, nt_name_map_get(&body->flow.by_name, edge->name))->type;
    }
    return add_foreign_node(lowered, result);
}

static nt_status lower_vertex(nt_lowered *lowered, nt_lowered_op *result)
{
    if (result->vertex->op->detail->instance)
        return lower_call(lowered, result);
    if (nt_is_control(result->vertex->op, lowered->model->format))
        return lower_control(lowered, result);
    const nt_edge *untyped = find_untyped_read(lowered, result->vertex);
    if (!untyped)
        return lower_typed(lowered, result);

    NT_TRY(keep_text(
        &result->host_only,
        nt_arena_printf(&lowered->graph->arena,
                        "the type or rank of '%s' is not known before a run; a shape hint can give it",
                        untyped->name)));
    if (nt_custom_op_find(lowered->ctx, lowered->model->format, result->vertex->op))
        return defer(lowered, result);
    nt_status status =
        nt_lowering_of(result->vertex->op, lowered->model->format, &(const nt_lowering *){ 0 });
    return status == NT_OK ? defer(lowered, result) : keep_foreign(lowered, result);
}

nt_status nt_lowered_walk(nt_lowered *lowered)
{
    for (size_t i = 0; i < lowered->flow.n_vertices; i++) {
        if (lowered->depth == 0)
            NT_TRY(nt_progress_report("lower", i, lowered->flow.n_vertices));
        nt_lowered_op *result = &lowered->ops[i];
        result->vertex = &lowered->flow.vertices[i];
        result->first_node = lowered->graph->nodes.count;
        nt_status status = lower_vertex(lowered, result);
        if (status != NT_OK)
            return nt_error_wrap(status, "%s", nt_net_op_label(result->vertex->op).text);
        result->end_node = lowered->graph->nodes.count;
    }
    return NT_OK;
}

static nt_status begin(const nt_model *model, nt_lowered **lowered)
{
    nt_ir_graph *graph = NULL;
    NT_TRY(nt_ir_graph_create(&model->arena.allocator, nt_eval_fold, &graph));
    *lowered = nt_arena_alloc(&graph->arena, 1, sizeof **lowered);
    if (!*lowered) {
        nt_ir_graph_destroy(graph);
        return NT_ERR_MEMORY;
    }
    **lowered = (nt_lowered){ .model = model, .graph = graph, .declared = { .arena = &graph->arena } };
    return NT_OK;
}

static nt_status finish(nt_status status, nt_lowered **lowered)
{
    if (status != NT_OK) {
        nt_lowered_destroy(*lowered);
        *lowered = NULL;
    }
    return status;
}

/* Once the flow has all of its edges. */
static nt_status allocate_tables(nt_lowered *lowered)
{
    nt_arena *arena = &lowered->graph->arena;
    lowered->ops = nt_arena_alloc(arena, lowered->flow.n_vertices, sizeof *lowered->ops);
    lowered->values = nt_arena_alloc(arena, lowered->flow.edges.count, sizeof(nt_ir_value *));
    return lowered->ops && lowered->values ? NT_OK : NT_ERR_MEMORY;
}

static nt_status note_declared(nt_lowered *lowered, const nt_list *ports)
{
    for (size_t i = 0; i < ports->count; i++) {
        const nt_net_port *port = ports->items[i];
        if (port->port.dtype != NT_UNDEFINED || port->port.rank != NT_UNKNOWN)
            NT_TRY(nt_name_map_put(&lowered->declared, port->value, &port->port));
    }
    return NT_OK;
}

static nt_status lower_model(nt_lowered *lowered, nt_workspace *ws)
{
    const nt_net_graph *net = &lowered->model->graph;
    NT_TRY(nt_flow_of_model(&lowered->graph->arena, lowered->model, &lowered->flow));
    for (size_t i = 0; i < net->inputs.count; i++) {
        const nt_net_port *input = net->inputs.items[i];
        NT_TRY(nt_flow_edge(&lowered->flow, input->value, &(nt_edge *){ 0 }));
    }
    NT_TRY(allocate_tables(lowered));
    NT_TRY(note_declared(lowered, &net->declared));
    NT_TRY(note_declared(lowered, &net->outputs));
    NT_TRY(note_declared(lowered, &net->inputs));
    NT_TRY(nt_bind_sources(lowered, ws));
    return nt_lowered_walk(lowered);
}

nt_status nt_lower_model(nt_workspace *ws, const nt_model *model, nt_lowered **lowered)
{
    NT_TRY(begin(model, lowered));
    (*lowered)->ctx = nt_workspace_context(ws);
    return finish(lower_model(*lowered, ws), lowered);
}

nt_status nt_lowered_begin_body(const nt_lowered *outer, const nt_net_graph *graph, nt_lowered **body)
{
    nt_arena *arena = &outer->graph->arena;
    nt_lowered start = { .model = outer->model,
                         .ctx = outer->ctx,
                         .graph = outer->graph,
                         .declared = { .arena = arena },
                         .depth = outer->depth + 1 };
    *body = nt_arena_copy(arena, &start, 1, sizeof start);
    if (!*body)
        return NT_ERR_MEMORY;
    NT_TRY(nt_flow_of_graph(arena, outer->model->format, graph, &(*body)->flow));
    NT_TRY(allocate_tables(*body));
    NT_TRY(note_declared(*body, &graph->declared));
    return note_declared(*body, &graph->outputs);
}

/* What is not an input of the part is a constant of the whole. */
static nt_status borrow_constants(nt_lowered *part, const nt_lowered *whole)
{
    for (size_t i = 0; i < part->flow.edges.count; i++) {
        const nt_edge *edge = part->flow.edges.items[i];
        if (edge->writer || nt_edge_value(part, edge))
            continue;
        NT_TRY(nt_bind_unknown(part, edge));
        nt_ir_value *origin = nt_edge_value(whole, nt_name_map_get(&whole->flow.by_name, edge->name));
        nt_ir_value_stand_for(nt_edge_value(part, edge), origin);
    }
    return NT_OK;
}

static nt_status lower_part(nt_lowered *part, const nt_lowered *whole, const nt_list *ops,
                            const nt_list *inputs, const nt_part_input *given, const nt_list *outputs)
{
    nt_arena *arena = &part->graph->arena;
    nt_list names = { 0 };
    for (size_t i = 0; i < outputs->count; i++)
        NT_TRY(nt_list_push(arena, &names, ((const nt_edge *)outputs->items[i])->name));
    NT_TRY(nt_flow_build(arena, part->model->format, ops, &names, &part->flow));
    NT_TRY(allocate_tables(part));
    for (size_t i = 0; i < inputs->count; i++) {
        const nt_edge *edge = nt_name_map_get(&part->flow.by_name, ((const nt_edge *)inputs->items[i])->name);
        NT_TRY(nt_bind_port(part, edge, &given[i].type));
        if (given[i].data)
            NT_TRY(nt_ir_value_copy_constant(nt_edge_value(part, edge), given[i].data));
        NT_TRY(nt_list_push(arena, &part->inputs, edge));
    }
    NT_TRY(borrow_constants(part, whole));
    return nt_lowered_walk(part);
}

nt_status nt_lower_part(const nt_lowered *whole, const nt_list *ops, const nt_list *inputs,
                        const nt_part_input *given, const nt_list *outputs, nt_lowered **part)
{
    NT_TRY(begin(whole->model, part));
    (*part)->ctx = whole->ctx;
    return finish(lower_part(*part, whole, ops, inputs, given, outputs), part);
}

nt_list nt_nodes_of_op(const nt_lowered *lowered, const nt_lowered_op *op)
{
    if (op->expansion.count > 0 || op->end_node == op->first_node)
        return op->expansion;
    return (nt_list){ lowered->graph->nodes.items + op->first_node, op->end_node - op->first_node };
}

bool nt_can_expand_op(const nt_lowered *lowered, const nt_lowered_op *op)
{
    nt_list nodes = nt_nodes_of_op(lowered, op);
    for (size_t i = 0; i < nodes.count; i++) {
        if (nt_expansion_of(nodes.items[i]))
            return true;
    }
    return false;
}

nt_status nt_expand_op(const nt_lowered *lowered, nt_lowered_op *op)
{
    nt_ir_graph *graph = lowered->graph;
    nt_list expanded = { 0 };
    for (size_t i = 0; i < nt_nodes_of_op(lowered, op).count; i++) {
        const nt_ir_node *node =
            nt_nodes_of_op(lowered, op).items[i]; /* the graph's list may move as it grows */
        NT_TRY(nt_expansion_of(node) ? nt_expand_node(graph, node, &expanded)
                                     : nt_list_push(&graph->arena, &expanded, node));
    }
    op->expansion = expanded;
    return NT_OK;
}

void nt_lowered_destroy(nt_lowered *lowered)
{
    if (lowered)
        nt_ir_graph_destroy(lowered->graph);
}
