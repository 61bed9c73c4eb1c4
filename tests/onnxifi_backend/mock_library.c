#include "mock_library.h"

#include <stdlib.h>
#include <string.h>

mock_state mock;

typedef struct binding {
    onnxTensorDescriptorV1 input;
    onnxTensorDescriptorV1 output;
} binding;

typedef struct event {
    bool is_signalled;
    const binding *run; /* that it ends */
} event;

static char ids[2];

static bool fails(const char *function)
{
    return mock.failing_function && strcmp(mock.failing_function, function) == 0;
}

static onnxStatus create(const char *function, size_t size, int *live, void **out)
{
    if (fails(function))
        return mock.failure;
    *out = calloc(1, size);
    if (!*out)
        return ONNXIFI_STATUS_NO_SYSTEM_MEMORY;
    ++*live;
    return ONNXIFI_STATUS_SUCCESS;
}

static onnxStatus destroy(void *object, int *live)
{
    free(object);
    --*live;
    return ONNXIFI_STATUS_SUCCESS;
}

static void *data_of(const onnxTensorDescriptorV1 *tensor)
{
    void *data = NULL;
    uintptr_t address = (uintptr_t)tensor->buffer;
    memcpy((void *)&data, &address, sizeof data);
    return data;
}

static void finish(event *end)
{
    if (end->is_signalled || !end->run)
        return;
    const onnxTensorDescriptorV1 *input = &end->run->input;
    const onnxTensorDescriptorV1 *output = &end->run->output;
    size_t count = 1;
    for (uint32_t axis = 0; axis < output->dimensions; axis++)
        count *= output->shape[axis];
    for (size_t i = 0; i < count; i++) {
        if (output->quantizationParams)
            ((int8_t *)data_of(output))[i] = (int8_t)((int)i - 2);
        else
            ((float *)data_of(output))[i] = ((const float *)data_of(input))[i] + 1;
    }
    if (output->quantizationParams) {
        mock.first_input_byte = *(const uint8_t *)data_of(input);
        mock.input_offset = input->biases[0];
        *(float *)output->scales = mock.output_scale;
        *(int32_t *)output->biases = mock.output_offset;
    }
    end->is_signalled = true;
    mock.runs++;
}

onnxStatus onnxGetBackendIDs(onnxBackendID *out, size_t *count)
{
    if (fails(__func__))
        return mock.failure;
    size_t capacity = *count;
    *count = mock.n_ids;
    if (!out || capacity < mock.n_ids)
        return ONNXIFI_STATUS_FALLBACK;
    for (size_t i = 0; i < mock.n_ids; i++, mock.live_ids++)
        out[i] = &ids[i];
    return ONNXIFI_STATUS_SUCCESS;
}

onnxStatus onnxReleaseBackendID(onnxBackendID id)
{
    (void)id;
    return destroy(NULL, &mock.live_ids);
}

onnxStatus onnxGetBackendInfo(onnxBackendID id, onnxBackendInfo what, void *value, size_t *size)
{
    if (what != ONNXIFI_BACKEND_DEVICE)
        return ONNXIFI_STATUS_UNSUPPORTED_ATTRIBUTE;
    const char *name = id == &ids[1] ? "Mock Caffe2" : "Mock Onnx";
    size_t capacity = *size;
    *size = strlen(name) + 1;
    if (capacity < *size)
        return ONNXIFI_STATUS_FALLBACK;
    memcpy(value, name, *size);
    return ONNXIFI_STATUS_SUCCESS;
}

onnxStatus onnxGetBackendCompatibility(onnxBackendID id, size_t model_size, const void *model)
{
    (void)id;
    mock.got_netdef = memmem(model, model_size, "input_shape_info", strlen("input_shape_info")) != NULL;
    return fails(__func__) ? mock.failure : ONNXIFI_STATUS_SUCCESS;
}

onnxStatus onnxInitBackend(onnxBackendID id, const uint64_t *properties, onnxBackend *out)
{
    (void)id, (void)properties;
    return create(__func__, 1, &mock.live_backends, out);
}

onnxStatus onnxReleaseBackend(onnxBackend backend)
{
    return destroy(backend, &mock.live_backends);
}

onnxStatus onnxInitEvent(onnxBackend backend, onnxEvent *out)
{
    (void)backend;
    return create(__func__, sizeof(event), &mock.live_events, out);
}

onnxStatus onnxSignalEvent(onnxEvent signalled)
{
    ((event *)signalled)->is_signalled = true;
    return fails(__func__) ? mock.failure : ONNXIFI_STATUS_SUCCESS;
}

onnxStatus onnxGetEventState(onnxEvent asked, onnxEventState *state)
{
    if (fails(__func__))
        return mock.failure;
    if (!mock.holds_runs)
        finish(asked);
    *state =
        ((event *)asked)->is_signalled ? ONNXIFI_EVENT_STATE_SIGNALLED : ONNXIFI_EVENT_STATE_NONSIGNALLED;
    return ONNXIFI_STATUS_SUCCESS;
}

onnxStatus onnxWaitEvent(onnxEvent awaited)
{
    finish(awaited);
    return fails(__func__) ? mock.failure : ONNXIFI_STATUS_SUCCESS;
}

static onnxStatus wait_event_for(onnxEvent awaited, uint32_t timeout_ms, onnxEventState *state,
                                 onnxStatus *run_status, char *message, size_t *message_length)
{
    (void)timeout_ms, (void)message;
    mock.timed_waits++;
    *run_status = ONNXIFI_STATUS_SUCCESS;
    *message_length = 0;
    return onnxGetEventState(awaited, state);
}

onnxStatus onnxGetExtensionFunctionAddress(onnxBackendID id, const char *name,
                                           onnxExtensionFunctionPointer *out)
{
    (void)id;
    if (!mock.has_timed_wait || strcmp(name, "onnxWaitEventForFunction") != 0)
        return ONNXIFI_STATUS_UNIDENTIFIED_NAME;
    *out = (onnxExtensionFunctionPointer)(void (*)(void))wait_event_for;
    return ONNXIFI_STATUS_SUCCESS;
}

onnxStatus onnxReleaseEvent(onnxEvent released)
{
    return destroy(released, &mock.live_events);
}

onnxStatus onnxInitGraph(onnxBackend backend, const uint64_t *properties, size_t model_size,
                         const void *model, uint32_t weight_count, const onnxTensorDescriptorV1 *weights,
                         onnxGraph *out, uint32_t max_seq_length, void *deferred_weight_reader)
{
    (void)backend, (void)properties, (void)model_size, (void)model;
    (void)weights, (void)max_seq_length, (void)deferred_weight_reader;
    mock.n_weights = weight_count;
    return create(__func__, sizeof(binding), &mock.live_graphs, out);
}

onnxStatus onnxSetGraphIO(onnxGraph graph, uint32_t input_count, const onnxTensorDescriptorV1 *inputs,
                          uint32_t output_count, const onnxTensorDescriptorV1 *outputs)
{
    if (input_count != 1 || output_count != 1)
        return ONNXIFI_STATUS_UNIDENTIFIED_NAME;
    *(binding *)graph = (binding){ inputs[0], outputs[0] };
    return fails(__func__) ? mock.failure : ONNXIFI_STATUS_SUCCESS;
}

onnxStatus onnxRunGraph(onnxGraph graph, const onnxMemoryFenceV1 *input, onnxMemoryFenceV1 *output)
{
    if (input->tag != ONNXIFI_TAG_MEMORY_FENCE_V1 || output->tag != ONNXIFI_TAG_MEMORY_FENCE_V1)
        return ONNXIFI_STATUS_UNSUPPORTED_TAG;
    onnxStatus status = create(__func__, sizeof(event), &mock.live_events, &output->event);
    if (status == ONNXIFI_STATUS_SUCCESS && ((const event *)input->event)->is_signalled)
        ((event *)output->event)->run = graph;
    return status;
}

onnxStatus onnxReleaseGraph(onnxGraph graph)
{
    return destroy(graph, &mock.live_graphs);
}
