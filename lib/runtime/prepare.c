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

/* The size stays unknown unless it is a constant, or that of an input of the net. */
static int64_t size_from_inputs(const nt_schedule *schedule, const nt_frame *frame, nt_dim dim)
{
    const nt_lowered *lowered = schedule->lowered;
    for (size_t i = 0; !nt_dim_is_constant(dim) && i < lowered->inputs.count; i++) {
        const nt_type *type = &nt_edge_value(lowered, lowered->inputs.items[i])->type;
        for (int axis = 0; frame->inputs[i] && axis < type->rank; axis++) {
            if (nt_dim_equal(type->dims[axis], dim))
                return frame->inputs[i]->dims[axis];
        }
    }
    return nt_dim_is_constant(dim) ? dim.value : NT_UNKNOWN;
}

static nt_status pass_over(nt_arena *arena, const nt_schedule *schedule, const nt_segment *segment,
                           nt_frame *frame)
{
    NT_TRY(check_needs_no_sizes(segment));
    for (size_t i = 0; i < segment->region.outputs.count; i++) {
        const nt_edge *edge = segment->region.outputs.items[i];
        const nt_type *type = &nt_edge_value(schedule->lowered, edge)->type;
        bool is_known = nt_type_is_known(type) && nt_dtype_is_defined(type->dtype);
        int64_t dims[NT_MAX_RANK];
        for (int axis = 0; is_known && axis < type->rank; axis++) {
            dims[axis] = size_from_inputs(schedule, frame, type->dims[axis]);
            is_known = dims[axis] != NT_UNKNOWN;
        }
        if (is_known)
            NT_TRY(keep_shape(arena, (nt_view){ .dtype = type->dtype, .rank = type->rank, .dims = dims },
                              &frame->views[edge->index]));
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
    for (size_t i = 0; status == NT_OK && i < schedule->segments.count; i++) {
        nt_segment *segment = schedule->segments.items[i];
        status = segment->kind == NT_SEGMENT_COMPILED && bind_inputs(segment, frame)
                     ? prepare_segment(&arena, schedule, segment, frame)
                     : pass_over(&arena, schedule, segment, frame);
    }
    for (size_t i = 0; i < lowered->flow.edges.count; i++)
        frame->views[i] = NULL;
    nt_arena_clear(&arena);
    return status;
}
