#include "ops/window.h"

nt_status nt_window_check_groups(const nt_ir_node *node, nt_dim count, const char *what)
{
    int64_t groups = nt_rule_attr(node, "group")->i;
    if (groups < 1)
        return nt_fail(NT_ERR_GRAPH, "group is %" PRId64 ", but must be at least 1", groups);
    if (nt_dim_is_constant(count) && count.value % groups != 0)
        return nt_fail(NT_ERR_SHAPE, "%" PRId64 " %s can't form %" PRId64 " groups", count.value, what,
                       groups);
    return NT_OK;
}

nt_status nt_window_settle_kernel(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_type *w = nt_input_type(node, 1);
    const nt_attr *given = nt_rule_attr(node, "kernel_shape");
    size_t rank = (size_t)w->rank - 2;
    int64_t kernel[NT_MAX_SPATIAL];
    for (size_t axis = 0; axis < rank; axis++) {
        nt_dim size = w->dims[axis + 2];
        if (given && (given->count != rank || nt_dim_conflict(size, nt_dim_of(given->ints[axis]))))
            return nt_fail(NT_ERR_SHAPE, "kernel_shape doesn't match the weights %s",
                           nt_type_format(graph->dims, w).text);
        if (!given && !nt_dim_is_constant(size)) {
            graph->needs_sizes = true;
            return nt_fail(NT_ERR_UNSUPPORTED, "its weights %s vary in size, and it has no kernel_shape",
                           nt_type_format(graph->dims, w).text);
        }
        kernel[axis] = size.value;
    }
    return given ? NT_OK : nt_set_ints_attr(graph, node, "kernel_shape", kernel, rank);
}

/* The upper limit keeps a window's extent from overflowing. */
nt_status nt_window_normalise_list(nt_ir_graph *graph, nt_ir_node *node, const char *name, size_t count,
                                   int64_t least)
{
    const nt_attr *attr = nt_rule_attr(node, name);
    if (!attr) {
        int64_t items[2 * NT_MAX_SPATIAL];
        for (size_t i = 0; i < count; i++)
            items[i] = least;
        return nt_set_ints_attr(graph, node, name, items, count);
    }
    if (attr->count != count)
        return nt_fail(NT_ERR_SHAPE, "%s has %zu items, but an input of rank %d needs %zu", name, attr->count,
                       nt_input_type(node, 0)->rank, count);
    for (size_t i = 0; i < count; i++) {
        if (attr->ints[i] < least)
            return nt_fail(NT_ERR_GRAPH, "%s holds %" PRId64 ", but the least is %" PRId64, name,
                           attr->ints[i], least);
        if (attr->ints[i] > INT32_MAX)
            return nt_fail(NT_ERR_UNSUPPORTED, "%s holds %" PRId64 ", which is too large", name,
                           attr->ints[i]);
    }
    return NT_OK;
}

static nt_window window_of_attrs(const nt_attr *attrs, size_t count)
{
    const nt_attr *kernel = nt_attr_find(attrs, count, "kernel_shape");
    return (nt_window){
        .rank = (int)kernel->count,
        .kernel = kernel->ints,
        .strides = nt_attr_find(attrs, count, "strides")->ints,
        .dilations = nt_attr_find(attrs, count, "dilations")->ints,
        .pads = nt_attr_find(attrs, count, "pads")->ints,
    };
}

static nt_status slide(nt_dim_pool *pool, const nt_window *w, int axis, bool rounds_up, nt_dim *size)
{
    /* A window may start as far as `size + slack` into the padded input. */
    int64_t before = w->pads[axis];
    int64_t slack = before + w->pads[w->rank + axis] - nt_window_extent(w, axis);
    if (rounds_up) {
        slack += w->strides[axis] - 1;
        if (slack >= before) /* but then none starts in the trailing pad */
            slack = before - 1;
    }
    nt_dim room = nt_dim_add(pool, *size, nt_dim_of(slack));
    if (nt_dim_is_constant(room) && room.value < 0) {
        if (nt_dim_is(*size, 0))
            return NT_OK;
        return nt_fail(NT_ERR_SHAPE,
                       "a window of %" PRId64 " doesn't fit axis %d, of size %" PRId64 ", even with its pads",
                       nt_window_extent(w, axis), axis + 2, size->value);
    }
    *size = nt_dim_add(pool, nt_dim_div(pool, room, nt_dim_of(w->strides[axis])), nt_dim_of(1));
    return NT_OK;
}

/* SAME_UPPER and SAME_LOWER. The pads become explicit once every size is a constant. */
static nt_status pad_to_same(nt_ir_graph *graph, nt_ir_node *node, const nt_window *w, bool extra_is_last,
                             nt_shape *shape)
{
    int64_t pads[2 * NT_MAX_SPATIAL];
    bool are_constants = true;
    for (int axis = 0; axis < w->rank; axis++) {
        nt_dim size = shape->dims[axis + 2];
        are_constants = are_constants && nt_dim_is_constant(size);
        shape->dims[axis + 2] = nt_dim_ceil_div(graph->dims, size, w->strides[axis]);

        int64_t under_last_window = size.value > 0 ? (size.value - 1) % w->strides[axis] + 1 : INT64_MAX;
        int64_t total =
            nt_window_extent(w, axis) > under_last_window ? nt_window_extent(w, axis) - under_last_window : 0;
        pads[axis] = extra_is_last ? total / 2 : total - total / 2;
        pads[w->rank + axis] = total - pads[axis];
    }
    if (nt_rule_attr(node, "ceil_mode"))
        nt_set_attr(node, nt_attr_int("ceil_mode", 0));
    if (!are_constants)
        return NT_OK;
    nt_set_attr(node, nt_attr_string("auto_pad", "NOTSET"));
    NT_TRY(nt_set_ints_attr(graph, node, "pads", pads, 2 * (size_t)w->rank));
    return nt_window_normalise_list(graph, node, "pads", 2 * (size_t)w->rank, 0);
}

nt_status nt_window_normalise(nt_ir_graph *graph, nt_ir_node *node, nt_window *w)
{
    size_t rank = (size_t)nt_input_type(node, 0)->rank - 2;
    NT_TRY(nt_window_normalise_list(graph, node, "kernel_shape", rank, 1));
    NT_TRY(nt_window_normalise_list(graph, node, "strides", rank, 1));
    NT_TRY(nt_window_normalise_list(graph, node, "dilations", rank, 1));
    NT_TRY(nt_window_normalise_list(graph, node, "pads", 2 * rank, 0));
    *w = window_of_attrs(node->attrs, node->n_attrs);

    const char *auto_pad = nt_rule_attr(node, "auto_pad")->s;
    for (size_t i = 0; i < 2 * rank && strcmp(auto_pad, "NOTSET") != 0; i++) {
        if (w->pads[i] != 0)
            return nt_fail(NT_ERR_GRAPH, "pads can't be given with auto_pad = '%s'", auto_pad);
    }
    if (strcmp(auto_pad, "VALID") == 0)
        nt_set_attr(node, nt_attr_string("auto_pad", "NOTSET"));
    return NT_OK;
}

nt_status nt_window_infer(nt_ir_graph *graph, nt_ir_node *node, nt_shape *shape)
{
    NT_TRY(nt_expect_rank(node, 0, 3, NT_MAX_RANK));
    nt_shape_of(nt_input_type(node, 0), shape);
    nt_window w;
    NT_TRY(nt_window_normalise(graph, node, &w));
    const char *auto_pad = nt_rule_attr(node, "auto_pad")->s;
    if (strcmp(auto_pad, "NOTSET") != 0)
        return pad_to_same(graph, node, &w, strcmp(auto_pad, "SAME_UPPER") == 0, shape);
    const nt_attr *ceil_mode = nt_rule_attr(node, "ceil_mode");
    for (int axis = 0; axis < w.rank; axis++)
        NT_TRY(slide(graph->dims, &w, axis, ceil_mode && ceil_mode->i, &shape->dims[axis + 2]));
    return NT_OK;
}

nt_window nt_window_of(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    const nt_view *y = call->outputs[0];
    nt_window w = window_of_attrs(call->attrs, call->n_attrs);
    w.input = x->dims + 2;
    w.output = y->dims + 2;
    w.input_plane = nt_view_span(x, 2, x->rank);
    w.output_plane = nt_view_span(y, 2, y->rank);
    return w;
}

/* How many of the taps along `axis` lie less than `distance` from the first. */
static int64_t taps_within(const nt_window *w, int axis, int64_t distance)
{
    int64_t count = distance > 0 ? (distance - 1) / w->dilations[axis] + 1 : 0;
    return count < w->kernel[axis] ? count : w->kernel[axis];
}

static void locate_tap(nt_taps *taps)
{
    const nt_window *w = taps->window;
    taps->in_input = 0;
    taps->in_kernel = 0;
    for (int axis = 0; axis < w->rank; axis++) {
        int64_t coordinate = taps->origin[axis] + taps->index[axis] * w->dilations[axis];
        taps->in_input = taps->in_input * (size_t)w->input[axis] + (size_t)coordinate;
        taps->in_kernel = taps->in_kernel * (size_t)w->kernel[axis] + (size_t)taps->index[axis];
    }
}

bool nt_taps_start(nt_taps *taps, const nt_window *w, size_t position)
{
    bool has_taps = true;
    taps->window = w;
    taps->n_padded = 1;
    for (int axis = w->rank - 1; axis >= 0; axis--) {
        int64_t origin = (int64_t)(position % (size_t)w->output[axis]) * w->strides[axis] - w->pads[axis];
        position /= (size_t)w->output[axis];
        taps->origin[axis] = origin;
        taps->index[axis] = taps->first[axis] = taps_within(w, axis, -origin);
        taps->end[axis] = taps_within(w, axis, w->input[axis] - origin);
        taps->n_padded *= (double)taps_within(w, axis, w->input[axis] + w->pads[w->rank + axis] - origin);
        has_taps = has_taps && taps->first[axis] < taps->end[axis];
    }
    if (has_taps)
        locate_tap(taps);
    return has_taps;
}

bool nt_taps_next(nt_taps *taps)
{
    for (int axis = taps->window->rank - 1; axis >= 0; axis--) {
        if (++taps->index[axis] < taps->end[axis]) {
            locate_tap(taps);
            return true;
        }
        taps->index[axis] = taps->first[axis];
    }
    return false;
}
