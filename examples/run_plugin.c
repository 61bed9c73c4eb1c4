/* Loads a plug-in, shows which ops it takes, and runs a model on it.
 *
 *     cc run_plugin.c $(pkg-config --cflags --libs nettransform) -o run_plugin
 *     ./run_plugin ./dense.so digits.onnx digits_input.npy
 */
#include <stdio.h>
#include <stdlib.h>

#include <nettransform/nettransform.h>

/* embed.c shows how a server would handle errors. */
static void must(nt_status status)
{
    if (status != NT_OK) {
        fprintf(stderr, "run_plugin: %s\n", nt_last_error());
        exit(EXIT_FAILURE);
    }
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fprintf(stderr, "usage: run_plugin PLUGIN digits.onnx digits_input.npy\n");
        return EXIT_FAILURE;
    }

    nt_context *ctx;
    nt_workspace *ws;
    nt_net *net;
    must(nt_context_create(NULL, &ctx));
    must(nt_plugin_load(ctx, argv[1], NULL, NULL));
    must(nt_workspace_create(ctx, &ws));
    must(nt_net_load(ws, argv[2], &net));

    nt_report *report;
    must(nt_transform_with(ws, net, NULL, NULL, NULL, &report));
    for (size_t i = 0; i < nt_report_op_count(report); i++) {
        const nt_placement *op = nt_report_op_at(report, i);
        printf("%-10s %s\n", op->type, op->place == NT_PLACE_PARTITION ? "taken" : op->reason);
    }
    nt_report_release(report);

    nt_predictor *predictor;
    nt_binding input = { "image", NULL };
    nt_binding output = { "confidence", NULL };
    must(nt_tensor_load(ctx, argv[3], &input.tensor));
    must(nt_predictor_create(ws, net, NULL, &predictor));
    must(nt_predictor_run(predictor, &input, 1, &output, 1, NULL));
    const float *confidence = nt_tensor_data(output.tensor);
    for (size_t i = 0; i < nt_tensor_view(output.tensor)->count; i++)
        printf("picture %zu: confidence %f\n", i, confidence[i]);

    nt_tensor_release(output.tensor);
    nt_tensor_release(input.tensor);
    nt_predictor_release(predictor);
    nt_net_release(net);
    nt_workspace_release(ws);
    nt_context_release(ctx);
    return EXIT_SUCCESS;
}
