/* The CPU backend's vtable. */
#include "cpu.h"

static nt_status supports_node(const nt_offer *offer, const nt_node *node)
{
    return node->is_foreign ? nt_refuse(offer, "'%s' is not an operator that the library knows", node->op)
                            : NT_OK;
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

static nt_status prepare(void *self, void *program, const nt_graph *sized, void **plan, size_t *scratch_bytes)
{
    (void)self;
    (void)program;
    size_t most_operands = 0;
    for (size_t i = 0; i < sized->n_nodes; i++) {
        size_t operands = sized->nodes[i]->n_inputs + sized->nodes[i]->n_outputs;
        most_operands = operands > most_operands ? operands : most_operands;
    }
    *plan = NULL;
    *scratch_bytes = most_operands * sizeof(const nt_view *);
    return NT_OK;
}

static nt_status run_node(nt_call *call, const nt_node *node)
{
    const nt_view **inputs = call->scratch;
    const nt_view **outputs = inputs + node->n_inputs;
    for (size_t i = 0; i < node->n_inputs; i++)
        inputs[i] = node->inputs[i] ? call->values[node->inputs[i]->index] : NULL;
    for (size_t i = 0; i < node->n_outputs; i++)
        outputs[i] = node->outputs[i] ? call->values[node->outputs[i]->index] : NULL;
    return nt_call_reference(call, node, inputs, outputs);
}

static nt_status run(void *self, void *program, nt_call *call)
{
    (void)self;
    (void)program;
    nt_status status = NT_OK;
    for (size_t i = 0; i < call->graph->n_nodes && status == NT_OK; i++) {
        status = nt_call_check(call);
        if (status == NT_OK)
            status = run_node(call, call->graph->nodes[i]);
    }
    return status;
}

static void release(void *self, void *program)
{
    (void)self;
    (void)program;
}

const nt_backend_vtable nt_cpu_backend = {
    .struct_size = sizeof(nt_backend_vtable),
    .core_version = NT_CORE_VERSION,
    .name = "cpu",
    .flags = NT_BACKEND_HOST_VALUES,
    .supports = supports,
    .compile = compile,
    .run = run,
    .release = release,
    .prepare = prepare,
};
