/* Putting a scope's ops into stages that run one after another.
 *
 * Stages are numbered, and belong in turn to the host and to each backend; many stay empty. Stage 0 holds the
 * folded ops. Data flows only to the same or a later stage, so there is no cycle. */
#ifndef NT_PASSES_STAGES_H
#define NT_PASSES_STAGES_H

#include "passes/components.h"
#include "passes/pass.h"

/* Gives each op the earliest stage of its place. `decisions` and `stage_of` are as the scope's vertices, and
 * the ops of a component must share a place. */
nt_status nt_assign_stages(const nt_rewrite *rw, const nt_scope *scope, const nt_decision *decisions,
                           const nt_components *components, size_t *stage_of, size_t *n_partitions);

/* How many partitions `decisions` would give, before min_ops and costs. It takes linear time. */
nt_status nt_count_partitions(const nt_rewrite *rw, const nt_scope *scope, const nt_decision *decisions,
                              size_t *n_partitions);

#endif
