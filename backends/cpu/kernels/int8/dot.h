/* Exact sums of products, on each kind of processor. */
#ifndef NT_CPU_DOT_H
#define NT_CPU_DOT_H

#include "backends/cpu/kernels/int8/words.h"

/* A row of a panel, as add_dots takes it. */
INLINE words load_weights(const int32_t *from)
{
    words weights = words_load(from);
#if defined(VECTOR_NEON) && !defined(__ARM_FEATURE_DOTPROD)
    weights = (words)vcombine_s16(vmovn_s32((int32x4_t)weights), vshrn_n_s32((int32x4_t)weights, 16));
#endif
    return weights;
}

#if defined(X86)
INLINE words dots_of_shorts(words a, words b)
{
#if defined(VECTOR_AVX512)
    return (words)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif defined(VECTOR_AVX2)
    return (words)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#else
    return (words)_mm_madd_epi16((__m128i)a, (__m128i)b);
#endif
}
#endif

/* Adds to each sum the products of the factors and the weights in its word. All words of `factors` are the
 * same. */
INLINE words add_dots(words sums, words factors, words weights)
{
#if defined(__AVX512VNNI__)
    return (words)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)factors, (__m512i)weights);
#elif defined(__AVXVNNI__)
    return (words)_mm256_dpbusd_avx_epi32((__m256i)sums, (__m256i)factors, (__m256i)weights);
#elif defined(NT_CPU_PAIRS)
    /* This would saturate, but for the weights that the packer has spilled. */
    words pairs = (words)_mm256_maddubs_epi16((__m256i)factors, (__m256i)weights);
    return sums + dots_of_shorts(pairs, words_splat(0x10001));
#elif defined(__ARM_FEATURE_DOTPROD)
    return (words)vdotq_s32((int32x4_t)sums, (int8x16_t)factors, (int8x16_t)weights);
#elif defined(X86)
    return sums + dots_of_shorts(factors, weights);
#elif defined(VECTOR_NEON)
    int32x4_t half =
        vmlal_laneq_s16((int32x4_t)sums, vget_low_s16((int16x8_t)weights), (int16x8_t)factors, 0);
    return (words)vmlal_high_laneq_s16(half, (int16x8_t)weights, (int16x8_t)factors, 1);
#else
    words low_weights = (words)((vec_mask)(weights << 16) >> 16);
    return sums + (factors & UINT16_MAX) * low_weights + (factors >> 16) * (words)((vec_mask)weights >> 16);
#endif
}

/* One factor for each lane. */
INLINE words load_factors(const uint8_t *from)
{
    switch (FACTOR_TYPE) {
    case NT_CPU_UNSIGNED_BYTES:
        return words_load_bytes(from, LANES);
    case NT_CPU_SIGNED_BYTES:
        return (words_load_bytes(from, LANES) ^ NT_CPU_SIGN_BIT) - NT_CPU_SIGN_BIT;
    default:
        break;
    }
    lane_shorts shorts;
    memcpy(&shorts, from, sizeof shorts);
#if defined(VECTOR_AVX512)
    return (words)_mm512_cvtepu16_epi32((__m256i)shorts);
#elif defined(VECTOR_AVX2)
    return (words)_mm256_cvtepu16_epi32((__m128i)shorts);
#else
    return __builtin_convertvector(shorts, words);
#endif
}

/* For what load_factors gives, and weights that fit in 16 bits. */
INLINE words small_products(words factors, words weights)
{
#if defined(X86)
    return dots_of_shorts(factors, weights); /* the upper half of each factor is 0 */
#else
    return factors * weights;
#endif
}

#endif
