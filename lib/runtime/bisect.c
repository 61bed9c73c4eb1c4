/* It walks along the partition's units, and looks for the first that makes a compile fail. If that one fails
 * alone too, it is at fault. Otherwise the graph was too large, or two ops clash, so the partition is split
 * there. Either way the search goes on behind it. */
#include "runtime/bisect.h"

#include "backend/claims.h"
#include "base/progress.h"
#include "runtime/shaping.h"

enum {
    /* After so many culprits and no success, a sample of as many ops decides whether the search is worth
       going on with. */
    PATIENCE = 16
};

typedef struct search {
    nt_arena arena;
    nt_fallback *fallback;
    nt_backend_record *record;
    nt_env env; /* with no cache, which the parts would only litter */
    const nt_segment *segment;
    nt_list units; /* of nt_list of nt_vertex */
    nt_grouping grouping;
    size_t n_groups;
    size_t sound_end;   /* the part that is being looked for is known to reach this far */
    nt_failure failure; /* the latest */
} search;

/* The units from `first` up to but not at `end`. */
static nt_status make_part(search *s, size_t first, size_t end, nt_region *part)
{
    const nt_region *whole = &s->segment->region;
    size_t group = ++s->n_groups;
    *part = (nt_region){ .lowered = whole->lowered };
    for (size_t i = first; i < end; i++) {
        const nt_list *unit = s->units.items[i];
        for (size_t k = 0; k < unit->count; k++) {
            s->grouping.group_of[((const nt_vertex *)unit->items[k])->index] = group;
            NT_TRY(nt_list_push(&s->arena, &part->vertices, unit->items[k]));
        }
    }
    for (size_t i = 0; i < whole->claims.count; i++) {
        const nt_claim *claim = whole->claims.items[i];
        if (s->grouping.group_of[((const nt_vertex *)claim->members.items[0])->index] == group)
            NT_TRY(nt_list_push(&s->arena, &part->claims, claim));
    }
    return nt_region_find_boundary(&s->grouping, part);
}

typedef struct trial {
    nt_program *program; /* NULL if the part doesn't compile */
    nt_plan *plan;
} trial;

static void end_trial(void *object)
{
    const trial *t = object;
    if (t->plan)
        nt_plan_release(t->plan);
    nt_program_release(t->program);
}

static nt_status begin_trial(search *s, size_t first, size_t end, trial *t)
{
    nt_region part;
    NT_TRY(nt_progress_report("bisect", first, s->units.count));
    NT_TRY(make_part(s, first, end, &part));
    nt_status status = nt_program_compile(&s->env, s->segment->backend, &part, &t->program);
    const nt_view *const *inputs = NULL;
    if (status == NT_OK)
        status = nt_find_fixed_inputs(&s->arena, &part, t->program, &inputs);
    if (status == NT_OK && inputs)
        status = nt_plan_prepare(t->program, inputs, &t->plan);
    s->record->has_compiled |= status == NT_OK;
    if (status == NT_OK)
        return NT_OK;
    status = nt_fallback_take(s->fallback, status, &s->failure);
    nt_program_release(t->program);
    t->program = NULL;
    return status;
}

static nt_status try_part(search *s, size_t first, size_t end, bool *compiles)
{
    trial t = { 0 };
    NT_TRY(begin_trial(s, first, end, &t));
    *compiles = t.program;
    end_trial(&t);
    return NT_OK;
}

/* A part that stays will use the device's memory, so the parts behind it must be tried with it in place. */
static nt_status hold_part(search *s, size_t first, size_t end)
{
    if (first == end || (!s->segment->device && s->failure.status != NT_ERR_MEMORY))
        return NT_OK;
    trial *t = nt_arena_alloc(&s->arena, 1, sizeof *t);
    NT_TRY(t ? begin_trial(s, first, end, t) : NT_ERR_MEMORY);
    return nt_arena_defer(&s->arena, end_trial, t);
}

/* Finds how far a part that starts at `first` can reach. It doubles before it halves, so the cost depends on
 * the answer and not on the partition's size. */
static nt_status find_reach(search *s, size_t first, size_t *reach)
{
    size_t count = s->units.count;
    size_t good = s->sound_end;
    size_t bad = first == 0 ? count : count + 1; /* the whole is known to fail */
    while (good + 1 < bad) {
        size_t end = good == first ? first + 1 : good + (good - first);
        if (end >= bad)
            end = bad > count ? count : good + (bad - good) / 2;
        bool compiles = false;
        NT_TRY(try_part(s, first, end, &compiles));
        good = compiles ? end : good;
        bad = compiles ? bad : end;
    }
    *reach = good;
    return NT_OK;
}

/* Tries units from `first` on: one of each type of op, and some at even distances. */
static nt_status try_sample(search *s, size_t first)
{
    nt_name_map types = { .arena = &s->arena };
    size_t stride = (s->units.count - first) / PATIENCE + 1;
    for (size_t i = first; i < s->units.count && !s->record->has_compiled; i++) {
        const char *type = ((const nt_vertex *)((const nt_list *)s->units.items[i])->items[0])->op->type;
        if ((s->units.count - 1 - i) % stride != 0 && nt_name_map_get(&types, type))
            continue;
        NT_TRY(nt_name_map_put(&types, type, type));
        NT_TRY(try_part(s, i, i + 1, &(bool){ false }));
    }
    return NT_OK;
}

static nt_status give_up(search *s, size_t first)
{
    nt_region rest;
    NT_TRY(make_part(s, first, s->units.count, &rest));
    return nt_fallback_give_up(s->fallback, s->record, &rest.vertices, &s->failure);
}

/* Deals with the unit that the part from *first can't take in, and sets *first to where the next starts. */
static nt_status settle(search *s, size_t *first, size_t unit)
{
    nt_failure together = s->failure;
    bool compiles_alone = false;
    NT_TRY(hold_part(s, *first, unit));
    if (unit > *first)
        NT_TRY(try_part(s, unit, unit + 1, &compiles_alone));
    *first = compiles_alone ? unit : unit + 1;
    s->sound_end = unit + 1;
    if (compiles_alone)
        return nt_fallback_split(s->fallback, s->record, s->units.items[unit], &together);
    return nt_fallback_evict(s->fallback, s->record, s->units.items[unit], &s->failure);
}

static nt_status walk(search *s)
{
    for (size_t first = 0; first < s->units.count;) {
        if (!s->record->has_compiled && s->record->n_culprits >= PATIENCE) {
            NT_TRY(try_sample(s, first));
            if (!s->record->has_compiled)
                return give_up(s, first);
        }
        size_t reach = first;
        NT_TRY(find_reach(s, first, &reach));
        if (reach == s->units.count)
            break;
        NT_TRY(settle(s, &first, reach));
    }
    return NT_OK;
}

static nt_status bisect(search *s, nt_status status)
{
    const nt_region *whole = &s->segment->region;
    const nt_flow *flow = &whole->lowered->flow;
    NT_TRY(nt_fallback_take(s->fallback, status, &s->failure));
    NT_TRY(nt_fallback_record(s->fallback, s->segment->backend, &s->record));
    NT_TRY(nt_list_units(&s->arena, flow, &whole->claims, &whole->vertices, &s->units));
    const bool *is_live = nt_find_live_ops(&s->arena, whole->lowered);
    NT_TRY(is_live ? nt_grouping_init(&s->arena, flow, &s->grouping) : NT_ERR_MEMORY);
    for (size_t i = 0; i < flow->n_vertices; i++)
        s->grouping.group_of[i] = is_live[i];

    bool is_caches_fault = false;
    if (*s->fallback->env->settings.text[NT_OPTION_CACHE_DIR])
        NT_TRY(try_part(s, 0, s->units.count, &is_caches_fault));
    return is_caches_fault ? nt_fail(status, "%s", s->failure.message) : walk(s);
}

nt_status nt_bisect(nt_fallback *fallback, const nt_segment *segment, nt_status status)
{
    const nt_env *env = fallback->env;
    bool lacks_cache = !*env->settings.text[NT_OPTION_CACHE_DIR] || !segment->backend->vtable.save;
    if (nt_cache_mode_is(env, "load_only") || (nt_cache_mode_is(env, "build") && lacks_cache))
        return status;
    search s = { .fallback = fallback, .env = *env, .segment = segment, .n_groups = 1 };
    s.env.settings.text[NT_OPTION_CACHE_DIR] = "";
    s.env.settings.text[NT_OPTION_CACHE_MODE] = "auto";
    nt_arena_init(&s.arena, &env->ctx->allocator);
    status = bisect(&s, status);
    nt_arena_clear(&s.arena);
    return status;
}
