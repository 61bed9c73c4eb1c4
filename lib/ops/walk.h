/* Walking several tensors in step, each with strides of its own: broadcasts, transposes, slices and tiles. */
#ifndef NT_OPS_WALK_H
#define NT_OPS_WALK_H

#include "ops/kernel.h"

enum {
    NT_WALK_MAX_RANK = 2 * NT_MAX_RANK, /* so that every axis can be split in two */
    NT_WALK_MAX_OPERANDS = 4
};

/* Where each point of the walked space lies in a tensor, in elements. */
typedef struct nt_layout {
    int64_t offset;
    int64_t strides[NT_WALK_MAX_RANK];
} nt_layout;

/* A dense tensor of `rank` axes, broadcast to a space of `space_rank`. An axis of size 1 gets stride 0. */
void nt_layout_broadcast(const int64_t *dims, int rank, int space_rank, nt_layout *layout);

/* Visits a space in row-major order, a run of points at a time:
 *
 *     for (nt_walk_start(&walk, ...); walk.length > 0; nt_walk_next(&walk))
 *         for (size_t i = 0; i < walk.length; i++)
 *             use(nt_walk_at(&walk, operand, i));
 */
typedef struct nt_walk {
    size_t length; /* of the current run; 0 when there are no more */
    int64_t start[NT_WALK_MAX_OPERANDS];
    int64_t step[NT_WALK_MAX_OPERANDS];

    /* The axes outside a run, with neighbours merged where every operand allows. */
    size_t n_operands;
    int rank;
    int64_t dims[NT_WALK_MAX_RANK];
    int64_t index[NT_WALK_MAX_RANK];
    int64_t strides[NT_WALK_MAX_RANK][NT_WALK_MAX_OPERANDS];
} nt_walk;

void nt_walk_start(nt_walk *walk, const int64_t *dims, int rank, const nt_layout *layouts, size_t n_operands);

/* Walks the shape of `space`, with each of the views broadcast to it. */
void nt_walk_views(nt_walk *walk, const nt_view *space, const nt_view *const *views, size_t n_views);

void nt_walk_next(nt_walk *walk);

static inline size_t nt_walk_at(const nt_walk *walk, size_t operand, size_t point)
{
    return (size_t)(walk->start[operand] + (int64_t)point * walk->step[operand]);
}

/* Fills `target`, in order, from the points of a space that `layout` places in `source`. */
void nt_copy_strided(const nt_view *target, const nt_view *source, const int64_t *dims, int rank,
                     const nt_layout *layout);

#endif
