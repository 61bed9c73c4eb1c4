#include "passes/report_folds.h"

#include <math.h>

enum {
    FEWEST_FOLDED_RUNS = 9 /* a shorter picture is clearer as it is */
};

static uint64_t mix(uint64_t hash, uint64_t item)
{
    hash = (hash ^ item) * 0x9E3779B97F4A7C15U;
    return hash ^ (hash >> 29);
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
    for (; text && *text; text++)
        hash = mix(hash, (unsigned char)*text);
    return mix(hash, 1);
}

/* Equal for runs whose boxes would read alike, whatever the order of their ops. */
static uint64_t signature_of(const nt_report *report, const nt_sketch_run *run)
{
    uint64_t sum = mix_text(0, run->is_hosts ? NULL : report->partitions[run->partition].backend);
    for (size_t i = 0; i < run->n_ops; i++) {
        const nt_placement *op = nt_run_op(report, run, i);
        sum += mix_text(mix_text((uint64_t)fmod(op->flops, 0x1p63), op->type), op->reason);
    }
    return sum;
}

/* The repetition from `first` that hides most runs, and shows no more than `room`. */
static nt_fold best_fold(const uint64_t *signatures, size_t count, size_t first, size_t room)
{
    nt_fold best = { .first = first, .period = 1, .times = 1 };
    for (size_t period = 1; period <= room; period++) {
        size_t end = first + period;
        while (end < count && signatures[end] == signatures[end - period])
            end++;
        size_t times = (end - first) / period;
        if ((times - 1) * period > (best.times - 1) * best.period)
            best = (nt_fold){ .first = first, .period = period, .times = times };
    }
    return best;
}

nt_status nt_fold_runs(const nt_report *report, nt_arena *scratch, nt_folding *folding)
{
    const nt_sketch *sketch = &report->sketch;
    uint64_t *signatures = nt_arena_alloc(scratch, sketch->n_runs, sizeof *signatures);
    if (!signatures)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < sketch->n_runs; i++)
        signatures[i] = signature_of(report, &sketch->runs[i]);

    bool may_fold = !sketch->is_detailed && sketch->n_runs >= FEWEST_FOLDED_RUNS;
    *folding = (nt_folding){ 0 };
    for (size_t room = NT_MOST_SHOWN_RUNS; room > 0 && folding->end < sketch->n_runs;) {
        nt_fold fold = best_fold(signatures, sketch->n_runs, folding->end, may_fold ? room : 0);
        folding->folds[folding->n_folds++] = fold;
        folding->end += fold.period * fold.times;
        room -= fold.period;
    }
    return NT_OK;
}

const nt_fold *nt_fold_of(const nt_folding *folding, size_t run)
{
    size_t index = 0;
    while (index + 1 < folding->n_folds && folding->folds[index + 1].first <= run)
        index++;
    return &folding->folds[index];
}
