#include "work_summary.h"

#include <inttypes.h>

#include "console.h"
#include "tally.h"

enum {
    MAX_SHOWN_BLOCKERS = 4
};

static void add_amount(text *t, double amount, const char *unit)
{
    const char *prefix = " kMGTPE";
    for (; amount >= 999.5 && prefix[1]; prefix++)
        amount /= 1000;
    bool is_scaled = *prefix != ' ';
    text_add(t, "%.*f %.*s%s", is_scaled && amount < 9.95, amount, is_scaled, prefix, unit);
}

/* Neither 0% nor 100% unless it is just that. */
static void add_share(text *t, double part, double whole)
{
    double percent = 100 * part / whole;
    if (part > 0 && part < whole && (percent < 1 || percent > 99))
        text_add(t, "%s", percent < 1 ? "<1%" : ">99%");
    else
        text_add(t, "%.0f%%", percent);
}

void text_add_partition_work(text *t, const nt_report *report, const nt_partition *partition)
{
    add_amount(t, partition->flops, "FLOP");
    if (partition->flops > 0) {
        text_add(t, " (");
        add_share(t, partition->flops, nt_report_get_totals(report)->flops);
        text_add(t, ")");
    }
    text_add(t, ", ");
    add_amount(t, partition->input_bytes, "B in, ");
    add_amount(t, partition->output_bytes, "B out");
}

/* NULL stands for the host. */
static double flops_on(const nt_report *report, const char *backend)
{
    double flops = 0;
    for (size_t i = 0; i < nt_report_op_count(report); i++) {
        const nt_placement *op = nt_report_op_at(report, i);
        if (op->place != NT_PLACE_PARTITION)
            flops += backend ? 0 : op->flops;
        else if (backend && strcmp(nt_report_partition_at(report, op->partition)->backend, backend) == 0)
            flops += op->flops;
    }
    return flops;
}

static void add_shares(text *t, const nt_report *report, double flops)
{
    tally backends = { 0 };
    for (size_t i = 0; i < nt_report_partition_count(report); i++)
        tally_entry_for(&backends, nt_report_partition_at(report, i)->backend);
    for (const tally_entry *backend = tally_first(&backends); backend; backend = tally_next(backend)) {
        add_share(t, flops_on(report, backend->key), flops);
        text_add(t, " on %s, ", backend->key);
    }
    tally_free(&backends);
    add_share(t, flops_on(report, NULL), flops);
    text_add(t, " on the host");
}

void print_work(const nt_report *report)
{
    const nt_report_totals *totals = nt_report_get_totals(report);
    text line = { 0 };
    add_amount(&line, totals->flops, "FLOP");
    if (totals->flops > 0) {
        text_add(&line, ": ");
        add_shares(&line, report, totals->flops);
    }
    print_line("A run takes %s", text_get(&line));
    if (totals->is_guess)
        print_line("These figures count a loop, or a size with no --bound, as 1");
    text_free(&line);
}

void print_blockers(const nt_report *report)
{
    for (size_t i = 0; i < nt_report_blocker_count(report) && i < MAX_SHOWN_BLOCKERS; i++) {
        const nt_blocker *blocker = nt_report_blocker_at(report, i);
        if (blocker->partitions_saved <= 0)
            break;
        if (i == 0) {
            print_gap();
            print_line("Partitions that more support would save");
        }
        print_line("  %" PRId64 " of %zu, if %s took %zu %s", blocker->partitions_saved,
                   blocker->partitions_left + (size_t)blocker->partitions_saved, blocker->backend,
                   blocker->n_ops, blocker->type);
    }
}
