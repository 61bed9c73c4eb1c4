#include "passes/report_labels.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/checked.h"

enum {
    NAME_LENGTH = 32, /* in characters, as are the next two */
    REASON_LENGTH = 160,
    LINE_WIDTH = 48,
    MOST_NAMES = 4,
    MOST_TYPES = 8,
    MOST_REASONS = 3,
    MOST_BLOCKERS = 3
};

static const char begin_note[] = "<br/><font point-size=\"10\" color=\"#555555\">";
static const char begin_reason[] = "<br/><font point-size=\"10\" color=\"#a03c00\">";

/* Words */

static void write_escaped(nt_writing *w, uint32_t code)
{
    if (nt_is_control_character(code))
        nt_write_format(w, "\\\\x%02" PRIx32, code);
    else if (code == '\\')
        nt_write(w, "\\\\"); /* or else \N would stand for the node's name */
    else if (code == '&')
        nt_write(w, "&amp;");
    else if (code == '<' || code == '>' || code == '"' || code == ']')
        nt_write_format(w, "&#%" PRIu32 ";", code);
    else
        nt_write_character(w, code == 0xFFFE || code == 0xFFFF ? 0xFFFD : code); /* XML has neither */
}

/* Text from a user, in lines that end at a space, and cut short after `length` characters. Graphviz refuses
 * markup around nothing, so "" is shown as a pair of quotes. */
static void write_words(nt_writing *w, const char *text, size_t length)
{
    if (!*text)
        nt_write(w, "&#34;&#34;");
    size_t column = 0;
    for (size_t i = 0; *text && i < length; i++) {
        uint32_t code = nt_take_character(&text);
        bool ends_line = code == ' ' && column + strcspn(text, " ") >= LINE_WIDTH;
        if (ends_line)
            nt_write(w, "<br/>");
        else
            write_escaped(w, code);
        column = ends_line ? 0 : column + 1;
    }
    if (*text)
        nt_write(w, "...");
}

static void write_count(nt_writing *w, size_t count, const char *noun)
{
    nt_write_format(w, "%zu %s%s", count, noun, count == 1 ? "" : "s");
}

void nt_label_amount(nt_writing *w, double amount, const char *unit)
{
    static const char *const prefixes[] = { "", "k", "M", "G", "T", "P", "E" };
    size_t scale = 0;
    for (; amount >= 999.5 && scale + 1 < NT_COUNT_OF(prefixes); scale++)
        amount /= 1000;
    if (scale > 0 && amount < 9.95) /* in whole numbers, so that no locale changes it */
        nt_write_format(w, "%ld.%ld", lround(amount * 10) / 10, lround(amount * 10) % 10);
    else
        nt_write_format(w, "%.0f", amount);
    nt_write_format(w, " %s%s", prefixes[scale], unit);
}

/* Neither 0% nor 100% unless it is just that. */
static void write_share(nt_writing *w, double share)
{
    if (share > 0 && share < 0.01)
        nt_write(w, "&lt;1%");
    else if (share > 0.99 && share < 1)
        nt_write(w, "&gt;99%");
    else
        nt_write_format(w, "%.0f%%", 100 * share);
}

static void write_work(nt_writing *w, const nt_report *report, size_t n_ops, double flops)
{
    write_count(w, n_ops, "op");
    nt_write(w, ", ");
    nt_label_amount(w, flops, "FLOP");
    if (flops > 0) {
        nt_write(w, " (");
        write_share(w, flops / report->totals.flops);
        nt_write(w, ")");
    }
}

/* Counting ops by type or by reason */

typedef struct tally_entry {
    const char *key;
    size_t count;
    const char *type; /* of the first */
    bool has_other_types;
} tally_entry;

static int by_count(const void *left, const void *right)
{
    const tally_entry *a = *(void *const *)left;
    const tally_entry *b = *(void *const *)right;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return strcmp(a->key, b->key);
}

static nt_status tally_ops(nt_arena *scratch, const nt_report *report, const nt_sketch_run *run,
                           bool by_reason, nt_list *entries)
{
    nt_name_map by_key = { .arena = scratch };
    for (size_t i = 0; i < run->n_ops; i++) {
        const nt_placement *op = nt_run_op(report, run, i);
        const char *key = by_reason ? op->reason : op->type;
        if (!key)
            continue;
        tally_entry *entry = nt_name_map_get(&by_key, key);
        if (!entry) {
            entry = nt_arena_copy(scratch, &(tally_entry){ .key = key, .type = op->type }, 1, sizeof *entry);
            NT_TRY(entry ? nt_name_map_put(&by_key, key, entry) : NT_ERR_MEMORY);
            NT_TRY(nt_list_push(scratch, entries, entry));
        }
        entry->count++;
        entry->has_other_types = entry->has_other_types || strcmp(entry->type, op->type) != 0;
    }
    if (entries->count > 0)
        qsort((void *)entries->items, entries->count, sizeof(void *), by_count);
    return NT_OK;
}

static void write_types(nt_writing *w, const nt_list *types)
{
    const size_t around_type = strlen("10 , ");
    nt_write(w, begin_note);
    size_t column = 0;
    for (size_t i = 0; i < types->count && i < MOST_TYPES; i++) {
        const tally_entry *entry = types->items[i];
        size_t width = strlen(entry->key) + around_type;
        bool ends_line = i > 0 && column + width > LINE_WIDTH;
        column = ends_line ? width : column + width;
        if (i > 0)
            nt_write(w, ends_line ? ",<br/>" : ", ");
        nt_write_format(w, "%zu ", entry->count);
        write_words(w, entry->key, NAME_LENGTH);
    }
    if (types->count > MOST_TYPES)
        nt_write_format(w, " and %zu more", types->count - MOST_TYPES);
    nt_write(w, "</font>");
}

static void write_reasons(nt_writing *w, const nt_list *reasons, bool needs_types)
{
    for (size_t i = 0; i < reasons->count && i < MOST_REASONS; i++) {
        const tally_entry *entry = reasons->items[i];
        nt_write(w, begin_reason);
        if (needs_types && (entry->has_other_types || !strstr(entry->key, entry->type))) {
            write_words(w, entry->type, NAME_LENGTH);
            nt_write(w, entry->has_other_types ? " and others: " : ": ");
        }
        write_words(w, entry->key, REASON_LENGTH);
        if (i + 1 == MOST_REASONS && reasons->count > MOST_REASONS) {
            nt_write(w, "<br/>and ");
            write_count(w, reasons->count - MOST_REASONS, "more reason");
        }
        nt_write(w, "</font>");
    }
}

static void write_contents(nt_writing *w, const nt_report *report, const nt_sketch_run *run)
{
    nt_arena scratch;
    nt_arena_init(&scratch, w->allocator);
    nt_list types = { 0 };
    nt_list reasons = { 0 };
    if (w->status == NT_OK)
        w->status = tally_ops(&scratch, report, run, false, &types);
    if (w->status == NT_OK)
        w->status = tally_ops(&scratch, report, run, true, &reasons);
    write_types(w, &types);
    bool is_shared = reasons.count == 1 && ((const tally_entry *)reasons.items[0])->count == run->n_ops;
    write_reasons(w, &reasons, !is_shared);
    nt_arena_clear(&scratch);
}

/* Labels */

static double flops_of(const nt_report *report, const nt_sketch_run *run)
{
    double flops = 0;
    for (size_t i = 0; i < run->n_ops; i++)
        flops += nt_run_op(report, run, i)->flops;
    return flops;
}

static void write_heading(nt_writing *w, const nt_report *report, const nt_sketch_run *run)
{
    if (run->is_hosts) {
        nt_write(w, "<b>Host</b>");
    } else {
        nt_write_format(w, "<b>Partition %zu on ", run->partition);
        write_words(w, report->partitions[run->partition].backend, NAME_LENGTH);
        nt_write(w, "</b>");
    }
    nt_write(w, "<br/>");
    write_work(w, report, run->n_ops, flops_of(report, run));
}

void nt_label_heading(nt_writing *w, const nt_report *report, const nt_sketch_run *run)
{
    nt_write(w, "<");
    write_heading(w, report, run);
    nt_write(w, ">");
}

void nt_label_run(nt_writing *w, const nt_report *report, const nt_sketch_run *run)
{
    nt_write(w, "<");
    write_heading(w, report, run);
    write_contents(w, report, run);
    nt_write(w, ">");
}

void nt_label_fold(nt_writing *w, const nt_report *report, const nt_fold *fold)
{
    const nt_sketch_run *first = &report->sketch.runs[fold->first];
    const nt_sketch_run *last = first + fold->period * fold->times - 1;
    size_t end = last->partition + !last->is_hosts;
    nt_write_format(w, "<<b>%zu times over</b>", fold->times);
    if (end > first->partition)
        nt_write_format(w, "%spartitions %zu-%zu</font>", begin_note, first->partition, end - 1);
    nt_write(w, ">");
}

void nt_label_rest(nt_writing *w, const nt_report *report, size_t first)
{
    const nt_sketch_run *run = &report->sketch.runs[first];
    const nt_sketch_run rest = { .first = run->first, .n_ops = report->sketch.n_ops - run->first };
    nt_write(w, "<<b>The rest, with ");
    write_count(w, report->n_partitions - run->partition, "partition");
    nt_write(w, "</b><br/>");
    write_work(w, report, rest.n_ops, flops_of(report, &rest));
    write_contents(w, report, &rest);
    nt_write(w, ">");
}

void nt_label_op(nt_writing *w, const nt_placement *op)
{
    nt_write_format(w, "<%" PRId64 ": ", op->net_pos);
    write_words(w, op->type, NAME_LENGTH);
    nt_write(w, begin_note);
    if (*op->name) {
        write_words(w, op->name, NAME_LENGTH);
        nt_write(w, ", ");
    }
    nt_label_amount(w, op->flops, "FLOP");
    nt_write(w, "</font>");
    if (op->reason) {
        nt_write(w, begin_reason);
        write_words(w, op->reason, REASON_LENGTH);
        nt_write(w, "</font>");
    }
    nt_write(w, ">");
}

void nt_label_names(nt_writing *w, const nt_list *names)
{
    nt_write(w, "<");
    for (size_t i = 0; i < names->count && i < MOST_NAMES; i++) {
        nt_write(w, i > 0 ? "<br/>" : "");
        write_words(w, names->items[i], NAME_LENGTH);
    }
    if (names->count > MOST_NAMES)
        nt_write_format(w, "<br/>and %zu more", names->count - MOST_NAMES);
    nt_write(w, ">");
}

static void write_blockers(nt_writing *w, const nt_report *report)
{
    for (size_t i = 0; i < report->n_blockers && i < MOST_BLOCKERS; i++) {
        const nt_blocker *blocker = &report->blockers[i];
        if (blocker->partitions_saved <= 0)
            break;
        nt_write(w, begin_reason);
        write_words(w, blocker->type, NAME_LENGTH);
        nt_write(w, " on ");
        write_words(w, blocker->backend, NAME_LENGTH);
        nt_write(w, " would save ");
        write_count(w, (size_t)blocker->partitions_saved, "partition");
        nt_write(w, "</font>");
    }
}

void nt_label_title(nt_writing *w, const nt_report *report, size_t n_hidden_links)
{
    nt_write(w, "<<b>");
    write_count(w, report->n_partitions, "partition");
    nt_write(w, ", ");
    nt_label_amount(w, report->totals.flops, "FLOP");
    if (report->totals.offloaded_share > 0) {
        nt_write(w, ", ");
        write_share(w, report->totals.offloaded_share);
        nt_write(w, " offloaded");
    }
    nt_write(w, "</b>");
    write_blockers(w, report);
    if (report->totals.is_guess)
        nt_write_format(w, "%sSizes and loops with no bound count as 1</font>", begin_note);
    if (n_hidden_links > 0)
        nt_write_format(w, "%sThe lightest arrows are left out: %zu</font>", begin_note, n_hidden_links);
    nt_write(w, "<br/> >");
}
