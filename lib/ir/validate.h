/* The validator: what holds of every net that the passes work on. */
#ifndef NT_IR_VALIDATE_H
#define NT_IR_VALIDATE_H

#include "ir/model.h"

/* Checks that each name is written at most once and before it is read; that any other is an input, is hinted
 * or is in `ws`; and that each Onnxifi op's inputs and outputs agree with its body. */
nt_status nt_model_validate(nt_workspace *ws, const nt_model *model);

#endif
