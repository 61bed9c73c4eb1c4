/* What a few bytes of a file may ask for. Folding is lazy, so this refuses before anything is computed. */
#ifndef NT_EVAL_LIMITS_H
#define NT_EVAL_LIMITS_H

#include "base/context.h"
#include "ir/core_graph.h"

/* Holds the nodes from `first` on to the options max_rank, max_fold_mb and max_fold_gflop. */
nt_status nt_check_limits(nt_context *ctx, const nt_ir_graph *graph, size_t first);

#endif
