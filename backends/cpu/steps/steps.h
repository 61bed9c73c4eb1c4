/* The kinds of step. A selector claims the node if it has a way to run it, and otherwise does nothing. */
#ifndef NT_CPU_STEPS_H
#define NT_CPU_STEPS_H

#include "backends/cpu/plan/compiler.h"

typedef nt_status nt_cpu_selector(nt_cpu_compiler *compiler, const nt_node *node);

nt_cpu_selector nt_cpu_select_affine;
nt_cpu_selector nt_cpu_select_arg_extreme;
nt_cpu_selector nt_cpu_select_attention;
nt_cpu_selector nt_cpu_select_channel_shuffle;
nt_cpu_selector nt_cpu_select_concat;
nt_cpu_selector nt_cpu_select_conv;
nt_cpu_selector nt_cpu_select_decomposed_gelu;
nt_cpu_selector nt_cpu_select_decomposed_layer_norm;
nt_cpu_selector nt_cpu_select_dense;
nt_cpu_selector nt_cpu_select_dequantize;
nt_cpu_selector nt_cpu_select_dynamic_quantize;
nt_cpu_selector nt_cpu_select_expand;
nt_cpu_selector nt_cpu_select_fill;
nt_cpu_selector nt_cpu_select_gather;
nt_cpu_selector nt_cpu_select_gathered_bags;
nt_cpu_selector nt_cpu_select_image_mean;
nt_cpu_selector nt_cpu_select_int8_add;
nt_cpu_selector nt_cpu_select_int8_concat;
nt_cpu_selector nt_cpu_select_int8_pool;
nt_cpu_selector nt_cpu_select_int8_unit;
nt_cpu_selector nt_cpu_select_integer_product;
nt_cpu_selector nt_cpu_select_interaction;
nt_cpu_selector nt_cpu_select_layer_norm;
nt_cpu_selector nt_cpu_select_level_clip;
nt_cpu_selector nt_cpu_select_lrn;
nt_cpu_selector nt_cpu_select_matmul;
nt_cpu_selector nt_cpu_select_mean;
nt_cpu_selector nt_cpu_select_measure;
nt_cpu_selector nt_cpu_select_pad;
nt_cpu_selector nt_cpu_select_pool;
nt_cpu_selector nt_cpu_select_qlinear_product;
nt_cpu_selector nt_cpu_select_quantize;
nt_cpu_selector nt_cpu_select_range;
nt_cpu_selector nt_cpu_select_reduce;
nt_cpu_selector nt_cpu_select_reference;
nt_cpu_selector nt_cpu_select_requantize;
nt_cpu_selector nt_cpu_select_running_total;
nt_cpu_selector nt_cpu_select_slice;
nt_cpu_selector nt_cpu_select_softmax;
nt_cpu_selector nt_cpu_select_sparse_lengths;
nt_cpu_selector nt_cpu_select_split;
nt_cpu_selector nt_cpu_select_tile;
nt_cpu_selector nt_cpu_select_transpose;
nt_cpu_selector nt_cpu_select_triangle;
nt_cpu_selector nt_cpu_select_view;

/* A merger lets `step` absorb those that feed it, if it has a way to run them together. */
typedef nt_status nt_cpu_merger(nt_cpu_compiler *compiler, nt_cpu_step *step);

nt_cpu_merger nt_cpu_merge_bottleneck;
nt_cpu_merger nt_cpu_merge_concats;
nt_cpu_merger nt_cpu_merge_padding;
nt_cpu_merger nt_cpu_merge_shuffle;
nt_cpu_merger nt_cpu_merge_staged_pool;
nt_cpu_merger nt_cpu_merge_staging;

/* True if the node only gives its first input another shape. */
bool nt_cpu_is_view(const nt_node *node);

extern const nt_cpu_op nt_cpu_op_affine;
extern const nt_cpu_op nt_cpu_op_bottleneck;
extern const nt_cpu_op nt_cpu_op_conv_staged;
extern const nt_cpu_op nt_cpu_op_pool;
extern const nt_cpu_op nt_cpu_op_reference;

/* Without a node, it converts between layouts. */
extern const nt_cpu_op nt_cpu_op_transpose;

#endif
