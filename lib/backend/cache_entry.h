/* The file that holds one saved program: a header with a version, the key and a checksum, and then its bytes.
 */
#ifndef NT_BACKEND_CACHE_ENTRY_H
#define NT_BACKEND_CACHE_ENTRY_H

#include "base/sha256.h"
#include "formats/input.h"

typedef struct nt_cache_entry {
    nt_arena *arena;
    const char *folder;
    const char *path;
    nt_digest key;
} nt_cache_entry;

/* Touches no file. */
nt_status nt_cache_entry_init(nt_cache_entry *entry, nt_arena *arena, const char *folder,
                              const nt_digest *key);

/* NT_ERR_NOT_FOUND if there is none, and NT_ERR_FORMAT if it is damaged. The bytes live in the entry's arena.
 * Messages leave it to the caller to name the file. */
nt_status nt_cache_entry_read(const nt_cache_entry *entry, nt_bytes *program);

/* Whole or not at all. It creates the folder and those above it. */
nt_status nt_cache_entry_write(const nt_cache_entry *entry, nt_bytes program);

#endif
