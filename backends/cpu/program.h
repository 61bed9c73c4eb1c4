/* A compiled partition, and its plan for one set of sizes. Neither changes once it has been made. */
#ifndef NT_CPU_PROGRAM_H
#define NT_CPU_PROGRAM_H

#include "backends/cpu/arena.h"
#include "backends/cpu/kernels/kernels.h"

#define NT_CPU_TRY(call)                                                                                     \
    do {                                                                                                     \
        nt_status tried = (call);                                                                            \
        if (tried != NT_OK)                                                                                  \
            return tried;                                                                                    \
    } while (0)

typedef enum nt_cpu_layout {
    NT_CPU_PLAIN,         /* row-major, as the graph's inputs, outputs and constants are */
    NT_CPU_CHANNELS_LAST, /* a value of shape [N,C,H,W] stored as [N,H,W,C] */
    NT_CPU_LAYOUTS
} nt_cpu_layout;

/* A value of the compiled graph in one layout. It may exist in both. */
typedef struct nt_cpu_operand {
    const nt_value *value; /* NULL for an omitted one */
    nt_cpu_layout layout;
} nt_cpu_operand;

static inline size_t nt_cpu_slot(nt_cpu_operand operand)
{
    return operand.value->index * NT_CPU_LAYOUTS + operand.layout;
}

typedef enum nt_cpu_layout_rule {
    NT_CPU_NEEDS_PLAIN,
    NT_CPU_NEEDS_CHANNELS_LAST,
    NT_CPU_FOLLOWS_INPUTS, /* channels-last if an input was made so */
    NT_CPU_READS_ANY       /* inputs as they were made; the step has set its outputs' layouts */
} nt_cpu_layout_rule;

/* The lines and columns of zeros that a Pad puts around an image. */
typedef struct nt_cpu_border {
    uint8_t before[2];
    uint8_t after[2];
} nt_cpu_border;

/* One node, or several that have been fused. */
typedef struct nt_cpu_step {
    const struct nt_cpu_op *op;
    const nt_node *node; /* the first, or the one with a window; NULL for a change of layout */
    const size_t *nodes; /* the indices of all of them, in order */
    size_t n_nodes;
    nt_cpu_layout_rule rule;
    nt_cpu_operand *inputs;
    size_t n_inputs;
    nt_cpu_operand *outputs;
    size_t n_outputs;
    const void *compiled; /* the op's own: packed weights, say */
    nt_cpu_border border; /* of a Pad that a step with a window has absorbed */
} nt_cpu_step;

typedef struct nt_cpu_program {
    nt_cpu_arena arena;
    const nt_cpu_kernels *kernels;
    const struct nt_cpu_int8_kernels *int8; /* NULL if no step uses them */
    nt_cpu_step *steps;
    size_t n_steps;
    const void **constants; /* by value; set for those that a step reads as it runs */
} nt_cpu_program;

typedef enum nt_cpu_action {
    NT_CPU_RUN,
    NT_CPU_VIEW, /* the output has the bytes of the first input, so they share memory and nothing runs */
    NT_CPU_COPY, /* likewise, but the two can't share */
    NT_CPU_SKIP  /* the output is empty, precomputed or not needed */
} nt_cpu_action;

typedef struct nt_cpu_step_plan {
    nt_cpu_action action;
    const void *prepared; /* the op's own: tiling, say */
    unsigned in_place;    /* bit i is set if the output may be written over input i */
    size_t work_bytes;    /* scratch for the step as a whole */
    size_t worker_bytes;  /* and for each thread */
    size_t work_offset;
} nt_cpu_step_plan;

typedef enum nt_cpu_place_kind {
    NT_CPU_IN_SCRATCH,
    NT_CPU_IN_INPUT,
    NT_CPU_IN_OUTPUT,
    NT_CPU_IN_CONSTANT,
    NT_CPU_IN_PLAN
} nt_cpu_place_kind;

typedef struct nt_cpu_place {
    nt_cpu_place_kind kind;
    size_t where; /* an offset into the scratch, or the index of the input, output or value */
} nt_cpu_place;

typedef struct nt_cpu_plan {
    nt_cpu_arena arena;
    nt_cpu_step_plan *steps;
    nt_cpu_place *places;     /* by slot */
    const void **precomputed; /* by value; set for those that follow from the sizes, and that a step reads */
    size_t scratch_bytes;
} nt_cpu_plan;

nt_status nt_cpu_compile(const nt_graph *graph, const nt_cpu_kernels *kernels, nt_cpu_program **program);
nt_status nt_cpu_prepare(const nt_cpu_program *program, const nt_graph *sized, nt_cpu_plan **plan);
nt_status nt_cpu_run(const nt_cpu_program *program, const nt_cpu_plan *plan, nt_call *call);

#endif
