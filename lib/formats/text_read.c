/* From protobuf text to the wire format, so that the readers of binary files serve for both. */
#include "formats/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/checked.h"
#include "base/error.h"
#include "base/plain_locale.h"
#include "formats/caffe2.pb-c.h"
#include "formats/text_scan.h"

enum {
    LENGTH_SIZE = 5, /* a length is padded to this, as it is known only after what it measures */
    MAX_VARINT_SIZE = 10,
    MORE_FOLLOWS = 0x80,
    FIRST_CAPACITY = 4096
};

typedef struct parser {
    nt_scanner s;
    const nt_allocator *allocator;
    uint8_t *wire;
    size_t size;
    size_t capacity;
    int depth;
    int max_depth;
} parser;

static nt_status reserve(parser *p, size_t more)
{
    if (more <= p->capacity - p->size)
        return NT_OK;
    size_t capacity;
    if (!nt_add_size(p->size, more, &capacity) || !nt_mul_size(capacity, 2, &capacity))
        return nt_fail(NT_ERR_MEMORY, "the text is too large to read");
    uint8_t *larger = nt_alloc_buffer(p->allocator, capacity);
    if (!larger)
        return NT_ERR_MEMORY;
    if (p->wire)
        memcpy(larger, p->wire, p->size);
    nt_free(p->allocator, p->wire);
    p->wire = larger;
    p->capacity = capacity;
    return NT_OK;
}

static void put_varint(parser *p, uint64_t value)
{
    for (; value >= MORE_FOLLOWS; value >>= 7)
        p->wire[p->size++] = (uint8_t)(value | MORE_FOLLOWS);
    p->wire[p->size++] = (uint8_t)value;
}

/* Leaves room for a number or a length after it. */
static nt_status put_tag(parser *p, const ProtobufCFieldDescriptor *field, ProtobufCWireType type)
{
    NT_TRY(reserve(p, (size_t)2 * MAX_VARINT_SIZE));
    put_varint(p, (uint64_t)field->id << 3 | type);
    return NT_OK;
}

static nt_status begin_payload(parser *p, const ProtobufCFieldDescriptor *field, size_t *start)
{
    NT_TRY(put_tag(p, field, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED));
    p->size += LENGTH_SIZE;
    *start = p->size;
    return NT_OK;
}

static nt_status end_payload(parser *p, size_t start)
{
    size_t length = p->size - start;
    if (length > INT32_MAX)
        return nt_fail_at(&p->s, p->s.token.start, "the value before this takes more than protobuf's 2 GB");
    uint8_t *out = p->wire + start - LENGTH_SIZE;
    for (int i = 0; i < LENGTH_SIZE; i++, length >>= 7)
        out[i] = (uint8_t)(i + 1 < LENGTH_SIZE ? length | MORE_FOLLOWS : length);
    return NT_OK;
}

static bool is_word(const parser *p, const char *word)
{
    return p->s.kind == NT_TOKEN_WORD && strlen(word) == p->s.token.size &&
           memcmp(word, p->s.token.start, p->s.token.size) == 0;
}

static nt_status fail_expecting_value(const parser *p, const char *what,
                                      const ProtobufCFieldDescriptor *field)
{
    char expected[NT_MESSAGE_SIZE];
    nt_text_buffer buffer = nt_text_begin(expected, sizeof expected);
    nt_text_append(&buffer, "%s for '%s'", what, field->name);
    return nt_scanner_fail_expecting(&p->s, expected);
}

/* Adjacent strings are one. */
static nt_status parse_string(parser *p, const ProtobufCFieldDescriptor *field)
{
    const char *first = p->s.token.start;
    if (p->s.kind != NT_TOKEN_STRING)
        return fail_expecting_value(p, "a string in quotes", field);
    size_t start;
    NT_TRY(begin_payload(p, field, &start));
    for (; p->s.kind == NT_TOKEN_STRING; nt_scanner_advance(&p->s)) {
        size_t size = 0;
        NT_TRY(reserve(p, p->s.token.size));
        NT_TRY(nt_scanner_decode_string(&p->s, p->wire + p->size, &size));
        p->size += size;
    }
    if (field->type == PROTOBUF_C_TYPE_STRING && memchr(p->wire + start, 0, p->size - start))
        return nt_fail_at(&p->s, first, "'%s' can't hold a NUL", field->name);
    return end_payload(p, start);
}

/* Returns whether it was a minus. */
static bool take_sign(parser *p)
{
    return !nt_scanner_accept(&p->s, '+') && nt_scanner_accept(&p->s, '-');
}

static uint64_t largest_magnitude(ProtobufCType type, bool is_negative)
{
    if (type == PROTOBUF_C_TYPE_UINT64 || type == PROTOBUF_C_TYPE_UINT32) {
        uint64_t largest = type == PROTOBUF_C_TYPE_UINT64 ? UINT64_MAX : UINT32_MAX;
        return is_negative ? 0 : largest;
    }
    return (uint64_t)(type == PROTOBUF_C_TYPE_INT64 ? INT64_MAX : INT32_MAX) + is_negative;
}

static nt_status read_integer(parser *p, const ProtobufCFieldDescriptor *field, uint64_t *value)
{
    const char *start = p->s.token.start;
    bool is_negative = take_sign(p);
    if (p->s.kind != NT_TOKEN_WORD || !nt_span_to_unsigned(p->s.token, value))
        return fail_expecting_value(p, "a whole number of at most 64 bits", field);
    if (*value > largest_magnitude(field->type, is_negative))
        return nt_fail_at(&p->s, start, "%s%" PRIu64 " is out of range for '%s'", is_negative ? "-" : "",
                          *value, field->name);
    *value = is_negative ? 0 - *value : *value;
    return NT_OK;
}

static nt_status read_bool(const parser *p, const ProtobufCFieldDescriptor *field, uint64_t *value)
{
    static const char *const words[] = { "false", "true", "False", "True", "f", "t", "0", "1" };
    for (size_t i = 0; i < NT_COUNT_OF(words); i++) {
        *value = i % 2;
        if (is_word(p, words[i]))
            return NT_OK;
    }
    return fail_expecting_value(p, "true or false", field);
}

static nt_status read_enum(parser *p, const ProtobufCFieldDescriptor *field, uint64_t *value)
{
    const ProtobufCEnumDescriptor *choices = field->descriptor;
    for (unsigned i = 0; i < choices->n_values; i++) {
        *value = (uint64_t)(int64_t)choices->values[i].value;
        if (is_word(p, choices->values[i].name))
            return NT_OK;
    }
    if (nt_scanner_is_at(&p->s, '-') || nt_span_to_unsigned(p->s.token, value))
        return read_integer(p, field, value);
    char names[NT_MESSAGE_SIZE];
    nt_text_buffer buffer = nt_text_begin(names, sizeof names);
    for (unsigned i = 0; i < choices->n_values; i++)
        nt_text_append(&buffer, "%s%s", i > 0 ? ", " : "", choices->values[i].name);
    nt_text_append(&buffer, " or a number");
    return fail_expecting_value(p, names, field);
}

static nt_status parse_varint(parser *p, const ProtobufCFieldDescriptor *field)
{
    uint64_t value = 0;
    if (field->type == PROTOBUF_C_TYPE_BOOL)
        NT_TRY(read_bool(p, field, &value));
    else if (field->type == PROTOBUF_C_TYPE_ENUM)
        NT_TRY(read_enum(p, field, &value));
    else
        NT_TRY(read_integer(p, field, &value));
    nt_scanner_advance(&p->s);
    NT_TRY(put_tag(p, field, PROTOBUF_C_WIRE_TYPE_VARINT));
    put_varint(p, value);
    return NT_OK;
}

/* strtod would also take hexadecimal, and read 010 as ten where a whole number would be eight. */
static bool to_real(const char *word, double *value)
{
    if (word[0] == '0' && word[1] && !strchr(".eEfF", word[1]))
        return false;
    char *rest;
    *value = strtod(word, &rest);
    return rest != word && (!*rest || strcasecmp(rest, "f") == 0);
}

static nt_status parse_real(parser *p, const ProtobufCFieldDescriptor *field)
{
    bool is_negative = take_sign(p);
    /* The word needs a NUL after it, so it is copied to where the number will go. */
    NT_TRY(reserve(p, p->s.token.size + 1));
    char *word = memcpy(p->wire + p->size, p->s.token.start, p->s.token.size);
    word[p->s.token.size] = '\0';
    double value;
    if (p->s.kind != NT_TOKEN_WORD || !to_real(word, &value))
        return fail_expecting_value(p, "a decimal number", field);
    nt_scanner_advance(&p->s);

    value = is_negative ? -value : value;
    float single = (float)value;
    bool is_single = field->type == PROTOBUF_C_TYPE_FLOAT;
    NT_TRY(put_tag(p, field, is_single ? PROTOBUF_C_WIRE_TYPE_32BIT : PROTOBUF_C_WIRE_TYPE_64BIT));
    size_t size = is_single ? sizeof single : sizeof value;
    memcpy(p->wire + p->size, is_single ? (const void *)&single : (const void *)&value, size);
    p->size += size;
    return NT_OK;
}

static nt_status parse_fields(parser *p, const ProtobufCMessageDescriptor *descriptor);

static nt_status parse_message(parser *p, const ProtobufCFieldDescriptor *field)
{
    const char *opening = p->s.token.start;
    if (!nt_scanner_accept(&p->s, '{') && !nt_scanner_accept(&p->s, '<'))
        return fail_expecting_value(p, "'{'", field);
    if (++p->depth > p->max_depth)
        return nt_fail_at(&p->s, opening, "messages are nested more than %d deep; see the option max_nesting",
                          p->max_depth);
    size_t start;
    NT_TRY(begin_payload(p, field, &start));
    NT_TRY(parse_fields(p, field->descriptor));
    if (p->s.kind == NT_TOKEN_END)
        return nt_fail_at(&p->s, opening, "the '%c' of this '%s' is never closed", *opening, field->name);
    if (!nt_scanner_accept(&p->s, *opening == '{' ? '}' : '>'))
        return nt_scanner_fail_expecting(&p->s,
                                         *opening == '{' ? "a field's name or '}'" : "a field's name or '>'");
    p->depth--;
    return end_payload(p, start);
}

static nt_status parse_value(parser *p, const ProtobufCFieldDescriptor *field)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        return parse_message(p, field);
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_BYTES:
        return parse_string(p, field);
    case PROTOBUF_C_TYPE_FLOAT:
    case PROTOBUF_C_TYPE_DOUBLE:
        return parse_real(p, field);
    default:
        return parse_varint(p, field);
    }
}

static nt_status parse_values(parser *p, const ProtobufCFieldDescriptor *field)
{
    if (!nt_scanner_is_at(&p->s, '['))
        return parse_value(p, field);
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return nt_fail_at(&p->s, p->s.token.start, "'%s' takes one value, not a list", field->name);
    nt_scanner_advance(&p->s);
    while (!nt_scanner_accept(&p->s, ']')) {
        NT_TRY(parse_value(p, field));
        if (!nt_scanner_accept(&p->s, ',') && !nt_scanner_is_at(&p->s, ']'))
            return nt_scanner_fail_expecting(&p->s, "',' or ']'");
    }
    return NT_OK;
}

static nt_status fail_unknown_field(const parser *p, const ProtobufCMessageDescriptor *descriptor)
{
    const char *at = p->s.token.start;
    bool is_caffe = is_word(p, "layer") || is_word(p, "layers") || is_word(p, "input");
    if (descriptor == &nt_caffe2__net__descriptor && p->depth == 0 && is_caffe)
        return nt_fail_at(&p->s, at, "a Caffe2 net has no field '%.*s'; is this a net of the older Caffe?",
                          nt_span_width(p->s.token), at);
    char names[NT_MESSAGE_SIZE];
    nt_text_buffer buffer = nt_text_begin(names, sizeof names);
    for (unsigned i = 0; i < descriptor->n_fields; i++)
        nt_text_append(&buffer, "%s%s", i > 0 ? ", " : "", descriptor->fields[i].name);
    return nt_fail_at(&p->s, at, "unknown field '%.*s'; the fields here are %s", nt_span_width(p->s.token),
                      at, names);
}

static bool share_a_oneof(const ProtobufCFieldDescriptor *a, const ProtobufCFieldDescriptor *b)
{
    return (a->flags & b->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) &&
           a->quantifier_offset == b->quantifier_offset;
}

/* `is_given` is as the descriptor's fields. */
static nt_status check_not_given(const parser *p, const ProtobufCMessageDescriptor *descriptor,
                                 const ProtobufCFieldDescriptor *field, const bool *is_given)
{
    for (unsigned i = 0; field->label != PROTOBUF_C_LABEL_REPEATED && i < descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *other = &descriptor->fields[i];
        if (is_given[i] && other == field)
            return nt_fail_at(&p->s, p->s.token.start, "'%s' is given twice", field->name);
        if (is_given[i] && share_a_oneof(other, field))
            return nt_fail_at(&p->s, p->s.token.start, "'%s' and '%s' can't both be given", other->name,
                              field->name);
    }
    return NT_OK;
}

/* Stops at the first token that is no word. */
static nt_status parse_fields(parser *p, const ProtobufCMessageDescriptor *descriptor)
{
    bool is_given[NT_WIRE_MAX_FIELDS] = { false };
    while (p->s.kind == NT_TOKEN_WORD) {
        const ProtobufCFieldDescriptor *field = nt_text_find_field(descriptor, p->s.token);
        if (descriptor == &nt_caffe2__device__descriptor && is_word(p, "cuda_gpu_id")) /* its older name */
            field = protobuf_c_message_descriptor_get_field_by_name(descriptor, "device_id");
        if (!field)
            return fail_unknown_field(p, descriptor);
        NT_TRY(check_not_given(p, descriptor, field, is_given));
        is_given[field - descriptor->fields] = true;
        nt_scanner_advance(&p->s);
        if (!nt_scanner_accept(&p->s, ':') && field->type != PROTOBUF_C_TYPE_MESSAGE)
            return fail_expecting_value(p, "':' and a value", field);
        NT_TRY(parse_values(p, field));
        if (!nt_scanner_accept(&p->s, ','))
            nt_scanner_accept(&p->s, ';');
    }
    return NT_OK;
}

static nt_status parse_all(parser *p, const ProtobufCMessageDescriptor *descriptor)
{
    NT_TRY(reserve(p, FIRST_CAPACITY));
    NT_TRY(parse_fields(p, descriptor));
    return p->s.kind == NT_TOKEN_END ? NT_OK : nt_scanner_fail_expecting(&p->s, "a field's name");
}

nt_status nt_text_to_wire(const ProtobufCMessageDescriptor *descriptor, int max_depth, nt_input *input)
{
    locale_t before = nt_locale_enter();
    if (!before)
        return nt_fail(NT_ERR_MEMORY, "out of memory for the C locale");
    parser p = { .s = nt_scanner_begin(input->bytes), .allocator = input->allocator, .max_depth = max_depth };
    nt_status status = parse_all(&p, descriptor);
    nt_locale_leave(before);

    nt_input_close(input);
    *input = (nt_input){ .allocator = p.allocator, .bytes = { p.wire, p.size }, .buffer = p.wire };
    return status;
}
