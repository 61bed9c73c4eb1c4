/* A convolution with one filter for each channel. */
#include "backends/cpu/steps/conv.h"
#include "backends/cpu/steps/window.h"

static bool suits_depthwise(const nt_node *node, const nt_cpu_filters *filters)
{
    (void)node;
    return filters->channels == 1 && filters->columns == 1;
}

static const float *pack_depthwise(nt_cpu_compiler *compiler, const nt_cpu_filters *filters)
{
    float *packed = nt_cpu_arena_floats(&compiler->program->arena, filters->taps * filters->groups);
    for (size_t channel = 0; packed && channel < filters->groups; channel++) {
        float scale = filters->scale ? filters->scale[channel] : 1;
        for (size_t tap = 0; tap < filters->taps; tap++)
            packed[tap * filters->groups + channel] = filters->data[channel * filters->taps + tap] * scale;
    }
    return packed;
}

static void convolve_rows(const nt_cpu_job *job, nt_cpu_range range)
{
    const nt_cpu_layer *layer = job->step->compiled;
    nt_cpu_window_row row = { .op = NT_CPU_DEPTHWISE,
                              .weights = layer->weights,
                              .epilogue = nt_cpu_layer_epilogue(job) };
    nt_cpu_run_window_rows(job, row, range);
}

static nt_status run_depthwise(const nt_cpu_job *job)
{
    nt_cpu_for_window_rows(job, convolve_rows);
    return NT_OK;
}

const nt_cpu_conv_method nt_cpu_conv_depthwise = {
    .suits = suits_depthwise,
    .pack = pack_depthwise,
    .op = { .name = "conv_depthwise", .prepare = nt_cpu_prepare_window, .run = run_depthwise },
};
