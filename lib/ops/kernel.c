#include "ops/kernel.h"

#include <inttypes.h>

size_t nt_view_span(const nt_view *view, int first, int end)
{
    size_t span = 1;
    for (int axis = first; axis < end; axis++)
        span *= (size_t)view->dims[axis];
    return span;
}

int nt_view_axis(const nt_view *axes, size_t index, int rank)
{
    int64_t axis = axes ? nt_view_integer(axes, index) : (int64_t)index;
    return (int)(axis < 0 ? axis + rank : axis);
}

nt_view nt_scalar_view(nt_dtype dtype, void *element)
{
    return (nt_view){ .struct_size = sizeof(nt_view), .dtype = dtype, .count = 1, .data = element };
}

nt_status nt_scratch_view(const nt_kernel_call *call, nt_dtype dtype, const nt_view *like, nt_view *scratch)
{
    size_t bytes;
    NT_TRY(nt_shape_measure(dtype, like->rank, like->dims, NULL, &bytes));
    *scratch = *like;
    scratch->dtype = dtype;
    scratch->data = nt_alloc_buffer(call->allocator, bytes);
    return scratch->data ? NT_OK : NT_ERR_MEMORY;
}

void nt_fill(void *target, size_t count, const void *element, size_t size)
{
    if (count == 0)
        return;
    memcpy(target, element, size);
    size_t total = count * size;
    for (size_t filled = size; filled < total; filled *= 2)
        memcpy((char *)target + filled, target, filled < total - filled ? filled : total - filled);
}

double nt_dot(const double *a, const double *b, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

bool nt_kernel_makes_nothing(const nt_kernel_call *call)
{
    for (size_t i = 0; i < call->n_outputs; i++) {
        if (call->outputs[i] && call->outputs[i]->count > 0)
            return false;
    }
    return true;
}

nt_status nt_run_copy(const nt_kernel_call *call)
{
    const nt_view *y = call->outputs[0];
    if (y->count > 0)
        memcpy(y->data, call->inputs[0]->data, nt_dtype_bytes(y->dtype, y->count));
    return NT_OK;
}

nt_status nt_check_indices(const nt_view *indices, int64_t least, int64_t size)
{
    for (size_t i = 0; i < indices->count; i++) {
        int64_t index = nt_view_integer(indices, i);
        if (index < least || index >= size)
            return nt_fail(NT_ERR_DATA,
                           "index %" PRId64 ", at element %zu, is out of range for size %" PRId64, index, i,
                           size);
    }
    return NT_OK;
}
