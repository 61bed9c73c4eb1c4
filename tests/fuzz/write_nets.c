/* Writes a small net for each case of check-backend into a folder, as files for make_seeds.py to join. */
#include <stdio.h>

#include "tests/fuzz/fuzz.h"
#include "tests/support/random_graph.h"

/* A Caffe2 net has an init net beside it. */
static void save(random_graph *g, const char *stem, const char *suffix)
{
    const char *path = nt_arena_printf(&g->arena, "%s.%s", stem, suffix);
    bool has_init = nt_net_format(g->net) == NT_FORMAT_CAFFE2;
    fuzz_require(nt_net_save(g->ws, g->net, path,
                             has_init ? nt_arena_printf(&g->arena, "%s.init.%s", stem, suffix) : NULL));
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: write_nets FOLDER\n", stderr);
        return 2;
    }
    nt_context *ctx = fuzz_context();
    for (size_t i = 0; nt_case_at(i); i++) {
        random_graph g;
        fuzz_require(random_graph_make(ctx, nt_case_at(i), 2, i, &g));
        const char *stem = nt_arena_printf(&g.arena, "%s/%zu", argv[1], i);
        FILE *hints = fopen(nt_arena_printf(&g.arena, "%s.hints", stem), "w");
        if (!hints || fputs(g.hint_lines, hints) < 0 || fclose(hints) != 0) {
            perror(stem);
            return 1;
        }
        if (i % 8 == 0)
            fuzz_require(nt_transform(g.ws, g.net, g.hints, NULL));
        save(&g, stem, "pb");
        save(&g, stem, "pbtxt");
        random_graph_release(&g);
    }
    nt_context_release(ctx);
    return 0;
}
