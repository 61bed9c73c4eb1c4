#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/checked.h"
#include "base/error.h"

/* AddressSanitizer is told which parts of a chunk are in use, so it sees overruns between allocations. */
#if defined(__has_feature)
#define HAS_FEATURE(name) __has_feature(name)
#else
#define HAS_FEATURE(name) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || HAS_FEATURE(address_sanitizer)
#include <sanitizer/asan_interface.h>
#define GUARD_BYTES 16
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#define GUARD_BYTES 0
#endif

enum {
    FIRST_CHUNK_BYTES = 1024,
    LARGEST_CHUNK_BYTES = 256 * 1024,
    ALIGNMENT = alignof(max_align_t)
};

typedef struct nt_arena_chunk {
    struct nt_arena_chunk *next;
    size_t capacity;
    size_t used;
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
}

static size_t next_capacity(const nt_arena_chunk *current)
{
    if (!current)
        return FIRST_CHUNK_BYTES;
    return current->capacity < LARGEST_CHUNK_BYTES / 2 ? 2 * current->capacity : LARGEST_CHUNK_BYTES;
}

/* A large request gets a chunk of its own, behind the current one, whose free space stays in use. */
static nt_arena_chunk *add_chunk(nt_arena *arena, size_t bytes)
{
    size_t capacity = next_capacity(arena->chunks);
    bool is_large = bytes > capacity / 2;
    if (is_large)
        capacity = bytes;
    nt_arena_chunk *chunk = nt_alloc_buffer(&arena->allocator, sizeof *chunk + capacity);
    if (!chunk)
        return NULL;
    nt_arena_chunk **link = is_large && arena->chunks ? &arena->chunks->next : &arena->chunks;
    chunk->next = *link;
    chunk->capacity = capacity;
    chunk->used = 0;
    *link = chunk;
    ASAN_POISON_MEMORY_REGION(chunk->bytes, capacity);
    return chunk;
}

static void *take_uninitialised(nt_arena *arena, size_t count, size_t size)
{
    size_t bytes = 0;
    if (!nt_mul_size(count, size, &bytes) || bytes > PTRDIFF_MAX) {
        nt_error_set("out of memory: could not allocate %zu items of %zu bytes", count, size);
        return NULL;
    }
    size_t padded = ((bytes ? bytes : 1) + GUARD_BYTES + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    nt_arena_chunk *chunk = arena->chunks;
    if (!chunk || chunk->capacity - chunk->used < padded)
        chunk = add_chunk(arena, padded);
    if (!chunk)
        return NULL;
    void *memory = chunk->bytes + chunk->used;
    chunk->used += padded;
    ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
    return memory;
}

void *nt_arena_alloc(nt_arena *arena, size_t count, size_t size)
{
    void *memory = take_uninitialised(arena, count, size);
    return memory ? memset(memory, 0, count * size) : NULL;
}

void *nt_arena_copy(nt_arena *arena, const void *items, size_t count, size_t size)
{
    void *copy = take_uninitialised(arena, count, size);
    if (copy && count > 0)
        memcpy(copy, items, count * size);
    return copy;
}

char *nt_arena_strndup(nt_arena *arena, const char *text, size_t size)
{
    char *copy = take_uninitialised(arena, size < SIZE_MAX ? size + 1 : size, 1);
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
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (size < 0) {
        nt_error_set("out of memory: a text is too long");
        return NULL;
    }
    char *text = take_uninitialised(arena, (size_t)size + 1, 1);
    if (!text)
        return NULL;
    va_start(arguments, format);
    (void)vsnprintf(text, (size_t)size + 1, format, arguments);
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
