/* Computing constants with the reference kernels. */
#ifndef NT_EVAL_FOLD_H
#define NT_EVAL_FOLD_H

#include "ir/core_graph.h"

/* An nt_ir_graph's `fold`. */
nt_status nt_eval_fold(nt_ir_value *value);

#endif
