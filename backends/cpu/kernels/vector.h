/* Vectors of LANES floats. Arithmetic is the compiler's own; intrinsics serve only for the few operations
 * that C has no operator for. */
#ifndef NT_CPU_VECTOR_H
#define NT_CPU_VECTOR_H

#include <stdint.h>
#include <string.h>

#include "backends/cpu/kernels/variant.h"

#if NT_CPU_LANES == 16 && defined(__AVX512F__)
#define VECTOR_AVX512
#define X86(operation) _mm512_##operation##_ps
#elif NT_CPU_LANES == 8 && defined(__AVX2__)
#define VECTOR_AVX2
#define X86(operation) _mm256_##operation##_ps
#elif NT_CPU_LANES == 4 && defined(__SSE2__)
#define X86(operation) _mm_##operation##_ps
#elif NT_CPU_LANES == 4 && defined(__aarch64__)
#define VECTOR_NEON
#include <arm_neon.h>
#endif

#ifdef X86
#include <immintrin.h>
#endif

/* Kernels are specialised by inlining them with constant arguments, and keep arrays in registers by unrolling
 * every loop over them. With a sanitizer's checks in every copy that takes minutes to compile, and the plain
 * loops make the same accesses. */
#ifdef NT_CPU_SANITIZED
#define INLINE static inline
#define UNROLL
#elif defined(__clang__)
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")
#endif
#define NOINLINE static __attribute__((noinline))

typedef float vec __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t vec_mask __attribute__((vector_size(sizeof(vec))));
typedef uint32_t vec_bits __attribute__((vector_size(sizeof(vec))));
typedef float vec_unaligned __attribute__((vector_size(sizeof(vec)), aligned(sizeof(float)), may_alias));

INLINE vec vec_splat(float x)
{
    return x - (vec){ 0 };
}

INLINE vec vec_load(const float *from)
{
    return *(const vec_unaligned *)from;
}

INLINE void vec_store(float *to, vec x)
{
    *(vec_unaligned *)to = x;
}

INLINE vec_mask vec_first_lanes(size_t count)
{
    vec_mask index = { 0 };
    UNROLL
    for (int i = 0; i < LANES; i++)
        index[i] = i;
    return index < (int32_t)count;
}

/* The first `count` lanes; the others are 0. */
INLINE vec vec_load_first(const float *from, size_t count)
{
    if (count == LANES)
        return vec_load(from);
#if defined(VECTOR_AVX512)
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
#elif defined(VECTOR_AVX2)
    return _mm256_maskload_ps(from, (__m256i)vec_first_lanes(count));
#else
    vec x = { 0 };
    for (size_t i = 0; i < count; i++)
        x[i] = from[i];
    return x;
#endif
}

INLINE void vec_store_first(float *to, vec x, size_t count)
{
    if (count == LANES) {
        vec_store(to, x);
        return;
    }
#if defined(VECTOR_AVX512)
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), x);
#elif defined(VECTOR_AVX2)
    _mm256_maskstore_ps(to, (__m256i)vec_first_lanes(count), x);
#else
    for (size_t i = 0; i < count; i++)
        to[i] = x[i];
#endif
}

INLINE vec vec_select(vec_mask condition, vec if_true, vec if_false)
{
    return (vec)((condition & (vec_mask)if_true) | (~condition & (vec_mask)if_false));
}

/* These two keep a NaN in `x`. */
INLINE vec vec_at_least(vec x, vec low)
{
#if defined(X86)
    return X86(max)(low, x);
#elif defined(VECTOR_NEON)
    return vmaxq_f32(low, x);
#else
    return vec_select(x < low, low, x);
#endif
}

INLINE vec vec_at_most(vec x, vec high)
{
#if defined(X86)
    return X86(min)(high, x);
#elif defined(VECTOR_NEON)
    return vminq_f32(high, x);
#else
    return vec_select(x > high, high, x);
#endif
}

/* These two give a NaN if either is one. */
INLINE vec vec_max(vec a, vec b)
{
    vec_mask is_nan = b != b; // NOLINT(misc-redundant-expression)
    return (vec)((vec_mask)vec_at_least(a, b) | is_nan);
}

INLINE vec vec_min(vec a, vec b)
{
    vec_mask is_nan = b != b; // NOLINT(misc-redundant-expression)
    return (vec)((vec_mask)vec_at_most(a, b) | is_nan);
}

INLINE vec vec_clamp(vec x, nt_cpu_clamp clamp)
{
    return vec_at_most(vec_at_least(x, vec_splat(clamp.low)), vec_splat(clamp.high));
}

INLINE vec vec_sqrt(vec x)
{
#if defined(X86)
    return X86(sqrt)(x);
#elif defined(VECTOR_NEON)
    return vsqrtq_f32(x);
#else
    for (int i = 0; i < LANES; i++)
        x[i] = sqrtf(x[i]);
    return x;
#endif
}

INLINE float vec_sum_lanes(vec x)
{
    UNROLL
    for (int step = 1; step < LANES; step *= 2) {
        UNROLL
        for (int i = 0; i < LANES; i += 2 * step)
            x[i] += x[i + step];
    }
    return x[0];
}

/* Stores `lanes` results that are `offset` elements into `out`, starting at channel `channel`. The activation
 * is left to `activate_stored`, once a stretch has been stored. */
INLINE void vec_finish(vec x, const nt_cpu_epilogue *epilogue, size_t channel, float *out, size_t offset,
                       size_t lanes)
{
    if (epilogue->bias)
        x += vec_load_first(epilogue->bias + channel, lanes);
    if (epilogue->residual)
        x += vec_load_first(epilogue->residual + offset, lanes);
    vec_store_first(out + offset, vec_clamp(x, epilogue->clamp), lanes);
}

INLINE void activate_stored(const nt_cpu_epilogue *epilogue, float *out, size_t rows, size_t width,
                            size_t pitch)
{
    if (epilogue->activation.kind != NT_CPU_NO_ACTIVATION)
        VARIANT(activate)(&epilogue->activation, out, rows, width, pitch);
}

#endif
