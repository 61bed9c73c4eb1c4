/* What the flags on shapes ask of a graph. */
#ifndef NT_BACKEND_SHAPE_NEEDS_H
#define NT_BACKEND_SHAPE_NEEDS_H

#include "backend/subgraph.h"

bool nt_graph_has_fixed_sizes(const nt_graph *graph);

/* Whether some value has no elements for some size of the symbols. */
bool nt_values_may_be_empty(const nt_list *values);

/* NT_ERR_UNSUPPORTED if the core can't keep NT_BACKEND_FIXED_SHAPES or NT_BACKEND_NO_EMPTY_TENSORS for the
 * graph. */
nt_status nt_check_shape_needs(uint64_t backend_flags, const nt_graph *graph);

#endif
