#include "backend/program_key.h"

#include "backend/subgraph.h"
#include "ir/held.h"

/* Whatever varies in length goes after its length, so that no two graphs give the same stream of bytes. */

static void add_number(nt_sha256 *hash, int64_t number)
{
    nt_sha256_add(hash, &number, sizeof number);
}

static void add_count(nt_sha256 *hash, size_t count)
{
    add_number(hash, (int64_t)count);
}

static void add_bytes(nt_sha256 *hash, const void *data, size_t size)
{
    add_count(hash, size);
    nt_sha256_add(hash, data, size);
}

static void add_text(nt_sha256 *hash, const char *text)
{
    add_bytes(hash, text, text ? strlen(text) : 0);
}

static void add_strings(nt_sha256 *hash, const nt_string *strings, size_t count)
{
    add_count(hash, count);
    for (size_t i = 0; i < count; i++)
        add_bytes(hash, strings[i].data, strings[i].size);
}

static void add_quantization(nt_sha256 *hash, const nt_quantization *quantization)
{
    add_count(hash, quantization ? quantization->count : 0);
    if (!quantization)
        return;
    add_bytes(hash, quantization->scales, quantization->count * sizeof(float));
    add_bytes(hash, quantization->zero_points, quantization->count * sizeof(int32_t));
    add_number(hash, quantization->count > 1 ? quantization->axis : 0);
}

static void add_tensor(nt_sha256 *hash, const nt_view *view)
{
    add_number(hash, view->dtype);
    add_bytes(hash, view->dims, (size_t)view->rank * sizeof *view->dims);
    add_quantization(hash, view->quantization);
    if (view->dtype == NT_STRING) {
        add_strings(hash, view->data, view->count);
    } else if (nt_dtype_is_container(view->dtype)) {
        for (size_t i = 0; i < view->count; i++)
            add_tensor(hash, nt_view_item(view, i));
    } else {
        add_bytes(hash, view->data, nt_dtype_bytes(view->dtype, view->count));
    }
}

static void add_attr(nt_sha256 *hash, const nt_attr *attr)
{
    add_text(hash, attr->name);
    add_number(hash, attr->kind);
    switch (attr->kind) {
    case NT_ATTR_INT:
        add_number(hash, attr->i);
        break;
    case NT_ATTR_FLOAT:
        add_bytes(hash, &attr->f, sizeof attr->f);
        break;
    case NT_ATTR_STRING:
        add_bytes(hash, attr->s, attr->count);
        break;
    case NT_ATTR_TENSOR:
        add_tensor(hash, attr->tensor);
        break;
    case NT_ATTR_INTS:
        add_bytes(hash, attr->ints, attr->count * sizeof *attr->ints);
        break;
    case NT_ATTR_FLOATS:
        add_bytes(hash, attr->floats, attr->count * sizeof *attr->floats);
        break;
    case NT_ATTR_STRINGS:
        add_strings(hash, attr->strings, attr->count);
        break;
    case NT_ATTR_OPAQUE:
    case NT_ATTR_GRAPHS:
        break; /* a backend can't read these */
    }
}

static void add_attrs(nt_sha256 *hash, const nt_attr *attrs, size_t count)
{
    add_count(hash, count);
    for (size_t i = 0; i < count; i++)
        add_attr(hash, &attrs[i]);
}

static void add_indices(nt_sha256 *hash, const nt_value *const *values, size_t count)
{
    add_count(hash, count);
    for (size_t i = 0; i < count; i++)
        add_number(hash, values[i] ? (int64_t)values[i]->index : NT_UNKNOWN);
}

static nt_status add_value(nt_sha256 *hash, const nt_graph *graph, const nt_value *value)
{
    add_text(hash, value->name);
    add_number(hash, value->dtype);
    add_number(hash, value->rank);
    for (int axis = 0; axis < value->rank; axis++) {
        add_number(hash, value->dims[axis]);
        add_number(hash, value->bounds ? value->bounds[axis] : NT_UNKNOWN);
        add_text(hash, value->dim_names ? value->dim_names[axis] : NULL);
    }
    add_quantization(hash, value->quantization);
    add_number(hash, value->is_constant);
    if (!value->is_constant)
        return NT_OK;
    const nt_view *view = NULL;
    NT_TRY(nt_subgraph_pin(nt_subgraph_of(graph), value, &view));
    add_tensor(hash, view);
    nt_subgraph_unpin(nt_subgraph_of(graph), value);
    return NT_OK;
}

static void add_names(nt_sha256 *hash, const char *const *names, size_t count)
{
    add_count(hash, count);
    for (size_t i = 0; i < count; i++)
        add_text(hash, names[i]);
}

/* The op's name and position are only labels, but a program may find its operands by name. */
static void add_source(nt_sha256 *hash, const nt_net_op *source)
{
    add_number(hash, source != NULL);
    if (!source)
        return;
    add_text(hash, source->type);
    add_text(hash, source->domain);
    add_names(hash, source->inputs, source->n_inputs);
    add_names(hash, source->outputs, source->n_outputs);
    add_attrs(hash, source->attrs, source->n_attrs);
}

static nt_status add_graph(nt_sha256 *hash, const nt_graph *graph);

static nt_status add_node(nt_sha256 *hash, const nt_node *node, const nt_node *previous)
{
    add_text(hash, node->op);
    add_indices(hash, node->inputs, node->n_inputs);
    add_indices(hash, node->outputs, node->n_outputs);
    add_attrs(hash, node->attrs, node->n_attrs);
    bool starts_op = !previous || previous->source != node->source;
    add_number(hash, starts_op);
    if (starts_op)
        add_source(hash, node->source);
    add_count(hash, node->n_bodies);
    for (size_t i = 0; i < node->n_bodies; i++) {
        const nt_node_body *body = node->bodies[i];
        add_text(hash, body->attribute);
        add_indices(hash, body->parameters, body->n_parameters);
        add_indices(hash, body->results, body->n_results);
        NT_TRY(add_graph(hash, body->graph));
    }
    return NT_OK;
}

static void add_group(nt_sha256 *hash, const nt_group *group)
{
    add_text(hash, group->tag);
    add_count(hash, group->n_nodes);
    for (size_t i = 0; i < group->n_nodes; i++)
        add_count(hash, group->nodes[i]);
}

static nt_status add_graph(nt_sha256 *hash, const nt_graph *graph)
{
    add_count(hash, graph->n_values);
    for (size_t i = 0; i < graph->n_values; i++)
        NT_TRY(add_value(hash, graph, graph->values[i]));
    add_indices(hash, graph->inputs, graph->n_inputs);
    add_indices(hash, graph->outputs, graph->n_outputs);
    add_count(hash, graph->n_nodes);
    for (size_t i = 0; i < graph->n_nodes; i++)
        NT_TRY(add_node(hash, graph->nodes[i], i > 0 ? graph->nodes[i - 1] : NULL));
    add_count(hash, graph->n_groups);
    for (size_t i = 0; i < graph->n_groups; i++)
        add_group(hash, graph->groups[i]);
    return NT_OK;
}

static nt_status add_target(nt_sha256 *hash, const nt_backend *backend, nt_host *host)
{
    const char *target = NULL;
    NT_TRY(backend->vtable.target(backend->state, host, &target));
    if (!target || !*target)
        return nt_fail(NT_ERR_BACKEND, "its `target` is empty");
    add_text(hash, target);
    return NT_OK;
}

static bool is_in_key(const nt_backend *backend, const char *key)
{
    if (strcmp(key, "*") == 0)
        return false;
    return !backend->vtable.option_is_in_key || backend->vtable.option_is_in_key(backend->state, key);
}

static nt_status add_options(nt_sha256 *hash, const nt_backend *backend, nt_host *host)
{
    for (size_t i = 0; backend->vtable.option_at; i++) {
        const nt_option_info *info = backend->vtable.option_at(backend->state, i);
        if (!info || !info->key)
            break;
        if (!is_in_key(backend, info->key))
            continue;
        char value[NT_OPTION_VALUE_SIZE] = "";
        NT_TRY(backend->vtable.get_option(backend->state, host, info->key, value, sizeof value));
        add_text(hash, info->key);
        add_bytes(hash, value, strnlen(value, sizeof value));
    }
    return NT_OK;
}

nt_status nt_backend_digest(const nt_env *env, const nt_backend *backend, nt_digest *digest)
{
    nt_sha256 hash = nt_sha256_begin();
    nt_host_state state;
    nt_host_begin(&state, env);
    pthread_mutex_lock(&env->ctx->backend_options_lock);
    nt_backend_enter(backend);
    nt_status status = add_target(&hash, backend, &state.host);
    if (status == NT_OK)
        status = add_options(&hash, backend, &state.host);
    nt_backend_leave(backend);
    pthread_mutex_unlock(&env->ctx->backend_options_lock);
    *digest = nt_sha256_finish(&hash);
    return nt_host_finish(&state, backend, status);
}

nt_status nt_program_key(const nt_digest *backend, const nt_graph *graph, nt_digest *key)
{
    nt_sha256 hash = nt_sha256_begin();
    nt_sha256_add(&hash, backend, sizeof *backend);
    NT_TRY(add_graph(&hash, graph));
    *key = nt_sha256_finish(&hash);
    return NT_OK;
}
