/* Constants in device memory. Each is uploaded once, and stays while a program that asked for it does. */
#ifndef NT_BACKEND_DEVICE_WEIGHTS_H
#define NT_BACKEND_DEVICE_WEIGHTS_H

#include "backend/registry.h"
#include "backend/subgraph.h"

/* Lets a program's graph ask for buffers, if its backend has device memory. They are given up when `arena` is
 * cleared, which must be outside nt_backend_enter. */
nt_status nt_device_weights_begin(nt_arena *arena, const nt_subgraph *compiled, const nt_backend *backend);

/* As nt_value_buffer. */
nt_status nt_device_weight(const nt_subgraph *subgraph, const nt_value *value, void **buffer);

#endif
