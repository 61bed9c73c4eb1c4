/* RotaryEmbedding. */
#include "ops/heads.h"

enum {
    COSINES = 1,
    SINES,
    POSITIONS
};

/* Input `index` starts with a batch and steps, either of which may be 1 for all. */
static nt_status check_steps(const nt_ir_node *node, size_t index, const nt_shape *heads)
{
    const nt_dim wanted[] = { heads->dims[NT_HEADS_BATCH], heads->dims[NT_HEADS_STEPS] };
    for (size_t axis = 0; axis < NT_COUNT_OF(wanted); axis++) {
        nt_dim size = nt_input_type(node, index)->dims[axis];
        if (!nt_dim_is(size, 1) && nt_dim_conflict(size, wanted[axis]))
            return nt_fail_inputs(node, 0, index, "differ in their batch or steps");
    }
    return NT_OK;
}

static nt_status infer_rotary_embedding(nt_ir_graph *graph, nt_ir_node *node)
{
    nt_shape heads;
    NT_TRY(nt_read_heads(graph->dims, node, 0, "num_heads", &heads));
    nt_dim size = heads.dims[NT_HEADS_SIZE];
    int64_t given = nt_rule_attr(node, "rotary_embedding_dim")->i;
    nt_dim turned = given == 0 ? size : nt_dim_of(given);
    if (given < 0 || turned.value % 2 != 0 || (nt_dim_is_constant(size) && turned.value > size.value))
        return nt_fail(NT_ERR_SHAPE, "%" PRId64 " elements of a head of %s can't be rotated in pairs",
                       turned.value, nt_dim_text(graph->dims, size));

    bool has_positions = nt_has_input(node, POSITIONS);
    int rank = has_positions ? 2 : 3;
    NT_TRY(nt_expect_rank(node, COSINES, rank, rank));
    NT_TRY(nt_expect_rank(node, POSITIONS, 2, 2));
    const nt_type *cosines = nt_input_type(node, COSINES);
    NT_TRY(nt_expect_dims(node, SINES, cosines->dims, rank));
    if (nt_dim_conflict(cosines->dims[rank - 1], nt_dim_div(graph->dims, turned, nt_dim_of(2))))
        return nt_fail_inputs(node, 0, COSINES, "don't give an angle to each rotated pair");
    NT_TRY(check_steps(node, has_positions ? POSITIONS : COSINES, &heads));
    return nt_infer_same(graph, node);
}

/* The row of the cosines and sines for one step. */
static size_t row_of_angles(const nt_kernel_call *call, size_t batch, size_t step)
{
    const nt_view *positions = nt_kernel_input(call, POSITIONS);
    const int64_t *dims = (positions ? positions : call->inputs[COSINES])->dims;
    size_t at = batch % (size_t)dims[0] * (size_t)dims[1] + step % (size_t)dims[1];
    if (!positions)
        return at;
    int64_t position = nt_view_integer(positions, at);
    return (size_t)(position < 0 ? position + call->inputs[COSINES]->dims[0] : position);
}

static void rotate(const nt_kernel_call *call, size_t start, size_t row, bool is_interleaved)
{
    const nt_view *cosines = call->inputs[COSINES];
    size_t n_pairs = (size_t)cosines->dims[cosines->rank - 1];
    for (size_t pair = 0; pair < n_pairs; pair++) {
        size_t first = start + (is_interleaved ? 2 * pair : pair);
        size_t second = first + (is_interleaved ? 1 : n_pairs);
        double real = nt_view_number(call->inputs[0], first);
        double imaginary = nt_view_number(call->inputs[0], second);
        double cosine = nt_view_number(cosines, row * n_pairs + pair);
        double sine = nt_view_number(call->inputs[SINES], row * n_pairs + pair);
        nt_view_set_number(call->outputs[0], first, real * cosine - imaginary * sine);
        nt_view_set_number(call->outputs[0], second, real * sine + imaginary * cosine);
    }
}

static nt_status run_rotary_embedding(const nt_kernel_call *call)
{
    int64_t n_rows = call->inputs[COSINES]->dims[0];
    if (nt_kernel_input(call, POSITIONS))
        NT_TRY(nt_check_indices(call->inputs[POSITIONS], -n_rows, n_rows));
    if (call->outputs[0]->count == 0)
        return NT_OK;
    NT_TRY(nt_run_copy(call));
    nt_heads x = nt_heads_of(call->inputs[0], nt_kernel_attr(call, "num_heads"));
    bool is_interleaved = nt_kernel_attr(call, "interleaved")->i;
    for (size_t batch = 0; batch < (size_t)x.view->dims[0]; batch++) {
        for (size_t step = 0; step < x.steps; step++) {
            size_t row = row_of_angles(call, batch, step);
            for (size_t head = 0; head < x.count; head++)
                rotate(call, nt_head_start(&x, batch, head, step), row, is_interleaved);
        }
    }
    return NT_OK;
}

const nt_op nt_op_rotary_embedding = {
    .name = "RotaryEmbedding",
    .inputs = { 3, 4 },
    .outputs = { 1, 1 },
    .dtypes = NT_FLOATS,
    .operand_dtypes = { [POSITIONS] = NT_ONLY(NT_INT64) },
    .attrs = NT_RULES(NT_RULE("num_heads", NT_ATTR_INT, NT_USE_OPTIONAL), NT_RULE_SWITCH("interleaved", 0),
                      NT_RULE_INT("rotary_embedding_dim", 0, NT_USE_DEFAULT)),
    .infer = infer_rotary_embedding,
    .reference = run_rotary_embedding,
};
