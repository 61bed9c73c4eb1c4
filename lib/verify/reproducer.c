/* Writing a faulty slice as a model with its data, and checking that the files show the fault. */
#include <unistd.h>

#include "backend/registry.h"
#include "base/checked.h"
#include "formats/output.h"
#include "verify/verifier.h"

/* These bear on how a backend runs an op. The others describe the whole net, and go back to their defaults.
 */
static const nt_option_id lasting_options[] = { NT_OPTION_USE_ONNX, NT_OPTION_TIMEOUT,
                                                NT_OPTION_SHAPE_BUCKETS, NT_OPTION_CPU_ISA };

typedef struct reproduction {
    nt_verifier *v;
    nt_slice slice;
    nt_reproducer *files;
    nt_options *options;
    nt_list option_texts;
} reproduction;

static nt_status set_option(reproduction *r, const char *key, const char *value)
{
    const char *text = nt_arena_printf(r->v->kept, "%s=%s", key, value);
    if (!text)
        return NT_ERR_MEMORY;
    NT_TRY(nt_options_set(r->options, key, value));
    return nt_list_push(r->v->kept, &r->option_texts, text);
}

static nt_status choose_options(reproduction *r, const char *backend)
{
    NT_TRY(nt_copy_options(r->v, NULL, &r->options));
    for (size_t id = 0; id < NT_FIRST_LIMIT; id++) {
        const nt_option_info *info = nt_option_at(id);
        NT_TRY(nt_options_set(r->options, info->key, info->default_value));
    }
    NT_TRY(nt_options_set(r->options, "threads", r->v->settings.text[NT_OPTION_THREADS]));
    NT_TRY(nt_options_set(r->options, "strict_compile", "1"));
    NT_TRY(set_option(r, "backends", backend));
    NT_TRY(set_option(r, "use_costs", "0")); /* so few ops would not pay */
    for (size_t i = 0; i < NT_COUNT_OF(lasting_options); i++) {
        const nt_option_info *info = nt_option_at(lasting_options[i]);
        const char *value = r->v->settings.text[lasting_options[i]];
        if (strcmp(value, info->default_value) != 0)
            NT_TRY(set_option(r, info->key, value));
    }
    r->files->options = (const char *const *)r->option_texts.items;
    r->files->n_options = r->option_texts.count;
    return NT_OK;
}

static nt_status choose_blocked(reproduction *r, const nt_list *ops, const char *backend)
{
    nt_list elsewhere = { 0 };
    for (size_t i = 0; strcmp(backend, NT_HOST_BACKEND) != 0 && i < ops->count; i++) {
        if (strcmp(nt_backend_of_op(((const nt_vertex *)ops->items[i])->op), backend) != 0)
            NT_TRY(nt_list_push(&r->slice.arena, &elsewhere, ops->items[i]));
    }
    return nt_format_positions(r->v, &elsewhere, &r->files->blocked);
}

/* The model's hints hold an input's quantization, which a file can't. */
static nt_status save_value(reproduction *r, const nt_edge *edge, const char *path)
{
    nt_tensor *tensor = ((const nt_expected *)nt_name_map_get(&r->v->values, edge->name))->tensor;
    if (tensor->view.quantization) {
        nt_view plain = tensor->view;
        plain.quantization = NULL;
        NT_TRY(nt_tensor_clone(&r->slice.arena.allocator, &plain, &tensor));
        NT_TRY(nt_arena_keep_tensor(&r->slice.arena, tensor));
    }
    return nt_tensor_save(tensor, edge->name, NT_TENSOR_PB, path);
}

/* It also removes the further ones of an earlier reproducer, which would pass for this one's. */
static nt_status save_values(reproduction *r, const char *stem, const nt_list *edges)
{
    for (size_t i = 0;; i++) {
        const char *path = nt_arena_printf(&r->slice.arena, "%s/%s_%zu.pb", r->files->folder, stem, i);
        if (!path)
            return NT_ERR_MEMORY;
        if (i < edges->count)
            NT_TRY(save_value(r, edges->items[i], path));
        else if (unlink(path) != 0)
            return NT_OK;
    }
}

static nt_status save(reproduction *r, size_t number)
{
    nt_arena *kept = r->v->kept;
    nt_reproducer *files = r->files;
    bool is_onnx = r->slice.model->format == NT_FORMAT_ONNX;
    files->folder = nt_arena_printf(kept, "%s/fault_%zu", r->v->config.reproducer_dir, number);
    if (!files->folder)
        return NT_ERR_MEMORY;
    files->model_path = nt_arena_printf(kept, "%s/%s", files->folder, is_onnx ? "model.onnx" : "net.pb");
    files->init_path = is_onnx ? NULL : nt_arena_printf(kept, "%s/init.pb", files->folder);
    if (!files->model_path || (!is_onnx && !files->init_path))
        return NT_ERR_MEMORY;
    NT_TRY(nt_make_folders(&r->slice.arena, files->folder));
    NT_TRY(nt_net_save(r->slice.ws, &(nt_net){ r->v->ctx, r->slice.model }, files->model_path,
                       files->init_path));
    NT_TRY(save_values(r, "input", &r->slice.inputs));
    return save_values(r, "output", &r->slice.outputs);
}

static nt_status load_and_run(reproduction *r, nt_workspace *ws, nt_blocklist *blocklist, nt_net **net,
                              const nt_fault *fault)
{
    nt_reproducer *files = r->files;
    const nt_source init = { .path = files->init_path };
    NT_TRY(nt_net_load_from(ws, &(nt_source){ .path = files->model_path }, init.path ? &init : NULL,
                            r->options, net));
    NT_TRY(nt_blocklist_parse_positions(blocklist, files->blocked));
    NT_TRY(nt_transform_with(ws, *net, NULL, blocklist, r->options, NULL));
    nt_probe probe;
    const nt_slice loaded = { .ws = ws, .model = (*net)->model, .outputs = r->slice.outputs };
    NT_TRY(nt_probe_model(r->v, &loaded, r->options, &probe));
    files->reproduces = fault->failure ? probe.failure != NULL : probe.mismatch != NULL;
    return NT_OK;
}

static nt_status try_files(reproduction *r, const nt_fault *fault)
{
    nt_workspace *ws = NULL;
    nt_blocklist *blocklist = NULL;
    nt_net *net = NULL;
    nt_status status = nt_workspace_create(r->v->ctx, &ws);
    if (status == NT_OK)
        status = nt_blocklist_create(r->v->ctx, &blocklist);
    if (status == NT_OK)
        status = load_and_run(r, ws, blocklist, &net, fault);
    nt_net_release(net);
    nt_blocklist_release(blocklist);
    nt_workspace_release(ws);
    return status;
}

static nt_status reproduce(reproduction *r, const nt_list *ops, size_t number, const nt_fault *fault)
{
    NT_TRY(nt_slice_build(r->v, &r->v->subject, ops, NT_SLICE_AS_CUT, &r->slice));
    NT_TRY(choose_options(r, fault->backend));
    NT_TRY(choose_blocked(r, ops, fault->backend));
    NT_TRY(save(r, number));
    return try_files(r, fault);
}

/* A folder that can't be written doesn't cost the caller the findings. */
nt_status nt_write_reproducer(nt_verifier *v, const nt_list *ops, size_t number, nt_fault *fault)
{
    reproduction r = { .v = v, .files = nt_arena_alloc(v->kept, 1, sizeof(nt_reproducer)) };
    if (!r.files)
        return NT_ERR_MEMORY;
    r.files->struct_size = sizeof *r.files;
    nt_status status = reproduce(&r, ops, number, fault);
    nt_arena_clear(&r.slice.arena);
    if (status == NT_OK)
        fault->reproducer = r.files;
    if (status == NT_OK || nt_ends_verification(status))
        return status;
    fault->reproducer_error = nt_arena_strdup(v->kept, nt_last_error());
    return fault->reproducer_error ? NT_OK : NT_ERR_MEMORY;
}
