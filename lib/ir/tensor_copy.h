/* Copying tensors and their slices. Each resizes `to`, which must not overlap the source. */
#ifndef NT_IR_TENSOR_COPY_H
#define NT_IR_TENSOR_COPY_H

#include "ir/tensor.h"

/* Its type, shape, quantization and data. */
nt_status nt_tensor_assign(nt_tensor *to, const nt_view *from);

/* The slice at `index` of an axis, which it then lacks. */
nt_status nt_tensor_take_slice(nt_tensor *to, const nt_view *from, int axis, int64_t index);

/* `count` slices from `first` on. */
nt_status nt_tensor_take_range(nt_tensor *to, const nt_view *from, int axis, int64_t first, int64_t count);

/* Adds a slice to the `count` that `stack` has along its first axis, in amortised linear time. */
nt_status nt_tensor_stack(nt_tensor *stack, int64_t count, const nt_view *slice);

/* The same tensor with its first axis moved to `axis`, and perhaps reversed. */
nt_status nt_tensor_move_first_axis(nt_tensor *to, const nt_view *from, int axis, bool is_reversed);

/* This alone doesn't resize. Elements of a type under 8 bits must start on a byte. */
nt_status nt_tensor_copy_elements(nt_tensor *to, size_t first, const nt_view *from, size_t from_first,
                                  size_t count);

#endif
