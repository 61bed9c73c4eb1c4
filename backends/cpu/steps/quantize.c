/* QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear, between float32 and 8 bits. */
#include "backends/cpu/plan/match.h"
#include "backends/cpu/plan/quantized.h"
#include "backends/cpu/steps/steps.h"

enum {
    CHUNK = 4096 /* threads share the elements out in these */
};

/* A line is a run of elements that have one pair. */
typedef struct lines {
    size_t count; /* of all elements */
    size_t length;
    size_t n_pairs;
} lines;

static nt_status prepare_lines(const nt_cpu_sizing *sizing)
{
    const nt_value *in = nt_cpu_sized_input(sizing, 0);
    lines l = { (size_t)in->count, (size_t)in->count, (size_t)nt_cpu_sized_input(sizing, 1)->count };
    if (l.n_pairs > 1)
        l.length = nt_cpu_extent(in, (int)nt_cpu_int_attr(sizing->step->node, "axis", 1) + 1, in->rank);
    return nt_cpu_keep_prepared(sizing, &l, sizeof l);
}

static void convert_chunks(const nt_cpu_job *job, nt_cpu_range range)
{
    const lines *l = job->plan->prepared;
    const nt_value *result = job->step->outputs[0].value;
    bool quantizes = nt_cpu_is_bytes(result);
    bool is_signed = (quantizes ? result : job->step->inputs[0].value)->dtype == NT_INT8;
    const void *in = nt_cpu_input(job, 0);
    const float *scales = nt_cpu_input(job, 1);
    const void *zero_points = nt_cpu_input(job, 2);
    void *out = nt_cpu_output(job);
    size_t end = nt_cpu_min(range.end * CHUNK, l->count);
    for (size_t at = range.begin * CHUNK, count = 0; at < end; at += count) {
        size_t index = at / l->length % l->n_pairs;
        nt_cpu_pair pair = { scales[index], nt_cpu_level_at(zero_points, index, is_signed), is_signed };
        nt_cpu_quantizer quantizer = nt_cpu_quantizer_of(pair);
        count = nt_cpu_min(l->length - at % l->length, end - at);
        if (quantizes)
            job->program->int8->quantize((const float *)in + at, &quantizer, (uint8_t *)out + at, count);
        else
            job->program->int8->dequantize(&(nt_cpu_levels){ (const uint8_t *)in + at, pair },
                                           (float *)out + at, count);
    }
}

static nt_status run_conversion(const nt_cpu_job *job)
{
    const lines *l = job->plan->prepared;
    nt_cpu_parallel(job, nt_cpu_divide_up(l->count, CHUNK), CHUNK, convert_chunks);
    return NT_OK;
}

static const nt_cpu_op quantize = { .name = "quantize", .prepare = prepare_lines, .run = run_conversion };
static const nt_cpu_op dequantize = { .name = "dequantize", .prepare = prepare_lines, .run = run_conversion };

static nt_status add_conversion(nt_cpu_compiler *compiler, const nt_cpu_op *op, const nt_node *node)
{
    bool has_one_pair = node->inputs[1]->count == 1;
    if (!has_one_pair && nt_cpu_int_attr(node, "block_size", 0) != 0)
        return NT_OK;
    nt_cpu_use_int8_kernels(compiler);
    nt_cpu_step_draft draft = { .op = op,
                                .node = node,
                                .rule = has_one_pair ? NT_CPU_FOLLOWS_INPUTS : NT_CPU_NEEDS_PLAIN,
                                .inputs = node->inputs,
                                .n_inputs = node->n_inputs };
    return nt_cpu_add_step(compiler, &draft);
}

nt_status nt_cpu_select_quantize(nt_cpu_compiler *compiler, const nt_node *node)
{
    return nt_cpu_is_plain_quantizer(node) ? add_conversion(compiler, &quantize, node) : NT_OK;
}

nt_status nt_cpu_select_dequantize(nt_cpu_compiler *compiler, const nt_node *node)
{
    bool suits = nt_cpu_dequantizer_of(node->outputs[0]) && nt_cpu_is_bytes(node->inputs[0]);
    return suits ? add_conversion(compiler, &dequantize, node) : NT_OK;
}

/* The work area of DynamicQuantizeLinear. */
typedef struct measures {
    nt_cpu_quantizer quantizer;
    nt_cpu_clamp ranges[]; /* one for each thread */
} measures;

typedef struct dynamic {
    size_t count;
    size_t threads;
} dynamic;

static nt_status prepare_dynamic(const nt_cpu_sizing *sizing)
{
    dynamic d = { (size_t)nt_cpu_sized_input(sizing, 0)->count, sizing->threads };
    sizing->plan->work_bytes = sizeof(measures) + d.threads * sizeof(nt_cpu_clamp);
    return nt_cpu_keep_prepared(sizing, &d, sizeof d);
}

static nt_cpu_clamp joined(nt_cpu_clamp a, nt_cpu_clamp b)
{
    return (nt_cpu_clamp){ fminf(a.low, b.low), fmaxf(a.high, b.high) };
}

static size_t elements_in(const nt_cpu_job *job, nt_cpu_range range)
{
    const dynamic *d = job->plan->prepared;
    return nt_cpu_min(range.end * CHUNK, d->count) - range.begin * CHUNK;
}

static void measure_chunks(const nt_cpu_job *job, nt_cpu_range range)
{
    const float *in = nt_cpu_input(job, 0);
    nt_cpu_clamp found = job->program->int8->range(in + range.begin * CHUNK, elements_in(job, range));
    measures *m = nt_cpu_work(job);
    m->ranges[range.worker] = joined(m->ranges[range.worker], found);
}

static void quantize_chunks(const nt_cpu_job *job, nt_cpu_range range)
{
    const measures *m = nt_cpu_work(job);
    const float *in = nt_cpu_input(job, 0);
    uint8_t *out = nt_cpu_output(job);
    size_t first = range.begin * CHUNK;
    job->program->int8->quantize(in + first, &m->quantizer, out + first, elements_in(job, range));
}

static void store_output(const nt_cpu_job *job, size_t index, const void *scalar, size_t bytes)
{
    if (index < job->step->n_outputs && job->step->outputs[index].value)
        memcpy(nt_cpu_data(job, job->step->outputs[index]), scalar, bytes);
}

static nt_status run_dynamic(const nt_cpu_job *job)
{
    const dynamic *d = job->plan->prepared;
    measures *m = nt_cpu_work(job);
    size_t chunks = nt_cpu_divide_up(d->count, CHUNK);
    memset(m->ranges, 0, d->threads * sizeof *m->ranges);
    nt_cpu_parallel(job, chunks, CHUNK, measure_chunks);
    nt_cpu_clamp range = m->ranges[0];
    for (size_t i = 1; i < d->threads; i++)
        range = joined(range, m->ranges[i]);

    /* The formula gives 0 for a tensor of zeros, which nothing could be divided by. */
    float scale = range.high == range.low ? 1 : (range.high - range.low) / UINT8_MAX;
    uint8_t zero_point = (uint8_t)fminf(fmaxf(nearbyintf(-range.low / scale), 0), UINT8_MAX);
    m->quantizer = nt_cpu_quantizer_of((nt_cpu_pair){ .scale = scale, .zero_point = zero_point });
    nt_cpu_parallel(job, chunks, CHUNK, quantize_chunks);
    store_output(job, 1, &scale, sizeof scale);
    store_output(job, 2, &zero_point, sizeof zero_point);
    return NT_OK;
}

/* It has a pair to give even if there are no levels. */
static const nt_cpu_op dynamic_quantize = {
    .name = "dynamic_quantize", .prepare = prepare_dynamic, .run = run_dynamic, .checks_data = true
};

nt_status nt_cpu_select_dynamic_quantize(nt_cpu_compiler *compiler, const nt_node *node)
{
    if (!node->outputs[0])
        return NT_OK;
    nt_cpu_use_int8_kernels(compiler);
    return nt_cpu_add_whole_node(compiler, &dynamic_quantize, node, NT_CPU_FOLLOWS_INPUTS);
}
