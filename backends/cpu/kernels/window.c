/* Depthwise convolution and pooling, channels-last. They read the image as it is, and skip the taps that fall
 * on padding. */
#include "backends/cpu/kernels/vector.h"

enum {
    BLOCK_VECTORS = 4
};

/* The taps along one axis that fall on the image. */
typedef struct reach {
    size_t first_tap;
    size_t count;
    size_t position;     /* of the first */
    size_t padded_count; /* those on the padding too; `ceil_mode` may put a window partly beyond it */
} reach;

/* What one output pixel reads. */
typedef struct footprint {
    const float *in;
    const float *weights;
    size_t height;
    size_t width;
    size_t row_step;
    size_t pixel_step;
    size_t weight_row_step;
    size_t channels;
    float divisor;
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
        return (reach){ 0, axis->kernel, start - axis->pad_before, axis->kernel };

    reach r = { .padded_count = taps_before(axis, start, image_end + axis->pad_after) };
    size_t first = taps_before(axis, start, axis->pad_before);
    r.count = taps_before(axis, start, image_end) - first;
    if (r.count > 0) {
        r.first_tap = first;
        r.position = start + first * axis->dilation - axis->pad_before;
    }
    return r;
}

INLINE void reduce_line(nt_cpu_window_op op, const footprint *f, size_t y, size_t channel, int vectors,
                        size_t lanes, vec *results)
{
    for (size_t x = 0; x < f->width; x++) {
        const float *in = f->in + y * f->row_step + x * f->pixel_step + channel;
        size_t tap = y * f->weight_row_step + x * f->channels + channel;
        UNROLL
        for (int v = 0; v < vectors; v++) {
            vec value = vec_load_first(in + v * LANES, lanes);
            if (op == NT_CPU_DEPTHWISE)
                results[v] += value * vec_load_first(f->weights + tap + v * LANES, lanes);
            else if (op == NT_CPU_MAX_POOL)
                results[v] = vec_max(results[v], value);
            else
                results[v] += value;
        }
    }
}

/* An average is summed line by line, which keeps that of a large image precise. */
INLINE void add_line(const footprint *f, size_t y, size_t channel, int vectors, size_t lanes, vec *sums)
{
    vec line[BLOCK_VECTORS] = { { 0 } };
    reduce_line(NT_CPU_AVERAGE_POOL, f, y, channel, vectors, lanes, line);
    UNROLL
    for (int v = 0; v < vectors; v++)
        sums[v] += line[v];
}

INLINE void reduce_block(nt_cpu_window_op op, const footprint *f, const nt_cpu_epilogue *epilogue, float *out,
                         size_t channel, int vectors, size_t lanes)
{
    vec results[BLOCK_VECTORS];
    UNROLL
    for (int v = 0; v < vectors; v++)
        results[v] = vec_splat(op == NT_CPU_MAX_POOL ? -INFINITY : 0);
    for (size_t y = 0; y < f->height; y++) {
        if (op == NT_CPU_AVERAGE_POOL)
            add_line(f, y, channel, vectors, lanes, results);
        else
            reduce_line(op, f, y, channel, vectors, lanes, results);
    }
    UNROLL
    for (int v = 0; v < vectors; v++) {
        size_t at = channel + (size_t)v * LANES;
        if (op == NT_CPU_DEPTHWISE)
            vec_finish(results[v], epilogue, at, out, at, lanes);
        else
            vec_store_first(out + at, op == NT_CPU_MAX_POOL ? results[v] : results[v] / f->divisor, lanes);
    }
}

INLINE void reduce_pixel(nt_cpu_window_op op, const footprint *f, const nt_cpu_epilogue *epilogue, float *out)
{
    size_t channel = 0;
    for (; channel + BLOCK_VECTORS * LANES <= f->channels; channel += BLOCK_VECTORS * LANES)
        reduce_block(op, f, epilogue, out, channel, BLOCK_VECTORS, LANES);
    for (; channel + LANES <= f->channels; channel += LANES)
        reduce_block(op, f, epilogue, out, channel, 1, LANES);
    if (channel < f->channels)
        reduce_block(op, f, epilogue, out, channel, 1, f->channels % LANES);
}

INLINE void reduce_row(nt_cpu_window_op op, const nt_cpu_window_row *row)
{
    const nt_cpu_window *w = row->window;
    reach down = reach_of(&w->y, row->y);
    footprint f = { .height = down.count,
                    .row_step = w->y.dilation * w->x.in * w->channels,
                    .pixel_step = w->x.dilation * w->channels,
                    .weight_row_step = w->x.kernel * w->channels,
                    .channels = w->channels };
    bool counts_padding = row->op == NT_CPU_AVERAGE_POOL_WITH_PADDING;
    for (size_t x = 0; x < w->x.out; x++) {
        reach across = reach_of(&w->x, x);
        f.width = across.count;
        f.in = row->image + (down.position * w->x.in + across.position) * w->channels;
        if (op == NT_CPU_DEPTHWISE)
            f.weights = row->weights + (down.first_tap * w->x.kernel + across.first_tap) * w->channels;
        f.divisor = (float)(counts_padding ? down.padded_count * across.padded_count : f.height * f.width);
        nt_cpu_epilogue epilogue = nt_cpu_epilogue_at(row->epilogue, 0, x * w->channels);
        reduce_pixel(op, &f, &epilogue, row->out + x * w->channels);
    }
    activate_stored(&row->epilogue, row->out, 1, w->x.out * w->channels, 0);
}

void VARIANT(window)(const nt_cpu_window_row *row)
{
    if (row->op == NT_CPU_DEPTHWISE)
        reduce_row(NT_CPU_DEPTHWISE, row);
    else if (row->op == NT_CPU_MAX_POOL)
        reduce_row(NT_CPU_MAX_POOL, row);
    else
        reduce_row(NT_CPU_AVERAGE_POOL, row);
}
