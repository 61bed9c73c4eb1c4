/* Compiling a graph into steps: the state that the passes share, and what steps use to claim their nodes. */
#ifndef NT_CPU_COMPILER_H
#define NT_CPU_COMPILER_H

#include "backends/cpu/step.h"

typedef struct nt_cpu_usage {
    size_t reads;          /* of its data, by nodes that matter; being an output counts as one */
    const nt_node *reader; /* the first of those nodes */
    const float
        *packed[2]; /* a constant matrix in panels, as it is and transposed, for its readers to share */
} nt_cpu_usage;

typedef struct nt_cpu_compiler {
    const nt_graph *graph;
    nt_cpu_program *program;
    nt_cpu_arena temporary;
    nt_cpu_usage *usage; /* by value */
    bool *is_pending;    /* by node: it matters, and no step has claimed it yet */
    nt_cpu_step *steps;  /* by node: the step that ends there, if `op` is set */
    size_t *claimed;     /* the indices of nodes, step by step, in the program's memory */
    size_t n_claimed;
    nt_cpu_step *latest; /* the step that was last added */
} nt_cpu_compiler;

/* The passes, in order. */
void nt_cpu_find_live_nodes(nt_cpu_compiler *compiler);
nt_status nt_cpu_select_steps(nt_cpu_compiler *compiler);
nt_status nt_cpu_merge_steps(nt_cpu_compiler *compiler);
nt_status nt_cpu_assign_layouts(nt_cpu_compiler *compiler);

/* A step with one output, before layouts are assigned. */
typedef struct nt_cpu_step_draft {
    const nt_cpu_op *op;
    const nt_node *node;
    nt_cpu_layout_rule rule;
    const nt_value *const *inputs;
    size_t n_inputs;
    const nt_value *result;      /* of the last fused node; NULL for the first output of `node` */
    nt_cpu_layout result_layout; /* with NT_CPU_READS_ANY */
    const void *compiled;        /* copied into the program */
    size_t compiled_size;
} nt_cpu_step_draft;

/* Claims the draft's node. The step runs where its result was made, so every fused operand is ready. */
nt_status nt_cpu_add_step(nt_cpu_compiler *compiler, const nt_cpu_step_draft *draft);

/* Claims a node for a step that has all of its inputs and outputs. */
nt_status nt_cpu_add_whole_node(nt_cpu_compiler *compiler, const nt_cpu_op *op, const nt_node *node,
                                nt_cpu_layout_rule rule);

/* Takes nodes that have been fused into a step. */
void nt_cpu_claim(nt_cpu_compiler *compiler, const nt_node *const *nodes, size_t count);

/* The one node that reads `value`, if that is its only use and the node is still pending. */
const nt_node *nt_cpu_only_reader(const nt_cpu_compiler *compiler, const nt_value *value);

/* True if no output of `node` but the first is used. */
bool nt_cpu_has_one_result(const nt_cpu_compiler *compiler, const nt_node *node);

#endif
