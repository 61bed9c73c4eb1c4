/* Kernels that copy the channels of pixels, and change or rearrange them on the way. */
#ifndef NT_CPU_PIXELS_H
#define NT_CPU_PIXELS_H

#include "backends/cpu/kernels/kernels.h"

enum {
    NT_CPU_MOST_INTERLEAVED = 4
};

/* out = clamp(in * scale + shift). `out` may be `in`. */
typedef struct nt_cpu_pixel_scaling {
    const float *in; /* pixels end to end */
    size_t pixels;
    size_t channels;
    const float *scale; /* one for each channel */
    const float *shift; /* likewise, or NULL */
    nt_cpu_clamp clamp;
    float *out;
    size_t out_pitch;
} nt_cpu_pixel_scaling;

/* out[pixel][member][group] = groups[group][pixel][member] */
typedef struct nt_cpu_interleaving {
    const float *groups[NT_CPU_MOST_INTERLEAVED];
    size_t n_groups; /* at least 2 */
    size_t members;
    size_t pixels;
    size_t in_pitch; /* between the pixels of a group */
    float *out;
} nt_cpu_interleaving;

#endif
