/* Caffe2's TensorProto, both ways. */
#include "formats/caffe2.h"

#include "base/checked.h"
#include "base/error.h"
#include "ops/convert.h"

static const NtCaffe2__Dtype caffe2_dtypes[] = {
    [NT_FLOAT32] = NT_CAFFE2__DTYPE__FLOAT,   [NT_UINT8] = NT_CAFFE2__DTYPE__UINT8,
    [NT_INT8] = NT_CAFFE2__DTYPE__INT8,       [NT_UINT16] = NT_CAFFE2__DTYPE__UINT16,
    [NT_INT16] = NT_CAFFE2__DTYPE__INT16,     [NT_INT32] = NT_CAFFE2__DTYPE__INT32,
    [NT_INT64] = NT_CAFFE2__DTYPE__INT64,     [NT_BOOL] = NT_CAFFE2__DTYPE__BOOL,
    [NT_FLOAT16] = NT_CAFFE2__DTYPE__FLOAT16, [NT_FLOAT64] = NT_CAFFE2__DTYPE__DOUBLE,
};

NtCaffe2__Dtype nt_caffe2_dtype(nt_dtype dtype)
{
    return (size_t)dtype < NT_COUNT_OF(caffe2_dtypes) ? caffe2_dtypes[dtype] : NT_CAFFE2__DTYPE__UNDEFINED;
}

nt_dtype nt_dtype_from_caffe2(NtCaffe2__Dtype theirs)
{
    for (size_t dtype = 0; dtype < NT_COUNT_OF(caffe2_dtypes); dtype++) {
        if (caffe2_dtypes[dtype] == theirs)
            return (nt_dtype)dtype;
    }
    return NT_UNDEFINED;
}

static nt_stored_data find_data(const NtCaffe2__Tensor *m, nt_dtype dtype)
{
    size_t size = nt_dtype_bytes(dtype, 1);
    if (m->has_byte_data)
        return (nt_stored_data){ m->byte_data.data, m->byte_data.len, 1, 1 };
    if (dtype == NT_FLOAT32)
        return (nt_stored_data){ m->float_data, m->n_float_data, size, size };
    if (dtype == NT_FLOAT64)
        return (nt_stored_data){ m->double_data, m->n_double_data, size, size };
    if (dtype == NT_INT64)
        return (nt_stored_data){ m->int64_data, m->n_int64_data, size, size };
    return (nt_stored_data){ m->int32_data, m->n_int32_data, sizeof(int32_t), size };
}

nt_status nt_caffe2_read_tensor(nt_reader *r, const NtCaffe2__Tensor *message, nt_tensor **tensor)
{
    *tensor = NULL;
    nt_dtype dtype = nt_dtype_from_caffe2(message->data_type);
    if (dtype == NT_UNDEFINED || message->n_dims > NT_MAX_RANK || message->segment ||
        message->data_format != 0)
        return NT_OK;
    /* Caffe2 also uses this message for a shape alone, so data that doesn't fit is no damage. */
    nt_status status =
        nt_read_tensor_data(r, dtype, message->n_dims, message->dims, find_data(message, dtype), tensor);
    return status == NT_ERR_FORMAT ? NT_OK : status;
}

void *nt_caffe2_convert(nt_arena *arena, const nt_view *view, nt_dtype dtype)
{
    size_t element_size = nt_dtype_bytes(view->dtype, 1);
    const void *source = view->data;
    if (element_size > 1 && (uintptr_t)source % element_size != 0)
        source = nt_arena_copy(arena, source, view->count, element_size);
    void *converted = nt_arena_alloc(arena, view->count, nt_dtype_bytes(dtype, 1));
    if (!converted || !source)
        return NULL;
    nt_convert(view->dtype, source, dtype, converted, view->count);
    return converted;
}

nt_status nt_caffe2_write_tensor(nt_arena *arena, const nt_view *view, NtCaffe2__Tensor **message)
{
    NtCaffe2__Tensor *m = nt_message_edit(arena, &nt_caffe2__tensor__descriptor, NULL);
    if (!m)
        return NT_ERR_MEMORY;
    *message = m;
    m->n_dims = (size_t)view->rank;
    m->dims = (int64_t *)view->dims;
    m->has_data_type = true;
    m->data_type = nt_caffe2_dtype(view->dtype);
    switch (m->data_type) {
    case NT_CAFFE2__DTYPE__UNDEFINED:
        return nt_fail(NT_ERR_UNSUPPORTED, "Caffe2 has no %s tensors", nt_dtype_name(view->dtype));
    case NT_CAFFE2__DTYPE__FLOAT:
        m->n_float_data = view->count;
        m->float_data = view->data;
        return NT_OK;
    case NT_CAFFE2__DTYPE__DOUBLE:
        m->n_double_data = view->count;
        m->double_data = view->data;
        return NT_OK;
    case NT_CAFFE2__DTYPE__INT64:
        m->n_int64_data = view->count;
        m->int64_data = view->data;
        return NT_OK;
    default:
        break;
    }
    nt_view integers = *view;
    if (integers.dtype == NT_FLOAT16)
        integers.dtype = NT_UINT16; /* it is stored as its bits */
    m->n_int32_data = view->count;
    m->int32_data = nt_caffe2_convert(arena, &integers, NT_INT32);
    return m->int32_data ? NT_OK : NT_ERR_MEMORY;
}
