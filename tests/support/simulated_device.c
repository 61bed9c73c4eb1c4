#include "tests/support/simulated_device.h"

#include <check.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

enum {
    POISON = 0xFF, /* as a float, NaN */
    ALIGNMENT = 64,
    MAX_VALUES = 32,
    MAX_OPERANDS = 8,
    TICK_US = 100
};

/* A call's scratch. */
typedef struct job {
    simulated_device *device;
    nt_call *call;
    atomic_bool is_stopped;
    nt_view values[MAX_VALUES];
} job;

static void enter(simulated_device *device)
{
    if (atomic_fetch_add(&device->in_progress, 1) != 0)
        device->overlaps++;
}

static nt_status leave(simulated_device *device, nt_status status)
{
    device->in_progress--;
    return status;
}

static nt_status check_slot(const simulated_device *device, nt_host *host, const char *slot)
{
    if (device->broken_slot && strcmp(device->broken_slot, slot) == 0)
        return nt_host_fail(host, NT_ERR_BACKEND, "its %s is broken", slot);
    return NT_OK;
}

/* Memory */

/* NULL, and a fault, unless it is a live buffer of at least `bytes`. */
static simulated_buffer *find(simulated_device *device, const void *handle, size_t bytes)
{
    size_t index = (uintptr_t)handle - 1;
    if (index < MAX_SIMULATED_BUFFERS && device->buffers[index].memory &&
        bytes <= device->buffers[index].bytes)
        return &device->buffers[index];
    device->faults++;
    return NULL;
}

/* It asks the context's allocator for a byte, so that failing each allocation fails these too. */
static size_t bytes_in_use(const simulated_device *device)
{
    size_t bytes = 0;
    for (size_t i = 0; i < MAX_SIMULATED_BUFFERS; i++)
        bytes += device->buffers[i].memory ? device->buffers[i].bytes : 0;
    return bytes;
}

static nt_status allocate_buffer(void *self, nt_host *host, size_t bytes, void **handle)
{
    simulated_device *device = self;
    enter(device);
    device->faults += bytes == 0;
    nt_status status = check_slot(device, host, "allocate_buffer");
    void *token = status == NT_OK ? nt_host_allocate(host, 1) : NULL;
    if (!token)
        return leave(device, status == NT_OK ? NT_ERR_MEMORY : status);
    nt_host_free(host, token);

    if (device->capacity > 0 && bytes_in_use(device) + bytes > device->capacity)
        return leave(device, nt_host_fail(host, NT_ERR_MEMORY, "the device is out of memory"));
    size_t index = atomic_fetch_add(&device->allocations, 1);
    void *memory = NULL;
    if (index >= MAX_SIMULATED_BUFFERS || posix_memalign(&memory, ALIGNMENT, bytes) != 0)
        return leave(device, nt_host_fail(host, NT_ERR_MEMORY, "the device is out of memory"));
    device->buffers[index].memory = memset(memory, POISON, bytes);
    device->buffers[index].bytes = bytes;
    *handle = (void *)(index + 1); /* NOLINT(performance-no-int-to-ptr) */
    return leave(device, NT_OK);
}

static void free_buffer(void *self, void *handle)
{
    simulated_device *device = self;
    enter(device);
    simulated_buffer *buffer = find(device, handle, 0);
    if (buffer) {
        device->faults += buffer->calls;
        memset(buffer->memory, POISON, buffer->bytes);
        free(buffer->memory);
        buffer->memory = NULL;
        device->frees++;
    }
    leave(device, NT_OK);
}

static nt_status upload(void *self, nt_host *host, void *handle, const void *data, size_t bytes)
{
    simulated_device *device = self;
    enter(device);
    simulated_buffer *buffer = find(device, handle, bytes);
    if (buffer) {
        device->faults += buffer->calls + (bytes == 0);
        memcpy(buffer->memory, data, bytes);
    }
    device->uploads++;
    return leave(device, check_slot(device, host, "upload"));
}

static nt_status download(void *self, nt_host *host, void *handle, void *data, size_t bytes)
{
    simulated_device *device = self;
    enter(device);
    const simulated_buffer *buffer = find(device, handle, bytes);
    if (buffer)
        memcpy(data, buffer->memory, bytes);
    device->faults += bytes == 0;
    device->downloads++;
    return leave(device, check_slot(device, host, "download"));
}

/* Programs and plans, which are just their graphs */

static nt_status supports(void *self, const nt_offer *offer)
{
    const simulated_device *device = self;
    return strstr(device->types, offer->source->type) ? NT_OK : nt_refuse(offer, "no kernel");
}

static nt_status compile(void *self, const nt_graph *graph, void **program)
{
    enter(self);
    leave(self, NT_OK); /* now, as nt_value_buffer calls the slots from inside */
    *program = (void *)graph;
    nt_status status = graph->n_values <= MAX_VALUES ? NT_OK : NT_ERR_UNSUPPORTED;
    for (size_t i = 0; i < graph->n_values && status == NT_OK; i++) {
        if (graph->values[i]->is_constant)
            status = nt_value_buffer(graph, graph->values[i], &(void *){ NULL });
    }
    return status;
}

static void release(void *self, void *program)
{
    (void)program;
    enter(self);
    leave(self, NT_OK);
}

static nt_status prepare(void *self, void *program, const nt_graph *sized, void **plan, size_t *scratch_bytes)
{
    (void)program;
    enter(self);
    *plan = (void *)sized;
    *scratch_bytes = sizeof(job);
    return leave(self, NT_OK);
}

static size_t bytes_of(const nt_value *value)
{
    return nt_dtype_bytes(value->dtype, (size_t)value->count);
}

/* Where a result that stays inside the graph lies in the scratch buffer. */
static size_t scratch_offset(const nt_graph *graph, size_t index)
{
    size_t offset = 0;
    for (size_t i = 0; i < index; i++) {
        const nt_value *value = graph->values[i];
        if (!value->is_constant && value->input_index == NT_UNKNOWN && value->output_index == NT_UNKNOWN)
            offset += (bytes_of(value) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    }
    return offset;
}

static size_t scratch_buffer_bytes(void *self, void *program, void *plan)
{
    (void)self;
    (void)program;
    const nt_graph *sized = plan;
    return scratch_offset(sized, sized->n_values);
}

static nt_port_place place_of(void *self, void *program, const nt_value *port)
{
    (void)program;
    const simulated_device *device = self;
    if (device->on_host && strcmp(port->name, device->on_host) == 0)
        return NT_PORT_ON_HOST;
    return device->unread && strcmp(port->name, device->unread) == 0 ? NT_PORT_UNREAD : NT_PORT_ON_DEVICE;
}

/* Calls */

/* NULL for a value that is not a port. */
static const nt_view *view_of(const nt_call *call, const nt_value *value)
{
    if (value->input_index != NT_UNKNOWN)
        return call->inputs[value->input_index];
    return value->output_index != NT_UNKNOWN ? call->outputs[value->output_index] : NULL;
}

/* NULL for an empty value. Any other failure is a fault. */
static simulated_buffer *buffer_of(const job *j, const nt_value *value, size_t *offset)
{
    const nt_call *call = j->call;
    const nt_view *view = view_of(call, value);
    void *handle = view ? view->data : call->scratch_buffer;
    if (view && (view->location.kind != NT_MEMORY_DEVICE || view->count != (size_t)value->count))
        j->device->faults++;
    if (value->is_constant && nt_value_buffer(call->graph, value, &handle) != NT_OK)
        j->device->faults++;
    *offset = view || value->is_constant ? 0 : scratch_offset(call->graph, value->index);
    return value->count == 0 ? NULL : find(j->device, handle, *offset + bytes_of(value));
}

static void count_uses(job *j, bool is_begun)
{
    const nt_graph *graph = j->call->graph;
    for (size_t i = 0; i < graph->n_values; i++) {
        const nt_value *value = graph->values[i];
        size_t offset = 0;
        nt_port_place place = place_of(j->device, NULL, value);
        simulated_buffer *buffer = place == NT_PORT_ON_DEVICE ? buffer_of(j, value, &offset) : NULL;
        j->values[i] = (nt_view){ .struct_size = sizeof(nt_view),
                                  .dtype = value->dtype,
                                  .rank = value->rank,
                                  .dims = value->dims,
                                  .count = (size_t)value->count,
                                  .data = buffer ? (void *)(buffer->memory + offset) : j };
        if (place == NT_PORT_ON_HOST) {
            j->values[i] = *view_of(j->call, value);
            j->device->faults += j->values[i].location.kind != NT_MEMORY_HOST;
        }
        if (buffer)
            buffer->calls += is_begun ? 1 : SIZE_MAX;
    }
}

static nt_status run_node(job *j, const nt_node *node)
{
    const nt_view *inputs[MAX_OPERANDS] = { 0 };
    const nt_view *outputs[MAX_OPERANDS] = { 0 };
    for (size_t i = 0; i < node->n_inputs; i++)
        inputs[i] = node->inputs[i] ? &j->values[node->inputs[i]->index] : NULL;
    for (size_t i = 0; i < node->n_outputs; i++)
        outputs[i] = node->outputs[i] ? &j->values[node->outputs[i]->index] : NULL;
    return nt_call_reference(j->call, node, inputs, outputs);
}

static job *begin_job(simulated_device *device, nt_call *call)
{
    enter(device);
    job *j = call->scratch;
    *j = (job){ .device = device, .call = call };
    count_uses(j, true);
    device->starts++;
    return j;
}

/* Even a stopped call writes its outputs, as a device that can't stop at once would. */
static nt_status work(job *j)
{
    simulated_device *device = j->device;
    for (long us = 0; us < device->call_us && !j->is_stopped; us += TICK_US)
        nanosleep(&(struct timespec){ .tv_nsec = TICK_US * 1000L }, NULL);
    nt_status status = device->faults > 0 ? NT_ERR_BACKEND : check_slot(device, j->call->host, "run");
    for (size_t i = 0; i < j->call->graph->n_nodes && status == NT_OK; i++)
        status = run_node(j, j->call->graph->nodes[i]);
    if (j->is_stopped)
        status = nt_host_fail(j->call->host, NT_ERR_BACKEND, "it was stopped");
    count_uses(j, false);
    device->completions++;
    return leave(device, status);
}

static nt_status run(void *self, void *program, nt_call *call)
{
    (void)program;
    return work(begin_job(self, call));
}

static void *work_and_complete(void *argument)
{
    job *j = argument;
    nt_call_complete(j->call, work(j));
    return NULL;
}

static nt_status start(void *self, void *program, nt_call *call)
{
    (void)program;
    nt_status status = check_slot(self, call->host, "start");
    if (status != NT_OK)
        return status;
    job *j = begin_job(self, call);
    pthread_t thread;
    if (j->device->call_us > 0 && pthread_create(&thread, NULL, work_and_complete, j) == 0)
        pthread_detach(thread);
    else
        work_and_complete(j);
    return NT_OK;
}

static void stop(void *self, void *program, nt_call *call)
{
    (void)program;
    ((simulated_device *)self)->stops++;
    ((job *)call->scratch)->is_stopped = true;
}

nt_backend_vtable simulated_vtable(const simulated_device *device)
{
    return (nt_backend_vtable){
        .struct_size = sizeof(nt_backend_vtable),
        .core_version = NT_CORE_VERSION,
        .name = device->name,
        .flags = device->flags,
        .supports = supports,
        .compile = compile,
        .run = device->is_async ? NULL : run,
        .release = release,
        .prepare = prepare,
        .allocate_buffer = allocate_buffer,
        .free_buffer = free_buffer,
        .upload = upload,
        .download = download,
        .scratch_buffer_bytes = scratch_buffer_bytes,
        .start = device->is_async ? start : NULL,
        .stop = device->is_async && !device->lacks_stop ? stop : NULL,
        .place_of = device->on_host || device->unread ? place_of : NULL,
    };
}

nt_status simulated_register(nt_context *ctx, simulated_device *device)
{
    nt_backend_vtable vtable = simulated_vtable(device);
    return nt_backend_register(ctx, &vtable, device);
}

void assert_device_is_clean(const simulated_device *device)
{
    ck_assert_uint_eq(device->faults, 0);
    ck_assert_uint_eq(device->frees, device->allocations);
    ck_assert_uint_eq(device->completions, device->starts);
    if (device->flags & NT_BACKEND_ONE_AT_A_TIME)
        ck_assert_uint_eq(device->overlaps, 0);
}
