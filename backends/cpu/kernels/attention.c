/* Attention, a block of queries at a time, so that their scores never leave the cache. The weights are not
 * normalised: each result is divided by their sum instead. */
#include "backends/cpu/kernels/vector_fold.h"
#include "backends/cpu/kernels/vector_math.h"

enum {
    TILE_ROWS = NT_CPU_TILE_ROWS,
    BLOCK_ROWS = NT_CPU_QUERY_BLOCK,
    LINE_FLOATS = 16,
    DOT_KEYS = 4 /* a lone query meets so many keys at once */
};

_Static_assert(BLOCK_ROWS % TILE_ROWS == 0, "a block is made of whole tiles");

/* out[row] = factors[row] * (left[row] * right), for a block of rows. */
typedef struct product {
    const float *left[BLOCK_ROWS];
    float *out[BLOCK_ROWS];
    float factors[BLOCK_ROWS];
    size_t rows;
    size_t depth;
    size_t left_stride;
    const float *right;
    size_t right_pitch;
    size_t columns;
} product;

typedef struct tile_shape {
    int rows;
    int vectors;
    size_t lanes; /* in use in each vector */
} tile_shape;

INLINE void multiply_tile(const product *p, size_t row, size_t column, tile_shape shape)
{
    const float *left[TILE_ROWS];
    vec sums[TILE_ROWS][PANEL_VECTORS];
    UNROLL
    for (int r = 0; r < shape.rows; r++) {
        left[r] = p->left[row + r];
        UNROLL
        for (int v = 0; v < shape.vectors; v++)
            sums[r][v] = vec_splat(0);
    }
    const float *right = p->right + column;
    for (size_t k = 0; k < p->depth; k++) {
        vec b[PANEL_VECTORS];
        UNROLL
        for (int v = 0; v < shape.vectors; v++)
            b[v] = vec_load_first(right + k * p->right_pitch + v * LANES, shape.lanes);
        UNROLL
        for (int r = 0; r < shape.rows; r++) {
            vec a = vec_splat(left[r][k * p->left_stride]);
            UNROLL
            for (int v = 0; v < shape.vectors; v++)
                sums[r][v] += a * b[v];
        }
    }
    UNROLL
    for (int r = 0; r < shape.rows; r++) {
        float *out = p->out[row + r] + column;
        vec factor = vec_splat(p->factors[row + r]);
        UNROLL
        for (int v = 0; v < shape.vectors; v++)
            vec_store_first(out + v * LANES, sums[r][v] * factor, shape.lanes);
    }
}

INLINE void multiply_strip(const product *p, size_t column, tile_shape shape)
{
    for (size_t row = 0; row < p->rows; row += (size_t)shape.rows)
        multiply_tile(p, row, column, shape);
}

INLINE void multiply(const product *p, int tile_rows)
{
    size_t whole = p->columns / LANES * LANES;
    for (size_t column = 0; column < whole; column += PANEL_WIDTH) {
        size_t width = nt_cpu_min(whole - column, PANEL_WIDTH);
        UNROLL
        for (int vectors = PANEL_VECTORS; vectors > 0; vectors--) {
            if (width == (size_t)vectors * LANES)
                multiply_strip(p, column, (tile_shape){ tile_rows, vectors, LANES });
        }
    }
    if (whole < p->columns)
        multiply_strip(p, whole, (tile_shape){ tile_rows, 1, p->columns % LANES });
}

/* The last tile is filled up with repeats of the last row. */
NOINLINE void multiply_by_tiles(product *p)
{
    for (size_t r = p->rows; r % TILE_ROWS != 0; r++) {
        p->left[r] = p->left[r - 1];
        p->out[r] = p->out[r - 1];
        p->factors[r] = p->factors[r - 1];
    }
    multiply(p, TILE_ROWS);
}

NOINLINE void multiply_by_rows(const product *p)
{
    multiply(p, 1);
}

INLINE vec load_strided(const float *from, size_t stride, size_t lanes)
{
    if (stride == 1)
        return vec_load_first(from, lanes);
    if (stride == 0)
        return vec_splat(*from);
    float elements[LANES] = { 0 };
    for (size_t i = 0; i < lanes; i++)
        elements[i] = from[i * stride];
    return vec_load(elements);
}

INLINE vec_mask load_truths(const int8_t *from, size_t stride, size_t lanes)
{
    uint8_t elements[LANES] = { 0 };
    if (stride == 1 && lanes == LANES) {
        memcpy(elements, from, LANES);
    } else {
        for (size_t i = 0; i < lanes; i++)
            elements[i] = from[i * stride];
    }
    vec_mask truths = { 0 };
    UNROLL
    for (int i = 0; i < LANES; i++)
        truths[i] = elements[i];
    return truths != 0;
}

/* Copies a matrix into rows that are filled up to whole vectors. */
static void pack(nt_cpu_head_matrix matrix, size_t rows, size_t columns, float *to)
{
    const float *from = matrix.data;
    size_t pitch = nt_cpu_head_pitch(columns);
    size_t whole = matrix.row_stride == 1 ? columns / LANES * LANES : 0;
    if (whole > 0)
        VARIANT(transpose)(from, matrix.column_stride, to, pitch, whole, rows);
    for (size_t r = 0; r < rows; r++) {
        size_t c = whole;
        for (; matrix.column_stride == 1 && c + LANES <= columns; c += LANES)
            vec_store(to + r * pitch + c, vec_load(from + r * matrix.row_stride + c));
        for (; c < columns; c += LANES) {
            const float *start = from + r * matrix.row_stride + c * matrix.column_stride;
            vec_store(to + r * pitch + c,
                      load_strided(start, matrix.column_stride, nt_cpu_min(LANES, columns - c)));
        }
    }
}

INLINE void mask_vector(const nt_cpu_mask *mask, size_t offset, float *at, size_t lanes)
{
    size_t stride = mask->matrix.column_stride;
    vec x = vec_load_first(at, lanes);
    if (mask->kind == NT_CPU_MASK_ADDS) {
        x += load_strided((const float *)mask->matrix.data + offset, stride, lanes);
    } else {
        vec_mask truths = load_truths((const int8_t *)mask->matrix.data + offset, stride, lanes);
        x = vec_select(mask->kind == NT_CPU_MASK_KEEPS ? truths : ~truths, x, vec_splat(mask->filler));
    }
    vec_store_first(at, x, lanes);
}

/* Masks what a product has made, whose first row is that of `query`. */
static void apply_mask(nt_cpu_mask mask, size_t query, const product *p, size_t columns)
{
    size_t whole = columns / LANES * LANES;
    for (size_t r = 0; r < p->rows && mask.kind != NT_CPU_NO_MASK; r++) {
        size_t offset = (query + r) * mask.matrix.row_stride;
        float *row = p->out[r];
        for (size_t c = 0; c < whole; c += LANES)
            mask_vector(&mask, offset + c * mask.matrix.column_stride, row + c, LANES);
        if (whole < columns)
            mask_vector(&mask, offset + whole * mask.matrix.column_stride, row + whole, columns % LANES);
    }
}

/* The scores of one query, from keys that have not been packed. */
static void score_in_place(const nt_cpu_head *h, const float *query, float *scores)
{
    const float *keys = h->keys.data;
    for (size_t key = 0; key < h->n_keys; key += DOT_KEYS) {
        vec sums[DOT_KEYS] = { { 0 } };
        for (size_t i = 0; i < h->key_size; i += LANES) {
            size_t lanes = nt_cpu_min(LANES, h->key_size - i);
            vec q = vec_load_first(query + i, lanes);
            UNROLL
            for (int k = 0; k < DOT_KEYS; k++) {
                size_t start = nt_cpu_min(key + k, h->n_keys - 1) * h->keys.column_stride;
                sums[k] += q * vec_load_first(keys + start + i, lanes);
            }
        }
        UNROLL
        for (int k = 0; k < DOT_KEYS; k++)
            scores[key + k] = vec_fold_sum(sums[k]) * h->scale;
    }
}

/* True if the last mask is a row of floats for each query, which is added as the largest score is sought. */
static bool ends_with_bias(const nt_cpu_head *h)
{
    const nt_cpu_mask *last = &h->masks[NT_CPU_MOST_MASKS - 1];
    return last->kind == NT_CPU_MASK_ADDS && last->matrix.column_stride == 1;
}

static void score(const nt_cpu_head *h, size_t first, product *p)
{
    p->depth = h->key_size;
    p->left_stride = h->queries.column_stride;
    p->right = h->packed_keys;
    p->right_pitch = nt_cpu_head_pitch(h->n_keys);
    p->columns = nt_cpu_round_up(h->n_keys, LANES);
    for (size_t r = 0; r < p->rows; r++) {
        p->left[r] = (const float *)h->queries.data + (first + r) * h->queries.row_stride;
        p->out[r] = h->scores + r * p->right_pitch;
        p->factors[r] = h->scale;
        if (h->is_in_place)
            score_in_place(h, p->left[r], p->out[r]);
    }
    if (!h->is_in_place)
        multiply_by_tiles(p);
    for (int i = 0; i < NT_CPU_MOST_MASKS - ends_with_bias(h); i++)
        apply_mask(h->masks[i], first, p, h->n_keys);
}

/* It fills the last vector with scores of no weight. It may miss a NaN, which then spreads through the sum.
 */
INLINE float largest_score(float *scores, const float *bias, size_t count)
{
    vec largest = vec_splat(-INFINITY);
    size_t whole = count / LANES * LANES;
    if (whole < count) {
        vec x = vec_load(scores + whole);
        if (bias)
            x += vec_load_first(bias + whole, count % LANES);
        largest = vec_select(vec_first_lanes(count % LANES), x, largest);
        vec_store(scores + whole, largest);
    }
    for (size_t i = 0; i < whole; i += LANES) {
        vec x = vec_load(scores + i);
        if (bias) {
            x += vec_load(bias + i);
            vec_store(scores + i, x);
        }
        largest = vec_at_least(largest, x);
    }
    return vec_fold_max(largest);
}

INLINE void prefetch_row(const float *matrix, size_t row, size_t pitch, size_t length)
{
    for (size_t i = 0; matrix && i < length; i += LINE_FLOATS)
        __builtin_prefetch(matrix + row * pitch + i, 0, 2);
}

/* A head's rows are short and far apart, which processors don't foresee. */
INLINE void prefetch_upcoming(const nt_cpu_head *h, size_t row)
{
    prefetch_row(h->upcoming.queries, row, h->queries.row_stride, h->key_size);
    prefetch_row(h->upcoming.out, row, h->out_pitch, h->value_size);
    if (row < h->n_keys) {
        prefetch_row(h->upcoming.keys, row, h->keys.column_stride, h->key_size);
        prefetch_row(h->upcoming.values, row, h->values.row_stride, h->value_size);
    }
}

/* Turns the scores that `p` has made into weights, and sets the factors that would make each row's add up to
 * 1. The rows take each stage in turn, so that none waits for its own reduction. */
static void weigh(const nt_cpu_head *h, size_t first, product *p)
{
    size_t n_keys = h->n_keys;
    nt_cpu_head_matrix bias = h->masks[NT_CPU_MOST_MASKS - 1].matrix;
    bool has_bias = ends_with_bias(h);
    float largest[BLOCK_ROWS];
    for (size_t r = 0; r < p->rows; r++) {
        if (has_bias)
            largest[r] =
                largest_score(p->out[r], (const float *)bias.data + (first + r) * bias.row_stride, n_keys);
        else
            largest[r] = largest_score(p->out[r], NULL, n_keys);
    }
    for (size_t r = 0; r < p->rows; r++) {
        prefetch_upcoming(h, first + r);
        float *row = p->out[r];
        vec sum = { 0 };
        for (size_t i = 0; i < n_keys; i += LANES) {
            vec weight = vec_exp_bounded(vec_load(row + i) - largest[r]);
            vec_store(row + i, weight);
            sum += weight;
        }
        p->factors[r] = 1 / vec_fold_sum(sum);
    }
    for (size_t r = 0; r < p->rows; r++) {
        if (n_keys == 0 || (h->zeroes_nans && isnan(p->factors[r]))) {
            memset(p->out[r], 0, n_keys * sizeof(float));
            p->factors[r] = 1;
        }
    }
}

static void mix_values(const nt_cpu_head *h, size_t first, product *p)
{
    p->depth = h->n_keys;
    p->left_stride = 1;
    p->right = h->is_in_place ? h->values.data : h->packed_values;
    p->right_pitch = h->is_in_place ? h->values.row_stride : nt_cpu_head_pitch(h->value_size);
    p->columns = h->value_size;
    for (size_t r = 0; r < p->rows; r++) {
        p->left[r] = p->out[r];
        p->out[r] = h->out + (first + r) * h->out_pitch;
    }
    if (h->is_in_place)
        multiply_by_rows(p);
    else
        multiply_by_tiles(p);
    apply_mask(h->result_mask, first, p, h->value_size);
}

void VARIANT(attention)(const nt_cpu_head *head, size_t first, size_t end)
{
    if (!head->is_in_place) {
        pack(head->keys, head->key_size, head->n_keys, head->packed_keys);
        pack(head->values, head->n_keys, head->value_size, head->packed_values);
    }
    for (; first < end; first += BLOCK_ROWS) {
        product p;
        p.rows = nt_cpu_min(BLOCK_ROWS, end - first);
        score(head, first, &p);
        weigh(head, first, &p);
        mix_values(head, first, &p);
    }
}
