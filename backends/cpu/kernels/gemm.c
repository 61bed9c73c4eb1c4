/* The matrix product that Gemm, MatMul and the convolutions share.
 *
 * The depth is cut into slabs, so that a slab of one panel stays in a near cache while the rows pass
 * by it a tile at a time. Meanwhile the slab that comes next is prefetched. */
#include "backends/cpu/kernels/vector.h"

enum {
    TILE_ROWS = NT_CPU_TILE_ROWS,
    ROW_VECTORS = 8, /* a lone row takes several panels at once, to have enough sums in flight */
    ROW_WIDTH = ROW_VECTORS * LANES,
    IS_WIDE = PANEL_WIDTH > 16,
    SLAB_DEPTH = IS_WIDE ? 512 : 256, /* processors with wide vectors have a large, fast second-level cache */
    PREFETCHES = IS_WIDE ? 2 : 1      /* for each unit of depth; with these, two tiles cover a slab */
};

/* Either whole segments, or a part of one. */
typedef struct slab {
    const size_t *offsets;
    size_t n_segments;
    size_t start; /* within each segment */
    size_t length;
    size_t first; /* its place in the whole depth */
} slab;

/* A few rows by a few vectors of columns, over one slab. */
typedef struct tile {
    const float *const *rows;
    size_t width;
    slab slab;
    const float *weights;
    size_t panel_stride;
    const char *ahead; /* its share of the slab that comes next, to prefetch */
    size_t ahead_step; /* from one prefetch to the next */
    float *out;
    size_t pitch;
    nt_cpu_epilogue epilogue;
} tile;

typedef struct tile_shape {
    int rows;
    int vectors;
    size_t last_lanes; /* in use in the last vector; the panel has zeros for the rest */
} tile_shape;

/* The rows are shared out evenly among the tiles, since a low one would wait on its own sums. */
typedef struct tile_heights {
    size_t count;
    size_t low;
    size_t n_taller;
} tile_heights;

typedef vec tile_sums[TILE_ROWS][ROW_VECTORS];

INLINE size_t lanes_of(tile_shape shape, int vector)
{
    return vector + 1 == shape.vectors ? shape.last_lanes : LANES;
}

INLINE void start_tile(const tile *t, tile_shape shape, tile_sums sums)
{
    UNROLL
    for (int v = 0; v < shape.vectors; v++) {
        size_t column = (size_t)v * LANES;
        vec bias =
            t->epilogue.bias ? vec_load_first(t->epilogue.bias + column, lanes_of(shape, v)) : vec_splat(0);
        UNROLL
        for (int r = 0; r < shape.rows; r++)
            sums[r][v] = bias;
    }
}

INLINE void accumulate(const float *const *rows, size_t k, const float *weights, size_t panel_stride,
                       tile_shape shape, tile_sums sums)
{
    vec b[ROW_VECTORS];
    UNROLL
    for (int v = 0; v < shape.vectors; v++)
        b[v] = vec_load(weights + v / PANEL_VECTORS * panel_stride + v % PANEL_VECTORS * LANES);
    UNROLL
    for (int r = 0; r < shape.rows; r++) {
        vec a = vec_splat(rows[r][k]);
        UNROLL
        for (int v = 0; v < shape.vectors; v++)
            sums[r][v] += a * b[v];
    }
}

INLINE void finish_tile(const tile *t, tile_shape shape, tile_sums sums)
{
    float *out = t->out;
    const float *residual = t->epilogue.residual;
    size_t pitch = t->pitch;
    nt_cpu_clamp clamp = t->epilogue.clamp;
    if (residual) {
        UNROLL
        for (int r = 0; r < shape.rows; r++) {
            UNROLL
            for (int v = 0; v < shape.vectors; v++)
                sums[r][v] += vec_load_first(residual + r * pitch + v * LANES, lanes_of(shape, v));
        }
    }
    UNROLL
    for (int r = 0; r < shape.rows; r++) {
        UNROLL
        for (int v = 0; v < shape.vectors; v++)
            vec_store_first(out + r * pitch + v * LANES, vec_clamp(sums[r][v], clamp), lanes_of(shape, v));
    }
}

INLINE void multiply_tile(const tile *t, tile_shape shape)
{
    tile_sums sums;
    start_tile(t, shape, sums);
    const float *weights = t->weights;
    const char *ahead = t->ahead;
    for (size_t segment = 0; segment < t->slab.n_segments; segment++) {
        const float *rows[TILE_ROWS];
        UNROLL
        for (int r = 0; r < shape.rows; r++)
            rows[r] = t->rows[r] + t->slab.offsets[segment] + t->slab.start;

#pragma GCC unroll 2 /* unrolled by hand, this loop makes GCC spill the sums */
        for (size_t k = 0; k < t->slab.length; k++) {
            UNROLL
            for (int i = 0; i < PREFETCHES; i++) {
                __builtin_prefetch(ahead, 0, 2);
                ahead += t->ahead_step;
            }
            accumulate(rows, k, weights, t->panel_stride, shape, sums);
            weights += PANEL_WIDTH;
        }
    }
    finish_tile(t, shape, sums);
}

INLINE void multiply_any_height(const tile *t, size_t height, int vectors, size_t last_lanes)
{
    UNROLL
    for (int rows = TILE_ROWS; rows > 0; rows--) {
        if (height == (size_t)rows)
            multiply_tile(t, (tile_shape){ rows, vectors, last_lanes });
    }
}

/* Each kernel is a function of its own, so that its loop has all the registers. */
typedef void tile_kernel(const tile *t, size_t height);

NOINLINE void panel_tile(const tile *t, size_t height)
{
    multiply_any_height(t, height, PANEL_VECTORS, LANES);
}

NOINLINE void narrow_tile(const tile *t, size_t height)
{
    UNROLL
    for (int vectors = 1; vectors <= PANEL_VECTORS; vectors++) {
        if (nt_cpu_divide_up(t->width, LANES) == (size_t)vectors)
            multiply_any_height(t, height, vectors, (t->width - 1) % LANES + 1);
    }
}

NOINLINE void lone_row_tile(const tile *t, size_t height)
{
    (void)height;
    multiply_tile(t, (tile_shape){ 1, ROW_VECTORS, LANES });
}

/* The kernel that covers the most of the columns that are left, and how many that is. */
static tile_kernel *choose_kernel(size_t rows, size_t left, size_t *width)
{
    if (rows == 1 && left >= ROW_WIDTH) {
        *width = ROW_WIDTH;
        return lone_row_tile;
    }
    if (left >= PANEL_WIDTH) {
        *width = PANEL_WIDTH;
        return panel_tile;
    }
    *width = left;
    return narrow_tile;
}

/* Moves the tile down all the rows. */
static void multiply_strip(tile *t, tile_heights heights, tile_kernel *kernel)
{
    size_t ahead_bytes = PREFETCHES * t->ahead_step * t->slab.n_segments * t->slab.length;
    for (size_t i = 0;;) {
        size_t height = heights.low + (i < heights.n_taller);
        kernel(t, height);
        activate_stored(&t->epilogue, t->out, height, t->width, t->pitch);
        if (++i == heights.count)
            return;
        t->rows += height;
        t->ahead += ahead_bytes;
        t->out += height * t->pitch;
        if (t->epilogue.residual)
            t->epilogue.residual += height * t->pitch;
    }
}

static size_t slab_depth(slab part)
{
    return part.n_segments * part.length;
}

static slab slab_at(const nt_cpu_gemm *g, size_t first)
{
    size_t length = g->segment_length;
    if (g->n_segments * length <= SLAB_DEPTH)
        return (slab){ g->segment_offsets, g->n_segments, 0, length, 0 };
    size_t segment = first / length;
    size_t start = first % length;
    if (length <= SLAB_DEPTH) {
        size_t count = nt_cpu_min(SLAB_DEPTH / length, g->n_segments - segment);
        return (slab){ g->segment_offsets + segment, count, 0, length, first };
    }
    size_t even_length = nt_cpu_divide_up(length, nt_cpu_divide_up(length, SLAB_DEPTH));
    return (slab){ g->segment_offsets + segment, 1, start, nt_cpu_min(even_length, length - start), first };
}

/* The first slab brings in the bias and the residual, later ones add to the output, and the last clamps. */
static nt_cpu_epilogue slab_epilogue(const nt_cpu_gemm *g, bool is_first, bool is_last)
{
    nt_cpu_epilogue epilogue = is_first ? g->epilogue : (nt_cpu_epilogue){ .residual = g->out };
    epilogue.clamp = is_last ? g->epilogue.clamp : NT_CPU_NO_CLAMP;
    epilogue.activation = is_last ? g->epilogue.activation : (nt_cpu_activation){ 0 };
    return epilogue;
}

static void multiply_slab(const nt_cpu_gemm *g, slab part, size_t depth)
{
    size_t end = part.first + slab_depth(part);
    nt_cpu_epilogue epilogue = slab_epilogue(g, part.first == 0, end == depth);
    const float *weights = g->panels + part.first * PANEL_WIDTH;
    const float *after = g->upcoming ? g->upcoming : weights;
    if (end < depth)
        after = g->panels + nt_cpu_min(end, depth - slab_depth(part)) * PANEL_WIDTH;

    size_t tiles = nt_cpu_divide_up(g->n_rows, TILE_ROWS);
    tile_heights heights = { tiles, g->n_rows / tiles, g->n_rows % tiles };
    tile t;
    t.slab = part;
    t.panel_stride = depth * PANEL_WIDTH;
    t.ahead_step = g->n_rows > 1 ? PANEL_WIDTH * sizeof(float) / tiles / PREFETCHES : 0;
    t.pitch = g->pitch;
    for (size_t column = 0; column < g->columns; column += t.width) {
        size_t panel = column / PANEL_WIDTH;
        bool is_last_panel = (panel + 1) * PANEL_WIDTH >= g->columns;
        t.rows = g->rows;
        t.weights = weights + panel * t.panel_stride + column % PANEL_WIDTH;
        t.ahead = (const char *)(is_last_panel ? after : weights + (panel + 1) * t.panel_stride);
        t.out = g->out + column;
        t.epilogue = nt_cpu_epilogue_at(epilogue, column, column);
        multiply_strip(&t, heights, choose_kernel(g->n_rows, g->columns - column, &t.width));
    }
}

void VARIANT(gemm)(const nt_cpu_gemm *gemm)
{
    size_t depth = gemm->n_segments * gemm->segment_length;
    size_t done = 0;
    do { /* with no depth there is still the epilogue */
        slab part = slab_at(gemm, done);
        multiply_slab(gemm, part, depth);
        done += slab_depth(part);
    } while (done < depth);
}
