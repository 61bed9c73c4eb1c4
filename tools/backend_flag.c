#include "backend_flag.h"

#include <stdlib.h>
#include <string.h>

#include "text.h"

static size_t count_backends(nt_context *ctx)
{
    size_t count = 0;
    while (nt_backend_at(ctx, count))
        count++;
    return count;
}

static bool is_registered(nt_context *ctx, const char *name)
{
    for (size_t i = 0; nt_backend_at(ctx, i); i++) {
        if (strcmp(nt_backend_at(ctx, i)->name, name) == 0)
            return true;
    }
    return false;
}

static void add_name(text *names, const char *name)
{
    text_add(names, "%s%s", names->size > 0 ? "," : "", name);
}

static outcome complain_of_unknown(nt_context *ctx, const char *name)
{
    text known = { 0 };
    for (size_t i = 0; nt_backend_at(ctx, i); i++)
        text_add(&known, "%s%s", i > 0 ? ", " : "", nt_backend_at(ctx, i)->name);
    complain("there is no backend '%s'; the backends are %s; %s", name, text_get(&known), nt_last_error());
    text_free(&known);
    return OUTCOME_FAILED;
}

/* Cuts `value` into its parts. A '=' that follows a '/' belongs to the path. */
static outcome load(nt_context *ctx, char *value, text *names)
{
    char *load_arguments = strchr(value, ':');
    if (load_arguments)
        *load_arguments++ = '\0';
    const char *new_name = NULL;
    size_t head = strcspn(value, "=/");
    if (value[head] == '=') {
        value[head] = '\0';
        new_name = value;
        value += head + 1;
    }

    size_t first = count_backends(ctx);
    nt_status status = nt_plugin_load(ctx, value, load_arguments, new_name);
    if (status == NT_ERR_NOT_FOUND && !load_arguments && !new_name)
        return complain_of_unknown(ctx, value);
    for (size_t i = first; nt_backend_at(ctx, i); i++)
        add_name(names, nt_backend_at(ctx, i)->name);
    return check(status);
}

static outcome apply(nt_context *ctx, const char *value, text *names)
{
    if (is_registered(ctx, value)) {
        add_name(names, value);
        return OUTCOME_DONE;
    }
    size_t size = strlen(value) + 1;
    char *copy = memcpy(allocate(size, 1), value, size);
    outcome result = load(ctx, copy, names);
    free(copy);
    return result;
}

outcome backend_flags_apply(job *j)
{
    text names = { 0 };
    outcome result = OUTCOME_DONE;
    for (size_t i = 0; i < j->args->count && result == OUTCOME_DONE; i++) {
        if (j->args->items[i].id == FLAG_BACKEND)
            result = apply(j->ctx, j->args->items[i].value, &names);
    }
    if (result == OUTCOME_DONE && names.size > 0)
        result = check(nt_context_set_option(j->ctx, "backends", text_get(&names)));
    text_free(&names);
    return result;
}
