/* Caffe2's dim types, as tags on symbols. A symbol has a type if its name is that type's tag, or starts with
 * the tag and a dot. Only the batch is shared: each other axis has a symbol of its own, as a bound is no
 * equality. */
#ifndef NT_IR_DIM_TYPE_H
#define NT_IR_DIM_TYPE_H

#include <nettransform/transform.h>

#include "base/arena.h"

/* The symbol that the option max_batch_size bounds. */
#define NT_BATCH_SYMBOL "batch"

/* NT_DIM_UNKNOWN if it has no tag. `symbol` may be NULL, or an expression. */
nt_dim_type nt_dim_type_of(const char *symbol);

/* The symbol for an axis of a tensor, of a type from NT_DIM_BATCH on. NULL if out of memory. */
const char *nt_dim_type_symbol(nt_arena *arena, nt_dim_type type, const char *tensor, int axis);

static inline bool nt_dim_type_follows_batch(nt_dim_type type)
{
    return type >= NT_DIM_BATCH && type <= NT_DIM_BATCH_OF_FEATURE_MAX_DEFAULT;
}

static inline bool nt_dim_type_follows_seq(nt_dim_type type)
{
    return type == NT_DIM_BATCH_OF_FEATURE_MAX_DEFAULT || type == NT_DIM_FEATURE_MAX_DEFAULT;
}

#endif
