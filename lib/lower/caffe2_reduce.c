/* Caffe2's reductions, and its ops that pick the largest or smallest elements. Where a variant is a string,
 * it names the core operator. */
#include <float.h>
#include <math.h>

#include "lower/caffe2.h"

static nt_axis_list axes_between(int first, int end)
{
    nt_axis_list axes = { 0 };
    for (int axis = first; axis < end; axis++)
        axes.items[axes.count++] = axis;
    return axes;
}

/* `y`, or `fallback` if one of the axes of `x` that it was reduced over is empty. */
static nt_ir_value *emit_unless_empty(nt_lower *l, nt_ir_value *y, nt_ir_value *x, const nt_axis_list *axes,
                                      double fallback)
{
    for (size_t i = 0; i < axes->count; i++) {
        nt_axis_span axis = nt_span_axis(x, (int)axes->items[i]);
        if (nt_dim_least(nt_span_size(l, axis)) > 0)
            continue;
        nt_ir_value *is_empty = nt_emit_with_scalar(l, "Equal", nt_emit_scalar_size(l, axis), 0);
        y = nt_emit_where(l, is_empty, nt_lower_scalar(l, y->type.dtype, fallback), y);
    }
    return y;
}

/* The arguments of the ops that take a list of axes. */
typedef struct listed_reduction {
    nt_ir_value *x;
    nt_axis_list axes;
    bool keeps_dims;
} listed_reduction;

static listed_reduction read_listed(nt_lower *l)
{
    listed_reduction r = { .x = nt_caffe2_only_input(l) };
    r.axes = nt_lower_axis_list(l, "axes");
    r.keeps_dims = nt_lower_int(l, "keepdims", 1) != 0;
    nt_lower_normalize_axes(l, &r.axes, r.x->type.rank);
    if (r.axes.count == 0)
        r.axes = axes_between(0, r.x->type.rank);
    return r;
}

static void lower_reduce_sum(nt_lower *l)
{
    listed_reduction r = read_listed(l);
    nt_lower_output(l, 0, nt_emit_reduction(l, "ReduceSum", r.x, &r.axes, r.keeps_dims));
}

static void lower_reduce_mean(nt_lower *l)
{
    listed_reduction r = read_listed(l);
    nt_ir_value *y = nt_emit_reduction(l, "ReduceMean", r.x, &r.axes, r.keeps_dims);
    nt_lower_output(l, 0, emit_unless_empty(l, y, r.x, &r.axes, 0));
}

/* Of no elements, Caffe2 gives the type's farthest finite number. For an integer, `largest` saturates. */
static void lower_reduce_extreme(nt_lower *l)
{
    listed_reduction r = read_listed(l);
    nt_ir_value *y = nt_emit_reduction(l, l->variant, r.x, &r.axes, r.keeps_dims);
    double largest = y->type.dtype == NT_FLOAT64 ? DBL_MAX : FLT_MAX;
    y = emit_unless_empty(l, y, r.x, &r.axes, strcmp(l->variant, "ReduceMax") == 0 ? -largest : largest);
    nt_lower_output(l, 0, y);
}

static void lower_reduce_l1(nt_lower *l)
{
    listed_reduction r = read_listed(l);
    nt_ir_value *sizes = nt_emit_unary(l, "Abs", r.x);
    nt_lower_output(l, 0, nt_emit_reduction(l, "ReduceSum", sizes, &r.axes, r.keeps_dims));
}

static void lower_reduce_l2(nt_lower *l)
{
    listed_reduction r = read_listed(l);
    nt_ir_value *squares = nt_emit_binary(l, "Mul", r.x, r.x);
    nt_ir_value *total = nt_emit_reduction(l, "ReduceSum", squares, &r.axes, r.keeps_dims);
    nt_lower_output(l, 0, nt_emit_unary(l, "Sqrt", total));
}

/* No root is taken. */
static void lower_lp_norm(nt_lower *l)
{
    nt_ir_value *x = nt_caffe2_only_input(l);
    int64_t p = nt_lower_int(l, "p", 2);
    if (p != 1 && p != 2)
        nt_lower_fail(l, NT_ERR_GRAPH, "'p' is %lld, not 1 or 2", (long long)p);
    nt_ir_value *powers = p == 1 ? nt_emit_unary(l, "Abs", x) : nt_emit_binary(l, "Mul", x, x);
    nt_axis_list all = axes_between(0, x->type.rank);
    const char *op = nt_lower_int(l, "average", 0) ? "ReduceMean" : "ReduceSum";
    nt_lower_output(l, 0, nt_emit_on_axis(l, "Unsqueeze", nt_emit_reduction(l, op, powers, &all, false), 0));
}

/* ReduceFrontSum and its kin */

/* Input 1, checked, with the shape of `x` but for a size of 1 on `axis`. */
static nt_ir_value *emit_lengths(nt_lower *l, nt_ir_value *x, int axis)
{
    nt_ir_value *limit = nt_emit_with_scalar(l, "Add", nt_emit_scalar_size(l, nt_span_axis(x, axis)), 1);
    nt_ir_value *given = nt_lower_input(l, 1);
    nt_ir_value *lengths = nt_emit(l, (nt_emit_spec){ .op = "CheckRange",
                                                      NT_INPUTS(given, limit),
                                                      NT_ATTRS(nt_attr_string("label", "length")) });
    return nt_emit_cast(l, nt_emit_reshape_reduced(l, lengths, x, axis), NT_INT64);
}

/* Reduces as many leading elements of each line as its length says. The axis stays. */
static nt_ir_value *emit_ragged_reduction(nt_lower *l, nt_ir_value *x, const nt_axis_list *axes)
{
    int axis = (int)axes->items[0];
    bool is_max = strcmp(l->variant, "ReduceMax") == 0;
    nt_ir_value *lengths = emit_lengths(l, x, axis);
    /* Caffe2 starts from the first element, even for a length of 0. */
    nt_ir_value *ends = nt_emit_with_scalar(l, "Max", lengths, 1);
    nt_ir_value *positions = nt_emit_count_up(l, nt_emit_scalar_size(l, nt_span_axis(x, axis)));
    nt_ir_value *counts = nt_emit_binary(l, "Less", nt_emit_aligned(l, x, positions, axis), ends);
    nt_ir_value *masked =
        nt_emit_where(l, counts, x, nt_lower_scalar(l, x->type.dtype, is_max ? -INFINITY : 0));
    nt_ir_value *y = nt_emit_reduction(l, is_max ? "ReduceMax" : "ReduceSum", masked, axes, true);
    if (strcmp(l->variant, "ReduceMean") == 0)
        y = nt_emit_binary(l, "Div", y, nt_emit_cast(l, lengths, x->type.dtype));
    return y;
}

static void lower_reduce_end(nt_lower *l, bool is_front)
{
    nt_lower_expect_inputs(l, 1, 2);
    nt_ir_value *x = nt_lower_input(l, 0);
    int rank = x->type.rank;
    int64_t count = nt_lower_int(l, "num_reduce_dim", 1);
    bool has_lengths = nt_lower_optional(l, 1) != NULL;
    if (count < 0 || count > rank)
        nt_lower_fail(l, NT_ERR_SHAPE, "'num_reduce_dim' is %lld, but the input has rank %d",
                      (long long)count, rank);
    if (has_lengths && count != 1)
        nt_lower_fail(l, NT_ERR_GRAPH, "'num_reduce_dim' must be 1 where there are lengths");
    if (l->status != NT_OK)
        return;

    nt_axis_list axes = is_front ? axes_between(0, (int)count) : axes_between(rank - (int)count, rank);
    nt_ir_value *y = has_lengths
                         ? nt_emit_on_axis(l, "Squeeze", emit_ragged_reduction(l, x, &axes), axes.items[0])
                         : nt_emit_reduction(l, l->variant, x, &axes, false);
    nt_lower_output(l, 0, strcmp(l->variant, "ReduceSum") == 0 ? y : emit_unless_empty(l, y, x, &axes, 0));
}

static void lower_reduce_front(nt_lower *l)
{
    lower_reduce_end(l, true);
}

static void lower_reduce_back(nt_lower *l)
{
    lower_reduce_end(l, false);
}

/* ArgMax, ArgMin and TopK */

static void lower_arg_extreme(nt_lower *l)
{
    nt_ir_value *x = nt_caffe2_only_input(l);
    nt_attr axis = nt_attr_int("axis", nt_lower_int(l, "axis", -1));
    nt_attr keeps_dims = nt_attr_int("keepdims", nt_lower_int(l, "keepdims", 1) != 0);
    nt_lower_output(
        l, 0, nt_emit(l, (nt_emit_spec){ .op = l->op->type, NT_INPUTS(x), NT_ATTRS(axis, keeps_dims) }));
}

/* A list of one number. The argument wins over the input. */
static nt_ir_value *emit_k(nt_lower *l)
{
    int64_t k = nt_lower_int(l, "k", -1);
    nt_ir_value *operand = nt_lower_optional(l, 1);
    if (k == -1 && operand)
        return nt_emit_reshape(l, nt_emit_cast(l, operand, NT_INT64),
                               nt_lower_int64s(l, (int64_t[]){ 1 }, 1));
    if (k < 1)
        nt_lower_fail(l, NT_ERR_GRAPH, "needs a second input, or a positive argument 'k'");
    return nt_lower_int64s(l, &k, 1);
}

/* Indices along `axis`, as offsets in all of `x`. */
static nt_ir_value *emit_offsets(nt_lower *l, nt_ir_value *x, int axis, nt_ir_value *indices)
{
    nt_ir_value *inner = nt_emit_scalar_size(l, nt_span_from(x, axis + 1));
    nt_ir_value *blocks = nt_emit_count_up(l, nt_emit_scalar_size(l, (nt_axis_span){ x, 0, axis }));
    blocks = nt_emit_binary(l, "Mul", blocks, nt_emit_scalar_size(l, nt_span_from(x, axis)));
    blocks = nt_emit_on_axis(l, "Unsqueeze", blocks, 1);
    nt_ir_value *starts = nt_emit_binary(l, "Add", blocks, nt_emit_count_up(l, inner));
    starts = nt_emit_reshape_reduced(l, starts, x, axis);
    return nt_emit_binary(l, "Add", starts, nt_emit_binary(l, "Mul", indices, inner));
}

/* Adds `count` places at the end of an axis, or none if that is NULL. */
static nt_ir_value *emit_lengthened(nt_lower *l, nt_ir_value *x, int64_t axis, nt_ir_value *count,
                                    double filler)
{
    if (!count)
        return x;
    nt_ir_value *pads =
        nt_emit_concat(l, (nt_ir_value *[]){ nt_lower_int64s(l, (int64_t[]){ 0 }, 1), count }, 2, 0);
    nt_ir_value *value = nt_lower_scalar(l, x->type.dtype, filler);
    nt_ir_value *axes = nt_lower_int64s(l, &axis, 1);
    return nt_emit(l, (nt_emit_spec){ .op = "Pad", NT_INPUTS(x, pads, value, axes) });
}

/* A `k` beyond the axis is made up with values of 0 and indices of -1. The third output is a flat list of
 * offsets in the input. */
static void lower_top_k(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 2);
    nt_ir_value *x = nt_lower_input(l, 0);
    int axis = nt_lower_axis(l, nt_lower_int(l, "axis", -1), x->type.rank);
    nt_ir_value *k = emit_k(l);
    nt_ir_value *missing = NULL;
    nt_axis_list known;
    if (!nt_lower_known_list(l, k, &known) ||
        known.items[0] > nt_dim_least(nt_span_size(l, nt_span_axis(x, axis)))) {
        nt_ir_value *found = nt_emit_binary(l, "Min", k, nt_emit_size(l, nt_span_axis(x, axis)));
        missing = nt_emit_binary(l, "Sub", k, found);
        k = found;
    }
    nt_ir_value *best[2];
    nt_emit_spec top_k = { .op = "TopK", NT_INPUTS(x, k), NT_ATTRS(nt_attr_int("axis", axis)) };
    nt_emit_many(l, top_k, NULL, best, NT_COUNT_OF(best));
    nt_lower_output(l, 0, emit_lengthened(l, best[0], axis, missing, 0));
    if (nt_lower_wants(l, 1))
        nt_lower_output(l, 1, emit_lengthened(l, best[1], axis, missing, -1));
    if (nt_lower_wants(l, 2)) {
        nt_ir_value *offsets = emit_lengthened(l, emit_offsets(l, x, axis, best[1]), axis, missing, -1);
        nt_lower_output(l, 2, nt_emit_vector(l, offsets));
    }
}

static const nt_lowering lowerings[] = {
    { "ArgMax", lower_arg_extreme, NULL },
    { "ArgMin", lower_arg_extreme, NULL },
    { "LpNorm", lower_lp_norm, NULL },
    { "ReduceBackMax", lower_reduce_back, "ReduceMax" },
    { "ReduceBackMean", lower_reduce_back, "ReduceMean" },
    { "ReduceBackSum", lower_reduce_back, "ReduceSum" },
    { "ReduceFrontMax", lower_reduce_front, "ReduceMax" },
    { "ReduceFrontMean", lower_reduce_front, "ReduceMean" },
    { "ReduceFrontSum", lower_reduce_front, "ReduceSum" },
    { "ReduceL1", lower_reduce_l1, NULL },
    { "ReduceL2", lower_reduce_l2, NULL },
    { "ReduceMax", lower_reduce_extreme, "ReduceMax" },
    { "ReduceMean", lower_reduce_mean, NULL },
    { "ReduceMin", lower_reduce_extreme, "ReduceMin" },
    { "ReduceSum", lower_reduce_sum, NULL },
    { "TopK", lower_top_k, NULL },
};

const nt_lowering_table nt_caffe2_reduce_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
