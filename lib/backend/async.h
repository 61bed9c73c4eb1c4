/* A call that the backend completes later. */
#ifndef NT_BACKEND_ASYNC_H
#define NT_BACKEND_ASYNC_H

#include "backend/run.h"

/* Starts the call, and returns only once it is complete, even if the run times out or is cancelled. */
nt_status nt_async_run(const nt_backend *backend, void *program, nt_call_state *state);

/* As nt_call_complete. */
void nt_async_complete(nt_call *call, nt_status status);

#endif
