/* From the IR to a ModelProto: weights, saved cuts, imports and versions. */
#include "formats/onnx.h"

#include "base/checked.h"
#include "base/error.h"
#include "ir/attr.h"

typedef struct nt_onnx_writer {
    nt_writer *w;
    NtOnnx__Model *message;
    nt_list imports;   /* of NtOnnx__Opset */
    nt_list functions; /* those of the cuts that are written afresh */
    int64_t least_ir_version;
} model_writer;

static void need_ir_version(model_writer *m, int64_t version)
{
    if (m->least_ir_version < version)
        m->least_ir_version = version;
}

/* Imports */

static bool op_uses_domain(const nt_net_op *op, const char *domain)
{
    bool uses = !op->backend && nt_domain_equal(op->domain, domain);
    for (size_t i = 0; !uses && i < op->n_body; i++)
        uses = op_uses_domain(op->body[i], domain);
    size_t position = 0;
    for (const nt_attr *attr; !uses && (attr = nt_next_graphs(op, &position));) {
        for (size_t i = 0; !uses && i < attr->count; i++)
            uses = nt_onnx_graph_uses_domain(attr->graphs[i], domain);
    }
    return uses;
}

bool nt_onnx_graph_uses_domain(const nt_net_graph *graph, const char *domain)
{
    for (size_t i = 0; i < graph->ops.count; i++) {
        if (op_uses_domain(graph->ops.items[i], domain))
            return true;
    }
    return false;
}

/* Does nothing if the domain is imported. */
static nt_status import(model_writer *m, const char *domain, int64_t version)
{
    for (size_t i = 0; i < m->imports.count; i++) {
        const NtOnnx__Opset *opset = m->imports.items[i];
        if (nt_domain_equal(opset->domain, domain))
            return NT_OK;
    }
    NtOnnx__Opset *opset = nt_message_append(m->w->arena, &m->imports, &nt_onnx__opset__descriptor, NULL);
    if (!opset)
        return NT_ERR_MEMORY;
    opset->domain = (char *)(domain ? domain : "");
    opset->has_version = true;
    opset->version = version;
    return NT_OK;
}

/* ONNX wants an import for each domain, and a caller who builds a net may not have given one. */
static nt_status import_for_new_ops(model_writer *m, nt_list ops)
{
    for (size_t i = 0; i < ops.count; i++) {
        const nt_net_op *op = ops.items[i];
        if (op->backend)
            NT_TRY(import_for_new_ops(m, nt_list_of(op->body, op->n_body)));
        else if (!op->detail->file)
            NT_TRY(import(m, op->domain, 1));
    }
    return NT_OK;
}

static bool is_as_imported(const NtOnnx__Opset *imported, const nt_opset *opset)
{
    return nt_domain_equal(imported->domain, opset->domain) && imported->version == opset->version;
}

/* The model's opsets are the file's in their order, less the import for cuts, with any changes made since. */
static nt_status write_imports(model_writer *m)
{
    nt_writer *w = m->w;
    const nt_list *opsets = &w->model->opsets;
    size_t next = 0;
    for (size_t i = 0; i < m->message->n_opset_import; i++) {
        const NtOnnx__Opset *imported = m->message->opset_import[i];
        const nt_opset *opset = next < opsets->count ? opsets->items[next] : NULL;
        if (opset && nt_domain_equal(imported->domain, opset->domain)) {
            NT_TRY(is_as_imported(imported, opset) ? nt_list_push(w->arena, &m->imports, imported)
                                                   : import(m, opset->domain, opset->version));
            next++;
        } else if (w->cuts.count > 0 && nt_domain_equal(imported->domain, NT_ONNX_CUT_DOMAIN)) {
            NT_TRY(nt_list_push(w->arena, &m->imports, imported));
        }
    }
    for (; next < opsets->count; next++) {
        const nt_opset *opset = opsets->items[next];
        NT_TRY(import(m, opset->domain, opset->version));
    }
    NT_TRY(import_for_new_ops(m, w->model->graph.ops));
    return w->cuts.count > 0 ? import(m, NT_ONNX_CUT_DOMAIN, 1) : NT_OK;
}

/* Nodes and cuts */

static nt_status write_node(model_writer *m, const nt_net_op *op, nt_list *nodes)
{
    NtOnnx__Node *node;
    NT_TRY(nt_onnx_write_node(m->w, op, &node));
    const NtOnnx__Node *original = op->detail->file;
    if (node->n_metadata_props > (original ? original->n_metadata_props : 0))
        need_ir_version(m, NT_IR_WITH_NODE_METADATA);
    return nt_list_push(m->w->arena, nodes, node);
}

static nt_status write_function(model_writer *m, const nt_net_op *op, const NtOnnx__Node *call)
{
    static const char *const attributes[] = { NT_CUT_BACKEND };
    nt_list nodes = { 0 };
    nt_list imports = { 0 };
    for (size_t i = 0; i < op->n_body; i++)
        NT_TRY(write_node(m, op->body[i], &nodes));
    for (size_t i = 0; i < m->imports.count; i++) {
        const NtOnnx__Opset *opset = m->imports.items[i];
        if (op_uses_domain(op, opset->domain))
            NT_TRY(nt_list_push(m->w->arena, &imports, opset));
    }
    NtOnnx__Function *function =
        nt_message_append(m->w->arena, &m->functions, &nt_onnx__function__descriptor, NULL);
    if (!function)
        return NT_ERR_MEMORY;
    function->name = call->op_type;
    function->domain = call->domain;
    NT_SET_LIST(function, input, nt_list_of(call->input, call->n_input));
    NT_SET_LIST(function, output, nt_list_of(call->output, call->n_output));
    NT_SET_LIST(function, attribute, nt_list_of(attributes, NT_COUNT_OF(attributes)));
    NT_SET_LIST(function, node, nodes);
    NT_SET_LIST(function, opset_import, imports);
    return NT_OK;
}

static nt_status write_cut(model_writer *m, const nt_net_op *op, nt_list *nodes)
{
    nt_writer *w = m->w;
    if (w->keeps_cuts)
        return nt_list_push(w->arena, nodes, op->detail->file);

    nt_list attributes = { 0 };
    nt_list metadata = { 0 };
    nt_attr backend = nt_attr_string(NT_CUT_BACKEND, op->backend);
    NT_TRY(nt_onnx_add_attribute(w, &attributes, &backend));
    NT_TRY(nt_onnx_add_count(w, &metadata, NT_MARKER_WEIGHTS, (int64_t)op->detail->n_weights));
    need_ir_version(m, NT_IR_WITH_NODE_METADATA);

    char *type = nt_arena_printf(w->arena, NT_ONNX_CUT_PREFIX "%zu", m->functions.count);
    NtOnnx__Node *call = nt_message_append(w->arena, nodes, &nt_onnx__node__descriptor, NULL);
    if (!type || !call)
        return NT_ERR_MEMORY;
    call->op_type = type;
    call->domain = (char *)NT_ONNX_CUT_DOMAIN;
    call->name = (char *)op->name;
    NT_SET_LIST(call, input, nt_list_of(op->inputs, op->n_inputs));
    NT_SET_LIST(call, output, nt_list_of(op->outputs, op->n_outputs));
    NT_SET_LIST(call, attribute, attributes);
    NT_SET_LIST(call, metadata_props, metadata);
    return write_function(m, op, call);
}

static bool is_cut_function(const void *item)
{
    const NtOnnx__Function *function = item;
    return nt_onnx_names_cut(function->domain, function->name);
}

nt_status nt_onnx_write_nodes(nt_writer *w, const nt_net_graph *graph, nt_list *nodes)
{
    for (size_t i = 0; i < graph->ops.count; i++) {
        const nt_net_op *op = graph->ops.items[i];
        NT_TRY(op->backend ? write_cut(w->onnx, op, nodes) : write_node(w->onnx, op, nodes));
    }
    return NT_OK;
}

static nt_status write_nodes(model_writer *m)
{
    nt_list nodes = { 0 };
    m->w->onnx = m;
    nt_status status = nt_onnx_write_nodes(m->w, &m->w->model->graph, &nodes);
    m->w->onnx = NULL;
    NT_TRY(status);
    NT_SET_LIST(m->message->graph, node, nodes);
    if (m->w->keeps_cuts)
        return NT_OK;

    nt_list functions = nt_list_of(m->message->functions, m->message->n_functions);
    NT_TRY(nt_replace_entries(m->w->arena, functions, is_cut_function, &m->functions, &functions));
    NT_SET_LIST(m->message, functions, functions);
    return NT_OK;
}

/* Weights */

typedef struct weight_writer {
    model_writer *m;
    nt_name_map loaded; /* of nt_named_tensor */
    nt_name_map inputs;
    nt_name_map stored; /* the names that have been written */
    nt_list dense;
    nt_list sparse;
} weight_writer;

static int64_t first_ir_version_with(nt_dtype dtype)
{
    static const struct {
        nt_dtype first_dtype;
        int64_t version;
    } additions[] = {
        { NT_UINT2, 13 }, { NT_FLOAT8E8M0, 12 },  { NT_FLOAT4E2M1, 11 },
        { NT_UINT4, 10 }, { NT_FLOAT8E4M3FN, 9 }, { NT_BFLOAT16, 4 },
    };
    for (size_t i = 0; i < NT_COUNT_OF(additions); i++) {
        if (dtype >= additions[i].first_dtype)
            return additions[i].version;
    }
    return 0;
}

/* `old` is the initializer that it replaces, or NULL. */
static nt_status add_weight(weight_writer *ww, const nt_named_tensor *weight, const NtOnnx__Tensor *old)
{
    nt_arena *arena = ww->m->w->arena;
    const nt_view *view = &weight->tensor->view;
    if (view->quantization)
        return nt_fail(NT_ERR_UNSUPPORTED,
                       "weight '%s' has a scale and zero point, which an ONNX tensor can't hold",
                       weight->name);
    NtOnnx__Tensor *message;
    NT_TRY(nt_onnx_write_tensor(arena, view, weight->name, &message));
    if (old) {
        message->has_doc_string = old->has_doc_string;
        message->doc_string = old->doc_string;
        NT_SET_LIST(message, metadata_props, nt_list_of(old->metadata_props, old->n_metadata_props));
    }
    if (!nt_name_map_get(&ww->inputs, weight->name))
        need_ir_version(ww->m, NT_IR_WITH_HIDDEN_INITIALIZERS);
    need_ir_version(ww->m, first_ir_version_with(view->dtype));
    NT_TRY(nt_name_map_put(&ww->stored, weight->name, message));
    return nt_list_push(arena, &ww->dense, message);
}

/* Keeps `original` in `kept`, replaces it, or drops it, as the workspace has it. */
static nt_status update_weight(weight_writer *ww, const NtOnnx__Tensor *named, const void *original,
                               nt_list *kept)
{
    nt_named_tensor current = { .name = named->name };
    NT_TRY(nt_writer_find_tensor(ww->m->w, current.name, &current.tensor));
    if (!nt_is_as_loaded(nt_name_map_get(&ww->loaded, current.name), current.tensor))
        return current.tensor ? add_weight(ww, &current, named) : NT_OK;
    NT_TRY(nt_name_map_put(&ww->stored, current.name, original));
    return nt_list_push(ww->m->w->arena, kept, original);
}

/* What the net reads from nowhere becomes an input if it is hinted. It must not be a weight that was lost. */
static nt_status declare_other_reads(weight_writer *ww)
{
    nt_writer *w = ww->m->w;
    NtOnnx__Graph *graph = ww->m->message->graph;
    nt_list inputs = { (void **)graph->input, graph->n_input }; /* nt_onnx_start_graph grew it as a list */
    for (size_t i = 0; i < w->free_names.count; i++) {
        const nt_free_name *read = w->free_names.items[i];
        if (nt_name_map_get(&ww->stored, read->name) || nt_name_map_get(&ww->inputs, read->name))
            continue;
        const nt_port *hint = nt_name_map_get(&w->hints, read->name);
        if (hint)
            NT_TRY(nt_onnx_add_value(w, &inputs, hint));
        else if (nt_name_map_get(&ww->loaded, read->name) || read->is_new)
            return nt_fail(NT_ERR_NOT_FOUND,
                           "the net reads '%s', which is neither an input nor in the workspace", read->name);
    }
    NT_SET_LIST(graph, input, inputs);
    return NT_OK;
}

static nt_status write_weights(model_writer *m)
{
    nt_writer *w = m->w;
    NtOnnx__Graph *graph = m->message->graph;
    weight_writer ww = { .m = m, .stored = { .arena = w->arena } };
    NT_TRY(nt_writer_index_tensors(w, &w->model->graph.initializers, &ww.loaded));
    NT_TRY(nt_writer_index_ports(w, &w->model->graph.inputs, &ww.inputs));
    for (size_t i = 0; i < graph->n_initializer; i++)
        NT_TRY(update_weight(&ww, graph->initializer[i], graph->initializer[i], &ww.dense));
    for (size_t i = 0; i < graph->n_sparse_initializer; i++)
        NT_TRY(update_weight(&ww, graph->sparse_initializer[i]->values, graph->sparse_initializer[i],
                             &ww.sparse));

    nt_list added = { 0 };
    NT_TRY(nt_writer_new_weights(w, &ww.stored, &added));
    for (size_t i = 0; i < added.count; i++)
        NT_TRY(add_weight(&ww, added.items[i], NULL));
    NT_SET_LIST(graph, initializer, ww.dense);
    NT_SET_LIST(graph, sparse_initializer, ww.sparse);
    return declare_other_reads(&ww);
}

/* The model */

static bool is_marker(const void *item)
{
    const NtOnnx__Entry *entry = item;
    return nt_is_model_marker(entry->key);
}

static nt_status write_markers(model_writer *m)
{
    nt_list ours = { 0 };
    for (size_t i = 0; i < m->w->markers.count; i++) {
        const nt_marker *marker = m->w->markers.items[i];
        NT_TRY(nt_onnx_add_entry(m->w, &ours, marker->key, marker->value));
    }
    nt_list entries = nt_list_of(m->message->metadata_props, m->message->n_metadata_props);
    NT_TRY(nt_replace_entries(m->w->arena, entries, is_marker, &ours, &entries));
    NT_SET_LIST(m->message, metadata_props, entries);
    return NT_OK;
}

/* The IR that came out with the opset, but none older than a cut needs. */
static int64_t ir_version_for_opset(int64_t opset)
{
    if (opset >= 25)
        return 13;
    if (opset >= 23)
        return opset - 12;
    return NT_IR_WITH_NODE_METADATA;
}

static void describe_new_model(model_writer *m)
{
    m->message->has_ir_version = true;
    m->message->has_producer_name = true;
    m->message->producer_name = nt_binary(NT_ONNX_CUT_DOMAIN, strlen(NT_ONNX_CUT_DOMAIN));
    need_ir_version(m, ir_version_for_opset(nt_model_opset(m->w->model, NULL)));
}

static void set_versions(model_writer *m)
{
    NtOnnx__Model *message = m->message;
    const NtOnnx__Opset *only = m->imports.count == 1 ? m->imports.items[0] : NULL;
    if (message->n_opset_import == 0 && !(only && only->version == 1))
        need_ir_version(m, NT_IR_WITH_OPSETS);
    if (message->ir_version < m->least_ir_version && m->least_ir_version > 0)
        message->ir_version = m->least_ir_version;
    if (message->n_opset_import > 0 || message->ir_version >= NT_IR_WITH_OPSETS)
        NT_SET_LIST(message, opset_import, m->imports);
}

nt_status nt_onnx_write(nt_writer *w, const ProtobufCMessage **message)
{
    model_writer m = { .w = w,
                       .message = nt_message_edit(w->arena, &nt_onnx__model__descriptor, w->file->message) };
    if (!m.message)
        return NT_ERR_MEMORY;
    if (!w->file->message)
        describe_new_model(&m);
    NT_TRY(nt_onnx_start_graph(w, &w->model->graph, &m.message->graph));
    NT_TRY(write_imports(&m));
    NT_TRY(write_nodes(&m));
    NT_TRY(write_weights(&m));
    NT_TRY(write_markers(&m));
    set_versions(&m);
    *message = &m.message->base;
    return NT_OK;
}
