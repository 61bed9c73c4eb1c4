#include "graph.h"

#include <stdlib.h>

#include "descriptors.h"

typedef struct described_weights {
    onnxTensorDescriptorV1 *descriptors;
    nt_onnxifi_fields *fields;
} described_weights;

static uint32_t max_seq_size(nt_host *host)
{
    const char *text = nt_host_option(host, "max_seq_size");
    unsigned long long size = text ? strtoull(text, NULL, 10) : 0;
    return size < UINT32_MAX ? (uint32_t)size : UINT32_MAX;
}

static nt_status init_graph(nt_onnxifi_graph *graph, const nt_serialized *model, described_weights weights)
{
    nt_host *host = graph->source->host;
    for (size_t i = 0; i < model->n_weights; i++)
        weights.descriptors[i] =
            nt_onnxifi_describe(model->weight_names[i], model->weights[i], &weights.fields[i]);
    onnxGraph handle = NULL;
    onnxStatus status = graph->library->init_graph(graph->backend, NULL, model->bytes.size, model->bytes.data,
                                                   (uint32_t)model->n_weights, weights.descriptors, &handle,
                                                   max_seq_size(host), NULL);
    /* FALLBACK makes a graph too, which must be released. */
    if (status == ONNXIFI_STATUS_SUCCESS || status == ONNXIFI_STATUS_FALLBACK)
        graph->handle = handle;
    return nt_onnxifi_check(host, "onnxInitGraph", status, "");
}

/* The library copies the weights, so they are held only for this call. */
static nt_status hand_over(nt_onnxifi_graph *graph, uint64_t flags)
{
    nt_host *host = graph->source->host;
    const nt_serialized *model = NULL;
    nt_status status = nt_graph_serialize(graph->source, flags | NT_SERIALIZE_WEIGHT_DATA, &model);
    if (status != NT_OK)
        return status;
    described_weights weights = { nt_host_allocate(host, model->n_weights * sizeof *weights.descriptors),
                                  nt_host_allocate(host, model->n_weights * sizeof *weights.fields) };
    status = weights.descriptors && weights.fields ? init_graph(graph, model, weights) : NT_ERR_MEMORY;
    nt_host_free(host, weights.descriptors);
    nt_host_free(host, weights.fields);
    nt_serialized_release(graph->source, model);
    return status;
}

static nt_status build(nt_onnxifi_graph *graph, onnxBackendID id, uint64_t flags)
{
    static const uint64_t no_properties[] = { ONNXIFI_BACKEND_PROPERTY_NONE };
    nt_status status = nt_graph_serialize(graph->source, flags, &graph->model);
    if (status != NT_OK)
        return status;
    onnxBackend backend = NULL;
    status = nt_onnxifi_check(graph->source->host, "onnxInitBackend",
                              graph->library->init_backend(id, no_properties, &backend), "");
    if (status != NT_OK)
        return status;
    graph->backend = backend;
    return hand_over(graph, flags);
}

nt_status nt_onnxifi_graph_create(const nt_onnxifi_library *library, onnxBackendID id, const nt_graph *source,
                                  uint64_t flags, nt_onnxifi_graph **graph)
{
    nt_onnxifi_graph *made = nt_host_allocate(source->host, sizeof *made);
    if (!made)
        return NT_ERR_MEMORY;
    *made = (nt_onnxifi_graph){ .library = library, .source = source, .lock = PTHREAD_MUTEX_INITIALIZER };
    nt_status status = build(made, id, flags);
    if (status == NT_OK)
        *graph = made;
    else
        nt_onnxifi_graph_destroy(made);
    return status;
}

void nt_onnxifi_graph_destroy(nt_onnxifi_graph *graph)
{
    nt_onnxifi_finish_abandoned(graph);
    if (graph->handle)
        graph->library->release_graph(graph->handle);
    if (graph->backend)
        graph->library->release_backend(graph->backend);
    nt_serialized_release(graph->source, graph->model);
    nt_host_free(graph->source->host, graph);
}
