/* What differs between the builds of this folder. meson.build defines:
 *
 *   NT_CPU_VARIANT        the suffix of this build's symbols
 *   NT_CPU_LANES          the floats in a vector
 *   NT_CPU_PANEL_VECTORS  the width of the GEMM's tile: 2 where there are 16 registers, 4 where there are 32
 *   NT_CPU_PAIRS          only for the 8-bit kernels that add each two products in 16 bits
 *   NT_CPU_SANITIZED      only in a build with sanitizers
 */
#ifndef NT_CPU_VARIANT_H
#define NT_CPU_VARIANT_H

#include "backends/cpu/kernels/kernels.h"

#define JOIN_EXPANDED(name, variant) nt_cpu_##name##_##variant
#define JOIN(name, variant) JOIN_EXPANDED(name, variant)
#define VARIANT(name) JOIN(name, NT_CPU_VARIANT)

enum {
    LANES = NT_CPU_LANES,
    PANEL_VECTORS = NT_CPU_PANEL_VECTORS,
    PANEL_WIDTH = LANES * PANEL_VECTORS
};

nt_cpu_gemm_kernel VARIANT(gemm);
nt_cpu_activate_kernel VARIANT(activate);
nt_cpu_pack_kernel VARIANT(pack);
nt_cpu_transpose_kernel VARIANT(transpose);
nt_cpu_winograd_weights_kernel VARIANT(winograd_weights);
nt_cpu_winograd_input_kernel VARIANT(winograd_input);
nt_cpu_winograd_output_kernel VARIANT(winograd_output);
nt_cpu_window_kernel VARIANT(window);
nt_cpu_depthwise_kernel VARIANT(depthwise);
nt_cpu_scale_pixels_kernel VARIANT(scale_pixels);
nt_cpu_interleave_kernel VARIANT(interleave);
nt_cpu_unary_kernel VARIANT(unary);
nt_cpu_binary_kernel VARIANT(binary);
nt_cpu_select_kernel VARIANT(select);
nt_cpu_reduce_row_kernel VARIANT(reduce_row);
nt_cpu_reduce_columns_kernel VARIANT(reduce_columns);
nt_cpu_affine_kernel VARIANT(affine);
nt_cpu_mean_kernel VARIANT(mean);
nt_cpu_softmax_kernel VARIANT(softmax);
nt_cpu_softmax_columns_kernel VARIANT(softmax_columns);
nt_cpu_layer_norm_kernel VARIANT(layer_norm);
nt_cpu_attention_kernel VARIANT(attention);
nt_cpu_lrn_kernel VARIANT(lrn);
nt_cpu_bags_kernel VARIANT(bags);
nt_cpu_pair_dots_kernel VARIANT(pair_dots);

#endif
