#include "backends/cpu/steps/walk.h"

int nt_cpu_axis_at(nt_cpu_layout layout, int position)
{
    static const int channels_last[] = { 0, 2, 3, 1 };
    return layout == NT_CPU_CHANNELS_LAST ? channels_last[position] : position;
}

void nt_cpu_strides(const nt_value *sized, nt_cpu_layout layout, int rank, size_t *strides)
{
    int missing_axes = rank - sized->rank;
    for (int axis = 0; axis < missing_axes; axis++)
        strides[axis] = 0;
    size_t stride = 1;
    for (int position = sized->rank - 1; position >= 0; position--) {
        int axis = nt_cpu_axis_at(layout, position);
        strides[missing_axes + axis] = sized->dims[axis] == 1 ? 0 : stride;
        stride *= (size_t)sized->dims[axis];
    }
}

void nt_cpu_walk_append(nt_cpu_walk *walk, size_t size, size_t first_stride, size_t second_stride)
{
    if (size == 1)
        return;
    nt_cpu_walk_axis axis = { size, { first_stride, second_stride } };
    const nt_cpu_walk_axis *before = walk->rank > 0 ? &walk->axes[walk->rank - 1] : NULL;
    if (before && before->strides[0] == size * first_stride && before->strides[1] == size * second_stride) {
        axis.size *= before->size;
        walk->rank--;
    }
    walk->axes[walk->rank++] = axis;
}

nt_cpu_walk_axis nt_cpu_walk_remove(nt_cpu_walk *walk, int axis)
{
    nt_cpu_walk_axis removed = walk->axes[axis];
    walk->rank--;
    for (int i = axis; i < walk->rank; i++)
        walk->axes[i] = walk->axes[i + 1];
    return removed;
}

size_t nt_cpu_walk_count(const nt_cpu_walk *walk)
{
    size_t count = 1;
    for (int i = 0; i < walk->rank; i++)
        count *= walk->axes[i].size;
    return count;
}

void nt_cpu_cursor_seek(nt_cpu_cursor *cursor, const nt_cpu_walk *walk, size_t position)
{
    cursor->offsets[0] = 0;
    cursor->offsets[1] = 0;
    for (int i = walk->rank - 1; i >= 0; i--) {
        const nt_cpu_walk_axis *axis = &walk->axes[i];
        cursor->index[i] = position % axis->size;
        cursor->offsets[0] += cursor->index[i] * axis->strides[0];
        cursor->offsets[1] += cursor->index[i] * axis->strides[1];
        position /= axis->size;
    }
}
