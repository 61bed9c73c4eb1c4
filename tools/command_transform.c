#include <inttypes.h>
#include <sys/stat.h>

#include "command.h"
#include "compile_flags.h"
#include "inputs.h"
#include "json.h"
#include "tally.h"
#include "work_summary.h"

/* The account stays short however large the net is; the JSON has everything. */
enum {
    MAX_SHOWN_PARTITIONS = 6,
    MAX_SHOWN_HOST_GROUPS = 8,
    MAX_SHOWN_LATER_GROUPS = 4,
    MAX_SHOWN_RANGES = 6
};

/* An op `b` belongs with `a` if they have one place, and then one type and reason, or else one partition. */
static bool belong_together(const nt_placement *a, const nt_placement *b)
{
    if (a->place != b->place)
        return false;
    if (a->reason)
        return b->reason && strcmp(a->type, b->type) == 0 && strcmp(a->reason, b->reason) == 0;
    return a->place == NT_PLACE_FOLDED || a->partition == b->partition;
}

/* The index of the first op from `index` on that belongs with `like`, or the count of ops. */
static size_t next_alike(const nt_report *report, const nt_placement *like, size_t index)
{
    while (index < nt_report_op_count(report) && !belong_together(like, nt_report_op_at(report, index)))
        index++;
    return index;
}

/* "0-4,7,9-12", as --block takes it. */
static void add_positions(text *t, const nt_report *report, const nt_placement *like)
{
    size_t count = nt_report_op_count(report);
    size_t index = next_alike(report, like, 0);
    for (size_t shown = 0; index < count && shown < MAX_SHOWN_RANGES; shown++) {
        int64_t first = nt_report_op_at(report, index)->net_pos;
        int64_t last = first;
        index = next_alike(report, like, index + 1);
        while (index < count && nt_report_op_at(report, index)->net_pos - 1 == last) {
            last++;
            index = next_alike(report, like, index + 1);
        }
        text_add(t, "%s%" PRId64, shown > 0 ? "," : "", first);
        if (last > first)
            text_add(t, "-%" PRId64, last);
    }
    if (index < count)
        text_add(t, ",...");
}

static void add_types(text *t, const nt_report *report, const nt_placement *like)
{
    tally types = { 0 };
    size_t count = nt_report_op_count(report);
    for (size_t i = next_alike(report, like, 0); i < count; i = next_alike(report, like, i + 1))
        tally_entry_for(&types, nt_report_op_at(report, i)->type)->count++;
    text_add_op_counts(t, &types);
    tally_free(&types);
}

static size_t count_placed(const nt_report *report, nt_place place)
{
    size_t count = 0;
    for (size_t i = 0; i < nt_report_op_count(report); i++)
        count += nt_report_op_at(report, i)->place == place;
    return count;
}

/* Prints the text, and empties it. */
static void print_detail(const char *label, text *value)
{
    print_line("  %-9s%s", label, text_get(value));
    text_free(value);
}

static void print_partition(const nt_report *report, size_t index)
{
    const nt_partition *partition = nt_report_partition_at(report, index);
    nt_placement like = { .place = NT_PLACE_PARTITION, .partition = index };
    text value = { 0 };
    add_positions(&value, report, &like);
    print_gap();
    print_line("Partition %zu on %s: %zu op%s, at %s", index, partition->backend, partition->n_ops,
               plural(partition->n_ops), text_get(&value));
    text_free(&value);

    add_types(&value, report, &like);
    print_detail("ops", &value);
    text_add_partition_work(&value, report, partition);
    print_detail("work", &value);
    text_add_names(&value, partition->inputs, partition->n_inputs);
    print_detail("inputs", &value);
    text_add_names(&value, partition->outputs, partition->n_outputs);
    print_detail("outputs", &value);
}

static void print_partitions(const nt_report *report)
{
    size_t count = nt_report_partition_count(report);
    for (size_t i = 0; i < count && i < MAX_SHOWN_PARTITIONS; i++)
        print_partition(report, i);
    if (count > MAX_SHOWN_PARTITIONS) {
        print_gap();
        print_line("... and %zu more (--json lists every partition)", count - MAX_SHOWN_PARTITIONS);
    }
}

/* Each entry's item is one placement of its group. */
static tally group_by_reason(const nt_report *report, nt_place place, size_t *n_ops)
{
    tally groups = { 0 };
    for (size_t i = 0; i < nt_report_op_count(report); i++) {
        const nt_placement *op = nt_report_op_at(report, i);
        if (op->place != place || !op->reason)
            continue;
        ++*n_ops;
        text key = { 0 };
        text_add(&key, "%s\n%s", op->type, op->reason);
        tally_entry *group = tally_entry_for(&groups, text_get(&key));
        group->count++;
        group->item = op;
        text_free(&key);
    }
    tally_sort(&groups);
    return groups;
}

static void print_reasons(const nt_report *report, nt_place place, const char *heading, size_t most_groups)
{
    size_t count = 0;
    tally groups = group_by_reason(report, place, &count);
    if (count > 0) {
        print_gap();
        print_line("%s: %zu op%s", heading, count, plural(count));
    }
    const tally_entry *group = tally_first(&groups);
    for (size_t shown = 0; group && shown < most_groups; shown++, group = tally_next(group)) {
        const nt_placement *op = group->item;
        text positions = { 0 };
        add_positions(&positions, report, op);
        print_line("  %zu %s, at %s: %s", group->count, op->type, text_get(&positions), op->reason);
        text_free(&positions);
        count -= group->count;
    }
    if (count > 0)
        print_line("  ... and %zu more (--json lists every op)", count);
    tally_free(&groups);
}

static void print_folded_ops(const nt_report *report, size_t count)
{
    text types = { 0 };
    add_types(&types, report, &(nt_placement){ .place = NT_PLACE_FOLDED });
    print_gap();
    print_line("Folded: %zu op%s, computed once from the weights", count, plural(count));
    print_detail("ops", &types);
}

/* A Caffe2 net declares no shapes, so a missing flag is the usual reason for its ops to stay on the host. */
static void suggest_hints(const job *j)
{
    text names = { 0 };
    if (nt_net_format(j->net) == NT_FORMAT_CAFFE2)
        text_add_unhinted_inputs(&names, j);
    if (names.size > 0) {
        print_gap();
        print_line("No shape is given for %s: pass --shape NAME:DIMS for each input%s", text_get(&names),
                   job_lacks_init_net(j) ? ", and --init FILE for the weights" : "");
    }
    text_free(&names);
}

static void print_saved(const job *j, const char *path)
{
    const char *init = arguments_get(j->args, FLAG_INIT);
    print_gap();
    if (init)
        print_line("Saved as %s. The weights stay in the init net: load it with --init %s", path, init);
    else
        print_line("Saved as %s", path);
}

static void print_cut(const job *j, const char *saved_path, const char *cache_dir)
{
    const nt_report *report = j->report;
    size_t n_ops = nt_report_op_count(report);
    size_t n_partitions = nt_report_partition_count(report);
    size_t n_host = count_placed(report, NT_PLACE_HOST);
    size_t n_folded = count_placed(report, NT_PLACE_FOLDED);
    print_line("Cut %zu op%s in %.1f ms: %zu in %zu partition%s, %zu on the host, %zu folded", n_ops,
               plural(n_ops), j->transform_ms, n_ops - n_host - n_folded, n_partitions, plural(n_partitions),
               n_host, n_folded);
    print_work(report);

    print_partitions(report);
    print_reasons(report, NT_PLACE_PARTITION, "On a later backend", MAX_SHOWN_LATER_GROUPS);
    print_reasons(report, NT_PLACE_HOST, "On the host", MAX_SHOWN_HOST_GROUPS);
    print_blockers(report);
    if (n_folded > 0)
        print_folded_ops(report, n_folded);
    if (n_host > 0)
        suggest_hints(j);
    if (*cache_dir) {
        print_gap();
        print_line("Compiled into %s", cache_dir);
    }
    if (arguments_have(j->args, FLAG_DOT)) {
        print_gap();
        print_line("Drawn for Graphviz in %s", arguments_get(j->args, FLAG_DOT));
    }
    if (saved_path)
        print_saved(j, saved_path);
    if (arguments_have(j->args, FLAG_EXPORT_ONNX)) {
        print_gap();
        print_line("Exported to ONNX as %s", arguments_get(j->args, FLAG_EXPORT_ONNX));
    }
}

static outcome print_cut_as_json(const job *j, const char *saved_path, const char *cache_dir)
{
    char *report = NULL;
    if (check(nt_report_to_json(j->report, &report)) != OUTCOME_DONE)
        return OUTCOME_FAILED;
    json out = json_start_from(report);
    nt_report_free_text(j->report, report);
    json_milliseconds(&out, "transform_ms", j->transform_ms);
    if (arguments_have(j->args, FLAG_DOT))
        json_text(&out, "dot_file", arguments_get(j->args, FLAG_DOT));
    if (saved_path)
        json_text(&out, "file", saved_path);
    if (arguments_have(j->args, FLAG_EXPORT_ONNX))
        json_text(&out, "onnx_file", arguments_get(j->args, FLAG_EXPORT_ONNX));
    if (*cache_dir)
        json_text(&out, "cache_dir", cache_dir);
    json_finish(&out);
    return OUTCOME_DONE;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first;
    struct stat second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool is_same_path(const char *a, const char *b)
{
    return a && b && (strcmp(a, b) == 0 || is_same_file(a, b));
}

/* `what` is written to the flag's file, as in "the export". */
static outcome check_extra_path(const job *j, flag_id id, const char *what, const char *doing)
{
    const char *path = arguments_get(j->args, id);
    if (is_same_path(path, j->args->model) || is_same_path(path, arguments_get(j->args, FLAG_INIT))) {
        complain("%s is a file of the model: %s there would lose it", path, doing);
        return OUTCOME_FAILED;
    }
    bool is_export = id != FLAG_EXPORT_ONNX && is_same_path(path, arguments_get(j->args, FLAG_EXPORT_ONNX));
    if (is_export || is_same_path(path, arguments_get(j->args, FLAG_OUTPUT))) {
        complain("%s can't hold both the %s and %s", path, is_export ? "export" : "cut", what);
        return OUTCOME_FAILED;
    }
    return OUTCOME_DONE;
}

static outcome transform(job *j)
{
    const char *path = arguments_get(j->args, FLAG_OUTPUT);
    const char *init = arguments_get(j->args, FLAG_INIT);
    if (path && init && is_same_file(path, init)) {
        complain("%s is the init net: saving the cut there would lose the weights", path);
        return OUTCOME_FAILED;
    }
    const char *onnx_path = arguments_get(j->args, FLAG_EXPORT_ONNX);
    const char *dot_path = arguments_get(j->args, FLAG_DOT);
    if (check_extra_path(j, FLAG_EXPORT_ONNX, "the export", "exporting") != OUTCOME_DONE ||
        check_extra_path(j, FLAG_DOT, "the picture", "drawing") != OUTCOME_DONE)
        return OUTCOME_FAILED;

    char cache_dir[CACHE_DIR_SIZE];
    outcome checked = compile_flags_check(j, cache_dir);
    if (checked != OUTCOME_DONE)
        return checked;

    if (job_load(j) != OUTCOME_DONE || job_transform(j) != OUTCOME_DONE)
        return OUTCOME_FAILED;
    if (*cache_dir && compile_flags_apply(j) != OUTCOME_DONE)
        return OUTCOME_FAILED;
    if (onnx_path && check(nt_net_export_onnx(j->ws, j->net, NULL, j->options, onnx_path)) != OUTCOME_DONE)
        return OUTCOME_FAILED;
    if (dot_path && check(nt_report_save_dot(j->report, dot_path)) != OUTCOME_DONE)
        return OUTCOME_FAILED;
    if (path && check(nt_net_save(j->ws, j->net, path, NULL)) != OUTCOME_DONE)
        return OUTCOME_FAILED;

    if (job_wants_json(j))
        return print_cut_as_json(j, path, cache_dir);
    print_cut(j, path, cache_dir);
    return OUTCOME_DONE;
}

const command transform_command = {
    .name = "transform",
    .summary = "Cut a model into partitions, show the cut, and save it",
    .description =
        "Cuts out the ops that each backend supports and fuses them into Onnxifi ops. It shows the "
        "partitions, and why each other op stays on the host. It writes nothing unless a flag asks for it.",
    .examples = "  nettransform transform model.onnx\n"
                "  nettransform transform model.onnx --block-op Sigmoid,Tanh -o cut.onnx\n"
                "  nettransform transform model.onnx --backend acme --dot cut.dot\n"
                "  nettransform transform net.pb --init init.pb --shape data:32,3,224,224 \\\n"
                "      --max-batch 32 -o cut.pb\n"
                "  nettransform transform net.pb --init init.pb --shape data:batch,3,224,224 \\\n"
                "      --export-onnx net.onnx\n"
                "  nettransform transform model.onnx --backend acme --cache-dir programs \\\n"
                "      --compile-for batch=1 --compile-for batch=8\n",
    .groups = GROUP_MODEL | GROUP_CUT | GROUP_SAVE | GROUP_GENERAL,
    .run = transform,
};
