/* Graphs and their runs. Each run has a thread, so that no call waits for an input fence or a result. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "server.h"

typedef struct server_graph {
    handle_kind kind;
    nt_context *ctx;
    nt_predictor *predictor;
    pthread_mutex_t lock; /* of the rest */
    pthread_cond_t idle;
    size_t n_running;
    bindings *bindings; /* from onnxSetGraphIO */
} server_graph;

typedef struct run {
    server_graph *graph;
    bindings *bindings;
    server_event *start; /* may be NULL */
    server_event *end;
} run;

static _Thread_local int64_t current_batch_size = NT_UNKNOWN;

onnxStatus graph_create(nt_context *ctx, nt_predictor *predictor, onnxGraph *created)
{
    server_graph *g = malloc(sizeof *g);
    if (!g)
        return fail_memory();
    *g = (server_graph){ .kind = HANDLE_GRAPH, .ctx = ctx, .predictor = predictor };
    pthread_mutex_init(&g->lock, NULL);
    pthread_cond_init(&g->idle, NULL);
    *created = g;
    return ONNXIFI_STATUS_SUCCESS;
}

static onnxStatus check_graph(onnxGraph handle)
{
    return is_handle(handle, HANDLE_GRAPH) ? ONNXIFI_STATUS_SUCCESS
                                           : fail(ONNXIFI_STATUS_INVALID_GRAPH, "that is not a graph");
}

onnxStatus onnxReleaseGraph(onnxGraph graph)
{
    TRY(check_graph(graph));
    server_graph *g = graph;
    pthread_mutex_lock(&g->lock);
    while (g->n_running > 0)
        pthread_cond_wait(&g->idle, &g->lock);
    pthread_mutex_unlock(&g->lock);
    bindings_release(g->bindings);
    nt_predictor_release(g->predictor);
    pthread_cond_destroy(&g->idle);
    pthread_mutex_destroy(&g->lock);
    free(g);
    return ONNXIFI_STATUS_SUCCESS;
}

static void end_run(run *r)
{
    server_graph *g = r->graph;
    bindings_release(r->bindings);
    event_drop(r->start);
    event_drop(r->end);
    free(r);
    pthread_mutex_lock(&g->lock);
    g->n_running--;
    pthread_cond_broadcast(&g->idle);
    pthread_mutex_unlock(&g->lock);
}

static void *perform(void *argument)
{
    run *r = argument;
    onnxStatus status = r->start ? event_wait(r->start) : ONNXIFI_STATUS_SUCCESS;
    if (status == ONNXIFI_STATUS_SUCCESS)
        status = bindings_run(r->bindings);
    event_finish(r->end, status);
    end_run(r);
    return NULL;
}

static onnxStatus start_run(server_graph *g, bindings *b, server_event *start, onnxMemoryFenceV1 *fence)
{
    server_event *end = event_create(false);
    run *r = end ? malloc(sizeof *r) : NULL;
    if (!r) {
        event_drop(end);
        return fail_memory();
    }
    *r = (run){ g, bindings_retain(b), start ? event_retain(start) : NULL, event_retain(end) };
    pthread_mutex_lock(&g->lock);
    g->n_running++;
    pthread_mutex_unlock(&g->lock);

    pthread_t thread;
    if (pthread_create(&thread, NULL, perform, r) != 0) {
        end_run(r);
        event_drop(end);
        return fail(ONNXIFI_STATUS_NO_SYSTEM_RESOURCES, "no thread could be started for the run");
    }
    pthread_detach(thread);
    current_batch_size = bindings_batch_size(b);
    fence->event = end;
    return ONNXIFI_STATUS_SUCCESS;
}

static onnxStatus check_fence(const onnxMemoryFenceV1 *fence)
{
    if (!fence)
        return fail_null("a fence");
    if (fence->tag != ONNXIFI_TAG_MEMORY_FENCE_V1)
        return fail(ONNXIFI_STATUS_UNSUPPORTED_TAG, "a fence has an unknown tag");
    if (fence->type == ONNXIFI_SYNCHRONIZATION_EVENT)
        return ONNXIFI_STATUS_SUCCESS;
    return fail(fence->type == ONNXIFI_SYNCHRONIZATION_IMPLICIT ? ONNXIFI_STATUS_UNSUPPORTED_FENCE_TYPE
                                                                : ONNXIFI_STATUS_INVALID_FENCE_TYPE,
                "a fence must be an event");
}

/* A failure leaves the graph with none, so that no later run writes to buffers that the client has given up.
 */
onnxStatus onnxSetGraphIO(onnxGraph graph, uint32_t input_count, const onnxTensorDescriptorV1 *inputs,
                          uint32_t output_count, const onnxTensorDescriptorV1 *outputs)
{
    TRY(check_graph(graph));
    server_graph *g = graph;
    bindings *b = NULL;
    onnxStatus status = bindings_create(g->ctx, g->predictor, input_count, inputs, output_count, outputs, &b);
    pthread_mutex_lock(&g->lock);
    bindings_release(g->bindings);
    g->bindings = b;
    pthread_mutex_unlock(&g->lock);
    return status;
}

onnxStatus onnxRunGraph(onnxGraph graph, const onnxMemoryFenceV1 *input, onnxMemoryFenceV1 *output)
{
    TRY(check_graph(graph));
    TRY(check_fence(input));
    TRY(check_fence(output));
    if (!is_handle(input->event, HANDLE_EVENT))
        return fail(ONNXIFI_STATUS_INVALID_EVENT, "the input fence has no event");
    server_graph *g = graph;
    pthread_mutex_lock(&g->lock);
    bindings *b = g->bindings ? bindings_retain(g->bindings) : NULL;
    pthread_mutex_unlock(&g->lock);
    if (!b)
        return fail(ONNXIFI_STATUS_UNIDENTIFIED_NAME, "the graph's inputs and outputs have not been set");
    onnxStatus status = start_run(g, b, input->event, output);
    bindings_release(b);
    return status;
}

static uint64_t microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

/* A list of one event, in one allocation. */
typedef struct trace {
    onnxTraceEvent *list[1];
    onnxTraceEvent event;
} trace;

/* The client reads the list as soon as the call returns, so a traced run ends first. */
static onnxStatus run_traced(server_graph *g, bindings *b, onnxMemoryFenceV1 *fence,
                             onnxTraceEventList *traces)
{
    trace *t = malloc(sizeof *t);
    if (!t)
        return fail_memory();
    *t = (trace){
        { &t->event },
        { .eventName = "run", .eventType = 'X', .timestamp = microseconds(), .tid = (uint32_t)gettid() }
    };
    onnxStatus status = start_run(g, b, NULL, fence);
    if (status != ONNXIFI_STATUS_SUCCESS) {
        free(t);
        return status;
    }
    (void)event_wait(fence->event); /* the event keeps the status for the client */
    t->event.duration = microseconds() - t->event.timestamp;
    *traces = (onnxTraceEventList){ 1, t->list };
    return ONNXIFI_STATUS_SUCCESS;
}

onnxStatus set_io_and_run_graph(onnxGraph handle, uint32_t n_inputs, const onnxTensorDescriptorV1 *inputs,
                                uint32_t n_outputs, const onnxTensorDescriptorV1 *outputs,
                                onnxMemoryFenceV1 *fence, onnxTraceEventList *traces)
{
    if (traces)
        *traces = (onnxTraceEventList){ 0 };
    TRY(check_graph(handle));
    TRY(check_fence(fence));
    server_graph *g = handle;
    bindings *b = NULL;
    TRY(report("onnxSetIOAndRunGraph",
               bindings_create(g->ctx, g->predictor, n_inputs, inputs, n_outputs, outputs, &b)));
    onnxStatus status = traces ? run_traced(g, b, fence, traces) : start_run(g, b, NULL, fence);
    bindings_release(b);
    return status;
}

onnxStatus release_trace_events(onnxTraceEventList *traces)
{
    if (!traces)
        return fail_null("the list of trace events");
    free((void *)traces->traceEvents);
    *traces = (onnxTraceEventList){ 0 };
    return ONNXIFI_STATUS_SUCCESS;
}

onnxStatus get_current_batch_size(int64_t *size)
{
    if (!size)
        return fail_null("the place for the batch size");
    if (current_batch_size == NT_UNKNOWN)
        return fail(ONNXIFI_STATUS_INVALID_STATE, "this thread has started no run");
    *size = current_batch_size;
    return ONNXIFI_STATUS_SUCCESS;
}
