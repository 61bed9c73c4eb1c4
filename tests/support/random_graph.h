/* Seeded random nets of the ops that check-backend has cases for, with the reference kernels' results. */
#ifndef NT_TESTS_RANDOM_GRAPH_H
#define NT_TESTS_RANDOM_GRAPH_H

#include <nettransform/nettransform.h>

#include "check/sample.h"

enum {
    MAX_RANDOM_CASES = 8,
    MAX_RANDOM_VALUES = MAX_RANDOM_CASES * (NT_FORM_MAX_ITEMS + 3)
};

typedef struct random_value {
    const char *name;
    nt_tensor *tensor;
    nt_tolerance tolerance;
    bool is_exact;    /* every correct kernel gives these very bits */
    bool may_be_read; /* by a later op, as it is neither quantized nor rounded coarsely */
    bool is_read;
} random_value;

typedef struct random_graph {
    nt_context *ctx;
    nt_arena arena;
    uint64_t random;
    nt_workspace *ws;
    nt_net *net;
    nt_net *probe; /* the same, with every result as an output */
    nt_shape_hints *hints;
    const char *hint_lines; /* the hints as text */
    const char *story;      /* the ops, for a failure's message */
    size_t n_names;
    size_t n_links; /* operands that are results of earlier ops */

    nt_binding inputs[MAX_RANDOM_VALUES];
    size_t n_inputs;
    random_value results[MAX_RANDOM_VALUES];
    size_t n_results;
    const random_value *outputs[MAX_RANDOM_VALUES];
    size_t n_outputs;
} random_graph;

/* A net of 1 to `max_cases` cases, one of which is `featured`. Release it whatever the outcome. */
nt_status random_graph_make(nt_context *ctx, const nt_case *featured, size_t max_cases, uint64_t seed,
                            random_graph *g);
void random_graph_release(random_graph *g);

/* Compiles the net as it is now cut, and fails unless two runs both give the expected outputs. */
nt_status random_graph_check(random_graph *g);

size_t count_cases(void);

#endif
