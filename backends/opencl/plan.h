/* A program at one set of sizes: a list of commands, whose arguments are all worked out but for the buffers
 * of a call. */
#ifndef NT_CL_PLAN_H
#define NT_CL_PLAN_H

#include "backends/opencl/device/blas.h"
#include "backends/opencl/program.h"

typedef enum nt_cl_home_kind {
    NT_CL_IN_SCRATCH,
    NT_CL_IN_INPUT,
    NT_CL_IN_OUTPUT,
    NT_CL_IN_WEIGHT,
    NT_CL_IN_PLAN /* a buffer that the plan owns */
} nt_cl_home_kind;

/* Where a tensor lies. */
typedef struct nt_cl_home {
    struct nt_cl_home *next;
    nt_cl_home_kind kind;
    size_t port;
    cl_mem buffer;
    nt_block block; /* in scratch; `first` and `last` count commands from 1 */
} nt_cl_home;

/* A tensor from `offset` bytes on; or, with a NULL home, a value. */
typedef struct nt_cl_argument {
    struct nt_cl_argument *next;
    const nt_cl_home *home;
    size_t offset;
    size_t size;
    unsigned char bytes[];
} nt_cl_argument;

typedef enum nt_cl_command_kind {
    NT_CL_KERNEL,  /* on `count` work-items */
    NT_CL_PRODUCT, /* of its first two arguments, into the third */
    NT_CL_COPY,    /* of `count` bytes, from its first argument to the second */
    NT_CL_CLEAR    /* `count` bytes of its argument */
} nt_cl_command_kind;

typedef struct nt_cl_command {
    struct nt_cl_command *next;
    nt_cl_command_kind kind;
    const nt_cl_step *step; /* NULL for the plan's own work */
    size_t count;
    nt_cl_kernel *kernel;
    nt_cl_product product; /* without buffers and offsets */
    nt_cl_argument *arguments;
} nt_cl_command;

typedef struct nt_cl_plan {
    nt_cl_arena arena;
    nt_cl_command *commands;
    nt_cl_home *homes;
    nt_cl_home *fault;    /* a 32-bit word for report_fault, if the program can fault */
    const void **known;   /* as the outputs: the data of those that are on the host */
    size_t scratch_bytes; /* CLBlast's workspace comes first */
} nt_cl_plan;

/* The calls that record commands keep the first failure in `status`, and after one do nothing. */
typedef struct nt_cl_planner {
    const nt_cl_program *program;
    const nt_graph *graph; /* the sized one */
    nt_cl_plan *plan;
    nt_status status;
    const nt_cl_step *step;
    unsigned step_number; /* from 1 */
    nt_cl_home **homes;   /* as the values */
    size_t n_commands;
    size_t workspace_bytes;
    nt_cl_command **next_command;
    nt_cl_argument **next_argument; /* NULL if the latest command was dropped */
} nt_cl_planner;

/* plan.c */

nt_status nt_cl_prepare(void *self, void *program, const nt_graph *sized, void **plan, size_t *scratch_bytes);
void nt_cl_release_plan(void *self, void *program, void *plan);
size_t nt_cl_scratch_buffer_bytes(void *self, void *program, void *plan);

/* These give NULL after a failure. */
nt_cl_home *nt_cl_home_of(nt_cl_planner *p, const nt_value *value);
nt_cl_home *nt_cl_temporary(nt_cl_planner *p, size_t bytes);
void *nt_cl_plan_take(nt_cl_planner *p, size_t count, size_t size);

/* record.c. A command with a count of 0 is dropped, with the arguments that follow it. */

nt_cl_command *nt_cl_record(nt_cl_planner *p, nt_cl_command_kind kind, size_t count);
void nt_cl_record_kernel(nt_cl_planner *p, nt_cl_kernel *kernel, size_t work_items);
void nt_cl_record_product(nt_cl_planner *p, const nt_cl_product *product);

void nt_cl_pass_home(nt_cl_planner *p, nt_cl_home *home, size_t offset);
void nt_cl_pass_tensor(nt_cl_planner *p, const nt_value *value);
void nt_cl_pass_bytes(nt_cl_planner *p, const void *bytes, size_t size);
void nt_cl_pass_number(nt_cl_planner *p, size_t number);
void nt_cl_pass_fault(nt_cl_planner *p);

/* The step's CHAIN_PARAMETERS. */
void nt_cl_pass_chain(nt_cl_planner *p);

/* run.c */

extern const size_t nt_cl_call_bytes; /* of host scratch */
nt_status nt_cl_start(void *self, void *program, nt_call *call);

#endif
