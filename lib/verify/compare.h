/* Measuring how far a tensor is from the expected one. */
#ifndef NT_VERIFY_COMPARE_H
#define NT_VERIFY_COMPARE_H

#include <nettransform/verify.h>

#include "base/arena.h"

typedef struct nt_expected {
    const char *name;
    nt_tensor *tensor;
    double precision; /* the default tolerance of the coarsest float type that it was computed through */
    bool is_rounded;  /* to the steps of a quantization, so it may be off by one */
} nt_expected;

/* The result and its text live in `arena`. */
nt_status nt_measure_difference(nt_arena *arena, const nt_verify_config *config, const nt_tensor *got,
                                const nt_expected *expected, nt_difference **difference);

#endif
