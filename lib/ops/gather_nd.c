/* GatherND: the last axis of the indices holds coordinates, each of which picks a slice of its own batch. */
#include "ops/kernel.h"
#include "ops/rule.h"

static nt_status infer_gather_nd(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_type *x = nt_input_type(node, 0);
    const nt_type *indices = nt_input_type(node, 1);
    int64_t shared = nt_rule_attr(node, "batch_dims")->i;
    if (shared < 0 || shared >= x->rank || shared >= indices->rank)
        return nt_fail(NT_ERR_SHAPE, "batch_dims is %" PRId64 ", but the inputs have ranks %d and %d", shared,
                       x->rank, indices->rank);
    for (int axis = 0; axis < shared; axis++) {
        if (nt_dim_conflict(x->dims[axis], indices->dims[axis]))
            return nt_fail_inputs(node, 0, 1, "differ in their batch axes");
    }
    int n_outer = indices->rank - 1;
    nt_dim depth = indices->dims[n_outer];
    nt_shape shape = { .rank = NT_UNKNOWN };
    if (!nt_dim_is_constant(depth))
        return nt_set_result(node, &shape);
    if (depth.value < 1 || depth.value > x->rank - shared)
        return nt_fail(NT_ERR_SHAPE, "each index has %" PRId64 " coordinates, which don't suit the data %s",
                       depth.value, nt_type_format(graph->dims, x).text);

    int first_inner = (int)(shared + depth.value);
    NT_TRY(nt_shape_set_rank(&shape, n_outer + x->rank - first_inner));
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axis < n_outer ? indices->dims[axis] : x->dims[first_inner + axis - n_outer];
    return nt_set_result(node, &shape);
}

static nt_status run_gather_nd(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    const nt_view *indices = call->inputs[1];
    int shared = (int)nt_kernel_attr(call, "batch_dims")->i;
    size_t depth = (size_t)indices->dims[indices->rank - 1];
    size_t per_batch = nt_view_span(indices, shared, indices->rank - 1);
    size_t width = nt_view_span(x, shared + (int)depth, x->rank) * nt_view_element_size(x);
    for (size_t pick = 0; pick < indices->count / depth; pick++) {
        size_t slice = pick / per_batch;
        for (size_t i = 0; i < depth; i++) {
            int64_t size = x->dims[(size_t)shared + i];
            int64_t index = nt_view_integer(indices, pick * depth + i);
            if (index < -size || index >= size)
                return nt_fail(NT_ERR_DATA,
                               "index %" PRId64 ", at element %zu, is out of range for size %" PRId64, index,
                               pick * depth + i, size);
            slice = slice * (size_t)size + (size_t)(index < 0 ? index + size : index);
        }
        if (width > 0)
            memcpy((char *)call->outputs[0]->data + pick * width, (const char *)x->data + slice * width,
                   width);
    }
    return NT_OK;
}

const nt_op nt_op_gather_nd = {
    .name = "GatherND",
    .inputs = { 2, 2 },
    .outputs = { 1, 1 },
    .flags = NT_OP_MOVES_DATA,
    .dtypes = NT_WHOLE_BYTES,
    .operand_dtypes = { [1] = NT_ONLY(NT_INT64) },
    .attrs = NT_RULES(NT_RULE_INT("batch_dims", 0, NT_USE_DEFAULT)),
    .infer = infer_gather_nd,
    .reference = run_gather_nd,
};
