/* Built kernels. Sizes are arguments, so an instance builds each source once for all its programs and plans.
 */
#ifndef NT_CL_KERNEL_H
#define NT_CL_KERNEL_H

#include "backends/opencl/device/instance.h"

typedef struct nt_cl_kernel {
    struct nt_cl_kernel *next;
    cl_program program;
    cl_kernel handle;
    pthread_mutex_t lock; /* a kernel holds its arguments, from their setting until it is queued */
    char source[];
} nt_cl_kernel;

/* The kernel `run` of a source. It lasts as long as the instance. `binary` is what nt_cl_kernel_binary gave
 * for that source, or else has NULL data. */
nt_status nt_cl_get_kernel(nt_cl_instance *instance, nt_host *host, const char *source, nt_string binary,
                           nt_cl_kernel **kernel);

nt_status nt_cl_kernel_binary(const nt_cl_kernel *kernel, nt_cl_arena *arena, nt_string *binary);

void nt_cl_release_kernels(nt_cl_instance *instance);

#endif
