/* Arenas: many small allocations that are freed together. A NULL result means NT_ERR_MEMORY, message set. */
#ifndef NT_BASE_ARENA_H
#define NT_BASE_ARENA_H

#include "base/memory.h"

/* May be moved by assignment, as long as no list or map refers to it. */
typedef struct nt_arena {
    nt_allocator allocator;
    unsigned char *next;
    size_t left;        /* bytes from `next` on */
    size_t zeroed;      /* of those */
    size_t chunk_bytes; /* of the latest */
    struct nt_arena_chunk *chunks;
    struct nt_arena_cleanup *cleanups;
} nt_arena;

/* Allocates nothing. Chunks start small and grow, so an arena is cheap for a small job too. */
void nt_arena_init(nt_arena *arena, const nt_allocator *allocator);

/* For a job that is done many times over: its first allocations come from `room`, which must outlive it. */
typedef struct nt_arena_room {
    uint64_t words[512];
} nt_arena_room;

void nt_arena_init_in(nt_arena *arena, const nt_allocator *allocator, nt_arena_room *room);

/* Runs the cleanups, newest first, and frees everything. The arena is then empty and usable. */
void nt_arena_clear(nt_arena *arena);

/* Zeroed, overflow-checked and aligned to 8. A count of 0 still gives a pointer. */
void *nt_arena_alloc(nt_arena *arena, size_t count, size_t size);

/* `items` may be NULL if `count` is 0. */
void *nt_arena_copy(nt_arena *arena, const void *items, size_t count, size_t size);

char *nt_arena_strdup(nt_arena *arena, const char *text);

/* Copies exactly `size` bytes, and adds a NUL. */
char *nt_arena_strndup(nt_arena *arena, const char *text, size_t size);

char *nt_arena_printf(nt_arena *arena, const char *format, ...) NT_PRINTF(2, 3);

/* Has `cleanup(object)` called when the arena is cleared. On failure it is called at once. */
nt_status nt_arena_defer(nt_arena *arena, void (*cleanup)(void *object), void *object);

/* Makes room for one more item in an array that has only ever grown through this function, doubling it
 * whenever `count` is 0 or a power of two. Returns the array, which may have moved. */
void *nt_arena_grow(nt_arena *arena, void *items, size_t count, size_t size);

/* A growing array of pointers. A zeroed one is empty. */
typedef struct nt_list {
    void **items;
    size_t count;
} nt_list;

nt_status nt_list_push(nt_arena *arena, nt_list *list, const void *item);

#endif
