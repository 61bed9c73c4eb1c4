/* Following the elements of small integer tensors, so that shapes computed inside a net resolve. What can't
 * be followed is left untracked, which is never an error. */
#ifndef NT_OPS_TRACK_H
#define NT_OPS_TRACK_H

#include "ops/rule.h"

/* A small int32 or int64 tensor of constant shape, and what it holds. */
typedef struct nt_tracked {
    int rank;
    int64_t dims[NT_MAX_RANK];
    size_t count;
    const nt_dim *elements;
} nt_tracked;

/* Whether the value's type is one that can be tracked; if so, fills in all but the elements. */
bool nt_track_measure(const nt_ir_value *value, nt_tracked *tracked);

/* Whether the node's outputs can be tracked, and each input is tracked or a small constant. False if all are
 * constants: then folding gives the answer, and only once it is needed. */
bool nt_track_applies(const nt_ir_node *node);

/* `elements` is NULL unless the value is tracked or a small constant. */
nt_status nt_track_read(nt_ir_value *value, nt_tracked *tracked);

/* The element that broadcasting puts at `index` of `result`. */
nt_dim nt_track_broadcast_element(const nt_tracked *operand, const nt_tracked *result, size_t index);

/* Gives `value` a copy of its elements, unless the arithmetic that made them failed or they don't fit its
 * type. */
nt_status nt_track_write(nt_ir_value *value, const nt_dim *elements);

/* Returns false if it can't say what the kernel would give. */
typedef bool (*nt_track_formula)(nt_dim_pool *pool, nt_dim a, nt_dim b, nt_dim *result);

/* For an elementwise node with two inputs, whose output has its type already. */
nt_status nt_track_binary(nt_ir_graph *graph, nt_ir_node *node, nt_track_formula formula);

/* For NT_OP_MOVES_DATA. It fails where every run would, as on an index that is out of range. */
nt_status nt_track_moves(nt_ir_graph *graph, nt_ir_node *node);

#endif
