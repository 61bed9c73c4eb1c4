/* The nettransform command. docs/cli.md is its manual. */
#include "command.h"
#include "help.h"
#include "progress.h"

static const command *const commands[] = {
    &inspect_command, &transform_command, &run_command,           &bench_command, &tune_command,
    &verify_command,  &backends_command,  &check_backend_command, &serve_command, NULL,
};

static const command *find_command(const char *name)
{
    for (size_t i = 0; commands[i]; i++) {
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    }
    return NULL;
}

static outcome run_job(const command *c, const arguments *args)
{
    job j;
    progress_start();
    outcome result = job_start(&j, args);
    if (result == OUTCOME_DONE)
        result = c->run(&j);
    job_end(&j);
    progress_finish();
    return result;
}

static outcome dispatch(const command *c, char **words, size_t n_words)
{
    arguments args;
    outcome result = arguments_parse(c->name, c->groups, words, n_words, &args);
    if (result == OUTCOME_DONE && arguments_have(&args, FLAG_HELP))
        print_command_help(c);
    else if (result == OUTCOME_DONE)
        result = run_job(c, &args);
    arguments_free(&args);

    if (result == OUTCOME_USAGE)
        complain("try 'nettransform %s --help'", c->name);
    return result;
}

static outcome reject_command(const char *word)
{
    if (!word)
        complain("a command is needed");
    else if (word[0] == '-')
        complain("a command is needed before '%s'", word);
    else
        complain("unknown command '%s'", word);
    complain("try 'nettransform --help'");
    return OUTCOME_USAGE;
}

static outcome print_help(const char *topic)
{
    const command *c = topic ? find_command(topic) : NULL;
    if (topic && !c)
        return reject_command(topic);
    if (c)
        print_command_help(c);
    else
        print_overview(commands);
    return OUTCOME_DONE;
}

static outcome run_command_line(int argc, char **argv)
{
    if (argc < 2)
        return reject_command(NULL);

    const char *first = argv[1];
    if (strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0 || strcmp(first, "help") == 0)
        return print_help(argv[2]);
    if (strcmp(first, "--version") == 0) {
        print_line("nettransform %s", nt_version());
        return OUTCOME_DONE;
    }

    const command *c = find_command(first);
    return c ? dispatch(c, argv + 2, (size_t)argc - 2) : reject_command(first);
}

int main(int argc, char **argv)
{
    outcome result = run_command_line(argc, argv);
    if (result == OUTCOME_DONE)
        result = finish_output();
    return (int)result;
}
