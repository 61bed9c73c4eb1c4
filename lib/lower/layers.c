#include "lower/layers.h"

nt_ir_value *nt_emit_widened(nt_lower *l, nt_ir_value *x)
{
    bool is_narrow = x->type.dtype == NT_FLOAT16 || x->type.dtype == NT_BFLOAT16;
    return is_narrow ? nt_emit_cast(l, x, NT_FLOAT32) : x;
}

nt_ir_value *nt_lower_float_input(nt_lower *l, size_t index)
{
    nt_ir_value *x = nt_lower_input(l, index);
    if (!nt_dtype_in(x->type.dtype, NT_FLOATS))
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "type %s is not supported for input %zu",
                      nt_dtype_name(x->type.dtype), index);
    return x;
}

nt_ir_value *nt_lower_item(nt_lower *l, int64_t item)
{
    return nt_lower_int64s(l, &item, 1);
}

nt_ir_value *nt_emit_part(nt_lower *l, nt_ir_value *x, int64_t axis, nt_ir_value *start, nt_ir_value *end)
{
    nt_ir_value *stop = end ? end : nt_lower_item(l, INT64_MAX);
    return nt_emit(l, (nt_emit_spec){ .op = "Slice", NT_INPUTS(x, start, stop, nt_lower_item(l, axis)) });
}

nt_ir_value *nt_emit_per_channel(nt_lower *l, nt_ir_value *vector, nt_ir_value *image)
{
    nt_axis_span spans[NT_MAX_RANK] = { nt_span_axis(image, 1) };
    size_t rank = 1;
    for (int axis = 2; axis < image->type.rank; axis++)
        spans[rank++] = (nt_axis_span){ image, axis, axis };
    return nt_emit_reshape_to(l, vector, spans, rank);
}
