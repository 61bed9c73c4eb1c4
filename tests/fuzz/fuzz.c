#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>

void fuzz_require(nt_status status)
{
    if (status == NT_OK)
        return;
    fprintf(stderr, "%s\n", nt_last_error());
    abort();
}

nt_context *fuzz_context(void)
{
    static const char *const options[][2] = { { "threads", "1" },        { "timeout", "200" },
                                              { "max_memory_mb", "32" }, { "max_function_ops", "2000" },
                                              { "max_fold_mb", "1" },    { "max_fold_gflop", "1" },
                                              { "validate_passes", "1" } };
    nt_context *ctx = NULL;
    fuzz_require(nt_context_create(NULL, &ctx));
    for (size_t i = 0; i < sizeof options / sizeof options[0]; i++)
        fuzz_require(nt_context_set_option(ctx, options[i][0], options[i][1]));
    return ctx;
}

nt_source fuzz_next_part(nt_source *rest)
{
    const char *start = rest->data;
    const char *end =
        rest->size > 0 ? memmem(start, rest->size, FUZZ_SEPARATOR, strlen(FUZZ_SEPARATOR)) : NULL;
    nt_source part = { .data = start, .size = end ? (size_t)(end - start) : rest->size };
    size_t taken = part.size + (end ? strlen(FUZZ_SEPARATOR) : 0);
    *rest = (nt_source){ .data = start + taken, .size = rest->size - taken };
    return part;
}

nt_net *fuzz_load(nt_workspace *ws, nt_source *rest)
{
    nt_source model = fuzz_next_part(rest);
    nt_source init = fuzz_next_part(rest);
    nt_net *net = NULL;
    return nt_net_load_from(ws, &model, init.size > 0 ? &init : NULL, NULL, &net) == NT_OK ? net : NULL;
}

void fuzz_each_line(nt_source text, void (*use)(void *user, const char *line), void *user)
{
    char *copy = strndup(text.data, text.size);
    for (char *rest = copy; rest;)
        use(user, strsep(&rest, "\n"));
    free(copy);
}
