#include "backends/cpu/plan/quantized.h"

#include "backends/cpu/isa.h"
#include "backends/cpu/plan/match.h"

/* Within these, no product or quotient of three scales overflows. */
#define LEAST_SCALE 1e-12
#define GREATEST_SCALE 1e12

const nt_cpu_int8_kernels *nt_cpu_use_int8_kernels(nt_cpu_compiler *compiler)
{
    if (!compiler->program->int8)
        compiler->program->int8 = nt_cpu_choose_int8_kernels(compiler->graph->host);
    return compiler->program->int8;
}

static bool is_constant_scalar(const nt_value *value)
{
    return value->is_constant && value->count == 1;
}

/* Leaves `level` alone if `value` is NULL. */
static nt_status read_level(const nt_cpu_compiler *compiler, const nt_value *value, int32_t *level)
{
    if (!value)
        return NT_OK;
    const void *data = NULL;
    NT_CPU_TRY(nt_value_data(compiler->graph, value, &data));
    *level = nt_cpu_level_at(data, 0, value->dtype == NT_INT8);
    nt_value_data_done(compiler->graph, value);
    return NT_OK;
}

nt_status nt_cpu_match_pair(const nt_cpu_compiler *compiler, const nt_value *levels, const nt_value *scale,
                            const nt_value *zero_point, nt_cpu_quantized *found)
{
    *found = (nt_cpu_quantized){ 0 };
    if (!nt_cpu_is_bytes(levels) || scale->dtype != NT_FLOAT32 ||
        (zero_point && !is_constant_scalar(zero_point)))
        return NT_OK;
    double size = 0;
    NT_CPU_TRY(nt_cpu_read_scalar(compiler, scale, &size));
    if (!(size >= LEAST_SCALE && size <= GREATEST_SCALE))
        return NT_OK;
    *found = (nt_cpu_quantized){ levels, { .scale = (float)size, .is_signed = levels->dtype == NT_INT8 } };
    return read_level(compiler, zero_point, &found->pair.zero_point);
}

const nt_node *nt_cpu_dequantizer_of(const nt_value *real)
{
    const nt_node *node = real->producer;
    bool matches = node && nt_node_is(node, "DequantizeLinear") && real->dtype == NT_FLOAT32 &&
                   node->inputs[1]->dtype == NT_FLOAT32;
    return matches ? node : NULL;
}

nt_status nt_cpu_match_dequantized(const nt_cpu_compiler *compiler, const nt_value *real,
                                   nt_cpu_quantized *found)
{
    *found = (nt_cpu_quantized){ 0 };
    const nt_node *node = nt_cpu_dequantizer_of(real);
    return node ? nt_cpu_match_pair(compiler, node->inputs[0], node->inputs[1], nt_node_input(node, 2), found)
                : NT_OK;
}

void nt_cpu_bypass_dequantizer(nt_cpu_compiler *compiler, const nt_value *real)
{
    const nt_node *node = real->producer;
    compiler->usage[node->inputs[0]->index].reads++; /* so that the levels are not fused away */
    if (--compiler->usage[real->index].reads > 0)
        return;
    if (compiler->is_pending[node->index])
        nt_cpu_claim(compiler, &node, 1);
    else if (compiler->steps[node->index].node == node)
        compiler->steps[node->index].op = NULL;
}

bool nt_cpu_is_plain_quantizer(const nt_node *node)
{
    if (!nt_node_is(node, "QuantizeLinear"))
        return false;
    int64_t precision = nt_cpu_int_attr(node, "precision", 0);
    return node->inputs[0]->dtype == NT_FLOAT32 && node->inputs[1]->dtype == NT_FLOAT32 &&
           nt_cpu_is_bytes(node->outputs[0]) && (precision == 0 || precision == NT_FLOAT32);
}

static float clamped(float x, nt_cpu_clamp clamp)
{
    return fminf(fmaxf(x, clamp.low), clamp.high);
}

/* The one clamp that does what the two do in turn. */
static nt_cpu_clamp clamp_in_turn(nt_cpu_clamp first, nt_cpu_clamp second)
{
    return (nt_cpu_clamp){ clamped(fminf(first.low, first.high), second), clamped(first.high, second) };
}

nt_status nt_cpu_match_level_clip(const nt_cpu_compiler *compiler, const nt_node *node, nt_cpu_unit_end *end)
{
    if (!node || !nt_node_is(node, "Clip") || node->inputs[0] != end->levels)
        return NT_OK;
    int32_t limits[] = { INT8_MIN, UINT8_MAX };
    for (size_t i = 0; i < 2; i++) {
        const nt_value *limit = nt_node_input(node, i + 1);
        if (limit && !is_constant_scalar(limit))
            return NT_OK;
        NT_CPU_TRY(read_level(compiler, limit, &limits[i]));
    }
    int32_t zero_point = end->quantizer.pair.zero_point;
    nt_cpu_clamp steps = { (float)(limits[0] - zero_point), (float)(limits[1] - zero_point) };
    end->quantizer.steps = clamp_in_turn(end->quantizer.steps, steps);
    end->levels = node->outputs[0];
    end->nodes[end->n_nodes++] = node;
    return NT_OK;
}

nt_status nt_cpu_match_unit_end(const nt_cpu_compiler *compiler, const nt_value *real, nt_cpu_unit_end *end)
{
    *end = (nt_cpu_unit_end){ 0 };
    const nt_node *node = nt_cpu_only_reader(compiler, real);
    nt_cpu_clamp clamp = NT_CPU_NO_CLAMP;
    bool is_clamp = false;
    if (node)
        NT_CPU_TRY(nt_cpu_match_clamp(compiler, node, &clamp, &is_clamp));
    if (is_clamp) {
        end->nodes[end->n_nodes++] = node;
        node = nt_cpu_only_reader(compiler, node->outputs[0]);
    }
    nt_cpu_quantized result = { 0 };
    if (node && nt_cpu_is_plain_quantizer(node))
        NT_CPU_TRY(
            nt_cpu_match_pair(compiler, node->outputs[0], node->inputs[1], nt_node_input(node, 2), &result));
    if (!result.levels)
        return NT_OK;

    /* Quantizing keeps the order of numbers, so a clamp ahead of it is one of the steps. */
    nt_cpu_clamp steps = { nearbyintf(clamp.low / result.pair.scale),
                           nearbyintf(clamp.high / result.pair.scale) };
    end->levels = result.levels;
    end->quantizer = nt_cpu_quantizer_of(result.pair);
    end->quantizer.steps = clamp_in_turn(steps, end->quantizer.steps);
    end->nodes[end->n_nodes++] = node;
    return nt_cpu_match_level_clip(compiler, nt_cpu_only_reader(compiler, end->levels), end);
}

bool nt_cpu_keeps_levels(nt_cpu_pair pair, const nt_cpu_quantizer *quantizer)
{
    return pair.scale == quantizer->pair.scale && pair.zero_point == quantizer->pair.zero_point &&
           pair.is_signed == quantizer->pair.is_signed &&
           quantizer->steps.high - quantizer->steps.low == UINT8_MAX;
}
