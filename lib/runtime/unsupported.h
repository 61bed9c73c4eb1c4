/* Finding every op that the library can't run, not only the first. */
#ifndef NT_RUNTIME_UNSUPPORTED_H
#define NT_RUNTIME_UNSUPPORTED_H

#include "eval/lowered.h"

/* Fails, and names them all, if a run needs several types of op that nothing runs. A schedule names a single
 * one itself. */
nt_status nt_name_unsupported_types(const nt_lowered *lowered);

#endif
