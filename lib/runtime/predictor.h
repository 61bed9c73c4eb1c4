/* The inside of a predictor. */
#ifndef NT_RUNTIME_PREDICTOR_H
#define NT_RUNTIME_PREDICTOR_H

#include "passes/recut.h"
#include "runtime/schedule.h"

/* What a run takes, or what it gives. */
typedef struct nt_port_list {
    const char *role; /* "input" or "output" */
    nt_port *ports;
    size_t count;
    nt_name_map by_name; /* of nt_port */
} nt_port_list;

/* Two axes of the inputs that have one symbol, and so must have one size. */
typedef struct nt_tie {
    size_t input;
    int axis;
    const struct nt_tie *first; /* where the symbol first appears */
} nt_tie;

struct nt_predictor {
    nt_arena arena;
    nt_env env;
    nt_model *model;
    nt_schedule *schedule;
    uint64_t number; /* unlike its address, never that of an earlier one */
    nt_amendments amendments;
    int64_t timeout_us; /* for a run that has none; or 0 */
    nt_port_list inputs;
    nt_port_list outputs;
    nt_list ties; /* of nt_tie */
};

#endif
