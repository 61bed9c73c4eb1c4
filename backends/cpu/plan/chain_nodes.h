/* The operators that a chain takes, and the code for each. */
#ifndef NT_CPU_CHAIN_NODES_H
#define NT_CPU_CHAIN_NODES_H

#include "backends/cpu/plan/chain_code.h"

bool nt_cpu_can_chain(const nt_node *node);

/* Writes the node's code, and defines its result. */
nt_status nt_cpu_code_node(nt_cpu_coder *coder, const nt_cpu_compiler *compiler, const nt_node *node);

#endif
