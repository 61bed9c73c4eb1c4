/* Transcendental functions on vectors. The coefficients are minimax fits; each function is within a few units
 * in the last place, keeps NaNs, and has the right limits at infinity. */
#ifndef NT_CPU_VECTOR_MATH_H
#define NT_CPU_VECTOR_MATH_H

#include "backends/cpu/kernels/vector.h"

/* The highest power comes first. */
INLINE vec vec_polynomial(vec x, const float *coefficients, int count)
{
    vec sum = vec_splat(coefficients[0]);
    UNROLL
    for (int i = 1; i < count; i++)
        sum = sum * x + coefficients[i];
    return sum;
}

INLINE vec vec_power_of_two(vec_mask exponent)
{
    return (vec)(((vec_bits)exponent + 127) << 23);
}

/* exp(x) = 2^n * exp(r), where r = x - n * ln 2 is small. */
INLINE vec vec_exp(vec x)
{
    static const float near_zero[] = { 0.00138146011F, 0.00836871564F, 0.041668389F, 0.166665211F,
                                       0.49999994F,    1.0F,           1.0F };
    const float log2_e = 1.44269504F;
    const float ln2_high = 0.693145752F; /* its low bits are 0, so n * ln2_high is exact */
    const float ln2_low = 1.42860677e-6F;
    const vec rounder = vec_splat(0x1.8p23F); /* adding it leaves the nearest integer in the low bits */

    /* Masked attention scores end up here, and an underflow is slow on some processors. */
    vec_mask vanishes = x < -104.0F;
    x = vec_at_most(vec_select(vanishes, vec_splat(0), x), vec_splat(89.0F));
    vec shifted = x * log2_e + rounder;
    vec n = shifted - rounder;
    vec y = vec_polynomial(x - n * ln2_high - n * ln2_low, near_zero, 7);

    /* Two factors, since 2^n alone may be out of range where the result is not. */
    vec_mask exponent = (vec_mask)((vec_bits)shifted - (vec_bits)rounder);
    vec_mask half = exponent >> 1;
    return vec_select(vanishes, vec_splat(0), y * vec_power_of_two(half) * vec_power_of_two(exponent - half));
}

/* x * P(x^2) / Q(x^2), for an odd function that has reached 1 at `limit`. */
INLINE vec vec_saturating(vec x, float limit, const float *p, const float *q, int count)
{
    /* The fit rises past 1 beyond the limit, so the second clamp makes the tails exact. */
    x = vec_clamp(x, (nt_cpu_clamp){ -limit, limit });
    vec y = x * vec_polynomial(x * x, p, count) / vec_polynomial(x * x, q, count);
    return vec_clamp(y, (nt_cpu_clamp){ -1, 1 });
}

INLINE vec vec_tanh(vec x)
{
    static const float p[] = { 1.33546507e-08F, 2.06090735e-05F, 0.0034955875F, 0.133810252F, 1.0F };
    static const float q[] = { 7.77655373e-07F, 0.000328563387F, 0.0258769803F, 0.467143416F, 1.0F };
    return vec_saturating(x, 12.0F, p, q, 5);
}

INLINE vec vec_erf(vec x)
{
    static const float p[] = { 2.06646723e-06F, 0.000285063346F, 0.00373839051F,
                               0.0526682213F,   0.189667836F,    1.12837911F };
    static const float q[] = {
        3.827002e-05F, 0.00115738728F, 0.0149143655F, 0.113819383F, 0.501421511F, 1.0F
    };
    return vec_saturating(x, 5.0F, p, q, 6);
}

INLINE vec vec_sigmoid(vec x)
{
    return 1.0F / (1.0F + vec_exp(-x));
}

INLINE vec vec_gelu(vec x)
{
    return 0.5F * x * (1.0F + vec_erf(x * 0.707106781F));
}

#endif
