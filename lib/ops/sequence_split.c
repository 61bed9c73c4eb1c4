/* From a tensor to a sequence of its parts, and back. */
#include "ir/item_type.h"
#include "ir/tensor_copy.h"
#include "ops/kernel.h"
#include "ops/rule.h"

/* SplitToSequence */

/* The number of parts, and their size along the axis, where a scalar gives that size. */
static nt_status measure_even_split(nt_dim_pool *pool, const nt_ir_node *node, nt_dim whole, nt_dim *count,
                                    nt_dim *size)
{
    const nt_dim *given = NULL;
    NT_TRY(nt_ir_value_elements(node->inputs[1], 1, &given, &(size_t){ 0 }));
    if (!given || !nt_dim_is_constant(*given) || given->value < 1) {
        *count = nt_dim_fresh(pool, nt_bound_of(whole));
        return NT_OK;
    }
    *count = nt_dim_ceil_div(pool, whole, given->value);
    if (nt_dim_equal(nt_dim_mul(pool, nt_dim_div(pool, whole, *given), *given), whole))
        *size = *given;
    return NT_OK;
}

static nt_status infer_split(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_type *x = nt_input_type(node, 0);
    int axis = (int)nt_rule_attr(node, "axis")->i;
    NT_TRY(nt_expect_rank(node, 1, 0, 1));
    nt_dim *dims = nt_arena_copy(&graph->arena, x->dims, (size_t)x->rank, sizeof *dims);
    nt_type *item = nt_arena_alloc(&graph->arena, 1, sizeof *item);
    if (!dims || !item)
        return NT_ERR_MEMORY;
    *item = (nt_type){ .dtype = x->dtype, .rank = x->rank, .dims = dims };

    nt_dim count = x->dims[axis];
    dims[axis] = nt_has_input(node, 1) ? NT_RAGGED : nt_dim_of(1);
    if (nt_has_input(node, 1) && nt_input_type(node, 1)->rank == 1) {
        count = nt_input_type(node, 1)->dims[0];
    } else if (nt_has_input(node, 1)) {
        NT_TRY(measure_even_split(graph->dims, node, x->dims[axis], &count, &dims[axis]));
    } else if (!nt_rule_attr(node, "keepdims")->i) {
        item->rank--;
        memmove(dims + axis, dims + axis + 1, (size_t)(item->rank - axis) * sizeof *dims);
    }
    return nt_ir_value_set_container(node->outputs[0], NT_SEQUENCE, count, item);
}

static nt_status count_parts(const nt_view *sizes, int64_t whole, int64_t *count)
{
    *count = whole;
    if (sizes && sizes->rank == 0) {
        int64_t size = nt_view_integer(sizes, 0);
        if (size < 1)
            return nt_fail(NT_ERR_DATA, "the size of the parts is %" PRId64 ", but must be positive", size);
        *count = whole / size + (whole % size != 0);
    } else if (sizes) {
        int64_t rest = whole;
        for (size_t i = 0; i < sizes->count && rest >= 0; i++)
            rest = nt_view_integer(sizes, i) < 0 ? -1 : rest - nt_view_integer(sizes, i);
        if (rest != 0)
            return nt_fail(NT_ERR_DATA, "the sizes of the parts must be from 0, and add up to %" PRId64,
                           whole);
        *count = (int64_t)sizes->count;
    }
    return NT_OK;
}

static nt_status run_split(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    const nt_view *sizes = nt_kernel_input(call, 1);
    int axis = (int)nt_kernel_attr(call, "axis")->i;
    bool drops_axis = !sizes && !nt_kernel_attr(call, "keepdims")->i;
    nt_tensor *result = nt_kernel_tensor(call, 0);
    int64_t count = 0;
    NT_TRY(count_parts(sizes, x->dims[axis], &count));
    NT_TRY(nt_tensor_resize(result, NT_SEQUENCE, 1, &count));

    int64_t first = 0;
    for (size_t i = 0; i < result->view.count; i++) {
        int64_t size = sizes ? nt_view_integer(sizes, sizes->rank == 0 ? 0 : i) : 1;
        size = size < x->dims[axis] - first ? size : x->dims[axis] - first;
        nt_tensor *part = NULL;
        NT_TRY(nt_tensor_new(call->allocator, NT_UINT8, 1, &(int64_t){ 0 }, &part));
        nt_status status = drops_axis ? nt_tensor_take_slice(part, x, axis, first)
                                      : nt_tensor_take_range(part, x, axis, first, size);
        if (status != NT_OK) {
            nt_tensor_release(part);
            return status;
        }
        nt_tensor_adopt_item(result, i, part);
        first += size;
    }
    return NT_OK;
}

const nt_op nt_op_split_to_sequence = {
    .name = "SplitToSequence",
    .inputs = { 1, 2 },
    .outputs = { 1, 1 },
    .flags = NT_OP_SIZES_ITSELF,
    .dtypes = NT_WHOLE_BYTES | NT_ONLY(NT_STRING),
    .operand_dtypes = { [1] = NT_INDICES },
    .attrs = NT_RULES(NT_RULE_INT("axis", 0, NT_USE_AXIS), NT_RULE_SWITCH("keepdims", 1)),
    .infer = infer_split,
    .reference = run_split,
};

/* ConcatFromSequence */

static nt_status infer_concat(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_type *sequence = nt_input_type(node, 0);
    nt_type item;
    NT_TRY(nt_type_of_item(graph, sequence, &item));
    if (item.rank == NT_UNKNOWN)
        return nt_ir_value_set_type(node->outputs[0], item.dtype, NT_UNKNOWN, NULL);

    bool is_new = nt_rule_attr(node, "new_axis")->i;
    nt_shape shape;
    int axis = 0;
    NT_TRY(nt_shape_set_rank(&shape, item.rank + is_new));
    NT_TRY(nt_resolve_axis(nt_rule_attr(node, "axis")->i, shape.rank, &axis));
    for (int k = 0; k < item.rank; k++)
        shape.dims[is_new && k >= axis ? k + 1 : k] = item.dims[k];
    if (is_new)
        shape.dims[axis] = sequence->dims[0];
    else if (!nt_dim_equal(sequence->item->dims[axis], NT_RAGGED))
        shape.dims[axis] = nt_dim_mul(graph->dims, item.dims[axis], sequence->dims[0]);
    return nt_set_output(node, 0, item.dtype, &shape);
}

/* With `axis` NT_UNKNOWN, the items must agree on every axis. */
static nt_status check_joinable(const nt_view *first, const nt_view *item, int axis)
{
    bool fits = first->rank == item->rank;
    for (int k = 0; fits && k < first->rank; k++)
        fits = k == axis || first->dims[k] == item->dims[k];
    if (!fits)
        return nt_fail(NT_ERR_SHAPE, "items of shapes %s and %s can't be joined",
                       nt_shape_format(first->rank, first->dims).text,
                       nt_shape_format(item->rank, item->dims).text);
    return NT_OK;
}

static nt_status run_concat(const nt_kernel_call *call)
{
    const nt_view *sequence = call->inputs[0];
    if (sequence->count == 0)
        return nt_fail(NT_ERR_DATA, "the sequence is empty");
    const nt_view *first = nt_view_item(sequence, 0);
    bool is_new = nt_kernel_attr(call, "new_axis")->i;
    int axis = 0;
    NT_TRY(nt_resolve_axis(nt_kernel_attr(call, "axis")->i, first->rank + is_new, &axis));

    int64_t dims[NT_MAX_RANK + 1] = { 0 };
    for (int k = 0; k < first->rank; k++)
        dims[is_new && k >= axis ? k + 1 : k] = first->dims[k];
    dims[axis] = 0;
    for (size_t i = 0; i < sequence->count; i++) {
        const nt_view *item = nt_view_item(sequence, i);
        NT_TRY(check_joinable(first, item, is_new ? NT_UNKNOWN : axis));
        if (!nt_add_i64(dims[axis], is_new ? 1 : item->dims[axis], &dims[axis]))
            return nt_fail(NT_ERR_SHAPE, "the result is too large");
    }
    nt_tensor *result = nt_kernel_tensor(call, 0);
    NT_TRY(nt_tensor_resize(result, first->dtype, first->rank + is_new, dims));

    size_t filled = 0;
    for (size_t row = 0; filled < result->view.count; row++) {
        for (size_t i = 0; i < sequence->count; i++) {
            const nt_view *item = nt_view_item(sequence, i);
            size_t inner = nt_view_span(item, axis, item->rank);
            NT_TRY(nt_tensor_copy_elements(result, filled, item, row * inner, inner));
            filled += inner;
        }
    }
    return NT_OK;
}

const nt_op nt_op_concat_from_sequence = {
    .name = "ConcatFromSequence",
    .inputs = { 1, 1 },
    .outputs = { 1, 1 },
    .flags = NT_OP_SIZES_ITSELF,
    .dtypes = NT_SEQUENCES,
    .attrs = NT_RULES(NT_RULE("axis", NT_ATTR_INT, NT_USE_REQUIRED), NT_RULE_SWITCH("new_axis", 0)),
    .infer = infer_concat,
    .reference = run_concat,
};
