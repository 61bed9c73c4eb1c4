#include "backend/host.h"

#include "backend/async.h"
#include "backend/blocks.h"
#include "backend/device_weights.h"
#include "backend/offer.h"
#include "backend/profile.h"
#include "backend/run.h"
#include "backend/serialize.h"
#include "backend/subgraph.h"
#include "base/progress.h"
#include "base/text.h"

static nt_host_state *state_of(nt_host *host)
{
    return (nt_host_state *)host;
}

/* Copies this thread's message to the sink, as the backend may be on a thread of its own. */
static nt_status relay(nt_host *host, nt_status status)
{
    if (status == NT_OK)
        return NT_OK;
    nt_host_state *state = state_of(host);
    pthread_mutex_lock(&state->lock);
    nt_text_buffer buffer = nt_text_begin(state->message, sizeof state->message);
    nt_text_append(&buffer, "%s", nt_last_error());
    pthread_mutex_unlock(&state->lock);
    return status;
}

NT_PRINTF(2, 0) static void set_message(nt_host *host, const char *format, va_list arguments)
{
    char message[NT_MESSAGE_SIZE];
    nt_text_buffer buffer = nt_text_begin(message, sizeof message);
    nt_text_append_list(&buffer, format, arguments);
    relay(host, nt_fail(NT_ERR_BACKEND, "%s", message));
}

static const nt_allocator *allocator_of(nt_host *host)
{
    return &state_of(host)->env->ctx->allocator;
}

static void *allocate(nt_host *host, size_t bytes)
{
    void *memory = nt_alloc_buffer(allocator_of(host), bytes);
    relay(host, memory ? NT_OK : NT_ERR_MEMORY);
    return memory;
}

static void free_memory(nt_host *host, void *memory)
{
    nt_free(allocator_of(host), memory);
}

static const char *option(nt_host *host, const char *key)
{
    return nt_settings_find(&state_of(host)->env->settings, key);
}

static size_t threads(nt_host *host)
{
    return (size_t)state_of(host)->env->settings.number[NT_OPTION_THREADS];
}

static void parallel_for(nt_host *host, size_t count, nt_task task, void *argument)
{
    nt_pool_for(state_of(host)->env->ctx->pool, threads(host), count, task, argument);
}

static nt_status plan_blocks(nt_host *host, nt_block *blocks, size_t count, size_t *total_bytes)
{
    return relay(host, nt_plan_blocks(allocator_of(host), blocks, count, total_bytes));
}

/* Backends tend to take weights in the order of their readers, which shows how far a compile has come. */
static nt_status report_reading(const nt_graph *graph, const nt_value *value)
{
    return value && value->n_readers > 0 ? nt_progress_report_part(value->readers[0]->index, graph->n_nodes)
                                         : NT_OK;
}

static nt_status value_data(const nt_graph *graph, const nt_value *value, const void **data)
{
    const nt_view *view = NULL;
    nt_status status = report_reading(graph, value);
    if (status == NT_OK)
        status = nt_subgraph_pin(nt_subgraph_of(graph), value, &view);
    *data = view ? view->data : NULL;
    return relay(graph->host, status);
}

static void value_data_done(const nt_graph *graph, const nt_value *value)
{
    nt_subgraph_unpin(nt_subgraph_of(graph), value);
}

static nt_status value_buffer(const nt_graph *graph, const nt_value *value, void **buffer)
{
    *buffer = NULL;
    NT_TRY(relay(graph->host, report_reading(graph, value)));
    return relay(graph->host, nt_device_weight(nt_subgraph_of(graph), value, buffer));
}

static nt_status offer_neighbour(const nt_offer *offer, const nt_value *value, int64_t reader,
                                 const nt_offer **neighbour)
{
    return relay(offer->host, nt_find_neighbour(offer, value, reader, neighbour));
}

static nt_status claim_group(const nt_offer *offer, const nt_offer *const *members, size_t count,
                             const char *tag)
{
    return relay(offer->host, nt_add_claim(offer, members, count, tag));
}

static nt_status call_check(nt_call *call)
{
    return relay(call->host, nt_run_check(nt_call_state_of(call)->run));
}

static nt_status call_reference(nt_call *call, const nt_node *node, const nt_view *const *inputs,
                                const nt_view *const *outputs)
{
    return relay(call->host, nt_run_reference(call, node, inputs, outputs));
}

static nt_status call_allocate_output(nt_call *call, size_t index, nt_dtype dtype, int rank,
                                      const int64_t *dims)
{
    return relay(call->host, nt_run_allocate_output(call, index, dtype, rank, dims));
}

static void call_step_done(nt_call *call, const nt_step *step)
{
    nt_profile *profile = nt_call_state_of(call)->run->profile;
    if (profile)
        nt_profile_add_step(profile, call->graph, step);
}

static nt_status serialize(const nt_graph *graph, uint64_t flags, const nt_serialized **model)
{
    return relay(graph->host,
                 nt_subgraph_serialize(allocator_of(graph->host), nt_subgraph_of(graph), flags, model));
}

static const nt_host_api api = {
    .struct_size = sizeof api,
    .set_message = set_message,
    .allocate = allocate,
    .free = free_memory,
    .option = option,
    .threads = threads,
    .parallel_for = parallel_for,
    .plan_blocks = plan_blocks,
    .value_data = value_data,
    .value_data_done = value_data_done,
    .value_buffer = value_buffer,
    .call_complete = nt_async_complete,
    .offer_neighbour = offer_neighbour,
    .claim_group = claim_group,
    .serialize = serialize,
    .release_serialized = nt_serialized_destroy,
    .call_step_done = call_step_done,
    .call_check = call_check,
    .call_reference = call_reference,
    .call_allocate_output = call_allocate_output,
};

void nt_host_begin(nt_host_state *state, const nt_env *env)
{
    state->host.api = &api;
    state->env = env;
    state->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    state->message[0] = '\0';
    nt_error_clear();
}

nt_status nt_host_finish(nt_host_state *state, const nt_backend *backend, nt_status status)
{
    if (status == NT_OK)
        return NT_OK;
    pthread_mutex_lock(&state->lock);
    if (state->message[0])
        nt_error_set("%s", state->message);
    pthread_mutex_unlock(&state->lock);
    /* Otherwise the backend may have spoken through another handle, such as its program's, on this thread. */
    if (!*nt_last_error())
        nt_error_set("%s", nt_status_name(status));
    return nt_error_wrap(status, "backend '%s'", backend->vtable.name);
}
