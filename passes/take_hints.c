/* Adds what a transform is told about shapes to what the net remembers: the hints, Caffe2's bound shapes
 * scaled to this transform's batch and sequence, and the list of weights. */
#include <inttypes.h>

#include "base/checked.h"
#include "ir/free_names.h"
#include "passes/pass.h"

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

static nt_status rescale_axis(const nt_model *model, nt_dim_type type, int64_t batch, int64_t seq,
                              int64_t *size)
{
    if (nt_dim_type_follows_batch(type))
        NT_TRY(rescale(size, batch, model->max_batch_size, "max_batch_size"));
    return nt_dim_type_follows_seq(type) ? rescale(size, seq, model->max_seq_size, "max_seq_size") : NT_OK;
}

/* The largest batch that the bound shapes state, or else the smallest size that they call the batch. */
static int64_t implied_batch(const nt_list *shapes)
{
    int64_t smallest = 0;
    for (size_t i = 0; i < shapes->count; i++) {
        const nt_bound_shape *shape = shapes->items[i];
        if (shape->max_batch_size > 0)
            return shape->max_batch_size;
        for (int axis = 0; axis < shape->rank; axis++) {
            bool is_batch = shape->dim_types[axis] == NT_DIM_BATCH && shape->dims[axis] > 0;
            if (is_batch && (smallest == 0 || shape->dims[axis] < smallest))
                smallest = shape->dims[axis];
        }
    }
    return smallest;
}

static int64_t implied_seq(const nt_list *shapes)
{
    for (size_t i = 0; i < shapes->count; i++) {
        const nt_bound_shape *shape = shapes->items[i];
        if (shape->max_seq_size > 0)
            return shape->max_seq_size;
    }
    return 0;
}

/* The options, or where they are not set, what the bound shapes or an earlier transform say. */
static void settle_limits(const nt_rewrite *rw, const nt_list *shapes)
{
    nt_model *model = rw->model;
    int64_t old_batch = model->max_batch_size;
    int64_t old_seq = model->max_seq_size;
    int64_t batch = rw->env.settings.number[NT_OPTION_MAX_BATCH_SIZE];
    int64_t seq = rw->env.settings.number[NT_OPTION_MAX_SEQ_SIZE];
    batch = batch > 0 ? batch : implied_batch(shapes);
    seq = seq > 0 ? seq : implied_seq(shapes);
    model->max_batch_size = batch > 0 ? batch : old_batch;
    model->max_seq_size = seq > 0 ? seq : old_seq;

    /* A bound that the options gave follows them. One that was given by hand may not divide, and stays. */
    for (size_t i = 0; i < model->hints.bounds.count; i++) {
        nt_bound *bound = model->hints.bounds.items[i];
        int64_t size = bound->bound;
        if (rescale_axis(model, nt_dim_type_of(bound->symbol), old_batch, old_seq, &size) == NT_OK)
            bound->bound = size;
    }
}

static nt_status take_axis(nt_rewrite *rw, const nt_bound_shape *shape, int axis, int64_t *dim,
                           const char **symbol)
{
    nt_model *model = rw->model;
    nt_dim_type type = shape->dim_types[axis];
    *dim = type == NT_DIM_CONSTANT ? shape->dims[axis] : NT_UNKNOWN;
    if (type == NT_DIM_CONSTANT || type == NT_DIM_UNKNOWN)
        return NT_OK;
    int64_t bound = shape->dims[axis];
    NT_TRY(rescale_axis(model, type, shape->max_batch_size, shape->max_seq_size, &bound));
    /* The hint strings call every leading axis the batch, that of a list of ids too. */
    if (type == NT_DIM_BATCH && bound != model->max_batch_size)
        type = NT_DIM_BATCH_OF_FEATURE_MAX;
    *symbol = nt_dim_type_symbol(&rw->arena, type, shape->name, axis);
    return *symbol ? nt_hint_set_put_bound(&model->arena, &model->hints, *symbol, bound) : NT_ERR_MEMORY;
}

static nt_status take_bound_shape(nt_rewrite *rw, const nt_bound_shape *shape)
{
    int64_t dims[NT_MAX_RANK];
    const char *symbols[NT_MAX_RANK] = { NULL };
    for (int axis = 0; axis < shape->rank; axis++) {
        nt_status status = take_axis(rw, shape, axis, &dims[axis], &symbols[axis]);
        if (status != NT_OK)
            return nt_error_wrap(status, "axis %d of the shape hint for '%s'", axis, shape->name);
    }
    nt_port hint = { .name = shape->name,
                     .dtype = shape->dtype,
                     .rank = shape->rank,
                     .dims = dims,
                     .dim_names = symbols,
                     .quantization = shape->quantization };
    return nt_hint_set_put_shape(&rw->model->arena, &rw->model->hints, &hint);
}

static nt_status take_given(nt_rewrite *rw)
{
    nt_list bound_shapes = { 0 };
    const nt_hint_set *given = rw->hints ? &rw->hints->set : &(nt_hint_set){ 0 };
    for (size_t i = 0; i < given->shapes.count; i++) {
        const nt_port *hint = given->shapes.items[i];
        const nt_bound_shape *shape = nt_name_map_get(&rw->hints->bound_shapes, hint->name);
        if (shape)
            NT_TRY(nt_list_push(&rw->arena, &bound_shapes, shape));
    }
    settle_limits(rw, &bound_shapes);
    NT_TRY(nt_hint_set_put_all(&rw->model->arena, &rw->model->hints, given));
    for (size_t i = 0; i < bound_shapes.count; i++)
        NT_TRY(take_bound_shape(rw, bound_shapes.items[i]));
    for (size_t i = 0; i < given->bounds.count; i++) {
        const nt_bound *bound = given->bounds.items[i];
        NT_TRY(nt_hint_set_put_bound(&rw->model->arena, &rw->model->hints, bound->symbol, bound->bound));
    }
    return NT_OK;
}

static nt_status list_weights(nt_rewrite *rw, nt_name_map *weights)
{
    nt_span item;
    for (const char *cursor = nt_first_item(rw->env.settings.text[NT_OPTION_WEIGHT_NAMES]);
         nt_next_item(&cursor, &item);) {
        const char *name = nt_arena_strndup(&rw->arena, item.start, item.size);
        if (!name)
            return NT_ERR_MEMORY;
        if (!nt_workspace_has(rw->ws, name))
            return nt_fail(NT_ERR_NOT_FOUND, "weight_names lists '%s', which the workspace lacks", name);
        if (nt_hint_set_shape(&rw->model->hints, name))
            return nt_fail(NT_ERR_ARGUMENT, "weight_names lists '%s', which a shape hint makes an input",
                           name);
        NT_TRY(nt_name_map_put(weights, name, name));
    }
    return NT_OK;
}

nt_status nt_hint_as_stored(nt_workspace *ws, nt_model *model, const char *name)
{
    nt_tensor *stored = nt_workspace_find(ws, name);
    if (!stored)
        return NT_OK;
    const nt_view *view = &stored->view;
    nt_port hint = { .name = name,
                     .dtype = view->dtype,
                     .rank = view->rank,
                     .dims = view->dims,
                     .quantization = view->quantization };
    nt_status status = nt_hint_set_put_shape(&model->arena, &model->hints, &hint);
    nt_tensor_release(stored);
    return status;
}

/* With a list of weights, any other tensor that the net reads from the workspace only shows an input's shape.
 */
static nt_status take_weight_names(nt_rewrite *rw)
{
    if (!*rw->env.settings.text[NT_OPTION_WEIGHT_NAMES])
        return NT_OK;
    nt_name_map weights = { .arena = &rw->arena };
    nt_list reads = { 0 };
    NT_TRY(list_weights(rw, &weights));
    NT_TRY(nt_find_free_names(&rw->arena, rw->model->format, &rw->model->graph, &reads));
    for (size_t i = 0; i < reads.count; i++) {
        const char *name = ((const nt_free_name *)reads.items[i])->name;
        if (!nt_name_map_get(&weights, name) && !nt_hint_set_shape(&rw->model->hints, name))
            NT_TRY(nt_hint_as_stored(rw->ws, rw->model, name));
    }
    return NT_OK;
}

nt_status nt_pass_take_hints(nt_rewrite *rw)
{
    NT_TRY(take_given(rw));
    return take_weight_names(rw);
}
