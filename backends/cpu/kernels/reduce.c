#include "backends/cpu/kernels/vector.h"

enum {
    VECTORS = 4, /* so many results are under way at once, to hide the latency of each */
    STRIP = VECTORS * LANES
};

INLINE vec joined(nt_cpu_reduction op, vec a, vec b)
{
    if (op == NT_CPU_TOTAL)
        return a + b;
    return op == NT_CPU_LARGEST ? vec_max(a, b) : vec_min(a, b);
}

INLINE void reduce_strip(nt_cpu_reduction op, const float *in, size_t rows, size_t pitch, vec *results,
                         int vectors, size_t lanes)
{
    UNROLL
    for (int v = 0; v < vectors; v++)
        results[v] = vec_splat(nt_cpu_identity_of(op));
    for (size_t r = 0; r < rows; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            results[v] = joined(op, results[v], vec_load_first(in + r * pitch + v * LANES, lanes));
    }
}

INLINE float reduce_row(nt_cpu_reduction op, const float *in, size_t count)
{
    vec parts[VECTORS];
    reduce_strip(op, in, count / STRIP, STRIP, parts, VECTORS, LANES);
    vec all = joined(op, joined(op, parts[0], parts[1]), joined(op, parts[2], parts[3]));
    for (size_t i = count / STRIP * STRIP; i < count; i += LANES) {
        size_t lanes = nt_cpu_min(LANES, count - i);
        all = vec_select(vec_first_lanes(lanes), joined(op, all, vec_load_first(in + i, lanes)), all);
    }
    if (op == NT_CPU_TOTAL)
        return vec_sum_lanes(all);
    /* Halving. The lanes that come in from the second copy change no extreme. */
    float lanes[2 * LANES];
    vec_store(lanes + LANES, all);
    for (int half = LANES / 2; half > 0; half /= 2) {
        vec_store(lanes, all);
        all = joined(op, all, vec_load(lanes + half));
    }
    return all[0];
}

float VARIANT(reduce_row)(nt_cpu_reduction op, const float *in, size_t count)
{
    if (op == NT_CPU_TOTAL)
        return reduce_row(NT_CPU_TOTAL, in, count);
    return op == NT_CPU_LARGEST ? reduce_row(NT_CPU_LARGEST, in, count) : reduce_row(NT_CPU_LEAST, in, count);
}

INLINE void reduce_columns(nt_cpu_reduction op, const float *in, size_t rows, size_t pitch, float *out,
                           size_t width)
{
    vec results[VECTORS];
    size_t column = 0;
    for (; column + STRIP <= width; column += STRIP) {
        reduce_strip(op, in + column, rows, pitch, results, VECTORS, LANES);
        UNROLL
        for (int v = 0; v < VECTORS; v++)
            vec_store(out + column + v * LANES, results[v]);
    }
    for (; column < width; column += LANES) {
        size_t lanes = nt_cpu_min(LANES, width - column);
        reduce_strip(op, in + column, rows, pitch, results, 1, lanes);
        vec_store_first(out + column, results[0], lanes);
    }
}

void VARIANT(reduce_columns)(nt_cpu_reduction op, const float *in, size_t rows, size_t pitch, float *out,
                             size_t width)
{
    if (op == NT_CPU_TOTAL)
        reduce_columns(NT_CPU_TOTAL, in, rows, pitch, out, width);
    else if (op == NT_CPU_LARGEST)
        reduce_columns(NT_CPU_LARGEST, in, rows, pitch, out, width);
    else
        reduce_columns(NT_CPU_LEAST, in, rows, pitch, out, width);
}
