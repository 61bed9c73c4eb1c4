/* The table of float32 kernels. The files in this folder are compiled once for each instruction set.
 *
 * Kernels know nothing of graphs or threads. They need no alignment, touch nothing outside what they are
 * given, and compute each element in the same way however the work has been divided. */
#ifndef NT_CPU_KERNELS_H
#define NT_CPU_KERNELS_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>

#include "backends/cpu/kernels/attention.h"

#include "backends/cpu/kernels/activation.h"
#include "backends/cpu/kernels/bags.h"
#include "backends/cpu/kernels/reduce.h"

enum {
    NT_CPU_TILE_ROWS = 6,      /* of the GEMM's register tile, on every instruction set */
    NT_CPU_WINOGRAD_SMALL = 2, /* F(2x2, 3x3) makes a tile of 2x2 outputs from a patch of 4x4 inputs */
    NT_CPU_WINOGRAD_LARGE = 4, /* and F(4x4, 3x3) one of 4x4 from 6x6 */
    NT_CPU_WINOGRAD_BORDER = 2 /* by which a patch is wider than its tile */
};

static inline size_t nt_cpu_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t nt_cpu_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t nt_cpu_divide_up(size_t a, size_t b)
{
    return a / b + (a % b != 0);
}

static inline size_t nt_cpu_round_up(size_t a, size_t multiple)
{
    return nt_cpu_divide_up(a, multiple) * multiple;
}

/* Relu and Clip. A NaN passes through; neither limit may be one. */
typedef struct nt_cpu_clamp {
    float low;
    float high;
} nt_cpu_clamp;

#define NT_CPU_NO_CLAMP ((nt_cpu_clamp){ -INFINITY, INFINITY })

/* Applied as a result is stored: activation(clamp(result + bias + residual)). */
typedef struct nt_cpu_epilogue {
    const float *bias;     /* one for each channel, or NULL */
    const float *residual; /* laid out as the output, which it may be; or NULL */
    nt_cpu_clamp clamp;
    nt_cpu_activation activation;
} nt_cpu_epilogue;

/* The epilogue for the part of the output that starts `offset` elements in, at channel `channel`. */
static inline nt_cpu_epilogue nt_cpu_epilogue_at(nt_cpu_epilogue whole, size_t channel, size_t offset)
{
    return (nt_cpu_epilogue){ .bias = whole.bias ? whole.bias + channel : NULL,
                              .residual = whole.residual ? whole.residual + offset : NULL,
                              .clamp = whole.clamp,
                              .activation = whole.activation };
}

/* The right side of a product, before it is packed. */
typedef struct nt_cpu_matrix {
    const float *data;
    size_t depth;
    size_t columns;
    size_t depth_stride;
    size_t column_stride;
    const float *scale; /* a factor for each column, or NULL */
} nt_cpu_matrix;

typedef struct nt_cpu_stretch {
    const float *start;
    size_t count;
} nt_cpu_stretch;

/* out = epilogue(A * B). A is never packed: each of its rows is a few stretches of memory, at the same
 * offsets from the row's own start. A matrix has one such segment, and a convolution one for each run of
 * taps. */
typedef struct nt_cpu_gemm {
    const float *const *rows;
    size_t n_rows;
    const size_t *segment_offsets;
    size_t n_segments;
    size_t segment_length;

    const float *panels; /* B as [panel][depth][panel_width], where the depth is that of all segments */
    size_t columns;
    const float *upcoming;        /* panels of the same depth that will be used next, to prefetch; or NULL */
    const nt_cpu_stretch *wanted; /* two to prefetch instead of any panels, which are in cache; or NULL */

    float *out;
    size_t pitch; /* between rows of `out` */
    nt_cpu_epilogue epilogue;
} nt_cpu_gemm;

/* One spatial axis of a convolution or a pool. */
typedef struct nt_cpu_axis {
    size_t in;
    size_t out;
    size_t kernel;
    size_t stride;
    size_t dilation;
    size_t pad_before;
    size_t pad_after;
} nt_cpu_axis;

/* A window that slides over channels-last images. */
typedef struct nt_cpu_window {
    size_t images;
    size_t channels; /* of the input */
    nt_cpu_axis y;
    nt_cpu_axis x;
} nt_cpu_window;

typedef enum nt_cpu_window_op {
    NT_CPU_MAX_POOL,
    NT_CPU_AVERAGE_POOL,
    NT_CPU_AVERAGE_POOL_WITH_PADDING
} nt_cpu_window_op;

/* One output row of a pool. */
typedef struct nt_cpu_window_row {
    nt_cpu_window_op op;
    const nt_cpu_window *window;
    const float *image;
    size_t y;
    float *out;
} nt_cpu_window_row;

/* One tile on its way into or out of the Winograd domain, where each point is a run of channels. */
typedef struct nt_cpu_winograd_tile {
    size_t size;   /* NT_CPU_WINOGRAD_SMALL or _LARGE */
    float *points; /* each with room for `channels` rounded up to a multiple of 16 */
    size_t point_stride;
    size_t channels;
} nt_cpu_winograd_tile;

/* The part of a channels-last image that a Winograd tile covers. */
typedef struct nt_cpu_region {
    float *data;
    size_t height;
    size_t width;
    size_t row_stride;
    size_t pixel_stride;
} nt_cpu_region;

typedef enum nt_cpu_unary_op {
    NT_CPU_CLAMP,
    NT_CPU_SQUARE,
    NT_CPU_SQRT,
    NT_CPU_EXP,
    NT_CPU_SIGMOID,
    NT_CPU_TANH,
    NT_CPU_ERF,
    NT_CPU_GELU,
    NT_CPU_TANH_GELU,
    NT_CPU_ABS,
    NT_CPU_LOG,
    NT_CPU_SOFTPLUS,
    NT_CPU_UNARY_OPS
} nt_cpu_unary_op;

typedef enum nt_cpu_binary_op {
    NT_CPU_ADD,
    NT_CPU_SUB,
    NT_CPU_MUL,
    NT_CPU_DIV,
    NT_CPU_MIN,   /* a NaN if either is one */
    NT_CPU_MAX,   /* likewise */
    NT_CPU_PRELU, /* a < 0 ? a * b : a */
    NT_CPU_ELU,   /* a < 0 ? (exp(a) - 1) * b : a */
    NT_CPU_EQUAL, /* the comparisons come last, and give 0 or 1 */
    NT_CPU_UNEQUAL,
    NT_CPU_LESS,
    NT_CPU_LESS_OR_EQUAL,
    NT_CPU_BINARY_OPS
} nt_cpu_binary_op;

static inline bool nt_cpu_is_comparison(nt_cpu_binary_op op)
{
    return op >= NT_CPU_EQUAL;
}

/* An operand of an elementwise kernel. */
typedef struct nt_cpu_stream {
    const float *data;
    bool repeats; /* its one element stands for all */
} nt_cpu_stream;

typedef struct nt_cpu_norm {
    bool centres; /* layer normalization subtracts the mean, and RMS normalization doesn't */
    float epsilon;
    const float *scale; /* may be NULL */
    const float *shift; /* likewise */
} nt_cpu_norm;

typedef struct nt_cpu_lrn {
    size_t size;
    float alpha;
    float beta;
    float bias;
} nt_cpu_lrn;

typedef void nt_cpu_gemm_kernel(const nt_cpu_gemm *gemm);

/* Writes `depth` rows of each panel, the last one filled up with zeros. */
typedef void nt_cpu_pack_kernel(const nt_cpu_matrix *matrix, float *panels, size_t panel_stride);

/* out[column][row] = in[row][column] */
typedef void nt_cpu_transpose_kernel(const float *in, size_t in_pitch, float *out, size_t out_pitch,
                                     size_t rows, size_t columns);

/* From [9][channels], where the tile's `channels` is a multiple of the panel width. */
typedef void nt_cpu_winograd_weights_kernel(const float *taps, const nt_cpu_winograd_tile *tile);

/* `patch` points to each of its pixels, row by row. */
typedef void nt_cpu_winograd_input_kernel(const float *const *patch, const nt_cpu_winograd_tile *tile);
typedef void nt_cpu_winograd_output_kernel(const nt_cpu_winograd_tile *tile, const nt_cpu_region *out,
                                           const nt_cpu_epilogue *epilogue);

typedef void nt_cpu_window_kernel(const nt_cpu_window_row *row);

struct nt_cpu_depthwise;
typedef void nt_cpu_depthwise_kernel(const struct nt_cpu_depthwise *depthwise);

struct nt_cpu_pixel_scaling;
struct nt_cpu_interleaving;
typedef void nt_cpu_scale_pixels_kernel(const struct nt_cpu_pixel_scaling *scaling);
typedef void nt_cpu_interleave_kernel(const struct nt_cpu_interleaving *interleaving);

/* In the rest, `out` may be the very same memory as an input. */

typedef void nt_cpu_unary_kernel(nt_cpu_unary_op op, nt_cpu_clamp clamp, const float *in, float *out,
                                 size_t count);
typedef void nt_cpu_binary_kernel(nt_cpu_binary_op op, nt_cpu_clamp clamp, nt_cpu_stream a, nt_cpu_stream b,
                                  float *out, size_t count);
typedef void nt_cpu_select_kernel(nt_cpu_stream condition, nt_cpu_stream if_not_zero, nt_cpu_stream if_zero,
                                  float *out, size_t count);
typedef void nt_cpu_affine_kernel(nt_cpu_stream scale, nt_cpu_stream shift, nt_cpu_clamp clamp,
                                  const float *in, float *out, size_t count);
typedef float nt_cpu_mean_kernel(const float *in, size_t count);
typedef void nt_cpu_softmax_kernel(const float *in, float *out, size_t count, bool takes_log);

/* Down each column of `length` rows that are `pitch` apart. */
typedef void nt_cpu_softmax_columns_kernel(const float *in, float *out, size_t length, size_t pitch,
                                           size_t columns, bool takes_log);
typedef void nt_cpu_layer_norm_kernel(const nt_cpu_norm *norm, const float *in, float *out, size_t rows,
                                      size_t length);

/* For one pixel. `work` has room for channels + size floats. */
typedef void nt_cpu_lrn_kernel(const nt_cpu_lrn *lrn, const float *in, float *work, float *out,
                               size_t channels);

typedef struct nt_cpu_kernels {
    size_t panel_width;
    nt_cpu_gemm_kernel *gemm;
    nt_cpu_activate_kernel *activate;
    nt_cpu_pack_kernel *pack;
    nt_cpu_transpose_kernel *transpose;
    nt_cpu_winograd_weights_kernel *winograd_weights;
    nt_cpu_winograd_input_kernel *winograd_input;
    nt_cpu_winograd_output_kernel *winograd_output;
    nt_cpu_window_kernel *window;
    nt_cpu_depthwise_kernel *depthwise;
    nt_cpu_scale_pixels_kernel *scale_pixels;
    nt_cpu_interleave_kernel *interleave;
    nt_cpu_unary_kernel *unary;
    nt_cpu_binary_kernel *binary;
    nt_cpu_select_kernel *select;
    nt_cpu_reduce_row_kernel *reduce_row;
    nt_cpu_reduce_columns_kernel *reduce_columns;
    nt_cpu_affine_kernel *affine;
    nt_cpu_mean_kernel *mean;
    nt_cpu_softmax_kernel *softmax;
    nt_cpu_softmax_columns_kernel *softmax_columns;
    nt_cpu_layer_norm_kernel *layer_norm;
    nt_cpu_attention_kernel *attention;
    nt_cpu_lrn_kernel *lrn;
    nt_cpu_bags_kernel *bags;
    nt_cpu_pair_dots_kernel *pair_dots;
} nt_cpu_kernels;

/* A build has the baseline and those of its own architecture. */
extern const nt_cpu_kernels nt_cpu_kernels_baseline;
extern const nt_cpu_kernels nt_cpu_kernels_avx2;
extern const nt_cpu_kernels nt_cpu_kernels_avx512;
extern const nt_cpu_kernels nt_cpu_kernels_neon;

#endif
