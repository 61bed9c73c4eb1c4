/* Caffe2's matrix products and softmax. */
#include "lower/caffe2.h"

/* The argument that says where an input's rows end and its columns begin. */
static int matrix_axis(nt_lower *l, const nt_ir_value *x, const char *name)
{
    return nt_lower_axis(l, nt_lower_int(l, name, 1), x->type.rank);
}

void nt_caffe2_check_bias(nt_lower *l, const nt_ir_value *bias, nt_dim n_outputs)
{
    if (l->status == NT_OK && (bias->type.rank != 1 || nt_dim_conflict(bias->type.dims[0], n_outputs)))
        nt_lower_fail(l, NT_ERR_SHAPE, "the bias has shape %s, but the weights have %s outputs",
                      nt_type_format(l->graph->dims, &bias->type).text,
                      nt_dim_text(l->graph->dims, n_outputs));
}

static void lower_fully_connected(nt_lower *l, bool has_row_per_output)
{
    nt_lower_expect_inputs(l, 3, 3);
    nt_ir_value *x = nt_lower_input(l, 0);
    nt_ir_value *w = nt_lower_input(l, 1);
    int axis = matrix_axis(l, x, "axis");
    nt_ir_value *rows = nt_emit_flatten(l, x, axis);
    nt_ir_value *weights = nt_emit_flatten(l, w, matrix_axis(l, w, "axis_w"));
    nt_axis_span outputs = nt_span_axis(weights, has_row_per_output ? 0 : 1);
    nt_ir_value *bias = nt_lower_input(l, 2);
    nt_caffe2_check_bias(l, bias, nt_span_size(l, outputs));
    nt_ir_value *y = nt_emit(l, (nt_emit_spec){ .op = "Gemm",
                                                NT_INPUTS(rows, weights, bias),
                                                NT_ATTRS(nt_attr_int("transB", has_row_per_output)) });
    if (axis != 1) {
        nt_axis_span spans[NT_MAX_RANK];
        for (int i = 0; i < axis; i++)
            spans[i] = nt_span_axis(x, i);
        spans[axis] = outputs;
        y = nt_emit_reshape_to(l, y, spans, (size_t)axis + 1);
    }
    nt_lower_output(l, 0, y);
}

static void lower_fc(nt_lower *l)
{
    lower_fully_connected(l, true);
}

static void lower_fc_transposed(nt_lower *l)
{
    lower_fully_connected(l, false);
}

/* A third input gives the result its shape. */
static void lower_mat_mul(nt_lower *l)
{
    nt_lower_expect_inputs(l, 2, 3);
    nt_ir_value *a = nt_lower_input(l, 0);
    nt_ir_value *b = nt_lower_input(l, 1);
    a = nt_emit_flatten(l, a, matrix_axis(l, a, "axis_a"));
    b = nt_emit_flatten(l, b, matrix_axis(l, b, "axis_b"));
    nt_attr trans_a = nt_attr_int("transA", nt_lower_int(l, "trans_a", 0) != 0);
    nt_attr trans_b = nt_attr_int("transB", nt_lower_int(l, "trans_b", 0) != 0);
    nt_ir_value *y = nt_emit(l, (nt_emit_spec){ .op = "Gemm", NT_INPUTS(a, b), NT_ATTRS(trans_a, trans_b) });
    nt_ir_value *like = nt_lower_optional(l, 2);
    nt_lower_output(l, 0, like ? nt_emit_reshape_like(l, y, like) : y);
}

static nt_ir_value *emit_factor(nt_lower *l, size_t index, const char *transposes)
{
    nt_ir_value *x = nt_lower_input(l, index);
    int rank = x->type.rank;
    if (nt_lower_int(l, transposes, 0) && rank >= 2)
        return nt_emit_move_axis(l, x, rank - 1, rank - 2);
    return x;
}

static void lower_batch_mat_mul(nt_lower *l)
{
    nt_lower_expect_inputs(l, 2, 2);
    nt_lower_int(l, "broadcast", 0); /* it only permits what MatMul always does */
    nt_ir_value *a = emit_factor(l, 0, "trans_a");
    nt_ir_value *b = emit_factor(l, 1, "trans_b");
    nt_ir_value *y = nt_emit_binary(l, "MatMul", a, b);
    nt_lower_output(l, 0, y->type.rank == 0 ? nt_emit_on_axis(l, "Unsqueeze", y, 0) : y);
}

static bool shapes_conflict(const nt_type *a, const nt_type *b)
{
    if (a->rank != b->rank)
        return true;
    for (int axis = 0; axis < a->rank; axis++) {
        if (nt_dim_conflict(a->dims[axis], b->dims[axis]))
            return true;
    }
    return false;
}

/* One product for each index of the first axis. */
static void lower_dot_product(nt_lower *l)
{
    nt_lower_expect_inputs(l, 2, 2);
    nt_ir_value *a = nt_lower_input(l, 0);
    nt_ir_value *b = nt_lower_input(l, 1);
    if (l->status == NT_OK && shapes_conflict(&a->type, &b->type))
        nt_lower_fail(l, NT_ERR_SHAPE, "the inputs have different shapes, %s and %s",
                      nt_type_format(l->graph->dims, &a->type).text,
                      nt_type_format(l->graph->dims, &b->type).text);
    nt_ir_value *y = nt_emit_binary(l, "Mul", a, b);
    if (y->type.rank == 0) {
        y = nt_emit_on_axis(l, "Unsqueeze", y, 0);
    } else if (y->type.rank > 1) {
        nt_axis_list columns = { .items = { 1 }, .count = 1 };
        y = nt_emit_reduction(l, "ReduceSum", nt_emit_flatten(l, y, 1), &columns, false);
    }
    nt_lower_output(l, 0, y);
}

static const nt_lowering lowerings[] = {
    { "BatchMatMul", lower_batch_mat_mul, NULL },
    { "DotProduct", lower_dot_product, NULL },
    { "FC", lower_fc, NULL },
    { "FCTransposed", lower_fc_transposed, NULL },
    { "MatMul", lower_mat_mul, NULL },
    { "Softmax", nt_lower_flat_softmax, NULL },
};

const nt_lowering_table nt_caffe2_dense_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
