/* MaxPool, AveragePool and GlobalAveragePool. */
#include "backends/cpu/plan/match.h"
#include "backends/cpu/steps/steps.h"
#include "backends/cpu/steps/window.h"

static void pool_rows(const nt_cpu_job *job, nt_cpu_range range)
{
    const nt_cpu_window_op *op = job->step->compiled;
    nt_cpu_run_window_rows(job, (nt_cpu_window_row){ .op = *op }, range);
}

static nt_status run_pool(const nt_cpu_job *job)
{
    nt_cpu_for_window_rows(job, pool_rows);
    return NT_OK;
}

static const nt_cpu_op pool = { .name = "pool", .prepare = nt_cpu_prepare_window, .run = run_pool };

nt_status nt_cpu_select_pool(nt_cpu_compiler *compiler, const nt_node *node)
{
    if (!nt_cpu_has_simple_window(node))
        return NT_OK;
    nt_cpu_window_op op = nt_node_is(node, "MaxPool") ? NT_CPU_MAX_POOL : NT_CPU_AVERAGE_POOL;
    if (nt_cpu_int_attr(node, "count_include_pad", 0) != 0)
        op = NT_CPU_AVERAGE_POOL_WITH_PADDING;
    nt_cpu_step_draft draft = { .op = &pool,
                                .node = node,
                                .rule = NT_CPU_NEEDS_CHANNELS_LAST,
                                .inputs = node->inputs,
                                .n_inputs = 1,
                                .compiled = &op,
                                .compiled_size = sizeof op };
    return nt_cpu_add_step(compiler, &draft);
}
