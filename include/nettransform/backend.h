/* Writing a backend: four functions in a vtable. examples/custom_backend.c is a whole one.
 *
 * Only the NT_API calls need the library at link time. The rest is inline, and goes through the
 * `host` that every offer, graph and call carries. */
#ifndef NETTRANSFORM_BACKEND_H
#define NETTRANSFORM_BACKEND_H

#include <stdarg.h>

#include "context.h"
#include "costs.h"
#include "graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The core operator set. Operators are only ever appended, and each addition raises this. */
#define NT_CORE_VERSION 1

/* One op of the net, for a backend to take or refuse as a whole. Valid only during `supports`.
 * If it refuses a composite such as LayerNormalization, it is offered the op again, in simpler nodes. */
typedef struct nt_offer {
    size_t struct_size;
    nt_host *host;
    const nt_graph *graph; /* the core nodes that it lowers to; usually one */
    const nt_net_op *source;
    nt_format format; /* of `source` */
} nt_offer;

/* One run of one program. Valid only during `run`, or from `start` until it is completed. */
typedef struct nt_call {
    size_t struct_size;
    nt_host *host;

    /* The sized graph: the compiled one, index for index, with this run's sizes on every axis of every value,
     * and with attributes that depend on sizes worked out (`auto_pad` has become `pads`). */
    const nt_graph *graph;

    const nt_view *const *inputs;  /* as graph->inputs; never write to them */
    const nt_view *const *outputs; /* as graph->outputs, allocated; they overlap nothing */
    const nt_view *const *values;  /* as graph->values, with NT_BACKEND_HOST_VALUES; else NULL */
    void *plan;                    /* from `prepare` */
    void *scratch;        /* as many bytes as `prepare` asked for, aligned to 64, for this call alone */
    void *user;           /* from the run's options */
    void *scratch_buffer; /* on the device, of `scratch_buffer_bytes`, for this call alone; or NULL */
    bool is_profiled;     /* whether nt_call_step_done does anything */
} nt_call;

enum {
    /* The core gives every value of the graph host memory, in call->values. A result's memory is reused after
     * its last reader, so run the nodes in order. */
    NT_BACKEND_HOST_VALUES = 1 << 0,
    /* The core never lets two calls of `compile`, `prepare`, `run` or the releases overlap on this instance.
     */
    NT_BACKEND_ONE_AT_A_TIME = 1 << 1,
    /* Only ops whose every size has an upper bound are offered. */
    NT_BACKEND_BOUNDED_SHAPES = 1 << 2,
    /* Every quantized uint8 value, weight and zero point appears as int8, less 128, in offers, graphs and
     * calls, and the core shifts such results back. `source` ops and a foreign node's attributes are not
     * shifted. */
    NT_BACKEND_SIGNED_INT8 = 1 << 3,
    /* `compile` only sees graphs whose every size is a constant. Where a net's sizes vary, it is called
     * during runs, once for each bucket or set of shapes; see docs/backend-shapes.md. Offers stay symbolic.
     */
    NT_BACKEND_FIXED_SHAPES = 1 << 4,
    /* No value of a call has zero elements. A run in which one would goes to the host backend, and an op that
     * always has one is not offered. */
    NT_BACKEND_NO_EMPTY_TENSORS = 1 << 5
};

/* Where a backend with device memory wants an input or output of its calls. */
typedef enum nt_port_place {
    NT_PORT_ON_DEVICE = 0,
    NT_PORT_ON_HOST = 1, /* its view is in host memory */
    NT_PORT_UNREAD = 2 /* an input whose data no call reads: it stays where it lies, so use only its shape */
} nt_port_place;

/* `self` is the state given at registration. Unless a flag says otherwise, every function may be called from
 * several threads at once. One that fails returns the result of nt_host_fail or nt_refuse. */
typedef struct nt_backend_vtable {
    size_t struct_size;
    uint32_t core_version; /* NT_CORE_VERSION; operators added later are not offered */
    const char *name;
    uint64_t flags;

    /* NT_OK takes the op, and nt_refuse leaves it; any other status fails the transform. It must give the
     * same answer for the same offer, and should not need the device. */
    nt_status (*supports)(void *self, const nt_offer *offer);

    /* `graph` is made of ops that `supports` took. It stays valid, with its host, until `release` returns.
     * After a failure it is called on parts of the graph, to find the op at fault (docs/fallback.md). */
    nt_status (*compile)(void *self, const nt_graph *graph, void **program);

    /* Writes every output. Once it returns, it must not touch the call's memory. */
    nt_status (*run)(void *self, void *program, nt_call *call);

    /* Called once for each successful `compile`, after the program's last run and last plan. */
    void (*release)(void *self, void *program);

    /* The rest is optional. */

    /* Does the work that depends on sizes, once for each set of input shapes, ahead of their first run. The
     * core caches the plan, and passes it with the same `sized` graph to each such call, so concurrent runs
     * share it. Default: no plan and no scratch. */
    nt_status (*prepare)(void *self, void *program, const nt_graph *sized, void **plan,
                         size_t *scratch_bytes);

    /* Called once for each successful `prepare`, after the plan's last run. Default: nothing. */
    void (*release_plan)(void *self, void *program, void *plan);

    /* Called when the context and all that was made from it are gone. Default: nothing. */
    void (*destroy)(void *self);

    /* Called for each op that no earlier backend took, to find patterns through its neighbours and ask for
     * them with nt_claim_group (groups.h). Like `supports`, it must be pure, and the offer is valid only
     * during it. Default: no groups. */
    nt_status (*claim)(void *self, const nt_offer *offer);

    /* Saved programs, for the option `program_cache_dir`: give all three or none. Default: nothing is saved.
     * NT_BACKEND_ONE_AT_A_TIME covers them. On a build machine, `target`, `compile` and `save` get no device.
     *
     * `target` names all that a program depends on besides its graph, its weights and the backend's own
     * options: the backend, its version and the kind of device, as in "acme 2.1 gen3". The text must stay
     * valid until `destroy`, or until one of the backend's options is set. */
    nt_status (*target)(void *self, nt_host *host, const char **target);

    /* Called just after `compile`. *bytes comes from nt_host_allocate(graph->host, ...); the core frees it,
     * even if this fails. */
    nt_status (*save)(void *self, const nt_graph *graph, void *program, void **bytes, size_t *size);

    /* Stands in for `compile`, `release` included, given what `save` gave for an equal graph and target.
     * `bytes` is aligned to 64, and valid only during the call. */
    nt_status (*load)(void *self, const nt_graph *graph, const void *bytes, size_t size, void **program);

    /* Options of this instance: give all three or none. Default: no options.
     *
     * `option_at` lists them, and gives NULL past the last. The list never changes, and is valid until
     * `destroy`. The key "*" stands for keys that can't be listed; give NT_ERR_NOT_FOUND for an unknown one.
     */
    const nt_option_info *(*option_at)(void *self, size_t index);

    /* These get only keys of that list, and never overlap each other. They may overlap other calls, unless
     * NT_BACKEND_ONE_AT_A_TIME is set, so let `compile` copy what a program needs. `value` is never NULL, and
     * is valid only during the call. A value with its NUL fits NT_OPTION_VALUE_SIZE, as `capacity` does. */
    nt_status (*set_option)(void *self, nt_host *host, const char *key, const char *value);
    nt_status (*get_option)(void *self, nt_host *host, const char *key, char *buffer, size_t capacity);

    /* False for one of the backend's options that no saved program depends on, such as a card's number or a
     * log file. It must always give the same answer. Default: every listed option is part of the key. */
    bool (*option_is_in_key)(void *self, const char *key);

    /* Device memory (device.h): give all four or none. An input or output of a call is then a device
     * view, whose `data` is a buffer, unless `place_of` says otherwise. A buffer is any handle but NULL, and
     * `bytes` is never 0. A transfer covers the start of the buffer, and is done with `data` when it returns.
     * `host` serves only to fail, allocate and free. A buffer is freed once no call uses it, and before
     * `destroy`. NT_BACKEND_ONE_AT_A_TIME covers all four. Default: calls are in host memory. */
    nt_status (*allocate_buffer)(void *self, nt_host *host, size_t bytes, void **buffer);
    void (*free_buffer)(void *self, void *buffer);
    nt_status (*upload)(void *self, nt_host *host, void *buffer, const void *data, size_t bytes);
    nt_status (*download)(void *self, nt_host *host, void *buffer, void *data, size_t bytes);

    /* The size of call->scratch_buffer for a plan, asked once, just after `prepare`. It needs that, and
     * device memory. Default: 0. */
    size_t (*scratch_buffer_bytes)(void *self, void *program, void *plan);

    /* Takes the place of `run`, which may then be NULL. After NT_OK the backend owes one nt_call_complete
     * (device.h), and after a failure none. The call and its memory stay valid until then, and
     * NT_BACKEND_ONE_AT_A_TIME holds until then. Default: `run`. */
    nt_status (*start)(void *self, void *program, nt_call *call);

    /* Asks a started call to complete soon, as its run has timed out or been cancelled. It comes at most
     * once, on the thread that called `start`, and may find the call completing or just completed. It needs
     * `start`. Default: the core waits for the call to end by itself. */
    void (*stop)(void *self, void *program, nt_call *call);

    /* Fills in what it knows of `costs`, which comes zeroed but for its struct_size, and is valid only during
     * the call. Like `supports`, it should not need the device, and its answer may depend only on options.
     * Default: nothing is stated, and the backend gets all that it supports. */
    nt_status (*costs)(void *self, nt_host *host, nt_costs *costs);

    /* Starts the device, ahead of the instance's first `compile`, `load` or buffer. It is not called for a
     * transform, nor on a build machine, nor again once it has succeeded; `destroy` undoes it. If it fails,
     * the predictor moves the backend's ops elsewhere (docs/fallback.md), and the next one tries again. Calls
     * never overlap, and NT_BACKEND_ONE_AT_A_TIME covers them. `host` serves only to fail, allocate and free.
     * Default: nothing. */
    nt_status (*open)(void *self, nt_host *host);

    /* True for an input of the graph if neither a plan nor any other value's shape depends on its sizes, as
     * with the indices of an embedding bag. Runs that differ only there share a plan, and call->graph has the
     * first one's sizes, so `run` takes the true ones from call->inputs. It is asked just after `compile` or
     * `load`, and only if no flag is set but ONE_AT_A_TIME and BOUNDED_SHAPES. Default: false. */
    bool (*is_ragged)(void *self, void *program, const nt_value *input);

    /* Spares a transfer for an input or output that the device has no use for, such as a shape. It is asked
     * for each just after `compile` or `load`, and needs device memory. Default: NT_PORT_ON_DEVICE. */
    nt_port_place (*place_of)(void *self, void *program, const nt_value *port);
} nt_backend_vtable;

#define NT_OPTION_VALUE_SIZE 4096

/* Copies the vtable. Backends are offered ops in the order of registration, unless the option `backends`
 * gives another. A name that is taken is NT_ERR_ARGUMENT, and a vtable that uses what only a newer library
 * has is NT_ERR_UNSUPPORTED. On failure `destroy` is not called. Any thread may call this, and the three
 * below, at any time. */
NT_API nt_status nt_backend_register(nt_context *ctx, const nt_backend_vtable *vtable, void *state);

/* The same under another name, so that one vtable can serve two cards. */
NT_API nt_status nt_backend_register_as(nt_context *ctx, const char *name, const nt_backend_vtable *vtable,
                                        void *state);

typedef struct nt_backend_info {
    size_t struct_size;
    const char *name;
    const char *plugin; /* the file that it was loaded from; NULL if it was registered */
    uint32_t core_version;
    uint64_t flags;
} nt_backend_info;

/* The backends of a context in the order of registration, and the options of one; NULL past the last. Both
 * stay valid as long as the context. */
NT_API const nt_backend_info *nt_backend_at(nt_context *ctx, size_t index);
NT_API const nt_option_info *nt_backend_option_at(nt_context *ctx, const char *name, size_t index);

/* A stretch of memory that is in use from step `first` to step `last`, inclusive. */
typedef struct nt_block {
    size_t bytes;
    size_t first;
    size_t last;
    size_t offset; /* set by nt_host_plan_blocks */
} nt_block;

/* One kernel that a call has run, for a profile. */
typedef struct nt_step {
    size_t struct_size;
    const char *kernel; /* a name of the backend's choosing, such as "conv_winograd" */
    const size_t
        *nodes; /* the indices of those that it computes, in order; none for a change of layout, say */
    size_t n_nodes;
    const nt_value *result; /* NULL for the first output of the last node */
    int64_t duration_ns;    /* by the device's clock; 0 for the time since the previous step or the start */
} nt_step;

/* The kernel to name for a step that nt_call_reference ran. */
#define NT_REFERENCE_KERNEL "reference"

typedef void (*nt_task)(void *argument, size_t index, size_t worker);

struct nt_serialized; /* see serialize.h */

/* What the wrappers below call. It only grows at its end. */
typedef struct nt_host_api {
    size_t struct_size;
    void (*set_message)(nt_host *host, const char *format, va_list arguments);
    void *(*allocate)(nt_host *host, size_t bytes);
    void (*free)(nt_host *host, void *memory);
    const char *(*option)(nt_host *host, const char *key);
    size_t (*threads)(nt_host *host);
    void (*parallel_for)(nt_host *host, size_t count, nt_task task, void *argument);
    nt_status (*plan_blocks)(nt_host *host, nt_block *blocks, size_t count, size_t *total_bytes);
    nt_status (*value_data)(const nt_graph *graph, const nt_value *value, const void **data);
    void (*value_data_done)(const nt_graph *graph, const nt_value *value);
    nt_status (*offer_neighbour)(const nt_offer *offer, const nt_value *value, int64_t reader,
                                 const nt_offer **neighbour);
    nt_status (*call_check)(nt_call *call);
    nt_status (*call_reference)(nt_call *call, const nt_node *node, const nt_view *const *inputs,
                                const nt_view *const *outputs);
    nt_status (*call_allocate_output)(nt_call *call, size_t index, nt_dtype dtype, int rank,
                                      const int64_t *dims);
    nt_status (*claim_group)(const nt_offer *offer, const nt_offer *const *members, size_t count,
                             const char *tag);
    nt_status (*serialize)(const nt_graph *graph, uint64_t flags, const struct nt_serialized **model);
    void (*release_serialized)(const struct nt_serialized *model);
    nt_status (*value_buffer)(const nt_graph *graph, const nt_value *value, void **buffer);
    void (*call_complete)(nt_call *call, nt_status status);
    void (*call_step_done)(nt_call *call, const nt_step *step);
} nt_host_api;

struct nt_host {
    const nt_host_api *api;
};

/* Records why the function that was handed `host` fails, from any thread, and returns `status`. */
NT_PRINTF(3, 4) static inline nt_status nt_host_fail(nt_host *host, nt_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    host->api->set_message(host, format, arguments);
    va_end(arguments);
    return status;
}

/* For `supports`: leaves the op, with a reason that goes into the report. */
NT_PRINTF(2, 3) static inline nt_status nt_refuse(const nt_offer *offer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    offer->host->api->set_message(offer->host, format, arguments);
    va_end(arguments);
    return NT_ERR_UNSUPPORTED;
}

/* For `supports`: takes the op if `supports_node` takes each of its nodes. */
static inline nt_status nt_offer_each_node(const nt_offer *offer,
                                           nt_status (*supports_node)(const nt_offer *offer,
                                                                      const nt_node *node))
{
    for (size_t i = 0; i < offer->graph->n_nodes; i++) {
        nt_status status = supports_node(offer, offer->graph->nodes[i]);
        if (status != NT_OK)
            return status;
    }
    return NT_OK;
}

/* The op that produces one of the offer's inputs; NULL if the net's caller does. A neighbour that is never
 * offered itself, such as one whose shapes come only with a run, has an empty graph. */
static inline nt_status nt_offer_producer(const nt_offer *offer, const nt_value *input,
                                          const nt_offer **producer)
{
    return offer->host->api->offer_neighbour(offer, input, NT_UNKNOWN, producer);
}

/* The ops that read one of the offer's outputs; NULL past the last. */
static inline nt_status nt_offer_reader(const nt_offer *offer, const nt_value *output, size_t index,
                                        const nt_offer **reader)
{
    return offer->host->api->offer_neighbour(offer, output, (int64_t)index, reader);
}

/* Uninitialised memory from the context's allocator, aligned to 64. On NULL, return NT_ERR_MEMORY. Any host
 * of the same context may free it. */
static inline void *nt_host_allocate(nt_host *host, size_t bytes)
{
    return host->api->allocate(host, bytes);
}

static inline void nt_host_free(nt_host *host, void *memory)
{
    host->api->free(host, memory);
}

/* The value of an option for this transform or predictor; NULL if there is no such key. */
static inline const char *nt_host_option(nt_host *host, const char *key)
{
    return host->api->option(host, key);
}

/* How many workers nt_host_parallel_for may use. It is the same for a program, its plans and its calls. */
static inline size_t nt_host_threads(nt_host *host)
{
    return host->api->threads(host);
}

/* Calls `task` for each index below `count`, and returns when all are done. Tasks that run at the same time
 * have different `worker` numbers, below nt_host_threads. Tasks must not wait for each other. */
static inline void nt_host_parallel_for(nt_host *host, size_t count, nt_task task, void *argument)
{
    host->api->parallel_for(host, count, task, argument);
}

/* Gives each block an offset, a multiple of 64, such that blocks in use at the same step don't overlap. */
static inline nt_status nt_host_plan_blocks(nt_host *host, nt_block *blocks, size_t count,
                                            size_t *total_bytes)
{
    return host->api->plan_blocks(host, blocks, count, total_bytes);
}

/* The data of a constant. It is read or computed only now, and is valid until the program is released.
 *
 * A sized graph also gives its values that follow from sizes and constants, and the operands that decide a
 * shape. Those are valid until the plan is released. Any other value is an NT_ERR_ARGUMENT. */
static inline nt_status nt_value_data(const nt_graph *graph, const nt_value *value, const void **data)
{
    return graph->host->api->value_data(graph, value, data);
}

/* Optional: gives up one nt_value_data early, once the data is packed or uploaded, so its memory can go. */
static inline void nt_value_data_done(const nt_graph *graph, const nt_value *value)
{
    graph->host->api->value_data_done(graph, value);
}

/* Fails once the run has timed out or been cancelled. Call it between kernels, and return what it gives. */
static inline nt_status nt_call_check(nt_call *call)
{
    return call->host->api->call_check(call);
}

/* Runs the library's plain kernel for a node of call->graph. The views are in host memory, one for each of
 * the node's inputs and outputs, with the types and shapes of those values. */
static inline nt_status nt_call_reference(nt_call *call, const nt_node *node, const nt_view *const *inputs,
                                          const nt_view *const *outputs)
{
    return call->host->api->call_reference(call, node, inputs, outputs);
}

/* Optional: tells the run's profile, if it has one, of a step that has just ended, and copies what it needs.
 * Any thread may do so until the call ends, but only one at a time. */
static inline void nt_call_step_done(nt_call *call, const nt_step *step)
{
    if (call->struct_size > offsetof(nt_call, is_profiled) && call->is_profiled)
        call->host->api->call_step_done(call, step);
}

/* The same for a step that is the one node call->graph->nodes[index]. */
static inline void nt_call_node_done(nt_call *call, size_t index, const char *kernel)
{
    const nt_step step = { sizeof step, kernel, &index, 1, NULL, 0 };
    nt_call_step_done(call, &step);
}

/* Shapes and allocates call->outputs[index]. It is needed for, and only for, an output of a foreign node
 * whose rank in call->graph is NT_UNKNOWN, as it is when a size is neither a constant nor that of an input.
 */
static inline nt_status nt_call_allocate_output(nt_call *call, size_t index, nt_dtype dtype, int rank,
                                                const int64_t *dims)
{
    return call->host->api->call_allocate_output(call, index, dtype, rank, dims);
}

#ifdef __cplusplus
}
#endif

#endif
