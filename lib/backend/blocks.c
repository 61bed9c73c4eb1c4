/* A sweep over the steps: each block takes the smallest gap that fits it among those in use. */
#include "backend/blocks.h"

#include <stdlib.h>

#include "base/checked.h"
#include "base/error.h"
#include "base/memory.h"

typedef struct sweep {
    nt_block **in_use; /* by rising offset */
    size_t n_in_use;
    size_t earliest_last; /* among them */
    size_t gap_bytes;     /* between them */
    size_t total;
} sweep;

static size_t aligned(size_t bytes)
{
    return (bytes + NT_BUFFER_ALIGNMENT - 1) / NT_BUFFER_ALIGNMENT * NT_BUFFER_ALIGNMENT;
}

nt_status nt_reserve_block(size_t *total, size_t bytes, size_t *offset)
{
    size_t end = 0;
    if (!nt_add_size(*total, bytes, &end) || end > PTRDIFF_MAX - NT_BUFFER_ALIGNMENT)
        return nt_fail(NT_ERR_MEMORY, "a run needs more memory than can be addressed");
    *offset = *total;
    *total = aligned(end);
    return NT_OK;
}

static int by_first_step_then_size(const void *left, const void *right)
{
    const nt_block *a = *(nt_block *const *)left;
    const nt_block *b = *(nt_block *const *)right;
    if (a->first != b->first)
        return a->first < b->first ? -1 : 1;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return a < b ? -1 : a > b;
}

/* Where the gap in front of in_use[position] starts. */
static size_t gap_start(const sweep *s, size_t position)
{
    return position > 0 ? s->in_use[position - 1]->offset + aligned(s->in_use[position - 1]->bytes) : 0;
}

static void drop_finished(sweep *s, size_t step)
{
    if (s->earliest_last >= step)
        return;
    size_t count = s->n_in_use;
    s->n_in_use = 0;
    s->earliest_last = SIZE_MAX;
    s->gap_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        nt_block *block = s->in_use[i];
        if (block->last < step)
            continue;
        s->gap_bytes += block->offset - gap_start(s, s->n_in_use);
        s->in_use[s->n_in_use++] = block;
        if (block->last < s->earliest_last)
            s->earliest_last = block->last;
    }
}

/* n_in_use if no gap fits. */
static size_t find_best_gap(const sweep *s, size_t bytes)
{
    size_t best = s->n_in_use;
    size_t best_size = SIZE_MAX;
    for (size_t i = 0; bytes <= s->gap_bytes && i < s->n_in_use && best_size != bytes; i++) {
        size_t size = s->in_use[i]->offset - gap_start(s, i);
        if (size >= bytes && size < best_size) {
            best = i;
            best_size = size;
        }
    }
    return best;
}

static nt_status place(sweep *s, nt_block *block)
{
    block->offset = 0;
    if (block->bytes == 0)
        return NT_OK;
    drop_finished(s, block->first);
    size_t position = find_best_gap(s, block->bytes);
    size_t end = gap_start(s, position);
    NT_TRY(nt_reserve_block(&end, block->bytes, &block->offset));
    if (position < s->n_in_use)
        s->gap_bytes -= end - block->offset;
    memmove((void *)&s->in_use[position + 1], (void *)&s->in_use[position],
            (s->n_in_use++ - position) * sizeof(nt_block *));
    s->in_use[position] = block;
    if (block->last < s->earliest_last)
        s->earliest_last = block->last;
    if (end > s->total)
        s->total = end;
    return NT_OK;
}

nt_status nt_plan_blocks(const nt_allocator *allocator, nt_block *blocks, size_t count, size_t *total_bytes)
{
    nt_block **order = nt_alloc(allocator, count, 2 * sizeof(nt_block *));
    if (!order)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < count; i++)
        order[i] = &blocks[i];
    qsort((void *)order, count, sizeof(nt_block *), by_first_step_then_size);

    sweep s = { .in_use = order + count, .earliest_last = SIZE_MAX };
    nt_status status = NT_OK;
    for (size_t i = 0; i < count && status == NT_OK; i++)
        status = place(&s, order[i]);
    nt_free(allocator, (void *)order);
    *total_bytes = s.total;
    return status;
}
