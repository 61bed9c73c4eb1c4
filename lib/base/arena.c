#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/checked.h"
#include "base/error.h"
#include "base/poison.h"
#include "base/text.h"

enum {
    FIRST_CHUNK_BYTES = 1024,
    LARGEST_SMALL_CHUNK_BYTES = 128 * 1024, /* the next is a huge page */
    ZEROING_STEP = 512,                     /* so that memory is in the cache when it is used */
    ALIGNMENT = 8
};

typedef struct nt_arena_chunk {
    struct nt_arena_chunk *next;
    size_t capacity;
    alignas(max_align_t) unsigned char bytes[];
} nt_arena_chunk;

typedef struct nt_arena_cleanup {
    struct nt_arena_cleanup *next;
    void (*run)(void *object);
    void *object;
} nt_arena_cleanup;

void nt_arena_init(nt_arena *arena, const nt_allocator *allocator)
{
    *arena = (nt_arena){ .allocator = *allocator };
}

void nt_arena_init_in(nt_arena *arena, const nt_allocator *allocator, nt_arena_room *room)
{
    nt_arena_init(arena, allocator);
    if (GUARD_BYTES > 0)
        return;
    arena->next = (unsigned char *)room;
    arena->left = arena->chunk_bytes = sizeof *room;
}

void nt_arena_clear(nt_arena *arena)
{
    while (arena->cleanups) {
        nt_arena_cleanup *cleanup = arena->cleanups;
        arena->cleanups = cleanup->next;
        cleanup->run(cleanup->object);
    }
    while (arena->chunks) {
        nt_arena_chunk *chunk = arena->chunks;
        arena->chunks = chunk->next;
        ASAN_UNPOISON_MEMORY_REGION(chunk->bytes, chunk->capacity);
        nt_free(&arena->allocator, chunk);
    }
    arena->next = NULL;
    arena->left = arena->zeroed = arena->chunk_bytes = 0;
}

static size_t next_chunk_bytes(size_t latest)
{
    if (latest == 0)
        return FIRST_CHUNK_BYTES;
    return latest < LARGEST_SMALL_CHUNK_BYTES ? 2 * latest : NT_HUGE_BYTES;
}

static unsigned char *add_chunk(nt_arena *arena, size_t capacity)
{
    nt_arena_chunk *chunk =
        nt_alloc_aligned(&arena->allocator, sizeof *chunk + capacity, alignof(max_align_t));
    if (!chunk)
        return NULL;
    chunk->next = arena->chunks;
    chunk->capacity = capacity;
    arena->chunks = chunk;
    ASAN_POISON_MEMORY_REGION(chunk->bytes, capacity);
    return chunk->bytes;
}

static void *zero(unsigned char *memory, size_t bytes)
{
    ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
    memset(memory, 0, bytes);
    ASAN_POISON_MEMORY_REGION(memory, bytes);
    return memory;
}

static void *take_zeroed(nt_arena *arena, size_t bytes)
{
    void *memory = arena->next;
    arena->next += bytes;
    arena->left -= bytes;
    arena->zeroed -= bytes;
    return memory;
}

/* A large request gets a chunk of its own, and the free space of the current one stays in use. */
__attribute__((noinline)) static void *take_more(nt_arena *arena, size_t bytes)
{
    if (bytes > arena->left) {
        size_t chunk_bytes = next_chunk_bytes(arena->chunk_bytes);
        bool is_large = bytes > chunk_bytes / 2;
        size_t capacity = is_large ? bytes : chunk_bytes - sizeof(nt_arena_chunk);
        unsigned char *memory = add_chunk(arena, capacity);
        if (!memory || is_large)
            return memory ? zero(memory, bytes) : NULL;
        arena->next = memory;
        arena->left = capacity;
        arena->zeroed = 0;
        arena->chunk_bytes = chunk_bytes;
    }
    size_t wanted = arena->left - bytes > ZEROING_STEP ? bytes + ZEROING_STEP : arena->left;
    zero(arena->next + arena->zeroed, wanted - arena->zeroed);
    arena->zeroed = wanted;
    return take_zeroed(arena, bytes);
}

void *nt_arena_alloc(nt_arena *arena, size_t count, size_t size)
{
    size_t bytes = 0;
    if (!nt_mul_size(count, size, &bytes) || bytes > PTRDIFF_MAX) {
        nt_error_set("out of memory: could not allocate %zu items of %zu bytes", count, size);
        return NULL;
    }
    size_t padded = ((bytes ? bytes : 1) + GUARD_BYTES + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    void *memory = padded <= arena->zeroed ? take_zeroed(arena, padded) : take_more(arena, padded);
    if (memory)
        ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
    return memory;
}

void *nt_arena_copy(nt_arena *arena, const void *items, size_t count, size_t size)
{
    void *copy = nt_arena_alloc(arena, count, size);
    if (copy && count > 0)
        memcpy(copy, items, count * size);
    return copy;
}

char *nt_arena_strndup(nt_arena *arena, const char *text, size_t size)
{
    char *copy = nt_arena_alloc(arena, size < SIZE_MAX ? size + 1 : size, 1);
    if (!copy)
        return NULL;
    if (size > 0)
        memcpy(copy, text, size);
    copy[size] = '\0';
    return copy;
}

char *nt_arena_strdup(nt_arena *arena, const char *text)
{
    return nt_arena_strndup(arena, text, strlen(text));
}

char *nt_arena_printf(nt_arena *arena, const char *format, ...)
{
    char short_text[128];
    va_list arguments;
    va_start(arguments, format);
    int size = nt_format_list(short_text, sizeof short_text, format, arguments);
    va_end(arguments);
    if (size < 0) {
        nt_error_set("out of memory: a text is too long");
        return NULL;
    }
    if ((size_t)size < sizeof short_text)
        return nt_arena_strndup(arena, short_text, (size_t)size);
    char *text = nt_arena_alloc(arena, (size_t)size + 1, 1);
    if (!text)
        return NULL;
    va_start(arguments, format);
    (void)nt_format_list(text, (size_t)size + 1, format, arguments);
    va_end(arguments);
    return text;
}

nt_status nt_arena_defer(nt_arena *arena, void (*cleanup)(void *object), void *object)
{
    nt_arena_cleanup *entry = nt_arena_alloc(arena, 1, sizeof *entry);
    if (!entry) {
        cleanup(object);
        return NT_ERR_MEMORY;
    }
    *entry = (nt_arena_cleanup){ .next = arena->cleanups, .run = cleanup, .object = object };
    arena->cleanups = entry;
    return NT_OK;
}

void *nt_arena_grow(nt_arena *arena, void *items, size_t count, size_t size)
{
    bool is_full = (count & (count - 1)) == 0;
    if (!is_full)
        return items;
    void *grown = nt_arena_alloc(arena, count ? 2 * count : 1, size);
    if (grown && count > 0)
        memcpy(grown, items, count * size);
    return grown;
}

nt_status nt_list_push(nt_arena *arena, nt_list *list, const void *item)
{
    void **items = nt_arena_grow(arena, list->items, list->count, sizeof *items);
    if (!items)
        return NT_ERR_MEMORY;
    items[list->count++] = (void *)item;
    list->items = items;
    return NT_OK;
}
