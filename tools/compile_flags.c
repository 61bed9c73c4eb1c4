#include "compile_flags.h"

#include <stdlib.h>

#include <nettransform/backend.h>

#include "tally.h"

/* Adds "batch=8" to `sizes`. */
static bool parse_size(const char *start, size_t length, tally *sizes)
{
    text item = { 0 };
    text_add(&item, "%.*s", (int)length, start);
    char *equals = length > 0 ? strrchr(item.data, '=') : NULL;
    int64_t size = 0;
    bool is_valid = equals && equals != item.data && parse_number(equals + 1, &size);
    if (is_valid) {
        *equals = '\0';
        is_valid = !tally_find(sizes, item.data);
        tally_entry_for(sizes, item.data)->count = (size_t)size;
    }
    text_free(&item);
    return is_valid;
}

static outcome parse_sizes(const argument *given, tally *sizes)
{
    for (const char *item = given->value;; item += strcspn(item, ",") + 1) {
        size_t length = strcspn(item, ",");
        if (!parse_size(item, length, sizes))
            return reject_value(given, "expected SYMBOL=N,..., with whole numbers and each symbol once");
        if (item[length] == '\0')
            return OUTCOME_DONE;
    }
}

static outcome check_cache_options(const job *j, char folder[CACHE_DIR_SIZE])
{
    char mode[sizeof "load_only"];
    if (check(nt_context_get_option(j->ctx, "program_cache_dir", folder, CACHE_DIR_SIZE)) != OUTCOME_DONE ||
        check(nt_context_get_option(j->ctx, "program_cache_mode", mode, sizeof mode)) != OUTCOME_DONE)
        return OUTCOME_FAILED;
    if (!*folder) {
        complain("compiling needs a folder for the programs: pass --cache-dir DIR");
        return OUTCOME_USAGE;
    }
    if (strcmp(mode, "load_only") == 0) {
        complain("nothing can be compiled in the cache mode load_only");
        return OUTCOME_USAGE;
    }
    return check(nt_context_set_option(j->ctx, "program_cache_mode", "build"));
}

outcome compile_flags_check(const job *j, char folder[CACHE_DIR_SIZE])
{
    *folder = '\0';
    if (!arguments_have(j->args, FLAG_COMPILE) && !arguments_have(j->args, FLAG_COMPILE_FOR))
        return OUTCOME_DONE;
    outcome result = OUTCOME_DONE;
    for (size_t i = 0; i < j->args->count && result == OUTCOME_DONE; i++) {
        tally sizes = { 0 };
        if (j->args->items[i].id == FLAG_COMPILE_FOR)
            result = parse_sizes(&j->args->items[i], &sizes);
        tally_free(&sizes);
    }
    return result == OUTCOME_DONE ? check_cache_options(j, folder) : result;
}

/* Marks the entries of `sizes` that it uses, by their `item`. */
static outcome size_axis(const nt_port *port, int axis, tally *sizes, int64_t *size)
{
    const char *symbol = port_symbol(port, axis);
    *size = port->dims[axis];
    if (symbol && tally_find(sizes, symbol)) {
        tally_entry *listed = tally_entry_for(sizes, symbol);
        listed->item = port;
        *size = (int64_t)listed->count;
    } else if (*size == NT_UNKNOWN && port->bounds) {
        *size = port->bounds[axis];
    }
    if (*size != NT_UNKNOWN)
        return OUTCOME_DONE;
    if (symbol)
        complain("input '%s' has no size to compile for: pass --compile-for %s=N", port->name, symbol);
    else
        complain("axis %d of input '%s' has no size to compile for: name it with --shape", axis, port->name);
    return OUTCOME_FAILED;
}

static outcome size_input(const nt_port *port, tally *sizes, int64_t *dims, nt_input_shape *shape)
{
    if (port->rank == NT_UNKNOWN) {
        complain("input '%s' has no shape to compile for: pass --shape %s:DIMS", port->name, port->name);
        return OUTCOME_FAILED;
    }
    *shape = (nt_input_shape){ .name = port->name, .rank = port->rank, .dims = dims };
    outcome result = OUTCOME_DONE;
    for (int axis = 0; axis < port->rank && result == OUTCOME_DONE; axis++)
        result = size_axis(port, axis, sizes, &dims[axis]);
    return result;
}

static outcome check_all_used(const tally *sizes, const char *label)
{
    for (const tally_entry *entry = tally_first(sizes); entry; entry = tally_next(entry)) {
        if (!entry->item) {
            complain("%s: no input has the symbol '%s'", label, entry->key);
            return OUTCOME_FAILED;
        }
    }
    return OUTCOME_DONE;
}

static outcome compile_for(const job *j, tally *sizes, const char *label)
{
    size_t count = nt_predictor_input_count(j->predictor);
    nt_input_shape *shapes = allocate(count, sizeof *shapes);
    int64_t *dims = allocate(count, NT_MAX_RANK * sizeof *dims);
    outcome result = OUTCOME_DONE;
    for (size_t i = 0; i < count && result == OUTCOME_DONE; i++)
        result =
            size_input(nt_predictor_input_at(j->predictor, i), sizes, dims + i * NT_MAX_RANK, &shapes[i]);
    if (result == OUTCOME_DONE)
        result = check_all_used(sizes, label);
    if (result == OUTCOME_DONE && nt_predictor_prepare(j->predictor, shapes, count) != NT_OK) {
        complain("%s: %s", label, nt_last_error());
        result = OUTCOME_FAILED;
    }
    free(dims);
    free(shapes);
    return result;
}

static outcome compile_listed(const job *j, const argument *given)
{
    tally sizes = { 0 };
    text label = { 0 };
    text_add(&label, "%s %s", flags[given->id].name, given->value);
    outcome result = parse_sizes(given, &sizes);
    if (result == OUTCOME_DONE)
        result = compile_for(j, &sizes, text_get(&label));
    text_free(&label);
    tally_free(&sizes);
    return result;
}

/* Whether a backend other than cpu has a partition, and has all of these flags. */
static bool has_device_partition(const job *j, uint64_t backend_flags)
{
    const nt_backend_info *info = NULL;
    for (size_t b = 0; (info = nt_backend_at(j->ctx, b)); b++) {
        if (strcmp(info->name, "cpu") == 0 || (info->flags & backend_flags) != backend_flags)
            continue;
        for (size_t i = 0; i < nt_report_partition_count(j->report); i++) {
            if (strcmp(nt_report_partition_at(j->report, i)->backend, info->name) == 0)
                return true;
        }
    }
    return false;
}

outcome compile_flags_apply(job *j)
{
    if (!has_device_partition(j, 0) || arguments_have(j->args, FLAG_REFERENCE)) {
        complain("there is nothing to compile: every op runs on the host, which saves no programs");
        return OUTCOME_FAILED;
    }
    outcome result = job_compile(j);
    for (size_t i = 0; i < j->args->count && result == OUTCOME_DONE; i++) {
        if (j->args->items[i].id == FLAG_COMPILE_FOR)
            result = compile_listed(j, &j->args->items[i]);
    }
    if (result != OUTCOME_DONE || arguments_have(j->args, FLAG_COMPILE_FOR) ||
        !has_device_partition(j, NT_BACKEND_FIXED_SHAPES))
        return result;
    return compile_for(j, &(tally){ 0 }, "at the largest sizes");
}
