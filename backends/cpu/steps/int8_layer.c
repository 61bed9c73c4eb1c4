/* Running an 8-bit layer. The kernel reads the input in place if it can. Otherwise the input is first staged
 * in the work area: as the type that the kernel multiplies, with its padding, and with room to read past it.
 */
#include "backends/cpu/steps/int8_layer.h"

#include "backends/cpu/steps/tiling.h"
#include "backends/cpu/steps/window.h"

enum {
    SHALLOW_BLOCK_ROWS = 16 * NT_CPU_INT8_TILE_ROWS,
    CACHED_WEIGHTS = 256 * 1024, /* bytes that stay in the second-level cache from block to block */
    BLOCKS_PER_THREAD = 4,
    PRODUCTS_PER_FLOAT_PRODUCT = 4
};

typedef struct prepared_layer {
    nt_cpu_window window; /* a matrix is one image, with a line for each row */
    nt_cpu_tiling tiling;
    const size_t *segment_offsets;
    bool is_staged;
    uint8_t flip;       /* turns a level into a factor */
    size_t pixel_bytes; /* these three are of what the kernel reads */
    size_t line_bytes;
    size_t image_bytes;
    bool scale_repeats;
} prepared_layer;

static size_t padded(const nt_cpu_axis *axis)
{
    return axis->pad_before + axis->in + axis->pad_after;
}

static nt_cpu_window window_of(const nt_cpu_sizing *sizing, const nt_cpu_int8_layer *layer)
{
    if (layer->is_conv)
        return nt_cpu_window_of(sizing);
    size_t rows = (size_t)nt_cpu_sized_output(sizing)->count / layer->columns;
    nt_cpu_axis point = { .in = 1, .out = 1, .kernel = 1, .stride = 1, .dilation = 1 };
    nt_cpu_window window = { .images = 1, .channels = layer->channels, .y = point, .x = point };
    window.y.in = window.y.out = rows;
    return window;
}

static nt_status plan_input(const nt_cpu_sizing *sizing, const nt_cpu_int8_layer *layer, prepared_layer *p)
{
    const nt_cpu_window *w = &p->window;
    bool is_signed = nt_cpu_sized_input(sizing, NT_CPU_INT8_INPUT)->dtype == NT_INT8;
    p->flip = is_signed == (layer->kernels->factor_type == NT_CPU_SIGNED_BYTES) ? 0 : NT_CPU_SIGN_BIT;
    p->pixel_bytes = w->channels * nt_cpu_factor_bytes(layer->kernels);
    p->line_bytes = nt_cpu_times(padded(&w->x), p->pixel_bytes);
    p->image_bytes = nt_cpu_times(padded(&w->y), p->line_bytes);

    bool is_padded = padded(&w->y) > w->y.in || padded(&w->x) > w->x.in;
    bool fills_words = layer->segment_taps * layer->channels == layer->segment_words * sizeof(int32_t);
    p->is_staged = is_padded || p->flip != 0 || !fills_words; /* only bytes, four to a word, do */
    if (p->is_staged)
        sizing->plan->work_bytes = nt_cpu_plus(nt_cpu_times(w->images, p->image_bytes), NT_CPU_INT8_SLACK);

    size_t *offsets = nt_cpu_arena_array(sizing->arena, layer->taps / layer->segment_taps, sizeof *offsets);
    if (!offsets)
        return NT_ERR_MEMORY;
    for (size_t tap = 0; tap < layer->taps; tap += layer->segment_taps) {
        offsets[tap / layer->segment_taps] = tap / w->x.kernel * w->y.dilation * p->line_bytes +
                                             tap % w->x.kernel * w->x.dilation * p->pixel_bytes;
    }
    p->segment_offsets = offsets;
    return NT_OK;
}

static nt_status prepare_layer(const nt_cpu_sizing *sizing)
{
    const nt_cpu_int8_layer *layer = sizing->step->compiled;
    prepared_layer p = { .window = window_of(sizing, layer) };
    NT_CPU_TRY(plan_input(sizing, layer, &p));
    p.scale_repeats = sizing->step->inputs[NT_CPU_INT8_SCALE].value &&
                      nt_cpu_sized_input(sizing, NT_CPU_INT8_SCALE)->count == 1;

    size_t depth = layer->taps * layer->channels;
    size_t rows = p.window.images * p.window.y.out * p.window.x.out;
    size_t block_rows = depth * layer->columns <= CACHED_WEIGHTS ? SHALLOW_BLOCK_ROWS : NT_CPU_INT8_MOST_ROWS;
    p.tiling = (nt_cpu_tiling){ .copies = layer->groups,
                                .depth = depth / PRODUCTS_PER_FLOAT_PRODUCT,
                                .rows = nt_cpu_split_up(rows, NT_CPU_INT8_TILE_ROWS, block_rows),
                                .columns = { layer->columns, layer->kernels->panel_width, 1 } };
    nt_cpu_tiling_spread(&p.tiling, sizing->threads, BLOCKS_PER_THREAD);
    sizing->plan->in_place = 1 << NT_CPU_INT8_RESIDUAL;
    return nt_cpu_keep_prepared(sizing, &p, sizeof p);
}

/* As a factor. */
static int32_t zero_point_of(const nt_cpu_job *job)
{
    const nt_cpu_int8_layer *layer = job->step->compiled;
    const prepared_layer *p = job->plan->prepared;
    const uint8_t *given = nt_cpu_input(job, NT_CPU_INT8_ZERO_POINT);
    uint8_t flipped = (given ? *given : 0) ^ p->flip;
    return nt_cpu_level_at(&flipped, 0, layer->kernels->factor_type == NT_CPU_SIGNED_BYTES);
}

/* Returns the end. */
static uint8_t *fill(const nt_cpu_int8_kernels *kernels, uint8_t *out, int32_t factor, size_t count)
{
    if (kernels->factor_type != NT_CPU_SHORTS)
        return (uint8_t *)memset(out, factor, count) + count;
    for (size_t i = 0; i < count; i++)
        ((int16_t *)out)[i] = (int16_t)factor;
    return out + count * sizeof(int16_t);
}

static void stage_lines(const nt_cpu_job *job, nt_cpu_range range)
{
    const nt_cpu_int8_kernels *kernels = ((const nt_cpu_int8_layer *)job->step->compiled)->kernels;
    const prepared_layer *p = job->plan->prepared;
    const nt_cpu_window *w = &p->window;
    const uint8_t *in = nt_cpu_input(job, NT_CPU_INT8_INPUT);
    int32_t zero_point = zero_point_of(job);
    size_t length = w->x.in * w->channels;
    for (size_t i = range.begin; i < range.end; i++) {
        uint8_t *out = (uint8_t *)nt_cpu_work(job) + i * p->line_bytes;
        size_t y = i % padded(&w->y);
        if (y < w->y.pad_before || y >= w->y.pad_before + w->y.in) {
            fill(kernels, out, zero_point, padded(&w->x) * w->channels);
            continue;
        }
        size_t line = i / padded(&w->y) * w->y.in + y - w->y.pad_before;
        out = fill(kernels, out, zero_point, w->x.pad_before * w->channels);
        kernels->make_factors(in + line * length, p->flip, out, length);
        fill(kernels, out + w->x.in * p->pixel_bytes, zero_point, w->x.pad_after * w->channels);
    }
}

static void point_at_rows(const prepared_layer *p, const uint8_t *in, nt_cpu_span span, const uint8_t **rows)
{
    const nt_cpu_window *w = &p->window;
    size_t x = span.first % w->x.out;
    size_t y = span.first / w->x.out % w->y.out;
    in += span.first / w->x.out / w->y.out * p->image_bytes;
    for (size_t i = 0; i < span.count; i++) {
        rows[i] = in + y * w->y.stride * p->line_bytes + x * w->x.stride * p->pixel_bytes;
        if (++x < w->x.out)
            continue;
        x = 0;
        if (++y == w->y.out) {
            y = 0;
            in += p->image_bytes;
        }
    }
}

static const int32_t *first_panel(const nt_cpu_int8_layer *layer, nt_cpu_block block)
{
    size_t width = layer->kernels->panel_width;
    size_t panel = block.copy * nt_cpu_divide_up(layer->columns, width) + block.columns.first / width;
    return layer->panels + panel * nt_cpu_int8_panel_words(layer);
}

/* `product` has what all blocks share, and the operands of the whole. */
static void multiply_block(const nt_cpu_job *job, nt_cpu_int8_product product, nt_cpu_block block)
{
    const nt_cpu_int8_layer *layer = job->step->compiled;
    const prepared_layer *p = job->plan->prepared;
    const uint8_t *in = p->is_staged ? nt_cpu_work(job) : nt_cpu_input(job, NT_CPU_INT8_INPUT);
    size_t first_input = layer->is_depthwise ? block.columns.first : block.copy * layer->channels;
    const uint8_t *rows[NT_CPU_INT8_MOST_ROWS];
    point_at_rows(p, in + first_input * nt_cpu_factor_bytes(layer->kernels), block.rows, rows);
    product.rows = rows;
    product.n_rows = block.rows.count;
    product.panels = first_panel(layer, block);
    product.columns = block.columns.count;

    size_t channel = block.copy * layer->columns + block.columns.first;
    size_t offset =
        nt_dtype_bytes(job->step->outputs[0].value->dtype, block.rows.first * product.pitch + channel);
    product.out = (char *)product.out + offset;
    if (product.residual)
        product.residual = (const char *)product.residual + offset;
    if (product.scale.data && !product.scale.repeats)
        product.scale.data += channel;
    layer->kernels->multiply(&product);
    if (layer->activation.kind != NT_CPU_NO_ACTIVATION)
        job->kernels->activate(&layer->activation, product.out, product.n_rows, product.columns,
                               product.pitch);
}

static void multiply_blocks(const nt_cpu_job *job, nt_cpu_range range)
{
    const nt_cpu_int8_layer *layer = job->step->compiled;
    const prepared_layer *p = job->plan->prepared;
    nt_cpu_int8_product product = { .segment_offsets = p->segment_offsets,
                                    .n_segments = layer->taps / layer->segment_taps,
                                    .segment_words = layer->segment_words,
                                    .zero_point = zero_point_of(job),
                                    .is_depthwise = layer->is_depthwise,
                                    .spills = layer->spills,
                                    .ones = layer->ones,
                                    .scale = { nt_cpu_input(job, NT_CPU_INT8_SCALE), p->scale_repeats },
                                    .out = nt_cpu_output(job),
                                    .residual = nt_cpu_input(job, NT_CPU_INT8_RESIDUAL),
                                    .pitch = layer->groups * layer->columns,
                                    .epilogue = layer->epilogue };
    for (size_t i = range.begin; i < range.end; i++) {
        bool is_last = i + 1 == nt_cpu_block_count(&p->tiling);
        product.upcoming = is_last ? NULL : first_panel(layer, nt_cpu_block_at(&p->tiling, i + 1));
        multiply_block(job, product, nt_cpu_block_at(&p->tiling, i));
    }
}

static nt_status run_layer(const nt_cpu_job *job)
{
    const prepared_layer *p = job->plan->prepared;
    if (p->is_staged)
        nt_cpu_parallel(job, p->window.images * padded(&p->window.y), p->line_bytes / sizeof(float),
                        stage_lines);
    nt_cpu_for_blocks(job, &p->tiling, multiply_blocks);
    return NT_OK;
}

const nt_cpu_op nt_cpu_op_int8_conv = { .name = "int8_conv", .prepare = prepare_layer, .run = run_layer };
const nt_cpu_op nt_cpu_op_int8_depthwise = { .name = "int8_depthwise",
                                             .prepare = prepare_layer,
                                             .run = run_layer };
const nt_cpu_op nt_cpu_op_int8_dense = { .name = "int8_dense", .prepare = prepare_layer, .run = run_layer };
