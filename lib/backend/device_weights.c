#include "backend/device_weights.h"

#include "backend/device.h"
#include "base/error.h"

/* It is listed on the value that holds the constant's data, under the lock of that value's graph. */
typedef struct nt_upload {
    struct nt_upload *next;
    const nt_backend *device;
    void *buffer;
    size_t n_programs;
} nt_upload;

typedef struct nt_device_weights {
    const nt_backend *device;
    const nt_subgraph *compiled;
    bool is_used[]; /* as the graph's values */
} nt_device_weights;

/* The link that holds the device's upload, or else the empty one at the end. */
static nt_upload **link_to(nt_ir_value *holder, const nt_backend *device)
{
    nt_upload **link = &holder->uploads;
    while (*link && (*link)->device != device)
        link = &(*link)->next;
    return link;
}

static void give_up(nt_ir_value *holder, const nt_backend *device)
{
    pthread_mutex_lock(&holder->graph->lock);
    nt_upload **link = link_to(holder, device);
    nt_upload *unused = *link && --(*link)->n_programs == 0 ? *link : NULL;
    if (unused)
        *link = unused->next;
    pthread_mutex_unlock(&holder->graph->lock);
    if (unused && unused->buffer) {
        nt_backend_enter(device);
        device->vtable.free_buffer(device->state, unused->buffer);
        nt_backend_leave(device);
    }
    nt_free(&device->ctx->allocator, unused);
}

static void give_up_all(void *object)
{
    const nt_device_weights *weights = object;
    const nt_list *values = &weights->compiled->values;
    for (size_t i = 0; i < values->count; i++) {
        if (weights->is_used[i])
            give_up(nt_ir_value_holder(values->items[i]), weights->device);
    }
}

nt_status nt_device_weights_begin(nt_arena *arena, const nt_subgraph *compiled, const nt_backend *backend)
{
    if (!nt_backend_has_device(backend))
        return NT_OK;
    nt_device_weights *weights =
        nt_arena_alloc(arena, 1, sizeof *weights + compiled->values.count * sizeof(bool));
    if (!weights)
        return NT_ERR_MEMORY;
    weights->device = backend;
    weights->compiled = compiled;
    ((nt_subgraph *)compiled)->device_weights = weights;
    return nt_arena_defer(arena, give_up_all, weights);
}

/* The host's copy is needed only meanwhile, so one that was computed can go again. */
static nt_status upload_locked(nt_ir_value *holder, const nt_backend *device, nt_upload **upload)
{
    nt_upload *made = nt_alloc(&device->ctx->allocator, 1, sizeof *made);
    if (!made)
        return NT_ERR_MEMORY;
    made->device = device;
    const nt_view *view = NULL;
    nt_status status = nt_ir_value_pin_locked(holder, &view);
    if (status == NT_OK) {
        status = nt_device_buffer_from(device, view, &made->buffer);
        nt_ir_value_unpin_locked(holder);
    }
    if (status == NT_OK)
        *upload = made;
    else
        nt_free(&device->ctx->allocator, made);
    return status;
}

nt_status nt_device_weight(const nt_subgraph *subgraph, const nt_value *value, void **buffer)
{
    *buffer = NULL;
    nt_device_weights *weights = subgraph->compiled->device_weights;
    if (!weights)
        return nt_fail(NT_ERR_ARGUMENT, "nt_value_buffer needs a graph that is compiled for device memory");
    NT_TRY(nt_subgraph_check_constant(subgraph, value));
    nt_ir_value *holder = nt_ir_value_holder(subgraph->compiled->values.items[value->index]);

    pthread_mutex_lock(&holder->graph->lock);
    nt_upload **link = link_to(holder, weights->device);
    nt_status status = *link ? NT_OK : upload_locked(holder, weights->device, link);
    if (*link) {
        (*link)->n_programs += !weights->is_used[value->index];
        weights->is_used[value->index] = true;
        *buffer = (*link)->buffer;
    }
    pthread_mutex_unlock(&holder->graph->lock);
    return status == NT_OK ? NT_OK : nt_error_wrap(status, "constant '%s'", value->name);
}
