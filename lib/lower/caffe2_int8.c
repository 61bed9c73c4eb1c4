/* Caffe2's Int8 ops. Products and moves stay in integers where the quantization allows; the rest is the float
 * op between DequantizeLinear and QuantizeLinear. A result has the element type of the first input. */
#include "ir/quantization.h"
#include "lower/caffe2_quantized.h"
#include "lower/caffe2_window.h"

static const bool WITH_RELU = true;

/* NULL on failure. */
static const nt_quantization *byte_quantization(nt_lower *l, size_t index)
{
    nt_dtype dtype = nt_lower_input(l, index)->type.dtype;
    if (dtype != NT_UINT8 && dtype != NT_INT8)
        nt_lower_fail(l, NT_ERR_UNSUPPORTED,
                      "input %zu is %s, and only quantized uint8 and int8 are supported", index,
                      nt_dtype_name(dtype));
    const nt_quantization *quantization = nt_lower_quantization(l, index);
    return l->status == NT_OK ? quantization : NULL;
}

static nt_ir_value *real_input(nt_lower *l, size_t index)
{
    return nt_emit_dequantize(l, nt_lower_input(l, index), nt_lower_quantization(l, index));
}

/* NULL on failure. */
static nt_ir_value **real_inputs(nt_lower *l)
{
    nt_ir_value **inputs = nt_caffe2_all_inputs(l);
    for (size_t i = 0; inputs && i < l->op->n_inputs; i++)
        inputs[i] = real_input(l, i);
    return l->status == NT_OK ? inputs : NULL;
}

static nt_ir_value *emit_relu(nt_lower *l, nt_ir_value *levels)
{
    const nt_quantization *quantization = levels->type.quantization;
    nt_ir_value *zero_point = nt_emit_zero_points(l, quantization, levels->type.dtype);
    return nt_lower_mark(l, nt_emit_binary(l, "Clip", levels, zero_point), quantization);
}

static void output_levels(nt_lower *l, nt_ir_value *levels)
{
    nt_lower_output(l, 0, l->variant == &WITH_RELU ? emit_relu(l, levels) : levels);
}

static void output_real(nt_lower *l, nt_ir_value *real, const nt_quantization *fallback)
{
    byte_quantization(l, 0);
    nt_dtype dtype = nt_lower_input(l, 0)->type.dtype;
    output_levels(l, nt_emit_quantize(l, real, nt_lower_result_quantization(l, fallback), dtype));
}

static void lower_quantize(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    const nt_quantization *quantization = nt_lower_result_quantization(l, NULL);
    nt_lower_output(l, 0, nt_emit_quantize(l, nt_lower_input(l, 0), quantization, NT_UINT8));
}

static void lower_dequantize(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    nt_lower_attr(l, "Y_scale"); /* converters put these on every op */
    nt_lower_attr(l, "Y_zero_point");
    nt_lower_output(l, 0, real_input(l, 0));
}

/* Products. As in Caffe2, the bias is counted in steps of the input's scale times the weights'. */

/* Whether the input has one pair, and the weights one, or one for each output. */
static bool sums_in_integers(nt_lower *l)
{
    const nt_quantization *x = byte_quantization(l, 0);
    const nt_quantization *w = byte_quantization(l, 1);
    const nt_ir_value *bias = nt_lower_optional(l, 2);
    if (bias && bias->type.dtype != NT_INT32)
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "the bias is %s, and only int32 is supported",
                      nt_dtype_name(bias->type.dtype));
    return l->status == NT_OK && x->count == 1 && (w->count == 1 || w->axis == 0);
}

/* The quantization of a matrix of sums. NULL on failure. */
static const nt_quantization *quantization_of_sums(nt_lower *l, const nt_quantization *x,
                                                   const nt_quantization *w)
{
    nt_quantization *sums = nt_lower_alloc(l, 1, sizeof *sums);
    float *scales = nt_lower_alloc(l, w->count, sizeof *scales);
    const int32_t *zero_points = nt_lower_alloc(l, w->count, sizeof *zero_points);
    if (!sums || !scales || !zero_points)
        return NULL;
    for (size_t i = 0; i < w->count; i++)
        scales[i] = x->scales[0] * w->scales[i];
    *sums = (nt_quantization){ sizeof *sums, w->count, scales, zero_points, 1 };
    return sums;
}

static nt_ir_value *emit_integer_fc(nt_lower *l, int weights_axis)
{
    nt_ir_value *x = nt_lower_input(l, 0);
    nt_ir_value *w = nt_lower_input(l, 1);
    const nt_quantization *x_pair = x->type.quantization;
    const nt_quantization *w_pairs = w->type.quantization;
    int axis = nt_lower_axis(l, nt_lower_int(l, "axis", 1), x->type.rank);
    nt_ir_value *rows = nt_lower_mark(l, nt_emit_flatten(l, x, axis), x_pair);
    nt_ir_value *filters = nt_lower_mark(l, nt_emit_flatten(l, w, weights_axis), w_pairs);
    nt_ir_value *columns =
        nt_lower_mark(l, nt_emit_move_axis(l, filters, 0, 1), nt_lower_along(l, w_pairs, 1));
    nt_ir_value *x_zero = nt_emit_zero_points(l, x_pair, x->type.dtype);
    nt_ir_value *w_zero = nt_emit_zero_points(l, w_pairs, w->type.dtype);
    nt_ir_value *sums =
        nt_emit(l, (nt_emit_spec){ .op = "MatMulInteger", NT_INPUTS(rows, columns, x_zero, w_zero) });

    nt_axis_span spans[NT_MAX_RANK];
    for (int i = 0; i < axis; i++)
        spans[i] = nt_span_axis(x, i);
    spans[axis] = nt_span_axis(filters, 0);
    nt_ir_value *bias = nt_lower_input(l, 2);
    nt_caffe2_check_bias(l, bias, nt_span_size(l, spans[axis]));
    sums = nt_emit_binary(l, "Add", sums, bias);
    nt_ir_value *y = nt_emit_dequantize(l, sums, quantization_of_sums(l, x_pair, w_pairs));
    return axis == 1 ? y : nt_emit_reshape_to(l, y, spans, (size_t)axis + 1);
}

static void lower_fc(nt_lower *l)
{
    nt_lower_expect_inputs(l, 3, 3);
    const nt_ir_value *w = nt_lower_input(l, 1);
    int weights_axis = nt_lower_axis(l, nt_lower_int(l, "axis_w", 1), w->type.rank);
    if (sums_in_integers(l) && (w->type.quantization->count == 1 || weights_axis == 1))
        output_real(l, emit_integer_fc(l, weights_axis), NULL);
    else
        output_real(l, nt_lower_as(l, "FC", real_inputs(l)), NULL);
}

/* Between the op's order and the core's. It keeps a quantization that is along no axis but the first. */
static nt_ir_value *emit_reordered(nt_lower *l, nt_ir_value *x, bool is_input)
{
    int last = x->type.rank - 1;
    if (!nt_caffe2_is_channels_last(l) || last < 2)
        return x;
    nt_ir_value *moved = is_input ? nt_emit_move_axis(l, x, last, 1) : nt_emit_move_axis(l, x, 1, last);
    return nt_lower_mark(l, moved, x->type.quantization);
}

static nt_ir_value *emit_integer_conv(nt_lower *l)
{
    nt_ir_value *x = emit_reordered(l, nt_lower_input(l, 0), true);
    nt_ir_value *w = emit_reordered(l, nt_lower_input(l, 1), true);
    const nt_quantization *result = nt_lower_result_quantization(l, NULL);
    nt_caffe2_window window = nt_caffe2_read_window(l, x, w);
    nt_attr attrs[NT_WINDOW_ATTRS + 1] = { nt_attr_int("group", nt_lower_int(l, "group", 1)) };
    nt_caffe2_window_attrs(&window, attrs + 1);

    nt_ir_value *inputs[9] = { [3] = w, [8] = nt_lower_optional(l, 2) };
    inputs[0] = nt_caffe2_emit_cropped(l, &window, x);
    inputs[1] = nt_emit_scales(l, x->type.quantization);
    inputs[2] = nt_emit_zero_points(l, x->type.quantization, x->type.dtype);
    inputs[4] = nt_emit_scales(l, w->type.quantization);
    inputs[5] = nt_emit_zero_points(l, w->type.quantization, w->type.dtype);
    inputs[6] = nt_emit_divisor(l, result);
    inputs[7] = nt_emit_zero_points(l, result, x->type.dtype);
    nt_ir_value *y =
        nt_emit(l, (nt_emit_spec){ "QLinearConv", inputs, NT_COUNT_OF(inputs), attrs, NT_COUNT_OF(attrs) });
    return emit_reordered(l, nt_lower_mark(l, y, result), false);
}

static void lower_conv(nt_lower *l)
{
    nt_lower_expect_inputs(l, 2, 3);
    if (sums_in_integers(l))
        output_levels(l, emit_integer_conv(l));
    else
        output_real(l, nt_lower_as(l, "Conv", real_inputs(l)), NULL);
}

/* Arithmetic */

static void lower_sum(nt_lower *l)
{
    output_real(l, nt_lower_as(l, "Sum", real_inputs(l)), NULL);
}

static void lower_add(nt_lower *l)
{
    nt_lower_expect_inputs(l, 2, 2);
    lower_sum(l);
}

static void lower_sigmoid(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    output_real(l, nt_emit_unary(l, "Sigmoid", real_input(l, 0)), NULL);
}

static void lower_softmax(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    if (nt_lower_int(l, "axis", 1) != 1)
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "only axis=1 is supported");
    nt_ir_value *x = real_input(l, 0);
    nt_ir_value *y = nt_emit_unary(l, "Softmax", nt_emit_flatten(l, x, 1));
    output_real(l, x->type.rank == 2 ? y : nt_emit_reshape_like(l, y, x), NULL);
}

/* Unlike the float op, it counts the padding. */
static void lower_average_pool(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    if (nt_lower_int(l, "global_pooling", 0)) {
        output_real(l, nt_lower_as(l, "AveragePool", real_inputs(l)), NULL);
        return;
    }
    nt_ir_value *x = emit_reordered(l, real_input(l, 0), true);
    nt_caffe2_window window = nt_caffe2_read_window(l, x, NULL);
    x = nt_caffe2_emit_cropped(l, &window, x);
    nt_attr attrs[NT_WINDOW_ATTRS + 1] = { nt_attr_int("count_include_pad", 1) };
    nt_caffe2_window_attrs(&window, attrs + 1);
    nt_ir_value *y = nt_emit(l, (nt_emit_spec){ "AveragePool", &x, 1, attrs, NT_COUNT_OF(attrs) });
    output_real(l, emit_reordered(l, y, false), NULL);
}

/* Ops that only pick levels. Their result keeps the input's pair, unless the arguments give another. */

/* Whether each of the first `count` inputs has the result's type and pair. */
static bool keeps_levels(nt_lower *l, size_t count)
{
    const nt_quantization *result = nt_lower_result_quantization(l, byte_quantization(l, 0));
    bool keeps = true;
    for (size_t i = 0; i < count; i++) {
        keeps &= nt_quantization_equal(byte_quantization(l, i), result) &&
                 nt_lower_input(l, i)->type.dtype == nt_lower_input(l, 0)->type.dtype;
    }
    return keeps && l->status == NT_OK;
}

/* Runs the float op's lowering, on the levels themselves if it can. */
static void lower_picking(nt_lower *l, const char *type, bool takes_levels)
{
    nt_ir_value **inputs = nt_caffe2_all_inputs(l);
    if (!inputs)
        return;
    const nt_type *x = &inputs[0]->type;
    if (!keeps_levels(l, 1) || !takes_levels) {
        inputs[0] = real_input(l, 0);
        output_real(l, nt_lower_as(l, type, inputs), x->quantization);
        return;
    }
    size_t first = l->graph->values.count;
    nt_lower_as(l, type, inputs);
    for (size_t i = first; i < l->graph->values.count; i++) {
        nt_ir_value *value = l->graph->values.items[i];
        if (value->type.dtype == x->dtype)
            nt_lower_mark(l, value, x->quantization);
    }
}

static void lower_flatten(nt_lower *l)
{
    lower_picking(l, "Flatten", true);
}

static void lower_reshape(nt_lower *l)
{
    lower_picking(l, "Reshape", true);
}

/* GlobalMaxPool takes only floats. */
static void lower_max_pool(nt_lower *l)
{
    lower_picking(l, "MaxPool", !nt_lower_int(l, "global_pooling", 0));
}

static void lower_relu(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    nt_ir_value *x = nt_lower_input(l, 0);
    if (keeps_levels(l, 1))
        output_levels(l, x);
    else
        output_real(l, real_input(l, 0), x->type.quantization);
}

/* Unlike the float op, with neither `axis` nor `order` it joins along the first axis. */
static void lower_concat(nt_lower *l)
{
    int64_t channels = nt_caffe2_is_channels_last(l) ? 3 : 1;
    int64_t given_axis = nt_lower_int(l, "axis", nt_lower_attr(l, "order") ? channels : 0);
    if (nt_lower_int(l, "add_axis", 0))
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "add_axis=1 is not supported");
    const nt_type *first = &nt_lower_input(l, 0)->type;
    int axis = nt_lower_axis(l, given_axis, first->rank);
    size_t count = l->op->n_inputs;
    bool takes_levels = keeps_levels(l, count);
    nt_ir_value **parts = takes_levels ? nt_caffe2_all_inputs(l) : real_inputs(l);
    if (!parts)
        return;
    nt_ir_value *y = nt_emit_concat(l, parts, count, axis);
    if (takes_levels)
        output_levels(l, nt_lower_mark(l, y, first->quantization));
    else
        output_real(l, y, first->quantization);
}

static const nt_lowering lowerings[] = {
    { "AttachQuantization", nt_lower_attach_quantization, NULL },
    { "Int8Add", lower_add, NULL },
    { "Int8AveragePool", lower_average_pool, NULL },
    { "Int8Concat", lower_concat, NULL },
    { "Int8Conv", lower_conv, NULL },
    { "Int8ConvRelu", lower_conv, &WITH_RELU },
    { "Int8Dequantize", lower_dequantize, NULL },
    { "Int8FC", lower_fc, NULL },
    { "Int8Flatten", lower_flatten, NULL },
    { "Int8GivenIntTensorFill", nt_lower_int8_given_int_fill, NULL },
    { "Int8GivenTensorFill", nt_lower_int8_given_fill, NULL },
    { "Int8MaxPool", lower_max_pool, NULL },
    { "Int8Quantize", lower_quantize, NULL },
    { "Int8Relu", lower_relu, &WITH_RELU },
    { "Int8Reshape", lower_reshape, NULL },
    { "Int8Sigmoid", lower_sigmoid, NULL },
    { "Int8Softmax", lower_softmax, NULL },
    { "Int8Sum", lower_sum, NULL },
    { "Int8SumRelu", lower_sum, &WITH_RELU },
};

const nt_lowering_table nt_caffe2_int8_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
