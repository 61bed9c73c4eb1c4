/* From a ModelProto to the IR. */
#include "formats/onnx.h"

#include "base/checked.h"
#include "base/error.h"
#include "base/progress.h"
#include "ir/attr.h"

static nt_status read_graph(nt_reader *r, const NtOnnx__Graph *message, nt_net_graph *graph);

static nt_status read_shape(nt_reader *r, const NtOnnx__Shape *shape, nt_port *port)
{
    int64_t *dims = nt_arena_alloc(r->arena, shape->n_dim, sizeof *dims);
    const char **names = nt_arena_alloc(r->arena, shape->n_dim, sizeof *names);
    if (!dims || !names)
        return NT_ERR_MEMORY;
    for (size_t axis = 0; axis < shape->n_dim; axis++) {
        const NtOnnx__Dim *dim = shape->dim[axis];
        dims[axis] = NT_UNKNOWN;
        if (dim->size_case == NT_ONNX__DIM__SIZE_DIM_VALUE && dim->dim_value >= 0)
            dims[axis] = dim->dim_value;
        if (dim->size_case == NT_ONNX__DIM__SIZE_DIM_PARAM && *dim->dim_param)
            names[axis] = dim->dim_param;
    }
    port->rank = (int)shape->n_dim;
    port->dims = dims;
    port->dim_names = names;
    return NT_OK;
}

static nt_status read_type(nt_reader *r, const NtOnnx__Type *type, nt_port *port);

static nt_status read_container(nt_reader *r, nt_dtype dtype, const NtOnnx__Type *item_type, nt_port *port)
{
    static const int64_t any_length = NT_UNKNOWN;
    nt_port *item = nt_arena_alloc(r->arena, 1, sizeof *item);
    if (!item)
        return NT_ERR_MEMORY;
    *item = (nt_port){ .struct_size = sizeof *item, .rank = NT_UNKNOWN };
    port->dtype = dtype;
    port->rank = 1;
    port->dims = &any_length;
    port->item = item;
    return read_type(r, item_type, item);
}

static nt_status read_type(nt_reader *r, const NtOnnx__Type *type, nt_port *port)
{
    if (type && type->kind_case == NT_ONNX__TYPE__KIND_SEQUENCE_TYPE)
        return read_container(r, NT_SEQUENCE, type->sequence_type->elem_type, port);
    if (type && type->kind_case == NT_ONNX__TYPE__KIND_OPTIONAL_TYPE)
        return read_container(r, NT_OPTIONAL, type->optional_type->elem_type, port);
    if (!type || type->kind_case != NT_ONNX__TYPE__KIND_TENSOR_TYPE)
        return NT_OK;
    const NtOnnx__TensorType *tensor = type->tensor_type;
    if (tensor->elem_type > NT_UNDEFINED && tensor->elem_type <= NT_INT2)
        port->dtype = (nt_dtype)tensor->elem_type;
    return tensor->shape && tensor->shape->n_dim <= NT_MAX_RANK ? read_shape(r, tensor->shape, port) : NT_OK;
}

static nt_status read_ports(nt_reader *r, NtOnnx__Value *const *values, size_t count, nt_list *ports)
{
    for (size_t i = 0; i < count; i++) {
        nt_net_port *port = nt_reader_new_port(r, values[i]->name ? values[i]->name : "", values[i]);
        if (!port)
            return NT_ERR_MEMORY;
        NT_TRY(read_type(r, values[i]->type, &port->port));
        NT_TRY(nt_list_push(r->arena, ports, port));
    }
    return NT_OK;
}

/* What is only carried along is read too, so that damage and external data never go unnoticed. */
static nt_status check_tensor(nt_reader *r, const NtOnnx__Tensor *message)
{
    nt_tensor *unused;
    return message ? nt_onnx_read_tensor(r, message, &unused) : NT_OK;
}

static nt_status check_sparse(nt_reader *r, const NtOnnx__SparseTensor *message)
{
    if (!message)
        return NT_OK;
    NT_TRY(check_tensor(r, message->values));
    return check_tensor(r, message->indices);
}

static nt_status check_opaque(nt_reader *r, const NtOnnx__Attribute *message)
{
    for (size_t i = 0; i < message->n_tensors; i++)
        NT_TRY(check_tensor(r, message->tensors[i]));
    for (size_t i = 0; i < message->n_sparse_tensors; i++)
        NT_TRY(check_sparse(r, message->sparse_tensors[i]));
    return check_sparse(r, message->sparse_tensor);
}

static nt_status read_bodies(nt_reader *r, NtOnnx__Graph *const *messages, size_t count, nt_attr *attr)
{
    nt_net_graph *graphs = nt_arena_alloc(r->arena, count, sizeof *graphs);
    const nt_net_graph **pointers = nt_arena_alloc(r->arena, count, sizeof *pointers);
    if (!graphs || !pointers)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        NT_TRY(read_graph(r, messages[i], &graphs[i]));
        pointers[i] = &graphs[i];
    }
    *attr = (nt_attr){ .name = attr->name, .kind = NT_ATTR_GRAPHS, .count = count, .graphs = pointers };
    return NT_OK;
}

/* The first version of the IR gave attributes no type. */
static NtOnnx__Attribute__Kind kind_of(const NtOnnx__Attribute *m)
{
    if (m->ref_attr_name)
        return NT_ONNX__ATTRIBUTE__KIND__UNDEFINED;
    if (m->type != NT_ONNX__ATTRIBUTE__KIND__UNDEFINED)
        return m->type;
    const bool has_kind[] = {
        [NT_ONNX__ATTRIBUTE__KIND__FLOAT] = m->has_f,     [NT_ONNX__ATTRIBUTE__KIND__INT] = m->has_i,
        [NT_ONNX__ATTRIBUTE__KIND__STRING] = m->has_s,    [NT_ONNX__ATTRIBUTE__KIND__TENSOR] = m->t,
        [NT_ONNX__ATTRIBUTE__KIND__GRAPH] = m->g,         [NT_ONNX__ATTRIBUTE__KIND__FLOATS] = m->n_floats,
        [NT_ONNX__ATTRIBUTE__KIND__INTS] = m->n_ints,     [NT_ONNX__ATTRIBUTE__KIND__STRINGS] = m->n_strings,
        [NT_ONNX__ATTRIBUTE__KIND__GRAPHS] = m->n_graphs,
    };
    for (size_t kind = 0; kind < NT_COUNT_OF(has_kind); kind++) {
        if (has_kind[kind])
            return (NtOnnx__Attribute__Kind)kind;
    }
    return NT_ONNX__ATTRIBUTE__KIND__UNDEFINED;
}

static nt_status read_attribute(nt_reader *r, const NtOnnx__Attribute *m, nt_read_op *op, size_t max_attrs)
{
    nt_attr *attr;
    nt_tensor *tensor;
    NT_TRY(nt_read_op_add_attr(op, m->name, &attr));
    switch (kind_of(m)) {
    case NT_ONNX__ATTRIBUTE__KIND__FLOAT:
        *attr = nt_attr_float(m->name, m->f);
        return NT_OK;
    case NT_ONNX__ATTRIBUTE__KIND__INT:
        *attr = nt_attr_int(m->name, m->i);
        return NT_OK;
    case NT_ONNX__ATTRIBUTE__KIND__STRING:
        return nt_read_string(r, m->s, attr);
    case NT_ONNX__ATTRIBUTE__KIND__FLOATS:
        return nt_read_numbers(r, op, max_attrs, NT_ATTR_FLOATS, m->floats, m->n_floats);
    case NT_ONNX__ATTRIBUTE__KIND__INTS:
        return nt_read_numbers(r, op, max_attrs, NT_ATTR_INTS, m->ints, m->n_ints);
    case NT_ONNX__ATTRIBUTE__KIND__STRINGS:
        return nt_read_strings(r, m->strings, m->n_strings, attr);
    case NT_ONNX__ATTRIBUTE__KIND__TENSOR:
        if (!m->t)
            return nt_fail(NT_ERR_FORMAT, "it lacks its tensor");
        NT_TRY(nt_onnx_read_tensor(r, m->t, &tensor));
        return nt_read_tensor_attr(r, tensor, attr);
    case NT_ONNX__ATTRIBUTE__KIND__SPARSE_TENSOR:
        if (!m->sparse_tensor)
            return nt_fail(NT_ERR_FORMAT, "it lacks its tensor");
        NT_TRY(nt_onnx_read_sparse(r, m->sparse_tensor, &tensor));
        return nt_read_tensor_attr(r, tensor, attr);
    case NT_ONNX__ATTRIBUTE__KIND__GRAPH:
        return m->g ? read_bodies(r, &m->g, 1, attr) : nt_fail(NT_ERR_FORMAT, "it lacks its graph");
    case NT_ONNX__ATTRIBUTE__KIND__GRAPHS:
        return read_bodies(r, m->graphs, m->n_graphs, attr);
    default:
        return check_opaque(r, m);
    }
}

static nt_status note_reference(nt_reader *r, const NtOnnx__Attribute *m, size_t index, size_t count,
                                nt_read_op *op)
{
    if (!m->ref_attr_name)
        return NT_OK;
    if (!op->detail.attr_references)
        op->detail.attr_references = nt_arena_alloc(r->arena, count, sizeof(char *));
    if (!op->detail.attr_references)
        return NT_ERR_MEMORY;
    ((const char **)op->detail.attr_references)[index] = m->ref_attr_name;
    return NT_OK;
}

static nt_status read_attributes(nt_reader *r, NtOnnx__Attribute *const *messages, size_t count,
                                 nt_read_op *op)
{
    op->detail.attr_files = (const void *const *)messages;
    for (size_t i = 0; i < count; i++) {
        NT_TRY(note_reference(r, messages[i], i, count, op));
        nt_status status = read_attribute(r, messages[i], op, count);
        if (status != NT_OK)
            return messages[i]->name ? nt_error_wrap(status, "attribute '%s'", messages[i]->name) : status;
    }
    return NT_OK;
}

/* NT_UNKNOWN if the node has no such entry, or one that isn't a count. */
static int64_t find_count(const NtOnnx__Node *node, const char *key)
{
    for (size_t i = 0; i < node->n_metadata_props; i++) {
        const NtOnnx__Entry *entry = node->metadata_props[i];
        int64_t count;
        if (entry->key && strcmp(entry->key, key) == 0 && nt_parse_count(nt_bytes_of(entry->value), &count))
            return count;
    }
    return NT_UNKNOWN;
}

static nt_status start_op(nt_reader *r, const NtOnnx__Node *node, nt_read_op **started)
{
    if (!node->op_type || !*node->op_type)
        return nt_fail(NT_ERR_FORMAT, "node '%s' has no op type", node->name ? node->name : "");
    nt_read_op *op = nt_reader_new_op(r, node, node->n_attribute);
    if (!op)
        return NT_ERR_MEMORY;
    op->op.type = node->op_type;
    NT_TRY(nt_reader_share_type(r, op));
    op->op.domain = node->domain;
    op->op.name = node->name;
    op->detail.overload = node->overload;
    op->op.inputs = (const char *const *)node->input;
    op->op.n_inputs = node->n_input;
    op->op.outputs = (const char *const *)node->output;
    op->op.n_outputs = node->n_output;
    *started = op;
    return NT_OK;
}

static nt_status read_cut(nt_reader *r, const NtOnnx__Node *node, nt_list *ops);

static nt_status read_node(nt_reader *r, const NtOnnx__Node *node, nt_list *ops)
{
    if (nt_onnx_names_cut(node->domain, node->op_type)) {
        nt_status read = read_cut(r, node, ops);
        return read == NT_OK ? NT_OK : nt_error_wrap(read, "%s", node->op_type);
    }
    nt_read_op *op;
    NT_TRY(start_op(r, node, &op));
    op->op.net_pos = find_count(node, NT_MARKER_NET_POS);
    op->detail.is_pinned = find_count(node, NT_MARKER_PINNED) == 1;
    nt_status status = read_attributes(r, node->attribute, node->n_attribute, op);
    if (status != NT_OK)
        return nt_error_wrap(status, "%s", nt_net_op_label(&op->op).text);
    return nt_list_push(r->arena, ops, &op->op);
}

static nt_status read_nodes(nt_reader *r, NtOnnx__Node *const *nodes, size_t count, nt_list *ops)
{
    for (size_t i = 0; i < count; i++) {
        if (ops == &r->model->graph.ops)
            NT_TRY(nt_progress_report("read", i, count));
        NT_TRY(read_node(r, nodes[i], ops));
    }
    return NT_OK;
}

static nt_status add_initializer(nt_reader *r, nt_net_graph *graph, const NtOnnx__Tensor *named,
                                 nt_tensor *tensor, nt_name_map *seen)
{
    if (!named || !named->name || !*named->name)
        return nt_fail(NT_ERR_FORMAT, "an initializer has no name");
    if (nt_name_map_get(seen, named->name))
        return nt_fail(NT_ERR_FORMAT, "there are two initializers called '%s'", named->name);
    NT_TRY(nt_name_map_put(seen, named->name, named));
    nt_named_tensor *entry =
        nt_arena_copy(r->arena, &(nt_named_tensor){ named->name, tensor }, 1, sizeof *entry);
    return entry ? nt_list_push(r->arena, &graph->initializers, entry) : NT_ERR_MEMORY;
}

/* All of a graph but its nodes. */
static nt_status read_declarations(nt_reader *r, const NtOnnx__Graph *message, nt_net_graph *graph)
{
    graph->name = message->name;
    graph->file = message;
    nt_name_map seen = { .arena = r->scratch };
    for (size_t i = 0; i < message->n_initializer; i++) {
        if (graph == &r->model->graph)
            NT_TRY(nt_progress_report("weights", i, message->n_initializer));
        nt_tensor *tensor;
        NT_TRY(nt_onnx_read_tensor(r, message->initializer[i], &tensor));
        NT_TRY(add_initializer(r, graph, message->initializer[i], tensor, &seen));
    }
    for (size_t i = 0; i < message->n_sparse_initializer; i++) {
        nt_tensor *dense;
        NT_TRY(nt_onnx_read_sparse(r, message->sparse_initializer[i], &dense));
        NT_TRY(add_initializer(r, graph, message->sparse_initializer[i]->values, dense, &seen));
    }
    NT_TRY(read_ports(r, message->input, message->n_input, &graph->inputs));
    NT_TRY(read_ports(r, message->output, message->n_output, &graph->outputs));
    return read_ports(r, message->value_info, message->n_value_info, &graph->declared);
}

static nt_status read_graph(nt_reader *r, const NtOnnx__Graph *message, nt_net_graph *graph)
{
    NT_TRY(read_declarations(r, message, graph));
    return read_nodes(r, message->node, message->n_node, &graph->ops);
}

static bool same_names(char *const *a, size_t a_count, char *const *b, size_t b_count)
{
    bool same = a_count == b_count;
    for (size_t i = 0; same && i < a_count; i++)
        same = strcmp(a[i], b[i]) == 0;
    return same;
}

static nt_bytes find_backend(const NtOnnx__Node *node)
{
    for (size_t i = 0; i < node->n_attribute; i++) {
        if (node->attribute[i]->name && strcmp(node->attribute[i]->name, NT_CUT_BACKEND) == 0)
            return nt_bytes_of(node->attribute[i]->s);
    }
    return (nt_bytes){ 0 };
}

static nt_status read_cut(nt_reader *r, const NtOnnx__Node *node, nt_list *ops)
{
    nt_name_map *uncalled = r->uncalled;
    if (!uncalled)
        return nt_fail(NT_ERR_UNSUPPORTED, "it is nested in a function, which may hold no Onnxifi ops");
    const NtOnnx__Function *function = nt_name_map_get(uncalled, node->op_type);
    if (!function)
        return nt_fail(NT_ERR_FORMAT, "it has no function of its own; is the file truncated?");
    NT_TRY(nt_name_map_put(uncalled, node->op_type, NULL));
    if (!same_names(node->input, node->n_input, function->input, function->n_input) ||
        !same_names(node->output, node->n_output, function->output, function->n_output))
        return nt_fail(NT_ERR_FORMAT, "the node and its function name their inputs or outputs differently");
    int64_t n_weights = find_count(node, NT_MARKER_WEIGHTS);
    if (n_weights < 0 || (uint64_t)n_weights > node->n_input)
        return nt_fail(NT_ERR_FORMAT, "its " NT_MARKER_WEIGHTS " is missing or more than it has inputs");

    nt_read_op *op;
    nt_list body = { 0 };
    NT_TRY(start_op(r, node, &op));
    op->detail.n_weights = (size_t)n_weights;
    r->uncalled = NULL;
    NT_TRY(read_nodes(r, function->node, function->n_node, &body));
    r->uncalled = uncalled;
    NT_TRY(nt_reader_finish_cut(r, op, find_backend(node), &body));
    return nt_list_push(r->arena, ops, &op->op);
}

static nt_status add_opset(nt_reader *r, nt_list *opsets, const char *domain, int64_t version)
{
    nt_opset *opset = nt_arena_copy(r->arena, &(nt_opset){ domain ? domain : "", version }, 1, sizeof *opset);
    return opset ? nt_list_push(r->arena, opsets, opset) : NT_ERR_MEMORY;
}

static nt_status read_function(nt_reader *r, const NtOnnx__Function *message)
{
    nt_read_op *defaults = nt_reader_new_op(r, NULL, message->n_attribute_proto);
    nt_function *function = nt_arena_alloc(r->arena, 1, sizeof *function);
    if (!defaults || !function)
        return NT_ERR_MEMORY;
    *function = (nt_function){ .domain = message->domain,
                               .name = message->name ? message->name : "",
                               .overload = message->overload,
                               .inputs = nt_list_of(message->input, message->n_input),
                               .outputs = nt_list_of(message->output, message->n_output),
                               .defaults = &defaults->op };
    for (size_t i = 0; i < message->n_opset_import; i++)
        NT_TRY(add_opset(r, &function->opsets, message->opset_import[i]->domain,
                         message->opset_import[i]->version));
    NT_TRY(read_attributes(r, message->attribute_proto, message->n_attribute_proto, defaults));
    NT_TRY(read_nodes(r, message->node, message->n_node, &function->ops));
    return nt_list_push(r->arena, &r->model->functions, function);
}

/* Lists the functions of cuts by name. */
static nt_status read_functions(nt_reader *r, const NtOnnx__Model *message, nt_name_map *cuts)
{
    for (size_t i = 0; i < message->n_functions; i++) {
        const NtOnnx__Function *function = message->functions[i];
        nt_status status;
        if (!nt_onnx_names_cut(function->domain, function->name))
            status = read_function(r, function);
        else if (nt_name_map_get(cuts, function->name))
            status = nt_fail(NT_ERR_FORMAT, "it is defined twice");
        else
            status = nt_name_map_put(cuts, function->name, function);
        if (status != NT_OK)
            return nt_error_wrap(status, "function '%s'", function->name ? function->name : "");
    }
    return NT_OK;
}

static nt_status read_main_graph(nt_reader *r, const NtOnnx__Model *message)
{
    nt_name_map functions = { .arena = r->scratch };
    NT_TRY(read_functions(r, message, &functions));
    r->uncalled = &functions;
    nt_status status = read_graph(r, message->graph, &r->model->graph);
    r->uncalled = NULL;
    return status;
}

static nt_status check_training(nt_reader *r, const NtOnnx__Model *message)
{
    for (size_t i = 0; i < message->n_training_info; i++) {
        const NtOnnx__Training *training = message->training_info[i];
        if (training->initialization)
            NT_TRY(read_graph(r, training->initialization, &(nt_net_graph){ 0 }));
        if (training->algorithm)
            NT_TRY(read_graph(r, training->algorithm, &(nt_net_graph){ 0 }));
    }
    return NT_OK;
}

/* An import that only the calls of a saved cut need is the writer's, not the net's. */
static bool is_only_for_cuts(const nt_reader *r, const char *domain)
{
    return r->file->cuts.count > 0 && strcmp(domain, NT_ONNX_CUT_DOMAIN) == 0 &&
           !nt_onnx_graph_uses_domain(&r->model->graph, domain);
}

static nt_status read_opsets(nt_reader *r, const NtOnnx__Model *message)
{
    if (message->n_opset_import == 0)
        return add_opset(r, &r->model->opsets, "", 1);
    for (size_t i = 0; i < message->n_opset_import; i++) {
        const NtOnnx__Opset *opset = message->opset_import[i];
        const char *domain = opset->domain ? opset->domain : "";
        if (!is_only_for_cuts(r, domain))
            NT_TRY(add_opset(r, &r->model->opsets, domain, opset->version));
    }
    return NT_OK;
}

static nt_status read_markers(nt_reader *r, const NtOnnx__Model *message)
{
    nt_list markers = { 0 };
    for (size_t i = 0; i < message->n_metadata_props; i++) {
        const NtOnnx__Entry *entry = message->metadata_props[i];
        NT_TRY(nt_reader_collect_marker(r, &markers, entry->key, entry->value));
    }
    return nt_markers_read(r->model, &markers, r->scratch);
}

nt_status nt_onnx_read(nt_reader *r, nt_bytes bytes)
{
    ProtobufCMessage *unpacked;
    NT_TRY(nt_unpack(&r->unpacker, &nt_onnx__model__descriptor, bytes, &unpacked));
    r->file->message = unpacked;
    const NtOnnx__Model *message = (const NtOnnx__Model *)unpacked;
    if (!message->graph)
        return nt_fail(NT_ERR_FORMAT, "the ONNX model has no graph; is the file truncated?");
    if (message->n_opset_import == 0 && message->ir_version >= NT_IR_WITH_OPSETS)
        return nt_fail(NT_ERR_FORMAT, "the ONNX model imports no opset; is the file truncated?");

    if (r->is_handed_over)
        nt_onnx_forgive_caffe2(message);
    NT_TRY(read_markers(r, message));
    NT_TRY(read_main_graph(r, message));
    NT_TRY(check_training(r, message));
    return read_opsets(r, message);
}
