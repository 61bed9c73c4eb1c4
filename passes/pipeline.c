#include "passes/pipeline.h"

#include "base/checked.h"
#include "base/progress.h"
#include "formats/export.h"
#include "ir/validate.h"
#include "passes/demands.h"
#include "passes/pass.h"

typedef enum validation {
    VALIDATE_NEVER, /* the net need not be valid yet, or the pass doesn't change it */
    VALIDATE_IF_ASKED
} validation;

typedef struct pass {
    const char *name;
    nt_status (*run)(nt_rewrite *rw);
    validation validation;
} pass;

/* These make any net one that the others can work on. The predictor runs them too. */
static const pass flattening[] = {
    { "dissolve", nt_pass_dissolve, VALIDATE_NEVER },
    { "scope-bodies", nt_pass_scope_bodies, VALIDATE_NEVER },
    { "ssa", nt_pass_ssa, VALIDATE_NEVER },
    { "op-index", nt_pass_op_index, VALIDATE_NEVER },
    { "sort", nt_pass_sort, VALIDATE_NEVER },
    { "instantiate", nt_pass_instantiate, VALIDATE_NEVER },
};

static const pass cutting[] = {
    { "split-sparse", nt_pass_split_sparse, VALIDATE_IF_ASKED },
    { "keep-fp16", nt_pass_keep_fp16, VALIDATE_NEVER },
    { "inline", nt_pass_inline, VALIDATE_NEVER },
    { "bound-shapes", nt_pass_bound_shapes, VALIDATE_NEVER },
    { "enforce-fp16", nt_pass_enforce_fp16, VALIDATE_IF_ASKED },
    { "merge-fp16", nt_pass_merge_fp16, VALIDATE_IF_ASKED },
    { "filter", nt_pass_filter, VALIDATE_NEVER },
    { "group", nt_pass_group, VALIDATE_NEVER },
    { "cut", nt_pass_cut, VALIDATE_NEVER },
    { "cost", nt_pass_cost, VALIDATE_NEVER },
    { "single-subnet", nt_pass_single_subnet, VALIDATE_NEVER },
    { "fuse", nt_pass_fuse, VALIDATE_IF_ASKED },
};

nt_status nt_rewrite_lower(nt_rewrite *rw)
{
    nt_lowered_destroy(rw->lowered);
    rw->lowered = NULL;
    return nt_lower_model(rw->ws, rw->model, &rw->lowered);
}

static nt_status run_passes(nt_rewrite *rw, const pass *passes, size_t count)
{
    bool is_asked = rw->env.settings.number[NT_OPTION_VALIDATE];
    for (const pass *p = passes; p < passes + count; p++) {
        NT_TRY(nt_progress_report(p->name, 0, 0));
        NT_TRY(p->run(rw));
        NT_TRY(nt_debug_dump(rw, p->name));
        if (p->validation == VALIDATE_NEVER || !is_asked)
            continue;
        nt_status status = nt_model_validate(rw->ws, rw->model);
        if (status != NT_OK)
            return nt_error_wrap(status, "after the pass %s", p->name);
    }
    return NT_OK;
}

static nt_status flatten(nt_rewrite *rw)
{
    rw->given_names.arena = &rw->arena;
    NT_TRY(run_passes(rw, flattening, NT_COUNT_OF(flattening)));
    return nt_model_validate(rw->ws, rw->model);
}

static nt_status finish(nt_rewrite *rw, nt_status status, nt_model **result)
{
    nt_lowered_destroy(rw->lowered);
    nt_arena_clear(&rw->arena);
    if (status != NT_OK)
        nt_model_release(rw->model);
    *result = status == NT_OK ? rw->model : NULL;
    return status;
}

static nt_status flatten_and_inline(nt_rewrite *rw)
{
    NT_TRY(flatten(rw));
    return nt_pass_inline_all(rw);
}

nt_status nt_model_flatten(nt_workspace *ws, nt_model *model, bool remembers_cuts, nt_model **flat)
{
    nt_rewrite rw = { .ws = ws, .remembers_cuts = remembers_cuts };
    nt_arena_init(&rw.arena, &model->arena.allocator);
    NT_TRY(nt_model_derive(model, &rw.model));
    return finish(&rw, flatten_and_inline(&rw), flat);
}

static nt_status remember_options(const nt_settings *settings, nt_model *model)
{
    const char *model_id = nt_arena_strdup(&model->arena, settings->text[NT_OPTION_MODEL_ID]);
    if (!model_id)
        return NT_ERR_MEMORY;
    model->is_transformed = true;
    if (settings->number[NT_OPTION_TIMEOUT] > 0)
        model->timeout_ms = settings->number[NT_OPTION_TIMEOUT];
    model->hand_over = (nt_hand_over){ .model_id = *model_id ? model_id : NULL,
                                       .keeps_padding = !settings->number[NT_OPTION_ADJUST_BATCH],
                                       .asks_batch_size = settings->number[NT_OPTION_ONNXIFI_BATCH_SIZE] };
    return NT_OK;
}

static nt_status report_and_check(const nt_rewrite *rw, nt_report **report)
{
    nt_report *made = NULL;
    NT_TRY(nt_report_create(rw, &made));
    nt_status status = nt_has_demands(&rw->env.settings) ? nt_check_demands(&rw->env, made) : NT_OK;
    if (status == NT_OK && report)
        *report = made;
    else
        nt_report_release(made);
    return status;
}

static nt_status transform(nt_rewrite *rw, nt_model *model, const nt_options *options, nt_report **report)
{
    NT_TRY(nt_settings_resolve(rw->env.ctx, options, &rw->arena, &rw->env.settings));
    NT_TRY(nt_model_derive(model, &rw->model));
    NT_TRY(nt_pass_take_hints(rw));
    NT_TRY(nt_debug_dump(rw, "given"));
    NT_TRY(flatten(rw));
    NT_TRY(nt_backends_choose(rw->env.ctx, &rw->env.settings, &rw->arena, &rw->backends));
    NT_TRY(run_passes(rw, cutting, NT_COUNT_OF(cutting)));
    NT_TRY(remember_options(&rw->env.settings, rw->model));
    return report || nt_has_demands(&rw->env.settings) ? report_and_check(rw, report) : NT_OK;
}

nt_status nt_model_transform(nt_workspace *ws, nt_model *model, const nt_shape_hints *hints,
                             const nt_blocklist *blocklist, const nt_options *options, nt_model **transformed,
                             nt_report **report)
{
    nt_rewrite rw = { .ws = ws, .env.ctx = nt_workspace_context(ws), .hints = hints, .blocklist = blocklist };
    nt_arena_init(&rw.arena, &model->arena.allocator);
    nt_progress progress;
    nt_progress_begin(&progress, options);
    nt_status status = nt_progress_end(&progress, transform(&rw, model, options, report));
    return finish(&rw, status, transformed);
}

static nt_status export_onnx(nt_rewrite *rw, nt_model *model, const nt_options *options, const char *path)
{
    NT_TRY(nt_settings_resolve(rw->env.ctx, options, &rw->arena, &rw->env.settings));
    NT_TRY(nt_model_derive(model, &rw->model));
    NT_TRY(nt_pass_take_hints(rw));
    NT_TRY(flatten_and_inline(rw));
    NT_TRY(nt_pass_keep_fp16(rw));
    NT_TRY(nt_pass_bound_shapes(rw));
    NT_TRY(nt_progress_report("export", 0, 0));
    return nt_export_file(rw->lowered, &rw->env.settings, path);
}

nt_status nt_model_export(nt_workspace *ws, nt_model *model, const nt_shape_hints *hints,
                          const nt_options *options, const char *path)
{
    nt_rewrite rw = { .ws = ws, .env.ctx = nt_workspace_context(ws), .hints = hints };
    nt_arena_init(&rw.arena, &model->arena.allocator);
    nt_model *flat = NULL;
    nt_progress progress;
    nt_progress_begin(&progress, options);
    nt_status status = nt_progress_end(&progress, export_onnx(&rw, model, options, path));
    NT_TRY(finish(&rw, status, &flat));
    nt_model_release(flat);
    return NT_OK;
}
