/* The groups that a backend claims. */
#ifndef NT_BACKEND_CLAIMS_H
#define NT_BACKEND_CLAIMS_H

#include "backend/registry.h"
#include "eval/lowered.h"

typedef struct nt_claim {
    const nt_backend *backend;
    const char *tag;
    nt_list members; /* of nt_vertex, as the backend gave them */
} nt_claim;

/* Sets the groups of a graph that holds every member of these nt_claim entries. They live in `arena`. */
nt_status nt_describe_groups(nt_arena *arena, const nt_list *claims, nt_graph *graph);

#endif
