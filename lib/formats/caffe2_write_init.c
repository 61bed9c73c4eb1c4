/* The init net that makes the weights that the workspace now holds. */
#include "formats/caffe2.h"

#include <math.h>

#include "base/checked.h"
#include "base/error.h"
#include "ir/attr.h"

/* How Caffe2 fills a tensor. The narrow types are filled wider and then converted. */
typedef struct fill_recipe {
    nt_dtype dtype;
    bool is_quantized;
    const char *fill;
    nt_attr_kind values;
    const char *conversion;
} fill_recipe;

static const fill_recipe recipes[] = {
    { NT_FLOAT32, false, "GivenTensorFill", NT_ATTR_FLOATS, NULL },
    { NT_FLOAT64, false, "GivenTensorDoubleFill", NT_ATTR_FLOATS, NULL },
    { NT_FLOAT16, false, "GivenTensorFill", NT_ATTR_FLOATS, "FloatToHalf" },
    { NT_INT64, false, "GivenTensorInt64Fill", NT_ATTR_INTS, NULL },
    { NT_UINT64, false, "GivenTensorInt64Fill", NT_ATTR_INTS, NULL }, /* Caffe2 has no uint64 */
    { NT_INT32, false, "GivenTensorIntFill", NT_ATTR_INTS, NULL },
    { NT_INT16, false, "GivenTensorIntFill", NT_ATTR_INTS, "Cast" },
    { NT_UINT16, false, "GivenTensorIntFill", NT_ATTR_INTS, "Cast" },
    { NT_INT8, false, "GivenTensorIntFill", NT_ATTR_INTS, "Cast" },
    { NT_BOOL, false, "GivenTensorBoolFill", NT_ATTR_INTS, NULL },
    { NT_UINT8, false, "GivenTensorIntFill", NT_ATTR_INTS, "Cast" },
    { NT_UINT8, true, "Int8GivenTensorFill", NT_ATTR_STRING, NULL },
    { NT_INT32, true, "Int8GivenIntTensorFill", NT_ATTR_INTS, NULL },
};

typedef struct init_writer {
    nt_writer *w;
    const nt_net_graph *init; /* empty if the net was loaded without one */
    nt_name_map stored;       /* the names that the saved net makes */
    nt_name_map live;         /* those that an op of the loaded net still has to make */
    nt_list fills;            /* of nt_named_tensor: the weights that need a new fill */
    nt_list ops;
} init_writer;

/* A quantized fill if one serves, and otherwise a plain one. */
static const fill_recipe *find_recipe(const nt_view *view)
{
    bool has_one_pair = view->quantization && view->quantization->count == 1;
    const fill_recipe *found = NULL;
    for (size_t i = 0; i < NT_COUNT_OF(recipes); i++) {
        if (recipes[i].dtype == view->dtype && (recipes[i].is_quantized ? has_one_pair : !found))
            found = &recipes[i];
    }
    return found;
}

/* The tensor's own data if that has the type and is aligned. NULL if out of memory. */
static const void *numbers_as(nt_writer *w, const nt_view *view, nt_dtype dtype)
{
    bool serves = view->dtype == dtype && (uintptr_t)view->data % nt_dtype_bytes(dtype, 1) == 0;
    return serves ? view->data : nt_caffe2_convert(w->arena, view, dtype);
}

static nt_status check_doubles_fit(const nt_view *view, const float *floats)
{
    for (size_t i = 0; i < view->count; i++) {
        double exact;
        memcpy(&exact, (const uint8_t *)view->data + i * sizeof exact, sizeof exact);
        if ((double)floats[i] != exact && !isnan(exact))
            return nt_fail(NT_ERR_UNSUPPORTED,
                           "an init net stores float64 as float32, which would round element %zu", i);
    }
    return NT_OK;
}

static nt_status add_values(nt_writer *w, nt_list *args, const nt_view *view, nt_attr_kind kind)
{
    nt_attr values = { .name = "values", .kind = kind, .count = view->count };
    if (kind == NT_ATTR_FLOATS) {
        values.floats = numbers_as(w, view, NT_FLOAT32);
        if (!values.floats)
            return NT_ERR_MEMORY;
        if (view->dtype == NT_FLOAT64)
            NT_TRY(check_doubles_fit(view, values.floats));
    } else if (kind == NT_ATTR_INTS) {
        values.ints = numbers_as(w, view, NT_INT64);
        if (!values.ints)
            return NT_ERR_MEMORY;
    } else {
        values.s = view->data;
    }
    return nt_caffe2_add_arg(w, args, values);
}

/* A name for a weight before its conversion. NULL if out of memory. */
static const char *fresh_name(init_writer *iw, const char *weight)
{
    const char *name = nt_arena_printf(iw->w->arena, "%s_wide", weight);
    while (name && nt_workspace_has(iw->w->ws, name))
        name = nt_arena_printf(iw->w->arena, "%s_", name);
    return name;
}

static nt_status add_fill(init_writer *iw, const nt_named_tensor *weight, const fill_recipe *recipe)
{
    nt_writer *w = iw->w;
    const nt_view *view = &weight->tensor->view;
    nt_list args = { 0 };
    NT_TRY(nt_caffe2_add_arg(w, &args, nt_attr_ints("shape", view->dims, (size_t)view->rank)));
    NT_TRY(add_values(w, &args, view, recipe->values));
    if (recipe->is_quantized) {
        NT_TRY(nt_caffe2_add_arg(w, &args, nt_attr_float("Y_scale", view->quantization->scales[0])));
        NT_TRY(nt_caffe2_add_arg(w, &args, nt_attr_int("Y_zero_point", view->quantization->zero_points[0])));
    }
    if (!recipe->conversion)
        return nt_caffe2_add_simple_op(w, &iw->ops, recipe->fill, NULL, weight->name, args);

    const char *wide = fresh_name(iw, weight->name);
    if (!wide)
        return NT_ERR_MEMORY;
    NT_TRY(nt_caffe2_add_simple_op(w, &iw->ops, recipe->fill, NULL, wide, args));
    nt_list conversion_args = { 0 };
    if (recipe->values == NT_ATTR_INTS)
        NT_TRY(nt_caffe2_add_arg(w, &conversion_args, nt_attr_int("to", nt_caffe2_dtype(view->dtype))));
    return nt_caffe2_add_simple_op(w, &iw->ops, recipe->conversion, wide, weight->name, conversion_args);
}

/* Caffe2 doesn't know this op, so it refuses the init net rather than misread it. */
static nt_status attach_quantization(init_writer *iw, const char *name, const nt_quantization *q)
{
    nt_writer *w = iw->w;
    int64_t *zero_points = nt_arena_alloc(w->arena, q->count, sizeof *zero_points);
    if (!zero_points)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < q->count; i++)
        zero_points[i] = q->zero_points[i];
    nt_list args = { 0 };
    nt_attr scales = { .name = "scales", .kind = NT_ATTR_FLOATS, .count = q->count, .floats = q->scales };
    NT_TRY(nt_caffe2_add_arg(w, &args, scales));
    NT_TRY(nt_caffe2_add_arg(w, &args, nt_attr_ints("zero_points", zero_points, q->count)));
    NT_TRY(nt_caffe2_add_arg(w, &args, nt_attr_int("axis", q->axis)));
    return nt_caffe2_add_simple_op(w, &iw->ops, "AttachQuantization", name, name, args);
}

static nt_status add_weight(init_writer *iw, const nt_named_tensor *weight)
{
    const nt_view *view = &weight->tensor->view;
    const fill_recipe *recipe = find_recipe(view);
    if (!recipe)
        return nt_fail(NT_ERR_UNSUPPORTED, "Caffe2 has no fill for %s", nt_dtype_name(view->dtype));
    NT_TRY(nt_check_fits_int64(view));
    NT_TRY(add_fill(iw, weight, recipe));
    if (view->quantization && !recipe->is_quantized)
        return attach_quantization(iw, weight->name, view->quantization);
    return NT_OK;
}

/* Sorts what the loaded net made into what still holds, what was replaced, and what is gone. */
static nt_status compare_with_workspace(init_writer *iw, bool *is_unchanged)
{
    nt_writer *w = iw->w;
    for (size_t i = 0; i < w->file->placeholders.count; i++) {
        const nt_named_tensor *placeholder = w->file->placeholders.items[i];
        NT_TRY(nt_name_map_put(&iw->live, placeholder->name, placeholder));
    }
    *is_unchanged = true;
    for (size_t i = 0; i < iw->init->initializers.count; i++) {
        const nt_named_tensor *loaded = iw->init->initializers.items[i];
        nt_named_tensor current = { .name = loaded->name };
        NT_TRY(nt_writer_find_tensor(w, current.name, &current.tensor));
        bool holds = nt_is_as_loaded(loaded, current.tensor);
        *is_unchanged &= holds;
        if (holds || current.tensor)
            NT_TRY(nt_name_map_put(&iw->stored, loaded->name, loaded));
        if (holds) {
            NT_TRY(nt_name_map_put(&iw->live, loaded->name, loaded));
        } else if (current.tensor) {
            nt_named_tensor *fill = nt_arena_copy(w->arena, &current, 1, sizeof current);
            NT_TRY(fill ? nt_list_push(w->arena, &iw->fills, fill) : NT_ERR_MEMORY);
        }
    }
    return NT_OK;
}

/* Going backwards: whether the op makes a live name, and if so, what is live before it. */
static nt_status step_back(init_writer *iw, const nt_net_op *op, bool *is_needed)
{
    for (size_t i = 0; i < op->n_outputs; i++)
        *is_needed |= nt_name_map_get(&iw->live, op->outputs[i]) != NULL;
    for (size_t i = 0; *is_needed && i < op->n_outputs; i++)
        NT_TRY(nt_name_map_put(&iw->live, op->outputs[i], NULL));
    for (size_t i = 0; *is_needed && i < op->n_inputs; i++)
        NT_TRY(nt_name_map_put(&iw->live, op->inputs[i], op));
    return NT_OK;
}

static nt_status keep_loaded_ops(init_writer *iw, bool keeps_all)
{
    const nt_list *ops = &iw->init->ops;
    bool *is_needed = nt_arena_alloc(iw->w->arena, ops->count, sizeof *is_needed);
    if (!is_needed)
        return NT_ERR_MEMORY;
    for (size_t i = ops->count; !keeps_all && i > 0; i--)
        NT_TRY(step_back(iw, ops->items[i - 1], &is_needed[i - 1]));
    for (size_t i = 0; i < ops->count; i++) {
        const nt_net_op *op = ops->items[i];
        if (keeps_all || is_needed[i])
            NT_TRY(nt_list_push(iw->w->arena, &iw->ops, op->detail->file));
    }
    return NT_OK;
}

static nt_status drop_lost_outputs(init_writer *iw, NtCaffe2__Net *net)
{
    nt_list outputs = { 0 };
    for (size_t i = 0; i < net->n_external_output; i++) {
        if (nt_name_map_get(&iw->stored, net->external_output[i]))
            NT_TRY(nt_list_push(iw->w->arena, &outputs, net->external_output[i]));
    }
    NT_SET_LIST(net, external_output, outputs);
    return NT_OK;
}

nt_status nt_caffe2_write_init(nt_writer *w, const ProtobufCMessage **message)
{
    static const nt_net_graph no_init = { .name = "init" };
    init_writer iw = { .w = w,
                       .init = w->file->init ? w->file->init : &no_init,
                       .stored = { .arena = w->arena },
                       .live = { .arena = w->arena } };
    bool is_unchanged;
    NT_TRY(compare_with_workspace(&iw, &is_unchanged));
    NT_TRY(keep_loaded_ops(&iw, is_unchanged));
    NT_TRY(nt_writer_new_weights(w, &iw.stored, &iw.fills));
    for (size_t i = 0; i < iw.fills.count; i++) {
        const nt_named_tensor *weight = iw.fills.items[i];
        nt_status status = add_weight(&iw, weight);
        if (status != NT_OK)
            return nt_error_wrap(status, "weight '%s'", weight->name);
    }

    NtCaffe2__Net *net = nt_message_edit(w->arena, &nt_caffe2__net__descriptor, iw.init->file);
    if (!net)
        return NT_ERR_MEMORY;
    net->name =
        (char *)(iw.init->name || iw.ops.count > 0 ? iw.init->name : no_init.name); /* no empty file */
    NT_SET_LIST(net, op, iw.ops);
    *message = &net->base;
    return is_unchanged ? NT_OK : drop_lost_outputs(&iw, net);
}
