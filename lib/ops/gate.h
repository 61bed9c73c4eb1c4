/* The activation functions that a recurrent layer may name. */
#ifndef NT_OPS_GATE_H
#define NT_OPS_GATE_H

#include "ops/kernel.h"
#include "ops/rule.h"

enum {
    NT_MAX_GATE_FUNCTIONS = 6 /* those of an LSTM in both directions */
};

typedef struct nt_gate_function {
    int kind;
    double alpha;
    double beta;
} nt_gate_function;

/* Reads `count` functions for each direction from the attributes `activations`, `activation_alpha` and
 * `activation_beta`. Without the first, each direction has those that `defaults` names. */
nt_status nt_gate_functions(const nt_attr *attrs, size_t n_attrs, const char *const *defaults, size_t count,
                            size_t n_directions, nt_gate_function *functions);

double nt_gate_apply(const nt_gate_function *f, double x);

#endif
