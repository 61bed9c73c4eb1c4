#include "ir/quantization.h"

#include <math.h>

#include "base/error.h"
#include "ir/tensor.h"

enum {
    LEAST_SIZE = offsetof(nt_quantization, axis) + sizeof(int)
};

static bool is_integer(nt_dtype dtype)
{
    switch (dtype) {
    case NT_INT2:
    case NT_UINT2:
    case NT_INT4:
    case NT_UINT4:
    case NT_INT8:
    case NT_UINT8:
    case NT_INT16:
    case NT_UINT16:
    case NT_INT32:
    case NT_UINT32:
    case NT_INT64:
    case NT_UINT64:
        return true;
    default:
        return false;
    }
}

nt_status nt_quantization_read(const nt_quantization *given, nt_dtype dtype, int rank, const int64_t *dims,
                               nt_quantization *checked)
{
    NT_TRY(nt_copy_sized_struct(checked, sizeof *checked, given, LEAST_SIZE, "nt_quantization"));
    const nt_quantization *q = checked;
    if (!is_integer(dtype))
        return nt_fail(NT_ERR_ARGUMENT, "only an integer tensor can be quantized, and this one is %s",
                       nt_dtype_name(dtype));
    if (q->count == 0 || !q->scales || !q->zero_points)
        return nt_fail(NT_ERR_ARGUMENT, "quantization needs at least one scale and zero point");
    if (q->count > 1 && (q->axis < 0 || q->axis >= rank || (size_t)dims[q->axis] != q->count))
        return nt_fail(NT_ERR_ARGUMENT, "%zu scales don't fit axis %d of shape %s", q->count, q->axis,
                       nt_shape_format(rank, dims).text);
    for (size_t i = 0; i < q->count; i++) {
        if (!isfinite(q->scales[i]))
            return nt_fail(NT_ERR_ARGUMENT, "quantization scale %zu is not finite", i);
    }
    if (q->count == 1)
        checked->axis = 0;
    return NT_OK;
}

bool nt_quantization_equal(const nt_quantization *a, const nt_quantization *b)
{
    if (!a || !b)
        return a == b;
    return a->count == b->count && (a->count == 1 || a->axis == b->axis) &&
           memcmp((const void *)a->scales, (const void *)b->scales, a->count * sizeof(float)) == 0 &&
           memcmp(a->zero_points, b->zero_points, a->count * sizeof(int32_t)) == 0;
}

nt_status nt_quantization_copy(nt_arena *arena, const nt_quantization *from, const nt_quantization **copy)
{
    *copy = NULL;
    if (!from)
        return NT_OK;
    nt_quantization made = { .struct_size = sizeof made,
                             .count = from->count,
                             .scales = nt_arena_copy(arena, from->scales, from->count, sizeof(float)),
                             .zero_points =
                                 nt_arena_copy(arena, from->zero_points, from->count, sizeof(int32_t)),
                             .axis = from->axis };
    if (made.scales && made.zero_points)
        *copy = nt_arena_copy(arena, &made, 1, sizeof made);
    return *copy ? NT_OK : NT_ERR_MEMORY;
}
