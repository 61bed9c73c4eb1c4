/* Gemm and batched MatMul whose right side is only known as the net runs. Each block packs the part that it
 * needs into its thread's work area. */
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
} batch;

static nt_cpu_walk walk_matrices(const nt_cpu_sizing *sizing)
{
    const nt_value *out = nt_cpu_sized_output(sizing);
    size_t left_strides[NT_MAX_RANK];
    size_t right_strides[NT_MAX_RANK];
    nt_cpu_strides(nt_cpu_sized_input(sizing, LEFT), NT_CPU_PLAIN, out->rank, left_strides);
    nt_cpu_strides(nt_cpu_sized_input(sizing, RIGHT), NT_CPU_PLAIN, out->rank, right_strides);
    nt_cpu_walk walk = { 0 };
    for (int axis = 0; axis < out->rank - 2; axis++)
        nt_cpu_walk_append(&walk, (size_t)out->dims[axis], left_strides[axis], right_strides[axis]);
    return walk;
}

static nt_status prepare_matmul(const nt_cpu_sizing *sizing)
{
    const nt_value *out = nt_cpu_sized_output(sizing);
    bool is_transposed = nt_cpu_int_attr(sizing->step->node, "transB", 0) != 0;
    batch b = { .matrices = walk_matrices(sizing),
                .right = nt_cpu_matrix_of(nt_cpu_sized_input(sizing, RIGHT), is_transposed) };

    /* Matrices that meet the same right side are one taller matrix. */
    size_t rows = (size_t)out->dims[out->rank - 2];
    if (b.matrices.rank > 0 && b.matrices.axes[b.matrices.rank - 1].strides[RIGHT] == 0)
        rows *= nt_cpu_walk_remove(&b.matrices, b.matrices.rank - 1).size;

    b.tiling = (nt_cpu_tiling){
        .copies = nt_cpu_walk_count(&b.matrices),
        .depth = b.right.depth,
        .rows = nt_cpu_split_up(rows, NT_CPU_TILE_ROWS, NT_CPU_MOST_BLOCK_ROWS),
        .columns = nt_cpu_split_up(b.right.columns, sizing->kernels->panel_width, MOST_BLOCK_COLUMNS),
    };
    nt_cpu_tiling_spread(&b.tiling, sizing->threads, 1);
    size_t packed = nt_cpu_packed_size(sizing->kernels, b.right.depth, nt_cpu_longest_part(b.tiling.columns));
    sizing->plan->worker_bytes = nt_cpu_times(packed, sizeof(float));
    return nt_cpu_keep_prepared(sizing, &b, sizeof b);
}

static void multiply_block(const nt_cpu_job *job, const batch *b, nt_cpu_block block, float *panels)
{
    nt_cpu_cursor at;
    nt_cpu_cursor_seek(&at, &b->matrices, block.copy);
    nt_cpu_matrix right = b->right;
    right.data = nt_cpu_input(job, RIGHT);
    right.data += at.offsets[RIGHT] + block.columns.first * right.column_stride;
    right.columns = block.columns.count;
    if (right.depth > 0)
        job->kernels->pack(&right, panels, right.depth * job->kernels->panel_width);

    const float *left = nt_cpu_input(job, LEFT);
    const float *rows[NT_CPU_MOST_BLOCK_ROWS];
    for (size_t i = 0; i < block.rows.count; i++)
        rows[i] = left + at.offsets[LEFT] + (block.rows.first + i) * right.depth;

    const float *bias = nt_cpu_input(job, BIAS);
    float *out = nt_cpu_output(job);
    nt_cpu_gemm gemm = nt_cpu_plain_gemm(rows, block.rows.count, right.depth);
    gemm.panels = panels;
    gemm.columns = right.columns;
    gemm.pitch = b->right.columns;
    gemm.out = out + (block.copy * b->tiling.rows.size + block.rows.first) * gemm.pitch + block.columns.first;
    gemm.epilogue.bias = bias ? bias + block.columns.first : NULL;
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
    const nt_value *bias = nt_node_input(node, BIAS);
    if (!nt_cpu_is_float_node(node) || node->inputs[LEFT]->rank < 2 || node->inputs[RIGHT]->rank < 2)
        return NT_OK;
    if (nt_cpu_int_attr(node, "transA", 0) != 0 || nt_cpu_float_attr(node, "alpha", 1) != 1)
        return NT_OK;
    if (bias && (nt_cpu_float_attr(node, "beta", 1) != 1 || !nt_cpu_is_row_of(bias, node->outputs[0], 1)))
        return NT_OK;
    return nt_cpu_add_whole_node(compiler, &matmul, node, NT_CPU_NEEDS_PLAIN);
}
