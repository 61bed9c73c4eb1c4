/* The tables of `bench --profile`. */
#include <inttypes.h>
#include <stdlib.h>

#include "profile_view.h"

enum {
    MOST_ROWS = 15,
    MOST_INPUTS = 3
};

static double percent(const profile_view *view, double ms)
{
    return view->run_ms > 0 ? 100 * ms / view->run_ms : 0;
}

/* The columns that each table starts with. */
static void add_time(text *line, const profile_view *view, double ms)
{
    text_add(line, "%10.3f %5.1f%%", ms, percent(view, ms));
}

static void add_speed(text *line, double flops, double ms)
{
    if (flops > 0)
        text_add(line, " %8.1f", gflops_of(flops, ms));
    else
        text_add(line, " %8s", "-");
}

static void print_and_free(text *line)
{
    print_line("%s", text_get(line));
    text_free(line);
}

static void print_rest(size_t count, double ms, const profile_view *view)
{
    if (count > 0)
        print_line("%10.3f %5.1f%%  in %zu more", ms, percent(view, ms), count);
}

static void print_totals(const profile_view *view, const char *heading, const step_totals *totals)
{
    print_gap();
    print_line("%10s %6s %8s %6s  %s", "ms", "share", "GFLOP/s", "steps", heading);
    for (const step_total *total = totals->items; total < totals->items + totals->count; total++) {
        text line = { 0 };
        add_time(&line, view, total->ms);
        add_speed(&line, total->flops, total->ms);
        text_add(&line, " %6zu  %s", total->steps, total->name);
        if (total->backend)
            text_add(&line, " (%s)", total->backend);
        print_and_free(&line);
    }
}

static void add_dims(text *line, const nt_port *port)
{
    text_add(line, "[");
    for (int axis = 0; axis < port->rank; axis++)
        text_add(line, "%s%" PRId64, axis > 0 ? "," : "", port->dims[axis]);
    text_add(line, "]");
}

static void add_shapes(text *line, const nt_profile_entry *entry)
{
    for (size_t i = 0; i < entry->n_inputs && i < MOST_INPUTS; i++) {
        text_add(line, " ");
        add_dims(line, entry->inputs[i]);
    }
    if (entry->n_inputs > MOST_INPUTS)
        text_add(line, " ...");
    if (!entry->result)
        return;
    text_add(line, entry->n_inputs > 0 ? " -> " : " ");
    if (entry->result->dtype != NT_FLOAT32)
        text_add(line, "%s ", nt_dtype_name(entry->result->dtype));
    add_dims(line, entry->result);
}

static void add_title(text *line, const profile_row *row, int indent)
{
    text_add(line, "  %*s", 2 * indent, "");
    text_add_row_title(line, row);
    const nt_profile_entry *entry = row->entry;
    if (row_is_segment(row) && entry->kind != NT_PROFILE_CONTROL) {
        text_add(line, ", %zu op%s", entry->n_ops, plural(entry->n_ops));
        return;
    }
    add_shapes(line, entry);
    if (row_is_transfer(row))
        text_add(line, " (%s)", entry->backend);
    else if (entry->n_ops > 0 && *entry->ops[0].name)
        text_add(line, "  '%s'", entry->ops[0].name);
}

static void print_row_heading(const char *heading, bool has_kernels)
{
    print_gap();
    if (has_kernels)
        print_line("%10s %6s %8s %6s %6s  %-17s  %s", "ms", "share", "GFLOP/s", "calls", "op", "kernel",
                   heading);
    else
        print_line("%10s %6s %6s %6s  %s", "ms", "share", "calls", "op", heading);
}

static void print_row(const profile_view *view, const profile_row *row, bool has_kernels, int indent)
{
    text line = { 0 };
    add_time(&line, view, row->ms);
    if (has_kernels)
        add_speed(&line, row->entry->flops * row->calls, row->ms);
    text_add(&line, " %6.5g", row->calls);
    if (row->entry->n_ops > 0)
        text_add(&line, " %6" PRId64, row->entry->ops[0].net_pos);
    else
        text_add(&line, " %6s", "-");
    if (has_kernels)
        text_add(&line, "  %-17s", row->entry->kernel);
    add_title(&line, row, indent);
    print_and_free(&line);
}

static int by_place(const void *a, const void *b)
{
    const profile_row *first = *(const profile_row *const *)a;
    const profile_row *second = *(const profile_row *const *)b;
    return (first > second) - (first < second);
}

static int by_falling_time(const void *a, const void *b)
{
    double first = (*(const profile_row *const *)a)->ms;
    double second = (*(const profile_row *const *)b)->ms;
    return first != second ? (first < second) - (first > second) : by_place(a, b);
}

/* Segments nest, so the slowest of them are put back in order. None is slower than the one that holds it. */
static void print_slowest(const profile_view *view, const char *heading,
                          bool (*is_wanted)(const profile_row *))
{
    const profile_row **rows = allocate(view->n_rows, sizeof(profile_row *));
    size_t count = 0;
    for (size_t i = 0; i < view->n_rows; i++) {
        if (is_wanted(&view->rows[i]))
            rows[count++] = &view->rows[i];
    }
    qsort(rows, count, sizeof(profile_row *), by_falling_time);
    size_t shown = count < MOST_ROWS ? count : MOST_ROWS;
    bool nests = is_wanted == row_is_segment;
    if (nests)
        qsort(rows, shown, sizeof(profile_row *), by_place);

    if (count > 0)
        print_row_heading(heading, is_wanted == row_is_step);
    for (size_t i = 0; i < shown; i++)
        print_row(view, rows[i], is_wanted == row_is_step, nests ? rows[i]->depth - 1 : 0);
    double rest_ms = 0;
    for (size_t i = shown; i < count; i++)
        rest_ms += !nests || rows[i]->depth == 1 ? rows[i]->ms : 0;
    print_rest(count - shown, rest_ms, view);
    free(rows);
}

void print_profile(const profile_view *view, bool lists_all)
{
    print_gap();
    print_line("The mean of %" PRIu64 " profiled run%s is %.3f ms, with %.1f%% outside steps and transfers.",
               view->runs, plural(view->runs), view->run_ms, percent(view, view->outside_steps_ms));
    print_slowest(view, "partition", row_is_segment);
    print_slowest(view, "transfer", row_is_transfer);
    if (view->kernels.count > 0) {
        print_totals(view, "op type", &view->op_types);
        print_totals(view, "kernel", &view->kernels);
    }
    if (!lists_all) {
        print_slowest(view, "slowest steps", row_is_step);
        return;
    }
    print_row_heading("everything, in order", true);
    for (size_t i = 1; i < view->n_rows; i++)
        print_row(view, &view->rows[i], true, view->rows[i].depth - 1);
}
