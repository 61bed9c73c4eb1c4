#include "backend/open.h"

#include "backend/device.h"

static nt_status call_open(const nt_env *env, const nt_backend *backend)
{
    nt_host_state host;
    nt_host_begin(&host, env);
    nt_backend_enter(backend);
    nt_status status = backend->vtable.open(backend->state, &host.host);
    nt_backend_leave(backend);
    return nt_host_finish(&host, backend, status);
}

/* A partition with no weights would compile on a device that has no memory to give, and then fail each run.
 */
static nt_status try_memory(const nt_backend *backend)
{
    nt_tensor *tensor = NULL;
    NT_TRY(nt_device_tensor_new(backend->ctx, backend, &tensor));
    nt_status status = nt_device_resize(tensor, NT_UINT8, 1, &(int64_t){ 1 });
    nt_tensor_release(tensor);
    return status;
}

static nt_status open_locked(const nt_env *env, const nt_backend *backend, nt_opening *opening)
{
    if (!opening->is_open && backend->vtable.open)
        NT_TRY(call_open(env, backend));
    opening->is_open = true;
    if (!opening->has_memory && nt_backend_has_device(backend))
        NT_TRY(try_memory(backend));
    opening->has_memory = true;
    return NT_OK;
}

nt_status nt_backend_open(const nt_env *env, const nt_backend *backend)
{
    nt_opening *opening = backend->opening;
    pthread_mutex_lock(&opening->lock);
    nt_status status = open_locked(env, backend, opening);
    pthread_mutex_unlock(&opening->lock);
    return status;
}
