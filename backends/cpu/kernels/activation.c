/* A pass of its own, since a copy of each activation in each of the layers' kernels would be large. */
#include "backends/cpu/kernels/vector_math.h"

INLINE vec hard_sigmoid(vec x, nt_cpu_activation a)
{
    return vec_clamp(a.alpha * x + a.beta, (nt_cpu_clamp){ 0, 1 });
}

INLINE vec activate_vector(nt_cpu_activation a, vec x)
{
    switch (a.kind) {
    case NT_CPU_ACTIVATE_LEAKY_RELU:
        return vec_select(x < 0.0F, a.alpha * x, x);
    case NT_CPU_ACTIVATE_HARD_SIGMOID:
        return hard_sigmoid(x, a);
    case NT_CPU_ACTIVATE_HARD_SWISH:
        return x * hard_sigmoid(x, a);
    case NT_CPU_ACTIVATE_SIGMOID:
        return vec_sigmoid(x);
    case NT_CPU_ACTIVATE_SILU:
        return vec_silu(x);
    case NT_CPU_ACTIVATE_TANH:
        return vec_tanh(x);
    case NT_CPU_ACTIVATE_GELU:
        return vec_gelu(x);
    default:
        return vec_tanh_gelu(x);
    }
}

INLINE void activate_rows(nt_cpu_activation a, float *data, size_t rows, size_t width, size_t pitch)
{
    for (size_t r = 0; r < rows; r++) {
        float *row = data + r * pitch;
        size_t i = 0;
        for (; i + LANES <= width; i += LANES)
            vec_store(row + i, activate_vector(a, vec_load(row + i)));
        if (i < width)
            vec_store_first(row + i, activate_vector(a, vec_load_first(row + i, width - i)), width - i);
    }
}

void VARIANT(activate)(const nt_cpu_activation *activation, float *data, size_t rows, size_t width,
                       size_t pitch)
{
    UNROLL
    for (int kind = NT_CPU_NO_ACTIVATION + 1; kind < NT_CPU_ACTIVATION_KINDS; kind++) {
        nt_cpu_activation known = { (nt_cpu_activation_kind)kind, activation->alpha, activation->beta };
        if (activation->kind == known.kind)
            activate_rows(known, data, rows, width, pitch);
    }
}
