/* A call: its commands are queued, and the driver's callback completes it. */
#include <inttypes.h>

#include "backends/opencl/ops/op.h"

/* It lies in the call's host scratch. */
typedef struct flight {
    const nt_cl_program *program;
    nt_call *call;
    nt_cl_queue *queue;
    cl_uint faulty_step;
} flight;

const size_t nt_cl_call_bytes = sizeof(flight);

typedef struct location {
    cl_mem buffer; /* may be NULL for an empty tensor */
    cl_ulong offset;
} location;

static location locate(const nt_call *call, const nt_cl_home *home, size_t offset)
{
    switch (home->kind) {
    case NT_CL_IN_SCRATCH:
        return (location){ call->scratch_buffer, home->block.offset + offset };
    case NT_CL_IN_INPUT:
        return (location){ call->inputs[home->port]->data, offset };
    case NT_CL_IN_OUTPUT:
        return (location){ call->outputs[home->port]->data, offset };
    default:
        return (location){ home->buffer, offset };
    }
}

static location next_tensor(const nt_call *call, const nt_cl_argument **argument)
{
    location at = locate(call, (*argument)->home, (*argument)->offset);
    *argument = (*argument)->next;
    return at;
}

static cl_int set_arguments(const nt_call *call, const nt_cl_command *command)
{
    cl_kernel kernel = command->kernel->handle;
    cl_int error = CL_SUCCESS;
    cl_uint index = 0;
    for (const nt_cl_argument *a = command->arguments; a && error == CL_SUCCESS; a = a->next) {
        if (!a->home) {
            error = clSetKernelArg(kernel, index++, a->size, a->bytes);
            continue;
        }
        location at = locate(call, a->home, a->offset);
        error = clSetKernelArg(kernel, index++, sizeof at.buffer, &at.buffer);
        if (error == CL_SUCCESS)
            error = clSetKernelArg(kernel, index++, sizeof at.offset, &at.offset);
    }
    return error;
}

static cl_int queue_kernel(const flight *f, const nt_cl_command *command)
{
    const size_t group_size = NT_CL_GROUP_SIZE;
    pthread_mutex_lock(&command->kernel->lock);
    cl_int error = set_arguments(f->call, command);
    if (error == CL_SUCCESS)
        error = clEnqueueNDRangeKernel(f->queue->handle, command->kernel->handle, 1, NULL, &command->count,
                                       &group_size, 0, NULL, NULL);
    pthread_mutex_unlock(&command->kernel->lock);
    return error;
}

static cl_int queue_product(const flight *f, const nt_cl_command *command)
{
    nt_cl_product product = command->product;
    nt_cl_matrix *matrices[] = { &product.a, &product.b, &product.c };
    const nt_cl_argument *argument = command->arguments;
    for (size_t i = 0; i < NT_CL_COUNT_OF(matrices); i++) {
        location at = next_tensor(f->call, &argument);
        matrices[i]->buffer = at.buffer;
        matrices[i]->offset = at.offset / sizeof(float);
    }
    return nt_cl_blas_multiply(&product, f->queue->handle, f->call->scratch_buffer);
}

static cl_int queue_command(const flight *f, const nt_cl_command *command)
{
    if (command->kind == NT_CL_KERNEL)
        return queue_kernel(f, command);
    if (command->kind == NT_CL_PRODUCT)
        return queue_product(f, command);
    const nt_cl_argument *argument = command->arguments;
    location first = next_tensor(f->call, &argument);
    if (command->kind == NT_CL_CLEAR)
        return clEnqueueFillBuffer(f->queue->handle, first.buffer, &(cl_uchar){ 0 }, 1, first.offset,
                                   command->count, 0, NULL, NULL);
    location second = next_tensor(f->call, &argument);
    return clEnqueueCopyBuffer(f->queue->handle, first.buffer, second.buffer, first.offset, second.offset,
                               command->count, 0, NULL, NULL);
}

/* CLBlast gives an event only for the last of its kernels, so a profile waits for each step instead. */
static cl_int profile_step(const flight *f, const nt_cl_step *step)
{
    cl_int error = clFinish(f->queue->handle);
    nt_call_step_done(f->call,
                      &(nt_step){ sizeof(nt_step), step->name, step->nodes, step->n_nodes, NULL, 0 });
    return error;
}

static nt_status queue_commands(flight *f)
{
    nt_call *call = f->call;
    const nt_cl_plan *plan = call->plan;
    for (const nt_cl_command *command = plan->commands; command; command = command->next) {
        NT_CL_TRY(nt_call_check(call));
        const nt_cl_step *step = command->step;
        cl_int error = queue_command(f, command);
        bool ends_step = step && (!command->next || command->next->step != step);
        if (error == CL_SUCCESS && ends_step && call->is_profiled)
            error = profile_step(f, step);
        NT_CL_TRY(nt_cl_check(call->host, error, step ? step->name : "filling a buffer"));
    }
    if (!plan->fault)
        return NT_OK;
    location at = locate(call, plan->fault, 0);
    cl_int error = clEnqueueReadBuffer(f->queue->handle, at.buffer, CL_FALSE, at.offset,
                                       sizeof f->faulty_step, &f->faulty_step, 0, NULL, NULL);
    return nt_cl_check(call->host, error, "reading from the device");
}

static nt_status report_fault(const flight *f)
{
    const nt_cl_step *step = f->program->steps;
    for (cl_uint number = 1; number < f->faulty_step && step->next; number++)
        step = step->next;
    size_t i = 0;
    const nt_node *const *nodes = f->program->graph->nodes;
    while (i + 1 < step->n_nodes && !nt_cl_formula_of(nodes[step->nodes[i]]).fault)
        i++;
    const nt_net_op *op = nodes[step->nodes[i]]->source;
    return nt_host_fail(f->call->host, NT_ERR_DATA, "op %" PRId64 " (%s): %s", op->net_pos, op->type,
                        step->fault);
}

/* On a thread of the driver's. */
static void CL_CALLBACK complete(cl_event event, cl_int result, void *argument)
{
    (void)event;
    flight *f = argument;
    nt_status status = nt_cl_check(f->call->host, result, "running kernels");
    if (status == NT_OK && f->faulty_step > 0)
        status = report_fault(f);
    nt_cl_give_queue(f->program->instance, f->queue);
    nt_call_complete(f->call, status);
}

static nt_status await_commands(flight *f)
{
    nt_host *host = f->call->host;
    cl_event last = NULL;
    cl_int error = clEnqueueMarkerWithWaitList(f->queue->handle, 0, NULL, &last);
    if (error == CL_SUCCESS)
        error = clFlush(f->queue->handle);
    if (error == CL_SUCCESS)
        error = clSetEventCallback(last, CL_COMPLETE, complete, f);
    if (last)
        clReleaseEvent(last);
    return nt_cl_check(host, error, "starting kernels");
}

nt_status nt_cl_start(void *self, void *program, nt_call *call)
{
    const nt_cl_plan *plan = call->plan;
    for (size_t i = 0; i < call->graph->n_outputs; i++) {
        if (plan->known[i] && call->outputs[i]->count > 0)
            memcpy(call->outputs[i]->data, plan->known[i], nt_cl_bytes_of(call->graph->outputs[i]));
    }
    if (!plan->commands) {
        nt_call_complete(call, NT_OK);
        return NT_OK;
    }
    flight *f = call->scratch;
    *f = (flight){ .program = program, .call = call };
    NT_CL_TRY(nt_cl_take_queue(self, call->host, &f->queue));
    nt_status status = queue_commands(f);
    if (status == NT_OK)
        status = await_commands(f);
    if (status != NT_OK) {
        clFinish(f->queue->handle); /* nothing may be left running on the call's memory */
        nt_cl_give_queue(self, f->queue);
    }
    return status;
}
