/* Any node that has no fast path runs on the library's plain kernel. */
#include "backends/cpu/steps/steps.h"

/* The work area holds a view for each operand, and then a pointer to each. */
static nt_status prepare_reference(const nt_cpu_sizing *sizing)
{
    size_t operands = sizing->step->n_inputs + sizing->step->n_outputs;
    sizing->plan->work_bytes = operands * (sizeof(nt_view) + sizeof(const nt_view *));
    return NT_OK;
}

static const nt_view *fill_view(const nt_cpu_job *job, nt_cpu_operand operand, nt_view *view)
{
    if (!operand.value)
        return NULL;
    const nt_value *sized = job->call->graph->values[operand.value->index];
    *view = (nt_view){ .struct_size = sizeof *view,
                       .dtype = sized->dtype,
                       .rank = sized->rank,
                       .dims = sized->dims,
                       .count = (size_t)sized->count,
                       .data = nt_cpu_data(job, operand) };
    return view;
}

static nt_status run_reference(const nt_cpu_job *job)
{
    const nt_cpu_step *step = job->step;
    nt_view *view = nt_cpu_work(job);
    const nt_view **inputs = (const nt_view **)(view + step->n_inputs + step->n_outputs);
    const nt_view **outputs = inputs + step->n_inputs;
    for (size_t i = 0; i < step->n_inputs; i++)
        inputs[i] = fill_view(job, step->inputs[i], view++);
    for (size_t i = 0; i < step->n_outputs; i++)
        outputs[i] = fill_view(job, step->outputs[i], view++);
    return nt_call_reference(job->call, job->call->graph->nodes[step->node->index], inputs, outputs);
}

const nt_cpu_op nt_cpu_op_reference = {
    .name = NT_REFERENCE_KERNEL, .prepare = prepare_reference, .run = run_reference, .checks_data = true
};

nt_status nt_cpu_select_reference(nt_cpu_compiler *compiler, const nt_node *node)
{
    return nt_cpu_add_whole_node(compiler, &nt_cpu_op_reference, node, NT_CPU_NEEDS_PLAIN);
}
