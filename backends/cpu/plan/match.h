/* Questions about nodes and values of the compiled graph, whose sizes may be unknown. */
#ifndef NT_CPU_MATCH_H
#define NT_CPU_MATCH_H

#include "backends/cpu/plan/compiler.h"

/* True if every input, and the first output, is float32. */
bool nt_cpu_is_float_node(const nt_node *node);

/* True of a float32 constant that has elements. */
bool nt_cpu_is_weight(const nt_value *value);

/* True only if the sizes are equal in every run. */
bool nt_cpu_same_size(const nt_value *a, int a_axis, const nt_value *b, int b_axis);
bool nt_cpu_same_shape(const nt_value *a, const nt_value *b);

/* True if `row` has the sizes of `whole` from `axis` on, and before those only 1s. */
bool nt_cpu_is_row_of(const nt_value *row, const nt_value *whole, int axis);

/* For a node with two inputs, the one that is not `known`. */
const nt_value *nt_cpu_other_input(const nt_node *node, const nt_value *known);

/* The only reader of the node's first output, if it is an `op`. NULL otherwise, or if `node` is. */
const nt_node *nt_cpu_follower(const nt_cpu_compiler *compiler, const nt_node *node, const char *op);

int64_t nt_cpu_int_attr(const nt_node *node, const char *name, int64_t otherwise);
float nt_cpu_float_attr(const nt_node *node, const char *name, float otherwise);

/* The element of a constant that has just one, of a 32- or 64-bit type; NaN for any other value. */
nt_status nt_cpu_read_scalar(const nt_cpu_compiler *compiler, const nt_value *value, double *scalar);

/* Finds whether `node` is a Relu, or a Clip with constant limits. */
nt_status nt_cpu_match_clamp(const nt_cpu_compiler *compiler, const nt_node *node, nt_cpu_clamp *clamp,
                             bool *matches);

/* Finds whether a Pow squares its input and keeps its shape. */
nt_status nt_cpu_match_square(const nt_cpu_compiler *compiler, const nt_node *pow, bool *matches);

/* Finds whether a ReduceMean is of float32, and along the last axis alone. */
nt_status nt_cpu_match_row_mean(const nt_cpu_compiler *compiler, const nt_node *mean, bool *matches);

#endif
