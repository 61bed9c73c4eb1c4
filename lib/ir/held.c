#include "ir/held.h"

#include "base/context.h"
#include "base/error.h"

static nt_tensor **items_of(const nt_view *container)
{
    return container->data;
}

void nt_held_init(nt_tensor *tensor, size_t first)
{
    const nt_view *view = &tensor->view;
    for (size_t i = first; view->dtype == NT_STRING && i < view->count; i++)
        ((nt_string *)view->data)[i] = (nt_string){ "", 0 };
    for (size_t i = first; nt_dtype_is_container(view->dtype) && i < view->count; i++)
        items_of(view)[i] = NULL;
}

void nt_held_drop(nt_tensor *tensor)
{
    const nt_view *view = &tensor->view;
    for (size_t i = 0; tensor->owns_data && nt_dtype_is_container(view->dtype) && i < view->count; i++)
        nt_tensor_release(items_of(view)[i]);
    if (view->dtype == NT_STRING)
        nt_arena_clear(&tensor->strings);
}

bool nt_held_equal(const nt_view *a, const nt_view *b)
{
    bool are_equal = true;
    for (size_t i = 0; are_equal && i < a->count; i++)
        are_equal = a->dtype == NT_STRING ? nt_string_equal(nt_view_string(a, i), nt_view_string(b, i))
                                          : nt_tensor_equal(items_of(a)[i], items_of(b)[i]);
    return are_equal;
}

/* Strings */

static nt_status store_string(nt_tensor *tensor, size_t index, nt_string string)
{
    const char *copy = string.size > 0 ? nt_arena_strndup(&tensor->strings, string.data, string.size) : "";
    if (!copy)
        return NT_ERR_MEMORY;
    ((nt_string *)tensor->view.data)[index] = (nt_string){ copy, string.size };
    return NT_OK;
}

nt_status nt_tensor_keep_strings(nt_tensor *tensor, size_t first, size_t count)
{
    for (size_t i = first; i < first + count; i++) {
        if (store_string(tensor, i, nt_view_string(&tensor->view, i)) != NT_OK) {
            nt_held_init(tensor, i);
            return NT_ERR_MEMORY;
        }
    }
    return NT_OK;
}

nt_status nt_tensor_set_string(nt_tensor *tensor, size_t index, const char *data, size_t size)
{
    NT_REQUIRE(tensor);
    if (size > 0)
        NT_REQUIRE(data);
    NT_TRY(nt_tensor_check_not_frozen(tensor));
    if (tensor->view.dtype != NT_STRING)
        return nt_fail(NT_ERR_ARGUMENT, "the tensor is %s, not string", nt_dtype_name(tensor->view.dtype));
    if (index >= tensor->view.count)
        return nt_fail(NT_ERR_ARGUMENT, "index %zu is out of range for %zu strings", index,
                       tensor->view.count);
    return store_string(tensor, index, (nt_string){ data, size });
}

/* Sequences and optionals */

void nt_tensor_adopt_item(nt_tensor *container, size_t index, nt_tensor *item)
{
    atomic_store(&item->is_frozen, true);
    items_of(&container->view)[index] = item;
}

nt_status nt_check_item(const nt_view *container, size_t index, const nt_view *item)
{
    if (item->dtype == NT_OPTIONAL || item->dtype == container->dtype)
        return nt_fail(NT_ERR_UNSUPPORTED, "%s of %s is not supported", nt_dtype_name(container->dtype),
                       nt_dtype_name(item->dtype));
    nt_dtype shared = index > 0 ? nt_view_item(container, 0)->dtype : item->dtype;
    if (item->dtype != shared)
        return nt_fail(NT_ERR_SHAPE, "a sequence of %s can't hold %s", nt_dtype_name(shared),
                       nt_dtype_name(item->dtype));
    return NT_OK;
}

nt_status nt_check_items_are_set(const nt_view *view)
{
    for (size_t i = 0; nt_dtype_is_container(view->dtype) && i < view->count; i++) {
        if (!items_of(view)[i])
            return nt_fail(NT_ERR_ARGUMENT, "the %s is the output of a run that failed",
                           nt_dtype_name(view->dtype));
    }
    return NT_OK;
}

nt_status nt_tensor_copy_item(nt_tensor *container, size_t index, const nt_view *value)
{
    nt_tensor *item = NULL;
    NT_TRY(nt_check_item(&container->view, index, value));
    NT_TRY(nt_tensor_clone(&container->allocator, value, &item));
    nt_tensor_adopt_item(container, index, item);
    return NT_OK;
}

void nt_tensor_share_items(nt_tensor *container, size_t first, const nt_view *from, size_t from_first,
                           size_t count)
{
    for (size_t i = 0; i < count; i++)
        items_of(&container->view)[first + i] = nt_tensor_retain(items_of(from)[from_first + i]);
}

nt_status nt_container_new(const nt_allocator *allocator, nt_dtype dtype, nt_tensor *const *items,
                           size_t count, nt_tensor **container)
{
    NT_TRY(nt_tensor_new(allocator, dtype, 1, &(int64_t){ (int64_t)count }, container));
    for (size_t i = 0; i < count; i++) {
        nt_status status = items[i] ? nt_tensor_copy_item(*container, i, &items[i]->view)
                                    : nt_fail(NT_ERR_ARGUMENT, "it is NULL");
        if (status != NT_OK) {
            nt_tensor_release(*container);
            *container = NULL;
            return nt_error_wrap(status, "item %zu", i);
        }
    }
    return NT_OK;
}

nt_status nt_tensor_create_sequence(nt_context *ctx, nt_tensor *const *items, size_t count,
                                    nt_tensor **tensor)
{
    NT_REQUIRE(tensor);
    *tensor = NULL;
    NT_REQUIRE(ctx);
    if (count > 0)
        NT_REQUIRE(items);
    return nt_container_new(&ctx->allocator, NT_SEQUENCE, items, count, tensor);
}

nt_status nt_tensor_create_optional(nt_context *ctx, nt_tensor *item, nt_tensor **tensor)
{
    NT_REQUIRE(tensor);
    *tensor = NULL;
    NT_REQUIRE(ctx);
    return nt_container_new(&ctx->allocator, NT_OPTIONAL, &item, item ? 1 : 0, tensor);
}

nt_tensor *nt_tensor_item(const nt_tensor *tensor, size_t index)
{
    bool has_item = tensor && nt_dtype_is_container(tensor->view.dtype) && index < tensor->view.count;
    return has_item ? items_of(&tensor->view)[index] : NULL;
}
