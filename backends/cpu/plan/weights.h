/* Float weights that a file holds either as they are, or as constant levels behind a DequantizeLinear. */
#ifndef NT_CPU_WEIGHTS_H
#define NT_CPU_WEIGHTS_H

#include "backends/cpu/plan/compiler.h"

/* True of either kind, if it has elements. */
bool nt_cpu_is_any_weight(const nt_value *value);

typedef struct nt_cpu_open_weight {
    const nt_value *value;
    const float *data;
    float *dequantized; /* NULL for a plain constant */
} nt_cpu_open_weight;

/* The data is valid until it is closed. */
nt_status nt_cpu_weight_open(const nt_cpu_compiler *compiler, const nt_value *value,
                             nt_cpu_open_weight *weight);
void nt_cpu_weight_close(const nt_cpu_compiler *compiler, const nt_cpu_open_weight *weight);

/* Says that one reader of `value`, which may be NULL, has all that it needs of it. */
void nt_cpu_weight_absorbed(nt_cpu_compiler *compiler, const nt_value *value);

#endif
