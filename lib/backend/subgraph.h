/* The read-only graph that a backend sees, made from some ops of a lowered net. */
#ifndef NT_BACKEND_SUBGRAPH_H
#define NT_BACKEND_SUBGRAPH_H

#include <nettransform/backend.h>

#include "eval/lowered.h"

/* Ops that run together. */
typedef struct nt_region {
    const nt_lowered *lowered;
    nt_list vertices;  /* of nt_vertex, in order */
    nt_list inputs;    /* of nt_edge, each once; never a constant */
    nt_list outputs;   /* of nt_edge, each once */
    nt_list constants; /* of nt_edge: any that must be among the values even if no node reads them */
    nt_list claims;    /* of nt_claim: the groups among the vertices */
} nt_region;

typedef struct nt_subgraph {
    nt_graph graph; /* first, so that it leads back here */
    nt_list values; /* of nt_ir_value, as graph.values */
    nt_list nodes;  /* of nt_ir_node, as graph.nodes */

    const struct nt_subgraph *compiled; /* the one that a sized graph follows; otherwise itself */
    nt_region region;                   /* what it was made from, in the compiled one */
    atomic_size_t *pins;                /* as graph.values, in the compiled one */
    const bool *is_shifted;             /* likewise; NULL unless NT_BACKEND_SIGNED_INT8 has changed a value */
    struct nt_device_weights *device_weights; /* likewise; NULL unless its backend has device memory */
} nt_subgraph;

/* It lives in `arena`, and gives up its pins when that is cleared. The lowered net must outlive it. */
nt_status nt_subgraph_build(nt_arena *arena, nt_host *host, uint64_t backend_flags, const nt_region *region,
                            const nt_subgraph **subgraph);

/* The twin of `compiled` on `sized`, a graph with the same values and nodes in the same order. It lives
 * there. */
nt_status nt_subgraph_build_sized(nt_ir_graph *sized, nt_host *host, const nt_subgraph *compiled,
                                  const nt_subgraph **subgraph);

/* The same twin as a graph to compile, with constants and pins of its own. It lives in `arena`, and `sized`
 * must outlive that. */
nt_status nt_subgraph_build_fixed(nt_arena *arena, nt_ir_graph *sized, nt_host *host,
                                  const nt_subgraph *outline, const nt_subgraph **subgraph);

static inline const nt_subgraph *nt_subgraph_of(const nt_graph *graph)
{
    return (const nt_subgraph *)graph;
}

nt_status nt_subgraph_check_constant(const nt_subgraph *subgraph, const nt_value *value);

/* As nt_value_data and nt_value_data_done. */
nt_status nt_subgraph_pin(const nt_subgraph *subgraph, const nt_value *value, const nt_view **view);
void nt_subgraph_unpin(const nt_subgraph *subgraph, const nt_value *value);

#endif
