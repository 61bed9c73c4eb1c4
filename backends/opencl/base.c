#include "backends/opencl/base.h"

#include <stdio.h>

enum {
    HEADER_BYTES = 64, /* which keeps the host's alignment */
    LEAST_TEXT_BYTES = 1024
};

static const struct {
    cl_int error;
    nt_status status;
    const char *meaning;
} known_errors[] = {
    { CL_DEVICE_NOT_AVAILABLE, NT_ERR_BACKEND, "the device is not available" },
    { CL_COMPILER_NOT_AVAILABLE, NT_ERR_BACKEND, "the driver has no compiler" },
    { CL_MEM_OBJECT_ALLOCATION_FAILURE, NT_ERR_MEMORY, "the device is out of memory" },
    { CL_OUT_OF_RESOURCES, NT_ERR_BACKEND, "the device is out of memory or of another resource" },
    { CL_OUT_OF_HOST_MEMORY, NT_ERR_MEMORY, "the driver is out of host memory" },
    { CL_BUILD_PROGRAM_FAILURE, NT_ERR_BACKEND, "a kernel doesn't build" },
    { CL_INVALID_BINARY, NT_ERR_BACKEND, "the driver refuses the binary" },
    { CL_INVALID_BUILD_OPTIONS, NT_ERR_BACKEND, "the driver refuses the build options" },
    { CL_INVALID_WORK_GROUP_SIZE, NT_ERR_BACKEND, "the device can't run work-groups of that size" },
    { CL_INVALID_BUFFER_SIZE, NT_ERR_MEMORY, "the buffer is larger than the device allows" },
};

nt_status nt_cl_check(nt_host *host, cl_int error, const char *what)
{
    if (error == CL_SUCCESS)
        return NT_OK;
    for (size_t i = 0; i < NT_CL_COUNT_OF(known_errors); i++) {
        if (known_errors[i].error == error)
            return nt_host_fail(host, known_errors[i].status, "%s: %s (OpenCL error %d)", what,
                                known_errors[i].meaning, error);
    }
    return nt_host_fail(host, NT_ERR_BACKEND, "%s: OpenCL error %d", what, error);
}

void *nt_cl_take(nt_cl_arena *arena, size_t count, size_t size)
{
    if (size > 0 && count > (SIZE_MAX - HEADER_BYTES) / size)
        return NULL;
    char *block = nt_host_allocate(arena->host, HEADER_BYTES + count * size);
    if (!block)
        return NULL;
    memcpy(block, &arena->latest, sizeof arena->latest);
    arena->latest = block;
    return memset(block + HEADER_BYTES, 0, count * size);
}

void nt_cl_arena_free(nt_cl_arena arena)
{
    while (arena.latest) {
        void *block = arena.latest;
        memcpy(&arena.latest, block, sizeof arena.latest);
        nt_host_free(arena.host, block);
    }
}

static bool make_room(nt_cl_text *text, size_t more)
{
    if (text->size + more < text->capacity)
        return true;
    size_t capacity = 2 * (text->size + more) + LEAST_TEXT_BYTES;
    char *data = nt_cl_take(text->arena, capacity, 1);
    if (!data)
        return false;
    if (text->data)
        memcpy(data, text->data, text->size);
    text->data = data;
    text->capacity = capacity;
    return true;
}

void nt_cl_append(nt_cl_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    text->has_failed = text->has_failed || size < 0 || !make_room(text, (size_t)size);
    if (text->has_failed)
        return;
    va_start(arguments, format);
    text->size += (size_t)vsnprintf(text->data + text->size, text->capacity - text->size, format, arguments);
    va_end(arguments);
}
