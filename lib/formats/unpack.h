/* Unpacking a message without copying its weights.
 *
 * protobuf-c copies every `bytes` field, and keeps a record of each number in a list. So from a large message
 * we take the payloads and lists ourselves, into tensors, and give protobuf-c what is left. The result is an
 * ordinary protobuf-c message, whose large members point into those tensors. */
#ifndef NT_FORMATS_UNPACK_H
#define NT_FORMATS_UNPACK_H

#include "base/name_map.h"
#include "formats/wire.h"

typedef struct nt_unpacker {
    nt_arena *arena;     /* keeps the messages and tensors */
    nt_tensor *mapping;  /* payloads that lie in it are not copied; may be NULL */
    nt_name_map storage; /* the tensors, by the address of their data */
    int max_depth;
} nt_unpacker;

/* Checks and unpacks. Only if they are in the mapping do `bytes` need to outlive the call. */
nt_status nt_unpack(nt_unpacker *u, const ProtobufCMessageDescriptor *descriptor, nt_bytes bytes,
                    ProtobufCMessage **message);

/* The one-dimensional tensor that holds a payload or list of `size` bytes; NULL for a small one. */
nt_tensor *nt_unpacker_storage(const nt_unpacker *u, const void *data, size_t size);

#endif
