/* A profile as JSON: for `bench --json`, and as a Chrome trace. */
#include <float.h>
#include <inttypes.h>

#include "profile_view.h"
#include "whole_file.h"

enum {
    MOST_TRACED_BYTES = 100 /* of each name, which every span repeats */
};

static void json_time(json *out, const profile_view *view, double ms)
{
    json_milliseconds(out, "ms", ms);
    json_float(out, "share", view->run_ms > 0 ? ms / view->run_ms : 0, FLT_DIG);
}

static void json_work(json *out, double flops, double ms)
{
    json_float(out, "flops", flops, DBL_DIG);
    json_float(out, "gflops", gflops_of(flops, ms), FLT_DIG);
}

static void json_totals(json *out, const char *key, const profile_view *view, const step_totals *totals)
{
    json_begin_array(out, key);
    for (const step_total *total = totals->items; total < totals->items + totals->count; total++) {
        json_begin_object(out, NULL);
        json_text(out, total->backend ? "kernel" : "type", total->name);
        if (total->backend)
            json_text(out, "backend", total->backend);
        json_count(out, "steps", total->steps);
        json_time(out, view, total->ms);
        json_work(out, total->flops, total->ms);
        json_end_object(out);
    }
    json_end_array(out);
}

static void json_tensor(json *out, const char *key, const nt_port *port)
{
    if (!port) {
        json_text(out, key, NULL);
        return;
    }
    json_begin_object(out, key);
    json_port_members(out, port);
    json_end_object(out);
}

static void json_step_members(json *out, const profile_row *row)
{
    const nt_profile_entry *step = row->entry;
    json_text(out, "kernel", step->kernel);
    json_begin_array(out, "ops");
    for (const nt_profile_op *op = step->ops; op < step->ops + step->n_ops; op++) {
        json_begin_object(out, NULL);
        json_int(out, "net_pos", op->net_pos);
        json_text(out, "type", op->type);
        json_text(out, "name", op->name);
        json_end_object(out);
    }
    json_end_array(out);
    json_texts(out, "nodes", step->nodes, step->n_nodes);
    json_begin_array(out, "inputs");
    for (size_t i = 0; i < step->n_inputs; i++)
        json_tensor(out, NULL, step->inputs[i]);
    json_end_array(out);
    json_tensor(out, "output", step->result);
    json_work(out, step->flops * row->calls, row->ms);
}

static void json_segment_members(json *out, const profile_row *row)
{
    if (row->partition != NT_UNKNOWN)
        json_int(out, "partition", row->partition);
    json_begin_array(out, "ops");
    for (size_t i = 0; i < row->entry->n_ops; i++)
        json_int(out, NULL, row->entry->ops[i].net_pos);
    json_end_array(out);
}

static void json_rows(json *out, const char *key, const profile_view *view,
                      bool (*is_wanted)(const profile_row *))
{
    json_begin_array(out, key);
    for (const profile_row *row = view->rows; row < view->rows + view->n_rows; row++) {
        if (!is_wanted(row))
            continue;
        json_begin_object(out, NULL);
        json_count(out, "id", row->id);
        json_int(out, "parent", row->entry->parent);
        json_text(out, "kind", profile_kind_name(row->entry->kind));
        json_text(out, "backend", row->entry->backend);
        json_float(out, "calls", row->calls, DBL_DIG);
        json_time(out, view, row->ms);
        json_milliseconds(out, "min_call_ms", (double)row->entry->min_ns / 1e6);
        if (row_is_step(row))
            json_step_members(out, row);
        else if (row_is_transfer(row))
            json_tensor(out, "tensor", row->entry->result);
        else
            json_segment_members(out, row);
        json_end_object(out);
    }
    json_end_array(out);
}

void json_profile(json *out, const char *key, const profile_view *view)
{
    json_begin_object(out, key);
    json_count(out, "runs", view->runs);
    json_milliseconds(out, "mean_ms", view->run_ms);
    json_milliseconds(out, "outside_steps_ms", view->outside_steps_ms);
    json_rows(out, "partitions", view, row_is_segment);
    json_rows(out, "transfers", view, row_is_transfer);
    json_totals(out, "op_types", view, &view->op_types);
    json_totals(out, "kernels", view, &view->kernels);
    json_rows(out, "steps", view, row_is_step);
    json_end_object(out);
}

/* The trace */

static void json_brief(json *out, const char *key, const char *value)
{
    size_t size = strnlen(value, MOST_TRACED_BYTES);
    while (size > 0 && ((unsigned char)value[size] & 0xC0) == 0x80)
        size--; /* back to the start of a character */
    char brief[MOST_TRACED_BYTES + 1] = { 0 };
    memcpy(brief, value, size);
    json_text(out, key, brief);
}

static void json_event_arguments(json *out, const nt_profile_entry *entry)
{
    json_begin_object(out, "args");
    if (*entry->backend)
        json_brief(out, "backend", entry->backend);
    if (*entry->kernel)
        json_brief(out, "kernel", entry->kernel);
    if (entry->n_ops > 0) {
        json_int(out, "net_pos", entry->ops[0].net_pos);
        json_brief(out, "op", entry->ops[0].name);
    }
    if (entry->result && entry->result->rank >= 0)
        json_ints(out, "shape", entry->result->dims, (size_t)entry->result->rank);
    json_end_object(out);
}

static void json_event(json *out, const profile_view *view, const nt_profile_span *span)
{
    const profile_row *row = &view->rows[view->row_of_entry[span->entry]];
    int64_t start_ns = span->start_ns - nt_profile_span_at(view->profile, 0)->start_ns;
    text title = { 0 };
    text_add_row_title(&title, row);
    json_begin_object(out, NULL);
    json_brief(out, "name", text_get(&title));
    json_text(out, "cat", profile_kind_name(row->entry->kind));
    json_text(out, "ph", "X");
    json_float(out, "ts", (double)start_ns / 1e3, DBL_DIG);
    json_float(out, "dur", (double)span->duration_ns / 1e3, DBL_DIG);
    json_int(out, "pid", 1);
    json_int(out, "tid", 1);
    json_event_arguments(out, row->entry);
    json_end_object(out);
    text_free(&title);
}

static void write_events(FILE *stream, const void *user)
{
    const profile_view *view = user;
    json out = json_start_on(stream);
    json_begin_array(&out, "traceEvents");
    for (size_t i = 0; i < nt_profile_span_count(view->profile); i++)
        json_event(&out, view, nt_profile_span_at(view->profile, i));
    json_end_array(&out);
    json_finish(&out);
}

outcome write_trace(const profile_view *view, const char *path)
{
    if (write_whole_file(path, write_events, view) != OUTCOME_DONE)
        return OUTCOME_FAILED;
    uint64_t spans = 0;
    for (size_t i = 0; i < view->n_rows; i++)
        spans += view->rows[i].entry->calls;
    if (spans > nt_profile_span_count(view->profile))
        complain("warning: the trace holds only the first %zu of %" PRIu64 " spans",
                 nt_profile_span_count(view->profile), spans);
    return OUTCOME_DONE;
}
