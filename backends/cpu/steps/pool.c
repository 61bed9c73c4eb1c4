/* MaxPool and AveragePool. */
#include "backends/cpu/plan/match.h"
#include "backends/cpu/steps/steps.h"
#include "backends/cpu/steps/window.h"

static void pool_rows(const nt_cpu_job *job, nt_cpu_range range)
{
    const nt_cpu_window *w = job->plan->prepared;
    const float *in = nt_cpu_input(job, 0);
    float *out = nt_cpu_output(job);
    nt_cpu_window_row row = { .op = *(const nt_cpu_window_op *)job->step->compiled, .window = w };
    for (size_t i = range.begin; i < range.end; i++) {
        row.image = in + i / w->y.out * w->y.in * w->x.in * w->channels;
        row.y = i % w->y.out;
        row.out = out + i * w->x.out * w->channels;
        job->kernels->window(&row);
    }
}

static nt_status run_pool(const nt_cpu_job *job)
{
    const nt_cpu_window *w = job->plan->prepared;
    size_t row_cost = nt_cpu_times(w->x.out * w->channels, w->y.kernel * w->x.kernel);
    nt_cpu_parallel(job, w->images * w->y.out, row_cost, pool_rows);
    return NT_OK;
}

const nt_cpu_op nt_cpu_op_pool = { .name = "pool", .prepare = nt_cpu_prepare_window, .run = run_pool };

nt_status nt_cpu_select_pool(nt_cpu_compiler *compiler, const nt_node *node)
{
    if (!nt_cpu_has_simple_window(node))
        return NT_OK;
    nt_cpu_window_op op = nt_node_is(node, "MaxPool") ? NT_CPU_MAX_POOL : NT_CPU_AVERAGE_POOL;
    /* The zeros of a Pad that the step absorbs are counted. */
    if (op == NT_CPU_AVERAGE_POOL && nt_cpu_counts_padding(node))
        op = NT_CPU_AVERAGE_POOL_WITH_PADDING;
    nt_cpu_step_draft draft = { .op = &nt_cpu_op_pool,
                                .node = node,
                                .rule = NT_CPU_NEEDS_CHANNELS_LAST,
                                .inputs = node->inputs,
                                .n_inputs = 1,
                                .compiled = &op,
                                .compiled_size = sizeof op };
    return nt_cpu_add_step(compiler, &draft);
}
