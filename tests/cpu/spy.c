#include "tests/cpu/spy.h"

#include <stdio.h>

#include "backends/cpu/cpu.h"
#include "backends/cpu/steps/conv.h"
#include "backends/cpu/steps/steps.h"

static const char *step_name(const nt_cpu_step *step, nt_cpu_action action)
{
    if (action == NT_CPU_COPY)
        return "copy";
    if (step->op == &nt_cpu_conv_winograd.op)
        return "winograd";
    if (step->op == &nt_cpu_conv_winograd_2x2.op)
        return "winograd_2x2";
    if (step->op == &nt_cpu_conv_depthwise.op)
        return "depthwise";
    if (step->op == &nt_cpu_op_bottleneck)
        return "bottleneck";
    if (step->op == &nt_cpu_op_conv_staged)
        return "staged";
    return step->node ? step->node->op : "layout";
}

static void record_steps(spy *state, const nt_cpu_program *program, const nt_cpu_plan *plan)
{
    state->steps[0] = '\0';
    for (size_t i = 0; i < program->n_steps; i++) {
        const nt_cpu_step *step = &program->steps[i];
        nt_cpu_action action = plan->steps[i].action;
        size_t used = strlen(state->steps);
        if (action == NT_CPU_RUN || action == NT_CPU_COPY)
            snprintf(state->steps + used, sizeof state->steps - used, "%s%s%s", used > 0 ? " " : "",
                     step->op == &nt_cpu_op_reference ? "reference:" : "", step_name(step, action));
    }
}

static nt_status compile(void *self, const nt_graph *graph, void **program)
{
    const spy *state = self;
    return nt_cpu_backend.compile((void *)state->kernels, graph, program);
}

static nt_status run(void *self, void *program, nt_call *call)
{
    spy *state = self;
    const nt_cpu_plan *plan = call->plan;
    record_steps(state, program, plan);
    state->scratch_bytes = plan->scratch_bytes;
    memset(call->scratch, 0xff, plan->scratch_bytes);
    return nt_cpu_backend.run(NULL, program, call);
}

void spy_register(fixture *f, spy *state)
{
    nt_backend_vtable vtable = nt_cpu_backend;
    vtable.name = "spy";
    vtable.compile = compile;
    vtable.run = run;
    assert_ok(nt_backend_register(f->ctx, &vtable, state));
}
