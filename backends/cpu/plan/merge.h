/* What a step uses to absorb those that feed it, once every node has a step. */
#ifndef NT_CPU_MERGE_H
#define NT_CPU_MERGE_H

#include "backends/cpu/plan/compiler.h"

/* The step whose first output is `value`, or NULL. */
nt_cpu_step *nt_cpu_producing_step(const nt_cpu_compiler *compiler, const nt_value *value);

/* The step that makes the first input of `step`, if that has no other use; or NULL. */
nt_cpu_step *nt_cpu_feeding_step(const nt_cpu_compiler *compiler, const nt_cpu_step *step);

/* Drops `earlier`, and gives its nodes to `step`, whose operands the caller changes. */
nt_status nt_cpu_absorb_step(nt_cpu_compiler *compiler, nt_cpu_step *step, nt_cpu_step *earlier);

#endif
