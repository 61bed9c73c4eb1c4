/* What the lowerings of Caffe2 ops share. */
#ifndef NT_LOWER_CAFFE2_H
#define NT_LOWER_CAFFE2_H

#include "lower/formula.h"
#include "lower/tables.h"

/* Whether the argument `order` is NHWC rather than NCHW. */
bool nt_caffe2_is_channels_last(nt_lower *l);

/* The axis of `x` that `order` says are its channels. */
nt_axis_span nt_caffe2_channels(nt_lower *l, nt_ir_value *x);

/* The argument `group`, which must divide the channels. Those are then a constant, unless it fails. */
int64_t nt_caffe2_groups(nt_lower *l, nt_axis_span channels, int64_t fallback);

/* An input with its channels first, and an output from such a value, whatever `order` is. */
nt_ir_value *nt_caffe2_image_input(nt_lower *l, size_t index);
void nt_caffe2_image_output(nt_lower *l, size_t index, nt_ir_value *y);

/* The type that an argument gives, by Caffe2's number or name for it. */
nt_dtype nt_lower_caffe2_dtype(nt_lower *l, const char *name, nt_dtype fallback);

/* Fails unless an FC's bias is a vector of that size. Core operators would broadcast another shape. */
void nt_caffe2_check_bias(nt_lower *l, const nt_ir_value *bias, nt_dim n_outputs);

/* Refuses the op unless `is_test` is set. */
void nt_caffe2_require_inference(nt_lower *l);

nt_ir_value *nt_caffe2_only_input(nt_lower *l);

/* If the op has that input, puts its `count` float32 elements in `numbers`. It needs the input's data. */
void nt_caffe2_read_floats(nt_lower *l, size_t index, float *numbers, size_t count);

/* The op's inputs, at least one and none omitted. NULL on failure. The caller may change the array. */
nt_ir_value **nt_caffe2_all_inputs(nt_lower *l);

#endif
