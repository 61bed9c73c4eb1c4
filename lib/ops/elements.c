/* Operators with an index for each element: GatherElements and ScatterElements. */
#include "ops/arithmetic.h"
#include "ops/walk.h"

enum {
    DATA,
    INDICES,
    UPDATES
};

static nt_status check_indices_fit(const nt_ir_node *node)
{
    const nt_type *data = nt_input_type(node, DATA);
    const nt_type *indices = nt_input_type(node, INDICES);
    NT_TRY(nt_expect_rank(node, INDICES, data->rank, data->rank));
    for (int axis = 0; axis < data->rank; axis++) {
        if (axis != nt_rule_attr(node, "axis")->i &&
            nt_dim_least(indices->dims[axis]) > nt_dim_most(data->dims[axis]))
            return nt_fail_inputs(node, DATA, INDICES, "disagree: the indices reach beyond the data");
    }
    return NT_OK;
}

/* Calls `visit` with the place of each index, and the place in the data that it names. */
static nt_status visit_indexed(const nt_kernel_call *call,
                               void (*visit)(const nt_kernel_call *call, size_t in_indices, size_t in_data))
{
    const nt_view *data = call->inputs[DATA];
    const nt_view *indices = call->inputs[INDICES];
    int axis = (int)nt_kernel_attr(call, "axis")->i;
    int64_t size = data->dims[axis];
    NT_TRY(nt_check_indices(indices, -size, size));
    if (indices->count == 0)
        return NT_OK;

    nt_layout lines;
    nt_layout_broadcast(data->dims, data->rank, data->rank, &lines);
    lines.strides[axis] = 0;
    size_t inner = nt_view_span(data, axis + 1, data->rank);
    size_t place = 0;
    nt_walk walk;
    for (nt_walk_start(&walk, indices->dims, indices->rank, &lines, 1); walk.length > 0;
         nt_walk_next(&walk)) {
        for (size_t i = 0; i < walk.length; i++, place++) {
            size_t index = nt_index_from_start(nt_view_integer(indices, place), size);
            visit(call, place, nt_walk_at(&walk, 0, i) + index * inner);
        }
    }
    return NT_OK;
}

/* GatherElements */

static nt_status infer_gather_elements(nt_ir_graph *graph, nt_ir_node *node)
{
    (void)graph;
    NT_TRY(check_indices_fit(node));
    nt_shape shape;
    nt_shape_of(nt_input_type(node, INDICES), &shape);
    return nt_set_result(node, &shape);
}

static void gather_element(const nt_kernel_call *call, size_t in_indices, size_t in_data)
{
    nt_copy_elements(call->outputs[0], in_indices, call->inputs[DATA], in_data, 1);
}

static nt_status run_gather_elements(const nt_kernel_call *call)
{
    return visit_indexed(call, gather_element);
}

const nt_op nt_op_gather_elements = {
    .name = "GatherElements",
    .inputs = { 2, 2 },
    .outputs = { 1, 1 },
    .dtypes = NT_WHOLE_BYTES | NT_ONLY(NT_STRING),
    .operand_dtypes = { [INDICES] = NT_INDICES },
    .attrs = NT_RULES(NT_RULE_INT("axis", 0, NT_USE_AXIS)),
    .infer = infer_gather_elements,
    .reference = run_gather_elements,
};

/* ScatterElements */

static nt_status infer_scatter_elements(nt_ir_graph *graph, nt_ir_node *node)
{
    NT_TRY(nt_check_scatter_reduction(node));
    NT_TRY(check_indices_fit(node));
    const nt_type *indices = nt_input_type(node, INDICES);
    NT_TRY(nt_expect_rank(node, UPDATES, indices->rank, indices->rank));
    for (int axis = 0; axis < indices->rank; axis++) {
        if (nt_dim_conflict(indices->dims[axis], nt_input_type(node, UPDATES)->dims[axis]))
            return nt_fail_inputs(node, INDICES, UPDATES, "differ in shape");
    }
    return nt_infer_same(graph, node);
}

static void replace_element(const nt_kernel_call *call, size_t in_indices, size_t in_data)
{
    nt_copy_elements(call->outputs[0], in_data, call->inputs[UPDATES], in_indices, 1);
}

static nt_view element_of(const nt_view *whole, size_t index)
{
    return nt_scalar_view(whole->dtype, (char *)whole->data + index * nt_view_element_size(whole));
}

static void reduce_element(const nt_kernel_call *call, size_t in_indices, size_t in_data)
{
    nt_view target = element_of(call->outputs[0], in_data);
    nt_view update = element_of(call->inputs[UPDATES], in_indices);
    nt_combine(nt_scatter_reduction(nt_kernel_attr(call, "reduction")->s), &target, &target, &update);
}

static nt_status run_scatter_elements(const nt_kernel_call *call)
{
    NT_TRY(nt_run_copy(call));
    bool reduces = nt_scatter_reduction(nt_kernel_attr(call, "reduction")->s) != NULL;
    return visit_indexed(call, reduces ? reduce_element : replace_element);
}

const nt_op nt_op_scatter_elements = {
    .name = "ScatterElements",
    .inputs = { 3, 3 },
    .outputs = { 1, 1 },
    .dtypes = NT_WHOLE_BYTES,
    .operand_dtypes = { [INDICES] = NT_INDICES },
    .attrs = NT_RULES(NT_RULE_INT("axis", 0, NT_USE_AXIS),
                      NT_RULE_CHOICE("reduction", "none", "add", "mul", "max", "min")),
    .infer = infer_scatter_elements,
    .reference = run_scatter_elements,
};
