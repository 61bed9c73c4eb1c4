#include "help.h"

#include <stdio.h>

#include "text.h"

enum {
    PAGE_WIDTH = 80,
    HELP_COLUMN = 28
};

static const struct {
    unsigned groups;
    const char *title;
} sections[] = {
    { GROUP_MODEL | GROUP_INPUTS | GROUP_SAVE | GROUP_OUTPUTS, "Files" },
    { GROUP_TIMING | GROUP_TUNING, "Timing" },
    { GROUP_SERVE, "Serving" },
    { GROUP_CUT | GROUP_BACKEND, "Shapes, the cut and backends" },
    { GROUP_CHECK | GROUP_VERIFY, "Comparing with the reference kernels" },
    { GROUP_GENERAL, "General" },
};

/* The cursor is at column `indent` already. */
static void print_wrapped(const char *words, int indent)
{
    int column = indent;
    while (*words) {
        int length = (int)strcspn(words, " ");
        if (column > indent && column + 1 + length > PAGE_WIDTH) {
            printf("\n%*s", indent, "");
            column = indent;
        }
        column += printf("%s%.*s", column > indent ? " " : "", length, words);
        words += length;
        words += strspn(words, " ");
    }
    putchar('\n');
}

static void print_entry(const text *term, const char *help)
{
    if (term->size + 4 > HELP_COLUMN)
        printf("  %s\n%*s", text_get(term), HELP_COLUMN, "");
    else
        printf("  %-*s", HELP_COLUMN - 2, text_get(term));
    print_wrapped(help, HELP_COLUMN);
}

static void print_flag(const flag *f)
{
    text term = { 0 };
    if (f->short_name)
        text_add(&term, "%s, ", f->short_name);
    text_add(&term, "%s", f->name);
    if (f->value)
        text_add(&term, " %s", f->value);
    print_entry(&term, f->help);
    text_free(&term);
}

static void print_flags(unsigned groups)
{
    for (size_t i = 0; i < sizeof sections / sizeof sections[0]; i++) {
        unsigned shown = sections[i].groups & groups;
        if (shown)
            printf("\n%s:\n", sections[i].title);
        for (flag_id id = 0; id < FLAG_COUNT; id++) {
            if (flags[id].group & shown)
                print_flag(&flags[id]);
        }
    }
}

static void print_option(const nt_option_info *option)
{
    text term = { 0 };
    text help = { 0 };
    text_add(&term, "%s=%s", option->key, option->values);
    text_add(&help, "%s.", option->help);
    if (*option->default_value)
        text_add(&help, " Default: %s.", option->default_value);
    print_entry(&term, text_get(&help));
    text_free(&term);
    text_free(&help);
}

static void print_options(void)
{
    puts("\nOptions, for --option:");
    for (size_t i = 0; nt_option_at(i); i++)
        print_option(nt_option_at(i));
}

void print_overview(const command *const *commands)
{
    puts("Usage: nettransform COMMAND MODEL [FLAGS]\n"
         "       nettransform COMMAND --help\n"
         "       nettransform --version\n");
    print_wrapped(
        "Cuts an ONNX model or a Caffe2 net into partitions for the backends that support its ops, and "
        "runs it. The format of MODEL is told from its content.",
        0);

    puts("\nCommands:");
    unsigned groups = 0;
    for (size_t i = 0; commands[i]; i++) {
        printf("  %-15s%s\n", commands[i]->name, commands[i]->summary);
        groups |= commands[i]->groups;
    }

    puts("\nExamples:\n"
         "  nettransform inspect model.onnx\n"
         "  nettransform transform model.onnx --block-op Softmax -o cut.onnx\n"
         "  nettransform run cut.onnx --input image=cat.npy --output-dir results\n"
         "  nettransform bench net.pb --init init.pb --shape data:1,3,224,224\n"
         "\n"
         "These are the flags of all commands; a command's own help lists those it takes.");
    print_flags(groups);
    print_options();
    puts("\nExit status: 0 done, 1 bad input or a failed run, 2 bad usage.");
}

void print_command_help(const command *c)
{
    const char *subject = c->groups & GROUP_CHECK ? " BACKEND" : "";
    printf("Usage: nettransform %s%s [FLAGS]\n\n", c->name, c->groups & GROUP_MODEL ? " MODEL" : subject);
    print_wrapped(c->description, 0);
    printf("\nExamples:\n%s", c->examples);
    print_flags(c->groups);
    if (c->groups & GROUP_CUT)
        print_options();
}
