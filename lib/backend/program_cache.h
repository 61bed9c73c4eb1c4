/* Getting a backend's program: from the cache folder if it is there, and otherwise by compiling and saving
 * it. */
#ifndef NT_BACKEND_PROGRAM_CACHE_H
#define NT_BACKEND_PROGRAM_CACHE_H

#include "backend/host.h"

/* On success, and only then, the caller must hand *program to the backend's `release`. `host` is the graph's,
 * and is begun here. */
nt_status nt_load_or_compile(const nt_env *env, const nt_backend *backend, nt_host_state *host,
                             const nt_graph *graph, void **program);

#endif
