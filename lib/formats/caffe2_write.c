/* From the IR to a NetDef. */
#include "formats/caffe2.h"

#include "base/error.h"
#include "ir/attr.h"

static nt_status write_net(nt_writer *w, const nt_net_graph *graph, const nt_list *cuts,
                           NtCaffe2__Net **message);

nt_status nt_caffe2_add_arg(nt_writer *w, nt_list *args, nt_attr attr)
{
    NtCaffe2__Arg *arg = nt_message_append(w->arena, args, &nt_caffe2__arg__descriptor, NULL);
    if (!arg)
        return NT_ERR_MEMORY;
    arg->name = (char *)attr.name;
    arg->has_i = attr.kind == NT_ATTR_INT;
    arg->has_f = attr.kind == NT_ATTR_FLOAT;
    arg->has_s = attr.kind == NT_ATTR_STRING;
    switch (attr.kind) {
    case NT_ATTR_INT:
        arg->i = attr.i;
        return NT_OK;
    case NT_ATTR_FLOAT:
        arg->f = attr.f;
        return NT_OK;
    case NT_ATTR_STRING:
        arg->s = nt_binary(attr.s, attr.count);
        return NT_OK;
    case NT_ATTR_TENSOR:
        return nt_caffe2_write_tensor(w->arena, attr.tensor, &arg->t);
    case NT_ATTR_INTS:
        arg->ints = (int64_t *)attr.ints;
        arg->n_ints = attr.count;
        return NT_OK;
    case NT_ATTR_FLOATS:
        arg->floats = (float *)attr.floats;
        arg->n_floats = attr.count;
        return NT_OK;
    case NT_ATTR_STRINGS:
        arg->strings = nt_binary_strings(w->arena, &attr);
        arg->n_strings = attr.count;
        return arg->strings ? NT_OK : NT_ERR_MEMORY;
    default:
        if (attr.count > 0)
            return nt_fail(NT_ERR_UNSUPPORTED, "argument '%s' is of a kind that only a file can supply",
                           attr.name);
        return NT_OK;
    }
}

nt_status nt_caffe2_add_simple_op(nt_writer *w, nt_list *ops, const char *type, const char *input,
                                  const char *output, nt_list args)
{
    const char *names[] = { input, output };
    char **kept = nt_arena_copy(w->arena, names, 2, sizeof *names);
    NtCaffe2__Op *op = nt_message_append(w->arena, ops, &nt_caffe2__op__descriptor, NULL);
    if (!kept || !op)
        return NT_ERR_MEMORY;
    op->type = (char *)type;
    NT_SET_LIST(op, input, nt_list_of(&kept[0], input ? 1 : 0));
    NT_SET_LIST(op, output, nt_list_of(&kept[1], 1));
    NT_SET_LIST(op, arg, args);
    return NT_OK;
}

/* `arg` is a copy of the argument that the graphs were read from. */
static nt_status write_bodies(nt_writer *w, const nt_attr *attr, NtCaffe2__Arg *arg)
{
    NtCaffe2__Net **nets = nt_arena_alloc(w->arena, attr->count, sizeof *nets);
    if (!nets)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < attr->count; i++)
        NT_TRY(write_net(w, attr->graphs[i], &(nt_list){ 0 }, &nets[i]));
    if (arg->n)
        arg->n = nets[0];
    else
        NT_SET_LIST(arg, nets, nt_list_of(nets, attr->count));
    return NT_OK;
}

/* Of the arguments that an op was read with, only its graphs can have changed. */
static nt_status update_bodies(nt_writer *w, const nt_net_op *op, nt_list *args)
{
    if (!nt_next_graphs(op, &(size_t){ 0 }))
        return NT_OK;
    nt_list updated = { 0 };
    size_t position = 0;
    for (size_t i = 0; i < args->count; i++) {
        NtCaffe2__Arg *arg =
            nt_message_append(w->arena, &updated, &nt_caffe2__arg__descriptor, args->items[i]);
        if (!arg)
            return NT_ERR_MEMORY;
        bool holds_graphs =
            (arg->n || arg->n_nets > 0) && !nt_caffe2_is_net_pos(arg) && !nt_caffe2_is_op_marker(arg);
        const nt_attr *attr = holds_graphs ? nt_next_graphs(op, &position) : NULL;
        if (attr)
            NT_TRY(write_bodies(w, attr, arg));
    }
    *args = updated;
    return NT_OK;
}

static bool is_named_net_pos(const void *item)
{
    const NtCaffe2__Arg *arg = item;
    return strcmp(arg->name, NT_MARKER_NET_POS) == 0;
}

static nt_status write_markers(nt_writer *w, const nt_net_op *op, nt_list *args)
{
    nt_list position = { 0 };
    if (op->net_pos >= 0) {
        NT_TRY(nt_caffe2_add_arg(w, &position, nt_attr_int(NT_MARKER_NET_POS, op->net_pos)));
        NT_TRY(nt_replace_entries(w->arena, *args, is_named_net_pos, &position, args));
    } else if (op->detail->file) {
        NT_TRY(nt_replace_entries(w->arena, *args, nt_caffe2_is_net_pos, &position, args));
    }
    nt_list others = { 0 };
    if (op->detail->is_pinned)
        NT_TRY(nt_caffe2_add_arg(w, &others, nt_attr_int(NT_MARKER_PINNED, 1)));
    if (op->detail->is_scoped)
        NT_TRY(nt_caffe2_add_arg(w, &others, nt_attr_int(NT_MARKER_SEEDED, (int64_t)op->detail->n_seeded)));
    if (op->detail->writes_condition)
        NT_TRY(
            nt_caffe2_add_arg(w, &others, nt_attr_int(NT_MARKER_CONDITION, (int64_t)op->detail->condition)));
    return nt_replace_entries(w->arena, *args, nt_caffe2_is_op_marker, &others, args);
}

static nt_status write_args(nt_writer *w, const nt_net_op *op, NtCaffe2__Op *message)
{
    nt_list args = nt_list_of(message->arg, message->n_arg);
    if (op->detail->file)
        NT_TRY(update_bodies(w, op, &args));
    for (size_t i = 0; !op->detail->file && i < op->n_attrs; i++)
        NT_TRY(nt_caffe2_add_arg(w, &args, op->attrs[i]));
    NT_TRY(write_markers(w, op, &args));
    NT_SET_LIST(message, arg, args);
    return NT_OK;
}

/* Caffe2's bodies update blobs in place, so ops in front give those their first values. A While's condition
 * must exist before the op does. */
static nt_status add_seeds(nt_writer *w, nt_list *ops, const nt_net_op *op)
{
    const nt_op_detail *detail = op->detail;
    nt_list args = { 0 };
    NT_TRY(nt_caffe2_add_arg(w, &args, nt_attr_int(NT_MARKER_SEED, 1)));
    for (size_t i = 0; i < detail->n_seeded; i++)
        NT_TRY(nt_caffe2_add_simple_op(w, ops, "Copy", op->inputs[1 + i], op->outputs[i], args));
    if (detail->writes_condition && detail->condition >= detail->n_seeded)
        return nt_caffe2_add_simple_op(w, ops, "ConstantFill", NULL, op->outputs[detail->condition], args);
    return NT_OK;
}

static nt_status name_condition(nt_writer *w, const nt_net_op *op, NtCaffe2__Op *message)
{
    message->input = nt_arena_copy(w->arena, (const void *)op->inputs, op->n_inputs, sizeof(char *));
    if (!message->input)
        return NT_ERR_MEMORY;
    message->input[0] = (char *)op->outputs[op->detail->condition];
    return NT_OK;
}

nt_status nt_caffe2_add_op(nt_writer *w, nt_list *ops, const nt_net_op *op)
{
    if (op->detail->is_scoped)
        NT_TRY(add_seeds(w, ops, op));
    NtCaffe2__Op *message = nt_message_append(w->arena, ops, &nt_caffe2__op__descriptor, op->detail->file);
    if (!message)
        return NT_ERR_MEMORY;
    message->name = (char *)op->name;
    message->type = (char *)op->type;
    message->domain = (char *)op->domain;
    NT_SET_LIST(message, output, nt_list_of(op->outputs, op->n_outputs));
    NT_SET_LIST(message, input, nt_list_of(op->inputs, op->n_inputs));
    if (op->detail->writes_condition)
        NT_TRY(name_condition(w, op, message));
    if (op->detail->node_name && !message->device_option) {
        message->device_option = nt_message_edit(w->arena, &nt_caffe2__device__descriptor, NULL);
        if (!message->device_option)
            return NT_ERR_MEMORY;
        message->device_option->node_name = (char *)op->detail->node_name;
    }
    nt_status status = write_args(w, op, message);
    return status == NT_OK ? NT_OK : nt_error_wrap(status, "%s", nt_net_op_label(op).text);
}

/* An output that overwrites an input has another name inside the net, and is copied once all else has run. */
static nt_status add_renames(nt_writer *w, const nt_list *outputs, nt_list *ops)
{
    nt_name_map done = { .arena = w->arena };
    for (size_t i = 0; i < outputs->count; i++) {
        const nt_net_port *output = outputs->items[i];
        if (strcmp(output->value, output->port.name) == 0 || nt_name_map_get(&done, output->port.name))
            continue;
        nt_list args = { 0 };
        NT_TRY(nt_name_map_put(&done, output->port.name, output));
        NT_TRY(nt_caffe2_add_arg(w, &args, nt_attr_int(NT_MARKER_RENAME, 1)));
        NT_TRY(nt_caffe2_add_simple_op(w, ops, "Copy", output->value, output->port.name, args));
    }
    return NT_OK;
}

static nt_status list_names(nt_writer *w, const nt_list *ports, nt_list *names)
{
    for (size_t i = 0; i < ports->count; i++) {
        const nt_net_port *port = ports->items[i];
        NT_TRY(nt_list_push(w->arena, names, port->port.name));
    }
    return NT_OK;
}

/* If a net declares any inputs, Caffe2 wants all that it reads among them, weights too. */
static nt_status declare_new_reads(nt_writer *w, const nt_net_graph *graph, nt_list *inputs)
{
    if (graph->file && inputs->count == 0)
        return NT_OK;
    nt_name_map declared;
    NT_TRY(nt_writer_index_ports(w, &graph->inputs, &declared));
    for (size_t i = 0; i < w->free_names.count; i++) {
        const nt_free_name *read = w->free_names.items[i];
        if (read->is_new && !nt_name_map_get(&declared, read->name))
            NT_TRY(nt_list_push(w->arena, inputs, read->name));
    }
    return NT_OK;
}

/* `cuts` has a message for each Onnxifi op of the graph. */
static nt_status write_net(nt_writer *w, const nt_net_graph *graph, const nt_list *cuts,
                           NtCaffe2__Net **message)
{
    nt_list ops = { 0 };
    size_t next_cut = 0;
    for (size_t i = 0; i < graph->ops.count; i++) {
        const nt_net_op *op = graph->ops.items[i];
        if (op->backend && next_cut < cuts->count)
            NT_TRY(nt_list_push(w->arena, &ops, cuts->items[next_cut++]));
        else
            NT_TRY(nt_caffe2_add_op(w, &ops, op));
    }
    NT_TRY(add_renames(w, &graph->outputs, &ops));

    nt_list inputs = { 0 };
    nt_list outputs = { 0 };
    NT_TRY(list_names(w, &graph->inputs, &inputs));
    NT_TRY(list_names(w, &graph->outputs, &outputs));
    if (graph == &w->model->graph)
        NT_TRY(declare_new_reads(w, graph, &inputs));

    NtCaffe2__Net *net = nt_message_edit(w->arena, &nt_caffe2__net__descriptor, graph->file);
    if (!net)
        return NT_ERR_MEMORY;
    bool lacks_name = !graph->file && (!graph->name || !*graph->name); /* Caffe2 keeps nets by name */
    net->name = (char *)(lacks_name ? "net" : graph->name);
    NT_SET_LIST(net, op, ops);
    NT_SET_LIST(net, external_input, inputs);
    NT_SET_LIST(net, external_output, outputs);
    *message = net;
    return NT_OK;
}

static bool is_model_marker(const void *item)
{
    const NtCaffe2__Arg *arg = item;
    return nt_is_model_marker(arg->name);
}

static bool is_shape_info(const void *item)
{
    const NtCaffe2__Arg *arg = item;
    return arg->name && (strcmp(arg->name, "shape_info") == 0 || strcmp(arg->name, "qshape_info") == 0);
}

static nt_status replace_shape_info(nt_writer *w, nt_list *args)
{
    nt_list ours = { 0 };
    NT_TRY(nt_caffe2_add_shapes(w, &ours, "shape_info", "qshape_info", w->model->shapes, w->model->n_shapes));
    return nt_replace_entries(w->arena, *args, is_shape_info, &ours, args);
}

nt_status nt_caffe2_write(nt_writer *w, const ProtobufCMessage **message)
{
    nt_list cuts = { 0 };
    NtCaffe2__Net *net;
    NT_TRY(nt_caffe2_write_cuts(w, &cuts));
    NT_TRY(write_net(w, &w->model->graph, &cuts, &net));

    nt_list ours = { 0 };
    for (size_t i = 0; i < w->markers.count; i++) {
        const nt_marker *marker = w->markers.items[i];
        nt_attr text = { .name = marker->key,
                         .kind = NT_ATTR_STRING,
                         .count = marker->value.size,
                         .s = (const char *)marker->value.data };
        NT_TRY(nt_caffe2_add_arg(w, &ours, text));
    }
    nt_list args;
    NT_TRY(nt_replace_entries(w->arena, nt_list_of(net->arg, net->n_arg), is_model_marker, &ours, &args));
    if (w->model->shapes)
        NT_TRY(replace_shape_info(w, &args));
    NT_SET_LIST(net, arg, args);
    *message = &net->base;
    return NT_OK;
}
