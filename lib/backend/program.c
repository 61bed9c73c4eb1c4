#include "backend/program.h"

#include "backend/async.h"
#include "backend/blocks.h"
#include "backend/device.h"
#include "backend/device_weights.h"
#include "backend/host_values.h"
#include "backend/profile.h"
#include "backend/program_cache.h"
#include "backend/shape_needs.h"
#include "backend/signed_int8.h"
#include "backend/sizing.h"
#include "eval/fold.h"

struct nt_program {
    nt_arena arena;
    const nt_backend *backend;
    const nt_subgraph *subgraph;
    const bool *is_deciding;
    bool *is_ragged;                 /* as the inputs; may be NULL */
    nt_port_place *places;           /* as the inputs and then the outputs; may be NULL */
    const nt_view *const *constants; /* with NT_BACKEND_HOST_VALUES */
    void *compiled;
    bool is_compiled;
    bool is_outline;
    nt_ir_graph *fixed; /* holds its values and nodes, if it was made from an outline */
    nt_host_state host;
};

struct nt_plan {
    nt_ir_graph *sized; /* its arena holds the plan */
    const nt_program *program;
    nt_program *own_program; /* the same, if it was compiled for this plan */
    const nt_subgraph *subgraph;
    nt_host_values values;
    nt_signed_plan signed_inputs;
    size_t scratch_bytes;
    size_t scratch_buffer_bytes;
    void *prepared;
    bool is_prepared;
    nt_host_state host;
};

static bool wants_host_values(const nt_program *program)
{
    return program->backend->vtable.flags & NT_BACKEND_HOST_VALUES;
}

/* The other flags have the core itself work with the sizes in a plan. */
static nt_status find_ragged_inputs(nt_program *program)
{
    const nt_backend *backend = program->backend;
    const uint64_t harmless = NT_BACKEND_ONE_AT_A_TIME | NT_BACKEND_BOUNDED_SHAPES;
    if (!backend->vtable.is_ragged || backend->vtable.flags & ~harmless)
        return NT_OK;
    const nt_graph *graph = &program->subgraph->graph;
    program->is_ragged = nt_arena_alloc(&program->arena, graph->n_inputs, sizeof *program->is_ragged);
    if (!program->is_ragged)
        return NT_ERR_MEMORY;
    nt_backend_enter(backend);
    for (size_t i = 0; i < graph->n_inputs; i++)
        program->is_ragged[i] =
            !nt_program_is_sized_by_data(program, i) &&
            backend->vtable.is_ragged(backend->state, program->compiled, graph->inputs[i]);
    nt_backend_leave(backend);
    return NT_OK;
}

static nt_status place_ports(nt_program *program)
{
    const nt_backend *backend = program->backend;
    const nt_graph *graph = &program->subgraph->graph;
    if (!backend->vtable.place_of)
        return NT_OK;
    size_t count = graph->n_inputs + graph->n_outputs;
    program->places = nt_arena_alloc(&program->arena, count, sizeof *program->places);
    if (!program->places)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        bool is_input = i < graph->n_inputs;
        const nt_value *port = is_input ? graph->inputs[i] : graph->outputs[i - graph->n_inputs];
        nt_backend_enter(backend);
        nt_port_place place = backend->vtable.place_of(backend->state, program->compiled, port);
        nt_backend_leave(backend);
        if (place != NT_PORT_ON_DEVICE && place != NT_PORT_ON_HOST && (place != NT_PORT_UNREAD || !is_input))
            return nt_fail(NT_ERR_BACKEND, "backend '%s': `place_of` gave %d for the %s '%s'",
                           backend->vtable.name, (int)place, is_input ? "input" : "output", port->name);
        program->places[i] = place;
    }
    return NT_OK;
}

static nt_status compile(nt_program *program, const nt_env *env)
{
    const nt_backend *backend = program->backend;
    NT_TRY(nt_device_weights_begin(&program->arena, program->subgraph, backend));
    program->is_deciding = nt_find_deciding_values(&program->arena, program->subgraph);
    if (!program->is_deciding)
        return NT_ERR_MEMORY;
    program->host.env = env;
    program->is_outline = backend->vtable.flags & NT_BACKEND_FIXED_SHAPES &&
                          !nt_graph_has_fixed_sizes(&program->subgraph->graph);
    if (program->is_outline)
        return NT_OK;
    if (wants_host_values(program))
        NT_TRY(nt_host_values_pin(&program->arena, program->subgraph, &program->constants));

    NT_TRY(nt_load_or_compile(env, backend, &program->host, &program->subgraph->graph, &program->compiled));
    program->is_compiled = true;
    NT_TRY(place_ports(program));
    return find_ragged_inputs(program);
}

static nt_status create(const nt_env *env, const nt_backend *backend, nt_program **program)
{
    *program = nt_alloc(&env->ctx->allocator, 1, sizeof **program);
    if (!*program)
        return NT_ERR_MEMORY;
    nt_arena_init(&(*program)->arena, &env->ctx->allocator);
    (*program)->backend = backend;
    return NT_OK;
}

nt_status nt_program_compile(const nt_env *env, const nt_backend *backend, const nt_region *region,
                             nt_program **program)
{
    NT_TRY(create(env, backend, program));
    nt_program *made = *program;
    nt_status status =
        nt_subgraph_build(&made->arena, &made->host.host, backend->vtable.flags, region, &made->subgraph);
    if (status == NT_OK)
        status = compile(made, env);
    if (status != NT_OK) {
        nt_program_release(*program);
        *program = NULL;
    }
    return status;
}

void nt_program_release(nt_program *program)
{
    if (!program)
        return;
    const nt_backend *backend = program->backend;
    if (program->is_compiled) {
        nt_backend_enter(backend);
        backend->vtable.release(backend->state, program->compiled);
        nt_backend_leave(backend);
    }
    nt_arena_clear(&program->arena);
    nt_ir_graph_destroy(program->fixed);
    nt_free(&program->arena.allocator, program);
}

const nt_subgraph *nt_program_graph(const nt_program *program)
{
    return program->subgraph;
}

bool nt_program_is_outline(const nt_program *program)
{
    return program->is_outline;
}

static nt_status size_graph(const nt_program *program, const nt_view *const *inputs, nt_ir_graph *sized)
{
    if (program->subgraph->is_shifted)
        NT_TRY(nt_signed_retype(&sized->arena, program->subgraph, &inputs));
    return nt_size_graph(program->subgraph, program->is_deciding, inputs, sized);
}

nt_status nt_program_meets_empty(const nt_program *program, const nt_view *const *inputs, bool *meets_empty)
{
    nt_ir_graph *sized = NULL;
    NT_TRY(nt_ir_graph_create(&program->arena.allocator, nt_eval_fold, &sized));
    nt_status status = size_graph(program, inputs, sized);
    *meets_empty = status == NT_OK && nt_values_may_be_empty(&sized->values);
    nt_ir_graph_destroy(sized);
    return status;
}

/* The caller releases *program, even after a failure. */
static nt_status compile_fixed(const nt_program *outline, const nt_view *const *inputs, nt_program **program)
{
    NT_TRY(create(outline->host.env, outline->backend, program));
    nt_program *made = *program;
    NT_TRY(nt_ir_graph_create(&made->arena.allocator, nt_eval_fold, &made->fixed));
    NT_TRY(size_graph(outline, inputs, made->fixed));
    NT_TRY(nt_subgraph_build_fixed(&made->arena, made->fixed, &made->host.host, outline->subgraph,
                                   &made->subgraph));
    return compile(made, outline->host.env);
}

bool nt_program_is_sized_by_data(const nt_program *program, size_t input)
{
    return program->is_deciding[program->subgraph->graph.inputs[input]->index];
}

bool nt_program_is_ragged(const nt_program *program, size_t input)
{
    return program->is_ragged && program->is_ragged[input];
}

static nt_status prepare_on_backend(nt_plan *plan)
{
    const nt_program *program = plan->program;
    const nt_backend *backend = program->backend;
    nt_host_begin(&plan->host, program->host.env);
    if (!backend->vtable.prepare)
        return NT_OK;
    size_t bytes = 0;
    nt_backend_enter(backend);
    nt_status status = backend->vtable.prepare(backend->state, program->compiled, &plan->subgraph->graph,
                                               &plan->prepared, &bytes);
    if (status == NT_OK && backend->vtable.scratch_buffer_bytes)
        plan->scratch_buffer_bytes =
            backend->vtable.scratch_buffer_bytes(backend->state, program->compiled, plan->prepared);
    nt_backend_leave(backend);
    plan->is_prepared = status == NT_OK;
    NT_TRY(nt_host_finish(&plan->host, backend, status));
    return nt_reserve_block(&plan->scratch_bytes, bytes, &(size_t){ 0 });
}

static nt_status prepare(nt_plan *plan, const nt_view *const *inputs)
{
    if (plan->program->is_outline) {
        NT_TRY(compile_fixed(plan->program, inputs, &plan->own_program));
        plan->program = plan->own_program;
    }
    const nt_program *program = plan->program;
    NT_TRY(size_graph(program, inputs, plan->sized));
    NT_TRY(nt_subgraph_build_sized(plan->sized, &plan->host.host, program->subgraph, &plan->subgraph));
    NT_TRY(prepare_on_backend(plan));
    if (program->subgraph->is_shifted)
        NT_TRY(nt_signed_plan_inputs(&plan->sized->arena, plan->subgraph, &plan->signed_inputs,
                                     &plan->scratch_bytes));
    if (!wants_host_values(program))
        return NT_OK;
    plan->values.constants = program->constants;
    return nt_host_values_plan(&plan->sized->arena, &plan->subgraph->graph, &plan->values,
                               &plan->scratch_bytes);
}

nt_status nt_plan_prepare(const nt_program *program, const nt_view *const *inputs, nt_plan **plan)
{
    *plan = NULL;
    nt_ir_graph *sized = NULL;
    NT_TRY(nt_ir_graph_create(&program->arena.allocator, nt_eval_fold, &sized));
    nt_plan *made = nt_arena_alloc(&sized->arena, 1, sizeof *made);
    if (!made) {
        nt_ir_graph_destroy(sized);
        return NT_ERR_MEMORY;
    }
    made->sized = sized;
    made->program = program;
    nt_status status = prepare(made, inputs);
    if (status == NT_OK)
        *plan = made;
    else
        nt_plan_release(made);
    return status;
}

void nt_plan_release(nt_plan *plan)
{
    const nt_backend *backend = plan->program->backend;
    if (plan->is_prepared && backend->vtable.release_plan) {
        nt_backend_enter(backend);
        backend->vtable.release_plan(backend->state, plan->program->compiled, plan->prepared);
        nt_backend_leave(backend);
    }
    nt_program *own_program = plan->own_program;
    nt_ir_graph_destroy(plan->sized);
    nt_program_release(own_program);
}

const nt_subgraph *nt_plan_graph(const nt_plan *plan)
{
    return plan->subgraph;
}

const nt_backend *nt_plan_backend(const nt_plan *plan)
{
    return plan->program->backend;
}

nt_port_place nt_plan_place_of(const nt_plan *plan, size_t operand)
{
    return plan->program->places ? plan->program->places[operand] : NT_PORT_ON_DEVICE;
}

size_t nt_plan_scratch_bytes(const nt_plan *plan)
{
    return plan->scratch_bytes;
}

size_t nt_plan_scratch_buffer_bytes(const nt_plan *plan)
{
    return plan->scratch_buffer_bytes;
}

/* One of unknown rank is left empty, until the backend allocates it. */
static nt_status size_output(const nt_value *value, nt_tensor *tensor)
{
    nt_status status =
        value->rank == NT_UNKNOWN
            ? nt_device_resize(tensor, value->dtype ? value->dtype : NT_UINT8, 1, &(int64_t){ 0 })
            : nt_device_resize(tensor, value->dtype, value->rank, value->dims);
    if (status == NT_OK && value->quantization)
        status = nt_tensor_set_quantization(tensor, value->quantization);
    return status == NT_OK ? NT_OK : nt_error_wrap(status, "output '%s'", value->name);
}

nt_status nt_plan_run(const nt_plan *plan, const nt_run *run, const nt_view *const *inputs,
                      const nt_view *const *outputs, void *scratch)
{
    const nt_program *program = plan->program;
    const nt_backend *backend = program->backend;
    const nt_graph *graph = &plan->subgraph->graph;
    for (size_t i = 0; i < graph->n_outputs; i++)
        NT_TRY(size_output(graph->outputs[i], (nt_tensor *)outputs[i]));

    nt_call_state state; /* not zeroed, as its message is long and this is the hot path */
    state.run = run;
    state.completion = NULL;
    state.call = (nt_call){ .struct_size = sizeof(nt_call),
                            .host = &state.host.host,
                            .graph = graph,
                            .inputs = inputs,
                            .outputs = outputs,
                            .plan = plan->prepared,
                            .scratch = scratch,
                            .user = run->user,
                            .scratch_buffer = run->scratch_buffer,
                            .is_profiled = run->profile != NULL };
    if (program->subgraph->is_shifted)
        nt_signed_shift_inputs(&plan->signed_inputs, &state.call);
    if (wants_host_values(program))
        nt_host_values_bind(&plan->values, &state.call);
    nt_host_begin(&state.host, program->host.env);

    nt_backend_enter(backend);
    nt_status status = nt_run_check(run); /* after the wait for its turn */
    if (run->profile)
        nt_profile_begin_call(run->profile, backend);
    if (status == NT_OK)
        status = backend->vtable.start ? nt_async_run(backend, program->compiled, &state)
                                       : backend->vtable.run(backend->state, program->compiled, &state.call);
    nt_backend_leave(backend);
    if (program->subgraph->is_shifted)
        nt_signed_restore_outputs(&state.call);
    return nt_host_finish(&state.host, backend, status);
}
