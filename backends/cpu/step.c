#include "backends/cpu/step.h"

enum {
    LEAST_TASK_COST = 16 * 1024, /* a few microseconds; less is not worth handing to another thread */
    TASKS_PER_THREAD = 16        /* so that a thread that is held up leaves its share to the others */
};

size_t nt_cpu_extent(const nt_value *sized, int first, int end)
{
    size_t product = 1;
    for (int axis = first; axis < end; axis++)
        product *= (size_t)sized->dims[axis];
    return product;
}

nt_status nt_cpu_keep_prepared(const nt_cpu_sizing *sizing, const void *prepared, size_t size)
{
    sizing->plan->prepared = nt_cpu_arena_copy(sizing->arena, prepared, size);
    return sizing->plan->prepared ? NT_OK : NT_ERR_MEMORY;
}

void *nt_cpu_data(const nt_cpu_job *job, nt_cpu_operand operand)
{
    nt_cpu_place place = job->places[nt_cpu_slot(operand)];
    switch (place.kind) {
    case NT_CPU_IN_INPUT:
        return job->call->inputs[place.where]->data;
    case NT_CPU_IN_OUTPUT:
        return job->call->outputs[place.where]->data;
    case NT_CPU_IN_CONSTANT:
        return (void *)job->program->constants[place.where];
    case NT_CPU_IN_PLAN:
        return (void *)((const nt_cpu_plan *)job->call->plan)->precomputed[place.where];
    default:
        return (char *)job->call->scratch + place.where;
    }
}

const void *nt_cpu_input(const nt_cpu_job *job, size_t index)
{
    const nt_cpu_step *step = job->step;
    return index < step->n_inputs && step->inputs[index].value ? nt_cpu_data(job, step->inputs[index]) : NULL;
}

void *nt_cpu_output(const nt_cpu_job *job)
{
    return nt_cpu_data(job, job->step->outputs[0]);
}

void *nt_cpu_work(const nt_cpu_job *job)
{
    return (char *)job->call->scratch + job->plan->work_offset;
}

void *nt_cpu_worker_work(const nt_cpu_job *job, size_t worker)
{
    return (char *)nt_cpu_work(job) + job->plan->work_bytes + worker * job->plan->worker_bytes;
}

typedef struct division {
    const nt_cpu_job *job;
    nt_cpu_range_task *task;
    size_t count;
    size_t tasks;
} division;

/* Larger and smaller shares alternate, so a thread's run of tasks covers the same part of every step. */
static size_t share_start(const division *d, size_t index)
{
    return d->count / d->tasks * index + d->count % d->tasks * index / d->tasks;
}

static void run_share(void *argument, size_t index, size_t worker)
{
    const division *d = argument;
    d->task(d->job, (nt_cpu_range){ share_start(d, index), share_start(d, index + 1), worker });
}

void nt_cpu_parallel(const nt_cpu_job *job, size_t count, size_t item_cost, nt_cpu_range_task *task)
{
    size_t tasks = nt_cpu_min(count, nt_cpu_times(count, item_cost) / LEAST_TASK_COST);
    size_t threads = tasks > 1 ? nt_host_threads(job->call->host) : 1;
    if (threads <= 1) {
        task(job, (nt_cpu_range){ 0, count, 0 });
        return;
    }
    tasks = nt_cpu_min(tasks, threads * TASKS_PER_THREAD);
    if (tasks > threads && tasks < count)
        tasks -= tasks % threads;
    division d = { job, task, count, tasks };
    nt_host_parallel_for(job->call->host, tasks, run_share, &d);
}
