/* Depthwise convolution, channels-last. For the common filters a tile of neighbouring pixels is summed in
 * registers, so that an input is loaded once for each line of taps. Taps that fall on padding are skipped. */
#include "backends/cpu/kernels/depthwise.h"

#include "backends/cpu/kernels/vector.h"

enum {
    WIDE_TILE = 7, /* with a line of weights and an input, it fits in 16 registers */
    NARROW_TILE = 4,
    MOST_TAPS = 7, /* along each axis, for a tile */
    STRIP_ROWS = 4 /* rows that are made together, while the lines that they share are in the nearest cache */
};

/* What one output row reads. */
typedef struct row_taps {
    const float *lines[MOST_TAPS]; /* those that are not padding */
    size_t n_lines;
    const float *weights; /* of the first of them */
} row_taps;

/* The same neighbouring pixels of a few output rows. */
typedef struct tile {
    row_taps rows[STRIP_ROWS];
    size_t n_rows;
    size_t width;
    size_t start;  /* of the first tap that is not padding, in a line */
    size_t lead;   /* pixels of padding before the inputs */
    size_t trail;  /* and after them */
    size_t offset; /* in the output */
} tile;

typedef struct tile_shape {
    int taps;
    int stride;
    int width;
} tile_shape;

/* Hides how the offset was made. Otherwise compilers keep every multiple of the step, and spill them. */
INLINE size_t advanced(size_t offset, size_t step)
{
    offset += step;
    __asm__("" : "+r"(offset));
    return offset;
}

INLINE void add_line(const tile *t, tile_shape shape, const float *in, size_t pitch, const vec *weights,
                     vec *sums)
{
    int span = (shape.width - 1) * shape.stride + shape.taps;
    size_t at = 0;
    UNROLL
    for (int i = 0; i < span; i++) {
        int after = span - 1 - i;
        if ((i < shape.taps / 2 && (size_t)i < t->lead) ||
            (after < shape.taps / 2 && (size_t)after < t->trail))
            continue;
        vec value = vec_load((const float *)((const char *)in + at));
        at = advanced(at, pitch * sizeof(float));
        UNROLL
        for (int k = 0; k < shape.taps; k++) {
            if (i >= k && (i - k) % shape.stride == 0 && (i - k) / shape.stride < shape.width)
                sums[(i - k) / shape.stride] += value * weights[k];
        }
    }
}

INLINE void convolve_vector(const nt_cpu_depthwise *d, const tile *t, tile_shape shape, size_t row,
                            size_t channel)
{
    vec sums[WIDE_TILE];
    vec bias = d->epilogue.bias ? vec_load(d->epilogue.bias + channel) : vec_splat(0);
    UNROLL
    for (int p = 0; p < shape.width; p++)
        sums[p] = bias;

    const row_taps *taps = &t->rows[row];
    size_t tap = channel;
    for (size_t line = 0; line < taps->n_lines; line++) {
        vec weights[MOST_TAPS];
        UNROLL
        for (int k = 0; k < shape.taps; k++, tap = advanced(tap, d->weight_pitch))
            weights[k] = vec_load(taps->weights + tap);
        add_line(t, shape, taps->lines[line] + t->start + channel, d->in_pitch, weights, sums);
    }

    size_t first = t->offset + row * d->x.out * d->out_pitch + channel;
    size_t at = first;
    if (d->epilogue.residual) {
        UNROLL
        for (int p = 0; p < shape.width; p++, at = advanced(at, d->out_pitch))
            sums[p] += vec_load(d->epilogue.residual + at);
    }
    at = first;
    UNROLL
    for (int p = 0; p < shape.width; p++, at = advanced(at, d->out_pitch))
        vec_store(d->out + at, vec_clamp(sums[p], d->epilogue.clamp));
}

/* The last vector of channels overlaps the one before, if it would not be full. */
INLINE void convolve_tile(const nt_cpu_depthwise *restrict d, const tile *restrict t, tile_shape shape)
{
    for (size_t row = 0; row < t->n_rows; row++) {
        for (size_t next = 0; next < d->channels; next += LANES)
            convolve_vector(d, t, shape, row, nt_cpu_min(next, d->channels - LANES));
    }
}

INLINE void convolve_either_tile(const nt_cpu_depthwise *d, const tile *t, int taps, int stride)
{
    if (t->width == WIDE_TILE)
        convolve_tile(d, t, (tile_shape){ taps, stride, WIDE_TILE });
    else
        convolve_tile(d, t, (tile_shape){ taps, stride, NARROW_TILE });
}

typedef void tile_kernel(const nt_cpu_depthwise *d, const tile *t);

NOINLINE void three_taps(const nt_cpu_depthwise *restrict d, const tile *restrict t)
{
    convolve_either_tile(d, t, 3, 1);
}

NOINLINE void three_taps_halving(const nt_cpu_depthwise *restrict d, const tile *restrict t)
{
    convolve_either_tile(d, t, 3, 2);
}

NOINLINE void five_taps(const nt_cpu_depthwise *restrict d, const tile *restrict t)
{
    convolve_either_tile(d, t, 5, 1);
}

NOINLINE void five_taps_halving(const nt_cpu_depthwise *restrict d, const tile *restrict t)
{
    convolve_either_tile(d, t, 5, 2);
}

NOINLINE void seven_taps(const nt_cpu_depthwise *restrict d, const tile *restrict t)
{
    convolve_either_tile(d, t, 7, 1);
}

/* NULL if the pixels must be made one by one. */
static tile_kernel *choose_kernel(const nt_cpu_depthwise *d)
{
    const nt_cpu_axis *x = &d->x;
    if (d->channels < LANES || d->y.kernel > MOST_TAPS || d->y.dilation != 1 || x->dilation != 1 ||
        x->out < NARROW_TILE || x->stride > 2 || nt_cpu_max(x->pad_before, x->pad_after) > x->kernel / 2)
        return NULL;
    if (x->kernel == 3)
        return x->stride == 1 ? three_taps : three_taps_halving;
    if (x->kernel == 5)
        return x->stride == 1 ? five_taps : five_taps_halving;
    return x->kernel == 7 && x->stride == 1 ? seven_taps : NULL;
}

/* Of a tap. One in the leading padding wraps around, and so fails the same test as one past the end. */
static size_t position_of(const nt_cpu_axis *axis, size_t out, size_t tap)
{
    return out * axis->stride + tap * axis->dilation - axis->pad_before;
}

static const float *line_at(const nt_cpu_depthwise *d, size_t y)
{
    return d->in + (y & d->line_mask) * d->x.in * d->in_pitch;
}

static void find_lines(const nt_cpu_depthwise *d, size_t row, row_taps *t)
{
    t->n_lines = 0;
    t->weights = d->weights;
    for (size_t tap = 0; tap < d->y.kernel; tap++) {
        size_t y = position_of(&d->y, d->first_row + row, tap);
        if (y >= d->y.in)
            continue;
        if (t->n_lines == 0)
            t->weights += tap * d->x.kernel * d->weight_pitch;
        t->lines[t->n_lines++] = line_at(d, y);
    }
}

/* The last tile of a row overlaps the one before, if it would not be full. */
static void convolve_strip(const nt_cpu_depthwise *d, size_t first_row, size_t n_rows, tile_kernel *kernel)
{
    const nt_cpu_axis *axis = &d->x;
    tile t;
    t.n_rows = n_rows;
    for (size_t r = 0; r < n_rows; r++)
        find_lines(d, first_row + r, &t.rows[r]);
    size_t row_pitch = axis->out * d->out_pitch;
    for (size_t next = 0; next < axis->out; next += t.width) {
        t.width = axis->out - next > NARROW_TILE && axis->out >= WIDE_TILE ? WIDE_TILE : NARROW_TILE;
        size_t x = nt_cpu_min(next, axis->out - t.width);
        size_t begin = x * axis->stride; /* counted from the start of the padding */
        size_t end = begin + (t.width - 1) * axis->stride + axis->kernel;
        t.lead = axis->pad_before - nt_cpu_min(begin, axis->pad_before);
        t.trail = end - nt_cpu_min(end, axis->pad_before + axis->in);
        t.start = (begin + t.lead - axis->pad_before) * d->in_pitch;
        t.offset = first_row * row_pitch + x * d->out_pitch;
        kernel(d, &t);
        for (size_t r = 0; r < n_rows; r++)
            activate_stored(&d->epilogue, d->out + t.offset + r * row_pitch, t.width, d->channels,
                            d->out_pitch);
    }
}

INLINE void add_tap(const float *in, const float *weights, float *sums, size_t channel, size_t lanes)
{
    vec product = vec_load_first(in + channel, lanes) * vec_load_first(weights + channel, lanes);
    vec_store_first(sums + channel, vec_load_first(sums + channel, lanes) + product, lanes);
}

/* For any window. It sums in the output, tap by tap. */
static void convolve_pixel(const nt_cpu_depthwise *d, size_t row, size_t column)
{
    size_t channels = d->channels;
    size_t whole = channels / LANES * LANES;
    size_t offset = (row * d->x.out + column) * d->out_pitch;
    float *sums = d->out + offset;
    memset(sums, 0, channels * sizeof(float));
    for (size_t down = 0; down < d->y.kernel; down++) {
        size_t y = position_of(&d->y, d->first_row + row, down);
        for (size_t across = 0; y < d->y.in && across < d->x.kernel; across++) {
            size_t x = position_of(&d->x, column, across);
            if (x >= d->x.in)
                continue;
            const float *in = line_at(d, y) + x * d->in_pitch;
            const float *weights = d->weights + (down * d->x.kernel + across) * d->weight_pitch;
            for (size_t c = 0; c < whole; c += LANES)
                add_tap(in, weights, sums, c, LANES);
            if (whole < channels)
                add_tap(in, weights, sums, whole, channels % LANES);
        }
    }
    for (size_t c = 0; c < channels; c += LANES) {
        size_t lanes = nt_cpu_min(LANES, channels - c);
        vec_finish(vec_load_first(sums + c, lanes), &d->epilogue, c, d->out, offset + c, lanes);
    }
    activate_stored(&d->epilogue, sums, 1, channels, 0);
}

void VARIANT(depthwise)(const nt_cpu_depthwise *depthwise)
{
    tile_kernel *kernel = choose_kernel(depthwise);
    size_t n_rows = depthwise->n_rows;
    if (kernel) {
        for (size_t row = 0; row < n_rows; row += STRIP_ROWS)
            convolve_strip(depthwise, row, nt_cpu_min(STRIP_ROWS, n_rows - row), kernel);
        return;
    }
    for (size_t row = 0; row < n_rows; row++) {
        for (size_t column = 0; column < depthwise->x.out; column++)
            convolve_pixel(depthwise, row, column);
    }
}
