/* Working out every size in a compiled graph from the inputs of a run, with the same rules that typed it. */
#ifndef NT_BACKEND_SIZING_H
#define NT_BACKEND_SIZING_H

#include "backend/subgraph.h"

/* For each of the graph's values, whether some shape depends on its data. NULL if out of memory. */
const bool *nt_find_deciding_values(nt_arena *arena, const nt_subgraph *compiled);

/* Fills the empty graph `sized` with the values and nodes of `compiled`, at the sizes that `inputs` lead to.
 */
nt_status nt_size_graph(const nt_subgraph *compiled, const bool *is_deciding, const nt_view *const *inputs,
                        nt_ir_graph *sized);

#endif
