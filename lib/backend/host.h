/* The host side of every handle that a backend is given: the function table, and a sink for messages. */
#ifndef NT_BACKEND_HOST_H
#define NT_BACKEND_HOST_H

#include "backend/registry.h"
#include "base/error.h"

/* What one transform or predictor works with. */
typedef struct nt_env {
    nt_context *ctx;
    nt_settings settings;
} nt_env;

typedef struct nt_host_state {
    nt_host host; /* first, so that it leads back here */
    const nt_env *env;
    pthread_mutex_t lock; /* guards the message */
    char message[NT_MESSAGE_SIZE];
} nt_host_state;

/* Call it just before the backend's function. It forgets earlier messages, the thread's too. */
void nt_host_begin(nt_host_state *state, const nt_env *env);

/* Returns `status`. If that is a failure, the message that the backend left, on any thread, becomes this
 * thread's, under the backend's name. */
nt_status nt_host_finish(nt_host_state *state, const nt_backend *backend, nt_status status);

#endif
