/* Gemm and batched MatMul that are no dense layer, mostly since their right side is only known as the net
 * runs. Each block packs the part that it needs into its thread's work area. */
#include "backends/cpu/plan/match.h"
#include "backends/cpu/steps/product.h"
#include "backends/cpu/steps/steps.h"
#include "backends/cpu/steps/walk.h"

enum {
    LEFT,
    RIGHT,
    BIAS
};

enum {
    MOST_BLOCK_COLUMNS = 256
};

typedef struct batch {
    nt_cpu_walk matrices; /* of the left and the right side */
    nt_cpu_tiling tiling;
    nt_cpu_matrix right;
    size_t packed_size;
    bool transposes_left;
    float alpha;
    float beta;
    size_t bias_strides[2];
} batch;

/* A vector is one row on the left, and one column on the right. */
static nt_value as_matrix(const nt_cpu_sizing *sizing, size_t side, int64_t *dims)
{
    nt_value value = *nt_cpu_sized_input(sizing, side);
    if (value.rank == 1) {
        dims[0] = side == LEFT ? 1 : value.count;
        dims[1] = side == LEFT ? value.count : 1;
        value.dims = dims;
        value.rank = 2;
    }
    return value;
}

static nt_cpu_walk walk_matrices(const nt_value *out, const nt_value *left, const nt_value *right)
{
    int rank = left->rank > right->rank ? left->rank : right->rank;
    size_t left_strides[NT_MAX_RANK];
    size_t right_strides[NT_MAX_RANK];
    nt_cpu_strides(left, NT_CPU_PLAIN, rank, left_strides);
    nt_cpu_strides(right, NT_CPU_PLAIN, rank, right_strides);
    nt_cpu_walk walk = { 0 };
    for (int axis = 0; axis < rank - 2; axis++)
        nt_cpu_walk_append(&walk, (size_t)out->dims[axis], left_strides[axis], right_strides[axis]);
    return walk;
}

static nt_status prepare_matmul(const nt_cpu_sizing *sizing)
{
    const nt_node *node = sizing->step->node;
    int64_t vector_dims[2][2];
    nt_value left = as_matrix(sizing, LEFT, vector_dims[LEFT]);
    nt_value right = as_matrix(sizing, RIGHT, vector_dims[RIGHT]);
    batch b = { .matrices = walk_matrices(nt_cpu_sized_output(sizing), &left, &right),
                .right = nt_cpu_matrix_of(&right, nt_cpu_int_attr(node, "transB", 0) != 0),
                .transposes_left = nt_cpu_int_attr(node, "transA", 0) != 0,
                .alpha = nt_cpu_float_attr(node, "alpha", 1),
                .beta = nt_cpu_float_attr(node, "beta", 1) };
    if (nt_node_input(node, BIAS))
        nt_cpu_strides(nt_cpu_sized_input(sizing, BIAS), NT_CPU_PLAIN, 2, b.bias_strides);

    /* Matrices that meet the same right side are one taller matrix. */
    size_t rows = (size_t)left.dims[left.rank - (b.transposes_left ? 1 : 2)];
    if (b.matrices.rank > 0 && b.matrices.axes[b.matrices.rank - 1].strides[RIGHT] == 0)
        rows *= nt_cpu_walk_remove(&b.matrices, b.matrices.rank - 1).size;

    b.tiling = (nt_cpu_tiling){
        .copies = nt_cpu_walk_count(&b.matrices),
        .depth = b.right.depth,
        .rows = nt_cpu_split_up(rows, NT_CPU_TILE_ROWS, NT_CPU_MOST_BLOCK_ROWS),
        .columns = nt_cpu_split_up(b.right.columns, sizing->kernels->panel_width, MOST_BLOCK_COLUMNS),
    };
    nt_cpu_tiling_spread(&b.tiling, sizing->threads, 1);
    b.packed_size = nt_cpu_packed_size(sizing->kernels, b.right.depth, nt_cpu_longest_part(b.tiling.columns));
    size_t transposed =
        b.transposes_left ? nt_cpu_times(nt_cpu_longest_part(b.tiling.rows), b.right.depth) : 0;
    sizing->plan->worker_bytes = nt_cpu_times(nt_cpu_plus(b.packed_size, transposed), sizeof(float));
    return nt_cpu_keep_prepared(sizing, &b, sizeof b);
}

static void pack_right(const nt_cpu_job *job, const batch *b, const float *matrix, nt_cpu_span columns,
                       float *panels)
{
    float alphas[MOST_BLOCK_COLUMNS];
    for (size_t i = 0; b->alpha != 1 && i < columns.count; i++)
        alphas[i] = b->alpha;
    nt_cpu_matrix right = b->right;
    right.data = matrix + columns.first * right.column_stride;
    right.columns = columns.count;
    right.scale = b->alpha != 1 ? alphas : NULL;
    if (right.depth > 0)
        job->kernels->pack(&right, panels, right.depth * job->kernels->panel_width);
}

/* A bias that the epilogue can't add is written into the output first, and added as a residual. */
static void bring_in_bias(const batch *b, const float *bias, nt_cpu_block block, nt_cpu_gemm *gemm)
{
    const size_t *strides = b->bias_strides;
    bias += block.rows.first * strides[0] + block.columns.first * strides[1];
    if (strides[0] == 0 && strides[1] == 1 && b->beta == 1) {
        gemm->epilogue.bias = bias;
        return;
    }
    for (size_t r = 0; r < block.rows.count; r++) {
        for (size_t c = 0; c < block.columns.count; c++)
            gemm->out[r * gemm->pitch + c] = b->beta * bias[r * strides[0] + c * strides[1]];
    }
    gemm->epilogue.residual = gemm->out;
}

static void multiply_block(const nt_cpu_job *job, const batch *b, nt_cpu_block block, float *work)
{
    nt_cpu_cursor at;
    nt_cpu_cursor_seek(&at, &b->matrices, block.copy);
    pack_right(job, b, (const float *)nt_cpu_input(job, RIGHT) + at.offsets[RIGHT], block.columns, work);

    size_t depth = b->right.depth;
    const float *left = (const float *)nt_cpu_input(job, LEFT) + at.offsets[LEFT];
    const float *first_row = left + block.rows.first * depth;
    if (b->transposes_left && depth > 0) {
        job->kernels->transpose(left + block.rows.first, b->tiling.rows.size, work + b->packed_size, depth,
                                depth, block.rows.count);
        first_row = work + b->packed_size;
    }
    const float *rows[NT_CPU_MOST_BLOCK_ROWS];
    for (size_t i = 0; i < block.rows.count; i++)
        rows[i] = first_row + i * depth;

    const float *bias = nt_cpu_input(job, BIAS);
    float *out = nt_cpu_output(job);
    nt_cpu_gemm gemm = nt_cpu_plain_gemm(rows, block.rows.count, depth);
    gemm.panels = work;
    gemm.columns = block.columns.count;
    gemm.pitch = b->right.columns;
    gemm.out = out + (block.copy * b->tiling.rows.size + block.rows.first) * gemm.pitch + block.columns.first;
    if (bias)
        bring_in_bias(b, bias, block, &gemm);
    job->kernels->gemm(&gemm);
}

static void multiply_blocks(const nt_cpu_job *job, nt_cpu_range range)
{
    const batch *b = job->plan->prepared;
    for (size_t i = range.begin; i < range.end; i++)
        multiply_block(job, b, nt_cpu_block_at(&b->tiling, i), nt_cpu_worker_work(job, range.worker));
}

static nt_status run_matmul(const nt_cpu_job *job)
{
    const batch *b = job->plan->prepared;
    nt_cpu_for_blocks(job, &b->tiling, multiply_blocks);
    return NT_OK;
}

static const nt_cpu_op matmul = { .name = "matmul", .prepare = prepare_matmul, .run = run_matmul };

nt_status nt_cpu_select_matmul(nt_cpu_compiler *compiler, const nt_node *node)
{
    /* An infinite alpha, folded into the right side, would turn results into NaNs. */
    if (!nt_cpu_is_float_node(node) || !isfinite(nt_cpu_float_attr(node, "alpha", 1)))
        return NT_OK;
    return nt_cpu_add_whole_node(compiler, &matmul, node, NT_CPU_NEEDS_PLAIN);
}
