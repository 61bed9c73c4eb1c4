/* Random graphs with random refusals, checked against a model of the graph that shares nothing with the
 * library. The values are small integers, so every answer is exact. */
#include <math.h>

#include "base/name_map.h"
#include "tests/support/fixture.h"
#include "tests/support/random.h"

enum {
    SEEDS = 150,
    N_INPUTS = 2,
    N_SOURCES = 4, /* the inputs, then weights */
    MAX_OPS = 40,
    MAX_VALUES = N_SOURCES + MAX_OPS,
    WIDTH = 3,
    ELEMENTS = 2 * WIDTH,
    ON_HOST = -1
};

typedef enum op_kind {
    NEGATE,
    ABSOLUTE,
    RECTIFY,
    ADD,
    SUBTRACT,
    N_KINDS
} op_kind;

/* Value N_SOURCES + i is the result of op i. A constant is one row, and the others are two. */
typedef struct value {
    op_kind kind;
    size_t operands[2]; /* the same twice for a unary op */
    size_t name;        /* a Caffe2 op may take over that of an earlier value */
    bool is_constant;
    bool is_read;
    bool is_overwritten;
    bool is_output;
    float elements[ELEMENTS];
} value;

typedef struct graph {
    nt_format format;
    bool has_dead_ops;
    value values[MAX_VALUES];
    size_t n_values;
    bool is_refused[MAX_OPS];
} graph;

/* Half the time a recent one, which makes long paths. */
static size_t pick_visible(const graph *g, uint64_t *seed)
{
    size_t reach = random_below(seed, 2) ? N_SOURCES : g->n_values;
    for (;;) {
        size_t index = g->n_values - 1 - random_below(seed, reach);
        if (!g->values[index].is_overwritten)
            return index;
    }
}

static float compute(op_kind kind, float a, float b)
{
    const float results[N_KINDS] = {
        [NEGATE] = -a, [ABSOLUTE] = fabsf(a), [RECTIFY] = fmaxf(a, 0), [ADD] = a + b, [SUBTRACT] = a - b
    };
    return results[kind];
}

static void draw_op(graph *g, uint64_t *seed)
{
    value *result = &g->values[g->n_values];
    result->kind = random_below(seed, 2) ? ADD : (op_kind)random_below(seed, N_KINDS);
    result->operands[0] = pick_visible(g, seed);
    result->operands[1] = result->kind >= ADD ? pick_visible(g, seed) : result->operands[0];
    value *a = &g->values[result->operands[0]];
    value *b = &g->values[result->operands[1]];
    a->is_read = b->is_read = true;
    result->is_constant = a->is_constant && b->is_constant;
    for (size_t i = 0; i < ELEMENTS; i++)
        result->elements[i] = compute(result->kind, a->elements[i], b->elements[i]);

    result->name = g->n_values;
    value *victim = &g->values[pick_visible(g, seed)];
    if (g->format == NT_FORMAT_CAFFE2 && random_below(seed, 2) && (victim->is_read || g->has_dead_ops)) {
        victim->is_overwritten = true;
        result->name = victim->name;
    }
    g->n_values++;
}

static graph draw_graph(nt_format format, bool has_dead_ops, uint64_t seed)
{
    graph g = { .format = format, .has_dead_ops = has_dead_ops, .n_values = N_SOURCES };
    for (size_t v = 0; v < N_SOURCES; v++) {
        value *source = &g.values[v];
        *source = (value){ .name = v, .is_constant = v >= N_INPUTS };
        for (size_t i = 0; i < ELEMENTS; i++) {
            bool repeats_row = source->is_constant && i >= WIDTH;
            source->elements[i] =
                repeats_row ? source->elements[i - WIDTH] : (float)random_below(&seed, 41) - 20;
        }
    }
    size_t n_ops = 1 + random_below(&seed, MAX_OPS);
    size_t refused_in_ten = random_below(&seed, 8);
    for (size_t i = 0; i < n_ops; i++) {
        draw_op(&g, &seed);
        g.is_refused[i] = random_below(&seed, 10) < refused_in_ten;
    }
    for (size_t v = N_SOURCES; v < g.n_values; v++) {
        value *result = &g.values[v];
        bool must_be = v == g.n_values - 1 || (!result->is_read && !has_dead_ops);
        result->is_output = !result->is_overwritten && (must_be || random_below(&seed, 6) == 0);
    }
    return g;
}

static const char *name_of(fixture *f, const graph *g, size_t v)
{
    return text_of(f, "v%zu", g->values[v].name);
}

static void build_op(fixture *f, const graph *g, size_t v)
{
    const char *types[N_KINDS] = { g->format == NT_FORMAT_ONNX ? "Neg" : "Negative", "Abs", "Relu", "Add",
                                   "Sub" };
    const value *result = &g->values[v];
    const char *operands[] = { name_of(f, g, result->operands[0]), name_of(f, g, result->operands[1]) };
    add_op(f, "%s = %s(%s)", name_of(f, g, v), types[result->kind],
           joined(f, operands, result->kind >= ADD ? 2 : 1));
}

static fixture *build_and_transform(const graph *g, test_backend *backend)
{
    fixture *f = fixture_begin_with(g->format, backend);
    for (size_t v = 0; v < g->n_values; v++) {
        if (v < N_INPUTS)
            add_input(f, name_of(f, g, v), "n,3");
        else if (v < N_SOURCES)
            add_weight(f, name_of(f, g, v), tensor_of(f, "3", g->values[v].elements));
        else
            build_op(f, g, v);
        if (g->values[v].is_output)
            add_outputs(f, name_of(f, g, v));
    }
    transform(f);
    return f;
}

static bool is_supported(const graph *g, size_t v)
{
    return v >= N_SOURCES && !g->values[v].is_constant && !g->is_refused[v - N_SOURCES];
}

/* The most separate runs of supported ops on any path: no cut can have fewer partitions. */
static size_t fewest_partitions(const graph *g)
{
    size_t runs[MAX_VALUES] = { 0 };
    size_t most = 0;
    for (size_t v = N_SOURCES; v < g->n_values; v++) {
        for (size_t i = 0; i < 2; i++) {
            size_t operand = g->values[v].operands[i];
            size_t count = runs[operand] + (is_supported(g, v) && !is_supported(g, operand));
            runs[v] = count > runs[v] ? count : runs[v];
        }
        most = runs[v] > most ? runs[v] : most;
    }
    return most;
}

static void define(nt_name_map *defined, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        assert_ok(nt_name_map_put(defined, names[i], names[i]));
}

static void expect_defined(const nt_name_map *defined, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!nt_name_map_get(defined, names[i]))
            ck_abort_msg("'%s' is read before it is defined", names[i]);
    }
}

static void check_order(fixture *f, const graph *g)
{
    nt_name_map outside = { .arena = &f->kept };
    for (size_t v = 0; v < N_SOURCES; v++)
        define(&outside, (const char *[]){ name_of(f, g, v) }, 1);
    size_t n_ops = 0;
    for (size_t i = 0; i < nt_net_op_count(f->net); i++) {
        const nt_net_op *op = nt_net_op_at(f->net, i);
        expect_defined(&outside, op->inputs, op->n_inputs);
        define(&outside, op->outputs, op->n_outputs);
        nt_name_map inside = { .arena = &f->kept };
        define(&inside, op->inputs, op->n_inputs);
        for (size_t j = 0; j < op->n_body; j++) {
            expect_defined(&inside, op->body[j]->inputs, op->body[j]->n_inputs);
            define(&inside, op->body[j]->outputs, op->body[j]->n_outputs);
        }
        if (op->backend)
            expect_defined(&inside, op->outputs, op->n_outputs);
        n_ops += op->backend ? op->n_body : 1;
    }
    ck_assert_uint_eq(n_ops, g->n_values - N_SOURCES);
}

/* Where each value is made: the index of its Onnxifi op in the net, or ON_HOST. */
static void find_places(fixture *f, const graph *g, int *places)
{
    for (size_t v = 0; v < MAX_VALUES; v++)
        places[v] = ON_HOST;
    bool is_past_a_partition = false;
    for (size_t i = 0; i < nt_net_op_count(f->net); i++) {
        const nt_net_op *op = nt_net_op_at(f->net, i);
        for (size_t j = 0; j < op->n_body; j++)
            places[N_SOURCES + op->body[j]->net_pos] = (int)i;
        if (op->backend)
            is_past_a_partition = true;
        else if (g->values[N_SOURCES + op->net_pos].is_constant)
            ck_assert_msg(!is_past_a_partition, "a folded op follows a partition");
    }
}

static void check_placements(fixture *f, const graph *g, const int *places)
{
    for (size_t v = N_SOURCES; v < g->n_values; v++) {
        nt_place place = placement_of(f, (int64_t)(v - N_SOURCES))->place;
        bool is_offloaded = places[v] != ON_HOST;
        ck_assert(is_offloaded == is_supported(g, v) || (g->has_dead_ops && !is_offloaded));
        ck_assert_int_eq(place == NT_PLACE_PARTITION, is_offloaded);
        ck_assert_int_eq(place == NT_PLACE_FOLDED, g->values[v].is_constant);
    }
}

static bool is_needed_outside(const graph *g, const int *places, size_t v)
{
    for (size_t reader = v + 1; reader < g->n_values; reader++) {
        const size_t *operands = g->values[reader].operands;
        if (places[reader] != places[v] && (operands[0] == v || operands[1] == v))
            return true;
    }
    return g->values[v].is_output;
}

static void check_exports(const nt_net_op *op, const graph *g, const int *places)
{
    for (size_t j = 0; j < op->n_body; j++) {
        size_t exports = 0;
        for (size_t i = 0; i < op->n_outputs; i++)
            exports += strcmp(op->outputs[i], op->body[j]->outputs[0]) == 0;
        ck_assert_uint_eq(exports, is_needed_outside(g, places, N_SOURCES + (size_t)op->body[j]->net_pos));
    }
}

static void check_cut(fixture *f, const graph *g)
{
    int places[MAX_VALUES];
    check_order(f, g);
    find_places(f, g, places);
    check_placements(f, g, places);
    for (size_t i = 0; i < nt_net_op_count(f->net); i++)
        check_exports(nt_net_op_at(f->net, i), g, places);
    if (g->has_dead_ops)
        ck_assert_uint_le(nt_report_partition_count(f->report), fewest_partitions(g));
    else
        ck_assert_uint_eq(nt_report_partition_count(f->report), fewest_partitions(g));
}

static void check_answers(fixture *f, const graph *g)
{
    ck_assert_uint_eq(nt_predictor_input_count(predictor_of(f)), N_INPUTS);
    nt_tensor **outputs =
        RUN(f, tensor_of(f, "2,3", g->values[0].elements), tensor_of(f, "2,3", g->values[1].elements));
    size_t index = 0;
    for (size_t v = N_SOURCES; v < g->n_values; v++) {
        if (!g->values[v].is_output)
            continue;
        ck_assert_str_eq(nt_predictor_output_at(f->predictor, index)->name, name_of(f, g, v));
        assert_tensor(outputs[index++], g->values[v].is_constant ? "3" : "2,3", g->values[v].elements);
    }
    ck_assert_uint_eq(nt_predictor_output_count(f->predictor), index);
}

static void check_graph(graph g)
{
    test_backend backend = { .refused_positions = g.is_refused };
    fixture *f = build_and_transform(&g, &backend);
    check_cut(f, &g);
    check_answers(f, &g);
    if (g.has_dead_ops) /* a partition that no output depends on is not run */
        ck_assert_uint_le(backend.runs, nt_report_partition_count(f->report));
    else
        ck_assert_uint_eq(backend.runs, nt_report_partition_count(f->report));

    fixture *twin = build_and_transform(&g, &backend);
    ck_assert(same_bytes(saved_bytes(f), saved_bytes(twin)));
    fixture_end(twin);

    const char *cut = cut_of(f);
    save_and_load(f);
    ck_assert_str_eq(cut_of(f), cut);
    check_answers(f, &g);

    transform(f);
    check_cut(f, &g);
    check_answers(f, &g);
    fixture_end(f);
}

START_TEST(a_cut_is_acyclic_minimal_and_repeatable_and_keeps_the_answers)
{
    check_graph(draw_graph(format_at(_i % 2), false, (uint64_t)_i));
}

START_TEST(ops_that_nothing_reads_do_no_harm)
{
    check_graph(draw_graph(format_at(_i % 2), true, (uint64_t)_i));
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("random_cuts", &tests);
    tcase_add_loop_test(tests, a_cut_is_acyclic_minimal_and_repeatable_and_keeps_the_answers, 0, 2 * SEEDS);
    tcase_add_loop_test(tests, ops_that_nothing_reads_do_no_harm, 0, SEEDS);
    return suite;
}
