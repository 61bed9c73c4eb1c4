/* Finding the ops at fault: the shortest head of the net that goes wrong, and then the least of it that does.
 * A slice keeps the partitions of the cut and exports no more than it must, so a fault of fusion survives. */
#include <inttypes.h>
#include <stdlib.h>

#include "backend/registry.h"
#include "verify/verifier.h"

enum {
    MAX_THINNED_OPS = 16,
    POSITION_TEXT_SIZE = 24
};

/* Ops that are known to go wrong, and how. */
typedef struct suspects {
    nt_verifier *v;
    nt_list ops; /* of nt_vertex */
    nt_probe probe;
} suspects;

static const nt_vertex *vertex_at(const nt_list *ops, size_t index)
{
    return ops->items[index];
}

static nt_list stretch_of(nt_list ops, size_t first, size_t end)
{
    return (nt_list){ ops.items + first, end - first };
}

/* A backend may refuse a slice, as when it takes some op only within a group. That is no fault. */
static bool shows_fault(const suspects *s, const nt_probe *probe)
{
    return nt_probe_is_bad(probe) &&
           (probe->status != NT_ERR_UNSUPPORTED || s->probe.status == NT_ERR_UNSUPPORTED);
}

/* Narrows the suspects to `ops` if those go wrong too. */
static nt_status try_ops(suspects *s, nt_list ops, bool needs_same_symptom, bool *is_bad)
{
    nt_probe probe;
    NT_TRY(nt_probe_ops(s->v, &s->v->subject, &ops, NT_SLICE_AS_CUT, &probe));
    *is_bad = shows_fault(s, &probe) && (!needs_same_symptom || probe.status == s->probe.status);
    if (*is_bad) {
        s->ops = ops;
        s->probe = probe;
    }
    return NT_OK;
}

static nt_status find_end(suspects *s)
{
    for (size_t good = 0; good + 1 < s->ops.count;) {
        size_t middle = good + (s->ops.count - good) / 2;
        bool is_bad = false;
        NT_TRY(try_ops(s, stretch_of(s->ops, 0, middle), false, &is_bad));
        good = is_bad ? good : middle;
    }
    return NT_OK;
}

/* Most faults are short, so the length doubles from 1 before it is bisected. */
static nt_status find_start(suspects *s, size_t good)
{
    while (good + 1 < s->ops.count) {
        size_t middle = good + (s->ops.count - good) / 2;
        size_t doubled = good > 0 ? 2 * good : 1;
        size_t length = doubled < middle ? doubled : middle;
        bool is_bad = false;
        NT_TRY(try_ops(s, stretch_of(s->ops, s->ops.count - length, s->ops.count), true, &is_bad));
        good = is_bad ? good : length;
    }
    return NT_OK;
}

static nt_status keep_ancestors_of_last(suspects *s)
{
    nt_arena *arena = &s->v->arena;
    bool *is_needed = nt_arena_alloc(arena, s->v->subject.lowered->flow.n_vertices, sizeof *is_needed);
    if (!is_needed)
        return NT_ERR_MEMORY;
    is_needed[vertex_at(&s->ops, s->ops.count - 1)->index] = true;
    for (size_t i = s->ops.count; i-- > 0;) {
        const nt_vertex *vertex = vertex_at(&s->ops, i);
        for (size_t k = 0; is_needed[vertex->index] && k < vertex->n_reads; k++) {
            if (vertex->reads[k] && vertex->reads[k]->writer)
                is_needed[vertex->reads[k]->writer->index] = true;
        }
    }
    nt_list needed = { 0 };
    for (size_t i = 0; i < s->ops.count; i++) {
        if (is_needed[vertex_at(&s->ops, i)->index])
            NT_TRY(nt_list_push(arena, &needed, s->ops.items[i]));
    }
    return needed.count < s->ops.count ? try_ops(s, needed, true, &(bool){ false }) : NT_OK;
}

static nt_status leave_out(nt_arena *arena, const nt_list *ops, const nt_list *unwanted, nt_list *rest)
{
    nt_list kept = { 0 };
    for (size_t i = 0, next = 0; i < ops->count; i++) {
        if (next < unwanted->count && unwanted->items[next] == ops->items[i])
            next++;
        else
            NT_TRY(nt_list_push(arena, &kept, ops->items[i]));
    }
    *rest = kept;
    return NT_OK;
}

/* Tries a short stretch without each of its inner ops. */
static nt_status thin_out(suspects *s)
{
    for (size_t i = 1; s->ops.count <= MAX_THINNED_OPS && i + 1 < s->ops.count;) {
        nt_list one = stretch_of(s->ops, i, i + 1);
        nt_list rest;
        bool is_bad = false;
        NT_TRY(leave_out(&s->v->arena, &s->ops, &one, &rest));
        NT_TRY(try_ops(s, rest, true, &is_bad));
        i += !is_bad;
    }
    return NT_OK;
}

static nt_status narrow(suspects *s)
{
    NT_TRY(find_end(s));
    bool is_alone = s->ops.count == 1;
    if (!is_alone)
        NT_TRY(try_ops(s, stretch_of(s->ops, s->ops.count - 1, s->ops.count), true, &is_alone));
    if (is_alone)
        return NT_OK;
    NT_TRY(keep_ancestors_of_last(s));
    NT_TRY(find_start(s, 1));
    return thin_out(s);
}

static nt_status goes_wrong(const suspects *s, nt_slice_mode mode, bool *is_bad)
{
    nt_probe probe;
    NT_TRY(nt_probe_ops(s->v, &s->v->subject, &s->ops, mode, &probe));
    *is_bad = shows_fault(s, &probe);
    return NT_OK;
}

/* Lists the ops that are not the host's, unless the host's go wrong without their help. */
static nt_status list_offloaded(const suspects *s, nt_list *offloaded)
{
    for (size_t i = 0; i < s->ops.count; i++) {
        if (strcmp(nt_backend_of_op(vertex_at(&s->ops, i)->op), NT_HOST_BACKEND) != 0)
            NT_TRY(nt_list_push(&s->v->arena, offloaded, s->ops.items[i]));
    }
    bool is_host_bad = false;
    if (offloaded->count > 0 && offloaded->count < s->ops.count)
        NT_TRY(goes_wrong(s, NT_SLICE_ON_HOST, &is_host_bad));
    if (is_host_bad)
        offloaded->count = 0;
    return NT_OK;
}

/* `culprits` are the ops without which the fault is gone. */
static nt_status judge(const suspects *s, nt_fault *fault, nt_list *culprits)
{
    *fault = (nt_fault){ .struct_size = sizeof *fault,
                         .n_ops = s->ops.count,
                         .failure = s->probe.failure,
                         .difference = s->probe.mismatch };
    NT_TRY(nt_describe_ops(s->v, &s->ops, &fault->ops));
    if (s->ops.count > 1) {
        bool is_bad_apart = false;
        NT_TRY(goes_wrong(s, NT_SLICE_APART, &is_bad_apart));
        fault->kind = is_bad_apart ? NT_FAULT_ACCUMULATED : NT_FAULT_FUSED;
    }
    nt_list offloaded = { 0 };
    NT_TRY(list_offloaded(s, &offloaded));
    const char *backend =
        offloaded.count > 0 ? nt_backend_of_op(vertex_at(&offloaded, 0)->op) : NT_HOST_BACKEND;
    *culprits = offloaded.count > 0 ? offloaded : s->ops;
    if (fault->kind == NT_FAULT_FUSED)
        *culprits = stretch_of(*culprits, culprits->count - 1, culprits->count);
    fault->backend = nt_arena_strdup(s->v->kept, backend);
    return fault->backend ? NT_OK : NT_ERR_MEMORY;
}

static nt_status add_fault(suspects *s, nt_list *rest)
{
    nt_verifier *v = s->v;
    nt_list culprits = { 0 };
    nt_fault *fault = nt_arena_alloc(v->kept, 1, sizeof *fault);
    if (!fault)
        return NT_ERR_MEMORY;
    NT_TRY(narrow(s));
    NT_TRY(judge(s, fault, &culprits));
    NT_TRY(nt_list_push(v->kept, &v->faults, fault));
    bool is_on_cpu = strcmp(fault->backend, NT_HOST_BACKEND) == 0;
    v->blames_cpu |= is_on_cpu;
    for (size_t i = 0; !is_on_cpu && i < culprits.count; i++)
        NT_TRY(nt_list_push(&v->arena, &v->blamed, culprits.items[i]));
    if (v->config.reproducer_dir)
        NT_TRY(nt_write_reproducer(v, &s->ops, v->faults.count, fault));
    return leave_out(&v->arena, rest, &culprits, rest);
}

/* Each round goes without the culprits so far, whose results then come from the reference run. */
nt_status nt_find_faults(nt_verifier *v)
{
    nt_list rest = v->subject.ops;
    for (;;) {
        suspects s = { .v = v, .ops = rest };
        NT_TRY(nt_probe_ops(v, &v->subject, &rest, NT_SLICE_AS_CUT, &s.probe));
        bool may_be_refused = rest.count < v->subject.ops.count || !v->result->fails_to_compile;
        if (!nt_probe_is_bad(&s.probe) || (may_be_refused && s.probe.status == NT_ERR_UNSUPPORTED))
            break;
        v->result->has_more_faults = v->faults.count == v->config.max_faults;
        if (v->result->has_more_faults)
            break;
        NT_TRY(add_fault(&s, &rest));
    }
    v->result->faults = (const nt_fault *const *)v->faults.items;
    v->result->n_faults = v->faults.count;
    return NT_OK;
}

static int by_rising_position(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a;
    int64_t second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

nt_status nt_format_positions(nt_verifier *v, const nt_list *ops, const char **text)
{
    int64_t *positions = nt_arena_alloc(&v->arena, ops->count, sizeof *positions);
    char *room = nt_arena_alloc(v->kept, ops->count + 1, POSITION_TEXT_SIZE);
    if (!positions || !room)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < ops->count; i++)
        positions[i] = vertex_at(ops, i)->op->net_pos;
    qsort(positions, ops->count, sizeof *positions, by_rising_position);
    nt_text_buffer buffer = nt_text_begin(room, (ops->count + 1) * POSITION_TEXT_SIZE);
    for (size_t i = 0; i < ops->count; i++) {
        bool follows = i > 0 && positions[i - 1] == positions[i] - 1;
        bool is_followed = i + 1 < ops->count && positions[i] == positions[i + 1] - 1;
        const char *separator = follows ? "-" : ",";
        if (!follows || !is_followed)
            nt_text_append(&buffer, "%s%" PRId64, i > 0 ? separator : "", positions[i]);
    }
    *text = room;
    return NT_OK;
}
