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
    const char *reason; /* why it is in no partition: a sentence, or "folded". NULL if it is in one */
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
} nt_partition;

NT_API void nt_report_release(nt_report *report);

/* Every op of the net, those inside partitions included, by rising net_pos. NULL past the end. */
NT_API size_t nt_report_op_count(const nt_report *report);
NT_API const nt_placement *nt_report_op_at(const nt_report *report, size_t index);

/* The partitions, in the order that they run. NULL past the end. */
NT_API size_t nt_report_partition_count(const nt_report *report);
NT_API const nt_partition *nt_report_partition_at(const nt_report *report, size_t index);

#ifdef __cplusplus
}
#endif

#endif
