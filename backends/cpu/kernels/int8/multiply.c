/* The product of levels and packed weights. For each panel the rows pass by a tile at a time: its sums are
 * made in registers over the whole depth, and then finished from a buffer.
 *
 * With zero points za and zw, sum (a - za)(w - zw) = sum aw - za * sum (w - zw) - zw * sum a. */
#include "backends/cpu/kernels/int8/dot.h"

enum {
#if defined(NT_CPU_PAIRS)
    HAS_SPILLS = true,
    TILE_ROWS = 4, /* a pair's sum takes registers too */
#else
    HAS_SPILLS = false,
    TILE_ROWS = NT_CPU_INT8_TILE_ROWS,
#endif
    WORD = sizeof(int32_t),
    LINE_BYTES = 64
};

/* A few rows by the columns of one panel. */
typedef struct tile {
    words sums[TILE_ROWS][PANEL_VECTORS];
    words start[PANEL_VECTORS];
    vec scale[PANEL_VECTORS];
    const nt_cpu_int8_product *product;
    const int32_t *panel;
    size_t row;
    size_t height;
    size_t column;
    size_t width;
    const char *ahead; /* its share of the panel that comes next, to prefetch */
    size_t ahead_step; /* for each word of depth */
} tile;

INLINE const int32_t *panel_row(const tile *t, nt_cpu_panel_row row, size_t vector)
{
    return t->panel + (size_t)row * PANEL_WIDTH + vector * LANES;
}

INLINE void accumulate(const uint8_t *const *rows, size_t offset, const int32_t *weights, int height,
                       int vectors, words sums[TILE_ROWS][PANEL_VECTORS])
{
    words b[PANEL_VECTORS];
    UNROLL
    for (int v = 0; v < vectors; v++)
        b[v] = load_weights(weights + v * LANES);
    UNROLL
    for (int r = 0; r < height; r++) {
        int32_t word = 0;
        memcpy(&word, rows[r] + offset, WORD);
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r][v] = add_dots(sums[r][v], words_splat(word), b[v]);
    }
}

INLINE void add_spills(const tile *t, int height, int vectors, words sums[TILE_ROWS][PANEL_VECTORS])
{
    const nt_cpu_int8_product *p = t->product;
    const int32_t *listed = panel_row(t, NT_CPU_PANEL_SPILLS, 0);
    for (size_t i = 0; i < (size_t)listed[1]; i++) {
        const int32_t *spill = p->spills + ((size_t)listed[0] + i) * (NT_CPU_SPILL_HEAD + PANEL_WIDTH);
        size_t offset =
            p->segment_offsets[spill[NT_CPU_SPILL_SEGMENT]] + (size_t)spill[NT_CPU_SPILL_WORD] * WORD;
        accumulate(p->rows + t->row, offset, spill + NT_CPU_SPILL_HEAD, height, vectors, sums);
    }
}

INLINE void sum_shaped_tile(tile *t, int height, int vectors)
{
    const nt_cpu_int8_product *p = t->product;
    words sums[TILE_ROWS][PANEL_VECTORS];
    UNROLL
    for (int r = 0; r < height; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r][v] = t->start[v];
    }
    const int32_t *weights = panel_row(t, NT_CPU_PANEL_HEAD, 0);
    const char *ahead = t->ahead;
    size_t segment = 0;
    do {
        const uint8_t *rows[TILE_ROWS];
        UNROLL
        for (int r = 0; r < height; r++)
            rows[r] = p->rows[t->row + r] + p->segment_offsets[segment];
        size_t k = 0;
        do {
            __builtin_prefetch(ahead, 0, 2);
            ahead += t->ahead_step;
            accumulate(rows, k * WORD, weights, height, vectors, sums);
            weights += PANEL_WIDTH;
        } while (++k < p->segment_words);
    } while (++segment < p->n_segments);
    t->ahead = ahead;
    if (HAS_SPILLS)
        add_spills(t, height, vectors, sums);
    UNROLL
    for (int r = 0; r < height; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            t->sums[r][v] = sums[r][v];
    }
}

INLINE void sum_any_height(tile *t, int vectors)
{
    UNROLL
    for (int height = TILE_ROWS; height > 0; height--) {
        if (t->height == (size_t)height)
            sum_shaped_tile(t, height, vectors);
    }
}

NOINLINE void sum_whole_tile(tile *t)
{
    sum_any_height(t, PANEL_VECTORS);
}

NOINLINE void sum_half_tile(tile *t)
{
    sum_any_height(t, PANEL_VECTORS / 2);
}

NOINLINE void sum_depthwise_tile(tile *t)
{
    const nt_cpu_int8_product *p = t->product;
    const uint8_t *rows[TILE_ROWS];
    UNROLL
    for (int r = 0; r < TILE_ROWS; r++)
        rows[r] = p->rows[t->row + nt_cpu_min((size_t)r, t->height - 1)];
    for (size_t v = 0; v * LANES < t->width; v++) {
        words sums[TILE_ROWS];
        UNROLL
        for (int r = 0; r < TILE_ROWS; r++)
            sums[r] = t->start[v];
        for (size_t tap = 0; tap < p->n_segments; tap++) {
            words weights = words_load(panel_row(t, NT_CPU_PANEL_HEAD, v) + tap * PANEL_WIDTH);
            size_t offset = p->segment_offsets[tap] + (t->column + v * LANES) * FACTOR_BYTES;
            UNROLL
            for (int r = 0; r < TILE_ROWS; r++)
                sums[r] += small_products(load_factors(rows[r] + offset), weights);
        }
        UNROLL
        for (int r = 0; r < TILE_ROWS; r++)
            t->sums[r][v] = sums[r];
    }
}

static void sum_tile(tile *t)
{
    if (t->product->is_depthwise)
        sum_depthwise_tile(t);
    else if (t->width > PANEL_WIDTH / 2)
        sum_whole_tile(t);
    else
        sum_half_tile(t);
}

static void take_off_weight_zeros(tile *t, const int32_t *row_sums)
{
    for (size_t v = 0; v * LANES < t->width; v++) {
        words zeros = words_load(panel_row(t, NT_CPU_PANEL_WEIGHT_ZERO, v));
        for (size_t r = 0; r < t->height; r++)
            t->sums[r][v] -= zeros * words_splat(row_sums[t->row + r]);
    }
}

/* One vector of each row. */
INLINE void finish_vector(const tile *t, nt_cpu_int8_result result, size_t v, size_t lanes)
{
    const nt_cpu_int8_epilogue e = t->product->epilogue;
    void *out = t->product->out;
    const void *residual = t->product->residual;
    size_t pitch = t->product->pitch;
    size_t height = t->height;
    vec scale = t->scale[v];
    vec shift = (vec)words_load(panel_row(t, NT_CPU_PANEL_SHIFT, v));
    size_t at = t->row * pitch + t->column + v * LANES;
    for (size_t r = 0; r < height; r++, at += pitch) {
        vec x = words_to_floats(t->sums[r][v]) * scale + shift;
        if (result == NT_CPU_STORE_SUMS) {
            memcpy((int32_t *)out + at, &t->sums[r][v], lanes * WORD);
        } else if (result == NT_CPU_STORE_FLOATS) {
            if (residual)
                x += vec_load_first((const float *)residual + at, lanes);
            vec_store_first((float *)out + at, vec_clamp(x, e.clamp), lanes);
        } else if (result == NT_CPU_STORE_LEVELS) {
            vec_store_steps((uint8_t *)out + at, x, e.clamp, e.zero_point, lanes);
        } else {
            vec own = vec_saturate(x, e.clamp) + ROUNDER - ROUNDER;
            vec other = vec_load_steps((const uint8_t *)residual + at, e.residual_pair, lanes);
            x = own * e.own_scale + other * e.residual_pair.scale;
            vec_store_steps((uint8_t *)out + at, x, e.added_steps, e.zero_point, lanes);
        }
    }
}

INLINE void finish_as(const tile *t, nt_cpu_int8_result result)
{
    size_t whole = t->width / LANES;
    for (size_t v = 0; v < whole; v++)
        finish_vector(t, result, v, LANES);
    if (t->width % LANES != 0)
        finish_vector(t, result, whole, t->width % LANES);
}

NOINLINE void finish_tile(const tile *t)
{
    switch (t->product->epilogue.result) {
    case NT_CPU_STORE_SUMS:
        finish_as(t, NT_CPU_STORE_SUMS);
        break;
    case NT_CPU_STORE_FLOATS:
        finish_as(t, NT_CPU_STORE_FLOATS);
        break;
    case NT_CPU_STORE_LEVELS:
        finish_as(t, NT_CPU_STORE_LEVELS);
        break;
    default:
        finish_as(t, NT_CPU_STORE_ADDED_LEVELS);
    }
}

static void prefetch_results(const tile *t)
{
    const nt_cpu_int8_product *p = t->product;
    size_t size = p->epilogue.result < NT_CPU_STORE_LEVELS ? WORD : 1;
    for (size_t r = 0; r < t->height; r++) {
        size_t first = ((t->row + r) * p->pitch + t->column) * size;
        for (size_t at = first; at < first + t->width * size; at += LINE_BYTES) {
            __builtin_prefetch((char *)p->out + at, 1);
            if (p->residual)
                __builtin_prefetch((const char *)p->residual + at);
        }
    }
}

static void start_panel(tile *t)
{
    const nt_cpu_int8_product *p = t->product;
    for (size_t v = 0; v < PANEL_VECTORS; v++) {
        words excess = words_load(panel_row(t, NT_CPU_PANEL_WEIGHT_SUM, v)) * words_splat(p->zero_point);
        t->start[v] = words_load(panel_row(t, NT_CPU_PANEL_BIAS, v)) - excess;
        t->scale[v] = (vec)words_load(panel_row(t, NT_CPU_PANEL_SCALE, v));
        if (!p->scale.data || v * LANES >= t->width)
            continue;
        if (p->scale.repeats)
            t->scale[v] *= p->scale.data[0];
        else
            t->scale[v] *= vec_load_first(p->scale.data + t->column + v * LANES,
                                          nt_cpu_min(LANES, t->width - v * LANES));
    }
}

static void sum_rows(const nt_cpu_int8_product *p, int32_t *row_sums)
{
    tile t = { .product = p, .panel = p->ones, .ahead = (const char *)p->ones };
    for (t.row = 0; t.row < p->n_rows; t.row += t.height) {
        t.height = nt_cpu_min(TILE_ROWS, p->n_rows - t.row);
        sum_half_tile(&t);
        for (size_t r = 0; r < t.height; r++)
            row_sums[t.row + r] = (int32_t)t.sums[r][0][0];
    }
}

void VARIANT(int8_multiply)(const nt_cpu_int8_product *product)
{
    int32_t row_sums[NT_CPU_INT8_MOST_ROWS];
    if (product->ones)
        sum_rows(product, row_sums);

    /* The rows are shared out evenly among the tiles, since a low one would wait on its own sums. */
    size_t tiles = nt_cpu_max(nt_cpu_divide_up(product->n_rows, TILE_ROWS), 1);
    size_t low = product->n_rows / tiles;
    size_t taller_rows = product->n_rows % tiles * (low + 1);
    size_t panel_words = (NT_CPU_PANEL_HEAD + product->n_segments * product->segment_words) * PANEL_WIDTH;
    tile t;
    t.product = product;
    t.panel = product->panels;
    t.ahead_step = (size_t)PANEL_WIDTH * WORD / tiles;
    for (t.column = 0; t.column < product->columns; t.column += PANEL_WIDTH, t.panel += panel_words) {
        t.width = nt_cpu_min(PANEL_WIDTH, product->columns - t.column);
        const int32_t *next =
            t.column + t.width < product->columns ? t.panel + panel_words : product->upcoming;
        t.ahead = (const char *)(next ? next : t.panel);
        start_panel(&t);
        for (t.row = 0; t.row < product->n_rows; t.row += t.height) {
            t.height = low + (t.row < taller_rows);
            prefetch_results(&t);
            sum_tile(&t);
            if (product->ones)
                take_off_weight_zeros(&t, row_sums);
            finish_tile(&t);
        }
    }
}
