#include "check/trial.h"

#include <pthread.h>
#include <stdio.h>

#include <nettransform/predictor.h>
#include <nettransform/transform.h>

#include "base/error.h"
#include "check/sample.h"

enum {
    MAX_OPS = 3,
    MAX_OUTPUTS = 3, /* of one op */
    THREADS = 4,
    RUNS_PER_THREAD = 8
};

static const char *const operand_names[NT_FORM_MAX_ITEMS] = { "x0", "x1", "x2", "x3", "x4",
                                                              "x5", "x6", "x7", "x8", "x9" };
static const char *const result_names[MAX_OPS][MAX_OUTPUTS] = { { "y0", "y1", "y2" },
                                                                { "z0", "z1", "z2" },
                                                                { "last0", "last1", "last2" } };

/* The sizes that varying symbols take, run by run. They grow, shrink, reach a bound and come back. */
static const nt_form_sizes bounds = { { 6, 40, 12 } };
static const nt_form_sizes run_sizes[] = { { { 2, 9, 3 } },  { { 6, 40, 2 } }, { { 1, 1, 1 } },
                                           { { 3, 4, 12 } }, { { 0, 5, 3 } },  { { 2, 9, 3 } } };
#define MAX_SAMPLES (sizeof run_sizes / sizeof run_sizes[0])

typedef struct trial {
    const nt_bench *bench;
    nt_arena *arena;
    const nt_form *form;
    const nt_layout *layout;
    uint64_t random;

    nt_workspace *ws;
    nt_net *net;
    nt_shape_hints *hints;
    nt_blocklist *blocklist;
    nt_report *report;
    nt_predictor *reference;
    nt_predictor *predictor;

    nt_guarded weights[NT_FORM_MAX_ITEMS]; /* by operand */
    const char *output_names[MAX_OPS * MAX_OUTPUTS];
    size_t n_outputs;
} trial;

/* The data of one run, and what it should give. */
typedef struct sample {
    const trial *trial;
    const char *shapes;
    nt_guarded operands[NT_FORM_MAX_ITEMS];
    nt_binding inputs[NT_FORM_MAX_ITEMS];
    size_t n_inputs;
    nt_binding expected[MAX_OPS * MAX_OUTPUTS];
    nt_guarded outputs[MAX_OPS * MAX_OUTPUTS];

    nt_status status; /* of its thread */
    char message[NT_MESSAGE_SIZE];
} sample;

typedef enum role {
    ROLE_NONE,
    ROLE_INPUT,
    ROLE_WEIGHT
} role;

static role role_of(const trial *t, size_t index)
{
    const nt_form_operand *operand = &t->form->operands[index];
    nt_wiring wiring = t->layout->wiring;
    if (operand->is_omitted || (wiring == NT_WIRING_SAME_OPERAND && index == 1))
        return ROLE_NONE;
    if (operand->n_elements > 0 || (wiring == NT_WIRING_WEIGHTS && index > 0))
        return ROLE_WEIGHT;
    return operand->is_weight && wiring != NT_WIRING_NO_WEIGHTS ? ROLE_WEIGHT : ROLE_INPUT;
}

/* "float32[3,17], weight float32[17]". NULL if memory runs out. */
static const char *describe_operands(const trial *t, nt_form_sizes sizes)
{
    const char *text = "";
    for (size_t i = 0; i < t->form->n_operands && text; i++) {
        const nt_form_operand *operand = &t->form->operands[i];
        const char *comma = i > 0 ? ", " : "";
        const char *shape = nt_form_shape_text(t->arena, operand, sizes);
        if (!shape)
            return NULL;
        if (operand->is_omitted)
            text = nt_arena_printf(t->arena, "%s%snone", text, comma);
        else
            text = nt_arena_printf(t->arena, "%s%s%s%s[%s]", text, comma,
                                   role_of(t, i) == ROLE_WEIGHT ? "weight " : "",
                                   nt_dtype_name(operand->dtype), shape);
    }
    return text;
}

static nt_status add_operand(trial *t, size_t index)
{
    const nt_form_operand *operand = &t->form->operands[index];
    if (role_of(t, index) == ROLE_WEIGHT) {
        nt_guarded *weight = &t->weights[index];
        NT_TRY(nt_guarded_operand(t->bench->ctx, t->arena, operand, t->layout->sizes, &t->random, weight));
        return nt_workspace_set(t->ws, operand_names[index], weight->tensor);
    }
    const char *dims = nt_form_shape_text(t->arena, operand, t->layout->sizes);
    const char *shape =
        dims ? nt_arena_printf(t->arena, "%s%s%s", dims, *dims ? "," : "", nt_dtype_name(operand->dtype))
             : NULL;
    return shape ? nt_net_add_input(t->net, operand_names[index], shape) : NT_ERR_MEMORY;
}

static nt_status add_op(trial *t, size_t index, const char *first_input, bool gives_outputs)
{
    const nt_form *form = t->form;
    const char *inputs[NT_FORM_MAX_ITEMS] = { first_input };
    for (size_t i = 1; i < form->n_operands; i++)
        inputs[i] = form->operands[i].is_omitted ? "" : operand_names[i];
    if (t->layout->wiring == NT_WIRING_SAME_OPERAND)
        inputs[1] = first_input;
    NT_TRY(nt_net_add_op(t->net, &(nt_net_op){ .struct_size = sizeof(nt_net_op),
                                               .type = form->source->op,
                                               .inputs = inputs,
                                               .n_inputs = form->n_operands,
                                               .outputs = result_names[index],
                                               .n_outputs = form->n_outputs,
                                               .attrs = form->attrs,
                                               .n_attrs = form->n_attrs }));
    for (size_t i = 0; i < form->n_outputs && gives_outputs; i++) {
        t->output_names[t->n_outputs++] = result_names[index][i];
        NT_TRY(nt_net_add_output(t->net, result_names[index][i], NULL));
    }
    return NT_OK;
}

static nt_status add_ops(trial *t)
{
    nt_wiring wiring = t->layout->wiring;
    NT_TRY(add_op(t, 0, operand_names[0], true));
    if (wiring == NT_WIRING_TWINS)
        return add_op(t, 1, operand_names[0], true);
    if (wiring != NT_WIRING_CHAIN && wiring != NT_WIRING_CUT_CHAIN)
        return NT_OK;
    NT_TRY(add_op(t, 1, result_names[0][0], false));
    NT_TRY(add_op(t, 2, result_names[1][0], true));
    return wiring == NT_WIRING_CUT_CHAIN ? nt_blocklist_add_range(t->blocklist, 1, 1) : NT_OK;
}

static bool varies(const trial *t, size_t symbol)
{
    return t->form->uses_symbol[symbol] && t->layout->sizes.of[symbol] == NT_UNKNOWN;
}

/* The oldest of opsets 22 to 27 that has the op as the cases use it, as a backend may pass the op on. */
static int64_t opset_for(const char *op)
{
    static const struct {
        const char *op;
        int64_t opset;
    } newer[] = { { "Attention", 23 },      { "RMSNormalization", 23 }, { "RotaryEmbedding", 23 },
                  { "TensorScatter", 24 },  { "BitCast", 26 },          { "CumProd", 26 },
                  { "LinearAttention", 27 } };
    for (size_t i = 0; i < sizeof newer / sizeof newer[0]; i++) {
        if (strcmp(newer[i].op, op) == 0)
            return newer[i].opset;
    }
    return 22;
}

static nt_status build(trial *t, nt_format format)
{
    nt_context *ctx = t->bench->ctx;
    NT_TRY(nt_workspace_create(ctx, &t->ws));
    NT_TRY(nt_shape_hints_create(ctx, &t->hints));
    NT_TRY(nt_blocklist_create(ctx, &t->blocklist));
    NT_TRY(nt_net_create(ctx, format, "check", &t->net));
    if (format == NT_FORMAT_ONNX)
        NT_TRY(nt_net_set_opset(t->net, "", opset_for(t->form->source->op)));
    for (size_t i = 0; i < t->form->n_operands; i++) {
        if (role_of(t, i) != ROLE_NONE)
            NT_TRY(add_operand(t, i));
    }
    for (size_t i = 0; i < NT_FORM_SYMBOLS; i++) {
        if (varies(t, i))
            NT_TRY(nt_shape_hints_bound(t->hints, nt_form_symbol_names[i], bounds.of[i]));
    }
    return add_ops(t);
}

static void release_tensor(void *tensor)
{
    nt_tensor_release(tensor);
}

static nt_status make_sample(trial *t, nt_form_sizes sizes, sample *s)
{
    nt_context *ctx = t->bench->ctx;
    s->trial = t;
    s->shapes = describe_operands(t, sizes);
    if (!s->shapes)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < t->form->n_operands; i++) {
        s->operands[i] = t->weights[i];
        if (role_of(t, i) != ROLE_INPUT)
            continue;
        NT_TRY(nt_guarded_operand(ctx, t->arena, &t->form->operands[i], sizes, &t->random, &s->operands[i]));
        s->inputs[s->n_inputs++] = (nt_binding){ operand_names[i], s->operands[i].tensor };
    }

    for (size_t i = 0; i < t->n_outputs; i++)
        s->expected[i].name = t->output_names[i];
    NT_TRY(nt_predictor_run(t->reference, s->inputs, s->n_inputs, s->expected, t->n_outputs, NULL));
    nt_status status = NT_OK;
    for (size_t i = 0; i < t->n_outputs; i++) {
        if (nt_arena_defer(t->arena, release_tensor, s->expected[i].tensor) != NT_OK)
            status = NT_ERR_MEMORY;
    }
    for (size_t i = 0; i < t->n_outputs && status == NT_OK; i++)
        status = nt_guarded_output(ctx, t->arena, nt_tensor_view(s->expected[i].tensor), &s->outputs[i]);
    return status;
}

/* A net of fixed sizes gets other data too, to show a result that is kept from an earlier run. */
static nt_status make_samples(trial *t, sample *samples, size_t *count)
{
    size_t wanted = t->layout->is_concurrent ? THREADS : 2;
    if (!t->layout->is_concurrent && (varies(t, 0) || varies(t, 1) || varies(t, 2)))
        wanted = MAX_SAMPLES;
    for (size_t i = 0; i < wanted; i++) {
        nt_form_sizes sizes = t->layout->sizes;
        for (size_t j = 0; j < NT_FORM_SYMBOLS; j++)
            sizes.of[j] = varies(t, j) ? run_sizes[i].of[j] : sizes.of[j];
        if (sizes.of[0] != 0 || !(t->form->source->flags & NT_CASE_NOT_EMPTY))
            NT_TRY(make_sample(t, sizes, &samples[(*count)++]));
    }
    return NT_OK;
}

static nt_status run_sample(sample *s)
{
    const trial *t = s->trial;
    nt_binding outputs[MAX_OPS * MAX_OUTPUTS];
    for (size_t i = 0; i < t->n_outputs; i++) {
        nt_guarded_refill(&s->outputs[i]);
        outputs[i] = (nt_binding){ t->output_names[i], s->outputs[i].tensor };
    }
    NT_TRY(nt_predictor_run(t->predictor, s->inputs, s->n_inputs, outputs, t->n_outputs, NULL));

    for (size_t i = 0; i < t->form->n_operands; i++) {
        if (s->operands[i].tensor && nt_judge_operand(&s->operands[i]) != NT_OK)
            return nt_error_wrap(NT_ERR_BACKEND, "input %zu", i);
    }
    nt_tolerance tolerance = { t->form->dtype, t->bench->config.tolerance_scale,
                               t->form->source->flags & NT_CASE_ROUNDS };
    for (size_t i = 0; i < t->n_outputs; i++) {
        if (nt_judge_output(&s->outputs[i], nt_tensor_view(s->expected[i].tensor), tolerance) != NT_OK)
            return nt_error_wrap(NT_ERR_BACKEND, "output %zu", i);
    }
    return NT_OK;
}

/* The first sample runs again at the end. */
static nt_status run_in_turn(sample *samples, size_t count)
{
    for (size_t i = 0; i <= count; i++) {
        sample *s = &samples[i < count ? i : 0];
        nt_status status = run_sample(s);
        if (status != NT_OK)
            return nt_error_wrap(status, "run %zu, on %s", i + 1, s->shapes);
    }
    return NT_OK;
}

static void *run_repeatedly(void *argument)
{
    sample *s = argument;
    for (size_t i = 0; i < RUNS_PER_THREAD && s->status == NT_OK; i++)
        s->status = run_sample(s);
    if (s->status != NT_OK)
        snprintf(s->message, sizeof s->message, "%s", nt_last_error());
    return NULL;
}

static nt_status run_at_once(sample *samples, size_t count)
{
    pthread_t threads[MAX_SAMPLES];
    size_t started = 0;
    while (started < count && pthread_create(&threads[started], NULL, run_repeatedly, &samples[started]) == 0)
        started++;
    for (size_t i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    if (started < count)
        return nt_fail(NT_ERR_MEMORY, "cannot start a thread");
    for (size_t i = 0; i < count; i++) {
        if (samples[i].status != NT_OK)
            return nt_fail(samples[i].status, "one of %zu threads, on %s: %s", count, samples[i].shapes,
                           samples[i].message);
    }
    return NT_OK;
}

static nt_status conclude(const trial *t, nt_check_outcome outcome, const char *detail,
                          nt_check_result *result)
{
    result->outcome = outcome;
    result->detail = nt_arena_strdup(t->arena, detail);
    return result->detail ? NT_OK : NT_ERR_MEMORY;
}

/* Whatever fails with the backend involved is a finding, unless memory has run out. */
static nt_status blame(const trial *t, nt_status status, nt_check_result *result)
{
    return status == NT_ERR_MEMORY ? status : conclude(t, NT_CHECK_FAILED, nt_last_error(), result);
}

static nt_status try_out(trial *t, nt_check_result *result)
{
    const nt_bench *bench = t->bench;
    NT_TRY(build(t, result->format));
    nt_status status =
        nt_transform_with(t->ws, t->net, t->hints, t->blocklist, bench->on_backend, &t->report);
    if (status != NT_OK)
        return blame(t, status, result);
    if (nt_report_partition_count(t->report) == 0)
        return conclude(t, NT_CHECK_UNSUPPORTED, nt_report_op_at(t->report, 0)->reason, result);

    size_t count = 0;
    sample *samples = nt_arena_alloc(t->arena, MAX_SAMPLES, sizeof *samples);
    if (!samples)
        return NT_ERR_MEMORY;
    NT_TRY(nt_predictor_create(t->ws, t->net, bench->on_reference, &t->reference));
    NT_TRY(make_samples(t, samples, &count));

    status = nt_predictor_create(t->ws, t->net, bench->on_backend, &t->predictor);
    if (status == NT_OK)
        status = t->layout->is_concurrent ? run_at_once(samples, count) : run_in_turn(samples, count);
    return status == NT_OK ? conclude(t, NT_CHECK_PASSED, "", result) : blame(t, status, result);
}

nt_status nt_trial_run(const nt_bench *bench, nt_arena *arena, const nt_form *form, const nt_layout *layout,
                       nt_check_result *result)
{
    trial t = {
        .bench = bench, .arena = arena, .form = form, .layout = layout, .random = bench->config.seed
    };
    const char *operands = describe_operands(&t, layout->sizes);
    if (!operands)
        return NT_ERR_MEMORY;
    result->net =
        nt_arena_printf(arena, "%s%s(%s)%s; %s", result->format == NT_FORMAT_CAFFE2 ? "caffe2::" : "",
                        form->source->op, operands, form->attr_text, layout->name);
    if (!result->net)
        return NT_ERR_MEMORY;

    nt_status status = try_out(&t, result);
    nt_predictor_release(t.predictor);
    nt_predictor_release(t.reference);
    nt_report_release(t.report);
    nt_blocklist_release(t.blocklist);
    nt_shape_hints_release(t.hints);
    nt_net_release(t.net);
    nt_workspace_release(t.ws);
    return status == NT_OK ? NT_OK : nt_error_wrap(status, "%s", result->net);
}
