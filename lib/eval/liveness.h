/* Which ops a run needs. */
#ifndef NT_EVAL_LIVENESS_H
#define NT_EVAL_LIVENESS_H

#include "eval/lowered.h"

/* For each op, whether an output depends on it and it isn't folded. NULL if out of memory. */
const bool *nt_find_live_ops(nt_arena *arena, const nt_lowered *lowered);

#endif
