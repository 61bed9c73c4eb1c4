/* Ops that must share a stage. The members of a group do, and so does every op on a path between two of them.
 */
#ifndef NT_PASSES_COMPONENTS_H
#define NT_PASSES_COMPONENTS_H

#include "backend/claims.h"

typedef struct nt_components {
    const nt_vertex **order; /* every vertex: component by component, each after those that it reads from */
    size_t *component_of;    /* as the vertices */
} nt_components;

/* `claims` lists nt_claim entries. With none, each op is a component. */
nt_status nt_find_components(nt_arena *arena, const nt_flow *flow, const nt_list *claims,
                             nt_components *found);

#endif
