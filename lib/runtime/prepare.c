/* It follows a run's path, with views that have shapes and mostly no data. A view is NULL if only a run would
 * tell its shape. */
#include "runtime/prepare.h"

#include "runtime/padding.h"

static nt_status keep_shape(nt_arena *arena, nt_view shape, const nt_view **kept)
{
    NT_TRY(nt_shape_measure(shape.dtype, shape.rank, shape.dims, &shape.count, NULL));
    shape.struct_size = sizeof shape;
    shape.dims = nt_arena_copy(arena, shape.dims, (size_t)shape.rank, sizeof *shape.dims);
    *kept = nt_arena_copy(arena, &shape, 1, sizeof shape);
    return shape.dims && *kept ? NT_OK : NT_ERR_MEMORY;
}

/* A small result that follows from the shapes may decide the shapes of a later segment. */
static nt_status keep_data(nt_arena *arena, nt_ir_value *value, const nt_view **kept)
{
    const nt_view *view = NULL;
    nt_tensor *copy = NULL;
    NT_TRY(nt_ir_value_pin(value, &view));
    nt_status status = nt_tensor_clone(&arena->allocator, view, &copy);
    nt_ir_value_unpin(value);
    NT_TRY(status);
    *kept = &copy->view;
    return nt_arena_keep_tensor(arena, copy);
}

static size_t edge_index(const nt_list *edges, size_t position)
{
    return ((const nt_edge *)edges->items[position])->index;
}

static nt_status keep_results(nt_arena *arena, const nt_segment *segment, const nt_plan *plan,
                              const nt_view *const *unpadded, const nt_view **views)
{
    const nt_subgraph *sized = nt_plan_graph(plan);
    for (size_t i = 0; i < sized->graph.n_outputs; i++) {
        const nt_value *output = sized->graph.outputs[i];
        const nt_edge *edge = segment->region.outputs.items[i];
        const nt_type *type = &nt_edge_value(segment->region.lowered, edge)->type;
        nt_ir_value *value = sized->values.items[output->index];
        int64_t dims[NT_MAX_RANK];
        if (!nt_type_is_known(&value->type) || !nt_type_static_dims(&value->type, dims))
            continue;
        if (!unpadded && value->is_constant && output->count <= NT_MAX_TRACKED && !type->quantization) {
            NT_TRY(keep_data(arena, value, &views[edge->index]));
            continue;
        }
        if (unpadded)
            nt_trim_dims(segment->padding, unpadded, i, dims);
        nt_view shape = { .dtype = type->dtype, .rank = output->rank, .dims = dims };
        NT_TRY(keep_shape(arena, shape, &views[edge->index]));
    }
    return NT_OK;
}

static nt_status prepare_segment(nt_arena *arena, const nt_schedule *schedule, nt_segment *segment,
                                 nt_frame *frame)
{
    const nt_view *const *inputs = frame->operands;
    bool is_padded = nt_needs_padding(segment->padding, inputs);
    for (size_t i = 0; is_padded && i < segment->region.inputs.count; i++) {
        int64_t dims[NT_MAX_RANK];
        nt_padded_dims(segment->padding, inputs, i, dims);
        nt_view shape = { .dtype = inputs[i]->dtype, .rank = inputs[i]->rank, .dims = dims };
        NT_TRY(keep_shape(arena, shape, &frame->padded_views[i]));
    }
    nt_cache_entry *entry = NULL;
    NT_TRY(nt_segment_find_plan(schedule, segment, frame, is_padded ? frame->padded_views : inputs, &entry));
    nt_status status = keep_results(arena, segment, entry->item, is_padded ? inputs : NULL, frame->views);
    nt_cache_put_back(&segment->cache, entry);
    return status;
}

/* Gathers the inputs of a compiled segment, and returns whether they are enough for a plan. */
static bool bind_inputs(const nt_segment *segment, nt_frame *frame)
{
    for (size_t i = 0; i < segment->region.inputs.count; i++) {
        const nt_view *view = frame->views[edge_index(&segment->region.inputs, i)];
        if (!view || (nt_segment_needs_data(segment, i) && !view->data))
            return false;
        frame->operands[i] = view;
    }
    return true;
}

static nt_status check_needs_no_sizes(const nt_segment *segment)
{
    if (segment->program && nt_program_is_outline(segment->program)) {
        const nt_vertex *first = segment->region.vertices.items[0];
        return nt_fail(NT_ERR_UNSUPPORTED,
                       "%s: backend '%s' needs fixed shapes, and only a run tells those of this partition",
                       nt_net_op_label(first->op).text, segment->backend->vtable.name);
    }
    for (size_t i = 0; i < NT_MAX_BODIES; i++) {
        for (size_t k = 0; segment->bodies[i] && k < segment->bodies[i]->segments.count; k++)
            NT_TRY(check_needs_no_sizes(segment->bodies[i]->segments.items[k]));
    }
    return NT_OK;
}

typedef struct given_sizes {
    const nt_lowered *lowered;
    const nt_view *const *inputs;
} given_sizes;

static nt_range narrow_to_given(const void *argument, const char *symbol, nt_range range)
{
    const given_sizes *given = argument;
    for (size_t i = 0; i < given->lowered->inputs.count; i++) {
        const nt_type *type = &nt_edge_value(given->lowered, given->lowered->inputs.items[i])->type;
        for (int axis = 0; given->inputs[i] && axis < type->rank; axis++) {
            const char *name = nt_dim_symbol_name(type->dims[axis]);
            if (name && strcmp(name, symbol) == 0)
                return nt_range_between(given->inputs[i]->dims[axis], given->inputs[i]->dims[axis]);
        }
    }
    return range;
}

/* False unless the sizes of the net's inputs settle each expression. */
static bool evaluate(const given_sizes *given, const nt_dim *dims, size_t count, int64_t *numbers)
{
    for (size_t i = 0; i < count; i++) {
        nt_range range = nt_dim_range_if(dims[i], narrow_to_given, given);
        if (range.least != range.most)
            return false;
        numbers[i] = range.least;
    }
    return true;
}

static nt_status keep_elements(nt_arena *arena, const given_sizes *given, const nt_dim *elements,
                               nt_view *view)
{
    int64_t numbers[NT_MAX_TRACKED];
    if (view->count > NT_MAX_TRACKED || !evaluate(given, elements, view->count, numbers))
        return NT_OK;
    view->data = nt_arena_alloc(arena, view->count, sizeof *numbers);
    for (size_t i = 0; view->data && i < view->count; i++) {
        if (view->dtype == NT_INT32)
            ((int32_t *)view->data)[i] = (int32_t)numbers[i];
        else
            ((int64_t *)view->data)[i] = numbers[i];
    }
    return view->data ? NT_OK : NT_ERR_MEMORY;
}

/* Adds what the symbolic shapes and tracked elements tell of a result, where no plan has told it. */
static nt_status infer_result(nt_arena *arena, const given_sizes *given, const nt_edge *edge,
                              const nt_view **view)
{
    const nt_ir_value *value = nt_edge_value(given->lowered, edge);
    if (!value || !nt_type_is_known(&value->type) || !nt_dtype_is_defined(value->type.dtype))
        return NT_OK;
    const nt_type *type = &value->type;
    int64_t dims[NT_MAX_RANK];
    if (!*view && evaluate(given, type->dims, (size_t)type->rank, dims))
        NT_TRY(keep_shape(arena, (nt_view){ .dtype = type->dtype, .rank = type->rank, .dims = dims }, view));
    if (!*view || (*view)->data || !value->elements)
        return NT_OK;
    return keep_elements(arena, given, value->elements, (nt_view *)*view);
}

static nt_status visit(nt_arena *arena, const nt_schedule *schedule, nt_segment *segment, nt_frame *frame)
{
    if (segment->kind == NT_SEGMENT_COMPILED && bind_inputs(segment, frame))
        NT_TRY(prepare_segment(arena, schedule, segment, frame));
    else
        NT_TRY(check_needs_no_sizes(segment));
    const given_sizes given = { schedule->lowered, frame->inputs };
    for (size_t i = 0; i < segment->region.outputs.count; i++) {
        const nt_edge *edge = segment->region.outputs.items[i];
        NT_TRY(infer_result(arena, &given, edge, &frame->views[edge->index]));
    }
    return NT_OK;
}

nt_status nt_frame_prepare(const nt_schedule *schedule, nt_frame *frame)
{
    const nt_lowered *lowered = schedule->lowered;
    for (size_t i = 0; i < lowered->flow.edges.count; i++)
        frame->views[i] = NULL;
    for (size_t i = 0; i < lowered->inputs.count; i++)
        frame->views[edge_index(&lowered->inputs, i)] = frame->inputs[i];
    nt_arena arena;
    nt_arena_init(&arena, &schedule->arena.allocator);
    nt_status status = NT_OK;
    for (size_t i = 0; status == NT_OK && i < schedule->segments.count; i++)
        status = visit(&arena, schedule, schedule->segments.items[i], frame);
    for (size_t i = 0; i < lowered->flow.edges.count; i++)
        frame->views[i] = NULL;
    nt_arena_clear(&arena);
    return status;
}
