/* A user's shape rule and kernel, as an operator. */
#ifndef NT_OPS_CUSTOM_H
#define NT_OPS_CUSTOM_H

#include <nettransform/custom_op.h>

#include "ops/op.h"

typedef struct nt_registered_op {
    struct nt_registered_op *next;
    nt_custom_op op; /* at today's size, with our copies of its names */
    void *state;
    const char *name; /* "DOMAIN::TYPE" */
} nt_registered_op;

/* The descriptor for a net that imports its domain at `opset`. NULL if out of memory. */
const nt_op *nt_custom_descriptor(nt_arena *arena, const nt_registered_op *registered, int64_t opset);

#endif
