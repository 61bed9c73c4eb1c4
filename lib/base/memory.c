#include "base/memory.h"

#include <stdalign.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/checked.h"
#include "base/error.h"

/* A struct_size beyond this is an uninitialised member, not a newer version. */
enum {
    MAX_STRUCT_SIZE = 4096
};

enum {
    HUGE_PAGE_BYTES = 2 << 20
};

static void *system_allocate(void *user, size_t size, size_t alignment)
{
    (void)user;
    bool is_huge = size >= NT_HUGE_BYTES;
    if (!is_huge && alignment <= alignof(max_align_t))
        return malloc(size);
    void *memory = NULL;
    if (posix_memalign(&memory, is_huge ? HUGE_PAGE_BYTES : alignment, size) != 0)
        return NULL;
    if (is_huge)
        madvise(memory, size, MADV_HUGEPAGE); /* only advice */
    return memory;
}

static void system_free(void *user, void *memory)
{
    (void)user;
    free(memory);
}

const nt_allocator nt_system_allocator = {
    .struct_size = sizeof(nt_allocator),
    .allocate = system_allocate,
    .free = system_free,
};

static _Thread_local size_t n_failures;
static _Thread_local size_t limit_met;

void nt_note_memory_limit(size_t megabytes)
{
    limit_met = megabytes;
}

size_t nt_failed_allocations(void)
{
    return n_failures;
}

void *nt_alloc_aligned(const nt_allocator *allocator, size_t bytes, size_t alignment)
{
    void *memory = NULL;
    if (bytes <= PTRDIFF_MAX)
        memory = allocator->allocate(allocator->user, bytes ? bytes : 1, alignment);
    if (memory)
        return memory;
    n_failures++;
    if (limit_met)
        nt_error_set("out of memory: %zu more bytes would pass %zu MB, the limit of the option max_memory_mb",
                     bytes, limit_met);
    else
        nt_error_set("out of memory: could not allocate %zu bytes", bytes);
    limit_met = 0;
    return NULL;
}

void *nt_alloc(const nt_allocator *allocator, size_t count, size_t size)
{
    size_t bytes = 0;
    if (!nt_mul_size(count, size, &bytes)) {
        nt_error_set("out of memory: could not allocate %zu items of %zu bytes", count, size);
        return NULL;
    }
    void *memory = nt_alloc_aligned(allocator, bytes, alignof(max_align_t));
    return memory ? memset(memory, 0, bytes) : NULL;
}

void *nt_alloc_buffer(const nt_allocator *allocator, size_t bytes)
{
    return nt_alloc_aligned(allocator, bytes, NT_BUFFER_ALIGNMENT);
}

void nt_free(const nt_allocator *allocator, void *memory)
{
    if (memory)
        allocator->free(allocator->user, memory);
}

nt_status nt_copy_sized_struct(void *ours, size_t our_size, const void *theirs, size_t least_size,
                               const char *type_name)
{
    size_t their_size = 0;
    memcpy(&their_size, theirs, sizeof their_size);
    if (their_size < least_size || their_size > MAX_STRUCT_SIZE)
        return nt_fail(NT_ERR_ARGUMENT, "%s.struct_size is %zu; set it to sizeof(%s)", type_name, their_size,
                       type_name);
    for (size_t i = our_size; i < their_size; i++) {
        if (((const unsigned char *)theirs)[i] != 0)
            return nt_fail(NT_ERR_UNSUPPORTED, "this %s uses members that version %s of the library lacks",
                           type_name, nt_version());
    }
    memset(ours, 0, our_size);
    memcpy(ours, theirs, their_size < our_size ? their_size : our_size);
    memcpy(ours, &our_size, sizeof our_size);
    return NT_OK;
}
