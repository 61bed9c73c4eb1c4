/* Reductions, ArgMax and ArgMin. */
#include <math.h>

#include "ops/arithmetic.h"

typedef struct reduction {
    const nt_arithmetic *step;
    double identity; /* the result for no elements; an integer type takes its nearest */
    bool is_mean;
} reduction;

static void reduce_shape(const nt_type *x, uint32_t mask, bool keeps_dims, nt_shape *shape)
{
    shape->rank = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        if (!nt_mask_has(mask, axis))
            shape->dims[shape->rank++] = x->dims[axis];
        else if (keeps_dims)
            shape->dims[shape->rank++] = nt_dim_of(1);
    }
}

static nt_status reduce_unknown_axes(nt_dim_pool *pool, const nt_type *x, int n_axes, bool keeps_dims,
                                     nt_shape *shape)
{
    if (!keeps_dims)
        return nt_shape_of_fresh(pool, n_axes == NT_UNKNOWN ? NT_UNKNOWN : x->rank - n_axes,
                                 nt_widest_bound(x), shape);
    shape->rank = x->rank;
    for (int axis = 0; axis < x->rank; axis++) {
        int64_t bound = nt_bound_of(x->dims[axis]);
        shape->dims[axis] = nt_dim_fresh(pool, bound == 0 ? 1 : bound);
    }
    return NT_OK;
}

/* Only to a single element, as when the sizes of a shape are multiplied. */
static nt_status track_reduction(nt_ir_graph *graph, nt_ir_node *node)
{
    const reduction *r = node->op->variant;
    nt_tracked x;
    nt_tracked y;
    if (r->is_mean || !nt_track_applies(node) || !nt_track_measure(node->outputs[0], &y) || y.count != 1)
        return NT_OK;
    NT_TRY(nt_track_read(node->inputs[0], &x));
    if (!x.elements || (x.count == 0 && isinf(r->identity)))
        return NT_OK;
    nt_dim total = x.count > 0 ? x.elements[0] : nt_dim_of((int64_t)r->identity);
    for (size_t i = 1; i < x.count; i++)
        r->step->on_sizes(graph->dims, total, x.elements[i], &total);
    return nt_track_write(node->outputs[0], &total);
}

static nt_status infer_reduce(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_type *x = nt_input_type(node, 0);
    bool keeps_dims = nt_rule_attr(node, "keepdims")->i;
    nt_axes axes;
    NT_TRY(nt_read_axes(node, 1, x->rank, &axes));
    nt_shape shape;
    if (!axes.is_known) {
        NT_TRY(reduce_unknown_axes(graph->dims, x, axes.count, keeps_dims, &shape));
        return nt_set_result(node, &shape);
    }
    bool reduces_all = axes.count == 0 && !nt_rule_attr(node, "noop_with_empty_axes")->i;
    reduce_shape(x, reduces_all ? UINT32_MAX : axes.mask, keeps_dims, &shape);
    NT_TRY(nt_set_result(node, &shape));
    return track_reduction(graph, node);
}

/* The result as it would be with keepdims, so that it broadcasts to the input. */
static nt_view result_with_all_axes(const nt_kernel_call *call, int64_t *dims)
{
    const nt_view *x = call->inputs[0];
    const nt_view *axes = nt_kernel_input(call, 1);
    size_t n_axes = axes ? axes->count : 0;
    bool reduces_all = n_axes == 0 && !nt_kernel_attr(call, "noop_with_empty_axes")->i;
    for (int axis = 0; axis < x->rank; axis++)
        dims[axis] = reduces_all ? 1 : x->dims[axis];
    for (size_t i = 0; i < n_axes; i++)
        dims[nt_view_axis(axes, i, x->rank)] = 1;
    nt_view y = *call->outputs[0];
    y.rank = x->rank;
    y.dims = dims;
    return y;
}

static nt_dtype widest_of_kind(nt_dtype dtype)
{
    if (nt_dtype_in(dtype, NT_FLOATS))
        return NT_FLOAT64;
    return nt_dtype_in(dtype, NT_SIGNED) ? NT_INT64 : NT_UINT64;
}

/* The identity goes by way of the result's own type, whose limits are narrower. */
static void start_totals(const nt_view *totals, const nt_view *y, double identity)
{
    for (size_t i = 0; i < y->count; i++)
        nt_view_set_number(y, i, y->dtype == NT_BOOL ? identity > 0 : identity);
    nt_convert(y->dtype, y->data, totals->dtype, totals->data, y->count);
}

static nt_status run_reduce(const nt_kernel_call *call)
{
    const reduction *r = call->op->variant;
    const nt_view *x = call->inputs[0];
    int64_t dims[NT_MAX_RANK];
    nt_view y = result_with_all_axes(call, dims);
    if (y.count == 0)
        return NT_OK;

    nt_view totals;
    NT_TRY(nt_scratch_view(call, widest_of_kind(x->dtype), &y, &totals));
    start_totals(&totals, &y, r->identity);
    nt_accumulate(r->step, &totals, x);
    /* The mean of nothing is NaN, or 0 for integers. */
    int64_t count = (int64_t)(x->count / y.count);
    if (r->is_mean && (count > 0 || totals.dtype == NT_FLOAT64)) {
        nt_view divisor = nt_scalar_view(NT_INT64, &count);
        nt_combine(&nt_division, &totals, &totals, &divisor);
    }
    nt_convert(totals.dtype, totals.data, y.dtype, y.data, y.count);
    nt_free(call->allocator, totals.data);
    return NT_OK;
}

static const nt_attr_rule reduce_attrs[] = {
    NT_RULE_SWITCH("keepdims", 1),
    NT_RULE_SWITCH("noop_with_empty_axes", 0),
    NT_RULES_END,
};

#define REDUCTION(types, ...)                                                                                \
    .inputs = { 1, 2 }, .outputs = { 1, 1 }, NT_TAKES_LIST, .dtypes = (types), .attrs = reduce_attrs,        \
    .infer = infer_reduce, .reference = run_reduce, .variant = (const reduction[])                           \
    {                                                                                                        \
        {                                                                                                    \
            __VA_ARGS__                                                                                      \
        }                                                                                                    \
    }

enum {
    ORDERED_TYPES = NT_WIDE_NUMBERS | NT_ONLY(NT_INT8) | NT_ONLY(NT_UINT8) | NT_ONLY(NT_BOOL)
};

const nt_op nt_op_reduce_sum = {
    .name = "ReduceSum",
    REDUCTION(NT_WIDE_NUMBERS, .step = &nt_addition),
};

const nt_op nt_op_reduce_mean = {
    .name = "ReduceMean",
    REDUCTION(NT_WIDE_NUMBERS, .step = &nt_addition, .is_mean = true),
};

const nt_op nt_op_reduce_prod = {
    .name = "ReduceProd",
    REDUCTION(NT_WIDE_NUMBERS, .step = &nt_multiplication, .identity = 1),
};

const nt_op nt_op_reduce_max = {
    .name = "ReduceMax",
    REDUCTION(ORDERED_TYPES, .step = &nt_maximum, .identity = -INFINITY),
};

const nt_op nt_op_reduce_min = {
    .name = "ReduceMin",
    REDUCTION(ORDERED_TYPES, .step = &nt_minimum, .identity = INFINITY),
};

/* ArgMax and ArgMin */

static nt_status infer_arg_extreme(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_type *x = nt_input_type(node, 0);
    int axis = (int)nt_rule_attr(node, "axis")->i;
    nt_shape shape;
    reduce_shape(x, 1U << axis, nt_rule_attr(node, "keepdims")->i, &shape);
    if (nt_dim_is(x->dims[axis], 0) && nt_dim_least(nt_dim_product(graph->dims, shape.dims, shape.rank)) > 0)
        return nt_fail(NT_ERR_SHAPE, "axis %d is empty, so there is no index to give", axis);
    return nt_set_output(node, 0, NT_INT64, &shape);
}

/* As in NumPy, NaN beats every number. */
static bool beats(const nt_view *x, size_t challenger, size_t best, nt_order winning, bool wins_ties)
{
    nt_order order = nt_compare(x, challenger, x, best);
    if (order == NT_UNORDERED)
        return isnan(nt_view_number(x, challenger)) && (wins_ties || !isnan(nt_view_number(x, best)));
    return order == winning || (wins_ties && order == NT_EQUAL);
}

static nt_status run_arg_extreme(const nt_kernel_call *call)
{
    const nt_order *winning = call->op->variant;
    const nt_view *x = call->inputs[0];
    int axis = (int)nt_kernel_attr(call, "axis")->i;
    bool wants_last = nt_kernel_attr(call, "select_last_index")->i;
    size_t size = (size_t)x->dims[axis];
    size_t inner = nt_view_span(x, axis + 1, x->rank);
    for (size_t line = 0; line < call->outputs[0]->count; line++) {
        size_t first = nt_line_start(line, size, inner);
        size_t best = 0;
        for (size_t i = 1; i < size; i++) {
            if (beats(x, first + i * inner, first + best * inner, *winning, wants_last))
                best = i;
        }
        nt_view_set_integer(call->outputs[0], line, (int64_t)best);
    }
    return NT_OK;
}

static const nt_attr_rule arg_attrs[] = {
    NT_RULE_INT("axis", 0, NT_USE_AXIS),
    NT_RULE_SWITCH("keepdims", 1),
    NT_RULE_SWITCH("select_last_index", 0),
    NT_RULES_END,
};

#define ARG_EXTREME(winning)                                                                                 \
    .inputs = { 1, 1 }, .outputs = { 1, 1 }, .dtypes = NT_NUMBERS, .attrs = arg_attrs,                       \
    .infer = infer_arg_extreme, .reference = run_arg_extreme, .variant = (const nt_order[])                  \
    {                                                                                                        \
        winning                                                                                              \
    }

const nt_op nt_op_arg_max = { .name = "ArgMax", ARG_EXTREME(NT_GREATER) };
const nt_op nt_op_arg_min = { .name = "ArgMin", ARG_EXTREME(NT_LESS) };
