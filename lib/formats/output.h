/* Writing files whole or not at all: into a temporary file, which is then renamed. */
#ifndef NT_FORMATS_OUTPUT_H
#define NT_FORMATS_OUTPUT_H

#include <protobuf-c/protobuf-c.h>

#include "base/arena.h"
#include "formats/input.h"

/* What goes into a file: a message, or else a header and data, or else pieces. */
typedef struct nt_output {
    const char *path;
    const ProtobufCMessage *message;
    bool is_text; /* of a message */
    nt_bytes header;
    nt_bytes data;
    const nt_bytes *pieces;
    size_t n_pieces;
} nt_output;

/* None is replaced until all have been written, and if one then can't be, the others are put back. A device
 * or a pipe is written to as it is. Messages name the path. */
nt_status nt_write_outputs(nt_arena *scratch, const nt_output *outputs, size_t count);

/* Creates the folder and its parents, where they are missing. */
nt_status nt_make_folders(nt_arena *arena, const char *folder);

#endif
