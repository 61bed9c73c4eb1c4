/* The minimum cut of a directed network, between its node 0 and its node 1. */
#ifndef NT_PASSES_MIN_CUT_H
#define NT_PASSES_MIN_CUT_H

#include "base/arena.h"

enum {
    NT_SOURCE = 0,
    NT_SINK = 1
};

/* Every path from the source to the sink needs an arc of less. */
#define NT_UNCUTTABLE (INT64_MAX / 2)

/* Start with the arena set, two nodes, and the rest zero. A node is added by counting it. */
typedef struct nt_network {
    nt_arena *arena;
    size_t n_nodes;
    struct nt_arc *arcs;
    size_t n_arcs;
} nt_network;

nt_status nt_network_connect(nt_network *network, size_t from, size_t to, int64_t capacity);

/* Of all the minimum cuts, finds the one with the fewest nodes on the source's side. *is_with_source has an
 * entry for each node, or is NULL if that would take more steps than *budget, which is reduced by those
 * taken. */
nt_status nt_network_cut(nt_network *network, int64_t *budget, const bool **is_with_source);

#endif
