#include "runtime/places.h"

#include "backend/profile.h"
#include "ir/tensor_copy.h"

/* An edge has the same slot in every place, so a copy lives exactly as long as its original. */
typedef struct slot {
    nt_tensor *tensor;   /* made when it is first needed */
    const nt_edge *edge; /* if not NULL, `view` holds this edge in this run */
    const nt_view *view;
} slot;

/* What a frame has on one device; or on the host, for downloads. It is made when it is first needed. */
typedef struct nt_memory_place {
    struct nt_memory_place *next;
    const nt_backend *device;
    nt_tensor *scratch;
    const nt_view **padded; /* schedule->most_padded tensors, and room for a copy of that list */
    slot slots[];
} nt_memory_place;

static size_t slot_count(const nt_schedule *schedule)
{
    return schedule->n_slots + schedule->lowered->inputs.count;
}

void nt_places_reset(const nt_schedule *schedule, const nt_frame *frame)
{
    for (nt_memory_place *place = frame->places; place; place = place->next) {
        for (size_t i = 0; i < slot_count(schedule); i++)
            place->slots[i].edge = NULL;
    }
}

/* NULL if memory runs out. */
static nt_memory_place *place_for(const nt_schedule *schedule, nt_frame *frame, const nt_backend *device)
{
    nt_memory_place **link = &frame->places;
    while (*link && (*link)->device != device)
        link = &(*link)->next;
    if (!*link)
        *link =
            nt_arena_alloc(&frame->arena, 1, sizeof(nt_memory_place) + slot_count(schedule) * sizeof(slot));
    if (*link)
        (*link)->device = device;
    return *link;
}

static slot *slot_for(const nt_schedule *schedule, nt_frame *frame, const nt_edge *edge,
                      const nt_backend *device)
{
    nt_memory_place *place = place_for(schedule, frame, device);
    return place ? &place->slots[schedule->homes[edge->index].slot] : NULL;
}

static nt_status make_once(const nt_schedule *schedule, nt_frame *frame, const nt_backend *device,
                           nt_tensor **tensor)
{
    if (*tensor)
        return NT_OK;
    nt_tensor *made = NULL;
    NT_TRY(nt_device_tensor_new(schedule->env->ctx, device, &made));
    NT_TRY(nt_arena_keep_tensor(&frame->arena, made));
    *tensor = made;
    return NT_OK;
}

nt_status nt_places_target(const nt_schedule *schedule, nt_frame *frame, const nt_edge *edge,
                           const nt_backend *device, nt_tensor **tensor)
{
    const nt_home *home = &schedule->homes[edge->index];
    *tensor = home->output == NT_UNKNOWN ? NULL : frame->outputs[home->output];
    if (*tensor && nt_view_is_on(&(*tensor)->view, device))
        return NT_OK;
    if (!device && home->slot < schedule->n_slots) {
        *tensor = frame->slots[home->slot];
        return NT_OK;
    }
    slot *own = slot_for(schedule, frame, edge, device);
    if (!own)
        return NT_ERR_MEMORY;
    NT_TRY(make_once(schedule, frame, device, &own->tensor));
    *tensor = own->tensor;
    return NT_OK;
}

nt_status nt_places_fetch(const nt_schedule *schedule, nt_frame *frame, const nt_edge *edge)
{
    const nt_view *original = frame->views[edge->index];
    if (!original || nt_view_is_on(original, NULL))
        return NT_OK;
    const nt_backend *device = NULL;
    nt_tensor *copy = NULL;
    NT_TRY(nt_device_of(schedule->env->ctx, (const nt_tensor *)original, &device));
    NT_TRY(nt_places_target(schedule, frame, edge, NULL, &copy));
    slot *kept = slot_for(schedule, frame, edge, device);
    if (!kept)
        return NT_ERR_MEMORY;
    nt_status status = nt_profile_transfer(frame->profile, device, edge->name, copy, original);
    if (status != NT_OK)
        return nt_error_wrap(status, "downloading '%s'", edge->name);
    kept->edge = edge;
    kept->view = original;
    frame->views[edge->index] = &copy->view;
    return NT_OK;
}

nt_status nt_places_send(const nt_schedule *schedule, nt_frame *frame, const nt_edge *edge,
                         const nt_backend *device, const nt_view **view)
{
    *view = frame->views[edge->index];
    if (nt_view_is_on(*view, device))
        return NT_OK;
    slot *kept = slot_for(schedule, frame, edge, device);
    if (!kept)
        return NT_ERR_MEMORY;
    if (kept->edge != edge) {
        nt_tensor *copy = NULL;
        NT_TRY(nt_places_fetch(schedule, frame, edge));
        NT_TRY(nt_places_target(schedule, frame, edge, device, &copy));
        nt_status status =
            nt_profile_transfer(frame->profile, device, edge->name, copy, frame->views[edge->index]);
        if (status != NT_OK)
            return nt_error_wrap(status, "uploading '%s'", edge->name);
        kept->edge = edge;
        kept->view = &copy->view;
    }
    *view = kept->view;
    return NT_OK;
}

/* Whether the edge has been written or sent straight to this tensor. */
static bool is_delivered(const nt_schedule *schedule, const nt_frame *frame, const nt_edge *edge,
                         const nt_tensor *tensor)
{
    for (const nt_memory_place *place = frame->places; place; place = place->next) {
        const slot *kept = &place->slots[schedule->homes[edge->index].slot];
        if (kept->edge == edge && kept->view == &tensor->view)
            return true;
    }
    return frame->views[edge->index] == &tensor->view;
}

nt_status nt_places_deliver(const nt_schedule *schedule, nt_frame *frame, size_t output)
{
    const nt_edge *edge = schedule->lowered->flow.outputs.items[output];
    nt_tensor *tensor = frame->outputs[output];
    const nt_view *view = schedule->constants[output];
    if (!view) {
        if (is_delivered(schedule, frame, edge, tensor))
            return NT_OK;
        NT_TRY(nt_places_fetch(schedule, frame, edge));
        view = frame->views[edge->index];
    }
    if (view == &tensor->view)
        return NT_OK;
    const nt_backend *device = NULL;
    NT_TRY(nt_device_of(schedule->env->ctx, tensor, &device));
    return device ? nt_profile_transfer(frame->profile, device, edge->name, tensor, view)
                  : nt_tensor_assign(tensor, view);
}

nt_status nt_places_padded(const nt_schedule *schedule, nt_frame *frame, const nt_backend *device,
                           const nt_view ***views)
{
    nt_memory_place *place = place_for(schedule, frame, device);
    if (place && !place->padded)
        place->padded = nt_arena_alloc(&frame->arena, 2 * schedule->most_padded, sizeof(nt_view *));
    if (!place || !place->padded)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < schedule->most_padded; i++) {
        nt_tensor *tensor = (nt_tensor *)place->padded[i];
        NT_TRY(make_once(schedule, frame, device, &tensor));
        place->padded[i] = &tensor->view;
    }
    *views = place->padded + schedule->most_padded;
    memcpy(*views, place->padded, schedule->most_padded * sizeof **views);
    return NT_OK;
}

nt_status nt_places_scratch(const nt_schedule *schedule, nt_frame *frame, const nt_backend *device,
                            size_t bytes, void **buffer)
{
    *buffer = NULL;
    if (bytes == 0)
        return NT_OK;
    if (bytes > PTRDIFF_MAX)
        return nt_fail(NT_ERR_MEMORY, "out of memory: a scratch buffer of %zu bytes is too large", bytes);
    nt_memory_place *place = place_for(schedule, frame, device);
    if (!place)
        return NT_ERR_MEMORY;
    NT_TRY(make_once(schedule, frame, device, &place->scratch));
    NT_TRY(nt_device_resize(place->scratch, NT_UINT8, 1, &(int64_t){ (int64_t)bytes }));
    *buffer = place->scratch->view.data;
    return NT_OK;
}
