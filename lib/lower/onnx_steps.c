/* ONNX's layers over steps in time: attention, recurrences and spectra. */
#include <math.h>

#include "lower/layers.h"
#include "lower/onnx.h"
#include "ops/rule.h"

enum {
    MASK = 3,
    PAST_KEY,
    N_LEGACY_ATTENTION_INPUTS = 6
};

/* In opset 23 a mask's last axis broadcasts, where later it is padded. */
static void lower_legacy_attention(nt_lower *l)
{
    nt_lower_expect_inputs(l, 3, N_LEGACY_ATTENTION_INPUTS);
    nt_ir_value *inputs[N_LEGACY_ATTENTION_INPUTS];
    for (size_t i = 0; i < NT_COUNT_OF(inputs); i++)
        inputs[i] = nt_lower_optional(l, i);
    nt_ir_value *mask = inputs[MASK];
    if (mask && nt_dim_is(nt_span_size(l, nt_span_axis(mask, mask->type.rank - 1)), 1)) {
        nt_ir_value *keys = nt_lower_input(l, 1);
        nt_ir_value *count = nt_emit_size(l, nt_span_axis(keys, keys->type.rank - 2));
        if (inputs[PAST_KEY])
            count = nt_emit_binary(l, "Add", count, nt_emit_size(l, nt_span_axis(inputs[PAST_KEY], 2)));
        inputs[MASK] = nt_emit_binary(l, "Expand", mask, count);
    }
    nt_onnx_forward(l, inputs, NT_COUNT_OF(inputs));
}

static nt_ir_value *emit_fused_activation(nt_lower *l, nt_ir_value *x)
{
    const char *name = nt_lower_string(l, "activation", "none");
    if (strcmp(name, "none") == 0)
        return x;
    if (strcmp(name, "silu") != 0 && strcmp(name, "swish") != 0)
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "activation = '%s' is not supported", name);
    nt_ir_value *wide = nt_emit_widened(l, x);
    return nt_emit_cast(l, nt_emit_binary(l, "Mul", wide, nt_emit_unary(l, "Sigmoid", wide)), x->type.dtype);
}

static void lower_causal_conv(nt_lower *l)
{
    nt_lower_expect_inputs(l, 2, 4);
    nt_ir_value *x = nt_lower_input(l, 0);
    nt_ir_value *weights = nt_lower_input(l, 1);
    if (x->type.rank != 3 || weights->type.rank != 3)
        nt_lower_fail(l, NT_ERR_SHAPE, "the input and the weights must have rank 3");
    nt_dim channels = nt_span_size(l, nt_span_axis(weights, 0));
    nt_dim taps = nt_span_size(l, nt_span_axis(weights, 2));
    if (!nt_dim_is_constant(channels) || !nt_dim_is_constant(taps))
        nt_lower_needs_sizes(l, "its weights");

    nt_ir_value *sizes[] = { nt_emit_size(l, nt_span_axis(x, 0)), nt_lower_item(l, channels.value),
                             nt_lower_item(l, taps.value - 1) };
    nt_ir_value *shape = nt_emit_concat(l, sizes, NT_COUNT_OF(sizes), 0);
    nt_ir_value *past = nt_lower_optional(l, 3);
    past = past ? nt_emit_reshape(l, past, shape) /* which checks its length */
                : nt_emit_binary(l, "Expand", nt_lower_scalar(l, x->type.dtype, 0), shape);
    nt_ir_value *history = nt_emit_concat(l, (nt_ir_value *[]){ past, x }, 2, 2);
    nt_ir_value *y = nt_emit(l, (nt_emit_spec){ .op = "Conv",
                                                NT_INPUTS(history, weights, nt_lower_optional(l, 2)),
                                                NT_ATTRS(nt_attr_int("group", channels.value)) });
    nt_lower_output(l, 0, emit_fused_activation(l, y));
    if (nt_lower_wants(l, 1))
        nt_lower_output(l, 1, nt_emit_part(l, history, 2, nt_emit_size(l, nt_span_axis(x, 2)), NULL));
}

/* Puts the steps first, for the core operator. */
static void lower_recurrence(nt_lower *l)
{
    enum {
        FIRST_HIDDEN = 5,
        FIRST_CELL,
        N_INPUTS = 8,
        N_OUTPUTS = 3
    };
    if (!nt_lower_int(l, "layout", 0)) {
        nt_onnx_forward_as_is(l);
        return;
    }
    nt_lower_expect_inputs(l, 3, N_INPUTS);
    nt_ir_value *inputs[N_INPUTS];
    for (size_t i = 0; i < N_INPUTS; i++) {
        inputs[i] = nt_lower_optional(l, i);
        bool has_batch = i == 0 || i == FIRST_HIDDEN || i == FIRST_CELL;
        if (inputs[i] && has_batch && inputs[i]->type.rank == 3)
            inputs[i] = nt_emit_move_axis(l, inputs[i], 0, 1);
    }
    nt_onnx_forward(l, inputs, N_INPUTS);
    for (size_t i = 0; i < N_OUTPUTS && i < l->op->n_outputs && l->status == NT_OK; i++) {
        if (nt_lower_wants(l, i))
            nt_lower_output(l, i, nt_emit_move_axis(l, l->outputs[i], i == 0 ? 2 : 1, 0));
    }
}

/* Before opset 7 an attribute repeats whether the first output is there. */
static void lower_legacy_recurrence(nt_lower *l)
{
    nt_lower_attr(l, "output_sequence");
    nt_onnx_forward_as_is(l);
}

static void lower_legacy_dft(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 2);
    nt_ir_value *x = nt_lower_input(l, 0);
    int axis = nt_lower_axis(l, nt_lower_int(l, "axis", 1), x->type.rank);
    nt_ir_value *inputs[] = { x, nt_lower_optional(l, 1), nt_lower_scalar(l, NT_INT64, axis) };
    nt_onnx_forward(l, inputs, NT_COUNT_OF(inputs));
}

/* The window is `level - first * cos(t) + second * cos(2t)`, for `t` from 0 to a full turn. */
static void lower_window(nt_lower *l, double level, double first, double second)
{
    nt_lower_expect_inputs(l, 1, 1);
    nt_ir_value *given = nt_lower_input(l, 0);
    nt_attr type = nt_attr_int("output_datatype", nt_lower_int(l, "output_datatype", NT_FLOAT32));
    if (l->status == NT_OK && !nt_attr_is_dtype_in(&type, NT_NUMBERS))
        nt_lower_check(l, nt_refuse_attr(&type));
    if (!nt_dtype_in(given->type.dtype, NT_INDICES))
        nt_lower_fail(l, NT_ERR_SHAPE, "the size is %s, not int32 or int64",
                      nt_dtype_name(given->type.dtype));
    nt_ir_value *size = nt_emit_cast(l, given, NT_INT64);
    nt_ir_value *period = nt_lower_int(l, "periodic", 1) ? size : nt_emit_with_scalar(l, "Sub", size, 1);
    nt_ir_value *places = nt_emit_cast(l, nt_emit_count_up(l, size), NT_FLOAT64);
    nt_ir_value *angles = nt_emit_binary(l, "Div", nt_emit_with_scalar(l, "Mul", places, 2 * M_PI),
                                         nt_emit_cast(l, period, NT_FLOAT64));
    nt_ir_value *y = nt_emit_with_scalar(l, "Mul", nt_emit_unary(l, "Cos", angles), -first);
    if (second != 0) {
        nt_ir_value *overtone = nt_emit_unary(l, "Cos", nt_emit_with_scalar(l, "Mul", angles, 2));
        y = nt_emit_binary(l, "Add", y, nt_emit_with_scalar(l, "Mul", overtone, second));
    }
    nt_lower_output(l, 0, nt_emit_cast(l, nt_emit_with_scalar(l, "Add", y, level), (nt_dtype)type.i));
}

static void lower_blackman_window(nt_lower *l)
{
    lower_window(l, 0.42, 0.5, 0.08);
}

static void lower_hamming_window(nt_lower *l)
{
    lower_window(l, 25.0 / 46, 21.0 / 46, 0);
}

static void lower_hann_window(nt_lower *l)
{
    lower_window(l, 0.5, 0.5, 0);
}

static const nt_onnx_forms blackman_window = { .current = lower_blackman_window };
static const nt_onnx_forms dft = { .since = 20, .older = lower_legacy_dft };
static const nt_onnx_forms hamming_window = { .current = lower_hamming_window };
static const nt_onnx_forms hann_window = { .current = lower_hann_window };
static const nt_onnx_forms recurrence = { lower_recurrence, 7, lower_legacy_recurrence };
static const nt_onnx_forms attention = { .since = 24, .older = lower_legacy_attention };
static const nt_onnx_forms causal_conv = { .current = lower_causal_conv };

static const nt_lowering lowerings[] = {
    { "Attention", nt_onnx_lower, &attention },
    { "BlackmanWindow", nt_onnx_lower, &blackman_window },
    { "CausalConvWithState", nt_onnx_lower, &causal_conv },
    { "DFT", nt_onnx_lower, &dft },
    { "GRU", nt_onnx_lower, &recurrence },
    { "HammingWindow", nt_onnx_lower, &hamming_window },
    { "HannWindow", nt_onnx_lower, &hann_window },
    { "LSTM", nt_onnx_lower, &recurrence },
    { "LinearAttention", nt_onnx_lower, NULL },
    { "MelWeightMatrix", nt_onnx_lower, NULL },
    { "RNN", nt_onnx_lower, &recurrence },
    { "RotaryEmbedding", nt_onnx_lower, NULL },
    { "STFT", nt_onnx_lower, NULL },
};

const nt_lowering_table nt_onnx_step_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
