/* Finding an op's lowering. */
#include "lower/tables.h"

#include <stdlib.h>

#include "base/error.h"

const nt_lowering_table *const nt_onnx_tables[] = {
    &nt_onnx_math_lowerings,      &nt_onnx_einsum_lowerings,     &nt_onnx_elementwise_lowerings,
    &nt_onnx_loss_lowerings,      &nt_onnx_index_lowerings,      &nt_onnx_reduce_lowerings,
    &nt_onnx_shape_lowerings,     &nt_onnx_type_lowerings,       &nt_onnx_nn_lowerings,
    &nt_onnx_quantized_lowerings, &nt_onnx_norm_lowerings,       &nt_onnx_image_lowerings,
    &nt_onnx_step_lowerings,      &nt_onnx_unofficial_lowerings, NULL,
};

const nt_lowering_table *const nt_microsoft_tables[] = {
    &nt_microsoft_fused_lowerings,
    &nt_microsoft_quantized_lowerings,
    &nt_microsoft_transformer_lowerings,
    NULL,
};

const nt_lowering_table *const nt_caffe2_tables[] = {
    &nt_caffe2_math_lowerings,
    &nt_caffe2_dense_lowerings,
    &nt_caffe2_activation_lowerings,
    &nt_caffe2_norm_lowerings,
    &nt_caffe2_pixel_lowerings,
    &nt_caffe2_reduce_lowerings,
    &nt_caffe2_shape_lowerings,
    &nt_caffe2_image_lowerings,
    &nt_caffe2_int8_lowerings,
    &nt_caffe2_lookup_lowerings,
    &nt_caffe2_feature_lowerings,
    &nt_caffe2_fill_lowerings,
    NULL,
};

static int compare_type(const void *type, const void *lowering)
{
    return strcmp(type, ((const nt_lowering *)lowering)->type);
}

static const nt_lowering *find(const nt_lowering_table *const *tables, const char *type)
{
    for (; *tables; tables++) {
        const nt_lowering *found =
            bsearch(type, (*tables)->items, (*tables)->count, sizeof *found, compare_type);
        if (found)
            return found;
    }
    return NULL;
}

const nt_lowering *nt_onnx_lowering(const char *domain, const char *type)
{
    if (nt_domain_is_default(domain))
        return find(nt_onnx_tables, type);
    return strcmp(domain, "com.microsoft") == 0 ? find(nt_microsoft_tables, type) : NULL;
}

const nt_lowering *nt_caffe2_lowering(const char *type)
{
    return find(nt_caffe2_tables, type);
}

nt_status nt_lowering_of(const nt_net_op *op, nt_format format, const nt_lowering **lowering)
{
    *lowering =
        format == NT_FORMAT_ONNX ? nt_onnx_lowering(op->domain, op->type) : nt_caffe2_lowering(op->type);
    return *lowering ? NT_OK : nt_fail(NT_ERR_UNSUPPORTED, "the library doesn't know this operator");
}
