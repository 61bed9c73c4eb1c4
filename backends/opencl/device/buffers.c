/* Device memory. A buffer is a plain cl_mem. */
#include <inttypes.h>

#include "backends/opencl/device/instance.h"

/* Drivers hand out more than they have, and fail only when it is used. Counting here fails in time. */
static nt_status reserve(nt_cl_instance *instance, nt_host *host, size_t bytes)
{
    if (bytes > instance->device.largest_buffer)
        return nt_host_fail(
            host, NT_ERR_MEMORY,
            "the device is out of memory: %zu bytes are wanted, and its largest buffer has %" PRIu64, bytes,
            (uint64_t)instance->device.largest_buffer);
    uint64_t in_use = atomic_fetch_add(&instance->bytes_in_use, bytes);
    if (in_use + bytes <= instance->memory_limit)
        return NT_OK;
    instance->bytes_in_use -= bytes;
    return nt_host_fail(host, NT_ERR_MEMORY,
                        "the device is out of memory: %zu bytes are wanted, and %" PRIu64 " of %" PRIu64
                        " are in use",
                        bytes, in_use, instance->memory_limit);
}

nt_status nt_cl_allocate_buffer(void *self, nt_host *host, size_t bytes, void **buffer)
{
    nt_cl_instance *instance = self;
    NT_CL_TRY(reserve(instance, host, bytes));
    cl_int error = CL_SUCCESS;
    *buffer = clCreateBuffer(instance->context, CL_MEM_READ_WRITE, bytes, NULL, &error);
    if (error != CL_SUCCESS)
        instance->bytes_in_use -= bytes;
    return nt_cl_check(host, error, "allocating a buffer");
}

void nt_cl_free_buffer(void *self, void *buffer)
{
    nt_cl_instance *instance = self;
    size_t bytes = 0;
    clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof bytes, &bytes, NULL);
    clReleaseMemObject(buffer);
    instance->bytes_in_use -= bytes;
}

nt_status nt_cl_upload(void *self, nt_host *host, void *buffer, const void *data, size_t bytes)
{
    nt_cl_queue *queue = NULL;
    NT_CL_TRY(nt_cl_take_queue(self, host, &queue));
    /* A blocking write may return once the data is staged, which is too early for a kernel on another queue.
     */
    cl_int error = clEnqueueWriteBuffer(queue->handle, buffer, CL_TRUE, 0, bytes, data, 0, NULL, NULL);
    if (error == CL_SUCCESS)
        error = clFinish(queue->handle);
    nt_cl_give_queue(self, queue);
    return nt_cl_check(host, error, "writing to the device");
}

nt_status nt_cl_download(void *self, nt_host *host, void *buffer, void *data, size_t bytes)
{
    nt_cl_queue *queue = NULL;
    NT_CL_TRY(nt_cl_take_queue(self, host, &queue));
    cl_int error = clEnqueueReadBuffer(queue->handle, buffer, CL_TRUE, 0, bytes, data, 0, NULL, NULL);
    nt_cl_give_queue(self, queue);
    return nt_cl_check(host, error, "reading from the device");
}
