/* Starts with everything offloaded, and gives op types and partitions back while that is faster. What is left
 * must then beat the host alone, clearly and in fresh runs. */
#include "tune_search.h"

#include <stdlib.h>
#include <string.h>

#include "median.h"

enum {
    FIRST_BATCHES = 8 /* partitions are first tried in this many batches, which then halve */
};

/* A step back to the host need only show; staying offloaded must win by a margin, in most rounds. */
static const double step_ratio = 0.99;
static const double step_share = 0.6;
static const double offload_ratio = 0.97;
static const double offload_share = 0.75;

typedef struct candidate {
    void *net;
    bool *is_blocked;
    size_t *partition_of;
    double *times; /* of the last comparison */
} candidate;

typedef struct search {
    const tune_bench *bench;
    tune_result *result;
    candidate best;
    candidate rival;
    bool *is_moved;
    size_t *first_partition_of;
    size_t *batch_of; /* as the ops */
    bool has_failed;
    bool has_improved;
} search;

static size_t count_partitions(const search *s, const size_t *partition_of)
{
    size_t count = 0;
    for (size_t i = 0; i < s->bench->n_ops; i++) {
        if (partition_of[i] != TUNE_ON_HOST && partition_of[i] >= count)
            count = partition_of[i] + 1;
    }
    return count;
}

static void time_once(search *s, const candidate *c, size_t round)
{
    c->times[round] = s->has_failed ? 0 : s->bench->time(s->bench->user, c->net);
    s->has_failed = s->has_failed || c->times[round] < 0;
}

/* They take turns to go first, so that drift favours neither. */
static void time_both(search *s)
{
    for (size_t round = 0; round < s->bench->rounds; round++) {
        time_once(s, round % 2 ? &s->rival : &s->best, round);
        time_once(s, round % 2 ? &s->best : &s->rival, round);
    }
}

/* Whether `a` took under `ratio` of the time of `b` in that share of the rounds. */
static bool wins(const search *s, const candidate *a, const candidate *b, double ratio, double share)
{
    size_t count = 0;
    for (size_t round = 0; round < s->bench->rounds; round++)
        count += a->times[round] < ratio * b->times[round];
    return (double)count >= share * (double)s->bench->rounds;
}

static void release(const search *s, candidate *c)
{
    if (c->net)
        s->bench->release(s->bench->user, c->net);
    c->net = NULL;
}

static tune_trial compare(search *s, tune_move move)
{
    const candidate *on_backend = move == TUNE_RETRY ? &s->rival : &s->best;
    const candidate *on_host = move == TUNE_RETRY ? &s->best : &s->rival;
    tune_trial trial = { .move = move, .is_moved = s->is_moved, .goes_to_host = move == TUNE_RETRY };
    if (!s->rival.net)
        return trial;
    time_both(s);
    trial.is_runnable = true;
    trial.goes_to_host = move == TUNE_RETRY || move == TUNE_EVERYTHING
                             ? !wins(s, on_backend, on_host, offload_ratio, offload_share)
                             : wins(s, on_host, on_backend, step_ratio, step_share);
    trial.backend_ms = sort_for_median(on_backend->times, s->bench->rounds);
    trial.host_ms = sort_for_median(on_host->times, s->bench->rounds);
    s->result->tuned_ms = trial.goes_to_host ? trial.host_ms : trial.backend_ms;
    return trial;
}

/* Tries the best cut with the ops of s->is_moved on the other side. */
static tune_trial try_move(search *s, tune_move move)
{
    const tune_bench *bench = s->bench;
    bool blocks = move != TUNE_RETRY;
    for (size_t i = 0; i < bench->n_ops; i++)
        s->rival.is_blocked[i] = s->is_moved[i] ? blocks : s->best.is_blocked[i];
    s->rival.net = bench->build(bench->user, s->rival.is_blocked, s->rival.partition_of);
    tune_trial trial = compare(s, move);
    if (!s->has_failed)
        bench->note(bench->user, &trial);
    if (trial.goes_to_host == blocks) {
        candidate beaten = s->best;
        s->best = s->rival;
        s->rival = beaten;
        s->has_improved = true;
    }
    release(s, &s->rival);
    return trial;
}

/* Tries each class of ops in turn, unless that would move all that can move: the search began with everything
 * offloaded, and it ends by trying nothing offloaded. */
static void try_classes(search *s, tune_move move, const size_t *class_of, size_t count)
{
    for (size_t number = 0; number < count && !s->has_failed && !s->result->is_cut_short; number++) {
        size_t n_moved = 0;
        size_t n_movable = 0;
        for (size_t i = 0; i < s->bench->n_ops; i++) {
            bool can_move =
                move == TUNE_RETRY ? s->best.is_blocked[i] : s->best.partition_of[i] != TUNE_ON_HOST;
            s->is_moved[i] = can_move && class_of[i] == number;
            n_moved += s->is_moved[i];
            n_movable += can_move;
        }
        if (n_moved == 0 || n_moved == n_movable)
            continue;
        s->result->is_cut_short = !s->bench->has_time_left(s->bench->user);
        if (!s->result->is_cut_short)
            try_move(s, move);
    }
}

static void try_partitions(search *s, tune_move move)
{
    for (size_t n_batches = FIRST_BATCHES;; n_batches *= 2) {
        const size_t *partition_of = move == TUNE_RETRY ? s->first_partition_of : s->best.partition_of;
        size_t count = count_partitions(s, partition_of);
        size_t size = count / n_batches + (count % n_batches > 0 || count == 0);
        for (size_t i = 0; i < s->bench->n_ops; i++)
            s->batch_of[i] = partition_of[i] / size;
        try_classes(s, move, s->batch_of, n_batches);
        if (size == 1 || (move == TUNE_RETRY && s->has_improved))
            return;
    }
}

/* A type that loses in many small partitions may pay in a large one, so what has gone is tried once more. */
static void improve(search *s)
{
    do {
        s->has_improved = false;
        try_classes(s, TUNE_TYPE, s->bench->type_of, s->bench->n_types);
        try_partitions(s, TUNE_PARTITIONS);
    } while (s->has_improved);
    try_partitions(s, TUNE_RETRY);
    if (s->has_improved)
        try_partitions(s, TUNE_PARTITIONS);
}

static void run_search(search *s)
{
    const tune_bench *bench = s->bench;
    tune_result *result = s->result;
    s->best.net = bench->build(bench->user, s->best.is_blocked, s->best.partition_of);
    s->has_failed = !s->best.net;
    for (size_t round = 0; round < bench->rounds; round++)
        time_once(s, &s->best, round);
    result->offloaded_ms = sort_for_median(s->best.times, bench->rounds);
    result->tuned_ms = result->offloaded_ms;
    result->host_ms = result->offloaded_ms;
    if (s->has_failed || count_partitions(s, s->best.partition_of) == 0)
        return;

    memcpy(s->first_partition_of, s->best.partition_of, bench->n_ops * sizeof(size_t));
    improve(s);
    if (s->has_failed)
        return;

    for (size_t i = 0; i < bench->n_ops; i++)
        s->is_moved[i] = true;
    tune_trial last = try_move(s, TUNE_EVERYTHING);
    result->host_ms = last.is_runnable ? last.host_ms : -1;
}

static bool make_room(const tune_bench *bench, candidate *c)
{
    c->is_blocked = calloc(bench->n_ops + 1, sizeof *c->is_blocked);
    c->partition_of = calloc(bench->n_ops + 1, sizeof *c->partition_of);
    c->times = calloc(bench->rounds, sizeof *c->times);
    return c->is_blocked && c->partition_of && c->times;
}

static void discard(const search *s, candidate *c)
{
    release(s, c);
    free(c->is_blocked);
    free(c->partition_of);
    free(c->times);
}

tune_status tune_search(const tune_bench *bench, tune_result *result)
{
    *result = (tune_result){ .is_blocked = result->is_blocked };
    bool *is_moved = calloc(bench->n_ops + 1, sizeof *is_moved);
    size_t *first_partition_of = calloc(bench->n_ops + 1, sizeof *first_partition_of);
    size_t *batch_of = calloc(bench->n_ops + 1, sizeof *batch_of);
    search s = { .bench = bench,
                 .result = result,
                 .is_moved = is_moved,
                 .first_partition_of = first_partition_of,
                 .batch_of = batch_of };
    tune_status status = TUNE_OUT_OF_MEMORY;
    if (s.is_moved && s.first_partition_of && s.batch_of && make_room(bench, &s.best) &&
        make_room(bench, &s.rival)) {
        run_search(&s);
        memcpy(result->is_blocked, s.best.is_blocked, bench->n_ops * sizeof(bool));
        result->n_partitions = count_partitions(&s, s.best.partition_of);
        status = s.has_failed ? TUNE_FAILED : TUNE_DONE;
    }
    discard(&s, &s.best);
    discard(&s, &s.rival);
    free(is_moved);
    free(first_partition_of);
    free(batch_of);
    return status;
}
