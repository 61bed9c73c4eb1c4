/* Ops that run nested graphs: ONNX's If, Loop, Scan and SequenceMap, and Caffe2's If and While.
 *
 * Each is a small machine over registers. The first registers hold what the op reads, as in its vertex. The
 * rest are its variables. Running a body takes its inputs from some registers, and puts its outputs in
 * others. */
#ifndef NT_EVAL_CONTROL_H
#define NT_EVAL_CONTROL_H

#include "eval/lowered.h"

typedef enum nt_control_kind {
    NT_CONTROL_IF,    /* the variables are the op's outputs; the bodies are `then` and `else` */
    NT_CONTROL_WHILE, /* likewise; the bodies are the loop and the condition */
    NT_CONTROL_LOOP, /* the iteration, the condition, the carried values, and this iteration's scan outputs */
    NT_CONTROL_MAP,  /* this iteration's inputs and outputs, which count as slices and scan outputs */
    NT_CONTROL_SCAN  /* the states, this iteration's slices, and its scan outputs */
} nt_control_kind;

enum {
    NT_MAX_BODIES = 2,
    NT_LOOP_ITERATION = 0,
    NT_LOOP_CONDITION = 1,
    NT_LOOP_FIRST_CARRIED = 2
};

typedef struct nt_body {
    const char *attribute;
    const nt_net_graph *graph; /* NULL if the op has no such body */
    nt_lowered *lowered;       /* in the same core graph as the op. NULL for a branch that can't be lowered */
    size_t *sources;           /* a register for each of lowered->inputs */
    size_t *targets;           /* a register for each of its outputs */

    /* A branch may be wrong for the very shapes that keep it from being taken, so only a run that takes it
     * fails. */
    nt_status status;
    const char *failure;
} nt_body;

/* How a scan input is sliced, or a scan output is stacked. */
typedef struct nt_scan_axis {
    int64_t axis; /* may be negative */
    bool is_reversed;
} nt_scan_axis;

typedef struct nt_control {
    nt_control_kind kind;
    nt_body bodies[NT_MAX_BODIES];
    size_t first_variable;
    size_t n_registers;

    /* The first n_carried variables from `first_carried` start as the op's inputs from `first_initial`. The
     * op's outputs are n_kept variables from `first_carried`, and then its stacked scan outputs. */
    size_t first_initial;
    size_t first_carried;
    size_t n_carried;
    size_t n_kept;

    size_t condition; /* the register that While tests */
    size_t n_slices;  /* Scan's scan inputs, which are its last inputs */
    size_t n_stacked; /* the last registers */
    const nt_scan_axis *slice_axes;
    const nt_scan_axis *stack_axes;
    int loop_scalar_rank[NT_LOOP_FIRST_CARRIED]; /* bodies declare the iteration and the condition as 0 or 1
                                                  */
} nt_control;

static inline size_t nt_control_output_register(const nt_control *control, size_t index)
{
    return control->first_carried + index + (index >= control->n_kept ? control->n_slices : 0);
}

/* Turns the axis into one from 0. */
nt_status nt_scan_axis_resolve(const nt_scan_axis *scan, int rank, int *axis);

/* Whether it is one of these ops. */
bool nt_is_control(const nt_net_op *op, nt_format format);

/* Reads the op's attributes into all of `control` but what lowering its bodies gives. */
nt_status nt_control_describe(nt_arena *arena, const nt_model *model, const nt_vertex *vertex,
                              nt_control *control);

/* Lowers the bodies, and gives the op's outputs values. */
nt_status nt_lower_control(nt_lowered *lowered, nt_lowered_op *result);

#endif
