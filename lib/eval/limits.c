#include "eval/limits.h"

#include <inttypes.h>

#include "base/error.h"
#include "eval/work.h"

static nt_status check_ranks(nt_context *ctx, nt_ir_value *const *values, size_t count)
{
    int64_t limit = nt_context_limit(ctx, NT_OPTION_MAX_RANK);
    for (size_t i = 0; i < count; i++) {
        if (values[i] && values[i]->type.rank > limit)
            return nt_fail(NT_ERR_UNSUPPORTED, "a tensor has rank %d, and the option max_rank is %" PRId64,
                           values[i]->type.rank, limit);
    }
    return NT_OK;
}

static nt_status check_folding(nt_context *ctx, const nt_ir_node *node)
{
    int64_t most_megabytes = nt_context_limit(ctx, NT_OPTION_MAX_FOLD_SIZE);
    for (size_t i = 0; i < node->n_outputs; i++) {
        double megabytes = nt_value_bytes(node->outputs[i], 1, &(bool){ false }) / (1 << 20);
        if (megabytes > (double)most_megabytes)
            return nt_fail(NT_ERR_UNSUPPORTED,
                           "it computes a constant of %.0f MB, and the option max_fold_mb is %" PRId64,
                           megabytes, most_megabytes);
    }
    int64_t most_gflop = nt_context_limit(ctx, NT_OPTION_MAX_FOLD_WORK);
    double gflop = nt_node_flops(node) / 1e9;
    if (gflop > (double)most_gflop)
        return nt_fail(NT_ERR_UNSUPPORTED,
                       "it takes %.0f GFLOP to compute a constant, and the option max_fold_gflop is %" PRId64,
                       gflop, most_gflop);
    return NT_OK;
}

nt_status nt_check_limits(nt_context *ctx, const nt_ir_graph *graph, size_t first)
{
    for (size_t n = first; n < graph->nodes.count; n++) {
        const nt_ir_node *node = graph->nodes.items[n];
        NT_TRY(check_ranks(ctx, node->inputs, node->n_inputs));
        NT_TRY(check_ranks(ctx, node->outputs, node->n_outputs));
        if (node->is_folded)
            NT_TRY(check_folding(ctx, node));
    }
    return NT_OK;
}
