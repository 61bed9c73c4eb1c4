#include <stdlib.h>

#include "command.h"
#include "json.h"
#include "made_up.h"
#include "median.h"
#include "outputs.h"
#include "profile_view.h"
#include "progress.h"
#include "stopwatch.h"

enum {
    DEFAULT_RUNS = 50,
    MAX_RUNS = 100000000,
    MAX_TRACED_SPANS = 100000,
    WARM_UP_RUNS = 3
};

typedef struct timings {
    size_t runs;
    size_t calls_per_timing;
    double first_run_ms;
    double min_ms;
    double median_ms;
    double p99_ms;
} timings;

static outcome read_runs(const arguments *args, size_t *runs)
{
    argument given = { FLAG_RUNS, arguments_get(args, FLAG_RUNS) };
    int64_t number = DEFAULT_RUNS;
    if (given.value && (!parse_number(given.value, &number) || number < 1 || number > MAX_RUNS))
        return reject_value(&given, "expected a whole number from 1 to 100000000");
    *runs = (size_t)number;
    return OUTCOME_DONE;
}

static void take_percentiles(double *times, timings *t)
{
    t->median_ms = sort_for_median(times, t->runs);
    t->min_ms = times[0];
    t->p99_ms = times[t->runs - 1 - t->runs / 100];
}

static outcome warm_up(stopwatch *watch, timings *t)
{
    outcome result = stopwatch_time(watch, &t->first_run_ms);
    if (result == OUTCOME_DONE)
        result = stopwatch_calibrate(watch, WARM_UP_RUNS - 1);
    t->calls_per_timing = watch->calls_per_timing;
    return result;
}

static outcome time_runs(const job *j, const input_set *inputs, output_set *outputs, timings *t)
{
    stopwatch watch = { .call = outputs_recompute, .state = &(computation){ j, inputs, outputs } };
    double *times = allocate(t->runs, sizeof *times);
    outcome result = warm_up(&watch, t);
    for (size_t i = 0; i < t->runs && result == OUTCOME_DONE; i++)
        result = progress_show(NULL, "time", i, t->runs) ? stopwatch_time(&watch, &times[i]) : OUTCOME_FAILED;
    if (result == OUTCOME_DONE)
        take_percentiles(times, t);
    free(times);
    return result;
}

static bool wants_profile(const job *j)
{
    return arguments_have(j->args, FLAG_PROFILE) || arguments_have(j->args, FLAG_PROFILE_STEPS);
}

/* These come after the timed runs, which they would slow. */
static outcome profile_runs(const job *j, const input_set *inputs, output_set *outputs, size_t runs)
{
    size_t max_spans = arguments_have(j->args, FLAG_TRACE) ? MAX_TRACED_SPANS : 0;
    outcome result = check(nt_profile_create(j->ctx, max_spans, &outputs->profile));
    for (size_t i = 0; i < runs && result == OUTCOME_DONE; i++)
        result =
            progress_show(NULL, "profile", i, runs) ? outputs_compute(j, inputs, outputs) : OUTCOME_FAILED;
    return result;
}

static void print_timings(const job *j, const input_set *inputs, const timings *t)
{
    text list = { 0 };
    text_add_inputs(&list, inputs);
    size_t threads = nt_context_threads(j->ctx);
    print_line("%zu run%s on %zu thread%s, with %s", t->runs, plural(t->runs), threads, plural(threads),
               text_get(&list));
    text_free(&list);

    int decimals = t->min_ms < 0.1 ? 6 : 3;
    print_line("  load      %10.*f ms", decimals, j->load_ms);
    print_line("  transform %10.*f ms", decimals, j->transform_ms);
    print_line("  compile   %10.*f ms", decimals, j->compile_ms);
    print_line("  first run %10.*f ms", decimals, t->first_run_ms);
    print_line("  min       %10.*f ms", decimals, t->min_ms);
    print_line("  median    %10.*f ms", decimals, t->median_ms);
    print_line("  p99       %10.*f ms", decimals, t->p99_ms);
    if (t->calls_per_timing > 1)
        print_line("A run is too short for the clock, so each time is the mean of %zu.", t->calls_per_timing);
}

static void print_timings_as_json(const job *j, const input_set *inputs, const timings *t,
                                  const profile_view *view)
{
    json out = json_start();
    json_milliseconds(&out, "load_ms", j->load_ms);
    json_milliseconds(&out, "transform_ms", j->transform_ms);
    json_milliseconds(&out, "compile_ms", j->compile_ms);
    json_milliseconds(&out, "first_run_ms", t->first_run_ms);
    json_milliseconds(&out, "min_ms", t->min_ms);
    json_milliseconds(&out, "median_ms", t->median_ms);
    json_milliseconds(&out, "p99_ms", t->p99_ms);
    json_count(&out, "runs", t->runs);
    json_count(&out, "calls_per_timing", t->calls_per_timing);
    json_count(&out, "threads", nt_context_threads(j->ctx));
    json_inputs(&out, inputs);
    if (view)
        json_profile(&out, "profile", view);
    job_json_warnings(j, &out);
    json_finish(&out);
}

static outcome print_results(const job *j, const input_set *inputs, const timings *t,
                             const nt_profile *profile)
{
    profile_view view = profile ? profile_view_create(j, profile) : (profile_view){ 0 };
    const char *trace_path = arguments_get(j->args, FLAG_TRACE);
    outcome result = trace_path ? write_trace(&view, trace_path) : OUTCOME_DONE;
    if (result == OUTCOME_DONE && job_wants_json(j)) {
        print_timings_as_json(j, inputs, t, wants_profile(j) ? &view : NULL);
    } else if (result == OUTCOME_DONE) {
        print_timings(j, inputs, t);
        if (wants_profile(j))
            print_profile(&view, arguments_have(j->args, FLAG_PROFILE_STEPS));
    }
    profile_view_free(&view);
    return result;
}

static outcome measure(const job *j, const input_set *inputs, timings *t)
{
    output_set outputs = outputs_create(j);
    outcome result = time_runs(j, inputs, &outputs, t);
    if (result == OUTCOME_DONE && (wants_profile(j) || arguments_have(j->args, FLAG_TRACE)))
        result = profile_runs(j, inputs, &outputs, t->runs);
    if (result == OUTCOME_DONE)
        result = print_results(j, inputs, t, outputs.profile);
    nt_profile_release(outputs.profile);
    outputs_free(&outputs);
    return result;
}

static outcome bench(job *j)
{
    timings t = { 0 };
    input_set inputs = { 0 };
    outcome result = read_runs(j->args, &t.runs);
    if (result == OUTCOME_DONE)
        result = inputs_prepare(j, &inputs);
    if (result == OUTCOME_DONE)
        result = make_up_inputs(j, &inputs);
    if (result == OUTCOME_DONE)
        result = measure(j, &inputs, &t);
    inputs_free(&inputs);
    return result;
}

const command bench_command = {
    .name = "bench",
    .summary = "Time the load, the transform and many runs of a model",
    .description =
        "Transforms the model, warms it up, and times runs that reuse their output tensors. Inputs "
        "that are not given are made up: random floats, zeros for indices, ones for masks, and "
        "lengths that fit their indices. A size that varies takes its bound, or else 1.",
    .examples = "  nettransform bench model.onnx --threads 1\n"
                "  nettransform bench model.onnx --profile --trace trace.json\n"
                "  nettransform bench bert.onnx --bound batch_size=8 --bound sequence_length=128\n"
                "  nettransform bench net.pb --init init.pb --shape data:1,3,224,224 --json\n",
    .groups = GROUP_MODEL | GROUP_CUT | GROUP_INPUTS | GROUP_TIMING | GROUP_GENERAL,
    .run = bench,
};
