/* ONNX's losses, of scores [batch, classes, ...] and labels [batch, ...]. */
#include "lower/onnx.h"

enum {
    SCORES,
    LABELS,
    WEIGHTS
};

static void check_operands(nt_lower *l)
{
    nt_lower_expect_inputs(l, 2, 3);
    nt_onnx_expect_dtype(l, SCORES, NT_FLOATS);
    nt_onnx_expect_dtype(l, LABELS, NT_INDICES);
    nt_onnx_expect_same_dtype(l, WEIGHTS, SCORES);
    const nt_type *scores = &nt_lower_input(l, SCORES)->type;
    const nt_type *labels = &nt_lower_input(l, LABELS)->type;
    bool fits = scores->rank >= 2 && labels->rank == scores->rank - 1;
    for (int axis = 0; fits && axis < labels->rank; axis++)
        fits = !nt_dim_conflict(labels->dims[axis], scores->dims[axis == 0 ? 0 : axis + 1]);
    if (!fits)
        nt_lower_fail(l, NT_ERR_SHAPE, "the labels %s must have the shape of the scores %s without axis 1",
                      nt_type_format(l->graph->dims, labels).text,
                      nt_type_format(l->graph->dims, scores).text);
}

/* A sum of many losses would overflow a 16-bit float. */
static nt_ir_value *emit_widened(nt_lower *l, nt_ir_value *x)
{
    return x->type.dtype == NT_FLOAT64 ? x : nt_emit_cast(l, x, NT_FLOAT32);
}

/* `is_ignored` may be NULL. */
static nt_ir_value *emit_unless(nt_lower *l, nt_ir_value *is_ignored, nt_ir_value *x)
{
    return is_ignored ? nt_emit_where(l, is_ignored, nt_lower_scalar(l, x->type.dtype, 0), x) : x;
}

static nt_ir_value *emit_total(nt_lower *l, nt_ir_value *x)
{
    return nt_emit(l,
                   (nt_emit_spec){ .op = "ReduceSum", NT_INPUTS(x), NT_ATTRS(nt_attr_int("keepdims", 0)) });
}

static nt_ir_value *emit_weights(nt_lower *l, nt_ir_value *scores, nt_ir_value *labels)
{
    nt_ir_value *given = nt_lower_optional(l, WEIGHTS);
    if (!given)
        return nt_emit_binary(l, "Expand", nt_lower_scalar(l, scores->type.dtype, 1),
                              nt_emit_shape(l, labels));
    nt_ir_value *by_class = nt_emit_reshape(l, given, nt_emit_size(l, nt_span_axis(scores, 1)));
    return nt_emit_binary(l, "Gather", emit_widened(l, by_class), labels);
}

static nt_ir_value *emit_loss(nt_lower *l, nt_ir_value *log_probabilities)
{
    nt_ir_value *labels = nt_emit_cast(l, nt_lower_input(l, LABELS), NT_INT64);
    nt_ir_value *is_ignored = NULL;
    if (nt_lower_attr(l, "ignore_index")) {
        int64_t ignored = nt_lower_int(l, "ignore_index", 0);
        is_ignored = nt_emit_binary(l, "Equal", labels, nt_lower_constant(l, NT_INT64, 0, NULL, &ignored));
    }
    nt_ir_value *classes = nt_emit_size(l, nt_span_axis(log_probabilities, 1));
    labels = nt_emit(l, (nt_emit_spec){ .op = "CheckRange",
                                        NT_INPUTS(emit_unless(l, is_ignored, labels), classes),
                                        NT_ATTRS(nt_attr_string("label", "label")) });
    nt_ir_value *places = nt_emit_reshape_reduced(l, labels, log_probabilities, 1);
    nt_ir_value *picked = nt_emit(l, (nt_emit_spec){ .op = "GatherElements",
                                                     NT_INPUTS(log_probabilities, places),
                                                     NT_ATTRS(nt_attr_int("axis", 1)) });
    nt_ir_value *losses = nt_emit_unary(l, "Neg", nt_emit_on_axis(l, "Squeeze", picked, 1));
    nt_ir_value *weights = emit_weights(l, log_probabilities, labels);
    losses = emit_unless(l, is_ignored, nt_emit_binary(l, "Mul", losses, weights));

    const char *reduction = nt_lower_string(l, "reduction", "mean");
    if (strcmp(reduction, "mean") == 0)
        return nt_emit_binary(l, "Div", emit_total(l, losses),
                              emit_total(l, emit_unless(l, is_ignored, weights)));
    if (strcmp(reduction, "sum") == 0)
        return emit_total(l, losses);
    if (strcmp(reduction, "none") != 0)
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "reduction = '%s' is not supported", reduction);
    return losses;
}

static void lower_likelihood_loss(nt_lower *l)
{
    check_operands(l);
    nt_ir_value *scores = nt_lower_input(l, SCORES);
    nt_lower_output(l, 0, nt_emit_cast(l, emit_loss(l, emit_widened(l, scores)), scores->type.dtype));
}

static void lower_cross_entropy_loss(nt_lower *l)
{
    check_operands(l);
    nt_ir_value *scores = nt_lower_input(l, SCORES);
    nt_ir_value *log_probabilities = nt_emit(l, (nt_emit_spec){ .op = "LogSoftmax",
                                                                NT_INPUTS(emit_widened(l, scores)),
                                                                NT_ATTRS(nt_attr_int("axis", 1)) });
    nt_lower_output(l, 0, nt_emit_cast(l, emit_loss(l, log_probabilities), scores->type.dtype));
    if (nt_lower_wants(l, 1))
        nt_lower_output(l, 1, nt_emit_cast(l, log_probabilities, scores->type.dtype));
}

static const nt_onnx_forms cross_entropy_loss = { .current = lower_cross_entropy_loss };
static const nt_onnx_forms likelihood_loss = { .current = lower_likelihood_loss };

static const nt_lowering lowerings[] = {
    { "NegativeLogLikelihoodLoss", nt_onnx_lower, &likelihood_loss },
    { "SoftmaxCrossEntropyLoss", nt_onnx_lower, &cross_entropy_loss },
};

const nt_lowering_table nt_onnx_loss_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
