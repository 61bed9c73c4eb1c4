/* The speed and memory that the backend states. Nothing is timed, so a net is always cut the same way. */
#include "backends/opencl/device/instance.h"

enum {
    VENDOR_AMD = 0x1002,
    VENDOR_NVIDIA = 0x10DE,
    MEBIBYTE = 1 << 20
};

static const double SUSTAINED_SHARE = 0.25; /* of the peak */

uint64_t nt_cl_memory_limit(const nt_cl_settings *settings, const nt_cl_device *device)
{
    uint64_t wanted = nt_cl_number(settings, NT_CL_MEMORY_MB) * MEBIBYTE;
    return wanted > 0 && wanted < device->memory_bytes ? wanted : device->memory_bytes;
}

/* OpenCL doesn't tell the width of a compute unit. */
static double lanes_of(const nt_cl_device *device)
{
    if (device->vendor == VENDOR_NVIDIA)
        return 128;
    return device->vendor == VENDOR_AMD ? 64 : 16;
}

static void estimate_gpu(const nt_cl_device *device, nt_costs *costs)
{
    double peak = 2 * lanes_of(device) * device->compute_units * device->megahertz * 1e6;
    costs->flops_per_second = SUSTAINED_SHARE * peak;
    costs->partition_seconds = 30e-6;
    costs->op_seconds = 5e-6;
    costs->transfer_seconds = 10e-6;
    costs->transfer_bytes_per_second = device->shares_host_memory ? 20e9 : 10e9;
}

static void take_stated(const nt_cl_settings *settings, nt_cl_option option, double *per_second)
{
    uint64_t billions = nt_cl_number(settings, option);
    if (billions > 0)
        *per_second = 1e9 * (double)billions;
}

/* A missing device is no failure here: a net may be cut without one, and the predictor reports it. */
nt_status nt_cl_costs(void *self, nt_host *host, nt_costs *costs)
{
    (void)host;
    nt_cl_instance *instance = self;
    pthread_mutex_lock(&instance->lock);
    nt_cl_settings settings = instance->settings;
    pthread_mutex_unlock(&instance->lock);

    nt_cl_device device;
    costs->memory_bytes = nt_cl_number(&settings, NT_CL_MEMORY_MB) * MEBIBYTE;
    if (nt_cl_choose_device(&settings, NULL, &device) == NT_OK) {
        costs->memory_bytes = nt_cl_memory_limit(&settings, &device);
        if (device.type & CL_DEVICE_TYPE_GPU)
            estimate_gpu(&device, costs);
    }
    take_stated(&settings, NT_CL_GFLOPS, &costs->flops_per_second);
    take_stated(&settings, NT_CL_GB_PER_SECOND, &costs->memory_bytes_per_second);
    take_stated(&settings, NT_CL_TRANSFER_GB_PER_SECOND, &costs->transfer_bytes_per_second);
    return NT_OK;
}
