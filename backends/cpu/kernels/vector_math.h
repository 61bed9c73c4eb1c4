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

INLINE vec vec_abs(vec x)
{
    return (vec)((vec_mask)x & INT32_MAX);
}

/* exp(x) = 2^n * exp(r), where r = x - n * ln 2 is small. */
typedef struct vec_exp_parts {
    vec n;
    vec_bits biased_n; /* its low bits hold n + 127, as the exponent of a float does */
    vec r;
} vec_exp_parts;

INLINE vec_exp_parts vec_split_exp(vec x)
{
    const float log2_e = 1.44269504F;
    const float ln2_high = 0.693145752F; /* its low bits are 0, so n * ln2_high is exact */
    const float ln2_low = 1.42860677e-6F;
    const float rounder = 0x1.8p23F + 127; /* adding it leaves the nearest integer in the low bits */
    vec shifted = x * log2_e + rounder;
    vec n = shifted - rounder;
    return (vec_exp_parts){ n, (vec_bits)shifted, x - n * ln2_high - n * ln2_low };
}

INLINE vec vec_exp_near_zero(vec r)
{
    static const float fit[] = {
        0.00829029828F, 0.0418981314F, 0.166676372F, 0.499991477F, 0.999999702F, 1.0F
    };
    return vec_polynomial(r, fit, 6);
}

/* The cheapest form, for x up to 88, as in a softmax. A result below the least normal float may be 0. */
INLINE vec vec_exp_bounded(vec x)
{
#if defined(VECTOR_AVX512)
    /* Masked attention scores end up here, and an underflow is slow on some processors. */
    __mmask16 is_kept = _mm512_cmp_ps_mask(x, vec_splat(-104.0F), _CMP_NLT_UQ);
    vec_exp_parts parts = vec_split_exp(x);
    return _mm512_maskz_scalef_ps(is_kept, vec_exp_near_zero(parts.r), parts.n);
#else
    /* At this limit n is -127, which makes the second factor 0. */
    vec_exp_parts parts = vec_split_exp(vec_at_least(x, vec_splat(-88.0F)));
    return vec_exp_near_zero(parts.r) * (vec)(parts.biased_n << 23);
#endif
}

INLINE vec vec_exp(vec x)
{
    x = vec_at_most(x, vec_splat(89.0F));
#if defined(VECTOR_AVX512)
    return vec_exp_bounded(x);
#else
    vec_mask vanishes = x < -104.0F;
    vec_exp_parts parts = vec_split_exp(vec_select(vanishes, vec_splat(0), x));
    /* Two factors, since 2^n alone may be out of range where the result is not. */
    vec_bits sum = parts.biased_n + 127;
    vec_bits half = sum >> 1;
    vec y = vec_exp_near_zero(parts.r) * (vec)(half << 23) * (vec)((sum - half) << 23);
    return vec_select(vanishes, vec_splat(0), y);
#endif
}

/* exp(x) - 1, for x up to 0. */
INLINE vec vec_expm1(vec x)
{
    static const float fit[] = { 0.00138825295F, 0.00836654287F, 0.0416672006F, 0.166665435F, 0.49999997F };
    vec_exp_parts parts = vec_split_exp(vec_clamp(x, (nt_cpu_clamp){ -20, 0 }));
    vec power = (vec)(parts.biased_n << 23);
    return power * (parts.r + parts.r * parts.r * vec_polynomial(parts.r, fit, 5)) + (power - 1.0F);
}

/* log(1 + x) for x from -0.5 to 1, by the series of 2 atanh(x / (2 + x)). */
INLINE vec vec_log1p(vec x)
{
    static const float series[] = { 2.0F / 13, 2.0F / 11, 2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3, 2.0F };
    vec s = x / (2.0F + x);
    return s * vec_polynomial(s * s, series, 7);
}

/* x = 2^n * m, where m is from sqrt(1/2) to sqrt(2). */
INLINE vec vec_log(vec x)
{
    const uint32_t root_of_half = 0x3f3504f3;
    vec_mask is_subnormal = x < 0x1p-126F;
    vec_bits bits = (vec_bits)(x * vec_select(is_subnormal, vec_splat(0x1p24F), vec_splat(1)));
    vec_mask n = (vec_mask)(bits - root_of_half) >> 23;
    vec m = (vec)(bits - ((vec_bits)n << 23));
    vec y = __builtin_convertvector(n - (is_subnormal & 24), vec) * 0.693147181F + vec_log1p(m - 1.0F);
    y = vec_select(x < INFINITY, y, x);
    return vec_select(x < 0.0F, vec_splat(NAN), vec_select(x == 0.0F, vec_splat(-INFINITY), y));
}

INLINE vec vec_softplus(vec x)
{
    return vec_at_least(x, vec_splat(0)) + vec_log1p(vec_exp_bounded(-vec_abs(x)));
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

/* x / (1 + exp(decay)). The exponential may overflow a little early, where the sigmoid is not normal anyway.
 */
INLINE vec vec_gated(vec x, vec decay)
{
    return x / (1.0F + vec_exp_bounded(vec_at_most(decay, vec_splat(89.0F))));
}

INLINE vec vec_sigmoid(vec x)
{
    return vec_gated(vec_splat(1), -x);
}

INLINE vec vec_silu(vec x)
{
    return vec_gated(x, -x);
}

/* GELU's approximation, since (1 + tanh(u)) / 2 is the sigmoid of 2u. */
INLINE vec vec_tanh_gelu(vec x)
{
    return vec_gated(x, x * (-0.0713548163F * (x * x) - 1.59576912F));
}

#if defined(VECTOR_AVX512)
/* The normal distribution's tail beyond a >= 0, to within 1e-7. A permutation picks one of 16 polynomials,
 * each in the distance of 2.75a from its own number. */
INLINE vec vec_normal_tail(vec a)
{
    static const float pieces[][LANES] = {
        { -7.65896402e-05F, -0.000281105604F, -0.000398000091F, -0.000314993435F, -0.000130268731F,
          2.95603149e-05F, 0.000102175516F, 0.000100408615F, 6.71672315e-05F, 3.48338544e-05F,
          1.46872871e-05F, 5.15374995e-06F, 1.52544726e-06F, 3.84143334e-07F, 8.27866344e-08F, 0 },
        { 0.0032291559F, 0.0025831731F, 0.00115558668F, -0.000325315748F, -0.00122655835F, -0.00140421919F,
          -0.00111069821F, -0.000687868334F, -0.000349007314F, -0.000148291016F, -5.34273968e-05F,
          -1.6450771e-05F, -4.35186121e-06F, -9.92788387e-07F, -1.95853019e-07F, 0 },
        { -5.28519331e-06F, 0.00897746533F, 0.0147247519F, 0.0158699397F, 0.0133206304F, 0.00918369554F,
          0.00532538723F, 0.00263037602F, 0.00111504947F, 0.000407654268F, 0.000128959058F, 3.53834002e-05F,
          8.43510952e-06F, 1.74943386e-06F, 3.15982334e-07F, 0 },
        { -0.145069644F, -0.13578786F, -0.111358285F, -0.0800124481F, -0.0503691733F, -0.0277806595F,
          -0.0134241972F, -0.00568328472F, -0.0021080079F, -0.00068501936F, -0.000195023415F,
          -4.86428144e-05F, -1.06290117e-05F, -2.03471154e-06F, -3.41225444e-07F, 0 },
        { 0.5F, 0.358064801F, 0.233529449F, 0.13765645F, 0.0728975683F, 0.0345181711F, 0.0145614743F,
          0.00545677776F, 0.00181240728F, 0.000532576407F, 0.00013825731F, 3.16714286e-05F, 6.39598238e-06F,
          1.13780209e-06F, 1.78181949e-07F, 0 },
    };
    const float rounder = 0x1.8p23F;
    a = vec_at_most(a, vec_splat(5.5F));
    vec shifted = a * 2.75F + rounder;
    vec distance = a * 2.75F - (shifted - rounder);
    vec sum = _mm512_permutexvar_ps((__m512i)shifted, vec_load(pieces[0]));
    UNROLL
    for (int i = 1; i < 5; i++)
        sum = sum * distance + _mm512_permutexvar_ps((__m512i)shifted, vec_load(pieces[i]));
    return sum;
}
#endif

INLINE vec vec_gelu(vec x)
{
#if defined(VECTOR_AVX512)
    vec tail = vec_normal_tail(vec_abs(x));
    return x * _mm512_mask_sub_ps(tail, _mm512_cmp_ps_mask(x, vec_splat(0), _CMP_GT_OQ), vec_splat(1), tail);
#else
    return x * (0.5F + 0.5F * vec_erf(x * 0.707106781F));
#endif
}

#endif
