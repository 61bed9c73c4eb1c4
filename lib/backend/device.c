#include "backend/device.h"

#include <inttypes.h>

#include <nettransform/device.h>

#include "backend/open.h"
#include "ir/held.h"
#include "ir/tensor_copy.h"

nt_status nt_device_check_vtable(const nt_backend_vtable *vtable)
{
    bool has_all = vtable->allocate_buffer && vtable->free_buffer && vtable->upload && vtable->download;
    bool has_any = vtable->allocate_buffer || vtable->free_buffer || vtable->upload || vtable->download ||
                   vtable->scratch_buffer_bytes || vtable->place_of;
    if (has_any && !has_all)
        return nt_fail(NT_ERR_ARGUMENT,
                       "for device memory, backend '%s' needs all of `allocate_buffer`, `free_buffer`, "
                       "`upload` and `download`",
                       vtable->name);
    if (has_all && vtable->flags & (NT_BACKEND_HOST_VALUES | NT_BACKEND_SIGNED_INT8))
        return nt_fail(NT_ERR_UNSUPPORTED, "backend '%s' has device memory, but %s works only in host memory",
                       vtable->name,
                       vtable->flags & NT_BACKEND_HOST_VALUES ? "NT_BACKEND_HOST_VALUES"
                                                              : "NT_BACKEND_SIGNED_INT8");
    if (vtable->scratch_buffer_bytes && !vtable->prepare)
        return nt_fail(NT_ERR_ARGUMENT, "backend '%s' has `scratch_buffer_bytes`, which needs `prepare`",
                       vtable->name);
    if (vtable->stop && !vtable->start)
        return nt_fail(NT_ERR_ARGUMENT, "backend '%s' has `stop`, which needs `start`", vtable->name);
    return NT_OK;
}

/* Buffers. These run inside nt_backend_enter. */

static nt_status allocate_buffer(const nt_backend *device, size_t bytes, void **buffer)
{
    const nt_env env = { .ctx = device->ctx };
    nt_host_state host;
    nt_host_begin(&host, &env);
    void *made = NULL;
    nt_status status = device->vtable.allocate_buffer(device->state, &host.host, bytes, &made);
    if (status == NT_OK && !made)
        status = nt_fail(NT_ERR_BACKEND, "`allocate_buffer` gave a NULL buffer");
    *buffer = status == NT_OK ? made : NULL;
    return nt_host_finish(&host, device, status);
}

static nt_status move_bytes(const nt_backend *device, void *target, const nt_view *from)
{
    size_t bytes = nt_dtype_bytes(from->dtype, from->count);
    if (bytes == 0)
        return NT_OK;
    const nt_env env = { .ctx = device->ctx };
    nt_host_state host;
    nt_host_begin(&host, &env);
    nt_status status = nt_view_is_on(from, NULL)
                           ? device->vtable.upload(device->state, &host.host, target, from->data, bytes)
                           : device->vtable.download(device->state, &host.host, from->data, target, bytes);
    return nt_host_finish(&host, device, status);
}

static nt_status check_plain(nt_dtype dtype)
{
    if (nt_dtype_is_held(dtype))
        return nt_fail(NT_ERR_UNSUPPORTED, "the type %s can't be in device memory", nt_dtype_name(dtype));
    return NT_OK;
}

nt_status nt_device_buffer_from(const nt_backend *device, const nt_view *from, void **buffer)
{
    *buffer = NULL;
    NT_TRY(check_plain(from->dtype));
    if (from->count == 0)
        return NT_OK;
    NT_TRY(allocate_buffer(device, nt_dtype_bytes(from->dtype, from->count), buffer));
    nt_status status = move_bytes(device, *buffer, from);
    if (status != NT_OK) {
        device->vtable.free_buffer(device->state, *buffer);
        *buffer = NULL;
    }
    return status;
}

/* Tensors */

static void release_buffer(void *owner, void *buffer)
{
    const nt_backend *device = owner;
    if (buffer) {
        nt_backend_enter(device);
        device->vtable.free_buffer(device->state, buffer);
        nt_backend_leave(device);
    }
    nt_context_release(device->ctx);
}

/* NULL for a host tensor, and for a buffer that the caller has wrapped. */
static const nt_backend *owner_of(const nt_tensor *tensor)
{
    return tensor->release == release_buffer ? tensor->release_user : NULL;
}

nt_status nt_device_of(nt_context *ctx, const nt_tensor *tensor, const nt_backend **device)
{
    *device = owner_of(tensor);
    if (*device && (*device)->ctx != ctx)
        return nt_fail(NT_ERR_ARGUMENT, "the tensor is in the device memory of another context");
    if (*device || nt_view_is_on(&tensor->view, NULL))
        return NT_OK;
    pthread_mutex_lock(&ctx->lock);
    const nt_backend *found = ctx->backends;
    while (found && !nt_view_is_on(&tensor->view, found))
        found = found->next;
    pthread_mutex_unlock(&ctx->lock);
    if (!found || !nt_backend_has_device(found))
        return nt_fail(NT_ERR_UNSUPPORTED,
                       "the tensor is in device memory, but no backend has device %" PRId32,
                       tensor->view.location.device);
    if (!tensor->view.data && tensor->capacity > 0)
        return nt_fail(NT_ERR_ARGUMENT, "the tensor's buffer is NULL");
    *device = found;
    return NT_OK;
}

nt_status nt_device_tensor_new(nt_context *ctx, const nt_backend *device, nt_tensor **tensor)
{
    const int64_t empty = 0;
    if (!device)
        return nt_tensor_new(&ctx->allocator, NT_UINT8, 1, &empty, tensor);
    const nt_tensor_memory memory = { .location = { NT_MEMORY_DEVICE, device->number },
                                      .release = release_buffer,
                                      .user = (void *)device };
    NT_TRY(nt_tensor_borrow(&ctx->allocator, NT_UINT8, 1, &empty, &memory, tensor));
    nt_context_retain(ctx);
    return NT_OK;
}

/* The old buffer goes first, as device memory is scarce. So a failure leaves the tensor empty. */
static nt_status replace_buffer(const nt_backend *device, nt_tensor *tensor, size_t bytes)
{
    NT_TRY(nt_tensor_resize(tensor, NT_UINT8, 1, &(int64_t){ 0 }));
    if (tensor->view.data)
        device->vtable.free_buffer(device->state, tensor->view.data);
    nt_status status = allocate_buffer(device, bytes, &tensor->view.data);
    tensor->capacity = status == NT_OK ? bytes : 0;
    return status;
}

static nt_status resize(nt_tensor *tensor, nt_dtype dtype, int rank, const int64_t *dims, bool is_entered)
{
    if (nt_view_is_on(&tensor->view, NULL))
        return nt_tensor_resize(tensor, dtype, rank, dims);
    size_t bytes = 0;
    NT_TRY(check_plain(dtype));
    NT_TRY(nt_shape_measure(dtype, rank, dims, NULL, &bytes));
    const nt_backend *device = owner_of(tensor);
    if (device && bytes > tensor->capacity) {
        if (!is_entered)
            nt_backend_enter(device);
        nt_status status = replace_buffer(device, tensor, bytes);
        if (!is_entered)
            nt_backend_leave(device);
        NT_TRY(status);
    }
    return nt_tensor_resize(tensor, dtype, rank, dims);
}

nt_status nt_device_resize(nt_tensor *tensor, nt_dtype dtype, int rank, const int64_t *dims)
{
    return resize(tensor, dtype, rank, dims, false);
}

nt_status nt_device_resize_entered(nt_tensor *tensor, nt_dtype dtype, int rank, const int64_t *dims)
{
    return resize(tensor, dtype, rank, dims, true);
}

nt_status nt_device_transfer(const nt_backend *device, nt_tensor *to, const nt_view *from)
{
    nt_backend_enter(device);
    nt_status status = nt_device_resize_entered(to, from->dtype, from->rank, from->dims);
    if (status == NT_OK)
        status = move_bytes(device, to->view.data, from);
    nt_backend_leave(device);
    return status == NT_OK ? nt_tensor_set_quantization(to, from->quantization) : status;
}

/* The public calls */

static nt_status find_device(nt_context *ctx, const char *backend, const nt_backend **device)
{
    NT_REQUIRE(ctx);
    NT_REQUIRE(backend);
    NT_TRY(nt_backend_find(ctx, backend, device));
    if (!nt_backend_has_device(*device))
        return nt_fail(NT_ERR_UNSUPPORTED, "backend '%s' has no device memory", backend);
    return NT_OK;
}

nt_status nt_backend_location(nt_context *ctx, const char *backend, nt_location *location)
{
    NT_REQUIRE(location);
    const nt_backend *device = NULL;
    NT_TRY(find_device(ctx, backend, &device));
    *location = (nt_location){ NT_MEMORY_DEVICE, device->number };
    return NT_OK;
}

nt_status nt_tensor_create_on_device(nt_context *ctx, const char *backend, nt_dtype dtype, int rank,
                                     const int64_t *dims, nt_tensor **tensor)
{
    NT_REQUIRE(tensor);
    *tensor = NULL;
    const nt_backend *device = NULL;
    nt_tensor *made = NULL;
    NT_TRY(find_device(ctx, backend, &device));
    NT_TRY(nt_backend_open(&(nt_env){ .ctx = ctx }, device));
    NT_TRY(nt_device_tensor_new(ctx, device, &made));
    nt_status status = nt_device_resize(made, dtype, rank, dims);
    if (status == NT_OK)
        *tensor = made;
    else
        nt_tensor_release(made);
    return status;
}

nt_status nt_tensor_copy(nt_context *ctx, nt_tensor *to, const nt_tensor *from)
{
    NT_REQUIRE(ctx);
    NT_REQUIRE(to);
    NT_REQUIRE(from);
    const nt_backend *target = NULL;
    const nt_backend *source = NULL;
    NT_TRY(nt_device_of(ctx, to, &target));
    NT_TRY(nt_device_of(ctx, from, &source));
    if (nt_tensor_overlaps(to, &from->view, nt_dtype_bytes(from->view.dtype, from->view.count)))
        return nt_fail(NT_ERR_ARGUMENT, "a tensor can't be copied into one that it overlaps");
    if (!target && !source)
        return nt_tensor_assign(to, &from->view);
    if (!target || !source)
        return nt_device_transfer(target ? target : source, to, &from->view);

    nt_tensor *staged = NULL;
    NT_TRY(nt_device_tensor_new(ctx, NULL, &staged));
    nt_status status = nt_device_transfer(source, staged, &from->view);
    if (status == NT_OK)
        status = nt_device_transfer(target, to, &staged->view);
    nt_tensor_release(staged);
    return status;
}
