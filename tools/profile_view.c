#include "profile_view.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MOST_NODES_IN_TITLE = 4
};

static const double ns_per_ms = 1e6;

bool row_is_step(const profile_row *row)
{
    return row->entry->kind == NT_PROFILE_STEP;
}

bool row_is_transfer(const profile_row *row)
{
    return row->entry->kind == NT_PROFILE_UPLOAD || row->entry->kind == NT_PROFILE_DOWNLOAD;
}

bool row_is_segment(const profile_row *row)
{
    return row->entry->kind != NT_PROFILE_RUN && !row_is_step(row) && !row_is_transfer(row);
}

const char *profile_kind_name(nt_profile_kind kind)
{
    static const char *const names[] = {
        [NT_PROFILE_RUN] = "run",           [NT_PROFILE_PARTITION] = "partition",
        [NT_PROFILE_HOST] = "host",         [NT_PROFILE_CONTROL] = "control",
        [NT_PROFILE_STEP] = "step",         [NT_PROFILE_UPLOAD] = "upload",
        [NT_PROFILE_DOWNLOAD] = "download",
    };
    return (size_t)kind < sizeof names / sizeof *names ? names[kind] : "other";
}

double gflops_of(double flops, double ms)
{
    return ms > 0 ? flops / (ms * ns_per_ms) : 0;
}

static const char *op_type_of(const nt_profile_entry *step)
{
    return step->n_ops > 0 ? step->ops[0].type : "(no op)";
}

static void add_step_title(text *t, const nt_profile_entry *step)
{
    if (step->n_nodes == 0 || (step->n_ops == 1 && strcmp(step->ops[0].type, step->nodes[0]) != 0))
        text_add(t, "%s%s", op_type_of(step), step->n_nodes > 0 ? "/" : "");
    for (size_t i = 0; i < step->n_nodes && i < MOST_NODES_IN_TITLE; i++)
        text_add(t, "%s%s", i > 0 ? "+" : "", step->nodes[i]);
    if (step->n_nodes > MOST_NODES_IN_TITLE)
        text_add(t, "+%zu more", step->n_nodes - MOST_NODES_IN_TITLE);
}

void text_add_row_title(text *t, const profile_row *row)
{
    const nt_profile_entry *entry = row->entry;
    if (row_is_step(row))
        add_step_title(t, entry);
    else if (row_is_transfer(row))
        text_add(t, "%s '%s'", profile_kind_name(entry->kind), entry->result->name);
    else if (entry->kind == NT_PROFILE_CONTROL)
        text_add(t, "%s", entry->ops[0].type);
    else if (row->partition != NT_UNKNOWN)
        text_add(t, "partition %" PRId64 " (%s)", row->partition, entry->backend);
    else
        text_add(t, "%s", profile_kind_name(entry->kind));
}

static int64_t partition_of(const nt_report *report, const nt_profile_entry *entry)
{
    if (entry->kind != NT_PROFILE_PARTITION)
        return NT_UNKNOWN;
    size_t first = 0;
    for (size_t end = nt_report_op_count(report); first < end;) {
        size_t middle = first + (end - first) / 2;
        if (nt_report_op_at(report, middle)->net_pos < entry->ops[0].net_pos)
            first = middle + 1;
        else
            end = middle;
    }
    const nt_placement *op = nt_report_op_at(report, first);
    return op && op->place == NT_PLACE_PARTITION ? (int64_t)op->partition : NT_UNKNOWN;
}

/* An entry comes after its parent, so one pass back sizes each subtree, and one forward places it. */
static void arrange_rows(const job *j, profile_view *view)
{
    size_t *sizes = allocate(view->n_rows, sizeof *sizes);
    size_t *next_free = allocate(view->n_rows, sizeof *next_free);
    for (size_t i = view->n_rows; i-- > 1;)
        sizes[nt_profile_entry_at(view->profile, i)->parent] += ++sizes[i];
    for (size_t i = 0; i < view->n_rows; i++) {
        const nt_profile_entry *entry = nt_profile_entry_at(view->profile, i);
        size_t place = 0;
        int depth = 0;
        if (i > 0) {
            place = next_free[entry->parent];
            next_free[entry->parent] += sizes[i];
            depth = view->rows[view->row_of_entry[entry->parent]].depth + 1;
        }
        next_free[i] = place + 1;
        view->row_of_entry[i] = place;
        view->rows[place] = (profile_row){ .entry = entry,
                                           .id = i,
                                           .depth = depth,
                                           .partition = partition_of(j->report, entry),
                                           .calls = (double)entry->calls / (double)view->runs,
                                           .ms = (double)entry->total_ns / ns_per_ms / (double)view->runs };
    }
    free(next_free);
    free(sizes);
}

static int by_name(const void *a, const void *b)
{
    const step_total *first = a;
    const step_total *second = b;
    int order = strcmp(first->name, second->name);
    return order != 0 || !first->backend ? order : strcmp(first->backend, second->backend);
}

static int by_falling_time(const void *a, const void *b)
{
    double first = ((const step_total *)a)->ms;
    double second = ((const step_total *)b)->ms;
    return first != second ? (first < second) - (first > second) : by_name(a, b);
}

static step_totals total_steps(const profile_view *view, bool is_by_kernel)
{
    step_total *all = allocate(view->n_rows, sizeof *all);
    size_t n_steps = 0;
    for (const profile_row *row = view->rows; row < view->rows + view->n_rows; row++) {
        if (row_is_step(row))
            all[n_steps++] = (step_total){ .name = is_by_kernel ? row->entry->kernel : op_type_of(row->entry),
                                           .backend = is_by_kernel ? row->entry->backend : NULL,
                                           .steps = 1,
                                           .ms = row->ms,
                                           .flops = row->entry->flops * row->calls };
    }
    qsort(all, n_steps, sizeof *all, by_name);
    size_t count = 0;
    for (size_t i = 0; i < n_steps; i++) {
        if (count == 0 || by_name(&all[count - 1], &all[i]) != 0) {
            all[count++] = all[i];
            continue;
        }
        all[count - 1].steps++;
        all[count - 1].ms += all[i].ms;
        all[count - 1].flops += all[i].flops;
    }
    qsort(all, count, sizeof *all, by_falling_time);
    return (step_totals){ all, count };
}

profile_view profile_view_create(const job *j, const nt_profile *profile)
{
    size_t count = nt_profile_entry_count(profile);
    profile_view view = { .profile = profile,
                          .runs = nt_profile_entry_at(profile, 0)->calls,
                          .rows = allocate(count, sizeof(profile_row)),
                          .n_rows = count,
                          .row_of_entry = allocate(count, sizeof(size_t)) };
    arrange_rows(j, &view);
    view.run_ms = view.outside_steps_ms = view.rows[0].ms;
    for (size_t i = 0; i < count; i++) {
        if (row_is_step(&view.rows[i]) || row_is_transfer(&view.rows[i]))
            view.outside_steps_ms -= view.rows[i].ms;
    }
    view.op_types = total_steps(&view, false);
    view.kernels = total_steps(&view, true);
    return view;
}

void profile_view_free(profile_view *view)
{
    free(view->kernels.items);
    free(view->op_types.items);
    free(view->row_of_entry);
    free(view->rows);
}
