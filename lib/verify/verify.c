/* nt_verify, step by step. */
#include <math.h>

#include "backend/open.h"
#include "base/context.h"
#include "base/progress.h"
#include "ir/blocklist.h"
#include "verify/verifier.h"

enum {
    DEFAULT_MAX_FAULTS = 4
};

typedef struct owned_result {
    nt_verification result; /* first, so that it leads back here */
    nt_arena arena;
} owned_result;

static void release_options(void *options)
{
    nt_options_release(options);
}

static void release_blocklist(void *blocklist)
{
    nt_blocklist_release(blocklist);
}

nt_status nt_copy_options(nt_verifier *v, const nt_options *from, nt_options **options)
{
    NT_TRY(nt_options_create(v->ctx, options));
    NT_TRY(nt_arena_defer(&v->arena, release_options, *options));
    for (size_t id = 0; from && id < NT_FIRST_LIMIT; id++)
        NT_TRY(nt_options_set(*options, nt_option_at(id)->key, from->values[id]));
    return NT_OK;
}

/* After a fallback, another cut would be verified. The demands were for the transform to check.
 * Slices leave nothing in the caller's folders, and need nothing from them. */
static nt_status make_options(nt_verifier *v)
{
    NT_TRY(nt_settings_resolve(v->ctx, v->config.options, &v->arena, &v->settings));
    if (v->settings.number[NT_OPTION_REFERENCE])
        return nt_fail(NT_ERR_ARGUMENT, "with the option reference=1 there is nothing to compare");
    NT_TRY(nt_copy_options(v, v->config.options, &v->for_net));
    NT_TRY(nt_options_set(v->for_net, "strict_compile", "1"));
    NT_TRY(nt_options_set(v->for_net, "required_backends", ""));
    NT_TRY(nt_options_set(v->for_net, "min_offload_percent", "0"));
    NT_TRY(nt_copy_options(v, v->for_net, &v->for_slices));
    NT_TRY(nt_options_set(v->for_slices, "program_cache_dir", ""));
    NT_TRY(nt_options_set(v->for_slices, "program_cache_mode", "auto"));
    NT_TRY(nt_options_set(v->for_slices, "debug_dir", ""));
    NT_TRY(nt_options_set(v->for_slices, "required_backends", ""));
    NT_TRY(nt_options_set(v->for_slices, "min_offload_percent", "0"));
    NT_TRY(nt_copy_options(v, v->for_slices, &v->on_reference));
    return nt_options_set(v->on_reference, "reference", "1");
}

/* A device that is absent or can't start is no op's fault. */
static nt_status open_backends(nt_verifier *v)
{
    const nt_env env = { .ctx = v->ctx, .settings = v->settings };
    for (size_t i = 0; i < v->subject.ops.count; i++) {
        const nt_backend *backend = NULL;
        const nt_vertex *vertex = v->subject.ops.items[i];
        NT_TRY(nt_backend_find(v->ctx, nt_backend_of_op(vertex->op), &backend));
        NT_TRY(nt_backend_open(&env, backend));
    }
    return NT_OK;
}

static nt_status take_inputs(nt_verifier *v, const nt_binding *inputs, size_t count)
{
    const nt_list *edges = &v->subject.lowered->inputs;
    nt_name_map by_name = { .arena = &v->arena };
    for (size_t i = 0; i < edges->count; i++)
        NT_TRY(nt_name_map_put(&by_name, ((const nt_edge *)edges->items[i])->name, edges->items[i]));
    for (size_t i = 0; i < count; i++) {
        const char *name = inputs[i].name;
        if (!name && i >= edges->count)
            return nt_fail(NT_ERR_ARGUMENT, "%zu inputs are given, but the net has %zu", count, edges->count);
        const nt_edge *edge = name ? nt_name_map_get(&by_name, name) : edges->items[i];
        if (!edge)
            return nt_fail(NT_ERR_NOT_FOUND, "the net has no input called '%s'", name);
        if (nt_name_map_get(&v->values, edge->name))
            return nt_fail(NT_ERR_ARGUMENT, "input '%s' is given twice", edge->name);
        if (!inputs[i].tensor || inputs[i].tensor->view.location.kind != NT_MEMORY_HOST)
            return nt_fail(NT_ERR_ARGUMENT, "input '%s' needs a tensor in host memory", edge->name);
        NT_TRY(nt_take_input(v, edge, inputs[i].tensor));
    }
    return NT_OK;
}

/* Picks the differences of the net's outputs, under the names that callers know. */
static nt_status list_outputs(nt_verifier *v, const nt_probe *probe, const nt_difference *const **differences,
                              size_t *count)
{
    nt_name_map by_value = { .arena = &v->arena };
    for (size_t i = 0; i < probe->differences.count; i++) {
        const nt_difference *difference = probe->differences.items[i];
        NT_TRY(nt_name_map_put(&by_value, difference->name, difference));
    }
    const nt_list *ports = &v->subject.flat->graph.outputs;
    nt_list list = { 0 };
    for (size_t i = 0; i < ports->count; i++) {
        const nt_net_port *port = ports->items[i];
        const nt_difference *found = nt_name_map_get(&by_value, port->value);
        if (!found)
            continue;
        nt_difference *named = nt_arena_copy(v->kept, found, 1, sizeof *found);
        const char *name = nt_arena_strdup(v->kept, port->port.name);
        if (!named || !name)
            return NT_ERR_MEMORY;
        named->name = name;
        NT_TRY(nt_list_push(v->kept, &list, named));
    }
    *differences = (const nt_difference *const *)list.items;
    *count = list.count;
    return NT_OK;
}

/* A real transform, as blocking an op may change the whole cut. That cut becomes the subject. */
static nt_status try_blocklist(nt_verifier *v)
{
    nt_blocklist *blocklist = NULL;
    NT_TRY(nt_blocklist_create(v->ctx, &blocklist));
    NT_TRY(nt_arena_defer(&v->arena, release_blocklist, blocklist));
    nt_blocklist_include(blocklist, v->config.blocklist);
    NT_TRY(nt_blocklist_parse_positions(blocklist, v->result->blocked));

    nt_net net = { v->ctx, nt_model_retain(v->subject.cut) };
    nt_status status = nt_transform_with(v->ws, &net, NULL, blocklist, v->for_slices, NULL);
    NT_TRY(nt_arena_keep_model(&v->arena, net.model));
    if (status != NT_OK) /* as when the options demand a single partition */
        return nt_ends_verification(status) ? status : NT_OK;
    nt_probe probe;
    NT_TRY(nt_subject_open(v, net.model, &v->subject));
    NT_TRY(nt_probe_net(v, &v->subject, v->for_slices, &probe));
    v->result->passes_blocked = !nt_probe_is_bad(&probe);
    return NT_OK;
}

static nt_status compare(nt_verifier *v)
{
    nt_verification *result = v->result;
    nt_probe probe;
    NT_TRY(nt_record_reference(v));
    NT_TRY(nt_probe_fp16(v, &probe));
    NT_TRY(list_outputs(v, &probe, &result->fp16_errors, &result->n_fp16_errors));
    NT_TRY(nt_probe_net(v, &v->subject, v->for_net, &probe));
    result->passed = !nt_probe_is_bad(&probe);
    result->failure = probe.failure;
    result->fails_to_compile = probe.fails_to_compile;
    result->n_random_ops = v->subject.random_ops.count;
    NT_TRY(nt_describe_ops(v, &v->subject.random_ops, &result->random_ops));
    return list_outputs(v, &probe, &result->outputs, &result->n_outputs);
}

/* A cut that is still wrong may have faults of its own, so it is searched in turn. But a blocked call of a
 * function is inlined, and then has values that the reference run lacks. */
static nt_status search(nt_verifier *v)
{
    const nt_verification *result = v->result;
    for (;;) {
        size_t n_blamed = v->blamed.count;
        const nt_model *searched = v->subject.cut;
        NT_TRY(nt_find_faults(v));
        if (v->blamed.count == n_blamed)
            return NT_OK;
        NT_TRY(nt_format_positions(v, &v->blamed, &v->result->blocked));
        NT_TRY(try_blocklist(v));
        if (result->passes_blocked || result->has_more_faults || v->blames_cpu ||
            v->subject.cut == searched || searched->functions.count > 0)
            return NT_OK;
    }
}

static nt_status verify(nt_verifier *v, nt_model *cut, const nt_binding *inputs, size_t n_inputs)
{
    NT_TRY(make_options(v));
    NT_TRY(nt_subject_open(v, cut, &v->subject));
    NT_TRY(take_inputs(v, inputs, n_inputs));
    NT_TRY(open_backends(v));
    NT_TRY(compare(v));
    return v->result->passed || v->config.flags & NT_VERIFY_NO_SEARCH ? NT_OK : search(v);
}

static bool is_tolerance(double number)
{
    return isfinite(number) && number >= 0;
}

static nt_status read_config(const nt_verify_config *given, nt_verify_config *config)
{
    size_t least_size = offsetof(nt_verify_config, reproducer_dir) + sizeof given->reproducer_dir;
    if (given)
        NT_TRY(nt_copy_sized_struct(config, sizeof *config, given, least_size, "nt_verify_config"));
    if (config->flags & ~(uint64_t)(NT_VERIFY_GIVEN_TOLERANCES | NT_VERIFY_NO_SEARCH))
        return nt_fail(NT_ERR_ARGUMENT, "nt_verify_config: it has flags that this version doesn't know");
    if (!is_tolerance(config->absolute_tolerance) || !is_tolerance(config->relative_tolerance) ||
        !is_tolerance(config->tolerance_scale))
        return nt_fail(NT_ERR_ARGUMENT, "nt_verify_config: a tolerance is negative or not finite");
    if (!(config->flags & NT_VERIFY_GIVEN_TOLERANCES) &&
        (config->absolute_tolerance > 0 || config->relative_tolerance > 0))
        return nt_fail(NT_ERR_ARGUMENT, "nt_verify_config: tolerances need NT_VERIFY_GIVEN_TOLERANCES");
    if (config->reproducer_dir && !*config->reproducer_dir)
        return nt_fail(NT_ERR_ARGUMENT, "nt_verify_config: reproducer_dir is empty");
    config->tolerance_scale = config->tolerance_scale > 0 ? config->tolerance_scale : 1;
    config->max_faults = config->max_faults > 0 ? config->max_faults : DEFAULT_MAX_FAULTS;
    return NT_OK;
}

nt_status nt_verify(nt_workspace *ws, const nt_net *net, const nt_binding *inputs, size_t n_inputs,
                    const nt_verify_config *config, nt_verification **result)
{
    NT_REQUIRE(result);
    *result = NULL;
    NT_REQUIRE(ws);
    NT_REQUIRE(net);
    if (n_inputs > 0)
        NT_REQUIRE(inputs);
    nt_verifier v = { .ctx = nt_workspace_context(ws), .ws = ws };
    NT_TRY(read_config(config, &v.config));
    owned_result *owned = nt_alloc(&v.ctx->allocator, 1, sizeof *owned);
    if (!owned)
        return NT_ERR_MEMORY;
    owned->result = (nt_verification){ .struct_size = sizeof owned->result, .blocked = "" };
    nt_arena_init(&owned->arena, &v.ctx->allocator);
    nt_arena_init(&v.arena, &v.ctx->allocator);
    v.kept = &owned->arena;
    v.result = &owned->result;
    v.values.arena = &v.arena;
    v.unrounded.arena = &v.arena;

    nt_progress progress;
    nt_progress_begin(&progress, v.config.options);
    nt_status status = nt_progress_end(&progress, verify(&v, net->model, inputs, n_inputs));
    nt_arena_clear(&v.arena);
    if (status == NT_OK)
        *result = v.result;
    else
        nt_verification_release(v.result);
    return status;
}

void nt_verification_release(nt_verification *result)
{
    if (!result)
        return;
    owned_result *owned = (owned_result *)result;
    nt_allocator allocator = owned->arena.allocator;
    nt_arena_clear(&owned->arena);
    nt_free(&allocator, owned);
}
