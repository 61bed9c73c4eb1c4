#include "ir/model.h"

#include <inttypes.h>

#include "base/error.h"

nt_status nt_model_create(const nt_allocator *allocator, nt_format format, nt_model **model)
{
    *model = nt_alloc(allocator, 1, sizeof **model);
    if (!*model)
        return NT_ERR_MEMORY;
    atomic_init(&(*model)->references, 1);
    nt_arena_init(&(*model)->arena, allocator);
    (*model)->format = format;
    return NT_OK;
}

/* Moves a list that is shared with another model into `arena`. */
static nt_status unshare_list(nt_arena *arena, nt_list *list)
{
    if (list->count == 0) {
        list->items = NULL;
        return NT_OK;
    }
    size_t room = 1; /* as nt_list_push would have left */
    while (room < list->count)
        room *= 2;
    void **items = nt_arena_alloc(arena, room, sizeof *items);
    if (!items)
        return NT_ERR_MEMORY;
    list->items = memcpy(items, list->items, list->count * sizeof *items);
    return NT_OK;
}

static nt_status unshare_graph(nt_arena *arena, nt_net_graph *graph)
{
    NT_TRY(unshare_list(arena, &graph->ops));
    NT_TRY(unshare_list(arena, &graph->inputs));
    NT_TRY(unshare_list(arena, &graph->outputs));
    NT_TRY(unshare_list(arena, &graph->declared));
    return unshare_list(arena, &graph->initializers);
}

static nt_status inherit(nt_model *model, nt_model *base)
{
    model->base = nt_model_retain(base);
    model->graph = base->graph;
    model->opsets = base->opsets;
    model->functions = base->functions;
    model->file = base->file;
    model->is_transformed = base->is_transformed;
    model->max_batch_size = base->max_batch_size;
    model->max_seq_size = base->max_seq_size;
    model->timeout_ms = base->timeout_ms;
    model->cpu_partitions = base->cpu_partitions;
    model->hand_over = base->hand_over;
    model->shapes = base->shapes;
    model->n_shapes = base->n_shapes;
    NT_TRY(unshare_graph(&model->arena, &model->graph));
    NT_TRY(unshare_list(&model->arena, &model->opsets));
    return nt_hint_set_put_all(&model->arena, &model->hints, &base->hints);
}

nt_status nt_model_derive(nt_model *base, nt_model **model)
{
    NT_TRY(nt_model_create(&base->arena.allocator, base->format, model));
    nt_status status = inherit(*model, base);
    if (status != NT_OK) {
        nt_model_release(*model);
        *model = NULL;
    }
    return status;
}

nt_model *nt_model_retain(nt_model *model)
{
    atomic_fetch_add(&model->references, 1);
    return model;
}

void nt_model_release(nt_model *model)
{
    while (model && atomic_fetch_sub(&model->references, 1) == 1) {
        nt_model *base = model->base;
        nt_arena_clear(&model->arena);
        nt_free(&model->arena.allocator, model);
        model = base;
    }
}

bool nt_domain_is_default(const char *domain)
{
    return !domain || !*domain || strcmp(domain, "ai.onnx") == 0;
}

bool nt_domain_equal(const char *a, const char *b)
{
    if (nt_domain_is_default(a) || nt_domain_is_default(b))
        return nt_domain_is_default(a) && nt_domain_is_default(b);
    return strcmp(a, b) == 0;
}

int64_t nt_model_opset(const nt_model *model, const char *domain)
{
    for (size_t i = 0; i < model->opsets.count; i++) {
        const nt_opset *opset = model->opsets.items[i];
        if (nt_domain_equal(opset->domain, domain))
            return opset->version;
    }
    return 0;
}

static nt_status fail_null_items(size_t count)
{
    return nt_fail(NT_ERR_ARGUMENT, "it has a count of %zu, but its items are NULL", count);
}

static nt_status copy_bytes(nt_arena *arena, const char **data, size_t size)
{
    if (size > 0 && !*data)
        return fail_null_items(size);
    *data = nt_arena_strndup(arena, *data, size);
    return *data ? NT_OK : NT_ERR_MEMORY;
}

static nt_status copy_items(nt_arena *arena, const void *items, size_t count, size_t size, void **copy)
{
    if (count > 0 && !items)
        return fail_null_items(count);
    *copy = nt_arena_copy(arena, items, count, size);
    return *copy ? NT_OK : NT_ERR_MEMORY;
}

static nt_status own_strings(nt_arena *arena, nt_attr *attr)
{
    void *copy = NULL;
    NT_TRY(copy_items(arena, attr->strings, attr->count, sizeof(nt_string), &copy));
    nt_string *strings = copy;
    for (size_t i = 0; i < attr->count; i++)
        NT_TRY(copy_bytes(arena, &strings[i].data, strings[i].size));
    attr->strings = strings;
    return NT_OK;
}

static nt_status own_tensor(nt_arena *arena, nt_attr *attr)
{
    if (!attr->tensor)
        return nt_fail(NT_ERR_ARGUMENT, "its tensor is NULL");
    nt_tensor *copy = NULL;
    NT_TRY(nt_tensor_clone(&arena->allocator, attr->tensor, &copy));
    attr->tensor = &copy->view;
    return nt_arena_keep_tensor(arena, copy);
}

/* Replaces what the attribute points to with a copy. */
static nt_status own_value(nt_arena *arena, nt_attr *attr)
{
    void *copy = NULL;
    switch (attr->kind) {
    case NT_ATTR_INT:
    case NT_ATTR_FLOAT:
        return NT_OK;
    case NT_ATTR_STRING:
        if (attr->count == 0 && attr->s)
            attr->count = strlen(attr->s);
        return copy_bytes(arena, &attr->s, attr->count);
    case NT_ATTR_TENSOR:
        return own_tensor(arena, attr);
    case NT_ATTR_INTS:
        NT_TRY(copy_items(arena, attr->ints, attr->count, sizeof(int64_t), &copy));
        attr->ints = copy;
        return NT_OK;
    case NT_ATTR_FLOATS:
        NT_TRY(copy_items(arena, attr->floats, attr->count, sizeof(float), &copy));
        attr->floats = copy;
        return NT_OK;
    case NT_ATTR_STRINGS:
        return own_strings(arena, attr);
    case NT_ATTR_OPAQUE:
    case NT_ATTR_GRAPHS:
        return nt_fail(NT_ERR_UNSUPPORTED, "an opaque or graph attribute can only come from a file");
    }
    return nt_fail(NT_ERR_ARGUMENT, "%d is not a kind of attribute", (int)attr->kind);
}

/* NULL stays NULL. */
static nt_status own_text(nt_arena *arena, const char **text)
{
    return *text ? copy_bytes(arena, text, strlen(*text)) : NT_OK;
}

nt_status nt_attrs_copy(nt_arena *arena, const nt_attr *attrs, size_t count, nt_attr **copy)
{
    if (count > 0 && !attrs)
        return nt_fail(NT_ERR_ARGUMENT, "it has %zu attributes, but `attrs` is NULL", count);
    *copy = nt_arena_copy(arena, attrs, count, sizeof *attrs);
    if (!*copy)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        nt_attr *attr = &(*copy)[i];
        if (!attr->name || !*attr->name)
            return nt_fail(NT_ERR_ARGUMENT, "attribute %zu has no name", i);
        NT_TRY(own_text(arena, &attr->name));
        nt_status status = own_value(arena, attr);
        if (status != NT_OK)
            return nt_error_wrap(status, "attribute '%s'", attr->name);
    }
    return NT_OK;
}

static nt_status own_names(nt_arena *arena, const char *const **names, size_t count, const char *role)
{
    const char **copy = nt_arena_alloc(arena, count, sizeof *copy);
    if (!copy)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        copy[i] = *names ? (*names)[i] : NULL;
        if (!copy[i])
            return nt_fail(NT_ERR_ARGUMENT, "%s %zu is NULL; an omitted one is \"\"", role, i);
        NT_TRY(own_text(arena, &copy[i]));
    }
    *names = copy;
    return NT_OK;
}

nt_status nt_model_new_op(nt_model *model, const nt_net_op *op, nt_net_op **copy)
{
    nt_arena *arena = &model->arena;
    nt_net_op *made = nt_arena_alloc(arena, 1, sizeof *made);
    const nt_op_detail *detail = nt_arena_alloc(arena, 1, sizeof *detail);
    if (!made || !detail)
        return NT_ERR_MEMORY;
    memcpy(made, op, offsetof(nt_net_op, net_pos));
    made->struct_size = sizeof *made;
    made->net_pos = NT_UNKNOWN;
    made->detail = detail;
    NT_TRY(own_text(arena, &made->type));
    NT_TRY(own_text(arena, &made->domain));
    NT_TRY(own_text(arena, &made->name));
    NT_TRY(own_names(arena, &made->inputs, op->n_inputs, "input"));
    NT_TRY(own_names(arena, &made->outputs, op->n_outputs, "output"));
    nt_attr *attrs = NULL;
    NT_TRY(nt_attrs_copy(arena, op->attrs, op->n_attrs, &attrs));
    made->attrs = attrs;
    *copy = made;
    return NT_OK;
}

nt_status nt_model_edit_op(nt_model *model, nt_list *ops, size_t index, nt_op_draft **draft)
{
    const nt_net_op *op = ops->items[index];
    nt_op_draft *made = nt_arena_alloc(&model->arena, 1, sizeof *made);
    const char **inputs = nt_arena_copy(&model->arena, op->inputs, op->n_inputs, sizeof *inputs);
    const char **outputs = nt_arena_copy(&model->arena, op->outputs, op->n_outputs, sizeof *outputs);
    if (!made || !inputs || !outputs)
        return NT_ERR_MEMORY;
    *made = (nt_op_draft){ .op = *op, .detail = *op->detail, .inputs = inputs, .outputs = outputs };
    made->op.detail = &made->detail;
    made->op.inputs = inputs;
    made->op.outputs = outputs;
    ops->items[index] = &made->op;
    *draft = made;
    return NT_OK;
}

static nt_status edit_attr_graphs(nt_model *model, nt_attr *attr, nt_arena *arena, nt_list *graphs)
{
    nt_net_graph *copies = nt_arena_alloc(&model->arena, attr->count, sizeof *copies);
    const nt_net_graph **pointers = nt_arena_alloc(&model->arena, attr->count, sizeof(nt_net_graph *));
    if (!copies || !pointers)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < attr->count; i++) {
        copies[i] = *attr->graphs[i];
        pointers[i] = &copies[i];
        NT_TRY(unshare_graph(&model->arena, &copies[i]));
        NT_TRY(nt_list_push(arena, graphs, &copies[i]));
    }
    attr->graphs = pointers;
    return NT_OK;
}

nt_status nt_model_edit_graphs(nt_model *model, nt_op_draft *draft, nt_arena *arena, nt_list *graphs)
{
    nt_attr *attrs = nt_arena_copy(&model->arena, draft->op.attrs, draft->op.n_attrs, sizeof *attrs);
    if (!attrs)
        return NT_ERR_MEMORY;
    draft->op.attrs = attrs;
    for (size_t i = 0; i < draft->op.n_attrs; i++) {
        if (attrs[i].kind == NT_ATTR_GRAPHS)
            NT_TRY(edit_attr_graphs(model, &attrs[i], arena, graphs));
    }
    return NT_OK;
}

nt_status nt_model_add_port(nt_model *model, nt_list *ports, const char *name)
{
    nt_net_port *added = nt_arena_alloc(&model->arena, 1, sizeof *added);
    if (!added)
        return NT_ERR_MEMORY;
    NT_TRY(nt_port_copy(&model->arena, &(nt_port){ .name = name, .rank = NT_UNKNOWN }, &added->port));
    added->value = added->port.name;
    return nt_list_push(&model->arena, ports, added);
}

static int quoted_width(const char *text)
{
    return nt_span_width((nt_span){ .start = text, .size = strlen(text) });
}

nt_op_label nt_net_op_label(const nt_net_op *op)
{
    nt_op_label label;
    nt_text_buffer buffer = nt_text_begin(label.text, sizeof label.text);
    nt_text_append(&buffer, "op");
    if (op->net_pos != NT_UNKNOWN)
        nt_text_append(&buffer, " %" PRId64, op->net_pos);
    if (op->name && *op->name)
        nt_text_append(&buffer, " '%.*s'", quoted_width(op->name), op->name);
    nt_text_append(&buffer, " (%.*s)", quoted_width(op->type), op->type);
    return label;
}
