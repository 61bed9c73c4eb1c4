/* Operators that reorder, repeat, join or divide whole tensors. */
#include "ops/broadcast.h"
#include "ops/narrow.h"
#include "ops/walk.h"

#define MOVES .flags = NT_OP_MOVES_DATA, .dtypes = NT_WHOLE_BYTES

/* Transpose */

static nt_status infer_transpose(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_type *x = nt_input_type(node, 0);
    if (!nt_rule_attr(node, "perm")) {
        int64_t reversed[NT_MAX_RANK];
        for (int axis = 0; axis < x->rank; axis++)
            reversed[axis] = x->rank - 1 - axis;
        NT_TRY(nt_set_ints_attr(graph, node, "perm", reversed, (size_t)x->rank));
    }
    const nt_attr *perm = nt_rule_attr(node, "perm");
    if (perm->count != (size_t)x->rank)
        return nt_fail(NT_ERR_SHAPE, "perm has %zu items, but the input has rank %d", perm->count, x->rank);

    nt_shape shape;
    shape.rank = x->rank;
    uint32_t seen = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        int64_t from = perm->ints[axis];
        if (from < 0 || from >= x->rank || nt_mask_has(seen, (int)from))
            return nt_fail(NT_ERR_GRAPH, "perm %s doesn't list each axis once",
                           nt_shape_format(x->rank, perm->ints).text);
        seen |= 1U << from;
        shape.dims[axis] = x->dims[from];
    }
    return nt_set_result(node, &shape);
}

static nt_status permute(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    const nt_view *y = call->outputs[0];
    const int64_t *perm = nt_kernel_attr(call, "perm")->ints;
    nt_layout dense;
    nt_layout_broadcast(x->dims, x->rank, x->rank, &dense);
    nt_layout permuted = { 0 };
    for (int axis = 0; axis < y->rank; axis++)
        permuted.strides[axis] = dense.strides[perm[axis]];
    nt_copy_strided(y, x, y->dims, y->rank, &permuted);
    return NT_OK;
}

static nt_status run_transpose(const nt_kernel_call *call)
{
    return nt_run_unpacked(call, permute);
}

const nt_op nt_op_transpose = {
    .name = "Transpose",
    .inputs = { 1, 1 },
    .outputs = { 1, 1 },
    .flags = NT_OP_MOVES_DATA,
    .dtypes = NT_WHOLE_BYTES | NT_PACKED,
    .attrs = NT_RULES(NT_RULE("perm", NT_ATTR_INTS, NT_USE_OPTIONAL)),
    .infer = infer_transpose,
    .reference = run_transpose,
};

/* Expand and Tile */

static nt_status infer_expand(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_type *x = nt_input_type(node, 0);
    nt_shape shape;
    NT_TRY(nt_read_shape(graph->dims, node, 1, &shape));
    if (shape.rank != NT_UNKNOWN)
        NT_TRY(nt_broadcast_with(graph, &shape, x->dims, x->rank));
    return nt_set_result(node, &shape);
}

static nt_status run_expand(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    const nt_view *y = call->outputs[0];
    nt_layout layout;
    nt_layout_broadcast(x->dims, x->rank, y->rank, &layout);
    nt_copy_strided(y, x, y->dims, y->rank, &layout);
    return NT_OK;
}

const nt_op nt_op_expand = {
    .name = "Expand",
    .inputs = { 2, 2 },
    .outputs = { 1, 1 },
    MOVES,
    NT_TAKES_LIST,
    .infer = infer_expand,
    .reference = run_expand,
};

static nt_status infer_tile(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_type *x = nt_input_type(node, 0);
    NT_TRY(nt_expect_vector(node, 1, nt_dim_of(x->rank)));
    nt_shape shape;
    NT_TRY(nt_read_shape(graph->dims, node, 1, &shape));
    if (shape.rank == NT_UNKNOWN)
        NT_TRY(nt_shape_of_fresh(graph->dims, x->rank, NT_UNKNOWN, &shape));
    for (int axis = 0; axis < x->rank; axis++)
        shape.dims[axis] = nt_dim_mul(graph->dims, shape.dims[axis], x->dims[axis]);
    return nt_set_result(node, &shape);
}

/* Each axis of the result is two: the repeats, which don't move in the input, and the input's own. */
static nt_status run_tile(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    if (call->outputs[0]->count == 0)
        return NT_OK;
    int64_t from[NT_WALK_MAX_RANK];
    int64_t to[NT_WALK_MAX_RANK];
    int rank = 0;
    for (int axis = 0; axis < x->rank; axis++, rank += 2) {
        from[rank] = 1;
        to[rank] = nt_view_integer(call->inputs[1], (size_t)axis);
        from[rank + 1] = to[rank + 1] = x->dims[axis];
    }
    nt_layout layout;
    nt_layout_broadcast(from, rank, rank, &layout);
    nt_copy_strided(call->outputs[0], x, to, rank, &layout);
    return NT_OK;
}

const nt_op nt_op_tile = {
    .name = "Tile",
    .inputs = { 2, 2 },
    .outputs = { 1, 1 },
    MOVES,
    NT_TAKES_LIST,
    .infer = infer_tile,
    .reference = run_tile,
};

/* Concat and Split */

/* Of two sizes that must be equal, the one that says more. */
static nt_dim tighter(nt_dim a, nt_dim b)
{
    if (nt_dim_is_constant(a))
        return a;
    return nt_dim_is_constant(b) || nt_dim_most(b) < nt_dim_most(a) ? b : a;
}

static nt_status infer_concat(nt_ir_graph *graph, nt_ir_node *node)
{
    int64_t joined = nt_rule_attr(node, "axis")->i;
    nt_shape shape;
    nt_shape_of(nt_input_type(node, 0), &shape);
    for (size_t i = 1; i < node->n_inputs; i++) {
        const nt_type *part = nt_input_type(node, i);
        if (part->rank != shape.rank)
            return nt_fail_inputs(node, 0, i, "differ in rank");
        for (int axis = 0; axis < shape.rank; axis++) {
            if (axis == joined)
                shape.dims[axis] = nt_dim_add(graph->dims, shape.dims[axis], part->dims[axis]);
            else if (nt_dim_conflict(shape.dims[axis], part->dims[axis]))
                return nt_fail_inputs(node, 0, i, "differ on an axis that is not joined");
            else
                shape.dims[axis] = tighter(shape.dims[axis], part->dims[axis]);
        }
    }
    return nt_set_result(node, &shape);
}

/* The bytes from one index to the next on the axis before `axis`. */
static size_t row_bytes(const nt_view *view, int axis)
{
    return nt_view_span(view, axis, view->rank) * nt_view_element_size(view);
}

static nt_status run_concat(const nt_kernel_call *call)
{
    const nt_view *y = call->outputs[0];
    int axis = (int)nt_kernel_attr(call, "axis")->i;
    size_t rows = nt_view_span(y, 0, axis);
    size_t pitch = row_bytes(y, axis);
    size_t offset = 0;
    for (size_t i = 0; i < call->n_inputs; i++) {
        const nt_view *part = call->inputs[i];
        size_t width = row_bytes(part, axis);
        for (size_t row = 0; width > 0 && row < rows; row++)
            memcpy((char *)y->data + row * pitch + offset, (const char *)part->data + row * width, width);
        offset += width;
    }
    return NT_OK;
}

const nt_op nt_op_concat = {
    .name = "Concat",
    .inputs = { 1, NT_VARIADIC },
    .outputs = { 1, 1 },
    MOVES,
    .attrs = NT_RULES(NT_RULE("axis", NT_ATTR_INT, NT_USE_REQUIRED | NT_USE_AXIS)),
    .infer = infer_concat,
    .reference = run_concat,
};

static nt_status set_part(nt_ir_node *node, size_t index, int axis, nt_dim size)
{
    nt_shape shape;
    nt_shape_of(nt_input_type(node, 0), &shape);
    shape.dims[axis] = size;
    return nt_set_output(node, index, nt_input_type(node, 0)->dtype, &shape);
}

/* There may be more parts than outputs, as a node has no omitted outputs at its end. */
static nt_status check_part_count(const nt_ir_node *node, int64_t n_parts)
{
    if (n_parts < (int64_t)node->n_outputs)
        return nt_fail(NT_ERR_GRAPH, "has %zu outputs, but makes %" PRId64 " parts", node->n_outputs,
                       n_parts);
    return NT_OK;
}

static nt_status split_evenly(nt_dim_pool *pool, nt_ir_node *node, int axis, int64_t n_parts)
{
    NT_TRY(check_part_count(node, n_parts));
    nt_dim whole = nt_input_type(node, 0)->dims[axis];
    nt_dim size = nt_dim_ceil_div(pool, whole, n_parts);
    nt_dim last = nt_dim_sub(pool, whole, nt_dim_mul(pool, size, nt_dim_of(n_parts - 1)));
    if (nt_dim_is_constant(last) && last.value < 0)
        return nt_fail(NT_ERR_SHAPE,
                       "size %s can't be split into %" PRId64 " parts with only the last smaller",
                       nt_dim_text(pool, whole), n_parts);
    for (size_t i = 0; i < node->n_outputs; i++)
        NT_TRY(set_part(node, i, axis, (int64_t)i + 1 < n_parts ? size : nt_dim_min(pool, last, size)));
    return NT_OK;
}

static nt_status split_by_sizes(nt_dim_pool *pool, nt_ir_node *node, int axis)
{
    nt_dim whole = nt_input_type(node, 0)->dims[axis];
    nt_int_list sizes;
    NT_TRY(nt_read_list(node, 1, INT32_MAX, &sizes));
    if (sizes.count != NT_UNKNOWN)
        NT_TRY(check_part_count(node, sizes.count));

    nt_dim total = nt_dim_of(0);
    for (int64_t i = 0; sizes.items && i < sizes.count; i++) {
        if (nt_dim_most(sizes.items[i]) < 0)
            return nt_fail(NT_ERR_SHAPE, "part %" PRId64 " has a negative size", i);
        total = nt_dim_add(pool, total, sizes.items[i]);
    }
    if (sizes.items && nt_dim_conflict(total, whole))
        return nt_fail(NT_ERR_SHAPE, "the parts add up to %" PRId64 ", but axis %d has size %" PRId64,
                       total.value, axis, whole.value);
    for (size_t i = 0; i < node->n_outputs; i++)
        NT_TRY(
            set_part(node, i, axis, sizes.items ? sizes.items[i] : nt_dim_fresh(pool, nt_bound_of(whole))));
    return NT_OK;
}

static nt_status infer_split(nt_ir_graph *graph, nt_ir_node *node)
{
    int axis = (int)nt_rule_attr(node, "axis")->i;
    const nt_attr *n_parts = nt_rule_attr(node, "num_outputs");
    if (nt_has_input(node, 1) == (n_parts != NULL))
        return nt_fail(NT_ERR_GRAPH, "needs either the input 'split' or the attribute 'num_outputs'");
    return n_parts ? split_evenly(graph->dims, node, axis, n_parts->i)
                   : split_by_sizes(graph->dims, node, axis);
}

static size_t part_size(const nt_kernel_call *call, size_t index, int axis)
{
    if (call->outputs[index])
        return (size_t)call->outputs[index]->dims[axis];
    if (nt_kernel_input(call, 1))
        return (size_t)nt_view_integer(call->inputs[1], index);
    return (size_t)((call->inputs[0]->dims[axis] - 1) / nt_kernel_attr(call, "num_outputs")->i + 1);
}

static nt_status run_split(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    int axis = (int)nt_kernel_attr(call, "axis")->i;
    size_t rows = nt_view_span(x, 0, axis);
    size_t pitch = row_bytes(x, axis);
    size_t offset = 0;
    for (size_t i = 0; i < call->n_outputs; i++) {
        const nt_view *part = call->outputs[i];
        size_t width = part_size(call, i, axis) * row_bytes(x, axis + 1);
        for (size_t row = 0; part && width > 0 && row < rows; row++)
            memcpy((char *)part->data + row * width, (const char *)x->data + row * pitch + offset, width);
        offset += width;
    }
    return NT_OK;
}

const nt_op nt_op_split = {
    .name = "Split",
    .inputs = { 1, 2 },
    .outputs = { 1, NT_VARIADIC },
    MOVES,
    NT_TAKES_LIST,
    .attrs =
        NT_RULES(NT_RULE_INT("axis", 0, NT_USE_AXIS), NT_RULE("num_outputs", NT_ATTR_INT, NT_USE_OPTIONAL)),
    .infer = infer_split,
    .reference = run_split,
};
