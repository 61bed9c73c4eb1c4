/* The expansions of InstanceNormalization, GroupNormalization and RMSNormalization. */
#include "lower/layers.h"

/* Input 0 in the widest of its own type, float32 and `stash_type`. */
static nt_ir_value *emit_stashed(nt_lower *l)
{
    nt_ir_value *x = nt_lower_input(l, 0);
    bool is_double = nt_lower_int(l, "stash_type", NT_FLOAT32) == NT_FLOAT64;
    return is_double ? nt_emit_cast(l, x, NT_FLOAT64) : nt_emit_widened(l, x);
}

static nt_ir_value *emit_over_root_mean_square(nt_lower *l, nt_ir_value *x, const nt_axis_list *axes)
{
    nt_ir_value *mean = nt_emit_reduction(l, "ReduceMean", nt_emit_binary(l, "Mul", x, x), axes, true);
    nt_ir_value *padded = nt_emit_with_scalar(l, "Add", mean, nt_lower_float(l, "epsilon", 0));
    return nt_emit_binary(l, "Div", x, nt_emit_unary(l, "Sqrt", padded));
}

/* `x` as [batch, groups, the rest]. */
static nt_ir_value *emit_groups(nt_lower *l, nt_ir_value *x)
{
    int64_t count = nt_lower_int(l, "num_groups", 0);
    nt_ir_value *channels = nt_emit_size(l, nt_span_axis(x, 1));
    nt_ir_value *sizes[] = { nt_emit_size(l, nt_span_axis(x, 0)), channels,
                             nt_emit_size(l, nt_span_from(x, 2)) };
    if (count > 0) {
        sizes[1] = nt_lower_item(l, count);
        sizes[2] = nt_emit_binary(l, "Mul", nt_emit_binary(l, "Div", channels, sizes[1]), sizes[2]);
    }
    return nt_emit_reshape(l, x, nt_emit_concat(l, sizes, NT_COUNT_OF(sizes), 0));
}

/* Along the last of three axes. LayerNormalization promises only float32's precision. */
static nt_ir_value *emit_standardized(nt_lower *l, nt_ir_value *x)
{
    if (x->type.dtype == NT_FLOAT64) {
        nt_axis_list last = { .items = { 2 }, .count = 1 };
        nt_ir_value *mean = nt_emit_reduction(l, "ReduceMean", x, &last, true);
        return emit_over_root_mean_square(l, nt_emit_binary(l, "Sub", x, mean), &last);
    }
    nt_ir_value *one = nt_lower_scalar(l, NT_FLOAT32, 1);
    nt_ir_value *ones = nt_emit_binary(l, "Expand", one, nt_emit_size(l, nt_span_axis(x, 2)));
    nt_attr epsilon = nt_attr_float("epsilon", nt_lower_float(l, "epsilon", 0));
    return nt_emit(l, (nt_emit_spec){ .op = "LayerNormalization", NT_INPUTS(x, ones), NT_ATTRS(epsilon) });
}

void nt_expand_group_normalization(nt_lower *l)
{
    nt_ir_value *x = emit_stashed(l);
    nt_ir_value *y = nt_emit_reshape_like(l, emit_standardized(l, emit_groups(l, x)), x);
    for (size_t i = 1; i <= 2; i++) {
        nt_ir_value *vector = nt_emit_cast(l, nt_lower_input(l, i), x->type.dtype);
        y = nt_emit_binary(l, i == 1 ? "Mul" : "Add", y, nt_emit_per_channel(l, vector, x));
    }
    nt_lower_output(l, 0, nt_emit_cast(l, y, nt_lower_input(l, 0)->type.dtype));
}

void nt_expand_rms_normalization(nt_lower *l)
{
    nt_ir_value *x = emit_stashed(l);
    nt_ir_value *scale = nt_lower_input(l, 1);
    nt_axis_list axes = { 0 };
    for (int64_t axis = nt_lower_int(l, "axis", 0); axis < x->type.rank; axis++)
        axes.items[axes.count++] = axis;
    nt_ir_value *y = nt_emit_cast(l, emit_over_root_mean_square(l, x, &axes), scale->type.dtype);
    nt_lower_output(l, 0, nt_emit_binary(l, "Mul", y, scale));
}
