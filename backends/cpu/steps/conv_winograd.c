/* A 3x3 convolution by Winograd's method. Tiles of 4x4 outputs take a quarter of the multiplications and four
 * times the weights; those of 2x2 take 4/9 and 16/9, which suits small images.
 *
 * A block is some tiles by some output channels, and stays in one thread's work area from start to end: its
 * tiles are transformed, and then for each chunk of output channels there is a product at each of the
 * points, whose results are transformed back. The weights are [point][panel][channel][panel_width]. */
#include "backends/cpu/steps/conv.h"
#include "backends/cpu/steps/product.h"
#include "backends/cpu/steps/window.h"

enum {
    TAPS = 9,
    SMALL = NT_CPU_WINOGRAD_SMALL,
    LARGE = NT_CPU_WINOGRAD_LARGE,
    BORDER = NT_CPU_WINOGRAD_BORDER,
    MOST_POINTS = (LARGE + BORDER) * (LARGE + BORDER),
    COLUMN_UNIT = 64,             /* a multiple of every panel width */
    MOST_CHUNK = 8 * COLUMN_UNIT, /* each chunk reads the transformed input again */
    LINE_FLOATS = 16 /* points are an odd number of cache lines apart, or they would all fall in one set */
};

enum {
    LEAST_CHANNELS = 16,     /* with fewer, the transforms cost more than they save */
    TRANSFORM_COST = 16,     /* of one channel at one point, in multiplications */
    WEIGHT_BOUND_TILES = 12, /* with fewer, the time goes on reading weights */
    SMALL_FILTERS =
        256 * 256, /* pairs of channels; the most for large tiles if the image's size is unknown */
    CACHED_FILTERS = 128 * 128, /* the most whose weights are cheap to read again for each block */
    CACHED_BLOCK_TILES = 5 * NT_CPU_TILE_ROWS,
    MOST_BLOCK_TILES = 10 * NT_CPU_TILE_ROWS
};

typedef struct winograd {
    nt_cpu_window window;
    nt_cpu_tiling tiling; /* a row for each tile */
    size_t tile_size;
    size_t tiles_down;
    size_t tiles_across;
    size_t chunk;
    size_t tile_pitch; /* in the transformed input */
    size_t input_point_stride;
    size_t product_point_stride;
} winograd;

/* One thread's work area. */
typedef struct buffers {
    float *inputs;   /* [point][tile][channel] */
    float *products; /* [point][tile][chunk] */
    float *zeros;    /* a pixel of padding */
} buffers;

typedef struct tile_origin {
    size_t image;
    size_t y;
    size_t x;
} tile_origin;

static size_t points_of(size_t tile_size)
{
    return (tile_size + BORDER) * (tile_size + BORDER);
}

static double tile_count(const int64_t *dims, size_t tile_size)
{
    double images = dims[0] == NT_UNKNOWN ? 1 : (double)dims[0];
    return images * ceil((double)dims[2] / (double)tile_size) * ceil((double)dims[3] / (double)tile_size);
}

/* In multiplications for each pair of channels. */
static double cost_of(const int64_t *dims, const nt_cpu_filters *filters, size_t tile_size)
{
    const double margin = 1.1; /* its many small products run less smoothly than one large one */
    double transforms = TRANSFORM_COST * (1 / (double)filters->channels + 1 / (double)filters->columns);
    double tiles = tile_count(dims, tile_size);
    return (double)points_of(tile_size) * (fmax(tiles, WEIGHT_BOUND_TILES) * margin + tiles * transforms);
}

/* 0 if the direct method is the best. */
static size_t best_tile_size(const nt_node *node, const nt_cpu_filters *filters)
{
    if (filters->groups != 1 || filters->channels < LEAST_CHANNELS || filters->columns < LEAST_CHANNELS ||
        !nt_cpu_attr_is_all(node, "kernel_shape", 3) || !nt_cpu_attr_is_all(node, "strides", 1) ||
        !nt_cpu_attr_is_all(node, "dilations", 1))
        return 0;
    const int64_t *dims = node->outputs[0]->dims;
    if (dims[2] == NT_UNKNOWN || dims[3] == NT_UNKNOWN) /* nets get wider as their images get smaller */
        return filters->channels * filters->columns <= SMALL_FILTERS ? LARGE : SMALL;

    size_t best = cost_of(dims, filters, LARGE) < cost_of(dims, filters, SMALL) ? LARGE : SMALL;
    /* Large tiles take over twice the memory, and gain nothing while their weights are slow to arrive. */
    if (filters->channels * filters->columns > CACHED_FILTERS &&
        tile_count(dims, LARGE) < 2 * WEIGHT_BOUND_TILES)
        best = SMALL;
    return cost_of(dims, filters, best) < TAPS * tile_count(dims, 1) ? best : 0;
}

static const float *pack_winograd(nt_cpu_compiler *compiler, const nt_cpu_filters *filters, size_t tile_size)
{
    const nt_cpu_kernels *kernels = compiler->program->kernels;
    size_t channels = filters->channels;
    size_t panel_size = channels * kernels->panel_width;
    size_t point_size = nt_cpu_packed_size(kernels, channels, filters->columns);
    float *packed =
        nt_cpu_arena_floats(&compiler->program->arena, nt_cpu_times(point_size, points_of(tile_size)));
    float *taps = packed ? nt_host_allocate(compiler->graph->host, TAPS * panel_size * sizeof(float)) : NULL;
    if (!taps)
        return NULL;
    for (size_t column = 0; column < filters->columns; column += kernels->panel_width) {
        size_t count = nt_cpu_min(kernels->panel_width, filters->columns - column);
        nt_cpu_pack_filter_panel(kernels, filters, column, count, taps);
        nt_cpu_winograd_tile tile = { .size = tile_size,
                                      .points = packed + column * channels,
                                      .point_stride = point_size,
                                      .channels = panel_size };
        kernels->winograd_weights(taps, &tile);
    }
    nt_host_free(compiler->graph->host, taps);
    return packed;
}

static size_t odd_lines(size_t floats)
{
    return (nt_cpu_divide_up(floats, LINE_FLOATS) | 1) * LINE_FLOATS;
}

static nt_status prepare_winograd(const nt_cpu_sizing *sizing, size_t tile_size)
{
    const nt_cpu_layer *layer = sizing->step->compiled;
    winograd w = { .window = nt_cpu_window_of(sizing), .tile_size = tile_size };
    size_t channels = w.window.channels;
    w.tiles_down = nt_cpu_divide_up(w.window.y.out, tile_size);
    w.tiles_across = nt_cpu_divide_up(w.window.x.out, tile_size);

    size_t tiles = w.window.images * w.tiles_down * w.tiles_across;
    size_t block_tiles = channels * layer->columns <= CACHED_FILTERS ? CACHED_BLOCK_TILES : MOST_BLOCK_TILES;
    w.tiling = (nt_cpu_tiling){ .copies = 1,
                                .depth = points_of(tile_size) * channels,
                                .rows = nt_cpu_split_up(tiles, 1, block_tiles),
                                .columns = { layer->columns, COLUMN_UNIT, 1 } };
    nt_cpu_tiling_spread(&w.tiling, sizing->threads, 1);

    block_tiles = nt_cpu_longest_part(w.tiling.rows);
    w.chunk = nt_cpu_min(nt_cpu_longest_part(w.tiling.columns), MOST_CHUNK);
    w.tile_pitch = nt_cpu_round_up(channels, LINE_FLOATS);
    w.input_point_stride = odd_lines(block_tiles * w.tile_pitch);
    w.product_point_stride = odd_lines(block_tiles * w.chunk);
    size_t floats = points_of(tile_size) * (w.input_point_stride + w.product_point_stride) + channels;
    sizing->plan->worker_bytes = floats * sizeof(float);
    sizing->plan->in_place = 1 << NT_CPU_LAYER_RESIDUAL;
    return nt_cpu_keep_prepared(sizing, &w, sizeof w);
}

static tile_origin origin_of(const winograd *w, size_t tile)
{
    size_t line = tile / w->tiles_across;
    return (tile_origin){ line / w->tiles_down, line % w->tiles_down * w->tile_size,
                          tile % w->tiles_across * w->tile_size };
}

static void find_patch(const nt_cpu_window *w, const float *in, tile_origin origin, size_t width,
                       const float *zeros, const float **patch)
{
    for (size_t row = 0; row < width; row++) {
        /* Positions in the leading padding wrap around, and so fail the same test as those past the end. */
        size_t y = origin.y + row - w->y.pad_before;
        for (size_t column = 0; column < width; column++) {
            size_t x = origin.x + column - w->x.pad_before;
            bool is_inside = y < w->y.in && x < w->x.in;
            *patch++ = is_inside ? in + ((origin.image * w->y.in + y) * w->x.in + x) * w->channels : zeros;
        }
    }
}

static void transform_inputs(const nt_cpu_job *job, nt_cpu_span tiles, const buffers *b)
{
    const winograd *w = job->plan->prepared;
    const float *in = nt_cpu_input(job, NT_CPU_LAYER_INPUT);
    for (size_t i = 0; i < tiles.count; i++) {
        const float *patch[MOST_POINTS];
        find_patch(&w->window, in, origin_of(w, tiles.first + i), w->tile_size + BORDER, b->zeros, patch);
        nt_cpu_winograd_tile tile = { w->tile_size, b->inputs + i * w->tile_pitch, w->input_point_stride,
                                      w->window.channels };
        job->kernels->winograd_input(patch, &tile);
    }
}

static void multiply_points(const nt_cpu_job *job, size_t n_tiles, nt_cpu_span chunk, const buffers *b)
{
    const nt_cpu_layer *layer = job->step->compiled;
    const winograd *w = job->plan->prepared;
    size_t channels = w->window.channels;
    const float *rows[MOST_BLOCK_TILES];
    for (size_t i = 0; i < n_tiles; i++)
        rows[i] = b->inputs + i * w->tile_pitch;

    size_t points = points_of(w->tile_size);
    size_t point_offset = 0;
    nt_cpu_gemm gemm = nt_cpu_plain_gemm(rows, n_tiles, channels);
    gemm.segment_offsets = &point_offset;
    gemm.columns = nt_cpu_round_up(chunk.count, job->kernels->panel_width);
    gemm.pitch = w->chunk;
    size_t point_size = nt_cpu_packed_size(job->kernels, channels, layer->columns);
    size_t next_chunk = (chunk.first + chunk.count) % layer->columns;
    for (size_t point = 0; point < points; point++) {
        point_offset = point * w->input_point_stride;
        gemm.panels = layer->weights + point * point_size + chunk.first * channels;
        gemm.upcoming =
            point + 1 < points ? gemm.panels + point_size : layer->weights + next_chunk * channels;
        gemm.out = b->products + point * w->product_point_stride;
        job->kernels->gemm(&gemm);
    }
}

static void transform_outputs(const nt_cpu_job *job, nt_cpu_span tiles, nt_cpu_span chunk, const buffers *b)
{
    const nt_cpu_layer *layer = job->step->compiled;
    const winograd *w = job->plan->prepared;
    size_t height = w->window.y.out;
    size_t width = w->window.x.out;
    nt_cpu_epilogue whole = nt_cpu_layer_epilogue(job);
    float *out = nt_cpu_output(job);
    for (size_t i = 0; i < tiles.count; i++) {
        tile_origin origin = origin_of(w, tiles.first + i);
        size_t offset =
            ((origin.image * height + origin.y) * width + origin.x) * layer->columns + chunk.first;
        nt_cpu_region region = { .data = out + offset,
                                 .height = nt_cpu_min(w->tile_size, height - origin.y),
                                 .width = nt_cpu_min(w->tile_size, width - origin.x),
                                 .row_stride = width * layer->columns,
                                 .pixel_stride = layer->columns };
        nt_cpu_winograd_tile tile = { w->tile_size, b->products + i * w->chunk, w->product_point_stride,
                                      chunk.count };
        nt_cpu_epilogue epilogue = nt_cpu_epilogue_at(whole, chunk.first, offset);
        job->kernels->winograd_output(&tile, &region, &epilogue);
    }
}

static void convolve_blocks(const nt_cpu_job *job, nt_cpu_range range)
{
    const winograd *w = job->plan->prepared;
    buffers b = { .inputs = nt_cpu_worker_work(job, range.worker) };
    b.products = b.inputs + points_of(w->tile_size) * w->input_point_stride;
    b.zeros = b.products + points_of(w->tile_size) * w->product_point_stride;
    memset(b.zeros, 0, w->window.channels * sizeof(float));

    for (size_t i = range.begin; i < range.end; i++) {
        nt_cpu_block block = nt_cpu_block_at(&w->tiling, i);
        transform_inputs(job, block.rows, &b);
        for (size_t done = 0; done < block.columns.count; done += w->chunk) {
            nt_cpu_span chunk = { block.columns.first + done,
                                  nt_cpu_min(w->chunk, block.columns.count - done) };
            multiply_points(job, block.rows.count, chunk, &b);
            transform_outputs(job, block.rows, chunk, &b);
        }
    }
}

static nt_status run_winograd(const nt_cpu_job *job)
{
    const winograd *w = job->plan->prepared;
    nt_cpu_for_blocks(job, &w->tiling, convolve_blocks);
    return NT_OK;
}

static bool suits_large(const nt_node *node, const nt_cpu_filters *filters)
{
    return best_tile_size(node, filters) == LARGE;
}

static const float *pack_large(nt_cpu_compiler *compiler, const nt_cpu_filters *filters)
{
    return pack_winograd(compiler, filters, LARGE);
}

static nt_status prepare_large(const nt_cpu_sizing *sizing)
{
    return prepare_winograd(sizing, LARGE);
}

const nt_cpu_conv_method nt_cpu_conv_winograd = {
    .suits = suits_large,
    .pack = pack_large,
    .op = { .name = "conv_winograd", .prepare = prepare_large, .run = run_winograd },
};

static bool suits_small(const nt_node *node, const nt_cpu_filters *filters)
{
    return best_tile_size(node, filters) == SMALL;
}

static const float *pack_small(nt_cpu_compiler *compiler, const nt_cpu_filters *filters)
{
    return pack_winograd(compiler, filters, SMALL);
}

static nt_status prepare_small(const nt_cpu_sizing *sizing)
{
    return prepare_winograd(sizing, SMALL);
}

const nt_cpu_conv_method nt_cpu_conv_winograd_2x2 = {
    .suits = suits_small,
    .pack = pack_small,
    .op = { .name = "conv_winograd_2x2", .prepare = prepare_small, .run = run_winograd },
};
