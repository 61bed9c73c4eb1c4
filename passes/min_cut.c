/* Dinic's maximum flow, without recursion. What the source still reaches at the end is its side of the cut.
 */
#include "passes/min_cut.h"

#include "base/error.h"

/* Arcs come in pairs, so that the reverse of arc i is i ^ 1. */
typedef struct nt_arc {
    size_t to;
    size_t next; /* that leaves the same node */
    int64_t room;
} nt_arc;

typedef struct node {
    size_t first_arc;
    size_t untried_arc;
    size_t level; /* 1 + the distance from the source; 0 if it is not reached */
} node;

typedef struct solver {
    nt_arc *arcs;
    node *nodes;
    size_t n_nodes;
    size_t *pending; /* the queue of nodes while levels are found, and then the arcs of a path */
    int64_t budget;
} solver;

static const size_t no_arc = SIZE_MAX;

static nt_status add_arc(nt_network *network, size_t to, int64_t room)
{
    nt_arc *arcs = nt_arena_grow(network->arena, network->arcs, network->n_arcs, sizeof *arcs);
    if (!arcs)
        return NT_ERR_MEMORY;
    arcs[network->n_arcs++] = (nt_arc){ .to = to, .room = room };
    network->arcs = arcs;
    return NT_OK;
}

nt_status nt_network_connect(nt_network *network, size_t from, size_t to, int64_t capacity)
{
    NT_TRY(add_arc(network, to, capacity));
    return add_arc(network, from, 0);
}

static size_t start_of(const solver *s, size_t arc)
{
    return s->arcs[arc ^ 1].to;
}

/* Returns whether the sink is reached. */
static bool find_levels(solver *s)
{
    for (size_t i = 0; i < s->n_nodes; i++) {
        s->nodes[i].level = 0;
        s->nodes[i].untried_arc = s->nodes[i].first_arc;
    }
    s->nodes[NT_SOURCE].level = 1;
    s->pending[0] = NT_SOURCE;
    for (size_t head = 0, tail = 1; head < tail && s->nodes[NT_SINK].level == 0; head++) {
        const node *from = &s->nodes[s->pending[head]];
        for (size_t arc = from->first_arc; arc != no_arc; arc = s->arcs[arc].next) {
            node *to = &s->nodes[s->arcs[arc].to];
            if (s->arcs[arc].room > 0 && to->level == 0) {
                to->level = from->level + 1;
                s->pending[tail++] = s->arcs[arc].to;
            }
        }
    }
    return s->nodes[NT_SINK].level > 0;
}

static size_t next_step(const solver *s, node *from)
{
    for (; from->untried_arc != no_arc; from->untried_arc = s->arcs[from->untried_arc].next) {
        const nt_arc *arc = &s->arcs[from->untried_arc];
        if (arc->room > 0 && s->nodes[arc->to].level == from->level + 1)
            break;
    }
    return from->untried_arc;
}

static void fill_path(const solver *s, size_t length)
{
    int64_t flow = NT_UNCUTTABLE;
    for (size_t i = 0; i < length; i++) {
        if (s->arcs[s->pending[i]].room < flow)
            flow = s->arcs[s->pending[i]].room;
    }
    for (size_t i = 0; i < length; i++) {
        s->arcs[s->pending[i]].room -= flow;
        s->arcs[s->pending[i] ^ 1].room += flow;
    }
}

static void fill_shortest_paths(solver *s)
{
    size_t length = 0;
    for (size_t at = NT_SOURCE; s->nodes[NT_SOURCE].level > 0 && s->budget > 0; s->budget--) {
        size_t arc = at == NT_SINK ? no_arc : next_step(s, &s->nodes[at]);
        if (arc != no_arc) {
            s->pending[length++] = arc;
            at = s->arcs[arc].to;
        } else if (at == NT_SINK) {
            fill_path(s, length);
            length = 0;
            at = NT_SOURCE;
        } else {
            s->nodes[at].level = 0; /* a dead end */
            at = length > 0 ? start_of(s, s->pending[--length]) : NT_SOURCE;
        }
    }
}

nt_status nt_network_cut(nt_network *network, int64_t *budget, const bool **is_with_source)
{
    *is_with_source = NULL;
    solver s = { .arcs = network->arcs, .n_nodes = network->n_nodes, .budget = *budget };
    s.nodes = nt_arena_alloc(network->arena, s.n_nodes, sizeof *s.nodes);
    s.pending = nt_arena_alloc(network->arena, s.n_nodes, sizeof *s.pending);
    bool *is_reached = nt_arena_alloc(network->arena, s.n_nodes, sizeof *is_reached);
    if (!s.nodes || !s.pending || !is_reached)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < s.n_nodes; i++)
        s.nodes[i].first_arc = no_arc;
    for (size_t arc = 0; arc < network->n_arcs; arc++) {
        node *from = &s.nodes[start_of(&s, arc)];
        s.arcs[arc].next = from->first_arc;
        from->first_arc = arc;
    }

    while (s.budget > 0 && find_levels(&s)) {
        s.budget -= (int64_t)(network->n_arcs + s.n_nodes);
        fill_shortest_paths(&s);
    }
    *budget = s.budget;
    if (s.budget <= 0)
        return NT_OK;
    for (size_t i = 0; i < s.n_nodes; i++)
        is_reached[i] = s.nodes[i].level > 0;
    *is_with_source = is_reached;
    return NT_OK;
}
