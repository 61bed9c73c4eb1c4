#include <inttypes.h>
#include <stdlib.h>

#include "command.h"
#include "json.h"
#include "made_up.h"
#include "outputs.h"
#include "progress.h"
#include "tune_search.h"

enum {
    DEFAULT_ROUNDS = 9,
    LEAST_ROUNDS = 3,
    MOST_ROUNDS = 100000,
    DEFAULT_BUDGET_SECONDS = 60,
    MOST_BUDGET_SECONDS = 1000000,
    WARM_UP_RUNS = 2,
    SAMPLE_MS = 2, /* a shorter run is repeated for this long, and averaged */
    MOST_TRIALS_SHOWN = 20,
    WIDEST_LABEL = 40
};

typedef struct trial_record {
    tune_trial trial;
    text label;
    struct trial_record *next;
} trial_record;

/* The ops are those of the job's report. */
typedef struct tuner {
    job *j;
    input_set inputs;
    int64_t rounds;
    int64_t budget_seconds;
    double start_ms;
    trial_record *trials;
    trial_record **last_trial;
    size_t n_trials;
} tuner;

/* The job with another predictor, which is all that this owns of it. */
typedef struct candidate {
    job j;
    output_set outputs;
} candidate;

static const nt_placement *op_at(const tuner *t, size_t index)
{
    return nt_report_op_at(t->j->report, index);
}

/* As --block takes them. */
static void add_positions(text *list, const tuner *t, const bool *is_chosen)
{
    const char *separator = "";
    for (size_t first = 0; op_at(t, first); first++) {
        if (!is_chosen[first])
            continue;
        size_t last = first;
        while (op_at(t, last + 1) && is_chosen[last + 1])
            last++;
        text_add(list, "%s%" PRId64, separator, op_at(t, first)->net_pos);
        if (last > first)
            text_add(list, "-%" PRId64, op_at(t, last)->net_pos);
        separator = ",";
        first = last;
    }
}

/* Candidates */

static nt_status fill_blocklist(const tuner *t, const bool *is_blocked, nt_blocklist *blocklist)
{
    text positions = { 0 };
    add_positions(&positions, t, is_blocked);
    nt_status status = positions.size > 0 ? nt_blocklist_parse_positions(blocklist, positions.data) : NT_OK;
    text_free(&positions);
    for (size_t i = 0; i < t->j->args->count && status == NT_OK; i++)
        status = apply_block_flag(blocklist, &t->j->args->items[i]);
    return status;
}

/* Both reports are in order of position, but inlining may have changed which ops they list. */
static void find_partitions(const tuner *t, const nt_report *report, size_t *partition_of)
{
    size_t next = 0;
    for (size_t i = 0; op_at(t, i); i++) {
        const nt_placement *found = nt_report_op_at(report, next);
        while (found && found->net_pos < op_at(t, i)->net_pos)
            found = nt_report_op_at(report, ++next);
        bool is_offloaded =
            found && found->net_pos == op_at(t, i)->net_pos && found->place == NT_PLACE_PARTITION;
        partition_of[i] = is_offloaded ? found->partition : TUNE_ON_HOST;
    }
}

static nt_status cut_and_compile(const tuner *t, const bool *is_blocked, size_t *partition_of,
                                 nt_predictor **predictor)
{
    const job *j = t->j;
    nt_blocklist *blocklist = NULL;
    nt_report *report = NULL;
    nt_status status = nt_blocklist_create(j->ctx, &blocklist);
    if (status == NT_OK)
        status = fill_blocklist(t, is_blocked, blocklist);
    if (status == NT_OK)
        status = nt_transform_with(j->ws, j->net, j->hints, blocklist, NULL, &report);
    if (status == NT_OK) {
        find_partitions(t, report, partition_of);
        status = nt_predictor_create(j->ws, j->net, NULL, predictor);
    }
    nt_report_release(report);
    nt_blocklist_release(blocklist);
    return status;
}

static void release_candidate(void *user, void *net)
{
    (void)user;
    candidate *c = net;
    outputs_free(&c->outputs);
    nt_predictor_release(c->j.predictor);
    free(c);
}

static void *build_candidate(void *user, const bool *is_blocked, size_t *partition_of)
{
    const tuner *t = user;
    nt_predictor *predictor = NULL;
    if (cut_and_compile(t, is_blocked, partition_of, &predictor) != NT_OK) {
        complain("warning: a candidate is passed over: %s", nt_last_error());
        return NULL;
    }
    candidate *c = allocate(1, sizeof *c);
    c->j = *t->j;
    c->j.predictor = predictor;
    c->outputs = outputs_create(&c->j);
    for (int i = 0; i < WARM_UP_RUNS; i++) {
        if (outputs_compute(&c->j, &t->inputs, &c->outputs) != OUTCOME_DONE) {
            release_candidate(user, c);
            return NULL;
        }
    }
    return c;
}

static bool has_time_left(void *user)
{
    const tuner *t = user;
    return now_ms() - t->start_ms < 1e3 * (double)t->budget_seconds && !progress_is_interrupted();
}

static double time_candidate(void *user, void *net)
{
    const tuner *t = user;
    candidate *c = net;
    uint64_t budget_ms = 1000 * (uint64_t)t->budget_seconds;
    uint64_t spent_ms = (uint64_t)(now_ms() - t->start_ms);
    if (!progress_show(NULL, "tune", spent_ms < budget_ms ? spent_ms : budget_ms, budget_ms))
        return -1;
    double start = now_ms();
    for (size_t runs = 1;; runs++) {
        if (outputs_compute(&c->j, &t->inputs, &c->outputs) != OUTCOME_DONE)
            return -1;
        double elapsed = now_ms() - start;
        if (elapsed >= SAMPLE_MS)
            return elapsed / (double)runs;
    }
}

static void note_trial(void *user, const tune_trial *trial)
{
    tuner *t = user;
    trial_record *record = allocate(1, sizeof *record);
    record->trial = *trial;
    size_t first = 0;
    while (!trial->is_moved[first])
        first++;
    if (trial->move == TUNE_PARTITIONS || trial->move == TUNE_RETRY)
        add_positions(&record->label, t, trial->is_moved);
    else
        text_add(&record->label, "%s", trial->move == TUNE_TYPE ? op_at(t, first)->type : "everything");
    *t->last_trial = record;
    t->last_trial = &record->next;
    t->n_trials++;
}

/* Numbers the types of the offloaded ops, the commonest first. Ops that are on the host come last. */
static size_t number_types(const tuner *t, size_t *type_of)
{
    tally types = { 0 };
    for (size_t i = 0; op_at(t, i); i++)
        tally_entry_for(&types, op_at(t, i)->type)->count += op_at(t, i)->place == NT_PLACE_PARTITION;
    tally_sort(&types);
    size_t count = 0;
    for (const tally_entry *entry = tally_first(&types); entry; entry = tally_next(entry))
        tally_entry_for(&types, entry->key)->count = count++;
    for (size_t i = 0; op_at(t, i); i++)
        type_of[i] = tally_find(&types, op_at(t, i)->type)->count;
    tally_free(&types);
    return count;
}

/* Printing */

static void print_trial(const trial_record *record)
{
    const tune_trial *trial = &record->trial;
    text label = { 0 };
    if (trial->move == TUNE_PARTITIONS || trial->move == TUNE_RETRY)
        text_add(&label, "ops %.*s%s", WIDEST_LABEL, text_get(&record->label),
                 record->label.size > WIDEST_LABEL ? "..." : "");
    else
        text_add(&label, "%s", text_get(&record->label));
    if (trial->is_runnable)
        print_line("  %10.3f %10.3f  %-8s  %s", trial->backend_ms, trial->host_ms,
                   trial->goes_to_host ? "host" : "backend", text_get(&label));
    else
        print_line("  %10s %10s  %-8s  %s", "", "fails", trial->goes_to_host ? "host" : "backend",
                   text_get(&label));
    text_free(&label);
}

static void print_trials(const tuner *t)
{
    if (t->n_trials == 0)
        return;
    print_gap();
    print_line("  %10s %10s  %-8s  %s", "backend ms", "host ms", "goes to", "what");
    size_t n_shown = 0;
    for (const trial_record *record = t->trials; record; record = record->next) {
        bool has_changed = record->trial.goes_to_host != (record->trial.move == TUNE_RETRY);
        bool is_telling = has_changed || t->n_trials <= MOST_TRIALS_SHOWN;
        if (!record->next || (is_telling && n_shown < MOST_TRIALS_SHOWN)) {
            print_trial(record);
            n_shown++;
        }
    }
    if (n_shown < t->n_trials)
        print_line("  and %zu more, which --json lists", t->n_trials - n_shown);
}

static void print_result(const tuner *t, const tune_result *result, const text *block)
{
    text list = { 0 };
    text_add_inputs(&list, &t->inputs);
    size_t threads = nt_context_threads(t->j->ctx);
    print_line("%zu comparison%s of %" PRId64 " rounds on %zu thread%s, with %s", t->n_trials,
               plural(t->n_trials), t->rounds, threads, plural(threads), text_get(&list));
    text_free(&list);
    print_trials(t);
    print_gap();
    size_t before = nt_report_partition_count(t->j->report);
    if (result->host_ms >= 0)
        print_line("  cpu alone %10.3f ms", result->host_ms);
    print_line("  untuned   %10.3f ms in %zu partition%s", result->offloaded_ms, before, plural(before));
    print_line("  tuned     %10.3f ms in %zu partition%s", result->tuned_ms, result->n_partitions,
               plural(result->n_partitions));
    print_gap();
    if (result->is_cut_short)
        print_line("The time ran out; a larger --budget may find a faster cut.");
    if (before == 0)
        print_line("Nothing is offloaded, so there is nothing to tune.");
    else if (block->size == 0)
        print_line("Block nothing more.");
    else
        print_line("%s --block %s", result->n_partitions > 0 ? "Add" : "No offload clearly pays. Add",
                   block->data);
}

static void write_trial(json *out, const trial_record *record)
{
    static const char *const moves[] = { [TUNE_TYPE] = "type",
                                         [TUNE_PARTITIONS] = "partitions",
                                         [TUNE_RETRY] = "retry",
                                         [TUNE_EVERYTHING] = "everything" };
    const tune_trial *trial = &record->trial;
    json_begin_object(out, NULL);
    json_text(out, "kind", moves[trial->move]);
    json_text(out, "what", text_get(&record->label));
    if (trial->is_runnable) {
        json_milliseconds(out, "backend_ms", trial->backend_ms);
        json_milliseconds(out, "host_ms", trial->host_ms);
    }
    json_text(out, "goes_to", trial->goes_to_host ? "host" : "backend");
    json_end_object(out);
}

static void print_result_as_json(const tuner *t, const tune_result *result, const text *block)
{
    json out = json_start();
    json_text(&out, "block", text_get(block));
    if (result->host_ms >= 0)
        json_milliseconds(&out, "cpu_ms", result->host_ms);
    json_milliseconds(&out, "untuned_ms", result->offloaded_ms);
    json_milliseconds(&out, "tuned_ms", result->tuned_ms);
    json_count(&out, "partitions", result->n_partitions);
    json_text(&out, "search", result->is_cut_short ? "out of time" : "complete");
    json_begin_array(&out, "comparisons");
    for (const trial_record *record = t->trials; record; record = record->next)
        write_trial(&out, record);
    json_end_array(&out);
    json_finish(&out);
}

/* The command */

static outcome search_and_print(tuner *t)
{
    size_t n_ops = nt_report_op_count(t->j->report);
    size_t *type_of = allocate(n_ops, sizeof *type_of);
    tune_bench bench = { .user = t,
                         .n_ops = n_ops,
                         .type_of = type_of,
                         .n_types = number_types(t, type_of),
                         .rounds = (size_t)t->rounds,
                         .build = build_candidate,
                         .release = release_candidate,
                         .time = time_candidate,
                         .has_time_left = has_time_left,
                         .note = note_trial };
    tune_result result = { .is_blocked = allocate(n_ops, sizeof(bool)) };
    nt_predictor_release(t->j->predictor); /* so that a device holds at most two copies of the weights */
    t->j->predictor = NULL;
    t->start_ms = now_ms();
    tune_status status = tune_search(&bench, &result);
    if (status == TUNE_OUT_OF_MEMORY)
        exit_out_of_memory();

    bool is_done = status == TUNE_DONE && !progress_is_interrupted();
    text block = { 0 };
    add_positions(&block, t, result.is_blocked);
    if (is_done && job_wants_json(t->j))
        print_result_as_json(t, &result, &block);
    else if (is_done)
        print_result(t, &result, &block);
    text_free(&block);
    free(result.is_blocked);
    free(type_of);
    return is_done ? OUTCOME_DONE : OUTCOME_FAILED;
}

static outcome read_limits(tuner *t)
{
    argument rounds = { FLAG_ROUNDS, arguments_get(t->j->args, FLAG_ROUNDS) };
    if (rounds.value &&
        (!parse_number(rounds.value, &t->rounds) || t->rounds < LEAST_ROUNDS || t->rounds > MOST_ROUNDS))
        return reject_value(&rounds, "expected a whole number from 3 to 100000");
    argument budget = { FLAG_BUDGET, arguments_get(t->j->args, FLAG_BUDGET) };
    if (budget.value &&
        (!parse_number(budget.value, &t->budget_seconds) || t->budget_seconds > MOST_BUDGET_SECONDS))
        return reject_value(&budget, "expected whole seconds, from 0 to 1000000");
    return OUTCOME_DONE;
}

static outcome tune(job *j)
{
    tuner t = { .j = j, .rounds = DEFAULT_ROUNDS, .budget_seconds = DEFAULT_BUDGET_SECONDS };
    t.last_trial = &t.trials;
    outcome result = read_limits(&t);
    if (result == OUTCOME_DONE && !arguments_have(j->args, FLAG_BACKEND)) {
        complain("tune needs a --backend to compare with cpu");
        result = OUTCOME_USAGE;
    }
    if (result == OUTCOME_DONE)
        result = inputs_prepare(j, &t.inputs);
    if (result == OUTCOME_DONE)
        result = make_up_inputs(j, &t.inputs);
    if (result == OUTCOME_DONE)
        result = search_and_print(&t);

    while (t.trials) {
        trial_record *record = t.trials;
        t.trials = record->next;
        text_free(&record->label);
        free(record);
    }
    inputs_free(&t.inputs);
    return result;
}

const command tune_command = {
    .name = "tune",
    .summary = "Time what is offloaded, and print the blocklist to use",
    .description =
        "Gives op types and partitions back to the host for as long as that makes runs faster, and "
        "prints the --block that does so. What stays offloaded has beaten cpu alone by 3% in three "
        "rounds of four. Inputs are given or made up as for bench.",
    .examples = "  nettransform tune model.onnx --backend ./acme.so\n"
                "  nettransform tune bert.onnx --backend acme --input-dir sample --budget 300\n",
    .groups = GROUP_MODEL | GROUP_CUT | GROUP_INPUTS | GROUP_TUNING | GROUP_GENERAL,
    .run = tune,
};
