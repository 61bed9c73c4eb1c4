/* Operators on each matrix of a tensor's last two axes. */
#include <math.h>

#include "ops/kernel.h"
#include "ops/rule.h"

/* Trilu */

static nt_status infer_trilu(nt_ir_graph *graph, nt_ir_node *node)
{
    NT_TRY(nt_expect_rank(node, 0, 2, NT_MAX_RANK));
    NT_TRY(nt_expect_scalar(node, 1));
    return nt_infer_same(graph, node);
}

static int64_t clamp(int64_t number, int64_t least, int64_t most)
{
    if (number < least)
        return least;
    return number > most ? most : number;
}

static nt_status run_trilu(const nt_kernel_call *call)
{
    const nt_view *y = call->outputs[0];
    if (y->count == 0)
        return NT_OK;
    NT_TRY(nt_run_copy(call));

    bool is_upper = nt_kernel_attr(call, "upper")->i;
    int64_t rows = y->dims[y->rank - 2];
    int64_t columns = y->dims[y->rank - 1];
    const nt_view *k = nt_kernel_input(call, 1);
    int64_t diagonal = k ? clamp(nt_view_integer(k, 0), -rows, columns) : 0;
    size_t size = nt_view_element_size(y);
    for (int64_t row = 0; row < (int64_t)y->count / columns; row++) {
        int64_t first = is_upper ? 0 : clamp(row % rows + diagonal + 1, 0, columns);
        int64_t end = is_upper ? clamp(row % rows + diagonal, 0, columns) : columns;
        memset((char *)y->data + (size_t)(row * columns + first) * size, 0, (size_t)(end - first) * size);
    }
    return NT_OK;
}

const nt_op nt_op_trilu = {
    .name = "Trilu",
    .inputs = { 1, 2 },
    .outputs = { 1, 1 },
    .dtypes = NT_WHOLE_BYTES,
    .operand_dtypes = { [1] = NT_ONLY(NT_INT64) },
    .attrs = NT_RULES(NT_RULE_SWITCH("upper", 1)),
    .infer = infer_trilu,
    .reference = run_trilu,
};

/* Det */

static nt_status infer_det(nt_ir_graph *graph, nt_ir_node *node)
{
    NT_TRY(nt_expect_rank(node, 0, 2, NT_MAX_RANK));
    const nt_type *x = nt_input_type(node, 0);
    if (nt_dim_conflict(x->dims[x->rank - 2], x->dims[x->rank - 1]))
        return nt_fail(NT_ERR_SHAPE, "input 0 has shape %s, but its matrices must be square",
                       nt_type_format(graph->dims, x).text);
    return nt_ir_value_set_type(node->outputs[0], x->dtype, x->rank - 2, x->dims);
}

/* The row, from `column` down, that is largest in that column. NaN is the largest of all. */
static size_t find_pivot(const double *matrix, size_t size, size_t column)
{
    size_t best = column;
    for (size_t row = column + 1; row < size; row++) {
        double candidate = matrix[row * size + column];
        if (isnan(candidate) || fabs(candidate) > fabs(matrix[best * size + column]))
            best = row;
    }
    return best;
}

static void swap_rows(double *a, double *b, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        double kept = a[i];
        a[i] = b[i];
        b[i] = kept;
    }
}

/* By Gaussian elimination, which overwrites the matrix. */
static double determinant(double *matrix, size_t size)
{
    double product = 1;
    for (size_t column = 0; column < size; column++) {
        double *top = matrix + column * size;
        size_t pivot = find_pivot(matrix, size, column);
        if (pivot != column) {
            swap_rows(top, matrix + pivot * size, size);
            product = -product;
        }
        product *= top[column];
        for (size_t row = column + 1; row < size && top[column] != 0; row++) {
            double factor = matrix[row * size + column] / top[column];
            for (size_t i = column + 1; i < size; i++)
                matrix[row * size + i] -= factor * top[i];
        }
    }
    return product;
}

static nt_status run_det(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    const nt_view *y = call->outputs[0];
    if (y->count == 0)
        return NT_OK;
    nt_view one = { .rank = 2, .dims = x->dims + y->rank, .count = x->count / y->count };
    nt_view matrix;
    NT_TRY(nt_scratch_view(call, NT_FLOAT64, &one, &matrix));
    for (size_t i = 0; i < y->count; i++) {
        nt_numbers_load(x->dtype, x->data, i * one.count, 1, one.count, matrix.data);
        nt_view_set_number(y, i, determinant(matrix.data, (size_t)one.dims[0]));
    }
    nt_free(call->allocator, matrix.data);
    return NT_OK;
}

const nt_op nt_op_det = {
    .name = "Det",
    .inputs = { 1, 1 },
    .outputs = { 1, 1 },
    .dtypes = NT_FLOATS,
    .infer = infer_det,
    .reference = run_det,
};
