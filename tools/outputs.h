/* Running the predictor, and the tensors that come of it. */
#ifndef NT_TOOLS_OUTPUTS_H
#define NT_TOOLS_OUTPUTS_H

#include "inputs.h"

typedef struct output_set {
    const nt_predictor *predictor;
    nt_binding *bindings; /* by position, as two outputs may share a name */
    size_t count;
    nt_profile *profile; /* if set, runs are added to it */
} output_set;

/* Every output of the predictor, without tensors as yet. */
output_set outputs_create(const job *j);

/* Runs the net. A second run writes into the tensors of the first. */
outcome outputs_compute(const job *j, const input_set *inputs, output_set *outputs);

typedef struct computation {
    const job *job;
    const input_set *inputs;
    output_set *outputs;
} computation;

/* outputs_compute as a stopwatch calls it, with a computation. */
outcome outputs_recompute(void *state);

const char *output_name(const output_set *outputs, size_t index);

void outputs_free(output_set *outputs);

#endif
