/* The onnxifi backend on a mock library: arguments, the plain call sequence, and failures. */
#include <nettransform/plugin.h>

#include "base/checked.h"
#include "mock_library.h"
#include "tests/support/fixture.h"

#define BYTES(...) ((const uint8_t[]){ __VA_ARGS__ })

static fixture *f;

static void set_up(void)
{
    mock = (mock_state){ .n_ids = 1 };
}

static void tear_down(void)
{
    fixture_end(f);
    ck_assert_int_eq(mock.live_ids, 0);
    ck_assert_int_eq(mock.live_backends, 0);
    ck_assert_int_eq(mock.live_graphs, 0);
    ck_assert_int_eq(mock.live_events, 0);
}

static nt_status load(const char *more)
{
    return nt_plugin_load(f->ctx, PLUGIN_PATH, text_of(f, "library=%s%s", LIBRARY_PATH, more), NULL);
}

/* The mock's answer is not Relu's, which shows who ran it. */
static void begin(nt_format format, const char *arguments)
{
    f = fixture_begin(format);
    assert_ok(load(arguments));
    add_input(f, "x", "1,2");
    add_op(f, "y = Relu(x)");
    add_outputs(f, "y");
}

static void check_run(void)
{
    assert_tensor(RUN(f, tensor_of(f, "1,2", FLOATS(-3, 4)))[0], "1,2", FLOATS(-2, 5));
}

static nt_status try_run(nt_tensor *input, int64_t timeout_us)
{
    nt_status status = f->predictor ? NT_OK : nt_predictor_create(f->ws, f->net, NULL, &f->predictor);
    if (status != NT_OK)
        return status;
    nt_binding output = { 0 };
    nt_run_options options = { .struct_size = sizeof options, .timeout_us = timeout_us };
    status = nt_predictor_run(f->predictor, &(nt_binding){ .tensor = input }, 1, &output, 1, &options);
    nt_tensor_release(output.tensor);
    return status;
}

static void fail_in(const char *function, onnxStatus failure)
{
    mock.failing_function = function;
    mock.failure = failure;
}

START_TEST(the_plain_sequence_runs_a_net)
{
    begin(format_at(_i), "");
    transform(f);
    ck_assert_str_eq(cut_of(f), "onnxifi[0]");
    check_run();
    check_run();
    ck_assert_int_eq(mock.runs, 2);
    ck_assert_int_eq(mock.live_events, 0);
    assert_fails(nt_context_set_option(f->ctx, "onnxifi.speed", "1"), NT_ERR_NOT_FOUND, "has none");
}
END_TEST

static const struct {
    const char *arguments;
    const char *cut;
    nt_format format;
    bool is_netdef;
} choices[] = {
    { "", "onnxifi0[0]", NT_FORMAT_CAFFE2, false },
    { ",id=1", "onnxifi[0]", NT_FORMAT_CAFFE2, true },
    { ",id=1", "onnxifi[0]", NT_FORMAT_ONNX, false },
    { ",id=1,format=onnx", "onnxifi[0]", NT_FORMAT_CAFFE2, false },
    { ",id=0,format=netdef", "onnxifi[0]", NT_FORMAT_CAFFE2, true },
};

START_TEST(the_format_follows_the_id_the_net_and_the_argument)
{
    mock.n_ids = 2;
    begin(choices[_i].format, choices[_i].arguments);
    ck_assert_int_eq(mock.live_ids, *choices[_i].arguments ? 1 : 2);
    transform(f);
    ck_assert_str_eq(cut_of(f), choices[_i].cut);
    ck_assert(mock.got_netdef == choices[_i].is_netdef);
}
END_TEST

START_TEST(a_bad_load_names_its_cause)
{
    f = fixture_begin(NT_FORMAT_ONNX);
    assert_fails(nt_plugin_load(f->ctx, PLUGIN_PATH, NULL, NULL), NT_ERR_ARGUMENT, "library=PATH");
    assert_fails(load(".missing"), NT_ERR_IO, "can't load the ONNXIFI library");
    assert_fails(nt_plugin_load(f->ctx, PLUGIN_PATH, "library=" PLUGIN_PATH, NULL), NT_ERR_BACKEND,
                 "it has no onnxGetBackendIDs");
    assert_fails(load(",format=json"), NT_ERR_ARGUMENT, "auto, netdef or onnx");
    assert_fails(load(",id=1"), NT_ERR_ARGUMENT, "backends are 0 to 0");
    assert_fails(load(",id=-0"), NT_ERR_ARGUMENT, "id is '-0'");
    assert_fails(load(",speed=1"), NT_ERR_NOT_FOUND, "speed");
    mock.n_ids = 0;
    assert_fails(load(""), NT_ERR_BACKEND, "has no backends");
    fail_in("onnxGetBackendIDs", 0x999);
    assert_fails(load(""), NT_ERR_BACKEND, "onnxGetBackendIDs gave the unknown status 0x999");
}
END_TEST

START_TEST(a_refusal_is_reported_and_a_lost_device_fails_the_transform)
{
    begin(NT_FORMAT_ONNX, "");
    fail_in("onnxGetBackendCompatibility", ONNXIFI_STATUS_UNSUPPORTED_OPERATOR);
    transform(f);
    assert_contains(placement_of(f, 0)->reason, "UNSUPPORTED_OPERATOR (it doesn't run an operator)");
    mock.failure = ONNXIFI_STATUS_FALLBACK;
    transform(f);
    assert_contains(placement_of(f, 0)->reason, "FALLBACK");
    mock.failure = ONNXIFI_STATUS_BACKEND_UNAVAILABLE;
    assert_fails(try_transform(f), NT_ERR_BACKEND, "the device is not available");
}
END_TEST

START_TEST(what_onnxifi_cannot_pass_stays_on_the_host)
{
    begin(NT_FORMAT_ONNX, "");
    add_input(f, "free", "n,2");
    add_op(f, "flags = IsNaN(y)");
    add_op(f, "z = Relu(free)");
    add_outputs(f, "flags, z");
    transform(f);
    assert_contains(placement_of(f, 1)->reason, "'flags' is bool");
    assert_contains(placement_of(f, 2)->reason, "no upper bound");
}
END_TEST

START_TEST(onnx_embeds_only_small_weights)
{
    f = fixture_begin(format_at(_i));
    mock.n_ids = 2;
    assert_ok(load(",id=1"));
    add_input(f, "x", "1,65");
    add_weight(f, "large", tensor_of(f, "1,65", NULL));
    add_weight(f, "small", tensor_of(f, "1", NULL));
    add_op(f, "a = Add(x, large)");
    add_op(f, "b = Mul(a, small)");
    add_op(f, "y = Sub(b, large)");
    add_outputs(f, "y");
    transform(f);
    assert_ok(try_run(tensor_of(f, "1,65", NULL), 0));
    ck_assert_uint_eq(mock.n_weights, format_at(_i) == NT_FORMAT_ONNX ? 1 : 2);
}
END_TEST

static const char *const steps[] = {
    "onnxInitBackend", "onnxInitGraph", "onnxSetGraphIO",    "onnxInitEvent",
    "onnxSignalEvent", "onnxRunGraph",  "onnxGetEventState", "onnxWaitEvent"
};

START_TEST(each_step_may_fail_and_the_next_run_works)
{
    begin(NT_FORMAT_ONNX, "");
    transform(f);
    fail_in(steps[_i], ONNXIFI_STATUS_NO_DEVICE_MEMORY);
    const char *culprit = strcmp(steps[_i], "onnxWaitEvent") == 0 ? "the run" : steps[_i];
    assert_fails(try_run(tensor_of(f, "1,2", NULL), 0), NT_ERR_BACKEND,
                 text_of(f, "%s gave NO_DEVICE_MEMORY (the device is out of memory)", culprit));
    mock.failing_function = NULL;
    check_run();
}
END_TEST

START_TEST(a_device_that_does_not_start_is_noticed_before_any_run)
{
    f = fixture_begin(NT_FORMAT_ONNX);
    assert_ok(load(""));
    set_option(f, "max_batch_size", "4");
    add_input(f, "x", "n,2");
    add_op(f, "y = Relu(x)");
    add_outputs(f, "y");
    transform(f);
    fail_in("onnxInitBackend", ONNXIFI_STATUS_NO_DEVICE_RESOURCES);
    assert_fails(nt_predictor_create(f->ws, f->net, NULL, &f->predictor), NT_ERR_BACKEND, "fails to start");
}
END_TEST

START_TEST(a_run_that_times_out_keeps_its_buffers_until_it_ends)
{
    mock.has_timed_wait = _i / 2;
    begin(NT_FORMAT_ONNX, "");
    transform(f);
    check_run();
    mock.holds_runs = true;
    for (int round = 0; round < 2; round++) {
        assert_fails(try_run(tensor_of(f, "1,2", NULL), 100000), NT_ERR_TIMEOUT, "");
        ck_assert_int_eq(mock.live_events, 2);
    }
    ck_assert_int_eq(mock.runs, 1);
    ck_assert_int_eq(mock.timed_waits > 0, mock.has_timed_wait);
    if (_i % 2 == 0) {
        mock.holds_runs = false;
        check_run();
        ck_assert_int_eq(mock.runs, 3);
    } else {
        nt_predictor_release(f->predictor);
        f->predictor = NULL;
        ck_assert_int_eq(mock.runs, 2);
    }
}
END_TEST

/* The bytes and offsets are those that Caffe2's own op was seen to turn into each other. */
START_TEST(quantized_results_are_shifted_by_128_and_inputs_are_not)
{
    const nt_quantization pair = { sizeof pair, 1, FLOATS(0.5F), INT32S(7), 0 };
    f = fixture_begin(NT_FORMAT_CAFFE2);
    assert_ok(load(",format=netdef"));
    add_input(f, "x", "1,5,uint8");
    assert_ok(nt_shape_hints_quantize(f->hints, "x", &pair));
    add_op(f, "y = Int8Relu(x)");
    add_outputs(f, "y");
    transform(f);
    nt_tensor *x = tensor_of(f, "1,5,uint8", BYTES(200, 1, 2, 3, 4));
    assert_ok(nt_tensor_set_quantization(x, &pair));
    mock.output_scale = 0.5F;
    mock.output_offset = -121;
    const nt_tensor *y = RUN(f, x)[0];
    assert_tensor(y, "1,5,uint8", BYTES(126, 127, 128, 129, 130));
    ck_assert_int_eq(nt_tensor_view(y)->quantization->zero_points[0], 7);
    ck_assert_int_eq(mock.first_input_byte, 200);
    ck_assert_int_eq(mock.input_offset, 7);
    mock.output_offset = 7;
    assert_fails(try_run(x, 0), NT_ERR_BACKEND, "offset 7, but the net needs 0.5 and -121");
}
END_TEST

START_TEST(any_allocation_of_a_load_transform_or_run_may_fail)
{
    nt_status status = NT_ERR_MEMORY;
    for (size_t failing = 1; status != NT_OK; failing++) {
        if (failing > 1)
            tear_down();
        f = fixture_begin(format_at(_i));
        add_input(f, "x", "1,2");
        add_op(f, "y = Relu(x)");
        add_outputs(f, "y");
        nt_tensor *x = tensor_of(f, "1,2", NULL);
        f->memory.failing_call = f->memory.calls + failing;
        status = load(",format=netdef");
        if (status == NT_OK)
            status = try_transform(f);
        if (status == NT_OK)
            status = try_run(x, 0);
        ck_assert_msg(status == NT_OK || status == NT_ERR_MEMORY, "%s", nt_last_error());
    }
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("onnxifi_backend_mock", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, the_plain_sequence_runs_a_net, 0, 2);
    tcase_add_loop_test(tests, the_format_follows_the_id_the_net_and_the_argument, 0, NT_COUNT_OF(choices));
    tcase_add_test(tests, a_bad_load_names_its_cause);
    tcase_add_test(tests, a_refusal_is_reported_and_a_lost_device_fails_the_transform);
    tcase_add_test(tests, what_onnxifi_cannot_pass_stays_on_the_host);
    tcase_add_loop_test(tests, onnx_embeds_only_small_weights, 0, 2);
    tcase_add_loop_test(tests, each_step_may_fail_and_the_next_run_works, 0, NT_COUNT_OF(steps));
    tcase_add_test(tests, a_device_that_does_not_start_is_noticed_before_any_run);
    tcase_add_loop_test(tests, a_run_that_times_out_keeps_its_buffers_until_it_ends, 0, 4);
    tcase_add_test(tests, quantized_results_are_shifted_by_128_and_inputs_are_not);
    tcase_add_loop_test(tests, any_allocation_of_a_load_transform_or_run_may_fail, 0, 2);
    return suite;
}
