/* --compile and --compile-for: filling the program cache, with no run. */
#ifndef NT_TOOLS_COMPILE_FLAGS_H
#define NT_TOOLS_COMPILE_FLAGS_H

#include "job.h"

enum {
    CACHE_DIR_SIZE = 4096
};

/* Checks the flags before the net is loaded, and sets the cache's mode. `folder` is left empty unless there
 * is to be a compile. */
outcome compile_flags_check(const job *j, char folder[CACHE_DIR_SIZE]);

/* After the transform. */
outcome compile_flags_apply(job *j);

#endif
