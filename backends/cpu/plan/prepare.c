/* Makes a program's plan for one set of sizes. */
#include "backends/cpu/plan/memory.h"
#include "backends/cpu/plan/precompute.h"

static nt_status fill_plan(const nt_cpu_program *program, const nt_graph *sized, nt_cpu_plan *plan)
{
    plan->steps = nt_cpu_arena_array(&plan->arena, program->n_steps, sizeof *plan->steps);
    if (!plan->steps)
        return NT_ERR_MEMORY;
    NT_CPU_TRY(nt_cpu_precompute(program, sized, plan));
    nt_cpu_sizing sizing = { .graph = sized,
                             .kernels = program->kernels,
                             .threads = nt_host_threads(sized->host),
                             .arena = &plan->arena };
    for (size_t s = 0; s < program->n_steps; s++) {
        sizing.step = &program->steps[s];
        sizing.plan = &plan->steps[s];
        if (sizing.plan->action == NT_CPU_SKIP)
            continue;
        if (!sizing.step->op->checks_data && nt_cpu_sized_output(&sizing)->count == 0)
            sizing.plan->action = NT_CPU_SKIP;
        else
            NT_CPU_TRY(sizing.step->op->prepare(&sizing));
    }
    return nt_cpu_plan_memory(program, sized, plan);
}

nt_status nt_cpu_prepare(const nt_cpu_program *program, const nt_graph *sized, nt_cpu_plan **plan)
{
    nt_cpu_arena arena = { .host = program->arena.host };
    nt_cpu_plan *made = nt_cpu_arena_array(&arena, 1, sizeof *made);
    if (!made)
        return NT_ERR_MEMORY;
    made->arena = arena;

    nt_status status = fill_plan(program, sized, made);
    if (status == NT_OK)
        *plan = made;
    else
        nt_cpu_arena_free(made->arena);
    return status;
}
