/* Reading back the cut that a predictor's snapshot remembers, and changing it after compiles have failed. */
#ifndef NT_PASSES_RECUT_H
#define NT_PASSES_RECUT_H

#include <nettransform/report.h>

#include "backend/host.h"
#include "eval/lowered.h"

typedef struct nt_amendment {
    int64_t net_pos;
    const char *eviction; /* why the next recut is to take the op off its backend; or NULL */
    const char *reason;   /* why it left each backend that it has left; or NULL */
    bool starts_partition;
} nt_amendment;

/* How a predictor's cut differs from the net's. Set both arenas, and zero the rest. */
typedef struct nt_amendments {
    nt_arena *arena;
    nt_name_map by_position; /* of nt_amendment */
    nt_list backends;        /* of nt_backend, by priority; from the first recut on */
    nt_list warnings;        /* of strings */
} nt_amendments;

/* The op's entry, which is added if it has none. */
nt_status nt_amend(nt_amendments *amendments, const nt_net_op *op, nt_amendment **amendment);

/* Lists a partition's vertices as nt_list entries, in an order that they can run in. It may be divided
 * between any two of those, as each holds one op, or groups and all that lies between their members. */
nt_status nt_list_units(nt_arena *arena, const nt_flow *flow, const nt_list *claims, const nt_list *vertices,
                        nt_list *units);

/* Turns `flat`, which remembers its cuts and is not shared, into a model with Onnxifi ops that follows the
 * amendments. `lowered` is its lowering, and is good only for being destroyed afterwards. */
nt_status nt_recut(const nt_env *env, nt_workspace *ws, nt_model *flat, nt_lowered *lowered,
                   nt_amendments *amendments);

/* The report of the cut that a lowered snapshot remembers. It changes nothing, so runs may be in progress. */
nt_status nt_report_snapshot(const nt_env *env, nt_lowered *lowered, const nt_amendments *amendments,
                             nt_report **report);

#endif
