/* What the parts of the cost pass share. docs/cost.md describes the estimates. */
#ifndef NT_PASSES_COST_H
#define NT_PASSES_COST_H

#include "eval/work.h"
#include "passes/pass.h"

/* One backend, to be weighed against the host. */
typedef struct nt_cost_model {
    const nt_backend *backend;
    nt_costs device;
    nt_costs host;
    int64_t assumed_size;
} nt_cost_model;

typedef struct nt_op_cost {
    nt_work work;
    double host_seconds;
    double device_seconds;
    bool is_pinned; /* the host can't run it, or its work can't be told */
} nt_op_cost;

nt_op_cost nt_cost_of_op(const nt_cost_model *model, const nt_lowered *lowered, const nt_vertex *vertex);

/* To copy a value in or out. */
double nt_transfer_seconds(const nt_cost_model *model, const nt_ir_value *value);

/* The end of a reason whose figures may rest on the option assumed_size. NULL if out of memory. */
const char *nt_assumption_note(nt_arena *arena, const nt_cost_model *model, bool is_guess);

/* These evict ops from the model's backend, and cut again. What they take from
 * `scratch` may be freed afterwards. */

/* Evicts what doesn't pay; with `trims_entries`, also cheap ops that follow the host's and save little. */
nt_status nt_evict_for_speed(nt_rewrite *rw, nt_arena *scratch, const nt_cost_model *model, nt_scope *scope,
                             bool trims_entries, bool *has_evicted);

/* If the backend's ops in all scopes need more than its memory, keeps those worth most. The new cut has other
 * boundaries, so call it with `attempt` rising from 0 until *was_too_full stays false. */
nt_status nt_evict_for_memory(nt_rewrite *rw, nt_arena *scratch, const nt_cost_model *model, int attempt,
                              bool *was_too_full);

#endif
