/* ONNX's layers: convolution, pooling, normalization, softmax and dropout. */
#include "lower/layers.h"
#include "lower/onnx.h"

/* Opset 6 has training as the default, but exporters left `is_test` out of models meant for inference. */
static void refuse_legacy_training(nt_lower *l)
{
    if (l->opset < 7 && nt_lower_int(l, "is_test", 1) == 0)
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "training (is_test=0) is not supported");
}

/* With spatial=0 the statistics are those of each activation, so they broadcast over the batch alone. */
static nt_ir_value *emit_norm_per_activation(nt_lower *l, float epsilon)
{
    nt_ir_value *variance = nt_emit_with_scalar(l, "Add", nt_lower_input(l, 4), epsilon);
    nt_ir_value *factor = nt_emit_binary(l, "Div", nt_lower_input(l, 1), nt_emit_unary(l, "Sqrt", variance));
    nt_ir_value *centered = nt_emit_binary(l, "Sub", nt_lower_input(l, 0), nt_lower_input(l, 3));
    return nt_emit_binary(l, "Add", nt_emit_binary(l, "Mul", centered, factor), nt_lower_input(l, 2));
}

static void lower_batch_normalization(nt_lower *l)
{
    nt_lower_expect_inputs(l, 5, 5);
    refuse_legacy_training(l);
    if (l->opset >= 14 && nt_lower_int(l, "training_mode", 0)) {
        nt_lower_batch_training(l);
        return;
    }
    for (size_t i = 1; i < l->op->n_outputs; i++) {
        if (l->op->outputs[i][0] != '\0')
            nt_lower_fail(l, NT_ERR_UNSUPPORTED, "training (more than one output) is not supported");
    }
    nt_lower_attr(l, "momentum");

    bool is_spatial = l->opset >= 9 || nt_lower_int(l, "spatial", 1);
    if (is_spatial || nt_lower_input(l, 1)->type.rank == 1)
        nt_onnx_forward_as_is(l);
    else
        nt_lower_output(l, 0, emit_norm_per_activation(l, nt_lower_float(l, "epsilon", 1e-5F)));
}

static void lower_legacy_dropout(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    refuse_legacy_training(l);
    nt_lower_attr(l, "ratio");
    nt_lower_keep_all(l, l->opset < 10 ? nt_lower_input(l, 0)->type.dtype : NT_BOOL);
}

/* Whether `value` is a constant with no bit set. */
static bool is_constant_zero(nt_lower *l, nt_ir_value *value)
{
    const nt_view *view = NULL;
    if (l->status != NT_OK || !value || !value->is_constant)
        return false;
    if (!nt_lower_check(l, nt_ir_value_pin(value, &view)))
        return false;
    const unsigned char *bytes = view->data;
    bool is_zero = true;
    for (size_t i = 0; i < nt_dtype_bytes(view->dtype, view->count); i++)
        is_zero &= bytes[i] == 0;
    nt_ir_value_unpin(value);
    return is_zero;
}

static void lower_dropout(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 3);
    nt_ir_value *ratio = nt_lower_optional(l, 1);
    nt_ir_value *is_training = nt_lower_optional(l, 2);
    if (is_training && !is_constant_zero(l, is_training) && !is_constant_zero(l, ratio)) {
        nt_onnx_forward_as_is(l);
        return;
    }
    nt_lower_attr(l, "seed");
    nt_lower_keep_all(l, NT_BOOL);
}

static const nt_onnx_forms batch_normalization = { .current = lower_batch_normalization };
static const nt_onnx_forms dropout = { lower_dropout, 12, lower_legacy_dropout };
static const nt_onnx_forms softmax = { .since = 13, .older = nt_lower_flat_softmax };

static const nt_lowering lowerings[] = {
    { "AveragePool", nt_onnx_lower, NULL },
    { "BatchNormalization", nt_onnx_lower, &batch_normalization },
    { "Conv", nt_onnx_lower, NULL },
    { "ConvTranspose", nt_onnx_lower, NULL },
    { "Dropout", nt_onnx_lower, &dropout },
    { "GlobalAveragePool", nt_onnx_lower, NULL },
    { "GlobalMaxPool", nt_onnx_lower, NULL },
    { "LRN", nt_onnx_lower, NULL },
    { "LayerNormalization", nt_onnx_lower, NULL },
    { "LogSoftmax", nt_onnx_lower, &softmax },
    { "MaxPool", nt_onnx_lower, NULL },
    { "Softmax", nt_onnx_lower, &softmax },
};

const nt_lowering_table nt_onnx_nn_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
