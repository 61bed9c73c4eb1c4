/* Warnings about what is allowed, but is more often a slip. */
#ifndef NT_TOOLS_WARNINGS_H
#define NT_TOOLS_WARNINGS_H

#include "job.h"

/* After loading. */
void warn_of_init_net_as_model(const job *j);

/* After the transform: each entry of --block and --block-op that names no op. */
void warn_of_unmatched_blocks(const job *j);

#endif
