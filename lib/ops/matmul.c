/* Matrix products. */
#include <math.h>

#include "ops/broadcast.h"
#include "ops/walk.h"

/* A matrix inside a tensor. */
typedef struct matrix {
    const nt_view *view;
    size_t first;
    size_t row_step;
    size_t column_step;
} matrix;

static size_t at(const matrix *m, size_t row, size_t column)
{
    return m->first + row * m->row_step + column * m->column_step;
}

/* y = alpha * a * b + beta * c, where `c` may have no view. */
typedef struct product {
    size_t rows;
    size_t depth;
    size_t columns;
    matrix a;
    matrix b;
    matrix c;
    matrix y;
    double alpha;
    double beta;
} product;

static void multiply_integers(const product *p)
{
    for (size_t row = 0; row < p->rows; row++) {
        for (size_t column = 0; column < p->columns; column++) {
            uint64_t sum = 0;
            for (size_t k = 0; k < p->depth; k++)
                sum += (uint64_t)nt_view_integer(p->a.view, at(&p->a, row, k)) *
                       (uint64_t)nt_view_integer(p->b.view, at(&p->b, k, column));
            sum *= (uint64_t)(int64_t)p->alpha;
            if (p->c.view)
                sum +=
                    (uint64_t)(int64_t)p->beta * (uint64_t)nt_view_integer(p->c.view, at(&p->c, row, column));
            nt_view_set_integer(p->y.view, at(&p->y, row, column), (int64_t)sum);
        }
    }
}

static nt_status multiply(const nt_kernel_call *call, const product *p)
{
    nt_dtype dtype = p->y.view->dtype;
    if (!nt_dtype_in(dtype, NT_FLOATS)) {
        multiply_integers(p);
        return NT_OK;
    }
    /* All of `a`, and then one column of `b`. */
    double *a = nt_alloc(call->allocator, (p->rows + 1) * p->depth, sizeof *a);
    if (!a)
        return NT_ERR_MEMORY;
    double *b = a + p->rows * p->depth;
    for (size_t row = 0; row < p->rows; row++)
        nt_numbers_load(dtype, p->a.view->data, at(&p->a, row, 0), p->a.column_step, p->depth,
                        a + row * p->depth);

    for (size_t column = 0; column < p->columns; column++) {
        nt_numbers_load(dtype, p->b.view->data, at(&p->b, 0, column), p->b.row_step, p->depth, b);
        for (size_t row = 0; row < p->rows; row++) {
            double sum = p->alpha * nt_dot(a + row * p->depth, b, p->depth);
            if (p->c.view)
                sum += p->beta * nt_view_number(p->c.view, at(&p->c, row, column));
            nt_view_set_number(p->y.view, at(&p->y, row, column), sum);
        }
    }
    nt_free(call->allocator, a);
    return NT_OK;
}

/* MatMul. A vector is one row on the left, and one column on the right. */

static int batch_rank(int rank)
{
    return rank > 2 ? rank - 2 : 0;
}

static nt_status infer_matmul(nt_ir_graph *graph, nt_ir_node *node)
{
    NT_TRY(nt_expect_rank(node, 0, 1, NT_MAX_RANK));
    NT_TRY(nt_expect_rank(node, 1, 1, NT_MAX_RANK));
    const nt_type *a = nt_input_type(node, 0);
    const nt_type *b = nt_input_type(node, 1);
    if (nt_dim_conflict(a->dims[a->rank - 1], b->dims[batch_rank(b->rank)]))
        return nt_fail_inputs(node, 0, 1, "differ in their inner size");

    nt_shape shape;
    nt_shape_of(a, &shape);
    shape.rank = batch_rank(a->rank);
    NT_TRY(nt_broadcast_with(graph, &shape, b->dims, batch_rank(b->rank)));
    if (a->rank > 1)
        shape.dims[shape.rank++] = a->dims[a->rank - 2];
    if (b->rank > 1)
        shape.dims[shape.rank++] = b->dims[b->rank - 1];
    return nt_set_result(node, &shape);
}

static nt_status run_matmul(const nt_kernel_call *call)
{
    const nt_view *a = call->inputs[0];
    const nt_view *b = call->inputs[1];
    const nt_view *y = call->outputs[0];
    if (y->count == 0)
        return NT_OK;
    product p = {
        .rows = a->rank > 1 ? (size_t)a->dims[a->rank - 2] : 1,
        .depth = (size_t)a->dims[a->rank - 1],
        .columns = b->rank > 1 ? (size_t)b->dims[b->rank - 1] : 1,
        .alpha = 1,
    };
    p.a = (matrix){ a, 0, p.depth, 1 };
    p.b = (matrix){ b, 0, p.columns, 1 };
    p.y = (matrix){ y, 0, p.columns, 1 };

    int rank = batch_rank(a->rank > b->rank ? a->rank : b->rank);
    nt_layout batches[2];
    nt_layout_broadcast(a->dims, batch_rank(a->rank), rank, &batches[0]);
    nt_layout_broadcast(b->dims, batch_rank(b->rank), rank, &batches[1]);
    nt_walk walk;
    for (nt_walk_start(&walk, y->dims, rank, batches, 2); walk.length > 0; nt_walk_next(&walk)) {
        for (size_t i = 0; i < walk.length; i++) {
            p.a.first = nt_walk_at(&walk, 0, i) * p.rows * p.depth;
            p.b.first = nt_walk_at(&walk, 1, i) * p.depth * p.columns;
            NT_TRY(multiply(call, &p));
            p.y.first += p.rows * p.columns;
        }
    }
    return NT_OK;
}

const nt_op nt_op_matmul = {
    .name = "MatMul",
    .inputs = { 2, 2 },
    .outputs = { 1, 1 },
    .dtypes = NT_WIDE_NUMBERS,
    .infer = infer_matmul,
    .reference = run_matmul,
};

/* Gemm */

static nt_status check_factor(const nt_attr *factor, nt_dtype dtype)
{
    if (nt_dtype_in(dtype, NT_FLOATS) || (factor->f == floorf(factor->f) && fabsf(factor->f) < 0x1p62F))
        return NT_OK;
    return nt_fail(NT_ERR_UNSUPPORTED, "%s must be a whole number for type %s", factor->name,
                   nt_dtype_name(dtype));
}

static nt_status infer_gemm(nt_ir_graph *graph, nt_ir_node *node)
{
    (void)graph;
    NT_TRY(nt_expect_rank(node, 0, 2, 2));
    NT_TRY(nt_expect_rank(node, 1, 2, 2));
    const nt_type *a = nt_input_type(node, 0);
    const nt_type *b = nt_input_type(node, 1);
    NT_TRY(check_factor(nt_rule_attr(node, "alpha"), a->dtype));
    NT_TRY(check_factor(nt_rule_attr(node, "beta"), a->dtype));

    int64_t row_axis = nt_rule_attr(node, "transA")->i;
    int64_t depth_axis = nt_rule_attr(node, "transB")->i;
    if (nt_dim_conflict(a->dims[1 - row_axis], b->dims[depth_axis]))
        return nt_fail_inputs(node, 0, 1, "differ in their inner size");
    nt_dim dims[] = { a->dims[row_axis], b->dims[1 - depth_axis] };
    NT_TRY(nt_ir_value_set_type(node->outputs[0], a->dtype, 2, dims));
    return nt_expect_broadcast_to(node, 2, &node->outputs[0]->type);
}

static matrix matrix_of(const nt_view *view, bool is_transposed)
{
    nt_layout layout;
    nt_layout_broadcast(view->dims, view->rank, 2, &layout);
    return (matrix){ view, 0, (size_t)layout.strides[is_transposed], (size_t)layout.strides[!is_transposed] };
}

static nt_status run_gemm(const nt_kernel_call *call)
{
    const nt_view *y = call->outputs[0];
    if (y->count == 0)
        return NT_OK;
    bool transposes_a = nt_kernel_attr(call, "transA")->i;
    product p = {
        .rows = (size_t)y->dims[0],
        .depth = (size_t)call->inputs[0]->dims[!transposes_a],
        .columns = (size_t)y->dims[1],
        .a = matrix_of(call->inputs[0], transposes_a),
        .b = matrix_of(call->inputs[1], nt_kernel_attr(call, "transB")->i),
        .y = matrix_of(y, false),
        .alpha = nt_kernel_attr(call, "alpha")->f,
        .beta = nt_kernel_attr(call, "beta")->f,
    };
    /* As in BLAS, a beta of 0 hides even a NaN. */
    if (nt_kernel_input(call, 2) && p.beta != 0)
        p.c = matrix_of(call->inputs[2], false);
    return multiply(call, &p);
}

const nt_op nt_op_gemm = {
    .name = "Gemm",
    .inputs = { 2, 3 },
    .outputs = { 1, 1 },
    .dtypes = NT_WIDE_NUMBERS,
    .attrs = NT_RULES(NT_RULE_FLOAT("alpha", 1), NT_RULE_FLOAT("beta", 1), NT_RULE_SWITCH("transA", 0),
                      NT_RULE_SWITCH("transB", 0)),
    .infer = infer_gemm,
    .reference = run_gemm,
};
