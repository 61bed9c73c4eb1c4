/* From ops, ports and nested graphs to their ONNX messages. */
#include "formats/onnx.h"

#include <inttypes.h>

#include "base/error.h"

nt_status nt_onnx_add_entry(nt_writer *w, nt_list *entries, const char *key, nt_bytes value)
{
    NtOnnx__Entry *entry = nt_message_append(w->arena, entries, &nt_onnx__entry__descriptor, NULL);
    if (!entry)
        return NT_ERR_MEMORY;
    entry->key = (char *)key;
    entry->has_value = true;
    entry->value = nt_binary(value.data, value.size);
    return NT_OK;
}

nt_status nt_onnx_add_count(nt_writer *w, nt_list *entries, const char *key, int64_t count)
{
    const char *text = nt_arena_printf(w->arena, "%" PRId64, count);
    if (!text)
        return NT_ERR_MEMORY;
    return nt_onnx_add_entry(w, entries, key, (nt_bytes){ (const uint8_t *)text, strlen(text) });
}

static nt_status write_shape(nt_writer *w, const nt_port *port, NtOnnx__Shape **shape)
{
    nt_list dims = { 0 };
    for (int axis = 0; axis < port->rank; axis++) {
        NtOnnx__Dim *dim = nt_message_append(w->arena, &dims, &nt_onnx__dim__descriptor, NULL);
        if (!dim)
            return NT_ERR_MEMORY;
        if (port->dims[axis] >= 0) {
            dim->size_case = NT_ONNX__DIM__SIZE_DIM_VALUE;
            dim->dim_value = port->dims[axis];
        } else if (port->dim_names && port->dim_names[axis]) {
            dim->size_case = NT_ONNX__DIM__SIZE_DIM_PARAM;
            dim->dim_param = (char *)port->dim_names[axis];
        }
    }
    *shape = nt_message_edit(w->arena, &nt_onnx__shape__descriptor, NULL);
    if (!*shape)
        return NT_ERR_MEMORY;
    NT_SET_LIST(*shape, dim, dims);
    return NT_OK;
}

static nt_status write_type(nt_writer *w, const nt_port *port, NtOnnx__Type **written);

static nt_status write_container(nt_writer *w, const nt_port *port, NtOnnx__Type *type)
{
    NtOnnx__WrapperType *wrapper = nt_message_edit(w->arena, &nt_onnx__wrapper_type__descriptor, NULL);
    if (!wrapper)
        return NT_ERR_MEMORY;
    if (port->dtype == NT_SEQUENCE) {
        type->kind_case = NT_ONNX__TYPE__KIND_SEQUENCE_TYPE;
        type->sequence_type = wrapper;
    } else {
        type->kind_case = NT_ONNX__TYPE__KIND_OPTIONAL_TYPE;
        type->optional_type = wrapper;
    }
    return port->item ? write_type(w, port->item, &wrapper->elem_type) : NT_OK;
}

static nt_status write_type(nt_writer *w, const nt_port *port, NtOnnx__Type **written)
{
    if (port->dtype == NT_UNDEFINED)
        return NT_OK;
    NtOnnx__Type *type = nt_message_edit(w->arena, &nt_onnx__type__descriptor, NULL);
    if (!type)
        return NT_ERR_MEMORY;
    *written = type;
    if (nt_dtype_is_container(port->dtype))
        return write_container(w, port, type);

    NtOnnx__TensorType *tensor = nt_message_edit(w->arena, &nt_onnx__tensor_type__descriptor, NULL);
    if (!tensor)
        return NT_ERR_MEMORY;
    type->kind_case = NT_ONNX__TYPE__KIND_TENSOR_TYPE;
    type->tensor_type = tensor;
    tensor->has_elem_type = true;
    tensor->elem_type = (int32_t)port->dtype;
    return port->rank == NT_UNKNOWN ? NT_OK : write_shape(w, port, &tensor->shape);
}

nt_status nt_onnx_add_value(nt_writer *w, nt_list *values, const nt_port *port)
{
    NtOnnx__Value *value = nt_message_append(w->arena, values, &nt_onnx__value__descriptor, NULL);
    if (!value)
        return NT_ERR_MEMORY;
    value->name = (char *)port->name;
    return write_type(w, port, &value->type);
}

static nt_status write_port(nt_writer *w, const nt_net_port *port, nt_list *values)
{
    if (strcmp(port->value, port->port.name) != 0)
        return nt_fail(NT_ERR_UNSUPPORTED, "output '%s' overwrites an input, which ONNX can't express",
                       port->port.name);
    if (!port->file) {
        const nt_port *hint = nt_name_map_get(&w->hints, port->value);
        bool is_known = port->port.dtype != NT_UNDEFINED && port->port.rank != NT_UNKNOWN;
        return nt_onnx_add_value(w, values, hint && !is_known ? hint : &port->port);
    }
    NtOnnx__Value *value = nt_message_append(w->arena, values, &nt_onnx__value__descriptor, port->file);
    if (!value)
        return NT_ERR_MEMORY;
    if (*port->value)
        value->name = (char *)port->value;
    return NT_OK;
}

static nt_status write_ports(nt_writer *w, const nt_list *ports, nt_list *values)
{
    for (size_t i = 0; i < ports->count; i++)
        NT_TRY(write_port(w, ports->items[i], values));
    return NT_OK;
}

nt_status nt_onnx_start_graph(nt_writer *w, const nt_net_graph *graph, NtOnnx__Graph **message)
{
    nt_list inputs = { 0 };
    nt_list outputs = { 0 };
    nt_list declared = { 0 };
    NT_TRY(write_ports(w, &graph->inputs, &inputs));
    NT_TRY(write_ports(w, &graph->outputs, &outputs));
    NT_TRY(write_ports(w, &graph->declared, &declared));
    NtOnnx__Graph *m = nt_message_edit(w->arena, &nt_onnx__graph__descriptor, graph->file);
    if (!m)
        return NT_ERR_MEMORY;
    bool lacks_name = !graph->file && (!graph->name || !*graph->name); /* ONNX requires one */
    m->name = (char *)(lacks_name ? "net" : graph->name);
    NT_SET_LIST(m, input, inputs);
    NT_SET_LIST(m, output, outputs);
    NT_SET_LIST(m, value_info, declared);
    *message = m;
    return NT_OK;
}

static nt_status rename_tensor(nt_writer *w, const nt_named_tensor *current, NtOnnx__Tensor **message)
{
    *message = nt_message_edit(w->arena, &nt_onnx__tensor__descriptor, *message);
    if (!*message)
        return NT_ERR_MEMORY;
    (*message)->name = (char *)current->name;
    return NT_OK;
}

/* Inlining a function renames those of its bodies. The IR has the dense ones first, as the file does. */
static nt_status rename_initializers(nt_writer *w, const nt_net_graph *graph, NtOnnx__Graph *m)
{
    nt_list dense = { 0 };
    nt_list sparse = { 0 };
    for (size_t i = 0; i < m->n_initializer; i++) {
        NtOnnx__Tensor *tensor = m->initializer[i];
        NT_TRY(rename_tensor(w, graph->initializers.items[i], &tensor));
        NT_TRY(nt_list_push(w->arena, &dense, tensor));
    }
    for (size_t i = 0; i < m->n_sparse_initializer; i++) {
        NtOnnx__SparseTensor *copy = nt_message_append(w->arena, &sparse, &nt_onnx__sparse_tensor__descriptor,
                                                       m->sparse_initializer[i]);
        NT_TRY(copy ? rename_tensor(w, graph->initializers.items[dense.count + i], &copy->values)
                    : NT_ERR_MEMORY);
    }
    NT_SET_LIST(m, initializer, dense);
    NT_SET_LIST(m, sparse_initializer, sparse);
    return NT_OK;
}

static nt_status write_body(nt_writer *w, const nt_net_graph *graph, NtOnnx__Graph **message)
{
    nt_list nodes = { 0 };
    NT_TRY(nt_onnx_start_graph(w, graph, message));
    NT_TRY(nt_onnx_write_nodes(w, graph, &nodes));
    NT_SET_LIST(*message, node, nodes);
    return rename_initializers(w, graph, *message);
}

/* `m` is a copy of the attribute that the graphs were read from. */
static nt_status write_bodies(nt_writer *w, const nt_attr *attr, NtOnnx__Attribute *m)
{
    if (m->g && m->type != NT_ONNX__ATTRIBUTE__KIND__GRAPHS)
        return write_body(w, attr->graphs[0], &m->g);
    m->n_graphs = attr->count;
    m->graphs = nt_arena_alloc(w->arena, attr->count, sizeof *m->graphs);
    if (!m->graphs)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < attr->count; i++)
        NT_TRY(write_body(w, attr->graphs[i], &m->graphs[i]));
    return NT_OK;
}

nt_status nt_onnx_add_attribute(nt_writer *w, nt_list *attributes, const nt_attr *attr)
{
    NtOnnx__Attribute *m = nt_message_append(w->arena, attributes, &nt_onnx__attribute__descriptor, NULL);
    if (!m)
        return NT_ERR_MEMORY;
    m->name = (char *)attr->name;
    m->has_type = true;
    switch (attr->kind) {
    case NT_ATTR_INT:
        m->type = NT_ONNX__ATTRIBUTE__KIND__INT;
        m->has_i = true;
        m->i = attr->i;
        return NT_OK;
    case NT_ATTR_FLOAT:
        m->type = NT_ONNX__ATTRIBUTE__KIND__FLOAT;
        m->has_f = true;
        m->f = attr->f;
        return NT_OK;
    case NT_ATTR_STRING:
        m->type = NT_ONNX__ATTRIBUTE__KIND__STRING;
        m->has_s = true;
        m->s = nt_binary(attr->s, attr->count);
        return NT_OK;
    case NT_ATTR_TENSOR:
        if (strcmp(attr->name, "sparse_value") == 0) /* a Constant's, which was made dense when it was read */
            m->name = (char *)"value";
        m->type = NT_ONNX__ATTRIBUTE__KIND__TENSOR;
        return nt_onnx_write_tensor(w->arena, attr->tensor, NULL, &m->t);
    case NT_ATTR_INTS:
        m->type = NT_ONNX__ATTRIBUTE__KIND__INTS;
        m->n_ints = attr->count;
        m->ints = (int64_t *)attr->ints;
        return NT_OK;
    case NT_ATTR_FLOATS:
        m->type = NT_ONNX__ATTRIBUTE__KIND__FLOATS;
        m->n_floats = attr->count;
        m->floats = (float *)attr->floats;
        return NT_OK;
    case NT_ATTR_STRINGS:
        m->type = NT_ONNX__ATTRIBUTE__KIND__STRINGS;
        m->n_strings = attr->count;
        m->strings = nt_binary_strings(w->arena, attr);
        return m->strings ? NT_OK : NT_ERR_MEMORY;
    default:
        return nt_fail(NT_ERR_UNSUPPORTED, "attribute '%s' is of a kind that only a file can supply",
                       attr->name);
    }
}

/* Of an attribute that was read, only the graphs can have changed, and the name if it was passed to a
 * function. */
static nt_status add_read_attribute(nt_writer *w, nt_list *attributes, const nt_attr *attr, const void *file)
{
    NtOnnx__Attribute *m = nt_message_append(w->arena, attributes, &nt_onnx__attribute__descriptor, file);
    if (!m)
        return NT_ERR_MEMORY;
    m->name = (char *)attr->name;
    return attr->kind == NT_ATTR_GRAPHS ? write_bodies(w, attr, m) : NT_OK;
}

static nt_status write_attributes(nt_writer *w, const nt_net_op *op, NtOnnx__Node *node)
{
    nt_list attributes = { 0 };
    for (size_t i = 0; i < op->n_attrs; i++) {
        const void *file = op->detail->attr_files ? op->detail->attr_files[i] : NULL;
        NT_TRY(file ? add_read_attribute(w, &attributes, &op->attrs[i], file)
                    : nt_onnx_add_attribute(w, &attributes, &op->attrs[i]));
    }
    NT_SET_LIST(node, attribute, attributes);
    return NT_OK;
}

static bool has_key(const NtOnnx__Entry *entry, const char *key)
{
    return entry->key && strcmp(entry->key, key) == 0;
}

static bool is_named_net_pos(const void *entry)
{
    return has_key(entry, NT_MARKER_NET_POS);
}

static bool is_net_pos(const void *item)
{
    const NtOnnx__Entry *entry = item;
    return is_named_net_pos(entry) && nt_parse_count(nt_bytes_of(entry->value), &(int64_t){ 0 });
}

static bool is_pin(const void *entry)
{
    return has_key(entry, NT_MARKER_PINNED);
}

static nt_status write_markers(nt_writer *w, const nt_net_op *op, NtOnnx__Node *node)
{
    nt_list position = { 0 };
    nt_list pin = { 0 };
    if (op->net_pos >= 0)
        NT_TRY(nt_onnx_add_count(w, &position, NT_MARKER_NET_POS, op->net_pos));
    if (op->detail->is_pinned)
        NT_TRY(nt_onnx_add_count(w, &pin, NT_MARKER_PINNED, 1));

    nt_list entries = nt_list_of(node->metadata_props, node->n_metadata_props);
    NT_TRY(nt_replace_entries(w->arena, entries, op->net_pos >= 0 ? is_named_net_pos : is_net_pos, &position,
                              &entries));
    NT_TRY(nt_replace_entries(w->arena, entries, is_pin, &pin, &entries));
    NT_SET_LIST(node, metadata_props, entries);
    return NT_OK;
}

nt_status nt_onnx_write_node(nt_writer *w, const nt_net_op *op, NtOnnx__Node **node)
{
    NtOnnx__Node *m = nt_message_edit(w->arena, &nt_onnx__node__descriptor, op->detail->file);
    if (!m)
        return NT_ERR_MEMORY;
    m->op_type = (char *)op->type;
    m->domain = (char *)op->domain;
    m->name = (char *)op->name;
    NT_SET_LIST(m, input, nt_list_of(op->inputs, op->n_inputs));
    NT_SET_LIST(m, output, nt_list_of(op->outputs, op->n_outputs));
    nt_status status = write_attributes(w, op, m);
    if (status != NT_OK)
        return nt_error_wrap(status, "%s", nt_net_op_label(op).text);
    *node = m;
    return write_markers(w, op, m);
}
