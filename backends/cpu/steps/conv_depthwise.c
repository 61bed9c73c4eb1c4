/* A convolution in which each filter reads one channel. If a channel has several filters, the input is first
 * copied into the work area with that many of each. */
#include "backends/cpu/steps/conv_depthwise.h"

#include "backends/cpu/steps/window.h"

enum {
    TAPS_PER_COPY = 4 /* in the time that it takes to copy a float */
};

static bool suits_depthwise(const nt_node *node, const nt_cpu_filters *filters)
{
    (void)node;
    return filters->channels == 1 && filters->columns <= filters->groups;
}

static const float *pack_depthwise(nt_cpu_compiler *compiler, const nt_cpu_filters *filters)
{
    size_t channels = filters->groups * filters->columns;
    float *packed = nt_cpu_arena_floats(&compiler->program->arena, filters->taps * channels);
    for (size_t channel = 0; packed && channel < channels; channel++) {
        float scale = filters->scale ? filters->scale[channel] : 1;
        for (size_t tap = 0; tap < filters->taps; tap++)
            packed[tap * channels + channel] = filters->data[channel * filters->taps + tap] * scale;
    }
    return packed;
}

nt_cpu_depthwise nt_cpu_depthwise_of(const nt_cpu_layer *layer, const nt_cpu_window *window)
{
    size_t channels = layer->groups * layer->columns;
    return (nt_cpu_depthwise){ .y = window->y,
                               .x = window->x,
                               .channels = channels,
                               .in_pitch = channels,
                               .line_mask = SIZE_MAX,
                               .weights = layer->weights,
                               .weight_pitch = channels,
                               .out_pitch = channels };
}

static nt_status prepare_depthwise(const nt_cpu_sizing *sizing)
{
    const nt_cpu_layer *layer = sizing->step->compiled;
    size_t inputs = (size_t)nt_cpu_sized_input(sizing, NT_CPU_LAYER_INPUT)->count;
    if (layer->columns > 1)
        sizing->plan->work_bytes = nt_cpu_times(inputs, layer->columns * sizeof(float));
    return nt_cpu_prepare_window(sizing);
}

static void repeat_channels(const nt_cpu_job *job, nt_cpu_range range)
{
    const nt_cpu_layer *layer = job->step->compiled;
    const float *in = nt_cpu_input(job, NT_CPU_LAYER_INPUT);
    float *repeated = nt_cpu_work(job);
    for (size_t pixel = range.begin; pixel < range.end; pixel++) {
        size_t end = (pixel + 1) * layer->groups;
        for (size_t copy = 0; copy < layer->columns; copy++) {
            for (size_t i = pixel * layer->groups; i < end; i++)
                repeated[i * layer->columns + copy] = in[i];
        }
    }
}

static void convolve_rows(const nt_cpu_job *job, nt_cpu_range range)
{
    const nt_cpu_layer *layer = job->step->compiled;
    const nt_cpu_window *w = job->plan->prepared;
    const float *in = layer->columns > 1 ? nt_cpu_work(job) : nt_cpu_input(job, NT_CPU_LAYER_INPUT);
    float *out = nt_cpu_output(job);
    nt_cpu_depthwise d = nt_cpu_depthwise_of(layer, w);
    for (size_t row = range.begin; row < range.end; row += d.n_rows) {
        size_t offset = row * w->x.out * d.channels;
        d.first_row = row % w->y.out;
        d.n_rows = nt_cpu_min(w->y.out - d.first_row, range.end - row);
        d.in = in + row / w->y.out * w->y.in * w->x.in * d.channels;
        d.out = out + offset;
        d.epilogue = nt_cpu_epilogue_at(nt_cpu_layer_epilogue(job), 0, offset);
        job->kernels->depthwise(&d);
    }
}

static nt_status run_depthwise(const nt_cpu_job *job)
{
    const nt_cpu_layer *layer = job->step->compiled;
    const nt_cpu_window *w = job->plan->prepared;
    size_t channels = layer->groups * layer->columns;
    if (layer->columns > 1)
        nt_cpu_parallel(job, w->images * w->y.in * w->x.in, 2 * channels, repeat_channels);
    size_t row_cost = nt_cpu_times(w->x.out * channels, 1 + layer->depth / TAPS_PER_COPY);
    nt_cpu_parallel(job, w->images * w->y.out, row_cost, convolve_rows);
    return NT_OK;
}

const nt_cpu_conv_method nt_cpu_conv_depthwise = {
    .suits = suits_depthwise,
    .pack = pack_depthwise,
    .op = { .name = "conv_depthwise", .prepare = prepare_depthwise, .run = run_depthwise },
};
