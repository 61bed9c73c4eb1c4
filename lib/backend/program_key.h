/* The key of a saved program: a hash of all that it depends on, and of nothing about this machine. */
#ifndef NT_BACKEND_PROGRAM_KEY_H
#define NT_BACKEND_PROGRAM_KEY_H

#include "backend/host.h"
#include "base/sha256.h"

/* Of the backend's target and options, as they are now. */
nt_status nt_backend_digest(const nt_env *env, const nt_backend *backend, nt_digest *digest);

/* Reads every constant, one at a time. */
nt_status nt_program_key(const nt_digest *backend, const nt_graph *graph, nt_digest *key);

#endif
