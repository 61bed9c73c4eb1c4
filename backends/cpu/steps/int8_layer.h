/* A convolution or a matrix product of 8-bit levels with constant weights, and what was fused into it. */
#ifndef NT_CPU_INT8_LAYER_H
#define NT_CPU_INT8_LAYER_H

#include <stdlib.h>

#include "backends/cpu/plan/quantized.h"

/* All but the first may be omitted. */
enum {
    NT_CPU_INT8_INPUT,
    NT_CPU_INT8_ZERO_POINT,
    NT_CPU_INT8_SCALE, /* of the sums, where only a run knows it */
    NT_CPU_INT8_RESIDUAL,
    NT_CPU_INT8_OPERANDS
};

typedef struct nt_cpu_int8_layer {
    bool is_conv;
    bool is_depthwise; /* it then counts as one group, with a column for each channel */
    size_t groups;
    size_t columns;  /* the output channels of each group */
    size_t channels; /* the inputs of each column at one tap */
    size_t taps;
    size_t segment_taps;

    const nt_cpu_int8_kernels *kernels;
    size_t segment_words;
    const int32_t *panels; /* [group][panel][head, then depth][panel_width] */
    const int32_t *spills;
    const int32_t *ones;

    nt_cpu_int8_epilogue epilogue;
    nt_cpu_activation activation;
} nt_cpu_int8_layer;

/* The weights as the graph has them, and the constants of each output channel. */
typedef struct nt_cpu_int8_filters {
    const uint8_t *data;
    bool is_signed;
    size_t column_stride;
    size_t channel_stride; /* that of the taps is 1 */
    float divisor;         /* of each scale and shift */

    /* These may be NULL. */
    const uint8_t *zero_points;
    size_t zero_point_stride;
    const int32_t *bias;
    size_t bias_stride;
    const float *scale;
    const float *shift;
} nt_cpu_int8_filters;

static inline size_t nt_cpu_factor_bytes(const nt_cpu_int8_kernels *kernels)
{
    return kernels->factor_type == NT_CPU_SHORTS ? sizeof(int16_t) : 1;
}

static inline size_t nt_cpu_int8_panel_words(const nt_cpu_int8_layer *layer)
{
    size_t depth = layer->taps / layer->segment_taps * layer->segment_words;
    return nt_cpu_times(NT_CPU_PANEL_HEAD + depth, layer->kernels->panel_width);
}

/* Sets the layer's kernels, segment_words, panels, spills and ones. */
nt_status nt_cpu_int8_pack(nt_cpu_compiler *compiler, const nt_cpu_int8_filters *filters,
                           nt_cpu_int8_layer *layer);

/* Whether their products with two unsigned bytes could add up to more than 16 bits hold. */
static inline bool nt_cpu_pair_spills(int32_t first, int32_t second)
{
    return abs(first + second) * UINT8_MAX > INT16_MAX;
}

/* Moves such weights out of the layer's `panels`, and sets its spills. */
nt_status nt_cpu_int8_spill(nt_cpu_arena *arena, int32_t *panels, nt_cpu_int8_layer *layer);

extern const nt_cpu_op nt_cpu_op_int8_conv;
extern const nt_cpu_op nt_cpu_op_int8_depthwise;
extern const nt_cpu_op nt_cpu_op_int8_dense;

#endif
