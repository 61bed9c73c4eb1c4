/* The test program exports these, so the plug-in and CLBlast find them ahead of the driver's. */
#include "tests/opencl/driver.h"

#include <dlfcn.h>
#include <string.h>

driver_spy driver;

static void *find_real(const char *name)
{
    return dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), name);
}

#define REAL(function) (__extension__(__typeof__(function) *) find_real(#function))

static bool fails(const char *name, cl_int *error)
{
    bool is_failing = driver.failing && strcmp(driver.failing, name) == 0;
    if (is_failing && error)
        *error = driver.error;
    return is_failing;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

cl_int clGetPlatformIDs(cl_uint capacity, cl_platform_id *platforms, cl_uint *count)
{
    return fails(__func__, NULL) ? driver.error : REAL(clGetPlatformIDs)(capacity, platforms, count);
}

static cl_device_id pretended_gpu;

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint capacity, cl_device_id *ids,
                      cl_uint *count)
{
    if (!driver.last_device_is_gpu)
        return REAL(clGetDeviceIDs)(platform, type, capacity, ids, count);
    cl_int error = REAL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_CPU, capacity, ids, count);
    if (error != CL_SUCCESS || type == CL_DEVICE_TYPE_ACCELERATOR)
        return CL_DEVICE_NOT_FOUND;
    pretended_gpu = ids[--*count];
    if (type == CL_DEVICE_TYPE_GPU) {
        ids[0] = pretended_gpu;
        *count = 1;
    }
    return CL_SUCCESS;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t size, void *value, size_t *needed)
{
    cl_int error = REAL(clGetDeviceInfo)(device, what, size, value, needed);
    if (device != pretended_gpu || !value)
        return error;
    if (what == CL_DEVICE_TYPE)
        *(cl_device_type *)value = CL_DEVICE_TYPE_GPU;
    if (what == CL_DEVICE_VENDOR_ID)
        *(cl_uint *)value = 0x10DE;
    if (what == CL_DEVICE_MAX_COMPUTE_UNITS)
        *(cl_uint *)value = 10;
    if (what == CL_DEVICE_MAX_CLOCK_FREQUENCY)
        *(cl_uint *)value = 1000;
    if (what == CL_DEVICE_HOST_UNIFIED_MEMORY)
        *(cl_bool *)value = CL_FALSE;
    return error;
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint count,
                           const cl_device_id *devices,
                           void (*notify)(const char *, const void *, size_t, void *), void *user,
                           cl_int *error)
{
    return fails(__func__, error) ? NULL
                                  : REAL(clCreateContext)(properties, count, devices, notify, user, error);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *data, cl_int *error)
{
    if (fails(__func__, error))
        return NULL;
    driver.buffers_made++;
    return REAL(clCreateBuffer)(context, flags, size, data, error);
}

cl_int clReleaseMemObject(cl_mem buffer)
{
    driver.buffers_released++;
    return REAL(clReleaseMemObject)(buffer);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size,
                            const void *data, cl_uint n_waits, const cl_event *waits, cl_event *event)
{
    if (fails(__func__, NULL))
        return driver.error;
    driver.writes++;
    driver.written_bytes += size;
    return REAL(clEnqueueWriteBuffer)(queue, buffer, blocks, offset, size, data, n_waits, waits, event);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size,
                           void *data, cl_uint n_waits, const cl_event *waits, cl_event *event)
{
    if (fails(__func__, NULL))
        return driver.error;
    driver.reads++;
    driver.read_bytes += size;
    return REAL(clEnqueueReadBuffer)(queue, buffer, blocks, offset, size, data, n_waits, waits, event);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *offset,
                              const size_t *size, const size_t *group_size, cl_uint n_waits,
                              const cl_event *waits, cl_event *event)
{
    if (fails(__func__, NULL))
        return driver.error;
    driver.launches++;
    return REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, size, group_size, n_waits, waits, event);
}

cl_int clSetEventCallback(cl_event event, cl_int state, void (*notify)(cl_event, cl_int, void *), void *user)
{
    if (fails(__func__, NULL))
        return driver.error;
    driver.callbacks++;
    if (!fails("the device", NULL))
        return REAL(clSetEventCallback)(event, state, notify, user);
    REAL(clWaitForEvents)(1, &event);
    notify(event, driver.error, user);
    return CL_SUCCESS;
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **texts,
                                     const size_t *sizes, cl_int *error)
{
    bool is_own = !sizes && strstr(texts[0], "NT_CL_GROUP_SIZE");
    if (!is_own && fails("CLBlast", error))
        return NULL;
    driver.own_sources += is_own;
    return REAL(clCreateProgramWithSource)(context, count, texts, sizes, error);
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id *devices,
                                     const size_t *sizes, const unsigned char **binaries, cl_int *statuses,
                                     cl_int *error)
{
    if (fails(__func__, error))
        return NULL;
    driver.binaries++;
    return REAL(clCreateProgramWithBinary)(context, count, devices, sizes, binaries, statuses, error);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
