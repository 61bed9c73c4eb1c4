/* Running a layer on the GEMM kernel: a dense one, or a convolution with one row for each output pixel. */
#ifndef NT_CPU_PRODUCT_H
#define NT_CPU_PRODUCT_H

#include "backends/cpu/steps/layer.h"
#include "backends/cpu/steps/tiling.h"

/* Where the rows start in the input. They come in lines of `width`, and images of `height` lines. */
typedef struct nt_cpu_row_grid {
    size_t width;
    size_t height;
    size_t row_step;
    size_t line_step;
    size_t image_step;
} nt_cpu_row_grid;

/* The layer's weights are [group][panel][depth][panel_width]. */
typedef struct nt_cpu_product {
    nt_cpu_tiling tiling; /* a copy for each group */
    nt_cpu_row_grid grid;
    size_t group_step;
    const size_t *segment_offsets;
    size_t n_segments;
    size_t segment_length;
} nt_cpu_product;

/* The segment offsets of a row that is all in one piece. */
extern const size_t nt_cpu_one_segment[1];

/* The shape of the matrix in the last two axes of `value`, whose sizes are known. */
nt_cpu_matrix nt_cpu_matrix_of(const nt_value *value, bool is_transposed);

/* The floats that a packed matrix takes. */
static inline size_t nt_cpu_packed_size(const nt_cpu_kernels *kernels, size_t depth, size_t columns)
{
    return nt_cpu_times(depth, nt_cpu_round_up(columns, kernels->panel_width));
}

/* A GEMM whose rows are each one stretch of `depth`. */
nt_cpu_gemm nt_cpu_plain_gemm(const float *const *rows, size_t n_rows, size_t depth);

void nt_cpu_multiply_blocks(const nt_cpu_job *job, const nt_cpu_product *product, const float *in,
                            nt_cpu_range range);

#endif
