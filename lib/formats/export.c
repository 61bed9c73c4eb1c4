/* Finds what the outputs need, names it, and puts the model together. */
#include "formats/export.h"

#include "base/error.h"
#include "formats/export_builder.h"
#include "formats/onnx_file.h"
#include "formats/pack.h"
#include "lower/expansions.h"

/* A value that is an input, or that the outputs need. */
typedef struct slot {
    const nt_ir_value *value; /* the key */
    const char *name;         /* NULL until the graph has it */
    bool is_needed;
} slot;

typedef struct exporter {
    nt_arena *arena;
    const nt_lowered *lowered;
    const nt_export_spec *spec;
    nt_builder builder;
    nt_name_map slots;
    nt_list *nodes;               /* for each of the spec's vertices, the nt_ir_node that stand for it */
    const nt_lowered_op *culprit; /* the first op that is needed and has no core nodes, or that failed */
} exporter;

static slot *find_slot(const exporter *e, const nt_ir_value *value)
{
    return value ? nt_name_map_get_bytes(&e->slots, &value, sizeof(nt_ir_value *)) : NULL;
}

static nt_status get_slot(exporter *e, const nt_ir_value *value, slot **found)
{
    *found = find_slot(e, value);
    if (*found)
        return NT_OK;
    *found = nt_arena_copy(e->arena, &(slot){ .value = value }, 1, sizeof(slot));
    if (!*found)
        return NT_ERR_MEMORY;
    return nt_name_map_put_bytes(&e->slots, &(*found)->value, sizeof(nt_ir_value *), *found);
}

static const nt_lowered_op *op_at(const exporter *e, size_t index)
{
    const nt_vertex *vertex = e->spec->vertices.items[index];
    return &e->lowered->ops[vertex->index];
}

static bool has_core_nodes(const nt_lowered_op *op)
{
    return op->state == NT_OP_LOWERED || op->state == NT_OP_FOLDED;
}

/* Attention is expanded: the opset lacks some of it, and ONNX Runtime differs in masks and softcap. */
static bool needs_expansion(const nt_ir_node *node)
{
    return nt_expansion_of(node) && strcmp(node->op_name, "Attention") == 0;
}

static nt_status list_offered_nodes(exporter *e, const nt_lowered_op *op, nt_list *nodes)
{
    *nodes = nt_nodes_of_op(e->lowered, op);
    for (size_t n = 0; n < nodes->count; n++) {
        if (needs_expansion(nodes->items[n])) {
            e->culprit = op;
            return nt_fail(NT_ERR_UNSUPPORTED, "only the expansion of Attention can be");
        }
    }
    return NT_OK;
}

static nt_status list_nodes(exporter *e)
{
    nt_ir_graph *graph = e->lowered->graph;
    e->nodes = nt_arena_alloc(e->arena, e->spec->vertices.count, sizeof *e->nodes);
    if (!e->nodes)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < e->spec->vertices.count; i++) {
        const nt_lowered_op *op = op_at(e, i);
        if (e->spec->is_for_backend && has_core_nodes(op)) {
            NT_TRY(list_offered_nodes(e, op, &e->nodes[i]));
            continue;
        }
        for (size_t n = op->first_node; has_core_nodes(op) && n < op->end_node; n++) {
            nt_ir_node *node = graph->nodes.items[n];
            if (needs_expansion(node))
                NT_TRY(nt_expand_node(graph, node, &e->nodes[i]));
            else
                NT_TRY(nt_list_push(&graph->arena, &e->nodes[i], node));
        }
    }
    return NT_OK;
}

/* What is needed */

static nt_status need(exporter *e, const nt_ir_value *value)
{
    if (!value)
        return NT_OK;
    slot *needed = NULL;
    NT_TRY(get_slot(e, value, &needed));
    needed->is_needed = true;
    return NT_OK;
}

static bool is_missing(const exporter *e, const nt_ir_value *value)
{
    const slot *found = find_slot(e, value);
    return found && found->is_needed && !found->name;
}

static bool is_node_needed(const exporter *e, const nt_ir_node *node)
{
    for (size_t i = 0; i < node->n_outputs; i++) {
        if (is_missing(e, node->outputs[i]))
            return true;
    }
    return false;
}

static nt_status trace_nodes(exporter *e, const nt_list *nodes)
{
    for (size_t n = nodes->count; n-- > 0;) {
        const nt_ir_node *node = nodes->items[n];
        size_t count = is_node_needed(e, node) ? node->n_inputs : 0;
        for (size_t i = 0; i < count; i++)
            NT_TRY(need(e, node->inputs[i]));
    }
    return NT_OK;
}

/* The trace goes on past such an op, because an earlier one is often the cause. */
static nt_status trace_refused(exporter *e, const nt_lowered_op *op)
{
    const nt_vertex *vertex = op->vertex;
    for (size_t i = 0; i < vertex->op->n_outputs; i++) {
        if (is_missing(e, nt_edge_value(e->lowered, vertex->writes[i])))
            e->culprit = op;
    }
    for (size_t i = 0; e->culprit == op && i < vertex->n_reads; i++)
        NT_TRY(need(e, nt_edge_value(e->lowered, vertex->reads[i])));
    return NT_OK;
}

static nt_status refuse(const nt_lowered_op *op)
{
    if (op->state == NT_OP_FOREIGN)
        return nt_fail(NT_ERR_UNSUPPORTED, "%s", op->unsupported);
    if (op->state == NT_OP_CONTROL)
        return nt_fail(NT_ERR_UNSUPPORTED, "it holds a nested graph");
    const char *reason = op->host_only ? op->host_only : "only a run can lower it";
    const char *advice = "";
    if (op->needed_data)
        advice = "; that input must be a weight";
    else if (!strstr(reason, "hint"))
        advice = "; a shape hint with fixed sizes can settle it";
    return nt_fail(NT_ERR_UNSUPPORTED, "%s%s", reason, advice);
}

static nt_status trace(exporter *e)
{
    for (size_t i = 0; i < e->spec->inputs.count; i++) {
        const nt_edge *edge = e->spec->inputs.items[i];
        slot *given = NULL;
        NT_TRY(get_slot(e, nt_edge_value(e->lowered, edge), &given));
        if (!given->name)
            given->name = edge->name;
    }
    for (size_t i = 0; i < e->spec->outputs.count; i++)
        NT_TRY(need(e, nt_edge_value(e->lowered, e->spec->outputs.items[i])));
    for (size_t i = e->spec->vertices.count; i-- > 0;) {
        const nt_lowered_op *op = op_at(e, i);
        NT_TRY(has_core_nodes(op) ? trace_nodes(e, &e->nodes[i]) : trace_refused(e, op));
    }
    return e->culprit ? refuse(e->culprit) : NT_OK;
}

/* Nodes */

static nt_status check_dtype(const nt_ir_value *value)
{
    if (value->type.dtype <= NT_FLOAT4E2M1)
        return NT_OK;
    if (nt_dtype_is_container(value->type.dtype))
        return nt_fail(NT_ERR_UNSUPPORTED, "sequences and optionals can't be exported");
    return nt_fail(NT_ERR_UNSUPPORTED, "opset %d has no type %s", NT_EXPORT_OPSET,
                   nt_dtype_name(value->type.dtype));
}

static void unpin(void *value)
{
    nt_ir_value_unpin(value);
}

/* A needed value that no input or earlier node gives is embedded now. */
static nt_status name_of_read(exporter *e, nt_ir_value *value, const char **name)
{
    slot *read = NULL;
    NT_TRY(get_slot(e, value, &read));
    if (!read->name) {
        const nt_view *view = NULL;
        NT_TRY(check_dtype(value));
        NT_TRY(nt_ir_value_pin(value, &view));
        NT_TRY(nt_arena_defer(e->arena, unpin, value));
        read->name = value->name ? value->name : nt_build_name(&e->builder, "constant");
        nt_build_initializer(&e->builder, read->name, view);
    }
    *name = read->name;
    return e->builder.status;
}

/* An omitted output gets a name too, as few operators let one be left out before another. */
static nt_status name_of_write(exporter *e, const nt_ir_node *node, size_t index, const char **name)
{
    const nt_ir_value *value = node->outputs[index];
    bool is_missed = is_missing(e, value);
    *name = is_missed && value->name ? value->name : nt_build_name(&e->builder, node->op_name);
    if (is_missed)
        find_slot(e, value)->name = *name;
    return value ? check_dtype(value) : NT_OK;
}

static nt_status write_node(exporter *e, const nt_ir_node *node)
{
    nt_named_node named = { .node = node,
                            .inputs = nt_arena_alloc(e->arena, node->n_inputs, sizeof(char *)),
                            .outputs = nt_arena_alloc(e->arena, node->n_outputs, sizeof(char *)) };
    if (!named.inputs || !named.outputs)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < node->n_inputs; i++) {
        named.inputs[i] = "";
        if (node->inputs[i])
            NT_TRY(name_of_read(e, node->inputs[i], &named.inputs[i]));
    }
    for (size_t i = 0; i < node->n_outputs; i++)
        NT_TRY(name_of_write(e, node, i, &named.outputs[i]));
    NT_TRY(e->builder.status);
    nt_export_node(&e->builder, &named);
    return e->builder.status;
}

static nt_status write_nodes(exporter *e)
{
    for (size_t i = 0; i < e->spec->vertices.count; i++) {
        e->culprit = op_at(e, i);
        for (size_t n = 0; n < e->nodes[i].count; n++) {
            const nt_ir_node *node = e->nodes[i].items[n];
            if (is_node_needed(e, node))
                NT_TRY(write_node(e, node));
        }
    }
    e->culprit = NULL;
    return NT_OK;
}

/* Inputs and outputs */

static nt_status add_port(exporter *e, const nt_edge *edge, const nt_port *given, nt_list *ports)
{
    const nt_ir_value *value = nt_edge_value(e->lowered, edge);
    if (!nt_type_is_known(&value->type))
        return nt_fail(NT_ERR_UNSUPPORTED, "the type or rank of '%s' is not known; a shape hint can give it",
                       edge->name);
    NT_TRY(check_dtype(value));
    nt_port port = { .name = edge->name };
    if (given)
        port = *given;
    else
        NT_TRY(nt_type_describe(e->arena, e->lowered->graph->dims, &value->type, &port));

    /* The symbols that the library makes up, such as "?1", mean nothing outside it. */
    const char *names[NT_MAX_RANK];
    for (int axis = 0; axis < port.rank; axis++) {
        const char *name = port.dim_names ? port.dim_names[axis] : NULL;
        names[axis] = name && !strchr(name, '?') ? name : NULL;
    }
    port.dim_names = names;
    return nt_onnx_add_value(&e->builder.writer, ports, &port);
}

/* An input of unknown type can't be declared, so it is left out if nothing needs it. */
static nt_status write_inputs(exporter *e, nt_list *ports)
{
    for (size_t i = 0; i < e->spec->inputs.count; i++) {
        const nt_edge *edge = e->spec->inputs.items[i];
        const nt_ir_value *value = nt_edge_value(e->lowered, edge);
        if (nt_type_is_known(&value->type) || find_slot(e, value)->is_needed)
            NT_TRY(add_port(e, edge, e->spec->input_ports ? &e->spec->input_ports[i] : NULL, ports));
    }
    return NT_OK;
}

static nt_status write_outputs(exporter *e, nt_list *ports)
{
    nt_name_map written = { .arena = e->arena };
    for (size_t i = 0; i < e->spec->outputs.count; i++) {
        const nt_edge *edge = e->spec->outputs.items[i];
        const char *name = NULL;
        NT_TRY(add_port(e, edge, e->spec->output_ports ? &e->spec->output_ports[i] : NULL, ports));
        NT_TRY(name_of_read(e, nt_edge_value(e->lowered, edge), &name));
        if (strcmp(name, edge->name) != 0 && !nt_name_map_get(&written, edge->name))
            nt_build_into(&e->builder, (nt_build_spec){ .op = "Identity", NT_NAMES(name) }, &edge->name, 1);
        NT_TRY(e->builder.status);
        NT_TRY(nt_name_map_put(&written, edge->name, edge));
    }
    return NT_OK;
}

/* The model */

static nt_status write_graph(exporter *e, NtOnnx__Graph *graph)
{
    nt_list inputs = { 0 };
    nt_list outputs = { 0 };
    NT_TRY(list_nodes(e));
    NT_TRY(trace(e));
    NT_TRY(write_nodes(e));
    NT_TRY(write_inputs(e, &inputs));
    NT_TRY(write_outputs(e, &outputs));
    graph->name = (char *)(e->spec->name && *e->spec->name ? e->spec->name : "net");
    NT_SET_LIST(graph, input, inputs);
    NT_SET_LIST(graph, output, outputs);
    NT_SET_LIST(graph, node, e->builder.nodes);
    NT_SET_LIST(graph, initializer, e->builder.initializers);
    return NT_OK;
}

static exporter start(nt_arena *arena, const nt_lowered *lowered, const nt_export_spec *spec)
{
    return (exporter){ .arena = arena,
                       .lowered = lowered,
                       .spec = spec,
                       .builder = { .writer = { .arena = arena },
                                    .taken = &lowered->flow.by_name,
                                    .is_for_backend = spec->is_for_backend },
                       .slots = { .arena = arena } };
}

nt_status nt_export_part(nt_arena *arena, const nt_lowered *lowered, const nt_export_spec *spec,
                         const ProtobufCMessage **model)
{
    static const char producer[] = "nettransform";
    nt_list imports = { 0 };
    NtOnnx__Model *message = nt_message_edit(arena, &nt_onnx__model__descriptor, NULL);
    NtOnnx__Graph *graph = nt_message_edit(arena, &nt_onnx__graph__descriptor, NULL);
    NtOnnx__Opset *opset = nt_message_append(arena, &imports, &nt_onnx__opset__descriptor, NULL);
    if (!message || !graph || !opset)
        return NT_ERR_MEMORY;

    exporter e = start(arena, lowered, spec);
    nt_status status = write_graph(&e, graph);
    if (status != NT_OK && e.culprit)
        return nt_error_wrap(status, "%s can't be exported", nt_net_op_label(e.culprit->vertex->op).text);
    NT_TRY(status);

    opset->domain = (char *)"";
    opset->has_version = true;
    opset->version = NT_EXPORT_OPSET;
    message->has_ir_version = true;
    message->ir_version = NT_EXPORT_IR_VERSION;
    message->has_producer_name = true;
    message->producer_name = nt_binary(producer, strlen(producer));
    message->graph = graph;
    NT_SET_LIST(message, opset_import, imports);
    *model = &message->base;
    return NT_OK;
}

static nt_status pack(nt_arena *arena, const ProtobufCMessage *model, nt_string *bytes)
{
    nt_bytes packed;
    NT_TRY(nt_message_pack(arena, model, &packed));
    *bytes = (nt_string){ (const char *)packed.data, packed.size };
    return NT_OK;
}

nt_status nt_export_part_bytes(nt_arena *arena, const nt_lowered *lowered, const nt_export_spec *spec,
                               nt_string *bytes)
{
    nt_arena scratch;
    nt_arena_init(&scratch, &arena->allocator);
    const ProtobufCMessage *model = NULL;
    nt_status status = nt_export_part(&scratch, lowered, spec, &model);
    if (status == NT_OK)
        status = pack(arena, model, bytes);
    nt_arena_clear(&scratch);
    return status;
}

static nt_status list_typed_edges(nt_arena *arena, const nt_lowered *lowered, nt_edge *const *edges,
                                  size_t count, nt_list *list)
{
    for (size_t i = 0; i < count; i++) {
        if (nt_edge_value(lowered, edges[i]))
            NT_TRY(nt_list_push(arena, list, edges[i]));
    }
    return NT_OK;
}

static nt_status try_op(nt_arena *arena, const nt_lowered *lowered, const nt_vertex *vertex)
{
    const nt_lowered_op *op = &lowered->ops[vertex->index];
    if (!has_core_nodes(op))
        return refuse(op);
    nt_export_spec spec = { .vertices = nt_list_of(&vertex, 1) };
    NT_TRY(list_typed_edges(arena, lowered, vertex->reads, vertex->n_reads, &spec.inputs));
    NT_TRY(list_typed_edges(arena, lowered, vertex->writes, vertex->op->n_outputs, &spec.outputs));
    exporter e = start(arena, lowered, &spec);
    return write_graph(&e, &(NtOnnx__Graph){ 0 });
}

nt_status nt_export_check_op(const nt_lowered *lowered, const nt_vertex *vertex)
{
    nt_arena arena;
    nt_arena_init(&arena, &lowered->graph->arena.allocator);
    nt_status status = try_op(&arena, lowered, vertex);
    nt_arena_clear(&arena);
    return status;
}

static nt_status write_file(nt_arena *arena, const nt_lowered *lowered, const nt_settings *settings,
                            const char *path)
{
    const nt_flow *flow = &lowered->flow;
    nt_export_spec spec = { .name = lowered->model->graph.name,
                            .inputs = lowered->inputs,
                            .outputs = flow->outputs };
    for (size_t i = 0; i < flow->n_vertices; i++)
        NT_TRY(nt_list_push(arena, &spec.vertices, &flow->vertices[i]));
    nt_output output = { .path = path };
    NT_TRY(nt_export_part(arena, lowered, &spec, &output.message));
    return nt_onnx_write_files(arena, lowered->model, settings, output);
}

nt_status nt_export_file(const nt_lowered *lowered, const nt_settings *settings, const char *path)
{
    nt_arena arena;
    nt_arena_init(&arena, &lowered->graph->arena.allocator);
    nt_status status = write_file(&arena, lowered, settings, path);
    nt_arena_clear(&arena);
    return status;
}
