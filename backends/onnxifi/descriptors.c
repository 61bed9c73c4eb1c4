#include "descriptors.h"

enum {
    SHIFT = 128
};

bool nt_onnxifi_has_dtype(nt_dtype dtype)
{
    return dtype >= NT_FLOAT32 && dtype <= NT_BFLOAT16 && dtype != NT_STRING && dtype != NT_BOOL;
}

onnxTensorDescriptorV1 nt_onnxifi_describe(const char *name, const nt_view *view, nt_onnxifi_fields *fields)
{
    for (int axis = 0; axis < view->rank; axis++)
        fields->shape[axis] = (uint64_t)view->dims[axis];
    onnxTensorDescriptorV1 descriptor = { .tag = ONNXIFI_TAG_TENSOR_DESCRIPTOR_V1,
                                          .name = name,
                                          .dataType = view->dtype, /* both follow ONNX's numbers */
                                          .memoryType = ONNXIFI_MEMORY_TYPE_CPU,
                                          .dimensions = (uint32_t)view->rank,
                                          .shape = fields->shape,
                                          .buffer = (uintptr_t)view->data };
    const nt_quantization *quantization = view->quantization;
    if (quantization) {
        descriptor.quantizationAxis = quantization->count > 1 ? (uint32_t)quantization->axis : 1;
        descriptor.quantizationParams = quantization->count;
        descriptor.scales = quantization->scales;
        descriptor.biases = quantization->zero_points;
    }
    return descriptor;
}

static int32_t expected_offset(const nt_view *output)
{
    uint32_t shift = output->dtype == NT_UINT8 ? SHIFT : 0;
    return (int32_t)((uint32_t)output->quantization->zero_points[0] - shift);
}

onnxTensorDescriptorV1 nt_onnxifi_describe_output(const char *name, const nt_view *view,
                                                  nt_onnxifi_fields *fields)
{
    onnxTensorDescriptorV1 descriptor = nt_onnxifi_describe(name, view, fields);
    if (view->quantization) {
        fields->scale = view->quantization->scales[0];
        fields->offset = expected_offset(view);
        descriptor.scales = &fields->scale;
        descriptor.biases = &fields->offset;
    }
    return descriptor;
}

/* The ops that follow were lowered with the net's pair, so the library may not choose another. Caffe2 adds
 * 128 to the offset of any type, so only that of uint8 has one meaning in all libraries. */
static nt_status check_pair(nt_host *host, const onnxTensorDescriptorV1 *result, const nt_view *output)
{
    float scale = output->quantization->scales[0];
    if (*result->scales == scale && (output->dtype != NT_UINT8 || *result->biases == expected_offset(output)))
        return NT_OK;
    return nt_host_fail(host, NT_ERR_BACKEND,
                        "the library gave '%s' the scale %.9g and offset %d, but the net needs %.9g and %d",
                        result->name, *result->scales, *result->biases, scale, expected_offset(output));
}

nt_status nt_onnxifi_read_output(nt_host *host, const onnxTensorDescriptorV1 *result, const void *data,
                                 const nt_view *output)
{
    bool is_quantized = result->quantizationParams > 0;
    if (is_quantized && output->dtype == NT_UINT8) {
        for (size_t i = 0; i < output->count; i++)
            ((uint8_t *)output->data)[i] = (uint8_t)(((const uint8_t *)data)[i] + SHIFT);
    } else if (output->count > 0) {
        memcpy(output->data, data, nt_dtype_bytes(output->dtype, output->count));
    }
    return is_quantized ? check_pair(host, result, output) : NT_OK;
}
