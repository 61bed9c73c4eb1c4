/* Operators that look up rows by index. */
#include "ops/kernel.h"
#include "ops/rule.h"

static nt_status check_indices(const nt_view *indices, int64_t least, int64_t size)
{
    for (size_t i = 0; i < indices->count; i++) {
        int64_t index = nt_view_integer(indices, i);
        if (index < least || index >= size)
            return nt_fail(NT_ERR_DATA,
                           "index %" PRId64 ", at element %zu, is out of range for size %" PRId64, index, i,
                           size);
    }
    return NT_OK;
}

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
    NT_TRY(check_indices(indices, -size, size));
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

/* SparseLengthsSum: row b of the result is the sum of the next lengths[b] rows that `indices` picks from the
 * table, each times its weight. */

enum {
    TABLE,
    INDICES,
    LENGTHS,
    WEIGHTS
};

static nt_status infer_sparse_lengths_sum(nt_ir_graph *graph, nt_ir_node *node)
{
    (void)graph;
    NT_TRY(nt_expect_rank(node, TABLE, 1, NT_MAX_RANK));
    NT_TRY(nt_expect_rank(node, INDICES, 1, 1));
    NT_TRY(nt_expect_rank(node, LENGTHS, 1, 1));
    NT_TRY(nt_expect_vector(node, WEIGHTS, nt_input_type(node, INDICES)->dims[0]));
    nt_shape shape;
    nt_shape_of(nt_input_type(node, TABLE), &shape);
    shape.dims[0] = nt_input_type(node, LENGTHS)->dims[0];
    return nt_set_output(node, 0, NT_FLOAT32, &shape);
}

static nt_status check_lengths(const nt_view *lengths, size_t n_indices)
{
    size_t total = 0;
    for (size_t i = 0; i < lengths->count; i++) {
        int64_t length = nt_view_integer(lengths, i);
        if (length < 0)
            return nt_fail(NT_ERR_DATA, "length %" PRId64 ", at element %zu, is negative", length, i);
        if (!nt_add_size(total, (size_t)length, &total))
            total = SIZE_MAX;
    }
    if (total != n_indices)
        return nt_fail(NT_ERR_DATA, "the lengths add up to %zu, but there are %zu indices", total, n_indices);
    return NT_OK;
}

static nt_status run_sparse_lengths_sum(const nt_kernel_call *call)
{
    const nt_view *table = call->inputs[TABLE];
    const nt_view *indices = call->inputs[INDICES];
    const nt_view *lengths = call->inputs[LENGTHS];
    const nt_view *weights = nt_kernel_input(call, WEIGHTS);
    NT_TRY(check_lengths(lengths, indices->count));
    NT_TRY(check_indices(indices, 0, table->dims[0]));

    size_t width = nt_view_span(table, 1, table->rank);
    size_t first = 0;
    for (size_t segment = 0; segment < lengths->count; segment++) {
        size_t end = first + (size_t)nt_view_integer(lengths, segment);
        for (size_t column = 0; column < width; column++) {
            double sum = 0;
            for (size_t i = first; i < end; i++) {
                double element = nt_view_number(table, (size_t)nt_view_integer(indices, i) * width + column);
                sum += weights ? element * nt_view_number(weights, i) : element;
            }
            nt_view_set_number(call->outputs[0], segment * width + column, sum);
        }
        first = end;
    }
    return NT_OK;
}

const nt_op nt_op_sparse_lengths_sum = {
    .name = "SparseLengthsSum",
    .inputs = { 3, 4 },
    .outputs = { 1, 1 },
    .dtypes = NT_ONLY(NT_FLOAT32) | NT_ONLY(NT_FLOAT16),
    .operand_dtypes = { [INDICES] = NT_INDICES,
                        [LENGTHS] = NT_ONLY(NT_INT32),
                        [WEIGHTS] = NT_ONLY(NT_FLOAT32) },
    .infer = infer_sparse_lengths_sum,
    .reference = run_sparse_lengths_sum,
};
