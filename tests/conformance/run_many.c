/* Runs several sets of inputs through ONE predictor, which the command never does.
 *
 *   run_many [--init FILE] [--shape HINT] [--block POSITIONS] [--backend PLUGIN] [--option KEY=VALUE]
 *            [--as-saved] MODEL DIR...
 *
 * Each DIR holds input_0.npy, ... in the net's order, and gets output_0.npy, .... With --as-saved the net is
 * not transformed first. Prints how many Onnxifi ops the net had when it ran.
 */
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <nettransform/nettransform.h>
#include <nettransform/plugin.h>

enum {
    MAX_PORTS = 64
};

typedef struct request {
    nt_shape_hints *hints;
    nt_blocklist *blocklist;
    nt_source init;
    bool as_saved;
} request;

static _Noreturn void die(const char *message)
{
    fprintf(stderr, "run_many: %s\n", message);
    exit(EXIT_FAILURE);
}

static void must(nt_status status)
{
    if (status != NT_OK)
        die(nt_last_error());
}

static void set_option(nt_context *ctx, char *assignment)
{
    char *equals = strchr(assignment, '=');
    if (!equals)
        die("--option takes KEY=VALUE");
    *equals = '\0';
    must(nt_context_set_option(ctx, assignment, equals + 1));
}

static request parse_flags(nt_context *ctx, int argc, char **argv)
{
    static const struct option flags[] = {
        { "init", required_argument, NULL, 'i' },
        { "shape", required_argument, NULL, 's' },
        { "block", required_argument, NULL, 'b' },
        { "option", required_argument, NULL, 'o' },
        { "as-saved", no_argument, NULL, 'a' },
        { "backend", required_argument, NULL, 'p' },
        { 0 },
    };
    request asked = { 0 };
    must(nt_shape_hints_create(ctx, &asked.hints));
    must(nt_blocklist_create(ctx, &asked.blocklist));
    for (int flag; (flag = getopt_long(argc, argv, "", flags, NULL)) != -1;) {
        switch (flag) {
        case 'i':
            asked.init.path = optarg;
            break;
        case 's':
            must(nt_shape_hints_parse(asked.hints, optarg));
            break;
        case 'b':
            must(nt_blocklist_parse_positions(asked.blocklist, optarg));
            break;
        case 'o':
            set_option(ctx, optarg);
            break;
        case 'p':
            must(nt_plugin_load(ctx, optarg, NULL, NULL));
            break;
        case 'a':
            asked.as_saved = true;
            break;
        default:
            die("bad flag");
        }
    }
    if (argc - optind < 2)
        die("give a model and at least one folder");
    return asked;
}

static size_t count_partitions(const nt_net *net)
{
    size_t count = 0;
    for (size_t i = 0; i < nt_net_op_count(net); i++)
        count += nt_net_op_at(net, i)->backend != NULL;
    return count;
}

static void run_folder(nt_context *ctx, nt_predictor *predictor, const char *folder)
{
    nt_binding inputs[MAX_PORTS] = { 0 };
    nt_binding outputs[MAX_PORTS] = { 0 };
    size_t n_inputs = nt_predictor_input_count(predictor);
    size_t n_outputs = nt_predictor_output_count(predictor);
    if (n_inputs > MAX_PORTS || n_outputs > MAX_PORTS)
        die("the net has too many inputs or outputs");

    char path[PATH_MAX];
    for (size_t i = 0; i < n_inputs; i++) {
        snprintf(path, sizeof path, "%s/input_%zu.npy", folder, i);
        must(nt_tensor_load(ctx, path, &inputs[i].tensor));
    }
    must(nt_predictor_run(predictor, inputs, n_inputs, outputs, n_outputs, NULL));
    for (size_t i = 0; i < n_inputs; i++)
        nt_tensor_release(inputs[i].tensor);
    for (size_t i = 0; i < n_outputs; i++) {
        snprintf(path, sizeof path, "%s/output_%zu.npy", folder, i);
        must(nt_tensor_save(outputs[i].tensor, NULL, NT_TENSOR_NPY, path));
        nt_tensor_release(outputs[i].tensor);
    }
}

int main(int argc, char **argv)
{
    nt_context *ctx;
    must(nt_context_create(NULL, &ctx));
    request asked = parse_flags(ctx, argc, argv);

    nt_workspace *ws;
    nt_net *net;
    nt_predictor *predictor;
    nt_source model = { .path = argv[optind] };
    must(nt_workspace_create(ctx, &ws));
    must(nt_net_load_from(ws, &model, asked.init.path ? &asked.init : NULL, NULL, &net));
    if (!asked.as_saved)
        must(nt_transform(ws, net, asked.hints, asked.blocklist));
    must(nt_predictor_create(ws, net, NULL, &predictor));

    for (int i = optind + 1; i < argc; i++)
        run_folder(ctx, predictor, argv[i]);
    printf("%zu\n", count_partitions(net));

    nt_predictor_release(predictor);
    nt_net_release(net);
    nt_workspace_release(ws);
    nt_blocklist_release(asked.blocklist);
    nt_shape_hints_release(asked.hints);
    nt_context_release(ctx);
    return EXIT_SUCCESS;
}
