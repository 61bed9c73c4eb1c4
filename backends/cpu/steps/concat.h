/* For steps that can read an image in pieces, and so need no Concat of its channels. */
#ifndef NT_CPU_CONCAT_H
#define NT_CPU_CONCAT_H

#include "backends/cpu/plan/compiler.h"

/* The step that makes `value` by joining the channels of images, or NULL. */
nt_cpu_step *nt_cpu_joining_step(const nt_cpu_compiler *compiler, const nt_value *value);

/* Replaces each input of `step` from `first` on that is made so with its pieces, and those with theirs. The
 * step absorbs each Concat that is left without a reader. */
nt_status nt_cpu_read_pieces(nt_cpu_compiler *compiler, nt_cpu_step *step, size_t first);

#endif
