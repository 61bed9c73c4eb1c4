/* Slice. */
#include "ops/rule.h"
#include "ops/walk.h"

enum {
    DATA,
    STARTS,
    ENDS,
    AXES,
    STEPS
};

/* Exporters write "to the end" as a number beyond this, which no arithmetic on sizes should meet. */
static const int64_t far_away = INT64_C(1) << 62;

/* A start or end counted from the front of the axis, but not yet clamped. False if its sign is not known. */
static bool resolve_position(nt_dim_pool *pool, nt_dim size, nt_dim *position)
{
    if (nt_dim_least(*position) >= far_away)
        *position = size;
    else if (nt_dim_most(*position) <= -far_away)
        *position = nt_dim_of(-1);
    else if (nt_dim_most(*position) < 0)
        *position = nt_dim_add(pool, *position, size);
    else
        return nt_dim_least(*position) >= 0;
    return true;
}

static nt_dim sliced_size(nt_dim_pool *pool, nt_dim size, nt_dim start, nt_dim end, nt_dim step)
{
    if (!nt_dim_is_constant(step) || !resolve_position(pool, size, &start) ||
        !resolve_position(pool, size, &end))
        return nt_dim_fresh(pool, nt_bound_of(size));

    nt_dim distance;
    if (step.value > 0) {
        /* Clamping the start after subtracting it lets the last k of n come out as min(k, n). */
        end = nt_dim_min(pool, end, size);
        distance = nt_dim_sub(pool, end, start);
        if (nt_dim_most(start) <= 0)
            distance = end;
        else if (nt_dim_least(start) < 0)
            distance = nt_dim_min(pool, distance, end);
    } else {
        start = nt_dim_min(pool, nt_dim_max(pool, start, nt_dim_of(0)), nt_dim_sub(pool, size, nt_dim_of(1)));
        distance = nt_dim_sub(pool, start, nt_dim_max(pool, end, nt_dim_of(-1)));
    }
    return nt_dim_count_steps(pool, distance, step.value);
}

typedef struct slice_lists {
    nt_int_list starts;
    nt_int_list ends;
    nt_int_list steps;
    nt_axes axes;
} slice_lists;

static nt_status read_lists(const nt_ir_node *node, slice_lists *lists)
{
    int rank = nt_input_type(node, DATA)->rank;
    NT_TRY(nt_read_list(node, STARTS, (size_t)rank, &lists->starts));
    NT_TRY(nt_read_list(node, ENDS, (size_t)rank, &lists->ends));
    NT_TRY(nt_read_list(node, STEPS, (size_t)rank, &lists->steps));
    NT_TRY(nt_read_axes_or_first(node, AXES, rank, lists->starts.count, &lists->axes));

    const int64_t counts[] = { [STARTS] = lists->starts.count,
                               [ENDS] = lists->ends.count,
                               [AXES] = lists->axes.count,
                               [STEPS] = lists->steps.count };
    for (size_t i = ENDS; i <= STEPS; i++) {
        if (!nt_has_input(node, i))
            continue;
        if (counts[i] == NT_UNKNOWN || counts[STARTS] == NT_UNKNOWN)
            lists->starts.items = NULL;
        else if (counts[i] != counts[STARTS])
            return nt_fail_inputs(node, STARTS, i, "differ in length");
    }
    return NT_OK;
}

static nt_status infer_slice(nt_ir_graph *graph, nt_ir_node *node)
{
    slice_lists lists;
    NT_TRY(read_lists(node, &lists));
    nt_shape shape;
    nt_shape_of(nt_input_type(node, DATA), &shape);

    if (!lists.axes.is_known || !lists.starts.items || !lists.ends.items || !lists.steps.items) {
        for (int axis = 0; axis < shape.rank; axis++) {
            if (!lists.axes.is_known || nt_mask_has(lists.axes.mask, axis))
                shape.dims[axis] = nt_dim_fresh(graph->dims, nt_bound_of(shape.dims[axis]));
        }
        return nt_set_result(node, &shape);
    }
    for (int i = 0; i < lists.axes.count; i++) {
        int axis = lists.axes.items[i];
        nt_dim step = nt_has_input(node, STEPS) ? lists.steps.items[i] : nt_dim_of(1);
        if (nt_dim_is(step, 0))
            return nt_fail(NT_ERR_SHAPE, "the step on axis %d is 0", axis);
        shape.dims[axis] =
            sliced_size(graph->dims, shape.dims[axis], lists.starts.items[i], lists.ends.items[i], step);
    }
    return nt_set_result(node, &shape);
}

/* Where a slice that is not empty begins. */
static int64_t first_index(int64_t start, int64_t size)
{
    if (start < 0)
        return start < -size ? 0 : start + size;
    return start < size ? start : size - 1;
}

static nt_status run_slice(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[DATA];
    const nt_view *y = call->outputs[0];
    const nt_view *steps = nt_kernel_input(call, STEPS);
    if (y->count == 0)
        return NT_OK;

    nt_layout layout;
    nt_layout_broadcast(x->dims, x->rank, x->rank, &layout);
    for (size_t i = 0; i < call->inputs[STARTS]->count; i++) {
        int axis = nt_view_axis(nt_kernel_input(call, AXES), i, x->rank);
        layout.offset +=
            first_index(nt_view_integer(call->inputs[STARTS], i), x->dims[axis]) * layout.strides[axis];
        if (steps && y->dims[axis] > 1) /* a step that is never taken may be huge */
            layout.strides[axis] *= nt_view_integer(steps, i);
    }
    nt_copy_strided(y, x, y->dims, y->rank, &layout);
    return NT_OK;
}

const nt_op nt_op_slice = {
    .name = "Slice",
    .inputs = { 3, 5 },
    .outputs = { 1, 1 },
    .flags = NT_OP_MOVES_DATA,
    .shape_operands = NT_OPERAND(STARTS) | NT_OPERAND(ENDS) | NT_OPERAND(AXES) | NT_OPERAND(STEPS),
    .dtypes = NT_WHOLE_BYTES,
    .operand_dtypes = { [STARTS] = NT_INDICES,
                        [ENDS] = NT_INDICES,
                        [AXES] = NT_INDICES,
                        [STEPS] = NT_INDICES },
    .infer = infer_slice,
    .reference = run_slice,
};
