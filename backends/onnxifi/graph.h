/* A graph that the library has compiled for one set of sizes, and its runs. */
#ifndef NT_ONNXIFI_GRAPH_H
#define NT_ONNXIFI_GRAPH_H

#include <pthread.h>

#include <nettransform/serialize.h>

#include "library.h"

typedef struct nt_onnxifi_graph {
    const nt_onnxifi_library *library;
    const nt_graph *source;
    const nt_serialized *model; /* for its format and names */
    onnxBackend backend;
    onnxGraph handle;
    pthread_mutex_t lock;             /* guards `abandoned` */
    struct nt_onnxifi_job *abandoned; /* runs that timed out or were cancelled, and may still go on */
} nt_onnxifi_graph;

/* graph.c */

/* `source` has fixed sizes, and outlives the result. `flags` is for nt_graph_serialize. */
nt_status nt_onnxifi_graph_create(const nt_onnxifi_library *library, onnxBackendID id, const nt_graph *source,
                                  uint64_t flags, nt_onnxifi_graph **graph);
void nt_onnxifi_graph_destroy(nt_onnxifi_graph *graph);

/* run.c */

/* Without the extension that binds and runs in one call, runs of a graph must not overlap. */
nt_status nt_onnxifi_run(nt_onnxifi_graph *graph, nt_call *call);

/* Waits as long as it takes: ONNXIFI can't stop a run. */
void nt_onnxifi_finish_abandoned(nt_onnxifi_graph *graph);

#endif
