#include "backend/profile.h"

#include "backend/device.h"
#include "backend/profile_entry.h"
#include "base/context.h"
#include "base/error.h"
#include "base/name_map.h"

/* What tells an entry from the others. Plans and inner schedules come and go, so none is named here. */
typedef struct identity {
    int64_t parent;
    uint64_t kind;
    uint64_t subject; /* the predictor's number, or the address of the first op */
    uint64_t place;   /* of a step: the index of its first node, or else of its result */
    uint64_t details; /* a hash of names and shapes */
} identity;

typedef struct nt_profile_record {
    nt_profile_entry entry;
    identity identity;
    size_t index;
} record;

struct nt_profile {
    nt_arena arena;
    nt_list records;
    nt_name_map by_identity;
    nt_profile_span *spans;
    size_t n_spans;
    size_t max_spans;

    /* Of the run in progress. */
    atomic_bool is_in_use;
    nt_status failure;         /* after one, nothing more is recorded */
    int64_t open;              /* the innermost entry that has begun */
    const nt_backend *backend; /* of the latest call */
    int64_t step_start_ns;
};

nt_status nt_profile_create(nt_context *ctx, size_t max_spans, nt_profile **profile)
{
    NT_REQUIRE(profile);
    *profile = NULL;
    NT_REQUIRE(ctx);
    nt_profile *made = nt_alloc(&ctx->allocator, 1, sizeof *made);
    if (!made)
        return NT_ERR_MEMORY;
    nt_arena_init(&made->arena, &ctx->allocator);
    made->by_identity.arena = &made->arena;
    made->max_spans = max_spans;
    made->spans = nt_arena_alloc(&made->arena, max_spans, sizeof *made->spans);
    if (!made->spans) {
        nt_profile_release(made);
        return NT_ERR_MEMORY;
    }
    *profile = made;
    return NT_OK;
}

void nt_profile_release(nt_profile *profile)
{
    if (!profile)
        return;
    nt_arena_clear(&profile->arena);
    nt_free(&profile->arena.allocator, profile);
}

size_t nt_profile_entry_count(const nt_profile *profile)
{
    return profile ? profile->records.count : 0;
}

const nt_profile_entry *nt_profile_entry_at(const nt_profile *profile, size_t index)
{
    return index < nt_profile_entry_count(profile) ? &((record *)profile->records.items[index])->entry : NULL;
}

size_t nt_profile_span_count(const nt_profile *profile)
{
    return profile ? profile->n_spans : 0;
}

const nt_profile_span *nt_profile_span_at(const nt_profile *profile, size_t index)
{
    return index < nt_profile_span_count(profile) ? &profile->spans[index] : NULL;
}

/* Finding an entry */

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9E3779B97F4A7C15U + 1;
    return hash ^ hash >> 32;
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = mix(hash, (unsigned char)*text);
    return hash;
}

static uint64_t mix_shape(uint64_t hash, nt_dtype dtype, int rank, const int64_t *dims)
{
    hash = mix(mix(hash, (uint64_t)dtype), (uint64_t)rank);
    for (int axis = 0; axis < rank; axis++)
        hash = mix(hash, (uint64_t)dims[axis]);
    return hash;
}

static uint64_t mix_value(uint64_t hash, const nt_value *value)
{
    return value ? mix_shape(hash, value->dtype, value->rank, value->dims) : hash;
}

static identity identity_of(const nt_profile *profile, nt_profile_kind kind)
{
    return (identity){ .parent = profile->open, .kind = (uint64_t)kind };
}

static record *find(const nt_profile *profile, const identity *wanted)
{
    return nt_name_map_get_bytes(&profile->by_identity, wanted, sizeof *wanted);
}

/* `described` is what came of filling in `entry`. NULL on failure. */
static record *add(nt_profile *profile, const identity *id, const char *backend, const char *kernel,
                   const nt_profile_entry *entry, nt_status described)
{
    nt_arena *arena = &profile->arena;
    record made = { *entry, *id, profile->records.count };
    made.entry.struct_size = sizeof made.entry;
    made.entry.kind = (nt_profile_kind)id->kind;
    made.entry.parent = id->parent;
    made.entry.backend = nt_arena_strdup(arena, backend);
    made.entry.kernel = nt_arena_strdup(arena, kernel);
    record *kept = nt_arena_copy(arena, &made, 1, sizeof made);
    if (described == NT_OK && made.entry.backend && made.entry.kernel && kept &&
        nt_list_push(arena, &profile->records, kept) == NT_OK) {
        if (nt_name_map_put_bytes(&profile->by_identity, &kept->identity, sizeof *id, kept) == NT_OK)
            return kept;
        profile->records.count--;
    }
    profile->failure = NT_ERR_MEMORY;
    return NULL;
}

/* Spans */

static nt_open_span begin_at(nt_profile *profile, record *r, int64_t start_ns)
{
    if (!r || profile->failure != NT_OK)
        return (nt_open_span){ 0 };
    nt_open_span span = { .record = r, .start_ns = start_ns };
    if (profile->n_spans < profile->max_spans) {
        span.kept = &profile->spans[profile->n_spans++];
        *span.kept = (nt_profile_span){ .entry = r->index, .start_ns = start_ns };
    }
    profile->open = (int64_t)r->index;
    return span;
}

static void end_after(nt_profile *profile, const nt_open_span *span, int64_t duration_ns)
{
    if (!span->record)
        return;
    nt_profile_entry *entry = &span->record->entry;
    if (entry->calls++ == 0 || duration_ns < entry->min_ns)
        entry->min_ns = duration_ns;
    entry->total_ns += duration_ns;
    if (span->kept)
        span->kept->duration_ns = duration_ns;
    profile->open = entry->parent;
}

void nt_profile_end(nt_profile *profile, const nt_open_span *span)
{
    end_after(profile, span, nt_now_ns() - span->start_ns);
}

nt_status nt_profile_begin_run(nt_profile *profile, uint64_t predictor, nt_open_span *span)
{
    if (atomic_exchange(&profile->is_in_use, true))
        return nt_fail(NT_ERR_ARGUMENT, "the profile is in use by another run; give each thread its own");
    profile->failure = NT_OK;
    profile->open = NT_UNKNOWN;
    identity id = identity_of(profile, NT_PROFILE_RUN);
    id.subject = predictor;
    record *r = find(profile, &id);
    if (!r)
        r = add(profile, &id, "", "", &(nt_profile_entry){ 0 }, NT_OK);
    *span = begin_at(profile, r, nt_now_ns());
    return NT_OK;
}

nt_status nt_profile_end_run(nt_profile *profile, const nt_open_span *span, nt_status status)
{
    nt_profile_end(profile, span);
    if (status == NT_OK && profile->failure == NT_ERR_MEMORY)
        status = nt_fail(NT_ERR_MEMORY, "out of memory for the profile");
    if (status == NT_OK && profile->failure == NT_ERR_BACKEND)
        status = nt_fail(NT_ERR_BACKEND,
                         "a backend reported a step with no kernel, a negative duration, or a node or value "
                         "that is not in its call's graph");
    profile->is_in_use = false;
    return status;
}

static nt_open_span begin_region(nt_profile *profile, nt_profile_kind kind, const char *backend,
                                 const char *kernel, const nt_region *region)
{
    identity id = identity_of(profile, kind);
    id.subject = (uintptr_t)((const nt_vertex *)region->vertices.items[0])->op;
    id.place = region->vertices.count;
    record *r = find(profile, &id);
    if (!r && profile->failure == NT_OK) {
        nt_profile_entry entry = { 0 };
        nt_status described = nt_entry_describe_region(&profile->arena, region, &entry);
        r = add(profile, &id, backend, kernel, &entry, described);
    }
    return begin_at(profile, r, nt_now_ns());
}

nt_open_span nt_profile_begin_segment(nt_profile *profile, nt_profile_kind kind, const nt_backend *backend,
                                      const nt_region *region)
{
    return begin_region(profile, kind, backend->vtable.name, "", region);
}

nt_open_span nt_profile_begin_interpreted(nt_profile *profile, const nt_region *region)
{
    return begin_region(profile, NT_PROFILE_STEP, nt_reference_backend.vtable.name, NT_REFERENCE_KERNEL,
                        region);
}

nt_status nt_profile_transfer(nt_profile *profile, const nt_backend *device, const char *name, nt_tensor *to,
                              const nt_view *from)
{
    if (!profile)
        return nt_device_transfer(device, to, from);
    identity id = identity_of(profile, nt_view_is_on(from, NULL) ? NT_PROFILE_UPLOAD : NT_PROFILE_DOWNLOAD);
    id.subject = (uintptr_t)device;
    id.details = mix_shape(mix_text(0, name), from->dtype, from->rank, from->dims);
    record *r = find(profile, &id);
    if (!r && profile->failure == NT_OK) {
        nt_profile_entry entry = { 0 };
        nt_status described = nt_entry_describe_transfer(&profile->arena, name, from, &entry);
        r = add(profile, &id, device->vtable.name, "", &entry, described);
    }
    nt_open_span span = begin_at(profile, r, nt_now_ns());
    nt_status status = nt_device_transfer(device, to, from);
    nt_profile_end(profile, &span);
    return status;
}

/* Steps */

void nt_profile_begin_call(nt_profile *profile, const nt_backend *backend)
{
    profile->backend = backend;
    profile->step_start_ns = nt_now_ns();
}

static bool is_sound(const nt_graph *sized, const nt_step *step)
{
    if (!step || step->struct_size < offsetof(nt_step, duration_ns) + sizeof step->duration_ns)
        return false;
    if (!step->kernel || step->duration_ns < 0 || (step->n_nodes > 0 && !step->nodes))
        return false;
    for (size_t i = 0; i < step->n_nodes; i++) {
        if (step->nodes[i] >= sized->n_nodes)
            return false;
    }
    return !step->result || step->result->index < sized->n_values;
}

static identity identify_step(const nt_profile *profile, const nt_graph *sized, const nt_step *step)
{
    identity id = identity_of(profile, NT_PROFILE_STEP);
    const nt_value *result = nt_step_result(sized, step);
    id.details = mix_value(mix(mix_text(0, step->kernel), step->n_nodes), result);
    id.place = result ? result->index : 0;
    if (step->n_nodes > 0) {
        const nt_node *first = sized->nodes[step->nodes[0]];
        id.subject = (uintptr_t)first->source;
        id.place = first->index;
        for (size_t i = 0; i < first->n_inputs; i++)
            id.details = mix_value(id.details, first->inputs[i]);
    }
    return id;
}

void nt_profile_add_step(nt_profile *profile, const nt_graph *sized, const nt_step *step)
{
    int64_t elapsed_ns = nt_now_ns() - profile->step_start_ns;
    if (profile->failure == NT_OK && !is_sound(sized, step))
        profile->failure = NT_ERR_BACKEND;
    if (profile->failure != NT_OK)
        return;

    identity id = identify_step(profile, sized, step);
    record *r = find(profile, &id);
    if (!r) {
        nt_profile_entry entry = { 0 };
        nt_status described = nt_entry_describe_step(&profile->arena, sized, step, &entry);
        r = add(profile, &id, profile->backend->vtable.name, step->kernel, &entry, described);
    }

    /* A device's own figure is kept within the call, so that spans nest whatever its clock says. */
    bool is_given = step->duration_ns > 0;
    int64_t duration_ns = is_given && step->duration_ns < elapsed_ns ? step->duration_ns : elapsed_ns;
    nt_open_span span = begin_at(profile, r, profile->step_start_ns);
    end_after(profile, &span, duration_ns);
    profile->step_start_ns = is_given ? profile->step_start_ns + duration_ns : nt_now_ns();
}
