/* Walking two strided arrays in step, for broadcasts and transposes. */
#ifndef NT_CPU_WALK_H
#define NT_CPU_WALK_H

#include "backends/cpu/program.h"

typedef struct nt_cpu_walk_axis {
    size_t size;
    size_t strides[2];
} nt_cpu_walk_axis;

/* The outermost axis comes first. With none, the walk has one position. */
typedef struct nt_cpu_walk {
    int rank;
    nt_cpu_walk_axis axes[NT_MAX_RANK];
} nt_cpu_walk;

typedef struct nt_cpu_cursor {
    size_t offsets[2];
    size_t index[NT_MAX_RANK];
} nt_cpu_cursor;

/* The axis of a value that is at `position` in its memory, counting from the outermost. */
int nt_cpu_axis_at(nt_cpu_layout layout, int position);

/* The stride of each axis of `sized` when it is broadcast to `rank` axes: 0 where it has one element. */
void nt_cpu_strides(const nt_value *sized, nt_cpu_layout layout, int rank, size_t *strides);

/* Adds an innermost axis, merged into the one before if both arrays allow. */
void nt_cpu_walk_append(nt_cpu_walk *walk, size_t size, size_t first_stride, size_t second_stride);

/* Takes an axis out of the walk, for a kernel to cover. */
nt_cpu_walk_axis nt_cpu_walk_remove(nt_cpu_walk *walk, int axis);

size_t nt_cpu_walk_count(const nt_cpu_walk *walk);
void nt_cpu_cursor_seek(nt_cpu_cursor *cursor, const nt_cpu_walk *walk, size_t position);

static inline void nt_cpu_cursor_advance(nt_cpu_cursor *cursor, const nt_cpu_walk *walk)
{
    for (int i = walk->rank - 1; i >= 0; i--) {
        const nt_cpu_walk_axis *axis = &walk->axes[i];
        cursor->offsets[0] += axis->strides[0];
        cursor->offsets[1] += axis->strides[1];
        if (++cursor->index[i] < axis->size)
            return;
        cursor->index[i] = 0;
        cursor->offsets[0] -= axis->size * axis->strides[0];
        cursor->offsets[1] -= axis->size * axis->strides[1];
    }
}

#endif
