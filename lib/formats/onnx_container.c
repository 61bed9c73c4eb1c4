/* SequenceProto and OptionalProto, both ways. */
#include "formats/onnx.h"

#include "base/error.h"
#include "ir/held.h"

/* What both messages call the kind of their items. */
enum {
    HOLDS_NOTHING = 0,
    HOLDS_TENSORS = 1,
    HOLDS_SEQUENCES = 3
};

/* Other kinds of items are fields that we don't declare, and so is the data of a TensorProto. */
static nt_status check_fields(const ProtobufCMessage *message, const char *expected)
{
    if (message->n_unknown_fields > 0)
        return nt_fail(NT_ERR_UNSUPPORTED,
                       "it is not %s: it is another message, or holds maps, sparse tensors or deeper nesting",
                       expected);
    return NT_OK;
}

static nt_status keep_container(nt_reader *r, nt_dtype dtype, nt_tensor *const *items, size_t count,
                                nt_tensor **tensor)
{
    NT_TRY(nt_container_new(&r->arena->allocator, dtype, items, count, tensor));
    return nt_arena_keep_tensor(r->arena, *tensor);
}

nt_status nt_onnx_read_sequence(nt_reader *r, const NtOnnx__Sequence *message, nt_tensor **tensor)
{
    NT_TRY(check_fields(&message->base, "a SequenceProto of tensors"));
    nt_tensor **items = nt_arena_alloc(r->scratch, message->n_tensor_values, sizeof(nt_tensor *));
    if (!items)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < message->n_tensor_values; i++) {
        nt_status status = nt_onnx_require_tensor(r, message->tensor_values[i], &items[i]);
        if (status != NT_OK)
            return nt_error_wrap(status, "item %zu", i);
    }
    return keep_container(r, NT_SEQUENCE, items, message->n_tensor_values, tensor);
}

nt_status nt_onnx_read_optional(nt_reader *r, const NtOnnx__Optional *message, nt_tensor **tensor)
{
    NT_TRY(check_fields(&message->base, "an OptionalProto of a tensor or a sequence"));
    nt_tensor *item = NULL;
    if (message->tensor_value && message->sequence_value)
        return nt_fail(NT_ERR_FORMAT, "the optional holds both a tensor and a sequence");
    if (message->tensor_value)
        NT_TRY(nt_onnx_require_tensor(r, message->tensor_value, &item));
    if (message->sequence_value)
        NT_TRY(nt_onnx_read_sequence(r, message->sequence_value, &item));
    return keep_container(r, NT_OPTIONAL, &item, item ? 1 : 0, tensor);
}

static nt_status write_sequence(nt_arena *arena, const nt_view *view, const char *name,
                                NtOnnx__Sequence **message)
{
    NtOnnx__Sequence *m = nt_message_edit(arena, &nt_onnx__sequence__descriptor, NULL);
    NtOnnx__Tensor **items = nt_arena_alloc(arena, view->count, sizeof(NtOnnx__Tensor *));
    if (!m || !items)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < view->count; i++)
        NT_TRY(nt_onnx_write_tensor(arena, nt_view_item(view, i), NULL, &items[i]));
    m->name = (char *)name;
    m->has_elem_type = true;
    m->elem_type = HOLDS_TENSORS;
    m->n_tensor_values = view->count;
    m->tensor_values = items;
    *message = m;
    return NT_OK;
}

static nt_status write_optional(nt_arena *arena, const nt_view *view, const char *name,
                                NtOnnx__Optional **message)
{
    NtOnnx__Optional *m = nt_message_edit(arena, &nt_onnx__optional__descriptor, NULL);
    if (!m)
        return NT_ERR_MEMORY;
    *message = m;
    m->name = (char *)name;
    m->has_elem_type = true;
    m->elem_type = HOLDS_NOTHING;
    if (view->count == 0)
        return NT_OK;
    const nt_view *item = nt_view_item(view, 0);
    m->elem_type = item->dtype == NT_SEQUENCE ? HOLDS_SEQUENCES : HOLDS_TENSORS;
    return item->dtype == NT_SEQUENCE ? write_sequence(arena, item, NULL, &m->sequence_value)
                                      : nt_onnx_write_tensor(arena, item, NULL, &m->tensor_value);
}

nt_status nt_onnx_write_container(nt_arena *arena, const nt_view *view, const char *name,
                                  const ProtobufCMessage **message)
{
    NtOnnx__Sequence *sequence = NULL;
    NtOnnx__Optional *optional = NULL;
    NT_TRY(nt_check_items_are_set(view));
    NT_TRY(view->dtype == NT_SEQUENCE ? write_sequence(arena, view, name, &sequence)
                                      : write_optional(arena, view, name, &optional));
    *message = sequence ? &sequence->base : &optional->base;
    return NT_OK;
}
