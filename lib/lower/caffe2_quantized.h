/* The scales and zero points of Caffe2's quantized tensors, as operands of core nodes.
 *
 * Every value that holds levels is marked with its quantization, inside a lowering too, and so is every zero
 * point. That is how a backend can be shown them as int8. */
#ifndef NT_LOWER_CAFFE2_QUANTIZED_H
#define NT_LOWER_CAFFE2_QUANTIZED_H

#include "lower/caffe2.h"

/* What the arguments `Y_scale` and `Y_zero_point` say. Where one is absent, `fallback`'s first pair holds, or
 * with no fallback 1 and 0. NULL on failure. */
const nt_quantization *nt_lower_result_quantization(nt_lower *l, const nt_quantization *fallback);

/* Returns `value`. */
nt_ir_value *nt_lower_mark(nt_lower *l, nt_ir_value *value, const nt_quantization *quantization);

/* The same pairs along another axis. NULL on failure. */
const nt_quantization *nt_lower_along(nt_lower *l, const nt_quantization *quantization, int axis);

/* A scalar for one pair, and a vector for several. These take the NULL of a failure. */
nt_ir_value *nt_emit_scales(nt_lower *l, const nt_quantization *quantization);
nt_ir_value *nt_emit_zero_points(nt_lower *l, const nt_quantization *quantization, nt_dtype dtype);

/* The scale of a result, which must be above 0. */
nt_ir_value *nt_emit_divisor(nt_lower *l, const nt_quantization *quantization);

/* From float32, with one pair, and to float32. */
nt_ir_value *nt_emit_quantize(nt_lower *l, nt_ir_value *x, const nt_quantization *quantization,
                              nt_dtype dtype);
nt_ir_value *nt_emit_dequantize(nt_lower *l, nt_ir_value *x, const nt_quantization *quantization);

/* The lowerings that make quantized weights. */
void nt_lower_int8_given_fill(nt_lower *l);
void nt_lower_int8_given_int_fill(nt_lower *l);
void nt_lower_attach_quantization(nt_lower *l);

/* Runs the lowering of another Caffe2 op on this one's arguments, and returns its first output. */
nt_ir_value *nt_lower_as(nt_lower *l, const char *type, nt_ir_value **inputs);

#endif
