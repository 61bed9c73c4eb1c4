/* MaxPool of 8-bit levels, and units of MaxPool, AveragePool and GlobalAveragePool. */
#include "backends/cpu/plan/match.h"
#include "backends/cpu/plan/quantized.h"
#include "backends/cpu/steps/steps.h"
#include "backends/cpu/steps/tiling.h"
#include "backends/cpu/steps/window.h"

typedef struct pooling {
    bool is_max;
    bool counts_padding;
    nt_cpu_pair pair;
    nt_cpu_quantizer quantizer;
} pooling;

static nt_status prepare_pool(const nt_cpu_sizing *sizing)
{
    nt_cpu_window window = nt_cpu_window_of(sizing);
    return nt_cpu_keep_prepared(sizing, &window, sizeof window);
}

/* The inputs that output `index` sees. */
static nt_cpu_span inputs_of(const nt_cpu_axis *axis, size_t index)
{
    size_t first = nt_cpu_max(index * axis->stride, axis->pad_before);
    size_t end = nt_cpu_min(index * axis->stride + axis->kernel, axis->pad_before + axis->in);
    return first < end ? (nt_cpu_span){ first - axis->pad_before, end - first } : (nt_cpu_span){ 0, 0 };
}

/* The last window may reach past the padding. */
static size_t padded_taps(const nt_cpu_axis *axis, size_t index)
{
    return nt_cpu_min(axis->kernel, axis->pad_before + axis->in + axis->pad_after - index * axis->stride);
}

static void pool_lines(const nt_cpu_job *job, nt_cpu_range range)
{
    const nt_cpu_int8_kernels *kernels = job->program->int8;
    const pooling *p = job->step->compiled;
    const nt_cpu_window *w = job->plan->prepared;
    const uint8_t *in = nt_cpu_input(job, 0);
    uint8_t *out = (uint8_t *)nt_cpu_output(job) + range.begin * w->x.out * w->channels;
    nt_cpu_int8_patch patch = { .first.pair = p->pair,
                                .channels = w->channels,
                                .line_step = w->x.in * w->channels };
    for (size_t line = range.begin; line < range.end; line++) {
        size_t y = line % w->y.out;
        nt_cpu_span down = inputs_of(&w->y, y);
        const uint8_t *top = in + (line / w->y.out * w->y.in + down.first) * patch.line_step;
        patch.height = down.count;
        for (size_t x = 0; x < w->x.out; x++, out += w->channels) {
            nt_cpu_span across = inputs_of(&w->x, x);
            patch.first.data = top + across.first * w->channels;
            patch.width = across.count;
            if (p->is_max) {
                kernels->max_pool(&patch, out);
                continue;
            }
            size_t taps =
                p->counts_padding ? padded_taps(&w->y, y) * padded_taps(&w->x, x) : down.count * across.count;
            kernels->average_pool(&patch, (float)taps, &p->quantizer, out);
        }
    }
}

static nt_status run_pool(const nt_cpu_job *job)
{
    const nt_cpu_window *w = job->plan->prepared;
    size_t line_cost = nt_cpu_times(w->x.out * w->channels, w->y.kernel * w->x.kernel) / sizeof(float);
    nt_cpu_parallel(job, w->images * w->y.out, line_cost, pool_lines);
    return NT_OK;
}

static const nt_cpu_op pool = { .name = "int8_pool", .prepare = prepare_pool, .run = run_pool };

nt_status nt_cpu_select_int8_pool(nt_cpu_compiler *compiler, const nt_node *node)
{
    if (!nt_cpu_has_simple_geometry(node) || !nt_cpu_attr_is_all(node, "dilations", 1))
        return NT_OK;
    const nt_value *in = node->inputs[0];
    pooling p = { .is_max = nt_node_is(node, "MaxPool"),
                  .counts_padding = nt_cpu_int_attr(node, "count_include_pad", 0) != 0 };
    nt_cpu_quantized input = { in, { .is_signed = in->dtype == NT_INT8 } };
    nt_cpu_unit_end end = { 0 };
    if (!nt_cpu_is_bytes(in)) {
        NT_CPU_TRY(nt_cpu_match_dequantized(compiler, in, &input));
        NT_CPU_TRY(nt_cpu_match_unit_end(compiler, node->outputs[0], &end));
        if (!input.levels || !end.levels || (p.is_max && !nt_cpu_keeps_levels(input.pair, &end.quantizer)))
            return NT_OK;
        nt_cpu_bypass_dequantizer(compiler, in);
        nt_cpu_claim(compiler, end.nodes, end.n_nodes);
    }
    p.pair = input.pair;
    p.quantizer = end.quantizer;
    nt_cpu_use_int8_kernels(compiler);
    nt_cpu_step_draft draft = { .op = &pool,
                                .node = node,
                                .rule = NT_CPU_NEEDS_CHANNELS_LAST,
                                .inputs = &input.levels,
                                .n_inputs = 1,
                                .result = end.levels,
                                .compiled = &p,
                                .compiled_size = sizeof p };
    return nt_cpu_add_step(compiler, &draft);
}
