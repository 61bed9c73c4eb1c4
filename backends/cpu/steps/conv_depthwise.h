/* What a step that has absorbed a depthwise convolution needs of it. */
#ifndef NT_CPU_CONV_DEPTHWISE_H
#define NT_CPU_CONV_DEPTHWISE_H

#include "backends/cpu/kernels/depthwise.h"
#include "backends/cpu/steps/conv.h"

/* The sizes and weights for a whole image. The rows, the data and the epilogue are left to fill in. */
nt_cpu_depthwise nt_cpu_depthwise_of(const nt_cpu_layer *layer, const nt_cpu_window *window);

#endif
