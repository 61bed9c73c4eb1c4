/* What the attributes and operands of each control-flow op mean. */
#include <inttypes.h>

#include "base/error.h"
#include "eval/control.h"
#include "lower/lower.h"

enum {
    FIRST_OPSET_OF_TODAYS_SCAN = 9
};

bool nt_is_control(const nt_net_op *op, nt_format format)
{
    if (format == NT_FORMAT_CAFFE2)
        return op->detail->is_scoped;
    return nt_domain_is_default(op->domain) &&
           (strcmp(op->type, "If") == 0 || strcmp(op->type, "Loop") == 0 || strcmp(op->type, "Scan") == 0 ||
            strcmp(op->type, "SequenceMap") == 0);
}

nt_status nt_scan_axis_resolve(const nt_scan_axis *scan, int rank, int *axis)
{
    if (scan->axis < -rank || scan->axis >= rank)
        return nt_fail(NT_ERR_SHAPE, "scan axis %" PRId64 " is out of range for rank %d", scan->axis, rank);
    *axis = (int)(scan->axis < 0 ? scan->axis + rank : scan->axis);
    return NT_OK;
}

static nt_status check_attr_names(const nt_net_op *op, nt_format format, const char *const *known)
{
    for (size_t i = 0; i < op->n_attrs; i++) {
        const char *name = op->attrs[i].name;
        const char *const *match = known;
        while (*match && strcmp(*match, name) != 0)
            match++;
        if (!*match && !(format == NT_FORMAT_CAFFE2 && nt_caffe2_attr_is_inert(name)))
            return nt_fail(NT_ERR_UNSUPPORTED, "attribute '%s' is not supported", name);
    }
    return NT_OK;
}

static nt_status find_body(const nt_net_op *op, const char *name, bool is_required, nt_body *body)
{
    const nt_attr *attr = nt_attr_find(op->attrs, op->n_attrs, name);
    if (attr ? attr->kind != NT_ATTR_GRAPHS || attr->count != 1 : is_required)
        return nt_fail(NT_ERR_GRAPH, "attribute '%s' must be a graph", name);
    body->attribute = name;
    body->graph = attr ? attr->graphs[0] : NULL;
    return NT_OK;
}

static nt_status check_ports(const nt_net_graph *body, size_t n_inputs, size_t n_outputs)
{
    if (body->inputs.count != n_inputs || body->outputs.count != n_outputs)
        return nt_fail(NT_ERR_GRAPH, "its body has %zu inputs and %zu outputs, but needs %zu and %zu",
                       body->inputs.count, body->outputs.count, n_inputs, n_outputs);
    return NT_OK;
}

static nt_status check_given(const nt_net_op *op, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        if (i >= op->n_inputs || !*op->inputs[i])
            return nt_fail(NT_ERR_GRAPH, "input %zu is missing", i);
    }
    return NT_OK;
}

static nt_status describe_caffe2(const nt_net_op *op, nt_control *c)
{
    static const char *const if_attrs[] = { "then_net", "else_net", NULL };
    static const char *const while_attrs[] = { "loop_net", "cond_net", NULL };
    c->kind = strcmp(op->type, "While") == 0 ? NT_CONTROL_WHILE : NT_CONTROL_IF;
    const char *const *names = c->kind == NT_CONTROL_WHILE ? while_attrs : if_attrs;
    NT_TRY(check_attr_names(op, NT_FORMAT_CAFFE2, names));
    NT_TRY(find_body(op, names[0], true, &c->bodies[0]));
    NT_TRY(find_body(op, names[1], false, &c->bodies[1]));
    c->first_initial = 1;
    c->n_carried = op->detail->n_seeded;
    c->n_kept = op->n_outputs;
    c->n_registers += op->n_outputs;
    if (op->detail->writes_condition)
        c->condition = c->first_variable + op->detail->condition;
    return check_given(op, op->detail->writes_condition ? 1 : 0, 1 + c->n_carried);
}

static nt_status describe_if(const nt_net_op *op, nt_control *c)
{
    static const char *const names[] = { "then_branch", "else_branch", NULL };
    NT_TRY(check_attr_names(op, NT_FORMAT_ONNX, names));
    for (size_t i = 0; i < NT_MAX_BODIES; i++) {
        NT_TRY(find_body(op, names[i], true, &c->bodies[i]));
        NT_TRY(check_ports(c->bodies[i].graph, 0, op->n_outputs));
    }
    c->kind = NT_CONTROL_IF;
    c->n_kept = op->n_outputs;
    c->n_registers += op->n_outputs;
    return check_given(op, 0, 1);
}

/* The op may leave out its last outputs, so the body says how many there are. */
static nt_status count_stacked(const nt_net_op *op, size_t n_others, nt_control *c)
{
    size_t n_results = c->bodies[0].graph->outputs.count;
    c->n_stacked = n_results > n_others ? n_results - n_others : 0;
    c->n_kept = c->n_carried;
    if (op->n_outputs > c->n_kept + c->n_stacked)
        return nt_fail(NT_ERR_GRAPH, "it has %zu outputs, more than its body gives", op->n_outputs);
    return NT_OK;
}

static nt_status describe_loop(const nt_net_op *op, nt_control *c)
{
    static const char *const names[] = { "body", NULL };
    NT_TRY(check_attr_names(op, NT_FORMAT_ONNX, names));
    NT_TRY(find_body(op, names[0], true, &c->bodies[0]));
    const nt_net_graph *body = c->bodies[0].graph;
    c->kind = NT_CONTROL_LOOP;
    c->first_initial = NT_LOOP_FIRST_CARRIED;
    c->first_carried += NT_LOOP_FIRST_CARRIED;
    c->n_carried = op->n_inputs > NT_LOOP_FIRST_CARRIED ? op->n_inputs - NT_LOOP_FIRST_CARRIED : 0;
    NT_TRY(count_stacked(op, 1 + c->n_carried, c));
    NT_TRY(check_ports(body, NT_LOOP_FIRST_CARRIED + c->n_carried, 1 + c->n_carried + c->n_stacked));
    c->n_registers = c->first_carried + c->n_carried + c->n_stacked;
    for (size_t i = 0; i < NT_LOOP_FIRST_CARRIED; i++)
        c->loop_scalar_rank[i] = ((const nt_net_port *)body->inputs.items[i])->port.rank == 1;
    return check_given(op, NT_LOOP_FIRST_CARRIED, op->n_inputs);
}

/* `names` are those of the attributes that list the axes and the directions. */
static nt_status read_axes(nt_arena *arena, const nt_net_op *op, const char *const *names, size_t count,
                           const nt_scan_axis **result)
{
    const nt_attr *lists[2];
    for (size_t i = 0; i < 2; i++) {
        lists[i] = nt_attr_find(op->attrs, op->n_attrs, names[i]);
        if (lists[i] && (lists[i]->kind != NT_ATTR_INTS || lists[i]->count != count))
            return nt_fail(NT_ERR_GRAPH, "attribute '%s' must list %zu ints", names[i], count);
    }
    nt_scan_axis *axes = nt_arena_alloc(arena, count, sizeof *axes);
    for (size_t i = 0; axes && i < count; i++)
        axes[i] = (nt_scan_axis){ lists[0] ? lists[0]->ints[i] : 0, lists[1] && lists[1]->ints[i] != 0 };
    *result = axes;
    return axes ? NT_OK : NT_ERR_MEMORY;
}

static nt_status describe_scan(nt_arena *arena, const nt_net_op *op, int64_t opset, nt_control *c)
{
    static const char *const names[] = { "body",
                                         "num_scan_inputs",
                                         "scan_input_axes",
                                         "scan_input_directions",
                                         "scan_output_axes",
                                         "scan_output_directions",
                                         NULL };
    if (opset < FIRST_OPSET_OF_TODAYS_SCAN)
        return nt_fail(NT_ERR_UNSUPPORTED, "the Scan of opset 8, with its batch axis, is not supported");
    NT_TRY(check_attr_names(op, NT_FORMAT_ONNX, names));
    NT_TRY(find_body(op, names[0], true, &c->bodies[0]));
    const nt_attr *count = nt_attr_find(op->attrs, op->n_attrs, names[1]);
    if (!count || count->kind != NT_ATTR_INT || count->i < 1 || (uint64_t)count->i > op->n_inputs)
        return nt_fail(NT_ERR_GRAPH, "attribute 'num_scan_inputs' must be from 1 to %zu", op->n_inputs);
    c->kind = NT_CONTROL_SCAN;
    c->n_slices = (size_t)count->i;
    c->n_carried = op->n_inputs - c->n_slices;
    NT_TRY(count_stacked(op, c->n_carried, c));
    NT_TRY(check_ports(c->bodies[0].graph, op->n_inputs, c->n_carried + c->n_stacked));
    c->n_registers += op->n_inputs + c->n_stacked;
    NT_TRY(read_axes(arena, op, &names[2], c->n_slices, &c->slice_axes));
    NT_TRY(read_axes(arena, op, &names[4], c->n_stacked, &c->stack_axes));
    return check_given(op, 0, op->n_inputs);
}

static nt_status describe_map(const nt_net_op *op, nt_control *c)
{
    static const char *const names[] = { "body", NULL };
    NT_TRY(check_attr_names(op, NT_FORMAT_ONNX, names));
    NT_TRY(find_body(op, names[0], true, &c->bodies[0]));
    c->kind = NT_CONTROL_MAP;
    c->n_slices = op->n_inputs;
    NT_TRY(count_stacked(op, 0, c));
    NT_TRY(check_ports(c->bodies[0].graph, c->n_slices, c->n_stacked));
    c->n_registers += c->n_slices + c->n_stacked;
    return check_given(op, 0, op->n_inputs > 0 ? op->n_inputs : 1);
}

nt_status nt_control_describe(nt_arena *arena, const nt_model *model, const nt_vertex *vertex,
                              nt_control *control)
{
    const nt_net_op *op = vertex->op;
    size_t n_reads = vertex->n_reads;
    *control = (nt_control){ .first_variable = n_reads, .first_carried = n_reads, .n_registers = n_reads };
    if (model->format == NT_FORMAT_CAFFE2)
        return describe_caffe2(op, control);
    if (strcmp(op->type, "If") == 0)
        return describe_if(op, control);
    if (strcmp(op->type, "Loop") == 0)
        return describe_loop(op, control);
    if (strcmp(op->type, "SequenceMap") == 0)
        return describe_map(op, control);
    return describe_scan(arena, op, nt_model_opset(model, NULL), control);
}
