/* From a message to protobuf text, laid out as protobuf's own printer does: a field to a line. */
#include "formats/text.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/checked.h"
#include "base/error.h"
#include "base/plain_locale.h"

enum {
    NUMBER_SIZE = 40
};

/* The values that a message has for one field. */
typedef struct value_list {
    const char *first;
    size_t count;
    size_t stride;
} value_list;

static size_t size_in_memory(ProtobufCType type)
{
    switch (type) {
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return sizeof(int64_t);
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    default:
        return sizeof(int32_t);
    }
}

static const void *pointer_at(const void *member)
{
    const void *pointer;
    memcpy((void *)&pointer, member, sizeof pointer);
    return pointer;
}

static value_list values_of(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    const void *quantifier = (const char *)message + field->quantifier_offset;
    value_list values = { (const char *)message + field->offset, 0, size_in_memory(field->type) };
    bool is_pointer = field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_MESSAGE;
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        values.first = pointer_at(values.first);
        values.count = *(const size_t *)quantifier;
    } else if ((field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) && *(const uint32_t *)quantifier != field->id) {
        values.count = 0;
    } else if (is_pointer) {
        values.count = pointer_at(values.first) != NULL;
    } else {
        values.count = *(const protobuf_c_boolean *)quantifier != 0;
    }
    return values;
}

nt_status nt_text_check_writable(const ProtobufCMessage *message)
{
    const ProtobufCMessageDescriptor *descriptor = message->descriptor;
    if (message->n_unknown_fields > 0)
        return nt_fail(NT_ERR_UNSUPPORTED,
                       "field %" PRIu32 " of a %s has no known name, so only a binary file can hold it",
                       message->unknown_fields[0].tag, descriptor->short_name);
    for (unsigned i = 0; i < descriptor->n_fields; i++) {
        if (descriptor->fields[i].type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        value_list values = values_of(message, &descriptor->fields[i]);
        for (size_t k = 0; k < values.count; k++)
            NT_TRY(nt_text_check_writable(pointer_at(values.first + k * values.stride)));
    }
    return NT_OK;
}

static void put(ProtobufCBuffer *out, const char *text)
{
    out->append(out, strlen(text), (const uint8_t *)text);
}

static void indent(ProtobufCBuffer *out, int depth)
{
    for (int i = 0; i < depth; i++)
        put(out, "  ");
}

static void put_escape(ProtobufCBuffer *out, uint8_t byte)
{
    static const char plain[] = "\n\r\t\"'\\";
    static const char letters[] = "nrt\"'\\";
    const char *named = byte ? strchr(plain, byte) : NULL;
    uint8_t escape[] = { '\\', (uint8_t)('0' + (byte >> 6)), (uint8_t)('0' + ((byte >> 3) & 7)),
                         (uint8_t)('0' + (byte & 7)) };
    if (named)
        escape[1] = (uint8_t)letters[named - plain];
    out->append(out, named ? 2 : sizeof escape, escape);
}

static void put_quoted(ProtobufCBuffer *out, const uint8_t *data, size_t size)
{
    put(out, "\"");
    for (size_t i = 0; i < size; i++) {
        bool is_plain = data[i] >= ' ' && data[i] <= '~' && !strchr("\"'\\", data[i]);
        if (is_plain)
            out->append(out, 1, &data[i]);
        else
            put_escape(out, data[i]);
    }
    put(out, "\"");
}

/* Readers take a float as a double first, and some make infinity of all that is above FLT_MAX. */
static bool reads_back(const char *text, double value, bool is_single)
{
    double read = strtod(text, NULL);
    if (!is_single)
        return read == value;
    return fabs(read) <= FLT_MAX && (float)read == (float)value && strtof(text, NULL) == (float)value;
}

static void format_real(char *text, double value, bool is_single)
{
    if (!isfinite(value)) {
        snprintf(text, NUMBER_SIZE, "%s%s", signbit(value) ? "-" : "", isnan(value) ? "nan" : "inf");
        return;
    }
    for (int digits = is_single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, NUMBER_SIZE, "%.*g", digits, value);
        if (reads_back(text, value, is_single))
            return;
    }
}

/* A list that was left in a mapped file may be misaligned, hence the copy. */
static void put_number(ProtobufCBuffer *out, const ProtobufCFieldDescriptor *field, const void *member)
{
    union {
        int32_t i32;
        uint32_t u32;
        int64_t i64;
        uint64_t u64;
        float f32;
        double f64;
    } value = { .u64 = 0 };
    memcpy(&value, member, size_in_memory(field->type));
    char text[NUMBER_SIZE];
    switch (field->type) {
    case PROTOBUF_C_TYPE_FLOAT:
        format_real(text, value.f32, true);
        break;
    case PROTOBUF_C_TYPE_DOUBLE:
        format_real(text, value.f64, false);
        break;
    case PROTOBUF_C_TYPE_BOOL:
        snprintf(text, sizeof text, "%s", value.i32 ? "true" : "false");
        break;
    case PROTOBUF_C_TYPE_INT64:
        snprintf(text, sizeof text, "%" PRId64, value.i64);
        break;
    case PROTOBUF_C_TYPE_UINT64:
        snprintf(text, sizeof text, "%" PRIu64, value.u64);
        break;
    case PROTOBUF_C_TYPE_UINT32:
        snprintf(text, sizeof text, "%" PRIu32, value.u32);
        break;
    default:
        snprintf(text, sizeof text, "%" PRId32, value.i32);
        break;
    }
    const ProtobufCEnumValue *named = field->type == PROTOBUF_C_TYPE_ENUM
                                          ? protobuf_c_enum_descriptor_get_value(field->descriptor, value.i32)
                                          : NULL;
    put(out, named ? named->name : text);
}

static void put_scalar(ProtobufCBuffer *out, const ProtobufCFieldDescriptor *field, const void *member)
{
    if (field->type == PROTOBUF_C_TYPE_STRING) {
        const char *text = pointer_at(member);
        put_quoted(out, (const uint8_t *)text, text ? strlen(text) : 0);
    } else if (field->type == PROTOBUF_C_TYPE_BYTES) {
        const ProtobufCBinaryData *bytes = member;
        put_quoted(out, bytes->data, bytes->len);
    } else {
        put_number(out, field, member);
    }
}

static void put_message(ProtobufCBuffer *out, const ProtobufCMessage *message, int depth)
{
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        value_list values = values_of(message, field);
        for (size_t k = 0; k < values.count; k++) {
            const void *member = values.first + k * values.stride;
            indent(out, depth);
            put(out, field->name);
            if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
                put(out, " {\n");
                put_message(out, pointer_at(member), depth + 1);
                indent(out, depth);
                put(out, "}");
            } else {
                put(out, ": ");
                put_scalar(out, field, member);
            }
            put(out, "\n");
        }
    }
}

bool nt_text_write(const ProtobufCMessage *message, ProtobufCBuffer *out)
{
    locale_t before = nt_locale_enter();
    if (!before)
        return false;
    put_message(out, message, 0);
    nt_locale_leave(before);
    return true;
}
