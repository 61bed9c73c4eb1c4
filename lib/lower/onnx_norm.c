/* ONNX's normalizations that measure their input. */
#include "lower/layers.h"
#include "lower/onnx.h"

typedef struct spread {
    nt_ir_value *mean;
    nt_ir_value *centered;
    nt_ir_value *variance;
} spread;

static spread emit_spread(nt_lower *l, nt_ir_value *x, const nt_axis_list *axes)
{
    spread s = { .mean = nt_emit_reduction(l, "ReduceMean", x, axes, true) };
    s.centered = nt_emit_binary(l, "Sub", x, s.mean);
    s.variance =
        nt_emit_reduction(l, "ReduceMean", nt_emit_binary(l, "Mul", s.centered, s.centered), axes, true);
    return s;
}

/* One of BatchNormalization's vectors, in the type of `x`. */
static nt_ir_value *emit_channel_vector(nt_lower *l, size_t index, nt_ir_value *x)
{
    nt_ir_value *vector = nt_emit_cast(l, nt_lower_float_input(l, index), x->type.dtype);
    return nt_emit_per_channel(l, vector, x);
}

/* Output `index` moves input `index` + 2 towards what the batch measured. */
static void set_running(nt_lower *l, size_t index, nt_ir_value *measured, nt_ir_value *x)
{
    double momentum = nt_lower_float(l, "momentum", 0.9F);
    if (!nt_lower_wants(l, index))
        return;
    nt_ir_value *kept = nt_emit_with_scalar(l, "Mul", emit_channel_vector(l, index + 2, x), momentum);
    nt_ir_value *sum = nt_emit_binary(l, "Add", kept, nt_emit_with_scalar(l, "Mul", measured, 1 - momentum));
    nt_lower_output(l, index,
                    nt_emit_cast(l, nt_emit_vector(l, sum), nt_lower_input(l, index + 2)->type.dtype));
}

void nt_lower_batch_training(nt_lower *l)
{
    nt_ir_value *input = nt_lower_float_input(l, 0);
    nt_ir_value *x = nt_emit_widened(l, input);
    if (input->type.rank < 2)
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "an input of rank %d, with no channel axis, is not supported",
                      input->type.rank);
    nt_axis_list axes = { .items = { 0 }, .count = 1 };
    for (int axis = 2; axis < x->type.rank; axis++)
        axes.items[axes.count++] = axis;
    spread s = emit_spread(l, x, &axes);
    nt_ir_value *padded = nt_emit_with_scalar(l, "Add", s.variance, nt_lower_float(l, "epsilon", 1e-5F));
    nt_ir_value *factor =
        nt_emit_binary(l, "Div", emit_channel_vector(l, 1, x), nt_emit_unary(l, "Sqrt", padded));
    nt_ir_value *y = nt_emit_binary(l, "Mul", s.centered, factor);
    y = nt_emit_binary(l, "Add", y, emit_channel_vector(l, 2, x));
    nt_lower_output(l, 0, nt_emit_cast(l, y, input->type.dtype));
    set_running(l, 1, s.mean, x);
    set_running(l, 2, s.variance, x);
}

/* Before opset 21 there is a scale and a bias for each group, not for each channel. */
static void lower_legacy_group_normalization(nt_lower *l)
{
    nt_lower_expect_inputs(l, 3, 3);
    const nt_attr *groups = nt_attr_find(l->op->attrs, l->op->n_attrs, "num_groups");
    nt_ir_value *inputs[] = { nt_lower_input(l, 0), nt_lower_input(l, 1), nt_lower_input(l, 2) };
    bool can_repeat = groups && groups->kind == NT_ATTR_INT && groups->i > 0; /* or else the rule objects */
    for (size_t i = 1; i < NT_COUNT_OF(inputs) && can_repeat; i++) {
        nt_ir_value *count = nt_lower_item(l, groups->i);
        nt_ir_value *channels = nt_emit_size(l, nt_span_axis(inputs[0], 1));
        nt_ir_value *sizes[] = { count, nt_emit_binary(l, "Div", channels, count) };
        nt_ir_value *column =
            nt_emit_reshape(l, inputs[i], nt_lower_int64s(l, (int64_t[]){ groups->i, 1 }, 2));
        inputs[i] = nt_emit_vector(l, nt_emit_binary(l, "Expand", column, nt_emit_concat(l, sizes, 2, 0)));
    }
    nt_onnx_forward(l, inputs, NT_COUNT_OF(inputs));
}

/* A line of zeros stays so. */
static void lower_lp_normalization(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    nt_ir_value *input = nt_lower_float_input(l, 0);
    nt_ir_value *x = nt_emit_widened(l, input);
    nt_axis_list axis = { .items = { nt_lower_axis(l, nt_lower_int(l, "axis", -1), x->type.rank) },
                          .count = 1 };
    int64_t p = nt_lower_int(l, "p", 2);
    if (p != 1 && p != 2)
        nt_lower_fail(l, NT_ERR_GRAPH, "p is %lld, but must be 1 or 2", (long long)p);
    nt_ir_value *powers = p == 1 ? nt_emit_unary(l, "Abs", x) : nt_emit_binary(l, "Mul", x, x);
    nt_ir_value *sum = nt_emit_reduction(l, "ReduceSum", powers, &axis, true);
    nt_ir_value *norm = p == 1 ? sum : nt_emit_unary(l, "Sqrt", sum);
    nt_ir_value *is_zero = nt_emit_with_scalar(l, "Equal", norm, 0);
    norm = nt_emit_where(l, is_zero, nt_lower_scalar(l, x->type.dtype, 1), norm);
    nt_lower_output(l, 0, nt_emit_cast(l, nt_emit_binary(l, "Div", x, norm), input->type.dtype));
}

static void lower_mean_variance_normalization(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    nt_ir_value *input = nt_lower_float_input(l, 0);
    nt_axis_list axes = { .items = { 0, 2, 3 }, .count = 3 };
    if (nt_lower_attr(l, "axes"))
        axes = nt_lower_axis_list(l, "axes");
    for (bool is_all = axes.count == 0; is_all && (int)axes.count < input->type.rank; axes.count++)
        axes.items[axes.count] = (int64_t)axes.count;
    nt_lower_normalize_axes(l, &axes, input->type.rank);
    spread s = emit_spread(l, nt_emit_widened(l, input), &axes);
    nt_ir_value *deviation = nt_emit_with_scalar(l, "Add", nt_emit_unary(l, "Sqrt", s.variance), 1e-9);
    nt_lower_output(l, 0,
                    nt_emit_cast(l, nt_emit_binary(l, "Div", s.centered, deviation), input->type.dtype));
}

static const nt_onnx_forms group_normalization = { .since = 21, .older = lower_legacy_group_normalization };
static const nt_onnx_forms lp_normalization = { .current = lower_lp_normalization };
static const nt_onnx_forms mean_variance_normalization = { .current = lower_mean_variance_normalization };

static const nt_lowering lowerings[] = {
    { "GroupNormalization", nt_onnx_lower, &group_normalization },
    { "InstanceNormalization", nt_onnx_lower, NULL },
    { "LpNormalization", nt_onnx_lower, &lp_normalization },
    { "MeanVarianceNormalization", nt_onnx_lower, &mean_variance_normalization },
    { "RMSNormalization", nt_onnx_lower, NULL },
};

const nt_lowering_table nt_onnx_norm_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
