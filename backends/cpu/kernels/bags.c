/* A bag's sums stay in registers, a block of columns at a time. Tables are far larger than the caches, so
 * each row is a miss, and is asked for well ahead. */
#include "backends/cpu/kernels/vector.h"

enum {
    CACHE_LINE = 64,
    LOOKAHEAD = 16, /* rows */
    MOST_PREFETCHED_BYTES = 8 * CACHE_LINE,
    BLOCK_VECTORS = 8,
    DOTS_AT_ONCE = 4
};

typedef uint16_t vec_halves __attribute__((vector_size(LANES * sizeof(uint16_t))));

typedef struct row_scaling {
    vec scale;
    vec bias;
} row_scaling;

INLINE size_t bits_of(nt_cpu_row_format format)
{
    return (size_t)32 >> format;
}

INLINE bool has_codes(nt_cpu_row_format format)
{
    return format >= NT_CPU_ROW_8_BIT;
}

INLINE vec widen_halves(vec_halves halves)
{
#if defined(VECTOR_AVX512)
    return _mm512_cvtph_ps((__m256i)halves);
#elif defined(VECTOR_NEON)
    return vcvt_f32_f16((float16x4_t)halves);
#else
#if defined(VECTOR_AVX2)
    vec_bits bits = (vec_bits)_mm256_cvtepu16_epi32((__m128i)halves);
#else
    vec_bits bits = __builtin_convertvector(halves, vec_bits);
#endif
    vec_mask magnitude = (vec_mask)(bits & 0x7fff);
    vec_mask normal = ((magnitude << 13) + ((127 - 15) << 23)) | ((magnitude > 0x7bff) & 0x7f800000);
    vec subnormal = __builtin_convertvector(magnitude, vec) * 0x1p-24F;
    return (vec)((vec_bits)vec_select(magnitude < 0x400, subnormal, (vec)normal) | (bits & 0x8000) << 16);
#endif
}

/* The first code is in the lowest bits of the first byte. */
INLINE vec_mask load_codes(const uint8_t *from, size_t bits)
{
#if defined(VECTOR_AVX512)
    if (bits == 8)
        return (vec_mask)_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)from));
#elif defined(VECTOR_AVX2)
    if (bits == 8)
        return (vec_mask)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)from));
#endif
    size_t bytes = LANES * bits / 8;
    vec_bits words = { 0 };
    UNROLL
    for (size_t offset = 0; offset < LANES; offset += sizeof(uint32_t)) {
        uint32_t word = 0;
        if (offset < bytes) {
            memcpy(&word, from + offset, nt_cpu_min(sizeof word, bytes));
            vec_mask is_earlier = vec_first_lanes(offset * 8 / bits);
            words = (vec_bits)vec_select(is_earlier, (vec)words, (vec)(word + (vec_bits){ 0 }));
        }
    }
    vec_bits shifts = { 0 };
    UNROLL
    for (int i = 0; i < LANES; i++)
        shifts[i] = (uint32_t)(i * bits % 32);
    return (vec_mask)(words >> shifts & ((1U << bits) - 1));
}

INLINE row_scaling read_scaling(nt_cpu_row_format format, const uint8_t *row_end)
{
    if (format == NT_CPU_ROW_8_BIT) {
        float scale = 0;
        float bias = 0;
        memcpy(&scale, row_end - 2 * sizeof scale, sizeof scale);
        memcpy(&bias, row_end - sizeof bias, sizeof bias);
        return (row_scaling){ vec_splat(scale), vec_splat(bias) };
    }
    uint16_t halves[2] = { 0 };
    if (has_codes(format))
        memcpy(halves, row_end - sizeof halves, sizeof halves);
    return (row_scaling){ widen_halves(halves[0] + (vec_halves){ 0 }),
                          widen_halves(halves[1] + (vec_halves){ 0 }) };
}

INLINE vec decode(nt_cpu_row_format format, const uint8_t *from, const row_scaling *scaling, size_t lanes)
{
    if (format == NT_CPU_ROW_FLOAT32)
        return vec_load_first((const float *)from, lanes);
    uint8_t padded[sizeof(vec_halves)] = { 0 };
    if (lanes < LANES)
        from = memcpy(padded, from, lanes * bits_of(format) / 8);
    if (has_codes(format))
        return __builtin_convertvector(load_codes(from, bits_of(format)), vec) * scaling->scale +
               scaling->bias;
    vec_halves halves;
    memcpy(&halves, from, sizeof halves);
    return widen_halves(halves);
}

INLINE const uint8_t *row_at(const nt_cpu_bags *bags, size_t i)
{
    int64_t index = nt_cpu_index_at(bags->indices, i);
    size_t row = (size_t)index + (index < 0 ? bags->table.rows : 0);
    return (const uint8_t *)bags->table.data + row * bags->table.row_bytes;
}

INLINE void sum_block(const nt_cpu_bags *bags, nt_cpu_row_format format, size_t bag, size_t column,
                      int vectors, size_t lanes)
{
    size_t offset = column * bits_of(format) / 8;
    size_t vector_bytes = lanes * bits_of(format) / 8;
    size_t last_byte = (has_codes(format) ? bags->table.row_bytes : offset + vectors * vector_bytes) - 1;
    size_t n_indices = bags->starts[bags->count];
    vec sums[BLOCK_VECTORS];
    UNROLL
    for (int v = 0; v < vectors; v++)
        sums[v] = vec_splat(0);
    for (size_t i = bags->starts[bag]; i < bags->starts[bag + 1]; i++) {
        if (i + LOOKAHEAD < n_indices) {
            const uint8_t *upcoming = row_at(bags, i + LOOKAHEAD);
            UNROLL
            for (size_t at = 0; at < vectors * (LANES * bits_of(format) / 8); at += CACHE_LINE)
                __builtin_prefetch(upcoming + offset + at);
            __builtin_prefetch(upcoming + last_byte);
        }
        const uint8_t *row = row_at(bags, i);
        row_scaling scaling = read_scaling(format, row + bags->table.row_bytes);
        float weight = bags->weights ? bags->weights[i] : 1;
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[v] += weight * decode(format, row + offset + v * vector_bytes, &scaling, lanes);
    }
    UNROLL
    for (int v = 0; v < vectors; v++)
        vec_store_first(bags->out + bag * bags->table.width + column + v * LANES, sums[v], lanes);
}

/* The last vector of an odd width overlaps the one before, and so reads nothing past the row. */
INLINE void sum_bag(const nt_cpu_bags *bags, nt_cpu_row_format format, size_t bag)
{
    size_t width = bags->table.width;
    size_t column = 0;
    for (; column + BLOCK_VECTORS * LANES <= width; column += BLOCK_VECTORS * LANES)
        sum_block(bags, format, bag, column, BLOCK_VECTORS, LANES);
    if (column + 4 * LANES <= width) {
        sum_block(bags, format, bag, column, 4, LANES);
        column += 4 * LANES;
    }
    if (column + 2 * LANES <= width) {
        sum_block(bags, format, bag, column, 2, LANES);
        column += 2 * LANES;
    }
    size_t lanes = nt_cpu_min(width, LANES);
    for (; column < width; column += LANES)
        sum_block(bags, format, bag, nt_cpu_min(column, width - lanes), 1, lanes);
}

static void prefetch_first_rows(const nt_cpu_bags *bags)
{
    size_t bytes = nt_cpu_min(bags->table.row_bytes, MOST_PREFETCHED_BYTES);
    size_t end = nt_cpu_min(bags->starts[0] + LOOKAHEAD, bags->starts[bags->count]);
    for (size_t i = bags->starts[0]; i < end; i++) {
        const uint8_t *row = row_at(bags, i);
        for (size_t at = 0; at < bytes; at += CACHE_LINE)
            __builtin_prefetch(row + at);
        __builtin_prefetch(row + bags->table.row_bytes - 1);
    }
}

static void divide_by_size(const nt_cpu_bags *bags, size_t bag)
{
    float divisor = (float)nt_cpu_max(bags->starts[bag + 1] - bags->starts[bag], bags->least_divisor);
    size_t width = bags->table.width;
    float *out = bags->out + bag * width;
    for (size_t column = 0; column < width; column += LANES) {
        size_t lanes = nt_cpu_min(LANES, width - column);
        vec_store_first(out + column, vec_load_first(out + column, lanes) / divisor, lanes);
    }
}

void VARIANT(bags)(const nt_cpu_bags *bags)
{
    if (bags->table.width == 0)
        return;
    prefetch_first_rows(bags);
    for (size_t bag = 0; bag < bags->count; bag++) {
        switch (bags->table.format) {
        case NT_CPU_ROW_FLOAT32:
            sum_bag(bags, NT_CPU_ROW_FLOAT32, bag);
            break;
        case NT_CPU_ROW_FLOAT16:
            sum_bag(bags, NT_CPU_ROW_FLOAT16, bag);
            break;
        case NT_CPU_ROW_8_BIT:
            sum_bag(bags, NT_CPU_ROW_8_BIT, bag);
            break;
        case NT_CPU_ROW_4_BIT:
            sum_bag(bags, NT_CPU_ROW_4_BIT, bag);
            break;
        case NT_CPU_ROW_2_BIT:
            sum_bag(bags, NT_CPU_ROW_2_BIT, bag);
            break;
        }
        if (bags->is_mean)
            divide_by_size(bags, bag);
    }
}

INLINE void add_products(const float *const *rows, const nt_cpu_row_pair *pairs, int count, size_t column,
                         size_t lanes, vec *sums)
{
    UNROLL
    for (int p = 0; p < count; p++)
        sums[p] += vec_load_first(rows[pairs[p].first] + column, lanes) *
                   vec_load_first(rows[pairs[p].second] + column, lanes);
}

INLINE void dot_pairs(const float *const *rows, size_t width, const nt_cpu_row_pair *pairs, int count,
                      float *out)
{
    vec sums[DOTS_AT_ONCE];
    UNROLL
    for (int p = 0; p < count; p++)
        sums[p] = vec_splat(0);
    size_t column = 0;
    for (; column + LANES <= width; column += LANES)
        add_products(rows, pairs, count, column, LANES, sums);
    if (column < width)
        add_products(rows, pairs, count, column, width - column, sums);
    UNROLL
    for (int p = 0; p < count; p++)
        out[p] = vec_sum_lanes(sums[p]);
}

void VARIANT(pair_dots)(const float *const *rows, size_t width, const nt_cpu_row_pair *pairs, size_t n_pairs,
                        float *out)
{
    size_t p = 0;
    for (; p + DOTS_AT_ONCE <= n_pairs; p += DOTS_AT_ONCE)
        dot_pairs(rows, width, pairs + p, DOTS_AT_ONCE, out + p);
    for (; p < n_pairs; p++)
        dot_pairs(rows, width, pairs + p, 1, out + p);
}
