/* Choosing the kernels for this processor. */
#ifndef NT_CPU_ISA_H
#define NT_CPU_ISA_H

#include <nettransform/backend.h>

#include "backends/cpu/kernels/int8/int8.h"

/* Those that the option "cpu.isa" names, or else the best that can run here. */
nt_status nt_cpu_choose_kernels(nt_host *host, const nt_cpu_kernels **kernels);

/* Likewise, once that call has accepted the option. */
const nt_cpu_int8_kernels *nt_cpu_choose_int8_kernels(nt_host *host);

#endif
