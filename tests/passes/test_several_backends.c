/* Cuts among three backends and the host, against an exact search for the fewest partitions. */
#include "tests/support/fixture.h"
#include "tests/support/random.h"

enum {
    N_BACKENDS = 3,
    HOST = N_BACKENDS,
    N_OPS = 40,
    N_GRAPHS = 60
};

/* Op i computes value i + 1 as the sum of two earlier ones; value 0 is the input. */
typedef struct graph {
    size_t operands[N_OPS][2];
    size_t place[N_OPS];
    bool is_refused[N_BACKENDS][N_OPS];
    test_backend backends[N_BACKENDS];
} graph;

static const char *const names[N_BACKENDS] = { "first", "second", "third" };

static void draw_graph(graph *g, uint64_t seed)
{
    *g = (graph){ 0 };
    size_t reach = 4 + random_below(&seed, N_OPS);
    for (size_t i = 0; i < N_OPS; i++) {
        for (size_t k = 0; k < 2; k++)
            g->operands[i][k] = i - random_below(&seed, i < reach ? i + 1 : reach);
        g->place[i] = random_below(&seed, N_BACKENDS + 1);
        for (size_t b = 0; b < N_BACKENDS; b++)
            g->is_refused[b][i] = b < g->place[i] || (b > g->place[i] && random_below(&seed, 2));
    }
}

static fixture *begin(graph *g)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    for (size_t b = 0; b < N_BACKENDS; b++) {
        g->backends[b] = (test_backend){ .name = names[b], .refused_positions = g->is_refused[b] };
        assert_ok(test_backend_register(f->ctx, &g->backends[b]));
    }
    return f;
}

static fixture *build(graph *g)
{
    fixture *f = begin(g);
    add_input(f, "v0", "1,int64");
    for (size_t i = 0; i < N_OPS; i++) {
        add_op(f, "v%zu = Add(v%zu, v%zu)", i + 1, g->operands[i][0], g->operands[i][1]);
        add_outputs(f, text_of(f, "v%zu", i + 1));
    }
    return f;
}

/* `known` has a bit for each value. Waiting never helps, so a place takes all that it can. */
static uint64_t after_turn_of(const graph *g, size_t place, uint64_t known)
{
    for (size_t i = 0; i < N_OPS; i++) {
        if (g->place[i] == place && (known >> g->operands[i][0] & 1) && (known >> g->operands[i][1] & 1))
            known |= UINT64_C(2) << i;
    }
    return known;
}

static bool can_finish(const graph *g, uint64_t known, size_t n_partitions)
{
    known = after_turn_of(g, HOST, known);
    if (known == (UINT64_C(2) << N_OPS) - 1)
        return true;
    for (size_t b = 0; n_partitions > 0 && b < N_BACKENDS; b++) {
        uint64_t after = after_turn_of(g, b, known);
        if (after != known && can_finish(g, after, n_partitions - 1))
            return true;
    }
    return false;
}

static void check_places(fixture *f, const graph *g)
{
    for (size_t i = 0; i < N_OPS; i++) {
        const nt_placement *placement = placement_of(f, (int64_t)i);
        ck_assert_int_eq(placement->place, g->place[i] == HOST ? NT_PLACE_HOST : NT_PLACE_PARTITION);
        if (g->place[i] != HOST)
            ck_assert_str_eq(nt_report_partition_at(f->report, placement->partition)->backend,
                             names[g->place[i]]);
    }
}

static void check_answers(fixture *f, const graph *g)
{
    int64_t values[N_OPS + 1] = { 3 };
    nt_tensor **outputs = RUN(f, tensor_of(f, "1,int64", values));
    for (size_t i = 0; i < N_OPS; i++) {
        values[i + 1] = values[g->operands[i][0]] + values[g->operands[i][1]];
        assert_tensor(outputs[i], "1,int64", &values[i + 1]);
    }
}

START_TEST(each_op_goes_to_its_first_taker_in_nearly_the_fewest_partitions)
{
    size_t ours = 0;
    size_t fewest = 0;
    for (uint64_t seed = 0; seed < N_GRAPHS; seed++) {
        graph g;
        draw_graph(&g, seed);
        fixture *f = build(&g);
        transform(f); /* which validates the order of the cut net */
        check_places(f, &g);
        check_answers(f, &g);
        size_t count = nt_report_partition_count(f->report);
        ck_assert(can_finish(&g, 1, count));
        ours += count;
        while (can_finish(&g, 1, count - 1))
            count--;
        fewest += count;
        fixture_end(f);
    }
    ck_assert_msg(ours * 100 <= fewest * 103, "%zu partitions, where %zu would do", ours, fewest);
}

START_TEST(a_backend_waits_if_another_will_give_it_more_to_do)
{
    graph g = { .is_refused = { { false, true, false } } };
    fixture *f = begin(&g);
    add_input(f, "x", "2");
    add_op(f, "a = Relu(x)");
    add_op(f, "b = Neg(x)");
    add_op(f, "c = Abs(b)");
    add_outputs(f, "a,c");
    transform(f);
    ck_assert_str_eq(cut_of(f), "second[1] first[0,2]");
    fixture_end(f);
}

START_TEST(a_partition_under_min_ops_joins_the_next_backend)
{
    graph g = { .is_refused = { { true, false, true } } };
    fixture *f = begin(&g);
    set_option(f, "min_ops", "2");
    add_input(f, "x", "2");
    add_op(f, "a = Relu(x)");
    add_op(f, "b = Neg(a)");
    add_op(f, "c = Abs(b)");
    add_outputs(f, "c");
    transform(f);
    ck_assert_str_eq(cut_of(f), "second[0,1,2]");
    fixture_end(f);
}

START_TEST(a_transform_survives_each_failed_allocation)
{
    graph g;
    draw_graph(&g, 1);
    fixture *f = build(&g);
    set_option(f, "min_ops", "2");
    nt_status status = NT_ERR_MEMORY;
    for (size_t calls = 1; status == NT_ERR_MEMORY; calls++) {
        f->memory.failing_call = f->memory.calls + calls;
        status = try_transform(f);
    }
    f->memory.failing_call = 0;
    assert_ok(status);
    check_answers(f, &g);
    fixture_end(f);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("several_backends", &tests);
    tcase_add_test(tests, each_op_goes_to_its_first_taker_in_nearly_the_fewest_partitions);
    tcase_add_test(tests, a_backend_waits_if_another_will_give_it_more_to_do);
    tcase_add_test(tests, a_partition_under_min_ops_joins_the_next_backend);
    tcase_add_test(tests, a_transform_survives_each_failed_allocation);
    return suite;
}
