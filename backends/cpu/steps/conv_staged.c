/* A 1x1 convolution whose input is never made whole. Each block of pixels is staged in a thread's work area:
 * gathered from the pieces of a Concat, and scaled by a BatchNormalization or by a gate for each image.
 *
 * If the convolution is linear, an AveragePool that follows it is applied to the staged pixels instead, which
 * leaves fewer to multiply. */
#include "backends/cpu/kernels/pixels.h"
#include "backends/cpu/plan/match.h"
#include "backends/cpu/plan/merge.h"
#include "backends/cpu/steps/concat.h"
#include "backends/cpu/steps/pointwise.h"
#include "backends/cpu/steps/steps.h"
#include "backends/cpu/steps/window.h"

enum {
    GATE = 0, /* omitted if there is an affine */
    RESIDUAL = NT_CPU_LAYER_RESIDUAL,
    FIRST_PIECE
};

enum {
    STAGE_PIXELS = 9 * NT_CPU_TILE_ROWS,
    LARGEST_POOL = 4 /* along each axis */
};

typedef struct staging {
    const nt_cpu_layer *layer;
    const nt_cpu_tail *affine; /* NULL if there is a gate */
    size_t pool_height;        /* 1 if there is no pool */
    size_t pool_width;
} staging;

typedef struct staged {
    nt_cpu_tiling tiling; /* a copy for each image */
    size_t in_height;
    size_t in_width;
    size_t out_width;
    const size_t *piece_channels;
} staged;

static bool is_pooled(const staging *s)
{
    return s->pool_height * s->pool_width > 1;
}

static nt_status prepare_staged(const nt_cpu_sizing *sizing)
{
    const staging *s = sizing->step->compiled;
    size_t n_pieces = sizing->step->n_inputs - FIRST_PIECE;
    size_t *channels = nt_cpu_arena_array(sizing->arena, n_pieces, sizeof *channels);
    if (!channels)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < n_pieces; i++)
        channels[i] = (size_t)nt_cpu_sized_input(sizing, FIRST_PIECE + i)->dims[1];

    const nt_value *in = nt_cpu_sized_input(sizing, FIRST_PIECE);
    const nt_value *out = nt_cpu_sized_output(sizing);
    staged sizes = { .tiling = nt_cpu_tile_product(sizing, (size_t)out->dims[0], nt_cpu_extent(out, 2, 4),
                                                   s->layer->depth, s->layer->columns),
                     .in_height = (size_t)in->dims[2],
                     .in_width = (size_t)in->dims[3],
                     .out_width = (size_t)out->dims[3],
                     .piece_channels = channels };
    size_t pixels =
        STAGE_PIXELS +
        (is_pooled(s) ? nt_cpu_min(STAGE_PIXELS, sizes.out_width) * s->pool_height * s->pool_width : 0);
    sizing->plan->worker_bytes = nt_cpu_times(s->layer->depth, pixels * sizeof(float));
    sizing->plan->in_place = 1 << RESIDUAL;
    return nt_cpu_keep_prepared(sizing, &sizes, sizeof sizes);
}

static void gather_pixels(const nt_cpu_job *job, size_t image, nt_cpu_span pixels, float *stage)
{
    const staging *s = job->step->compiled;
    const staged *sizes = job->plan->prepared;
    size_t depth = s->layer->depth;
    size_t first = image * sizes->in_height * sizes->in_width + pixels.first;
    const float *scale =
        s->affine ? s->affine->scale : (const float *)nt_cpu_input(job, GATE) + image * depth;
    nt_cpu_pixel_scaling scaling = { .pixels = pixels.count,
                                     .clamp = s->affine ? s->affine->clamp : NT_CPU_NO_CLAMP,
                                     .out_pitch = depth };
    for (size_t i = 0, channel = 0; channel < depth; i++, channel += scaling.channels) {
        scaling.channels = sizes->piece_channels[i];
        scaling.in = (const float *)nt_cpu_input(job, FIRST_PIECE + i) + first * scaling.channels;
        scaling.scale = scale + channel;
        scaling.shift = s->affine ? s->affine->shift + channel : NULL;
        scaling.out = stage + channel;
        job->kernels->scale_pixels(&scaling);
    }
}

static nt_cpu_axis pooled_axis(size_t out, size_t kernel)
{
    return (nt_cpu_axis){ .in = out * kernel, .out = out, .kernel = kernel, .stride = kernel, .dilation = 1 };
}

static void pool_pixels(const nt_cpu_job *job, size_t image, nt_cpu_span pixels, float *stage)
{
    const staging *s = job->step->compiled;
    const staged *sizes = job->plan->prepared;
    size_t depth = s->layer->depth;
    float *lines = stage + STAGE_PIXELS * depth;
    nt_cpu_window window = { .images = 1, .channels = depth, .y = pooled_axis(1, s->pool_height) };
    nt_cpu_window_row row = { .op = NT_CPU_AVERAGE_POOL, .window = &window, .image = lines };
    for (size_t done = 0; done < pixels.count; done += window.x.out) {
        size_t y = (pixels.first + done) / sizes->out_width;
        size_t x = (pixels.first + done) % sizes->out_width;
        window.x = pooled_axis(nt_cpu_min(pixels.count - done, sizes->out_width - x), s->pool_width);
        for (size_t line = 0; line < s->pool_height; line++) {
            size_t first = (y * s->pool_height + line) * sizes->in_width + x * s->pool_width;
            gather_pixels(job, image, (nt_cpu_span){ first, window.x.in },
                          lines + line * window.x.in * depth);
        }
        row.out = stage + done * depth;
        job->kernels->window(&row);
    }
}

static void multiply_block(const nt_cpu_job *job, nt_cpu_block block, float *stage)
{
    const staging *s = job->step->compiled;
    const staged *sizes = job->plan->prepared;
    const float *residual = nt_cpu_input(job, RESIDUAL);
    nt_cpu_pixel_product product = {
        .layer = s->layer, .columns = block.columns, .in = stage, .pitch = s->layer->columns
    };
    for (size_t done = 0; done < block.rows.count; done += product.pixels) {
        nt_cpu_span pixels = { block.rows.first + done,
                               nt_cpu_even_share(block.rows.count - done, STAGE_PIXELS) };
        if (is_pooled(s))
            pool_pixels(job, block.copy, pixels, stage);
        else
            gather_pixels(job, block.copy, pixels, stage);
        size_t offset =
            (block.copy * sizes->tiling.rows.size + pixels.first) * product.pitch + block.columns.first;
        product.pixels = pixels.count;
        product.out = (float *)nt_cpu_output(job) + offset;
        product.residual = residual ? residual + offset : NULL;
        nt_cpu_multiply_pixels(job->kernels, &product);
    }
}

static void multiply_blocks(const nt_cpu_job *job, nt_cpu_range range)
{
    const staged *sizes = job->plan->prepared;
    for (size_t i = range.begin; i < range.end; i++)
        multiply_block(job, nt_cpu_block_at(&sizes->tiling, i), nt_cpu_worker_work(job, range.worker));
}

static nt_status run_staged(const nt_cpu_job *job)
{
    const staged *sizes = job->plan->prepared;
    nt_cpu_for_blocks(job, &sizes->tiling, multiply_blocks);
    return NT_OK;
}

const nt_cpu_op nt_cpu_op_conv_staged = { .name = "conv_staged",
                                          .prepare = prepare_staged,
                                          .run = run_staged };

/* The operand of a lone Mul that has one factor for each channel of each image of the other; or NULL. */
static const nt_value *gate_of(const nt_cpu_step *step)
{
    const nt_node *node = step->node;
    for (size_t i = 0; step->n_nodes == 1 && nt_node_is(node, "Mul") && i < 2; i++) {
        const nt_value *gate = node->inputs[i];
        const nt_value *image = node->inputs[1 - i];
        if (gate->rank == 4 && image->rank == 4 && gate->dims[2] == 1 && gate->dims[3] == 1 &&
            nt_cpu_same_size(gate, 0, image, 0) && nt_cpu_same_size(gate, 1, image, 1))
            return gate;
    }
    return NULL;
}

nt_status nt_cpu_merge_staging(nt_cpu_compiler *compiler, nt_cpu_step *step)
{
    nt_cpu_step *scaling = nt_cpu_is_pointwise(step) ? nt_cpu_feeding_step(compiler, step) : NULL;
    const nt_value *gate = scaling ? gate_of(scaling) : NULL;
    if (!scaling || (!gate && scaling->op != &nt_cpu_op_affine))
        return NT_OK;
    staging s = { step->compiled, gate ? NULL : scaling->compiled, 1, 1 };
    const nt_value *image = gate ? nt_cpu_other_input(scaling->node, gate) : scaling->inputs[0].value;
    nt_cpu_operand inputs[] = {
        [GATE].value = gate, [RESIDUAL] = step->inputs[RESIDUAL], [FIRST_PIECE].value = image
    };
    step->op = &nt_cpu_op_conv_staged;
    step->inputs = nt_cpu_arena_copy(&compiler->program->arena, inputs, sizeof inputs);
    step->n_inputs = FIRST_PIECE + 1;
    step->compiled = nt_cpu_arena_copy(&compiler->program->arena, &s, sizeof s);
    if (!step->inputs || !step->compiled)
        return NT_ERR_MEMORY;
    NT_CPU_TRY(nt_cpu_absorb_step(compiler, step, scaling));
    return nt_cpu_read_pieces(compiler, step, FIRST_PIECE);
}

static bool is_linear(const nt_cpu_step *step)
{
    const staging *s = step->compiled;
    return !is_pooled(s) && !step->inputs[RESIDUAL].value && s->layer->clamp.low == -INFINITY &&
           s->layer->clamp.high == INFINITY && s->layer->activation.kind == NT_CPU_NO_ACTIVATION;
}

/* True if the windows lie side by side, and wholly on the image. */
static bool averages_tiles(const nt_cpu_step *step)
{
    const nt_node *node = step->node;
    if (step->op != &nt_cpu_op_pool || !nt_node_is(node, "AveragePool") ||
        step->inputs[0].value != node->inputs[0])
        return false;
    const int64_t *kernel = nt_node_attr(node, "kernel_shape")->ints;
    const int64_t *strides = nt_node_attr(node, "strides")->ints;
    return kernel[0] == strides[0] && kernel[1] == strides[1] && kernel[0] <= LARGEST_POOL &&
           kernel[1] <= LARGEST_POOL && nt_cpu_has_no_padding(node) &&
           nt_cpu_attr_is_all(node, "dilations", 1) && nt_cpu_int_attr(node, "ceil_mode", 0) == 0;
}

nt_status nt_cpu_merge_staged_pool(nt_cpu_compiler *compiler, nt_cpu_step *step)
{
    nt_cpu_step *conv = averages_tiles(step) ? nt_cpu_feeding_step(compiler, step) : NULL;
    if (!conv || conv->op != &nt_cpu_op_conv_staged || !is_linear(conv))
        return NT_OK;
    const int64_t *kernel = nt_node_attr(step->node, "kernel_shape")->ints;
    staging s = *(const staging *)conv->compiled;
    s.pool_height = (size_t)kernel[0];
    s.pool_width = (size_t)kernel[1];
    step->op = conv->op;
    step->inputs = conv->inputs;
    step->n_inputs = conv->n_inputs;
    step->compiled = nt_cpu_arena_copy(&compiler->program->arena, &s, sizeof s);
    return step->compiled ? nt_cpu_absorb_step(compiler, step, conv) : NT_ERR_MEMORY;
}
