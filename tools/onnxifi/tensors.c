/* Between tensor descriptors and tensors. */
#include <inttypes.h>

#include "server.h"

/* Caffe2 takes a quantized output to be Glow's, which is signed, and adds this to make it its own. */
enum {
    SIGNED_OFFSET = 128
};

enum {
    LARGEST_ELEMENT_BYTES = 16 /* of a complex128 */
};

static bool is_onnxifi_type(onnxEnum type)
{
    return type >= NT_FLOAT32 && type <= NT_BFLOAT16 && type != NT_STRING && type != NT_BOOL;
}

static onnxStatus read_shape(const onnxTensorDescriptorV1 *d, buffer *b)
{
    if (d->dimensions > NT_MAX_RANK)
        return fail(ONNXIFI_STATUS_UNSUPPORTED_SHAPE, "'%s' has more than %d axes", d->name, NT_MAX_RANK);
    if (d->dimensions > 0 && !d->shape)
        return fail(ONNXIFI_STATUS_INVALID_POINTER, "the shape of '%s' is NULL", d->name);
    b->rank = (int)d->dimensions;
    b->count = 1;
    uint64_t room = PTRDIFF_MAX / LARGEST_ELEMENT_BYTES;
    for (int axis = 0; axis < b->rank; axis++) {
        if (d->shape[axis] > room)
            return fail(ONNXIFI_STATUS_INVALID_SHAPE, "'%s' is too large", d->name);
        room /= d->shape[axis] > 0 ? d->shape[axis] : 1;
        b->dims[axis] = (int64_t)d->shape[axis];
        b->count *= (size_t)d->shape[axis];
    }
    return ONNXIFI_STATUS_SUCCESS;
}

static onnxStatus read_quantization(const onnxTensorDescriptorV1 *d, buffer *b)
{
    if (d->quantizationParams == 0)
        return ONNXIFI_STATUS_SUCCESS;
    if (!d->scales || !d->biases)
        return fail(ONNXIFI_STATUS_INVALID_POINTER, "the scales or biases of '%s' are NULL", d->name);
    bool is_per_slice = d->quantizationParams > 1;
    if (is_per_slice &&
        (d->quantizationAxis >= d->dimensions || d->shape[d->quantizationAxis] != d->quantizationParams))
        return fail(ONNXIFI_STATUS_UNSUPPORTED_SHAPE, "'%s' must have one scale, or one for each slice",
                    d->name);
    b->n_scales = (size_t)d->quantizationParams;
    b->axis = is_per_slice ? (int)d->quantizationAxis : 0;
    b->scales = (float *)d->scales;
    b->zero_points = (int32_t *)d->biases;
    return ONNXIFI_STATUS_SUCCESS;
}

onnxStatus buffer_read(const onnxTensorDescriptorV1 *descriptor, buffer *b)
{
    if (descriptor->tag != ONNXIFI_TAG_TENSOR_DESCRIPTOR_V1)
        return fail(ONNXIFI_STATUS_UNSUPPORTED_TAG, "a tensor descriptor has an unknown tag");
    const char *name = descriptor->name;
    if (!name || !*name)
        return fail(ONNXIFI_STATUS_INVALID_NAME, "a tensor descriptor has no name");
    if (!is_onnxifi_type(descriptor->dataType))
        return fail(ONNXIFI_STATUS_INVALID_DATATYPE, "'%s' has the unknown type %" PRIu64, name,
                    descriptor->dataType);
    if (descriptor->memoryType != ONNXIFI_MEMORY_TYPE_CPU || descriptor->isOffline)
        return fail(ONNXIFI_STATUS_UNSUPPORTED_MEMORY_TYPE, "'%s' is not in host memory", name);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the ABI passes addresses as integers */
    *b = (buffer){ .dtype = (nt_dtype)descriptor->dataType, .data = (void *)(uintptr_t)descriptor->buffer };
    TRY(read_shape(descriptor, b));
    if (!b->data && b->count > 0)
        return fail(ONNXIFI_STATUS_INVALID_MEMORY_LOCATION, "the buffer of '%s' is NULL", name);
    return read_quantization(descriptor, b);
}

onnxStatus buffer_to_tensor(nt_context *ctx, const buffer *b, bool is_copy, nt_tensor **tensor)
{
    nt_status status = is_copy || b->count == 0
                           ? nt_tensor_create(ctx, b->dtype, b->rank, b->dims, tensor)
                           : nt_tensor_wrap(ctx, b->dtype, b->rank, b->dims, b->data, tensor);
    if (status == NT_ERR_ARGUMENT)
        return fail(ONNXIFI_STATUS_INVALID_MEMORY_LOCATION, "%s", nt_last_error());
    TRY(from_core(status));
    if (is_copy && b->count > 0)
        memcpy(nt_tensor_data(*tensor), b->data, nt_dtype_bytes(b->dtype, b->count));
    nt_quantization quantization = { sizeof quantization, b->n_scales, b->scales, b->zero_points, b->axis };
    status = b->n_scales > 0 ? nt_tensor_set_quantization(*tensor, &quantization) : NT_OK;
    if (status == NT_OK)
        return ONNXIFI_STATUS_SUCCESS;
    nt_tensor_release(*tensor);
    *tensor = NULL;
    return status == NT_ERR_MEMORY ? fail_memory()
                                   : fail(ONNXIFI_STATUS_INVALID_DATATYPE, "%s", nt_last_error());
}

onnxStatus widen_indices(nt_context *ctx, const nt_view *narrow, nt_tensor **wide)
{
    TRY(from_core(nt_tensor_create(ctx, NT_INT64, narrow->rank, narrow->dims, wide)));
    const int32_t *from = narrow->data;
    int64_t *to = nt_tensor_data(*wide);
    for (size_t i = 0; i < narrow->count; i++)
        to[i] = from[i];
    return ONNXIFI_STATUS_SUCCESS;
}

static bool fits_in(const buffer *b, const nt_view *result)
{
    bool fits = result->rank == b->rank;
    for (int axis = 0; fits && axis < b->rank; axis++)
        fits = result->dims[axis] <= b->dims[axis];
    return fits;
}

/* Copies the longest stretches that lie together in both. */
static void copy_leading_block(const buffer *b, const nt_view *result)
{
    int last = b->rank - 1;
    size_t inner_bytes = nt_dtype_bytes(b->dtype, 1);
    for (; result->dims[last] == b->dims[last]; last--)
        inner_bytes *= (size_t)b->dims[last];
    size_t stretch = inner_bytes * (size_t)result->dims[last];
    size_t n_stretches = nt_dtype_bytes(b->dtype, result->count) / stretch;
    for (size_t i = 0; i < n_stretches; i++) {
        size_t offset = 0;
        size_t stride = inner_bytes * (size_t)b->dims[last];
        size_t rest = i;
        for (int axis = last - 1; axis >= 0; axis--) {
            offset += rest % (size_t)result->dims[axis] * stride;
            rest /= (size_t)result->dims[axis];
            stride *= (size_t)b->dims[axis];
        }
        memcpy((char *)b->data + offset, (const char *)result->data + i * stretch, stretch);
    }
}

static void write_quantization(const buffer *b, const nt_quantization *quantization)
{
    for (size_t i = 0; i < b->n_scales; i++) {
        b->scales[i] = quantization->scales[i];
        b->zero_points[i] = (int32_t)((uint32_t)quantization->zero_points[i] - SIGNED_OFFSET);
    }
    uint8_t *levels = b->data;
    for (size_t i = 0; b->dtype == NT_UINT8 && i < b->count; i++)
        levels[i] = (uint8_t)(levels[i] - SIGNED_OFFSET);
}

onnxStatus buffer_write(const buffer *b, const char *name, const nt_view *result)
{
    if (result->dtype != b->dtype)
        return fail(ONNXIFI_STATUS_MISMATCHING_DATATYPE, "output '%s' is %s, but is described as %s", name,
                    nt_dtype_name(result->dtype), nt_dtype_name(b->dtype));
    size_t n_scales = result->quantization ? result->quantization->count : 0;
    if (b->n_scales > 0 && b->n_scales != n_scales)
        return fail(ONNXIFI_STATUS_MISMATCHING_DATATYPE,
                    "output '%s' has %zu scales, but is described with %zu", name, n_scales, b->n_scales);
    if (!fits_in(b, result))
        return fail(ONNXIFI_STATUS_MISMATCHING_SHAPE, "output '%s' does not fit the shape in its descriptor",
                    name);

    size_t bytes = nt_dtype_bytes(b->dtype, b->count);
    if (result->count < b->count) {
        memset(b->data, 0, bytes);
        if (result->count > 0)
            copy_leading_block(b, result);
    } else if (bytes > 0) {
        memcpy(b->data, result->data, bytes);
    }
    if (b->n_scales > 0)
        write_quantization(b, result->quantization);
    return ONNXIFI_STATUS_SUCCESS;
}
