/* Operators that keep their input's bytes and give them another shape. */
#include "ops/kernel.h"
#include "ops/narrow.h"
#include "ops/rule.h"

#define KEEPS_BYTES                                                                                          \
    .outputs = { 1, 1 }, .flags = NT_OP_MOVES_DATA, .dtypes = NT_WHOLE_BYTES | NT_PACKED,                    \
    .reference = nt_run_copy

const nt_op nt_op_identity = { .name = "Identity", .inputs = { 1, 1 }, .infer = nt_infer_same, KEEPS_BYTES };

/* Reshape */

static nt_status fail_reshape(const nt_ir_node *node, const nt_int_list *wanted, const char *why)
{
    nt_dim_pool *pool = node->inputs[0]->graph->dims;
    nt_type asked = { .rank = (int)wanted->count, .dims = wanted->items };
    return nt_fail(NT_ERR_SHAPE, "can't reshape %s to %s: %s",
                   nt_type_format(pool, nt_input_type(node, 0)).text, nt_type_format(pool, &asked).text, why);
}

/* An empty tensor fits shapes of any size. */
static int64_t bound_of_any_axis(nt_dim count)
{
    return nt_dim_least(count) > 0 ? nt_bound_of(count) : NT_UNKNOWN;
}

static nt_dim product_without_zeros(nt_dim_pool *pool, const nt_dim *dims, int rank, int *n_zeros)
{
    nt_dim product = nt_dim_of(1);
    *n_zeros = 0;
    for (int axis = 0; axis < rank; axis++) {
        if (nt_dim_is(dims[axis], 0))
            ++*n_zeros;
        else
            product = nt_dim_mul(pool, product, dims[axis]);
    }
    return product;
}

/* What -1 stands for, where `shape` has 1 in its place. Zeros cancel as symbols do, so [batch,3,4] becomes
 * [batch,12] even when the batch is empty. */
static nt_dim remaining_size(nt_dim_pool *pool, const nt_type *x, const nt_shape *shape)
{
    int zeros_in;
    int zeros_out;
    nt_dim total = product_without_zeros(pool, x->dims, x->rank, &zeros_in);
    nt_dim rest = product_without_zeros(pool, shape->dims, shape->rank, &zeros_out);
    return zeros_in > zeros_out ? nt_dim_of(0) : nt_dim_div(pool, total, rest);
}

/* The size for an expression such as h - 2, which may turn out to be -1 unless it spans axes of the input. */
static nt_dim size_of_unknown_sign(nt_dim_pool *pool, const nt_type *x, nt_dim wanted)
{
    for (int first = 0; first < x->rank; first++) {
        for (int count = 1; first + count <= x->rank; count++) {
            if (nt_dim_equal(wanted, nt_dim_product(pool, x->dims + first, count)))
                return wanted;
        }
    }
    return nt_dim_fresh(pool, nt_bound_of(nt_dim_max(pool, wanted, nt_dim_product(pool, x->dims, x->rank))));
}

/* Sets every size but that of a -1, whose axis it reports and leaves at 1. */
static nt_status read_sizes(nt_dim_pool *pool, const nt_ir_node *node, const nt_int_list *wanted,
                            nt_shape *shape, int *open_axis)
{
    const nt_type *x = nt_input_type(node, 0);
    bool allows_zero = nt_rule_attr(node, "allowzero")->i;
    bool has_zero = false;
    for (int axis = 0; axis < shape->rank; axis++) {
        nt_dim size = wanted->items[axis];
        has_zero = has_zero || nt_dim_is(size, 0);
        if (nt_dim_is(size, -1) && *open_axis == NT_UNKNOWN) {
            *open_axis = axis;
            size = nt_dim_of(1);
        } else if (nt_dim_is(size, 0) && !allows_zero) {
            if (axis >= x->rank)
                return fail_reshape(node, wanted, "a 0 has no size to copy");
            size = x->dims[axis];
        } else if (nt_dim_is_constant(size) && size.value < 0) {
            return fail_reshape(node, wanted, "only one size can be negative, and that is -1");
        } else if (nt_dim_least(size) < 0) {
            size = size_of_unknown_sign(pool, x, size);
        }
        shape->dims[axis] = size;
    }
    if (allows_zero && has_zero && *open_axis != NT_UNKNOWN)
        return fail_reshape(node, wanted, "with allowzero, a 0 leaves -1 undecided");
    return NT_OK;
}

static nt_status infer_reshape(nt_ir_graph *graph, nt_ir_node *node)
{
    nt_dim_pool *pool = graph->dims;
    const nt_type *x = nt_input_type(node, 0);
    nt_dim count = nt_dim_product(pool, x->dims, x->rank);
    nt_int_list wanted;
    NT_TRY(nt_read_list(node, 1, NT_MAX_TRACKED, &wanted));
    nt_shape shape;
    if (!wanted.items) {
        NT_TRY(nt_shape_of_fresh(pool, wanted.count, bound_of_any_axis(count), &shape));
        if (shape.rank == 1)
            shape.dims[0] = count;
        return nt_set_result(node, &shape);
    }

    int open_axis = NT_UNKNOWN;
    NT_TRY(nt_shape_set_rank(&shape, wanted.count));
    NT_TRY(read_sizes(pool, node, &wanted, &shape, &open_axis));
    if (open_axis != NT_UNKNOWN)
        shape.dims[open_axis] = remaining_size(pool, x, &shape);
    if (nt_dim_conflict(count, nt_dim_product(pool, shape.dims, shape.rank)))
        return fail_reshape(node, &wanted, "the numbers of elements differ");
    return nt_set_result(node, &shape);
}

const nt_op nt_op_reshape = {
    .name = "Reshape",
    .inputs = { 2, 2 },
    .attrs = NT_RULES(NT_RULE_SWITCH("allowzero", 0)),
    .infer = infer_reshape,
    NT_TAKES_LIST,
    KEEPS_BYTES,
};

/* Flatten */

static nt_status infer_flatten(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_type *x = nt_input_type(node, 0);
    int64_t given = nt_rule_attr(node, "axis")->i;
    int axis = x->rank; /* which, unlike elsewhere, is allowed */
    if (given != x->rank)
        NT_TRY(nt_resolve_axis(given, x->rank, &axis));
    nt_set_attr(node, nt_attr_int("axis", axis));

    nt_dim dims[] = { nt_dim_of(1), nt_dim_of(1) };
    for (int i = 0; i < x->rank; i++)
        dims[i >= axis] = nt_dim_mul(graph->dims, dims[i >= axis], x->dims[i]);
    return nt_ir_value_set_type(node->outputs[0], x->dtype, 2, dims);
}

const nt_op nt_op_flatten = {
    .name = "Flatten",
    .inputs = { 1, 1 },
    .attrs = NT_RULES(NT_RULE_INT("axis", 1, NT_USE_DEFAULT)),
    .infer = infer_flatten,
    KEEPS_BYTES,
};

/* Squeeze and Unsqueeze */

static void find_unit_axes(const nt_type *x, nt_axes *axes)
{
    for (int axis = 0; axis < x->rank; axis++) {
        nt_dim size = x->dims[axis];
        if (nt_dim_is(size, 1))
            axes->mask |= 1U << axis;
        else if (nt_dim_least(size) <= 1 && nt_dim_most(size) >= 1)
            *axes = (nt_axes){ .count = NT_UNKNOWN };
    }
}

static nt_status infer_squeeze(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_type *x = nt_input_type(node, 0);
    nt_axes axes;
    NT_TRY(nt_read_axes(node, 1, x->rank, &axes));
    if (!nt_has_input(node, 1))
        find_unit_axes(x, &axes);
    nt_shape shape;
    if (!axes.is_known) {
        int rank = axes.count == NT_UNKNOWN ? NT_UNKNOWN : x->rank - axes.count;
        NT_TRY(nt_shape_of_fresh(graph->dims, rank, nt_widest_bound(x), &shape));
        return nt_set_result(node, &shape);
    }

    shape.rank = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        if (!nt_mask_has(axes.mask, axis))
            shape.dims[shape.rank++] = x->dims[axis];
        else if (nt_dim_conflict(x->dims[axis], nt_dim_of(1)))
            return nt_fail(NT_ERR_SHAPE, "axis %d of %s can't be squeezed: its size is not 1", axis,
                           nt_type_format(graph->dims, x).text);
    }
    return nt_set_result(node, &shape);
}

const nt_op nt_op_squeeze = {
    .name = "Squeeze", .inputs = { 1, 2 }, .infer = infer_squeeze, NT_TAKES_LIST, KEEPS_BYTES
};

static nt_status infer_unsqueeze(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_type *x = nt_input_type(node, 0);
    nt_int_list added;
    NT_TRY(nt_read_list(node, 1, NT_MAX_TRACKED, &added));
    nt_shape shape;
    NT_TRY(nt_shape_set_rank(&shape, added.count == NT_UNKNOWN ? NT_UNKNOWN : x->rank + added.count));
    if (shape.rank == NT_UNKNOWN)
        return nt_set_result(node, &shape);

    nt_axes axes;
    NT_TRY(nt_axes_from_list(&added, shape.rank, &axes));
    if (!axes.is_known) {
        NT_TRY(nt_shape_of_fresh(graph->dims, shape.rank, nt_widest_bound(x), &shape));
        return nt_set_result(node, &shape);
    }
    int kept = 0;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = nt_mask_has(axes.mask, axis) ? nt_dim_of(1) : x->dims[kept++];
    return nt_set_result(node, &shape);
}

const nt_op nt_op_unsqueeze = {
    .name = "Unsqueeze", .inputs = { 2, 2 }, .infer = infer_unsqueeze, NT_TAKES_LIST, KEEPS_BYTES
};
