/* Operators that keep what a condition selects, so that its data decides the result's size. */
#include "ops/kernel.h"
#include "ops/rule.h"

/* The condition may be longer than the axis, but can't select past its end. */
static nt_status count_selected(const nt_view *condition, int64_t size, int64_t *count)
{
    *count = 0;
    for (size_t i = 0; i < condition->count; i++) {
        if (!nt_view_integer(condition, i))
            continue;
        if ((int64_t)i >= size)
            return nt_fail(NT_ERR_DATA, "the condition selects element %zu, but the size is %" PRId64, i,
                           size);
        ++*count;
    }
    return NT_OK;
}

static nt_status infer_kept(nt_dim_pool *pool, nt_ir_value *condition, nt_dim size, nt_dim *kept)
{
    if (!condition->is_constant) {
        *kept = nt_dim_fresh(pool, nt_bound_of(nt_dim_min(pool, size, condition->type.dims[0])));
        return NT_OK;
    }
    const nt_view *view;
    NT_TRY(nt_ir_value_pin(condition, &view));
    int64_t count;
    nt_status status = count_selected(view, nt_dim_most(size), &count);
    nt_ir_value_unpin(condition);
    *kept = nt_dim_of(count);
    return status;
}

static nt_status infer_compress(nt_ir_graph *graph, nt_ir_node *node)
{
    NT_TRY(nt_expect_rank(node, 0, 1, NT_MAX_RANK));
    NT_TRY(nt_expect_rank(node, 1, 1, 1));
    const nt_type *x = nt_input_type(node, 0);
    const nt_attr *axis = nt_rule_attr(node, "axis");
    nt_shape shape;
    nt_shape_of(x, &shape);
    if (!axis) {
        shape.rank = 1;
        shape.dims[0] = nt_dim_product(graph->dims, x->dims, x->rank);
    }
    nt_dim *size = &shape.dims[axis ? axis->i : 0];
    NT_TRY(infer_kept(graph->dims, node->inputs[1], *size, size));
    return nt_set_result(node, &shape);
}

static nt_status run_compress(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    const nt_view *condition = call->inputs[1];
    if (call->outputs[0]->count == 0)
        return NT_OK;

    const nt_attr *axis = nt_kernel_attr(call, "axis");
    int first = axis ? (int)axis->i : 0;
    int end = axis ? first + 1 : x->rank;
    size_t blocks = nt_view_span(x, 0, first);
    size_t size = nt_view_span(x, first, end);
    size_t width = nt_view_span(x, end, x->rank) * nt_view_element_size(x);
    char *to = call->outputs[0]->data;
    for (size_t block = 0; block < blocks; block++) {
        for (size_t i = 0; i < condition->count; i++) {
            if (!nt_view_integer(condition, i))
                continue;
            memcpy(to, (const char *)x->data + (block * size + i) * width, width);
            to += width;
        }
    }
    return NT_OK;
}

const nt_op nt_op_compress = {
    .name = "Compress",
    .inputs = { 2, 2 },
    .outputs = { 1, 1 },
    .shape_operands = NT_OPERAND(1),
    .dtypes = NT_WHOLE_BYTES | NT_ONLY(NT_STRING),
    .operand_dtypes = { [1] = NT_ONLY(NT_BOOL) },
    .attrs = NT_RULES(NT_RULE("axis", NT_ATTR_INT, NT_USE_OPTIONAL | NT_USE_AXIS)),
    .infer = infer_compress,
    .reference = run_compress,
};
