/* Operators between elements and their positions: NonZero and OneHot. */
#include "ops/kernel.h"
#include "ops/rule.h"

/* NonZero */

static nt_status count_non_zeros(nt_dim_pool *pool, nt_ir_value *x, nt_dim *count)
{
    if (!x->is_constant) {
        *count = nt_dim_fresh(pool, nt_bound_of(nt_dim_product(pool, x->type.dims, x->type.rank)));
        return NT_OK;
    }
    const nt_view *view;
    NT_TRY(nt_ir_value_pin(x, &view));
    *count = nt_dim_of(0);
    for (size_t i = 0; i < view->count; i++)
        count->value += nt_view_number(view, i) != 0;
    nt_ir_value_unpin(x);
    return NT_OK;
}

static nt_status infer_non_zero(nt_ir_graph *graph, nt_ir_node *node)
{
    nt_dim dims[2] = { nt_dim_of(nt_input_type(node, 0)->rank) };
    NT_TRY(count_non_zeros(graph->dims, node->inputs[0], &dims[1]));
    return nt_ir_value_set_type(node->outputs[0], NT_INT64, 2, dims);
}

static nt_status run_non_zero(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    const nt_view *y = call->outputs[0];
    size_t total = (size_t)y->dims[1];
    size_t found = 0;
    for (size_t i = 0; i < x->count && found < total; i++) {
        if (nt_view_number(x, i) == 0)
            continue;
        int64_t rest = (int64_t)i;
        for (int axis = x->rank - 1; axis >= 0; axis--) {
            nt_view_set_integer(y, (size_t)axis * total + found, rest % x->dims[axis]);
            rest /= x->dims[axis];
        }
        found++;
    }
    return NT_OK;
}

const nt_op nt_op_non_zero = {
    .name = "NonZero",
    .inputs = { 1, 1 },
    .outputs = { 1, 1 },
    .shape_operands = NT_OPERAND(0),
    .dtypes = NT_CONVERTIBLE,
    .infer = infer_non_zero,
    .reference = run_non_zero,
};

/* OneHot */

enum {
    INDICES,
    DEPTH,
    VALUES
};

/* A float is truncated. What an int64 can't hold becomes its nearest limit. */
static int64_t whole_number(const nt_view *view, size_t index)
{
    if (nt_dtype_in(view->dtype, NT_SIGNED))
        return nt_view_integer(view, index);
    int64_t whole;
    nt_number_store(NT_INT64, &whole, 0, nt_view_number(view, index));
    return whole;
}

static nt_status read_depth(nt_dim_pool *pool, nt_ir_value *operand, nt_dim *depth)
{
    if (!operand->is_constant) {
        *depth = operand->elements ? operand->elements[0] : nt_dim_fresh(pool, NT_UNKNOWN);
    } else {
        const nt_view *view;
        NT_TRY(nt_ir_value_pin(operand, &view));
        *depth = nt_dim_of(whole_number(view, 0));
        nt_ir_value_unpin(operand);
    }
    if (nt_dim_most(*depth) < 0)
        return nt_fail(NT_ERR_DATA, "the depth is %s, but can't be negative", nt_dim_text(pool, *depth));
    return NT_OK;
}

static nt_status infer_one_hot(nt_ir_graph *graph, nt_ir_node *node)
{
    NT_TRY(nt_expect_scalar(node, DEPTH));
    NT_TRY(nt_expect_vector(node, VALUES, nt_dim_of(2)));
    const nt_type *indices = nt_input_type(node, INDICES);
    nt_shape shape;
    NT_TRY(nt_shape_set_rank(&shape, indices->rank + 1));
    int axis;
    NT_TRY(nt_resolve_axis(nt_rule_attr(node, "axis")->i, shape.rank, &axis));
    nt_set_attr(node, nt_attr_int("axis", axis));
    for (int i = 0; i < indices->rank; i++)
        shape.dims[i < axis ? i : i + 1] = indices->dims[i];
    NT_TRY(read_depth(graph->dims, node->inputs[DEPTH], &shape.dims[axis]));
    return nt_set_output(node, 0, nt_input_type(node, VALUES)->dtype, &shape);
}

static nt_status run_one_hot(const nt_kernel_call *call)
{
    const nt_view *indices = call->inputs[INDICES];
    const nt_view *y = call->outputs[0];
    const char *off = call->inputs[VALUES]->data;
    size_t size = nt_view_element_size(y);
    nt_fill(y->data, y->count, off, size);

    int axis = (int)nt_kernel_attr(call, "axis")->i;
    int64_t depth = y->dims[axis];
    size_t inner = nt_view_span(y, axis + 1, y->rank);
    for (size_t i = 0; i < indices->count; i++) {
        int64_t index = whole_number(indices, i);
        if (index < -depth || index >= depth)
            continue;
        size_t at = nt_line_start(i, (size_t)depth, inner) + nt_index_from_start(index, depth) * inner;
        memcpy((char *)y->data + at * size, off + size, size);
    }
    return NT_OK;
}

const nt_op nt_op_one_hot = {
    .name = "OneHot",
    .inputs = { 3, 3 },
    .outputs = { 1, 1 },
    .shape_operands = NT_OPERAND(DEPTH),
    .dtypes = NT_WHOLE_BYTES | NT_ONLY(NT_STRING),
    .operand_dtypes = { [INDICES] = NT_NUMBERS, [DEPTH] = NT_NUMBERS },
    .attrs = NT_RULES(NT_RULE_INT("axis", -1, NT_USE_DEFAULT)),
    .infer = infer_one_hot,
    .reference = run_one_hot,
};
