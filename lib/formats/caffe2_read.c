/* From a NetDef to the IR. */
#include "formats/caffe2.h"

#include "base/error.h"
#include "base/progress.h"
#include "ir/attr.h"

static nt_status read_net(nt_reader *r, const NtCaffe2__Net *message, bool is_main, nt_net_graph *graph);

static bool is_named(const NtCaffe2__Arg *arg, const char *name)
{
    return arg->name && strcmp(arg->name, name) == 0;
}

const NtCaffe2__Arg *nt_caffe2_find_arg(NtCaffe2__Arg *const *args, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (is_named(args[i], name))
            return args[i];
    }
    return NULL;
}

static const NtCaffe2__Arg *op_arg(const NtCaffe2__Op *op, const char *name)
{
    return nt_caffe2_find_arg(op->arg, op->n_arg, name);
}

bool nt_caffe2_is_net_pos(const void *arg)
{
    const NtCaffe2__Arg *m = arg;
    return is_named(m, NT_MARKER_NET_POS) && m->has_i && m->i >= 0;
}

bool nt_caffe2_is_op_marker(const void *arg)
{
    return is_named(arg, NT_MARKER_PINNED) || is_named(arg, NT_MARKER_SEEDED) ||
           is_named(arg, NT_MARKER_CONDITION);
}

static nt_status read_bodies(nt_reader *r, NtCaffe2__Net *const *nets, size_t count, nt_attr *attr)
{
    nt_list graphs = { 0 };
    for (size_t i = 0; i < count; i++) {
        nt_net_graph *graph = nt_arena_alloc(r->arena, 1, sizeof *graph);
        NT_TRY(graph ? nt_list_push(r->arena, &graphs, graph) : NT_ERR_MEMORY);
        NT_TRY(read_net(r, nets[i], false, graph));
    }
    attr->kind = NT_ATTR_GRAPHS;
    attr->count = count;
    attr->graphs = (const nt_net_graph *const *)graphs.items;
    return NT_OK;
}

/* An argument has no type: the member that is set decides. */
static nt_status read_arg(nt_reader *r, const NtCaffe2__Arg *m, nt_read_op *op, size_t max_attrs)
{
    nt_attr *attr;
    NT_TRY(nt_read_op_add_attr(op, m->name, &attr));
    if (m->n)
        return read_bodies(r, &m->n, 1, attr);
    if (m->n_nets > 0)
        return read_bodies(r, m->nets, m->n_nets, attr);
    if (m->has_i || m->has_f) {
        *attr = m->has_i ? nt_attr_int(m->name, m->i) : nt_attr_float(m->name, m->f);
        return NT_OK;
    }
    if (m->has_s)
        return nt_read_string(r, m->s, attr);
    if (m->n_floats > 0)
        return nt_read_numbers(r, op, max_attrs, NT_ATTR_FLOATS, m->floats, m->n_floats);
    if (m->n_ints > 0)
        return nt_read_numbers(r, op, max_attrs, NT_ATTR_INTS, m->ints, m->n_ints);
    if (m->n_strings > 0)
        return nt_read_strings(r, m->strings, m->n_strings, attr);
    if (m->t) {
        nt_tensor *tensor;
        NT_TRY(nt_caffe2_read_tensor(r, m->t, &tensor));
        return nt_read_tensor_attr(r, tensor, attr);
    }
    attr->count = m->n_tensors + m->n_qtensors + m->base.n_unknown_fields;
    return NT_OK;
}

static nt_status read_scope(nt_reader *r, const NtCaffe2__Op *message, nt_read_op *op)
{
    const NtCaffe2__Arg *seeded = op_arg(message, NT_MARKER_SEEDED);
    const NtCaffe2__Arg *condition = op_arg(message, NT_MARKER_CONDITION);
    if (!seeded)
        return NT_OK;
    if ((uint64_t)seeded->i >= message->n_input || (uint64_t)seeded->i > message->n_output ||
        (condition && (uint64_t)condition->i >= message->n_output))
        return nt_fail(NT_ERR_FORMAT, "its " NT_MARKER_SEEDED " or " NT_MARKER_CONDITION " is out of range");
    op->detail.is_scoped = true;
    op->detail.n_seeded = (size_t)seeded->i;
    if (!condition)
        return NT_OK;
    const char **inputs =
        nt_arena_copy(r->arena, (const void *)op->op.inputs, op->op.n_inputs, sizeof *inputs);
    if (!inputs)
        return NT_ERR_MEMORY;
    inputs[0] = "";
    op->op.inputs = inputs;
    op->detail.writes_condition = true;
    op->detail.condition = (size_t)condition->i;
    return NT_OK;
}

static nt_status read_args(nt_reader *r, const NtCaffe2__Op *message, nt_read_op *op)
{
    for (size_t i = 0; i < message->n_arg; i++) {
        const NtCaffe2__Arg *arg = message->arg[i];
        if (nt_caffe2_is_net_pos(arg))
            op->op.net_pos = op->op.net_pos < 0 ? arg->i : op->op.net_pos;
        else if (is_named(arg, NT_MARKER_PINNED))
            op->detail.is_pinned = arg->i == 1;
        else if (!nt_caffe2_is_op_marker(arg))
            NT_TRY(read_arg(r, arg, op, message->n_arg));
    }
    return read_scope(r, message, op);
}

/* Whether the argument, if there is one, lists exactly these names. */
static bool lists_names(const NtCaffe2__Arg *arg, char *const *names, size_t count)
{
    bool same = !arg || arg->n_strings == count;
    for (size_t i = 0; arg && same && i < count; i++)
        same = arg->strings[i].len == strlen(names[i]) &&
               (!*names[i] || nt_bytes_start_with(nt_bytes_of(arg->strings[i]), names[i]));
    return same;
}

/* The file leaves the weights out of the op's inputs, and the IR has them last. */
static nt_status append_weights(nt_reader *r, const NtCaffe2__Arg *weights, nt_read_op *op)
{
    if (!weights)
        return NT_OK;
    nt_attr names = { 0 };
    NT_TRY(nt_read_strings(r, weights->strings, weights->n_strings, &names));
    const char **inputs = nt_arena_alloc(r->arena, op->op.n_inputs + names.count, sizeof *inputs);
    if (!inputs)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < op->op.n_inputs; i++)
        inputs[i] = op->op.inputs[i];
    for (size_t i = 0; i < names.count; i++) {
        if (strlen(names.strings[i].data) != names.strings[i].size)
            return nt_fail(NT_ERR_FORMAT, "a weight has a name with a NUL in it");
        inputs[op->op.n_inputs + i] = names.strings[i].data;
    }
    op->op.inputs = inputs;
    op->op.n_inputs += names.count;
    op->detail.n_weights = names.count;
    return NT_OK;
}

static nt_status read_embedded_net(nt_reader *r, const NtCaffe2__Arg *arg, nt_net_graph *body)
{
    if (!arg || arg->s.len == 0)
        return nt_fail(NT_ERR_FORMAT, "it is missing");
    ProtobufCMessage *embedded;
    NT_TRY(nt_unpack(&r->unpacker, &nt_caffe2__net__descriptor, nt_bytes_of(arg->s), &embedded));
    return read_net(r, (const NtCaffe2__Net *)embedded, false, body);
}

static nt_status read_cut(nt_reader *r, const NtCaffe2__Op *message, nt_read_op *op)
{
    const NtCaffe2__Arg *use_onnx = op_arg(message, NT_CAFFE2_CUT_USE_ONNX);
    bool embeds_onnx = use_onnx && use_onnx->i != 0;
    const char *net_arg = embeds_onnx ? NT_CAFFE2_CUT_SOURCE : NT_CAFFE2_CUT_NET;
    if (embeds_onnx && !op_arg(message, net_arg))
        return nt_fail(
            NT_ERR_UNSUPPORTED,
            "it embeds an ONNX model (use_onnx=1) but not the ops that it replaced, as Caffe2's own "
            "transform leaves it; load the net from before that transform");
    if (!lists_names(op_arg(message, NT_CAFFE2_CUT_INPUTS), message->input, message->n_input) ||
        !lists_names(op_arg(message, NT_CAFFE2_CUT_OUTPUTS), message->output, message->n_output))
        return nt_fail(NT_ERR_UNSUPPORTED, "the op and its net name their inputs or outputs differently");
    NT_TRY(append_weights(r, op_arg(message, NT_CAFFE2_CUT_WEIGHTS), op));

    nt_net_graph body = { 0 };
    nt_status status = read_embedded_net(r, op_arg(message, net_arg), &body);
    if (status != NT_OK)
        return nt_error_wrap(status, "argument '%s'", net_arg);
    const NtCaffe2__Arg *timeout = op_arg(message, "timeout");
    if (timeout && timeout->i > r->model->timeout_ms && !r->file->has_markers)
        r->model->timeout_ms = timeout->i;
    const NtCaffe2__Arg *backend = op_arg(message, NT_CUT_BACKEND);
    nt_bytes built_in = { (const uint8_t *)"cpu", 3 };
    return nt_reader_finish_cut(r, op, backend ? nt_bytes_of(backend->s) : built_in, &body.ops);
}

static nt_status read_op(nt_reader *r, const NtCaffe2__Op *message, bool is_main, nt_list *ops)
{
    if (!message->type || !*message->type)
        return nt_fail(NT_ERR_FORMAT, "op %zu has no type; is this a Caffe2 net?", ops->count);
    nt_read_op *op = nt_reader_new_op(r, message, message->n_arg);
    if (!op)
        return NT_ERR_MEMORY;
    op->op.type = message->type;
    NT_TRY(nt_reader_share_type(r, op));
    op->op.name = message->name;
    op->op.domain = message->domain;
    op->op.n_inputs = message->n_input;
    op->op.inputs = (const char *const *)message->input;
    op->op.n_outputs = message->n_output;
    op->op.outputs = (const char *const *)message->output;
    const char *node_name = message->device_option ? message->device_option->node_name : NULL;
    op->detail.node_name = node_name && *node_name ? node_name : NULL;

    nt_status status;
    if (strcmp(message->type, NT_CUT_TYPE) != 0)
        status = read_args(r, message, op);
    else if (is_main)
        status = read_cut(r, message, op);
    else
        status = nt_fail(NT_ERR_UNSUPPORTED, "it is nested: only the main net may hold Onnxifi ops");
    if (status != NT_OK)
        return nt_error_wrap(status, "%s", nt_net_op_label(&op->op).text);
    return nt_list_push(r->arena, ops, &op->op);
}

static bool is_rename(const NtCaffe2__Op *op)
{
    return op->type && strcmp(op->type, "Copy") == 0 && op->n_input == 1 && op->n_output == 1 &&
           op_arg(op, NT_MARKER_RENAME);
}

/* `values` maps a port's name to its value where they differ. */
static nt_status read_ports(nt_reader *r, char *const *names, size_t count, const nt_name_map *values,
                            nt_list *ports)
{
    for (size_t i = 0; i < count; i++) {
        nt_net_port *port = nt_reader_new_port(r, names[i], NULL);
        if (!port)
            return NT_ERR_MEMORY;
        const char *value = nt_name_map_get(values, names[i]);
        port->value = value ? value : names[i];
        NT_TRY(nt_list_push(r->arena, ports, port));
    }
    return NT_OK;
}

static nt_status read_net(nt_reader *r, const NtCaffe2__Net *message, bool is_main, nt_net_graph *graph)
{
    graph->name = message->name;
    graph->file = message;
    nt_name_map values = { .arena = r->scratch };
    NT_TRY(read_ports(r, message->external_input, message->n_external_input, &values, &graph->inputs));

    /* Without outputs to fold them into, as in a truncated file, they stay the ops that they are. */
    size_t n_ops = message->n_op;
    for (; message->n_external_output > 0 && n_ops > 0 && is_rename(message->op[n_ops - 1]); n_ops--) {
        const NtCaffe2__Op *copy = message->op[n_ops - 1];
        NT_TRY(nt_name_map_put(&values, copy->output[0], copy->input[0]));
    }
    NT_TRY(read_ports(r, message->external_output, message->n_external_output, &values, &graph->outputs));
    for (size_t i = 0; i < n_ops; i++) {
        if (is_main)
            NT_TRY(nt_progress_report("read", i, n_ops));
        if (!op_arg(message->op[i], NT_MARKER_SEED))
            NT_TRY(read_op(r, message->op[i], is_main, &graph->ops));
    }
    return NT_OK;
}

static nt_status find_cpu_partitions(nt_reader *r, const NtCaffe2__Net *message)
{
    for (size_t i = 0; i < message->n_partition_info; i++) {
        const NtCaffe2__Partition *partition = message->partition_info[i];
        if (partition->name && partition->n_device_id == 0)
            NT_TRY(nt_list_push(r->arena, &r->model->cpu_partitions, partition->name));
    }
    return NT_OK;
}

nt_status nt_caffe2_read(nt_reader *r, nt_bytes bytes)
{
    ProtobufCMessage *unpacked;
    NT_TRY(nt_unpack(&r->unpacker, &nt_caffe2__net__descriptor, bytes, &unpacked));
    r->file->message = unpacked;
    const NtCaffe2__Net *message = (const NtCaffe2__Net *)unpacked;
    if (message->n_op == 0 && message->n_external_output == 0)
        return nt_fail(NT_ERR_FORMAT, "it has no ops and no outputs, so it is truncated or not a Caffe2 net");

    nt_list markers = { 0 };
    for (size_t i = 0; i < message->n_arg; i++)
        NT_TRY(nt_reader_collect_marker(r, &markers, message->arg[i]->name, message->arg[i]->s));
    NT_TRY(nt_markers_read(r->model, &markers, r->scratch));
    NT_TRY(find_cpu_partitions(r, message));
    return read_net(r, message, true, &r->model->graph);
}

nt_status nt_caffe2_read_init(nt_reader *r, nt_bytes bytes, nt_net_graph *init)
{
    ProtobufCMessage *unpacked;
    NT_TRY(nt_unpack(&r->unpacker, &nt_caffe2__net__descriptor, bytes, &unpacked));
    return read_net(r, (const NtCaffe2__Net *)unpacked, false, init);
}
