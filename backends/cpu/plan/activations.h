/* Recognising the activations that a layer can apply, whole or in the forms that exporters write. */
#ifndef NT_CPU_ACTIVATIONS_H
#define NT_CPU_ACTIVATIONS_H

#include "backends/cpu/plan/fusion.h"

/* Takes the nodes of an activation, if nothing else reads the tail's result. */
nt_status nt_cpu_fuse_activation(nt_cpu_compiler *compiler, nt_cpu_tail *tail);

#endif
