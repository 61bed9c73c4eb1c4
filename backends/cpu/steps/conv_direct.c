/* A convolution as a matrix product whose rows are read in place, a segment for each run of taps. If it has
 * padding, the input is first copied into the work area with a border of zeros. */
#include "backends/cpu/steps/conv.h"
#include "backends/cpu/steps/product.h"
#include "backends/cpu/steps/window.h"

typedef struct direct {
    nt_cpu_product product;
    nt_cpu_window window;
    bool is_padded;
} direct;

static const float *pack_direct(nt_cpu_compiler *compiler, const nt_cpu_filters *filters)
{
    const nt_cpu_kernels *kernels = compiler->program->kernels;
    size_t depth = filters->channels * filters->taps;
    size_t size = nt_cpu_times(filters->groups, nt_cpu_packed_size(kernels, depth, filters->columns));
    float *packed = nt_cpu_arena_floats(&compiler->program->arena, size);
    float *panel = packed;
    for (size_t group = 0; packed && group < filters->groups; group++) {
        for (size_t column = 0; column < filters->columns; column += kernels->panel_width) {
            size_t count = nt_cpu_min(kernels->panel_width, filters->columns - column);
            nt_cpu_pack_filter_panel(kernels, filters, group * filters->columns + column, count, panel);
            panel += depth * kernels->panel_width;
        }
    }
    return packed;
}

static size_t padded_size(const nt_cpu_axis *axis)
{
    return axis->pad_before + axis->in + axis->pad_after;
}

/* A whole line of taps is one segment, unless a dilation or other groups' channels come between them. */
static nt_status plan_segments(const nt_cpu_sizing *sizing, const nt_cpu_window *w, nt_cpu_product *product)
{
    const nt_cpu_layer *layer = sizing->step->compiled;
    size_t per_line = layer->groups == 1 && w->x.dilation == 1 ? 1 : w->x.kernel;
    product->n_segments = w->y.kernel * per_line;
    product->segment_length = layer->depth / product->n_segments;
    size_t *offsets = nt_cpu_arena_array(sizing->arena, product->n_segments, sizeof *offsets);
    if (!offsets)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < product->n_segments; i++) {
        size_t y = i / per_line * w->y.dilation;
        size_t x = i % per_line * w->x.dilation;
        offsets[i] = (y * padded_size(&w->x) + x) * w->channels;
    }
    product->segment_offsets = offsets;
    return NT_OK;
}

static nt_status prepare_direct(const nt_cpu_sizing *sizing)
{
    const nt_cpu_layer *layer = sizing->step->compiled;
    direct d = { .window = nt_cpu_window_of(sizing) };
    const nt_cpu_window *w = &d.window;
    size_t line = nt_cpu_times(padded_size(&w->x), w->channels);
    size_t image = nt_cpu_times(padded_size(&w->y), line);
    size_t pixels = w->images * w->y.out * w->x.out;
    d.product = (nt_cpu_product){
        .tiling = nt_cpu_tile_product(sizing, layer->groups, pixels, layer->depth, layer->columns),
        .grid = { .width = w->x.out,
                  .height = w->y.out,
                  .row_step = w->x.stride * w->channels,
                  .line_step = w->y.stride * line,
                  .image_step = image },
        .group_step = w->channels / layer->groups,
    };
    NT_CPU_TRY(plan_segments(sizing, w, &d.product));

    d.is_padded = padded_size(&w->y) > w->y.in || padded_size(&w->x) > w->x.in;
    if (d.is_padded)
        sizing->plan->work_bytes = nt_cpu_times(image, w->images * sizeof(float));
    sizing->plan->in_place = 1 << NT_CPU_LAYER_RESIDUAL;
    return nt_cpu_keep_prepared(sizing, &d, sizeof d);
}

static void pad_lines(const nt_cpu_job *job, nt_cpu_range range)
{
    const nt_cpu_window *w = &((const direct *)job->plan->prepared)->window;
    const char *in = nt_cpu_input(job, NT_CPU_LAYER_INPUT);
    size_t pixel = w->channels * sizeof(float);
    for (size_t i = range.begin; i < range.end; i++) {
        char *line = (char *)nt_cpu_work(job) + i * padded_size(&w->x) * pixel;
        size_t y = i % padded_size(&w->y);
        if (y < w->y.pad_before || y >= w->y.pad_before + w->y.in) {
            memset(line, 0, padded_size(&w->x) * pixel);
            continue;
        }
        size_t source = i / padded_size(&w->y) * w->y.in + y - w->y.pad_before;
        memset(line, 0, w->x.pad_before * pixel);
        memcpy(line + w->x.pad_before * pixel, in + source * w->x.in * pixel, w->x.in * pixel);
        memset(line + (w->x.pad_before + w->x.in) * pixel, 0, w->x.pad_after * pixel);
    }
}

static void multiply_blocks(const nt_cpu_job *job, nt_cpu_range range)
{
    const direct *d = job->plan->prepared;
    const float *in = d->is_padded ? nt_cpu_work(job) : nt_cpu_input(job, NT_CPU_LAYER_INPUT);
    nt_cpu_multiply_blocks(job, &d->product, in, range);
}

static nt_status run_direct(const nt_cpu_job *job)
{
    const direct *d = job->plan->prepared;
    const nt_cpu_window *w = &d->window;
    if (d->is_padded)
        nt_cpu_parallel(job, w->images * padded_size(&w->y), padded_size(&w->x) * w->channels, pad_lines);
    nt_cpu_for_blocks(job, &d->product.tiling, multiply_blocks);
    return NT_OK;
}

const nt_cpu_conv_method nt_cpu_conv_direct = {
    .pack = pack_direct,
    .op = { .name = "conv_direct", .prepare = prepare_direct, .run = run_direct },
};
