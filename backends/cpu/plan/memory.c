/* A view shares the storage of its input. Storage that holds a graph output is the caller's buffer; the rest
 * is in the scratch, where a step may write over an input that it is the last to read. */
#include "backends/cpu/plan/memory.h"

enum {
    ALIGNMENT = 64
};

typedef struct slot_state {
    size_t owner;     /* the slot whose storage it has; itself unless it is a view */
    size_t last_read; /* for an owner: the last step that reads it or a view of it */
    nt_block *block;  /* for an owner in the scratch */
} slot_state;

typedef struct planner {
    const nt_cpu_program *program;
    const nt_graph *sized;
    nt_cpu_plan *plan;
    slot_state *slots;
    nt_block *blocks; /* the steps' work areas, and then the storage */
    size_t n_blocks;
} planner;

static size_t aligned(size_t bytes)
{
    return nt_cpu_plus(bytes, ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static size_t bytes_of(const planner *p, const nt_value *value)
{
    return nt_dtype_bytes(value->dtype, (size_t)p->sized->values[value->index]->count);
}

static size_t owner_of(const planner *p, nt_cpu_operand operand)
{
    return p->slots[nt_cpu_slot(operand)].owner;
}

/* Empty values stay at the start of the scratch, since the caller may have no memory for them at all. */
static void place_graph_values(planner *p)
{
    for (size_t slot = 0; slot < p->sized->n_values * NT_CPU_LAYOUTS; slot++)
        p->slots[slot].owner = slot;
    for (size_t v = 0; v < p->sized->n_values; v++) {
        const nt_value *value = p->sized->values[v];
        nt_cpu_place *place = &p->plan->places[nt_cpu_slot((nt_cpu_operand){ value, NT_CPU_PLAIN })];
        if (value->count == 0)
            continue;
        if (value->is_constant)
            *place = (nt_cpu_place){ NT_CPU_IN_CONSTANT, v };
        else if (p->plan->precomputed[v])
            *place = (nt_cpu_place){ NT_CPU_IN_PLAN, v };
        else if (value->input_index != NT_UNKNOWN)
            *place = (nt_cpu_place){ NT_CPU_IN_INPUT, (size_t)value->input_index };
        else if (value->output_index != NT_UNKNOWN)
            *place = (nt_cpu_place){ NT_CPU_IN_OUTPUT, (size_t)value->output_index };
    }
}

/* If the view is a graph output, its input is made straight in the caller's buffer. */
static bool share_storage(planner *p, const nt_cpu_step *step)
{
    size_t owner = owner_of(p, step->inputs[0]);
    size_t view = nt_cpu_slot(step->outputs[0]);
    nt_cpu_place *places = p->plan->places;
    if (places[view].kind == NT_CPU_IN_OUTPUT) {
        if (places[owner].kind != NT_CPU_IN_SCRATCH)
            return false;
        places[owner] = places[view];
    }
    p->slots[view].owner = owner;
    return true;
}

static void resolve_views(planner *p)
{
    for (size_t s = 0; s < p->program->n_steps; s++) {
        const nt_cpu_step *step = &p->program->steps[s];
        if (p->plan->steps[s].action == NT_CPU_VIEW && !share_storage(p, step))
            p->plan->steps[s].action = NT_CPU_COPY;
        for (size_t i = 0; i < step->n_inputs; i++) {
            if (step->inputs[i].value)
                p->slots[owner_of(p, step->inputs[i])].last_read = s;
        }
    }
}

static bool is_read_once(const planner *p, const nt_cpu_step *step, size_t owner)
{
    size_t reads = 0;
    for (size_t i = 0; i < step->n_inputs; i++)
        reads += step->inputs[i].value && owner_of(p, step->inputs[i]) == owner;
    return reads == 1;
}

static nt_block *block_to_overwrite(const planner *p, size_t s)
{
    const nt_cpu_step *step = &p->program->steps[s];
    unsigned candidates = p->plan->steps[s].in_place;
    for (size_t i = 0; candidates != 0; i++, candidates >>= 1) {
        if (!(candidates & 1) || !step->inputs[i].value)
            continue;
        size_t owner = owner_of(p, step->inputs[i]);
        if (p->slots[owner].block && p->slots[owner].last_read == s && is_read_once(p, step, owner))
            return p->slots[owner].block;
    }
    return NULL;
}

static void add_output_block(planner *p, size_t s, nt_cpu_operand output)
{
    size_t index = nt_cpu_slot(output);
    slot_state *slot = &p->slots[index];
    size_t bytes = bytes_of(p, output.value);
    if (slot->owner != index || p->plan->places[index].kind != NT_CPU_IN_SCRATCH || bytes == 0)
        return;
    slot->block = block_to_overwrite(p, s);
    if (!slot->block) {
        slot->block = &p->blocks[p->n_blocks++];
        *slot->block = (nt_block){ .bytes = bytes, .first = s };
    }
    slot->block->last = nt_cpu_max(s, slot->last_read);
}

static void add_blocks(planner *p)
{
    size_t threads = nt_host_threads(p->sized->host);
    p->n_blocks = p->program->n_steps;
    for (size_t s = 0; s < p->program->n_steps; s++) {
        nt_cpu_step_plan *plan = &p->plan->steps[s];
        plan->work_bytes = aligned(plan->work_bytes);
        plan->worker_bytes = aligned(plan->worker_bytes);
        size_t bytes = nt_cpu_plus(plan->work_bytes, nt_cpu_times(threads, plan->worker_bytes));
        p->blocks[s] = (nt_block){ .bytes = bytes, .first = s, .last = s };

        const nt_cpu_step *step = &p->program->steps[s];
        for (size_t i = 0; plan->action != NT_CPU_SKIP && i < step->n_outputs; i++) {
            if (step->outputs[i].value)
                add_output_block(p, s, step->outputs[i]);
        }
    }
}

static void record_offsets(planner *p)
{
    for (size_t s = 0; s < p->program->n_steps; s++)
        p->plan->steps[s].work_offset = p->blocks[s].offset;
    for (size_t slot = 0; slot < p->sized->n_values * NT_CPU_LAYOUTS; slot++) {
        size_t owner = p->slots[slot].owner;
        p->plan->places[slot] = p->plan->places[owner];
        if (p->slots[owner].block)
            p->plan->places[slot].where = p->slots[owner].block->offset;
    }
}

static nt_status lay_out(planner *p, nt_cpu_arena *temporary)
{
    size_t n_slots = p->sized->n_values * NT_CPU_LAYOUTS;
    p->plan->places = nt_cpu_arena_array(&p->plan->arena, n_slots, sizeof *p->plan->places);
    p->slots = nt_cpu_arena_array(temporary, n_slots, sizeof *p->slots);
    p->blocks = nt_cpu_arena_array(temporary, p->program->n_steps + n_slots, sizeof *p->blocks);
    if (!p->plan->places || !p->slots || !p->blocks)
        return NT_ERR_MEMORY;

    place_graph_values(p);
    resolve_views(p);
    add_blocks(p);
    size_t total = 0;
    NT_CPU_TRY(nt_host_plan_blocks(p->sized->host, p->blocks, p->n_blocks, &total));
    p->plan->scratch_bytes = nt_cpu_max(total, ALIGNMENT);
    record_offsets(p);
    return NT_OK;
}

nt_status nt_cpu_plan_memory(const nt_cpu_program *program, const nt_graph *sized, nt_cpu_plan *plan)
{
    nt_cpu_arena temporary = { .host = sized->host };
    planner p = { .program = program, .sized = sized, .plan = plan };
    nt_status status = lay_out(&p, &temporary);
    nt_cpu_arena_free(temporary);
    return status;
}
