/* What the lowerings of Caffe2 ops share. */
#ifndef NT_LOWER_CAFFE2_H
#define NT_LOWER_CAFFE2_H

#include "lower/formula.h"
#include "lower/tables.h"

/* Whether the argument `order` is NHWC rather than NCHW. */
bool nt_caffe2_is_channels_last(nt_lower *l);

/* The type that an argument gives, by Caffe2's number or name for it. */
nt_dtype nt_lower_caffe2_dtype(nt_lower *l, const char *name, nt_dtype fallback);

/* Refuses the op unless `is_test` is set. */
void nt_caffe2_require_inference(nt_lower *l);

/* The op's inputs, at least one and none omitted. NULL on failure. The caller may change the array. */
nt_ir_value **nt_caffe2_all_inputs(nt_lower *l);

#endif
