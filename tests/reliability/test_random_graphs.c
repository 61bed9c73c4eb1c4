/* Random nets over the whole op set, cut at random and run on cpu, give what the reference kernels do. */
#include <stdlib.h>

#include "base/error.h"
#include "tests/support/fixture.h"
#include "tests/support/random.h"
#include "tests/support/random_graph.h"

enum {
    MAX_OPS = MAX_RANDOM_CASES * NT_FORM_MAX_ITEMS,
    ROUNDS = 4 /* in each, every case is featured in one net. NETTRANSFORM_ROUNDS gives a longer run */
};

static const char *pick(random_graph *g, const char *const *choices, size_t count)
{
    return choices[random_below(&g->random, count)];
}

#define PICK(g, ...)                                                                                         \
    pick((g), (const char *[]){ __VA_ARGS__ }, sizeof((const char *[]){ __VA_ARGS__ }) / sizeof(char *))

static nt_status choose_options(random_graph *g)
{
    NT_TRY(nt_context_set_option(g->ctx, "backends", PICK(g, "cpu", "cpu", "test,cpu", "test")));
    NT_TRY(nt_context_set_option(g->ctx, "min_ops", PICK(g, "1", "1", "2", "3")));
    NT_TRY(nt_context_set_option(g->ctx, "threads", PICK(g, "1", "2", "3")));
    NT_TRY(nt_context_set_option(g->ctx, "use_costs", PICK(g, "0", "1")));
    NT_TRY(nt_context_set_option(g->ctx, "plan_cache_size", PICK(g, "1", "64")));
    return nt_context_set_option(g->ctx, "cpu.isa", PICK(g, "auto", "auto", "baseline"));
}

static nt_status cut_at_random(fixture *f, random_graph *g, bool *refused)
{
    nt_blocklist *blocklist = NULL;
    NT_TRY(nt_blocklist_create(f->ctx, &blocklist));
    for (size_t i = 0; i < nt_net_op_count(g->net); i++) {
        refused[i] = random_below(&g->random, 2) == 0;
        if (random_below(&g->random, 8) == 0)
            assert_ok(nt_blocklist_add_range(blocklist, (int64_t)i, (int64_t)i));
    }
    nt_status status = nt_transform(g->ws, g->net, g->hints, blocklist);
    nt_blocklist_release(blocklist);
    return status;
}

static nt_status try_graph(fixture *f, random_graph *g, bool *refused)
{
    NT_TRY(choose_options(g));
    NT_TRY(cut_at_random(f, g, refused));
    return random_graph_check(g);
}

START_TEST(a_cut_net_equals_the_reference)
{
    bool refused[MAX_OPS] = { false };
    test_backend backend = { .refused_positions = refused };
    fixture *f = fixture_begin_with(NT_FORMAT_ONNX, &backend);
    size_t n_links = 0;
    size_t n_cases = count_cases();
    for (size_t i = 0; i < n_cases; i++) {
        random_graph g;
        nt_status status =
            random_graph_make(f->ctx, nt_case_at(i), MAX_RANDOM_CASES, (size_t)_i * n_cases + i, &g);
        if (status == NT_OK)
            status = try_graph(f, &g, refused);
        ck_assert_msg(status == NT_OK, "case %zu,%s %s", i, g.story, nt_last_error());
        n_links += g.n_links;
        random_graph_release(&g);
    }
    ck_assert_msg(n_links > n_cases, "the ops hardly read each other's results: %zu links", n_links);
    ck_assert_uint_gt(backend.runs, 0);
    fixture_end(f);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests;
    Suite *suite = suite_with_case("random graphs", &tests);
    const char *rounds = getenv("NETTRANSFORM_ROUNDS");
    tcase_add_loop_test(tests, a_cut_net_equals_the_reference, 0,
                        rounds ? (int)strtol(rounds, NULL, 10) : ROUNDS);
    return suite;
}
