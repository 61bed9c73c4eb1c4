/* Choosing what a picture shows of a sketch: a stretch of runs that repeats is shown once, and what is left
 * beyond a limit shares one box. */
#ifndef NT_PASSES_REPORT_FOLDS_H
#define NT_PASSES_REPORT_FOLDS_H

#include "passes/report.h"

enum {
    NT_MOST_SHOWN_RUNS = 32
};

/* `period` runs from `first`, that many times over. */
typedef struct nt_fold {
    size_t first;
    size_t period;
    size_t times;
} nt_fold;

typedef struct nt_folding {
    nt_fold folds[NT_MOST_SHOWN_RUNS]; /* one after another; a run that doesn't repeat is a fold of its own */
    size_t n_folds;
    size_t end; /* the first run that is in none */
} nt_folding;

nt_status nt_fold_runs(const nt_report *report, nt_arena *scratch, nt_folding *folding);

/* The fold that holds a run before folding->end. */
const nt_fold *nt_fold_of(const nt_folding *folding, size_t run);

/* The op at `index` of a run. */
static inline const nt_placement *nt_run_op(const nt_report *report, const nt_sketch_run *run, size_t index)
{
    return nt_report_find_op(report, report->sketch.ops[run->first + index]);
}

#endif
