#include "backends/cpu/arena.h"

enum {
    CACHE_LINE = 64,
    SMALL_BLOCK_BYTES = 2048, /* since a net may have thousands of programs and plans */
    HUGE_PAGE_BYTES = 2 << 20,
    MOST_SHARED_PAGES = 4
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

static void *take(nt_cpu_arena *arena, nt_cpu_spare *spare, size_t bytes, size_t block_bytes)
{
    size_t taken = (bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    if (!spare->start || taken > spare->bytes) {
        *spare = (nt_cpu_spare){ add_block(arena, block_bytes), block_bytes };
        if (!spare->start)
            return NULL;
    }
    void *memory = spare->start;
    *spare = (nt_cpu_spare){ spare->start + taken, spare->bytes - taken };
    return memory;
}

/* The host backs only large blocks with huge pages, which make weights quicker to stream. So layers share
 * such blocks, once there are enough of them that a half-empty one hardly counts. */
static void *allocate_medium(nt_cpu_arena *arena, size_t bytes)
{
    size_t pages = arena->medium_total / HUGE_PAGE_BYTES;
    arena->medium_total += bytes;
    if (pages == 0)
        return add_block(arena, bytes);
    pages = pages < MOST_SHARED_PAGES ? pages : MOST_SHARED_PAGES;
    return take(arena, &arena->medium, bytes, pages * HUGE_PAGE_BYTES - CACHE_LINE);
}

static void *allocate(nt_cpu_arena *arena, size_t bytes)
{
    if (bytes <= SMALL_BLOCK_BYTES / 2)
        return take(arena, &arena->small, bytes, SMALL_BLOCK_BYTES);
    return bytes <= HUGE_PAGE_BYTES - CACHE_LINE ? allocate_medium(arena, bytes) : add_block(arena, bytes);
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
