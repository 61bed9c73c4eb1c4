/* A backend of release 0.1. It computes Relu and Sub itself, and the rest through the host. */
#include <stdio.h>

#include <nettransform/plugin.h>

enum {
    MAX_OPERANDS = 8
};

typedef struct card {
    nt_host *host;
    char clock[16];
} card;

static nt_status supports_node(const nt_offer *offer, const nt_node *node)
{
    if (node->is_foreign || nt_node_is(node, "Tanh") || node->n_inputs + node->n_outputs > MAX_OPERANDS)
        return nt_refuse(offer, "the old card has no %s", node->op);
    return NT_OK;
}

static nt_status supports(void *self, const nt_offer *offer)
{
    (void)self;
    return nt_offer_each_node(offer, supports_node);
}

static nt_status compile(void *self, const nt_graph *graph, void **program)
{
    for (size_t i = 0; i < graph->n_values; i++) {
        const void *data = NULL;
        if (graph->values[i]->is_constant &&
            (nt_value_data(graph, graph->values[i], &data) != NT_OK || !data))
            return nt_host_fail(graph->host, NT_ERR_BACKEND, "a weight has no data");
    }
    *program = self;
    return NT_OK;
}

static nt_status prepare(void *self, void *program, const nt_graph *sized, void **plan, size_t *scratch_bytes)
{
    (void)self, (void)program;
    *plan = (void *)sized;
    *scratch_bytes = MAX_OPERANDS * sizeof(const nt_view *);
    return NT_OK;
}

static void compute(void *argument, size_t index, size_t worker)
{
    (void)worker;
    const nt_view **views = argument;
    float a = ((const float *)views[0]->data)[index];
    if (views[2])
        ((float *)views[2]->data)[index] = a - ((const float *)views[1]->data)[index];
    else
        ((float *)views[1]->data)[index] = a > 0 ? a : 0;
}

static nt_status run_node(nt_call *call, const nt_node *node)
{
    const nt_view **views = call->scratch;
    size_t count = (size_t)node->outputs[0]->count;
    views[2] = NULL;
    for (size_t i = 0; i < node->n_inputs + node->n_outputs; i++) {
        const nt_value *value = i < node->n_inputs ? node->inputs[i] : node->outputs[i - node->n_inputs];
        views[i] = value ? call->values[value->index] : NULL;
    }
    if (!nt_node_is(node, "Relu") && !nt_node_is(node, "Sub"))
        return nt_call_reference(call, node, views, views + node->n_inputs);
    nt_host_parallel_for(call->host, count, compute, (void *)views);
    return NT_OK;
}

static nt_status run(void *self, void *program, nt_call *call)
{
    if (program != self || call->plan != call->graph)
        return nt_host_fail(call->host, NT_ERR_BACKEND, "the call has another program or plan");
    nt_status status = nt_call_check(call);
    for (size_t i = 0; i < call->graph->n_nodes && status == NT_OK; i++) {
        status = run_node(call, call->graph->nodes[i]);
        nt_call_node_done(call, i, "old_kernel");
    }
    return status;
}

static void release(void *self, void *program)
{
    (void)self, (void)program;
}

static void destroy(void *self)
{
    nt_host_free(((card *)self)->host, self);
}

static const nt_option_info *option_at(void *self, size_t index)
{
    static const nt_option_info clock = { sizeof clock, "clock", "TEXT", "low", "How fast the card runs" };
    (void)self;
    return index == 0 ? &clock : NULL;
}

static nt_status set_option(void *self, nt_host *host, const char *key, const char *value)
{
    (void)host, (void)key;
    card *c = self;
    snprintf(c->clock, sizeof c->clock, "%s", value);
    return NT_OK;
}

static nt_status get_option(void *self, nt_host *host, const char *key, char *buffer, size_t capacity)
{
    (void)host, (void)key;
    snprintf(buffer, capacity, "%s", ((const card *)self)->clock);
    return NT_OK;
}

static nt_status state_costs(void *self, nt_host *host, nt_costs *costs)
{
    (void)self, (void)host;
    costs->memory_bytes = 1000000;
    return NT_OK;
}

static nt_status load_plugin(nt_loader *loader)
{
    const nt_backend_vtable vtable = {
        .struct_size = sizeof vtable,
        .core_version = NT_CORE_VERSION,
        .name = "old",
        .flags = NT_BACKEND_HOST_VALUES,
        .supports = supports,
        .compile = compile,
        .run = run,
        .release = release,
        .prepare = prepare,
        .destroy = destroy,
        .option_at = option_at,
        .set_option = set_option,
        .get_option = get_option,
        .costs = state_costs,
    };
    card *c = nt_host_allocate(loader->host, sizeof *c);
    if (!c)
        return NT_ERR_MEMORY;
    *c = (card){ loader->host, "low" };
    nt_status status = nt_loader_add_backend(loader, NULL, &vtable, c);
    if (status != NT_OK)
        destroy(c);
    return status;
}

NT_DEFINE_PLUGIN(load_plugin)
