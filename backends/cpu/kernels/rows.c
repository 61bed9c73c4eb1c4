/* Kernels that reduce or normalise contiguous rows. */
#include "backends/cpu/kernels/vector_fold.h"
#include "backends/cpu/kernels/vector_math.h"

enum {
    BLOCK_VECTORS = 4,
    BLOCK = BLOCK_VECTORS * LANES,
    SUM_STRETCH = 64 * BLOCK, /* how much is summed in floats before it joins a total in double */
    COLUMN_STRETCH = 256,     /* likewise, down a column */
    STAGED_ROWS = 4           /* they take each stage in turn, so that none waits for its own sums */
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
    return vec_fold_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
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
    return vec_fold_max(largest);
}

/* Gives the sum of exp(in - largest). Unless `out` is NULL, it stores the terms too. */
static double sum_exponentials(const float *in, float largest, float *out, size_t count)
{
    double total = 0;
    for (size_t first = 0; first < count; first += SUM_STRETCH) {
        size_t end = nt_cpu_min(first + SUM_STRETCH, count);
        vec sum = { 0 };
        for (size_t i = first; i < end; i += LANES) {
            size_t lanes = nt_cpu_min(LANES, end - i);
            vec x = lanes == LANES ? vec_load(in + i) : load_last(in + i, lanes, -INFINITY);
            vec term = vec_exp(x - largest);
            if (out)
                vec_store_first(out + i, term, lanes);
            sum += term;
        }
        total += vec_fold_sum(sum);
    }
    return total;
}

void VARIANT(softmax)(const float *in, float *out, size_t count, bool takes_log)
{
    float largest = largest_of(in, count);
    double total = sum_exponentials(in, largest, takes_log ? NULL : out, count);
    float correction = (float)(takes_log ? log(total) : 1 / total);
    for (size_t i = 0; i < count; i += LANES) {
        size_t lanes = nt_cpu_min(LANES, count - i);
        vec y = takes_log ? vec_load_first(in + i, lanes) - largest - correction
                          : vec_load_first(out + i, lanes) * correction;
        vec_store_first(out + i, y, lanes);
    }
}

INLINE void softmax_lanes(const float *in, float *out, size_t length, size_t pitch, size_t lanes,
                          bool takes_log)
{
    vec largest = vec_splat(-INFINITY);
    for (size_t i = 0; i < length; i++)
        largest = vec_at_least(largest, vec_load_first(in + i * pitch, lanes));
    vec total = { 0 };
    for (size_t first = 0; first < length; first += COLUMN_STRETCH) {
        vec sum = { 0 };
        for (size_t i = first; i < nt_cpu_min(first + COLUMN_STRETCH, length); i++) {
            vec shifted = vec_load_first(in + i * pitch, lanes) - largest;
            vec term = vec_exp(shifted);
            vec_store_first(out + i * pitch, takes_log ? shifted : term, lanes);
            sum += term;
        }
        total += sum;
    }
    vec correction = 1.0F / total;
    for (size_t lane = 0; takes_log && lane < lanes; lane++)
        correction[lane] = logf(total[lane]);
    for (size_t i = 0; i < length; i++) {
        vec y = vec_load_first(out + i * pitch, lanes);
        vec_store_first(out + i * pitch, takes_log ? y - correction : y * correction, lanes);
    }
}

void VARIANT(softmax_columns)(const float *in, float *out, size_t length, size_t pitch, size_t columns,
                              bool takes_log)
{
    for (size_t c = 0; c < columns; c += LANES)
        softmax_lanes(in + c, out + c, length, pitch, nt_cpu_min(LANES, columns - c), takes_log);
}

INLINE vec standardized(nt_cpu_norm norm, const float *in, size_t i, size_t lanes, float mean, float factor)
{
    vec y = (vec_load_first(in + i, lanes) - mean) * factor;
    if (norm.scale)
        y *= vec_load_first(norm.scale + i, lanes);
    if (norm.shift)
        y += vec_load_first(norm.shift + i, lanes);
    return y;
}

static void normalize_staged(nt_cpu_norm norm, const float *in, float *out, size_t rows, size_t length)
{
    double share = 1 / (double)length;
    float means[STAGED_ROWS] = { 0 };
    float factors[STAGED_ROWS];
    for (size_t r = 0; norm.centres && r < rows; r++)
        means[r] = (float)(sum_deviations(in + r * length, length, 0, false) * share);
    for (size_t r = 0; r < rows; r++) {
        double variance = sum_deviations(in + r * length, length, means[r], true) * share;
        factors[r] = (float)(1 / sqrt(variance + norm.epsilon));
    }
    size_t whole = length / LANES * LANES;
    size_t rest = length % LANES;
    for (size_t r = 0; r < rows; r++, in += length, out += length) {
        float mean = means[r];
        float factor = factors[r];
        for (size_t i = 0; i < whole; i += LANES)
            vec_store(out + i, standardized(norm, in, i, LANES, mean, factor));
        if (rest > 0)
            vec_store_first(out + whole, standardized(norm, in, whole, rest, mean, factor), rest);
    }
}

void VARIANT(layer_norm)(const nt_cpu_norm *norm, const float *in, float *out, size_t rows, size_t length)
{
    for (size_t r = 0; r < rows; r += STAGED_ROWS)
        normalize_staged(*norm, in + r * length, out + r * length, nt_cpu_min(STAGED_ROWS, rows - r), length);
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
