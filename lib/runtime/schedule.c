#include "runtime/schedule.h"

#include "backend/device.h"
#include "backend/offer.h"
#include "backend/open.h"
#include "base/progress.h"
#include "runtime/fallback.h"
#include "runtime/frame.h"
#include "runtime/shaping.h"

/* Past this, each op that is lowered at run time gets a schedule to itself, which ends the nesting. */
enum {
    MAX_DEPTH = 4
};

static bool reads_untyped_value(const nt_lowered *lowered, const nt_vertex *vertex)
{
    for (size_t i = 0; i < vertex->n_reads; i++) {
        if (vertex->reads[i] && !nt_type_is_known(&nt_edge_value(lowered, vertex->reads[i])->type))
            return true;
    }
    return false;
}

static nt_status classify_host_op(const nt_schedule *s, const nt_lowered_op *op, nt_segment_kind *kind)
{
    *kind = op->control ? NT_SEGMENT_CONTROL : NT_SEGMENT_COMPILED;
    if (op->is_interpreted)
        *kind = NT_SEGMENT_INTERPRETED;
    if (op->state == NT_OP_LOWERED || op->control)
        return NT_OK;
    if ((s->has_all_sizes && !op->needed_data) || op->state == NT_OP_FOREIGN)
        return nt_fail(NT_ERR_UNSUPPORTED, "no backend runs it: %s",
                       op->unsupported ? op->unsupported : op->host_only);
    bool ranks_may_do = s->depth < MAX_DEPTH && reads_untyped_value(s->lowered, op->vertex);
    *kind = ranks_may_do ? NT_SEGMENT_NEEDS_RANKS : NT_SEGMENT_NEEDS_SIZES;
    return NT_OK;
}

/* The cut may come from a file, or from other weights, so its backend is asked again. */
static nt_status classify(const nt_schedule *s, const nt_vertex *vertex, nt_segment *wanted)
{
    const nt_net_op *cut = vertex->op->detail->cut;
    *wanted = (nt_segment){ .backend = s->host_backend, .region.lowered = s->lowered };
    const nt_lowered_op *op = &s->lowered->ops[vertex->index];
    if (!cut) {
        /* The host may prefer a composite's expansion. If it refuses that too, it still runs the op whole. */
        nt_status asked = nt_can_expand_op(s->lowered, op)
                              ? nt_offer_op(s->env, s->host_backend, s->lowered, vertex)
                              : NT_OK;
        return asked == NT_OK || asked == NT_ERR_UNSUPPORTED ? classify_host_op(s, op, &wanted->kind) : asked;
    }
    NT_TRY(nt_backend_find(s->env->ctx, cut->backend, &wanted->backend));
    wanted->device = nt_backend_has_device(wanted->backend) ? wanted->backend : NULL;
    nt_status status =
        s->is_claimed[vertex->index] ? NT_OK : nt_offer_op(s->env, wanted->backend, s->lowered, vertex);
    if (status == NT_ERR_UNSUPPORTED)
        nt_error_prefix("it can't stay in its partition, so transform the net again");
    return status;
}

/* A plan is made before its segment runs, so an op that is shaped by data must start one. It ends it too, so
 * that the plans of the ops that follow depend only on shapes. */
static bool may_extend(const nt_schedule *s, const nt_segment *last, const nt_vertex *vertex,
                       nt_segment_kind kind)
{
    const nt_vertex *first = last->region.vertices.items[0];
    return last->kind == kind && (kind == NT_SEGMENT_COMPILED || kind == NT_SEGMENT_NEEDS_RANKS) &&
           first->op->detail->cut == vertex->op->detail->cut &&
           !s->lowered->ops[first->index].is_shaped_by_data &&
           !s->lowered->ops[vertex->index].is_shaped_by_data;
}

static void destroy_plan(void *plan)
{
    nt_plan_release(plan);
}

static void destroy_inner(void *schedule)
{
    nt_schedule_destroy(schedule);
}

static nt_status add_to_segment(nt_schedule *s, const nt_vertex *vertex)
{
    nt_segment wanted;
    nt_status status = classify(s, vertex, &wanted);
    if (status != NT_OK)
        return nt_error_wrap(status, "%s", nt_net_op_label(vertex->op).text);

    nt_segment *segment = s->segments.count > 0 ? s->segments.items[s->segments.count - 1] : NULL;
    if (!segment || !may_extend(s, segment, vertex, wanted.kind)) {
        segment = nt_arena_copy(&s->arena, &wanted, 1, sizeof wanted);
        if (!segment)
            return NT_ERR_MEMORY;
        nt_cache_init(&segment->cache, &s->arena.allocator,
                      (size_t)s->env->settings.number[NT_OPTION_PLAN_CACHE],
                      wanted.kind == NT_SEGMENT_COMPILED ? destroy_plan : destroy_inner);
        NT_TRY(nt_list_push(&s->arena, &s->segments, segment));
    }
    return nt_list_push(&s->arena, &segment->region.vertices, vertex);
}

nt_status nt_region_find_boundary(nt_grouping *grouping, nt_region *region)
{
    nt_list reads = { 0 };
    NT_TRY(nt_group_boundary(grouping, &region->vertices, &reads, &region->outputs));
    for (size_t i = 0; i < reads.count; i++) {
        if (!nt_edge_value(region->lowered, reads.items[i])->is_constant)
            NT_TRY(nt_list_push(grouping->arena, &region->inputs, reads.items[i]));
    }
    return NT_OK;
}

static nt_status find_boundary(nt_schedule *s, nt_grouping *grouping, nt_region *region)
{
    NT_TRY(nt_region_find_boundary(grouping, region));
    if (region->inputs.count + region->outputs.count > s->most_operands)
        s->most_operands = region->inputs.count + region->outputs.count;
    return NT_OK;
}

static nt_region *region_at(const nt_schedule *s, size_t index)
{
    return &((nt_segment *)s->segments.items[index])->region;
}

/* Bodies, and what is lowered at run time, are part of one step of the net around them. */
static nt_status report(const nt_schedule *s, const char *phase, size_t done, size_t size)
{
    size_t total = s->lowered->flow.n_vertices;
    return s->is_body || s->depth > 0 ? NT_OK : nt_progress_report_batch(phase, done, size, total);
}

static nt_status divide(nt_schedule *s)
{
    const nt_flow *flow = &s->lowered->flow;
    const bool *is_live = nt_find_live_ops(&s->arena, s->lowered);
    if (!is_live)
        return NT_ERR_MEMORY;
    nt_grouping grouping;
    NT_TRY(nt_grouping_init(&s->arena, flow, &grouping));
    NT_TRY(nt_schedule_find_claims(s, is_live));
    for (size_t i = 0; i < flow->n_vertices; i++) {
        if (!is_live[i])
            continue;
        NT_TRY(report(s, "schedule", i, 0));
        NT_TRY(add_to_segment(s, &flow->vertices[i]));
        grouping.group_of[i] = s->segments.count;
    }
    for (size_t i = 0; i < s->claims.count; i++) {
        const nt_claim *claim = s->claims.items[i];
        size_t segment = grouping.group_of[((const nt_vertex *)claim->members.items[0])->index] - 1;
        NT_TRY(nt_list_push(&s->arena, &region_at(s, segment)->claims, claim));
    }
    for (size_t i = 0; i < s->segments.count; i++)
        NT_TRY(find_boundary(s, &grouping, region_at(s, i)));
    return NT_OK;
}

/* A slot is free again after the last segment that reads its value. */
static nt_status assign_slots(nt_schedule *s)
{
    size_t n_edges = s->lowered->flow.edges.count;
    size_t *last_reader = nt_arena_alloc(&s->arena, n_edges, 2 * sizeof(size_t));
    s->homes = nt_arena_alloc(&s->arena, n_edges, sizeof *s->homes);
    if (!last_reader || !s->homes)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < s->segments.count; i++) {
        const nt_list *inputs = &region_at(s, i)->inputs;
        for (size_t k = 0; k < inputs->count; k++)
            last_reader[((const nt_edge *)inputs->items[k])->index] = i;
    }

    size_t *free_slots = last_reader + n_edges;
    size_t n_free = 0;
    for (size_t i = 0; i < s->segments.count; i++) {
        const nt_region *region = region_at(s, i);
        const nt_backend *device = ((const nt_segment *)s->segments.items[i])->device;
        for (size_t k = 0; k < region->outputs.count; k++) {
            const nt_edge *edge = region->outputs.items[k];
            s->homes[edge->index] =
                (nt_home){ n_free > 0 ? free_slots[--n_free] : s->n_slots++, NT_UNKNOWN, device };
        }
        for (size_t k = 0; k < region->inputs.count; k++) {
            const nt_edge *edge = region->inputs.items[k];
            if (edge->writer && !edge->is_output && last_reader[edge->index] == i)
                free_slots[n_free++] = s->homes[edge->index].slot;
        }
    }
    const nt_list *inputs = &s->lowered->inputs;
    for (size_t i = 0; i < inputs->count; i++)
        s->homes[((const nt_edge *)inputs->items[i])->index] = (nt_home){ s->n_slots + i, NT_UNKNOWN, NULL };
    return NT_OK;
}

static void unpin(void *value)
{
    nt_ir_value_unpin(value);
}

/* *view stays NULL unless the edge is a constant. */
static nt_status pin_if_constant(nt_schedule *s, const nt_edge *edge, const nt_view **view)
{
    nt_ir_value *value = nt_edge_value(s->lowered, edge);
    if (!value || !value->is_constant)
        return NT_OK;
    NT_TRY(nt_ir_value_pin(value, view));
    return nt_arena_defer(&s->arena, unpin, value);
}

static nt_status place_outputs(nt_schedule *s)
{
    const nt_list *outputs = &s->lowered->flow.outputs;
    s->constants = nt_arena_alloc(&s->arena, outputs->count, sizeof(nt_view *));
    if (!s->constants)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < outputs->count; i++) {
        const nt_edge *edge = outputs->items[i];
        s->homes[edge->index].output = (int64_t)i;
        NT_TRY(pin_if_constant(s, edge, &s->constants[i]));
    }
    return NT_OK;
}

static nt_status create(nt_schedule start, nt_schedule **schedule);

static nt_status compile_control(nt_schedule *s, nt_segment *segment)
{
    const nt_vertex *vertex = segment->region.vertices.items[0];
    const nt_control *control = s->lowered->ops[vertex->index].control;
    if (control->n_registers > s->most_registers)
        s->most_registers = control->n_registers;
    if (nt_control_tensor_count(control) > s->most_variable_tensors)
        s->most_variable_tensors = nt_control_tensor_count(control);

    segment->constants = nt_arena_alloc(&s->arena, vertex->n_reads, sizeof(nt_view *));
    if (!segment->constants)
        return NT_ERR_MEMORY;
    size_t n_used =
        s->lowered->model->format == NT_FORMAT_ONNX ? vertex->op->n_inputs : 1 + control->n_carried;
    for (size_t i = 0; i < n_used; i++)
        NT_TRY(pin_if_constant(s, vertex->reads[i], &segment->constants[i]));
    for (size_t i = 0; i < NT_MAX_BODIES; i++) {
        nt_schedule start = { .env = s->env,
                              .fallback = s->fallback,
                              .lowered = control->bodies[i].lowered,
                              .depth = s->depth,
                              .is_body = true };
        nt_status status = start.lowered ? create(start, &segment->bodies[i]) : NT_OK;
        if (status != NT_OK)
            return nt_error_wrap(status, "%s", nt_net_op_label(vertex->op).text);
    }
    return NT_OK;
}

/* So that no run folds or aligns them again. */
static nt_status pin_reads(nt_schedule *s, const nt_vertex *vertex)
{
    for (size_t i = 0; i < vertex->n_reads; i++)
        NT_TRY(pin_if_constant(s, vertex->reads[i], &(const nt_view *){ 0 }));
    return NT_OK;
}

nt_status nt_segment_compile(nt_schedule *s, nt_segment *segment)
{
    NT_TRY(nt_program_compile(s->env, segment->backend, &segment->region, &segment->program));
    return nt_segment_set_up_shapes(s, segment);
}

static nt_status compile(nt_schedule *s, nt_segment *segment)
{
    if (segment->backend == s->host_backend) /* not in a schedule that will be thrown away */
        return s->fallback && s->fallback->needs_recut ? NT_OK : nt_segment_compile(s, segment);
    if (s->fallback)
        return nt_fallback_compile(s->fallback, s, segment);
    NT_TRY(nt_backend_open(s->env, segment->backend));
    return nt_segment_compile(s, segment);
}

static nt_status build(nt_schedule *s)
{
    s->host_backend = &nt_reference_backend;
    if (!s->env->settings.number[NT_OPTION_REFERENCE])
        NT_TRY(nt_backend_find(s->env->ctx, NT_HOST_BACKEND, &s->host_backend));
    NT_TRY(divide(s));
    NT_TRY(assign_slots(s));
    NT_TRY(place_outputs(s));
    for (size_t i = 0; i < s->segments.count; i++) {
        nt_segment *segment = s->segments.items[i];
        const nt_list *vertices = &segment->region.vertices;
        NT_TRY(report(s, "compile", ((const nt_vertex *)vertices->items[0])->index, vertices->count));
        if (segment->kind == NT_SEGMENT_COMPILED)
            NT_TRY(compile(s, segment));
        if (segment->kind == NT_SEGMENT_CONTROL)
            NT_TRY(compile_control(s, segment));
        if (segment->kind == NT_SEGMENT_INTERPRETED)
            NT_TRY(pin_reads(s, segment->region.vertices.items[0]));
    }
    return NT_OK;
}

static nt_status create(nt_schedule start, nt_schedule **schedule)
{
    const nt_allocator *allocator = &start.env->ctx->allocator;
    *schedule = nt_alloc(allocator, 1, sizeof **schedule);
    if (!*schedule) {
        nt_lowered_destroy(start.is_body ? NULL : start.lowered);
        return NT_ERR_MEMORY;
    }
    **schedule = start;
    (*schedule)->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    nt_arena_init(&(*schedule)->arena, allocator);
    nt_status status = build(*schedule);
    (*schedule)->fallback = NULL;
    if (status != NT_OK) {
        nt_schedule_destroy(*schedule);
        *schedule = NULL;
    }
    return status;
}

nt_status nt_schedule_create(const nt_env *env, nt_fallback *fallback, nt_lowered *lowered,
                             nt_schedule **schedule)
{
    return create((nt_schedule){ .env = env, .fallback = fallback, .lowered = lowered }, schedule);
}

bool nt_segment_needs_data(const nt_segment *segment, size_t input)
{
    if (segment->kind == NT_SEGMENT_COMPILED)
        return nt_program_is_sized_by_data(segment->program, input);
    const nt_region *region = &segment->region;
    const nt_vertex *vertex = region->vertices.items[0];
    uint32_t needed = region->lowered->ops[vertex->index].needed_data;
    for (size_t i = 0; needed != 0; i++, needed >>= 1) {
        if (needed & 1 && vertex->reads[i] == region->inputs.items[input])
            return true;
    }
    return false;
}

/* A hint's holds for an input that was given as a plain tensor. */
static const nt_quantization *quantization_of(const nt_region *region, size_t index, const nt_view *input)
{
    const nt_ir_value *value = nt_edge_value(region->lowered, region->inputs.items[index]);
    return value->type.quantization ? value->type.quantization : input->quantization;
}

static nt_status lower_segment(nt_arena *arena, const nt_segment *segment, const nt_view *const *inputs,
                               nt_lowered **part)
{
    const nt_region *region = &segment->region;
    int64_t unknown[NT_MAX_RANK];
    for (int axis = 0; axis < NT_MAX_RANK; axis++)
        unknown[axis] = NT_UNKNOWN;
    nt_part_input *given = nt_arena_alloc(arena, region->inputs.count, sizeof *given);
    if (!given)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < region->inputs.count; i++) {
        given[i].type =
            (nt_port){ .dtype = inputs[i]->dtype,
                       .rank = inputs[i]->rank,
                       .dims = segment->kind == NT_SEGMENT_NEEDS_SIZES ? inputs[i]->dims : unknown,
                       .quantization = quantization_of(region, i, inputs[i]) };
        given[i].data = nt_segment_needs_data(segment, i) ? inputs[i] : NULL;
    }
    nt_list ops = { 0 };
    for (size_t i = 0; i < region->vertices.count; i++)
        NT_TRY(nt_list_push(arena, &ops, ((const nt_vertex *)region->vertices.items[i])->op));
    return nt_lower_part(region->lowered, &ops, &region->inputs, given, &region->outputs, part);
}

nt_status nt_schedule_create_inner(const nt_schedule *outer, const nt_segment *segment,
                                   const nt_view *const *inputs, nt_schedule **schedule)
{
    nt_schedule start = { .env = outer->env,
                          .depth = outer->depth + 1,
                          .has_all_sizes = segment->kind == NT_SEGMENT_NEEDS_SIZES };
    nt_arena arena;
    nt_arena_init(&arena, &outer->arena.allocator);
    nt_status status = lower_segment(&arena, segment, inputs, &start.lowered);
    nt_arena_clear(&arena);
    return status == NT_OK ? create(start, schedule) : status;
}

void nt_schedule_destroy(nt_schedule *schedule)
{
    if (!schedule)
        return;
    nt_frames_destroy(schedule);
    for (size_t i = 0; i < schedule->segments.count; i++) {
        nt_segment *segment = schedule->segments.items[i];
        nt_cache_destroy(&segment->cache);
        nt_program_release(segment->program);
        for (size_t k = 0; k < NT_MAX_BODIES; k++)
            nt_schedule_destroy(segment->bodies[k]);
    }
    nt_arena_clear(&schedule->arena);
    nt_lowered_destroy(schedule->is_body ? NULL : schedule->lowered);
    pthread_mutex_destroy(&schedule->lock);
    nt_free(&schedule->arena.allocator, schedule);
}
