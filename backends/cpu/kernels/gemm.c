/* The matrix product that Gemm, MatMul and the convolutions share.
 *
 * The depth is cut into slabs, so that a slab of one panel stays in a near cache while the rows pass
 * by it a tile at a time. Meanwhile the slab that comes next is prefetched, or what the caller wants instead.
 */
#include "backends/cpu/kernels/vector.h"

enum {
    TILE_ROWS = NT_CPU_TILE_ROWS,
    ROW_VECTORS = 8, /* a lone row takes several panels at once, to have enough sums in flight */
    ROW_WIDTH = ROW_VECTORS * LANES,
    /* Processors with wide vectors have a large and fast second-level cache. */
    SLAB_DEPTH = PANEL_WIDTH > 16 ? 512 : 256,
    LINE_BYTES = 64
};

/* Addresses to prefetch, one for each unit of depth. They may run past the memory that they are meant for. */
typedef struct sweep {
    uintptr_t address;
    size_t step;
} sweep;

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
    sweep ahead;
    uintptr_t first_end;    /* once the sweep has passed this, */
    uintptr_t second_start; /* it goes on here */
    float *out;
    size_t pitch;
    nt_cpu_epilogue epilogue;
} tile;

typedef struct tile_shape {
    int rows;
    int vectors;
    size_t last_lanes; /* in use in the last vector; the panel has zeros for the rest */
    int prefetches;    /* for each unit of depth */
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
    /* With a bound that is not yet a constant, Clang reshapes this loop and then fails to unroll it. */
    UNROLL
    for (int v = 0; v < ROW_VECTORS; v++) {
        vec bias = vec_splat(0);
        if (t->epilogue.bias && v < shape.vectors)
            bias = vec_load_first(t->epilogue.bias + v * LANES, lanes_of(shape, v));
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
    if (clamp.low != -INFINITY) {
        UNROLL
        for (int r = 0; r < shape.rows; r++) {
            UNROLL
            for (int v = 0; v < shape.vectors; v++)
                sums[r][v] = vec_at_least(sums[r][v], vec_splat(clamp.low));
        }
    }
    if (clamp.high != INFINITY) {
        UNROLL
        for (int r = 0; r < shape.rows; r++) {
            UNROLL
            for (int v = 0; v < shape.vectors; v++)
                sums[r][v] = vec_at_most(sums[r][v], vec_splat(clamp.high));
        }
    }
    UNROLL
    for (int r = 0; r < shape.rows; r++) {
        UNROLL
        for (int v = 0; v < shape.vectors; v++)
            vec_store_first(out + r * pitch + v * LANES, sums[r][v], lanes_of(shape, v));
    }
}

INLINE void multiply_tile(const tile *t, tile_shape shape)
{
    tile_sums sums;
    start_tile(t, shape, sums);
    const float *weights = t->weights;
    sweep ahead = t->ahead;
    for (size_t segment = 0; segment < t->slab.n_segments; segment++) {
        const float *rows[TILE_ROWS];
        UNROLL
        for (int r = 0; r < shape.rows; r++)
            rows[r] = t->rows[r] + t->slab.offsets[segment] + t->slab.start;

#pragma GCC unroll 2 /* unrolled by hand, this loop makes GCC spill the sums */
        for (size_t k = 0; k < t->slab.length; k++) {
            UNROLL
            for (int i = 0; i < shape.prefetches; i++) {
                // NOLINTNEXTLINE(performance-no-int-to-ptr)
                __builtin_prefetch((const char *)ahead.address + i * LINE_BYTES, 0, 2);
            }
            ahead.address += ahead.step;
            accumulate(rows, k, weights, t->panel_stride, shape, sums);
            weights += PANEL_WIDTH;
        }
    }
    finish_tile(t, shape, sums);
}

INLINE void multiply_any_height(const tile *t, size_t height, int vectors, size_t last_lanes, int prefetches)
{
    UNROLL
    for (int rows = TILE_ROWS; rows > 0; rows--) {
        if (height == (size_t)rows)
            multiply_tile(t, (tile_shape){ rows, vectors, last_lanes, prefetches });
    }
}

/* Each kernel is a function of its own, so that its loop has all the registers. */
typedef void tile_kernel(const tile *t, size_t height);

NOINLINE void panel_tile(const tile *t, size_t height)
{
    multiply_any_height(t, height, PANEL_VECTORS, LANES, 1);
}

/* With so few rows that a tile's share of the next slab is more than a cache line for each unit of depth. */
NOINLINE void hungry_tile(const tile *t, size_t height)
{
    multiply_any_height(t, height, PANEL_VECTORS, LANES, 2);
}

/* With a loop over the counts, Clang would keep the sums in memory. */
NOINLINE void narrow_tile(const tile *t, size_t height)
{
    size_t vectors = nt_cpu_divide_up(t->width, LANES);
    size_t last_lanes = (t->width - 1) % LANES + 1;
    if (vectors == 1)
        multiply_any_height(t, height, 1, last_lanes, 1);
    else if (vectors == 2 || PANEL_VECTORS == 2)
        multiply_any_height(t, height, 2, last_lanes, 1);
    else if (vectors == 3)
        multiply_any_height(t, height, 3, last_lanes, 1);
    else
        multiply_any_height(t, height, 4, last_lanes, 1);
}

NOINLINE void lone_row_tile(const tile *t, size_t height)
{
    (void)height;
    multiply_tile(t, (tile_shape){ 1, ROW_VECTORS, LANES, 0 });
}

/* The kernel that covers the most of the columns that are left. It sets the tile's width. */
static tile_kernel *choose_kernel(tile *t, size_t rows, size_t left)
{
    if (rows == 1 && left >= ROW_WIDTH) {
        t->width = ROW_WIDTH;
        return lone_row_tile;
    }
    if (left >= PANEL_WIDTH) {
        t->width = PANEL_WIDTH;
        return PANEL_WIDTH * sizeof(float) > LINE_BYTES && t->ahead.step > LINE_BYTES ? hungry_tile
                                                                                      : panel_tile;
    }
    t->width = left;
    return narrow_tile;
}

/* Moves the tile down all the rows. */
static void multiply_strip(tile *t, tile_heights heights, tile_kernel *kernel)
{
    size_t ahead_bytes = t->ahead.step * t->slab.n_segments * t->slab.length;
    for (size_t i = 0;;) {
        size_t height = heights.low + (i < heights.n_taller);
        kernel(t, height);
        activate_stored(&t->epilogue, t->out, height, t->width, t->pitch);
        t->ahead.address += ahead_bytes;
        if (t->ahead.address - t->first_end < ahead_bytes) {
            t->ahead.address = t->second_start;
            t->first_end = 0;
        }
        if (++i == heights.count)
            return;
        t->rows += height;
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

/* Spreads what is wanted evenly over the whole product, or takes as much as there is time for. */
static void sweep_wanted(const nt_cpu_gemm *g, size_t units, tile *t)
{
    const nt_cpu_stretch *wanted = g->wanted;
    size_t bytes = (wanted[0].count + wanted[1].count) * sizeof(float);
    t->ahead = (sweep){ (uintptr_t)wanted[0].start, nt_cpu_min(nt_cpu_divide_up(bytes, units), LINE_BYTES) };
    t->first_end = (uintptr_t)(wanted[0].start + wanted[0].count);
    t->second_start = (uintptr_t)wanted[1].start;
}

static void multiply_slab(const nt_cpu_gemm *g, size_t depth, tile_heights heights, tile *t)
{
    slab part = t->slab;
    size_t end = part.first + slab_depth(part);
    nt_cpu_epilogue epilogue = slab_epilogue(g, part.first == 0, end == depth);
    const float *weights = g->panels + part.first * PANEL_WIDTH;
    const float *after = g->upcoming ? g->upcoming : weights;
    if (end < depth)
        after = g->panels + nt_cpu_min(end, depth - slab_depth(part)) * PANEL_WIDTH;

    for (size_t column = 0; column < g->columns; column += t->width) {
        size_t panel = column / PANEL_WIDTH;
        bool is_last_panel = (panel + 1) * PANEL_WIDTH >= g->columns;
        t->rows = g->rows;
        t->weights = weights + panel * t->panel_stride + column % PANEL_WIDTH;
        if (!g->wanted)
            t->ahead.address = (uintptr_t)(is_last_panel ? after : weights + (panel + 1) * t->panel_stride);
        t->out = g->out + column;
        t->epilogue = nt_cpu_epilogue_at(epilogue, column, column);
        multiply_strip(t, heights, choose_kernel(t, g->n_rows, g->columns - column));
    }
}

void VARIANT(gemm)(const nt_cpu_gemm *gemm)
{
    size_t depth = gemm->n_segments * gemm->segment_length;
    size_t tiles = nt_cpu_divide_up(gemm->n_rows, TILE_ROWS);
    tile_heights heights = { tiles, gemm->n_rows / tiles, gemm->n_rows % tiles };
    tile t;
    t.panel_stride = depth * PANEL_WIDTH;
    t.pitch = gemm->pitch;
    t.ahead.step = gemm->n_rows > 1 ? nt_cpu_divide_up(PANEL_WIDTH * sizeof(float), tiles) : 0;
    t.first_end = t.second_start = 0;
    if (gemm->wanted)
        sweep_wanted(gemm, tiles * nt_cpu_divide_up(gemm->columns, PANEL_WIDTH) * nt_cpu_max(depth, 1), &t);
    size_t done = 0;
    do { /* with no depth there is still the epilogue */
        t.slab = slab_at(gemm, done);
        multiply_slab(gemm, depth, heights, &t);
        done += slab_depth(t.slab);
    } while (done < depth);
}
