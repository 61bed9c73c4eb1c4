#include "eval/custom_ops.h"

#include <stdio.h>

#include "base/context.h"
#include "base/error.h"
#include "eval/control.h"

enum {
    LEAST_OP_SIZE = offsetof(nt_custom_op, destroy) + sizeof(void (*)(void))
};

static void destroy_custom_ops(nt_context *ctx)
{
    while (ctx->custom_ops) {
        nt_registered_op *first = ctx->custom_ops;
        ctx->custom_ops = first->next;
        if (first->op.destroy)
            first->op.destroy(first->state);
        nt_free(&ctx->allocator, first);
    }
}

static bool is_built_in(const nt_custom_op *op)
{
    if (op->format == NT_FORMAT_CAFFE2)
        return nt_caffe2_lowering(op->type) || strcmp(op->type, NT_CUT_TYPE) == 0 ||
               strcmp(op->type, "If") == 0 || strcmp(op->type, "While") == 0;
    const nt_net_op named = { .domain = op->domain, .type = op->type };
    return nt_onnx_lowering(op->domain, op->type) || nt_is_control(&named, op->format) ||
           nt_domain_equal(op->domain, "nettransform");
}

static nt_status check_op(const nt_custom_op *op)
{
    if (op->format != NT_FORMAT_ONNX && op->format != NT_FORMAT_CAFFE2)
        return nt_fail(NT_ERR_ARGUMENT, "`format` must be NT_FORMAT_ONNX or NT_FORMAT_CAFFE2");
    if (op->format == NT_FORMAT_CAFFE2 && op->domain && *op->domain)
        return nt_fail(NT_ERR_ARGUMENT, "a Caffe2 op has no domain");
    if (!op->infer || !op->run)
        return nt_fail(NT_ERR_ARGUMENT, "it needs both `infer` and `run`");
    if (op->max_inputs < op->min_inputs)
        return nt_fail(NT_ERR_ARGUMENT, "`max_inputs` is less than `min_inputs`");
    if (op->min_outputs == 0 || op->max_outputs < op->min_outputs)
        return nt_fail(NT_ERR_ARGUMENT, "`min_outputs` must be from 1 to `max_outputs`");
    if (is_built_in(op))
        return nt_fail(NT_ERR_ARGUMENT, "the library has this op, and it can't be replaced");
    return NT_OK;
}

/* One block holds the entry, its name, which ends with its type, and its domain. NULL if out of memory. */
static nt_registered_op *new_entry(const nt_allocator *allocator, const nt_custom_op *op, void *state)
{
    const char *own = op->format == NT_FORMAT_ONNX ? "ai.onnx" : "caffe2";
    const char *domain = op->domain && *op->domain ? op->domain : own;
    size_t domain_size = strlen(domain) + 1;
    size_t prefix_length = strlen(domain) + strlen("::");
    size_t name_size = prefix_length + strlen(op->type) + 1;
    nt_registered_op *entry = nt_alloc(allocator, 1, sizeof *entry + name_size + domain_size);
    if (!entry)
        return NULL;
    char *name = (char *)(entry + 1);
    (void)snprintf(name, name_size, "%s::%s", domain, op->type);
    *entry = (nt_registered_op){ .op = *op, .state = state, .name = name };
    entry->op.type = name + prefix_length;
    entry->op.domain = memcpy(name + name_size, domain, domain_size);
    return entry;
}

/* The context is locked. */
static const nt_registered_op *find(const nt_context *ctx, nt_format format, const char *domain,
                                    const char *type)
{
    for (const nt_registered_op *entry = ctx->custom_ops; entry; entry = entry->next) {
        if (entry->op.format == format && strcmp(entry->op.type, type) == 0 &&
            (format == NT_FORMAT_CAFFE2 || nt_domain_equal(entry->op.domain, domain)))
            return entry;
    }
    return NULL;
}

static nt_status add(nt_context *ctx, const nt_custom_op *op, void *state)
{
    NT_TRY(check_op(op));
    nt_registered_op *entry = new_entry(&ctx->allocator, op, state);
    if (!entry)
        return NT_ERR_MEMORY;
    pthread_mutex_lock(&ctx->lock);
    bool is_new = !find(ctx, op->format, op->domain, op->type);
    if (is_new) {
        entry->next = ctx->custom_ops;
        ctx->custom_ops = entry;
        ctx->destroy_custom_ops = destroy_custom_ops;
    }
    pthread_mutex_unlock(&ctx->lock);
    if (is_new)
        return NT_OK;
    nt_free(&ctx->allocator, entry);
    return nt_fail(NT_ERR_ARGUMENT, "it is registered already");
}

nt_status nt_custom_op_register(nt_context *ctx, const nt_custom_op *op, void *state)
{
    NT_REQUIRE(ctx);
    NT_REQUIRE(op);
    nt_custom_op copy;
    NT_TRY(nt_copy_sized_struct(&copy, sizeof copy, op, LEAST_OP_SIZE, "nt_custom_op"));
    if (!copy.type || !*copy.type)
        return nt_fail(NT_ERR_ARGUMENT, "a custom op needs a type");
    nt_status status = add(ctx, &copy, state);
    return status == NT_OK ? NT_OK : nt_error_wrap(status, "custom op '%s'", copy.type);
}

const nt_registered_op *nt_custom_op_find(nt_context *ctx, nt_format format, const nt_net_op *op)
{
    pthread_mutex_lock(&ctx->lock);
    const nt_registered_op *found = find(ctx, format, op->domain, op->type);
    pthread_mutex_unlock(&ctx->lock);
    return found;
}

nt_status nt_lower_custom(nt_lower *l, const nt_registered_op *registered)
{
    const nt_net_op *op = l->op;
    for (size_t i = 0; i < op->n_attrs; i++) {
        if (op->attrs[i].kind == NT_ATTR_GRAPHS)
            return nt_fail(NT_ERR_UNSUPPORTED, "a custom op can't hold a nested graph");
    }
    nt_arena *arena = &l->graph->arena;
    const nt_op *descriptor = nt_custom_descriptor(arena, registered, l->opset);
    nt_ir_node *node = nt_arena_alloc(arena, 1, sizeof *node);
    l->outputs = nt_arena_alloc(arena, op->n_outputs, sizeof(nt_ir_value *));
    if (!descriptor || !node || !l->outputs)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < op->n_outputs; i++) {
        if (!*op->outputs[i])
            continue;
        l->outputs[i] = nt_ir_value_create(l->graph);
        if (!l->outputs[i])
            return NT_ERR_MEMORY;
    }
    *node = (nt_ir_node){ .op = descriptor,
                          .inputs = l->inputs,
                          .n_inputs = op->n_inputs,
                          .outputs = l->outputs,
                          .n_outputs = op->n_outputs,
                          .attrs = op->attrs,
                          .n_attrs = op->n_attrs,
                          .source = op };
    return nt_op_append(l->graph, node);
}
