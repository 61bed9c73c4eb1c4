/* The lowerings, a table for each family. */
#ifndef NT_LOWER_TABLES_H
#define NT_LOWER_TABLES_H

#include "base/checked.h"
#include "lower/lower.h"

typedef struct nt_lowering_table {
    const nt_lowering *items; /* sorted by type, as strcmp orders them */
    size_t count;
} nt_lowering_table;

extern const nt_lowering_table nt_onnx_einsum_lowerings;
extern const nt_lowering_table nt_onnx_elementwise_lowerings;
extern const nt_lowering_table nt_onnx_index_lowerings;
extern const nt_lowering_table nt_onnx_reduce_lowerings;
extern const nt_lowering_table nt_onnx_loss_lowerings;
extern const nt_lowering_table nt_onnx_math_lowerings;
extern const nt_lowering_table nt_onnx_nn_lowerings;
extern const nt_lowering_table nt_onnx_norm_lowerings;
extern const nt_lowering_table nt_onnx_image_lowerings;
extern const nt_lowering_table nt_onnx_step_lowerings;
extern const nt_lowering_table nt_onnx_quantized_lowerings;
extern const nt_lowering_table nt_onnx_shape_lowerings;
extern const nt_lowering_table nt_onnx_type_lowerings;
extern const nt_lowering_table nt_onnx_unofficial_lowerings;

extern const nt_lowering_table nt_microsoft_fused_lowerings;
extern const nt_lowering_table nt_microsoft_quantized_lowerings;
extern const nt_lowering_table nt_microsoft_transformer_lowerings;

extern const nt_lowering_table nt_caffe2_activation_lowerings;
extern const nt_lowering_table nt_caffe2_dense_lowerings;
extern const nt_lowering_table nt_caffe2_feature_lowerings;
extern const nt_lowering_table nt_caffe2_fill_lowerings;
extern const nt_lowering_table nt_caffe2_image_lowerings;
extern const nt_lowering_table nt_caffe2_int8_lowerings;
extern const nt_lowering_table nt_caffe2_lookup_lowerings;
extern const nt_lowering_table nt_caffe2_math_lowerings;
extern const nt_lowering_table nt_caffe2_norm_lowerings;
extern const nt_lowering_table nt_caffe2_pixel_lowerings;
extern const nt_lowering_table nt_caffe2_reduce_lowerings;
extern const nt_lowering_table nt_caffe2_shape_lowerings;

/* All of a domain's tables, and then NULL. */
extern const nt_lowering_table *const nt_onnx_tables[];
extern const nt_lowering_table *const nt_microsoft_tables[];
extern const nt_lowering_table *const nt_caffe2_tables[];

#endif
