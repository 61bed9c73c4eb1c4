/* The backends of a context. One that is registered never changes, and lives as long as the context. */
#ifndef NT_BACKEND_REGISTRY_H
#define NT_BACKEND_REGISTRY_H

#include <nettransform/backend.h>

#include "base/context.h"

/* The backend that runs the ops which stay on the host. */
#define NT_HOST_BACKEND "cpu"

/* How far nt_backend_open has come. */
typedef struct nt_opening {
    pthread_mutex_t lock;
    bool is_open;
    bool has_memory;
} nt_opening;

typedef struct nt_backend {
    struct nt_backend *next;
    nt_backend_vtable vtable; /* at today's size, with the instance's name */
    void *state;
    pthread_mutex_t *lock; /* NULL unless it takes one call at a time */
    nt_opening *opening;
    nt_backend_info info;
    nt_context *ctx;
    int32_t number; /* its place in the context, and the `device` of its nt_location */
} nt_backend;

/* The plain kernels as a backend. It is in no context. */
extern const nt_backend nt_reference_backend;

nt_status nt_backend_find(nt_context *ctx, const char *name, const nt_backend **backend);

/* The one after `backend`, or the context's first for NULL. */
const nt_backend *nt_backend_next(nt_context *ctx, const nt_backend *backend);

/* Registration in steps. A chain of new backends is appended whole or not at all, or else is destroyed. */
nt_status nt_check_backend_name(const char *name);
nt_status nt_backend_new(nt_context *ctx, const char *name, const nt_backend_vtable *vtable, void *state,
                         nt_backend **backend);
nt_status nt_backends_append(nt_context *ctx, nt_backend *chain);
void nt_backends_destroy(nt_context *ctx, nt_backend *chain);

/* Lists the nt_backend entries that a transform cuts for, in priority order. */
nt_status nt_backends_choose(nt_context *ctx, const nt_settings *settings, nt_arena *arena,
                             nt_list *backends);

/* These go around each call that NT_BACKEND_ONE_AT_A_TIME covers. */
void nt_backend_enter(const nt_backend *backend);
void nt_backend_leave(const nt_backend *backend);

#endif
