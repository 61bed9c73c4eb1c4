#include "backends/cpu/steps/product.h"

const size_t nt_cpu_one_segment[1] = { 0 };

nt_cpu_matrix nt_cpu_matrix_of(const nt_value *value, bool is_transposed)
{
    size_t height = (size_t)value->dims[value->rank - 2];
    size_t width = (size_t)value->dims[value->rank - 1];
    if (is_transposed)
        return (
            nt_cpu_matrix){ .depth = width, .columns = height, .depth_stride = 1, .column_stride = width };
    return (nt_cpu_matrix){ .depth = height, .columns = width, .depth_stride = width, .column_stride = 1 };
}

nt_cpu_gemm nt_cpu_plain_gemm(const float *const *rows, size_t n_rows, size_t depth)
{
    return (nt_cpu_gemm){ .rows = rows,
                          .n_rows = n_rows,
                          .segment_offsets = nt_cpu_one_segment,
                          .n_segments = 1,
                          .segment_length = depth,
                          .epilogue.clamp = NT_CPU_NO_CLAMP };
}

static void find_rows(const nt_cpu_row_grid *grid, const float *in, nt_cpu_span span, const float **rows)
{
    size_t x = span.first % grid->width;
    size_t line = span.first / grid->width;
    for (size_t i = 0; i < span.count; line++, x = 0) {
        const float *start =
            in + line / grid->height * grid->image_step + line % grid->height * grid->line_step;
        for (; x < grid->width && i < span.count; x++)
            rows[i++] = start + x * grid->row_step;
    }
}

static const float *panels_of(const nt_cpu_job *job, nt_cpu_block block)
{
    const nt_cpu_layer *layer = job->step->compiled;
    size_t group_size = nt_cpu_packed_size(job->kernels, layer->depth, layer->columns);
    return layer->weights + block.copy * group_size + block.columns.first * layer->depth;
}

static const float *row_at(const nt_cpu_row_grid *grid, const float *in, size_t index)
{
    const float *row = NULL;
    find_rows(grid, in, (nt_cpu_span){ index, 1 }, &row);
    return row;
}

/* A block's output and input. The rows of a tile are too many short streams for the processor to foresee. */
static void find_wanted(const nt_cpu_product *product, const float *in, nt_cpu_stretch out_row,
                        nt_cpu_span rows, nt_cpu_stretch wanted[2])
{
    const float *first = row_at(&product->grid, in, rows.first);
    const float *last = row_at(&product->grid, in, rows.first + rows.count - 1);
    size_t span =
        (size_t)(last - first) + product->segment_offsets[product->n_segments - 1] + product->segment_length;
    bool has_gaps = span > 2 * rows.count * product->tiling.depth;
    wanted[0] = (nt_cpu_stretch){ out_row.start + rows.first * out_row.count, rows.count * out_row.count };
    wanted[1] = (nt_cpu_stretch){ first, has_gaps ? 0 : span };
}

void nt_cpu_multiply_blocks(const nt_cpu_job *job, const nt_cpu_product *product, const float *in,
                            nt_cpu_range range)
{
    const nt_cpu_layer *layer = job->step->compiled;
    nt_cpu_epilogue epilogue = nt_cpu_layer_epilogue(job);
    float *out = nt_cpu_output(job);
    const float *rows[NT_CPU_MOST_BLOCK_ROWS];
    nt_cpu_gemm gemm = { .rows = rows,
                         .segment_offsets = product->segment_offsets,
                         .n_segments = product->n_segments,
                         .segment_length = product->segment_length,
                         .pitch = layer->groups * layer->columns };
    size_t blocks = nt_cpu_block_count(&product->tiling); /* a thread tends to get the range after its last */
    bool keeps_weights =
        blocks == product->tiling.rows.parts && nt_cpu_fits_cache(job->kernels, layer->depth, layer->columns);
    nt_cpu_stretch out_row = { epilogue.residual ? epilogue.residual : out, gemm.pitch };
    nt_cpu_stretch wanted[2];
    for (size_t i = range.begin; i < range.end; i++) {
        nt_cpu_block block = nt_cpu_block_at(&product->tiling, i);
        size_t channel = block.copy * layer->columns + block.columns.first;
        size_t offset = block.rows.first * gemm.pitch + channel;
        find_rows(&product->grid, in + block.copy * product->group_step, block.rows, rows);
        gemm.n_rows = block.rows.count;
        gemm.panels = panels_of(job, block);
        gemm.columns = block.columns.count;
        gemm.upcoming = NULL;
        gemm.wanted = NULL;
        if (i + 1 < blocks) {
            nt_cpu_block next = nt_cpu_block_at(&product->tiling, i + 1);
            gemm.upcoming = panels_of(job, next);
            if (keeps_weights && i > 0) {
                find_wanted(product, in, out_row, next.rows, wanted);
                gemm.wanted = wanted;
            }
        }
        gemm.out = out + offset;
        gemm.epilogue = nt_cpu_epilogue_at(epilogue, channel, offset);
        job->kernels->gemm(&gemm);
    }
}
