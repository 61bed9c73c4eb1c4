/* Packing 8-bit weights into panels of words. */
#include "backends/cpu/steps/int8_layer.h"

enum {
    SAMPLED_COLUMNS = 32,
    ROWS_PER_SPILL = 4 /* with more spills than that, the kernels for small weights gain nothing */
};

typedef struct packer {
    const nt_cpu_int8_layer *layer;
    size_t panel_width;
    size_t weight_bytes;
    size_t word_weights;
    bool spills;
    int32_t *column; /* the weights of the one that is being packed, in the order of the depth */
} packer;

static size_t depth_of(const nt_cpu_int8_layer *layer)
{
    return layer->taps * layer->channels;
}

/* What is taken off a weight to make it a signed byte. */
static int32_t middle_of(const nt_cpu_int8_filters *filters)
{
    return filters->is_signed ? 0 : NT_CPU_SIGN_BIT;
}

/* Reads them less `offset`, and returns their sum. */
static uint32_t read_column(const packer *p, const nt_cpu_int8_filters *filters, size_t index, int32_t offset)
{
    const uint8_t *first = filters->data + index * filters->column_stride;
    int32_t flip = filters->is_signed ? NT_CPU_SIGN_BIT : 0;
    size_t channels = p->layer->channels;
    size_t stride = filters->channel_stride;
    int32_t *weight = p->column;
    uint32_t sum = 0;
    for (size_t tap = 0; tap < p->layer->taps; tap++) {
        for (size_t channel = 0; channel < channels; channel++, weight++) {
            *weight = (first[channel * stride + tap] ^ flip) - flip - offset;
            sum += (uint32_t)*weight;
        }
    }
    return sum;
}

/* The first weight is in the lowest bits. */
static inline int32_t word_of(const int32_t *weights, size_t count, size_t weight_bytes)
{
    uint32_t mask = UINT32_MAX >> (8 * (sizeof(uint32_t) - weight_bytes));
    uint32_t word = 0;
    for (size_t i = 0; i < count; i++)
        word |= ((uint32_t)weights[i] & mask) << (8 * weight_bytes * i);
    return (int32_t)word;
}

static void write_column(const packer *p, int32_t *head)
{
    size_t length = p->layer->segment_taps * p->layer->channels;
    int32_t *word = head + NT_CPU_PANEL_HEAD * p->panel_width;
    for (size_t segment = 0; segment < depth_of(p->layer); segment += length) {
        const int32_t *weights = p->column + segment;
        size_t i = 0;
        for (; p->weight_bytes == 1 && i + 4 <= length; i += 4, word += p->panel_width)
            *word = word_of(weights + i, 4, 1); /* the usual case, with its sizes known */
        for (; i < length; i += p->word_weights, word += p->panel_width)
            *word = word_of(weights + i, nt_cpu_min(p->word_weights, length - i), p->weight_bytes);
    }
}

/* True if the column is left with a zero point. A byte has no room for a weight less its own. */
static bool pack_column(const packer *p, const nt_cpu_int8_filters *filters, size_t index, int32_t *head)
{
    int32_t zero_point =
        nt_cpu_level_at(filters->zero_points, index * filters->zero_point_stride, filters->is_signed);
    int32_t offset = p->weight_bytes == 1 ? middle_of(filters) : zero_point;
    int32_t left = zero_point - offset;
    uint32_t sum = read_column(p, filters, index, offset) - (uint32_t)left * (uint32_t)depth_of(p->layer);
    write_column(p, head);

    float scale = (filters->scale ? filters->scale[index] : 1) / filters->divisor;
    float shift = (filters->shift ? filters->shift[index] : 0) / filters->divisor;
    head[NT_CPU_PANEL_BIAS * p->panel_width] =
        filters->bias ? filters->bias[index * filters->bias_stride] : 0;
    head[NT_CPU_PANEL_WEIGHT_SUM * p->panel_width] = (int32_t)sum;
    head[NT_CPU_PANEL_WEIGHT_ZERO * p->panel_width] = left;
    memcpy(head + NT_CPU_PANEL_SCALE * p->panel_width, &scale, sizeof scale);
    memcpy(head + NT_CPU_PANEL_SHIFT * p->panel_width, &shift, sizeof shift);
    return left != 0;
}

static nt_status pack_panels(nt_cpu_compiler *compiler, const packer *p, const nt_cpu_int8_filters *filters,
                             nt_cpu_int8_layer *layer)
{
    nt_cpu_arena *arena = &compiler->program->arena;
    size_t panel_words = nt_cpu_int8_panel_words(layer);
    size_t group_words = nt_cpu_times(nt_cpu_divide_up(layer->columns, p->panel_width), panel_words);
    int32_t *panels = nt_cpu_arena_array(arena, nt_cpu_times(layer->groups, group_words), sizeof *panels);
    if (!panels)
        return NT_ERR_MEMORY;
    layer->panels = panels;
    bool has_zero_points = false;
    for (size_t group = 0; group < layer->groups; group++) {
        for (size_t c = 0; c < layer->columns; c++) {
            int32_t *head =
                panels + group * group_words + c / p->panel_width * panel_words + c % p->panel_width;
            has_zero_points |= pack_column(p, filters, group * layer->columns + c, head);
        }
    }
    if (p->spills)
        NT_CPU_TRY(nt_cpu_int8_spill(arena, panels, layer));
    if (!has_zero_points)
        return NT_OK;

    int32_t *ones = nt_cpu_arena_array(arena, panel_words, sizeof *ones);
    if (!ones)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < depth_of(layer); i++)
        p->column[i] = 1;
    write_column(p, ones);
    layer->ones = ones;
    return NT_OK;
}

/* An estimate from a few columns. A row of a panel spills if any of its pairs does, two for each column. */
static bool has_small_weights(const packer *p, const nt_cpu_int8_filters *filters)
{
    size_t columns = p->layer->groups * p->layer->columns;
    size_t pairs = 0;
    size_t spilled = 0;
    for (size_t c = 0; c < columns; c += nt_cpu_divide_up(columns, SAMPLED_COLUMNS)) {
        read_column(p, filters, c, middle_of(filters));
        for (size_t i = 0; i + 1 < depth_of(p->layer); i += 2, pairs++)
            spilled += nt_cpu_pair_spills(p->column[i], p->column[i + 1]);
    }
    return spilled * 2 * p->panel_width * ROWS_PER_SPILL <= pairs;
}

nt_status nt_cpu_int8_pack(nt_cpu_compiler *compiler, const nt_cpu_int8_filters *filters,
                           nt_cpu_int8_layer *layer)
{
    const nt_cpu_int8_kernels *kernels = nt_cpu_use_int8_kernels(compiler);
    nt_host *host = compiler->graph->host;
    packer p = { .layer = layer,
                 .panel_width = kernels->panel_width,
                 .column = nt_host_allocate(host, nt_cpu_times(depth_of(layer), sizeof(int32_t))) };
    if (!p.column)
        return NT_ERR_MEMORY;
    p.spills = kernels->for_small_weights && !layer->is_depthwise && has_small_weights(&p, filters);
    layer->kernels = p.spills ? kernels->for_small_weights : kernels;
    p.weight_bytes = layer->is_depthwise ? sizeof(int32_t) : nt_cpu_factor_bytes(layer->kernels);
    p.word_weights = sizeof(int32_t) / p.weight_bytes;
    layer->segment_words = nt_cpu_divide_up(layer->segment_taps * layer->channels, p.word_weights);
    nt_status status = pack_panels(compiler, &p, filters, layer);
    nt_host_free(host, p.column);
    return status;
}
