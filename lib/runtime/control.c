/* Running a control-flow op on the host. lib/eval/control.h describes its registers. */
#include <inttypes.h>

#include "ir/held.h"
#include "ir/tensor_copy.h"
#include "runtime/frame.h"

enum {
    TENSORS_PER_REGISTER = 3 /* two that take turns, and one that stacks a scan output */
};

typedef struct machine {
    const nt_segment *segment;
    const nt_vertex *vertex;
    const nt_control *control;
    const nt_run *run;
    const nt_view **registers; /* NULL for a Caffe2 blob that nothing has written */
    nt_tensor **tensors;
    int64_t trips;
} machine;

size_t nt_control_tensor_count(const nt_control *control)
{
    return (control->n_registers - control->first_variable) * TENSORS_PER_REGISTER;
}

static nt_tensor **tensors_of(const machine *m, size_t variable)
{
    return &m->tensors[(variable - m->control->first_variable) * TENSORS_PER_REGISTER];
}

/* The variable's tensor that it is not now held in. */
static nt_tensor *spare_for(const machine *m, size_t variable)
{
    nt_tensor **tensors = tensors_of(m, variable);
    return m->registers[variable] == &tensors[0]->view ? tensors[1] : tensors[0];
}

static nt_status run_body(const machine *m, size_t index)
{
    const nt_body *body = &m->control->bodies[index];
    if (body->failure)
        return nt_fail(body->status, "%s", body->failure);
    if (!body->graph)
        return NT_OK;
    nt_schedule *schedule = m->segment->bodies[index];
    size_t n_outputs = body->lowered->flow.outputs.count;
    nt_frame *frame = NULL;
    NT_TRY(nt_run_check(m->run));
    NT_TRY(nt_frame_take(schedule, &frame));
    for (size_t i = 0; i < body->lowered->inputs.count; i++)
        frame->inputs[i] = m->registers[body->sources[i]];
    for (size_t i = 0; i < n_outputs; i++)
        frame->outputs[i] = spare_for(m, body->targets[i]);
    nt_status status = nt_frame_execute(schedule, frame, m->run);
    for (size_t i = 0; i < n_outputs; i++)
        m->registers[body->targets[i]] = frame->outputs[i] ? &frame->outputs[i]->view : NULL;
    nt_frame_put_back(schedule, frame);
    return status;
}

static nt_status check_scalar(const nt_view *view, nt_dtype dtype, const char *role)
{
    if (!view)
        return nt_fail(NT_ERR_DATA, "its %s has not been written", role);
    if (view->dtype != dtype || view->count != 1)
        return nt_fail(NT_ERR_SHAPE, "its %s is %s%s, but must be one %s", role, nt_dtype_name(view->dtype),
                       nt_shape_format(view->rank, view->dims).text, nt_dtype_name(dtype));
    return NT_OK;
}

static nt_status test(const nt_view *condition, bool *holds)
{
    NT_TRY(check_scalar(condition, NT_BOOL, "condition"));
    *holds = *(const uint8_t *)condition->data != 0;
    return NT_OK;
}

static nt_status run_if(const machine *m)
{
    bool holds = false;
    NT_TRY(test(m->registers[0], &holds));
    return run_body(m, holds ? 0 : 1);
}

static nt_status run_while(const machine *m)
{
    for (;;) {
        bool holds = false;
        NT_TRY(run_body(m, 1));
        NT_TRY(test(m->registers[m->control->condition], &holds));
        if (!holds)
            return NT_OK;
        NT_TRY(run_body(m, 0));
    }
}

/* Scan outputs */

static size_t stacked_register(const machine *m, size_t index)
{
    return m->control->n_registers - m->control->n_stacked + index;
}

static nt_status stack_slices(machine *m)
{
    for (size_t i = 0; i < m->control->n_stacked; i++) {
        size_t variable = stacked_register(m, i);
        nt_status status = nt_tensor_stack(tensors_of(m, variable)[2], m->trips, m->registers[variable]);
        if (status != NT_OK)
            return nt_error_wrap(status, "scan output %zu", i);
    }
    m->trips++;
    return NT_OK;
}

/* With no iteration to show its shape, it has the sizes that are constants, and 0 for the rest. */
static nt_status make_empty_stack(const nt_type *type, nt_tensor *result)
{
    int64_t dims[NT_MAX_RANK] = { 0 };
    for (int axis = 0; axis < type->rank; axis++)
        dims[axis] = nt_dim_is_constant(type->dims[axis]) ? type->dims[axis].value : 0;
    return nt_tensor_resize(result, type->dtype == NT_UNDEFINED ? NT_FLOAT32 : type->dtype,
                            type->rank == NT_UNKNOWN ? 1 : type->rank, dims);
}

static nt_status finish_stack(const machine *m, size_t index, const nt_edge *edge, nt_tensor *result)
{
    const nt_view *stack = &tensors_of(m, stacked_register(m, index))[2]->view;
    if (m->control->kind == NT_CONTROL_MAP)
        return nt_tensor_assign(result, stack);
    if (m->trips == 0)
        return make_empty_stack(&nt_edge_value(m->segment->region.lowered, edge)->type, result);
    const nt_scan_axis *scan = m->control->stack_axes ? &m->control->stack_axes[index] : &(nt_scan_axis){ 0 };
    int axis = 0;
    NT_TRY(nt_scan_axis_resolve(scan, stack->rank, &axis));
    return nt_tensor_move_first_axis(result, stack, axis, scan->is_reversed);
}

/* Loop and Scan */

static nt_status set_scalar(const machine *m, size_t which, nt_dtype dtype, const void *value)
{
    size_t variable = m->control->first_variable + which;
    nt_tensor *tensor = spare_for(m, variable);
    NT_TRY(nt_tensor_resize(tensor, dtype, m->control->loop_scalar_rank[which], &(int64_t){ 1 }));
    memcpy(tensor->view.data, value, nt_dtype_bytes(dtype, 1));
    m->registers[variable] = &tensor->view;
    return NT_OK;
}

static const nt_view *operand(const machine *m, size_t index)
{
    return index < m->vertex->op->n_inputs ? m->registers[index] : NULL;
}

static nt_status run_loop(machine *m)
{
    int64_t limit = INT64_MAX;
    bool goes_on = true;
    if (operand(m, NT_LOOP_ITERATION)) {
        NT_TRY(check_scalar(operand(m, NT_LOOP_ITERATION), NT_INT64, "trip count"));
        limit = *(const int64_t *)operand(m, NT_LOOP_ITERATION)->data;
    }
    if (operand(m, NT_LOOP_CONDITION))
        NT_TRY(test(operand(m, NT_LOOP_CONDITION), &goes_on));
    while (goes_on && m->trips < limit) {
        NT_TRY(set_scalar(m, NT_LOOP_ITERATION, NT_INT64, &m->trips));
        NT_TRY(set_scalar(m, NT_LOOP_CONDITION, NT_BOOL, &(uint8_t){ 1 }));
        NT_TRY(run_body(m, 0));
        NT_TRY(test(m->registers[m->control->first_variable + NT_LOOP_CONDITION], &goes_on));
        NT_TRY(stack_slices(m));
    }
    return NT_OK;
}

static nt_status count_slices(const machine *m, int64_t *count)
{
    const nt_control *c = m->control;
    for (size_t i = 0; i < c->n_slices; i++) {
        const nt_view *whole = m->registers[c->n_carried + i];
        int axis = 0;
        NT_TRY(nt_scan_axis_resolve(&c->slice_axes[i], whole->rank, &axis));
        if (i > 0 && whole->dims[axis] != *count)
            return nt_fail(NT_ERR_SHAPE, "its scan inputs have %" PRId64 " and %" PRId64 " slices", *count,
                           whole->dims[axis]);
        *count = whole->dims[axis];
    }
    return NT_OK;
}

static nt_status run_scan(machine *m)
{
    const nt_control *c = m->control;
    int64_t count = 0;
    NT_TRY(count_slices(m, &count));
    while (m->trips < count) {
        for (size_t i = 0; i < c->n_slices; i++) {
            const nt_view *whole = m->registers[c->n_carried + i];
            size_t variable = c->first_carried + c->n_carried + i;
            nt_tensor *slice = tensors_of(m, variable)[0];
            int axis = 0;
            NT_TRY(nt_scan_axis_resolve(&c->slice_axes[i], whole->rank, &axis));
            NT_TRY(nt_tensor_take_slice(slice, whole, axis,
                                        c->slice_axes[i].is_reversed ? count - 1 - m->trips : m->trips));
            m->registers[variable] = &slice->view;
        }
        NT_TRY(run_body(m, 0));
        NT_TRY(stack_slices(m));
    }
    return NT_OK;
}

/* SequenceMap */

static nt_status check_mapped(const machine *m)
{
    const nt_view *first = m->registers[0];
    if (!first || first->dtype != NT_SEQUENCE)
        return nt_fail(NT_ERR_SHAPE, "its first input must be a sequence");
    for (size_t i = 1; i < m->control->n_slices; i++) {
        const nt_view *other = m->registers[i];
        if (other->dtype == NT_SEQUENCE && other->count != first->count)
            return nt_fail(NT_ERR_SHAPE, "its sequences have %zu and %zu items", first->count, other->count);
    }
    return NT_OK;
}

static nt_status run_map(const machine *m)
{
    const nt_control *c = m->control;
    NT_TRY(check_mapped(m));
    for (size_t i = 0; i < c->n_stacked; i++)
        NT_TRY(nt_tensor_resize(tensors_of(m, stacked_register(m, i))[2], NT_SEQUENCE, 1,
                                m->registers[0]->dims));
    for (size_t item = 0; item < m->registers[0]->count; item++) {
        for (size_t i = 0; i < c->n_slices; i++) {
            const nt_view *whole = m->registers[i];
            m->registers[c->first_variable + i] =
                whole->dtype == NT_SEQUENCE ? nt_view_item(whole, item) : whole;
        }
        NT_TRY(run_body(m, 0));
        for (size_t i = 0; i < c->n_stacked; i++) {
            size_t variable = stacked_register(m, i);
            NT_TRY(nt_tensor_copy_item(tensors_of(m, variable)[2], item, m->registers[variable]));
        }
    }
    return NT_OK;
}

/* The op */

static void load_registers(const machine *m, const nt_frame *frame)
{
    const nt_control *c = m->control;
    for (size_t i = 0; i < c->n_registers; i++) {
        const nt_edge *edge = i < c->first_variable ? m->vertex->reads[i] : NULL;
        m->registers[i] = NULL;
        if (edge)
            m->registers[i] = m->segment->constants[i] ? m->segment->constants[i] : frame->views[edge->index];
    }
    for (size_t i = 0; i < c->n_carried; i++)
        m->registers[c->first_carried + i] = m->registers[c->first_initial + i];
}

static nt_status store_outputs(const machine *m, nt_frame *frame, const nt_view *const *outputs)
{
    const nt_list *needed = &m->segment->region.outputs;
    for (size_t i = 0, next = 0; next < needed->count; i++) {
        const nt_edge *edge = needed->items[next];
        if (m->vertex->writes[i] != edge)
            continue;
        nt_tensor *result = (nt_tensor *)outputs[next++];
        const nt_view *value = m->registers[nt_control_output_register(m->control, i)];
        if (i >= m->control->n_kept)
            NT_TRY(finish_stack(m, i - m->control->n_kept, edge, result));
        else if (value)
            NT_TRY(nt_tensor_assign(result, value));
        else
            frame->views[edge->index] = NULL;
    }
    return NT_OK;
}

static nt_status run_machine(machine *m)
{
    switch (m->control->kind) {
    case NT_CONTROL_IF:
        return run_if(m);
    case NT_CONTROL_WHILE:
        return run_while(m);
    case NT_CONTROL_LOOP:
        return run_loop(m);
    case NT_CONTROL_MAP:
        return run_map(m);
    default:
        return run_scan(m);
    }
}

nt_status nt_run_control(const nt_segment *segment, nt_frame *frame, const nt_view *const *outputs,
                         const nt_run *run)
{
    const nt_vertex *vertex = segment->region.vertices.items[0];
    machine m = { .segment = segment,
                  .vertex = vertex,
                  .control = segment->region.lowered->ops[vertex->index].control,
                  .run = run,
                  .registers = frame->registers,
                  .tensors = frame->variables };
    load_registers(&m, frame);
    nt_status status = run_machine(&m);
    if (status == NT_OK)
        status = store_outputs(&m, frame, outputs);
    return status == NT_OK ? NT_OK : nt_error_wrap(status, "%s", nt_net_op_label(vertex->op).text);
}
