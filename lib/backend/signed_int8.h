/* NT_BACKEND_SIGNED_INT8: a backend's graph and calls, with quantized uint8 shifted to int8. */
#ifndef NT_BACKEND_SIGNED_INT8_H
#define NT_BACKEND_SIGNED_INT8_H

#include "backend/subgraph.h"

/* Puts a signed twin in the place of each listed value that is quantized uint8, and sets `is_shifted` if it
 * shifts any. The twins live as long as `arena`. */
nt_status nt_signed_make_twins(nt_arena *arena, nt_subgraph *subgraph);

/* Fails as unsupported if the shift would change what a node means. */
nt_status nt_signed_check(const nt_subgraph *subgraph);

/* Where a call's shifted inputs lie in its scratch. */
typedef struct nt_signed_plan {
    size_t views_offset;
    size_t *data_offsets; /* as the graph's inputs */
} nt_signed_plan;

/* Gives the inputs the types that the graph has, for sizing. Their data is not shifted. */
nt_status nt_signed_retype(nt_arena *arena, const nt_subgraph *compiled, const nt_view *const **inputs);

nt_status nt_signed_plan_inputs(nt_arena *arena, const nt_subgraph *sized, nt_signed_plan *plan,
                                size_t *scratch_bytes);

/* These go around the backend's `run`. */
void nt_signed_shift_inputs(const nt_signed_plan *plan, nt_call *call);
void nt_signed_restore_outputs(const nt_call *call);

#endif
