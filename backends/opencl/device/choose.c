/* Finding the device that the options name. */
#include <stdio.h>

#include "backends/opencl/device/instance.h"

enum {
    MAX_PLATFORMS = 16,
    MAX_DEVICES = 64, /* of a platform */
    LIST_SIZE = 600
};

/* In the order of preference. */
static const struct {
    cl_device_type type;
    const char *name;
} kinds[] = { { CL_DEVICE_TYPE_GPU, "gpu" },
              { CL_DEVICE_TYPE_ACCELERATOR, "accelerator" },
              { CL_DEVICE_TYPE_CPU, "cpu" } };

typedef struct search {
    const nt_cl_settings *settings;
    size_t n_allowed;
    char seen[LIST_SIZE]; /* for the message if none fits */
} search;

/* What the driver doesn't answer stays zero. */
static void describe(cl_platform_id platform, cl_device_id id, nt_cl_device *d)
{
    *d = (nt_cl_device){ .id = id };
    clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof d->platform - 1, d->platform, NULL);
    clGetDeviceInfo(id, CL_DEVICE_NAME, sizeof d->name - 1, d->name, NULL);
    clGetDeviceInfo(id, CL_DRIVER_VERSION, sizeof d->driver - 1, d->driver, NULL);
    clGetDeviceInfo(id, CL_DEVICE_TYPE, sizeof d->type, &d->type, NULL);
    clGetDeviceInfo(id, CL_DEVICE_VENDOR_ID, sizeof d->vendor, &d->vendor, NULL);
    clGetDeviceInfo(id, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof d->compute_units, &d->compute_units, NULL);
    clGetDeviceInfo(id, CL_DEVICE_MAX_CLOCK_FREQUENCY, sizeof d->megahertz, &d->megahertz, NULL);
    clGetDeviceInfo(id, CL_DEVICE_HOST_UNIFIED_MEMORY, sizeof d->shares_host_memory, &d->shares_host_memory,
                    NULL);
    clGetDeviceInfo(id, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof d->memory_bytes, &d->memory_bytes, NULL);
    clGetDeviceInfo(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof d->largest_buffer, &d->largest_buffer, NULL);
    clGetDeviceInfo(id, CL_DEVICE_SINGLE_FP_CONFIG, sizeof d->floats, &d->floats, NULL);
}

static bool is_named(const search *s, nt_cl_option option, size_t number, const char *name)
{
    const char *wanted = s->settings->values[option];
    return nt_cl_is_number(wanted) ? nt_cl_number(s->settings, option) == number
                                   : strcasestr(name, wanted) != NULL;
}

static bool is_chosen(search *s, size_t platform, const char *kind, const nt_cl_device *device)
{
    size_t used = strlen(s->seen);
    snprintf(s->seen + used, sizeof s->seen - used, "%s%s '%.100s' of platform %zu, '%.100s'",
             used ? "; " : "", kind, device->name, platform, device->platform);
    const char *type = s->settings->values[NT_CL_DEVICE_TYPE];
    if (strcmp(type, "any") != 0 && strcmp(type, kind) != 0)
        return false;
    return is_named(s, NT_CL_PLATFORM, platform, device->platform) &&
           is_named(s, NT_CL_DEVICE, s->n_allowed++, device->name);
}

static bool find(search *s, nt_cl_device *device)
{
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint n_platforms = 0;
    if (clGetPlatformIDs(MAX_PLATFORMS, platforms, &n_platforms) != CL_SUCCESS)
        return false;
    for (size_t kind = 0; kind < NT_CL_COUNT_OF(kinds); kind++) {
        for (size_t p = 0; p < n_platforms && p < MAX_PLATFORMS; p++) {
            cl_device_id ids[MAX_DEVICES];
            cl_uint count = 0;
            if (clGetDeviceIDs(platforms[p], kinds[kind].type, MAX_DEVICES, ids, &count) != CL_SUCCESS)
                continue;
            for (size_t i = 0; i < count && i < MAX_DEVICES; i++) {
                describe(platforms[p], ids[i], device);
                if (is_chosen(s, p, kinds[kind].name, device))
                    return true;
            }
        }
    }
    return false;
}

nt_status nt_cl_choose_device(const nt_cl_settings *settings, nt_host *host, nt_cl_device *device)
{
    /* Some drivers, PoCL among them, show no device to a thread that asks while another starts them. */
    static pthread_mutex_t discovery = PTHREAD_MUTEX_INITIALIZER;
    search s = { .settings = settings };
    pthread_mutex_lock(&discovery);
    bool is_found = find(&s, device);
    pthread_mutex_unlock(&discovery);
    if (is_found || !host)
        return is_found ? NT_OK : NT_ERR_BACKEND;
    if (!s.seen[0])
        return nt_host_fail(host, NT_ERR_BACKEND,
                            "there is no OpenCL device; install the driver of one, and check it with clinfo");
    return nt_host_fail(host, NT_ERR_BACKEND,
                        "no OpenCL device fits platform='%s', device='%s' and device_type=%s. There is: %s",
                        settings->values[NT_CL_PLATFORM], settings->values[NT_CL_DEVICE],
                        settings->values[NT_CL_DEVICE_TYPE], s.seen);
}
