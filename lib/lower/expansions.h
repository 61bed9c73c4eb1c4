/* Composite core operators, written in simpler ones for the backends that refuse them whole. */
#ifndef NT_LOWER_EXPANSIONS_H
#define NT_LOWER_EXPANSIONS_H

#include "lower/tables.h"

/* An expansion is a lowering whose op has the node's operands and attributes, in normal form. It must read
 * every attribute. It may emit other composites, and may fail as unsupported. NULL if the operator has none.
 */
const nt_lowering *nt_expansion_of(const nt_ir_node *node);

/* Appends nodes that compute the very values that `node` does. */
nt_status nt_expand_node(nt_ir_graph *graph, const nt_ir_node *node, nt_list *nodes);

#endif
