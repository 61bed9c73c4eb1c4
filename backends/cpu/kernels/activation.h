/* The activations that a layer can apply to its results while they are still in the first-level cache. */
#ifndef NT_CPU_ACTIVATION_H
#define NT_CPU_ACTIVATION_H

#include <stddef.h>

typedef enum nt_cpu_activation_kind {
    NT_CPU_NO_ACTIVATION,
    NT_CPU_ACTIVATE_LEAKY_RELU,   /* x < 0 ? alpha * x : x */
    NT_CPU_ACTIVATE_HARD_SIGMOID, /* alpha * x + beta, clamped to [0, 1] */
    NT_CPU_ACTIVATE_HARD_SWISH,   /* x times that */
    NT_CPU_ACTIVATE_SIGMOID,
    NT_CPU_ACTIVATE_SILU, /* x times that */
    NT_CPU_ACTIVATE_TANH,
    NT_CPU_ACTIVATE_GELU,
    NT_CPU_ACTIVATE_TANH_GELU,
    NT_CPU_ACTIVATION_KINDS
} nt_cpu_activation_kind;

typedef struct nt_cpu_activation {
    nt_cpu_activation_kind kind;
    float alpha;
    float beta;
} nt_cpu_activation;

/* In place, on `rows` stretches of `width` that are `pitch` apart. */
typedef void nt_cpu_activate_kernel(const nt_cpu_activation *activation, float *data, size_t rows,
                                    size_t width, size_t pitch);

#endif
