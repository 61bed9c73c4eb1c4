/* The public calls that load and save nets. */
#include "formats/net_file.h"

#include "base/context.h"
#include "base/error.h"
#include "base/progress.h"
#include "eval/init_net.h"
#include "formats/caffe2.h"
#include "formats/identify.h"
#include "formats/onnx.h"
#include "formats/onnx_file.h"
#include "formats/text.h"

typedef struct loader {
    nt_context *ctx;
    nt_data_finder finder;
    const char *weight_names;
    int max_depth;
    nt_arena scratch;
    nt_input input; /* the source that is being read */
    nt_model *model;
    nt_model_file *file;
    const nt_onnxifi_load *hand_over; /* set for a model from an ONNXIFI client */
} loader;

static nt_status naming(const nt_source *source, const char *role, nt_status status)
{
    if (status == NT_OK)
        return NT_OK;
    return source->path ? nt_error_wrap(status, "%s", source->path)
                        : nt_error_wrap(status, "the %s in memory", role);
}

static nt_status open_source(loader *l, const nt_source *source, nt_identity *identity)
{
    nt_input_close(&l->input);
    NT_TRY(nt_progress_report("parse", 0, 0));
    NT_TRY(nt_input_open(&l->ctx->allocator, source, l->finder.may_map, &l->input));
    *identity = nt_identify(l->input.bytes);
    return NT_OK;
}

static nt_reader start_reading(loader *l)
{
    nt_reader reader = nt_reader_create(&l->model->arena, &l->scratch, l->input.mapping);
    reader.unpacker.max_depth = l->max_depth;
    reader.model = l->model;
    reader.file = l->file;
    reader.finder = &l->finder;
    reader.is_handed_over = l->hand_over != NULL;
    return reader;
}

static nt_status read_model(loader *l, const nt_source *source, bool has_init)
{
    nt_identity identity;
    NT_TRY(open_source(l, source, &identity));
    bool is_onnx = identity.content == NT_CONTENT_ONNX;
    if (!is_onnx && identity.content != NT_CONTENT_CAFFE2)
        return nt_fail_identity(identity, "an ONNX model or a Caffe2 net");
    if (is_onnx && has_init)
        return nt_fail(NT_ERR_ARGUMENT,
                       "it is an ONNX model, which holds its own weights and takes no init net");

    if (identity.text_of)
        NT_TRY(nt_text_to_wire(identity.text_of, l->max_depth, &l->input));

    NT_TRY(nt_model_create(&l->ctx->allocator, is_onnx ? NT_FORMAT_ONNX : NT_FORMAT_CAFFE2, &l->model));
    l->file = nt_arena_alloc(&l->model->arena, 1, sizeof *l->file);
    if (!l->file)
        return NT_ERR_MEMORY;
    l->model->file = l->file;
    nt_reader reader = start_reading(l);
    return is_onnx ? nt_onnx_read(&reader, l->input.bytes) : nt_caffe2_read(&reader, l->input.bytes);
}

/* An init net reads nothing that it hasn't made, and a predict net does. */
static nt_status check_not_swapped(loader *l, const nt_net_graph *init)
{
    nt_list init_reads = { 0 };
    nt_list net_reads = { 0 };
    NT_TRY(nt_find_free_names(&l->scratch, NT_FORMAT_CAFFE2, init, &init_reads));
    if (init_reads.count == 0)
        return NT_OK;
    NT_TRY(nt_find_free_names(&l->scratch, NT_FORMAT_CAFFE2, &l->model->graph, &net_reads));
    if (net_reads.count > 0)
        return NT_OK;
    const nt_free_name *first = init_reads.items[0];
    return nt_fail(
        NT_ERR_ARGUMENT,
        "the predict and init nets seem to be swapped: this one was given as the init net, but reads "
        "'%s', while the other reads nothing",
        first->name);
}

static nt_status read_init(loader *l, const nt_source *source)
{
    nt_identity identity;
    NT_TRY(open_source(l, source, &identity));
    if (identity.content != NT_CONTENT_CAFFE2)
        return nt_fail_identity(identity, "a Caffe2 init net");
    if (identity.text_of)
        NT_TRY(nt_text_to_wire(identity.text_of, l->max_depth, &l->input));
    nt_arena *arena = &l->model->arena;
    nt_net_graph *init = nt_arena_alloc(arena, 1, sizeof *init);
    if (!init)
        return NT_ERR_MEMORY;
    nt_reader reader = start_reading(l);
    NT_TRY(nt_caffe2_read_init(&reader, l->input.bytes, init));
    nt_input_close(&l->input);
    NT_TRY(check_not_swapped(l, init));

    nt_list results = { 0 };
    NT_TRY(nt_eval_init_net(l->ctx, init, arena, &results));
    NT_TRY(nt_caffe2_set_placeholders_aside(&reader, &results, l->weight_names, &init->initializers));
    l->file->init = init;
    for (size_t i = 0; i < init->initializers.count; i++)
        NT_TRY(nt_list_push(arena, &l->model->graph.initializers, init->initializers.items[i]));
    return NT_OK;
}

static nt_status store_weights(loader *l, nt_workspace *ws)
{
    const nt_list *initializers = &l->model->graph.initializers;
    nt_named_tensor *weights = nt_arena_alloc(&l->scratch, initializers->count, sizeof *weights);
    if (!weights)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < initializers->count; i++)
        weights[i] = *(const nt_named_tensor *)initializers->items[i];
    return nt_workspace_add_all(ws, weights, initializers->count);
}

static nt_status load(loader *l, nt_workspace *ws, const nt_source *model, const nt_source *init,
                      const nt_options *options, nt_net **net)
{
    nt_settings settings;
    NT_TRY(nt_settings_resolve(l->ctx, options, &l->scratch, &settings));
    l->finder.may_map = settings.number[NT_OPTION_MMAP] != 0;
    l->max_depth = (int)settings.number[NT_OPTION_MAX_NESTING];
    l->finder.model_path = model->data ? NULL : model->path;
    l->weight_names = settings.text[NT_OPTION_WEIGHT_NAMES];
    NT_TRY(naming(model, "model", read_model(l, model, init != NULL)));
    if (init)
        NT_TRY(naming(init, "init net", read_init(l, init)));
    if (l->model->format == NT_FORMAT_CAFFE2) {
        nt_reader reader = start_reading(l);
        NT_TRY(naming(model, "model",
                      l->hand_over ? nt_caffe2_take_input_shapes(&reader, ws, l->hand_over)
                                   : nt_caffe2_take_recorded_shapes(&reader, ws)));
    }

    NT_TRY(nt_progress_report("store", 0, 0));

    /* The workspace changes last, when nothing else can fail. */
    nt_net *loaded;
    NT_TRY(nt_net_from_model(l->ctx, nt_model_retain(l->model), &loaded));
    nt_status status = store_weights(l, ws);
    if (status != NT_OK) {
        nt_net_release(loaded);
        return init ? naming(init, "init net", status) : naming(model, "model", status);
    }
    *net = loaded;
    return NT_OK;
}

static nt_status run_loader(nt_workspace *ws, const nt_source *model, const nt_source *init, loader l,
                            const nt_options *options, nt_net **net)
{
    l.ctx = nt_workspace_context(ws);
    nt_arena_init(&l.scratch, &l.ctx->allocator);
    nt_progress progress;
    nt_progress_begin(&progress, options);
    nt_status status = nt_progress_end(&progress, load(&l, ws, model, init, options, net));
    nt_input_close(&l.input);
    if (l.model)
        nt_model_release(l.model);
    nt_arena_clear(&l.scratch);
    return status;
}

nt_status nt_net_load_from(nt_workspace *ws, const nt_source *model, const nt_source *init,
                           const nt_options *options, nt_net **net)
{
    NT_REQUIRE(net);
    *net = NULL;
    NT_REQUIRE(ws);
    NT_REQUIRE(model);
    return run_loader(ws, model, init, (loader){ 0 }, options, net);
}

nt_status nt_net_load_resolving(nt_workspace *ws, const nt_source *model, nt_data_resolver resolve,
                                void *user, const nt_options *options, nt_net **net)
{
    NT_REQUIRE(net);
    *net = NULL;
    NT_REQUIRE(ws);
    NT_REQUIRE(model);
    NT_REQUIRE(resolve);
    return run_loader(ws, model, NULL, (loader){ .finder = { .resolve = resolve, .user = user } }, options,
                      net);
}

nt_status nt_net_load_onnxifi(nt_workspace *ws, const nt_source *model, nt_weight_supplier supply, void *user,
                              nt_net **net)
{
    NT_REQUIRE(net);
    *net = NULL;
    NT_REQUIRE(ws);
    NT_REQUIRE(model);
    nt_onnxifi_load hand_over = { supply, user };
    return run_loader(ws, model, NULL, (loader){ .hand_over = &hand_over }, NULL, net);
}

nt_status nt_net_load(nt_workspace *ws, const char *path, nt_net **net)
{
    NT_REQUIRE(net);
    *net = NULL;
    NT_REQUIRE(ws);
    NT_REQUIRE(path);
    return nt_net_load_from(ws, &(nt_source){ .path = path }, NULL, NULL, net);
}

static nt_status save(nt_arena *arena, nt_workspace *ws, const nt_model *model, const char *path,
                      const char *init_path)
{
    bool is_onnx = model->format == NT_FORMAT_ONNX;
    if (is_onnx && init_path)
        return nt_fail(NT_ERR_ARGUMENT, "%s: an ONNX model holds its own weights, and has no init net",
                       init_path);
    nt_writer writer;
    nt_output outputs[] = { { .path = path, .is_text = nt_is_text_path(path) },
                            { .path = init_path, .is_text = init_path && nt_is_text_path(init_path) } };
    nt_status status = nt_writer_init(&writer, arena, ws, model);
    writer.is_binary = !outputs[0].is_text;
    if (status == NT_OK)
        status = is_onnx ? nt_onnx_write(&writer, &outputs[0].message)
                         : nt_caffe2_write(&writer, &outputs[0].message);
    if (status != NT_OK)
        return nt_error_wrap(status, "%s", path);
    if (is_onnx) {
        nt_settings settings;
        NT_TRY(nt_settings_resolve(nt_workspace_context(ws), NULL, arena, &settings));
        return nt_onnx_write_files(arena, model, &settings, outputs[0]);
    }
    status = init_path ? nt_caffe2_write_init(&writer, &outputs[1].message) : NT_OK;
    if (status != NT_OK)
        return nt_error_wrap(status, "%s", init_path);
    return nt_write_outputs(arena, outputs, init_path ? 2 : 1);
}

nt_status nt_model_save(nt_workspace *ws, const nt_model *model, const char *path, const char *init_path)
{
    nt_arena arena;
    nt_arena_init(&arena, &model->arena.allocator);
    nt_status status = save(&arena, ws, model, path, init_path);
    nt_arena_clear(&arena);
    return status;
}

nt_status nt_net_save(nt_workspace *ws, const nt_net *net, const char *path, const char *init_path)
{
    NT_REQUIRE(ws);
    NT_REQUIRE(net);
    NT_REQUIRE(path);
    return nt_model_save(ws, net->model, path, init_path);
}
