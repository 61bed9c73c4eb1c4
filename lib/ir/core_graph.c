#include "ir/core_graph.h"

#include <inttypes.h>

#include "base/error.h"

/* Shape rules read small constants again and again, so those stay readable once they have been. */
enum {
    LARGEST_KEPT_BYTES = 4096
};

bool nt_type_static_dims(const nt_type *type, int64_t *dims)
{
    if (type->rank == NT_UNKNOWN)
        return false;
    for (int i = 0; i < type->rank; i++) {
        if (!nt_dim_is_constant(type->dims[i]))
            return false;
    }
    for (int i = 0; dims && i < type->rank; i++)
        dims[i] = type->dims[i].value;
    return true;
}

nt_status nt_type_describe(nt_arena *arena, nt_dim_pool *pool, const nt_type *type, nt_port *port)
{
    size_t rank = type->rank == NT_UNKNOWN ? 0 : (size_t)type->rank;
    int64_t *dims = nt_arena_alloc(arena, 2 * rank, sizeof *dims);
    const char **names = nt_arena_alloc(arena, rank, sizeof *names);
    if (!dims || !names)
        return NT_ERR_MEMORY;
    int64_t *bounds = dims + rank;
    for (size_t i = 0; i < rank; i++) {
        nt_dim dim = type->dims[i];
        bool varies = !nt_dim_is_constant(dim);
        dims[i] = varies ? NT_UNKNOWN : dim.value;
        bounds[i] = varies && nt_dim_most(dim) == INT64_MAX ? NT_UNKNOWN : nt_dim_most(dim);
        names[i] = varies ? nt_dim_text(pool, dim) : NULL;
    }
    *port = (nt_port){ .struct_size = sizeof *port,
                       .name = port->name,
                       .dtype = type->dtype,
                       .rank = type->rank,
                       .dims = dims,
                       .dim_names = names,
                       .bounds = bounds,
                       .quantization = type->quantization };
    if (type->item) {
        nt_port *item = nt_arena_alloc(arena, 1, sizeof *item);
        if (!item)
            return NT_ERR_MEMORY;
        port->item = item;
        NT_TRY(nt_type_describe(arena, pool, type->item, item));
    }
    return nt_dim_pool_take_status(pool);
}

nt_shape_text nt_type_format(nt_dim_pool *pool, const nt_type *type)
{
    nt_shape_text result;
    nt_text_buffer buffer = nt_text_begin(result.text, sizeof result.text);
    nt_text_append(&buffer, "[%s", type->rank == NT_UNKNOWN ? "..." : "");
    for (int i = 0; i < type->rank; i++) {
        const char *separator = i ? "," : "";
        if (nt_dim_is_constant(type->dims[i]))
            nt_text_append(&buffer, "%s%" PRId64, separator, type->dims[i].value);
        else
            nt_text_append(&buffer, "%s%s", separator, nt_dim_text(pool, type->dims[i]));
    }
    nt_text_append(&buffer, "]");
    return result;
}

nt_status nt_ir_graph_create(const nt_allocator *allocator, nt_status (*fold)(nt_ir_value *value),
                             nt_ir_graph **graph)
{
    *graph = NULL;
    nt_ir_graph *created = nt_alloc(allocator, 1, sizeof *created);
    if (!created)
        return NT_ERR_MEMORY;
    nt_arena_init(&created->arena, allocator);
    created->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    created->fold = fold;
    created->dims = nt_dim_pool_create(&created->arena);
    if (!created->dims) {
        nt_ir_graph_destroy(created);
        return NT_ERR_MEMORY;
    }
    *graph = created;
    return NT_OK;
}

void nt_ir_graph_destroy(nt_ir_graph *graph)
{
    if (!graph)
        return;
    for (size_t i = 0; i < graph->values.count; i++) {
        nt_ir_value *value = graph->values.items[i];
        nt_tensor_release(value->readable);
        nt_tensor_release(value->stored);
    }
    nt_arena_clear(&graph->arena);
    pthread_mutex_destroy(&graph->lock);
    nt_free(&graph->arena.allocator, graph);
}

nt_ir_value *nt_ir_value_create(nt_ir_graph *graph)
{
    nt_ir_value *value = nt_arena_alloc(&graph->arena, 1, sizeof *value);
    if (!value)
        return NULL;
    value->graph = graph;
    value->id = graph->values.count;
    value->type.rank = NT_UNKNOWN;
    return nt_list_push(&graph->arena, &graph->values, value) == NT_OK ? value : NULL;
}

/* Checks the shape as if each size that varies were 1. */
static nt_status check_constant_sizes(nt_dtype dtype, int rank, const nt_dim *dims)
{
    int64_t sizes[NT_MAX_RANK] = { 0 };
    for (int i = 0; i < rank && rank <= NT_MAX_RANK; i++)
        sizes[i] = nt_dim_is_constant(dims[i]) ? dims[i].value : 1;
    return nt_shape_measure(nt_dtype_describe(dtype).bits ? dtype : NT_UINT8, rank, sizes, NULL, NULL);
}

nt_status nt_ir_value_set_type(nt_ir_value *value, nt_dtype dtype, int rank, const nt_dim *dims)
{
    nt_type type = { .dtype = dtype, .rank = rank };
    if (rank != NT_UNKNOWN) {
        NT_TRY(check_constant_sizes(dtype, rank, dims));
        type.dims = nt_arena_copy(&value->graph->arena, dims, (size_t)rank, sizeof *dims);
        if (!type.dims)
            return NT_ERR_MEMORY;
    }
    value->type = type;
    return NT_OK;
}

nt_status nt_ir_value_set_shape(nt_ir_value *value, nt_dtype dtype, int rank, const int64_t *dims)
{
    nt_dim sizes[NT_MAX_RANK] = { 0 };
    for (int i = 0; i < rank && rank <= NT_MAX_RANK; i++)
        sizes[i] = nt_dim_of(dims[i]);
    return nt_ir_value_set_type(value, dtype, rank, sizes);
}

nt_status nt_ir_value_set_constant(nt_ir_value *value, nt_tensor *tensor)
{
    NT_TRY(nt_ir_value_set_shape(value, tensor->view.dtype, tensor->view.rank, tensor->view.dims));
    nt_tensor_retain(tensor);
    nt_tensor_release(value->stored);
    value->stored = tensor;
    value->type.quantization = tensor->view.quantization;
    value->is_constant = true;
    value->follows_shapes = true;
    return NT_OK;
}

nt_status nt_ir_value_copy_constant(nt_ir_value *value, const nt_view *view)
{
    nt_tensor *copy = NULL;
    NT_TRY(nt_tensor_clone(&value->graph->arena.allocator, view, &copy));
    nt_status status = nt_ir_value_set_constant(value, copy);
    nt_tensor_release(copy);
    return status;
}

void nt_ir_value_stand_for(nt_ir_value *value, nt_ir_value *origin)
{
    value->type = origin->type;
    value->origin = origin;
    value->is_constant = true;
    value->follows_shapes = true;
}

static const char *name_of(const nt_ir_value *value)
{
    return value->name ? value->name : "";
}

static nt_status make_readable(nt_ir_value *value)
{
    if (!value->stored) {
        if (!value->is_constant || !value->graph->fold)
            return nt_fail(NT_ERR_ARGUMENT, "value '%s' is not a constant", name_of(value));
        return value->graph->fold(value);
    }
    if (value->stored->view.location.kind != NT_MEMORY_HOST)
        return nt_fail(NT_ERR_UNSUPPORTED, "weight '%s' is in device memory, and host memory is needed",
                       name_of(value));
    NT_TRY(nt_tensor_aligned(value->stored, &value->readable));
    if (value->readable != value->stored)
        nt_tensor_drop_pages(value->stored);
    return NT_OK;
}

/* These two are for a value with no origin, whose graph is locked. */
static nt_status add_pin(nt_ir_value *value, const nt_view **view)
{
    *view = NULL;
    if (!value->readable)
        NT_TRY(make_readable(value));
    value->pins++;
    *view = nt_tensor_view(value->readable);
    return NT_OK;
}

static void remove_pin(nt_ir_value *value)
{
    if (value->pins == 0 || --value->pins > 0)
        return;
    const nt_view *view = &value->readable->view;
    if (nt_dtype_bytes(view->dtype, view->count) <= LARGEST_KEPT_BYTES)
        return;
    nt_tensor_drop_pages(value->readable);
    nt_tensor_release(value->readable);
    value->readable = NULL;
}

nt_ir_value *nt_ir_value_holder(nt_ir_value *value)
{
    while (value->origin)
        value = value->origin;
    return value;
}

nt_status nt_ir_value_pin(nt_ir_value *value, const nt_view **view)
{
    nt_ir_value *holder = nt_ir_value_holder(value);
    pthread_mutex_lock(&holder->graph->lock);
    nt_status status = add_pin(holder, view);
    pthread_mutex_unlock(&holder->graph->lock);
    return status;
}

void nt_ir_value_unpin(nt_ir_value *value)
{
    nt_ir_value *holder = nt_ir_value_holder(value);
    pthread_mutex_lock(&holder->graph->lock);
    remove_pin(holder);
    pthread_mutex_unlock(&holder->graph->lock);
}

nt_status nt_ir_value_pin_locked(nt_ir_value *value, const nt_view **view)
{
    nt_ir_value *holder = nt_ir_value_holder(value);
    return holder->graph == value->graph ? add_pin(holder, view) : nt_ir_value_pin(holder, view);
}

void nt_ir_value_unpin_locked(nt_ir_value *value)
{
    nt_ir_value *holder = nt_ir_value_holder(value);
    if (holder->graph == value->graph)
        remove_pin(holder);
    else
        nt_ir_value_unpin(holder);
}

static nt_status read_elements(nt_ir_value *value, size_t count, const nt_dim **elements)
{
    nt_dim *read = nt_arena_alloc(&value->graph->arena, count, sizeof *read);
    if (!read)
        return NT_ERR_MEMORY;
    const nt_view *view = NULL;
    NT_TRY(nt_ir_value_pin(value, &view));
    for (size_t i = 0; i < count; i++)
        read[i].value =
            view->dtype == NT_INT64 ? ((const int64_t *)view->data)[i] : ((const int32_t *)view->data)[i];
    nt_ir_value_unpin(value);
    *elements = read;
    return NT_OK;
}

nt_status nt_ir_value_elements(nt_ir_value *value, size_t limit, const nt_dim **elements, size_t *count)
{
    *elements = NULL;
    *count = 0;
    const nt_type *type = &value->type;
    int64_t dims[NT_MAX_RANK];
    if ((type->dtype != NT_INT32 && type->dtype != NT_INT64) || !nt_type_static_dims(type, dims))
        return NT_OK;
    size_t size = 0;
    NT_TRY(nt_shape_measure(type->dtype, type->rank, dims, &size, NULL));
    if (value->elements)
        *elements = value->elements;
    else if (value->is_constant && size <= limit)
        NT_TRY(read_elements(value, size, elements));
    *count = *elements ? size : 0;
    return NT_OK;
}
