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

/* Neighbouring pixels of one output row. */
typedef struct tile {
    const float *lines[MOST_TAPS]; /* those that are not padding */
    size_t n_lines;
    const float *weights; /* of the first of them */
    size_t start;         /* of the first tap in a line; it wraps around if that is padding */
    size_t lead;          /* pixels of padding before the inputs */
    size_t trail;         /* and after them */
    size_t offset;        /* in the output */
} tile;

typedef struct tile_shape {
    int taps;
    int stride;
    int width;
} tile_shape;

INLINE void add_line(const nt_cpu_depthwise *d, const tile *t, tile_shape shape, size_t line, size_t channel,
                     vec *sums)
{
    vec weights[MOST_TAPS];
    const float *tap = t->weights + line * shape.taps * d->weight_pitch + channel;
    UNROLL
    for (int k = 0; k < shape.taps; k++)
        weights[k] = vec_load(tap + k * d->weight_pitch);

    const float *in = t->lines[line];
    size_t at = t->start + channel;
    int span = (shape.width - 1) * shape.stride + shape.taps;
    UNROLL
    for (int i = 0; i < span; i++, at += d->in_pitch) {
        int after = span - 1 - i;
        if ((i < shape.taps / 2 && (size_t)i < t->lead) ||
            (after < shape.taps / 2 && (size_t)after < t->trail))
            continue;
        vec value = vec_load(in + at);
        UNROLL
        for (int k = 0; k < shape.taps; k++) {
            if (i >= k && (i - k) % shape.stride == 0 && (i - k) / shape.stride < shape.width)
                sums[(i - k) / shape.stride] += value * weights[k];
        }
    }
}

/* The last vector of channels overlaps the one before, if it would not be full. */
INLINE void convolve_tile(const nt_cpu_depthwise *whole, const tile *t, tile_shape shape)
{
    const nt_cpu_depthwise d = *whole; /* which the stores can't change */
    for (size_t next = 0; next < d.channels; next += LANES) {
        size_t channel = nt_cpu_min(next, d.channels - LANES);
        vec sums[WIDE_TILE];
        vec bias = d.epilogue.bias ? vec_load(d.epilogue.bias + channel) : vec_splat(0);
        UNROLL
        for (int p = 0; p < shape.width; p++)
            sums[p] = bias;
        for (size_t line = 0; line < t->n_lines; line++)
            add_line(&d, t, shape, line, channel, sums);
        size_t at = t->offset + channel;
        if (d.epilogue.residual) {
            UNROLL
            for (int p = 0; p < shape.width; p++)
                sums[p] += vec_load(d.epilogue.residual + at + p * d.out_pitch);
        }
        UNROLL
        for (int p = 0; p < shape.width; p++, at += d.out_pitch)
            vec_store(d.out + at, vec_clamp(sums[p], d.epilogue.clamp));
    }
}

INLINE void convolve_either_tile(const nt_cpu_depthwise *d, const tile *t, size_t width, int taps, int stride)
{
    if (width == WIDE_TILE)
        convolve_tile(d, t, (tile_shape){ taps, stride, WIDE_TILE });
    else
        convolve_tile(d, t, (tile_shape){ taps, stride, NARROW_TILE });
}

typedef void tile_kernel(const nt_cpu_depthwise *d, const tile *t, size_t width);

NOINLINE void three_taps(const nt_cpu_depthwise *d, const tile *t, size_t width)
{
    convolve_either_tile(d, t, width, 3, 1);
}

NOINLINE void three_taps_halving(const nt_cpu_depthwise *d, const tile *t, size_t width)
{
    convolve_either_tile(d, t, width, 3, 2);
}

NOINLINE void five_taps(const nt_cpu_depthwise *d, const tile *t, size_t width)
{
    convolve_either_tile(d, t, width, 5, 1);
}

NOINLINE void five_taps_halving(const nt_cpu_depthwise *d, const tile *t, size_t width)
{
    convolve_either_tile(d, t, width, 5, 2);
}

NOINLINE void seven_taps(const nt_cpu_depthwise *d, const tile *t, size_t width)
{
    convolve_either_tile(d, t, width, 7, 1);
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

static void find_lines(const nt_cpu_depthwise *d, size_t row, tile *t)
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
    tile tiles[STRIP_ROWS];
    for (size_t r = 0; r < n_rows; r++)
        find_lines(d, first_row + r, &tiles[r]);
    for (size_t next = 0; next < axis->out;) {
        size_t width = axis->out - next > NARROW_TILE && axis->out >= WIDE_TILE ? WIDE_TILE : NARROW_TILE;
        size_t x = nt_cpu_min(next, axis->out - width);
        size_t begin = x * axis->stride; /* counted from the start of the padding */
        size_t end = begin + (width - 1) * axis->stride + axis->kernel;
        for (size_t r = 0; r < n_rows; r++) {
            tile *t = &tiles[r];
            t->start = (begin - axis->pad_before) * d->in_pitch;
            t->lead = axis->pad_before - nt_cpu_min(begin, axis->pad_before);
            t->trail = end - nt_cpu_min(end, axis->pad_before + axis->in);
            t->offset = ((first_row + r) * axis->out + x) * d->out_pitch;
            kernel(d, t, width);
            activate_stored(&d->epilogue, d->out + t->offset, width, d->channels, d->out_pitch);
        }
        next = x + width;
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
