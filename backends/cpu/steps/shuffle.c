/* A channel shuffle: Reshape, Transpose and Reshape again, which would otherwise leave channels-last and come
 * back. The channels are [groups][members] in the input, and [members][groups] in the output. The step has
 * one input, or one for each group if it has absorbed their Concat. */
#include "backends/cpu/kernels/pixels.h"
#include "backends/cpu/plan/match.h"
#include "backends/cpu/plan/merge.h"
#include "backends/cpu/steps/concat.h"
#include "backends/cpu/steps/steps.h"

typedef struct shuffle_sizes {
    size_t images;
    size_t groups;
    size_t members;
    size_t pixels; /* of one image */
} shuffle_sizes;

static nt_status prepare_shuffle(const nt_cpu_sizing *sizing)
{
    const nt_value *split = sizing->graph->values[sizing->step->node->outputs[0]->index];
    shuffle_sizes s = { (size_t)split->dims[0], (size_t)split->dims[1], (size_t)split->dims[2],
                        nt_cpu_extent(split, 3, 5) };
    if (s.groups == 1)
        sizing->plan->action = NT_CPU_VIEW;
    return nt_cpu_keep_prepared(sizing, &s, sizeof s);
}

/* The channels of the input that holds a group. */
static size_t input_channels(const nt_cpu_job *job)
{
    const shuffle_sizes *s = job->plan->prepared;
    return job->step->n_inputs > 1 ? s->members : s->groups * s->members;
}

static const float *group_start(const nt_cpu_job *job, size_t group, size_t channel_stride)
{
    const shuffle_sizes *s = job->plan->prepared;
    if (job->step->n_inputs > 1)
        return nt_cpu_input(job, group);
    return (const float *)nt_cpu_input(job, 0) + group * s->members * channel_stride;
}

static void copy_planes(const nt_cpu_job *job, nt_cpu_range range)
{
    const shuffle_sizes *s = job->plan->prepared;
    float *out = nt_cpu_output(job);
    for (size_t plane = range.begin; plane < range.end; plane++) {
        size_t image = plane / s->groups / s->members;
        size_t source = image * input_channels(job) + plane / s->groups % s->members;
        memcpy(out + plane * s->pixels, group_start(job, plane % s->groups, s->pixels) + source * s->pixels,
               s->pixels * sizeof(float));
    }
}

static void shuffle_pixels(const nt_cpu_job *job, nt_cpu_range range)
{
    const shuffle_sizes *s = job->plan->prepared;
    size_t channels = s->groups * s->members;
    float *out = nt_cpu_output(job);
    if (s->groups > NT_CPU_MOST_INTERLEAVED) {
        const float *in = nt_cpu_input(job, 0);
        for (size_t i = range.begin; i < range.end; i++)
            job->kernels->transpose(in + i * channels, s->members, out + i * channels, s->groups, s->groups,
                                    s->members);
        return;
    }
    nt_cpu_interleaving interleaving = { .n_groups = s->groups,
                                         .members = s->members,
                                         .pixels = range.end - range.begin,
                                         .in_pitch = input_channels(job),
                                         .out = out + range.begin * channels };
    for (size_t group = 0; group < s->groups; group++)
        interleaving.groups[group] = group_start(job, group, 1) + range.begin * interleaving.in_pitch;
    job->kernels->interleave(&interleaving);
}

static nt_status run_shuffle(const nt_cpu_job *job)
{
    const shuffle_sizes *s = job->plan->prepared;
    size_t channels = s->groups * s->members;
    if (job->step->outputs[0].layout == NT_CPU_PLAIN)
        nt_cpu_parallel(job, s->images * channels, s->pixels, copy_planes);
    else
        nt_cpu_parallel(job, s->images * s->pixels, channels, shuffle_pixels);
    return NT_OK;
}

static const nt_cpu_op shuffle = { .name = "channel_shuffle",
                                   .prepare = prepare_shuffle,
                                   .run = run_shuffle };

static bool splits_channels(const nt_value *whole, const nt_value *split)
{
    return whole->rank == 4 && split->rank == 5 && nt_cpu_same_size(whole, 0, split, 0) &&
           nt_cpu_same_size(whole, 2, split, 3) && nt_cpu_same_size(whole, 3, split, 4);
}

nt_status nt_cpu_select_channel_shuffle(nt_cpu_compiler *compiler, const nt_node *node)
{
    static const int64_t swap_channel_axes[] = { 0, 2, 1, 3, 4 };
    const nt_value *in = node->inputs[0];
    if (in->dtype != NT_FLOAT32 || !splits_channels(in, node->outputs[0]))
        return NT_OK;
    const nt_node *swap = nt_cpu_follower(compiler, node, "Transpose");
    const nt_node *join = nt_cpu_follower(compiler, swap, "Reshape");
    if (!join || memcmp(nt_node_attr(swap, "perm")->ints, swap_channel_axes, sizeof swap_channel_axes) != 0 ||
        !nt_cpu_same_shape(in, join->outputs[0]))
        return NT_OK;

    nt_cpu_claim(compiler, (const nt_node *[]){ swap, join }, 2);
    nt_cpu_step_draft draft = { .op = &shuffle,
                                .node = node,
                                .rule = NT_CPU_FOLLOWS_INPUTS,
                                .inputs = &in,
                                .n_inputs = 1,
                                .result = join->outputs[0] };
    return nt_cpu_add_step(compiler, &draft);
}

nt_status nt_cpu_merge_shuffle(nt_cpu_compiler *compiler, nt_cpu_step *step)
{
    nt_cpu_step *join = step->op == &shuffle ? nt_cpu_joining_step(compiler, step->inputs[0].value) : NULL;
    if (!join || join != nt_cpu_feeding_step(compiler, step) || join->n_inputs > NT_CPU_MOST_INTERLEAVED)
        return NT_OK;
    const nt_value *split = step->node->outputs[0];
    for (size_t i = 0; i < join->n_inputs; i++) {
        if (!nt_cpu_same_size(join->inputs[i].value, 1, split, 2))
            return NT_OK;
    }
    step->inputs = join->inputs;
    step->n_inputs = join->n_inputs;
    return nt_cpu_absorb_step(compiler, step, join);
}
