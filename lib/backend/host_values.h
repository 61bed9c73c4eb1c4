/* NT_BACKEND_HOST_VALUES: a view and host memory for every value of a graph, inside a call's scratch. */
#ifndef NT_BACKEND_HOST_VALUES_H
#define NT_BACKEND_HOST_VALUES_H

#include "backend/subgraph.h"

/* Offsets are from the start of the scratch. */
typedef struct nt_host_values {
    const nt_view *const *constants; /* as the graph's values; NULL for the others */
    const nt_block *blocks;          /* as the graph's values, from `data_offset` on */
    size_t views_offset;
    size_t data_offset;
} nt_host_values;

/* Reads every constant, once for all of a program's plans. */
nt_status nt_host_values_pin(nt_arena *arena, const nt_subgraph *compiled, const nt_view *const **constants);

/* Fills in all but `constants`, adding the memory that it takes to *scratch_bytes. */
nt_status nt_host_values_plan(nt_arena *arena, const nt_graph *sized, nt_host_values *plan,
                              size_t *scratch_bytes);

/* Sets call->values. */
void nt_host_values_bind(const nt_host_values *plan, nt_call *call);

#endif
