/* Kernels that rearrange a matrix: transposing it, and packing it into panels for the GEMM. */
#include "backends/cpu/kernels/pixels.h"
#include "backends/cpu/kernels/vector.h"

enum {
    BAND_ROWS = 16 /* they fill a cache line of each output row */
};

typedef float quad __attribute__((vector_size(4 * sizeof(float)), aligned(sizeof(float)), may_alias));

#if defined(__clang__) || __GNUC__ >= 12
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
typedef int32_t quad_order __attribute__((vector_size(sizeof(quad))));
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (quad_order){ __VA_ARGS__ })
#endif

INLINE void transpose_4x4(const float *in, size_t in_pitch, float *out, size_t out_pitch)
{
    quad a = *(const quad *)in;
    quad b = *(const quad *)(in + in_pitch);
    quad c = *(const quad *)(in + 2 * in_pitch);
    quad d = *(const quad *)(in + 3 * in_pitch);
    quad ab_low = SHUFFLE(a, b, 0, 4, 1, 5);
    quad ab_high = SHUFFLE(a, b, 2, 6, 3, 7);
    quad cd_low = SHUFFLE(c, d, 0, 4, 1, 5);
    quad cd_high = SHUFFLE(c, d, 2, 6, 3, 7);
    *(quad *)out = SHUFFLE(ab_low, cd_low, 0, 1, 4, 5);
    *(quad *)(out + out_pitch) = SHUFFLE(ab_low, cd_low, 2, 3, 6, 7);
    *(quad *)(out + 2 * out_pitch) = SHUFFLE(ab_high, cd_high, 0, 1, 4, 5);
    *(quad *)(out + 3 * out_pitch) = SHUFFLE(ab_high, cd_high, 2, 3, 6, 7);
}

void VARIANT(transpose)(const float *in, size_t in_pitch, float *out, size_t out_pitch, size_t rows,
                        size_t columns)
{
    if (rows > 1 && rows <= NT_CPU_MOST_INTERLEAVED && out_pitch == rows) {
        nt_cpu_interleaving few = { .n_groups = rows, .members = columns, .pixels = 1, .out = out };
        for (size_t r = 0; r < rows; r++)
            few.groups[r] = in + r * in_pitch;
        VARIANT(interleave)(&few);
        return;
    }
    size_t whole_rows = rows / 4 * 4;
    size_t whole_columns = columns / 4 * 4;
    for (size_t band = 0; band < whole_rows; band += BAND_ROWS) {
        size_t band_end = nt_cpu_min(band + BAND_ROWS, whole_rows);
        for (size_t c = 0; c < whole_columns; c += 4) {
            for (size_t r = band; r < band_end; r += 4)
                transpose_4x4(in + r * in_pitch + c, in_pitch, out + c * out_pitch + r, out_pitch);
        }
    }
    for (size_t r = whole_rows; r < rows; r++) {
        for (size_t c = 0; c < whole_columns; c++)
            out[c * out_pitch + r] = in[r * in_pitch + c];
    }
    for (size_t c = whole_columns; c < columns; c++) {
        for (size_t r = 0; r < rows; r++)
            out[c * out_pitch + r] = in[r * in_pitch + c];
    }
}

static void fill_panel(const nt_cpu_matrix *m, const float *from, size_t width, float *panel)
{
    if (width < PANEL_WIDTH)
        memset(panel, 0, m->depth * PANEL_WIDTH * sizeof(float));
    if (m->depth_stride == 1) {
        VARIANT(transpose)(from, m->column_stride, panel, PANEL_WIDTH, width, m->depth);
    } else if (m->column_stride == 1 && width == PANEL_WIDTH) {
        for (size_t k = 0; k < m->depth; k++)
            memcpy(panel + k * PANEL_WIDTH, from + k * m->depth_stride, PANEL_WIDTH * sizeof(float));
    } else {
        for (size_t k = 0; k < m->depth; k++) {
            for (size_t c = 0; c < width; c++)
                panel[k * PANEL_WIDTH + c] = from[k * m->depth_stride + c * m->column_stride];
        }
    }
}

static void scale_panel(const float *scale, size_t depth, size_t width, float *panel)
{
    for (size_t c = 0; c < width; c += LANES) {
        vec factor = vec_load_first(scale + c, nt_cpu_min(LANES, width - c));
        for (size_t k = 0; k < depth; k++) {
            float *at = panel + k * PANEL_WIDTH + c;
            vec_store(at, vec_load(at) * factor);
        }
    }
}

void VARIANT(pack)(const nt_cpu_matrix *matrix, float *panels, size_t panel_stride)
{
    for (size_t column = 0; column < matrix->columns; column += PANEL_WIDTH) {
        size_t width = nt_cpu_min(PANEL_WIDTH, matrix->columns - column);
        float *panel = panels + column / PANEL_WIDTH * panel_stride;
        fill_panel(matrix, matrix->data + column * matrix->column_stride, width, panel);
        if (matrix->scale)
            scale_panel(matrix->scale + column, matrix->depth, width, panel);
    }
}
