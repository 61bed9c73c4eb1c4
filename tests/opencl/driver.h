/* A layer between the plug-in and the real OpenCL driver, which counts its calls and fails them on request.
 */
#ifndef NT_TESTS_OPENCL_DRIVER_H
#define NT_TESTS_OPENCL_DRIVER_H

#include <stdatomic.h>
#include <stdbool.h>

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

typedef struct driver_spy {
    atomic_size_t writes;
    atomic_size_t written_bytes;
    atomic_size_t reads;
    atomic_size_t read_bytes;
    atomic_size_t launches;
    atomic_size_t buffers_made;
    atomic_size_t buffers_released;
    atomic_size_t own_sources; /* programs made from the plug-in's text, not CLBlast's */
    atomic_size_t binaries;
    atomic_size_t callbacks;

    const char
        *failing; /* what gives `error`: a function, "CLBlast" as it builds, or "the device" in a call */
    cl_int error;
    bool last_device_is_gpu; /* an NVIDIA one of 10 compute units at 1 GHz, with memory of its own */
} driver_spy;

extern driver_spy driver;

#endif
