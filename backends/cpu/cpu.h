/* The built-in CPU backend. It needs no state, so it is registered with NULL. */
#ifndef NT_CPU_H
#define NT_CPU_H

#include <nettransform/backend.h>

extern const nt_backend_vtable nt_cpu_backend;

#endif
