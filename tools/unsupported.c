#include "unsupported.h"

#include <stdlib.h>

#include "console.h"

/* The item of a tally entry. */
typedef struct group {
    text type;
    text reason;
    text first_name;
} group;

void text_add_op_type(text *t, const nt_net_op *op)
{
    bool has_domain = op->domain && *op->domain && strcmp(op->domain, "ai.onnx") != 0;
    text_add(t, "%s%s%s", has_domain ? op->domain : "", has_domain ? "::" : "", op->type);
}

static void note_op(void *user, const nt_net_op *op, const char *reason)
{
    unsupported_ops *u = user;
    text key = { 0 };
    text_add_op_type(&key, op);
    text_add(&key, "\n%s", reason);
    tally_entry *entry = tally_entry_for(&u->groups, text_get(&key));
    text_free(&key);
    u->count++;
    if (entry->count++ > 0)
        return;
    group *added = allocate(1, sizeof *added);
    text_add_op_type(&added->type, op);
    text_add(&added->reason, "%s", reason);
    text_add(&added->first_name, "%s", op->name ? op->name : "");
    entry->item = added;
}

unsupported_ops unsupported_find(const job *j)
{
    unsupported_ops u = { 0 };
    nt_status status = nt_net_each_unsupported_op(j->ws, j->net, note_op, &u);
    if (status == NT_ERR_MEMORY)
        exit_out_of_memory();
    if (status != NT_OK)
        text_add(&u.fault, "%s", nt_last_error());
    tally_sort(&u.groups);
    return u;
}

void unsupported_free(unsupported_ops *u)
{
    for (const tally_entry *entry = tally_first(&u->groups); entry; entry = tally_next(entry)) {
        group *g = (group *)entry->item;
        text_free(&g->type);
        text_free(&g->reason);
        text_free(&g->first_name);
        free(g);
    }
    tally_free(&u->groups);
    text_free(&u->fault);
}

void unsupported_print(const unsupported_ops *u)
{
    if (u->count > 0) {
        print_gap();
        print_line("Unsupported ops (%zu):", u->count);
    }
    for (const tally_entry *entry = tally_first(&u->groups); entry; entry = tally_next(entry)) {
        const group *g = entry->item;
        print_line("  %5zu %s: %s", entry->count, text_get(&g->type), text_get(&g->reason));
    }
    if (u->fault.size > 0) {
        print_gap();
        print_line("It can't run as it is: %s", text_get(&u->fault));
    }
}

void json_unsupported(json *out, const unsupported_ops *u)
{
    json_begin_array(out, "unsupported_ops");
    for (const tally_entry *entry = tally_first(&u->groups); entry; entry = tally_next(entry)) {
        const group *g = entry->item;
        json_begin_object(out, NULL);
        json_text(out, "type", text_get(&g->type));
        json_count(out, "count", entry->count);
        json_text(out, "reason", text_get(&g->reason));
        json_text(out, "first_name", text_get(&g->first_name));
        json_end_object(out);
    }
    json_end_array(out);
    if (u->fault.size > 0)
        json_text(out, "fault", text_get(&u->fault));
}
