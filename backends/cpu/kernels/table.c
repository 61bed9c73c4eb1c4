#include "backends/cpu/kernels/variant.h"

const nt_cpu_kernels VARIANT(kernels) = {
    .panel_width = PANEL_WIDTH,
    .gemm = VARIANT(gemm),
    .activate = VARIANT(activate),
    .pack = VARIANT(pack),
    .transpose = VARIANT(transpose),
    .winograd_weights = VARIANT(winograd_weights),
    .winograd_input = VARIANT(winograd_input),
    .winograd_output = VARIANT(winograd_output),
    .window = VARIANT(window),
    .depthwise = VARIANT(depthwise),
    .unary = VARIANT(unary),
    .binary = VARIANT(binary),
    .affine = VARIANT(affine),
    .mean = VARIANT(mean),
    .softmax = VARIANT(softmax),
    .layer_norm = VARIANT(layer_norm),
    .attention = VARIANT(attention),
    .lrn = VARIANT(lrn),
    .bags = VARIANT(bags),
    .pair_dots = VARIANT(pair_dots),
};
