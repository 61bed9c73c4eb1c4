/* A device in host memory that the core can't reach: its buffers are numbers, so reading through one crashes.
 * It runs the reference kernels, counts transfers, and notes each broken promise as a fault. */
#ifndef NT_TESTS_SIMULATED_DEVICE_H
#define NT_TESTS_SIMULATED_DEVICE_H

#include <stdatomic.h>

#include <nettransform/device.h>

enum {
    MAX_SIMULATED_BUFFERS = 1024
};

/* A number is never used again, so a freed buffer stays known as one. */
typedef struct simulated_buffer {
    unsigned char *memory; /* NULL once it is freed */
    size_t bytes;
    atomic_size_t calls; /* that are using it */
} simulated_buffer;

/* Set the first group, and zero the rest. It must outlive its context. */
typedef struct simulated_device {
    const char *name;
    const char *types; /* of the ops that it takes: "Add,Relu" */
    uint64_t flags;
    bool is_async; /* each call that takes time gets a thread */
    bool lacks_stop;
    long call_us;            /* how long a call takes, unless it is stopped */
    size_t capacity;         /* in bytes; 0 for no limit */
    const char *broken_slot; /* "allocate_buffer", "upload", "download", "start" or "run" */
    const char *on_host;     /* the name of a port that it wants in host memory */
    const char *unread;      /* and of one that it calls unread */

    atomic_size_t allocations;
    atomic_size_t frees;
    atomic_size_t uploads;
    atomic_size_t downloads;
    atomic_size_t starts;
    atomic_size_t stops;
    atomic_size_t completions;
    atomic_size_t in_progress;
    atomic_size_t overlaps;
    atomic_size_t faults;
    simulated_buffer buffers[MAX_SIMULATED_BUFFERS];
} simulated_device;

nt_backend_vtable simulated_vtable(const simulated_device *device);
nt_status simulated_register(nt_context *ctx, simulated_device *device);

/* Fails the test if there was a fault, or a buffer is left. */
void assert_device_is_clean(const simulated_device *device);

#endif
