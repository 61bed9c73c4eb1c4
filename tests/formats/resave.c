/* Loads files and saves them again, for tests/conformance to judge.
 *
 *   resave tensor IN OUT                       OUT is a .npy file, or else a TensorProto
 *   resave net|rebuild MODEL INIT OUT OUT_INIT [NAME TENSOR_FILE]...
 *
 * INIT and OUT_INIT may be empty. Each NAME is set in the workspace first. `rebuild` saves a copy of the net
 * that was built op by op, and so owes nothing to the file.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <nettransform/nettransform.h>

static void check(nt_status status)
{
    if (status == NT_OK)
        return;
    fprintf(stderr, "resave: %s\n", nt_last_error());
    exit(EXIT_FAILURE);
}

static void resave_tensor(nt_context *ctx, const char *in, const char *out)
{
    const char *extension = strrchr(out, '.');
    nt_tensor *tensor;
    check(nt_tensor_load(ctx, in, &tensor));
    check(nt_tensor_save(tensor, NULL,
                         extension && strcmp(extension, ".npy") == 0 ? NT_TENSOR_NPY : NT_TENSOR_PB, out));
    nt_tensor_release(tensor);
}

static void copy_port(nt_net *net, const nt_port *port,
                      nt_status (*add)(nt_net *, const char *, const char *))
{
    char shape[1024] = "";
    FILE *text = fmemopen(shape, sizeof shape, "w");
    for (int axis = 0; axis < port->rank; axis++) {
        if (port->dims[axis] != NT_UNKNOWN)
            fprintf(text, "%" PRId64 ",", port->dims[axis]);
        else
            fprintf(text, "%s,", port->dim_names[axis] ? port->dim_names[axis] : "?");
    }
    fputs(nt_dtype_name(port->dtype), text);
    fclose(text);
    check(add(net, port->name, port->rank == NT_UNKNOWN ? NULL : shape));
}

/* Leaves the weights undeclared, as a caller would. */
static nt_net *rebuild(nt_context *ctx, nt_workspace *ws, const nt_net *from)
{
    nt_net *net;
    check(nt_net_create(ctx, nt_net_format(from), NULL, &net));
    for (size_t i = 0; nt_net_opset_at(from, i); i++)
        check(nt_net_set_opset(net, nt_net_opset_at(from, i)->domain, nt_net_opset_at(from, i)->version));
    for (size_t i = 0; nt_net_input_at(from, i); i++) {
        if (!nt_workspace_has(ws, nt_net_input_at(from, i)->name))
            copy_port(net, nt_net_input_at(from, i), nt_net_add_input);
    }
    for (size_t i = 0; nt_net_output_at(from, i); i++)
        copy_port(net, nt_net_output_at(from, i), nt_net_add_output);
    for (size_t i = 0; i < nt_net_op_count(from); i++)
        check(nt_net_add_op(net, nt_net_op_at(from, i)));
    return net;
}

/* `arguments` start at MODEL, and end with NULL. */
static void resave_net(nt_context *ctx, bool rebuilds, char **arguments)
{
    nt_workspace *ws;
    nt_net *loaded;
    nt_source init = { .path = arguments[1] };
    check(nt_workspace_create(ctx, &ws));
    check(
        nt_net_load_from(ws, &(nt_source){ .path = arguments[0] }, *init.path ? &init : NULL, NULL, &loaded));
    for (char **pair = arguments + 4; *pair; pair += 2) {
        nt_tensor *tensor;
        check(nt_tensor_load(ctx, pair[1], &tensor));
        check(nt_workspace_set(ws, pair[0], tensor));
        nt_tensor_release(tensor);
    }
    nt_net *rebuilt = rebuilds ? rebuild(ctx, ws, loaded) : NULL;
    check(nt_net_save(ws, rebuilds ? rebuilt : loaded, arguments[2], *arguments[3] ? arguments[3] : NULL));
    nt_net_release(rebuilt);
    nt_net_release(loaded);
    nt_workspace_release(ws);
}

int main(int argc, char **argv)
{
    bool is_tensor = argc == 4 && strcmp(argv[1], "tensor") == 0;
    if (!is_tensor && (argc < 6 || argc % 2 != 0)) {
        fputs("resave: the top of resave.c gives the usage\n", stderr);
        return EXIT_FAILURE;
    }
    nt_context *ctx;
    check(nt_context_create(NULL, &ctx));
    if (is_tensor)
        resave_tensor(ctx, argv[2], argv[3]);
    else
        resave_net(ctx, strcmp(argv[1], "rebuild") == 0, argv + 2);
    nt_context_release(ctx);
    return EXIT_SUCCESS;
}
