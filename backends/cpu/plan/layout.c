/* Gives every operand a layout, and puts the steps into the program with conversions between them.
 *
 * A value is made in one layout, and converted at most once: ahead of the first step that needs the other. */
#include "backends/cpu/plan/compiler.h"
#include "backends/cpu/steps/steps.h"

typedef struct value_layouts {
    nt_cpu_layout made_in;
    bool is_converted;
} value_layouts;

typedef struct assignment {
    nt_cpu_program *program;
    value_layouts *values;
} assignment;

/* Broadcast to four axes, such a value has the same order of elements in both layouts. */
static bool is_one_line(const nt_value *value)
{
    int long_axes = 0;
    for (int axis = 0; axis < value->rank; axis++)
        long_axes += value->dims[axis] != 1;
    return long_axes <= 1;
}

static nt_cpu_layout followed_layout(const assignment *a, const nt_cpu_step *step)
{
    nt_cpu_layout layout = NT_CPU_PLAIN;
    for (size_t i = 0; i < step->n_inputs; i++) {
        const nt_value *input = step->inputs[i].value;
        if (input->rank > 4 || (input->rank < 4 && !is_one_line(input)))
            return NT_CPU_PLAIN;
        if (a->values[input->index].made_in == NT_CPU_CHANNELS_LAST)
            layout = NT_CPU_CHANNELS_LAST;
    }
    return layout;
}

static nt_cpu_layout working_layout(const assignment *a, const nt_cpu_step *step)
{
    if (step->rule == NT_CPU_FOLLOWS_INPUTS)
        return followed_layout(a, step);
    return step->rule == NT_CPU_NEEDS_CHANNELS_LAST ? NT_CPU_CHANNELS_LAST : NT_CPU_PLAIN;
}

static nt_status make_available(assignment *a, nt_cpu_operand wanted)
{
    value_layouts *layouts = &a->values[wanted.value->index];
    if (layouts->made_in == wanted.layout || layouts->is_converted)
        return NT_OK;
    nt_cpu_operand ends[] = { { wanted.value, layouts->made_in }, wanted };
    nt_cpu_operand *operands = nt_cpu_arena_copy(&a->program->arena, ends, sizeof ends);
    if (!operands)
        return NT_ERR_MEMORY;
    a->program->steps[a->program->n_steps++] = (nt_cpu_step){
        .op = &nt_cpu_op_transpose, .inputs = operands, .n_inputs = 1, .outputs = operands + 1, .n_outputs = 1
    };
    layouts->is_converted = true;
    return NT_OK;
}

static nt_status append_step(assignment *a, const nt_cpu_step *step)
{
    nt_cpu_layout layout = working_layout(a, step);
    for (size_t i = 0; i < step->n_inputs; i++) {
        nt_cpu_operand *input = &step->inputs[i];
        if (!input->value || input->value->rank != 4)
            continue;
        input->layout = step->rule == NT_CPU_READS_ANY ? a->values[input->value->index].made_in : layout;
        NT_CPU_TRY(make_available(a, *input));
    }
    a->program->steps[a->program->n_steps++] = *step;
    for (size_t i = 0; i < step->n_outputs; i++) {
        nt_cpu_operand *output = &step->outputs[i];
        if (!output->value)
            continue;
        if (step->rule != NT_CPU_READS_ANY && output->value->rank == 4)
            output->layout = layout;
        a->values[output->value->index].made_in = output->layout;
        if (output->value->output_index != NT_UNKNOWN)
            NT_CPU_TRY(make_available(a, (nt_cpu_operand){ output->value, NT_CPU_PLAIN }));
    }
    return NT_OK;
}

static size_t most_steps(const nt_cpu_compiler *compiler)
{
    size_t count = 0;
    for (size_t n = 0; n < compiler->graph->n_nodes; n++)
        count += compiler->steps[n].op != NULL;
    for (size_t v = 0; v < compiler->graph->n_values; v++)
        count += compiler->graph->values[v]->rank == 4;
    return count;
}

nt_status nt_cpu_assign_layouts(nt_cpu_compiler *compiler)
{
    nt_cpu_program *program = compiler->program;
    assignment a = { program,
                     nt_cpu_arena_array(&compiler->temporary, compiler->graph->n_values, sizeof *a.values) };
    program->steps = nt_cpu_arena_array(&program->arena, most_steps(compiler), sizeof *program->steps);
    if (!a.values || !program->steps)
        return NT_ERR_MEMORY;
    for (size_t n = 0; n < compiler->graph->n_nodes; n++) {
        if (compiler->steps[n].op)
            NT_CPU_TRY(append_step(&a, &compiler->steps[n]));
    }
    return NT_OK;
}
