/* What a step that has absorbed the mean of an image needs of it. */
#ifndef NT_CPU_IMAGE_MEAN_H
#define NT_CPU_IMAGE_MEAN_H

#include "backends/cpu/step.h"

extern const nt_cpu_op nt_cpu_op_image_mean;

/* The mean of each channel of some pixels that lie end to end. */
void nt_cpu_average_pixels(const nt_cpu_kernels *kernels, const float *in, size_t pixels, size_t channels,
                           float *out);

#endif
