/* A 1x1 convolution as a part of a larger step, on pixels that are evenly spaced. */
#ifndef NT_CPU_POINTWISE_H
#define NT_CPU_POINTWISE_H

#include "backends/cpu/steps/product.h"

/* True of a step that multiplies each pixel of its input by one matrix. False of NULL. */
bool nt_cpu_is_pointwise(const nt_cpu_step *step);

/* A layer's epilogue from channel `channel` on, without a residual. */
nt_cpu_epilogue nt_cpu_own_epilogue(const nt_cpu_layer *layer, size_t channel);

/* The first of as few, nearly equal parts of `count` as have at most `most` each. */
static inline size_t nt_cpu_even_share(size_t count, size_t most)
{
    return count <= most ? count : nt_cpu_divide_up(count, nt_cpu_divide_up(count, most));
}

typedef struct nt_cpu_pixel_product {
    const nt_cpu_layer *layer;
    nt_cpu_span columns; /* it starts at a panel */
    const float *in;
    size_t pixels;
    float *out; /* at the first of the columns */
    size_t pitch;
    const float *residual; /* likewise, or NULL */
    const float *upcoming; /* the panels to prefetch, or NULL */
} nt_cpu_pixel_product;

void nt_cpu_multiply_pixels(const nt_cpu_kernels *kernels, const nt_cpu_pixel_product *product);

#endif
