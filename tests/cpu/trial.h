/* Small nets on seeded data, run on the fast paths and compared with the reference kernels. */
#ifndef NT_TESTS_CPU_TRIAL_H
#define NT_TESTS_CPU_TRIAL_H

#include "tests/cpu/spy.h"

enum {
    MAX_TRIAL_PORTS = 16
};

typedef enum trial_mode {
    FIXED_SIZES,
    SYMBOLIC_SIZES, /* no size of an input is known until the run */
    WITH_NANS,      /* each input has a few */
    TRIAL_MODES
} trial_mode;

typedef struct trial {
    fixture *f;
    spy spy;
    const char *title; /* for messages */
    trial_mode mode;
    uint64_t random;
    size_t ties; /* so many of an output's 8-bit levels may be one off */
    nt_binding inputs[MAX_TRIAL_PORTS];
    size_t n_inputs;
    bool checks_warm_run;
} trial;

/* It must not move afterwards. */
void trial_begin(trial *t, nt_format format, trial_mode mode, uint64_t seed);

/* Floats from -1 to 1; other types hold zeros. Returns the data. */
void *trial_input(trial *t, const char *name, const char *shape);

/* "w:8,3" is drawn from -1 to 1, "+v:8" from 0.5 to 1.5 and "~w:8,3" within 1/sqrt(3), which keeps a layer's
 * outputs in scale. "half=0.5" is a float scalar, and "axes=[0,2]" an int64 list. Spaces separate them. */
void trial_constants(trial *t, const char *text);

/* On every instruction set that this processor has, the outputs are close to the reference's, have NaNs in
 * the same places, and are the same bits on one thread as on three. */
void trial_compare(trial *t);

/* A whole ONNX net as text. */
typedef struct net_case {
    const char *inputs; /* "x:2,3 y:3" */
    const char *constants;
    const char *ops; /* separated by semicolons */
    const char *outputs;
    const char *steps; /* that must run when sizes are fixed, as the spy writes them */
} net_case;

void trial_build(trial *t, const net_case *net);

/* Compares, checks the steps that ran, and ends the fixture. */
void trial_finish(trial *t, const net_case *net);

/* For a loop test from 0 to CASE_RUNS(cases): each case in each mode. */
void run_case(const net_case *cases, int index);

#define CASE_RUNS(cases) ((int)(TRIAL_MODES * (sizeof(cases) / sizeof *(cases))))

#endif
