/* A whole backend, for Relu, Tanh and dense layers, as a plug-in. docs/backends.md walks through it.
 *     cc -shared -fPIC $(pkg-config --cflags nettransform) custom_backend.c -lm -o dense.so */
#include <math.h>

#include <nettransform/plugin.h>

/* A backend sees core operators, so Caffe2's FC and every opset's Gemm look alike here. */

static bool is_dense_layer(const nt_node *gemm)
{
    const nt_value *bias = nt_node_input(gemm, 2);
    return nt_node_attr(gemm, "transA")->i == 0 && nt_node_attr(gemm, "transB")->i == 1 &&
           nt_node_attr(gemm, "alpha")->f == 1 && nt_node_attr(gemm, "beta")->f == 1 && bias &&
           bias->rank == 1 && bias->count != NT_UNKNOWN && bias->count == gemm->outputs[0]->dims[1];
}

static nt_status supports_node(const nt_offer *offer, const nt_node *node)
{
    if (!nt_node_is(node, "Relu") && !nt_node_is(node, "Tanh") && !nt_node_is(node, "Gemm"))
        return nt_refuse(offer, "no kernel for %s", node->op);
    if (node->inputs[0]->dtype != NT_FLOAT32)
        return nt_refuse(offer, "only float32, not %s", nt_dtype_name(node->inputs[0]->dtype));
    if (nt_node_is(node, "Gemm") && !is_dense_layer(node))
        return nt_refuse(offer, "only the Gemm of a dense layer");
    return NT_OK;
}

static nt_status supports(void *self, const nt_offer *offer)
{
    (void)self;
    return nt_offer_each_node(offer, supports_node);
}

/* A device would upload its weights here (nt_value_data) and build its program. We need neither. */
static nt_status compile(void *self, const nt_graph *graph, void **program)
{
    (void)self, (void)graph;
    *program = NULL;
    return NT_OK;
}

static void release(void *self, void *program)
{
    (void)self, (void)program;
}

static void run_node(const nt_node *node, const nt_view *const *values)
{
    const nt_view *result = values[node->outputs[0]->index];
    const float *x = values[node->inputs[0]->index]->data;
    float *y = result->data;
    if (!nt_node_is(node, "Gemm")) {
        bool is_tanh = nt_node_is(node, "Tanh");
        for (size_t i = 0; i < result->count; i++)
            y[i] = is_tanh ? tanhf(x[i]) : fmaxf(x[i], 0);
        return;
    }

    const float *weights = values[node->inputs[1]->index]->data;
    const float *bias = values[node->inputs[2]->index]->data;
    int64_t depth = node->inputs[0]->dims[1];
    for (int64_t row = 0; row < result->dims[0]; row++) {
        for (int64_t unit = 0; unit < result->dims[1]; unit++) {
            float sum = bias[unit];
            for (int64_t k = 0; k < depth; k++)
                sum += x[row * depth + k] * weights[unit * depth + k];
            *y++ = sum;
        }
    }
}

/* The call's graph has this run's sizes, and NT_BACKEND_HOST_VALUES gives each of its values memory. */
static nt_status run(void *self, void *program, nt_call *call)
{
    (void)self, (void)program;
    for (size_t i = 0; i < call->graph->n_nodes; i++) {
        run_node(call->graph->nodes[i], call->values);
        nt_call_node_done(call, i, "loops"); /* optional: for `bench --profile` */
    }
    return NT_OK;
}

static const nt_backend_vtable dense_backend = {
    .struct_size = sizeof dense_backend,
    .core_version = NT_CORE_VERSION,
    .name = "dense",
    .flags = NT_BACKEND_HOST_VALUES,
    .supports = supports,
    .compile = compile,
    .run = run,
    .release = release,
};

static nt_status load(nt_loader *loader)
{
    return nt_loader_add_backend(loader, NULL, &dense_backend, NULL);
}

NT_DEFINE_PLUGIN(load)
