/* Operators along a time axis, with a length or a position for each item of a batch. */
#include "ops/narrow.h"
#include "ops/rule.h"

/* ReverseSequence */

static nt_status infer_reverse_sequence(nt_ir_graph *graph, nt_ir_node *node)
{
    NT_TRY(nt_expect_rank(node, 0, 2, NT_MAX_RANK));
    int64_t batch_axis = nt_rule_attr(node, "batch_axis")->i;
    if (batch_axis == nt_rule_attr(node, "time_axis")->i)
        return nt_fail(NT_ERR_GRAPH, "batch_axis and time_axis are both %" PRId64, batch_axis);
    NT_TRY(nt_expect_vector(node, 1, nt_input_type(node, 0)->dims[batch_axis]));
    return nt_infer_same(graph, node);
}

static nt_status run_reverse_sequence(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    const nt_view *lengths = call->inputs[1];
    int64_t time_axis = nt_kernel_attr(call, "time_axis")->i;
    int64_t steps = x->dims[time_axis];
    size_t width = nt_view_span(x, 2, x->rank);
    size_t row = (size_t)x->dims[1] * width;
    size_t time_stride = time_axis == 0 ? row : width;
    size_t batch_stride = time_axis == 0 ? width : row;
    for (size_t item = 0; item < lengths->count; item++) {
        int64_t length = nt_view_integer(lengths, item);
        if (length < 0 || length > steps)
            return nt_fail(NT_ERR_DATA, "length %" PRId64 ", at element %zu, is not from 0 to %" PRId64,
                           length, item, steps);
        for (int64_t step = 0; step < steps && width > 0; step++) {
            int64_t from = step < length ? length - 1 - step : step;
            nt_copy_elements(call->outputs[0], item * batch_stride + (size_t)step * time_stride, x,
                             item * batch_stride + (size_t)from * time_stride, width);
        }
    }
    return NT_OK;
}

const nt_op nt_op_reverse_sequence = {
    .name = "ReverseSequence",
    .inputs = { 2, 2 },
    .outputs = { 1, 1 },
    .dtypes = NT_WHOLE_BYTES | NT_ONLY(NT_STRING),
    .operand_dtypes = { [1] = NT_ONLY(NT_INT64) },
    .attrs = NT_RULES(NT_RULE_SWITCH("batch_axis", 1), NT_RULE_SWITCH("time_axis", 0)),
    .infer = infer_reverse_sequence,
    .reference = run_reverse_sequence,
};

/* TensorScatter */

enum {
    CACHE,
    UPDATE,
    STARTS
};

static nt_status infer_tensor_scatter(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_type *cache = nt_input_type(node, CACHE);
    const nt_type *update = nt_input_type(node, UPDATE);
    int64_t time_axis = nt_rule_attr(node, "axis")->i;
    if (time_axis == 0)
        return nt_fail(NT_ERR_GRAPH, "axis can't be 0, which is the batch");
    NT_TRY(nt_expect_rank(node, UPDATE, cache->rank, cache->rank));
    for (int axis = 0; axis < cache->rank; axis++) {
        if (axis == time_axis ? nt_dim_least(update->dims[axis]) > nt_dim_most(cache->dims[axis])
                              : nt_dim_conflict(update->dims[axis], cache->dims[axis]))
            return nt_fail_inputs(node, CACHE, UPDATE, "disagree: the update doesn't fit the cache");
    }
    NT_TRY(nt_expect_vector(node, STARTS, cache->dims[0]));
    return nt_infer_same(graph, node);
}

static nt_status scatter_steps(const nt_kernel_call *call)
{
    const nt_view *update = call->inputs[UPDATE];
    const nt_view *starts = nt_kernel_input(call, STARTS);
    const nt_view *y = call->outputs[0];
    NT_TRY(nt_run_copy(call));
    if (update->count == 0)
        return NT_OK;

    int axis = (int)nt_kernel_attr(call, "axis")->i;
    bool wraps = strcmp(nt_kernel_attr(call, "mode")->s, "circular") == 0;
    int64_t capacity = y->dims[axis];
    size_t steps = (size_t)update->dims[axis];
    size_t width = nt_view_span(y, axis + 1, y->rank);
    size_t blocks_per_item = nt_view_span(y, 1, axis);
    for (size_t block = 0; block < nt_view_span(y, 0, axis); block++) {
        int64_t start = starts ? nt_view_integer(starts, block / blocks_per_item) : 0;
        if (!wraps && (start < 0 || start > capacity - (int64_t)steps))
            return nt_fail(NT_ERR_DATA,
                           "%zu steps from write index %" PRId64 " don't fit a cache of %" PRId64, steps,
                           start, capacity);
        size_t first = nt_index_from_start(start % capacity, capacity);
        for (size_t step = 0; step < steps; step++) {
            size_t place = block * (size_t)capacity + (first + step) % (size_t)capacity;
            nt_copy_elements(y, place * width, update, (block * steps + step) * width, width);
        }
    }
    return NT_OK;
}

static nt_status run_tensor_scatter(const nt_kernel_call *call)
{
    return nt_run_unpacked(call, scatter_steps);
}

const nt_op nt_op_tensor_scatter = {
    .name = "TensorScatter",
    .inputs = { 2, 3 },
    .outputs = { 1, 1 },
    .dtypes = NT_WHOLE_BYTES | NT_PACKED,
    .operand_dtypes = { [STARTS] = NT_ONLY(NT_INT64) },
    .attrs = NT_RULES(NT_RULE_INT("axis", -2, NT_USE_AXIS), NT_RULE_CHOICE("mode", "linear", "circular")),
    .infer = infer_tensor_scatter,
    .reference = run_tensor_scatter,
};
