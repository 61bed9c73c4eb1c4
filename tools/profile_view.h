/* A profile, arranged for the tables, the JSON and the trace of `bench`. */
#ifndef NT_TOOLS_PROFILE_VIEW_H
#define NT_TOOLS_PROFILE_VIEW_H

#include "job.h"
#include "json.h"
#include "text.h"

typedef struct profile_row {
    const nt_profile_entry *entry;
    size_t id;         /* the entry's index */
    int depth;         /* 0 for the run */
    int64_t partition; /* the report's number for it, or NT_UNKNOWN */
    double calls;      /* these two are means, for each run */
    double ms;
} profile_row;

/* The steps that have something in common. Each figure is for one run. */
typedef struct step_total {
    const char *name;
    const char *backend; /* NULL if that is not what they have in common */
    size_t steps;
    double ms;
    double flops;
} step_total;

typedef struct step_totals {
    step_total *items; /* the slowest first */
    size_t count;
} step_totals;

typedef struct profile_view {
    const nt_profile *profile;
    uint64_t runs;
    double run_ms;
    double outside_steps_ms; /* in neither a step nor a transfer */
    profile_row *rows;       /* in the order that they run, each followed by what it holds */
    size_t n_rows;
    size_t *row_of_entry;
    step_totals op_types;
    step_totals kernels;
} profile_view;

/* The profile must hold at least one run, and only those of the job's predictor. */
profile_view profile_view_create(const job *j, const nt_profile *profile);
void profile_view_free(profile_view *view);

bool row_is_segment(const profile_row *row);
bool row_is_transfer(const profile_row *row);
bool row_is_step(const profile_row *row);

const char *profile_kind_name(nt_profile_kind kind);

/* "partition 0 (cpu)", "Conv+Relu" or "upload 'x'". */
void text_add_row_title(text *t, const profile_row *row);

/* 0 if it took no time. */
double gflops_of(double flops, double ms);

/* profile_tables.c */
void print_profile(const profile_view *view, bool lists_all);

/* profile_json.c */
void json_profile(json *out, const char *key, const profile_view *view);
outcome write_trace(const profile_view *view, const char *path);

#endif
