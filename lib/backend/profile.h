/* Recording a run into a profile. Recording never stops a run: nt_profile_end_run gives what went wrong. */
#ifndef NT_BACKEND_PROFILE_H
#define NT_BACKEND_PROFILE_H

#include <nettransform/profile.h>

#include "backend/registry.h"
#include "backend/subgraph.h"

/* A span that has begun. Spans end in the reverse order. */
typedef struct nt_open_span {
    struct nt_profile_record *record; /* NULL if nothing is being recorded */
    nt_profile_span *kept;            /* may be NULL */
    int64_t start_ns;
} nt_open_span;

/* `predictor` is a number that no other predictor has. Unless this fails, nt_profile_end_run must follow. */
nt_status nt_profile_begin_run(nt_profile *profile, uint64_t predictor, nt_open_span *span);

/* Gives `status`, or if that is NT_OK, any failure to record. */
nt_status nt_profile_end_run(nt_profile *profile, const nt_open_span *span, nt_status status);

nt_open_span nt_profile_begin_segment(nt_profile *profile, nt_profile_kind kind, const nt_backend *backend,
                                      const nt_region *region);
void nt_profile_end(nt_profile *profile, const nt_open_span *span);

/* As nt_device_transfer, for the value called `name`. `profile` may be NULL. */
nt_status nt_profile_transfer(nt_profile *profile, const nt_backend *device, const char *name, nt_tensor *to,
                              const nt_view *from);

/* Starts the clock for the first step of a call on `backend`. */
void nt_profile_begin_call(nt_profile *profile, const nt_backend *backend);

/* As nt_call_step_done. */
void nt_profile_add_step(nt_profile *profile, const nt_graph *sized, const nt_step *step);

/* The one step of a region that has no core graph, and is interpreted. */
nt_open_span nt_profile_begin_interpreted(nt_profile *profile, const nt_region *region);

#endif
