/* Tensors whose elements refer to other memory: strings, and the items of sequences and optionals.
 *
 * An item is a frozen tensor that the library made, so containers share items and never copy them. The bytes
 * of a string are in its tensor's `strings` arena, unless the tensor wraps its caller's memory. */
#ifndef NT_IR_HELD_H
#define NT_IR_HELD_H

#include "ir/tensor.h"

/* Whether copying the bytes of its elements is not enough. */
static inline bool nt_dtype_is_held(nt_dtype dtype)
{
    return dtype == NT_STRING || nt_dtype_is_container(dtype);
}

/* An empty string of a wrapped tensor may have NULL data; these never give that. */
static inline nt_string nt_view_string(const nt_view *view, size_t index)
{
    nt_string string = ((const nt_string *)view->data)[index];
    return string.size > 0 ? string : (nt_string){ "", 0 };
}

static inline bool nt_string_equal(nt_string a, nt_string b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static inline const nt_view *nt_view_item(const nt_view *container, size_t index)
{
    return &((nt_tensor *const *)container->data)[index]->view;
}

/* For tensor.c. The first makes the elements from `first` on empty strings, or items that are not yet set.
 * The second lets go of what they refer to. Both ignore other types. */
void nt_held_init(nt_tensor *tensor, size_t first);
void nt_held_drop(nt_tensor *tensor);

/* Both tensors are of one held type and shape. */
bool nt_held_equal(const nt_view *a, const nt_view *b);

/* Gives the tensor its own copies of the bytes of `count` strings. After a failure the rest are empty. */
nt_status nt_tensor_keep_strings(nt_tensor *tensor, size_t first, size_t count);

/* Both set items that are not yet set: to a copy of a value, or to `count` items of another container. */
nt_status nt_tensor_copy_item(nt_tensor *container, size_t index, const nt_view *value);
void nt_tensor_share_items(nt_tensor *container, size_t first, const nt_view *from, size_t from_first,
                           size_t count);

/* Takes over the only reference to a tensor that owns its memory. */
void nt_tensor_adopt_item(nt_tensor *container, size_t index, nt_tensor *item);

/* Fails unless `item` can follow the items of `container` before `index`. */
nt_status nt_check_item(const nt_view *container, size_t index, const nt_view *item);

/* Fails on a container that a failed run left unfinished. Passes any other tensor. */
nt_status nt_check_items_are_set(const nt_view *view);

/* A sequence or optional of copies of the items. */
nt_status nt_container_new(const nt_allocator *allocator, nt_dtype dtype, nt_tensor *const *items,
                           size_t count, nt_tensor **container);

#endif
