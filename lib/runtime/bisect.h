/* Finding out, by compiling parts of it, why a partition doesn't compile. */
#ifndef NT_RUNTIME_BISECT_H
#define NT_RUNTIME_BISECT_H

#include "runtime/fallback.h"

/* For a segment that has just failed with `status`. It tells `fallback` what has to change. */
nt_status nt_bisect(nt_fallback *fallback, const nt_segment *segment, nt_status status);

#endif
