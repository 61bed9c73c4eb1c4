/* The file that holds one saved program: a header with a version, the key and a checksum, and then its bytes.
 */
#ifndef NT_BACKEND_PROGRAM_FILE_H
#define NT_BACKEND_PROGRAM_FILE_H

#include "base/sha256.h"
#include "formats/input.h"

typedef struct nt_program_file {
    nt_arena *arena;
    const char *folder;
    const char *path;
    nt_digest key;
} nt_program_file;

/* Touches no file. */
nt_status nt_program_file_init(nt_program_file *entry, nt_arena *arena, const char *folder,
                               const nt_digest *key);

/* NT_ERR_NOT_FOUND if there is none, and NT_ERR_FORMAT if it is damaged. The bytes live in the entry's arena.
 * Messages leave it to the caller to name the file. */
nt_status nt_program_file_read(const nt_program_file *entry, nt_bytes *program);

/* Whole or not at all. It creates the folder and those above it. */
nt_status nt_program_file_write(const nt_program_file *entry, nt_bytes program);

#endif
