/* Broadcasting of symbolic shapes, as NumPy does it. */
#ifndef NT_OPS_BROADCAST_H
#define NT_OPS_BROADCAST_H

#include "ops/rule.h"

/* Widens `shape` by `rank` more sizes, aligned at the last axis. */
nt_status nt_broadcast_with(nt_ir_graph *graph, nt_shape *shape, const nt_dim *dims, int rank);

/* The shape that all the node's inputs broadcast to. */
nt_status nt_broadcast_inputs(nt_ir_graph *graph, const nt_ir_node *node, nt_shape *shape);

/* Fails unless that input is omitted, or broadcasts to `target` without widening it. */
nt_status nt_expect_broadcast_to(const nt_ir_node *node, size_t index, const nt_type *target);

/* The rule of an elementwise operator whose result has the element type of input 0. */
nt_status nt_infer_broadcast(nt_ir_graph *graph, nt_ir_node *node);

#endif
