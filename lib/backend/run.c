#include "backend/run.h"

#include <inttypes.h>

#include "backend/device.h"
#include "backend/subgraph.h"
#include "ops/op.h"

enum {
    LEAST_OPTIONS_SIZE = offsetof(nt_run_options, user) + sizeof(void *),
    NS_PER_US = 1000
};

struct nt_cancel {
    atomic_bool is_requested;
    nt_allocator allocator;
};

nt_status nt_cancel_create(nt_context *ctx, nt_cancel **cancel)
{
    NT_REQUIRE(cancel);
    *cancel = NULL;
    NT_REQUIRE(ctx);
    *cancel = nt_alloc(&ctx->allocator, 1, sizeof **cancel);
    if (!*cancel)
        return NT_ERR_MEMORY;
    (*cancel)->allocator = ctx->allocator;
    return NT_OK;
}

void nt_cancel_request(nt_cancel *cancel)
{
    if (cancel)
        cancel->is_requested = true;
}

void nt_cancel_release(nt_cancel *cancel)
{
    if (cancel)
        nt_free(&cancel->allocator, cancel);
}

nt_status nt_run_begin(const nt_run_options *options, int64_t default_timeout_us, nt_run *run)
{
    nt_run_options given = { 0 };
    if (options)
        NT_TRY(nt_copy_sized_struct(&given, sizeof given, options, LEAST_OPTIONS_SIZE, "nt_run_options"));
    if (given.timeout_us < 0)
        return nt_fail(NT_ERR_ARGUMENT, "timeout_us is %" PRId64 ", but can't be negative", given.timeout_us);
    if (given.flags & ~(uint64_t)NT_RUN_KEEP_ON_DEVICE)
        return nt_fail(NT_ERR_UNSUPPORTED, "the run has flags that this library doesn't know: 0x%" PRIx64,
                       given.flags & ~(uint64_t)NT_RUN_KEEP_ON_DEVICE);
    if (given.timeout_us == 0)
        given.timeout_us = default_timeout_us;
    *run = (nt_run){ .timeout_us = given.timeout_us,
                     .start_ns = given.timeout_us > 0 ? nt_now_ns() : 0,
                     .cancel = given.cancel,
                     .user = given.user,
                     .flags = given.flags,
                     .profile = given.profile };
    return NT_OK;
}

nt_status nt_run_check(const nt_run *run)
{
    if (run->cancel && run->cancel->is_requested)
        return nt_fail(NT_ERR_CANCELLED, "the run was cancelled");
    if (run->timeout_us > 0 && (nt_now_ns() - run->start_ns) / NS_PER_US >= run->timeout_us)
        return nt_fail(NT_ERR_TIMEOUT, "the run took longer than its timeout of %" PRId64 " us",
                       run->timeout_us);
    return NT_OK;
}

static bool are_on_host(const nt_view *const *views, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (views[i] && !nt_view_is_on(views[i], NULL))
            return false;
    }
    return true;
}

nt_status nt_run_reference(nt_call *call, const nt_node *node, const nt_view *const *inputs,
                           const nt_view *const *outputs)
{
    if (!node || node->index >= call->graph->n_nodes)
        return nt_fail(NT_ERR_ARGUMENT, "nt_call_reference needs a node of the call's graph");
    const nt_ir_node *sized = nt_subgraph_of(call->graph)->nodes.items[node->index];
    if (!sized->op)
        return nt_fail(NT_ERR_UNSUPPORTED, "%s has no reference kernel", sized->op_name);
    if (!are_on_host(inputs, sized->n_inputs) || !are_on_host(outputs, sized->n_outputs))
        return nt_fail(NT_ERR_ARGUMENT, "nt_call_reference needs views in host memory");
    nt_status status =
        sized->op->reference(&(nt_kernel_call){ .attrs = sized->attrs,
                                                .n_attrs = sized->n_attrs,
                                                .inputs = inputs,
                                                .n_inputs = sized->n_inputs,
                                                .outputs = outputs,
                                                .n_outputs = sized->n_outputs,
                                                .allocator = nt_call_state_of(call)->run->temporaries,
                                                .op = sized->op,
                                                .source = sized->source,
                                                .run = call });
    return status == NT_OK ? NT_OK : nt_error_wrap(status, "%s", nt_net_op_label(sized->source).text);
}

nt_status nt_run_allocate_output(nt_call *call, size_t index, nt_dtype dtype, int rank, const int64_t *dims)
{
    if (index >= call->graph->n_outputs || call->graph->outputs[index]->rank != NT_UNKNOWN)
        return nt_fail(NT_ERR_ARGUMENT, "output %zu is not one of unknown rank, so it can't be allocated",
                       index);
    const nt_value *output = call->graph->outputs[index];
    if (output->dtype != NT_UNDEFINED && output->dtype != dtype)
        return nt_fail(NT_ERR_SHAPE, "output '%s' was allocated as %s, but is %s", output->name,
                       nt_dtype_name(dtype), nt_dtype_name(output->dtype));
    nt_status status = nt_device_resize_entered((nt_tensor *)call->outputs[index], dtype, rank, dims);
    return status == NT_OK ? NT_OK : nt_error_wrap(status, "output '%s'", output->name);
}
