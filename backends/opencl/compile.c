#include "backends/opencl/ops/op.h"

nt_status nt_cl_build(nt_cl_compiler *c, const char *preface, const char *file, nt_cl_kernel **kernel)
{
    nt_cl_arena arena = { .host = c->arena.host };
    nt_cl_text source = { .arena = &arena };
    nt_cl_append(&source, "%s%s%s%s", nt_cl_source_geometry, nt_cl_source_common, preface, file);
    if (source.has_failed)
        return NT_ERR_MEMORY;
    nt_string binary = c->saved.data ? nt_cl_saved_binary(c->saved, source.data) : (nt_string){ 0 };
    nt_status status = NT_OK;
    if (c->saved.data && !binary.data)
        status = nt_host_fail(arena.host, NT_ERR_FORMAT, "it was saved by a build with other kernels");
    else
        status = nt_cl_get_kernel(c->program->instance, arena.host, source.data, binary, kernel);
    nt_cl_arena_free(arena);
    return status;
}

/* They go up now, so that a device that is too small shows while the cut can still change. */
static nt_status upload_weights(const nt_cl_program *program)
{
    const nt_graph *graph = program->graph;
    for (size_t i = 0; i < graph->n_values; i++) {
        void *buffer = NULL;
        if (graph->values[i]->is_constant && program->usage[i].is_needed)
            NT_CL_TRY(nt_value_buffer(graph, graph->values[i], &buffer));
    }
    return NT_OK;
}

static nt_status fill_program(nt_cl_compiler *c)
{
    nt_cl_program *program = c->program;
    NT_CL_TRY(nt_cl_fuse(c));
    for (nt_cl_step *step = program->steps; step; step = step->next) {
        NT_CL_TRY(nt_cl_op_of_step(step)->build(c, step));
        program->can_fault = program->can_fault || step->fault;
    }
    return upload_weights(program);
}

static nt_status make_program(nt_cl_instance *instance, const nt_graph *graph, nt_string saved, void **made)
{
    NT_CL_TRY(
        nt_cl_open(instance, graph->host)); /* the core doesn't for a build, but the compiler is there */
    nt_cl_arena arena = { .host = graph->host };
    nt_cl_program *program = nt_cl_take(&arena, 1, sizeof *program);
    if (!program)
        return NT_ERR_MEMORY;
    *program = (nt_cl_program){ .arena = arena, .instance = instance, .graph = graph };
    nt_cl_compiler c = { program, { .host = graph->host }, saved };
    nt_status status = fill_program(&c);
    nt_cl_arena_free(c.arena);
    if (status == NT_OK)
        *made = program;
    else
        nt_cl_release(instance, program);
    return status;
}

nt_status nt_cl_compile(void *self, const nt_graph *graph, void **program)
{
    return make_program(self, graph, (nt_string){ 0 }, program);
}

nt_status nt_cl_load(void *self, const nt_graph *graph, const void *bytes, size_t size, void **program)
{
    return make_program(self, graph, (nt_string){ size > 0 ? bytes : "", size }, program);
}

void nt_cl_release(void *self, void *program)
{
    (void)self;
    nt_cl_arena_free(((nt_cl_program *)program)->arena);
}

nt_port_place nt_cl_place_of(void *self, void *program, const nt_value *port)
{
    (void)self;
    const nt_cl_usage *usage = &((const nt_cl_program *)program)->usage[port->index];
    if (usage->is_known)
        return NT_PORT_ON_HOST;
    return usage->is_needed ? NT_PORT_ON_DEVICE : NT_PORT_UNREAD;
}
