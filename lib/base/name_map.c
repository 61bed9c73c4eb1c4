/* Open addressing, since a transform looks up each name of a net many times over, and nothing is ever
 * removed. uthash, which serves the workspace, takes three times the memory and the cache misses. */
#include "base/name_map.h"

enum {
    FIRST_CAPACITY = 8
};

typedef struct nt_name_entry {
    const void *key; /* NULL in an empty slot */
    void *value;
    uint32_t size;
    uint32_t hash;
} nt_name_entry;

static inline uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ (hash >> 32);
}

static inline uint64_t word_at(const unsigned char *bytes, size_t size)
{
    uint64_t word = 0;
    memcpy(&word, bytes, size);
    return word;
}

/* The end of a key is read as pieces that may overlap. */
static inline uint32_t hash_of(const unsigned char *key, size_t size)
{
    uint64_t hash = size;
    if (size >= 8) {
        for (size_t done = 0; done + 8 < size; done += 8)
            hash = mix(hash, word_at(key + done, 8));
        hash = mix(hash, word_at(key + size - 8, 8));
    } else if (size >= 4) {
        hash = mix(hash, word_at(key, 4) << 32 | word_at(key + size - 4, 4));
    } else if (size > 0) {
        hash =
            mix(hash, (uint64_t)key[0] << 24 | (uint64_t)key[size / 2] << 16 | (uint64_t)key[size - 1] << 8);
    }
    return (uint32_t)mix(hash, 0);
}

/* The key's slot, or the empty one that it would take. */
static inline nt_name_entry *slot_of(const nt_name_map *map, const void *key, size_t size, uint32_t hash)
{
    size_t mask = map->capacity - 1;
    for (size_t i = hash & mask;; i = (i + 1) & mask) {
        nt_name_entry *entry = &map->entries[i];
        if (!entry->key || (entry->hash == hash && entry->size == size && memcmp(entry->key, key, size) == 0))
            return entry;
    }
}

static bool has_room(size_t capacity, size_t count)
{
    return count <= capacity - capacity / 4;
}

nt_status nt_name_map_reserve(nt_name_map *map, size_t count)
{
    if (has_room(map->capacity, count))
        return NT_OK;
    size_t capacity = FIRST_CAPACITY;
    while (!has_room(capacity, count) && capacity < SIZE_MAX / 2)
        capacity *= 2;
    nt_name_entry *entries = nt_arena_alloc(map->arena, capacity, sizeof *entries);
    if (!entries)
        return NT_ERR_MEMORY;
    for (size_t old = 0; old < map->capacity; old++) {
        if (!map->entries[old].key)
            continue;
        size_t i = map->entries[old].hash & (capacity - 1);
        while (entries[i].key)
            i = (i + 1) & (capacity - 1);
        entries[i] = map->entries[old];
    }
    map->entries = entries;
    map->capacity = capacity;
    return NT_OK;
}

void *nt_name_map_get_bytes(const nt_name_map *map, const void *key, size_t size)
{
    return map->count > 0 ? slot_of(map, key, size, hash_of(key, size))->value : NULL;
}

static void **place_bytes(nt_name_map *map, const void *key, size_t size)
{
    if (!has_room(map->capacity, map->count + 1) && nt_name_map_reserve(map, map->count + 1) != NT_OK)
        return NULL;
    uint32_t hash = hash_of(key, size);
    nt_name_entry *entry = slot_of(map, key, size, hash);
    if (!entry->key) {
        *entry = (nt_name_entry){ .key = size > 0 ? key : "", .size = (uint32_t)size, .hash = hash };
        map->count++;
    }
    return &entry->value;
}

nt_status nt_name_map_put_bytes(nt_name_map *map, const void *key, size_t size, const void *value)
{
    void **place = place_bytes(map, key, size);
    if (!place)
        return NT_ERR_MEMORY;
    *place = (void *)value;
    return NT_OK;
}

void *nt_name_map_get(const nt_name_map *map, const char *name)
{
    return map->count > 0 ? nt_name_map_get_bytes(map, name, strlen(name)) : NULL;
}

void **nt_name_map_place(nt_name_map *map, const char *name)
{
    return place_bytes(map, name, strlen(name));
}

nt_status nt_name_map_put(nt_name_map *map, const char *name, const void *value)
{
    return nt_name_map_put_bytes(map, name, strlen(name), value);
}
