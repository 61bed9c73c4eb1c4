/* The custom ops of a context. One that is registered never changes, and lives as long as the context. */
#ifndef NT_EVAL_CUSTOM_OPS_H
#define NT_EVAL_CUSTOM_OPS_H

#include "lower/lower.h"
#include "ops/custom.h"

/* NULL if the op is not registered. */
const nt_registered_op *nt_custom_op_find(nt_context *ctx, nt_format format, const nt_net_op *op);

/* As nt_lower_op, for an op that is registered. */
nt_status nt_lower_custom(nt_lower *l, const nt_registered_op *registered);

#endif
