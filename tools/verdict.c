#include "verdict.h"

#include <inttypes.h>

#include "made_up.h"

enum {
    MAX_LISTED_OPS = 8,
    ERROR_DIGITS = 9
};

static const char PLAIN_CHARACTERS[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/";

/* Quoted for a shell, if it needs to be. */
static void add_word(text *line, const char *word)
{
    if (*word && word[strspn(word, PLAIN_CHARACTERS)] == '\0') {
        text_add(line, " %s", word);
        return;
    }
    text_add(line, " '");
    for (; *word; word++)
        text_add(line, *word == '\'' ? "'\\'%c" : "%c", *word);
    text_add(line, "'");
}

static void add_flag(text *line, flag_id id, const char *value)
{
    add_word(line, flags[id].name);
    add_word(line, value);
}

static bool sets_library_option(const char *assignment)
{
    size_t length = strcspn(assignment, "=");
    for (size_t i = 0; nt_option_at(i); i++) {
        const char *key = nt_option_at(i)->key;
        if (strlen(key) == length && strncmp(key, assignment, length) == 0)
            return true;
    }
    return false;
}

/* The reproducer lists the library's options that it needs. */
static bool carries_over(const argument *given)
{
    if (given->id == FLAG_OPTION)
        return !sets_library_option(given->value);
    return given->id == FLAG_BACKEND || given->id == FLAG_THREADS || given->id == FLAG_ATOL ||
           given->id == FLAG_RTOL || given->id == FLAG_TOLERANCE_SCALE;
}

static text reproducing_command(const job *j, const nt_reproducer *files)
{
    text line = { 0 };
    text_add(&line, "nettransform verify");
    if (files->init_path)
        add_flag(&line, FLAG_INIT, files->init_path);
    add_flag(&line, FLAG_INPUT_DIR, files->folder);
    for (size_t i = 0; i < j->args->count; i++) {
        if (carries_over(&j->args->items[i]))
            add_flag(&line, j->args->items[i].id, j->args->items[i].value);
    }
    for (size_t i = 0; i < files->n_options; i++)
        add_flag(&line, FLAG_OPTION, files->options[i]);
    if (*files->blocked)
        add_flag(&line, FLAG_BLOCK, files->blocked);
    if (files->model_path[0] == '-')
        add_word(&line, "--");
    add_word(&line, files->model_path);
    return line;
}

static void add_ops(text *line, const nt_verified_op *const *ops, size_t count)
{
    text_add(line, "op%s", plural(count));
    for (size_t i = 0; i < count; i++) {
        if (i + 1 == MAX_LISTED_OPS && count > MAX_LISTED_OPS) {
            text_add(line, ", %zu more", count - MAX_LISTED_OPS);
            i = count - 1;
        }
        text_add(line, "%s %" PRId64, i > 0 ? "," : "", ops[i]->net_pos);
        if (*ops[i]->name)
            text_add(line, " '%s'", ops[i]->name);
        text_add(line, " (%s)", ops[i]->type);
    }
}

static void add_errors(text *line, const nt_difference *d)
{
    if (!*d->max_absolute_at) {
        text_add(line, "%s", d->mismatched > 0 ? d->detail : "no error");
        return;
    }
    text_add(line, "largest error %.3g at %s", d->max_absolute, d->max_absolute_at);
    if (*d->max_relative_at)
        text_add(line, ", relative %.3g at %s", d->max_relative, d->max_relative_at);
}

static void print_differences(const nt_difference *const *differences, size_t count, bool is_judged)
{
    for (size_t i = 0; i < count; i++) {
        const nt_difference *d = differences[i];
        text line = { 0 };
        if (is_judged && d->mismatched > 0)
            text_add(&line, "WRONG in %zu of %zu; ", d->mismatched, d->count);
        else if (is_judged)
            text_add(&line, "matches; ");
        add_errors(&line, d);
        print_line("  %s: %s", d->name, text_get(&line));
        text_free(&line);
    }
}

static void print_reproducer(const job *j, const nt_fault *fault)
{
    if (fault->reproducer_error)
        print_line("  There is no reproducer: %s", fault->reproducer_error);
    if (!fault->reproducer)
        return;
    text line = reproducing_command(j, fault->reproducer);
    print_line("  %s: %s",
               fault->reproducer->reproduces ? "Reproduce it" : "Saved, but it does NOT go wrong so",
               text_get(&line));
    text_free(&line);
}

static void print_fault(const job *j, const nt_fault *fault, size_t number)
{
    static const char *const by_kind[] = {
        [NT_FAULT_ALONE] = "",
        [NT_FAULT_FUSED] = ", only when they run together",
        [NT_FAULT_ACCUMULATED] = ", whose errors add up or are magnified",
    };
    text ops = { 0 };
    add_ops(&ops, fault->ops, fault->n_ops);
    print_gap();
    print_line("Fault %zu, on %s: %s%s", number, fault->backend, text_get(&ops), by_kind[fault->kind]);
    text_free(&ops);
    const nt_difference *d = fault->difference;
    if (d)
        print_line("  '%s' is wrong in %zu of %zu: %s", d->name, d->mismatched, d->count, d->detail);
    else
        print_line("  It fails: %s", fault->failure);
    if (strcmp(fault->backend, "cpu") == 0)
        print_line("  The host runs on cpu too, so no blocklist avoids this. --reference does.");
    print_reproducer(j, fault);
}

static void print_advice(const nt_verify_config *config, const nt_verification *found)
{
    bool is_imprecise = false;
    for (size_t i = 0; i < found->n_faults; i++)
        is_imprecise |= found->faults[i]->kind == NT_FAULT_ACCUMULATED;
    if (found->n_faults == 0 && !(config->flags & NT_VERIFY_NO_SEARCH))
        print_line("No op was found at fault, as a second run was right. It may be a race, a cached program "
                   "or a random op.");
    if (found->has_more_faults)
        print_line("There are more faults; raise --max-faults to find them.");
    if (is_imprecise)
        print_line("If the backend is meant to be this imprecise, pass --tolerance-scale.");
    if (found->n_faults > 0 && !config->reproducer_dir)
        print_line("Pass --reproducer-dir DIR for a small model that shows each fault.");
    if (found->passes_blocked)
        print_line("FAILED. It was run again with this added, and passed: --block %s", found->blocked);
    else if (*found->blocked)
        print_line("FAILED, and it still does with --block %s", found->blocked);
    else
        print_line("FAILED");
}

static void count_offloaded(void *count, const nt_net_op *op)
{
    if (op->backend && strcmp(op->backend, "cpu") != 0)
        *(size_t *)count += op->n_body;
}

static size_t offloaded_ops(const job *j)
{
    size_t count = 0;
    nt_net_each_op(j->net, count_offloaded, &count);
    return count;
}

void print_verdict(const job *j, const input_set *inputs, const nt_verify_config *config,
                   const nt_verification *found)
{
    text line = { 0 };
    text_add_inputs(&line, inputs);
    size_t offloaded = offloaded_ops(j);
    if (offloaded > 0)
        print_line("%zu op%s offloaded, with %s", offloaded, plural(offloaded), text_get(&line));
    else
        print_line("Every op is on cpu, with %s", text_get(&line));
    text_free(&line);
    if (found->failure)
        print_line("  It fails: %s", found->failure);
    if (found->fails_to_compile)
        print_line("  Without --strict, run would fall back from that, and so run another cut.");
    print_differences(found->outputs, found->n_outputs, true);
    if (found->n_fp16_errors > 0)
        print_line("Passing the inputs as float16 adds this, whatever the backend:");
    print_differences(found->fp16_errors, found->n_fp16_errors, false);
    if (found->n_random_ops > 0) {
        add_ops(&line, found->random_ops, found->n_random_ops);
        print_line("Random, so not compared: %s. Later ops got the reference kernels' numbers.",
                   text_get(&line));
        text_free(&line);
    }
    for (size_t i = 0; i < found->n_faults; i++)
        print_fault(j, found->faults[i], i + 1);
    if (found->passed) {
        print_line("%s", found->n_outputs > 0 ? "Passed" : "It ran, but no output could be compared");
        return;
    }
    print_gap();
    print_advice(config, found);
}

static void json_text_or_null(json *out, const char *key, const char *value)
{
    json_text(out, key, value && *value ? value : NULL);
}

static void json_difference(json *out, const char *key, const nt_difference *d)
{
    json_begin_object(out, key);
    json_text(out, "name", d->name);
    json_count(out, "count", d->count);
    json_count(out, "mismatched", d->mismatched);
    json_float(out, "max_absolute", d->max_absolute, ERROR_DIGITS);
    json_text_or_null(out, "max_absolute_at", d->max_absolute_at);
    json_float(out, "max_relative", d->max_relative, ERROR_DIGITS);
    json_text_or_null(out, "max_relative_at", d->max_relative_at);
    json_text_or_null(out, "detail", d->detail);
    json_end_object(out);
}

static void json_differences(json *out, const char *key, const nt_difference *const *list, size_t count)
{
    json_begin_array(out, key);
    for (size_t i = 0; i < count; i++)
        json_difference(out, NULL, list[i]);
    json_end_array(out);
}

static void json_ops(json *out, const char *key, const nt_verified_op *const *ops, size_t count)
{
    json_begin_array(out, key);
    for (size_t i = 0; i < count; i++) {
        json_begin_object(out, NULL);
        json_int(out, "net_pos", ops[i]->net_pos);
        json_text(out, "type", ops[i]->type);
        json_text(out, "name", ops[i]->name);
        json_text(out, "backend", ops[i]->backend);
        json_end_object(out);
    }
    json_end_array(out);
}

static void json_fault(json *out, const job *j, const nt_fault *fault)
{
    static const char *const kinds[] = {
        [NT_FAULT_ALONE] = "alone", [NT_FAULT_FUSED] = "fused", [NT_FAULT_ACCUMULATED] = "accumulated"
    };
    json_begin_object(out, NULL);
    json_text(out, "kind", kinds[fault->kind]);
    json_text(out, "backend", fault->backend);
    json_ops(out, "ops", fault->ops, fault->n_ops);
    if (fault->difference)
        json_difference(out, "difference", fault->difference);
    else
        json_text(out, "failure", fault->failure);
    if (fault->reproducer_error)
        json_text(out, "reproducer_error", fault->reproducer_error);
    if (fault->reproducer) {
        text line = reproducing_command(j, fault->reproducer);
        json_begin_object(out, "reproducer");
        json_text(out, "folder", fault->reproducer->folder);
        json_text(out, "command", text_get(&line));
        json_bool(out, "reproduces", fault->reproducer->reproduces);
        json_end_object(out);
        text_free(&line);
    }
    json_end_object(out);
}

void print_verdict_as_json(const job *j, const input_set *inputs, const nt_verification *found)
{
    json out = json_start();
    json_text(&out, "result", found->passed ? "passed" : "failed");
    json_text(&out, "failure", found->failure);
    json_bool(&out, "fails_to_compile", found->fails_to_compile);
    json_count(&out, "offloaded_ops", offloaded_ops(j));
    json_inputs(&out, inputs);
    json_differences(&out, "outputs", found->outputs, found->n_outputs);
    json_differences(&out, "fp16_errors", found->fp16_errors, found->n_fp16_errors);
    json_ops(&out, "random_ops", found->random_ops, found->n_random_ops);
    json_begin_array(&out, "faults");
    for (size_t i = 0; i < found->n_faults; i++)
        json_fault(&out, j, found->faults[i]);
    json_end_array(&out);
    json_bool(&out, "has_more_faults", found->has_more_faults);
    json_text_or_null(&out, "block", found->blocked);
    json_bool(&out, "passes_blocked", found->passes_blocked);
    json_count(&out, "runs", found->runs);
    json_count(&out, "reference_runs", found->reference_runs);
    json_finish(&out);
}
