/* Protobuf's wire format: stepping through fields, and checking a message before it is unpacked. */
#ifndef NT_FORMATS_WIRE_H
#define NT_FORMATS_WIRE_H

#include <protobuf-c/protobuf-c.h>

#include "formats/input.h"

enum {
    NT_WIRE_MAX_VARINT_SIZE = 10,
    NT_WIRE_MORE_FOLLOWS = 0x80,
    NT_WIRE_USUAL_DEPTH = 100, /* protobuf's own limit, for messages that are no net */
    NT_WIRE_MAX_FIELDS = 32    /* in any message of ours */
};

/* One field, or a run of numbers that each repeat the same tag. */
typedef struct nt_wire_field {
    uint32_t number;
    ProtobufCWireType type;
    nt_bytes whole;   /* with tags and length */
    nt_bytes payload; /* if length-prefixed */
    size_t tag_size;
    size_t repeats;
} nt_wire_field;

typedef enum nt_wire_step {
    NT_WIRE_OK,
    NT_WIRE_CUT_SHORT, /* the field has its number and type if the tag was whole, and else number 0 */
    NT_WIRE_MALFORMED
} nt_wire_step;

/* Takes a field off the front of `rest`. */
nt_wire_step nt_wire_next(nt_bytes *rest, nt_wire_field *field);

/* Returns the end of what it wrote. */
static inline uint8_t *nt_wire_put_varint(uint8_t *to, uint64_t value)
{
    for (; value >= NT_WIRE_MORE_FOLLOWS; value >>= 7)
        *to++ = (uint8_t)(value | NT_WIRE_MORE_FOLLOWS);
    *to = (uint8_t)value;
    return to + 1;
}

static inline uint64_t nt_wire_tag(uint32_t number, ProtobufCWireType type)
{
    return (uint64_t)number << 3 | type;
}

/* Our messages use no other types. */
static inline ProtobufCWireType nt_wire_type_of(const ProtobufCFieldDescriptor *descriptor)
{
    switch (descriptor->type) {
    case PROTOBUF_C_TYPE_FLOAT:
        return PROTOBUF_C_WIRE_TYPE_32BIT;
    case PROTOBUF_C_TYPE_DOUBLE:
        return PROTOBUF_C_WIRE_TYPE_64BIT;
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_BYTES:
    case PROTOBUF_C_TYPE_MESSAGE:
        return PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    default:
        return PROTOBUF_C_WIRE_TYPE_VARINT;
    }
}

/* The bytes that an item takes in memory if the field is a list of numbers; else 0. */
size_t nt_wire_number_size(const ProtobufCFieldDescriptor *descriptor);

/* Whether the field's wire type suits its descriptor. */
bool nt_wire_fits(const nt_wire_field *field, const ProtobufCFieldDescriptor *descriptor);

/* Checks all that protobuf-c would crash on, misread or refuse without saying why: depth, lengths, wire
 * types, NULs in strings, and a message given twice for one field. */
nt_status nt_wire_check(const ProtobufCMessageDescriptor *descriptor, nt_bytes bytes, int max_depth);

/* These two take a list of numbers, packed or not, in a message that has been checked. */
size_t nt_wire_count_numbers(const nt_wire_field *field, const ProtobufCFieldDescriptor *descriptor);

/* Returns the end of what it wrote. */
uint8_t *nt_wire_decode_numbers(const nt_wire_field *field, const ProtobufCFieldDescriptor *descriptor,
                                uint8_t *items);

#endif
