/* Operators that look up rows by index. */
#include "ops/kernel.h"
#include "ops/rule.h"

/* Gather */

static nt_status infer_gather(nt_ir_graph *graph, nt_ir_node *node)
{
    (void)graph;
    const nt_type *x = nt_input_type(node, 0);
    const nt_type *indices = nt_input_type(node, 1);
    int axis = (int)nt_rule_attr(node, "axis")->i;
    nt_shape shape;
    NT_TRY(nt_shape_set_rank(&shape, x->rank - 1 + indices->rank));
    for (int i = 0; i < axis; i++)
        shape.dims[i] = x->dims[i];
    for (int i = 0; i < indices->rank; i++)
        shape.dims[axis + i] = indices->dims[i];
    for (int i = axis + 1; i < x->rank; i++)
        shape.dims[i - 1 + indices->rank] = x->dims[i];
    return nt_set_result(node, &shape);
}

static nt_status run_gather(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    const nt_view *indices = call->inputs[1];
    int axis = (int)nt_kernel_attr(call, "axis")->i;
    int64_t size = x->dims[axis];
    NT_TRY(nt_check_indices(indices, -size, size));
    if (call->outputs[0]->count == 0)
        return NT_OK;

    size_t blocks = nt_view_span(x, 0, axis);
    size_t width = nt_view_span(x, axis + 1, x->rank) * nt_view_element_size(x);
    char *to = call->outputs[0]->data;
    for (size_t block = 0; block < blocks; block++) {
        const char *rows = (const char *)x->data + block * (size_t)size * width;
        for (size_t i = 0; i < indices->count; i++, to += width) {
            int64_t index = nt_view_integer(indices, i);
            memcpy(to, rows + (size_t)(index < 0 ? index + size : index) * width, width);
        }
    }
    return NT_OK;
}

const nt_op nt_op_gather = {
    .name = "Gather",
    .inputs = { 2, 2 },
    .outputs = { 1, 1 },
    .flags = NT_OP_MOVES_DATA,
    .dtypes = NT_WHOLE_BYTES,
    .operand_dtypes = { [1] = NT_INDICES },
    .attrs = NT_RULES(NT_RULE_INT("axis", 0, NT_USE_AXIS)),
    .infer = infer_gather,
    .reference = run_gather,
};
