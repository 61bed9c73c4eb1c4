/* What the lowerings of ONNX Runtime's own ops share. Most of them are in the domain com.microsoft. */
#ifndef NT_LOWER_MICROSOFT_H
#define NT_LOWER_MICROSOFT_H

#include "lower/onnx.h"

typedef struct nt_microsoft_form {
    void (*lower)(nt_lower *l);
    size_t least_inputs;
    size_t most_inputs;
    const char *core_op; /* lets one function serve several types */
} nt_microsoft_form;

/* The lowering of each such op: it checks the opset and the number of inputs. The variant is its form. */
void nt_microsoft_lower(nt_lower *l);

static inline const char *nt_microsoft_core_op(const nt_lower *l)
{
    return ((const nt_microsoft_form *)l->variant)->core_op;
}

/* A core operator with the attributes of the op that are not yet read. */
nt_ir_value *nt_emit_with_unread_attrs(nt_lower *l, nt_emit_spec spec);

/* `x` plus the input at `index`, unless that is omitted. */
nt_ir_value *nt_emit_plus_optional(nt_lower *l, nt_ir_value *x, size_t index);

/* The product of two quantized matrices as real numbers, of the type of their scales. A zero point may be
 * NULL. */
typedef struct nt_quantized_factor {
    nt_ir_value *levels;
    nt_ir_value *scale;
    nt_ir_value *zero_point;
} nt_quantized_factor;

nt_ir_value *nt_emit_real_product(nt_lower *l, nt_quantized_factor a, nt_quantized_factor b);

/* Swaps the last two axes of a value that has them. */
nt_ir_value *nt_emit_matrix_transpose(nt_lower *l, nt_ir_value *x);

/* Fails unless the input at `index` is omitted or has that rank. Returns whether all is still well. */
bool nt_lower_expect_rank_of(nt_lower *l, size_t index, int rank);

#endif
