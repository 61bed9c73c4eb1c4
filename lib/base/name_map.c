#include "base/name_map.h"

/* uthash expands these where `map` is in scope. */
#define HASH_NONFATAL_OOM 1
#define uthash_malloc(bytes) nt_arena_alloc(map->arena, 1, bytes)
#define uthash_free(memory, bytes) ((void)(memory))
#include <uthash.h>

typedef struct nt_name_entry {
    const void *value;
    UT_hash_handle hh;
} nt_name_entry;

static nt_name_entry *find(const nt_name_map *map, const void *key, size_t size)
{
    nt_name_entry *entry = NULL;
    HASH_FIND(hh, map->entries, key, (unsigned)size, entry);
    return entry;
}

static nt_name_entry *add(nt_name_map *map, const void *key, size_t size)
{
    nt_name_entry *entry = nt_arena_alloc(map->arena, 1, sizeof *entry);
    if (!entry)
        return NULL;
    HASH_ADD_KEYPTR(hh, map->entries, key, (unsigned)size, entry);
    return entry->hh.tbl ? entry : NULL;
}

void *nt_name_map_get_bytes(const nt_name_map *map, const void *key, size_t size)
{
    const nt_name_entry *entry = find(map, key, size);
    return entry ? (void *)entry->value : NULL;
}

nt_status nt_name_map_put_bytes(nt_name_map *map, const void *key, size_t size, const void *value)
{
    nt_name_entry *entry = find(map, key, size);
    if (!entry)
        entry = add(map, key, size);
    if (!entry)
        return NT_ERR_MEMORY;
    entry->value = value;
    return NT_OK;
}

void *nt_name_map_get(const nt_name_map *map, const char *name)
{
    return nt_name_map_get_bytes(map, name, strlen(name));
}

nt_status nt_name_map_put(nt_name_map *map, const char *name, const void *value)
{
    return nt_name_map_put_bytes(map, name, strlen(name), value);
}
