/* TensorProto, both ways. */
#include "formats/onnx.h"

#include "base/error.h"
#include "ir/held.h"

static nt_stored_data find_data(const NtOnnx__Tensor *m, nt_dtype dtype)
{
    if (m->has_raw_data)
        return (nt_stored_data){ m->raw_data.data, m->raw_data.len, 1, 1 };
    size_t element_size =
        nt_dtype_bytes(dtype, 1); /* 1 for types under 8 bits, which come a byte at a time */
    switch (dtype) {
    case NT_FLOAT32:
    case NT_COMPLEX64:
        return (nt_stored_data){ m->float_data, m->n_float_data, sizeof(float), sizeof(float) };
    case NT_FLOAT64:
    case NT_COMPLEX128:
        return (nt_stored_data){ m->double_data, m->n_double_data, sizeof(double), sizeof(double) };
    case NT_INT64:
        return (nt_stored_data){ m->int64_data, m->n_int64_data, sizeof(int64_t), element_size };
    case NT_UINT32:
    case NT_UINT64:
        return (nt_stored_data){ m->uint64_data, m->n_uint64_data, sizeof(uint64_t), element_size };
    default:
        return (nt_stored_data){ m->int32_data, m->n_int32_data, sizeof(int32_t), element_size };
    }
}

static nt_status read_external(nt_reader *r, const NtOnnx__Tensor *message, nt_tensor **tensor)
{
    if (!r->file)
        return nt_fail(NT_ERR_UNSUPPORTED, "it has external data, which only a model's tensors may");
    nt_data_range range;
    NT_TRY(nt_data_range_find(r->arena, &r->file->data_files, r->finder, message, &range));
    if (!nt_onnx_is_readable(message))
        return NT_OK;
    nt_dtype dtype = (nt_dtype)message->data_type;
    if (dtype == NT_BOOL) { /* any byte but 0 has to become 1 */
        nt_stored_data data = { range.bytes.data, range.bytes.size, 1, 1 };
        return nt_read_tensor_data(r, dtype, message->n_dims, message->dims, data, tensor);
    }
    NT_TRY(nt_tensor_part(range.file->content, range.bytes.data, dtype, (int)message->n_dims, message->dims,
                          tensor));
    return nt_arena_keep_tensor(r->arena, *tensor);
}

static nt_status read_strings(nt_reader *r, const NtOnnx__Tensor *m, nt_tensor **tensor)
{
    size_t count = 0;
    if (nt_shape_measure(NT_STRING, (int)m->n_dims, m->dims, &count, NULL) != NT_OK)
        return NT_ERR_FORMAT;
    if (m->n_string_data != count)
        return nt_fail(NT_ERR_FORMAT, "string%s takes %zu strings, but the file has %zu",
                       nt_shape_format((int)m->n_dims, m->dims).text, count, m->n_string_data);
    NT_TRY(nt_tensor_new(&r->arena->allocator, NT_STRING, (int)m->n_dims, m->dims, tensor));
    NT_TRY(nt_arena_keep_tensor(r->arena, *tensor));
    for (size_t i = 0; i < count; i++)
        NT_TRY(nt_tensor_set_string(*tensor, i, (const char *)m->string_data[i].data, m->string_data[i].len));
    return NT_OK;
}

static nt_status read_elements(nt_reader *r, const NtOnnx__Tensor *message, nt_tensor **tensor)
{
    if (message->data_type <= NT_UNDEFINED)
        return nt_fail(NT_ERR_FORMAT, "it has no element type");
    if (nt_onnx_is_external(message))
        return read_external(r, message, tensor);
    nt_dtype dtype = (nt_dtype)message->data_type;
    if (dtype == NT_STRING && message->n_dims <= NT_MAX_RANK && !message->segment)
        return read_strings(r, message, tensor);
    if (!nt_onnx_is_readable(message))
        return NT_OK;

    nt_stored_data data = find_data(message, dtype);
    return nt_read_tensor_data(r, dtype, message->n_dims, message->dims, data, tensor);
}

nt_status nt_onnx_read_tensor(nt_reader *r, const NtOnnx__Tensor *message, nt_tensor **tensor)
{
    *tensor = NULL;
    nt_status status = read_elements(r, message, tensor);
    if (status != NT_OK && message->name && *message->name)
        return nt_error_wrap(status, "tensor '%s'", message->name);
    return status;
}

nt_status nt_onnx_require_tensor(nt_reader *r, const NtOnnx__Tensor *message, nt_tensor **tensor)
{
    NT_TRY(nt_onnx_read_tensor(r, message, tensor));
    if (!*tensor)
        return nt_fail(NT_ERR_UNSUPPORTED,
                       "it is a segment, has more than %d axes, or is of an unknown type (%d)", NT_MAX_RANK,
                       (int)message->data_type);
    return NT_OK;
}

static nt_status write_strings(nt_arena *arena, const nt_view *view, NtOnnx__Tensor *m)
{
    m->string_data = nt_arena_alloc(arena, view->count, sizeof *m->string_data);
    if (!m->string_data)
        return NT_ERR_MEMORY;
    m->n_string_data = view->count;
    for (size_t i = 0; i < view->count; i++)
        m->string_data[i] = nt_binary(nt_view_string(view, i).data, nt_view_string(view, i).size);
    return NT_OK;
}

nt_status nt_onnx_write_tensor(nt_arena *arena, const nt_view *view, const char *name,
                               NtOnnx__Tensor **message)
{
    NtOnnx__Tensor *m = nt_message_edit(arena, &nt_onnx__tensor__descriptor, NULL);
    if (!m)
        return NT_ERR_MEMORY;
    m->name = (char *)name;
    m->n_dims = (size_t)view->rank;
    m->dims = (int64_t *)view->dims;
    m->has_data_type = true;
    m->data_type = (int32_t)view->dtype;
    *message = m;
    if (view->dtype == NT_STRING)
        return write_strings(arena, view, m);
    m->has_raw_data = true;
    m->raw_data = nt_binary(view->data, nt_dtype_bytes(view->dtype, view->count));
    return NT_OK;
}
