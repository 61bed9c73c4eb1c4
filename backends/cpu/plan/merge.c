/* Joins steps that run faster as one. A step is absorbed only by the sole reader of its result. */
#include "backends/cpu/plan/merge.h"

#include "backends/cpu/steps/steps.h"

nt_cpu_step *nt_cpu_producing_step(const nt_cpu_compiler *compiler, const nt_value *value)
{
    nt_cpu_step *step = value->producer ? &compiler->steps[value->producer->index] : NULL;
    return step && step->op && step->outputs[0].value == value ? step : NULL;
}

nt_cpu_step *nt_cpu_feeding_step(const nt_cpu_compiler *compiler, const nt_cpu_step *step)
{
    const nt_value *input = step->inputs[0].value;
    return compiler->usage[input->index].reads == 1 ? nt_cpu_producing_step(compiler, input) : NULL;
}

nt_status nt_cpu_absorb_step(nt_cpu_compiler *compiler, nt_cpu_step *step, nt_cpu_step *earlier)
{
    size_t count = step->n_nodes + earlier->n_nodes;
    size_t *nodes = nt_cpu_arena_array(&compiler->program->arena, count, sizeof *nodes);
    if (!nodes)
        return NT_ERR_MEMORY;
    for (size_t own = 0, taken = 0; own + taken < count;) {
        bool takes =
            taken < earlier->n_nodes && (own == step->n_nodes || earlier->nodes[taken] < step->nodes[own]);
        size_t at = own + taken;
        nodes[at] = takes ? earlier->nodes[taken++] : step->nodes[own++];
    }
    step->nodes = nodes;
    step->n_nodes = count;
    earlier->op = NULL;
    return NT_OK;
}

nt_status nt_cpu_merge_steps(nt_cpu_compiler *compiler)
{
    static nt_cpu_merger *const mergers[] = { nt_cpu_merge_padding, nt_cpu_merge_bottleneck,
                                              nt_cpu_merge_staging, nt_cpu_merge_staged_pool,
                                              nt_cpu_merge_shuffle, nt_cpu_merge_concats };
    for (size_t m = 0; m < sizeof mergers / sizeof *mergers; m++) {
        for (size_t n = compiler->graph->n_nodes; n-- > 0;) {
            if (compiler->steps[n].op)
                NT_CPU_TRY(mergers[m](compiler, &compiler->steps[n]));
        }
    }
    return NT_OK;
}
