/* The three transforms of Winograd's F(4x4, 3x3), each a one-dimensional one applied along both axes.
 *
 * The interpolation points are 0, +-A, +-B and infinity. These A and B lose less precision than the usual 1
 * and 2, and their powers are exact in a float. */
#include "backends/cpu/kernels/vector.h"

enum {
    TAPS = 3,
    TILE = NT_CPU_WINOGRAD_TILE,
    PATCH = NT_CPU_WINOGRAD_PATCH
};

#define A 0.625F
#define B 1.5F
#define A2 (A * A)
#define B2 (B * B)

/* The filter's value at each point, over the product of that point's distances to the others. */
INLINE void transform_weights(const vec g[TAPS], vec u[PATCH])
{
    const float at_a = 1 / (2 * A2 * (A2 - B2));
    const float at_b = 1 / (2 * B2 * (B2 - A2));
    u[0] = g[0] * (1 / (A2 * B2));
    u[1] = (g[0] + A2 * g[2] + A * g[1]) * at_a;
    u[2] = (g[0] + A2 * g[2] - A * g[1]) * at_a;
    u[3] = (g[0] + B2 * g[2] + B * g[1]) * at_b;
    u[4] = (g[0] + B2 * g[2] - B * g[1]) * at_b;
    u[5] = g[2];
}

INLINE void transform_input(const vec d[PATCH], vec v[PATCH])
{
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

INLINE void transform_output(const vec m[PATCH], vec y[TILE])
{
    vec even_a = m[1] + m[2];
    vec odd_a = m[1] - m[2];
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

INLINE void store_line(float *to, size_t stride, const vec line[PATCH])
{
    UNROLL
    for (int i = 0; i < PATCH; i++)
        vec_store(to + i * stride, line[i]);
}

INLINE void take_column(const vec *matrix, int rows, int columns, int column, vec *line)
{
    UNROLL
    for (int i = 0; i < rows; i++)
        line[i] = matrix[i * columns + column];
}

void VARIANT(winograd_weights)(const float *taps, size_t count, float *points, size_t point_stride)
{
    for (size_t i = 0; i < count; i += LANES) {
        vec across[TAPS * PATCH];
        vec line[TAPS];
        for (int y = 0; y < TAPS; y++) {
            load_line(taps + (size_t)y * TAPS * count + i, count, TAPS, line);
            transform_weights(line, &across[y * PATCH]);
        }
        for (int x = 0; x < PATCH; x++) {
            vec down[PATCH];
            take_column(across, TAPS, PATCH, x, line);
            transform_weights(line, down);
            store_line(points + x * point_stride + i, PATCH * point_stride, down);
        }
    }
}

INLINE void input_vector(const float *const *patch, size_t channel, size_t lanes, float *points,
                         size_t point_stride)
{
    vec across[PATCH * PATCH];
    vec line[PATCH];
    for (int y = 0; y < PATCH; y++) {
        UNROLL
        for (int x = 0; x < PATCH; x++)
            line[x] = vec_load_first(patch[y * PATCH + x] + channel, lanes);
        transform_input(line, &across[y * PATCH]);
    }
    for (int x = 0; x < PATCH; x++) {
        vec down[PATCH];
        take_column(across, PATCH, PATCH, x, line);
        transform_input(line, down);
        store_line(points + x * point_stride + channel, PATCH * point_stride, down);
    }
}

void VARIANT(winograd_input)(const float *const *patch, const nt_cpu_winograd_tile *tile)
{
    nt_cpu_winograd_tile t = *tile;
    size_t channel = 0;
    for (; channel + LANES <= t.channels; channel += LANES)
        input_vector(patch, channel, LANES, t.points, t.point_stride);
    if (channel < t.channels)
        input_vector(patch, channel, t.channels % LANES, t.points, t.point_stride);
}

INLINE void output_vector(const nt_cpu_winograd_tile *tile, size_t channel, size_t lanes,
                          const nt_cpu_region *out, const nt_cpu_epilogue *epilogue)
{
    vec down[PATCH * TILE];
    vec line[PATCH];
    for (int x = 0; x < PATCH; x++) {
        const float *column = tile->points + x * tile->point_stride + channel;
        UNROLL
        for (int y = 0; y < PATCH; y++)
            line[y] = vec_load_first(column + (size_t)y * PATCH * tile->point_stride, lanes);
        transform_output(line, &down[x * TILE]);
    }
    for (size_t y = 0; y < out->height; y++) {
        vec across[TILE];
        take_column(down, PATCH, TILE, (int)y, line);
        transform_output(line, across);
        UNROLL
        for (size_t x = 0; x < TILE; x++) {
            size_t offset = y * out->row_stride + x * out->pixel_stride + channel;
            if (x < out->width)
                vec_finish(across[x], epilogue, channel, out->data, offset, lanes);
        }
    }
}

void VARIANT(winograd_output)(const nt_cpu_winograd_tile *tile, const nt_cpu_region *out,
                              const nt_cpu_epilogue *epilogue)
{
    /* Copies, which the compiler knows that no store can change. */
    nt_cpu_winograd_tile t = *tile;
    nt_cpu_region region = *out;
    nt_cpu_epilogue finish = *epilogue;
    size_t channel = 0;
    for (; channel + LANES <= t.channels; channel += LANES)
        output_vector(&t, channel, LANES, &region, &finish);
    if (channel < t.channels)
        output_vector(&t, channel, t.channels % LANES, &region, &finish);
    for (size_t y = 0; y < region.height; y++)
        activate_stored(epilogue, region.data + y * region.row_stride, region.width, t.channels,
                        region.pixel_stride);
}
