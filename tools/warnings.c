#include "warnings.h"

#include <stdlib.h>

#include "tally.h"
#include "text.h"

/* Whether it fills tensors, and reads nothing else. */
static bool is_init_net(const nt_net *net)
{
    const nt_net_op *first = nt_net_op_at(net, 0);
    bool is_init = nt_net_format(net) == NT_FORMAT_CAFFE2 && first && strstr(first->type, "Fill");
    tally written = { 0 };
    for (size_t i = 0; is_init && i < nt_net_op_count(net); i++) {
        const nt_net_op *op = nt_net_op_at(net, i);
        for (size_t k = 0; k < op->n_inputs; k++)
            is_init &= tally_find(&written, op->inputs[k]) != NULL;
        for (size_t k = 0; k < op->n_outputs; k++)
            tally_entry_for(&written, op->outputs[k]);
    }
    tally_free(&written);
    return is_init;
}

void warn_of_init_net_as_model(const job *j)
{
    if (is_init_net(j->net))
        complain("warning: %s reads no input, so it seems to be an init net. Give the predict net as MODEL, "
                 "and this one with --init",
                 j->args->model);
}

/* The library has accepted `entry`. */
static bool matches(flag_id id, const char *entry, const nt_placement *op)
{
    if (id == FLAG_BLOCK_OP)
        return strcmp(entry, op->type) == 0;
    const char *dash = strchr(entry, '-');
    return op->net_pos >= strtoll(entry, NULL, 10) &&
           op->net_pos <= strtoll(dash ? dash + 1 : entry, NULL, 10);
}

static void check_entry(const job *j, flag_id id, const char *entry)
{
    for (size_t i = 0; i < nt_report_op_count(j->report); i++) {
        if (matches(id, entry, nt_report_op_at(j->report, i)))
            return;
    }
    complain("warning: %s %s matches no op", flags[id].name, entry);
}

static void check_entries(const job *j, const argument *given)
{
    static const char separators[] = ", \t";
    for (const char *rest = given->value + strspn(given->value, separators); *rest;) {
        size_t size = strcspn(rest, ",");
        while (strchr(separators, rest[size - 1]))
            size--;
        text entry = { 0 };
        text_add(&entry, "%.*s", (int)size, rest);
        check_entry(j, given->id, text_get(&entry));
        text_free(&entry);
        rest += size + strspn(rest + size, separators);
    }
}

void warn_of_unmatched_blocks(const job *j)
{
    for (size_t i = 0; i < j->args->count; i++) {
        if (j->args->items[i].id == FLAG_BLOCK || j->args->items[i].id == FLAG_BLOCK_OP)
            check_entries(j, &j->args->items[i]);
    }
}
