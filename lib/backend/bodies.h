/* The nested graphs of a control-flow node, as a backend sees them. */
#ifndef NT_BACKEND_BODIES_H
#define NT_BACKEND_BODIES_H

#include "backend/subgraph.h"
#include "eval/control.h"

/* Sets the node's `bodies`. They live in `arena`. */
nt_status nt_describe_bodies(nt_arena *arena, nt_host *host, const nt_control *control, nt_node *node);

#endif
