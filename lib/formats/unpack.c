#include "formats/unpack.h"

#include "base/error.h"

enum {
    LARGE = 1024 /* bytes, of a message or a payload */
};

/* What we took of one field. */
typedef struct taken_field {
    size_t count; /* of items; for `bytes`, 1 if present */
    void *items;
    uint8_t *next;
    nt_bytes payload;
} taken_field;

typedef struct split_message {
    const ProtobufCMessageDescriptor *descriptor;
    taken_field taken[NT_WIRE_MAX_FIELDS];
    uint8_t *rest; /* the other fields, for protobuf-c */
    size_t rest_size;
} split_message;

nt_tensor *nt_unpacker_storage(const nt_unpacker *u, const void *data, size_t size)
{
    return size < LARGE ? NULL : nt_name_map_get_bytes(&u->storage, &data, sizeof data);
}

/* Takes over the caller's reference. */
static nt_status keep_storage(nt_unpacker *u, nt_tensor *tensor)
{
    NT_TRY(nt_arena_keep_tensor(u->arena, tensor));
    return nt_name_map_put_bytes(&u->storage, &tensor->view.data, sizeof tensor->view.data, tensor);
}

/* Uninitialised room for `count` elements, in a tensor if it is large. */
static nt_status allocate_items(nt_unpacker *u, nt_dtype dtype, size_t count, void **items)
{
    size_t size = nt_dtype_bytes(dtype, 1);
    if (count < LARGE / size) {
        *items = nt_arena_alloc(u->arena, count, size);
        return *items ? NT_OK : NT_ERR_MEMORY;
    }
    nt_tensor *tensor;
    NT_TRY(nt_tensor_new(&u->arena->allocator, dtype, 1, &(int64_t){ (int64_t)count }, &tensor));
    *items = tensor->view.data;
    return keep_storage(u, tensor);
}

static void release_mapping(void *mapping, void *data)
{
    (void)data;
    nt_tensor_release(mapping);
}

static bool is_in_mapping(const nt_unpacker *u, nt_bytes payload)
{
    return u->mapping && (uintptr_t)payload.data - (uintptr_t)u->mapping->view.data < u->mapping->view.count;
}

static nt_status borrow_payload(nt_unpacker *u, nt_bytes payload)
{
    nt_tensor_memory memory = { .struct_size = sizeof memory,
                                .data = (void *)payload.data,
                                .capacity = payload.size,
                                .release = release_mapping,
                                .user = u->mapping };
    nt_tensor *tensor;
    int64_t size = (int64_t)payload.size;
    NT_TRY(nt_tensor_borrow(&u->arena->allocator, NT_UINT8, 1, &size, &memory, &tensor));
    nt_tensor_retain(u->mapping);
    tensor->is_mapped = true;
    return keep_storage(u, tensor);
}

static nt_status keep_payload(nt_unpacker *u, nt_bytes payload, ProtobufCBinaryData *member)
{
    void *data = (void *)payload.data;
    if (payload.size >= LARGE && is_in_mapping(u, payload)) {
        NT_TRY(borrow_payload(u, payload));
    } else {
        NT_TRY(allocate_items(u, NT_UINT8, payload.size, &data));
        memcpy(data, payload.data, payload.size);
    }
    *member = (ProtobufCBinaryData){ .len = payload.size, .data = data };
    return NT_OK;
}

static nt_dtype dtype_of_list(const ProtobufCFieldDescriptor *descriptor)
{
    switch (descriptor->type) {
    case PROTOBUF_C_TYPE_FLOAT:
        return NT_FLOAT32;
    case PROTOBUF_C_TYPE_DOUBLE:
        return NT_FLOAT64;
    case PROTOBUF_C_TYPE_INT32:
        return NT_INT32;
    case PROTOBUF_C_TYPE_INT64:
        return NT_INT64;
    default:
        return NT_UINT64;
    }
}

typedef struct arena_allocator {
    nt_arena *arena;
    bool has_failed;
} arena_allocator;

static void *allocate_for_protobuf(void *user, size_t size)
{
    arena_allocator *allocator = user;
    void *memory = nt_arena_alloc(allocator->arena, 1, size);
    allocator->has_failed |= !memory;
    return memory;
}

static void free_for_protobuf(void *user, void *memory)
{
    (void)user;
    (void)memory;
}

static nt_status unpack_whole(nt_unpacker *u, const ProtobufCMessageDescriptor *descriptor, nt_bytes bytes,
                              ProtobufCMessage **message)
{
    arena_allocator state = { .arena = u->arena };
    ProtobufCAllocator allocator = { allocate_for_protobuf, free_for_protobuf, &state };
    *message = protobuf_c_message_unpack(descriptor, &allocator, bytes.size, bytes.data);
    if (state.has_failed)
        return NT_ERR_MEMORY;
    if (!*message)
        return nt_fail(NT_ERR_FORMAT, "the file is damaged: a %s can't be read", descriptor->short_name);
    return NT_OK;
}

/* The field's descriptor if we take it, and NULL if protobuf-c does. */
static const ProtobufCFieldDescriptor *find_taken(const split_message *m, const nt_wire_field *field)
{
    const ProtobufCFieldDescriptor *known =
        protobuf_c_message_descriptor_get_field(m->descriptor, field->number);
    if (!known || (known->flags & PROTOBUF_C_FIELD_FLAG_ONEOF))
        return NULL;
    if (known->type == PROTOBUF_C_TYPE_BYTES)
        return known->label == PROTOBUF_C_LABEL_REPEATED ? NULL : known;
    return known->type == PROTOBUF_C_TYPE_MESSAGE || nt_wire_number_size(known) ? known : NULL;
}

static void count_fields(split_message *m, nt_bytes rest)
{
    nt_wire_field field;
    while (rest.size > 0 && nt_wire_next(&rest, &field) == NT_WIRE_OK) {
        const ProtobufCFieldDescriptor *known = find_taken(m, &field);
        if (!known) {
            m->rest_size += field.whole.size;
            continue;
        }
        taken_field *taken = &m->taken[known - m->descriptor->fields];
        taken->count += nt_wire_number_size(known) ? nt_wire_count_numbers(&field, known) : 1;
        taken->payload = field.payload; /* of several `bytes`, the last counts */
    }
}

static nt_status allocate_lists(nt_unpacker *u, split_message *m)
{
    for (unsigned i = 0; i < m->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *known = &m->descriptor->fields[i];
        taken_field *taken = &m->taken[i];
        if (taken->count == 0 || known->type == PROTOBUF_C_TYPE_BYTES)
            continue;
        if (known->type == PROTOBUF_C_TYPE_MESSAGE)
            taken->items = nt_arena_alloc(u->arena, taken->count, sizeof(ProtobufCMessage *));
        else
            NT_TRY(allocate_items(u, dtype_of_list(known), taken->count, &taken->items));
        if (!taken->items)
            return NT_ERR_MEMORY;
        taken->next = taken->items;
    }
    return NT_OK;
}

static nt_status unpack_checked(nt_unpacker *u, const ProtobufCMessageDescriptor *descriptor, nt_bytes bytes,
                                ProtobufCMessage **message);

static nt_status sort_fields(nt_unpacker *u, split_message *m, nt_bytes rest)
{
    uint8_t *rest_end = m->rest;
    nt_wire_field field;
    while (rest.size > 0 && nt_wire_next(&rest, &field) == NT_WIRE_OK) {
        const ProtobufCFieldDescriptor *known = find_taken(m, &field);
        if (!known) {
            memcpy(rest_end, field.whole.data, field.whole.size);
            rest_end += field.whole.size;
            continue;
        }
        taken_field *taken = &m->taken[known - m->descriptor->fields];
        if (!taken->next)
            continue; /* `bytes`, or an empty list */
        if (known->type == PROTOBUF_C_TYPE_MESSAGE) {
            NT_TRY(unpack_checked(u, known->descriptor, field.payload, (ProtobufCMessage **)taken->next));
            taken->next += sizeof(ProtobufCMessage *);
        } else {
            taken->next = nt_wire_decode_numbers(&field, known, taken->next);
        }
    }
    return NT_OK;
}

static nt_status attach(nt_unpacker *u, const ProtobufCFieldDescriptor *known, const taken_field *taken,
                        ProtobufCMessage *message)
{
    void *member = (char *)message + known->offset;
    void *quantifier = (char *)message + known->quantifier_offset;
    if (known->type == PROTOBUF_C_TYPE_BYTES) {
        *(protobuf_c_boolean *)quantifier = true;
        return keep_payload(u, taken->payload, member);
    }
    if (known->label == PROTOBUF_C_LABEL_REPEATED) {
        *(size_t *)quantifier = taken->count;
        memcpy(member, &taken->items, sizeof taken->items);
    } else {
        memcpy(member, taken->items, sizeof(ProtobufCMessage *));
    }
    return NT_OK;
}

static nt_status unpack_checked(nt_unpacker *u, const ProtobufCMessageDescriptor *descriptor, nt_bytes bytes,
                                ProtobufCMessage **message)
{
    if (bytes.size < LARGE)
        return unpack_whole(u, descriptor, bytes, message);

    split_message m = { .descriptor = descriptor };
    count_fields(&m, bytes);
    NT_TRY(allocate_lists(u, &m));
    m.rest = nt_arena_alloc(u->storage.arena, m.rest_size, 1);
    if (!m.rest)
        return NT_ERR_MEMORY;
    NT_TRY(sort_fields(u, &m, bytes));
    NT_TRY(unpack_whole(u, descriptor, (nt_bytes){ m.rest, m.rest_size }, message));
    for (unsigned i = 0; i < descriptor->n_fields; i++) {
        if (m.taken[i].count > 0)
            NT_TRY(attach(u, &descriptor->fields[i], &m.taken[i], *message));
    }
    return NT_OK;
}

nt_status nt_unpack(nt_unpacker *u, const ProtobufCMessageDescriptor *descriptor, nt_bytes bytes,
                    ProtobufCMessage **message)
{
    NT_TRY(nt_wire_check(descriptor, bytes, u->max_depth));
    return unpack_checked(u, descriptor, bytes, message);
}
