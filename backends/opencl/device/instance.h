/* One backend: its options, and the device that it drives. Each function with `self` fills that vtable slot.
 */
#ifndef NT_CL_INSTANCE_H
#define NT_CL_INSTANCE_H

#include <pthread.h>
#include <stdatomic.h>

#include "backends/opencl/base.h"

enum {
    NT_CL_TEXT_SIZE = 256
};

typedef enum nt_cl_option {
    NT_CL_PLATFORM,
    NT_CL_DEVICE,
    NT_CL_DEVICE_TYPE,
    NT_CL_BUILD_OPTIONS,
    NT_CL_MEMORY_MB,
    NT_CL_GFLOPS,
    NT_CL_GB_PER_SECOND,
    NT_CL_TRANSFER_GB_PER_SECOND,
    NT_CL_DEVICE_NAME,
    NT_CL_OPTION_COUNT
} nt_cl_option;

typedef struct nt_cl_settings {
    char values[NT_CL_OPTION_COUNT][NT_CL_TEXT_SIZE];
} nt_cl_settings;

/* What the driver says of a device. */
typedef struct nt_cl_device {
    cl_device_id id;
    cl_device_type type;
    char platform[NT_CL_TEXT_SIZE];
    char name[NT_CL_TEXT_SIZE];
    char driver[NT_CL_TEXT_SIZE];
    cl_uint vendor;
    cl_uint compute_units;
    cl_uint megahertz;
    cl_bool shares_host_memory;
    cl_ulong memory_bytes;
    cl_ulong largest_buffer;
    cl_device_fp_config floats;
} nt_cl_device;

typedef struct nt_cl_queue {
    struct nt_cl_queue *next;
    cl_command_queue handle;
} nt_cl_queue;

typedef struct nt_cl_instance {
    nt_host *host;

    pthread_mutex_t lock; /* for this group; all that follows `settings` is fixed once there is a context */
    nt_cl_settings settings;
    cl_context context;
    nt_cl_device device;
    uint64_t memory_limit;
    char target[4 * NT_CL_TEXT_SIZE];

    atomic_uint_fast64_t bytes_in_use;

    pthread_mutex_t queue_lock;
    nt_cl_queue *idle_queues;

    pthread_mutex_t build_lock;
    struct nt_cl_kernel *kernels;

    bool has_blas[2]; /* whether CLBlast has built its single and its batched product; blas.c locks it */
} nt_cl_instance;

/* instance.c */

nt_cl_instance *nt_cl_instance_create(nt_host *host);
void nt_cl_destroy(void *self);
nt_status nt_cl_open(void *self, nt_host *host);
nt_status nt_cl_target(void *self, nt_host *host, const char **target);

/* Each call and transfer has an in-order queue to itself, so concurrent runs overlap. Give it back idle. */
nt_status nt_cl_take_queue(nt_cl_instance *instance, nt_host *host, nt_cl_queue **queue);
void nt_cl_give_queue(nt_cl_instance *instance, nt_cl_queue *queue);

/* options.c */

void nt_cl_default_settings(nt_cl_settings *settings);
uint64_t nt_cl_number(const nt_cl_settings *settings, nt_cl_option option);
bool nt_cl_is_number(const char *text);
const nt_option_info *nt_cl_option_at(void *self, size_t index);
nt_status nt_cl_set_option(void *self, nt_host *host, const char *key, const char *value);
nt_status nt_cl_get_option(void *self, nt_host *host, const char *key, char *buffer, size_t capacity);
bool nt_cl_option_is_in_key(void *self, const char *key);

/* choose.c */

/* Starts nothing. With a NULL `host` it says nothing of a failure. */
nt_status nt_cl_choose_device(const nt_cl_settings *settings, nt_host *host, nt_cl_device *device);

/* costs.c */

uint64_t nt_cl_memory_limit(const nt_cl_settings *settings, const nt_cl_device *device);
nt_status nt_cl_costs(void *self, nt_host *host, nt_costs *costs);

/* buffers.c */

nt_status nt_cl_allocate_buffer(void *self, nt_host *host, size_t bytes, void **buffer);
void nt_cl_free_buffer(void *self, void *buffer);
nt_status nt_cl_upload(void *self, nt_host *host, void *buffer, const void *data, size_t bytes);
nt_status nt_cl_download(void *self, nt_host *host, void *buffer, void *data, size_t bytes);

#endif
