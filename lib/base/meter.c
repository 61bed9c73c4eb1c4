#include "base/meter.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/error.h"
#include "base/poison.h"

enum {
    MEGABYTE = 1 << 20
};

typedef struct meter_state {
    nt_allocator source;
    atomic_size_t limit;
    atomic_size_t used; /* and 1 for the owner, so that whoever takes it to 0 frees the meter */
} meter_state;

/* It lies just before the caller's bytes. */
typedef struct block_header {
    alignas(max_align_t) size_t bytes; /* of the whole block */
    void *block;
} block_header;

static void give_back(meter_state *m, size_t bytes)
{
    if (atomic_fetch_sub(&m->used, bytes) == bytes)
        nt_free(&m->source, m);
}

static bool take(meter_state *m, size_t bytes)
{
    size_t limit = atomic_load(&m->limit);
    size_t used = atomic_load(&m->used);
    while (used <= limit && bytes <= limit - used) {
        if (atomic_compare_exchange_weak(&m->used, &used, used + bytes))
            return true;
    }
    nt_note_memory_limit(limit / MEGABYTE);
    return false;
}

static void *metered_allocate(void *user, size_t size, size_t alignment)
{
    meter_state *m = user;
    if (alignment < sizeof(block_header))
        alignment = sizeof(block_header);
    size_t bytes = size + alignment; /* no overflow: nt_alloc_aligned asks for at most PTRDIFF_MAX */
    if (!take(m, bytes))
        return NULL;
    char *block = m->source.allocate(m->source.user, bytes, alignment);
    if (!block) {
        give_back(m, bytes);
        return NULL;
    }
    block_header *after = (void *)(block + alignment);
    after[-1] = (block_header){ bytes, block };
    ASAN_POISON_MEMORY_REGION(block, alignment); /* or it would hide a read just before the bytes */
    return after;
}

static void metered_free(void *user, void *memory)
{
    meter_state *m = user;
    const block_header *after = memory;
    ASAN_UNPOISON_MEMORY_REGION(after - 1, sizeof *after);
    block_header header = after[-1];
    ASAN_UNPOISON_MEMORY_REGION(header.block, (size_t)((char *)memory - (char *)header.block));
    nt_free(&m->source, header.block);
    give_back(m, header.bytes);
}

nt_status nt_meter_create(const nt_allocator *source, nt_allocator *meter)
{
    meter_state *m = nt_alloc(source, 1, sizeof *m);
    if (!m)
        return NT_ERR_MEMORY;
    m->source = *source;
    atomic_init(&m->limit, SIZE_MAX);
    atomic_init(&m->used, 1);
    *meter = (nt_allocator){ sizeof *meter, metered_allocate, metered_free, m };
    return NT_OK;
}

void nt_meter_release(nt_allocator meter)
{
    give_back(meter.user, 1);
}

static size_t machine_bytes(void)
{
    long pages = sysconf(_SC_PHYS_PAGES);
    long page_size = sysconf(_SC_PAGESIZE);
    return pages > 0 && page_size > 0 ? (size_t)pages * (size_t)page_size : SIZE_MAX;
}

void nt_meter_set_limit(nt_allocator meter, int64_t megabytes)
{
    meter_state *m = meter.user;
    atomic_store(&m->limit, megabytes > 0 ? (size_t)megabytes * MEGABYTE : machine_bytes());
}
