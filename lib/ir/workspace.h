/* What the library needs of a workspace beyond the public calls. */
#ifndef NT_IR_WORKSPACE_H
#define NT_IR_WORKSPACE_H

#include <nettransform/workspace.h>

#include "ir/tensor.h"

typedef struct nt_named_tensor {
    const char *name;
    nt_tensor *tensor;
} nt_named_tensor;

nt_context *nt_workspace_context(const nt_workspace *ws);

/* A new reference to the tensor as it is stored, perhaps misaligned; NULL if absent. */
nt_tensor *nt_workspace_find(nt_workspace *ws, const char *name);

/* Adds all or none. A name that is taken is an error, unless its tensor is equal, and then that one stays. */
nt_status nt_workspace_add_all(nt_workspace *ws, const nt_named_tensor *tensors, size_t count);

#endif
