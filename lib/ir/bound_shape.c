#include "ir/bound_shape.h"

#include <inttypes.h>

#include "base/checked.h"
#include "base/error.h"

/* A size that was measured at `measured`, at `wanted` instead. Either may be 0, for not stated. */
static nt_status rescale(int64_t *size, int64_t measured, int64_t wanted, const char *option)
{
    if (measured <= 0 || wanted <= 0 || measured == wanted)
        return NT_OK;
    if (*size % measured != 0)
        return nt_fail(NT_ERR_SHAPE,
                       "its size %" PRId64 " is no multiple of the %s %" PRId64 " that it was given at",
                       *size, option, measured);
    if (!nt_mul_i64(*size / measured, wanted, size))
        return nt_fail(NT_ERR_SHAPE, "its size overflows at a %s of %" PRId64, option, wanted);
    return NT_OK;
}

nt_status nt_rescale_axis(const nt_model *model, nt_dim_type type, int64_t batch, int64_t seq, int64_t *size)
{
    if (nt_dim_type_follows_batch(type))
        NT_TRY(rescale(size, batch, model->max_batch_size, "max_batch_size"));
    return nt_dim_type_follows_seq(type) ? rescale(size, seq, model->max_seq_size, "max_seq_size") : NT_OK;
}

static bool is_known_as_other(const nt_model *model, const nt_bound_shape *shape, int axis)
{
    const nt_port *hint = nt_hint_set_shape(&model->hints, shape->name);
    return hint && axis < hint->rank && nt_dim_type_of(hint->dim_names[axis]) > NT_DIM_BATCH;
}

int64_t nt_implied_batch(const nt_model *model, const nt_list *shapes)
{
    int64_t smallest = 0;
    for (size_t i = 0; i < shapes->count; i++) {
        const nt_bound_shape *shape = shapes->items[i];
        if (shape->max_batch_size > 0)
            return shape->max_batch_size;
        for (int axis = 0; axis < shape->rank; axis++) {
            bool is_batch = shape->dim_types[axis] == NT_DIM_BATCH && shape->dims[axis] > 0 &&
                            !is_known_as_other(model, shape, axis);
            if (is_batch && (smallest == 0 || shape->dims[axis] < smallest))
                smallest = shape->dims[axis];
        }
    }
    return smallest;
}

static nt_status take_axis(nt_model *model, nt_arena *scratch, const nt_bound_shape *shape, int axis,
                           int64_t *dim, const char **symbol)
{
    nt_dim_type type = shape->dim_types[axis];
    *dim = type == NT_DIM_CONSTANT ? shape->dims[axis] : NT_UNKNOWN;
    if (type == NT_DIM_CONSTANT || type == NT_DIM_UNKNOWN)
        return NT_OK;
    int64_t bound = shape->dims[axis];
    NT_TRY(nt_rescale_axis(model, type, shape->max_batch_size, shape->max_seq_size, &bound));
    /* The hint strings call every leading axis the batch, that of a list of ids too. */
    if (type == NT_DIM_BATCH && bound != model->max_batch_size)
        type = NT_DIM_BATCH_OF_FEATURE_MAX;
    *symbol = nt_dim_type_symbol(scratch, type, shape->name, axis);
    return *symbol ? nt_hint_set_put_bound(&model->arena, &model->hints, *symbol, bound) : NT_ERR_MEMORY;
}

nt_status nt_model_put_bound_shape(nt_model *model, nt_arena *scratch, const nt_bound_shape *shape)
{
    int64_t dims[NT_MAX_RANK];
    const char *symbols[NT_MAX_RANK] = { NULL };
    for (int axis = 0; axis < shape->rank; axis++) {
        nt_status status = take_axis(model, scratch, shape, axis, &dims[axis], &symbols[axis]);
        if (status != NT_OK)
            return nt_error_wrap(status, "axis %d of the shape hint for '%s'", axis, shape->name);
    }
    nt_port hint = { .name = shape->name,
                     .dtype = shape->dtype,
                     .rank = shape->rank,
                     .dims = dims,
                     .dim_names = symbols,
                     .quantization = shape->quantization };
    return nt_hint_set_put_shape(&model->arena, &model->hints, &hint);
}
