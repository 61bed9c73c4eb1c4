/* Where ops go, what the report says of it, and transforms that fail. */
#include "base/error.h"
#include "tests/support/fixture.h"

static test_backend backend;
static fixture *f;

static void set_up(void)
{
    backend = (test_backend){ 0 };
}

static void tear_down(void)
{
    fixture_end(f);
}

static void begin(nt_format format)
{
    f = fixture_begin_with(format, &backend);
    add_input(f, "x", "2");
}

static void add_chain(void)
{
    add_op(f, "a = Relu(x)");
    add_op(f, "b = Sin(a)");
    add_op(f, "c = Abs(b)");
    add_op(f, "d = Tanh(c)");
    add_op(f, "y = Relu(d)");
    add_outputs(f, "y");
}

START_TEST(the_report_lists_every_op_and_partition)
{
    backend.refused_types = "Sin";
    begin(format_at(_i));
    add_chain();
    transform(f);
    ck_assert_uint_eq(nt_report_op_count(f->report), 5);
    for (size_t i = 0; i < 5; i++) {
        const nt_placement *op = nt_report_op_at(f->report, i);
        ck_assert_int_eq(op->net_pos, (int64_t)i);
        if (i != 1)
            ck_assert(op->place == NT_PLACE_PARTITION && op->partition == (i > 0) && !op->reason);
    }
    const nt_placement *refused = placement_of(f, 1);
    ck_assert_int_eq(refused->place, NT_PLACE_HOST);
    ck_assert_str_eq(refused->type, "Sin");
    assert_contains(refused->reason, "no kernel for Sin");
    assert_contains(refused->reason, "test");

    const nt_partition *last = nt_report_partition_at(f->report, 1);
    ck_assert_str_eq(last->backend, "test");
    ck_assert(last->n_ops == 3 && last->ops[0] == 2 && last->ops[2] == 4);
    ck_assert(!nt_report_op_at(f->report, 5) && !nt_report_partition_at(f->report, 2));
}

START_TEST(blocked_ops_stay_on_the_host_and_are_not_offered)
{
    begin(format_at(_i));
    add_chain();
    assert_ok(nt_blocklist_parse_positions(f->blocklist, "2,70-80"));
    assert_ok(nt_blocklist_add_types(f->blocklist, "Relu"));
    transform(f);
    ck_assert_str_eq(cut_of(f), "0 test[1] 2 test[3] 4");
    ck_assert_uint_eq(backend.offers, 2);
    assert_contains(placement_of(f, 0)->reason, "block");
    assert_contains(placement_of(f, 2)->reason, "block");
}

START_TEST(a_caffe2_op_keeps_the_position_that_it_has)
{
    begin(NT_FORMAT_CAFFE2);
    add_op(f, "a = Relu(x)");
    add_op(f, "b = Relu(a) net_pos=7");
    add_op(f, "y = Relu(b)");
    add_outputs(f, "y");
    assert_ok(nt_blocklist_add_range(f->blocklist, 7, 7));
    transform(f);
    ck_assert_str_eq(cut_of(f), "test[8] 7 test[9]");
}

START_TEST(a_partition_below_min_ops_stays_on_the_host)
{
    backend.refused_types = "Sin";
    begin(format_at(_i));
    add_chain();
    set_option(f, "min_ops", "3");
    transform(f);
    ck_assert_str_eq(cut_of(f), "0 1 test[2,3,4]");
    assert_contains(placement_of(f, 0)->reason, "min_ops");

    nt_options *options = NULL;
    assert_ok(nt_options_create(f->ctx, &options));
    assert_ok(nt_options_set(options, "min_ops", "4"));
    assert_ok(nt_transform_with(f->ws, f->net, NULL, NULL, options, NULL));
    nt_options_release(options);
    ck_assert_str_eq(cut_of(f), "0 1 2 3 4");
}

START_TEST(a_folded_op_goes_first_and_splits_nothing)
{
    backend.refused_types = "Abs";
    begin(format_at(_i));
    add_weight(f, "w", tensor_of(f, "2", FLOATS(-2, 3)));
    add_op(f, "a = Mul(x, w)");
    add_op(f, "size = Abs(w)");
    add_op(f, "y = Add(a, size)");
    add_outputs(f, "y");
    transform(f);
    ck_assert_str_eq(cut_of(f), "1 test[0,2]");
    ck_assert_int_eq(placement_of(f, 1)->place, NT_PLACE_FOLDED);
    ck_assert_str_eq(placement_of(f, 1)->reason, "folded");
    ck_assert_str_eq(boundary_of(f, 0), "x -> y");
    save_and_load(f);
    assert_tensor(RUN(f, tensor_of(f, "2", FLOATS(5, 2)))[0], "2", FLOATS(-8, 9));
    ck_assert(backend.graphs[0]->n_inputs == 1 && backend.graphs[0]->nodes[1]->inputs[1]->is_constant);
}

START_TEST(backends_choose_in_priority_order)
{
    static test_backend second;
    second = (test_backend){ .name = "second", .refused_types = "Tanh" };
    backend.refused_types = "Sin,Tanh";
    begin(format_at(_i));
    assert_ok(test_backend_register(f->ctx, &second));
    add_chain();
    transform(f);
    ck_assert_str_eq(cut_of(f), "test[0] second[1] test[2] 3 test[4]");
    assert_contains(placement_of(f, 3)->reason, "second");
    RUN(f, tensor_of(f, "2", NULL));
    ck_assert(backend.runs == 3 && second.runs == 1);

    set_option(f, "backends", "second,test,cpu");
    transform(f);
    ck_assert_str_eq(cut_of(f), "second[0,1,2] cpu[3] second[4]");
    set_option(f, "backends", "test,absent");
    assert_fails(try_transform(f), NT_ERR_NOT_FOUND, "absent");
}

START_TEST(cpu_takes_the_net_if_it_is_the_only_backend)
{
    f = fixture_begin(format_at(_i));
    add_input(f, "x", "2");
    add_chain();
    transform(f);
    ck_assert_str_eq(cut_of(f), "cpu[0,1,2,3,4]");
}

START_TEST(a_backend_needs_a_whole_vtable_and_a_name_of_its_own)
{
    begin(NT_FORMAT_ONNX);
    test_backend twin = { 0 };
    assert_fails(test_backend_register(f->ctx, &twin), NT_ERR_ARGUMENT, "test");
    ck_assert_uint_eq(twin.destroys, 0);
    nt_backend_vtable empty = { .struct_size = sizeof empty,
                                .core_version = NT_CORE_VERSION,
                                .name = "empty" };
    assert_fails(nt_backend_register(f->ctx, &empty, NULL), NT_ERR_ARGUMENT, "supports");
}

static nt_status refuse_normalization(const nt_offer *offer, const nt_node *node)
{
    bool is_refused = nt_node_is(node, "LayerNormalization") || nt_node_is(node, backend.user);
    return is_refused ? nt_refuse(offer, "no %s", node->op) : NT_OK;
}

static nt_status take_simple_nodes(test_backend *self, const nt_offer *offer)
{
    (void)self;
    return nt_offer_each_node(offer, refuse_normalization);
}

START_TEST(a_refused_composite_is_offered_as_its_expansion_and_never_split)
{
    backend.on_offer = take_simple_nodes;
    backend.user = _i ? "Sqrt" : "";
    begin(NT_FORMAT_ONNX);
    add_weight(f, "scale", tensor_of(f, "2", FLOATS(2, 3)));
    add_op(f, "y, mean, inverse = LayerNormalization(x, scale, scale) epsilon=0.0");
    add_outputs(f, "y, mean, inverse");
    transform(f);
    ck_assert_str_eq(cut_of(f), _i ? "0" : "test[0]");
    if (_i)
        assert_contains(placement_of(f, 0)->reason,
                        "no LayerNormalization; and as its expansion: backend 'test': no Sqrt");
    save_and_load(f);
    nt_tensor **outputs = RUN(f, tensor_of(f, "2", FLOATS(2, 6)));
    assert_tensor(outputs[0], "2", FLOATS(0, 6));
    assert_tensor(outputs[1], "1", FLOATS(4));
    assert_tensor(outputs[2], "1", FLOATS(0.5F));
}

static const char *type_of(const nt_offer *offer)
{
    return offer ? offer->source->type : "-";
}

static nt_status note_neighbours(test_backend *self, const nt_offer *offer)
{
    const nt_offer *other = NULL;
    NT_TRY(nt_offer_producer(offer, offer->graph->inputs[0], &other));
    const char *text = text_of(f, "%s >", type_of(other));
    size_t index = 0;
    do {
        NT_TRY(nt_offer_reader(offer, offer->graph->outputs[0], index++, &other));
        text = text_of(f, "%s %s", text, type_of(other));
    } while (other);
    ((const char **)self->user)[offer->source->net_pos] = text;
    return NT_OK;
}

START_TEST(an_offer_leads_to_its_neighbours)
{
    const char *seen[4] = { 0 };
    backend.on_offer = note_neighbours;
    backend.user = seen;
    begin(format_at(_i));
    add_op(f, "a = Relu(x)");
    add_op(f, "b = Abs(a)");
    add_op(f, "c = Sin(b)");
    add_op(f, "d = Tanh(b)");
    add_outputs(f, "c, d");
    transform(f);
    ck_assert_str_eq(seen[0], "- > Abs -");
    ck_assert_str_eq(seen[1], "Relu > Sin Tanh -");
    ck_assert_str_eq(seen[3], "Abs > -");
}

START_TEST(a_cycle_is_an_error)
{
    begin(NT_FORMAT_ONNX);
    add_op(f, "a = Add(x, y)");
    add_op(f, "y = Relu(a)");
    add_outputs(f, "y");
    assert_fails(nt_net_check(f->ws, f->net), NT_ERR_GRAPH, "cycle");
    assert_fails(try_transform(f), NT_ERR_GRAPH, "cycle");
    assert_fails(nt_predictor_create(f->ws, f->net, NULL, &f->predictor), NT_ERR_GRAPH, "cycle");
}

START_TEST(an_undefined_input_or_output_is_an_error)
{
    begin(format_at(_i));
    add_op(f, "y = Add(x, missing)");
    add_outputs(f, "y");
    assert_fails(nt_net_check(f->ws, f->net), NT_ERR_GRAPH, "'missing'");
    assert_fails(try_transform(f), NT_ERR_GRAPH, "'missing'");
    add_weight(f, "missing", tensor_of(f, "2", NULL));
    assert_ok(nt_net_check(f->ws, f->net));
    add_outputs(f, "unwritten");
    assert_fails(try_transform(f), NT_ERR_GRAPH, "'unwritten'");
}

START_TEST(an_onnx_value_has_one_writer)
{
    begin(NT_FORMAT_ONNX);
    add_op(f, "y = Relu(x)");
    add_op(f, "y = Abs(x)");
    add_outputs(f, "y");
    assert_fails(try_transform(f), NT_ERR_GRAPH, "'y'");
}

static nt_status fail_at_tanh(test_backend *self, const nt_offer *offer)
{
    (void)self;
    if (strcmp(offer->source->type, "Tanh") == 0)
        return nt_host_fail(offer->host, NT_ERR_BACKEND, "the driver is gone");
    return NT_OK;
}

START_TEST(a_failed_transform_changes_nothing)
{
    begin(format_at(_i));
    add_chain();
    for (int round = 0; round < 2; round++) {
        nt_string before = saved_bytes(f);
        backend.on_offer = fail_at_tanh;
        assert_fails(try_transform(f), NT_ERR_BACKEND, "the driver is gone");
        ck_assert_ptr_null(f->report);
        ck_assert(same_bytes(saved_bytes(f), before));
        backend.on_offer = NULL;
        transform(f);
    }
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("placement", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, the_report_lists_every_op_and_partition, 0, 2);
    tcase_add_loop_test(tests, blocked_ops_stay_on_the_host_and_are_not_offered, 0, 2);
    tcase_add_test(tests, a_caffe2_op_keeps_the_position_that_it_has);
    tcase_add_loop_test(tests, a_partition_below_min_ops_stays_on_the_host, 0, 2);
    tcase_add_loop_test(tests, a_folded_op_goes_first_and_splits_nothing, 0, 2);
    tcase_add_loop_test(tests, backends_choose_in_priority_order, 0, 2);
    tcase_add_loop_test(tests, cpu_takes_the_net_if_it_is_the_only_backend, 0, 2);
    tcase_add_test(tests, a_backend_needs_a_whole_vtable_and_a_name_of_its_own);
    tcase_add_loop_test(tests, a_refused_composite_is_offered_as_its_expansion_and_never_split, 0, 2);
    tcase_add_loop_test(tests, an_offer_leads_to_its_neighbours, 0, 2);
    tcase_add_test(tests, a_cycle_is_an_error);
    tcase_add_loop_test(tests, an_undefined_input_or_output_is_an_error, 0, 2);
    tcase_add_test(tests, an_onnx_value_has_one_writer);
    tcase_add_loop_test(tests, a_failed_transform_changes_nothing, 0, 2);
    return suite;
}
