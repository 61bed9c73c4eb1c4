/* Gemm and MatMul: CLBlast's product, and then one kernel for the bias and the chain. */
#include "backends/opencl/ops/op.h"

void nt_cl_record_epilogue(nt_cl_planner *p, nt_cl_home *product, size_t filters, size_t images, size_t plane)
{
    size_t count = filters * images * plane;
    nt_cl_record_kernel(p, p->step->kernel, count);
    nt_cl_pass_number(p, count);
    nt_cl_pass_home(p, product, 0);
    nt_cl_pass_number(p, filters);
    nt_cl_pass_number(p, images);
    nt_cl_pass_number(p, plane);
    nt_cl_pass_chain(p);
}

static const char *gemm_finishing(const nt_node *node)
{
    if (!nt_node_input(node, 2))
        return "head";
    return nt_node_attr(node, "beta")->f == 1 ? "head + $2" : "head + {beta} * $2";
}

static nt_status build_product(nt_cl_compiler *c, nt_cl_step *step)
{
    const nt_node *node = step->head;
    bool may_be_batched = node->inputs[1]->rank > 2;
    step->name = may_be_batched ? "batched_gemm" : "gemm";
    NT_CL_TRY(nt_cl_blas_build(c->program->instance, c->arena.host, false));
    if (may_be_batched)
        NT_CL_TRY(nt_cl_blas_build(c->program->instance, c->arena.host, true));
    bool needs_epilogue = step->n_nodes > 1 || nt_node_input(node, 2);
    return needs_epilogue ? nt_cl_build_with_chain(c, step, nt_cl_source_epilogue) : NT_OK;
}

static size_t offset_in(const nt_cl_walk *walk, size_t index)
{
    size_t offset = 0;
    for (int axis = 0; axis < walk->rank; axis++) {
        offset += index % walk->sizes[axis] * (size_t)walk->strides[axis];
        index /= walk->sizes[axis];
    }
    return offset;
}

/* `batches` has the strides of the two operands. CLBlast takes its fastest run of axes in one call. */
static void record_products(nt_cl_planner *p, const nt_node *node, nt_cl_product product,
                            const nt_cl_axes *batches)
{
    const nt_value *y = node->outputs[0];
    size_t bytes = nt_cl_bytes_of(y);
    nt_cl_home *result = p->step->kernel ? nt_cl_temporary(p, bytes) : nt_cl_home_of(p, y);
    nt_cl_walk walks[2];
    nt_cl_make_walks(batches, walks);
    size_t matrix = product.rows * product.columns;
    product.batch = walks[0].rank > 0 ? walks[0].sizes[0] : 1;
    product.a.batch_stride = (size_t)walks[0].strides[0];
    product.b.batch_stride = (size_t)walks[1].strides[0];
    product.c = (nt_cl_matrix){ .row_stride = product.columns, .batch_stride = matrix };

    if (product.depth == 0) {
        nt_cl_record(p, NT_CL_CLEAR, bytes);
        nt_cl_pass_home(p, result, 0);
    }
    for (size_t first = 0; product.depth > 0 && first * matrix < (size_t)y->count; first += product.batch) {
        nt_cl_record_product(p, &product);
        nt_cl_pass_home(p, nt_cl_home_of(p, node->inputs[0]), offset_in(&walks[0], first) * sizeof(float));
        nt_cl_pass_home(p, nt_cl_home_of(p, node->inputs[1]), offset_in(&walks[1], first) * sizeof(float));
        nt_cl_pass_home(p, result, first * matrix * sizeof(float));
    }
    if (p->step->kernel)
        nt_cl_record_epilogue(p, result, 1, 1, (size_t)y->count);
}

static nt_status plan_gemm(nt_cl_planner *p, const nt_node *node)
{
    const nt_value *a = node->inputs[0];
    bool turns_a = nt_node_attr(node, "transA")->i;
    const nt_cl_product product = {
        .rows = (size_t)node->outputs[0]->dims[0],
        .columns = (size_t)node->outputs[0]->dims[1],
        .depth = (size_t)a->dims[turns_a ? 0 : 1],
        .alpha = nt_node_attr(node, "alpha")->f,
        .a = { .row_stride = (size_t)a->dims[1], .is_transposed = turns_a },
        .b = { .row_stride = (size_t)node->inputs[1]->dims[1],
               .is_transposed = nt_node_attr(node, "transB")->i },
    };
    record_products(p, node, product, &(nt_cl_axes){ 0 });
    return NT_OK;
}

static nt_cl_axes batch_axes(const nt_node *node)
{
    int rank = node->inputs[0]->rank > node->inputs[1]->rank ? node->inputs[0]->rank : node->inputs[1]->rank;
    nt_cl_axes axes = { .rank = rank - 2 };
    for (int axis = 0; axis < axes.rank; axis++) {
        axes.sizes[axis] = node->outputs[0]->dims[axis];
        for (int side = 0; side < 2; side++) {
            const nt_value *operand = node->inputs[side];
            int own = axis - (rank - operand->rank);
            if (own >= 0 && operand->dims[own] != 1)
                axes.strides[side][axis] = (int64_t)nt_cl_span(operand, own + 1, operand->rank);
        }
    }
    return axes;
}

static nt_status plan_matmul(nt_cl_planner *p, const nt_node *node)
{
    const nt_value *a = node->inputs[0];
    const nt_value *b = node->inputs[1];
    nt_cl_product product = { .rows = a->rank > 1 ? (size_t)a->dims[a->rank - 2] : 1,
                              .columns = b->rank > 1 ? (size_t)b->dims[b->rank - 1] : 1,
                              .depth = (size_t)a->dims[a->rank - 1],
                              .alpha = 1 };
    product.a.row_stride = product.depth;
    product.b.row_stride = product.columns;
    nt_cl_axes batches = { 0 };
    if (nt_cl_span(b, 0, b->rank - 2) == 1)
        product.rows = (size_t)node->outputs[0]->count / product.columns; /* the batch is more rows */
    else
        batches = batch_axes(node);
    record_products(p, node, product, &batches);
    return NT_OK;
}

const nt_cl_op nt_cl_gemm = {
    .role = NT_CL_HEAD, .finishing = gemm_finishing, .build = build_product, .plan = plan_gemm
};

const nt_cl_op nt_cl_matmul = { .role = NT_CL_HEAD, .build = build_product, .plan = plan_matmul };
