/* The backend behind the option `reference`: each node in turn, on its plain kernel. */
#include "backend/registry.h"
#include "base/error.h"

static nt_status supports_node(const nt_offer *offer, const nt_node *node)
{
    return node->is_foreign ? nt_refuse(offer, "%s has no reference kernel", node->op) : NT_OK;
}

static nt_status supports(void *self, const nt_offer *offer)
{
    (void)self;
    return nt_offer_each_node(offer, supports_node);
}

static nt_status compile(void *self, const nt_graph *graph, void **program)
{
    (void)self;
    (void)graph;
    *program = NULL;
    return NT_OK;
}

/* The scratch lists the views of one node's operands. */
static nt_status prepare(void *self, void *program, const nt_graph *sized, void **plan, size_t *scratch_bytes)
{
    (void)self;
    (void)program;
    *plan = NULL;
    size_t most = 0;
    for (size_t i = 0; i < sized->n_nodes; i++) {
        size_t count = sized->nodes[i]->n_inputs + sized->nodes[i]->n_outputs;
        most = count > most ? count : most;
    }
    *scratch_bytes = most * sizeof(nt_view *);
    return NT_OK;
}

static void list_views(const nt_call *call, const nt_value *const *operands, size_t count,
                       const nt_view **views)
{
    for (size_t i = 0; i < count; i++)
        views[i] = operands[i] ? call->values[operands[i]->index] : NULL;
}

static nt_status run(void *self, void *program, nt_call *call)
{
    (void)self;
    (void)program;
    const nt_view **views = call->scratch;
    for (size_t i = 0; i < call->graph->n_nodes; i++) {
        const nt_node *node = call->graph->nodes[i];
        list_views(call, node->inputs, node->n_inputs, views);
        list_views(call, node->outputs, node->n_outputs, views + node->n_inputs);
        NT_TRY(nt_call_check(call));
        NT_TRY(nt_call_reference(call, node, views, views + node->n_inputs));
        nt_call_node_done(call, i, NT_REFERENCE_KERNEL);
    }
    return NT_OK;
}

static void release(void *self, void *program)
{
    (void)self;
    (void)program;
}

const nt_backend nt_reference_backend = {
    .vtable = { .struct_size = sizeof(nt_backend_vtable),
                .core_version = NT_CORE_VERSION,
                .name = "reference",
                .flags = NT_BACKEND_HOST_VALUES,
                .supports = supports,
                .compile = compile,
                .run = run,
                .release = release,
                .prepare = prepare },
};
