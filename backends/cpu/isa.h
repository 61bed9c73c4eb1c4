/* Choosing the kernels for this processor. */
#ifndef NT_CPU_ISA_H
#define NT_CPU_ISA_H

#include <nettransform/backend.h>

#include "backends/cpu/kernels/kernels.h"

/* Those that the option "cpu.isa" names, or else the best that can run here. */
nt_status nt_cpu_choose_kernels(nt_host *host, const nt_cpu_kernels **kernels);

#endif
