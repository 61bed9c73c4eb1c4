#include "lower/caffe2_quantized.h"

#include <inttypes.h>
#include <math.h>

#include "ir/quantization.h"

static const nt_quantization *keep(nt_lower *l, const nt_quantization *quantization)
{
    const nt_quantization *kept = NULL;
    if (l->status == NT_OK)
        nt_lower_check(l, nt_quantization_copy(&l->graph->arena, quantization, &kept));
    return kept;
}

static int32_t narrow_zero_point(nt_lower *l, const char *name, int64_t zero_point)
{
    if (zero_point < INT32_MIN || zero_point > INT32_MAX)
        nt_lower_fail(l, NT_ERR_GRAPH, "'%s' holds %" PRId64 ", which does not fit in int32", name,
                      zero_point);
    return (int32_t)zero_point;
}

const nt_quantization *nt_lower_result_quantization(nt_lower *l, const nt_quantization *fallback)
{
    float scale = nt_lower_float(l, "Y_scale", fallback ? fallback->scales[0] : 1);
    int64_t given = nt_lower_int(l, "Y_zero_point", fallback ? fallback->zero_points[0] : 0);
    int32_t zero_point = narrow_zero_point(l, "Y_zero_point", given);
    if (!isfinite(scale))
        nt_lower_fail(l, NT_ERR_GRAPH, "'Y_scale' is not finite");
    return keep(l, &(nt_quantization){ .count = 1, .scales = &scale, .zero_points = &zero_point });
}

nt_ir_value *nt_lower_mark(nt_lower *l, nt_ir_value *value, const nt_quantization *quantization)
{
    if (l->status == NT_OK)
        value->type.quantization = quantization;
    return value;
}

const nt_quantization *nt_lower_along(nt_lower *l, const nt_quantization *quantization, int axis)
{
    if (l->status != NT_OK)
        return NULL;
    if (quantization->count == 1 || quantization->axis == axis)
        return quantization;
    nt_quantization moved = *quantization;
    moved.axis = axis;
    return keep(l, &moved);
}

static nt_ir_value *emit_per_pair(nt_lower *l, size_t count, nt_dtype dtype, const void *data)
{
    return nt_lower_constant(l, dtype, count > 1, &(int64_t){ (int64_t)count }, data);
}

nt_ir_value *nt_emit_scales(nt_lower *l, const nt_quantization *quantization)
{
    if (l->status != NT_OK)
        return &l->stand_in;
    return emit_per_pair(l, quantization->count, NT_FLOAT32, quantization->scales);
}

nt_ir_value *nt_emit_zero_points(nt_lower *l, const nt_quantization *quantization, nt_dtype dtype)
{
    void *levels = l->status == NT_OK ? nt_lower_alloc(l, quantization->count, sizeof(int64_t)) : NULL;
    if (!levels)
        return &l->stand_in;
    if (!nt_dtype_in(dtype, NT_SIGNED | NT_UNSIGNED))
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "quantized %s is not supported", nt_dtype_name(dtype));
    for (size_t i = 0; i < quantization->count; i++) {
        int32_t zero_point = quantization->zero_points[i];
        nt_integer_store(dtype, levels, i, zero_point);
        if (nt_integer_load(dtype, levels, i) != zero_point)
            nt_lower_fail(l, NT_ERR_GRAPH, "the zero point %" PRId32 " does not fit in %s", zero_point,
                          nt_dtype_name(dtype));
    }
    nt_ir_value *constant = emit_per_pair(l, quantization->count, dtype, levels);
    return nt_lower_mark(l, constant, nt_lower_along(l, quantization, 0));
}

nt_ir_value *nt_emit_divisor(nt_lower *l, const nt_quantization *quantization)
{
    if (l->status == NT_OK && !(quantization->scales[0] > 0))
        nt_lower_fail(l, NT_ERR_GRAPH, "'Y_scale' must be above 0");
    return nt_emit_scales(l, quantization);
}

nt_ir_value *nt_emit_quantize(nt_lower *l, nt_ir_value *x, const nt_quantization *quantization,
                              nt_dtype dtype)
{
    nt_ir_value *scale = nt_emit_divisor(l, quantization);
    nt_ir_value *zero_point = nt_emit_zero_points(l, quantization, dtype);
    nt_ir_value *y = nt_emit(l, (nt_emit_spec){ .op = "QuantizeLinear", NT_INPUTS(x, scale, zero_point) });
    return nt_lower_mark(l, y, quantization);
}

/* DequantizeLinear takes no zero point for int32, so any that is not 0 is subtracted first. */
static nt_ir_value *emit_centered(nt_lower *l, nt_ir_value *x, const nt_quantization *quantization)
{
    bool is_centered = true;
    for (size_t i = 0; i < quantization->count; i++)
        is_centered &= quantization->zero_points[i] == 0;
    if (is_centered)
        return x;
    nt_ir_value *zero_points = emit_per_pair(l, quantization->count, NT_INT32, quantization->zero_points);
    if (quantization->count > 1)
        zero_points = nt_emit_aligned(l, x, zero_points, quantization->axis);
    return nt_emit_binary(l, "Sub", x, zero_points);
}

nt_ir_value *nt_emit_dequantize(nt_lower *l, nt_ir_value *x, const nt_quantization *quantization)
{
    if (l->status != NT_OK)
        return &l->stand_in;
    nt_ir_value *scales = nt_emit_scales(l, quantization);
    nt_ir_value *zero_points = NULL;
    if (x->type.dtype == NT_INT32)
        x = emit_centered(l, x, quantization);
    else
        zero_points = nt_emit_zero_points(l, quantization, x->type.dtype);
    nt_attr axis = nt_attr_int("axis", quantization->count > 1 ? quantization->axis : 1);
    return nt_emit(
        l, (nt_emit_spec){ .op = "DequantizeLinear", NT_INPUTS(x, scales, zero_points), NT_ATTRS(axis) });
}

nt_ir_value *nt_lower_as(nt_lower *l, const char *type, nt_ir_value **inputs)
{
    if (l->status != NT_OK)
        return &l->stand_in;
    const nt_lowering *lowering = nt_caffe2_lowering(type);
    nt_ir_value **own_inputs = l->inputs;
    const void *own_variant = l->variant;
    l->inputs = inputs;
    l->variant = lowering->variant;
    lowering->lower(l);
    l->inputs = own_inputs;
    l->variant = own_variant;
    return l->status == NT_OK ? l->outputs[0] : &l->stand_in;
}

/* The result shares a stored constant's bytes. */
static void output_quantized_constant(nt_lower *l, nt_ir_value *levels, const nt_quantization *quantization)
{
    const nt_view *view = NULL;
    if (l->status != NT_OK || (!levels->stored && !nt_lower_check(l, nt_ir_value_pin(levels, &view))))
        return;
    nt_tensor *base = view ? (nt_tensor *)view : levels->stored;
    nt_tensor *alias = NULL;
    if (nt_lower_check(l,
                       nt_tensor_alias(base, base->view.dtype, base->view.rank, base->view.dims, &alias)) &&
        nt_lower_check(l, nt_tensor_set_quantization(alias, quantization)))
        nt_lower_output(l, 0, nt_lower_tensor(l, alias));
    nt_tensor_release(alias);
    if (view)
        nt_ir_value_unpin(levels);
}

void nt_lower_int8_given_fill(nt_lower *l)
{
    nt_lower_expect_inputs(l, 0, 0);
    nt_ir_value *levels = nt_lower_as(l, "GivenTensorByteStringToUInt8Fill", l->inputs);
    output_quantized_constant(l, levels, nt_lower_result_quantization(l, NULL));
}

void nt_lower_int8_given_int_fill(nt_lower *l)
{
    nt_lower_expect_inputs(l, 0, 0);
    nt_ir_value *levels = nt_lower_as(l, "GivenTensorIntFill", l->inputs);
    output_quantized_constant(l, levels, nt_lower_result_quantization(l, NULL));
}

void nt_lower_attach_quantization(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    nt_ir_value *levels = nt_lower_input(l, 0);
    if (!levels->is_constant)
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "its input must be a weight");
    nt_quantization given = { .struct_size = sizeof given };
    given.scales = nt_lower_floats(l, "scales", &given.count);
    size_t count = 0;
    const int64_t *wide = nt_lower_ints(l, "zero_points", &count);
    if (count != given.count)
        nt_lower_fail(l, NT_ERR_GRAPH, "has %zu scales, but %zu zero points", given.count, count);
    int32_t *zero_points = nt_lower_alloc(l, count, sizeof *zero_points);
    for (size_t i = 0; zero_points && i < count; i++)
        zero_points[i] = narrow_zero_point(l, "zero_points", wide[i]);
    given.zero_points = zero_points;
    int64_t axis = nt_lower_int(l, "axis", 0);
    given.axis = count > 1 ? nt_lower_axis(l, axis, levels->type.rank) : 0;
    output_quantized_constant(l, levels, &given);
}
