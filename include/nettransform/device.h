/* Device memory and async calls: first for the caller of a predictor, and then for a backend.
 *
 * Any thread may make these calls. An unknown backend is NT_ERR_NOT_FOUND, and one without device memory
 * NT_ERR_UNSUPPORTED. */
#ifndef NETTRANSFORM_DEVICE_H
#define NETTRANSFORM_DEVICE_H

#include "backend.h"
#include "tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A tensor with unspecified contents in the device memory of a backend. As an output it grows as needed, so
 * it may start empty. It keeps the context alive. */
NT_API nt_status nt_tensor_create_on_device(nt_context *ctx, const char *backend, nt_dtype dtype, int rank,
                                            const int64_t *dims, nt_tensor **tensor);

/* Where a backend's buffers lie, for nt_tensor_wrap_memory on one that the caller has made itself. */
NT_API nt_status nt_backend_location(nt_context *ctx, const char *backend, nt_location *location);

/* Gives `to` the type, shape, quantization and elements of `from`. Either may be on a device of `ctx`, and
 * they may not overlap. `to` grows as an output of a run does, and after a failure holds unspecified values.
 */
NT_API nt_status nt_tensor_copy(nt_context *ctx, nt_tensor *to, const nt_tensor *from);

/* For `compile`, `load`, `prepare` or a call: the buffer that holds a constant of the graph, or NULL if that
 * is empty. All the programs of a predictor share it, and for the first to ask, this calls `allocate_buffer`
 * and `upload`. It is valid until the program is released. Never write to it or free it. */
static inline nt_status nt_value_buffer(const nt_graph *graph, const nt_value *value, void **buffer)
{
    return graph->host->api->value_buffer(graph, value, buffer);
}

/* Ends a call that `start` began, from any thread, even inside `start` or `stop`. For a failure, pass the
 * result of nt_host_fail. The device must be done with the call's memory, and the call is gone afterwards. */
static inline void nt_call_complete(nt_call *call, nt_status status)
{
    call->host->api->call_complete(call, status);
}

#ifdef __cplusplus
}
#endif

#endif
