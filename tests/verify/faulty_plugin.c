/* An accelerator that is faulty on purpose. Each argument lists ops by type or position, as in "Tanh+57".
 *
 *   wrong     the last element of the result is 1 too large
 *   nan       it is NaN
 *   fused     it is 1 too large if the op reads a value that never leaves the partition
 *   drifting  every element is too large by 3 parts in 100,000
 *   failing   a run fails
 *   broken    a compile fails */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <nettransform/plugin.h>

enum {
    MAX_OPERANDS = 8,
    LIST_SIZE = 64
};

typedef enum flaw {
    WRONG,
    NOT_A_NUMBER,
    FUSED,
    DRIFTING,
    FAILING,
    BROKEN,
    FLAW_COUNT
} flaw;

typedef struct card {
    char lists[FLAW_COUNT][LIST_SIZE]; /* "+Tanh+57+" */
} card;

static bool has_flaw(const card *c, flaw which, const nt_node *node)
{
    char type[LIST_SIZE];
    char position[LIST_SIZE];
    snprintf(type, sizeof type, "+%s+", node->source->type);
    snprintf(position, sizeof position, "+%" PRId64 "+", node->source->net_pos);
    return strstr(c->lists[which], type) || strstr(c->lists[which], position);
}

static nt_status supports_node(const nt_offer *offer, const nt_node *node)
{
    if (node->is_foreign || node->n_inputs > MAX_OPERANDS || node->n_outputs > MAX_OPERANDS)
        return nt_refuse(offer, "no kernel");
    return NT_OK;
}

static nt_status supports(void *self, const nt_offer *offer)
{
    (void)self;
    return nt_offer_each_node(offer, supports_node);
}

static nt_status compile(void *self, const nt_graph *graph, void **program)
{
    *program = self;
    for (size_t i = 0; i < graph->n_nodes; i++) {
        if (has_flaw(self, BROKEN, graph->nodes[i]))
            return nt_host_fail(graph->host, NT_ERR_BACKEND, "the compiler gave up");
    }
    return NT_OK;
}

static bool reads_inner_value(const nt_graph *graph, const nt_node *node)
{
    const nt_value *value = node->n_inputs > 0 ? node->inputs[0] : NULL;
    for (size_t i = 0; i < graph->n_outputs; i++) {
        if (graph->outputs[i] == value)
            return false;
    }
    return value && value->producer;
}

static void spoil(const card *c, const nt_graph *graph, const nt_node *node, const nt_view *result)
{
    if (!result || result->count == 0)
        return;
    bool is_wrong = has_flaw(c, WRONG, node) || (has_flaw(c, FUSED, node) && reads_inner_value(graph, node));
    if (result->dtype == NT_INT64)
        ((int64_t *)result->data)[result->count - 1] += is_wrong;
    if (result->dtype != NT_FLOAT32)
        return;
    float *numbers = result->data;
    float factor = has_flaw(c, DRIFTING, node) ? 1.00003F : 1;
    for (size_t i = 0; i < result->count; i++)
        numbers[i] *= factor;
    numbers[result->count - 1] += has_flaw(c, NOT_A_NUMBER, node) ? NAN : (float)is_wrong;
}

static nt_status run_node(const card *c, nt_call *call, const nt_node *node)
{
    if (has_flaw(c, FAILING, node))
        return nt_host_fail(call->host, NT_ERR_BACKEND, "the device hung");
    const nt_view *inputs[MAX_OPERANDS] = { NULL };
    const nt_view *outputs[MAX_OPERANDS] = { NULL };
    for (size_t i = 0; i < MAX_OPERANDS; i++) {
        if (i < node->n_inputs && node->inputs[i])
            inputs[i] = call->values[node->inputs[i]->index];
        if (i < node->n_outputs && node->outputs[i])
            outputs[i] = call->values[node->outputs[i]->index];
    }
    nt_status status = nt_call_reference(call, node, inputs, outputs);
    if (status == NT_OK)
        spoil(c, call->graph, node, outputs[0]);
    return status;
}

static nt_status run(void *self, void *program, nt_call *call)
{
    (void)program;
    nt_status status = NT_OK;
    for (size_t i = 0; i < call->graph->n_nodes && status == NT_OK; i++)
        status = run_node(self, call, call->graph->nodes[i]);
    return status;
}

static void release(void *self, void *program)
{
    (void)self;
    (void)program;
}

static nt_status load_plugin(nt_loader *loader)
{
    static const char *const keys[FLAW_COUNT] = { "wrong", "nan", "fused", "drifting", "failing", "broken" };
    static const nt_backend_vtable vtable = { .struct_size = sizeof vtable,
                                              .core_version = NT_CORE_VERSION,
                                              .name = "faulty",
                                              .flags = NT_BACKEND_HOST_VALUES,
                                              .supports = supports,
                                              .compile = compile,
                                              .run = run,
                                              .release = release,
                                              .destroy = free };
    card *c = malloc(sizeof *c);
    if (!c)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < FLAW_COUNT; i++) {
        const char *list = nt_loader_argument(loader, keys[i]);
        snprintf(c->lists[i], LIST_SIZE, "+%s+", list ? list : "");
    }
    nt_status status = nt_loader_add_backend(loader, NULL, &vtable, c);
    if (status != NT_OK)
        free(c);
    return status;
}

NT_DEFINE_PLUGIN(load_plugin)
