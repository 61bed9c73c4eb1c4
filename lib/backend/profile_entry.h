/* Describing what a profile's entry stands for. All is copied, as a profile may outlive its predictors. */
#ifndef NT_BACKEND_PROFILE_ENTRY_H
#define NT_BACKEND_PROFILE_ENTRY_H

#include <nettransform/profile.h>

#include "backend/subgraph.h"

nt_status nt_entry_describe_region(nt_arena *arena, const nt_region *region, nt_profile_entry *entry);
nt_status nt_entry_describe_step(nt_arena *arena, const nt_graph *sized, const nt_step *step,
                                 nt_profile_entry *entry);
nt_status nt_entry_describe_transfer(nt_arena *arena, const char *name, const nt_view *view,
                                     nt_profile_entry *entry);

/* In the sized graph. NULL if it has none. */
const nt_value *nt_step_result(const nt_graph *sized, const nt_step *step);

#endif
