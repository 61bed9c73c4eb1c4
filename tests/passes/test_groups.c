/* A backend that runs a MatMul only between quantized tensors, and no part of that alone. */
#include "base/error.h"
#include "tests/support/fixture.h"
#include "tests/support/random.h"

static test_backend backend;
static fixture *f;

static nt_status claim_quantized_products(test_backend *self, const nt_offer *offer)
{
    (void)self;
    nt_qdq_unit unit = { 0 };
    if (nt_offer_is_just(offer, "MatMul"))
        NT_TRY(nt_match_qdq_unit(offer, &unit));
    return unit.count > 0 ? nt_claim_group(offer, unit.members, unit.count, "int8 product") : NT_OK;
}

static void set_up(void)
{
    backend = (test_backend){ .refused_types = "DequantizeLinear,MatMul,QuantizeLinear,Neg",
                              .on_claim = claim_quantized_products };
}

static void tear_down(void)
{
    fixture_end(f);
}

/* The weight's DequantizeLinear is op 0, and is ready before all else. */
static void begin(void)
{
    f = fixture_begin_with(NT_FORMAT_ONNX, &backend);
    add_input(f, "x", "2,2,int8");
    add_weight(f, "w", tensor_of(f, "2,2,int8", (const int8_t[]){ 2, 0, 0, -4 }));
    add_weight(f, "half", tensor_of(f, "", FLOATS(0.5F)));
    add_weight(f, "zero", tensor_of(f, "int8", NULL));
    add_op(f, "real_w = DequantizeLinear(w, half)");
}

static void add_unit(const char *input, const char *output)
{
    add_op(f, "real_%s = DequantizeLinear(%s, half)", output, input);
    add_op(f, "product_%s = MatMul(real_%s, real_w)", output, output);
    add_op(f, "%s = QuantizeLinear(product_%s, half, zero)", output, output);
}

static nt_tensor **run(void)
{
    return RUN(f, tensor_of(f, "2,2,int8", (const int8_t[]){ 1, 2, 3, 4 }));
}

START_TEST(a_group_waits_for_its_last_input_and_reaches_compile_with_its_tag)
{
    begin();
    add_op(f, "a = Abs(x)");
    add_op(f, "b = Neg(a)");
    add_unit("b", "y");
    add_outputs(f, "y");
    transform(f);
    ck_assert_str_eq(cut_of(f), "test[1] 2 test[0,3,4,5]");
    save_and_load(f);
    assert_tensor(run()[0], "2,2,int8", ((const int8_t[]){ -1, 4, -3, 8 }));

    const nt_graph *graph = backend.graphs[1];
    ck_assert(backend.graphs[0]->n_groups == 0 && graph->n_groups == 1 && graph->groups[0]->n_nodes == 4);
    ck_assert_str_eq(graph->groups[0]->tag, "int8 product");
    ck_assert_str_eq(graph->nodes[graph->groups[0]->nodes[0]]->op, "MatMul");
    const nt_value *weight = graph->nodes[graph->groups[0]->nodes[3]]->inputs[0];
    ck_assert(weight->is_constant && weight->dtype == NT_INT8);
}

START_TEST(a_member_may_also_feed_the_host)
{
    begin();
    add_op(f, "other = Neg(real_w)");
    add_unit("x", "y");
    add_outputs(f, "y, other");
    transform(f);
    ck_assert_str_eq(cut_of(f), "test[0,2,3,4] 1");
    assert_tensor(run()[1], "2,2", FLOATS(-1, 0, 0, 2));
}

START_TEST(a_group_with_a_path_through_the_host_is_not_placed_at_all)
{
    begin();
    add_op(f, "other = Neg(real_w)");
    add_op(f, "levels = QuantizeLinear(other, half, zero)");
    add_unit("levels", "y");
    add_outputs(f, "y");
    transform(f);
    ck_assert_str_eq(cut_of(f), "0 1 2 3 4 5");
}

START_TEST(a_blocked_member_keeps_the_group_on_the_host)
{
    begin();
    add_unit("x", "y");
    add_outputs(f, "y");
    assert_ok(nt_blocklist_add_range(f->blocklist, _i, _i));
    transform(f);
    ck_assert_str_eq(cut_of(f), "0 1 2 3");
}

START_TEST(groups_that_share_an_op_share_a_partition)
{
    begin();
    add_unit("x", "a");
    add_op(f, "b = %s(a)", _i ? "Neg" : "Abs");
    add_unit("b", "y");
    add_outputs(f, "y");
    transform(f);
    ck_assert_str_eq(cut_of(f), _i ? "0 1 2 3 4 5 6 7" : "test[0,1,2,3,4,5,6,7]");
    assert_tensor(run()[0], "2,2,int8",
                  (_i ? (const int8_t[]){ -1, -8, -3, -16 } : (const int8_t[]){ 1, -8, 3, -16 }));
    if (!_i)
        ck_assert_uint_eq(backend.graphs[0]->n_groups, 2);
}

START_TEST(an_earlier_backend_keeps_what_it_takes)
{
    static test_backend first;
    first = (test_backend){ .name = "first", .refused_types = "DequantizeLinear,QuantizeLinear" };
    begin();
    assert_ok(test_backend_register(f->ctx, &first));
    add_unit("x", "y");
    add_outputs(f, "y");
    transform(f);
    ck_assert_str_eq(cut_of(f), "test[0,1,2,3]");
    set_option(f, "backends", "first,test");
    transform(f);
    ck_assert_str_eq(cut_of(f), "0 1 first[2] 3");
}

enum {
    RANDOM_OPS = 24
};

/* Each Sub asks for itself and the op that gives its first input. */
static nt_status claim_pairs(test_backend *self, const nt_offer *offer)
{
    (void)self;
    const nt_offer *members[2] = { offer };
    if (nt_offer_is_just(offer, "Sub"))
        NT_TRY(nt_offer_producer(offer, offer->graph->inputs[0], &members[1]));
    return members[1] ? nt_claim_group(offer, members, 2, "pair") : NT_OK;
}

START_TEST(random_groups_are_whole_and_keep_the_answers)
{
    static const char *const types[] = { "Add", "Sub", "Max" };
    backend = (test_backend){ .refused_types = "Sub,Max", .on_claim = claim_pairs };
    f = fixture_begin_with(NT_FORMAT_ONNX, &backend);
    add_input(f, "v0", "");
    uint64_t seed = (uint64_t)_i;
    float values[RANDOM_OPS + 1] = { 1 };
    size_t partners[RANDOM_OPS + 1] = { 0 };
    for (size_t i = 1; i <= RANDOM_OPS; i++) {
        size_t kind = random_below(&seed, 3);
        size_t a = random_below(&seed, i);
        size_t b = random_below(&seed, i);
        const float results[] = { values[a] + values[b], values[a] - values[b],
                                  values[a] > values[b] ? values[a] : values[b] };
        values[i] = results[kind];
        partners[i] = kind == 1 ? a : 0;
        add_op(f, "v%zu = %s(v%zu, v%zu)", i, types[kind], a, b);
        add_outputs(f, text_of(f, "v%zu", i));
    }
    transform(f);
    nt_tensor **outputs = RUN(f, tensor_of(f, "", values));
    for (size_t i = 1; i <= RANDOM_OPS; i++)
        assert_tensor(outputs[i - 1], "", &values[i]);
    for (size_t g = 0; g < backend.compiles; g++) {
        const nt_graph *graph = backend.graphs[g];
        for (size_t k = 0; k < graph->n_groups; k++) {
            const nt_group *pair = graph->groups[k];
            ck_assert_uint_eq(pair->n_nodes, 2);
            ck_assert_int_eq(graph->nodes[pair->nodes[1]]->source->net_pos + 1,
                             (int64_t)partners[graph->nodes[pair->nodes[0]]->source->net_pos + 1]);
        }
    }
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("groups", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_group_waits_for_its_last_input_and_reaches_compile_with_its_tag);
    tcase_add_test(tests, a_member_may_also_feed_the_host);
    tcase_add_test(tests, a_group_with_a_path_through_the_host_is_not_placed_at_all);
    tcase_add_loop_test(tests, a_blocked_member_keeps_the_group_on_the_host, 0, 4);
    tcase_add_loop_test(tests, groups_that_share_an_op_share_a_partition, 0, 2);
    tcase_add_test(tests, an_earlier_backend_keeps_what_it_takes);
    tcase_add_loop_test(tests, random_groups_are_whole_and_keep_the_answers, 0, 60);
    return suite;
}
