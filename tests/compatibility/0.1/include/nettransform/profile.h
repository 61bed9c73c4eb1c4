/* Where the time of runs goes. docs/profiling.md explains the entries. */
#ifndef NETTRANSFORM_PROFILE_H
#define NETTRANSFORM_PROFILE_H

#include "context.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Adds up the runs that are given it in nt_run_options, failed ones included. It takes one run at a time, and
 * a second that overlaps fails with NT_ERR_ARGUMENT, so give each thread its own. Read it between runs. */
typedef struct nt_profile nt_profile;

/* It also keeps the first `max_spans` spans one by one, for a trace. With 0 it keeps only totals. */
NT_API nt_status nt_profile_create(nt_context *ctx, size_t max_spans, nt_profile **profile);
NT_API void nt_profile_release(nt_profile *profile);

typedef enum nt_profile_kind {
    NT_PROFILE_RUN = 0,       /* the whole of one predictor's runs */
    NT_PROFILE_PARTITION = 1, /* an Onnxifi op, with the transfers that it waits for */
    NT_PROFILE_HOST = 2,      /* ops between partitions */
    NT_PROFILE_CONTROL = 3,   /* a control-flow op on the host; its bodies lie inside it */
    NT_PROFILE_STEP = 4,      /* one kernel, as its backend reported it */
    NT_PROFILE_UPLOAD = 5,
    NT_PROFILE_DOWNLOAD = 6
} nt_profile_kind;

typedef struct nt_profile_op {
    int64_t net_pos;
    const char *type;
    const char *name; /* "" if it has none */
} nt_profile_op;

/* Something that runs do, and its time over all of them. A step or transfer has an entry for each shape. */
typedef struct nt_profile_entry {
    size_t struct_size;
    nt_profile_kind kind;
    int64_t parent;      /* the earlier entry whose time includes this one's; NT_UNKNOWN for a run */
    const char *backend; /* "" for a run */
    const char *kernel;  /* of a step; otherwise "" */

    const nt_profile_op *ops; /* what it computes, in whole or in part */
    size_t n_ops;
    const char *const *nodes; /* of a step: its core operators, such as "Conv" and "Relu" */
    size_t n_nodes;
    const nt_port *const *inputs; /* of a step's first node, less those that are omitted */
    size_t n_inputs;
    const nt_port *result; /* of a step, or what a transfer moves; may be NULL */
    double flops;          /* of one call of a step, as docs/report.md counts them */

    uint64_t calls;
    int64_t total_ns;
    int64_t min_ns; /* of one call */
} nt_profile_entry;

/* In the order that they first began. NULL past the end. An entry is valid until the profile is released, and
 * later runs add to it. */
NT_API size_t nt_profile_entry_count(const nt_profile *profile);
NT_API const nt_profile_entry *nt_profile_entry_at(const nt_profile *profile, size_t index);

/* One call of an entry. */
typedef struct nt_profile_span {
    size_t entry;
    int64_t start_ns; /* on CLOCK_MONOTONIC */
    int64_t duration_ns;
} nt_profile_span;

/* In the order that they began. NULL past the end. */
NT_API size_t nt_profile_span_count(const nt_profile *profile);
NT_API const nt_profile_span *nt_profile_span_at(const nt_profile *profile, size_t index);

#ifdef __cplusplus
}
#endif

#endif
