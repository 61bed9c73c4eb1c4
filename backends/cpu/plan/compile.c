/* Runs the passes that turn a graph into a program. */
#include "backends/cpu/plan/compiler.h"

/* Constants that were packed or folded are no operands, so their memory can go. */
static nt_status load_constants(const nt_graph *graph, nt_cpu_program *program)
{
    program->constants = nt_cpu_arena_array(&program->arena, graph->n_values, sizeof *program->constants);
    if (!program->constants)
        return NT_ERR_MEMORY;
    for (size_t s = 0; s < program->n_steps; s++) {
        for (size_t i = 0; i < program->steps[s].n_inputs; i++) {
            const nt_value *value = program->steps[s].inputs[i].value;
            if (value && value->is_constant && !program->constants[value->index])
                NT_CPU_TRY(nt_value_data(graph, value, &program->constants[value->index]));
        }
    }
    return NT_OK;
}

static nt_status run_passes(nt_cpu_compiler *compiler)
{
    const nt_graph *graph = compiler->graph;
    compiler->usage = nt_cpu_arena_array(&compiler->temporary, graph->n_values, sizeof *compiler->usage);
    compiler->is_pending = nt_cpu_arena_array(&compiler->temporary, graph->n_nodes, sizeof(bool));
    compiler->steps = nt_cpu_arena_array(&compiler->temporary, graph->n_nodes, sizeof *compiler->steps);
    compiler->claimed = nt_cpu_arena_array(&compiler->program->arena, graph->n_nodes, sizeof(size_t));
    if (!compiler->claimed || !compiler->usage || !compiler->is_pending || !compiler->steps)
        return NT_ERR_MEMORY;

    nt_cpu_find_live_nodes(compiler);
    NT_CPU_TRY(nt_cpu_select_steps(compiler));
    NT_CPU_TRY(nt_cpu_merge_steps(compiler));
    NT_CPU_TRY(nt_cpu_assign_layouts(compiler));
    return load_constants(graph, compiler->program);
}

nt_status nt_cpu_compile(const nt_graph *graph, const nt_cpu_kernels *kernels, nt_cpu_program **program)
{
    nt_cpu_arena arena = { .host = graph->host };
    nt_cpu_program *made = nt_cpu_arena_array(&arena, 1, sizeof *made);
    if (!made)
        return NT_ERR_MEMORY;
    *made = (nt_cpu_program){ .arena = arena, .kernels = kernels };

    nt_cpu_compiler compiler = { .graph = graph, .program = made, .temporary = { .host = graph->host } };
    nt_status status = run_passes(&compiler);
    nt_cpu_arena_free(compiler.temporary);
    if (status == NT_OK)
        *program = made;
    else
        nt_cpu_arena_free(made->arena);
    return status;
}
