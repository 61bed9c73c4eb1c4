/* A net and its core graph side by side. Lowering, shape inference and folding are one walk over its ops. */
#ifndef NT_EVAL_LOWERED_H
#define NT_EVAL_LOWERED_H

#include "ir/core_graph.h"
#include "ir/flow.h"

typedef enum nt_op_state {
    NT_OP_LOWERED,
    NT_OP_FOLDED,  /* it reads only constants, and its results are constants */
    NT_OP_CONTROL, /* it runs nested graphs; see control.h */
    NT_OP_CALL,    /* of a model-local function: one foreign node, until it is inlined */
    NT_OP_FOREIGN, /* the library can't run it, so it is one foreign node */
    NT_OP_DEFERRED /* a type, rank or size is missing, so it has no nodes until a run */
} nt_op_state;

typedef struct nt_lowered_op {
    const nt_vertex *vertex;
    nt_op_state state;
    size_t first_node; /* its nodes in graph->nodes, some of them perhaps folded */
    size_t end_node;
    nt_list expansion; /* of nt_ir_node: if not empty, what a backend gets in their place */
    const struct nt_control *control;
    bool is_shaped_by_data;
    bool is_interpreted;     /* one of its nodes is; see nt_node_is_interpreted */
    bool is_sized_late;      /* only running its foreign node tells the size of some result */
    uint32_t needed_data;    /* if it is deferred: a bit for each input that must be a constant */
    const char *unsupported; /* why it is foreign */
    const char *host_only;   /* why no backend can be asked about it, or NULL */
} nt_lowered_op;

typedef struct nt_lowered {
    const nt_model *model; /* which must outlive this */
    nt_context *ctx;       /* likewise */
    nt_ir_graph *graph;    /* its arena holds all of this */
    nt_flow flow;
    nt_lowered_op *ops;   /* as flow.vertices */
    nt_ir_value **values; /* as flow.edges; NULL for a result that nothing reads and no node computes */
    nt_list inputs;       /* of nt_edge: what each run is given */
    nt_name_map declared; /* of nt_port: the types that the file gives */
    int depth;            /* of the graphs around it */
} nt_lowered;

/* Lowers a valid model that has no Onnxifi ops, under its hints and with the weights that `ws` now holds. */
nt_status nt_lower_model(nt_workspace *ws, const nt_model *model, nt_lowered **lowered);

/* An input of a part of a net. */
typedef struct nt_part_input {
    nt_port type;        /* a size of NT_UNKNOWN varies */
    const nt_view *data; /* if it is to be a constant; it is copied */
} nt_part_input;

/* Lowers some of `whole`'s ops again, now that the types of the values that they read are known. `given` has
 * one for each of `inputs`. `inputs` and `outputs` are lists of nt_edge.
 */
nt_status nt_lower_part(const nt_lowered *whole, const nt_list *ops, const nt_list *inputs,
                        const nt_part_input *given, const nt_list *outputs, nt_lowered **part);

/* A nested graph is lowered in two steps, between which the caller binds the names that it doesn't write. It
 * lives in the core graph of `outer`, and is never destroyed by itself. */
nt_status nt_lowered_begin_body(const nt_lowered *outer, const nt_net_graph *graph, nt_lowered **body);
nt_status nt_lowered_walk(nt_lowered *lowered);

/* The nodes that a backend gets for the op. Nothing may be pushed onto the list. */
nt_list nt_nodes_of_op(const nt_lowered *lowered, const nt_lowered_op *op);

/* Whether any of those is a composite. If so nt_expand_op replaces each by its expansion, or fails as
 * unsupported. */
bool nt_can_expand_op(const nt_lowered *lowered, const nt_lowered_op *op);
nt_status nt_expand_op(const nt_lowered *lowered, nt_lowered_op *op);

void nt_lowered_destroy(nt_lowered *lowered);

static inline nt_ir_value *nt_edge_value(const nt_lowered *lowered, const nt_edge *edge)
{
    return edge ? lowered->values[edge->index] : NULL;
}

#endif
