#include <inttypes.h>

#include "command.h"
#include "inputs.h"
#include "json.h"
#include "unsupported.h"

enum {
    MAX_SHOWN_LINES = 24 /* in each list; the JSON has everything */
};

typedef struct contents {
    tally inputs;
    tally quantized_weights;
    tally op_types;
    unsupported_ops unsupported;
    size_t n_ops;
    size_t n_partitions;
    size_t n_weights;
    uint64_t weight_bytes;
} contents;

static void count_op(void *user, const nt_net_op *op)
{
    contents *c = user;
    if (op->backend)
        return;
    text type = { 0 };
    text_add_op_type(&type, op);
    tally_entry_for(&c->op_types, text_get(&type))->count++;
    text_free(&type);
    c->n_ops++;
}

static void count_weight(void *user, const char *name, const nt_view *view)
{
    contents *c = user;
    if (tally_find(&c->inputs, name))
        return;
    c->n_weights++;
    if (view->quantization)
        tally_entry_for(&c->quantized_weights, name);
    c->weight_bytes += nt_dtype_bytes(view->dtype, view->count);
}

static contents survey(const job *j)
{
    contents c = { .inputs = list_net_inputs(j), .unsupported = unsupported_find(j) };
    nt_net_each_op(j->net, count_op, &c);
    tally_sort(&c.op_types);
    nt_workspace_each(j->ws, count_weight, &c);
    for (size_t i = 0; i < nt_net_op_count(j->net); i++)
        c.n_partitions += nt_net_op_at(j->net, i)->backend != NULL;
    return c;
}

/* What the net declares of an input, or more exactly, the hint that it was cut with. */
static nt_port describe_input(const job *j, const tally_entry *input)
{
    nt_port port = { .name = input->key, .rank = NT_UNKNOWN };
    if (input->item)
        port = *(const nt_port *)input->item;

    const nt_port *hint = nt_net_shape_hint(j->net, input->key);
    return hint ? *hint : port;
}

static const char *domain_name(const nt_opset *opset)
{
    return opset->domain && *opset->domain ? opset->domain : "ai.onnx";
}

static void add_size(text *t, uint64_t bytes)
{
    static const char *const units[] = { "kB", "MB", "GB", "TB" };
    if (bytes < 1000) {
        text_add(t, "%" PRIu64 " byte%s", bytes, plural((size_t)bytes));
        return;
    }
    size_t unit = 0;
    double size = (double)bytes / 1000;
    for (; size >= 1000 && unit + 1 < sizeof units / sizeof units[0]; unit++)
        size /= 1000;
    text_add(t, "%.1f %s", size, units[unit]);
}

static void print_overview(const job *j, const contents *c)
{
    const char *name = nt_net_name(j->net);
    print_line("Format:  %s", nt_net_format(j->net) == NT_FORMAT_ONNX ? "ONNX" : "Caffe2");
    if (*name)
        print_line("Name:    %s", name);

    text line = { 0 };
    for (size_t i = 0; nt_net_opset_at(j->net, i); i++) {
        const nt_opset *opset = nt_net_opset_at(j->net, i);
        text_add(&line, "%s%s %" PRId64, i > 0 ? ", " : "", domain_name(opset), opset->version);
    }
    if (line.size > 0)
        print_line("Opsets:  %s", text_get(&line));
    text_free(&line);

    if (job_lacks_init_net(j)) {
        print_line("Weights: not loaded; without --init they are listed as inputs");
        return;
    }
    add_size(&line, c->weight_bytes);
    print_line("Weights: %zu tensor%s, %s", c->n_weights, plural(c->n_weights), text_get(&line));
    text_free(&line);
}

static void print_heading(const char *title, size_t count)
{
    print_gap();
    print_line("%s (%zu):", title, count);
}

static void print_rest(size_t count)
{
    if (count > MAX_SHOWN_LINES)
        print_line("  ... and %zu more (--json lists all)", count - MAX_SHOWN_LINES);
}

static void print_port(const nt_port *port)
{
    text type = { 0 };
    if (port->dtype != NT_UNDEFINED || port->rank != NT_UNKNOWN) {
        text_add(&type, ": ");
        text_add_port(&type, port);
    }
    print_line("  %s%s", port->name, text_get(&type));
    text_free(&type);
}

static void print_ports(const job *j, const contents *c)
{
    print_heading("Inputs", tally_size(&c->inputs));
    const tally_entry *input = tally_first(&c->inputs);
    for (size_t shown = 0; input && shown < MAX_SHOWN_LINES; shown++, input = tally_next(input)) {
        nt_port port = describe_input(j, input);
        print_port(&port);
    }
    print_rest(tally_size(&c->inputs));

    size_t n_outputs = 0;
    while (nt_net_output_at(j->net, n_outputs))
        n_outputs++;
    print_heading("Outputs", n_outputs);
    for (size_t i = 0; i < n_outputs && i < MAX_SHOWN_LINES; i++)
        print_port(nt_net_output_at(j->net, i));
    print_rest(n_outputs);
}

/* The workspace keeps the tensor alive. */
static nt_port describe_weight(const job *j, const char *name)
{
    nt_tensor *tensor = NULL;
    if (nt_workspace_get(j->ws, name, &tensor) != NT_OK)
        exit_out_of_memory();
    nt_port port = port_of_view(name, nt_tensor_view(tensor));
    nt_tensor_release(tensor);
    return port;
}

static void print_quantized_weights(const job *j, const contents *c)
{
    size_t count = tally_size(&c->quantized_weights);
    if (count > 0)
        print_heading("Quantized weights", count);
    const tally_entry *weight = tally_first(&c->quantized_weights);
    for (size_t shown = 0; weight && shown < MAX_SHOWN_LINES; shown++, weight = tally_next(weight)) {
        nt_port port = describe_weight(j, weight->key);
        print_port(&port);
    }
    print_rest(count);
}

static void print_op_types(const contents *c)
{
    print_heading("Ops", c->n_ops);
    const tally_entry *type = tally_first(&c->op_types);
    for (size_t shown = 0; type && shown < MAX_SHOWN_LINES; shown++, type = tally_next(type))
        print_line("  %5zu %s", type->count, type->key);
    print_rest(tally_size(&c->op_types));
}

static void print_partition(const nt_net_op *op, size_t index)
{
    tally types = { 0 };
    for (size_t i = 0; i < op->n_body; i++)
        tally_entry_for(&types, op->body[i]->type)->count++;
    text counts = { 0 };
    text_add_op_counts(&counts, &types);
    print_line("  %zu on %s: %s", index, op->backend, text_get(&counts));
    text_free(&counts);
    tally_free(&types);
}

static void print_contents(const job *j, const contents *c)
{
    print_overview(j, c);
    print_ports(j, c);
    print_quantized_weights(j, c);
    print_op_types(c);
    unsupported_print(&c->unsupported);
    if (c->n_partitions == 0)
        return;

    print_heading("Partitions", c->n_partitions);
    size_t shown = 0;
    for (size_t i = 0; i < nt_net_op_count(j->net) && shown < MAX_SHOWN_LINES; i++) {
        const nt_net_op *op = nt_net_op_at(j->net, i);
        if (op->backend)
            print_partition(op, shown++);
    }
    print_rest(c->n_partitions);
}

static void json_opsets(json *out, const nt_net *net)
{
    json_begin_array(out, "opsets");
    for (size_t i = 0; nt_net_opset_at(net, i); i++) {
        json_begin_object(out, NULL);
        json_text(out, "domain", domain_name(nt_net_opset_at(net, i)));
        json_int(out, "version", nt_net_opset_at(net, i)->version);
        json_end_object(out);
    }
    json_end_array(out);
}

static void json_port(json *out, const nt_port *port)
{
    json_begin_object(out, NULL);
    json_port_members(out, port);
    json_end_object(out);
}

static void json_ports(json *out, const job *j, const contents *c)
{
    json_begin_array(out, "inputs");
    for (const tally_entry *input = tally_first(&c->inputs); input; input = tally_next(input)) {
        nt_port port = describe_input(j, input);
        json_port(out, &port);
    }
    json_end_array(out);

    json_begin_array(out, "outputs");
    for (size_t i = 0; nt_net_output_at(j->net, i); i++)
        json_port(out, nt_net_output_at(j->net, i));
    json_end_array(out);
}

static void json_partition(json *out, const nt_net_op *op)
{
    json_begin_object(out, NULL);
    json_text(out, "backend", op->backend);
    json_begin_array(out, "ops");
    for (size_t i = 0; i < op->n_body; i++)
        json_int(out, NULL, op->body[i]->net_pos);
    json_end_array(out);
    json_texts(out, "inputs", op->inputs, op->n_inputs);
    json_texts(out, "outputs", op->outputs, op->n_outputs);
    json_end_object(out);
}

static void print_contents_as_json(const job *j, const contents *c)
{
    json out = json_start();
    json_text(&out, "format", nt_net_format(j->net) == NT_FORMAT_ONNX ? "onnx" : "caffe2");
    json_text(&out, "name", nt_net_name(j->net));
    json_opsets(&out, j->net);
    json_ports(&out, j, c);

    json_count(&out, "ops", c->n_ops);
    json_begin_object(&out, "op_types");
    for (const tally_entry *type = tally_first(&c->op_types); type; type = tally_next(type))
        json_count(&out, type->key, type->count);
    json_end_object(&out);

    json_unsupported(&out, &c->unsupported);

    json_begin_array(&out, "partitions");
    for (size_t i = 0; i < nt_net_op_count(j->net); i++) {
        if (nt_net_op_at(j->net, i)->backend)
            json_partition(&out, nt_net_op_at(j->net, i));
    }
    json_end_array(&out);

    json_count(&out, "weights", c->n_weights);
    json_count(&out, "weight_bytes", c->weight_bytes);
    json_begin_array(&out, "quantized_weights");
    for (const tally_entry *weight = tally_first(&c->quantized_weights); weight;
         weight = tally_next(weight)) {
        nt_port port = describe_weight(j, weight->key);
        json_port(&out, &port);
    }
    json_end_array(&out);
    json_finish(&out);
}

static outcome inspect(job *j)
{
    if (job_load(j) != OUTCOME_DONE)
        return OUTCOME_FAILED;
    if (check(nt_net_check(j->ws, j->net)) != OUTCOME_DONE) {
        inputs_explain_failure(j, &(input_set){ 0 });
        return OUTCOME_FAILED;
    }

    contents c = survey(j);
    if (job_wants_json(j))
        print_contents_as_json(j, &c);
    else
        print_contents(j, &c);
    tally_free(&c.inputs);
    tally_free(&c.quantized_weights);
    tally_free(&c.op_types);
    unsupported_free(&c.unsupported);
    return OUTCOME_DONE;
}

const command inspect_command = {
    .name = "inspect",
    .summary = "Check a model, and show its inputs, outputs, ops and weights",
    .description =
        "Loads the model, checks that it has no cycle and reads nothing undefined, and shows its "
        "format, inputs, outputs, ops by type and weights, and every op that the library can't run. "
        "For a saved cut it shows the partitions too.",
    .examples = "  nettransform inspect model.onnx\n"
                "  nettransform inspect net.pb --init init.pb --json\n",
    .groups = GROUP_MODEL | GROUP_GENERAL,
    .run = inspect,
};
