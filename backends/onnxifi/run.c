/* ONNXIFI can't stop a run, and a call's memory is gone once it times out. So the library works on copies,
 * which stay with the graph until it is done with them. */
#include <time.h>

#include "descriptors.h"
#include "graph.h"

enum {
    WAIT_SLICE_MS = 5, /* between checks for a timeout or cancellation */
    FIRST_PAUSE_NS = 10000,
    LONGEST_PAUSE_NS = 1000000,
    MESSAGE_SIZE = 512
};

typedef struct operand {
    nt_onnxifi_fields fields;
    void *data;
} operand;

typedef struct nt_onnxifi_job {
    struct nt_onnxifi_job *next;
    onnxEvent start; /* only in the plain call sequence */
    onnxEvent end;
    bool is_running;
    onnxStatus result;
    char message[MESSAGE_SIZE];
    size_t n_operands; /* that are set up: the inputs, and then the outputs */
    onnxTensorDescriptorV1 *descriptors;
    operand operands[];
} job;

static void free_job(const nt_onnxifi_graph *graph, job *j)
{
    nt_host *host = graph->source->host;
    if (j->start)
        graph->library->release_event(j->start);
    if (j->end)
        graph->library->release_event(j->end);
    for (size_t i = 0; i < j->n_operands; i++)
        nt_host_free(host, j->operands[i].data);
    nt_host_free(host, j->descriptors);
    nt_host_free(host, j);
}

static nt_status add_operand(const nt_onnxifi_graph *graph, const nt_call *call, job *j)
{
    size_t index = j->n_operands;
    size_t n_inputs = call->graph->n_inputs;
    bool is_input = index < n_inputs;
    const nt_value *value =
        is_input ? graph->source->inputs[index] : graph->source->outputs[index - n_inputs];
    nt_view view = is_input ? *call->inputs[index] : *call->outputs[index - n_inputs];
    size_t bytes = nt_dtype_bytes(view.dtype, view.count);
    operand *added = &j->operands[index];
    added->data = nt_host_allocate(call->host, bytes);
    if (!added->data)
        return NT_ERR_MEMORY;
    j->n_operands++;
    if (is_input && bytes > 0)
        memcpy(added->data, view.data, bytes);
    view.data = added->data;
    view.quantization = graph->model->format == NT_FORMAT_CAFFE2 ? value->quantization : NULL;
    j->descriptors[index] =
        is_input
            ? nt_onnxifi_describe(graph->model->input_names[index], &view, &added->fields)
            : nt_onnxifi_describe_output(graph->model->output_names[index - n_inputs], &view, &added->fields);
    return NT_OK;
}

static nt_status start_in_steps(const nt_onnxifi_graph *graph, const nt_call *call, job *j,
                                onnxMemoryFenceV1 *end)
{
    const nt_onnxifi_library *library = graph->library;
    uint32_t n_inputs = (uint32_t)call->graph->n_inputs;
    onnxStatus status = library->set_graph_io(graph->handle, n_inputs, j->descriptors,
                                              (uint32_t)call->graph->n_outputs, j->descriptors + n_inputs);
    if (status != ONNXIFI_STATUS_SUCCESS)
        return nt_onnxifi_check(call->host, "onnxSetGraphIO", status, "");
    onnxMemoryFenceV1 start = *end;
    status = library->init_event(graph->backend, &start.event);
    if (status != ONNXIFI_STATUS_SUCCESS)
        return nt_onnxifi_check(call->host, "onnxInitEvent", status, "");
    j->start = start.event;
    /* The inputs are ready, and signalling first leaves no failure that could strand a run. */
    status = library->signal_event(start.event);
    if (status != ONNXIFI_STATUS_SUCCESS)
        return nt_onnxifi_check(call->host, "onnxSignalEvent", status, "");
    return nt_onnxifi_check(call->host, "onnxRunGraph", library->run_graph(graph->handle, &start, end), "");
}

static nt_status start_at_once(const nt_onnxifi_graph *graph, const nt_call *call, job *j,
                               onnxMemoryFenceV1 *end)
{
    uint32_t n_inputs = (uint32_t)call->graph->n_inputs;
    onnxStatus status = graph->library->set_io_and_run(graph->handle, n_inputs, j->descriptors,
                                                       (uint32_t)call->graph->n_outputs,
                                                       j->descriptors + n_inputs, end, NULL);
    return nt_onnxifi_check(call->host, "onnxSetIOAndRunGraph", status, "");
}

static nt_status start(const nt_onnxifi_graph *graph, const nt_call *call, job *j)
{
    size_t count = call->graph->n_inputs + call->graph->n_outputs;
    j->descriptors = nt_host_allocate(call->host, count * sizeof *j->descriptors);
    nt_status status = j->descriptors ? NT_OK : NT_ERR_MEMORY;
    while (status == NT_OK && j->n_operands < count)
        status = add_operand(graph, call, j);
    if (status != NT_OK)
        return status;
    onnxMemoryFenceV1 end = { .tag = ONNXIFI_TAG_MEMORY_FENCE_V1, .type = ONNXIFI_SYNCHRONIZATION_EVENT };
    status = graph->library->set_io_and_run ? start_at_once(graph, call, j, &end)
                                            : start_in_steps(graph, call, j, &end);
    j->is_running = status == NT_OK;
    j->end = j->is_running ? end.event : NULL;
    return status;
}

static nt_status wait_a_slice(const nt_onnxifi_library *library, nt_host *host, job *j)
{
    onnxEventState state = ONNXIFI_EVENT_STATE_INVALID;
    size_t length = sizeof j->message - 1;
    onnxStatus status =
        library->wait_event_for(j->end, WAIT_SLICE_MS, &state, &j->result, j->message, &length);
    if (status != ONNXIFI_STATUS_SUCCESS)
        return nt_onnxifi_check(host, "onnxWaitEventFor", status, "");
    j->is_running = state != ONNXIFI_EVENT_STATE_SIGNALLED;
    if (!j->is_running && length < sizeof j->message)
        j->message[length] = '\0';
    return NT_OK;
}

static onnxStatus poll_job(const nt_onnxifi_library *library, job *j)
{
    onnxEventState state = ONNXIFI_EVENT_STATE_INVALID;
    onnxStatus status = library->get_event_state(j->end, &state);
    if (status == ONNXIFI_STATUS_SUCCESS && state == ONNXIFI_EVENT_STATE_SIGNALLED) {
        j->is_running = false;
        j->result = library->wait_event(j->end);
    }
    return status;
}

static nt_status poll_or_pause(const nt_onnxifi_library *library, nt_host *host, job *j,
                               struct timespec *pause)
{
    nt_status status = nt_onnxifi_check(host, "onnxGetEventState", poll_job(library, j), "");
    if (status == NT_OK && j->is_running) {
        nanosleep(pause, NULL);
        if (pause->tv_nsec < LONGEST_PAUSE_NS)
            pause->tv_nsec += pause->tv_nsec / 2;
    }
    return status;
}

static nt_status await(const nt_onnxifi_library *library, nt_call *call, job *j)
{
    struct timespec pause = { .tv_nsec = FIRST_PAUSE_NS };
    nt_status status = NT_OK;
    while (status == NT_OK && j->is_running) {
        status = library->wait_event_for ? wait_a_slice(library, call->host, j)
                                         : poll_or_pause(library, call->host, j, &pause);
        if (status == NT_OK && j->is_running)
            status = nt_call_check(call);
    }
    return status;
}

static void retire(nt_onnxifi_graph *graph, job *j)
{
    if (!j->is_running) {
        free_job(graph, j);
        return;
    }
    pthread_mutex_lock(&graph->lock);
    j->next = graph->abandoned;
    graph->abandoned = j;
    pthread_mutex_unlock(&graph->lock);
}

/* A run waits for the abandoned ones, so that they can't pile up on a stuck device, nor be bound anew. */
static nt_status await_abandoned(nt_onnxifi_graph *graph, nt_call *call)
{
    pthread_mutex_lock(&graph->lock);
    job *next = graph->abandoned;
    graph->abandoned = NULL;
    pthread_mutex_unlock(&graph->lock);
    nt_status status = NT_OK;
    while (next) {
        job *j = next;
        next = j->next;
        if (status == NT_OK)
            status = await(graph->library, call, j);
        retire(graph, j);
    }
    return status;
}

static nt_status read_outputs(const nt_call *call, const job *j)
{
    nt_status status = nt_onnxifi_check(call->host, "the run", j->result, j->message);
    for (size_t i = 0; status == NT_OK && i < call->graph->n_outputs; i++) {
        size_t index = call->graph->n_inputs + i;
        status = nt_onnxifi_read_output(call->host, &j->descriptors[index], j->operands[index].data,
                                        call->outputs[i]);
    }
    return status;
}

nt_status nt_onnxifi_run(nt_onnxifi_graph *graph, nt_call *call)
{
    nt_status status = await_abandoned(graph, call);
    if (status != NT_OK)
        return status;
    job *j = nt_host_allocate(call->host,
                              sizeof *j + (call->graph->n_inputs + call->graph->n_outputs) * sizeof(operand));
    if (!j)
        return NT_ERR_MEMORY;
    memset(j, 0, sizeof *j);
    status = start(graph, call, j);
    if (status == NT_OK)
        status = await(graph->library, call, j);
    if (status == NT_OK)
        status = read_outputs(call, j);
    retire(graph, j);
    return status;
}

void nt_onnxifi_finish_abandoned(nt_onnxifi_graph *graph)
{
    while (graph->abandoned) {
        job *j = graph->abandoned;
        graph->abandoned = j->next;
        graph->library->wait_event(j->end);
        free_job(graph, j);
    }
}
