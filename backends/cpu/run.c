/* Running a plan. */
#include "backends/cpu/step.h"

static nt_status copy_input(const nt_cpu_job *job)
{
    const nt_value *out = job->call->graph->values[job->step->outputs[0].value->index];
    memcpy(nt_cpu_output(job), nt_cpu_input(job, 0), nt_dtype_bytes(out->dtype, (size_t)out->count));
    return NT_OK;
}

static const char *kernel_name(const nt_cpu_job *job)
{
    if (job->plan->action == NT_CPU_COPY)
        return "copy";
    if (job->step->node)
        return job->step->op->name;
    return job->step->outputs[0].layout == NT_CPU_PLAIN ? "to_channels_first" : "to_channels_last";
}

static void report(const nt_cpu_job *job)
{
    nt_call_step_done(job->call, &(nt_step){ .struct_size = sizeof(nt_step),
                                             .kernel = kernel_name(job),
                                             .nodes = job->step->nodes,
                                             .n_nodes = job->step->n_nodes,
                                             .result = job->step->outputs[0].value });
}

nt_status nt_cpu_run(const nt_cpu_program *program, const nt_cpu_plan *plan, nt_call *call)
{
    nt_cpu_job job = {
        .call = call, .program = program, .kernels = program->kernels, .places = plan->places
    };
    for (size_t i = 0; i < program->n_steps; i++) {
        job.step = &program->steps[i];
        job.plan = &plan->steps[i];
        if (job.plan->action == NT_CPU_VIEW || job.plan->action == NT_CPU_SKIP)
            continue;
        NT_CPU_TRY(nt_call_check(call));
        NT_CPU_TRY(job.plan->action == NT_CPU_COPY ? copy_input(&job) : job.step->op->run(&job));
        if (call->is_profiled)
            report(&job);
    }
    return NT_OK;
}
