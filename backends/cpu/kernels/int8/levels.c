/* The kernels that take levels one at a time, and the table. */
#include "backends/cpu/kernels/int8/words.h"

enum {
    RANGE_VECTORS = 4 /* so that comparisons don't wait on each other */
};

typedef uint8_t bytes __attribute__((vector_size(sizeof(vec))));
typedef uint8_t narrow_run __attribute__((vector_size(16)));
typedef uint16_t wide_run __attribute__((vector_size(32)));

INLINE bytes load_bytes(const uint8_t *from, size_t count)
{
    bytes x = { 0 };
    memcpy(&x, from, count);
    return x;
}

static void make_factors(const uint8_t *in, uint8_t flip, void *out, size_t count)
{
    size_t i = 0;
    if (FACTOR_BYTES == 1) {
        for (; i + sizeof(bytes) <= count; i += sizeof(bytes)) {
            bytes x = load_bytes(in + i, sizeof x) ^ flip;
            memcpy((uint8_t *)out + i, &x, sizeof x);
        }
        for (; i < count; i++)
            ((uint8_t *)out)[i] = in[i] ^ flip;
        return;
    }
    for (; i + sizeof(narrow_run) <= count; i += sizeof(narrow_run)) {
        narrow_run narrow;
        memcpy(&narrow, in + i, sizeof narrow);
        wide_run wide = __builtin_convertvector(narrow ^ flip, wide_run);
        memcpy((uint16_t *)out + i, &wide, sizeof wide);
    }
    for (; i < count; i++)
        ((uint16_t *)out)[i] = in[i] ^ flip;
}

INLINE vec load_reals(nt_cpu_levels in, size_t at, size_t lanes)
{
    return vec_load_steps(in.data + at, in.pair, lanes) * in.pair.scale;
}

INLINE void store_reals(uint8_t *out, vec x, nt_cpu_quantizer to, size_t lanes)
{
    vec_store_steps(out, x / to.pair.scale, to.steps, to.pair.zero_point, lanes);
}

/* Each kernel copies its parameters, which a store of bytes might otherwise change. */

static void quantize(const float *in, const nt_cpu_quantizer *to, uint8_t *out, size_t count)
{
    nt_cpu_quantizer quantizer = *to;
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        store_reals(out + i, vec_load(in + i), quantizer, LANES);
    if (i < count)
        store_reals(out + i, vec_load_first(in + i, count - i), quantizer, count - i);
}

static void dequantize(const nt_cpu_levels *in, float *out, size_t count)
{
    nt_cpu_levels levels = *in;
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        vec_store(out + i, load_reals(levels, i, LANES));
    if (i < count)
        vec_store_first(out + i, load_reals(levels, i, count - i), count - i);
}

static void requantize(const nt_cpu_levels *in, const nt_cpu_quantizer *to, uint8_t *out, size_t count)
{
    nt_cpu_levels levels = *in;
    nt_cpu_quantizer quantizer = *to;
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        store_reals(out + i, load_reals(levels, i, LANES), quantizer, LANES);
    if (i < count)
        store_reals(out + i, load_reals(levels, i, count - i), quantizer, count - i);
}

static void add(const nt_cpu_levels *a, const nt_cpu_levels *b, const nt_cpu_quantizer *to, uint8_t *out,
                size_t count)
{
    nt_cpu_levels first = *a;
    nt_cpu_levels second = *b;
    nt_cpu_quantizer quantizer = *to;
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        store_reals(out + i, load_reals(first, i, LANES) + load_reals(second, i, LANES), quantizer, LANES);
    size_t left = count - i;
    if (left > 0)
        store_reals(out + i, load_reals(first, i, left) + load_reals(second, i, left), quantizer, left);
}

/* A NaN in `x` leaves them as they are. */
INLINE void widen_range(vec x, vec *least, vec *most)
{
#if defined(X86)
    *least = X86(min)(x, *least);
    *most = X86(max)(x, *most);
#else
    *least = vec_select(x < *least, x, *least);
    *most = vec_select(x > *most, x, *most);
#endif
}

static nt_cpu_clamp range(const float *in, size_t count)
{
    vec least[RANGE_VECTORS] = { { 0 } };
    vec most[RANGE_VECTORS] = { { 0 } };
    size_t i = 0;
    for (; count - i >= (size_t)RANGE_VECTORS * LANES; i += (size_t)RANGE_VECTORS * LANES) {
        UNROLL
        for (int v = 0; v < RANGE_VECTORS; v++)
            widen_range(vec_load(in + i + v * LANES), &least[v], &most[v]);
    }
    for (; i < count; i += LANES)
        widen_range(vec_load_first(in + i, nt_cpu_min(LANES, count - i)), least, most);
    UNROLL
    for (int v = 1; v < RANGE_VECTORS; v++) {
        least[0] = vec_at_most(least[0], least[v]);
        most[0] = vec_at_least(most[0], most[v]);
    }
    nt_cpu_clamp found = { 0, 0 };
    for (int lane = 0; lane < LANES; lane++) {
        found.low = least[0][lane] < found.low ? least[0][lane] : found.low;
        found.high = most[0][lane] > found.high ? most[0][lane] : found.high;
    }
    return found;
}

INLINE bytes greater_bytes(bytes a, bytes b)
{
    bytes is_greater = (bytes)(a > b);
    return (a & is_greater) | (b & ~is_greater);
}

INLINE void max_of_channels(const nt_cpu_int8_patch *patch, size_t channel, size_t count, uint8_t *out)
{
    uint8_t flip = patch->first.pair.is_signed ? NT_CPU_SIGN_BIT : 0;
    bytes peak = { 0 };
    for (size_t y = 0; y < patch->height; y++) {
        const uint8_t *line = patch->first.data + y * patch->line_step + channel;
        for (size_t x = 0; x < patch->width; x++)
            peak = greater_bytes(peak, load_bytes(line + x * patch->channels, count) ^ flip);
    }
    peak ^= flip;
    memcpy(out + channel, &peak, count);
}

static void max_pool(const nt_cpu_int8_patch *patch, uint8_t *out)
{
    size_t channels = patch->channels;
    if (channels < sizeof(bytes)) {
        max_of_channels(patch, 0, channels, out);
        return;
    }
    /* The last vector may overlap the one before. */
    for (size_t c = 0; c < channels; c += sizeof(bytes))
        max_of_channels(patch, nt_cpu_min(c, channels - sizeof(bytes)), sizeof(bytes), out);
}

static void average_pool(const nt_cpu_int8_patch *patch, float divisor, const nt_cpu_quantizer *to,
                         uint8_t *out)
{
    for (size_t c = 0; c < patch->channels; c += LANES) {
        size_t lanes = nt_cpu_min(LANES, patch->channels - c);
        vec sum = { 0 };
        for (size_t y = 0; y < patch->height; y++) {
            const uint8_t *line = patch->first.data + y * patch->line_step + c;
            vec line_sum = { 0 };
            for (size_t x = 0; x < patch->width; x++)
                line_sum += vec_load_steps(line + x * patch->channels, patch->first.pair, lanes);
            sum += line_sum;
        }
        store_reals(out + c, sum * patch->first.pair.scale / divisor, *to, lanes);
    }
}

const nt_cpu_int8_kernels VARIANT(int8_kernels) = {
    .panel_width = PANEL_WIDTH,
    .factor_type = FACTOR_TYPE,
    .multiply = VARIANT(int8_multiply),
#if defined(VECTOR_AVX2) && FACTOR_BYTES == 2
    .for_small_weights = &nt_cpu_int8_kernels_avx2pairs,
#endif
    .make_factors = make_factors,
    .quantize = quantize,
    .dequantize = dequantize,
    .requantize = requantize,
    .add = add,
    .range = range,
    .max_pool = max_pool,
    .average_pool = average_pool,
};
