/* The built-in CPU backend. docs/cpu-backend.md describes it. */
#ifndef NT_CPU_H
#define NT_CPU_H

#include <nettransform/backend.h>

/* Register it with a NULL state, and the option "cpu.isa" chooses its kernels. Any other state is the
 * nt_cpu_kernels to use. */
extern const nt_backend_vtable nt_cpu_backend;

#endif
