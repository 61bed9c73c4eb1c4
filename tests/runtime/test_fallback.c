/* Backends that accept ops, and then fail to compile or prepare them. */
#include "base/error.h"
#include "tests/runtime/faulty.h"
#include "tests/support/random.h"

START_TEST(a_sound_backend_is_opened_and_compiles_once)
{
    cut_chain("a", 5);
    ck_assert_uint_eq(first_flaws.opens, 0);
    check_chain(5);
    ck_assert_str_eq(final_cut(), "a[0-4]");
    ck_assert(first_flaws.attempts == 1 && first.prepares == 1);
    ck_assert(nt_report_warning_count(f->report) == 0 && !*logged);
    assert_ok(create());
    ck_assert_uint_eq(first_flaws.opens, 1);
}

START_TEST(one_bad_op_in_a_hundred_moves_to_the_next_backend)
{
    first_flaws.is_culprit[57] = true;
    build_chain(format_at(_i % 2), "a,b", "2", 100);
    transform(f);
    if (_i >= 2)
        save_and_load(f);
    check_chain(100);
    ck_assert_str_eq(final_cut(), "a[0-56] b[57-57] a[58-99]");
    ck_assert_str_eq(placement_of(f, 57)->reason, "it doesn't compile: backend 'a': internal compiler error");
    ck_assert_uint_eq(nt_report_warning_count(f->report), 1);
    ck_assert_str_eq(logged, text_of(f, "%s\n", nt_report_warning_at(f->report, 0)));
    assert_contains(logged, "op 57 (Add) doesn't compile");
    ck_assert_uint_le(first_flaws.attempts, 25);
    ck_assert_uint_eq(nt_net_op_count(f->net), 1);
}

START_TEST(an_op_that_no_backend_compiles_goes_to_the_host_with_both_reasons)
{
    first_flaws.is_culprit[2] = second_flaws.is_culprit[2] = true;
    cut_chain("a,b", 5);
    check_chain(5);
    ck_assert_str_eq(final_cut(), "a[0-1] a[3-4]");
    assert_contains(placement_of(f, 2)->reason,
                    "'a': internal compiler error; it doesn't compile: backend 'b'");
}

START_TEST(strict_mode_fails_and_names_the_op)
{
    first_flaws.is_culprit[57] = true;
    cut_chain("a,b", 100);
    set_option(f, "strict_compile", "1");
    assert_fails(
        create(), NT_ERR_BACKEND,
        "strict_compile is set, and op 57 (Add) doesn't compile: backend 'a': internal compiler error");
}

START_TEST(what_is_left_of_a_partition_is_cut_again)
{
    first_flaws.is_culprit[1] = true;
    begin(NT_FORMAT_ONNX, "a");
    add_input(f, "x", "2");
    add_op(f, "p = Neg(x)");
    add_op(f, "q = Abs(p)");
    add_op(f, "r = Add(q, p)");
    add_op(f, "s = Relu(x)");
    add_op(f, "y = Sub(r, s)");
    add_outputs(f, "y");
    transform(f);
    assert_tensor(RUN(f, tensor_of(f, "2", FLOATS(-1, 2)))[0], "2", FLOATS(2, -2));
    final_cut();
    ck_assert_uint_eq(nt_report_partition_count(f->report), 2);
    ck_assert(placement_of(f, 0)->partition == 0 && placement_of(f, 2)->partition == 1);
    ck_assert_int_eq(placement_of(f, 1)->place, NT_PLACE_HOST);
}

START_TEST(a_remnant_under_min_ops_leaves_too)
{
    first_flaws.is_culprit[1] = true;
    cut_chain("a", 5);
    set_option(f, "min_ops", "2");
    check_chain(5);
    ck_assert_str_eq(final_cut(), "a[2-4]");
    assert_contains(placement_of(f, 0)->reason, "min_ops");
}

START_TEST(ops_that_fail_only_together_are_parted)
{
    first_flaws.clashes[2] = first_flaws.clashes[6] = true;
    cut_chain("a", 10);
    check_chain(10);
    ck_assert_str_eq(final_cut(), "a[0-5] a[6-9]");
    assert_contains(logged, "op 6 (Add) compiles alone but not with the ops before it");
}

START_TEST(a_graph_that_is_too_large_is_split)
{
    first_flaws.most_nodes = 40;
    first_flaws.status = NT_ERR_MEMORY;
    cut_chain("a", 100);
    check_chain(100);
    ck_assert_str_eq(final_cut(), "a[0-39] a[40-79] a[80-99]");
}

START_TEST(a_backend_that_compiles_nothing_is_soon_given_up)
{
    memset(first_flaws.is_culprit, true, sizeof first_flaws.is_culprit);
    cut_chain("a,b", MAX_OPS);
    check_chain(MAX_OPS);
    ck_assert_str_eq(final_cut(), "b[0-999]");
    ck_assert_uint_le(first_flaws.attempts, 40);
    assert_contains(logged, "backend 'a' is left with no op to run");
    ck_assert_uint_le(nt_report_warning_count(f->report), 12);
}

START_TEST(a_bad_beginning_does_not_condemn_a_backend)
{
    memset(first_flaws.is_culprit, true, 30);
    cut_chain("a", 50);
    ck_assert_str_eq(final_cut(), "a[30-49]");
    assert_contains(logged, "22 more ops");
}

START_TEST(a_failure_to_prepare_fixed_shapes_counts_too)
{
    first.on_compile = NULL;
    first.on_prepare = check_graph;
    first_flaws.is_culprit[3] = true;
    cut_chain("a", 6);
    check_chain(6);
    ck_assert_str_eq(final_cut(), "a[0-2] a[4-5]");
}

START_TEST(a_cancelled_compile_is_no_fault)
{
    first_flaws.is_culprit[3] = true;
    first_flaws.status = NT_ERR_CANCELLED;
    cut_chain("a", 6);
    assert_fails(create(), NT_ERR_CANCELLED, "backend 'a'");
    ck_assert_uint_eq(first_flaws.attempts, 1);
}

START_TEST(a_miss_in_a_load_only_cache_is_no_fault)
{
    first.target = "a 1";
    cut_chain("a", 6);
    set_option(f, "program_cache_dir", "no such folder");
    set_option(f, "program_cache_mode", "load_only");
    assert_fails(create(), NT_ERR_NOT_FOUND, "load_only");
    ck_assert_uint_eq(first_flaws.attempts, 0);
}

START_TEST(ops_whose_weights_do_not_fit_the_device_move)
{
    device.capacity = 1000;
    begin(NT_FORMAT_ONNX, "card");
    add_input(f, "v0", "100");
    for (int i = 0; i < 6; i++) {
        add_weight(f, text_of(f, "w%d", i), tensor_of(f, "100", NULL));
        add_op(f, "v%d = Add(v%d, w%d)", i + 1, i, i);
    }
    add_outputs(f, "v6");
    transform(f);
    ck_assert_str_eq(final_cut(), "card[0-1]");
    assert_contains(placement_of(f, 5)->reason, "the device is out of memory");
}

static nt_status claim_neg_and_reader(test_backend *self, const nt_offer *offer)
{
    (void)self;
    const nt_offer *members[2] = { offer };
    if (!nt_offer_is_just(offer, "Neg"))
        return NT_OK;
    NT_TRY(nt_offer_reader(offer, offer->graph->outputs[0], 0, &members[1]));
    return nt_claim_group(offer, members, 2, "pair");
}

static nt_status check_pairs(test_backend *self, const nt_graph *graph)
{
    size_t n_members = 0;
    for (size_t i = 0; i < graph->n_nodes; i++)
        n_members += !nt_node_is(graph->nodes[i], "Relu");
    ck_assert_uint_eq(n_members, 2 * graph->n_groups);
    return check_graph(self, graph);
}

START_TEST(a_group_is_tried_and_moved_whole)
{
    first.refused_types = "Neg,Abs";
    first.on_claim = claim_neg_and_reader;
    first.on_compile = check_pairs;
    first_flaws.is_culprit[2] = true;
    begin(NT_FORMAT_ONNX, "a");
    add_input(f, "x", "2");
    add_op(f, "p = Neg(x)");
    add_op(f, "z = Relu(x)");
    add_op(f, "q = Abs(p)");
    add_op(f, "r = Neg(q)");
    add_op(f, "y = Abs(r)");
    add_outputs(f, "y,z");
    transform(f);
    assert_tensor(RUN(f, tensor_of(f, "2", FLOATS(-1, 2)))[0], "2", FLOATS(1, 2));
    final_cut();
    for (int64_t i = 0; i < 5; i++)
        ck_assert_int_eq(placement_of(f, i)->place, i == 0 || i == 2 ? NT_PLACE_HOST : NT_PLACE_PARTITION);
    assert_contains(placement_of(f, 0)->reason, "its group doesn't compile");
}

static nt_status take_all(test_backend *self, const nt_offer *offer)
{
    (void)self;
    (void)offer;
    return NT_OK;
}

START_TEST(an_op_in_a_body_moves_whether_or_not_its_loop_was_taken)
{
    static const char model[] =
        "ir_version: 10 opset_import { version: 21 } graph { name: 'g'"
        "input { name: 'x' type { tensor_type { elem_type: 1 shape { dim { dim_value: 2 } } } } }"
        "initializer { name: 'n' data_type: 7 int64_data: 2 } output { name: 'y' }"
        "node { output: 'y' op_type: 'Loop' input: ['n', '', 'x'] attribute { name: 'body' type: GRAPH g {"
        "  name: 'body' input { name: 'i' } input { name: 'go' } input { name: 'old' }"
        "  output { name: 'go' } output { name: 'new' }"
        "  node { output: 'size' op_type: 'Abs' input: 'old' }"
        "  node { output: 'scaled' op_type: 'Mul' input: ['size', 'x'] }"
        "  node { output: 'new' op_type: 'Add' input: ['scaled', 'x'] } } } } }";
    first.on_offer = _i ? take_all : NULL;
    first_flaws.is_culprit[2] = true;
    begin(NT_FORMAT_ONNX, "a");
    nt_net_release(f->net);
    assert_ok(
        nt_net_load_from(f->ws, &(nt_source){ .data = model, .size = strlen(model) }, NULL, NULL, &f->net));
    transform(f);
    ck_assert_str_eq(cut_of(f), _i ? "a[0]" : "0");
    assert_tensor(RUN(f, tensor_of(f, "2", FLOATS(-1, 2)))[0], "2", FLOATS(-3, 14));
    ck_assert_str_eq(final_cut(), "a[1-1] a[3-3]");
}

START_TEST(a_call_that_was_taken_whole_is_inlined_on_the_host)
{
    static const char model[] =
        "ir_version: 10 opset_import { version: 21 } opset_import { domain: 'mine' version: 1 } graph {"
        "input { name: 'x' type { tensor_type { elem_type: 1 shape { dim { dim_value: 2 } } } } }"
        "name: 'g' output { name: 'y' } node { output: 'p' op_type: 'Abs' input: 'x' }"
        "node { output: 'y' op_type: 'Flip' domain: 'mine' input: 'p' } }"
        "functions { domain: 'mine' name: 'Flip' input: 'a' output: 'b' opset_import { version: 21 }"
        "  node { output: 'b' op_type: 'Neg' input: 'a' } }";
    first.on_offer = take_all;
    first_flaws.is_culprit[1] = true;
    begin(NT_FORMAT_ONNX, "a");
    nt_net_release(f->net);
    assert_ok(
        nt_net_load_from(f->ws, &(nt_source){ .data = model, .size = strlen(model) }, NULL, NULL, &f->net));
    transform(f);
    ck_assert_str_eq(cut_of(f), "a[0,1]");
    assert_tensor(RUN(f, tensor_of(f, "2", FLOATS(-1, 2)))[0], "2", FLOATS(-1, -2));
    ck_assert_str_eq(final_cut(), "a[0-0]");
}

START_TEST(an_op_that_only_its_backend_knows_fails_with_the_compilers_message)
{
    first.on_offer = take_all;
    first_flaws.is_culprit[0] = true;
    begin(NT_FORMAT_CAFFE2, "a");
    add_input(f, "x", "2");
    add_op(f, "y = Mystery(x)");
    add_outputs(f, "y");
    transform(f);
    assert_fails(create(), NT_ERR_UNSUPPORTED, "internal compiler error");
}

START_TEST(the_host_stands_in_for_a_full_device_at_padded_shapes_too)
{
    device.flags = NT_BACKEND_FIXED_SHAPES;
    device.capacity = 4;
    build_chain(NT_FORMAT_ONNX, "card", "n,2", 2);
    transform(f);
    assert_tensor(RUN(f, tensor_of(f, "3,2", NULL))[0], "3,2", FLOATS(2, 4, 2, 4, 2, 4));
    assert_tensor(RUN(f, tensor_of(f, "2,2", NULL))[0], "2,2", FLOATS(2, 4, 2, 4));
    assert_contains(logged, "the device is out of memory");
}

START_TEST(a_fixed_shape_that_fails_in_a_run_goes_to_the_host)
{
    first.flags = NT_BACKEND_FIXED_SHAPES;
    first_flaws.is_culprit[1] = true;
    build_chain(NT_FORMAT_ONNX, "a", "n,2", 2);
    transform(f);
    for (int i = 0; i < 2; i++)
        assert_tensor(RUN(f, tensor_of(f, "3,2", NULL))[0], "3,2", FLOATS(2, 4, 2, 4, 2, 4));
    ck_assert_uint_eq(first_flaws.attempts, 1);
    assert_contains(logged, "so they run on the host: backend 'a': internal compiler error");
}

static void build_random(uint64_t *random, size_t count)
{
    static const char *const types[] = { "Add", "Sub", "Max", "Min" };
    bool is_read[MAX_OPS] = { false };
    add_input(f, "v0", "2");
    for (size_t i = 0; i < count; i++) {
        size_t left = i - random_below(random, i < 4 ? i + 1 : 4);
        size_t right = random_below(random, i + 1);
        is_read[left] = is_read[right] = true;
        add_op(f, "v%zu = %s(v%zu, v%zu)", i + 1, types[random_below(random, 4)], left, right);
        first_flaws.is_culprit[i] = random_below(random, 6) == 0;
        second_flaws.is_culprit[i] = random_below(random, 3) == 0;
        first_flaws.clashes[i] = random_below(random, 12) == 0;
    }
    for (size_t i = 1; i <= count; i++) {
        if (!is_read[i])
            add_outputs(f, text_of(f, "v%zu", i));
    }
}

START_TEST(on_random_graphs_exactly_the_culprits_move)
{
    uint64_t random = (uint64_t)_i;
    size_t count = 1 + random_below(&random, 60);
    second_flaws.most_nodes = random_below(&random, 4);
    begin(format_at(_i % 2), "a,b");
    build_random(&random, count);
    nt_tensor *x = tensor_of(f, "2", FLOATS(3, -1));
    set_option(f, "reference", "1");
    nt_tensor **expected = RUN(f, x);
    set_option(f, "reference", "0");
    transform(f);
    nt_tensor **outputs = RUN(f, x);
    for (size_t i = 0; i < nt_predictor_output_count(f->predictor); i++)
        assert_tensor(outputs[i], "2", nt_tensor_view(expected[i])->data);

    final_cut();
    for (size_t i = 0; i < count; i++) {
        const nt_placement *op = placement_of(f, (int64_t)i);
        const char *place =
            op->place == NT_PLACE_HOST ? "host" : nt_report_partition_at(f->report, op->partition)->backend;
        const char *next = second_flaws.is_culprit[i] ? "host" : "b";
        ck_assert_str_eq(place, first_flaws.is_culprit[i] ? next : "a");
    }
}

static nt_status fall_back(nt_context *ctx, nt_workspace *ws, nt_net **net, nt_predictor **predictor,
                           nt_report **report)
{
    static const char model[] =
        "ir_version: 10 opset_import { version: 21 } graph { name: 'g' output { name: 'y' }"
        "input { name: 'x' type { tensor_type { elem_type: 1 shape { dim { dim_value: 2 } } } } }"
        "node { output: 'p' op_type: 'Abs' input: 'x' } node { output: 'q' op_type: 'Abs' input: 'p' }"
        "node { output: 'y' op_type: 'Abs' input: 'q' } }";
    NT_TRY(test_backend_register(ctx, &first));
    NT_TRY(nt_context_set_option(ctx, "min_offload_percent", "60"));
    NT_TRY(nt_net_load_from(ws, &(nt_source){ .data = model, .size = strlen(model) }, NULL, NULL, net));
    NT_TRY(nt_transform(ws, *net, NULL, NULL));
    NT_TRY(nt_predictor_create(ws, *net, NULL, predictor));
    NT_TRY(nt_predictor_report(*predictor, report));
    ck_assert(nt_report_partition_count(*report) == 2 && nt_report_warning_count(*report) == 2);
    return NT_OK;
}

static nt_status fall_back_with(const nt_allocator *allocator, void *user)
{
    (void)user;
    nt_context *ctx = NULL;
    nt_workspace *ws = NULL;
    nt_net *net = NULL;
    nt_predictor *predictor = NULL;
    nt_report *report = NULL;
    NT_TRY(nt_context_create(
        &(nt_context_config){ .struct_size = sizeof(nt_context_config), .allocator = allocator }, &ctx));
    nt_status status = nt_workspace_create(ctx, &ws);
    if (status == NT_OK)
        status = fall_back(ctx, ws, &net, &predictor, &report);
    nt_report_release(report);
    nt_predictor_release(predictor);
    nt_net_release(net);
    nt_workspace_release(ws);
    nt_context_release(ctx);
    return status;
}

START_TEST(the_hosts_lack_of_memory_moves_no_op)
{
    f = fixture_begin(NT_FORMAT_ONNX);
    first_flaws.most_nodes = 1;
    first_flaws.is_culprit[2] = true;
    fail_each_allocation(fall_back_with, NULL);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("fallback", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_sound_backend_is_opened_and_compiles_once);
    tcase_add_loop_test(tests, one_bad_op_in_a_hundred_moves_to_the_next_backend, 0, 4);
    tcase_add_test(tests, an_op_that_no_backend_compiles_goes_to_the_host_with_both_reasons);
    tcase_add_test(tests, strict_mode_fails_and_names_the_op);
    tcase_add_test(tests, what_is_left_of_a_partition_is_cut_again);
    tcase_add_test(tests, a_remnant_under_min_ops_leaves_too);
    tcase_add_test(tests, ops_that_fail_only_together_are_parted);
    tcase_add_test(tests, a_graph_that_is_too_large_is_split);
    tcase_add_test(tests, a_backend_that_compiles_nothing_is_soon_given_up);
    tcase_add_test(tests, a_bad_beginning_does_not_condemn_a_backend);
    tcase_add_test(tests, a_failure_to_prepare_fixed_shapes_counts_too);
    tcase_add_test(tests, a_cancelled_compile_is_no_fault);
    tcase_add_test(tests, a_miss_in_a_load_only_cache_is_no_fault);
    tcase_add_test(tests, ops_whose_weights_do_not_fit_the_device_move);
    tcase_add_test(tests, a_group_is_tried_and_moved_whole);
    tcase_add_loop_test(tests, an_op_in_a_body_moves_whether_or_not_its_loop_was_taken, 0, 2);
    tcase_add_test(tests, a_call_that_was_taken_whole_is_inlined_on_the_host);
    tcase_add_test(tests, an_op_that_only_its_backend_knows_fails_with_the_compilers_message);
    tcase_add_test(tests, the_host_stands_in_for_a_full_device_at_padded_shapes_too);
    tcase_add_test(tests, a_fixed_shape_that_fails_in_a_run_goes_to_the_host);
    tcase_add_loop_test(tests, on_random_graphs_exactly_the_culprits_move, 0, 60);
    tcase_add_test(tests, the_hosts_lack_of_memory_moves_no_op);
    return suite;
}
