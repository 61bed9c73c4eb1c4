/* Softmax and LogSoftmax, along any axis. */
#include "backends/cpu/plan/match.h"
#include "backends/cpu/steps/steps.h"

enum {
    ELEMENT_COST = 6,
    BAND = 64 /* threads share the columns out in these */
};

/* The tensor is [blocks][length][width], and the axis is the middle one. */
typedef struct lines {
    size_t blocks;
    size_t length;
    size_t width;
    bool takes_log;
} lines;

static nt_status prepare_softmax(const nt_cpu_sizing *sizing)
{
    const nt_node *node = sizing->step->node;
    const nt_value *in = nt_cpu_sized_input(sizing, 0);
    int axis = (int)nt_cpu_int_attr(node, "axis", 0);
    lines l = { .blocks = nt_cpu_extent(in, 0, axis),
                .length = (size_t)in->dims[axis],
                .width = nt_cpu_extent(in, axis + 1, in->rank),
                .takes_log = nt_node_is(node, "LogSoftmax") };
    sizing->plan->in_place = 1 << 0;
    return nt_cpu_keep_prepared(sizing, &l, sizeof l);
}

static void along_rows(const nt_cpu_job *job, nt_cpu_range range)
{
    const lines *l = job->plan->prepared;
    const float *in = nt_cpu_input(job, 0);
    float *out = nt_cpu_output(job);
    for (size_t i = range.begin; i < range.end; i++)
        job->kernels->softmax(in + i * l->length, out + i * l->length, l->length, l->takes_log);
}

static void down_columns(const nt_cpu_job *job, nt_cpu_range range)
{
    const lines *l = job->plan->prepared;
    const float *in = nt_cpu_input(job, 0);
    float *out = nt_cpu_output(job);
    size_t bands = nt_cpu_divide_up(l->width, BAND);
    for (size_t i = range.begin; i < range.end; i++) {
        size_t column = i % bands * BAND;
        size_t start = i / bands * l->length * l->width + column;
        job->kernels->softmax_columns(in + start, out + start, l->length, l->width,
                                      nt_cpu_min(BAND, l->width - column), l->takes_log);
    }
}

static nt_status run_softmax(const nt_cpu_job *job)
{
    const lines *l = job->plan->prepared;
    size_t cost = l->length * nt_cpu_min(l->width, BAND) * ELEMENT_COST;
    nt_cpu_parallel(job, l->blocks * nt_cpu_divide_up(l->width, BAND), cost,
                    l->width == 1 ? along_rows : down_columns);
    return NT_OK;
}

static const nt_cpu_op softmax = { .name = "softmax", .prepare = prepare_softmax, .run = run_softmax };

nt_status nt_cpu_select_softmax(nt_cpu_compiler *compiler, const nt_node *node)
{
    return nt_cpu_is_float_node(node) ? nt_cpu_add_whole_node(compiler, &softmax, node, NT_CPU_NEEDS_PLAIN)
                                      : NT_OK;
}
