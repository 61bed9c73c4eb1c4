/* Vectors of LANES 32-bit words, and the ways between them, bytes and floats. */
#ifndef NT_CPU_WORDS_H
#define NT_CPU_WORDS_H

#include "backends/cpu/kernels/int8/int8.h"
#include "backends/cpu/kernels/vector.h"

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__) || defined(NT_CPU_PAIRS)
#define FACTOR_TYPE NT_CPU_UNSIGNED_BYTES
#define FACTOR_BYTES 1
#elif defined(__ARM_FEATURE_DOTPROD)
#define FACTOR_TYPE NT_CPU_SIGNED_BYTES
#define FACTOR_BYTES 1
#else
#define FACTOR_TYPE NT_CPU_SHORTS
#define FACTOR_BYTES 2
#endif

/* Unsigned, so that their arithmetic wraps. */
typedef vec_bits words;
typedef uint8_t lane_bytes __attribute__((vector_size(LANES)));
typedef uint16_t lane_shorts __attribute__((vector_size(2 * LANES)));

void VARIANT(int8_multiply)(const nt_cpu_int8_product *product);

INLINE words words_splat(int32_t x)
{
    return (uint32_t)x + (words){ 0 };
}

INLINE words words_load(const void *from)
{
    words x;
    memcpy(&x, from, sizeof x);
    return x;
}

INLINE vec words_to_floats(words x)
{
    return __builtin_convertvector((vec_mask)x, vec);
}

INLINE words words_of_bytes(lane_bytes x)
{
#if defined(VECTOR_AVX512)
    return (words)_mm512_cvtepu8_epi32((__m128i)x);
#elif defined(VECTOR_AVX2)
    return (words)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128((long long)x));
#elif defined(X86)
    __m128i zero = _mm_setzero_si128();
    return (words)_mm_unpacklo_epi16(_mm_unpacklo_epi8(_mm_cvtsi32_si128((int)x), zero), zero);
#elif defined(VECTOR_NEON)
    return (words)vmovl_u16(vget_low_u16(vmovl_u8((uint8x8_t)vdup_n_u32((uint32_t)x))));
#else
    return __builtin_convertvector(x, words);
#endif
}

/* The low byte of each. */
INLINE lane_bytes words_to_bytes(words x)
{
#if defined(VECTOR_AVX512)
    return (lane_bytes)_mm512_cvtepi32_epi8((__m512i)x);
#elif defined(VECTOR_AVX2)
    __m256i halves = _mm256_shuffle_epi8((__m256i)x, _mm256_set1_epi32(0x0c080400));
    __m128i joined = _mm_unpacklo_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
    return (lane_bytes)_mm_cvtsi128_si64(joined);
#elif defined(X86)
    __m128i shorts = _mm_packs_epi32((__m128i)(x & UINT8_MAX), _mm_setzero_si128());
    return (lane_bytes)_mm_cvtsi128_si32(_mm_packus_epi16(shorts, shorts));
#elif defined(VECTOR_NEON)
    uint8x8_t gathered = vqtbl1_u8((uint8x16_t)x, (uint8x8_t)vdup_n_u32(0x0c080400));
    return (lane_bytes)vget_lane_u32((uint32x2_t)gathered, 0);
#else
    return __builtin_convertvector(x, lane_bytes);
#endif
}

/* The first `count` lanes; the others are 0. */
INLINE words words_load_bytes(const uint8_t *from, size_t count)
{
    lane_bytes x = { 0 };
    if (count == LANES) {
        memcpy(&x, from, LANES);
        return words_of_bytes(x);
    }
#if defined(VECTOR_AVX512)
    x = (lane_bytes)_mm_maskz_loadu_epi8((__mmask16)((1U << count) - 1), from);
#else
    for (size_t i = 0; i < count; i++)
        x[i] = from[i];
#endif
    return words_of_bytes(x);
}

INLINE void words_store_bytes(uint8_t *to, words x, size_t count)
{
    lane_bytes bytes = words_to_bytes(x);
    if (count == LANES) {
        memcpy(to, &bytes, LANES);
        return;
    }
#if defined(VECTOR_AVX512)
    _mm_mask_storeu_epi8(to, (__mmask16)((1U << count) - 1), (__m128i)bytes);
#else
    for (size_t i = 0; i < count; i++)
        to[i] = bytes[i];
#endif
}

/* Levels less their zero point. */
INLINE vec vec_load_steps(const uint8_t *from, nt_cpu_pair pair, size_t count)
{
    int32_t flip = pair.is_signed ? NT_CPU_SIGN_BIT : 0;
    words raised = words_load_bytes(from, count) ^ words_splat(flip);
    return words_to_floats(raised - words_splat(pair.zero_point + flip));
}

/* Adding it to a small number rounds that to even, and leaves the integer in the low bits. */
#define ROUNDER 0x1.8p23F

/* Unlike vec_clamp, it takes a NaN to the lower limit. */
INLINE vec vec_saturate(vec x, nt_cpu_clamp limits)
{
    vec low = vec_splat(limits.low);
#if defined(X86)
    x = X86(max)(x, low);
#else
    x = vec_select(x > low, x, low);
#endif
    return vec_at_most(x, vec_splat(limits.high));
}

INLINE void vec_store_steps(uint8_t *to, vec steps, nt_cpu_clamp limits, int32_t zero_point, size_t count)
{
    words_store_bytes(to, (words)(vec_saturate(steps, limits) + ROUNDER) + words_splat(zero_point), count);
}

#endif
