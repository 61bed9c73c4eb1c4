/* The inside of a report, for the files that fill it and write it out. */
#ifndef NT_PASSES_REPORT_H
#define NT_PASSES_REPORT_H

#include "passes/pass.h"

/* The ends of links. The others are numbered from NT_FIRST_END: runs, or the ops of a detailed sketch. */
enum {
    NT_END_INPUTS,
    NT_END_OUTPUTS,
    NT_FIRST_END
};

/* A partition, or the host's ops between two. */
typedef struct nt_sketch_run {
    bool is_hosts;
    size_t partition; /* its own, or else the next */
    size_t first;     /* in the sketch's `ops` */
    size_t n_ops;
} nt_sketch_run;

typedef struct nt_sketch_link {
    size_t from;
    size_t to;
    double bytes;
    bool is_call; /* from an op to the start of its nested graph */
} nt_sketch_link;

/* What a picture needs: the order in which things run, and the data between them. */
typedef struct nt_sketch {
    bool is_detailed;
    int64_t *ops; /* the net_pos of those that are not folded, in the order that they run */
    size_t n_ops;
    nt_sketch_run *runs;
    size_t n_runs;
    nt_sketch_link *links;
    size_t n_links;
    nt_list inputs; /* of names */
    nt_list outputs;
} nt_sketch;

struct nt_report {
    nt_arena arena;
    nt_name_map texts; /* the types and reasons, each kept once */
    nt_placement *ops;
    size_t n_ops;
    nt_partition *partitions;
    size_t n_partitions;
    nt_blocker *blockers;
    size_t n_blockers;
    nt_report_totals totals;
    nt_sketch sketch;
    nt_list warnings; /* of strings */
};

/* Copies text into the report; NULL becomes "". */
nt_status nt_report_keep(nt_report *report, const char *text, const char **kept);

nt_status nt_report_add_warning(nt_report *report, const char *text);

/* NULL if no op has that position. */
const nt_placement *nt_report_find_op(const nt_report *report, int64_t net_pos);

nt_status nt_report_rank_blockers(nt_report *report, const nt_rewrite *rw);
nt_status nt_report_sketch(nt_report *report, const nt_rewrite *rw);

#endif
