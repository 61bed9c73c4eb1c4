/* Lessening the bytes that cross the edges of partitions, with no more partitions. */
#ifndef NT_PASSES_TRAFFIC_H
#define NT_PASSES_TRAFFIC_H

#include "passes/components.h"
#include "passes/pass.h"

/* `stage_of`, as the vertices, holds the earliest stages of cut.c. Some ops are moved to later ones. */
nt_status nt_lessen_traffic(nt_rewrite *rw, const nt_scope *scope, const nt_components *components,
                            size_t *stage_of);

#endif
