/* The data flow among ops in which each name is written once: who writes each name, and who reads it. */
#ifndef NT_IR_FLOW_H
#define NT_IR_FLOW_H

#include "ir/model.h"

typedef struct nt_vertex nt_vertex;

typedef struct nt_edge {
    const char *name;
    size_t index;      /* its place in the flow's `edges` */
    nt_vertex *writer; /* NULL if it comes from outside */
    nt_list readers;   /* of nt_vertex, in order, each once */
    bool is_output;
} nt_edge;

struct nt_vertex {
    const nt_net_op *op;
    size_t index;
    nt_edge **reads; /* as op->inputs, NULL for an omitted one; and then what its nested bodies capture */
    size_t n_reads;
    nt_edge **writes; /* as op->outputs */
};

typedef struct nt_flow {
    nt_vertex *vertices; /* as the ops that it was built from */
    size_t n_vertices;
    nt_list edges;   /* of nt_edge, in order of first mention */
    nt_list outputs; /* of nt_edge, as the names that it was built from */
    nt_name_map by_name;
} nt_flow;

/* Fails if a name is written twice. The ops may be in any order. */
nt_status nt_flow_build(nt_arena *arena, nt_format format, const nt_list *ops, const nt_list *output_names,
                        nt_flow *flow);

/* The same for a graph's ops and outputs. */
nt_status nt_flow_of_graph(nt_arena *arena, nt_format format, const nt_net_graph *graph, nt_flow *flow);

static inline nt_status nt_flow_of_model(nt_arena *arena, const nt_model *model, nt_flow *flow)
{
    return nt_flow_of_graph(arena, model->format, &model->graph, flow);
}

/* The edge of that name, which is added if there is none. */
nt_status nt_flow_edge(nt_flow *flow, const char *name, nt_edge **edge);

static inline bool nt_edge_is_read(const nt_edge *edge)
{
    return edge && (edge->is_output || edge->readers.count > 0);
}

/* A division of a flow's vertices into numbered groups. */
typedef struct nt_grouping {
    nt_arena *arena;
    size_t *group_of; /* as the vertices. The caller sets it; those left at 0 are dropped, and read nothing */
    size_t *listed_by; /* as the edges: the last group to have listed it as an input */
} nt_grouping;

nt_status nt_grouping_init(nt_arena *arena, const nt_flow *flow, nt_grouping *grouping);

/* Lists, as nt_edge and each once, what a group's vertices read from outside it, and what they write that is
 * needed outside it. Ask once for each group. */
nt_status nt_group_boundary(nt_grouping *grouping, const nt_list *vertices, nt_list *inputs,
                            nt_list *outputs);

#endif
