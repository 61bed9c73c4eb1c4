/* Embedding bags: each output row is the sum or the mean of some rows of a table. */
#ifndef NT_CPU_STEPS_BAGS_H
#define NT_CPU_STEPS_BAGS_H

#include "backends/cpu/step.h"

/* The inputs of the step, and of the SparseLengths operators. */
enum {
    NT_CPU_BAG_TABLE,
    NT_CPU_BAG_INDICES,
    NT_CPU_BAG_LENGTHS, /* if omitted, each bag is the last axis of the indices, which may be negative */
    NT_CPU_BAG_WEIGHTS, /* optional */
    NT_CPU_BAG_INPUTS
};

/* What the step keeps as `compiled`. */
typedef struct nt_cpu_bag_form {
    nt_cpu_row_format format;
    bool is_mean;
} nt_cpu_bag_form;

extern const nt_cpu_op nt_cpu_op_bags;

/* True if an input of the graph is read only as the indices or weights of SparseLengths operators. The step
 * takes their count from each call. */
bool nt_cpu_is_ragged(const nt_value *input);

#endif
