/* What the operators on linearly quantized numbers share. */
#ifndef NT_OPS_QUANTIZE_H
#define NT_OPS_QUANTIZE_H

#include "ops/kernel.h"
#include "ops/rule.h"

enum {
    NT_BYTE_LEVELS = NT_ONLY(NT_INT8) | NT_ONLY(NT_UINT8),
    NT_SCALES = NT_ONLY(NT_FLOAT32) | NT_ONLY(NT_FLOAT16) | NT_ONLY(NT_BFLOAT16)
};

/* Whether the type has one element, whatever its rank. */
bool nt_type_is_single(const nt_type *type);

/* Fails unless input `zero_point` is omitted, or has the element type of input `data`. */
nt_status nt_expect_zero_point_of(const nt_ir_node *node, size_t zero_point, size_t data);

/* An element of an integer tensor, packed or not. 0 if there is no tensor. */
int64_t nt_level_load(const nt_view *view, size_t index);

/* Rounds `steps` to nearest even, adds the zero point and saturates. NaN gives the lowest level. */
void nt_level_store(const nt_view *view, size_t index, double steps, int64_t zero_point);

#endif
