#include "ops/walk.h"

void nt_layout_broadcast(const int64_t *dims, int rank, int space_rank, nt_layout *layout)
{
    layout->offset = 0;
    int64_t stride = 1;
    for (int place = 1; place <= space_rank; place++) {
        int64_t size = place <= rank ? dims[rank - place] : 1;
        layout->strides[space_rank - place] = size == 1 ? 0 : stride;
        stride *= size;
    }
}

static bool continues_last_axis(const nt_walk *walk, const nt_layout *layouts, int axis, int64_t size)
{
    for (size_t k = 0; walk->rank > 0 && k < walk->n_operands; k++) {
        if (walk->strides[walk->rank - 1][k] != layouts[k].strides[axis] * size)
            return false;
    }
    return walk->rank > 0;
}

void nt_walk_start(nt_walk *walk, const int64_t *dims, int rank, const nt_layout *layouts, size_t n_operands)
{
    walk->n_operands = n_operands;
    walk->rank = 0;
    walk->length = 0;
    for (int axis = 0; axis < rank; axis++) {
        if (dims[axis] == 0)
            return;
        if (dims[axis] == 1)
            continue;
        if (!continues_last_axis(walk, layouts, axis, dims[axis])) {
            walk->index[walk->rank] = 0;
            walk->dims[walk->rank++] = 1;
        }
        walk->dims[walk->rank - 1] *= dims[axis];
        for (size_t k = 0; k < n_operands; k++)
            walk->strides[walk->rank - 1][k] = layouts[k].strides[axis];
    }

    bool is_one_point = walk->rank == 0;
    walk->length = is_one_point ? 1 : (size_t)walk->dims[--walk->rank];
    for (size_t k = 0; k < n_operands; k++) {
        walk->start[k] = layouts[k].offset;
        walk->step[k] = is_one_point ? 0 : walk->strides[walk->rank][k];
    }
}

void nt_walk_views(nt_walk *walk, const nt_view *space, const nt_view *const *views, size_t n_views)
{
    nt_layout layouts[NT_WALK_MAX_OPERANDS];
    for (size_t k = 0; k < n_views; k++)
        nt_layout_broadcast(views[k]->dims, views[k]->rank, space->rank, &layouts[k]);
    nt_walk_start(walk, space->dims, space->rank, layouts, n_views);
}

void nt_walk_next(nt_walk *walk)
{
    for (int axis = walk->rank - 1; axis >= 0; axis--) {
        bool wraps = walk->index[axis] + 1 == walk->dims[axis];
        int64_t move = wraps ? -walk->index[axis] : 1;
        walk->index[axis] += move;
        for (size_t k = 0; k < walk->n_operands; k++)
            walk->start[k] += move * walk->strides[axis][k];
        if (!wraps)
            return;
    }
    walk->length = 0;
}

static inline void copy_scattered(char *target, const char *source, const nt_walk *walk, size_t size)
{
    for (size_t i = 0; i < walk->length; i++)
        memcpy(target + i * size, source + nt_walk_at(walk, 0, i) * size, size);
}

void nt_copy_strided(const nt_view *target, const nt_view *source, const int64_t *dims, int rank,
                     const nt_layout *layout)
{
    size_t size = nt_view_element_size(target);
    char *to = target->data;
    const char *from = source->data;
    nt_walk walk;
    for (nt_walk_start(&walk, dims, rank, layout, 1); walk.length > 0; nt_walk_next(&walk)) {
        const char *first = from + nt_walk_at(&walk, 0, 0) * size;
        if (walk.step[0] == 1)
            memcpy(to, first, walk.length * size);
        else if (walk.step[0] == 0)
            nt_fill(to, walk.length, first, size);
        else if (size == sizeof(float)) /* a constant size makes each memcpy one move */
            copy_scattered(to, from, &walk, sizeof(float));
        else
            copy_scattered(to, from, &walk, size);
        to += walk.length * size;
    }
}
