#include "backends/cpu/arena.h"

enum {
    CACHE_LINE = 64,
    SHARED_BLOCK_BYTES = 2048 /* small, since a net may have thousands of programs and plans */
};

static char *add_block(nt_cpu_arena *arena, size_t bytes)
{
    void **block = bytes <= SIZE_MAX / 2 ? nt_host_allocate(arena->host, CACHE_LINE + bytes) : NULL;
    if (!block)
        return NULL;
    *block = arena->blocks;
    arena->blocks = block;
    return (char *)block + CACHE_LINE;
}

static void *allocate(nt_cpu_arena *arena, size_t bytes)
{
    if (bytes > SHARED_BLOCK_BYTES / 2)
        return add_block(arena, bytes);
    size_t taken = (bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    if (!arena->spare || taken > arena->spare_bytes) {
        arena->spare = add_block(arena, SHARED_BLOCK_BYTES);
        arena->spare_bytes = SHARED_BLOCK_BYTES;
        if (!arena->spare)
            return NULL;
    }
    void *memory = arena->spare;
    arena->spare += taken;
    arena->spare_bytes -= taken;
    return memory;
}

void *nt_cpu_arena_array(nt_cpu_arena *arena, size_t count, size_t size)
{
    void *memory = allocate(arena, nt_cpu_times(count, size));
    return memory ? memset(memory, 0, count * size) : NULL;
}

void *nt_cpu_arena_copy(nt_cpu_arena *arena, const void *data, size_t size)
{
    void *memory = allocate(arena, size);
    return memory ? memcpy(memory, data, size) : NULL;
}

float *nt_cpu_arena_floats(nt_cpu_arena *arena, size_t count)
{
    return allocate(arena, nt_cpu_times(count, sizeof(float)));
}

void nt_cpu_arena_free(nt_cpu_arena arena)
{
    for (void **block = arena.blocks; block;) {
        void **before = *block;
        nt_host_free(arena.host, block);
        block = before;
    }
}
