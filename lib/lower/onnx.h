/* What the lowerings of ONNX ops share. */
#ifndef NT_LOWER_ONNX_H
#define NT_LOWER_ONNX_H

#include "lower/formula.h"
#include "lower/tables.h"

/* How an op has changed over the opsets. */
typedef struct nt_onnx_forms {
    void (*current)(nt_lower *l); /* NULL if the op is a core operator as it stands */
    int64_t since;                /* the first opset with that form */
    void (*older)(nt_lower *l);
} nt_onnx_forms;

/* The lowering of every ONNX op: it checks the opset, and picks a form from the variant. That is an
 * nt_onnx_forms, or NULL for an op that is a core operator in every opset. */
void nt_onnx_lower(nt_lower *l);

/* Fails if the op lacks the attribute. */
void nt_onnx_require_attr(nt_lower *l, const char *name);

/* The only input, which must be of one of those types. */
nt_ir_value *nt_onnx_only_input(nt_lower *l, nt_dtypes allowed);

/* The type that the attribute `dtype` names, or else that of input 0. It must be a number or bool. */
nt_dtype nt_onnx_result_dtype(nt_lower *l);

/* Checks of an input's type, for a formula whose nodes would take more. Each passes an omitted one. */
void nt_onnx_expect_dtype(nt_lower *l, size_t index, nt_dtypes allowed);
void nt_onnx_expect_same_dtype(nt_lower *l, size_t index, size_t like);

/* Gives the node the attributes that nothing has read, for the core operator to judge. */
void nt_onnx_take_unread_attrs(nt_lower *l, nt_emit_spec *spec);

/* Lowers the op to the core operator of its name, with these operands and the attributes not yet read. */
void nt_onnx_forward(nt_lower *l, nt_ir_value *const *inputs, size_t count);

/* The same with the op's own operands. */
void nt_onnx_forward_as_is(nt_lower *l);

/* And with the operand at `index`, if it is a constant list of axes of `rank`, made non-negative. */
void nt_onnx_forward_with_axes(nt_lower *l, size_t index, int rank);

#endif
