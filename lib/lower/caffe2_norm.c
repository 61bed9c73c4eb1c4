/* Caffe2's normalizations, and its other ops with parameters for each channel or feature. All that measure
 * their input are built on LayerNormalization. */
#include "lower/caffe2.h"

/* An input with an element for each of a span's, shaped to broadcast along those axes. Caffe2 counts a
 * parameter's elements, and ignores its shape. */
static nt_ir_value *emit_parameter(nt_lower *l, size_t index, nt_axis_span along)
{
    nt_ir_value *parameter = nt_lower_input(l, index);
    nt_dim count = nt_span_size(l, nt_span_from(parameter, 0));
    nt_dim needed = nt_span_size(l, along);
    if (l->status == NT_OK && nt_dim_conflict(count, needed))
        nt_lower_fail(l, NT_ERR_SHAPE, "input %zu has %lld elements, and needs %lld", index,
                      (long long)count.value, (long long)needed.value);
    nt_axis_span spans[NT_MAX_RANK];
    size_t rank = 0;
    for (int axis = along.first; axis < along.of->type.rank; axis++)
        spans[rank++] = (nt_axis_span){ along.of, axis, axis < along.end ? axis + 1 : axis };
    if (rank == 1 && parameter->type.rank == 1 && nt_dim_equal(count, needed))
        return parameter;
    return nt_emit_reshape_to(l, parameter, spans, rank);
}

/* Scales by input 1 and shifts by input 2. */
static nt_ir_value *emit_affine(nt_lower *l, nt_ir_value *x, nt_axis_span along)
{
    nt_ir_value *scaled = nt_emit_binary(l, "Mul", x, emit_parameter(l, 1, along));
    return nt_emit_binary(l, "Add", scaled, emit_parameter(l, 2, along));
}

static void lower_affine_channel(nt_lower *l)
{
    nt_lower_expect_inputs(l, 3, 3);
    nt_lower_attr(l, "is_learnable");
    nt_ir_value *x = nt_lower_input(l, 0);
    nt_lower_output(l, 0, emit_affine(l, x, nt_caffe2_channels(l, x)));
}

static void lower_elementwise_linear(nt_lower *l)
{
    nt_lower_expect_inputs(l, 3, 3);
    nt_ir_value *x = nt_lower_input(l, 0);
    int axis = nt_lower_axis(l, nt_lower_int(l, "axis", 1), x->type.rank);
    nt_lower_output(l, 0, emit_affine(l, x, nt_span_from(x, axis)));
}

/* There is a slope for each channel, or one for all. */
static void lower_prelu(nt_lower *l)
{
    nt_lower_expect_inputs(l, 2, 2);
    nt_ir_value *x = nt_lower_input(l, 0);
    nt_ir_value *slope = nt_lower_input(l, 1);
    nt_dim count = nt_span_size(l, nt_span_from(slope, 0));
    if (!nt_dim_is_constant(count))
        nt_lower_needs_sizes(l, "its slope");
    slope = nt_dim_is(count, 1) ? nt_emit_reshape_to(l, slope, NULL, 0)
                                : emit_parameter(l, 1, nt_caffe2_channels(l, x));
    nt_lower_output(l, 0, nt_emit_binary(l, "PRelu", x, slope));
}

static float read_epsilon(nt_lower *l)
{
    return nt_lower_float(l, "epsilon", 1e-5F);
}

/* Over the axes from `axis` on. `scale` and `bias` may be NULL. */
static nt_ir_value *emit_normalized(nt_lower *l, nt_ir_value *x, int axis, nt_ir_value *scale,
                                    nt_ir_value *bias)
{
    if (!scale) {
        nt_axis_span spans[NT_MAX_RANK];
        size_t rank = 0;
        for (int i = axis; i < x->type.rank; i++)
            spans[rank++] = nt_span_axis(x, i);
        nt_ir_value *one = nt_lower_scalar(l, x->type.dtype, 1);
        scale = nt_emit_binary(l, "Expand", one, nt_emit_sizes(l, spans, rank));
    }
    return nt_emit(
        l, (nt_emit_spec){ .op = "LayerNormalization",
                           NT_INPUTS(x, scale, bias),
                           NT_ATTRS(nt_attr_int("axis", axis), nt_attr_float("epsilon", read_epsilon(l))) });
}

/* Both keep the reduced axis, which is the last. */
typedef struct moments {
    nt_ir_value *mean;
    nt_ir_value *deviation;
} moments;

static moments emit_moments(nt_lower *l, nt_ir_value *x)
{
    nt_axis_list last = { .items = { x->type.rank - 1 }, .count = 1 };
    nt_ir_value *mean = nt_emit_reduction(l, "ReduceMean", x, &last, true);
    nt_ir_value *centered = nt_emit_binary(l, "Sub", x, mean);
    nt_ir_value *variance =
        nt_emit_reduction(l, "ReduceMean", nt_emit_binary(l, "Mul", centered, centered), &last, true);
    return (moments){ mean,
                      nt_emit_unary(l, "Sqrt", nt_emit_with_scalar(l, "Add", variance, read_epsilon(l))) };
}

static bool wants_moments(const nt_lower *l)
{
    return nt_lower_wants(l, 1) || nt_lower_wants(l, 2);
}

/* The other outputs are the mean and the standard deviation. */
static void lower_layer_norm(nt_lower *l)
{
    bool is_affine = nt_lower_int(l, "elementwise_affine", 0) != 0;
    nt_lower_expect_inputs(l, is_affine ? 3 : 1, 3);
    nt_ir_value *x = nt_lower_input(l, 0);
    int axis = nt_lower_axis(l, nt_lower_int(l, "axis", 1), x->type.rank);
    nt_ir_value *scale = is_affine ? emit_parameter(l, 1, nt_span_from(x, axis)) : NULL;
    nt_ir_value *bias = is_affine ? emit_parameter(l, 2, nt_span_from(x, axis)) : NULL;
    nt_lower_output(l, 0, emit_normalized(l, x, axis, scale, bias));
    if (!wants_moments(l))
        return;
    nt_axis_span spans[NT_MAX_RANK];
    for (int i = 0; i < axis; i++)
        spans[i] = nt_span_axis(x, i);
    spans[axis] = nt_span_from(x, axis);
    moments m = emit_moments(l, nt_emit_reshape_to(l, x, spans, (size_t)axis + 1));
    nt_lower_output(l, 1, m.mean);
    nt_lower_output(l, 2, m.deviation);
}

/* `groups` is `image` as [batch, groups, the rest]. The other outputs are each group's mean and the inverse
 * of its standard deviation. */
static void normalize_groups(nt_lower *l, nt_ir_value *image, nt_ir_value *groups)
{
    nt_ir_value *y = nt_emit_reshape_like(l, emit_normalized(l, groups, 2, NULL, NULL), image);
    nt_caffe2_image_output(l, 0, emit_affine(l, y, nt_span_axis(image, 1)));
    if (!wants_moments(l))
        return;
    moments m = emit_moments(l, groups);
    nt_lower_output(l, 1, nt_emit_on_axis(l, "Squeeze", m.mean, 2));
    nt_lower_output(l, 2, nt_emit_on_axis(l, "Squeeze", nt_emit_unary(l, "Reciprocal", m.deviation), 2));
}

static void lower_instance_norm(nt_lower *l)
{
    nt_lower_expect_inputs(l, 3, 3);
    nt_ir_value *x = nt_caffe2_image_input(l, 0);
    nt_axis_span spans[] = { nt_span_axis(x, 0), nt_span_axis(x, 1), nt_span_from(x, 2) };
    normalize_groups(l, x, nt_emit_reshape_to(l, x, spans, NT_COUNT_OF(spans)));
}

static void lower_group_norm(nt_lower *l)
{
    nt_lower_expect_inputs(l, 3, 3);
    nt_ir_value *x = nt_caffe2_image_input(l, 0);
    int64_t count = nt_caffe2_groups(l, nt_span_axis(x, 1), 32);
    nt_ir_value *sizes[] = {
        nt_emit_size(l, nt_span_axis(x, 0)),
        nt_lower_int64s(l, &count, 1),
        nt_emit_with_scalar(l, "Div", nt_emit_size(l, nt_span_from(x, 1)), (double)count),
    };
    normalize_groups(l, x, nt_emit_reshape(l, x, nt_emit_concat(l, sizes, NT_COUNT_OF(sizes), 0)));
}

static const nt_lowering lowerings[] = {
    { "AffineChannel", lower_affine_channel, NULL }, { "ElementwiseLinear", lower_elementwise_linear, NULL },
    { "GroupNorm", lower_group_norm, NULL },         { "InstanceNorm", lower_instance_norm, NULL },
    { "LayerNorm", lower_layer_norm, NULL },         { "PRelu", lower_prelu, NULL },
};

const nt_lowering_table nt_caffe2_norm_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
