/* What the files of libonnxifi.so share. docs/onnxifi.md describes the library. */
#ifndef NT_ONNXIFI_SERVER_H
#define NT_ONNXIFI_SERVER_H

#include <nettransform/nettransform.h>
#include <nettransform/onnxifi.h>

#define TRY(call)                                                                                            \
    do {                                                                                                     \
        onnxStatus tried = (call);                                                                           \
        if (tried != ONNXIFI_STATUS_SUCCESS)                                                                 \
            return tried;                                                                                    \
    } while (0)

enum {
    MESSAGE_SIZE = 512
};

/* The first member of each handle, so that one of another kind is refused. */
typedef enum handle_kind {
    HANDLE_BACKEND = 0x6e744261,
    HANDLE_GRAPH = 0x6e744772,
    HANDLE_EVENT = 0x6e744576
} handle_kind;

static inline bool is_handle(const void *handle, handle_kind kind)
{
    return handle && *(const handle_kind *)handle == kind;
}

/* errors.c. ONNXIFI has only codes, so each thread also keeps the words for its latest failure. */

NT_PRINTF(2, 3) onnxStatus fail(onnxStatus status, const char *format, ...);
onnxStatus fail_memory(void);
onnxStatus fail_null(const char *what);
const char *last_failure(void);

/* The nearest code to the result of a call into the core, whose message it keeps. */
onnxStatus from_core(nt_status status);

/* Prints the latest failure, for a call whose client can't ask for it. Returns `status`. */
onnxStatus report(const char *call, onnxStatus status);

/* backends.c */

/* What a backend ID points to. It lasts as long as the process. */
typedef struct device {
    nt_context *ctx;
    const char *name;
} device;

typedef struct server_backend {
    handle_kind kind;
    const device *device;
} server_backend;

/* NULL if `id` is not one of ours. */
const device *find_device(onnxBackendID id);

/* The context of all devices, which the first call makes. */
onnxStatus shared_context(nt_context **ctx);

/* events.c */

typedef struct server_event server_event;

server_event *event_create(bool is_clients);
server_event *event_retain(server_event *e);
void event_drop(server_event *e);

/* Signals it, with the calling thread's latest failure if `status` is one. False if it was signalled before.
 */
bool event_finish(server_event *e, onnxStatus status);

/* Waits, and returns the status that it was signalled with. */
onnxStatus event_wait(server_event *e);

onnxStatus wait_event_for(onnxEvent handle, uint32_t timeout_ms, onnxEventState *state,
                          onnxStatus *run_status, char *message, size_t *message_length);

/* tensors.c */

/* A checked descriptor that no longer points to the client's shape. */
typedef struct buffer {
    nt_dtype dtype;
    int rank;
    int64_t dims[NT_MAX_RANK];
    size_t count;
    void *data;
    size_t n_scales;
    int axis;
    float *scales; /* the client's, as are the zero points */
    int32_t *zero_points;
} buffer;

onnxStatus buffer_read(const onnxTensorDescriptorV1 *descriptor, buffer *b);

/* A tensor on the memory of the client, or on a copy of it. */
onnxStatus buffer_to_tensor(nt_context *ctx, const buffer *b, bool is_copy, nt_tensor **tensor);

/* An int64 copy of an int32 tensor. */
onnxStatus widen_indices(nt_context *ctx, const nt_view *narrow, nt_tensor **wide);

/* Writes a result into the leading block of an output, and zeros into the rest. */
onnxStatus buffer_write(const buffer *b, const char *name, const nt_view *result);

/* runs.c */

/* Takes over the predictor, unless it fails. */
onnxStatus graph_create(nt_context *ctx, nt_predictor *predictor, onnxGraph *created);

onnxStatus set_io_and_run_graph(onnxGraph handle, uint32_t n_inputs, const onnxTensorDescriptorV1 *inputs,
                                uint32_t n_outputs, const onnxTensorDescriptorV1 *outputs,
                                onnxMemoryFenceV1 *fence, onnxTraceEventList *traces);
onnxStatus release_trace_events(onnxTraceEventList *traces);
onnxStatus get_current_batch_size(int64_t *size);

/* bindings.c */

/* The inputs and outputs of runs. It never changes, so runs share it. */
typedef struct bindings bindings;

onnxStatus bindings_create(nt_context *ctx, nt_predictor *predictor, uint32_t n_inputs,
                           const onnxTensorDescriptorV1 *inputs, uint32_t n_outputs,
                           const onnxTensorDescriptorV1 *outputs, bindings **created);
bindings *bindings_retain(bindings *b);
void bindings_release(bindings *b);
int64_t bindings_batch_size(const bindings *b);
onnxStatus bindings_run(const bindings *b);

#endif
