/* A map from strings to pointers, on an arena. */
#ifndef NT_BASE_NAME_MAP_H
#define NT_BASE_NAME_MAP_H

#include "base/arena.h"

/* Set `arena` and zero the rest. It goes when the arena does. Keys are not copied. */
typedef struct nt_name_map {
    nt_arena *arena;
    struct nt_name_entry *entries;
    size_t capacity;
    size_t count;
} nt_name_map;

/* NULL if absent. */
void *nt_name_map_get(const nt_name_map *map, const char *name);

/* Adds or replaces. */
nt_status nt_name_map_put(nt_name_map *map, const char *name, const void *value);

/* Where the name's value is kept, until the map next changes. An absent name is added, with a NULL value.
 * NULL if out of memory. */
void **nt_name_map_place(nt_name_map *map, const char *name);

/* Optional: makes room for `count` keys in all. */
nt_status nt_name_map_reserve(nt_name_map *map, size_t count);

/* Get and put, for keys that are any bytes. */
void *nt_name_map_get_bytes(const nt_name_map *map, const void *key, size_t size);
nt_status nt_name_map_put_bytes(nt_name_map *map, const void *key, size_t size, const void *value);

#endif
