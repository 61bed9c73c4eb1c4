/* Kernels that reduce or normalise contiguous rows. */
#include "backends/cpu/kernels/vector_math.h"

enum {
    BLOCK_VECTORS = 4,
    BLOCK = BLOCK_VECTORS * LANES,
    SUM_STRETCH = 64 * BLOCK /* how much is summed in floats before it joins a total in double */
};

/* The last, partial vector of a row, with `filler` in the lanes past its end. */
INLINE vec load_last(const float *in, size_t lanes, float filler)
{
    return vec_select(vec_first_lanes(lanes), vec_load_first(in, lanes), vec_splat(filler));
}

INLINE vec deviation(vec x, float centre, bool squared)
{
    x -= centre;
    return squared ? x * x : x;
}

INLINE float sum_stretch(const float *in, size_t count, float centre, bool squared)
{
    vec sums[BLOCK_VECTORS] = { { 0 } };
    size_t i = 0;
    for (; i + BLOCK <= count; i += BLOCK) {
        UNROLL
        for (int v = 0; v < BLOCK_VECTORS; v++)
            sums[v] += deviation(vec_load(in + i + v * LANES), centre, squared);
    }
    for (; i + LANES <= count; i += LANES)
        sums[0] += deviation(vec_load(in + i), centre, squared);
    if (i < count)
        sums[1] += deviation(load_last(in + i, count - i, centre), centre, squared);
    return vec_sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

INLINE double sum_deviations(const float *in, size_t count, float centre, bool squared)
{
    double total = 0;
    for (size_t i = 0; i < count; i += SUM_STRETCH)
        total += sum_stretch(in + i, nt_cpu_min(SUM_STRETCH, count - i), centre, squared);
    return total;
}

float VARIANT(mean)(const float *in, size_t count)
{
    return (float)(sum_deviations(in, count, 0, false) / (double)count);
}

/* It may miss a NaN, which then spreads through the sum instead. */
static float largest_of(const float *in, size_t count)
{
    vec largest = vec_splat(-INFINITY);
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        largest = vec_at_least(largest, vec_load(in + i));
    if (i < count)
        largest = vec_at_least(largest, load_last(in + i, count - i, -INFINITY));
    float result = largest[0];
    UNROLL
    for (int lane = 1; lane < LANES; lane++)
        result = largest[lane] > result ? largest[lane] : result;
    return result;
}

void VARIANT(softmax)(const float *in, float *out, size_t count)
{
    float largest = largest_of(in, count);
    size_t whole = count / LANES * LANES;
    size_t rest = count % LANES;
    for (size_t i = 0; i < whole; i += LANES)
        vec_store(out + i, vec_exp(vec_load(in + i) - largest));
    if (rest > 0)
        vec_store_first(out + whole, vec_exp(vec_load_first(in + whole, rest) - largest), rest);

    float factor = (float)(1 / sum_deviations(out, count, 0, false));
    for (size_t i = 0; i < whole; i += LANES)
        vec_store(out + i, vec_load(out + i) * factor);
    if (rest > 0)
        vec_store_first(out + whole, vec_load_first(out + whole, rest) * factor, rest);
}

void VARIANT(layer_norm)(const float *in, const float *scale, const float *shift, float epsilon, float *out,
                         size_t count)
{
    float mean = VARIANT(mean)(in, count);
    float factor = (float)(1 / sqrt(sum_deviations(in, count, mean, true) / (double)count + epsilon));
    for (size_t i = 0; i < count; i += LANES) {
        size_t lanes = nt_cpu_min(LANES, count - i);
        vec y = (vec_load_first(in + i, lanes) - mean) * factor;
        if (scale)
            y *= vec_load_first(scale + i, lanes);
        if (shift)
            y += vec_load_first(shift + i, lanes);
        vec_store_first(out + i, y, lanes);
    }
}

/* Nearly every LRN has an exponent of 0.75, which needs only square roots. */
INLINE vec lrn_power(vec x, float beta)
{
    if (beta == 0.75F) {
        vec root = vec_sqrt(x);
        return root * vec_sqrt(root);
    }
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = powf(x[lane], beta);
    return x;
}

void VARIANT(lrn)(const nt_cpu_lrn *lrn, const float *in, float *work, float *out, size_t channels)
{
    size_t before = (lrn->size - 1) / 2;
    memset(work, 0, before * sizeof(float));
    VARIANT(unary)(NT_CPU_SQUARE, NT_CPU_NO_CLAMP, in, work + before, channels);
    memset(work + before + channels, 0, (lrn->size - before) * sizeof(float));

    float weight = lrn->alpha / (float)lrn->size;
    for (size_t c = 0; c < channels; c += LANES) {
        size_t lanes = nt_cpu_min(LANES, channels - c);
        vec sum = { 0 };
        for (size_t i = 0; i < lrn->size; i++)
            sum += vec_load_first(work + c + i, lanes);
        vec divisor = lrn_power(lrn->bias + weight * sum, lrn->beta);
        vec_store_first(out + c, vec_load_first(in + c, lanes) / divisor, lanes);
    }
}
