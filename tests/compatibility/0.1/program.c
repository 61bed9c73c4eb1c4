/* A server of release 0.1, which opens the cuts that were saved then. Usage: program PLUGIN
 *
 * The net is y = Relu(Tanh(d)) - d, where d = x W' + b. Each file was made with
 * --backend PLUGIN --shape x:batch,3 --bound batch=4 --option timeout=60000. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <nettransform/nettransform.h>

#define EXPECT(condition) expect((condition), #condition, __LINE__)

static void expect(bool holds, const char *condition, int line)
{
    if (holds)
        return;
    fprintf(stderr, "line %d: %s\nthe last error: %s\n", line, condition, nt_last_error());
    exit(EXIT_FAILURE);
}

static bool is(const char *text, const char *expected)
{
    return text && strcmp(text, expected) == 0;
}

static void check_cut(const nt_net *net)
{
    EXPECT(nt_net_op_count(net) == 3);
    const nt_net_op *last = nt_net_op_at(net, 2);
    EXPECT(is(nt_net_op_at(net, 0)->backend, "old") && is(nt_net_op_at(net, 1)->type, "Tanh"));
    EXPECT(is(last->backend, "old") && last->n_body == 2);
    EXPECT(is(last->body[1]->type, "Sub") && last->body[1]->net_pos == 3);
    const nt_port *hint = nt_net_shape_hint(net, "x");
    EXPECT(hint && hint->rank == 2 && is(hint->dim_names[0], "batch") && hint->dims[1] == 3);
}

static bool has_kernel(const nt_profile *profile, const char *kernel)
{
    bool is_found = false;
    for (size_t i = 0; i < nt_profile_entry_count(profile); i++)
        is_found = is_found || is(nt_profile_entry_at(profile, i)->kernel, kernel);
    return is_found;
}

static void check_answers(nt_context *ctx, nt_workspace *ws, const nt_net *net)
{
    static const float dense[] = { -1.5F, 0, 2.5F, 1 };
    float rows[5][3] = { { 1, 2, 3 }, { 4, 0, 2 } };
    nt_predictor *predictor = NULL;
    nt_run_options options = { .struct_size = sizeof options };
    nt_binding x = { "x", NULL };
    nt_binding y = { "y", NULL };
    EXPECT(nt_predictor_create(ws, net, NULL, &predictor) == NT_OK);
    EXPECT(nt_profile_create(ctx, 0, &options.profile) == NT_OK);
    EXPECT(nt_tensor_wrap(ctx, NT_FLOAT32, 2, (int64_t[]){ 2, 3 }, rows, &x.tensor) == NT_OK);
    EXPECT(nt_predictor_run(predictor, &x, 1, &y, 1, &options) == NT_OK);
    const nt_view *view = nt_tensor_view(y.tensor);
    EXPECT(view->dtype == NT_FLOAT32 && view->rank == 2 && view->count == 4);
    for (size_t i = 0; i < view->count; i++)
        EXPECT(fabsf(((const float *)view->data)[i] - (fmaxf(tanhf(dense[i]), 0) - dense[i])) < 1e-5F);
    EXPECT(has_kernel(options.profile, "old_kernel"));

    nt_verification *verdict = NULL;
    EXPECT(nt_verify(ws, net, &x, 1, &(nt_verify_config){ .struct_size = sizeof(nt_verify_config) },
                     &verdict) == NT_OK);
    EXPECT(verdict->passed && verdict->n_outputs == 1 && verdict->outputs[0]->count == 4);
    nt_verification_release(verdict);

    nt_tensor_release(x.tensor); /* the file remembers that a batch has at most 4 rows */
    EXPECT(nt_tensor_wrap(ctx, NT_FLOAT32, 2, (int64_t[]){ 5, 3 }, rows, &x.tensor) == NT_OK);
    EXPECT(nt_predictor_run(predictor, &x, 1, &y, 1, NULL) == NT_ERR_ARGUMENT);
    nt_tensor_release(x.tensor);
    nt_tensor_release(y.tensor);
    nt_profile_release(options.profile);
    nt_predictor_release(predictor);
}

static void check_file(nt_context *ctx, const char *path, const char *init_path)
{
    nt_workspace *ws = NULL;
    nt_net *net = NULL;
    nt_report *report = NULL;
    const nt_source model = { .path = path };
    const nt_source init = { .path = init_path };
    EXPECT(nt_workspace_create(ctx, &ws) == NT_OK);
    EXPECT(nt_net_load_from(ws, &model, init_path ? &init : NULL, NULL, &net) == NT_OK);
    check_cut(net);
    check_answers(ctx, ws, net);

    EXPECT(nt_transform_with(ws, net, NULL, NULL, NULL, &report) == NT_OK);
    const nt_placement *refused = nt_report_op_at(report, 1);
    EXPECT(nt_report_partition_count(report) == 2 && is(nt_report_partition_at(report, 1)->backend, "old"));
    EXPECT(refused->place == NT_PLACE_HOST && strstr(refused->reason, "the old card has no Tanh"));
    check_cut(net);
    check_answers(ctx, ws, net);
    nt_report_release(report);
    nt_net_release(net);
    nt_workspace_release(ws);
}

int main(int argc, char **argv)
{
    nt_context *ctx = NULL;
    nt_costs costs = { .struct_size = sizeof costs };
    char clock[16];
    EXPECT(argc == 2);
    EXPECT(nt_context_create(&(nt_context_config){ .struct_size = sizeof(nt_context_config) }, &ctx) ==
           NT_OK);
    EXPECT(nt_context_set_option(ctx, "strict_compile", "1") == NT_OK);
    EXPECT(nt_plugin_load(ctx, argv[1], "clock=high", NULL) == NT_OK);
    EXPECT(nt_context_get_option(ctx, "old.clock", clock, sizeof clock) == NT_OK && is(clock, "high"));
    EXPECT(nt_backend_costs(ctx, "old", &costs) == NT_OK && costs.memory_bytes == 1000000);

    check_file(ctx, "cut.onnx", NULL);
    check_file(ctx, "cut.onnx.pbtxt", NULL);
    check_file(ctx, "cut.pb", "cut_init.pb");
    check_file(ctx, "cut.pbtxt", "cut_init.pbtxt");
    nt_context_release(ctx);
    return 0;
}
