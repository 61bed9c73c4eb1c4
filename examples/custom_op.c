/* A custom op, com.example's Repeat, and a program that runs it between two ops of ONNX.
 *
 *     cc custom_op.c $(pkg-config --cflags --libs nettransform) -o custom_op
 *     ./custom_op
 */
#include <stdio.h>
#include <stdlib.h>

#include <nettransform/nettransform.h>

/* The op. It repeats each element of a vector as often as the attribute `times` says. */

static nt_status infer_repeat(void *self, nt_custom_rule *rule)
{
    (void)self;
    const nt_custom_input *x = rule->inputs[0];
    const nt_attr *times = nt_attr_find(rule->op->attrs, rule->op->n_attrs, "times");
    if (!times || times->kind != NT_ATTR_INT || times->i < 1)
        return nt_custom_fail(NT_ERR_GRAPH, "`times` must be a positive int");
    if (x->dtype != NT_FLOAT32 || x->rank != 1)
        return nt_custom_fail(NT_ERR_UNSUPPORTED, "only a float32 vector can be repeated");

    /* This keeps a symbol and its bound, so the ops that follow can still go to any backend. */
    nt_size length = nt_size_mul(rule, x->dims[0], nt_size_of(times->i));
    return nt_custom_set_output(rule, 0, NT_FLOAT32, 1, &length);
}

static nt_status run_repeat(void *self, const nt_custom_call *call)
{
    (void)self;
    size_t times = (size_t)nt_attr_find(call->op->attrs, call->op->n_attrs, "times")->i;
    const float *x = call->inputs[0]->data;
    float *y = call->outputs[0]->data;
    for (size_t i = 0; i < call->outputs[0]->count; i++)
        y[i] = x[i / times];
    return NT_OK;
}

static const nt_custom_op repeat = {
    .struct_size = sizeof repeat,
    .format = NT_FORMAT_ONNX,
    .domain = "com.example",
    .type = "Repeat",
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .infer = infer_repeat,
    .run = run_repeat,
};

/* Trying it out. embed.c shows how a server would handle errors. */

static void must(nt_status status)
{
    if (status != NT_OK) {
        fprintf(stderr, "custom_op: %s\n", nt_last_error());
        exit(EXIT_FAILURE);
    }
}

static void add_op(nt_net *net, nt_net_op op, const char *input, const char *output)
{
    op.struct_size = sizeof op;
    op.inputs = &input;
    op.n_inputs = 1;
    op.outputs = &output;
    op.n_outputs = 1;
    must(nt_net_add_op(net, &op));
}

/* A net from nt_net_load would do as well. */
static nt_net *build_net(nt_context *ctx)
{
    const nt_attr times = { .name = "times", .kind = NT_ATTR_INT, .i = 3 };
    nt_net *net;
    must(nt_net_create(ctx, NT_FORMAT_ONNX, "repeat", &net));
    must(nt_net_set_opset(net, "com.example", 1));
    must(nt_net_add_input(net, "x", "batch"));
    add_op(net, (nt_net_op){ .type = "Relu" }, "x", "a");
    add_op(net, (nt_net_op){ .domain = "com.example", .type = "Repeat", .attrs = &times, .n_attrs = 1 }, "a",
           "b");
    add_op(net, (nt_net_op){ .type = "Neg" }, "b", "y");
    must(nt_net_add_output(net, "y", NULL));
    return net;
}

int main(void)
{
    nt_context *ctx;
    nt_workspace *ws;
    must(nt_context_create(NULL, &ctx));
    must(nt_custom_op_register(ctx, &repeat, NULL));
    must(nt_context_set_option(ctx, "max_batch_size", "8"));
    must(nt_workspace_create(ctx, &ws));
    nt_net *net = build_net(ctx);

    nt_report *report;
    must(nt_transform_with(ws, net, NULL, NULL, NULL, &report));
    for (size_t i = 0; i < nt_report_op_count(report); i++) {
        const nt_placement *op = nt_report_op_at(report, i);
        printf("%-7s %s\n", op->type, op->place == NT_PLACE_PARTITION ? "taken" : op->reason);
    }
    nt_report_release(report);

    nt_predictor *predictor;
    must(nt_predictor_create(ws, net, NULL, &predictor));
    const nt_port *port = nt_predictor_output_at(predictor, 0);
    printf("y has %s elements, at most %lld\n", port->dim_names[0], (long long)port->bounds[0]);

    nt_binding input = { "x", NULL };
    nt_binding output = { "y", NULL };
    must(nt_tensor_create(ctx, NT_FLOAT32, 1, (const int64_t[]){ 2 }, &input.tensor));
    memcpy(nt_tensor_data(input.tensor), (const float[]){ 1, 4 }, 2 * sizeof(float));
    must(nt_predictor_run(predictor, &input, 1, &output, 1, NULL));
    const float *y = nt_tensor_data(output.tensor);
    printf("y =");
    for (size_t i = 0; i < nt_tensor_view(output.tensor)->count; i++)
        printf(" %g", y[i]);
    printf("\n");

    nt_tensor_release(output.tensor);
    nt_tensor_release(input.tensor);
    nt_predictor_release(predictor);
    nt_net_release(net);
    nt_workspace_release(ws);
    nt_context_release(ctx);
    return EXIT_SUCCESS;
}
