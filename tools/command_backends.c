#include <string.h>

#include "command.h"
#include "json.h"
#include "text.h"

/* False for an option that can't be read, and for the "*" that stands for unlisted ones. */
static bool read_value(nt_context *ctx, const char *backend, const char *key,
                       char value[NT_OPTION_VALUE_SIZE])
{
    if (strcmp(key, "*") == 0)
        return false;
    text full_key = { 0 };
    text_add(&full_key, "%s.%s", backend, key);
    nt_status status = nt_context_get_option(ctx, text_get(&full_key), value, NT_OPTION_VALUE_SIZE);
    text_free(&full_key);
    if (status != NT_OK)
        complain("warning: %s", nt_last_error());
    return status == NT_OK;
}

enum {
    N_FIGURES = 7,
    FIGURE_DIGITS = 15
};

typedef struct figure {
    const char *key;
    double value;
    double unit;
    const char *unit_name;
} figure;

typedef struct figures {
    figure items[N_FIGURES];
} figures;

/* All 0 if they can't be read. */
static figures read_costs(nt_context *ctx, const char *backend)
{
    nt_costs c = { .struct_size = sizeof c };
    if (nt_backend_costs(ctx, backend, &c) != NT_OK)
        complain("warning: %s", nt_last_error());
    return (figures){ {
        { "flops_per_second", c.flops_per_second, 1e9, "GFLOP/s" },
        { "memory_bytes_per_second", c.memory_bytes_per_second, 1e9, "GB/s in memory" },
        { "partition_seconds", c.partition_seconds, 1e-6, "us a partition" },
        { "op_seconds", c.op_seconds, 1e-6, "us an op" },
        { "transfer_seconds", c.transfer_seconds, 1e-6, "us a transfer" },
        { "transfer_bytes_per_second", c.transfer_bytes_per_second, 1e9, "GB/s in transfers" },
        { "memory_bytes", (double)c.memory_bytes, 1e6, "MB of memory" },
    } };
}

static void print_costs(nt_context *ctx, const char *backend)
{
    figures stated = read_costs(ctx, backend);
    text list = { 0 };
    for (const figure *f = stated.items; f < stated.items + N_FIGURES; f++) {
        if (f->value > 0)
            text_add(&list, "%s%g %s", list.size > 0 ? ", " : "", f->value / f->unit, f->unit_name);
    }
    if (list.size > 0)
        print_line("  costs: %s", text_get(&list));
    text_free(&list);
}

static void write_costs(json *out, nt_context *ctx, const char *backend)
{
    figures stated = read_costs(ctx, backend);
    json_begin_object(out, "costs");
    for (const figure *f = stated.items; f < stated.items + N_FIGURES; f++) {
        if (f->value > 0)
            json_float(out, f->key, f->value, FIGURE_DIGITS);
    }
    json_end_object(out);
}

static void print_backend(nt_context *ctx, const nt_backend_info *backend)
{
    print_line("%s (%s)", backend->name, backend->plugin ? backend->plugin : "built in");
    print_costs(ctx, backend->name);
    const nt_option_info *option = NULL;
    for (size_t i = 0; (option = nt_backend_option_at(ctx, backend->name, i)); i++) {
        char value[NT_OPTION_VALUE_SIZE];
        text line = { 0 };
        text_add(&line, "  %s.%s=%s", backend->name, option->key, option->values ? option->values : "TEXT");
        if (read_value(ctx, backend->name, option->key, value))
            text_add(&line, " (now '%s')", value);
        print_line("%s", text_get(&line));
        text_free(&line);
        if (option->help)
            print_line("      %s", option->help);
    }
}

static void write_backend(json *out, nt_context *ctx, const nt_backend_info *backend)
{
    json_begin_object(out, NULL);
    json_text(out, "name", backend->name);
    json_text(out, "plugin", backend->plugin);
    json_count(out, "core_version", backend->core_version);
    write_costs(out, ctx, backend->name);
    json_begin_array(out, "options");
    const nt_option_info *option = NULL;
    for (size_t i = 0; (option = nt_backend_option_at(ctx, backend->name, i)); i++) {
        char value[NT_OPTION_VALUE_SIZE];
        json_begin_object(out, NULL);
        json_text(out, "key", option->key);
        json_text(out, "values", option->values);
        json_text(out, "default", option->default_value);
        json_text(out, "value", read_value(ctx, backend->name, option->key, value) ? value : NULL);
        json_text(out, "help", option->help);
        json_end_object(out);
    }
    json_end_array(out);
    json_end_object(out);
}

static outcome list_backends(job *j)
{
    if (!job_wants_json(j)) {
        for (size_t i = 0; nt_backend_at(j->ctx, i); i++)
            print_backend(j->ctx, nt_backend_at(j->ctx, i));
        return OUTCOME_DONE;
    }
    json out = json_start();
    json_begin_array(&out, "backends");
    for (size_t i = 0; nt_backend_at(j->ctx, i); i++)
        write_backend(&out, j->ctx, nt_backend_at(j->ctx, i));
    json_end_array(&out);
    json_finish(&out);
    return OUTCOME_DONE;
}

const command backends_command = {
    .name = "backends",
    .summary = "List backends with their options",
    .description = "Lists the built-in backend and those of the plug-ins that --backend names, each with its "
                   "options and their values. It loads no other plug-in.",
    .examples = "  nettransform backends\n"
                "  nettransform backends --backend ./dense.so --json\n",
    .groups = GROUP_BACKEND | GROUP_GENERAL,
    .run = list_backends,
};
