/* What a backend says of its speed and memory, so that it is given only what pays and fits. See docs/cost.md.
 */
#ifndef NETTRANSFORM_COSTS_H
#define NETTRANSFORM_COSTS_H

#include "context.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Sustained figures, not peaks. 0 leaves one unstated, and it then never counts against the backend. */
typedef struct nt_costs {
    size_t struct_size;
    double flops_per_second;        /* a multiply-add is 2 */
    double memory_bytes_per_second; /* that an op reads and writes */
    double partition_seconds;       /* to launch a partition */
    double op_seconds;              /* to launch each op in it */
    double transfer_seconds;        /* for each value that goes in or out, whatever its size */
    double transfer_bytes_per_second;
    uint64_t memory_bytes; /* for one net's weights and the activations of one run */
} nt_costs;

/* Asks a backend. Set costs->struct_size first; the rest is all 0 for one that states nothing. An unknown
 * name is NT_ERR_NOT_FOUND. Any thread may call it. */
NT_API nt_status nt_backend_costs(nt_context *ctx, const char *name, nt_costs *costs);

#ifdef __cplusplus
}
#endif

#endif
