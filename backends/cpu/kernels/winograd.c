/* The three transforms of Winograd's F(2x2, 3x3) and F(4x4, 3x3), each a one-dimensional one applied along
 * both axes.
 *
 * The small tile's interpolation points are 0, +-1 and infinity, and the large one's 0, +-A, +-B and
 * infinity. These A and B lose less precision than the usual 1 and 2, and their powers are exact in a float.
 */
#include "backends/cpu/kernels/vector.h"

enum {
    TAPS = 3,
    SMALL = NT_CPU_WINOGRAD_SMALL,
    LARGE = NT_CPU_WINOGRAD_LARGE,
    BORDER = NT_CPU_WINOGRAD_BORDER,
    MOST_PATCH = LARGE + BORDER
};

#define A 0.625F
#define B 1.5F
#define A2 (A * A)
#define B2 (B * B)

/* The filter's value at each point, over the product of that point's distances to the others. */
INLINE void transform_weights(int size, const vec *g, vec *u)
{
    if (size == SMALL) {
        u[0] = g[0];
        u[1] = (g[0] + g[2] + g[1]) * 0.5F;
        u[2] = (g[0] + g[2] - g[1]) * 0.5F;
        u[3] = g[2];
        return;
    }
    const float at_a = 1 / (2 * A2 * (A2 - B2));
    const float at_b = 1 / (2 * B2 * (B2 - A2));
    u[0] = g[0] * (1 / (A2 * B2));
    u[1] = (g[0] + A2 * g[2] + A * g[1]) * at_a;
    u[2] = (g[0] + A2 * g[2] - A * g[1]) * at_a;
    u[3] = (g[0] + B2 * g[2] + B * g[1]) * at_b;
    u[4] = (g[0] + B2 * g[2] - B * g[1]) * at_b;
    u[5] = g[2];
}

INLINE void transform_input(int size, const vec *d, vec *v)
{
    if (size == SMALL) {
        v[0] = d[0] - d[2];
        v[1] = d[2] + d[1];
        v[2] = d[2] - d[1];
        v[3] = d[3] - d[1];
        return;
    }
    vec even_a = d[4] - B2 * d[2];
    vec odd_a = d[3] - B2 * d[1];
    vec even_b = d[4] - A2 * d[2];
    vec odd_b = d[3] - A2 * d[1];
    v[0] = d[4] - (A2 + B2) * d[2] + (A2 * B2) * d[0];
    v[1] = even_a + A * odd_a;
    v[2] = even_a - A * odd_a;
    v[3] = even_b + B * odd_b;
    v[4] = even_b - B * odd_b;
    v[5] = d[5] - (A2 + B2) * d[3] + (A2 * B2) * d[1];
}

INLINE void transform_output(int size, const vec *m, vec *y)
{
    vec even_a = m[1] + m[2];
    vec odd_a = m[1] - m[2];
    if (size == SMALL) {
        y[0] = m[0] + even_a;
        y[1] = m[3] + odd_a;
        return;
    }
    vec even_b = m[3] + m[4];
    vec odd_b = m[3] - m[4];
    y[0] = m[0] + even_a + even_b;
    y[1] = A * odd_a + B * odd_b;
    y[2] = A2 * even_a + B2 * even_b;
    y[3] = m[5] + (A2 * A) * odd_a + (B2 * B) * odd_b;
}

INLINE void load_line(const float *from, size_t stride, int count, vec *line)
{
    UNROLL
    for (int i = 0; i < count; i++)
        line[i] = vec_load(from + i * stride);
}

INLINE void store_line(float *to, size_t stride, int count, const vec *line)
{
    UNROLL
    for (int i = 0; i < count; i++)
        vec_store(to + i * stride, line[i]);
}

INLINE void take_column(const vec *matrix, int rows, int columns, int column, vec *line)
{
    UNROLL
    for (int i = 0; i < rows; i++)
        line[i] = matrix[i * columns + column];
}

INLINE void weights_tile(int size, const float *taps, nt_cpu_winograd_tile t)
{
    int patch = size + BORDER;
    for (size_t i = 0; i < t.channels; i += LANES) {
        vec across[TAPS * MOST_PATCH];
        vec line[TAPS];
        for (int y = 0; y < TAPS; y++) {
            load_line(taps + (size_t)y * TAPS * t.channels + i, t.channels, TAPS, line);
            transform_weights(size, line, &across[y * patch]);
        }
        for (int x = 0; x < patch; x++) {
            vec down[MOST_PATCH];
            take_column(across, TAPS, patch, x, line);
            transform_weights(size, line, down);
            store_line(t.points + x * t.point_stride + i, patch * t.point_stride, patch, down);
        }
    }
}

void VARIANT(winograd_weights)(const float *taps, const nt_cpu_winograd_tile *tile)
{
    if (tile->size == SMALL)
        weights_tile(SMALL, taps, *tile);
    else
        weights_tile(LARGE, taps, *tile);
}

INLINE void input_vector(int size, const float *const *pixels, const nt_cpu_winograd_tile *t, size_t channel,
                         size_t lanes)
{
    int patch = size + BORDER;
    vec across[MOST_PATCH * MOST_PATCH];
    vec line[MOST_PATCH];
    for (int y = 0; y < patch; y++) {
        UNROLL
        for (int x = 0; x < patch; x++)
            line[x] = vec_load_first(pixels[y * patch + x] + channel, lanes);
        transform_input(size, line, &across[y * patch]);
    }
    for (int x = 0; x < patch; x++) {
        vec down[MOST_PATCH];
        take_column(across, patch, patch, x, line);
        transform_input(size, line, down);
        store_line(t->points + x * t->point_stride + channel, patch * t->point_stride, patch, down);
    }
}

INLINE void input_tile(int size, const float *const *patch, nt_cpu_winograd_tile t)
{
    size_t channel = 0;
    for (; channel + LANES <= t.channels; channel += LANES)
        input_vector(size, patch, &t, channel, LANES);
    if (channel < t.channels)
        input_vector(size, patch, &t, channel, t.channels % LANES);
}

void VARIANT(winograd_input)(const float *const *patch, const nt_cpu_winograd_tile *tile)
{
    if (tile->size == SMALL)
        input_tile(SMALL, patch, *tile);
    else
        input_tile(LARGE, patch, *tile);
}

INLINE void output_vector(int size, const nt_cpu_winograd_tile *tile, size_t channel, size_t lanes,
                          const nt_cpu_region *out, const nt_cpu_epilogue *epilogue)
{
    int patch = size + BORDER;
    vec down[MOST_PATCH * LARGE];
    vec line[MOST_PATCH];
    for (int x = 0; x < patch; x++) {
        const float *column = tile->points + x * tile->point_stride + channel;
        UNROLL
        for (int y = 0; y < patch; y++)
            line[y] = vec_load_first(column + (size_t)y * patch * tile->point_stride, lanes);
        transform_output(size, line, &down[x * size]);
    }
    for (size_t y = 0; y < out->height; y++) {
        vec across[LARGE];
        take_column(down, patch, size, (int)y, line);
        transform_output(size, line, across);
        UNROLL
        for (size_t x = 0; x < (size_t)size; x++) {
            size_t offset = y * out->row_stride + x * out->pixel_stride + channel;
            if (x < out->width)
                vec_finish(across[x], epilogue, channel, out->data, offset, lanes);
        }
    }
}

/* It takes copies, which the compiler knows that no store can change. */
INLINE void output_tile(int size, nt_cpu_winograd_tile t, nt_cpu_region out, nt_cpu_epilogue epilogue)
{
    size_t channel = 0;
    for (; channel + LANES <= t.channels; channel += LANES)
        output_vector(size, &t, channel, LANES, &out, &epilogue);
    if (channel < t.channels)
        output_vector(size, &t, channel, t.channels % LANES, &out, &epilogue);
}

void VARIANT(winograd_output)(const nt_cpu_winograd_tile *tile, const nt_cpu_region *out,
                              const nt_cpu_epilogue *epilogue)
{
    if (tile->size == SMALL)
        output_tile(SMALL, *tile, *out, *epilogue);
    else
        output_tile(LARGE, *tile, *out, *epilogue);
    for (size_t y = 0; y < out->height; y++)
        activate_stored(epilogue, out->data + y * out->row_stride, out->width, tile->channels,
                        out->pixel_stride);
}
