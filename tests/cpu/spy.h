/* The CPU backend under another name, with a record of the steps that it ran. */
#ifndef NT_TESTS_CPU_SPY_H
#define NT_TESTS_CPU_SPY_H

#include "backends/cpu/kernels/kernels.h"
#include "tests/support/fixture.h"

/* The tiling of AVX-512, built without its instructions so that any processor can run it. */
extern const nt_cpu_kernels nt_cpu_kernels_wide;

typedef struct spy {
    const nt_cpu_kernels *kernels; /* NULL leaves the choice to the option */

    /* Of the last run, by the first node of each step: "layout Conv reference:Sin copy". A Conv may also be
     * "winograd" or "depthwise". It is cut short if it is too long. */
    char steps[256];
    size_t scratch_bytes;
} spy;

/* Each run also starts with a scratch that is full of NaNs. Runs may not overlap. */
void spy_register(fixture *f, spy *state);

#endif
