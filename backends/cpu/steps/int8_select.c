/* Recognises the forms of an 8-bit product with constant weights, and fuses what follows it. */
#include "backends/cpu/plan/fusion.h"
#include "backends/cpu/plan/match.h"
#include "backends/cpu/plan/weights.h"
#include "backends/cpu/steps/int8_layer.h"
#include "backends/cpu/steps/steps.h"
#include "backends/cpu/steps/window.h"

enum {
    MOST_EXACT_DEPTH = INT32_MAX / (UINT8_MAX * UINT8_MAX) /* a longer sum might not fit in int32 */
};

/* A product on its way to being a step. */
typedef struct product {
    const nt_node *node;
    const nt_value *operands[NT_CPU_INT8_OPERANDS];
    const nt_value *weights;
    const nt_value *weight_zeros; /* these two may be NULL */
    const nt_value *integer_bias;
    int weight_axis; /* of the output channels */
    float result_scale;
    nt_cpu_int8_layer layer;
    nt_cpu_tail tail;
} product;

static product product_of(const nt_node *node, const nt_value *input, const nt_value *zero_point,
                          const nt_value *weights, const nt_value *weight_zeros)
{
    bool is_conv = strstr(node->op, "Conv") != NULL;
    return (product){ .node = node,
                      .operands = { [NT_CPU_INT8_INPUT] = input, [NT_CPU_INT8_ZERO_POINT] = zero_point },
                      .weights = weights,
                      .weight_zeros = weight_zeros,
                      .weight_axis = is_conv || nt_cpu_int_attr(node, "transB", 0) != 0 ? 0 : 1,
                      .result_scale = 1,
                      .layer.is_conv = is_conv };
}

static bool fits_channels(const product *p, const nt_value *constant)
{
    return constant->is_constant && (constant->count == 1 || (size_t)constant->count == p->tail.channels);
}

/* True if `value` has one element, or one for each channel, when it is broadcast against the result. */
static bool broadcasts_by_channel(const product *p, const nt_value *value)
{
    int axis = p->tail.axis - (p->tail.result->rank - value->rank);
    if (value->rank > p->tail.result->rank || value->count == 1)
        return value->rank <= p->tail.result->rank;
    return axis >= 0 && value->dims[axis] == value->count && (size_t)value->count == p->tail.channels;
}

/* False if no kernel suits. */
static bool measure(product *p)
{
    const nt_value *weights = p->weights;
    const nt_value *zero_point = p->operands[NT_CPU_INT8_ZERO_POINT];
    nt_cpu_int8_layer *layer = &p->layer;
    bool has_shape = layer->is_conv ? nt_cpu_has_simple_geometry(p->node) : weights->rank == 2;
    if (!has_shape || !weights->is_constant || !nt_cpu_is_bytes(weights) || weights->count == 0 ||
        (zero_point && zero_point->count != 1) || nt_cpu_int_attr(p->node, "transA", 0) != 0)
        return false;
    const nt_value *out = p->node->outputs[0];
    size_t channels = (size_t)weights->dims[p->weight_axis];
    size_t groups = (size_t)nt_cpu_int_attr(p->node, "group", 1);
    p->tail = nt_cpu_tail_of(out, layer->is_conv ? 1 : out->rank - 1, channels);
    layer->channels = (size_t)weights->dims[1 - p->weight_axis];
    layer->taps = nt_cpu_extent(weights, 2, weights->rank);
    layer->is_depthwise = groups > 1 && groups == channels && layer->channels == 1;
    layer->groups = layer->is_depthwise ? 1 : groups;
    layer->columns = channels / layer->groups;

    /* A whole line of taps is one segment, unless a dilation or other groups' channels come between them. */
    bool has_runs = layer->is_conv && groups == 1 && nt_cpu_attr_is_all(p->node, "dilations", 1);
    layer->segment_taps = has_runs ? (size_t)weights->dims[3] : 1;
    return layer->channels * layer->taps <= MOST_EXACT_DEPTH &&
           (!p->weight_zeros || fits_channels(p, p->weight_zeros));
}

/* A weight for each channel and times `factor`. `numbers` stays
 * NULL unless all are finite. */
static nt_status read_per_channel(nt_cpu_compiler *compiler, const product *p, const nt_value *value,
                                  float factor, float **numbers)
{
    float *read = nt_cpu_arena_floats(&compiler->temporary, p->tail.channels);
    if (!read)
        return NT_ERR_MEMORY;
    nt_cpu_open_weight weight;
    NT_CPU_TRY(nt_cpu_weight_open(compiler, value, &weight));
    bool are_finite = true;
    for (size_t c = 0; c < p->tail.channels; c++) {
        read[c] = weight.data[value->count == 1 ? 0 : c] * factor;
        are_finite = are_finite && isfinite(read[c]);
    }
    nt_cpu_weight_close(compiler, &weight);
    *numbers = are_finite ? read : NULL;
    return NT_OK;
}

static void take(nt_cpu_compiler *compiler, product *p, const nt_node *node)
{
    nt_cpu_claim(compiler, &node, 1);
    p->tail.result = node->outputs[0];
}

static void take_end(nt_cpu_compiler *compiler, product *p, const nt_cpu_unit_end *end)
{
    nt_cpu_claim(compiler, end->nodes, end->n_nodes);
    p->tail.result = end->levels;
    p->layer.epilogue.zero_point = end->quantizer.pair.zero_point;
}

/* Takes a unit that adds other levels to the result's. */
static nt_status fuse_level_residual(nt_cpu_compiler *compiler, product *p)
{
    const nt_node *reader = nt_cpu_only_reader(compiler, p->tail.result);
    const nt_value *real = reader ? reader->outputs[0] : NULL;
    const nt_node *add = real ? nt_cpu_only_reader(compiler, real) : NULL;
    if (!add || add->n_inputs != 2 || !(nt_node_is(add, "Add") || nt_node_is(add, "Sum")))
        return NT_OK;
    const nt_value *other_real = nt_cpu_other_input(add, real);
    nt_cpu_quantized own;
    nt_cpu_quantized other;
    nt_cpu_unit_end end;
    NT_CPU_TRY(nt_cpu_match_dequantized(compiler, real, &own));
    NT_CPU_TRY(nt_cpu_match_dequantized(compiler, other_real, &other));
    NT_CPU_TRY(nt_cpu_match_unit_end(compiler, add->outputs[0], &end));
    nt_cpu_int8_epilogue *epilogue = &p->layer.epilogue;
    if (!own.levels || !other.levels || !end.levels || own.pair.zero_point != epilogue->zero_point ||
        !nt_cpu_same_shape(real, other_real))
        return NT_OK;

    nt_cpu_claim(compiler, (const nt_node *[]){ reader, add }, 2);
    nt_cpu_bypass_dequantizer(compiler, other_real);
    take_end(compiler, p, &end);
    p->operands[NT_CPU_INT8_RESIDUAL] = other.levels;
    epilogue->result = NT_CPU_STORE_ADDED_LEVELS;
    epilogue->own_scale = own.pair.scale / end.quantizer.pair.scale;
    epilogue->residual_pair = other.pair;
    epilogue->residual_pair.scale /= end.quantizer.pair.scale;
    epilogue->added_steps = end.quantizer.steps;
    return NT_OK;
}

static nt_status end_in_levels(nt_cpu_compiler *compiler, product *p, const nt_cpu_unit_end *end)
{
    take_end(compiler, p, end);
    p->result_scale = end->quantizer.pair.scale;
    p->layer.epilogue.result = NT_CPU_STORE_LEVELS;
    p->layer.epilogue.clamp = end->quantizer.steps;
    return fuse_level_residual(compiler, p);
}

/* The tail's result is float32. */
static nt_status fuse_real_tail(nt_cpu_compiler *compiler, product *p)
{
    NT_CPU_TRY(nt_cpu_fuse_affine(compiler, &p->tail));
    nt_cpu_unit_end end = { 0 };
    if (!p->operands[NT_CPU_INT8_SCALE]) /* which might be a NaN */
        NT_CPU_TRY(nt_cpu_match_unit_end(compiler, p->tail.result, &end));
    if (end.levels)
        return end_in_levels(compiler, p, &end);
    NT_CPU_TRY(nt_cpu_fuse_epilogue(compiler, &p->tail));
    p->operands[NT_CPU_INT8_RESIDUAL] = p->tail.residual;
    p->layer.epilogue = (nt_cpu_int8_epilogue){ .result = NT_CPU_STORE_FLOATS, .clamp = p->tail.clamp };
    p->layer.activation = p->tail.activation;
    return NT_OK;
}

static nt_status pack(nt_cpu_compiler *compiler, product *p)
{
    const nt_value *constants[] = { p->weights, p->weight_zeros, p->integer_bias };
    const void *data[] = { NULL, NULL, NULL };
    for (size_t i = 0; i < sizeof data / sizeof *data; i++) {
        if (constants[i])
            NT_CPU_TRY(nt_value_data(compiler->graph, constants[i], &data[i]));
    }
    bool are_columns_first = p->weight_axis == 0;
    nt_cpu_int8_filters filters = {
        .data = data[0],
        .is_signed = p->weights->dtype == NT_INT8,
        .column_stride = are_columns_first ? p->layer.channels * p->layer.taps : 1,
        .channel_stride = are_columns_first ? p->layer.taps : p->tail.channels,
        .divisor = p->result_scale,
        .zero_points = data[1],
        .zero_point_stride = p->weight_zeros && p->weight_zeros->count > 1,
        .bias = data[2],
        .bias_stride = p->integer_bias && p->integer_bias->count > 1,
        .scale = p->tail.scale,
        .shift = p->tail.shift,
    };
    nt_status status = nt_cpu_int8_pack(compiler, &filters, &p->layer);
    for (size_t i = 0; i < sizeof data / sizeof *data; i++) {
        if (constants[i])
            nt_value_data_done(compiler->graph, constants[i]);
    }
    return status;
}

static nt_status add_product(nt_cpu_compiler *compiler, product *p)
{
    NT_CPU_TRY(pack(compiler, p));
    const nt_cpu_op *conv = p->layer.is_depthwise ? &nt_cpu_op_int8_depthwise : &nt_cpu_op_int8_conv;
    nt_cpu_step_draft draft = { .op = p->layer.is_conv ? conv : &nt_cpu_op_int8_dense,
                                .node = p->node,
                                .rule = p->layer.is_conv ? NT_CPU_NEEDS_CHANNELS_LAST : NT_CPU_NEEDS_PLAIN,
                                .inputs = p->operands,
                                .n_inputs = NT_CPU_INT8_OPERANDS,
                                .result = p->tail.result,
                                .compiled = &p->layer,
                                .compiled_size = sizeof p->layer };
    return nt_cpu_add_step(compiler, &draft);
}

/* True if a DequantizeLinear has one constant scale, or one for each channel along `axis`. */
static bool scales_channels(const product *p, const nt_node *dequantizer, int axis)
{
    const nt_value *scales = dequantizer->inputs[1];
    bool is_along_axis =
        nt_cpu_int_attr(dequantizer, "axis", 1) == axis && nt_cpu_int_attr(dequantizer, "block_size", 0) == 0;
    return fits_channels(p, scales) && (scales->count == 1 || is_along_axis);
}

nt_status nt_cpu_select_int8_unit(nt_cpu_compiler *compiler, const nt_node *node)
{
    const nt_node *weights = nt_cpu_dequantizer_of(node->inputs[1]);
    const nt_value *bias = nt_node_input(node, 2);
    nt_cpu_quantized input;
    NT_CPU_TRY(nt_cpu_match_dequantized(compiler, node->inputs[0], &input));
    if (!input.levels || !weights || (bias && !nt_cpu_is_any_weight(bias)))
        return NT_OK;
    product p = product_of(node, input.levels, nt_node_input(node->inputs[0]->producer, 2),
                           weights->inputs[0], nt_node_input(weights, 2));
    if (!measure(&p) || !scales_channels(&p, weights, p.weight_axis) ||
        (bias && !p.layer.is_conv && !broadcasts_by_channel(&p, bias)))
        return NT_OK;
    float factor = input.pair.scale * nt_cpu_float_attr(node, "alpha", 1);
    NT_CPU_TRY(read_per_channel(compiler, &p, weights->inputs[1], factor, &p.tail.scale));
    if (bias)
        NT_CPU_TRY(read_per_channel(compiler, &p, bias, nt_cpu_float_attr(node, "beta", 1), &p.tail.shift));
    if (!p.tail.scale || (bias && !p.tail.shift))
        return NT_OK;

    nt_cpu_bypass_dequantizer(compiler, node->inputs[0]);
    nt_cpu_bypass_dequantizer(compiler, node->inputs[1]);
    nt_cpu_weight_absorbed(compiler, bias);
    NT_CPU_TRY(fuse_real_tail(compiler, &p));
    return add_product(compiler, &p);
}

/* A bias counts steps of the sums, but is added to them as a float, where it can't overflow. */
static nt_status shift_by_bias(nt_cpu_compiler *compiler, product *p, const nt_value *bias)
{
    p->tail.shift = nt_cpu_arena_floats(&compiler->temporary, p->tail.channels);
    if (!p->tail.shift)
        return NT_ERR_MEMORY;
    const void *data = NULL;
    NT_CPU_TRY(nt_value_data(compiler->graph, bias, &data));
    for (size_t c = 0; c < p->tail.channels; c++)
        p->tail.shift[c] = (float)((const int32_t *)data)[c] * p->tail.scale[c];
    nt_value_data_done(compiler->graph, bias);
    return NT_OK;
}

/* The inputs are three for each factor (levels, scale, zero point), the result's pair, and a bias. */
nt_status nt_cpu_select_qlinear_product(nt_cpu_compiler *compiler, const nt_node *node)
{
    const nt_value *const *in = node->inputs;
    const nt_value *bias = nt_node_input(node, 8);
    nt_cpu_quantized input;
    nt_cpu_quantized result;
    NT_CPU_TRY(nt_cpu_match_pair(compiler, in[0], in[1], in[2], &input));
    NT_CPU_TRY(nt_cpu_match_pair(compiler, node->outputs[0], in[6], in[7], &result));
    product p = product_of(node, in[0], in[2], in[3], in[5]);
    if (!input.levels || !result.levels || !measure(&p) || !fits_channels(&p, in[4]) ||
        (bias && !bias->is_constant))
        return NT_OK;
    NT_CPU_TRY(read_per_channel(compiler, &p, in[4], input.pair.scale, &p.tail.scale));
    if (!p.tail.scale)
        return NT_OK;
    if (bias)
        NT_CPU_TRY(shift_by_bias(compiler, &p, bias));
    nt_cpu_unit_end end = { .levels = result.levels, .quantizer = nt_cpu_quantizer_of(result.pair) };
    NT_CPU_TRY(nt_cpu_match_level_clip(compiler, nt_cpu_only_reader(compiler, end.levels), &end));
    NT_CPU_TRY(end_in_levels(compiler, &p, &end));
    return add_product(compiler, &p);
}

/* The sole reader of the result, if it is an `op` whose other operand goes by channel. */
static const nt_node *channel_arithmetic(const nt_cpu_compiler *compiler, const product *p, const char *op,
                                         const nt_value **operand)
{
    const nt_node *node = nt_cpu_follower(compiler, p->tail.result->producer, op);
    *operand = node ? nt_cpu_other_input(node, p->tail.result) : NULL;
    return *operand && broadcasts_by_channel(p, *operand) ? node : NULL;
}

/* Takes what turns the sums into floats: a DequantizeLinear, or a Cast and any scale that a run computes. */
static nt_status fuse_scaling(nt_cpu_compiler *compiler, product *p)
{
    const nt_node *node = nt_cpu_only_reader(compiler, p->tail.result);
    if (!node || !node->outputs[0] || node->outputs[0]->dtype != NT_FLOAT32)
        return NT_OK;
    if (nt_node_is(node, "Cast")) {
        take(compiler, p, node);
        const nt_value *scale = NULL;
        const nt_node *multiply = channel_arithmetic(compiler, p, "Mul", &scale);
        if (multiply && !scale->is_constant) {
            take(compiler, p, multiply);
            p->operands[NT_CPU_INT8_SCALE] = scale;
        }
    } else if (nt_cpu_dequantizer_of(node->outputs[0]) && node->n_inputs == 2 &&
               scales_channels(p, node, p->tail.axis)) {
        NT_CPU_TRY(read_per_channel(compiler, p, node->inputs[1], 1, &p->tail.scale));
        if (p->tail.scale)
            take(compiler, p, node);
    }
    return NT_OK;
}

nt_status nt_cpu_select_integer_product(nt_cpu_compiler *compiler, const nt_node *node)
{
    product p =
        product_of(node, node->inputs[0], nt_node_input(node, 2), node->inputs[1], nt_node_input(node, 3));
    if (!measure(&p))
        return NT_OK;
    const nt_value *bias = NULL;
    const nt_node *add = channel_arithmetic(compiler, &p, "Add", &bias);
    if (add && bias->is_constant) {
        take(compiler, &p, add);
        p.integer_bias = bias;
    }
    NT_CPU_TRY(fuse_scaling(compiler, &p));
    if (p.tail.result->dtype == NT_FLOAT32)
        NT_CPU_TRY(fuse_real_tail(compiler, &p));
    return add_product(compiler, &p);
}
