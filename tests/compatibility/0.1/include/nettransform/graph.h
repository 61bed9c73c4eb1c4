/* The read-only graph that a backend sees.
 *
 * Its nodes are core operators, whatever the format of the model: those of ONNX at opset 27, and a few more
 * such as SparseLengthsSum. They are in normal form: every attribute with a default is present, and an `axis`
 * attribute is never negative. Whatever depends only on weights has become a constant. */
#ifndef NETTRANSFORM_GRAPH_H
#define NETTRANSFORM_GRAPH_H

#include "types.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct nt_host nt_host;
typedef struct nt_node nt_node;
typedef struct nt_graph nt_graph;

typedef struct nt_value {
    size_t struct_size;
    size_t index;     /* its place in the graph's `values` */
    const char *name; /* "" for one that exists only inside an op's lowering */

    /* Type and rank are always known, except for a foreign node's outputs. */
    nt_dtype dtype;
    int rank;
    const int64_t *dims;          /* NT_UNKNOWN where the size varies between runs */
    const int64_t *bounds;        /* the largest size of each axis, or NT_UNKNOWN */
    const char *const *dim_names; /* where the size varies, an expression: "batch", "4*n + 4". Else NULL */
    int64_t count;                /* the product of dims, or NT_UNKNOWN */

    bool is_constant;              /* nt_value_data reads it */
    int64_t input_index;           /* its place in the graph's `inputs`, or NT_UNKNOWN */
    int64_t output_index;          /* likewise in `outputs`. An output always has a producer */
    const nt_node *producer;       /* NULL for an input or a constant */
    const nt_node *const *readers; /* in this graph, in order, once for each operand that it is */
    size_t n_readers;

    /* Set on a Caffe2 quantized tensor. The nodes don't need it: they take scales and zero points as
     * operands. */
    const nt_quantization *quantization;
} nt_value;

/* A nested graph of ONNX's If, Loop or Scan. Its inputs are the parameters that it reads, and then the values
 * that it captures. Those are also the last inputs of the node, under the same names. Its sizes stay symbolic
 * in a call. */
typedef struct nt_node_body {
    size_t struct_size;
    const char *attribute; /* "then_branch" */
    const nt_graph *graph;
    const nt_value *const *parameters; /* as the body declares them; NULL for one that it doesn't use */
    size_t n_parameters;
    const nt_value *const *results; /* likewise. Each is an output, an input or a constant of `graph` */
    size_t n_results;
} nt_node_body;

struct nt_node {
    size_t struct_size;
    size_t index; /* its place in the graph's `nodes` */

    /* "Conv". An op that is not made of core operators is foreign: one that the library doesn't know, a
     * custom op, a call of a model-local function, or control flow. It comes as its file had it, and is
     * called "DOMAIN::TYPE", where the formats' own domains are "ai.onnx" and "caffe2". */
    const char *op;
    bool is_foreign;

    const nt_value *const *inputs; /* NULL for an omitted one; none of those come last */
    size_t n_inputs;
    const nt_value *const *outputs; /* likewise */
    size_t n_outputs;
    const nt_attr *attrs;
    size_t n_attrs;
    const nt_net_op *source; /* the op of the net that this node is part of */
    const nt_node_body *const *bodies;
    size_t n_bodies;
};

/* Nodes that the backend claimed together. */
typedef struct nt_group {
    size_t struct_size;
    const char *tag;
    const size_t *nodes; /* their indices, member by member in the order of the claim */
    size_t n_nodes;
} nt_group;

struct nt_graph {
    size_t struct_size;
    nt_host *host;
    const nt_node *const *nodes; /* each after those that it reads from */
    size_t n_nodes;
    const nt_value *const *values; /* inputs, constants and results */
    size_t n_values;
    const nt_value *const *inputs; /* each once; never a constant */
    size_t n_inputs;
    const nt_value *const *outputs; /* each once */
    size_t n_outputs;
    const nt_group *const *groups; /* a node may be in several */
    size_t n_groups;
};

static inline bool nt_node_is(const nt_node *node, const char *op)
{
    return strcmp(node->op, op) == 0;
}

/* NULL if that input is omitted. */
static inline const nt_value *nt_node_input(const nt_node *node, size_t index)
{
    return index < node->n_inputs ? node->inputs[index] : NULL;
}

/* NULL if the node has no such attribute. */
static inline const nt_attr *nt_node_attr(const nt_node *node, const char *name)
{
    return nt_attr_find(node->attrs, node->n_attrs, name);
}

#ifdef __cplusplus
}
#endif

#endif
