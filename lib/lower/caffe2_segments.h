/* Formulas on lists of indices and of lengths, for Caffe2's sparse features. */
#ifndef NT_LOWER_CAFFE2_SEGMENTS_H
#define NT_LOWER_CAFFE2_SEGMENTS_H

#include "lower/caffe2.h"

/* An input that must have that rank, unless it is NT_UNKNOWN, and one of those types. */
nt_ir_value *nt_lower_typed_input(nt_lower *l, size_t index, int rank, nt_dtypes dtypes);

/* The size of the first axis, as an int64 list. */
nt_ir_value *nt_emit_rows(nt_lower *l, nt_ir_value *x);

/* 0, 1 and so on as int64, one for each row of `x`. */
nt_ir_value *nt_emit_row_numbers(nt_lower *l, nt_ir_value *x);

/* Gather on the first axis. */
nt_ir_value *nt_emit_pick(nt_lower *l, nt_ir_value *rows, nt_ir_value *indices);

/* `indices`, once they are found to be from 0 to below `size`. */
nt_ir_value *nt_emit_checked_indices(nt_lower *l, nt_ir_value *indices, nt_ir_value *size);

/* The segment of each row of `rows`, whose number the lengths must add up to. */
nt_ir_value *nt_emit_segment_ids(nt_lower *l, nt_ir_value *lengths, nt_ir_value *rows);

/* A tensor of one number. */
nt_ir_value *nt_emit_filled(nt_lower *l, nt_ir_value *shape, nt_dtype dtype, double number);

/* `count` rows of zeros, to which each row of `values` is added at its index. */
nt_ir_value *nt_emit_sums_by_index(nt_lower *l, nt_ir_value *values, nt_ir_value *indices,
                                   nt_ir_value *count);

#endif
