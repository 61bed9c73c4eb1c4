/* SparseTensorProto, read as a dense tensor. */
#include "formats/onnx.h"

#include <inttypes.h>

#include "base/error.h"

/* For all of a model's sparse tensors together, since a few bytes of a file can ask for any size. */
static const size_t max_dense_bytes = (size_t)2 << 30;

/* The spec has int64, and some writers narrow it. The data may be misaligned. */
static int64_t index_at(const nt_view *indices, size_t position)
{
    size_t size = nt_dtype_bytes(indices->dtype, 1);
    const int8_t *bytes = (const int8_t *)indices->data + position * size;
    int64_t index = bytes[size - 1] < 0 ? -1 : 0;
    memcpy(&index, bytes, size);
    return index;
}

static nt_status check_indices(const nt_view *indices, size_t n_values, int rank)
{
    nt_dtype dtype = indices->dtype;
    if (dtype != NT_INT64 && dtype != NT_INT32 && dtype != NT_INT16 && dtype != NT_INT8)
        return nt_fail(NT_ERR_FORMAT, "its indices are %s, not int64", nt_dtype_name(dtype));
    bool has_coordinates = indices->rank == 2 && indices->dims[1] == rank;
    if ((indices->rank != 1 && !has_coordinates) || (size_t)indices->dims[0] != n_values)
        return nt_fail(NT_ERR_FORMAT, "it has %zu values and %d axes, but its indices have the shape %s",
                       n_values, rank, nt_shape_format(indices->rank, indices->dims).text);
    return NT_OK;
}

/* Indices are either a position in the flat tensor or a row of coordinates. */
static nt_status find_position(const nt_view *indices, size_t value, const nt_view *dense, size_t *position)
{
    bool is_flat = indices->rank == 1;
    size_t width = is_flat ? 1 : (size_t)dense->rank;
    *position = 0;
    for (size_t axis = 0; axis < width; axis++) {
        int64_t size = is_flat ? (int64_t)dense->count : dense->dims[axis];
        int64_t index = index_at(indices, value * width + axis);
        if (index < 0 || index >= size)
            return nt_fail(NT_ERR_FORMAT, "the index %" PRId64 " is outside the shape %s", index,
                           nt_shape_format(dense->rank, dense->dims).text);
        *position = *position * (size_t)size + (size_t)index;
    }
    return NT_OK;
}

static nt_status scatter(const nt_view *values, const nt_view *indices, const nt_view *dense)
{
    NT_TRY(check_indices(indices, values->count, dense->rank));
    size_t size = nt_dtype_bytes(dense->dtype, 1);
    for (size_t i = 0; i < values->count; i++) {
        size_t position;
        NT_TRY(find_position(indices, i, dense, &position));
        memcpy((char *)dense->data + position * size, (const char *)values->data + i * size, size);
    }
    return NT_OK;
}

static nt_status densify(nt_reader *r, const NtOnnx__SparseTensor *message, nt_tensor **dense)
{
    nt_tensor *values = NULL;
    nt_tensor *indices = NULL;
    if (message->values)
        NT_TRY(nt_onnx_read_tensor(r, message->values, &values));
    if (message->indices)
        NT_TRY(nt_onnx_read_tensor(r, message->indices, &indices));
    if (!values || !nt_onnx_is_readable(message->values) || nt_dtype_describe(values->view.dtype).bits < 8 ||
        message->n_dims > NT_MAX_RANK)
        return NT_OK;
    if (values->view.rank != 1 || (!indices && values->view.count > 0))
        return nt_fail(NT_ERR_FORMAT, "it needs a list of values, and their indices");

    int rank = (int)message->n_dims;
    size_t bytes;
    if (nt_shape_measure(values->view.dtype, rank, message->dims, NULL, &bytes) != NT_OK)
        return NT_ERR_FORMAT;
    if (bytes > max_dense_bytes - r->dense_bytes)
        return NT_OK;
    r->dense_bytes += bytes;
    NT_TRY(nt_tensor_lazy_zeros(&r->arena->allocator, values->view.dtype, rank, message->dims, dense));
    NT_TRY(nt_arena_keep_tensor(r->arena, *dense));
    return values->view.count > 0 ? scatter(&values->view, &indices->view, &(*dense)->view) : NT_OK;
}

nt_status nt_onnx_read_sparse(nt_reader *r, const NtOnnx__SparseTensor *message, nt_tensor **dense)
{
    *dense = NULL;
    nt_status status = densify(r, message, dense);
    const char *name = message->values && message->values->name ? message->values->name : "";
    return status != NT_OK && *name ? nt_error_wrap(status, "sparse tensor '%s'", name) : status;
}
