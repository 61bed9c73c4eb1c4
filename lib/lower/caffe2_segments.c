#include "lower/caffe2_segments.h"

nt_ir_value *nt_lower_typed_input(nt_lower *l, size_t index, int rank, nt_dtypes dtypes)
{
    nt_ir_value *input = nt_lower_input(l, index);
    if (rank != NT_UNKNOWN && input->type.rank != rank)
        nt_lower_fail(l, NT_ERR_SHAPE, "input %zu has rank %d, but must have rank %d", index,
                      input->type.rank, rank);
    if (!nt_dtype_in(input->type.dtype, dtypes))
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "type %s is not supported for input %zu",
                      nt_dtype_name(input->type.dtype), index);
    return input;
}

nt_ir_value *nt_emit_rows(nt_lower *l, nt_ir_value *x)
{
    if (x->type.rank < 1)
        nt_lower_fail(l, NT_ERR_SHAPE, "an input that must have rows is a scalar");
    return nt_emit_size(l, nt_span_axis(x, 0));
}

nt_ir_value *nt_emit_row_numbers(nt_lower *l, nt_ir_value *x)
{
    nt_ir_value *start = nt_lower_scalar(l, NT_INT64, 0);
    nt_ir_value *limit = nt_emit_on_axis(l, "Squeeze", nt_emit_rows(l, x), 0);
    nt_ir_value *step = nt_lower_scalar(l, NT_INT64, 1);
    return nt_emit(l, (nt_emit_spec){ .op = "Range", NT_INPUTS(start, limit, step) });
}

nt_ir_value *nt_emit_pick(nt_lower *l, nt_ir_value *rows, nt_ir_value *indices)
{
    return nt_emit_binary(l, "Gather", rows, indices);
}

nt_ir_value *nt_emit_checked_indices(nt_lower *l, nt_ir_value *indices, nt_ir_value *size)
{
    nt_attr label = nt_attr_string("label", "index");
    return nt_emit(l, (nt_emit_spec){ .op = "CheckRange", NT_INPUTS(indices, size), NT_ATTRS(label) });
}

nt_ir_value *nt_emit_segment_ids(nt_lower *l, nt_ir_value *lengths, nt_ir_value *rows)
{
    return nt_emit_binary(l, "SegmentIds", lengths, nt_emit_rows(l, rows));
}

nt_ir_value *nt_emit_filled(nt_lower *l, nt_ir_value *shape, nt_dtype dtype, double number)
{
    return nt_emit_binary(l, "Expand", nt_lower_scalar(l, dtype, number), shape);
}

nt_ir_value *nt_emit_sums_by_index(nt_lower *l, nt_ir_value *values, nt_ir_value *indices, nt_ir_value *count)
{
    nt_ir_value *sizes[NT_MAX_RANK] = { count };
    size_t rank = 1;
    for (int axis = 1; axis < values->type.rank; axis++)
        sizes[rank++] = nt_emit_size(l, nt_span_axis(values, axis));
    nt_ir_value *zeros = nt_emit_filled(l, nt_emit_concat(l, sizes, rank, 0), values->type.dtype, 0);
    nt_ir_value *places = nt_emit_on_axis(l, "Unsqueeze", nt_emit_cast(l, indices, NT_INT64), 1);
    return nt_emit(l, (nt_emit_spec){ .op = "ScatterND",
                                      NT_INPUTS(zeros, places, values),
                                      NT_ATTRS(nt_attr_string("reduction", "add")) });
}
