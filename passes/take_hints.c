/* Adds what a transform is told about shapes to what the net remembers: the hints, Caffe2's bound shapes
 * scaled to this transform's batch and sequence, and the list of weights. */
#include "ir/bound_shape.h"
#include "ir/free_names.h"
#include "passes/pass.h"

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
    batch = batch > 0 ? batch : nt_implied_batch(model, shapes);
    seq = seq > 0 ? seq : implied_seq(shapes);
    model->max_batch_size = batch > 0 ? batch : old_batch;
    model->max_seq_size = seq > 0 ? seq : old_seq;

    /* A bound that the options gave follows them. One that was given by hand may not divide, and stays. */
    for (size_t i = 0; i < model->hints.bounds.count; i++) {
        nt_bound *bound = model->hints.bounds.items[i];
        int64_t size = bound->bound;
        if (nt_rescale_axis(model, nt_dim_type_of(bound->symbol), old_batch, old_seq, &size) == NT_OK)
            bound->bound = size;
    }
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
        NT_TRY(nt_model_put_bound_shape(rw->model, &rw->arena, bound_shapes.items[i]));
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
