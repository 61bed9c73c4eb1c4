/* Runs: what they take, what they give, and how they fail. */
#include <unistd.h>

#include "base/checked.h"
#include "base/error.h"
#include "tests/support/fixture.h"

static test_backend backend;
static fixture *f;

static void set_up(void)
{
    backend = (test_backend){ .refused_types = "Sub" };
}

static void tear_down(void)
{
    fixture_end(f);
}

/* sum = a + b, and y = |sum - w|, with the subtraction on the host. */
static void build(nt_format format)
{
    f = fixture_begin_with(format, &backend);
    add_input(f, "a", "n,2");
    add_input(f, "b", "n,2");
    add_weight(f, "w", tensor_of(f, "2", FLOATS(10, 20)));
    add_op(f, "sum = Add(a, b)");
    add_op(f, "difference = Sub(sum, w)");
    add_op(f, "y = Abs(difference)");
    add_outputs(f, "y, sum");
    assert_ok(nt_shape_hints_bound(f->hints, "n", 8));
}

static void begin(nt_format format)
{
    build(format);
    transform(f);
    predictor_of(f);
}

static nt_tensor *row(float first, float second)
{
    return tensor_of(f, "1,2", FLOATS(first, second));
}

/* Gives `input` for both inputs. */
static nt_status run_into(nt_tensor *input, nt_binding *outputs, size_t count, const nt_run_options *options)
{
    nt_binding inputs[] = { { "a", input }, { "b", input } };
    return nt_predictor_run(f->predictor, inputs, 2, outputs, count, options);
}

static nt_status run_with_options(nt_run_options options)
{
    options.struct_size = sizeof options;
    nt_binding y = { 0 };
    nt_status status = run_into(row(1, 2), &y, 1, &options);
    ck_assert_int_eq(y.tensor != NULL, status == NT_OK);
    nt_tensor_release(y.tensor);
    return status;
}

START_TEST(ports_describe_what_a_run_takes_and_gives)
{
    begin(format_at(_i));
    ck_assert(nt_predictor_input_count(f->predictor) == 2 && nt_predictor_output_count(f->predictor) == 2);
    ck_assert(!nt_predictor_input_at(f->predictor, 2) && !nt_predictor_output_at(f->predictor, 2));
    const nt_port *ports[] = { nt_predictor_input_at(f->predictor, 1),
                               nt_predictor_output_at(f->predictor, 0) };
    ck_assert_str_eq(ports[0]->name, "b");
    ck_assert_str_eq(ports[1]->name, "y");
    for (size_t i = 0; i < 2; i++) {
        ck_assert(ports[i]->dtype == NT_FLOAT32 && ports[i]->rank == 2);
        ck_assert(ports[i]->dims[0] == NT_UNKNOWN && ports[i]->bounds[0] == 8 && ports[i]->dims[1] == 2);
        ck_assert_str_eq(ports[i]->dim_names[0], "n");
    }
}

START_TEST(a_net_runs_without_a_transform_or_hints)
{
    build(format_at(_i));
    assert_tensor(RUN(f, row(1, 2), row(3, 4))[0], "1,2", FLOATS(6, 14));
    nt_tensor *rows = tensor_of(f, "2,2", FLOATS(1, 2, 3, 4));
    assert_tensor(RUN(f, rows, rows)[0], "2,2", FLOATS(8, 16, 4, 12));
    ck_assert_uint_eq(backend.offers + backend.compiles, 0);
}

START_TEST(the_reference_kernels_can_run_a_whole_cut)
{
    build(format_at(_i));
    transform(f);
    set_option(f, "reference", "1");
    assert_tensor(RUN(f, row(1, 2), row(3, 4))[0], "1,2", FLOATS(6, 14));
    ck_assert_uint_eq(backend.runs, 0);
}

START_TEST(bindings_go_by_name_and_may_ask_for_some_outputs)
{
    begin(NT_FORMAT_ONNX);
    nt_binding inputs[] = { { "b", row(1, 2) }, { "a", row(3, 4) } };
    nt_binding sum = { .name = "sum" };
    assert_ok(nt_predictor_run(f->predictor, inputs, 2, &sum, 1, NULL));
    RUN(f, row(0, 0), row(0, 0));
    assert_tensor(sum.tensor, "1,2", FLOATS(4, 6));
    assert_tensor(RUN(f, sum.tensor, sum.tensor)[1], "1,2", FLOATS(8, 12));
    nt_tensor_release(sum.tensor);
}

static const struct {
    const char *name;
    const char *shape;
    const char *words;
} bad_inputs[] = {
    { "typo", "1,2", "'typo'" }, { "w", "2", "'w'" },   { "a", "1,2", "'a'" }, { "b", "1,2,int32", "int32" },
    { "b", "2", "'b'" },         { "b", "1,3", "'b'" }, { "b", "9,2", "'b'" }, { "b", NULL, "'b'" },
};

START_TEST(a_bad_input_is_named)
{
    begin(format_at(_i % 2));
    const char *shape = bad_inputs[_i / 2].shape;
    nt_binding inputs[] = { { "a", row(1, 2) },
                            { bad_inputs[_i / 2].name, shape ? tensor_of(f, shape, NULL) : NULL } };
    nt_binding y = { 0 };
    ck_assert_int_ne(nt_predictor_run(f->predictor, inputs, 2, &y, 1, NULL), NT_OK);
    assert_contains(nt_last_error(), bad_inputs[_i / 2].words);
    ck_assert(!y.tensor && backend.runs == 0);
    assert_tensor(RUN(f, row(1, 2), row(3, 4))[0], "1,2", FLOATS(6, 14));
}

START_TEST(a_missing_input_or_an_unknown_output_is_named)
{
    begin(NT_FORMAT_ONNX);
    nt_binding output = { 0 };
    assert_fails(nt_predictor_run(f->predictor, &(nt_binding){ "a", row(1, 2) }, 1, &output, 1, NULL),
                 NT_ERR_ARGUMENT, "'b'");
    output.name = "difference";
    ck_assert_int_ne(run_into(row(1, 2), &output, 1, NULL), NT_OK);
    assert_contains(nt_last_error(), "'difference'");
}

START_TEST(inputs_that_share_a_hinted_symbol_must_agree)
{
    begin(NT_FORMAT_CAFFE2);
    nt_binding inputs[] = { { "a", row(1, 2) }, { "b", tensor_of(f, "3,2", NULL) } };
    nt_binding y = { 0 };
    assert_fails(nt_predictor_run(f->predictor, inputs, 2, &y, 1, NULL), NT_ERR_ARGUMENT, "'n'");
}

START_TEST(an_output_is_written_into_the_memory_of_the_caller)
{
    begin(NT_FORMAT_ONNX);
    float memory[3] = { -1, -1, -1 };
    nt_binding y = { 0 };
    assert_ok(nt_tensor_wrap(f->ctx, NT_FLOAT32, 1, INT64S(3), memory, &y.tensor));
    assert_ok(run_into(row(1, 2), &y, 1, NULL));
    assert_tensor(y.tensor, "1,2", FLOATS(8, 16));
    assert_fails(run_into(tensor_of(f, "2,2", NULL), &y, 1, NULL), NT_ERR_ARGUMENT, "'y'");
    ck_assert(nt_tensor_data(y.tensor) == memory && memory[2] == -1);
    nt_tensor_release(y.tensor);
}

START_TEST(an_output_that_the_library_owns_grows)
{
    begin(NT_FORMAT_ONNX);
    nt_binding y = { .tensor = tensor_of(f, "1,int8", NULL) };
    assert_ok(run_into(tensor_of(f, "2,2", FLOATS(1, 2, 3, 4)), &y, 1, NULL));
    assert_tensor(y.tensor, "2,2", FLOATS(8, 16, 4, 12));
}

START_TEST(an_output_may_not_be_an_input_a_weight_or_another_output)
{
    begin(NT_FORMAT_ONNX);
    nt_tensor *input = row(1, 2);
    assert_fails(run_into(input, &(nt_binding){ "y", input }, 1, NULL), NT_ERR_ARGUMENT, "'y'");

    nt_binding y = { 0 };
    assert_ok(nt_tensor_wrap(f->ctx, NT_FLOAT32, 1, INT64S(2), nt_tensor_data(input), &y.tensor));
    assert_fails(run_into(input, &y, 1, NULL), NT_ERR_ARGUMENT, "'y'");
    nt_tensor_release(y.tensor);
    assert_tensor(input, "1,2", FLOATS(1, 2));

    assert_ok(nt_workspace_get(f->ws, "w", &y.tensor));
    assert_fails(run_into(input, &y, 1, NULL), NT_ERR_ARGUMENT, "workspace");
    nt_tensor_release(y.tensor);

    nt_tensor *shared = row(0, 0);
    assert_fails(run_into(input, (nt_binding[]){ { "y", shared }, { "sum", shared } }, 2, NULL),
                 NT_ERR_ARGUMENT, "'sum'");
}

START_TEST(a_warm_run_into_reused_outputs_allocates_nothing)
{
    begin(format_at(_i));
    nt_tensor *batches[] = { tensor_of(f, "8,2", NULL), row(1, 2) };
    nt_binding outputs[] = { { "y", row(0, 0) }, { "sum", row(0, 0) } };
    for (size_t i = 0; i < 2; i++)
        assert_ok(run_into(batches[i], outputs, 2, NULL));
    size_t calls = f->memory.calls;
    for (size_t i = 0; i < 10; i++)
        assert_ok(run_into(batches[i % 2], outputs, 2, NULL));
    ck_assert_uint_eq(f->memory.calls, calls);
    assert_tensor(outputs[0].tensor, "1,2", FLOATS(8, 16));
}

static void run_batch(int rows)
{
    nt_tensor *input = tensor_of(f, text_of(f, "%d,2", rows), NULL);
    ck_assert_int_eq(nt_tensor_view(RUN(f, input, input)[0])->dims[0], rows);
}

START_TEST(plans_are_cached_and_the_least_recently_used_goes)
{
    backend.refused_types = NULL;
    build(NT_FORMAT_ONNX);
    set_option(f, "plan_cache_size", "2");
    transform(f);
    static const int batches[] = { 1, 2, 1, 3, 1, 2 };
    static const size_t prepares[] = { 1, 2, 2, 3, 3, 4 };
    for (size_t i = 0; i < NT_COUNT_OF(batches); i++) {
        run_batch(batches[i]);
        ck_assert_uint_eq(backend.prepares, prepares[i]);
        ck_assert_uint_le(backend.prepares - backend.plan_releases, 2);
    }
    ck_assert_uint_eq(backend.compiles, 1);
}

START_TEST(later_changes_do_not_reach_a_predictor)
{
    begin(format_at(_i));
    add_weight(f, "w", tensor_of(f, "2", FLOATS(0, 0)));
    add_op(f, "z = Relu(y)");
    add_outputs(f, "z");
    ck_assert_uint_eq(nt_predictor_output_count(f->predictor), 2);
    assert_tensor(RUN(f, row(1, 2), row(3, 4))[0], "1,2", FLOATS(6, 14));
    transform(f);
    assert_tensor(RUN(f, row(1, 2), row(3, 4))[2], "1,2", FLOATS(4, 6));
}

START_TEST(a_shape_may_come_from_the_data_of_a_run)
{
    backend.refused_types = _i ? "Reshape" : NULL;
    f = fixture_begin_with(NT_FORMAT_ONNX, &backend);
    add_input(f, "x", "6");
    add_input(f, "sizes", "2,int64");
    add_op(f, "a = Abs(x)");
    add_op(f, "shape = Abs(sizes)");
    add_op(f, "b = Reshape(a, shape)");
    add_op(f, "y = Transpose(b)");
    add_outputs(f, "y");
    transform(f);
    nt_tensor *x = tensor_of(f, "6", FLOATS(1, 2, 3, 4, 5, -6));
    assert_tensor(RUN(f, x, tensor_of(f, "2,int64", INT64S(2, 3)))[0], "3,2", FLOATS(1, 4, 2, 5, 3, 6));
    assert_tensor(RUN(f, x, tensor_of(f, "2,int64", INT64S(3, 2)))[0], "2,3", FLOATS(1, 3, 5, 2, 4, 6));
    nt_binding inputs[] = { { "x", x }, { "sizes", tensor_of(f, "2,int64", INT64S(2, 2)) } };
    nt_binding y = { 0 };
    assert_fails(nt_predictor_run(f->predictor, inputs, 2, &y, 1, NULL), NT_ERR_SHAPE, "Reshape");
}

static nt_status take_only_repeat(test_backend *self, const nt_offer *offer)
{
    (void)self;
    const nt_node *node = offer->graph->nodes[0];
    bool is_repeat = nt_node_is(node, "acme::Repeat") || nt_node_is(node, "caffe2::Repeat");
    return is_repeat && node->is_foreign ? NT_OK : nt_refuse(offer, "not Repeat");
}

static nt_status run_repeat(test_backend *self, nt_call *call)
{
    (void)self;
    const nt_view *input = call->inputs[0];
    int64_t dims[] = { nt_node_attr(call->graph->nodes[0], "times")->i, (int64_t)input->count };
    NT_TRY(nt_call_allocate_output(call, 0, NT_FLOAT32, 2, dims));
    for (int64_t i = 0; i < dims[0]; i++)
        memcpy((float *)call->outputs[0]->data + i * dims[1], input->data, input->count * sizeof(float));
    return NT_OK;
}

static void build_with_foreign_op(nt_format format)
{
    f = fixture_begin_with(format, &backend);
    if (format == NT_FORMAT_ONNX)
        assert_ok(nt_net_set_opset(f->net, "acme", 1));
    add_input(f, "x", "2");
    add_op(f, "a = %sRepeat(x) times=2", format == NT_FORMAT_ONNX ? "acme::" : "");
    add_op(f, "y = Relu(a)");
    add_outputs(f, "y");
    transform(f);
}

START_TEST(a_backend_may_claim_an_op_that_the_library_does_not_know)
{
    backend.on_offer = take_only_repeat;
    backend.on_run = run_repeat;
    build_with_foreign_op(format_at(_i));
    ck_assert_str_eq(cut_of(f), "test[0] 1");
    for (int round = 0; round < 2; round++) {
        assert_tensor(RUN(f, tensor_of(f, "2", FLOATS(-1, 2)))[0], "2,2", FLOATS(0, 2, 0, 2));
        save_and_load(f);
    }
}

START_TEST(an_unknown_op_that_nobody_claims_is_kept_but_cannot_run)
{
    build_with_foreign_op(format_at(_i));
    ck_assert_str_eq(cut_of(f), "0 1");
    assert_fails(nt_predictor_create(f->ws, f->net, NULL, &f->predictor), NT_ERR_UNSUPPORTED, "Repeat");
}

START_TEST(a_failure_to_compile_is_reported)
{
    backend.fails_to_compile = true;
    build(NT_FORMAT_ONNX);
    transform(f);
    assert_fails(nt_predictor_create(f->ws, f->net, NULL, &f->predictor), NT_ERR_BACKEND,
                 "the compiler is broken");
    ck_assert(!f->predictor && backend.releases == 0);
}

static nt_status fail_with_user_text(test_backend *self, nt_call *call)
{
    (void)self;
    return call->user ? nt_host_fail(call->host, NT_ERR_BACKEND, "%s", (const char *)call->user) : NT_OK;
}

START_TEST(a_failed_run_names_its_backend_and_spoils_no_other)
{
    backend.on_run = fail_with_user_text;
    begin(NT_FORMAT_ONNX);
    assert_fails(run_with_options((nt_run_options){ .user = "the card is on fire" }), NT_ERR_BACKEND,
                 "the card is on fire");
    assert_contains(nt_last_error(), "test");
    assert_ok(run_with_options((nt_run_options){ 0 }));
}

static nt_status wait_to_be_stopped(test_backend *self, nt_call *call)
{
    (void)self;
    if (call->user)
        nt_cancel_request(call->user);
    for (;;) {
        NT_TRY(nt_call_check(call));
        usleep(200);
    }
}

START_TEST(a_run_stops_at_its_timeout)
{
    begin(NT_FORMAT_ONNX);
    assert_ok(run_with_options((nt_run_options){ .timeout_us = INT64_MAX }));
    backend.on_run = wait_to_be_stopped;
    ck_assert_int_eq(run_with_options((nt_run_options){ .timeout_us = 2000 }), NT_ERR_TIMEOUT);
    ck_assert_int_eq(run_with_options((nt_run_options){ .timeout_us = -1 }), NT_ERR_ARGUMENT);
}

START_TEST(a_cancelled_run_stops_and_later_ones_do_not_start)
{
    begin(NT_FORMAT_ONNX);
    nt_cancel *cancel = NULL;
    assert_ok(nt_cancel_create(f->ctx, &cancel));
    assert_ok(run_with_options((nt_run_options){ .cancel = cancel }));
    backend.on_run = wait_to_be_stopped;
    backend.runs = 0;
    for (int round = 0; round < 2; round++)
        ck_assert_int_eq(run_with_options((nt_run_options){ .cancel = cancel, .user = cancel }),
                         NT_ERR_CANCELLED);
    ck_assert_uint_eq(backend.runs, 1);
    nt_cancel_release(cancel);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("predictor", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, ports_describe_what_a_run_takes_and_gives, 0, 2);
    tcase_add_loop_test(tests, a_net_runs_without_a_transform_or_hints, 0, 2);
    tcase_add_loop_test(tests, the_reference_kernels_can_run_a_whole_cut, 0, 2);
    tcase_add_test(tests, bindings_go_by_name_and_may_ask_for_some_outputs);
    tcase_add_loop_test(tests, a_bad_input_is_named, 0, 2 * NT_COUNT_OF(bad_inputs));
    tcase_add_test(tests, a_missing_input_or_an_unknown_output_is_named);
    tcase_add_test(tests, inputs_that_share_a_hinted_symbol_must_agree);
    tcase_add_test(tests, an_output_is_written_into_the_memory_of_the_caller);
    tcase_add_test(tests, an_output_that_the_library_owns_grows);
    tcase_add_test(tests, an_output_may_not_be_an_input_a_weight_or_another_output);
    tcase_add_loop_test(tests, a_warm_run_into_reused_outputs_allocates_nothing, 0, 2);
    tcase_add_test(tests, plans_are_cached_and_the_least_recently_used_goes);
    tcase_add_loop_test(tests, later_changes_do_not_reach_a_predictor, 0, 2);
    tcase_add_loop_test(tests, a_shape_may_come_from_the_data_of_a_run, 0, 2);
    tcase_add_loop_test(tests, a_backend_may_claim_an_op_that_the_library_does_not_know, 0, 2);
    tcase_add_loop_test(tests, an_unknown_op_that_nobody_claims_is_kept_but_cannot_run, 0, 2);
    tcase_add_test(tests, a_failure_to_compile_is_reported);
    tcase_add_test(tests, a_failed_run_names_its_backend_and_spoils_no_other);
    tcase_add_test(tests, a_run_stops_at_its_timeout);
    tcase_add_test(tests, a_cancelled_run_stops_and_later_ones_do_not_start);
    return suite;
}
