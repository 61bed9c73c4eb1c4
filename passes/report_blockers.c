/* Ranks the refused op types: each is given to a backend in turn, and the partitions are counted again.
 *
 * That starts from what the backends took, before min_ops and costs. Otherwise the very ops that break a net
 * into partitions too small to keep would seem to be in nobody's way. */
#include <stdlib.h>

#include "eval/work.h"
#include "passes/report.h"
#include "passes/stages.h"

/* A trial is linear in the net, so a large one gets fewer. */
enum {
    MOST_TRIALS = 128,
    FEWEST_TRIALS = 4,
    OPS_IN_ALL_TRIALS = 200000
};

typedef struct candidate {
    nt_blocker best;
    size_t n_refused; /* by the first backend */
} candidate;

typedef struct ranking {
    const nt_rewrite *rw;
    nt_arena scratch;
    nt_name_map by_type;
    nt_list candidates;
    nt_decision *trial; /* with room for any scope */
    size_t n_ops;
    size_t n_partitions;
} ranking;

/* A predictor knows only the cut that it runs. */
static const nt_backend *taker_of(const nt_scope *scope, size_t index)
{
    return scope->takers ? scope->takers[index] : scope->decisions[index].backend;
}

/* Whether the backend of that priority could have had the op, and neither it nor an earlier one took it. */
static bool is_refused(const ranking *r, const nt_scope *scope, size_t index, size_t priority)
{
    const nt_lowered_op *op = &scope->lowered->ops[index];
    return nt_priority_of(r->rw, taker_of(scope, index)) > priority && op->state != NT_OP_FOLDED &&
           !op->host_only && !op->vertex->op->detail->is_pinned;
}

static nt_status note_refusal(ranking *r, const char *type)
{
    candidate *c = nt_name_map_get(&r->by_type, type);
    if (!c) {
        c = nt_arena_copy(&r->scratch, &(candidate){ .best.type = type }, 1, sizeof *c);
        NT_TRY(c ? nt_name_map_put(&r->by_type, type, c) : NT_ERR_MEMORY);
        NT_TRY(nt_list_push(&r->scratch, &r->candidates, c));
    }
    c->n_refused++;
    return NT_OK;
}

static nt_status list_candidates(ranking *r)
{
    for (size_t s = 0; s < r->rw->scopes.count; s++) {
        const nt_scope *scope = r->rw->scopes.items[s];
        r->n_ops += scope->lowered->flow.n_vertices;
        for (size_t i = 0; i < scope->lowered->flow.n_vertices; i++) {
            if (is_refused(r, scope, i, 0))
                NT_TRY(note_refusal(r, scope->lowered->flow.vertices[i].op->type));
        }
    }
    return NT_OK;
}

/* Gives the refused ops of trial->type, if it has one, to the backend, and sets the figures of `trial`. */
static nt_status try_support(const ranking *r, size_t priority, nt_blocker *trial)
{
    for (size_t s = 0; s < r->rw->scopes.count; s++) {
        const nt_scope *scope = r->rw->scopes.items[s];
        const nt_lowered *lowered = scope->lowered;
        for (size_t i = 0; i < lowered->flow.n_vertices; i++) {
            r->trial[i].backend = taker_of(scope, i);
            if (!trial->type || !is_refused(r, scope, i, priority) ||
                strcmp(lowered->flow.vertices[i].op->type, trial->type) != 0)
                continue;
            r->trial[i].backend = r->rw->backends.items[priority];
            trial->flops += nt_work_of_op(lowered, &lowered->ops[i]).flops;
            if (trial->n_ops++ == 0)
                trial->reason = scope->decisions[i].reason;
        }
        size_t count = 0;
        NT_TRY(nt_count_partitions(r->rw, scope, r->trial, &count));
        trial->partitions_left += count;
    }
    trial->partitions_saved = (int64_t)r->n_partitions - (int64_t)trial->partitions_left;
    return NT_OK;
}

static nt_status find_best_backend(const ranking *r, candidate *c, size_t *n_trials)
{
    for (size_t priority = 0; priority < r->rw->backends.count; priority++) {
        const nt_backend *backend = r->rw->backends.items[priority];
        nt_blocker trial = { .struct_size = sizeof trial,
                             .type = c->best.type,
                             .backend = backend->vtable.name };
        NT_TRY(try_support(r, priority, &trial));
        ++*n_trials;
        if (trial.n_ops == 0)
            break;
        if (priority == 0 || trial.partitions_saved > c->best.partitions_saved)
            c->best = trial;
    }
    return NT_OK;
}

static int by_refusals(const void *left, const void *right)
{
    const candidate *a = *(void *const *)left;
    const candidate *b = *(void *const *)right;
    if (a->n_refused != b->n_refused)
        return a->n_refused > b->n_refused ? -1 : 1;
    return strcmp(a->best.type, b->best.type);
}

static int by_saving(const void *left, const void *right)
{
    const nt_blocker *a = left;
    const nt_blocker *b = right;
    if (a->partitions_saved != b->partitions_saved)
        return a->partitions_saved > b->partitions_saved ? -1 : 1;
    if (a->flops != b->flops)
        return a->flops > b->flops ? -1 : 1;
    return strcmp(a->type, b->type);
}

static nt_status add_blocker(nt_report *report, nt_blocker blocker)
{
    NT_TRY(nt_report_keep(report, blocker.type, &blocker.type));
    NT_TRY(nt_report_keep(report, blocker.backend, &blocker.backend));
    NT_TRY(nt_report_keep(report, blocker.reason, &blocker.reason));
    report->blockers[report->n_blockers++] = blocker;
    return NT_OK;
}

static nt_status rank(ranking *r, nt_report *report)
{
    NT_TRY(list_candidates(r));
    if (r->candidates.count == 0)
        return NT_OK;
    qsort((void *)r->candidates.items, r->candidates.count, sizeof(void *), by_refusals);
    r->trial = nt_arena_alloc(&r->scratch, r->n_ops, sizeof *r->trial);
    report->blockers = nt_arena_alloc(&report->arena, r->candidates.count, sizeof *report->blockers);
    if (!r->trial || !report->blockers)
        return NT_ERR_MEMORY;

    nt_blocker as_taken = { 0 };
    NT_TRY(try_support(r, 0, &as_taken));
    r->n_partitions = as_taken.partitions_left;
    size_t n_trials = 0;
    for (size_t i = 0; i < r->candidates.count && n_trials < MOST_TRIALS; i++) {
        if (i >= FEWEST_TRIALS && n_trials * r->n_ops >= OPS_IN_ALL_TRIALS)
            break;
        candidate *c = r->candidates.items[i];
        NT_TRY(find_best_backend(r, c, &n_trials));
        NT_TRY(add_blocker(report, c->best));
    }
    qsort(report->blockers, report->n_blockers, sizeof *report->blockers, by_saving);
    return NT_OK;
}

nt_status nt_report_rank_blockers(nt_report *report, const nt_rewrite *rw)
{
    ranking r = { .rw = rw };
    nt_arena_init(&r.scratch, &rw->arena.allocator);
    r.by_type.arena = &r.scratch;
    nt_status status = rank(&r, report);
    nt_arena_clear(&r.scratch);
    return status;
}
