#include "backends/opencl/device/kernel.h"

#include <stdio.h>

static nt_status fail_with_log(const nt_cl_instance *instance, nt_host *host, cl_program program)
{
    size_t size = 0;
    clGetProgramBuildInfo(program, instance->device.id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    nt_cl_arena arena = { .host = host };
    char *log = nt_cl_take(&arena, size + 1, 1);
    if (!log)
        return NT_ERR_MEMORY;
    clGetProgramBuildInfo(program, instance->device.id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    const char *error = strstr(log, "error");
    const char *line = error ? error : log;
    while (line > log && line[-1] != '\n')
        line--;
    nt_host_fail(host, NT_ERR_BACKEND, "a kernel doesn't build: %.*s", (int)strcspn(line, "\n"), line);
    nt_cl_arena_free(arena);
    return NT_ERR_BACKEND;
}

static nt_status build(const nt_cl_instance *instance, nt_host *host, nt_string binary, nt_cl_kernel *kernel)
{
    const nt_cl_device *device = &instance->device;
    const unsigned char *bytes = (const unsigned char *)binary.data;
    const char *source = kernel->source;
    cl_int error = CL_SUCCESS;
    if (bytes)
        kernel->program =
            clCreateProgramWithBinary(instance->context, 1, &device->id, &binary.size, &bytes, NULL, &error);
    else
        kernel->program = clCreateProgramWithSource(instance->context, 1, &source, NULL, &error);
    NT_CL_TRY(nt_cl_check(host, error, "making a program"));

    /* By default a quotient may be 2.5 units off in its last place, which shows in the Floor of one. */
    bool can_divide_exactly = device->floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    char options[2 * NT_CL_TEXT_SIZE];
    snprintf(options, sizeof options, "-w %s %s",
             can_divide_exactly ? "-cl-fp32-correctly-rounded-divide-sqrt" : "",
             instance->settings.values[NT_CL_BUILD_OPTIONS]);
    error = clBuildProgram(kernel->program, 1, &device->id, options, NULL, NULL);
    if (error == CL_BUILD_PROGRAM_FAILURE)
        return fail_with_log(instance, host, kernel->program);
    if (error == CL_SUCCESS)
        kernel->handle = clCreateKernel(kernel->program, "run", &error);
    return nt_cl_check(host, error, "building a kernel");
}

static void release(const nt_cl_instance *instance, nt_cl_kernel *kernel)
{
    if (kernel->handle)
        clReleaseKernel(kernel->handle);
    if (kernel->program)
        clReleaseProgram(kernel->program);
    pthread_mutex_destroy(&kernel->lock);
    nt_host_free(instance->host, kernel);
}

static nt_status add_kernel(nt_cl_instance *instance, nt_host *host, const char *source, nt_string binary,
                            nt_cl_kernel **kernel)
{
    size_t size = strlen(source) + 1;
    nt_cl_kernel *made = nt_host_allocate(host, sizeof *made + size);
    if (!made)
        return NT_ERR_MEMORY;
    *made = (nt_cl_kernel){ .next = instance->kernels, .lock = PTHREAD_MUTEX_INITIALIZER };
    memcpy(made->source, source, size);
    nt_status status = build(instance, host, binary, made);
    if (status == NT_OK)
        *kernel = instance->kernels = made;
    else
        release(instance, made);
    return status;
}

nt_status nt_cl_get_kernel(nt_cl_instance *instance, nt_host *host, const char *source, nt_string binary,
                           nt_cl_kernel **kernel)
{
    pthread_mutex_lock(&instance->build_lock);
    *kernel = instance->kernels;
    while (*kernel && strcmp((*kernel)->source, source) != 0)
        *kernel = (*kernel)->next;
    nt_status status = *kernel ? NT_OK : add_kernel(instance, host, source, binary, kernel);
    pthread_mutex_unlock(&instance->build_lock);
    return status;
}

nt_status nt_cl_kernel_binary(const nt_cl_kernel *kernel, nt_cl_arena *arena, nt_string *binary)
{
    size_t size = 0;
    cl_int error = clGetProgramInfo(kernel->program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
    NT_CL_TRY(nt_cl_check(arena->host, error, "sizing a kernel's binary"));
    if (size == 0)
        return nt_host_fail(arena->host, NT_ERR_BACKEND, "the driver gives out no binaries");
    char *bytes = nt_cl_take(arena, size, 1);
    if (!bytes)
        return NT_ERR_MEMORY;
    *binary = (nt_string){ bytes, size };
    error = clGetProgramInfo(kernel->program, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, NULL);
    return nt_cl_check(arena->host, error, "reading a kernel's binary");
}

void nt_cl_release_kernels(nt_cl_instance *instance)
{
    while (instance->kernels) {
        nt_cl_kernel *kernel = instance->kernels;
        instance->kernels = kernel->next;
        release(instance, kernel);
    }
}
