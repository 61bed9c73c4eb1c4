#include "backends/cpu/plan/weights.h"

#include "backends/cpu/plan/match.h"
#include "backends/cpu/plan/quantized.h"

enum {
    LEVELS,
    SCALES,
    ZERO_POINTS,
    OPERANDS
};

static bool is_integer(nt_dtype dtype)
{
    return dtype == NT_UINT8 || dtype == NT_INT8 || dtype == NT_UINT16 || dtype == NT_INT16 ||
           dtype == NT_UINT4 || dtype == NT_INT4 || dtype == NT_INT32;
}

bool nt_cpu_is_any_weight(const nt_value *value)
{
    const nt_node *node = nt_cpu_dequantizer_of(value);
    if (!node)
        return nt_cpu_is_weight(value);
    for (size_t i = 0; i < node->n_inputs; i++) {
        if (!node->inputs[i]->is_constant)
            return false;
    }
    return value->count > 0 && is_integer(node->inputs[LEVELS]->dtype);
}

static double integer_at(const void *data, nt_dtype dtype, size_t index)
{
    switch (dtype) {
    case NT_INT32:
        return ((const int32_t *)data)[index];
    case NT_INT16:
        return ((const int16_t *)data)[index];
    case NT_UINT16:
        return ((const uint16_t *)data)[index];
    case NT_INT4:
    case NT_UINT4: {
        int nibble = ((const uint8_t *)data)[index / 2] >> (index % 2 * 4) & 0xf;
        return dtype == NT_INT4 ? (nibble ^ 8) - 8 : nibble;
    }
    default:
        return nt_cpu_level_at(data, index, dtype == NT_INT8);
    }
}

/* A line is the elements after the axis. They have one pair, or with blocks one each. */
static void dequantize(const nt_node *node, const void *const *data, float *out)
{
    const nt_value *levels = node->inputs[LEVELS];
    const float *scales = data[SCALES];
    bool has_one_pair = node->inputs[SCALES]->count == 1;
    int axis = (int)nt_cpu_int_attr(node, "axis", 1);
    size_t block_size = has_one_pair ? 0 : (size_t)nt_cpu_int_attr(node, "block_size", 0);
    size_t size = has_one_pair ? 1 : (size_t)levels->dims[axis];
    size_t length = nt_cpu_extent(levels, has_one_pair ? 0 : axis + 1, levels->rank);
    for (size_t line = 0; line * length < (size_t)levels->count; line++) {
        size_t pair = line % size;
        if (block_size > 0)
            pair = (line / size * nt_cpu_divide_up(size, block_size) + pair / block_size) * length;
        size_t pair_step = block_size > 0 ? 1 : 0;
        for (size_t i = line * length; i < (line + 1) * length; i++, pair += pair_step) {
            double zero_point = data[ZERO_POINTS] ? integer_at(data[ZERO_POINTS], levels->dtype, pair) : 0;
            out[i] = (float)((integer_at(data[LEVELS], levels->dtype, i) - zero_point) * scales[pair]);
        }
    }
}

nt_status nt_cpu_weight_open(const nt_cpu_compiler *compiler, const nt_value *value,
                             nt_cpu_open_weight *weight)
{
    const void *data[OPERANDS] = { 0 };
    const nt_node *node = value->producer;
    if (!node) {
        NT_CPU_TRY(nt_value_data(compiler->graph, value, data));
        *weight = (nt_cpu_open_weight){ value, data[0], NULL };
        return NT_OK;
    }
    for (size_t i = 0; i < OPERANDS; i++) {
        if (i != ZERO_POINTS || nt_node_input(node, i))
            NT_CPU_TRY(nt_value_data(compiler->graph, node->inputs[i], &data[i]));
    }
    float *reals = nt_host_allocate(compiler->graph->host, (size_t)value->count * sizeof(float));
    if (!reals)
        return NT_ERR_MEMORY;
    dequantize(node, data, reals);
    for (size_t i = 0; i < node->n_inputs; i++)
        nt_value_data_done(compiler->graph, node->inputs[i]);
    *weight = (nt_cpu_open_weight){ value, reals, reals };
    return NT_OK;
}

void nt_cpu_weight_close(const nt_cpu_compiler *compiler, const nt_cpu_open_weight *weight)
{
    if (weight->dequantized)
        nt_host_free(compiler->graph->host, weight->dequantized);
    else
        nt_value_data_done(compiler->graph, weight->value);
}

void nt_cpu_weight_absorbed(nt_cpu_compiler *compiler, const nt_value *value)
{
    if (value && value->producer)
        nt_cpu_bypass_dequantizer(compiler, value);
}
