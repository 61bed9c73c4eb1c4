/* The kernel of a depthwise convolution, which works on whole images and on a few of their lines alike. */
#ifndef NT_CPU_DEPTHWISE_H
#define NT_CPU_DEPTHWISE_H

#include "backends/cpu/kernels/kernels.h"

/* Some output rows of one channels-last image, in some of its channels. */
typedef struct nt_cpu_depthwise {
    nt_cpu_axis y;
    nt_cpu_axis x;
    size_t first_row;
    size_t n_rows;
    size_t channels;

    const float *in;
    size_t in_pitch;  /* between pixels */
    size_t line_mask; /* line y is stored as line `y & line_mask`, so that a ring may hold just a few */

    const float *weights; /* [tap][weight_pitch] */
    size_t weight_pitch;

    float *out; /* of the first row */
    size_t out_pitch;
    nt_cpu_epilogue epilogue; /* its residual may not be the output */
} nt_cpu_depthwise;

#endif
