/* Packing messages into the bytes that protobuf-c would give. It measures a message again for each one around
 * it, which is most of the time that saving a large net would take; this measures each once. */
#ifndef NT_FORMATS_PACK_H
#define NT_FORMATS_PACK_H

#include <protobuf-c/protobuf-c.h>

#include "base/arena.h"
#include "formats/input.h"

typedef struct nt_measured {
    const ProtobufCMessage *message;
    size_t size;
    uint32_t *lengths; /* of each nested message and packed list, in the order that they begin */
} nt_measured;

/* Fails if the message is larger than protobuf's readers accept. It must not change afterwards. */
nt_status nt_message_measure(nt_arena *scratch, const ProtobufCMessage *message, nt_measured *measured);

/* Large payloads reach the sink as they are, without a copy. */
void nt_message_stream(const nt_measured *measured, ProtobufCBuffer *sink);

/* The bytes live in `arena`, and a NUL follows them. */
nt_status nt_message_pack(nt_arena *arena, const ProtobufCMessage *message, nt_bytes *packed);

#endif
