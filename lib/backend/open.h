/* Starting a backend's device. */
#ifndef NT_BACKEND_OPEN_H
#define NT_BACKEND_OPEN_H

#include "backend/host.h"

/* Calls the backend's `open`, and tries its device memory with one byte. Once that has worked, it does
 * nothing.
 */
nt_status nt_backend_open(const nt_env *env, const nt_backend *backend);

#endif
