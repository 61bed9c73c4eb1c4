/* A report as one JSON object. docs/report.md lists its members. */
#include <inttypes.h>
#include <math.h>

#include "passes/report.h"
#include "passes/report_text.h"

static void write_string(nt_writing *w, const char *text)
{
    if (!text) {
        nt_write(w, "null");
        return;
    }
    nt_write(w, "\"");
    while (*text) {
        uint32_t code = nt_take_character(&text);
        if (code == '"' || code == '\\')
            nt_write(w, "\\");
        if (nt_is_control_character(code))
            nt_write_format(w, "\\u%04" PRIx32, code);
        else
            nt_write_character(w, code);
    }
    nt_write(w, "\"");
}

/* These write a member that is not the first of its object. */

static void write_key(nt_writing *w, const char *key)
{
    nt_write(w, ", \"");
    nt_write(w, key);
    nt_write(w, "\": ");
}

static void write_text(nt_writing *w, const char *key, const char *text)
{
    write_key(w, key);
    write_string(w, text);
}

/* Whole, so that no locale changes it. */
static void write_amount(nt_writing *w, const char *key, double amount)
{
    write_key(w, key);
    nt_write_format(w, "%.0f", ceil(amount));
}

static void write_names(nt_writing *w, const char *key, const char *const *names, size_t count)
{
    write_key(w, key);
    nt_write(w, "[");
    for (size_t i = 0; i < count; i++) {
        nt_write(w, i > 0 ? ", " : "");
        write_string(w, names[i]);
    }
    nt_write(w, "]");
}

static void write_totals(nt_writing *w, const nt_report_totals *totals)
{
    const long million = 1000000;
    long millionths = lround(totals->offloaded_share * (double)million);
    write_amount(w, "flops", totals->flops);
    write_key(w, "offloaded_share");
    nt_write_format(w, "%ld.%06ld", millionths / million, millionths % million);
    write_amount(w, "boundary_bytes", totals->boundary_bytes);
    write_key(w, "is_guess");
    nt_write(w, totals->is_guess ? "true" : "false");
}

static void write_partition(nt_writing *w, const nt_partition *partition)
{
    nt_write(w, "{\"backend\": ");
    write_string(w, partition->backend);
    nt_write(w, ", \"ops\": [");
    for (size_t i = 0; i < partition->n_ops; i++)
        nt_write_format(w, "%s%" PRId64, i > 0 ? ", " : "", partition->ops[i]);
    nt_write(w, "]");
    write_names(w, "inputs", partition->inputs, partition->n_inputs);
    write_names(w, "outputs", partition->outputs, partition->n_outputs);
    write_amount(w, "flops", partition->flops);
    write_amount(w, "input_bytes", partition->input_bytes);
    write_amount(w, "output_bytes", partition->output_bytes);
    nt_write(w, "}");
}

static void write_op(nt_writing *w, const nt_placement *op)
{
    nt_write_format(w, "{\"net_pos\": %" PRId64, op->net_pos);
    write_text(w, "type", op->type);
    write_text(w, "name", op->name);
    if (op->place == NT_PLACE_PARTITION)
        write_amount(w, "partition", (double)op->partition);
    write_text(w, "reason", op->reason);
    write_amount(w, "flops", op->flops);
    nt_write(w, "}");
}

static void write_ops(nt_writing *w, const char *key, const nt_report *report, bool in_partitions)
{
    write_key(w, key);
    nt_write(w, "[");
    const char *separator = "";
    for (size_t i = 0; i < report->n_ops; i++) {
        if ((report->ops[i].place == NT_PLACE_PARTITION) != in_partitions)
            continue;
        nt_write(w, separator);
        write_op(w, &report->ops[i]);
        separator = ", ";
    }
    nt_write(w, "]");
}

static void write_blocker(nt_writing *w, const nt_blocker *blocker)
{
    nt_write(w, "{\"type\": ");
    write_string(w, blocker->type);
    write_text(w, "backend", blocker->backend);
    write_text(w, "reason", blocker->reason);
    write_amount(w, "ops", (double)blocker->n_ops);
    write_amount(w, "flops", blocker->flops);
    write_amount(w, "partitions_saved", (double)blocker->partitions_saved);
    write_amount(w, "partitions_left", (double)blocker->partitions_left);
    nt_write(w, "}");
}

nt_status nt_report_to_json(const nt_report *report, char **text)
{
    if (!report || !text)
        return nt_fail(NT_ERR_ARGUMENT, "nt_report_to_json needs a report and a place for the text");
    nt_writing w = { .allocator = &report->arena.allocator };
    nt_write_format(&w, "{\"ops\": %zu", report->n_ops);
    write_totals(&w, &report->totals);
    nt_write(&w, ", \"partitions\": [");
    for (size_t i = 0; i < report->n_partitions; i++) {
        nt_write(&w, i > 0 ? ", " : "");
        write_partition(&w, &report->partitions[i]);
    }
    nt_write(&w, "]");
    write_ops(&w, "partition_ops", report, true);
    write_ops(&w, "host_ops", report, false);
    nt_write(&w, ", \"blockers\": [");
    for (size_t i = 0; i < report->n_blockers; i++) {
        nt_write(&w, i > 0 ? ", " : "");
        write_blocker(&w, &report->blockers[i]);
    }
    nt_write(&w, "]");
    write_names(&w, "warnings", (const char *const *)report->warnings.items, report->warnings.count);
    nt_write(&w, "}");
    return nt_writing_finish(&w, text);
}
