#include "backends/opencl/device/instance.h"

#include <stdio.h>

#include "backends/opencl/device/blas.h"
#include "backends/opencl/device/kernel.h"

nt_cl_instance *nt_cl_instance_create(nt_host *host)
{
    nt_cl_instance *instance = nt_host_allocate(host, sizeof *instance);
    if (!instance)
        return NULL;
    *instance = (nt_cl_instance){ .host = host,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .queue_lock = PTHREAD_MUTEX_INITIALIZER,
                                  .build_lock = PTHREAD_MUTEX_INITIALIZER };
    nt_cl_default_settings(&instance->settings);
    return instance;
}

void nt_cl_destroy(void *self)
{
    nt_cl_instance *instance = self;
    nt_cl_release_kernels(instance);
    nt_cl_blas_release(instance);
    while (instance->idle_queues) {
        nt_cl_queue *queue = instance->idle_queues;
        instance->idle_queues = queue->next;
        clReleaseCommandQueue(queue->handle);
        nt_host_free(instance->host, queue);
    }
    if (instance->context)
        clReleaseContext(instance->context);
    pthread_mutex_destroy(&instance->lock);
    pthread_mutex_destroy(&instance->queue_lock);
    pthread_mutex_destroy(&instance->build_lock);
    nt_host_free(instance->host, instance);
}

static nt_status open_locked(nt_cl_instance *instance, nt_host *host)
{
    nt_cl_device *device = &instance->device;
    NT_CL_TRY(nt_cl_choose_device(&instance->settings, host, device));
    cl_int error = CL_SUCCESS;
    instance->context = clCreateContext(NULL, 1, &device->id, NULL, NULL, &error);
    instance->memory_limit = nt_cl_memory_limit(&instance->settings, device);
    snprintf(instance->target, sizeof instance->target, "opencl " NT_CL_VERSION "; %s; %s; driver %s",
             device->platform, device->name, device->driver);
    char what[2 * NT_CL_TEXT_SIZE];
    snprintf(what, sizeof what, "starting '%s'", device->name);
    return nt_cl_check(host, error, what);
}

nt_status nt_cl_open(void *self, nt_host *host)
{
    nt_cl_instance *instance = self;
    pthread_mutex_lock(&instance->lock);
    nt_status status = instance->context ? NT_OK : open_locked(instance, host);
    pthread_mutex_unlock(&instance->lock);
    return status;
}

nt_status nt_cl_target(void *self, nt_host *host, const char **target)
{
    *target = ((nt_cl_instance *)self)->target;
    return nt_cl_open(self, host);
}

static nt_status make_queue(const nt_cl_instance *instance, nt_host *host, nt_cl_queue **queue)
{
    nt_cl_queue *made = nt_host_allocate(host, sizeof *made);
    if (!made)
        return NT_ERR_MEMORY;
    cl_int error = CL_SUCCESS;
    made->handle = clCreateCommandQueue(instance->context, instance->device.id, 0, &error);
    if (error != CL_SUCCESS) {
        nt_host_free(host, made);
        return nt_cl_check(host, error, "making a queue");
    }
    *queue = made;
    return NT_OK;
}

nt_status nt_cl_take_queue(nt_cl_instance *instance, nt_host *host, nt_cl_queue **queue)
{
    pthread_mutex_lock(&instance->queue_lock);
    *queue = instance->idle_queues;
    if (*queue)
        instance->idle_queues = (*queue)->next;
    pthread_mutex_unlock(&instance->queue_lock);
    return *queue ? NT_OK : make_queue(instance, host, queue);
}

void nt_cl_give_queue(nt_cl_instance *instance, nt_cl_queue *queue)
{
    pthread_mutex_lock(&instance->queue_lock);
    queue->next = instance->idle_queues;
    instance->idle_queues = queue;
    pthread_mutex_unlock(&instance->queue_lock);
}
