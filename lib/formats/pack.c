#include "formats/pack.h"

#include "base/error.h"
#include "formats/wire.h"

enum {
    STAGE_BYTES = 8192
};

/* Fields */

/* How many items of the field are written, and where they are. */
static inline size_t items_of(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
                              const void **items)
{
    const void *member = (const char *)message + field->offset;
    const void *quantifier = (const char *)message + field->quantifier_offset;
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        *items = *(const void *const *)member;
        return *(const size_t *)quantifier;
    }
    if (field->quantifier_offset ? *(const uint32_t *)quantifier == 0 : *(const void *const *)member == NULL)
        return 0; /* as most are */
    *items = member;
    if ((field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) && *(const uint32_t *)quantifier != field->id)
        return 0;
    if (field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_MESSAGE)
        return *(const void *const *)member && *(const void *const *)member != field->default_value;
    return 1;
}

static inline uint64_t varint_at(const ProtobufCFieldDescriptor *field, const void *items, size_t index)
{
    int32_t narrow = 0;
    uint64_t wide = 0;
    if (field->type == PROTOBUF_C_TYPE_INT64 || field->type == PROTOBUF_C_TYPE_UINT64) {
        memcpy(&wide, (const char *)items + index * sizeof wide, sizeof wide);
        return wide;
    }
    memcpy(&narrow, (const char *)items + index * sizeof narrow, sizeof narrow);
    if (field->type == PROTOBUF_C_TYPE_BOOL)
        return narrow != 0;
    return field->type == PROTOBUF_C_TYPE_UINT32 ? (uint32_t)narrow : (uint64_t)(int64_t)narrow;
}

static inline nt_bytes bytes_at(const ProtobufCFieldDescriptor *field, const void *items, size_t index)
{
    if (field->type == PROTOBUF_C_TYPE_BYTES) {
        const ProtobufCBinaryData *item = (const ProtobufCBinaryData *)items + index;
        return (nt_bytes){ item->data, item->len };
    }
    const char *text = ((const char *const *)items)[index];
    return (nt_bytes){ (const uint8_t *)text, text ? strlen(text) : 0 };
}

static size_t fixed_width(ProtobufCWireType type)
{
    return type == PROTOBUF_C_WIRE_TYPE_32BIT ? sizeof(float) : sizeof(double);
}

/* Measuring */

typedef struct ruler {
    nt_arena *scratch;
    uint32_t *lengths;
    size_t count;
    bool is_out_of_memory;
} ruler;

static inline size_t varint_size(uint64_t value)
{
    size_t size = 1;
    for (; value >= NT_WIRE_MORE_FOLLOWS; value >>= 7)
        size++;
    return size;
}

static size_t begin_length(ruler *r)
{
    uint32_t *grown =
        r->is_out_of_memory ? NULL : nt_arena_grow(r->scratch, r->lengths, r->count, sizeof *grown);
    r->is_out_of_memory = !grown;
    r->lengths = grown;
    return r->count++;
}

/* A length that doesn't fit makes the whole too large, so it is never used. */
static size_t end_length(const ruler *r, size_t index, size_t length)
{
    if (!r->is_out_of_memory)
        r->lengths[index] = (uint32_t)length;
    return varint_size(length) + length;
}

static size_t measure_message(ruler *r, const ProtobufCMessage *message);

static size_t measure_items(ruler *r, const ProtobufCFieldDescriptor *field, const void *items, size_t count)
{
    ProtobufCWireType type = nt_wire_type_of(field);
    if (type == PROTOBUF_C_WIRE_TYPE_32BIT || type == PROTOBUF_C_WIRE_TYPE_64BIT)
        return count * fixed_width(type);
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        if (type == PROTOBUF_C_WIRE_TYPE_VARINT) {
            size += varint_size(varint_at(field, items, i));
        } else if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
            size_t index = begin_length(r);
            size += end_length(r, index, measure_message(r, ((const ProtobufCMessage *const *)items)[i]));
        } else {
            size_t length = bytes_at(field, items, i).size;
            size += varint_size(length) + length;
        }
    }
    return size;
}

static size_t measure_message(ruler *r, const ProtobufCMessage *message)
{
    size_t size = 0;
    const ProtobufCFieldDescriptor *field = message->descriptor->fields;
    for (const ProtobufCFieldDescriptor *end = field + message->descriptor->n_fields; field < end; field++) {
        const void *items = NULL;
        size_t count = items_of(message, field, &items);
        if (count == 0)
            continue;
        size_t tag_size = varint_size(nt_wire_tag(field->id, PROTOBUF_C_WIRE_TYPE_VARINT));
        size_t length = measure_items(r, field, items, count);
        if (field->flags & PROTOBUF_C_FIELD_FLAG_PACKED)
            size += tag_size + end_length(r, begin_length(r), length);
        else
            size += count * tag_size + length;
    }
    for (size_t i = 0; i < message->n_unknown_fields; i++) {
        const ProtobufCMessageUnknownField *unknown = &message->unknown_fields[i];
        size += varint_size(nt_wire_tag(unknown->tag, unknown->wire_type)) + unknown->len;
    }
    return size;
}

nt_status nt_message_measure(nt_arena *scratch, const ProtobufCMessage *message, nt_measured *measured)
{
    ruler r = { .scratch = scratch };
    size_t size = measure_message(&r, message);
    *measured = (nt_measured){ .message = message, .size = size, .lengths = r.lengths };
    if (r.is_out_of_memory)
        return NT_ERR_MEMORY;
    if (size > INT32_MAX)
        return nt_fail(NT_ERR_UNSUPPORTED, "it would take %zu bytes, and a protobuf file is limited to 2 GB",
                       size);
    return NT_OK;
}

/* Writing */

typedef struct packer {
    ProtobufCBuffer *sink;
    const uint32_t *next_length;
    size_t used;
    uint8_t stage[STAGE_BYTES];
} packer;

static void flush(packer *p)
{
    p->sink->append(p->sink, p->used, p->stage);
    p->used = 0;
}

static inline void put_varint(packer *p, uint64_t value)
{
    if (p->used > STAGE_BYTES - NT_WIRE_MAX_VARINT_SIZE)
        flush(p);
    p->used = (size_t)(nt_wire_put_varint(p->stage + p->used, value) - p->stage);
}

static inline void put_bytes(packer *p, const void *data, size_t size)
{
    if (size > STAGE_BYTES - p->used) {
        flush(p);
        p->sink->append(p->sink, size, data);
    } else if (size > 0) {
        memcpy(p->stage + p->used, data, size);
        p->used += size;
    }
}

static inline size_t take_length(packer *p)
{
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): measuring met the same fields, and kept a length
    return *p->next_length++;
}

static void put_message(packer *p, const ProtobufCMessage *message);

static void put_items(packer *p, const ProtobufCFieldDescriptor *field, const void *items, size_t count)
{
    ProtobufCWireType type = nt_wire_type_of(field);
    for (size_t i = 0; i < count; i++) {
        put_varint(p, nt_wire_tag(field->id, type));
        if (type == PROTOBUF_C_WIRE_TYPE_VARINT) {
            put_varint(p, varint_at(field, items, i));
        } else if (type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) {
            put_bytes(p, (const char *)items + i * fixed_width(type), fixed_width(type));
        } else if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
            put_varint(p, take_length(p));
            put_message(p, ((const ProtobufCMessage *const *)items)[i]);
        } else {
            nt_bytes bytes = bytes_at(field, items, i);
            put_varint(p, bytes.size);
            put_bytes(p, bytes.data, bytes.size);
        }
    }
}

static void put_packed(packer *p, const ProtobufCFieldDescriptor *field, const void *items, size_t count)
{
    size_t length = take_length(p);
    put_varint(p, nt_wire_tag(field->id, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED));
    put_varint(p, length);
    if (nt_wire_type_of(field) != PROTOBUF_C_WIRE_TYPE_VARINT) {
        put_bytes(p, items, length);
        return;
    }
    for (size_t i = 0; i < count; i++)
        put_varint(p, varint_at(field, items, i));
}

static void put_message(packer *p, const ProtobufCMessage *message)
{
    const ProtobufCFieldDescriptor *field = message->descriptor->fields;
    for (const ProtobufCFieldDescriptor *end = field + message->descriptor->n_fields; field < end; field++) {
        const void *items = NULL;
        size_t count = items_of(message, field, &items);
        if (count == 0)
            continue;
        if (field->flags & PROTOBUF_C_FIELD_FLAG_PACKED)
            put_packed(p, field, items, count);
        else
            put_items(p, field, items, count);
    }
    for (size_t i = 0; i < message->n_unknown_fields; i++) {
        const ProtobufCMessageUnknownField *unknown = &message->unknown_fields[i];
        put_varint(p, nt_wire_tag(unknown->tag, unknown->wire_type));
        put_bytes(p, unknown->data, unknown->len);
    }
}

void nt_message_stream(const nt_measured *measured, ProtobufCBuffer *sink)
{
    packer p; /* its stage needs no clearing */
    p.sink = sink;
    p.next_length = measured->lengths;
    p.used = 0;
    put_message(&p, measured->message);
    flush(&p);
}

typedef struct memory_sink {
    ProtobufCBuffer base;
    uint8_t *next;
} memory_sink;

static void append_to_memory(ProtobufCBuffer *base, size_t size, const uint8_t *data)
{
    memory_sink *sink = (memory_sink *)base;
    memcpy(sink->next, data, size);
    sink->next += size;
}

nt_status nt_message_pack(nt_arena *arena, const ProtobufCMessage *message, nt_bytes *packed)
{
    nt_arena scratch;
    nt_arena_init(&scratch, &arena->allocator);
    nt_measured measured;
    nt_status status = nt_message_measure(&scratch, message, &measured);
    uint8_t *data = status == NT_OK ? nt_arena_alloc(arena, measured.size + 1, 1) : NULL;
    if (data)
        nt_message_stream(&measured, &(memory_sink){ { append_to_memory }, data }.base);
    nt_arena_clear(&scratch);
    *packed = (nt_bytes){ data, measured.size };
    return status == NT_OK && !data ? NT_ERR_MEMORY : status;
}
