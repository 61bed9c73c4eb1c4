/* What a backend's calls share during one run, and what it may ask of the core in one. */
#ifndef NT_BACKEND_RUN_H
#define NT_BACKEND_RUN_H

#include <nettransform/predictor.h>

#include "backend/host.h"

typedef struct nt_run {
    int64_t timeout_us; /* or 0 */
    int64_t start_ns;
    const nt_cancel *cancel;
    void *user;
    uint64_t flags;
    nt_profile *profile; /* may be NULL */

    /* For the call at hand. */
    void *scratch_buffer;            /* if its plan asked for one */
    const nt_allocator *temporaries; /* of reference kernels */
} nt_run;

/* Starts the clock. `options` may be NULL. */
nt_status nt_run_begin(const nt_run_options *options, int64_t default_timeout_us, nt_run *run);

/* Fails once the run has timed out or been cancelled. */
nt_status nt_run_check(const nt_run *run);

/* The call's outputs are the views of tensors. */
typedef struct nt_call_state {
    nt_call call; /* first, so that it leads back here */
    const nt_run *run;
    struct nt_completion *completion; /* NULL unless it was started */
    nt_host_state host;
} nt_call_state;

static inline nt_call_state *nt_call_state_of(nt_call *call)
{
    return (nt_call_state *)call;
}

/* As nt_call_reference and nt_call_allocate_output. */
nt_status nt_run_reference(nt_call *call, const nt_node *node, const nt_view *const *inputs,
                           const nt_view *const *outputs);
nt_status nt_run_allocate_output(nt_call *call, size_t index, nt_dtype dtype, int rank, const int64_t *dims);

#endif
