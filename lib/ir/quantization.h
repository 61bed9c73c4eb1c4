/* Scales and zero points, as tensors, hints and types hold them. */
#ifndef NT_IR_QUANTIZATION_H
#define NT_IR_QUANTIZATION_H

#include <nettransform/types.h>

#include "base/arena.h"

/* Takes a caller's struct, and checks it against a type and shape, in which a size may be NT_UNKNOWN. */
nt_status nt_quantization_read(const nt_quantization *given, nt_dtype dtype, int rank, const int64_t *dims,
                               nt_quantization *checked);

/* Either may be NULL. */
bool nt_quantization_equal(const nt_quantization *a, const nt_quantization *b);

/* A deep copy. NULL stays NULL. */
nt_status nt_quantization_copy(nt_arena *arena, const nt_quantization *from, const nt_quantization **copy);

#endif
