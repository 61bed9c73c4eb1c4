/* Where the values of a run lie: on the host, on devices, or in several of these. A value is transferred only
 * when it is read somewhere else, and then once. A NULL `device` stands for the host. */
#ifndef NT_RUNTIME_PLACES_H
#define NT_RUNTIME_PLACES_H

#include "backend/device.h"
#include "runtime/frame.h"

/* Forgets the copies of the frame's last run, and keeps their memory. */
void nt_places_reset(const nt_schedule *schedule, const nt_frame *frame);

/* Makes frame->views hold the edge in host memory, if it has been written. */
nt_status nt_places_fetch(const nt_schedule *schedule, nt_frame *frame, const nt_edge *edge);

/* A view of a written edge on `device`, which is not NULL. */
nt_status nt_places_send(const nt_schedule *schedule, nt_frame *frame, const nt_edge *edge,
                         const nt_backend *device, const nt_view **view);

/* The tensor that an edge is written to on `device`: the caller's, if that lies there. */
nt_status nt_places_target(const nt_schedule *schedule, nt_frame *frame, const nt_edge *edge,
                           const nt_backend *device, nt_tensor **tensor);

/* Makes an output of the frame, which is a constant or has been written, hold its value. */
nt_status nt_places_deliver(const nt_schedule *schedule, nt_frame *frame, size_t output);

/* schedule->most_padded tensors on `device`, as views, to hold the operands of one padded call at a time.
 * The caller may change the list. */
nt_status nt_places_padded(const nt_schedule *schedule, nt_frame *frame, const nt_backend *device,
                           const nt_view ***views);

/* A buffer of at least `bytes`, for one call at a time. */
nt_status nt_places_scratch(const nt_schedule *schedule, nt_frame *frame, const nt_backend *device,
                            size_t bytes, void **buffer);

#endif
