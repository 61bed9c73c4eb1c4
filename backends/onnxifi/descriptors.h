/* Tensors as ONNXIFI describes them. */
#ifndef NT_ONNXIFI_DESCRIPTORS_H
#define NT_ONNXIFI_DESCRIPTORS_H

#include "library.h"

/* What a descriptor points to, apart from data. An output's pair is here, for the library to overwrite. */
typedef struct nt_onnxifi_fields {
    uint64_t shape[NT_MAX_RANK];
    float scale;
    int32_t offset;
} nt_onnxifi_fields;

bool nt_onnxifi_has_dtype(nt_dtype dtype);

/* Borrows the name, the view's data and its quantization. */
onnxTensorDescriptorV1 nt_onnxifi_describe(const char *name, const nt_view *view, nt_onnxifi_fields *fields);

/* The same for an output, which has at most one scale. */
onnxTensorDescriptorV1 nt_onnxifi_describe_output(const char *name, const nt_view *view,
                                                  nt_onnxifi_fields *fields);

/* Copies a result into `output`. A library gives quantized uint8 as int8, less 128, so that is undone. */
nt_status nt_onnxifi_read_output(nt_host *host, const onnxTensorDescriptorV1 *result, const void *data,
                                 const nt_view *output);

#endif
