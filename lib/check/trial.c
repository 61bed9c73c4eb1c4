#include "check/trial.h"

#include <pthread.h>
#include <stdio.h>

#include "base/error.h"
#include "check/trial_net.h"

enum {
    THREADS = 4,
    RUNS_PER_THREAD = 8
};

/* The sizes that varying symbols take, run by run. They grow, shrink, reach a bound and come back. */
static const nt_form_sizes run_sizes[] = { { { 2, 9, 3 } },  { { 6, 40, 2 } }, { { 1, 1, 1 } },
                                           { { 3, 4, 12 } }, { { 0, 5, 3 } },  { { 2, 9, 3 } } };
#define MAX_SAMPLES (sizeof run_sizes / sizeof run_sizes[0])

/* The data of one run, and what it should give. */
typedef struct sample {
    const nt_trial *trial;
    const char *shapes;
    nt_guarded operands[NT_FORM_MAX_ITEMS];
    nt_binding inputs[NT_FORM_MAX_ITEMS];
    size_t n_inputs;
    nt_binding expected[NT_TRIAL_MAX_OUTPUTS];
    nt_guarded outputs[NT_TRIAL_MAX_OUTPUTS];

    nt_status status; /* of its thread */
    char message[NT_MESSAGE_SIZE];
} sample;

static void release_tensor(void *tensor)
{
    nt_tensor_release(tensor);
}

static nt_status make_sample(nt_trial *t, nt_form_sizes sizes, sample *s)
{
    nt_context *ctx = t->bench->ctx;
    s->trial = t;
    s->shapes = nt_trial_describe(t, sizes);
    if (!s->shapes)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < t->form->n_operands; i++) {
        s->operands[i] = t->weights[i];
        if (nt_trial_role(t, i) != NT_ROLE_INPUT)
            continue;
        NT_TRY(nt_guarded_operand(ctx, t->arena, &t->form->operands[i], sizes, &t->random, &s->operands[i]));
        s->inputs[s->n_inputs++] = (nt_binding){ nt_operand_names[i], s->operands[i].tensor };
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
static nt_status make_samples(nt_trial *t, sample *samples, size_t *count)
{
    size_t wanted = t->layout->is_concurrent ? THREADS : 2;
    if (!t->layout->is_concurrent &&
        (nt_trial_varies(t, 0) || nt_trial_varies(t, 1) || nt_trial_varies(t, 2)))
        wanted = MAX_SAMPLES;
    for (size_t i = 0; i < wanted; i++) {
        nt_form_sizes sizes = t->layout->sizes;
        for (size_t j = 0; j < NT_FORM_SYMBOLS; j++)
            sizes.of[j] = nt_trial_varies(t, j) ? run_sizes[i].of[j] : sizes.of[j];
        if (sizes.of[0] != 0 || !(t->form->source->flags & NT_CASE_NOT_EMPTY))
            NT_TRY(make_sample(t, sizes, &samples[(*count)++]));
    }
    return NT_OK;
}

static nt_status run_sample(sample *s)
{
    const nt_trial *t = s->trial;
    nt_binding outputs[NT_TRIAL_MAX_OUTPUTS];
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

static nt_status conclude(const nt_trial *t, nt_check_outcome outcome, const char *detail,
                          nt_check_result *result)
{
    result->outcome = outcome;
    result->detail = nt_arena_strdup(t->arena, detail);
    return result->detail ? NT_OK : NT_ERR_MEMORY;
}

/* Whatever fails with the backend involved is a finding, unless memory has run out. */
static nt_status blame(const nt_trial *t, nt_status status, nt_check_result *result)
{
    return status == NT_ERR_MEMORY ? status : conclude(t, NT_CHECK_FAILED, nt_last_error(), result);
}

/* NULL if the backend took the case's own op, and the last one, which in a quantized unit is another. */
static const char *refusal(const nt_trial *t)
{
    const char *reason = nt_report_op_at(t->report, t->main_op)->reason;
    return reason ? reason : nt_report_op_at(t->report, nt_report_op_count(t->report) - 1)->reason;
}

static nt_status try_out(nt_trial *t, nt_check_result *result)
{
    const nt_bench *bench = t->bench;
    NT_TRY(nt_trial_build(t, result->format));
    nt_status status =
        nt_transform_with(t->ws, t->net, t->hints, t->blocklist, bench->on_backend, &t->report);
    if (status != NT_OK)
        return blame(t, status, result);
    if (refusal(t))
        return conclude(t, NT_CHECK_UNSUPPORTED, refusal(t), result);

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
    nt_trial t = {
        .bench = bench, .arena = arena, .form = form, .layout = layout, .random = bench->config.seed
    };
    const char *operands = nt_trial_describe(&t, layout->sizes);
    if (!operands)
        return NT_ERR_MEMORY;
    result->net =
        nt_arena_printf(arena, "%s%s(%s)%s; %s%s", result->format == NT_FORMAT_CAFFE2 ? "caffe2::" : "",
                        form->source->op, operands, form->attr_text,
                        form->source->flags & NT_CASE_QUANTIZED ? "quantized, " : "", layout->name);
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
