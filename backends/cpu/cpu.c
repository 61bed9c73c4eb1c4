/* The CPU backend's vtable. */
#include "backends/cpu/cpu.h"

#include "backends/cpu/isa.h"
#include "backends/cpu/program.h"
#include "backends/cpu/steps/bags.h"

/* These run faster as their expansions, whose parts have fast kernels. */
static const char *const composites[] = { "Attention", "GroupNormalization", "InstanceNormalization",
                                          "RMSNormalization", "RotaryEmbedding" };

static nt_status supports_node(const nt_offer *offer, const nt_node *node)
{
    for (size_t i = 0; i < sizeof composites / sizeof composites[0]; i++) {
        if (strcmp(node->op, composites[i]) == 0)
            return nt_refuse(offer, "no kernel for %s as a whole", node->op);
    }
    return node->is_foreign ? nt_refuse(offer, "no kernel for %s", node->op) : NT_OK;
}

static nt_status supports(void *self, const nt_offer *offer)
{
    (void)self;
    return nt_offer_each_node(offer, supports_node);
}

static nt_status compile(void *self, const nt_graph *graph, void **program)
{
    const nt_cpu_kernels *kernels = self;
    if (!kernels)
        NT_CPU_TRY(nt_cpu_choose_kernels(graph->host, &kernels));
    nt_cpu_program *compiled = NULL;
    NT_CPU_TRY(nt_cpu_compile(graph, kernels, &compiled));
    *program = compiled;
    return NT_OK;
}

static nt_status prepare(void *self, void *program, const nt_graph *sized, void **plan, size_t *scratch_bytes)
{
    (void)self;
    nt_cpu_plan *prepared = NULL;
    NT_CPU_TRY(nt_cpu_prepare(program, sized, &prepared));
    *plan = prepared;
    *scratch_bytes = prepared->scratch_bytes;
    return NT_OK;
}

static bool is_ragged(void *self, void *program, const nt_value *input)
{
    (void)self;
    (void)program;
    return nt_cpu_is_ragged(input);
}

static nt_status run(void *self, void *program, nt_call *call)
{
    (void)self;
    return nt_cpu_run(program, call->plan, call);
}

static void release_plan(void *self, void *program, void *plan)
{
    (void)self;
    (void)program;
    nt_cpu_arena_free(((nt_cpu_plan *)plan)->arena);
}

static void release(void *self, void *program)
{
    (void)self;
    nt_cpu_arena_free(((nt_cpu_program *)program)->arena);
}

const nt_backend_vtable nt_cpu_backend = {
    .struct_size = sizeof(nt_backend_vtable),
    .core_version = NT_CORE_VERSION,
    .name = "cpu",
    .supports = supports,
    .compile = compile,
    .run = run,
    .release = release,
    .prepare = prepare,
    .release_plan = release_plan,
    .is_ragged = is_ragged,
};
