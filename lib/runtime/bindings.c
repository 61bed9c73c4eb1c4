/* A run as its caller sees it: checking the tensors that it is given, and handing back the results. */
#include <inttypes.h>

#include "backend/device.h"
#include "backend/profile.h"
#include "eval/bind.h"
#include "ir/held.h"
#include "ir/quantization.h"
#include "runtime/frame.h"
#include "runtime/predictor.h"
#include "runtime/prepare.h"

static nt_status fail_unknown_name(const nt_port_list *list, const char *name)
{
    char names[NT_MESSAGE_SIZE];
    nt_text_buffer buffer = nt_text_begin(names, sizeof names);
    for (size_t i = 0; i < list->count; i++)
        nt_text_append(&buffer, "%s'%s'", i > 0 ? ", " : "", list->ports[i].name);
    return nt_fail(NT_ERR_ARGUMENT, "the net has no %s '%s'; it has %s", list->role, name,
                   list->count > 0 ? names : "none");
}

/* The port for the binding at `position`. */
static nt_status find_port(const nt_port_list *list, const char *name, size_t position, size_t *index)
{
    *index = position;
    if (position < list->count && (!name || strcmp(name, list->ports[position].name) == 0))
        return NT_OK;
    if (!name)
        return nt_fail(NT_ERR_ARGUMENT, "%s %zu has no name, and the net has only %zu", list->role, position,
                       list->count);
    const nt_port *port = nt_name_map_get(&list->by_name, name);
    if (!port)
        return fail_unknown_name(list, name);
    *index = (size_t)(port - list->ports);
    return NT_OK;
}

static nt_status fail_shape(const nt_port *port, const nt_view *view)
{
    return nt_fail(NT_ERR_ARGUMENT, "input '%s' has shape %s, but the net takes %s", port->name,
                   nt_shape_format(view->rank, view->dims).text, nt_port_format(port).text);
}

static nt_status check_input(const nt_port *port, const nt_view *view)
{
    if (port->dtype != NT_UNDEFINED && view->dtype != port->dtype)
        return nt_fail(NT_ERR_ARGUMENT, "input '%s' is %s, but must be %s", port->name,
                       nt_dtype_name(view->dtype), nt_dtype_name(port->dtype));
    if (port->quantization && view->quantization &&
        !nt_quantization_equal(port->quantization, view->quantization))
        return nt_fail(NT_ERR_ARGUMENT, "input '%s' has another scale or zero point than its hint",
                       port->name);
    if (port->rank != NT_UNKNOWN && view->rank != port->rank)
        return fail_shape(port, view);
    for (int axis = 0; axis < port->rank; axis++) {
        if (port->dims[axis] != NT_UNKNOWN && view->dims[axis] != port->dims[axis])
            return fail_shape(port, view);
        if (port->bounds[axis] != NT_UNKNOWN && view->dims[axis] > port->bounds[axis])
            return nt_fail(NT_ERR_ARGUMENT, "input '%s' has shape %s, but '%s' is at most %" PRId64,
                           port->name, nt_shape_format(view->rank, view->dims).text, port->dim_names[axis],
                           port->bounds[axis]);
    }
    return NT_OK;
}

static nt_status check_items(const nt_port *port, const nt_view *view)
{
    if (nt_check_items_are_set(view) != NT_OK)
        return nt_error_wrap(NT_ERR_ARGUMENT, "input '%s'", port->name);
    for (size_t i = 0; port->item && i < view->count; i++) {
        nt_port item = *port->item;
        item.name = port->name;
        if (check_input(&item, nt_view_item(view, i)) != NT_OK ||
            check_items(&item, nt_view_item(view, i)) != NT_OK)
            return nt_error_wrap(NT_ERR_ARGUMENT, "item %zu", i);
    }
    return NT_OK;
}

static nt_status check_tie(const nt_port *ports, const nt_view *const *inputs, const nt_tie *tie)
{
    int64_t first = inputs[tie->first->input]->dims[tie->first->axis];
    int64_t size = inputs[tie->input]->dims[tie->axis];
    if (size == first)
        return NT_OK;
    return nt_fail(NT_ERR_ARGUMENT, "'%s' is %" PRId64 " in input '%s', but %" PRId64 " in input '%s'",
                   ports[tie->input].dim_names[tie->axis], first, ports[tie->first->input].name, size,
                   ports[tie->input].name);
}

static nt_status check_together(const nt_predictor *p, const nt_frame *frame)
{
    for (size_t i = 0; i < p->inputs.count; i++) {
        if (!frame->inputs[i] && nt_edge_is_read(p->schedule->lowered->inputs.items[i]))
            return nt_fail(NT_ERR_ARGUMENT, "input '%s' is missing", p->inputs.ports[i].name);
    }
    for (size_t i = 0; i < p->ties.count; i++)
        NT_TRY(check_tie(p->inputs.ports, frame->inputs, p->ties.items[i]));
    return NT_OK;
}

static nt_status check_location(const nt_predictor *p, const char *role, const char *name,
                                const nt_tensor *tensor)
{
    nt_status status = nt_device_of(p->env.ctx, tensor, &(const nt_backend *){ NULL });
    return status == NT_OK ? NT_OK : nt_error_wrap(status, "%s '%s'", role, name);
}

static nt_status bind_inputs(const nt_predictor *p, const nt_binding *bindings, size_t count, nt_frame *frame)
{
    const nt_port *ports = p->inputs.ports;
    for (size_t i = 0; i < count; i++) {
        size_t index = 0;
        NT_TRY(find_port(&p->inputs, bindings[i].name, i, &index));
        if (!bindings[i].tensor)
            return nt_fail(NT_ERR_ARGUMENT, "the tensor for input '%s' is NULL", ports[index].name);
        if (frame->inputs[index])
            return nt_fail(NT_ERR_ARGUMENT, "input '%s' is given twice", ports[index].name);
        frame->inputs[index] = &bindings[i].tensor->view;
        NT_TRY(check_location(p, "input", ports[index].name, bindings[i].tensor));
        NT_TRY(check_input(&ports[index], frame->inputs[index]));
        NT_TRY(check_items(&ports[index], frame->inputs[index]));
    }
    return check_together(p, frame);
}

static nt_status check_output(const nt_predictor *p, const nt_frame *frame, const char *name,
                              const nt_tensor *tensor)
{
    NT_TRY(check_location(p, "output", name, tensor));
    if (tensor->is_frozen)
        return nt_fail(NT_ERR_ARGUMENT,
                       "output '%s' can't go into a tensor that has been in a workspace or a container",
                       name);
    for (size_t i = 0; i < p->inputs.count; i++) {
        const nt_view *input = frame->inputs[i];
        if (input && nt_tensor_overlaps(tensor, input, nt_dtype_bytes(input->dtype, input->count)))
            return nt_fail(NT_ERR_ARGUMENT, "output '%s' overlaps input '%s'", name, p->inputs.ports[i].name);
    }
    for (size_t i = 0; i < p->outputs.count; i++) {
        const nt_tensor *other = frame->outputs[i];
        if (other && nt_tensor_overlaps(tensor, &other->view, other->capacity))
            return nt_fail(NT_ERR_ARGUMENT, "output '%s' overlaps output '%s'", name,
                           p->outputs.ports[i].name);
    }
    return NT_OK;
}

static nt_status bind_output(const nt_predictor *p, const nt_binding *binding, size_t position,
                             const nt_run *run, nt_frame *frame)
{
    size_t index = 0;
    NT_TRY(find_port(&p->outputs, binding->name, position, &index));
    const char *name = p->outputs.ports[index].name;
    if (frame->outputs[index])
        return nt_fail(NT_ERR_ARGUMENT, "output '%s' is asked for twice", name);
    if (!binding->tensor) {
        const nt_edge *edge = p->schedule->lowered->flow.outputs.items[index];
        const nt_backend *device =
            run->flags & NT_RUN_KEEP_ON_DEVICE ? p->schedule->homes[edge->index].device : NULL;
        return nt_device_tensor_new(p->env.ctx, device, &frame->outputs[index]);
    }
    NT_TRY(check_output(p, frame, name, binding->tensor));
    frame->outputs[index] = binding->tensor;
    return NT_OK;
}

/* Callers size their buffers by the ports, so no result may break what was inferred of it. */
static nt_status check_results(const nt_predictor *p, const nt_frame *frame)
{
    for (size_t i = 0; i < p->outputs.count; i++) {
        const nt_port *port = &p->outputs.ports[i];
        if (!frame->outputs[i])
            continue;
        const nt_view *view = &frame->outputs[i]->view;
        bool agrees = (port->dtype == NT_UNDEFINED || port->dtype == view->dtype) &&
                      (port->rank == NT_UNKNOWN || port->rank == view->rank);
        for (int axis = 0; agrees && axis < port->rank; axis++)
            agrees = port->dims[axis] == NT_UNKNOWN
                         ? port->bounds[axis] == NT_UNKNOWN || view->dims[axis] <= port->bounds[axis]
                         : view->dims[axis] == port->dims[axis];
        if (!agrees)
            return nt_fail(NT_ERR_SHAPE, "output '%s' came to %s%s, but was inferred to be %s", port->name,
                           nt_dtype_name(view->dtype), nt_shape_format(view->rank, view->dims).text,
                           nt_port_format(port).text);
    }
    return NT_OK;
}

/* Gives the caller the tensors that were made for these bindings, or after a failure releases them. */
static void hand_over(const nt_predictor *p, const nt_frame *frame, nt_binding *bindings, size_t count,
                      bool is_done)
{
    for (size_t i = 0; i < count; i++) {
        size_t index = 0;
        if (bindings[i].tensor || find_port(&p->outputs, bindings[i].name, i, &index) != NT_OK)
            continue;
        if (is_done)
            bindings[i].tensor = frame->outputs[index];
        else
            nt_tensor_release(frame->outputs[index]);
    }
}

static nt_status execute(const nt_predictor *p, nt_frame *frame, const nt_run *run)
{
    if (!run->profile)
        return nt_frame_execute(p->schedule, frame, run);
    nt_open_span span;
    NT_TRY(nt_profile_begin_run(run->profile, p->number, &span));
    nt_status status = nt_frame_execute(p->schedule, frame, run);
    return nt_profile_end_run(run->profile, &span, status);
}

nt_status nt_predictor_run(nt_predictor *predictor, const nt_binding *inputs, size_t n_inputs,
                           nt_binding *outputs, size_t n_outputs, const nt_run_options *options)
{
    NT_REQUIRE(predictor);
    if (n_inputs > 0)
        NT_REQUIRE(inputs);
    if (n_outputs > 0)
        NT_REQUIRE(outputs);
    nt_run run;
    nt_frame *frame = NULL;
    NT_TRY(nt_run_begin(options, predictor->timeout_us, &run));
    NT_TRY(nt_frame_take(predictor->schedule, &frame));

    nt_status status = bind_inputs(predictor, inputs, n_inputs, frame);
    size_t n_bound = 0;
    while (status == NT_OK && n_bound < n_outputs) {
        status = bind_output(predictor, &outputs[n_bound], n_bound, &run, frame);
        n_bound += status == NT_OK;
    }
    if (status == NT_OK)
        status = execute(predictor, frame, &run);
    if (status == NT_OK)
        status = check_results(predictor, frame);
    hand_over(predictor, frame, outputs, n_bound, status == NT_OK);
    nt_frame_put_back(predictor->schedule, frame);
    return status;
}

static nt_status bind_shape(const nt_port *port, const nt_input_shape *shape, nt_view *view)
{
    *view = (nt_view){ .struct_size = sizeof *view,
                       .dtype = shape->dtype == NT_UNDEFINED ? port->dtype : shape->dtype,
                       .rank = shape->rank,
                       .dims = shape->dims };
    if (view->dtype == NT_UNDEFINED || (view->rank > 0 && !view->dims))
        return nt_fail(NT_ERR_ARGUMENT, "input '%s' needs a type and sizes", port->name);
    if (nt_shape_measure(view->dtype, view->rank, view->dims, &view->count, NULL) != NT_OK)
        return nt_error_wrap(NT_ERR_ARGUMENT, "input '%s'", port->name);
    return check_input(port, view);
}

/* `views` are as the inputs. */
static nt_status bind_shapes(const nt_predictor *p, const nt_input_shape *shapes, size_t count,
                             nt_view *views, nt_frame *frame)
{
    const nt_port *ports = p->inputs.ports;
    for (size_t i = 0; i < count; i++) {
        size_t index = 0;
        NT_TRY(find_port(&p->inputs, shapes[i].name, i, &index));
        if (frame->inputs[index])
            return nt_fail(NT_ERR_ARGUMENT, "input '%s' is given twice", ports[index].name);
        NT_TRY(bind_shape(&ports[index], &shapes[i], &views[index]));
        frame->inputs[index] = &views[index];
    }
    for (size_t i = 0; i < p->inputs.count; i++) {
        nt_input_shape declared = { .rank = ports[i].rank, .dims = ports[i].dims };
        if (!frame->inputs[i] && bind_shape(&ports[i], &declared, &views[i]) == NT_OK)
            frame->inputs[i] = &views[i];
    }
    return check_together(p, frame);
}

nt_status nt_predictor_prepare(nt_predictor *predictor, const nt_input_shape *shapes, size_t count)
{
    NT_REQUIRE(predictor);
    if (count > 0)
        NT_REQUIRE(shapes);
    nt_frame *frame = NULL;
    NT_TRY(nt_frame_take(predictor->schedule, &frame));
    nt_view *views = nt_alloc(&predictor->arena.allocator, predictor->inputs.count, sizeof *views);
    nt_status status = views ? bind_shapes(predictor, shapes, count, views, frame) : NT_ERR_MEMORY;
    if (status == NT_OK)
        status = nt_frame_prepare(predictor->schedule, frame);
    nt_frame_put_back(predictor->schedule, frame);
    nt_free(&predictor->arena.allocator, views);
    return status;
}
