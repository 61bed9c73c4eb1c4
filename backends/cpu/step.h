/* What a kind of step implements, and what it is given once sizes are known. */
#ifndef NT_CPU_STEP_H
#define NT_CPU_STEP_H

#include "backends/cpu/program.h"

typedef struct nt_cpu_sizing {
    const nt_graph *graph; /* the sized one */
    const nt_cpu_kernels *kernels;
    size_t threads;
    nt_cpu_arena *arena;
    const nt_cpu_step *step;
    nt_cpu_step_plan *plan; /* to fill in */
} nt_cpu_sizing;

/* One step of one run. */
typedef struct nt_cpu_job {
    nt_call *call;
    const nt_cpu_program *program;
    const nt_cpu_kernels *kernels;
    const nt_cpu_place *places;
    const nt_cpu_step *step;
    const nt_cpu_step_plan *plan;
} nt_cpu_job;

typedef struct nt_cpu_op {
    const char *name; /* as profiles show it */
    nt_status (*prepare)(const nt_cpu_sizing *sizing);
    nt_status (*run)(const nt_cpu_job *job);
    bool checks_data; /* it may reject its inputs, so it runs even if its output is empty */
} nt_cpu_op;

static inline const nt_value *nt_cpu_sized_input(const nt_cpu_sizing *sizing, size_t index)
{
    return sizing->graph->values[sizing->step->inputs[index].value->index];
}

static inline const nt_value *nt_cpu_sized_output(const nt_cpu_sizing *sizing)
{
    return sizing->graph->values[sizing->step->outputs[0].value->index];
}

/* The product of the sizes from axis `first` up to, but not including, `end`. */
size_t nt_cpu_extent(const nt_value *sized, int first, int end);

/* Copies `prepared` into the plan, where runs find it. */
nt_status nt_cpu_keep_prepared(const nt_cpu_sizing *sizing, const void *prepared, size_t size);

/* Never NULL, even for an empty value. */
void *nt_cpu_data(const nt_cpu_job *job, nt_cpu_operand operand);

/* NULL if that input is omitted. */
const void *nt_cpu_input(const nt_cpu_job *job, size_t index);
void *nt_cpu_output(const nt_cpu_job *job);

/* The scratch that the step asked for, aligned to 64. */
void *nt_cpu_work(const nt_cpu_job *job);
void *nt_cpu_worker_work(const nt_cpu_job *job, size_t worker);

typedef struct nt_cpu_range {
    size_t begin;
    size_t end;
    size_t worker;
} nt_cpu_range;

typedef void nt_cpu_range_task(const nt_cpu_job *job, nt_cpu_range range);

/* Covers the items below `count` with ranges, on as many threads as the work is worth. `item_cost` is in the
 * time that it takes to copy a float. */
void nt_cpu_parallel(const nt_cpu_job *job, size_t count, size_t item_cost, nt_cpu_range_task *task);

#endif
