/* Recording commands and their arguments. A block of scratch lives from the first command that is passed it
 * to the last. */
#include "backends/opencl/ops/op.h"

nt_cl_command *nt_cl_record(nt_cl_planner *p, nt_cl_command_kind kind, size_t count)
{
    nt_cl_command *command = count > 0 ? nt_cl_plan_take(p, 1, sizeof *command) : NULL;
    p->next_argument = command ? &command->arguments : NULL;
    if (!command)
        return NULL;
    *command = (nt_cl_command){ .kind = kind, .step = p->step, .count = count };
    *p->next_command = command;
    p->next_command = &command->next;
    p->n_commands++;
    return command;
}

void nt_cl_record_kernel(nt_cl_planner *p, nt_cl_kernel *kernel, size_t work_items)
{
    size_t groups = (work_items + NT_CL_GROUP_SIZE - 1) / NT_CL_GROUP_SIZE;
    nt_cl_command *command = nt_cl_record(p, NT_CL_KERNEL, groups * NT_CL_GROUP_SIZE);
    if (command)
        command->kernel = kernel;
}

void nt_cl_record_product(nt_cl_planner *p, const nt_cl_product *product)
{
    nt_cl_command *command = nt_cl_record(p, NT_CL_PRODUCT, product->batch);
    if (!command)
        return;
    command->product = *product;
    size_t bytes = 0;
    p->status = nt_cl_blas_workspace(p->program->instance, p->graph->host, product, &bytes);
    p->workspace_bytes = bytes > p->workspace_bytes ? bytes : p->workspace_bytes;
}

static nt_cl_argument *add_argument(nt_cl_planner *p, size_t size)
{
    nt_cl_argument *argument = p->next_argument ? nt_cl_plan_take(p, 1, sizeof *argument + size) : NULL;
    if (!argument)
        return NULL;
    argument->size = size;
    *p->next_argument = argument;
    p->next_argument = &argument->next;
    return argument;
}

void nt_cl_pass_home(nt_cl_planner *p, nt_cl_home *home, size_t offset)
{
    nt_cl_argument *argument = home ? add_argument(p, 0) : NULL;
    if (!argument)
        return;
    argument->home = home;
    argument->offset = offset;
    if (home->block.first == 0)
        home->block.first = p->n_commands;
    home->block.last = p->n_commands;
}

void nt_cl_pass_tensor(nt_cl_planner *p, const nt_value *value)
{
    nt_cl_pass_home(p, nt_cl_home_of(p, value), 0);
}

void nt_cl_pass_bytes(nt_cl_planner *p, const void *bytes, size_t size)
{
    nt_cl_argument *argument = add_argument(p, size);
    if (argument)
        memcpy(argument->bytes, bytes, size);
}

void nt_cl_pass_number(nt_cl_planner *p, size_t number)
{
    nt_cl_pass_bytes(p, &(cl_uint){ (cl_uint)number }, sizeof(cl_uint));
}

void nt_cl_pass_fault(nt_cl_planner *p)
{
    nt_cl_pass_home(p, p->plan->fault, 0);
    nt_cl_pass_number(p, p->step_number);
}

static void pass_stretches(nt_cl_planner *p, const nt_cl_operand *operand, const nt_value *result)
{
    const nt_value *value = p->graph->values[operand->value->index];
    for (size_t i = 0; i < operand->n_stretches; i++) {
        int begin = operand->stretches[i].begin;
        int end = operand->stretches[i].end;
        int own_end = end - operand->first_axis;
        bool is_broadcast = nt_cl_span(value, begin - operand->first_axis, own_end) == 1;
        const nt_cl_stretch stretch = {
            .divisor = (unsigned)nt_cl_span(result, end, result->rank),
            .size = (unsigned)nt_cl_span(result, begin, end),
            .stride = is_broadcast ? 0 : (unsigned)nt_cl_span(value, own_end, value->rank),
        };
        nt_cl_pass_bytes(p, &stretch, sizeof stretch);
    }
}

void nt_cl_pass_chain(nt_cl_planner *p)
{
    const nt_cl_step *step = p->step;
    nt_cl_pass_tensor(p, step->result);
    for (size_t i = 0; i < step->n_operands; i++) {
        nt_cl_pass_tensor(p, step->operands[i].value);
        pass_stretches(p, &step->operands[i], p->graph->values[step->result->index]);
    }
    if (step->fault)
        nt_cl_pass_fault(p);
}
