/* Pooling, channels-last. It reads the image as it is, and skips the taps that fall on padding. */
#include "backends/cpu/kernels/vector.h"

enum {
    BLOCK_VECTORS = 4
};

/* The taps along one axis that fall on the image. */
typedef struct reach {
    size_t count;
    size_t position;     /* of the first */
    size_t padded_count; /* those on the padding too; `ceil_mode` may put a window partly beyond it */
} reach;

/* What one output pixel reads. */
typedef struct footprint {
    const float *in;
    size_t height;
    size_t width;
    size_t row_step;
    size_t pixel_step;
    size_t channels;
    float factor; /* of an average */
} footprint;

static size_t taps_before(const nt_cpu_axis *axis, size_t start, size_t limit)
{
    return limit <= start ? 0 : nt_cpu_min(axis->kernel, nt_cpu_divide_up(limit - start, axis->dilation));
}

INLINE reach reach_of(const nt_cpu_axis *axis, size_t out_position)
{
    size_t start = out_position * axis->stride; /* counted from the start of the padding */
    size_t image_end = axis->pad_before + axis->in;
    if (start >= axis->pad_before && start + (axis->kernel - 1) * axis->dilation < image_end)
        return (reach){ axis->kernel, start - axis->pad_before, axis->kernel };

    reach r = { .padded_count = taps_before(axis, start, image_end + axis->pad_after) };
    size_t first = taps_before(axis, start, axis->pad_before);
    r.count = taps_before(axis, start, image_end) - first;
    if (r.count > 0)
        r.position = start + first * axis->dilation - axis->pad_before;
    return r;
}

INLINE void reduce_line(bool is_max, const footprint *f, const float *in, int vectors, size_t lanes,
                        vec *results)
{
    for (size_t x = 0; x < f->width; x++) {
        UNROLL
        for (int v = 0; v < vectors; v++) {
            vec value = vec_load_first(in + x * f->pixel_step + v * LANES, lanes);
            results[v] = is_max ? vec_max(results[v], value) : results[v] + value;
        }
    }
}

/* An average is summed line by line, which keeps that of a large window precise. */
INLINE void reduce_block(bool is_max, const footprint *f, float *out, size_t channel, int vectors,
                         size_t lanes)
{
    vec results[BLOCK_VECTORS];
    UNROLL
    for (int v = 0; v < vectors; v++)
        results[v] = vec_splat(is_max ? -INFINITY : 0);
    for (size_t y = 0; y < f->height; y++) {
        vec line[BLOCK_VECTORS] = { { 0 } };
        reduce_line(is_max, f, f->in + y * f->row_step + channel, vectors, lanes, is_max ? results : line);
        UNROLL
        for (int v = 0; v < vectors; v++)
            results[v] = is_max ? results[v] : results[v] + line[v];
    }
    UNROLL
    for (int v = 0; v < vectors; v++)
        vec_store_first(out + channel + v * LANES, is_max ? results[v] : results[v] * f->factor, lanes);
}

INLINE void reduce_pixel(bool is_max, const footprint *f, float *out)
{
    size_t channel = 0;
    for (; channel + BLOCK_VECTORS * LANES <= f->channels; channel += BLOCK_VECTORS * LANES)
        reduce_block(is_max, f, out, channel, BLOCK_VECTORS, LANES);
    for (; channel + LANES <= f->channels; channel += LANES)
        reduce_block(is_max, f, out, channel, 1, LANES);
    if (channel < f->channels)
        reduce_block(is_max, f, out, channel, 1, f->channels % LANES);
}

INLINE void reduce_row(bool is_max, const nt_cpu_window_row *row)
{
    const nt_cpu_window *w = row->window;
    reach down = reach_of(&w->y, row->y);
    footprint f = { .height = down.count,
                    .row_step = w->y.dilation * w->x.in * w->channels,
                    .pixel_step = w->x.dilation * w->channels,
                    .channels = w->channels };
    bool counts_padding = row->op == NT_CPU_AVERAGE_POOL_WITH_PADDING;
    for (size_t x = 0; x < w->x.out; x++) {
        reach across = reach_of(&w->x, x);
        f.width = across.count;
        f.in = row->image + (down.position * w->x.in + across.position) * w->channels;
        f.factor = 1 / (float)(counts_padding ? down.padded_count * across.padded_count : f.height * f.width);
        reduce_pixel(is_max, &f, row->out + x * w->channels);
    }
}

void VARIANT(window)(const nt_cpu_window_row *row)
{
    if (row->op == NT_CPU_MAX_POOL)
        reduce_row(true, row);
    else
        reduce_row(false, row);
}
