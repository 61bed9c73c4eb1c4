/* The mean of each channel of an image: GlobalAveragePool, or ReduceMean over the last two of four axes.
 * Channels-last, each line is averaged first, so that threads read the lines that they have just made. */
#include "backends/cpu/steps/image_mean.h"

#include "backends/cpu/plan/match.h"
#include "backends/cpu/steps/steps.h"

typedef struct images {
    size_t count;
    size_t channels;
    size_t height;
    size_t width;
} images;

void nt_cpu_average_pixels(const nt_cpu_kernels *kernels, const float *in, size_t pixels, size_t channels,
                           float *out)
{
    nt_cpu_window window = { .images = 1,
                             .channels = channels,
                             .y = { .in = 1, .out = 1, .kernel = 1, .stride = 1, .dilation = 1 },
                             .x = { .in = pixels, .out = 1, .kernel = pixels, .stride = 1, .dilation = 1 } };
    kernels->window(
        &(nt_cpu_window_row){ .op = NT_CPU_AVERAGE_POOL, .window = &window, .image = in, .out = out });
}

static nt_status prepare_image_mean(const nt_cpu_sizing *sizing)
{
    const int64_t *dims = nt_cpu_sized_input(sizing, 0)->dims;
    images all = { (size_t)dims[0], (size_t)dims[1], (size_t)dims[2], (size_t)dims[3] };
    sizing->plan->work_bytes =
        nt_cpu_times(all.count * all.channels, nt_cpu_times(all.height, sizeof(float)));
    return nt_cpu_keep_prepared(sizing, &all, sizeof all);
}

static void average_planes(const nt_cpu_job *job, nt_cpu_range range)
{
    const images *all = job->plan->prepared;
    const float *in = nt_cpu_input(job, 0);
    float *out = nt_cpu_output(job);
    size_t pixels = all->height * all->width;
    for (size_t i = range.begin; i < range.end; i++)
        out[i] = job->kernels->mean(in + i * pixels, pixels);
}

static void average_lines(const nt_cpu_job *job, nt_cpu_range range)
{
    const images *all = job->plan->prepared;
    const float *in = nt_cpu_input(job, 0);
    float *lines = nt_cpu_work(job);
    for (size_t i = range.begin; i < range.end; i++)
        nt_cpu_average_pixels(job->kernels, in + i * all->width * all->channels, all->width, all->channels,
                              lines + i * all->channels);
}

static void average_columns(const nt_cpu_job *job, nt_cpu_range range)
{
    const images *all = job->plan->prepared;
    const float *lines = nt_cpu_work(job);
    float *out = nt_cpu_output(job);
    for (size_t i = range.begin; i < range.end; i++)
        nt_cpu_average_pixels(job->kernels, lines + i * all->height * all->channels, all->height,
                              all->channels, out + i * all->channels);
}

static nt_status run_image_mean(const nt_cpu_job *job)
{
    const images *all = job->plan->prepared;
    if (job->step->inputs[0].layout == NT_CPU_PLAIN) {
        nt_cpu_parallel(job, all->count * all->channels, all->height * all->width, average_planes);
        return NT_OK;
    }
    nt_cpu_parallel(job, all->count * all->height, all->width * all->channels, average_lines);
    nt_cpu_parallel(job, all->count, all->height * all->channels, average_columns);
    return NT_OK;
}

const nt_cpu_op nt_cpu_op_image_mean = { .name = "image_mean",
                                         .prepare = prepare_image_mean,
                                         .run = run_image_mean };

static nt_status match_image_axes(const nt_cpu_compiler *compiler, const nt_value *axes, bool *matches)
{
    *matches = false;
    if (!axes || !axes->is_constant || axes->count != 2 || axes->dtype != NT_INT64)
        return NT_OK;
    const void *data = NULL;
    NT_CPU_TRY(nt_value_data(compiler->graph, axes, &data));
    int64_t first = (((const int64_t *)data)[0] + 4) % 4;
    int64_t second = (((const int64_t *)data)[1] + 4) % 4;
    nt_value_data_done(compiler->graph, axes);
    *matches = (first == 2 && second == 3) || (first == 3 && second == 2);
    return NT_OK;
}

nt_status nt_cpu_select_image_mean(nt_cpu_compiler *compiler, const nt_node *node)
{
    bool matches = node->inputs[0]->dtype == NT_FLOAT32 && node->inputs[0]->rank == 4;
    if (matches && nt_node_is(node, "ReduceMean"))
        NT_CPU_TRY(match_image_axes(compiler, nt_node_input(node, 1), &matches));
    nt_cpu_step_draft draft = { .op = &nt_cpu_op_image_mean,
                                .node = node,
                                .rule = NT_CPU_FOLLOWS_INPUTS,
                                .inputs = node->inputs,
                                .n_inputs = 1 };
    return matches ? nt_cpu_add_step(compiler, &draft) : NT_OK;
}
