/* Recognising composite operators in the decomposed forms that exporters write. Each function claims the
 * nodes that follow `first` if they make up the whole pattern, and no value inside it has another use. */
#ifndef NT_CPU_PATTERNS_H
#define NT_CPU_PATTERNS_H

#include "backends/cpu/plan/compiler.h"

enum {
    NT_CPU_MOST_GELU_NODES = 12
};

typedef struct nt_cpu_gelu {
    const nt_value *result; /* NULL if there is no match */
    bool is_tanh;           /* the approximation, and not the form with Erf */
    size_t reads;           /* of x, by these nodes */
    const nt_node *nodes[NT_CPU_MOST_GELU_NODES];
    size_t n_nodes;
} nt_cpu_gelu;

/* Finds a GELU of `x` among the pending nodes: the operator, or its arithmetic in any order. It claims
 * nothing. The step that makes `x` may take it only if `reads` is all the reads of `x`. */
nt_status nt_cpu_match_gelu(const nt_cpu_compiler *compiler, const nt_value *x, nt_cpu_gelu *found);

typedef struct nt_cpu_layer_norm {
    const nt_value *result; /* NULL if there is no match */
    const nt_value *scale;  /* may be NULL */
    const nt_value *shift;  /* likewise */
    float epsilon;
    bool centres;
} nt_cpu_layer_norm;

/* d / Sqrt(ReduceMean(d ^ 2) + epsilon) * scale + shift, along the last axis. If `first` is a ReduceMean,
 * d = x - ReduceMean(x). If it is the square, d = x: that is RMS normalization. */
nt_status nt_cpu_fuse_layer_norm(nt_cpu_compiler *compiler, const nt_node *first, nt_cpu_layer_norm *found);

#endif
