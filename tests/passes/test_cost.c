/* Backends that state their costs. The host has its defaults: 100 GFLOP/s and 20 GB/s. */
#include <math.h>

#include "base/error.h"
#include "tests/support/fixture.h"
#include "tests/support/random.h"

static const nt_costs card = { .struct_size = sizeof(nt_costs),
                               .flops_per_second = 10e12,
                               .memory_bytes_per_second = 500e9,
                               .partition_seconds = 20e-6,
                               .op_seconds = 2e-6,
                               .transfer_seconds = 10e-6,
                               .transfer_bytes_per_second = 10e9 };

static test_backend backend;
static fixture *f;

static void set_up(void)
{
    backend = (test_backend){ .costs = card, .refused_types = "Pad" };
    f = fixture_begin_with(NT_FORMAT_ONNX, &backend);
}

static void tear_down(void)
{
    fixture_end(f);
}

static const char *cut(void)
{
    transform(f);
    return cut_of(f);
}

static void add_product(const char *output, const char *input, size_t rows, size_t columns)
{
    add_weight(f, text_of(f, "w_%s", output), tensor_of(f, text_of(f, "%zu,%zu", rows, columns), NULL));
    add_op(f, "%s = MatMul(%s, w_%s)", output, input, output);
}

/* From v0 to an output, each with 1 MiB of weights. */
static void add_layers(int count, const char *shape)
{
    add_input(f, "v0", shape);
    for (int i = 0; i < count; i++)
        add_product(text_of(f, "v%d", i + 1), text_of(f, "v%d", i), 512, 512);
    add_outputs(f, text_of(f, "v%d", count));
}

static void add_pads_and_a_conv(void)
{
    add_input(f, "v0", "1,64,224,224");
    add_weight(f, "pads", tensor_of(f, "8,int64", INT64S(0, 0, 1, 1, 0, 0, 1, 1)));
    add_weight(f, "w", tensor_of(f, "64,64,3,3", NULL));
    for (int i = 0; i < 14; i++) {
        add_op(f, "p%d = Pad(v%d, pads)", i, i);
        add_op(f, "v%d = Relu(p%d)", i + 1, i);
    }
    add_op(f, "y = Conv(v14, w)");
    add_outputs(f, "y");
}

START_TEST(only_the_conv_is_offloaded_from_among_refused_pads)
{
    add_pads_and_a_conv();
    set_option(f, "verify_only_single_subnet", "1");
    assert_contains(cut(), " 26 27 test[28]");
    ck_assert_uint_eq(nt_report_partition_count(f->report), 1);
    /* 13,075,456 bytes go each way at 10 GB/s, and through the op at 500 GB/s or at 20 GB/s. */
    ck_assert_str_eq(
        placement_of(f, 1)->reason,
        "it doesn't pay on test: its partition would take 2.71 ms (2.66 ms of that for transfers "
        "and the launch), and 1.31 ms on the host");
    assert_contains(placement_of(f, 27)->reason, "it saves too little on test");
    ck_assert_str_eq(nt_report_blocker_at(f->report, 0)->type, "Pad");
}

START_TEST(without_costs_all_that_is_supported_is_offloaded)
{
    add_pads_and_a_conv();
    if (_i == 0)
        set_option(f, "use_costs", "0");
    else
        backend.costs = (nt_costs){ .struct_size = sizeof(nt_costs), .memory_bytes = _i == 1 ? 0 : 1 << 30 };
    assert_contains(cut(), "24 test[25] 26 test[27,28]");
    ck_assert_uint_eq(nt_report_partition_count(f->report), 14);
}

START_TEST(a_faster_host_keeps_more)
{
    add_layers(2, "256,512");
    ck_assert_str_eq(cut(), "test[0,1]");
    set_option(f, "host_gflops", "5000");
    set_option(f, "host_gb_per_second", "200");
    ck_assert_str_eq(cut(), "0 1");
}

START_TEST(a_piece_that_loses_leaves_a_partition_that_pays)
{
    add_layers(1, "1024,512");
    add_input(f, "other", "1024,512");
    add_op(f, "z = Relu(other)");
    add_outputs(f, "z");
    ck_assert_str_eq(cut(), "1 test[0]");
    assert_contains(placement_of(f, 1)->reason, "with 1 of its 2 ops on the host");
}

START_TEST(ops_at_the_rim_stay_only_if_they_add_no_traffic)
{
    add_input(f, "x", "1024,4096");
    add_weight(f, "ids", tensor_of(f, "512,int64", NULL));
    add_weight(f, "repeats", tensor_of(f, "2,int64", INT64S(1, 8)));
    add_op(f, "few = Gather(x, ids) axis=1");
    add_op(f, "a = Relu(few)");
    add_product("b", "a", 512, 512);
    add_op(f, "c = Relu(b)");
    add_op(f, "y = Tile(c, repeats)");
    add_outputs(f, "y");
    ck_assert_str_eq(cut(), "0 test[1,2,3] 4");
}

START_TEST(a_size_with_no_bound_is_assumed)
{
    add_input(f, "x", "n,64");
    add_product("y", "x", 64, 512);
    add_op(f, "z = ReduceMax(y)");
    add_outputs(f, "z");
    ck_assert_str_eq(cut(), "0 1");
    assert_contains(placement_of(f, 0)->reason, "if each size with no bound is 32");
    set_option(f, "assumed_size", "4096");
    ck_assert_str_eq(cut(), "test[0,1]");
    assert_ok(nt_shape_hints_bound(f->hints, "n", 2));
    ck_assert_str_eq(cut(), "0 1");
    ck_assert_ptr_null(strstr(placement_of(f, 0)->reason, "no bound"));
}

START_TEST(what_does_not_pay_goes_to_the_next_backend)
{
    static test_backend near = { .name = "near", .costs = { .flops_per_second = 1e12 } };
    assert_ok(test_backend_register(f->ctx, &near));
    add_input(f, "x", "2");
    add_op(f, "y = Neg(x)");
    add_outputs(f, "y");
    ck_assert_str_eq(cut(), "near[0]");
    assert_tensor(RUN(f, tensor_of(f, "2", FLOATS(1, -2)))[0], "2", FLOATS(-1, 2));
    near.costs.op_seconds = 1;
    ck_assert_str_eq(cut(), "0");
    assert_contains(placement_of(f, 0)->reason, "doesn't pay on near");
}

static nt_status take_all(test_backend *self, const nt_offer *offer)
{
    (void)self, (void)offer;
    return NT_OK;
}

START_TEST(an_op_that_the_host_cannot_run_stays)
{
    backend.on_offer = take_all;
    add_input(f, "x", "2");
    add_op(f, "y = acme::Magic(x)");
    add_op(f, "z = Neg(x)");
    add_outputs(f, "y,z");
    ck_assert_str_eq(cut(), "1 test[0]");
}

static nt_status claim_tile_with_its_producer(test_backend *self, const nt_offer *offer)
{
    (void)self;
    const nt_offer *members[2] = { NULL, offer };
    if (strcmp(offer->source->type, "Tile") != 0)
        return NT_OK;
    NT_TRY(nt_offer_producer(offer, offer->graph->inputs[0], &members[0]));
    return nt_claim_group(offer, members, 2, "tiled product");
}

START_TEST(a_group_stays_or_goes_whole)
{
    static test_backend grouping = { .name = "grouping", .on_claim = claim_tile_with_its_producer };
    grouping.costs = card;
    assert_ok(test_backend_register(f->ctx, &grouping));
    add_input(f, "x", "1024,512");
    add_weight(f, "repeats", tensor_of(f, "2,int64", INT64S(1, _i ? 200 : 4)));
    add_product("a", "x", 512, 512);
    add_op(f, "y = Tile(a, repeats)");
    add_outputs(f, "y");
    set_option(f, "backends", "test");
    ck_assert_str_eq(cut(), "test[0] 1");
    set_option(f, "backends", "grouping");
    ck_assert_str_eq(cut(), _i ? "0 1" : "grouping[0,1]");
}

/* Random chains of products, against every way to place them. */

enum {
    CHAIN = 7,
    ROWS = 64
};

static double chain_seconds(const size_t *widths, unsigned offloaded, const nt_costs *c)
{
    double total = 0;
    for (unsigned i = 0; i <= CHAIN; i++) {
        bool is_on = (offloaded >> i) & 1;
        bool was_on = ((offloaded << 1) >> i) & 1;
        double in = (double)widths[i];
        if (is_on != was_on)
            total += c->transfer_seconds + 4 * ROWS * in / c->transfer_bytes_per_second;
        if (i == CHAIN)
            break;
        double out = (double)widths[i + 1];
        double flops = 2 * ROWS * in * out;
        double bytes = 4 * (ROWS * (in + out) + in * out);
        if (is_on)
            total += (was_on ? 0 : c->partition_seconds) + c->op_seconds +
                     fmax(flops / c->flops_per_second, bytes / c->memory_bytes_per_second);
        else
            total += fmax(flops / 100e9, bytes / 20e9);
    }
    return total;
}

START_TEST(a_chain_is_placed_as_well_as_it_can_be)
{
    uint64_t seed = (uint64_t)_i;
    size_t widths[CHAIN + 1];
    for (size_t i = 0; i <= CHAIN; i++)
        widths[i] = (size_t)2 << random_below(&seed, 9);
    backend.costs.op_seconds = 1e-6 * (double)random_below(&seed, 40);
    backend.costs.transfer_seconds = 1e-6 * (double)random_below(&seed, 5);
    backend.costs.partition_seconds = 1e-6 * (double)random_below(&seed, 40);
    add_input(f, "v0", text_of(f, "%d,%zu", ROWS, widths[0]));
    for (int i = 0; i < CHAIN; i++)
        add_product(text_of(f, "v%d", i + 1), text_of(f, "v%d", i), widths[i], widths[i + 1]);
    add_outputs(f, text_of(f, "v%d", CHAIN));
    transform(f);

    unsigned chosen = 0;
    for (int i = 0; i < CHAIN; i++)
        chosen |= placement_of(f, i)->place == NT_PLACE_PARTITION ? 1U << i : 0;
    double least = INFINITY;
    for (unsigned rival = 0; rival < 1U << CHAIN; rival++)
        least = fmin(least, chain_seconds(widths, rival, &backend.costs));
    ck_assert_double_eq_tol(chain_seconds(widths, chosen, &backend.costs), least, 1e-10);
}

/* Memory */

START_TEST(as_many_neighbouring_layers_stay_as_fit)
{
    add_layers(6, "128,512"); /* a call holds its input and two results, of 256 KiB each */
    backend.costs.memory_bytes = (6 << 20) + (768 << 10);
    ck_assert_str_eq(cut(), "test[0,1,2,3,4,5]");
    backend.costs.memory_bytes--;
    ck_assert_str_eq(cut(), "test[0,1,2,3,4] 5");
    assert_contains(placement_of(f, 5)->reason,
                    "it doesn't fit on test, which has 7.078 MB: with it, weights "
                    "would take 6.291 MB and activations 0.7864 MB");
    backend.costs.memory_bytes = 3 << 20;
    ck_assert_str_eq(cut(), "test[0,1] 2 3 4 5");
    backend.costs.memory_bytes = 1;
    ck_assert_str_eq(cut(), "0 1 2 3 4 5");
}

START_TEST(layers_of_unlike_shapes_do_not_scatter)
{
    static const size_t widths[] = { 256, 256, 1024 };
    add_input(f, "v0", "256,256");
    for (int i = 0; i < 12; i++)
        add_product(text_of(f, "v%d", i + 1), text_of(f, "v%d", i), widths[i % 3], widths[(i + 1) % 3]);
    add_outputs(f, "v12");
    backend.costs.memory_bytes = 6 << 20; /* two blocks of 2.25 MiB, and 1.5 MiB of activations */
    ck_assert_str_eq(cut(), "test[0,1,2,3,4,5] 6 7 8 9 10 11");
}

START_TEST(what_does_not_fit_fills_the_next_card)
{
    static test_backend second = { .name = "second" };
    backend.costs.memory_bytes = 3 << 20;
    second.costs = backend.costs;
    assert_ok(test_backend_register(f->ctx, &second));
    add_layers(5, "128,512");
    ck_assert_str_eq(cut(), "test[0,1] second[2,3] 4");
}

START_TEST(a_table_makes_way_for_layers_that_gain_more)
{
    backend.costs = (nt_costs){ .memory_bytes = 5 << 20 };
    add_input(f, "ids", "128,int64");
    add_weight(f, "table", tensor_of(f, "2048,512", NULL));
    add_op(f, "a = Gather(table, ids)");
    add_product("b", "a", 512, 512);
    add_product("y", "b", 512, 512);
    add_outputs(f, "y");
    ck_assert_str_eq(cut(), "0 test[1,2]");
}

START_TEST(a_shared_weight_counts_once)
{
    backend.costs.memory_bytes = 2 << 20;
    add_layers(1, "128,512");
    add_op(f, "a = MatMul(v1, w_v1)");
    add_op(f, "y = MatMul(a, w_v1)");
    add_outputs(f, "y");
    ck_assert_str_eq(cut(), "test[0,1,2]");
}

START_TEST(ops_with_too_large_activations_leave)
{
    backend.costs = (nt_costs){ .memory_bytes = 1 << 20 };
    add_input(f, "x", "1024,1024");
    add_op(f, "a = Relu(x)");
    add_product("b", "a", 1024, 16);
    add_product("c", "b", 16, 16);
    add_product("y", "c", 16, 16);
    add_outputs(f, "y");
    ck_assert_str_eq(cut(), "0 1 test[2,3]");
}

START_TEST(a_partition_keeps_as_many_inputs_as_fit)
{
    backend.costs = (nt_costs){ .memory_bytes = 6 << 20 };
    add_input(f, "s0", "512,512");
    for (int i = 0; i < 6; i++) {
        add_input(f, text_of(f, "x%d", i), "512,512");
        add_op(f, "s%d = Add(s%d, x%d)", i + 1, i, i);
    }
    add_outputs(f, "s6");
    ck_assert_str_eq(cut(), "test[0,1,2] 3 4 5");
}

/* Bodies, failures and the query */

#define ROW "type { tensor_type { elem_type: 1 shape { dim { dim_value: 1000 } } } }"
#define BRANCH(name, type)                                                                                   \
    "attribute { name: '" name "' type: GRAPH g { name: 'b' output { name: '" type "' " ROW " }"             \
    "node { output: '" type "' op_type: '" type "' input: 'x' } } }"

/* clang-format off */
static const char branching_model[] =
    "ir_version: 10 opset_import { version: 21 } graph { name: 'g'"
    "input { name: 'x' " ROW " } input { name: 'c' type { tensor_type { elem_type: 9 shape { } } } }"
    "output { name: 'y' " ROW " } node { output: 'y' op_type: 'If' input: 'c'"
    BRANCH("then_branch", "Neg") BRANCH("else_branch", "Abs") "} }";
/* clang-format on */

static const nt_source branching = { .data = branching_model, .size = sizeof branching_model - 1 };

START_TEST(the_bodies_of_an_op_on_the_host_are_weighed_too)
{
    nt_net_release(f->net);
    assert_ok(nt_net_load_from(f->ws, &branching, NULL, NULL, &f->net));
    backend.refused_types = _i % 2 ? "If" : NULL;
    if (_i >= 2)
        backend.costs = (nt_costs){ .memory_bytes = 7999 };
    transform(f);
    ck_assert_uint_eq(nt_report_partition_count(f->report), 0);
    assert_contains(placement_of(f, 1)->reason, _i >= 2 ? "doesn't fit" : "doesn't pay");
    assert_contains(placement_of(f, 2)->reason, _i >= 2 ? "doesn't fit" : "doesn't pay");
}

static nt_status transform_with(const nt_allocator *allocator, void *user)
{
    (void)user;
    nt_context *ctx = NULL;
    nt_workspace *ws = NULL;
    nt_net *net = NULL;
    nt_costs costs = { .struct_size = sizeof costs };
    nt_status status = nt_context_create(
        &(nt_context_config){ .struct_size = sizeof(nt_context_config), .allocator = allocator }, &ctx);
    if (status == NT_OK)
        status = test_backend_register(ctx, &backend);
    if (status == NT_OK)
        status = nt_backend_costs(ctx, "test", &costs);
    if (status == NT_OK)
        status = nt_workspace_create(ctx, &ws);
    if (status == NT_OK)
        status = nt_net_load_from(ws, &branching, NULL, NULL, &net);
    if (status == NT_OK)
        status = nt_transform(ws, net, NULL, NULL);
    nt_net_release(net);
    nt_workspace_release(ws);
    nt_context_release(ctx);
    return status;
}

START_TEST(any_allocation_may_fail)
{
    if (_i)
        backend.costs = (nt_costs){ .memory_bytes = 7999 };
    fail_each_allocation(transform_with, NULL);
}

START_TEST(a_senseless_figure_is_named)
{
    add_layers(1, "2,512");
    backend.costs.op_seconds = (const double[]){ -1, NAN, INFINITY }[_i];
    assert_fails(try_transform(f), NT_ERR_BACKEND, "`op_seconds`");
}

START_TEST(stated_costs_can_be_read)
{
    nt_costs costs = { 0 };
    assert_fails(nt_backend_costs(f->ctx, "test", &costs), NT_ERR_ARGUMENT, "struct_size");
    costs.struct_size = sizeof costs;
    assert_fails(nt_backend_costs(f->ctx, "nobody", &costs), NT_ERR_NOT_FOUND, "nobody");
    assert_ok(nt_backend_costs(f->ctx, "test", &costs));
    ck_assert_double_eq(costs.transfer_bytes_per_second, 10e9);
    assert_ok(nt_backend_costs(f->ctx, "cpu", &costs));
    ck_assert_double_eq(costs.transfer_bytes_per_second, 0);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("cost", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, only_the_conv_is_offloaded_from_among_refused_pads);
    tcase_add_loop_test(tests, without_costs_all_that_is_supported_is_offloaded, 0, 3);
    tcase_add_test(tests, a_faster_host_keeps_more);
    tcase_add_test(tests, a_piece_that_loses_leaves_a_partition_that_pays);
    tcase_add_test(tests, ops_at_the_rim_stay_only_if_they_add_no_traffic);
    tcase_add_test(tests, a_size_with_no_bound_is_assumed);
    tcase_add_test(tests, what_does_not_pay_goes_to_the_next_backend);
    tcase_add_test(tests, an_op_that_the_host_cannot_run_stays);
    tcase_add_loop_test(tests, a_group_stays_or_goes_whole, 0, 2);
    tcase_add_loop_test(tests, a_chain_is_placed_as_well_as_it_can_be, 0, 60);
    tcase_add_test(tests, as_many_neighbouring_layers_stay_as_fit);
    tcase_add_test(tests, layers_of_unlike_shapes_do_not_scatter);
    tcase_add_test(tests, what_does_not_fit_fills_the_next_card);
    tcase_add_test(tests, a_table_makes_way_for_layers_that_gain_more);
    tcase_add_test(tests, a_shared_weight_counts_once);
    tcase_add_test(tests, ops_with_too_large_activations_leave);
    tcase_add_test(tests, a_partition_keeps_as_many_inputs_as_fit);
    tcase_add_loop_test(tests, the_bodies_of_an_op_on_the_host_are_weighed_too, 0, 4);
    tcase_add_loop_test(tests, any_allocation_may_fail, 0, 2);
    tcase_add_loop_test(tests, a_senseless_figure_is_named, 0, 3);
    tcase_add_test(tests, stated_costs_can_be_read);
    return suite;
}
