#include "runtime/fallback.h"

#include "backend/open.h"
#include "base/text.h"
#include "runtime/bisect.h"
#include "runtime/frame.h"
#include "runtime/shaping.h"

enum {
    MOST_FINDINGS_TOLD = 8
};

bool nt_cache_mode_is(const nt_env *env, const char *mode)
{
    return strcmp(env->settings.text[NT_OPTION_CACHE_MODE], mode) == 0;
}

/* A server that only loads programs could never find its way to a changed cut. */
const char *nt_strictness(const nt_env *env)
{
    if (env->settings.number[NT_OPTION_STRICT])
        return "strict_compile is set";
    if (nt_cache_mode_is(env, "build"))
        return "program_cache_mode is build";
    return nt_cache_mode_is(env, "load_only") ? "program_cache_mode is load_only" : NULL;
}

bool nt_is_backends_fault(nt_status status, size_t mark)
{
    return status != NT_ERR_CANCELLED && (status != NT_ERR_MEMORY || nt_failed_allocations() == mark);
}

nt_failure nt_failure_now(nt_status status)
{
    nt_failure failure = { .status = status };
    nt_text_buffer buffer = nt_text_begin(failure.message, sizeof failure.message);
    nt_text_append(&buffer, "%s", nt_last_error());
    return failure;
}

nt_status nt_fallback_take(const nt_fallback *fallback, nt_status status, nt_failure *failure)
{
    if (!nt_is_backends_fault(status, fallback->failed_allocations))
        return status;
    *failure = nt_failure_now(status);
    return NT_OK;
}

nt_status nt_fallback_record(nt_fallback *fallback, const nt_backend *backend, nt_backend_record **record)
{
    for (size_t i = 0; i < fallback->records.count; i++) {
        *record = fallback->records.items[i];
        if ((*record)->backend == backend)
            return NT_OK;
    }
    nt_arena *arena = fallback->amendments->arena;
    *record = nt_arena_copy(arena, &(nt_backend_record){ .backend = backend }, 1, sizeof **record);
    return *record ? nt_list_push(arena, &fallback->records, *record) : NT_ERR_MEMORY;
}

NT_PRINTF(2, 3) static nt_status warn(const nt_fallback *fallback, const char *format, ...)
{
    char text[NT_MESSAGE_SIZE];
    nt_text_buffer buffer = nt_text_begin(text, sizeof text);
    va_list arguments;
    va_start(arguments, format);
    nt_text_append_list(&buffer, format, arguments);
    va_end(arguments);
    nt_log(fallback->env->ctx, NT_LOG_WARNING, "%s", text);
    nt_amendments *amendments = fallback->amendments;
    const char *kept = nt_arena_strdup(amendments->arena, text);
    return kept ? nt_list_push(amendments->arena, &amendments->warnings, kept) : NT_ERR_MEMORY;
}

static nt_status evict_all(nt_fallback *fallback, const nt_list *vertices, const char *reason)
{
    if (!reason)
        return NT_ERR_MEMORY;
    fallback->needs_recut = true;
    for (size_t i = 0; i < vertices->count; i++) {
        nt_amendment *amendment = NULL;
        const nt_net_op *op = ((const nt_vertex *)vertices->items[i])->op;
        NT_TRY(nt_amend(fallback->amendments, op, &amendment));
        if (amendment->eviction) /* the last recut didn't reach it, and nor would the next */
            return nt_fail(NT_ERR_BACKEND, "%s can't be moved, and %s", nt_net_op_label(op).text, reason);
        amendment->eviction = reason;
        amendment->starts_partition = false;
    }
    return NT_OK;
}

static nt_status tell(nt_fallback *fallback, const nt_list *unit, const char *finding, const char *remedy,
                      const nt_failure *failure)
{
    const char *group = unit->count > 1 ? "the group of " : "";
    nt_op_label label = nt_net_op_label(((const nt_vertex *)unit->items[0])->op);
    const char *strictness = nt_strictness(fallback->env);
    if (strictness)
        return nt_fail(failure->status, "%s, and %s%s %s: %s", strictness, group, label.text, finding,
                       failure->message);
    if (++fallback->n_findings > MOST_FINDINGS_TOLD)
        return NT_OK;
    return warn(fallback, "%s%s %s, so it %s: %s", group, label.text, finding, remedy, failure->message);
}

nt_status nt_fallback_evict(nt_fallback *fallback, nt_backend_record *record, const nt_list *unit,
                            const nt_failure *failure)
{
    record->n_culprits++;
    NT_TRY(tell(fallback, unit, "doesn't compile", "leaves its backend", failure));
    return evict_all(fallback, unit,
                     nt_arena_printf(fallback->amendments->arena, "%s doesn't compile: %s",
                                     unit->count > 1 ? "its group" : "it", failure->message));
}

nt_status nt_fallback_split(nt_fallback *fallback, nt_backend_record *record, const nt_list *unit,
                            const nt_failure *failure)
{
    nt_amendment *amendment = NULL;
    NT_TRY(nt_amend(fallback->amendments, ((const nt_vertex *)unit->items[0])->op, &amendment));
    if (amendment->starts_partition) /* that didn't help, and each round must get further */
        return nt_fallback_evict(fallback, record, unit, failure);
    amendment->starts_partition = true;
    fallback->needs_recut = true;
    return tell(fallback, unit, "compiles alone but not with the ops before it", "starts a new partition",
                failure);
}

nt_status nt_fallback_give_up(nt_fallback *fallback, nt_backend_record *record, const nt_list *vertices,
                              const nt_failure *failure)
{
    if (!record->is_given_up)
        NT_TRY(warn(fallback, "backend '%s' has compiled no op that was tried, so the rest leave it too: %s",
                    record->backend->vtable.name, failure->message));
    record->is_given_up = true;
    return evict_all(fallback, vertices,
                     nt_arena_printf(fallback->amendments->arena,
                                     "no op that was tried on its backend compiles: %s", failure->message));
}

static bool is_required(const nt_env *env, const nt_backend *backend)
{
    const char *name = backend->vtable.name;
    nt_span item;
    for (const char *cursor = nt_first_item(env->settings.text[NT_OPTION_REQUIRED_BACKENDS]);
         nt_next_item(&cursor, &item);) {
        if (item.size == strlen(name) && memcmp(item.start, name, item.size) == 0)
            return true;
    }
    return false;
}

static nt_status start(nt_fallback *fallback, nt_backend_record *record)
{
    const nt_env *env = fallback->env;
    const char *name = record->backend->vtable.name;
    if (record->start_failure || nt_cache_mode_is(env, "build"))
        return NT_OK;
    nt_status status = nt_backend_open(env, record->backend);
    if (status == NT_OK || !nt_is_backends_fault(status, fallback->failed_allocations))
        return status;
    if (is_required(env, record->backend))
        return nt_error_wrap(status, "backend '%s' is required, but fails to start", name);
    if (nt_strictness(env))
        return nt_error_wrap(status, "%s, and backend '%s' fails to start", nt_strictness(env), name);
    nt_failure failure = nt_failure_now(status);
    record->start_failure =
        nt_arena_printf(fallback->amendments->arena, "its backend fails to start: %s", failure.message);
    if (!record->start_failure)
        return NT_ERR_MEMORY;
    return warn(fallback, "backend '%s' fails to start, so all of its ops leave it: %s", name,
                failure.message);
}

/* So that a `prepare` that fails does so while the cut can still change. The plan serves the runs. */
static nt_status plan_if_fixed(nt_schedule *schedule, nt_segment *segment)
{
    const nt_view *const *inputs = NULL;
    NT_TRY(nt_find_fixed_inputs(&schedule->arena, &segment->region, segment->program, &inputs));
    if (!inputs)
        return NT_OK;
    nt_frame frame = { 0 };
    nt_arena_init(&frame.arena, &schedule->arena.allocator);
    nt_cache_entry *entry = NULL;
    nt_status status = nt_segment_find_plan(schedule, segment, &frame, inputs, &entry);
    if (status == NT_OK)
        nt_cache_put_back(&segment->cache, entry);
    nt_free(&frame.arena.allocator, frame.key.data);
    return status;
}

nt_status nt_fallback_compile(nt_fallback *fallback, nt_schedule *schedule, nt_segment *segment)
{
    nt_backend_record *record = NULL;
    NT_TRY(nt_fallback_record(fallback, segment->backend, &record));
    NT_TRY(start(fallback, record));
    if (record->start_failure)
        return evict_all(fallback, &segment->region.vertices, record->start_failure);

    nt_status status = nt_segment_compile(schedule, segment);
    if (status == NT_OK)
        status = plan_if_fixed(schedule, segment);
    if (status == NT_OK) {
        record->has_compiled |= !nt_program_is_outline(segment->program);
        record->is_in_use = true;
        return NT_OK;
    }
    nt_program_release(segment->program);
    segment->program = NULL;
    return nt_bisect(fallback, segment, status);
}

void nt_fallback_begin_round(nt_fallback *fallback)
{
    fallback->needs_recut = false;
    for (size_t i = 0; i < fallback->records.count; i++)
        ((nt_backend_record *)fallback->records.items[i])->is_in_use = false;
}

nt_status nt_fallback_finish(nt_fallback *fallback)
{
    if (fallback->n_findings > MOST_FINDINGS_TOLD)
        NT_TRY(warn(fallback, "compiles failed at %zu more ops; the predictor's report has the final cut",
                    fallback->n_findings - MOST_FINDINGS_TOLD));
    for (size_t i = 0; i < fallback->records.count; i++) {
        const nt_backend_record *record = fallback->records.items[i];
        if (!record->is_in_use && !record->start_failure)
            NT_TRY(warn(fallback, "backend '%s' is left with no op to run", record->backend->vtable.name));
    }
    return NT_OK;
}
