/* The key of a saved program: a hash of all that it depends on, and of nothing about this machine. */
#ifndef NT_BACKEND_PROGRAM_KEY_H
#define NT_BACKEND_PROGRAM_KEY_H

#include "backend/host.h"
#include "base/sha256.h"

/* Asks the backend for its target, and reads every constant, one at a time. `host` is the graph's. */
nt_status nt_program_key(const nt_backend *backend, nt_host_state *host, const nt_graph *graph,
                         nt_digest *key);

#endif
