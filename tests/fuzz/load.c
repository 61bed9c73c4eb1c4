/* The readers of nets. The content chooses the reader, so the targets caffe2, onnx and text differ in their
 * seeds alone. */
#include "tests/fuzz/fuzz.h"

static void measure_names(void *user, const nt_net_op *op)
{
    volatile size_t *total = user;
    *total += strlen(op->type);
    for (size_t i = 0; i < op->n_inputs; i++)
        *total += strlen(op->inputs[i]);
    for (size_t i = 0; i < op->n_outputs; i++)
        *total += strlen(op->outputs[i]);
    for (size_t i = 0; i < op->n_attrs; i++)
        *total += strlen(op->attrs[i].name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    nt_context *ctx = fuzz_context();
    nt_workspace *ws = NULL;
    fuzz_require(nt_workspace_create(ctx, &ws));
    nt_net *net = fuzz_load(ws, &(nt_source){ .data = data, .size = size });
    if (net) {
        nt_net_each_op(net, measure_names, &(size_t){ 0 });
        nt_net_check(ws, net);
    }
    nt_net_release(net);
    nt_workspace_release(ws);
    nt_context_release(ctx);
    return 0;
}
