/* Deciding where each operand lives. */
#ifndef NT_CPU_MEMORY_H
#define NT_CPU_MEMORY_H

#include "backends/cpu/program.h"

/* Needs the steps' plans. Sets the plan's places and scratch size, and each step's work offset. */
nt_status nt_cpu_plan_memory(const nt_cpu_program *program, const nt_graph *sized, nt_cpu_plan *plan);

#endif
