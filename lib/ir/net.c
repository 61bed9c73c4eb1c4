/* The public handle on a model: walking it, and building one op by op. */
#include <inttypes.h>

#include "base/context.h"
#include "base/error.h"
#include "ir/free_names.h"
#include "ir/model.h"

enum {
    DEFAULT_OPSET = 21
};

nt_status nt_net_from_model(nt_context *ctx, nt_model *model, nt_net **net)
{
    *net = nt_alloc(&ctx->allocator, 1, sizeof **net);
    if (!*net) {
        nt_model_release(model);
        return NT_ERR_MEMORY;
    }
    **net = (nt_net){ .ctx = nt_context_retain(ctx), .model = model };
    return NT_OK;
}

void nt_net_release(nt_net *net)
{
    if (!net)
        return;
    nt_context *ctx = net->ctx;
    nt_model_release(net->model);
    nt_free(&ctx->allocator, net);
    nt_context_release(ctx);
}

static const void *item_at(const nt_list *list, size_t index)
{
    return index < list->count ? list->items[index] : NULL;
}

static const nt_port *port_at(const nt_list *ports, size_t index)
{
    const nt_net_port *found = item_at(ports, index);
    return found ? &found->port : NULL;
}

nt_format nt_net_format(const nt_net *net)
{
    return net ? net->model->format : (nt_format)0;
}

const char *nt_net_name(const nt_net *net)
{
    return net && net->model->graph.name ? net->model->graph.name : "";
}

size_t nt_net_op_count(const nt_net *net)
{
    return net ? net->model->graph.ops.count : 0;
}

const nt_net_op *nt_net_op_at(const nt_net *net, size_t index)
{
    return net ? item_at(&net->model->graph.ops, index) : NULL;
}

static void visit_ops(const void *items, size_t count, void (*visit)(void *user, const nt_net_op *op),
                      void *user)
{
    const nt_net_op *const *ops = items;
    for (size_t i = 0; i < count; i++) {
        visit(user, ops[i]);
        visit_ops(ops[i]->body, ops[i]->n_body, visit, user);
        size_t position = 0;
        for (const nt_attr *attr; (attr = nt_next_graphs(ops[i], &position));) {
            for (size_t k = 0; k < attr->count; k++)
                visit_ops(attr->graphs[k]->ops.items, attr->graphs[k]->ops.count, visit, user);
        }
    }
}

void nt_net_each_op(const nt_net *net, void (*visit)(void *user, const nt_net_op *op), void *user)
{
    if (!net || !visit)
        return;
    const nt_model *model = net->model;
    visit_ops(model->graph.ops.items, model->graph.ops.count, visit, user);
    for (size_t i = 0; i < model->functions.count; i++) {
        const nt_function *function = model->functions.items[i];
        visit_ops(function->ops.items, function->ops.count, visit, user);
    }
}

const nt_port *nt_net_input_at(const nt_net *net, size_t index)
{
    return net ? port_at(&net->model->graph.inputs, index) : NULL;
}

const nt_port *nt_net_output_at(const nt_net *net, size_t index)
{
    return net ? port_at(&net->model->graph.outputs, index) : NULL;
}

const nt_port *nt_net_shape_hint(const nt_net *net, const char *name)
{
    return net && name ? nt_hint_set_shape(&net->model->hints, name) : NULL;
}

const nt_opset *nt_net_opset_at(const nt_net *net, size_t index)
{
    return net ? item_at(&net->model->opsets, index) : NULL;
}

/* Gives the net a model that no predictor or other model can see. */
static nt_status make_editable(nt_net *net)
{
    if (atomic_load(&net->model->references) == 1)
        return NT_OK;
    nt_model *derived = NULL;
    NT_TRY(nt_model_derive(net->model, &derived));
    nt_model_release(net->model);
    net->model = derived;
    return NT_OK;
}

static nt_status put_opset(nt_model *model, const char *domain, int64_t version)
{
    nt_opset *opset = nt_arena_alloc(&model->arena, 1, sizeof *opset);
    const char *name = nt_arena_strdup(&model->arena, nt_domain_is_default(domain) ? "" : domain);
    if (!opset || !name)
        return NT_ERR_MEMORY;
    *opset = (nt_opset){ .domain = name, .version = version };
    for (size_t i = 0; i < model->opsets.count; i++) {
        const nt_opset *imported = model->opsets.items[i];
        if (nt_domain_equal(imported->domain, domain)) {
            model->opsets.items[i] = opset;
            return NT_OK;
        }
    }
    return nt_list_push(&model->arena, &model->opsets, opset);
}

static nt_status start_model(nt_model *model, const char *name)
{
    if (name) {
        model->graph.name = nt_arena_strdup(&model->arena, name);
        if (!model->graph.name)
            return NT_ERR_MEMORY;
    }
    return model->format == NT_FORMAT_ONNX ? put_opset(model, "", DEFAULT_OPSET) : NT_OK;
}

nt_status nt_net_create(nt_context *ctx, nt_format format, const char *name, nt_net **net)
{
    NT_REQUIRE(net);
    *net = NULL;
    NT_REQUIRE(ctx);
    if (format != NT_FORMAT_ONNX && format != NT_FORMAT_CAFFE2)
        return nt_fail(NT_ERR_ARGUMENT, "format %d is neither NT_FORMAT_ONNX nor NT_FORMAT_CAFFE2",
                       (int)format);
    nt_model *model = NULL;
    NT_TRY(nt_model_create(&ctx->allocator, format, &model));
    nt_status status = start_model(model, name);
    if (status != NT_OK) {
        nt_model_release(model);
        return status;
    }
    return nt_net_from_model(ctx, model, net);
}

nt_status nt_net_set_opset(nt_net *net, const char *domain, int64_t version)
{
    NT_REQUIRE(net);
    if (net->model->format != NT_FORMAT_ONNX)
        return nt_fail(NT_ERR_ARGUMENT, "a Caffe2 net has no opsets");
    if (version < 1)
        return nt_fail(NT_ERR_ARGUMENT, "opset versions start at 1, so %" PRId64 " is not one", version);
    NT_TRY(make_editable(net));
    return put_opset(net->model, domain, version);
}

static nt_status add_port(nt_arena *arena, nt_list *ports, const char *name, const char *shape)
{
    if (!*name)
        return nt_fail(NT_ERR_ARGUMENT, "the name is empty");
    nt_net_port *added = nt_arena_alloc(arena, 1, sizeof *added);
    if (!added)
        return NT_ERR_MEMORY;
    NT_TRY(nt_port_copy(arena, &(nt_port){ .name = name, .rank = NT_UNKNOWN }, &added->port));
    added->value = added->port.name;
    if (shape) {
        NT_TRY(nt_port_parse_shape(arena, shape, &added->port));
        if (added->port.dtype == NT_UNDEFINED)
            added->port.dtype = NT_FLOAT32;
    }
    return nt_list_push(arena, ports, added);
}

nt_status nt_net_add_input(nt_net *net, const char *name, const char *shape)
{
    NT_REQUIRE(net);
    NT_REQUIRE(name);
    NT_TRY(make_editable(net));
    nt_status status = add_port(&net->model->arena, &net->model->graph.inputs, name, shape);
    return status == NT_OK ? NT_OK : nt_error_wrap(status, "input '%s'", name);
}

nt_status nt_net_add_output(nt_net *net, const char *name, const char *shape)
{
    NT_REQUIRE(net);
    NT_REQUIRE(name);
    NT_TRY(make_editable(net));
    nt_status status = add_port(&net->model->arena, &net->model->graph.outputs, name, shape);
    return status == NT_OK ? NT_OK : nt_error_wrap(status, "output '%s'", name);
}

nt_status nt_net_add_op(nt_net *net, const nt_net_op *op)
{
    NT_REQUIRE(net);
    NT_REQUIRE(op);
    nt_net_op given;
    NT_TRY(nt_copy_sized_struct(&given, sizeof given, op, offsetof(nt_net_op, net_pos), "nt_net_op"));
    if (!given.type || !*given.type)
        return nt_fail(NT_ERR_ARGUMENT, "an op needs a type");
    NT_TRY(make_editable(net));
    nt_net_op *copy = NULL;
    nt_status status = nt_model_new_op(net->model, &given, &copy);
    if (status != NT_OK) {
        given.net_pos = NT_UNKNOWN;
        return nt_error_wrap(status, "%s", nt_net_op_label(&given).text);
    }
    return nt_list_push(&net->model->arena, &net->model->graph.ops, copy);
}
