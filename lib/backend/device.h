/* Tensors in a backend's device memory, and transfers. */
#ifndef NT_BACKEND_DEVICE_H
#define NT_BACKEND_DEVICE_H

#include "backend/registry.h"
#include "ir/tensor.h"

static inline bool nt_backend_has_device(const nt_backend *backend)
{
    return backend->vtable.allocate_buffer;
}

/* A NULL `device` stands for the host. */
static inline bool nt_view_is_on(const nt_view *view, const nt_backend *device)
{
    if (view->location.kind == NT_MEMORY_HOST)
        return !device;
    return device && view->location.device == device->number;
}

/* Refuses a half-given set of the slots for device memory and async calls. */
nt_status nt_device_check_vtable(const nt_backend_vtable *vtable);

/* The backend that holds a tensor, or NULL for the host. It fails unless that is one of `ctx`. */
nt_status nt_device_of(nt_context *ctx, const nt_tensor *tensor, const nt_backend **device);

/* An empty tensor that can grow, on `device`, or with NULL on the host. */
nt_status nt_device_tensor_new(nt_context *ctx, const nt_backend *device, nt_tensor **tensor);

/* As nt_tensor_resize, for a tensor anywhere. The second is for use inside nt_backend_enter. */
nt_status nt_device_resize(nt_tensor *tensor, nt_dtype dtype, int rank, const int64_t *dims);
nt_status nt_device_resize_entered(nt_tensor *tensor, nt_dtype dtype, int rank, const int64_t *dims);

/* As nt_tensor_assign, where one of the two is on `device` and the other on the host. */
nt_status nt_device_transfer(const nt_backend *device, nt_tensor *to, const nt_view *from);

/* A new buffer with a copy of a host view, or NULL if that is empty. For use inside nt_backend_enter. */
nt_status nt_device_buffer_from(const nt_backend *device, const nt_view *from, void **buffer);

#endif
