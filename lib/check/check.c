/* The walk over cases, element types and layouts. */
#include <math.h>
#include <stdio.h>

#include <nettransform/transform.h>

#include "backend/registry.h"
#include "base/error.h"
#include "base/progress.h"
#include "check/trial.h"
#include "ops/op.h"

#define ODD                                                                                                  \
    {                                                                                                        \
        {                                                                                                    \
            3, 17, 5                                                                                         \
        }                                                                                                    \
    }
#define VARYING                                                                                              \
    {                                                                                                        \
        {                                                                                                    \
            NT_UNKNOWN, NT_UNKNOWN, NT_UNKNOWN                                                               \
        }                                                                                                    \
    }

/* Each element type meets these. */
static const nt_layout layouts_for_each_type[] = {
    { "fixed sizes", ODD, NT_WIRING_PLAIN, false },
    { "sizes that vary", VARYING, NT_WIRING_PLAIN, false },
};

/* These are for float32, and for the first type that the backend takes. */
static const nt_layout further_layouts[] = {
    { "sizes of 1", { { 1, 1, 1 } }, NT_WIRING_PLAIN, false },
    { "round sizes", { { 4, 32, 16 } }, NT_WIRING_PLAIN, false },
    { "larger odd sizes", { { 7, 67, 19 } }, NT_WIRING_PLAIN, false },
    { "an empty batch", { { 0, 5, 3 } }, NT_WIRING_PLAIN, false },
    { "a batch that varies", { { NT_UNKNOWN, 17, 5 } }, NT_WIRING_PLAIN, false },
    { "weights as operands", ODD, NT_WIRING_WEIGHTS, false },
    { "weights as inputs", ODD, NT_WIRING_NO_WEIGHTS, false },
    { "one input as both operands", ODD, NT_WIRING_SAME_OPERAND, false },
    { "two ops on the same inputs", ODD, NT_WIRING_TWINS, false },
    { "a chain whose first result is an output too", ODD, NT_WIRING_CHAIN, false },
    { "a chain that the blocklist cuts", ODD, NT_WIRING_CUT_CHAIN, false },
    { "concurrent runs", ODD, NT_WIRING_PLAIN, true },
    { "concurrent runs on sizes that vary", VARYING, NT_WIRING_PLAIN, true },
};

/* Whatever the context says, these would change the nets or keep them from the backend. */
static const char *const pinned_options[][2] = {
    { "use_costs", "0" },
    { "strict_compile", "1" },
    { "required_backends", "" },
    { "min_offload_percent", "0" },
    { "max_batch_size", "0" },
    { "max_seq_size", "0" },
    { "weight_names", "" },
    { "min_ops", "1" },
    { "program_cache_dir", "" },
    { "program_cache_mode", "auto" },
    { "merge_fp32_inputs_into_fp16", "0" },
    { "enforce_fp32_inputs_into_fp16", "0" },
    { "verify_only_single_subnet", "0" },
};

typedef struct checker {
    nt_bench bench;
    size_t passed;
    size_t failed;
    char first_failure[NT_MESSAGE_SIZE];
} checker;

static bool has_like_operands(const nt_form *form)
{
    const nt_form_operand *first = &form->operands[0];
    const nt_form_operand *second = &form->operands[1];
    return form->n_operands > 1 && first->dtype == second->dtype && first->rank == second->rank &&
           first->low == second->low && first->high == second->high &&
           memcmp(first->dims, second->dims, sizeof first->dims) == 0;
}

static bool has_operand(const nt_form *form, size_t from, bool is_weight)
{
    for (size_t i = from; i < form->n_operands; i++) {
        const nt_form_operand *operand = &form->operands[i];
        if (!operand->is_omitted && operand->n_elements == 0 && operand->is_weight == is_weight)
            return true;
    }
    return false;
}

/* Whether the layout makes a net of the form that is valid, and unlike the first layout's. */
static bool suits(const nt_layout *layout, const nt_form *form)
{
    if (layout->wiring != NT_WIRING_PLAIN && (form->source->flags & NT_CASE_QUANTIZED))
        return false;
    switch (layout->wiring) {
    case NT_WIRING_WEIGHTS:
        return !form->operands[0].is_weight && has_operand(form, 1, false);
    case NT_WIRING_NO_WEIGHTS:
        return has_operand(form, 0, true);
    case NT_WIRING_SAME_OPERAND:
        return has_like_operands(form);
    case NT_WIRING_CHAIN:
    case NT_WIRING_CUT_CHAIN:
        return form->source->flags & NT_CASE_CHAINS;
    case NT_WIRING_TWINS:
        return true;
    case NT_WIRING_PLAIN:
        break;
    }
    if (layout->sizes.of[0] == 0 && (form->source->flags & NT_CASE_NOT_EMPTY))
        return false;
    if (layout == &layouts_for_each_type[0] || (layout->is_concurrent && layout->sizes.of[0] != NT_UNKNOWN))
        return true;
    bool differs_only_in_batch = layout->sizes.of[0] == 0 || layout->sizes.of[1] == 17;
    return form->uses_symbol[0] || (form->uses_symbol[1] && !differs_only_in_batch);
}

static void record(checker *c, const nt_check_result *result)
{
    c->passed += result->outcome == NT_CHECK_PASSED;
    if (result->outcome == NT_CHECK_FAILED && c->failed++ == 0)
        snprintf(c->first_failure, sizeof c->first_failure, "%s: %s", result->net, result->detail);
    if (c->bench.config.visit)
        c->bench.config.visit(c->bench.config.user, result);
}

static nt_status try_layout(checker *c, const nt_case *source, nt_dtype dtype, const nt_layout *layout)
{
    nt_arena arena;
    nt_arena_init(&arena, &c->bench.ctx->allocator);
    nt_check_result result = { .struct_size = sizeof result,
                               .op = source->op,
                               .format = source->flags & NT_CASE_CAFFE2 ? NT_FORMAT_CAFFE2 : NT_FORMAT_ONNX,
                               .dtype = dtype };
    nt_form form;
    nt_status status = nt_form_parse(&arena, source, dtype, &form);
    if (status == NT_OK && suits(layout, &form)) {
        status = nt_trial_run(&c->bench, &arena, &form, layout, &result);
        if (status == NT_OK)
            record(c, &result);
    }
    nt_arena_clear(&arena);
    return status;
}

static nt_status try_case(checker *c, const nt_case *source)
{
    size_t taken_before = c->passed + c->failed;
    for (nt_dtype dtype = NT_FLOAT32; dtype <= NT_BFLOAT16; dtype++) {
        if (!nt_dtype_in(dtype, source->dtypes))
            continue;
        bool is_first = c->passed + c->failed == taken_before;
        for (size_t i = 0; i < sizeof layouts_for_each_type / sizeof(nt_layout); i++)
            NT_TRY(try_layout(c, source, dtype, &layouts_for_each_type[i]));
        if (dtype != NT_FLOAT32 && !(is_first && c->passed + c->failed > taken_before))
            continue;
        for (size_t i = 0; i < sizeof further_layouts / sizeof(nt_layout); i++)
            NT_TRY(try_layout(c, source, dtype, &further_layouts[i]));
    }
    return NT_OK;
}

static bool has_case(const char *op)
{
    for (size_t i = 0; nt_case_at(i); i++) {
        if (nt_case_covers(nt_case_at(i), op))
            return true;
    }
    return false;
}

/* An empty list means every op. */
static nt_status read_filter(nt_arena *arena, const char *text, nt_list *ops)
{
    while (text) {
        size_t length = strcspn(text, ",");
        const char *op = nt_arena_strndup(arena, text, length);
        if (!op)
            return NT_ERR_MEMORY;
        if (!has_case(op) && !nt_op_find(op))
            return nt_fail(NT_ERR_NOT_FOUND, "'%s' is neither a core operator nor an op that has a case", op);
        NT_TRY(nt_list_push(arena, ops, op));
        text = text[length] ? text + length + 1 : NULL;
    }
    return NT_OK;
}

static bool is_chosen(const nt_list *ops, const nt_case *source)
{
    for (size_t i = 0; i < ops->count; i++) {
        if (nt_case_covers(source, ops->items[i]))
            return true;
    }
    return ops->count == 0;
}

static nt_status try_all(checker *c, const nt_list *ops)
{
    size_t total = 0;
    for (size_t i = 0; nt_case_at(i); i++)
        total += is_chosen(ops, nt_case_at(i));
    for (size_t i = 0, done = 0; nt_case_at(i); i++) {
        if (!is_chosen(ops, nt_case_at(i)))
            continue;
        NT_TRY(nt_progress_report("check", done++, total));
        NT_TRY(try_case(c, nt_case_at(i)));
    }
    for (size_t i = 0; nt_op_at(i); i++) {
        const char *op = nt_op_at(i)->name;
        if (!has_case(op) && is_chosen(ops, &(nt_case){ .op = op }))
            record(c, &(nt_check_result){ sizeof(nt_check_result), NT_CHECK_NO_CASE, op, NT_FORMAT_ONNX,
                                          NT_UNDEFINED, "", "" });
    }
    return NT_OK;
}

static nt_status make_options(nt_context *ctx, const char *backend, const char *reference,
                              nt_options **options)
{
    NT_TRY(nt_options_create(ctx, options));
    for (size_t i = 0; i < sizeof pinned_options / sizeof pinned_options[0]; i++)
        NT_TRY(nt_options_set(*options, pinned_options[i][0], pinned_options[i][1]));
    NT_TRY(nt_options_set(*options, "backends", backend));
    return nt_options_set(*options, "reference", reference);
}

static nt_status check(checker *c, nt_arena *arena, const char *name)
{
    nt_bench *bench = &c->bench;
    const nt_backend *backend = NULL;
    nt_list ops = { 0 };
    NT_TRY(nt_backend_find(bench->ctx, name, &backend));
    NT_TRY(read_filter(arena, bench->config.ops, &ops));
    NT_TRY(make_options(bench->ctx, name, "0", &bench->on_backend));
    NT_TRY(make_options(bench->ctx, name, "1", &bench->on_reference));
    NT_TRY(try_all(c, &ops));
    if (c->failed > 0)
        return nt_fail(NT_ERR_BACKEND, "backend '%s' failed %zu of the %zu nets that it took, first %s", name,
                       c->failed, c->failed + c->passed, c->first_failure);
    if (c->passed == 0)
        return nt_fail(NT_ERR_UNSUPPORTED, "backend '%s' took none of the nets, so nothing was checked",
                       name);
    return NT_OK;
}

nt_status nt_check_backend(nt_context *ctx, const char *name, const nt_check_config *config)
{
    NT_REQUIRE(ctx);
    NT_REQUIRE(name);
    checker c = { .bench.ctx = ctx };
    if (config)
        NT_TRY(nt_copy_sized_struct(&c.bench.config, sizeof *config, config,
                                    offsetof(nt_check_config, user) + sizeof config->user,
                                    "nt_check_config"));
    double scale = c.bench.config.tolerance_scale;
    if (!isfinite(scale) || scale < 0)
        return nt_fail(NT_ERR_ARGUMENT, "nt_check_config: tolerance_scale is negative or not finite");
    c.bench.config.tolerance_scale = scale == 0 ? 1 : scale;

    nt_arena arena;
    nt_arena_init(&arena, &ctx->allocator);
    nt_progress progress;
    nt_progress_begin_with(&progress, c.bench.config.progress, c.bench.config.user);
    nt_status status = nt_progress_end(&progress, check(&c, &arena, name));
    nt_arena_clear(&arena);
    nt_options_release(c.bench.on_backend);
    nt_options_release(c.bench.on_reference);
    return status;
}
