#include "formats/wire.h"

#include "base/error.h"

enum {
    MAX_TAG_SIZE = 5 /* and that of a length */
};

static nt_wire_step take_varint(nt_bytes *rest, size_t max_size, uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < max_size; i++) {
        if (i == rest->size)
            return NT_WIRE_CUT_SHORT;
        *value |= (uint64_t)(rest->data[i] & ~NT_WIRE_MORE_FOLLOWS) << (7 * i);
        if (rest->data[i] < NT_WIRE_MORE_FOLLOWS) {
            *rest = nt_bytes_after(*rest, i + 1);
            return NT_WIRE_OK;
        }
    }
    return NT_WIRE_MALFORMED;
}

static nt_wire_step take_payload(nt_bytes *rest, nt_wire_field *field)
{
    uint64_t size;
    nt_wire_step step = take_varint(rest, MAX_TAG_SIZE, &size);
    if (step != NT_WIRE_OK)
        return step;
    if (size > rest->size)
        return NT_WIRE_CUT_SHORT;
    field->payload = (nt_bytes){ rest->data, (size_t)size };
    *rest = nt_bytes_after(*rest, (size_t)size);
    return NT_WIRE_OK;
}

/* Caffe2 puts a tag before each number of a weight, so these two loops see most of an init net. A run of
 * longer tags, which no list of ours has, is taken one field at a time. */

static nt_wire_step take_fixed_run(nt_bytes *rest, size_t width, nt_wire_field *field)
{
    if (rest->size < width)
        return NT_WIRE_CUT_SHORT;
    nt_bytes left = nt_bytes_after(*rest, width);
    uint8_t tag = field->whole.data[0];
    size_t repeats = 1;
    for (; tag < NT_WIRE_MORE_FOLLOWS && left.size > width && left.data[0] == tag; repeats++)
        left = nt_bytes_after(left, 1 + width);
    field->repeats = repeats;
    *rest = left;
    return NT_WIRE_OK;
}

static nt_wire_step take_varint_run(nt_bytes *rest, nt_wire_field *field)
{
    uint64_t value;
    uint8_t tag = field->whole.data[0];
    nt_wire_step step = take_varint(rest, NT_WIRE_MAX_VARINT_SIZE, &value);
    while (step == NT_WIRE_OK && tag < NT_WIRE_MORE_FOLLOWS && rest->size > 0 && rest->data[0] == tag) {
        *rest = nt_bytes_after(*rest, 1);
        step = take_varint(rest, NT_WIRE_MAX_VARINT_SIZE, &value);
        field->repeats++;
    }
    return step;
}

static nt_wire_step take_value(nt_bytes *rest, nt_wire_field *field)
{
    switch (field->type) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        return take_varint_run(rest, field);
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        return take_fixed_run(rest, 4, field);
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        return take_fixed_run(rest, 8, field);
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        return take_payload(rest, field);
    default:
        return NT_WIRE_MALFORMED;
    }
}

nt_wire_step nt_wire_next(nt_bytes *rest, nt_wire_field *field)
{
    *field = (nt_wire_field){ .whole = *rest, .repeats = 1 };
    nt_bytes left = *rest;
    uint64_t tag;
    nt_wire_step step = take_varint(&left, MAX_TAG_SIZE, &tag);
    if (step != NT_WIRE_OK)
        return step;
    if (tag >> 3 == 0 || tag > UINT32_MAX)
        return NT_WIRE_MALFORMED;
    field->number = (uint32_t)(tag >> 3);
    field->type = (ProtobufCWireType)(tag & 7);
    field->tag_size = rest->size - left.size;

    step = take_value(&left, field);
    field->whole.size = rest->size - left.size;
    *rest = left;
    return step;
}

size_t nt_wire_number_size(const ProtobufCFieldDescriptor *descriptor)
{
    if (descriptor->label != PROTOBUF_C_LABEL_REPEATED)
        return 0;
    switch (descriptor->type) {
    case PROTOBUF_C_TYPE_FLOAT:
    case PROTOBUF_C_TYPE_INT32:
        return 4;
    case PROTOBUF_C_TYPE_DOUBLE:
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
        return 8;
    default:
        return 0;
    }
}

static bool is_packed(const nt_wire_field *field, const ProtobufCFieldDescriptor *descriptor)
{
    return field->type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED && nt_wire_number_size(descriptor) > 0;
}

static bool holds_varints(const ProtobufCFieldDescriptor *descriptor)
{
    return nt_wire_type_of(descriptor) == PROTOBUF_C_WIRE_TYPE_VARINT;
}

bool nt_wire_fits(const nt_wire_field *field, const ProtobufCFieldDescriptor *descriptor)
{
    return field->type == nt_wire_type_of(descriptor) || is_packed(field, descriptor);
}

size_t nt_wire_count_numbers(const nt_wire_field *field, const ProtobufCFieldDescriptor *descriptor)
{
    if (field->type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
        return field->repeats;
    if (!holds_varints(descriptor))
        return field->payload.size / (descriptor->type == PROTOBUF_C_TYPE_FLOAT ? 4 : 8);
    size_t count = 0;
    for (size_t i = 0; i < field->payload.size; i++)
        count += field->payload.data[i] < NT_WIRE_MORE_FOLLOWS;
    return count;
}

/* Inlined with a constant `size`, the copy is one move. */
static inline uint8_t *decode_fixed_run(const nt_wire_field *field, size_t size, uint8_t *items)
{
    const uint8_t *first = field->whole.data + field->tag_size;
    size_t count = field->repeats;
    for (size_t i = 0; i < count; i++)
        memcpy(items + i * size, first + i * (1 + size), size);
    return items + count * size;
}

static inline uint8_t *decode_varints(nt_bytes rest, size_t tag_size, size_t size, uint8_t *items)
{
    for (; rest.size > 0; items += size) {
        uint64_t value;
        rest = nt_bytes_after(rest, tag_size);
        take_varint(&rest, NT_WIRE_MAX_VARINT_SIZE, &value);
        memcpy(items, &value, size);
    }
    return items;
}

uint8_t *nt_wire_decode_numbers(const nt_wire_field *field, const ProtobufCFieldDescriptor *descriptor,
                                uint8_t *items)
{
    bool packed = is_packed(field, descriptor);
    bool is_wide = nt_wire_number_size(descriptor) == 8;
    if (holds_varints(descriptor)) {
        nt_bytes bytes = packed ? field->payload : field->whole;
        size_t tag_size = packed ? 0 : field->tag_size;
        return is_wide ? decode_varints(bytes, tag_size, 8, items)
                       : decode_varints(bytes, tag_size, 4, items);
    }
    if (!packed)
        return is_wide ? decode_fixed_run(field, 8, items) : decode_fixed_run(field, 4, items);
    memcpy(items, field->payload.data, field->payload.size);
    return items + field->payload.size;
}

static bool holds_whole_numbers(nt_bytes payload, const ProtobufCFieldDescriptor *descriptor)
{
    if (!holds_varints(descriptor))
        return payload.size % nt_wire_number_size(descriptor) == 0;
    uint64_t value;
    while (payload.size > 0) {
        if (take_varint(&payload, NT_WIRE_MAX_VARINT_SIZE, &value) != NT_WIRE_OK)
            return false;
    }
    return true;
}

/* What is wrong with a field that the descriptor knows, or NULL. */
static const char *find_fault(const nt_wire_field *field, const ProtobufCFieldDescriptor *descriptor,
                              bool was_seen)
{
    if (!nt_wire_fits(field, descriptor))
        return "has the wrong wire type";
    if (is_packed(field, descriptor) && !holds_whole_numbers(field->payload, descriptor))
        return "holds a broken number";
    if (descriptor->type == PROTOBUF_C_TYPE_STRING && memchr(field->payload.data, 0, field->payload.size))
        return "is a name with a NUL in it";
    if (descriptor->type == PROTOBUF_C_TYPE_MESSAGE && descriptor->label != PROTOBUF_C_LABEL_REPEATED &&
        was_seen)
        return "is given twice";
    return NULL;
}

static nt_status fail_step(nt_wire_step step, const ProtobufCFieldDescriptor *known, size_t offset, int depth)
{
    if (step == NT_WIRE_CUT_SHORT && depth == 0)
        return nt_fail(NT_ERR_FORMAT, "the file is truncated: it ends inside the field%s%s at byte %zu",
                       known ? " " : "", known ? known->name : "", offset);
    return nt_fail(NT_ERR_FORMAT, "the file is damaged: there is no valid field at byte %zu", offset);
}

static nt_status check_message(const ProtobufCMessageDescriptor *descriptor, nt_bytes rest,
                               const uint8_t *start, int depth, int max_depth)
{
    if (depth > max_depth)
        return nt_fail(NT_ERR_FORMAT, "its messages are nested more than %d deep; see the option max_nesting",
                       max_depth);
    bool seen[NT_WIRE_MAX_FIELDS] = { false };
    while (rest.size > 0) {
        size_t offset = (size_t)(rest.data - start);
        nt_wire_field field;
        nt_wire_step step = nt_wire_next(&rest, &field);
        const ProtobufCFieldDescriptor *known =
            protobuf_c_message_descriptor_get_field(descriptor, field.number);
        if (step != NT_WIRE_OK)
            return fail_step(step, known, offset, depth);
        if (!known)
            continue;

        const char *fault = find_fault(&field, known, seen[known - descriptor->fields]);
        if (fault)
            return nt_fail(NT_ERR_FORMAT, "the file is damaged: the field %s at byte %zu %s", known->name,
                           offset, fault);
        seen[known - descriptor->fields] = true;
        if (known->type == PROTOBUF_C_TYPE_MESSAGE)
            NT_TRY(check_message(known->descriptor, field.payload, start, depth + 1, max_depth));
    }
    return NT_OK;
}

nt_status nt_wire_check(const ProtobufCMessageDescriptor *descriptor, nt_bytes bytes, int max_depth)
{
    return check_message(descriptor, bytes, bytes.data, 0, max_depth);
}
