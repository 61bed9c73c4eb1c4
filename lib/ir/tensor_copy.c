#include "ir/tensor_copy.h"

#include <limits.h>

#include "base/error.h"
#include "ir/held.h"

nt_status nt_tensor_copy_elements(nt_tensor *to, size_t first, const nt_view *from, size_t from_first,
                                  size_t count)
{
    if (nt_dtype_is_container(from->dtype)) {
        nt_tensor_share_items(to, first, from, from_first, count);
        return NT_OK;
    }
    size_t bits = nt_dtype_describe(from->dtype).bits;
    if (first * bits % CHAR_BIT != 0 || from_first * bits % CHAR_BIT != 0)
        return nt_fail(NT_ERR_UNSUPPORTED, "a slice of %s doesn't start on a byte",
                       nt_dtype_name(from->dtype));
    if (count > 0)
        memcpy((char *)to->view.data + nt_dtype_bytes(from->dtype, first),
               (const char *)from->data + nt_dtype_bytes(from->dtype, from_first),
               nt_dtype_bytes(from->dtype, count));
    return from->dtype == NT_STRING ? nt_tensor_keep_strings(to, first, count) : NT_OK;
}

static size_t product(const int64_t *dims, int first, int end)
{
    size_t count = 1;
    for (int axis = first; axis < end; axis++)
        count *= (size_t)dims[axis];
    return count;
}

nt_status nt_tensor_assign(nt_tensor *to, const nt_view *from)
{
    NT_TRY(nt_tensor_resize(to, from->dtype, from->rank, from->dims));
    NT_TRY(nt_tensor_copy_elements(to, 0, from, 0, from->count));
    return nt_tensor_set_quantization(to, from->quantization);
}

/* Fills `to` from `count` places along the axis. */
static nt_status copy_range(nt_tensor *to, const nt_view *from, int axis, int64_t first, int64_t count)
{
    size_t inner = product(from->dims, axis + 1, from->rank);
    size_t length = (size_t)count * inner;
    for (size_t row = 0; row * length < to->view.count; row++)
        NT_TRY(nt_tensor_copy_elements(to, row * length, from,
                                       (row * (size_t)from->dims[axis] + (size_t)first) * inner, length));
    return NT_OK;
}

nt_status nt_tensor_take_slice(nt_tensor *to, const nt_view *from, int axis, int64_t index)
{
    int64_t dims[NT_MAX_RANK] = { 0 };
    for (int k = 0; k < from->rank - 1; k++)
        dims[k] = from->dims[k < axis ? k : k + 1];
    NT_TRY(nt_tensor_resize(to, from->dtype, from->rank - 1, dims));
    return copy_range(to, from, axis, index, 1);
}

nt_status nt_tensor_take_range(nt_tensor *to, const nt_view *from, int axis, int64_t first, int64_t count)
{
    int64_t dims[NT_MAX_RANK] = { 0 };
    for (int k = 0; k < from->rank; k++)
        dims[k] = k == axis ? count : from->dims[k];
    NT_TRY(nt_tensor_resize(to, from->dtype, from->rank, dims));
    return copy_range(to, from, axis, first, count);
}

static bool is_slice_of(const nt_view *slice, const nt_view *stack)
{
    return slice->dtype == stack->dtype && slice->rank == stack->rank - 1 &&
           memcmp(slice->dims, stack->dims + 1, (size_t)slice->rank * sizeof *slice->dims) == 0;
}

nt_status nt_tensor_stack(nt_tensor *stack, int64_t count, const nt_view *slice)
{
    if (nt_dtype_is_container(slice->dtype))
        return nt_fail(NT_ERR_SHAPE, "it is a sequence or an optional, but must be a tensor");
    if (slice->rank == NT_MAX_RANK)
        return nt_fail(NT_ERR_UNSUPPORTED, "it has more than %d axes", NT_MAX_RANK);
    if (count > 0 && !is_slice_of(slice, &stack->view))
        return nt_fail(NT_ERR_SHAPE, "it changes from %s to %s between iterations",
                       nt_shape_format(stack->view.rank - 1, stack->view.dims + 1).text,
                       nt_shape_format(slice->rank, slice->dims).text);
    int64_t dims[NT_MAX_RANK] = { count + 1 };
    memcpy(dims + 1, slice->dims, (size_t)slice->rank * sizeof *dims);
    NT_TRY(count == 0 ? nt_tensor_resize(stack, slice->dtype, slice->rank + 1, dims)
                      : nt_tensor_grow(stack, dims));
    return nt_tensor_copy_elements(stack, (size_t)count * slice->count, slice, 0, slice->count);
}

nt_status nt_tensor_move_first_axis(nt_tensor *to, const nt_view *from, int axis, bool is_reversed)
{
    int64_t dims[NT_MAX_RANK] = { 0 };
    for (int k = 1; k < from->rank; k++)
        dims[k <= axis ? k - 1 : k] = from->dims[k];
    dims[axis] = from->dims[0];
    NT_TRY(nt_tensor_resize(to, from->dtype, from->rank, dims));
    size_t length = (size_t)from->dims[0];
    size_t rows = product(dims, 0, axis);
    size_t inner = product(dims, axis + 1, from->rank);
    for (size_t i = 0; from->count > 0 && i < length; i++) {
        size_t place = is_reversed ? length - 1 - i : i;
        for (size_t row = 0; row < rows; row++)
            NT_TRY(nt_tensor_copy_elements(to, (row * length + place) * inner, from, (i * rows + row) * inner,
                                           inner));
    }
    return NT_OK;
}
