/* Making a plan, and giving each tensor its place. */
#include <inttypes.h>

#include "backends/opencl/ops/op.h"

void *nt_cl_plan_take(nt_cl_planner *p, size_t count, size_t size)
{
    void *memory = p->status == NT_OK ? nt_cl_take(&p->plan->arena, count, size) : NULL;
    if (!memory && p->status == NT_OK)
        p->status = NT_ERR_MEMORY;
    return memory;
}

nt_cl_home *nt_cl_temporary(nt_cl_planner *p, size_t bytes)
{
    nt_cl_home *home = nt_cl_plan_take(p, 1, sizeof *home);
    if (!home)
        return NULL;
    *home = (nt_cl_home){ .next = p->plan->homes, .kind = NT_CL_IN_SCRATCH, .block.bytes = bytes };
    p->plan->homes = home;
    return home;
}

static nt_status upload_known(const nt_cl_planner *p, const nt_value *value, nt_cl_home *home)
{
    home->kind = NT_CL_IN_PLAN;
    if (value->count == 0)
        return NT_OK;
    const void *data = NULL;
    void *buffer = NULL;
    NT_CL_TRY(nt_value_data(p->graph, value, &data));
    NT_CL_TRY(nt_cl_allocate_buffer(p->program->instance, p->graph->host, home->block.bytes, &buffer));
    home->buffer = buffer;
    return nt_cl_upload(p->program->instance, p->graph->host, buffer, data, home->block.bytes);
}

static nt_status settle(const nt_cl_planner *p, const nt_value *value, nt_cl_home *home)
{
    const nt_cl_usage *usage = &p->program->usage[value->index];
    if (usage->is_known)
        return upload_known(p, value, home);
    if (value->is_constant) {
        void *buffer = NULL;
        NT_CL_TRY(nt_value_buffer(p->graph, value, &buffer));
        home->kind = NT_CL_IN_WEIGHT;
        home->buffer = buffer;
    } else if (value->input_index != NT_UNKNOWN) {
        home->kind = NT_CL_IN_INPUT;
        home->port = (size_t)value->input_index;
    } else if (usage->owner) {
        home->kind = NT_CL_IN_OUTPUT;
        home->port = (size_t)usage->owner->output_index;
    }
    return NT_OK;
}

nt_cl_home *nt_cl_home_of(nt_cl_planner *p, const nt_value *value)
{
    const nt_value *root = p->graph->values[p->program->usage[value->index].root->index];
    nt_cl_home **home = &p->homes[root->index];
    if (!*home) {
        *home = nt_cl_temporary(p, nt_cl_bytes_of(root));
        if (*home)
            p->status = settle(p, root, *home);
    }
    return p->status == NT_OK ? *home : NULL;
}

static nt_status check_sizes(const nt_cl_planner *p)
{
    for (size_t i = 0; i < p->graph->n_values; i++) {
        const nt_value *value = p->graph->values[i];
        if (p->program->usage[i].is_needed && value->count > NT_CL_MAX_ELEMENTS)
            return nt_host_fail(p->graph->host, NT_ERR_UNSUPPORTED,
                                "'%s' has %" PRId64 " elements, and its kernels can index %d", value->name,
                                value->count, NT_CL_MAX_ELEMENTS);
    }
    return NT_OK;
}

static nt_status record_steps(nt_cl_planner *p)
{
    if (p->program->can_fault) {
        p->plan->fault = nt_cl_temporary(p, sizeof(cl_uint));
        nt_cl_record(p, NT_CL_CLEAR, sizeof(cl_uint));
        nt_cl_pass_home(p, p->plan->fault, 0);
    }
    for (const nt_cl_step *step = p->program->steps; step && p->status == NT_OK; step = step->next) {
        p->step = step;
        p->step_number++;
        if (!step->result || p->graph->values[step->result->index]->count > 0)
            NT_CL_TRY(
                nt_cl_op_of_step(step)->plan(p, step->head ? p->graph->nodes[step->head->index] : NULL));
    }
    p->step = NULL;
    return p->status;
}

/* For the outputs that no step writes in place. */
static nt_status record_outputs(nt_cl_planner *p)
{
    for (size_t i = 0; i < p->graph->n_outputs; i++) {
        const nt_value *output = p->graph->outputs[i];
        const nt_cl_usage *usage = &p->program->usage[output->index];
        const nt_value *owner = p->program->usage[usage->root->index].owner;
        if (usage->is_known) {
            NT_CL_TRY(nt_value_data(p->graph, output, &p->plan->known[i]));
        } else if (!owner || owner->index != output->index) {
            nt_cl_home *copy = nt_cl_temporary(p, 0);
            if (copy)
                *copy = (nt_cl_home){ .next = copy->next, .kind = NT_CL_IN_OUTPUT, .port = i };
            nt_cl_record(p, NT_CL_COPY, nt_cl_bytes_of(output));
            nt_cl_pass_tensor(p, output);
            nt_cl_pass_home(p, copy, 0);
        }
    }
    return p->status;
}

static nt_status lay_out_scratch(nt_cl_planner *p, nt_cl_arena *arena)
{
    nt_cl_plan *plan = p->plan;
    if (plan->fault)
        plan->fault->block.last = p->n_commands;
    size_t count = 0;
    for (const nt_cl_home *home = plan->homes; home; home = home->next)
        count++;
    nt_block *blocks = nt_cl_take(arena, count, sizeof *blocks);
    if (!blocks)
        return NT_ERR_MEMORY;
    nt_block *block = blocks;
    for (const nt_cl_home *home = plan->homes; home; home = home->next) {
        if (home->kind == NT_CL_IN_SCRATCH)
            *block++ = home->block;
    }
    NT_CL_TRY(nt_host_plan_blocks(arena->host, blocks, (size_t)(block - blocks), &plan->scratch_bytes));

    const size_t alignment = 256;
    size_t start = (p->workspace_bytes + alignment - 1) / alignment * alignment;
    block = blocks;
    for (nt_cl_home *home = plan->homes; home; home = home->next) {
        if (home->kind == NT_CL_IN_SCRATCH)
            home->block.offset = start + block++->offset;
    }
    plan->scratch_bytes += start;
    return NT_OK;
}

/* CLBlast's offsets are 32-bit counts of floats. */
static nt_status check_scratch(const nt_cl_planner *p)
{
    const nt_cl_instance *instance = p->program->instance;
    uint64_t most = (uint64_t)INT32_MAX * sizeof(float);
    most = instance->device.largest_buffer < most ? instance->device.largest_buffer : most;
    most = instance->memory_limit < most ? instance->memory_limit : most;
    if (p->plan->scratch_bytes <= most)
        return NT_OK;
    return nt_host_fail(p->graph->host, NT_ERR_MEMORY,
                        "the device is out of memory: a call at these sizes needs %zu bytes for its results, "
                        "and can have %" PRIu64,
                        p->plan->scratch_bytes, most);
}

static nt_status fill_plan(nt_cl_planner *p, nt_cl_arena *arena)
{
    p->next_command = &p->plan->commands;
    p->homes = nt_cl_take(arena, p->graph->n_values, sizeof *p->homes);
    p->plan->known = nt_cl_plan_take(p, p->graph->n_outputs, sizeof *p->plan->known);
    if (!p->homes || !p->plan->known)
        return NT_ERR_MEMORY;
    NT_CL_TRY(check_sizes(p));
    NT_CL_TRY(record_steps(p));
    NT_CL_TRY(record_outputs(p));
    NT_CL_TRY(lay_out_scratch(p, arena));
    return check_scratch(p);
}

nt_status nt_cl_prepare(void *self, void *program, const nt_graph *sized, void **plan, size_t *scratch_bytes)
{
    nt_cl_arena kept = { .host = sized->host };
    nt_cl_plan *made = nt_cl_take(&kept, 1, sizeof *made);
    if (!made)
        return NT_ERR_MEMORY;
    made->arena = kept;
    nt_cl_arena passing = { .host = sized->host };
    nt_status status =
        fill_plan(&(nt_cl_planner){ .program = program, .graph = sized, .plan = made }, &passing);
    nt_cl_arena_free(passing);
    *scratch_bytes = nt_cl_call_bytes;
    if (status == NT_OK)
        *plan = made;
    else
        nt_cl_release_plan(self, program, made);
    return status;
}

void nt_cl_release_plan(void *self, void *program, void *plan)
{
    (void)program;
    const nt_cl_plan *made = plan;
    for (const nt_cl_home *home = made->homes; home; home = home->next) {
        if (home->kind == NT_CL_IN_PLAN && home->buffer)
            nt_cl_free_buffer(self, home->buffer);
    }
    nt_cl_arena_free(made->arena);
}

size_t nt_cl_scratch_buffer_bytes(void *self, void *program, void *plan)
{
    (void)self;
    (void)program;
    return ((const nt_cl_plan *)plan)->scratch_bytes;
}
