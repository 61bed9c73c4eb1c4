/* Formulas that the lowerings and expansions of layers share, and those expansions. */
#ifndef NT_LOWER_LAYERS_H
#define NT_LOWER_LAYERS_H

#include "base/checked.h"
#include "lower/formula.h"

/* A 16-bit float as float32; anything else as it is. */
nt_ir_value *nt_emit_widened(nt_lower *l, nt_ir_value *x);

/* An input, which must be of a float type. */
nt_ir_value *nt_lower_float_input(nt_lower *l, size_t index);

/* A Slice on one axis, between int64 lists of one item. `end` is NULL for the rest. */
nt_ir_value *nt_emit_part(nt_lower *l, nt_ir_value *x, int64_t axis, nt_ir_value *start, nt_ir_value *end);

/* An int64 list of one item. */
nt_ir_value *nt_lower_item(nt_lower *l, int64_t item);

/* A vector with an element for each channel of `image`, shaped to broadcast along them. */
nt_ir_value *nt_emit_per_channel(nt_lower *l, nt_ir_value *vector, nt_ir_value *image);

/* The first also serves InstanceNormalization. */
void nt_expand_group_normalization(nt_lower *l);
void nt_expand_rms_normalization(nt_lower *l);
void nt_expand_attention(nt_lower *l);
void nt_expand_rotary_embedding(nt_lower *l);

/* ONNX's BatchNormalization with training_mode=1. */
void nt_lower_batch_training(nt_lower *l);

#endif
