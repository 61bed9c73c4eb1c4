/* The table of kernels for 8-bit levels. The files in this folder are compiled once for each way of summing
 * products of integers. None fuses a multiplication with an addition, so all give the same bits. */
#ifndef NT_CPU_INT8_H
#define NT_CPU_INT8_H

#include <stdint.h>

#include "backends/cpu/kernels/kernels.h"

enum {
    NT_CPU_INT8_TILE_ROWS = 6,
    NT_CPU_INT8_MOST_ROWS = 40 * NT_CPU_INT8_TILE_ROWS, /* in one product */
    NT_CPU_INT8_SLACK = 64,                             /* the bytes that a product may read past a segment */
    NT_CPU_SIGN_BIT = 0x80 /* flipping it turns an int8 into the uint8 that is 128 more, and back */
};

/* A level stands for (level - zero_point) * scale. */
typedef struct nt_cpu_pair {
    float scale;
    int32_t zero_point;
    bool is_signed;
} nt_cpu_pair;

/* A real number becomes a level: it is divided by the scale, clamped, rounded to even and added to the zero
 * point. A NaN gives the lowest level. */
typedef struct nt_cpu_quantizer {
    nt_cpu_pair pair;
    nt_cpu_clamp steps; /* whole numbers, counted from the zero point */
} nt_cpu_quantizer;

static inline nt_cpu_quantizer nt_cpu_quantizer_of(nt_cpu_pair pair)
{
    int32_t lowest = (pair.is_signed ? INT8_MIN : 0) - pair.zero_point;
    return (nt_cpu_quantizer){ pair, { (float)lowest, (float)(lowest + UINT8_MAX) } };
}

typedef struct nt_cpu_levels {
    const uint8_t *data;
    nt_cpu_pair pair;
} nt_cpu_levels;

/* What the left side of a product must hold. The weights are signed, and just as wide. */
typedef enum nt_cpu_factor_type {
    NT_CPU_UNSIGNED_BYTES,
    NT_CPU_SIGNED_BYTES,
    NT_CPU_SHORTS /* from 0 to 255 */
} nt_cpu_factor_type;

/* A panel is rows of one 32-bit word for each column. These come first, and then the weights. */
typedef enum nt_cpu_panel_row {
    NT_CPU_PANEL_BIAS,
    NT_CPU_PANEL_WEIGHT_SUM,  /* of the column's weights, each less the zero point */
    NT_CPU_PANEL_WEIGHT_ZERO, /* the zero point, as far as it has not been taken off the weights */
    NT_CPU_PANEL_SCALE,       /* a float */
    NT_CPU_PANEL_SHIFT,       /* likewise */
    NT_CPU_PANEL_SPILLS,      /* two words: the number of the panel's first spill, and how many it has */
    NT_CPU_PANEL_HEAD
} nt_cpu_panel_row;

/* Kernels for small weights add each two products in 16 bits. Where that could overflow, the second weight is
 * moved to a spill: a further row of weights for the same word of the depth, after these words. */
typedef enum nt_cpu_spill_word {
    NT_CPU_SPILL_SEGMENT,
    NT_CPU_SPILL_WORD, /* in that segment */
    NT_CPU_SPILL_HEAD
} nt_cpu_spill_word;

/* What a product stores, where x is sum * scale + shift. */
typedef enum nt_cpu_int8_result {
    NT_CPU_STORE_SUMS,
    NT_CPU_STORE_FLOATS,      /* clamp(x + residual) */
    NT_CPU_STORE_LEVELS,      /* x counts steps of the quantizer */
    NT_CPU_STORE_ADDED_LEVELS /* those levels and the residual's are added, and quantized again */
} nt_cpu_int8_result;

typedef struct nt_cpu_int8_epilogue {
    nt_cpu_int8_result result;
    nt_cpu_clamp clamp; /* of x; for levels, the steps of its quantizer */
    int32_t zero_point; /* of the levels that are stored */

    /* For added levels. Both scales are in steps of the result. */
    float own_scale;
    nt_cpu_pair residual_pair;
    nt_cpu_clamp added_steps;
} nt_cpu_int8_epilogue;

/* As in nt_cpu_gemm, a row of A is a few segments. Each is a whole number of words, and any numbers that fill
 * up its last word meet weights of 0. Sums are exact, and wrap around as int32 does. */
typedef struct nt_cpu_int8_product {
    const uint8_t *const *rows;
    size_t n_rows;
    const size_t *segment_offsets; /* in bytes */
    size_t n_segments;
    size_t segment_words;
    int32_t zero_point; /* of A */

    /* A segment has a number for each column, and a word of the weights holds just one. */
    bool is_depthwise;

    const int32_t *panels;
    const int32_t *spills;
    size_t columns;
    const int32_t *upcoming; /* the panel that will be used next, to prefetch; or NULL */
    const int32_t *ones;     /* a panel that sums a row; NULL if no weight has a zero point left */
    nt_cpu_stream scale;     /* a further factor for each column; its data may be NULL */

    void *out;
    const void *residual; /* laid out as the output, which it may be; or NULL */
    size_t pitch;         /* in elements */
    nt_cpu_int8_epilogue epilogue;
} nt_cpu_int8_product;

/* The pixels of a channels-last image that one result of a pool sees. */
typedef struct nt_cpu_int8_patch {
    nt_cpu_levels first;
    size_t height;
    size_t width;
    size_t channels;
    size_t line_step;
} nt_cpu_int8_patch;

typedef struct nt_cpu_int8_kernels {
    size_t panel_width;
    nt_cpu_factor_type factor_type;
    void (*multiply)(const nt_cpu_int8_product *product);
    const struct nt_cpu_int8_kernels *for_small_weights; /* faster if few weights spill; or NULL */

    /* Copies levels as the factor type, after an exclusive or with `flip`. */
    void (*make_factors)(const uint8_t *in, uint8_t flip, void *out, size_t count);

    /* These four round just as the reference kernels do. */
    void (*quantize)(const float *in, const nt_cpu_quantizer *to, uint8_t *out, size_t count);
    void (*dequantize)(const nt_cpu_levels *in, float *out, size_t count);
    void (*requantize)(const nt_cpu_levels *in, const nt_cpu_quantizer *to, uint8_t *out, size_t count);
    void (*add)(const nt_cpu_levels *a, const nt_cpu_levels *b, const nt_cpu_quantizer *to, uint8_t *out,
                size_t count);

    /* The least and the greatest of 0 and the numbers that are not NaN. */
    nt_cpu_clamp (*range)(const float *in, size_t count);

    void (*max_pool)(const nt_cpu_int8_patch *patch, uint8_t *out);
    void (*average_pool)(const nt_cpu_int8_patch *patch, float divisor, const nt_cpu_quantizer *to,
                         uint8_t *out);
} nt_cpu_int8_kernels;

/* A build has the baseline and those of its own architecture. */
extern const nt_cpu_int8_kernels nt_cpu_int8_kernels_baseline;
extern const nt_cpu_int8_kernels nt_cpu_int8_kernels_avx2;
extern const nt_cpu_int8_kernels nt_cpu_int8_kernels_avx2pairs;
extern const nt_cpu_int8_kernels nt_cpu_int8_kernels_avxvnni;
extern const nt_cpu_int8_kernels nt_cpu_int8_kernels_avx512;
extern const nt_cpu_int8_kernels nt_cpu_int8_kernels_avx512vnni;
extern const nt_cpu_int8_kernels nt_cpu_int8_kernels_neon;
extern const nt_cpu_int8_kernels nt_cpu_int8_kernels_neondot;

#endif
