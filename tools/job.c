#include "job.h"

#include <time.h>

#include "backend_flag.h"
#include "progress.h"
#include "quantize_flag.h"
#include "text.h"
#include "warnings.h"

double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

struct timespec moment_at(double ms)
{
    time_t seconds = (time_t)(ms / 1e3);
    long nanoseconds = (long)((ms - (double)seconds * 1e3) * 1e6);
    return (struct timespec){ seconds, nanoseconds > 0 ? nanoseconds % 1000000000 : 0 };
}

static void log_warning(void *user, nt_log_level level, const char *message)
{
    job *j = user;
    if (level < NT_LOG_WARNING)
        return;
    pthread_mutex_lock(&j->warnings_lock);
    complain("warning: %s", message);
    tally_entry_for(&j->warnings, message);
    pthread_mutex_unlock(&j->warnings_lock);
}

/* The library has no net to compare a flag's value with yet, so a value that it refuses is malformed. */
static outcome check_value(const argument *given, nt_status status)
{
    if (status == NT_OK || status == NT_ERR_MEMORY)
        return check(status);
    return reject_value(given, nt_last_error());
}

static nt_status set_option(const job *j, const char *key, const char *value)
{
    return j->shares_context ? nt_options_set(j->options, key, value)
                             : nt_context_set_option(j->ctx, key, value);
}

static outcome apply_option(job *j, const argument *given)
{
    const char *equals = strchr(given->value, '=');
    if (!equals)
        return reject_value(given, "expected KEY=VALUE");

    text key = { 0 };
    text_add(&key, "%.*s", (int)(equals - given->value), given->value);
    nt_status status = set_option(j, text_get(&key), equals + 1);
    text_free(&key);
    return check_value(given, status);
}

static outcome apply_bound(job *j, const argument *given)
{
    const char *equals = strrchr(given->value, '=');
    int64_t bound = 0;
    if (!equals || equals == given->value || !parse_number(equals + 1, &bound))
        return reject_value(given, "expected SYMBOL=N, where N is a whole number");

    text symbol = { 0 };
    text_add(&symbol, "%.*s", (int)(equals - given->value), given->value);
    nt_status status = nt_shape_hints_bound(j->hints, text_get(&symbol), bound);
    text_free(&symbol);
    return check_value(given, status);
}

nt_status apply_block_flag(nt_blocklist *blocklist, const argument *given)
{
    if (given->id == FLAG_BLOCK)
        return nt_blocklist_parse_positions(blocklist, given->value);
    if (given->id == FLAG_BLOCK_INPUT)
        return nt_blocklist_add_inputs(blocklist, given->value);
    return given->id == FLAG_BLOCK_OP ? nt_blocklist_add_types(blocklist, given->value) : NT_OK;
}

static outcome apply_flag(job *j, const argument *given)
{
    const char *option = flags[given->id].option;
    if (option)
        return check_value(given, set_option(j, option, given->value));

    switch (given->id) {
    case FLAG_OPTION:
        return apply_option(j, given);
    case FLAG_BOUND:
        return apply_bound(j, given);
    case FLAG_SHAPE:
        return check_value(given, nt_shape_hints_parse(j->hints, given->value));
    case FLAG_SHAPE_HINTS:
        return check_value(given, nt_shape_hints_parse_caffe2(j->hints, given->value));
    case FLAG_SHAPE_HINTS_FILE:
        return check(nt_shape_hints_load(j->hints, &(nt_source){ .path = given->value }));
    case FLAG_QUANTIZE:
        return quantize_flag_check(given);
    case FLAG_BLOCK:
    case FLAG_BLOCK_INPUT:
    case FLAG_BLOCK_OP:
        return check_value(given, apply_block_flag(j->blocklist, given));
    case FLAG_INPUT: /* it is split once the net's names are known */
        return strchr(given->value, '=') ? OUTCOME_DONE : reject_value(given, "expected NAME=FILE");
    default:
        return OUTCOME_DONE;
    }
}

static outcome set_up(job *j)
{
    nt_status status = nt_workspace_create(j->ctx, &j->ws);
    if (status == NT_OK)
        status = nt_shape_hints_create(j->ctx, &j->hints);
    if (status == NT_OK)
        status = nt_blocklist_create(j->ctx, &j->blocklist);
    if (status == NT_OK)
        status = nt_options_create(j->ctx, &j->options);
    if (status == NT_OK)
        status = nt_options_set_progress(j->options, progress_show, NULL);

    outcome result = check(status);
    if (result == OUTCOME_DONE)
        result = backend_flags_apply(j);
    for (size_t i = 0; i < j->args->count && result == OUTCOME_DONE; i++)
        result = apply_flag(j, &j->args->items[i]);
    return result;
}

outcome job_start(job *j, const arguments *args)
{
    *j = (job){ .args = args, .warnings_lock = PTHREAD_MUTEX_INITIALIZER };
    nt_context_config config = { .struct_size = sizeof config, .log = log_warning, .log_user = j };
    nt_status status = nt_context_create(&config, &j->ctx);
    if (status == NT_OK)
        status = nt_cancel_create(j->ctx, &j->cancel);
    progress_cancel_runs(j->cancel);
    return status == NT_OK ? set_up(j) : check(status);
}

outcome job_start_within(job *j, const arguments *args, const job *outer)
{
    *j = (job){
        .args = args, .ctx = outer->ctx, .shares_context = true, .warnings_lock = PTHREAD_MUTEX_INITIALIZER
    };
    return set_up(j);
}

void job_end(job *j)
{
    if (!j->shares_context)
        progress_cancel_runs(NULL);
    nt_cancel_release(j->cancel);
    nt_options_release(j->options);
    nt_predictor_release(j->predictor);
    nt_report_release(j->report);
    nt_net_release(j->net);
    nt_blocklist_release(j->blocklist);
    nt_shape_hints_release(j->hints);
    nt_workspace_release(j->ws);
    if (!j->shares_context)
        nt_context_release(j->ctx);
    tally_free(&j->warnings);
}

outcome job_load(job *j)
{
    nt_source model = { .path = j->args->model };
    nt_source init = { .path = arguments_get(j->args, FLAG_INIT) };
    double start = now_ms();
    nt_status status = nt_net_load_from(j->ws, &model, init.path ? &init : NULL, j->options, &j->net);
    j->load_ms = now_ms() - start;
    if (status == NT_OK)
        warn_of_init_net_as_model(j);
    return check(status);
}

outcome job_transform(job *j)
{
    if (quantize_flags_apply(j) != OUTCOME_DONE)
        return OUTCOME_FAILED;
    double start = now_ms();
    nt_status status = nt_transform_with(j->ws, j->net, j->hints, j->blocklist, j->options, &j->report);
    j->transform_ms = now_ms() - start;
    if (status == NT_OK)
        warn_of_unmatched_blocks(j);
    return check(status);
}

outcome job_compile(job *j)
{
    double start = now_ms();
    nt_status status = nt_predictor_create(j->ws, j->net, j->options, &j->predictor);
    j->compile_ms = now_ms() - start;
    progress_clear(); /* or a full bar would stand through a long run */
    return check(status);
}

bool job_wants_json(const job *j)
{
    return arguments_have(j->args, FLAG_JSON);
}

void job_json_warnings(const job *j, json *out)
{
    json_begin_array(out, "warnings");
    for (const tally_entry *entry = tally_first(&j->warnings); entry; entry = tally_next(entry))
        json_text(out, NULL, entry->key);
    json_end_array(out);
}

bool job_lacks_init_net(const job *j)
{
    return nt_net_format(j->net) == NT_FORMAT_CAFFE2 && !arguments_have(j->args, FLAG_INIT);
}

void job_each_op(const job *j, void (*visit)(void *user, const nt_net_op *op), void *user)
{
    for (size_t i = 0; i < nt_net_op_count(j->net); i++) {
        const nt_net_op *op = nt_net_op_at(j->net, i);
        if (!op->backend)
            visit(user, op);
        for (size_t k = 0; k < op->n_body; k++)
            visit(user, op->body[k]);
    }
}
