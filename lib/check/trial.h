/* One small net: built from a form, offered to the backend, and run beside the reference kernels. */
#ifndef NT_CHECK_TRIAL_H
#define NT_CHECK_TRIAL_H

#include <nettransform/check.h>

#include "check/form.h"

typedef enum nt_wiring {
    NT_WIRING_PLAIN,
    NT_WIRING_WEIGHTS,      /* every operand after the first is a weight */
    NT_WIRING_NO_WEIGHTS,   /* each run gives the weights */
    NT_WIRING_SAME_OPERAND, /* the first operand is the second too */
    NT_WIRING_TWINS,        /* two ops read the same operands */
    NT_WIRING_CHAIN,        /* three ops in a row, of which the first and last give outputs */
    NT_WIRING_CUT_CHAIN     /* the same, with the middle one on the blocklist */
} nt_wiring;

typedef struct nt_layout {
    const char *name;
    nt_form_sizes sizes;
    nt_wiring wiring;
    bool is_concurrent;
} nt_layout;

/* What all trials share. */
typedef struct nt_bench {
    nt_context *ctx;
    nt_options *on_backend;
    nt_options *on_reference;
    nt_check_config config;
} nt_bench;

/* Sets the result's outcome, net and detail, in `arena`. It fails only if the trial could not be made. */
nt_status nt_trial_run(const nt_bench *bench, nt_arena *arena, const nt_form *form, const nt_layout *layout,
                       nt_check_result *result);

#endif
