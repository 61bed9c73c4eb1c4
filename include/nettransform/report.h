/* The report of a transform: where each op went, and why. What it returns lives as long as it does. */
#ifndef NETTRANSFORM_REPORT_H
#define NETTRANSFORM_REPORT_H

#include "status.h"
#include "types.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct nt_report nt_report;

typedef enum nt_place {
    NT_PLACE_PARTITION = 0,
    NT_PLACE_HOST = 1,
    NT_PLACE_FOLDED = 2 /* it depends only on weights, so it is computed once and not in a run */
} nt_place;

typedef struct nt_placement {
    size_t struct_size;
    int64_t net_pos;
    const char *type;
    const char *name; /* "" if it has none */
    nt_place place;
    size_t partition;   /* for NT_PLACE_PARTITION */
    const char *reason; /* why the first backend doesn't have it: a sentence, or "folded". Else NULL */
    double flops;       /* in one run, with sizes at their bounds. A multiply-add is 2 */
} nt_placement;

typedef struct nt_partition {
    size_t struct_size;
    const char *backend;
    const int64_t *ops; /* their net_pos, in the order that they run */
    size_t n_ops;
    const char *const *inputs; /* what each run passes in; constants are not listed */
    size_t n_inputs;
    const char *const *outputs;
    size_t n_outputs;
    double flops;
    double input_bytes; /* with sizes at their bounds */
    double output_bytes;
} nt_partition;

/* An op type that is refused or blocked, and what would change if a backend took it. Partitions are counted
 * here as the backends took the ops, before any went back to the host for being too small or too slow. */
typedef struct nt_blocker {
    size_t struct_size;
    const char *type;
    const char *backend; /* the one whose support would save most */
    const char *reason;  /* that of the first such op */
    size_t n_ops;
    double flops;
    int64_t partitions_saved; /* negative if the ops would make partitions of their own */
    size_t partitions_left;
} nt_blocker;

typedef struct nt_report_totals {
    size_t struct_size;
    double flops;
    double offloaded_share; /* 0 to 1: of the FLOPs, or else the ops, on backends other than "cpu" */
    double boundary_bytes;  /* in and out of all partitions */
    bool is_guess; /* a size has no bound and counts as 1, a shape is unknown, or a loop counts once */
} nt_report_totals;

NT_API void nt_report_release(nt_report *report);

/* Every op of the net, those inside partitions included, by rising net_pos. NULL past the end. */
NT_API size_t nt_report_op_count(const nt_report *report);
NT_API const nt_placement *nt_report_op_at(const nt_report *report, size_t index);

/* The partitions, in the order that they run. NULL past the end. */
NT_API size_t nt_report_partition_count(const nt_report *report);
NT_API const nt_partition *nt_report_partition_at(const nt_report *report, size_t index);

/* The blockers, from the one that would save most partitions. NULL past the end. */
NT_API size_t nt_report_blocker_count(const nt_report *report);
NT_API const nt_blocker *nt_report_blocker_at(const nt_report *report, size_t index);

/* What went wrong while a predictor was made, as it was logged; see nt_predictor_report. NULL past the end.
 */
NT_API size_t nt_report_warning_count(const nt_report *report);
NT_API const char *nt_report_warning_at(const nt_report *report, size_t index);

NT_API const nt_report_totals *nt_report_get_totals(const nt_report *report);

/* The report as a JSON object, or as a Graphviz picture; see docs/report.md. The text is UTF-8, and is the
 * caller's to free, with nt_report_free_text and while the report lives. Safe from any thread. */
NT_API nt_status nt_report_to_json(const nt_report *report, char **text);
NT_API nt_status nt_report_to_dot(const nt_report *report, char **text);
NT_API void nt_report_free_text(const nt_report *report, char *text);

/* Writes the picture to a file, whole or not at all; NT_ERR_IO if it can't. */
NT_API nt_status nt_report_save_dot(const nt_report *report, const char *path);

#ifdef __cplusplus
}
#endif

#endif
