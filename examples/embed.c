/* The whole use of the library: load a model, transform it, and run it on memory of our own.
 *
 *     cc embed.c $(pkg-config --cflags --libs nettransform) -o embed
 *     ./embed digits.onnx
 */
#include <stdio.h>
#include <stdlib.h>

#include <nettransform/nettransform.h>

enum {
    HEIGHT = 8,
    WIDTH = 6
};

/* clang-format off */
static const char *const picture[HEIGHT] = {
    "......",
    ".#.#..",
    ".#.#..",
    ".###..",
    "...#..",
    "...#..",
    "......",
    "......",
};
/* clang-format on */

/* Once, when a server loads a model. */
static nt_status load(nt_context *ctx, const char *path, nt_predictor **predictor)
{
    nt_workspace *ws = NULL;
    nt_net *net = NULL;
    nt_shape_hints *hints = NULL;

    nt_status status = nt_workspace_create(ctx, &ws);
    if (status == NT_OK)
        status = nt_net_load(ws, path, &net); /* the weights go into ws */
    if (status == NT_OK)
        status = nt_shape_hints_create(ctx, &hints);
    if (status == NT_OK)
        status = nt_shape_hints_bound(hints, "batch", 32);
    if (status == NT_OK)
        status = nt_transform(ws, net, hints, NULL); /* no blocklist */
    if (status == NT_OK)
        status = nt_predictor_create(ws, net, NULL, predictor);

    /* The predictor keeps what it needs. */
    nt_shape_hints_release(hints);
    nt_net_release(net);
    nt_workspace_release(ws);
    return status;
}

/* For each request, from any number of threads at once. */
static nt_status read_digit(nt_context *ctx, nt_predictor *predictor, float *pixels, int64_t *digit)
{
    const int64_t dims[] = { 1, 1, HEIGHT, WIDTH };
    nt_binding input = { .name = "image" };
    nt_binding output = { .name = "digit" }; /* it has no tensor, so the run makes one */

    nt_status status = nt_tensor_wrap(ctx, NT_FLOAT32, 4, dims, pixels, &input.tensor);
    if (status == NT_OK)
        status = nt_predictor_run(predictor, &input, 1, &output, 1, NULL);
    if (status == NT_OK)
        *digit = *(const int64_t *)nt_tensor_data(output.tensor);

    nt_tensor_release(output.tensor);
    nt_tensor_release(input.tensor);
    return status;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: embed digits.onnx\n");
        return EXIT_FAILURE;
    }

    float pixels[HEIGHT * WIDTH];
    for (int i = 0; i < HEIGHT * WIDTH; i++)
        pixels[i] = picture[i / WIDTH][i % WIDTH] == '#' ? 1.0F : 0.0F;

    nt_context *ctx = NULL;
    nt_predictor *predictor = NULL;
    int64_t digit = 0;
    nt_status status = nt_context_create(NULL, &ctx);
    if (status == NT_OK)
        status = load(ctx, argv[1], &predictor);
    if (status == NT_OK)
        status = read_digit(ctx, predictor, pixels, &digit);

    if (status == NT_OK)
        printf("The picture shows a %d.\n", (int)digit);
    else
        fprintf(stderr, "embed: %s\n", nt_last_error());

    nt_predictor_release(predictor);
    nt_context_release(ctx);
    return status == NT_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
