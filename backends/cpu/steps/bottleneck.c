/* A depthwise convolution with the 1x1 convolution that expands its input, the one that projects its output,
 * or both. The wide values between them exist only as a few lines in each thread's work area.
 *
 * A thread takes one stretch of rows, since the lines at the edge of a stretch are expanded twice. Weights
 * too large to be read again for every few rows are instead divided by channels, and the projection, which
 * needs all channels, is then left as a step of its own. */
#include "backends/cpu/plan/merge.h"
#include "backends/cpu/steps/conv_depthwise.h"
#include "backends/cpu/steps/pointwise.h"
#include "backends/cpu/steps/steps.h"
#include "backends/cpu/steps/window.h"

enum {
    SMALL_WEIGHTS = 16 * 1024, /* floats */
    SLICE_CHANNELS = 64,       /* a multiple of every panel width */
    RING_FLOATS = 32 * 1024,   /* a ring grows to this size, so that the products have many rows */
    LEAST_SHARE_ROWS = 2,
    PRODUCTS_PER_COPY = 8,
    LINE_FLOATS = 16
};

typedef struct layers {
    const nt_cpu_layer *expand; /* may be NULL */
    const nt_cpu_layer *filter;
    const nt_cpu_layer *project; /* likewise */
} layers;

/* The work is the output rows of each slice of channels of each image, in that order. */
typedef struct bottleneck {
    nt_cpu_window window;
    size_t slice_channels;
    size_t slices;
    size_t pitch;      /* between the pixels of a slice in the work area */
    size_t ring_lines; /* a power of two */
    size_t band_rows;  /* the output rows that a full ring yields */
    size_t ring_floats;
    size_t shares;
    size_t share_cost;
} bottleneck;

/* Some rows of one slice of one image. */
typedef struct stretch {
    size_t image;
    nt_cpu_span channels;
    nt_cpu_span rows;
    float *ring;
} stretch;

static size_t weights_of(const nt_cpu_layer *layer)
{
    return layer ? layer->depth * layer->columns : 0;
}

static size_t reach_of(const nt_cpu_axis *axis)
{
    return (axis->kernel - 1) * axis->dilation + 1;
}

static size_t rows_of(const bottleneck *b)
{
    return b->window.images * b->slices * b->window.y.out;
}

static void plan_ring(bottleneck *b)
{
    const nt_cpu_axis *y = &b->window.y;
    size_t line = nt_cpu_times(b->window.x.in, b->pitch);
    b->ring_lines = 1;
    while (b->ring_lines < y->in &&
           (b->ring_lines < reach_of(y) || nt_cpu_times(2 * b->ring_lines, line) <= RING_FLOATS))
        b->ring_lines *= 2;
    b->band_rows = b->ring_lines >= y->in ? y->out : (b->ring_lines - reach_of(y)) / y->stride + 1;
    b->ring_floats = nt_cpu_times(nt_cpu_min(b->ring_lines, y->in), line);
}

static nt_status prepare_bottleneck(const nt_cpu_sizing *sizing)
{
    const layers *l = sizing->step->compiled;
    bottleneck b = { .window = nt_cpu_window_of(sizing) };
    const nt_cpu_window *w = &b.window;
    b.slice_channels = weights_of(l->expand) <= SMALL_WEIGHTS ? w->channels : SLICE_CHANNELS;
    b.slices = nt_cpu_divide_up(w->channels, b.slice_channels);
    b.pitch = nt_cpu_round_up(b.slice_channels, LINE_FLOATS);
    plan_ring(&b);
    if (!l->expand)
        b.ring_floats = 0;
    size_t band_floats = l->project ? nt_cpu_times(b.band_rows * w->x.out, w->channels) : 0;
    sizing->plan->worker_bytes = nt_cpu_times(nt_cpu_plus(b.ring_floats, band_floats), sizeof(float));

    b.shares = nt_cpu_min(sizing->threads, nt_cpu_divide_up(rows_of(&b), LEAST_SHARE_ROWS));
    size_t pixel_cost =
        (weights_of(l->expand) + weights_of(l->project)) / PRODUCTS_PER_COPY + 2 * w->channels;
    b.share_cost = nt_cpu_times(w->images * w->y.out * w->x.out, pixel_cost) / b.shares;
    return nt_cpu_keep_prepared(sizing, &b, sizeof b);
}

/* The line of the image at or after `position`, which counts from the start of the padding. */
static size_t line_from(const nt_cpu_axis *y, size_t position)
{
    return nt_cpu_min(position - nt_cpu_min(position, y->pad_before), y->in);
}

static void expand_lines(const nt_cpu_job *job, const stretch *s, size_t first, size_t end)
{
    const nt_cpu_layer *layer = ((const layers *)job->step->compiled)->expand;
    const bottleneck *b = job->plan->prepared;
    const nt_cpu_window *w = &b->window;
    const float *in = nt_cpu_input(job, NT_CPU_LAYER_INPUT);
    size_t next = s->channels.first + s->channels.count;
    nt_cpu_pixel_product product = { .layer = layer,
                                     .columns = s->channels,
                                     .pitch = b->pitch,
                                     .upcoming =
                                         next < w->channels ? layer->weights + next * layer->depth : NULL };
    while (first < end) {
        size_t place = first & (b->ring_lines - 1);
        size_t count = nt_cpu_min(end - first, b->ring_lines - place);
        product.in = in + (s->image * w->y.in + first) * w->x.in * layer->depth;
        product.pixels = count * w->x.in;
        product.out = s->ring + place * w->x.in * b->pitch;
        nt_cpu_multiply_pixels(job->kernels, &product);
        first += count;
    }
}

static nt_cpu_depthwise depthwise_of(const nt_cpu_job *job, const stretch *s)
{
    const layers *l = job->step->compiled;
    const bottleneck *b = job->plan->prepared;
    const nt_cpu_window *w = &b->window;
    nt_cpu_depthwise d = nt_cpu_depthwise_of(l->filter, w);
    d.channels = s->channels.count;
    d.weights += s->channels.first;
    d.epilogue = nt_cpu_own_epilogue(l->filter, s->channels.first);
    if (l->expand) {
        d.in = s->ring;
        d.in_pitch = b->pitch;
        d.line_mask = b->ring_lines - 1;
    } else {
        const float *in = nt_cpu_input(job, NT_CPU_LAYER_INPUT);
        d.in = in + s->image * w->y.in * w->x.in * w->channels;
    }
    return d;
}

static void finish_band(const nt_cpu_job *job, const stretch *s, nt_cpu_depthwise *d)
{
    const nt_cpu_layer *project = ((const layers *)job->step->compiled)->project;
    const bottleneck *b = job->plan->prepared;
    size_t pixel = (s->image * d->y.out + d->first_row) * d->x.out;
    size_t offset = project ? pixel * project->columns : pixel * d->out_pitch + s->channels.first;
    float *out = (float *)nt_cpu_output(job) + offset;
    const float *residual = nt_cpu_input(job, NT_CPU_LAYER_RESIDUAL);
    residual = residual ? residual + offset : NULL;

    d->out = project ? s->ring + b->ring_floats : out;
    d->epilogue.residual = project ? NULL : residual;
    job->kernels->depthwise(d);
    if (!project)
        return;
    nt_cpu_pixel_product product = { .layer = project,
                                     .columns = { 0, project->columns },
                                     .in = d->out,
                                     .pixels = d->n_rows * d->x.out,
                                     .out = out,
                                     .pitch = project->columns,
                                     .residual = residual };
    nt_cpu_multiply_pixels(job->kernels, &product);
}

/* A slice's taps lie far apart, so the processor would not foresee them. They arrive during the expansion. */
static void prefetch_taps(const nt_cpu_depthwise *d)
{
    for (size_t tap = 0; tap < d->y.kernel * d->x.kernel; tap++) {
        for (size_t channel = 0; channel < d->channels; channel += LINE_FLOATS)
            __builtin_prefetch(d->weights + tap * d->weight_pitch + channel, 0, 2);
    }
}

static void convolve_stretch(const nt_cpu_job *job, const stretch *s)
{
    const layers *l = job->step->compiled;
    const bottleneck *b = job->plan->prepared;
    const nt_cpu_axis *y = &b->window.y;
    nt_cpu_depthwise d = depthwise_of(job, s);
    prefetch_taps(&d);
    size_t expanded = 0;
    for (size_t done = 0; done < s->rows.count; done += d.n_rows) {
        d.first_row = s->rows.first + done;
        d.n_rows = nt_cpu_min(b->band_rows, s->rows.count - done);
        size_t first = nt_cpu_max(expanded, line_from(y, d.first_row * y->stride));
        expanded = line_from(y, (d.first_row + d.n_rows - 1) * y->stride + reach_of(y));
        if (l->expand)
            expand_lines(job, s, first, expanded);
        finish_band(job, s, &d);
    }
}

static void convolve_shares(const nt_cpu_job *job, nt_cpu_range range)
{
    const bottleneck *b = job->plan->prepared;
    size_t height = b->window.y.out;
    size_t end = rows_of(b) * range.end / b->shares;
    stretch s = { .ring = nt_cpu_worker_work(job, range.worker) };
    for (size_t row = rows_of(b) * range.begin / b->shares; row < end; row += s.rows.count) {
        size_t channel = row / height % b->slices * b->slice_channels;
        s.image = row / height / b->slices;
        s.channels = (nt_cpu_span){ channel, nt_cpu_min(b->slice_channels, b->window.channels - channel) };
        s.rows = (nt_cpu_span){ row % height, nt_cpu_min(height - row % height, end - row) };
        convolve_stretch(job, &s);
    }
}

static nt_status run_bottleneck(const nt_cpu_job *job)
{
    const bottleneck *b = job->plan->prepared;
    nt_cpu_parallel(job, b->shares, b->share_cost, convolve_shares);
    return NT_OK;
}

const nt_cpu_op nt_cpu_op_bottleneck = { .name = "bottleneck",
                                         .prepare = prepare_bottleneck,
                                         .run = run_bottleneck };

static bool is_plain_depthwise(const nt_cpu_step *step)
{
    return step && step->op == &nt_cpu_conv_depthwise.op &&
           ((const nt_cpu_layer *)step->compiled)->columns == 1;
}

static bool has_residual(const nt_cpu_step *step)
{
    return step->inputs[NT_CPU_LAYER_RESIDUAL].value != NULL;
}

static bool is_small(const nt_cpu_step *pointwise)
{
    return !pointwise || weights_of(pointwise->compiled) <= SMALL_WEIGHTS;
}

/* `step` is the last of them. */
nt_status nt_cpu_merge_bottleneck(nt_cpu_compiler *compiler, nt_cpu_step *step)
{
    nt_cpu_step *project = nt_cpu_is_pointwise(step) ? step : NULL;
    nt_cpu_step *filter = project ? nt_cpu_feeding_step(compiler, step) : step;
    if (!is_plain_depthwise(filter))
        return NT_OK;
    nt_cpu_step *expand = nt_cpu_feeding_step(compiler, filter);
    if (!nt_cpu_is_pointwise(expand) || has_residual(expand))
        expand = NULL;
    bool pays = project ? !has_residual(filter) && is_small(project) && is_small(expand) : expand != NULL;
    if (!pays)
        return NT_OK;

    layers l = { expand ? expand->compiled : NULL, filter->compiled, project ? project->compiled : NULL };
    step->op = &nt_cpu_op_bottleneck;
    step->node = filter->node;
    step->border = filter->border;
    step->inputs[NT_CPU_LAYER_INPUT] = (expand ? expand : filter)->inputs[NT_CPU_LAYER_INPUT];
    step->compiled = nt_cpu_arena_copy(&compiler->program->arena, &l, sizeof l);
    if (expand)
        NT_CPU_TRY(nt_cpu_absorb_step(compiler, step, expand));
    if (project)
        NT_CPU_TRY(nt_cpu_absorb_step(compiler, step, filter));
    return step->compiled ? NT_OK : NT_ERR_MEMORY;
}
