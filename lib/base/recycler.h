/* An allocator that keeps what is freed, so that work which is done again allocates nothing. */
#ifndef NT_BASE_RECYCLER_H
#define NT_BASE_RECYCLER_H

#include <stdatomic.h>

#include "base/memory.h"

enum {
    NT_RECYCLED_BLOCKS = 8 /* what is asked for while all are lent goes to the source and back */
};

typedef struct nt_recycled_block {
    atomic_bool is_lent;
    void *_Atomic data;
    size_t capacity;
} nt_recycled_block;

/* It is thread-safe, and may not be moved. */
typedef struct nt_recycler {
    nt_allocator allocator; /* the one to use */
    const nt_allocator *source;
    nt_recycled_block blocks[NT_RECYCLED_BLOCKS];
} nt_recycler;

void nt_recycler_init(nt_recycler *recycler, const nt_allocator *source);

/* Nothing may still be lent. */
void nt_recycler_destroy(nt_recycler *recycler);

#endif
