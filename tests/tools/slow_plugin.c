/* A plug-in that sleeps in each Tanh. Loaded with costs=stated, it says that a launch takes a second. */
#include <time.h>

#include <nettransform/plugin.h>

enum {
    MAX_OPERANDS = 8,
    TANH_NANOSECONDS = 20000000
};

static nt_status supports(void *self, const nt_offer *offer)
{
    (void)self;
    for (size_t i = 0; i < offer->graph->n_nodes; i++) {
        const nt_node *node = offer->graph->nodes[i];
        if (node->is_foreign || node->n_inputs + node->n_outputs > MAX_OPERANDS)
            return nt_refuse(offer, "no kernel for this %s", node->op);
    }
    return NT_OK;
}

static nt_status compile(void *self, const nt_graph *graph, void **program)
{
    (void)graph;
    *program = self;
    return NT_OK;
}

static nt_status run_node(nt_call *call, const nt_node *node)
{
    const nt_view *views[MAX_OPERANDS];
    for (size_t i = 0; i < node->n_inputs + node->n_outputs; i++) {
        const nt_value *value = i < node->n_inputs ? node->inputs[i] : node->outputs[i - node->n_inputs];
        views[i] = value ? call->values[value->index] : NULL;
    }
    if (strcmp(node->op, "Tanh") == 0)
        nanosleep(&(struct timespec){ .tv_nsec = TANH_NANOSECONDS }, NULL);
    return nt_call_reference(call, node, views, views + node->n_inputs);
}

static nt_status run(void *self, void *program, nt_call *call)
{
    (void)self, (void)program;
    nt_status status = NT_OK;
    for (size_t i = 0; i < call->graph->n_nodes && status == NT_OK; i++)
        status = run_node(call, call->graph->nodes[i]);
    return status;
}

static void release(void *self, void *program)
{
    (void)self, (void)program;
}

static nt_status state_costs(void *self, nt_host *host, nt_costs *costs)
{
    (void)self, (void)host;
    costs->flops_per_second = 2e12;
    costs->partition_seconds = 1;
    costs->memory_bytes = 8000000000;
    return NT_OK;
}

static nt_status load_plugin(nt_loader *loader)
{
    const nt_backend_vtable vtable = {
        .struct_size = sizeof vtable,
        .core_version = NT_CORE_VERSION,
        .name = "slow",
        .flags = NT_BACKEND_HOST_VALUES,
        .supports = supports,
        .compile = compile,
        .run = run,
        .release = release,
        .costs = nt_loader_argument(loader, "costs") ? state_costs : NULL,
    };
    return nt_loader_add_backend(loader, NULL, &vtable, NULL);
}

NT_DEFINE_PLUGIN(load_plugin)
