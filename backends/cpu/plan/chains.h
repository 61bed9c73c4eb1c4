/* Chains are made last, of the elementwise nodes that no other step has taken. */
#ifndef NT_CPU_CHAINS_H
#define NT_CPU_CHAINS_H

#include "backends/cpu/plan/chain_nodes.h"

/* Makes a step of `last`, and of the pending nodes ahead of it whose results it alone needs. */
nt_status nt_cpu_select_chain(nt_cpu_compiler *compiler, const nt_node *last);

#endif
