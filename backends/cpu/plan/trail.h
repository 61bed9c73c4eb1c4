/* Reading a batch of matrices through the nodes that only rearrange it, so that they need not run. */
#ifndef NT_CPU_TRAIL_H
#define NT_CPU_TRAIL_H

#include "backends/cpu/plan/compiler.h"

enum {
    NT_CPU_LONGEST_TRAIL = 12
};

/* From the value that a node reads back to its source. Each value is made from the next, and in the source
 * every matrix has evenly spaced rows and columns, whatever the sizes. */
typedef struct nt_cpu_trail {
    const nt_value *values[NT_CPU_LONGEST_TRAIL];
    size_t length; /* 0 for an omitted value */
    unsigned axes; /* bit i is set if the rows or the columns run along axis i of the source */
} nt_cpu_trail;

nt_cpu_trail nt_cpu_trail_of(const nt_value *value);

/* NULL for an omitted value. */
const nt_value *nt_cpu_trail_source(const nt_cpu_trail *trail);

/* The node that makes the source, if it is pending and the trail has room to go through it. */
const nt_node *nt_cpu_trail_next(const nt_cpu_compiler *compiler, const nt_cpu_trail *trail);

/* Goes back through as many transposes, views, Splits and Expands as it can. */
void nt_cpu_trail_extend(const nt_cpu_compiler *compiler, nt_cpu_trail *trail);

/* Moves a read from the start of the trail to its source, and claims the nodes that are left unread. */
void nt_cpu_trail_bypass(nt_cpu_compiler *compiler, const nt_cpu_trail *trail);

/* Where the source keeps the element that is at `position` in the first value. */
size_t nt_cpu_trail_locate(const nt_graph *sized, const nt_cpu_trail *trail, size_t position);

#endif
