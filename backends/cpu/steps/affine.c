/* A scale and shift for each channel that no convolution could absorb: a BatchNormalization or a Mul, with
 * the like nodes and the clamp that follow it. */
#include "backends/cpu/plan/fusion.h"
#include "backends/cpu/plan/match.h"
#include "backends/cpu/steps/steps.h"

/* A line is one pixel's channels, or in the plain layout one channel's pixels. */
typedef struct lines {
    size_t count;
    size_t length;
    bool is_one_channel;
} lines;

static nt_status prepare_affine(const nt_cpu_sizing *sizing)
{
    const nt_cpu_tail *tail = sizing->step->compiled;
    const nt_value *out = nt_cpu_sized_output(sizing);
    size_t pixels = nt_cpu_extent(out, 2, out->rank);
    lines l = { .is_one_channel = sizing->step->outputs[0].layout == NT_CPU_PLAIN && pixels > 1 };
    l.length = l.is_one_channel ? pixels : tail->channels;
    l.count = (size_t)out->count / l.length;
    sizing->plan->in_place = 1 << 0;
    return nt_cpu_keep_prepared(sizing, &l, sizeof l);
}

static void scale_lines(const nt_cpu_job *job, nt_cpu_range range)
{
    const nt_cpu_tail *tail = job->step->compiled;
    const lines *l = job->plan->prepared;
    const float *in = nt_cpu_input(job, 0);
    float *out = nt_cpu_output(job);
    for (size_t i = range.begin; i < range.end; i++) {
        size_t channel = l->is_one_channel ? i % tail->channels : 0;
        nt_cpu_stream scale = { tail->scale + channel, l->is_one_channel };
        nt_cpu_stream shift = { tail->shift + channel, l->is_one_channel };
        job->kernels->affine(scale, shift, tail->clamp, in + i * l->length, out + i * l->length, l->length);
    }
}

static nt_status run_affine(const nt_cpu_job *job)
{
    const lines *l = job->plan->prepared;
    nt_cpu_parallel(job, l->count, l->length, scale_lines);
    return NT_OK;
}

const nt_cpu_op nt_cpu_op_affine = { .name = "affine", .prepare = prepare_affine, .run = run_affine };

/* NT_UNKNOWN if the node is not one to start from. A Mul by a scalar is better left as a binary step. */
static int64_t channels_of(const nt_node *node)
{
    const nt_value *in = node->inputs[0];
    const nt_value *scale = node->inputs[1];
    if (in->rank < 2 || !nt_cpu_is_weight(scale))
        return NT_UNKNOWN;
    if (nt_node_is(node, "Mul"))
        return scale->count > 1 && scale->count == in->dims[1] ? scale->count : NT_UNKNOWN;
    return scale->count;
}

nt_status nt_cpu_select_affine(nt_cpu_compiler *compiler, const nt_node *node)
{
    int64_t channels = channels_of(node);
    if (channels == NT_UNKNOWN)
        return NT_OK;
    nt_cpu_tail tail = nt_cpu_tail_of(node->inputs[0], 1, (size_t)channels);
    NT_CPU_TRY(nt_cpu_fuse_affine_node(compiler, &tail, node));
    if (tail.result != node->outputs[0])
        return NT_OK;
    NT_CPU_TRY(nt_cpu_fuse_affine(compiler, &tail));
    NT_CPU_TRY(nt_cpu_fuse_clamp(compiler, &tail));
    nt_cpu_step_draft draft = { .op = &nt_cpu_op_affine,
                                .node = node,
                                .rule = NT_CPU_FOLLOWS_INPUTS,
                                .inputs = node->inputs,
                                .n_inputs = 1,
                                .result = tail.result,
                                .compiled = &tail,
                                .compiled_size = sizeof tail };
    return nt_cpu_add_step(compiler, &draft);
}
