#include "base/recycler.h"

static void *lend(const nt_allocator *source, nt_recycled_block *block, size_t size)
{
    if (block->capacity < size) {
        nt_free(source, atomic_exchange(&block->data, NULL));
        block->data = source->allocate(source->user, size, NT_BUFFER_ALIGNMENT);
        block->capacity = block->data ? size : 0;
    }
    void *memory = block->data;
    if (!memory)
        block->is_lent = false;
    return memory;
}

/* The first idle block is taken whatever its size, so the same requests always meet the same blocks. */
static void *allocate(void *user, size_t size, size_t alignment)
{
    nt_recycler *recycler = user;
    for (size_t i = 0; alignment <= NT_BUFFER_ALIGNMENT && i < NT_RECYCLED_BLOCKS; i++) {
        if (!atomic_exchange(&recycler->blocks[i].is_lent, true))
            return lend(recycler->source, &recycler->blocks[i], size);
    }
    return recycler->source->allocate(recycler->source->user, size, alignment);
}

static void take_back(void *user, void *memory)
{
    nt_recycler *recycler = user;
    for (size_t i = 0; i < NT_RECYCLED_BLOCKS; i++) {
        if (recycler->blocks[i].data == memory) {
            recycler->blocks[i].is_lent = false;
            return;
        }
    }
    nt_free(recycler->source, memory);
}

void nt_recycler_init(nt_recycler *recycler, const nt_allocator *source)
{
    *recycler = (nt_recycler){ .allocator = { .struct_size = sizeof(nt_allocator),
                                              .allocate = allocate,
                                              .free = take_back,
                                              .user = recycler },
                               .source = source };
}

void nt_recycler_destroy(nt_recycler *recycler)
{
    for (size_t i = 0; i < NT_RECYCLED_BLOCKS; i++)
        nt_free(recycler->source, recycler->blocks[i].data);
}
