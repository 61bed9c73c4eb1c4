/* libonnxifi.so as a client sees it. meson names the example plug-in in NETTRANSFORM_ONNXIFI_PLUGINS. */
#include <nettransform/onnxifi.h>

#include "tests/support/suite.h"

#define assert_code(call, code) ck_assert_int_eq((call), ONNXIFI_STATUS_##code)

/* y = x - w, where x has up to 3 rows of up to 3 columns. */
static const char difference[] =
    "op { type: 'Sub' input: 'x' input: 'w' output: 'y' } external_input: ['w', 'x'] external_output: 'y' "
    "arg { name: 'input_shape_info' tensors { name: 'x' dims: [3, 3] int32_data: [2, 5] } "
    "                               tensors { name: 'w' dims: 1 int32_data: 1 } } "
    "arg { name: 'initializers' strings: 'w' }";

static const char dense_layer[] =
    "op { type: 'FC' input: ['x', 'w', 'b'] output: 'y' } external_input: ['x', 'w', 'b'] external_output: "
    "'y' "
    "arg { name: 'input_shape_info' tensors { name: 'x' dims: [4, 3] int32_data: [2, 1] } "
    "                               tensors { name: 'w' dims: [2, 3] int32_data: [1, 1] } "
    "                               tensors { name: 'b' dims: 2 int32_data: 1 } } "
    "arg { name: 'initializers' strings: ['w', 'b'] }";

static const char unknown_op[] = "op { type: 'Unheard' input: 'x' output: 'y' } external_output: 'y'";

static onnxBackendID plugin;
static onnxBackendID cpu;
static onnxBackend backend;
static onnxGraph graph;
static float x[4];
static float y[9];
static onnxTensorDescriptorV1 input;
static onnxTensorDescriptorV1 output;
static const onnxMemoryFenceV1 blank_fence = { .tag = ONNXIFI_TAG_MEMORY_FENCE_V1 };

static onnxTensorDescriptorV1 describe(const char *name, uint32_t rank, const uint64_t *shape, float *data)
{
    return (onnxTensorDescriptorV1){ .tag = ONNXIFI_TAG_TENSOR_DESCRIPTOR_V1,
                                     .name = name,
                                     .dataType = ONNXIFI_DATATYPE_FLOAT32,
                                     .dimensions = rank,
                                     .shape = shape,
                                     .buffer = (uintptr_t)data };
}

static void set_up(void)
{
    onnxBackendID ids[2];
    size_t count = 0;
    assert_code(onnxGetBackendIDs(NULL, &count), FALLBACK);
    ck_assert_uint_eq(count, 2);
    assert_code(onnxGetBackendIDs(ids, &count), SUCCESS);
    plugin = ids[0];
    cpu = ids[1];
    assert_code(onnxInitBackend(cpu, NULL, &backend), SUCCESS);

    float w = 1;
    onnxTensorDescriptorV1 weight = describe("w", 1, (const uint64_t[]){ 1 }, &w);
    assert_code(onnxInitGraph(backend, NULL, strlen(difference), difference, 1, &weight, &graph, 0, NULL),
                SUCCESS);
    *(volatile float *)&w = 100; /* the graph has a copy */

    static const uint64_t real[] = { 2, 2 };
    static const uint64_t bound[] = { 3, 3 };
    memcpy(x, (const float[]){ 2, 3, 4, 5 }, sizeof x);
    memset(y, 0x7f, sizeof y);
    input = describe("x", 2, real, x);
    output = describe("y", 2, bound, y);
}

static void tear_down(void)
{
    assert_code(onnxReleaseGraph(graph), SUCCESS);
    assert_code(onnxReleaseBackend(backend), SUCCESS);
    assert_code(onnxReleaseBackendID(cpu), SUCCESS);
}

static void assert_leading_block(void)
{
    static const float expected[9] = { 1, 2, 0, 3, 4, 0, 0, 0, 0 };
    ck_assert_mem_eq(y, expected, sizeof y);
}

typedef void (*any_function)(void);

static any_function extension(const char *name)
{
    onnxExtensionFunctionPointer address = NULL;
    assert_code(onnxGetExtensionFunctionAddress(cpu, name, &address), SUCCESS);
    return (any_function)address;
}

#define EXTENSION(type) ((type)extension(#type))

START_TEST(a_run_waits_for_its_input_fence)
{
    onnxMemoryFenceV1 start = blank_fence;
    onnxMemoryFenceV1 end = blank_fence;
    assert_code(onnxInitEvent(backend, &start.event), SUCCESS);
    assert_code(onnxRunGraph(graph, &start, &end), UNIDENTIFIED_NAME);
    assert_code(onnxSetGraphIO(graph, 1, &input, 1, &output), SUCCESS);
    assert_code(onnxRunGraph(graph, &start, &end), SUCCESS);

    onnxEventState state;
    onnxStatus status;
    assert_code(EXTENSION(onnxWaitEventForFunction)(end.event, 5, &state, &status, NULL, NULL), SUCCESS);
    ck_assert_int_eq(state, ONNXIFI_EVENT_STATE_NONSIGNALLED);
    assert_code(onnxSignalEvent(start.event), SUCCESS);
    assert_code(onnxSignalEvent(start.event), INVALID_STATE);
    assert_code(onnxWaitEvent(end.event), SUCCESS);
    assert_code(onnxGetEventState(end.event, &state), SUCCESS);
    ck_assert_int_eq(state, ONNXIFI_EVENT_STATE_SIGNALLED);
    assert_leading_block();
    assert_code(onnxReleaseEvent(start.event), SUCCESS);
    assert_code(onnxReleaseEvent(end.event), SUCCESS);
}

START_TEST(a_run_fails_if_its_input_fence_is_given_up)
{
    onnxMemoryFenceV1 start = blank_fence;
    onnxMemoryFenceV1 end = blank_fence;
    assert_code(onnxInitEvent(backend, &start.event), SUCCESS);
    assert_code(onnxSetGraphIO(graph, 1, &input, 1, &output), SUCCESS);
    assert_code(onnxRunGraph(graph, &start, &end), SUCCESS);
    assert_code(onnxReleaseEvent(start.event), SUCCESS);
    assert_code(onnxWaitEvent(end.event), INVALID_EVENT);
    assert_code(onnxReleaseEvent(end.event), SUCCESS);
}

START_TEST(one_call_binds_runs_and_traces)
{
    onnxMemoryFenceV1 end = blank_fence;
    onnxTraceEventList traces;
    int64_t batch = 0;
    assert_code(EXTENSION(onnxSetIOAndRunGraphFunction)(graph, 1, &input, 1, &output, &end, &traces),
                SUCCESS);
    assert_code(EXTENSION(onnxGetCurrentBatchSizeFunction)(&batch), SUCCESS);
    ck_assert_int_eq(batch, 2);
    ck_assert_uint_eq(traces.numEvents, 1);
    ck_assert_str_eq(traces.traceEvents[0]->eventName, "run");
    assert_code(EXTENSION(onnxReleaseTraceEventsFunction)(&traces), SUCCESS);
    assert_code(onnxWaitEvent(end.event), SUCCESS);
    assert_code(onnxReleaseEvent(end.event), SUCCESS);
    assert_leading_block();
}

START_TEST(a_short_output_fails_the_run)
{
    onnxMemoryFenceV1 end = blank_fence;
    output.shape = (const uint64_t[]){ 1, 3 };
    assert_code(EXTENSION(onnxSetIOAndRunGraphFunction)(graph, 1, &input, 1, &output, &end, NULL), SUCCESS);
    onnxEventState state;
    onnxStatus status;
    char message[100];
    size_t length = sizeof message;
    assert_code(EXTENSION(onnxWaitEventForFunction)(end.event, 0, &state, &status, message, &length),
                SUCCESS);
    assert_code(status, MISMATCHING_SHAPE);
    assert_contains(message, "output 'y' does not fit");
    ck_assert_uint_eq(length, strlen(message));
    assert_code(onnxReleaseEvent(end.event), SUCCESS);
}

#define assert_refused(member, value, code)                                                                  \
    do {                                                                                                     \
        onnxTensorDescriptorV1 changed = input;                                                              \
        changed.member = (value);                                                                            \
        assert_code(onnxSetGraphIO(graph, 1, &changed, 1, &output), code);                                   \
    } while (0)

START_TEST(bad_descriptors_are_refused)
{
    static const uint64_t above_bound[] = { 4, 1 };
    static const uint64_t vast[] = { UINT64_C(1) << 40, UINT64_C(1) << 40 };
    assert_refused(tag, 0, UNSUPPORTED_TAG);
    assert_refused(name, NULL, INVALID_NAME);
    assert_refused(name, "z", UNIDENTIFIED_NAME);
    assert_refused(dataType, 9, INVALID_DATATYPE);
    assert_refused(dataType, ONNXIFI_DATATYPE_INT32, MISMATCHING_DATATYPE);
    assert_refused(memoryType, ONNXIFI_MEMORY_TYPE_CUDA_BUFFER, UNSUPPORTED_MEMORY_TYPE);
    assert_refused(dimensions, 1, MISMATCHING_SHAPE);
    assert_refused(shape, above_bound, MISMATCHING_SHAPE);
    assert_refused(shape, vast, INVALID_SHAPE);
    assert_refused(buffer, 0, INVALID_MEMORY_LOCATION);
    assert_refused(quantizationParams, 1, INVALID_POINTER);
}

START_TEST(bad_handles_and_models_are_refused)
{
    onnxGraph other;
    assert_code(onnxReleaseBackendID(backend), INVALID_ID);
    assert_code(onnxReleaseBackend(graph), INVALID_BACKEND);
    assert_code(onnxReleaseGraph(backend), INVALID_GRAPH);
    assert_code(onnxWaitEvent(NULL), INVALID_EVENT);
    assert_code(onnxGetBackendCompatibility(cpu, 0, ""), INVALID_SIZE);
    assert_code(onnxGetBackendCompatibility(cpu, 3, "\xff\xff\xff"), INVALID_PROTOBUF);
    assert_code(onnxInitGraph(backend, NULL, strlen(difference), difference, 0, NULL, &other, 0, NULL),
                UNIDENTIFIED_NAME);
    ck_assert_ptr_null(other);

    char reason[200];
    size_t length = sizeof reason;
    assert_code(EXTENSION(onnxGetOptionFunction)("last_error", reason, &length), SUCCESS);
    assert_contains(reason, "'w'");
}

START_TEST(each_backend_answers_for_itself)
{
    char name[4];
    size_t size = 3;
    assert_code(onnxGetBackendInfo(cpu, ONNXIFI_BACKEND_NAME, name, &size), FALLBACK);
    assert_code(onnxGetBackendInfo(cpu, ONNXIFI_BACKEND_NAME, name, &size), SUCCESS);
    ck_assert_str_eq(name, "cpu");
    assert_code(onnxGetBackendCompatibility(cpu, strlen(difference), difference), SUCCESS);
    assert_code(onnxGetBackendCompatibility(cpu, strlen(unknown_op), unknown_op), UNSUPPORTED_OPERATOR);
    assert_code(onnxGetBackendCompatibility(plugin, strlen(dense_layer), dense_layer), SUCCESS);
    assert_code(onnxGetBackendCompatibility(plugin, strlen(difference), difference), UNSUPPORTED_OPERATOR);
}

START_TEST(a_plug_in_runs_a_graph)
{
    onnxBackend card;
    onnxGraph layer;
    float w[] = { 1, 2, 3, -1, 0, 1 };
    float b[] = { 10, 20 };
    const onnxTensorDescriptorV1 weights[] = { describe("w", 2, (const uint64_t[]){ 2, 3 }, w),
                                               describe("b", 1, (const uint64_t[]){ 2 }, b) };
    assert_code(onnxInitBackend(plugin, NULL, &card), SUCCESS);
    assert_code(onnxInitGraph(card, NULL, strlen(dense_layer), dense_layer, 2, weights, &layer, 0, NULL),
                SUCCESS);

    onnxMemoryFenceV1 end = blank_fence;
    input.shape = (const uint64_t[]){ 1, 3 };
    output.shape = (const uint64_t[]){ 1, 2 };
    assert_code(EXTENSION(onnxSetIOAndRunGraphFunction)(layer, 1, &input, 1, &output, &end, NULL), SUCCESS);
    assert_code(onnxWaitEvent(end.event), SUCCESS);
    ck_assert_float_eq(y[0], 2 + 6 + 12 + 10);
    ck_assert_float_eq(y[1], -2 + 4 + 20);
    assert_code(onnxReleaseEvent(end.event), SUCCESS);
    assert_code(onnxReleaseGraph(layer), SUCCESS);
    assert_code(onnxReleaseBackend(card), SUCCESS);
}

START_TEST(options_are_the_librarys)
{
    onnxSetOptionFunction set = EXTENSION(onnxSetOptionFunction);
    onnxGetOptionFunction get = EXTENSION(onnxGetOptionFunction);
    assert_code(set("no_such_option", "1"), INVALID_NAME);
    assert_code(set("plan_cache_size", "many"), UNSUPPORTED_ATTRIBUTE);
    assert_code(set("plan_cache_size", "17"), SUCCESS);
    char value[3];
    size_t length = 2;
    assert_code(get("plan_cache_size", value, &length), FALLBACK);
    length = sizeof value;
    assert_code(get("plan_cache_size", value, &length), SUCCESS);
    ck_assert_uint_eq(length, 2);
    ck_assert_str_eq(value, "17");
}

Suite *test_suite(void)
{
    TCase *tests;
    Suite *suite = suite_with_case("libonnxifi", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_run_waits_for_its_input_fence);
    tcase_add_test(tests, a_run_fails_if_its_input_fence_is_given_up);
    tcase_add_test(tests, one_call_binds_runs_and_traces);
    tcase_add_test(tests, a_short_output_fails_the_run);
    tcase_add_test(tests, bad_descriptors_are_refused);
    tcase_add_test(tests, bad_handles_and_models_are_refused);
    tcase_add_test(tests, each_backend_answers_for_itself);
    tcase_add_test(tests, a_plug_in_runs_a_graph);
    tcase_add_test(tests, options_are_the_librarys);
    return suite;
}
