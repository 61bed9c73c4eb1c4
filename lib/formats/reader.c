#include "formats/reader.h"

#include "base/error.h"

nt_reader nt_reader_create(nt_arena *arena, nt_arena *scratch, nt_tensor *mapping)
{
    return (nt_reader){
        .arena = arena,
        .scratch = scratch,
        .types = { .arena = scratch },
        .unpacker = { .arena = arena,
                      .mapping = mapping,
                      .storage = { .arena = scratch },
                      .max_depth = NT_WIRE_USUAL_DEPTH },
    };
}

nt_read_op *nt_reader_new_op(nt_reader *r, const void *file, size_t max_attrs)
{
    /* No overflow: each attribute already has a larger message in memory. */
    nt_read_op *op = nt_arena_alloc(r->arena, 1, sizeof *op + max_attrs * sizeof(nt_attr));
    if (!op)
        return NULL;
    op->op = (nt_net_op){
        .struct_size = sizeof op->op, .attrs = op->attrs, .net_pos = NT_UNKNOWN, .detail = &op->detail
    };
    op->detail.file = file;
    return op;
}

nt_status nt_reader_share_type(nt_reader *r, nt_read_op *op)
{
    void **first = nt_name_map_place(&r->types, op->op.type);
    if (!first)
        return NT_ERR_MEMORY;
    if (!*first)
        *first = (void *)op->op.type;
    op->op.type = *first;
    return NT_OK;
}

nt_status nt_read_op_add_attr(nt_read_op *op, const char *name, nt_attr **attr)
{
    if (!name)
        return nt_fail(NT_ERR_FORMAT, "an attribute has no name");
    *attr = &op->attrs[op->op.n_attrs++];
    **attr = (nt_attr){ .name = name, .kind = NT_ATTR_OPAQUE, .count = 1 };
    return NT_OK;
}

nt_status nt_reader_finish_cut(nt_reader *r, nt_read_op *op, nt_bytes backend, const nt_list *body)
{
    if (backend.size == 0 || memchr(backend.data, 0, backend.size))
        return nt_fail(NT_ERR_FORMAT, "it names no valid backend");
    op->op.backend = nt_arena_strndup(r->arena, (const char *)backend.data, backend.size);
    if (!op->op.backend)
        return NT_ERR_MEMORY;
    op->op.type = NT_CUT_TYPE;
    op->op.domain = NULL;
    op->op.body = (const nt_net_op *const *)body->items;
    op->op.n_body = body->count;
    r->model->is_transformed = true;
    return nt_list_push(r->arena, &r->file->cuts, &op->op);
}

static const char *terminated(nt_reader *r, ProtobufCBinaryData string)
{
    return string.len > 0 ? nt_arena_strndup(r->arena, (const char *)string.data, string.len) : "";
}

nt_status nt_read_string(nt_reader *r, ProtobufCBinaryData string, nt_attr *attr)
{
    attr->kind = NT_ATTR_STRING;
    attr->count = string.len;
    attr->s = terminated(r, string);
    return attr->s ? NT_OK : NT_ERR_MEMORY;
}

nt_status nt_read_strings(nt_reader *r, const ProtobufCBinaryData *strings, size_t count, nt_attr *attr)
{
    nt_string *items = nt_arena_alloc(r->arena, count, sizeof *items);
    if (!items)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        items[i] = (nt_string){ terminated(r, strings[i]), strings[i].len };
        if (!items[i].data)
            return NT_ERR_MEMORY;
    }
    attr->kind = NT_ATTR_STRINGS;
    attr->count = count;
    attr->strings = items;
    return NT_OK;
}

nt_status nt_read_numbers(nt_reader *r, nt_read_op *op, size_t max_attrs, nt_attr_kind kind,
                          const void *items, size_t count)
{
    static const int64_t no_items[1]; /* so that an empty list isn't taken for an absent one */
    size_t index = op->op.n_attrs - 1;
    nt_attr *attr = &op->attrs[index];
    attr->kind = kind;
    attr->count = count;
    if (count == 0)
        items = no_items;
    if (kind == NT_ATTR_INTS)
        attr->ints = items;
    else
        attr->floats = items;

    size_t item_size = kind == NT_ATTR_INTS ? sizeof(int64_t) : sizeof(float);
    nt_tensor *storage = nt_unpacker_storage(&r->unpacker, items, count * item_size);
    if (!storage)
        return NT_OK;
    if (!op->detail.attr_storage)
        op->detail.attr_storage = nt_arena_alloc(r->arena, max_attrs, sizeof(nt_tensor *));
    if (!op->detail.attr_storage)
        return NT_ERR_MEMORY;
    ((nt_tensor **)op->detail.attr_storage)[index] = storage;
    return NT_OK;
}

nt_status nt_read_tensor_attr(nt_reader *r, nt_tensor *tensor, nt_attr *attr)
{
    if (!tensor)
        return NT_OK;
    nt_tensor *aligned;
    NT_TRY(nt_tensor_aligned(tensor, &aligned));
    NT_TRY(nt_arena_keep_tensor(r->arena, aligned));
    *attr = (nt_attr){ .name = attr->name, .kind = NT_ATTR_TENSOR, .tensor = &aligned->view };
    return NT_OK;
}

nt_net_port *nt_reader_new_port(nt_reader *r, const char *name, const void *file)
{
    nt_net_port port = {
        .port = { .struct_size = sizeof port.port, .name = name, .rank = NT_UNKNOWN },
        .value = name,
        .file = file,
    };
    return nt_arena_copy(r->arena, &port, 1, sizeof port);
}

nt_status nt_reader_collect_marker(nt_reader *r, nt_list *markers, const char *key, ProtobufCBinaryData value)
{
    if (!nt_is_model_marker(key))
        return NT_OK;
    r->file->has_markers = true;
    nt_marker *marker = nt_arena_copy(r->scratch, &(nt_marker){ key, nt_bytes_of(value) }, 1, sizeof *marker);
    return marker ? nt_list_push(r->scratch, markers, marker) : NT_ERR_MEMORY;
}

static void copy_elements(nt_stored_data data, nt_dtype dtype, uint8_t *to)
{
    const uint8_t *from = data.items;
    if (dtype == NT_BOOL) {
        static const uint8_t zero[sizeof(int64_t)];
        for (size_t i = 0; i < data.count; i++)
            to[i] = memcmp(from + i * data.item_size, zero, data.item_size) != 0;
    } else if (data.used_size < data.item_size) {
        for (size_t i = 0; i < data.count; i++)
            memcpy(to + i * data.used_size, from + i * data.item_size, data.used_size);
    } else if (data.count > 0) {
        memcpy(to, from, data.count * data.item_size);
    }
}

nt_status nt_read_tensor_data(nt_reader *r, nt_dtype dtype, size_t rank, const int64_t *dims,
                              nt_stored_data data, nt_tensor **tensor)
{
    size_t bytes;
    if (nt_shape_measure(dtype, (int)rank, dims, NULL, &bytes) != NT_OK)
        return NT_ERR_FORMAT;
    if (data.count != bytes / data.used_size)
        return nt_fail(NT_ERR_FORMAT, "%s%s takes %zu %s, but the file has %zu", nt_dtype_name(dtype),
                       nt_shape_format((int)rank, dims).text, bytes / data.used_size,
                       data.item_size == 1 ? "bytes" : "numbers", data.count);

    bool is_usable_as_is = data.used_size == data.item_size && dtype != NT_BOOL;
    nt_tensor *storage = is_usable_as_is ? nt_unpacker_storage(&r->unpacker, data.items, bytes) : NULL;
    if (storage) {
        NT_TRY(nt_tensor_alias(storage, dtype, (int)rank, dims, tensor));
    } else {
        NT_TRY(nt_tensor_new(&r->arena->allocator, dtype, (int)rank, dims, tensor));
        copy_elements(data, dtype, (*tensor)->view.data);
    }
    return nt_arena_keep_tensor(r->arena, *tensor);
}
