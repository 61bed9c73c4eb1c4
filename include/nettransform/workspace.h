/* The workspace: named tensors. One that a net reads, and that no shape hint names, is a weight of that net.
 * Any thread may call these at any time. */
#ifndef NETTRANSFORM_WORKSPACE_H
#define NETTRANSFORM_WORKSPACE_H

#include "tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct nt_workspace nt_workspace;

NT_API nt_status nt_workspace_create(nt_context *ctx, nt_workspace **ws);
NT_API void nt_workspace_release(nt_workspace *ws);

/* Adds or replaces a tensor, without copying it: the workspace takes a reference of its own. Its data must
 * not change from now on. Predictors that already exist keep the tensor that they were created with. */
NT_API nt_status nt_workspace_set(nt_workspace *ws, const char *name, nt_tensor *tensor);

/* Gives a reference that the caller releases, or NT_ERR_NOT_FOUND. */
NT_API nt_status nt_workspace_get(nt_workspace *ws, const char *name, nt_tensor **tensor);

NT_API bool nt_workspace_has(nt_workspace *ws, const char *name);

/* Gives up the workspace's reference, or gives NT_ERR_NOT_FOUND. */
NT_API nt_status nt_workspace_remove(nt_workspace *ws, const char *name);

/* Calls `visit` for each tensor, oldest first, without reading any data: the view's `data` is NULL.
 * `visit` must not call into the workspace. */
NT_API void nt_workspace_each(nt_workspace *ws,
                              void (*visit)(void *user, const char *name, const nt_view *view), void *user);

#ifdef __cplusplus
}
#endif

#endif
