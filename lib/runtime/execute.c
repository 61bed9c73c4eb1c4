/* Running a schedule, segment by segment. */
#include "backend/profile.h"
#include "ir/held.h"
#include "runtime/padding.h"
#include "runtime/places.h"
#include "runtime/shaping.h"

/* Data past this size is unlikely to come again, so what depends on it is not cached. */
enum {
    LARGEST_KEY_BYTES = 4096,
    LARGEST_TYPE_BYTES = 256
};

/* One segment in one run. */
typedef struct step {
    const nt_schedule *schedule;
    nt_segment *segment;
    const nt_view *const *inputs;
    const nt_view *const *outputs; /* the views of tensors */
    bool is_padded;                /* then the operands are in host memory, whatever the backend */
} step;

/* With a NULL key it only counts. */
static size_t append_to_key(unsigned char *key, size_t size, const void *part, size_t part_size)
{
    if (key && part_size > 0)
        memcpy(key + size, part, part_size);
    return size + part_size;
}

static size_t append_type(unsigned char *key, size_t size, const nt_view *input)
{
    const nt_quantization *q = input->quantization ? input->quantization : &(nt_quantization){ 0 };
    const int64_t type[] = { input->dtype, input->rank, (int64_t)q->count, q->axis };
    size = append_to_key(key, size, type, sizeof type);
    size = append_to_key(key, size, q->scales, q->count * sizeof *q->scales);
    return append_to_key(key, size, q->zero_points, q->count * sizeof *q->zero_points);
}

/* Writes all that the segment's plan or inner schedule depends on, and returns its size. */
static size_t write_key(const step *s, unsigned char *key)
{
    const nt_segment *segment = s->segment;
    size_t size = 0;
    for (size_t i = 0; i < segment->region.inputs.count; i++) {
        const nt_view *input = s->inputs[i];
        if (segment->kind != NT_SEGMENT_COMPILED)
            size = append_type(key, size, input);
        else if (nt_program_is_ragged(segment->program, i))
            continue;
        if (segment->kind != NT_SEGMENT_NEEDS_RANKS)
            size = append_to_key(key, size, input->dims, (size_t)input->rank * sizeof *input->dims);
        if (nt_segment_needs_data(segment, i))
            size = append_to_key(key, size, input->data, nt_dtype_bytes(input->dtype, input->count));
    }
    return size;
}

/* The bytes of such elements are addresses, which say nothing of what is there. */
static bool needs_held_data(const step *s)
{
    for (size_t i = 0; i < s->segment->region.inputs.count; i++) {
        if (nt_dtype_is_held(s->inputs[i]->dtype) && nt_segment_needs_data(s->segment, i))
            return true;
    }
    return false;
}

static nt_status make_item(const void *argument, void **item)
{
    const step *s = argument;
    if (s->segment->kind == NT_SEGMENT_COMPILED) {
        nt_plan *plan = NULL;
        NT_TRY(nt_segment_make_plan(s->schedule, s->segment, s->inputs, &plan));
        *item = plan;
    } else {
        nt_schedule *inner = NULL;
        NT_TRY(nt_schedule_create_inner(s->schedule, s->segment, s->inputs, &inner));
        *item = inner;
    }
    return NT_OK;
}

static nt_status bind_output(const step *s, nt_frame *frame, size_t index, const nt_backend *device)
{
    const nt_region *region = &s->segment->region;
    const nt_edge *edge = region->outputs.items[index];
    nt_tensor *target = NULL;
    NT_TRY(nt_places_target(s->schedule, frame, edge, device, &target));
    frame->operands[region->inputs.count + index] = &target->view;
    frame->views[edge->index] = &target->view;
    return NT_OK;
}

/* For `device`, or with NULL for the host. A device's inputs stay where they lie until its plan is found, but
 * for those whose data the plan depends on. */
static nt_status bind_operands(const step *s, nt_frame *frame, const nt_backend *device)
{
    const nt_region *region = &s->segment->region;
    for (size_t i = 0; i < region->inputs.count; i++) {
        const nt_edge *edge = region->inputs.items[i];
        if (!device || nt_segment_needs_data(s->segment, i))
            NT_TRY(nt_places_fetch(s->schedule, frame, edge));
        frame->operands[i] = frame->views[edge->index];
    }
    for (size_t i = 0; i < region->outputs.count; i++)
        NT_TRY(bind_output(s, frame, i, device));
    return NT_OK;
}

static nt_status run_on_device(const step *s, const nt_plan *plan, nt_frame *frame, const nt_run *run)
{
    const nt_region *region = &s->segment->region;
    for (size_t i = 0; i < region->inputs.count; i++) {
        const nt_edge *edge = region->inputs.items[i];
        nt_port_place place = nt_plan_place_of(plan, i);
        if (place == NT_PORT_ON_DEVICE) {
            NT_TRY(nt_places_send(s->schedule, frame, edge, s->segment->device, &frame->operands[i]));
        } else if (place == NT_PORT_ON_HOST) {
            NT_TRY(nt_places_fetch(s->schedule, frame, edge));
            frame->operands[i] = frame->views[edge->index];
        }
    }
    for (size_t i = 0; i < region->outputs.count; i++) {
        if (nt_plan_place_of(plan, region->inputs.count + i) == NT_PORT_ON_HOST)
            NT_TRY(bind_output(s, frame, i, NULL));
    }
    return nt_plan_run(plan, run, s->inputs, s->outputs, frame->scratch.data);
}

static const char *name_at(const nt_list *edges, size_t index)
{
    return ((const nt_edge *)edges->items[index])->name;
}

static nt_status run_padded_on_device(const step *s, const nt_plan *plan, nt_frame *frame, const nt_run *run)
{
    const nt_backend *device = s->segment->device;
    const nt_region *region = &s->segment->region;
    const nt_view **inputs = NULL;
    NT_TRY(nt_places_padded(s->schedule, frame, device, &inputs));
    const nt_view **outputs = inputs + region->inputs.count;
    for (size_t i = 0; i < region->inputs.count; i++) {
        if (nt_plan_place_of(plan, i) != NT_PORT_ON_DEVICE)
            inputs[i] = s->inputs[i];
        else
            NT_TRY(nt_profile_transfer(run->profile, device, name_at(&region->inputs, i),
                                       (nt_tensor *)inputs[i], s->inputs[i]));
    }
    for (size_t i = 0; i < region->outputs.count; i++) {
        if (nt_plan_place_of(plan, region->inputs.count + i) == NT_PORT_ON_HOST)
            outputs[i] = s->outputs[i];
    }
    NT_TRY(nt_plan_run(plan, run, inputs, outputs, frame->scratch.data));
    for (size_t i = 0; i < region->outputs.count; i++) {
        if (outputs[i] != s->outputs[i])
            NT_TRY(nt_profile_transfer(run->profile, device, name_at(&region->outputs, i),
                                       (nt_tensor *)s->outputs[i], outputs[i]));
    }
    return NT_OK;
}

static nt_status run_plan(const step *s, const nt_plan *plan, nt_frame *frame, const nt_run *run)
{
    NT_TRY(nt_frame_reserve(frame, &frame->scratch, nt_plan_scratch_bytes(plan)));
    nt_run call = *run;
    call.temporaries = &frame->temporaries.allocator;
    if (nt_plan_backend(plan) == s->segment->device) {
        NT_TRY(nt_places_scratch(s->schedule, frame, s->segment->device, nt_plan_scratch_buffer_bytes(plan),
                                 &call.scratch_buffer));
        return s->is_padded ? run_padded_on_device(s, plan, frame, &call)
                            : run_on_device(s, plan, frame, &call);
    }
    if (s->segment->device && !s->is_padded)
        NT_TRY(bind_operands(s, frame, NULL)); /* the host stands in for it */
    return nt_plan_run(plan, &call, s->inputs, s->outputs, frame->scratch.data);
}

static nt_status run_inner(const step *s, nt_schedule *inner, const nt_run *run)
{
    nt_frame *frame = NULL;
    NT_TRY(nt_frame_take(inner, &frame));
    for (size_t i = 0; i < s->segment->region.inputs.count; i++)
        frame->inputs[i] = s->inputs[i];
    for (size_t i = 0; i < s->segment->region.outputs.count; i++)
        frame->outputs[i] = (nt_tensor *)s->outputs[i];
    nt_status status = nt_frame_execute(inner, frame, run);
    nt_frame_put_back(inner, frame);
    return status;
}

static nt_status run_item(const step *s, void *item, nt_frame *frame, const nt_run *run)
{
    return s->segment->kind == NT_SEGMENT_COMPILED ? run_plan(s, item, frame, run) : run_inner(s, item, run);
}

static nt_status run_uncached(const step *s, nt_frame *frame, const nt_run *run)
{
    void *item = NULL;
    NT_TRY(make_item(s, &item));
    nt_status status = run_item(s, item, frame, run);
    s->segment->cache.destroy(item);
    return status;
}

static nt_status find_item(const step *s, nt_frame *frame, size_t key_size, nt_cache_entry **entry)
{
    NT_TRY(nt_frame_reserve(frame, &frame->key, key_size));
    write_key(s, frame->key.data);
    return nt_cache_get(&s->segment->cache, frame->key.data, key_size, make_item, s, entry);
}

nt_status nt_segment_find_plan(const nt_schedule *schedule, nt_segment *segment, nt_frame *frame,
                               const nt_view *const *inputs, nt_cache_entry **entry)
{
    const step s = { schedule, segment, inputs, NULL, false };
    return find_item(&s, frame, write_key(&s, NULL), entry);
}

static nt_status run_step(const step *s, nt_frame *frame, const nt_run *run)
{
    size_t key_size = write_key(s, NULL);
    if (needs_held_data(s) ||
        key_size > LARGEST_KEY_BYTES + s->segment->region.inputs.count * LARGEST_TYPE_BYTES)
        return run_uncached(s, frame, run);
    nt_cache_entry *entry = NULL;
    NT_TRY(find_item(s, frame, key_size, &entry));
    nt_status status = run_item(s, entry->item, frame, run);
    nt_cache_put_back(&s->segment->cache, entry);
    return status;
}

static nt_status run_padded(const step *s, nt_frame *frame, const nt_run *run)
{
    const nt_region *region = &s->segment->region;
    const nt_view **inputs = frame->padded_views;
    const nt_view **outputs = inputs + region->inputs.count;
    int64_t dims[NT_MAX_RANK];
    if (s->segment->device)
        NT_TRY(bind_operands(s, frame, NULL)); /* rows are added and cut off in host memory */
    for (size_t i = 0; i < region->inputs.count; i++) {
        bool grows = nt_padded_dims(s->segment->padding, s->inputs, i, dims);
        if (grows)
            NT_TRY(nt_copy_resized(frame->padded[i], s->inputs[i], dims));
        inputs[i] = grows ? &frame->padded[i]->view : s->inputs[i];
    }
    for (size_t i = 0; i < region->outputs.count; i++)
        outputs[i] = &frame->padded[region->inputs.count + i]->view;
    NT_TRY(run_step(&(step){ s->schedule, s->segment, inputs, outputs, true }, frame, run));
    for (size_t i = 0; i < region->outputs.count; i++) {
        memcpy(dims, outputs[i]->dims, (size_t)outputs[i]->rank * sizeof *dims);
        nt_trim_dims(s->segment->padding, s->inputs, i, dims);
        nt_status status = nt_copy_resized((nt_tensor *)s->outputs[i], outputs[i], dims);
        if (status != NT_OK)
            return nt_error_wrap(status, "output '%s'", name_at(&region->outputs, i));
    }
    return NT_OK;
}

static nt_status fail_unwritten(const nt_edge *edge)
{
    return nt_fail(NT_ERR_DATA, "'%s' has no value, as the branch or loop that writes it did not run",
                   edge->name);
}

static nt_status run_interpreted(const step *s, const nt_frame *frame, const nt_run *run)
{
    if (!run->profile)
        return nt_run_interpreted(s->segment, frame, s->inputs, s->outputs);
    nt_open_span span = nt_profile_begin_interpreted(run->profile, &s->segment->region);
    nt_status status = nt_run_interpreted(s->segment, frame, s->inputs, s->outputs);
    nt_profile_end(run->profile, &span);
    return status;
}

static nt_status run_segment(const nt_schedule *schedule, nt_segment *segment, nt_frame *frame,
                             const nt_run *run)
{
    const step s = { schedule, segment, frame->operands, frame->operands + segment->region.inputs.count,
                     false };
    NT_TRY(bind_operands(&s, frame, segment->device));
    if (segment->kind == NT_SEGMENT_CONTROL)
        return nt_run_control(segment, frame, s.outputs, run);
    for (size_t i = 0; i < segment->region.inputs.count; i++) {
        if (!s.inputs[i])
            return fail_unwritten(segment->region.inputs.items[i]);
    }
    if (segment->kind == NT_SEGMENT_INTERPRETED)
        return run_interpreted(&s, frame, run);
    return nt_needs_padding(segment->padding, s.inputs) ? run_padded(&s, frame, run)
                                                        : run_step(&s, frame, run);
}

static nt_status run_profiled(const nt_schedule *schedule, nt_segment *segment, nt_frame *frame,
                              const nt_run *run)
{
    const nt_vertex *first = segment->region.vertices.items[0];
    nt_profile_kind kind = first->op->detail->cut ? NT_PROFILE_PARTITION : NT_PROFILE_HOST;
    if (segment->kind == NT_SEGMENT_CONTROL)
        kind = NT_PROFILE_CONTROL;
    nt_open_span span = nt_profile_begin_segment(run->profile, kind, segment->backend, &segment->region);
    nt_status status = run_segment(schedule, segment, frame, run);
    nt_profile_end(run->profile, &span);
    return status;
}

/* An output that is an input, a constant or another output is a copy, so that its owner may overwrite it. So
 * is one that was computed in other memory. */
static nt_status copy_unwritten_outputs(const nt_schedule *schedule, nt_frame *frame)
{
    const nt_list *outputs = &schedule->lowered->flow.outputs;
    for (size_t i = 0; i < outputs->count; i++) {
        const nt_edge *edge = outputs->items[i];
        const nt_view *view = schedule->constants[i] ? schedule->constants[i] : frame->views[edge->index];
        if (!view && schedule->is_body)
            frame->outputs[i] = NULL;
        if (!frame->outputs[i] || view == &frame->outputs[i]->view)
            continue;
        if (!view)
            return fail_unwritten(edge);
        nt_status status = nt_places_deliver(schedule, frame, i);
        if (status != NT_OK)
            return nt_error_wrap(status, "output '%s'", edge->name);
    }
    return NT_OK;
}

nt_status nt_frame_execute(const nt_schedule *schedule, nt_frame *frame, const nt_run *run)
{
    const nt_list *inputs = &schedule->lowered->inputs;
    frame->profile = run->profile;
    nt_places_reset(schedule, frame);
    for (size_t i = 0; i < inputs->count; i++)
        frame->views[((const nt_edge *)inputs->items[i])->index] = frame->inputs[i];
    for (size_t i = 0; i < schedule->segments.count; i++) {
        NT_TRY(nt_run_check(run));
        nt_segment *segment = schedule->segments.items[i];
        NT_TRY(run->profile ? run_profiled(schedule, segment, frame, run)
                            : run_segment(schedule, segment, frame, run));
    }
    return copy_unwritten_outputs(schedule, frame);
}
