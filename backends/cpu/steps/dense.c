/* Gemm and MatMul whose right side is a constant matrix. */
#include "backends/cpu/plan/match.h"
#include "backends/cpu/plan/weights.h"
#include "backends/cpu/steps/product.h"
#include "backends/cpu/steps/steps.h"

static nt_status prepare_dense(const nt_cpu_sizing *sizing)
{
    const nt_cpu_layer *layer = sizing->step->compiled;
    size_t rows = (size_t)nt_cpu_sized_output(sizing)->count / layer->columns;
    nt_cpu_product product = { .tiling = nt_cpu_tile_product(sizing, 1, rows, layer->depth, layer->columns),
                               .grid = { .width = rows, .height = 1, .row_step = layer->depth },
                               .segment_offsets = nt_cpu_one_segment,
                               .n_segments = 1,
                               .segment_length = layer->depth };
    sizing->plan->in_place = 1 << NT_CPU_LAYER_RESIDUAL;
    return nt_cpu_keep_prepared(sizing, &product, sizeof product);
}

static void multiply_blocks(const nt_cpu_job *job, nt_cpu_range range)
{
    nt_cpu_multiply_blocks(job, job->plan->prepared, nt_cpu_input(job, NT_CPU_LAYER_INPUT), range);
}

static nt_status run_dense(const nt_cpu_job *job)
{
    const nt_cpu_product *product = job->plan->prepared;
    nt_cpu_for_blocks(job, &product->tiling, multiply_blocks);
    return NT_OK;
}

static const nt_cpu_op dense = { .name = "dense", .prepare = prepare_dense, .run = run_dense };

static nt_status pack(nt_cpu_compiler *compiler, const nt_value *weights, nt_cpu_matrix matrix,
                      const float **packed)
{
    const nt_cpu_kernels *kernels = compiler->program->kernels;
    float *panels = nt_cpu_arena_floats(&compiler->program->arena,
                                        nt_cpu_packed_size(kernels, matrix.depth, matrix.columns));
    if (!panels)
        return NT_ERR_MEMORY;
    nt_cpu_open_weight open;
    NT_CPU_TRY(nt_cpu_weight_open(compiler, weights, &open));
    matrix.data = open.data;
    kernels->pack(&matrix, panels, matrix.depth * kernels->panel_width);
    nt_cpu_weight_close(compiler, &open);
    *packed = panels;
    return NT_OK;
}

nt_status nt_cpu_select_dense(nt_cpu_compiler *compiler, const nt_node *node)
{
    const nt_value *weights = node->inputs[1];
    const nt_value *bias = nt_node_input(node, 2);
    const nt_value *out = node->outputs[0];
    float alpha = nt_cpu_float_attr(node, "alpha", 1);
    if (!nt_cpu_is_float_node(node) || !nt_cpu_is_any_weight(weights) || weights->rank != 2 ||
        nt_cpu_int_attr(node, "transA", 0) != 0 || !isfinite(alpha))
        return NT_OK;
    bool is_transposed = nt_cpu_int_attr(node, "transB", 0) != 0;
    nt_cpu_matrix matrix = nt_cpu_matrix_of(weights, is_transposed);
    nt_cpu_tail tail = nt_cpu_tail_of(out, out->rank - 1, matrix.columns);
    if (bias && !nt_cpu_is_per_channel(&tail, bias))
        return NT_OK;
    NT_CPU_TRY(nt_cpu_tail_start(compiler, &tail, alpha, bias, nt_cpu_float_attr(node, "beta", 1)));
    NT_CPU_TRY(nt_cpu_fuse_epilogue(compiler, &tail));

    const float *own = NULL;
    const float **packed = tail.scale ? &own : &compiler->usage[weights->index].packed[is_transposed];
    matrix.scale = tail.scale;
    if (!*packed)
        NT_CPU_TRY(pack(compiler, weights, matrix, packed));
    nt_cpu_weight_absorbed(compiler, weights);
    nt_cpu_layer layer = {
        .weights = *packed, .groups = 1, .depth = matrix.depth, .columns = matrix.columns
    };
    return nt_cpu_add_layer(compiler, &dense, node, layer, &tail);
}
