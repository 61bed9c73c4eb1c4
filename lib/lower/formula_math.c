/* Formulas on values. */
#include <float.h>

#include "lower/formula.h"

#include "base/error.h"

/* Caffe2 has no uint64, so one that becomes a size, an index or any other int64 must fit. */
static void check_fits_int64(nt_lower *l, const nt_ir_value *x)
{
    size_t index = 0;
    while (index < l->op->n_inputs && l->inputs[index] != x)
        index++;
    if (index == l->op->n_inputs || index >= NT_MAX_TYPED_OPERANDS)
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "type uint64 is not supported");
    const nt_view *view = nt_lower_data(l, index);
    if (view && nt_check_fits_int64(view) != NT_OK)
        nt_lower_check(l, nt_error_wrap(NT_ERR_DATA, "input '%s'", l->op->inputs[index]));
}

nt_ir_value *nt_emit_cast(nt_lower *l, nt_ir_value *x, nt_dtype dtype)
{
    if (x->type.dtype == dtype)
        return x;
    bool is_caffe2 = l->opset == 0;
    if (is_caffe2 && x->type.dtype == NT_UINT64 && nt_dtype_in(dtype, NT_INDICES))
        check_fits_int64(l, x);
    return nt_emit(l, (nt_emit_spec){ .op = "Cast", NT_INPUTS(x), NT_ATTRS(nt_attr_int("to", dtype)) });
}

nt_ir_value *nt_emit_with_scalar(nt_lower *l, const char *op, nt_ir_value *x, double number)
{
    return nt_emit_binary(l, op, x, nt_lower_scalar(l, x->type.dtype, number));
}

nt_ir_value *nt_emit_clip(nt_lower *l, nt_ir_value *x, double least, double most)
{
    nt_ir_value *low = nt_lower_scalar(l, x->type.dtype, least);
    nt_ir_value *high = nt_lower_scalar(l, x->type.dtype, most);
    return nt_emit(l, (nt_emit_spec){ .op = "Clip", NT_INPUTS(x, low, high) });
}

nt_ir_value *nt_emit_where(nt_lower *l, nt_ir_value *test, nt_ir_value *if_true, nt_ir_value *if_false)
{
    return nt_emit(l, (nt_emit_spec){ .op = "Where", NT_INPUTS(test, if_true, if_false) });
}

nt_ir_value *nt_emit_reduction(nt_lower *l, const char *op, nt_ir_value *x, const nt_axis_list *axes,
                               bool keeps_dims)
{
    if (axes->count == 0)
        return x;
    nt_ir_value *list = nt_lower_int64s(l, axes->items, axes->count);
    return nt_emit(
        l, (nt_emit_spec){ .op = op, NT_INPUTS(x, list), NT_ATTRS(nt_attr_int("keepdims", keeps_dims)) });
}

static bool fits_at(const nt_type *a, const nt_type *b, int64_t axis)
{
    if (axis < 0 || axis > a->rank - b->rank)
        return false;
    for (int i = 0; i < b->rank; i++) {
        if (!nt_dim_is(b->dims[i], 1) && nt_dim_conflict(a->dims[axis + i], b->dims[i]))
            return false;
    }
    return true;
}

nt_ir_value *nt_emit_aligned(nt_lower *l, nt_ir_value *a, nt_ir_value *b, int64_t axis)
{
    int spare = a->type.rank - b->type.rank;
    if (nt_dim_is(nt_span_size(l, nt_span_from(b, 0)), 1))
        return spare >= 0 ? b : nt_emit_reshape_to(l, b, NULL, 0);

    if (axis == -1)
        axis = spare;
    if (!fits_at(&a->type, &b->type, axis)) {
        nt_lower_fail(l, NT_ERR_SHAPE, "can't broadcast %s to %s from axis %lld",
                      nt_type_format(l->graph->dims, &b->type).text,
                      nt_type_format(l->graph->dims, &a->type).text, (long long)axis);
        return b;
    }
    nt_axis_list added = { .count = (size_t)(spare - axis) };
    for (size_t i = 0; i < added.count; i++)
        added.items[i] = b->type.rank + (int64_t)i;
    if (added.count == 0)
        return b;
    return nt_emit_binary(l, "Unsqueeze", b, nt_lower_int64s(l, added.items, added.count));
}

void nt_lower_clip_by_attrs(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    float least = nt_lower_float(l, "min", -FLT_MAX);
    float most = nt_lower_float(l, "max", FLT_MAX);
    nt_lower_output(l, 0, nt_emit_clip(l, nt_lower_input(l, 0), least, most));
}

static nt_ir_value *emit_softmax(nt_lower *l, nt_ir_value *x, int axis)
{
    return nt_emit(l, (nt_emit_spec){ .op = l->op->type, NT_INPUTS(x), NT_ATTRS(nt_attr_int("axis", axis)) });
}

void nt_lower_flat_softmax(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    nt_ir_value *x = nt_lower_input(l, 0);
    int first = nt_lower_axis(l, nt_lower_int(l, "axis", 1), x->type.rank);

    /* Flattening matters only if several of the axes are longer than 1. */
    int n_long = 0;
    int long_axis = first;
    for (int axis = first; axis < x->type.rank; axis++) {
        if (!nt_dim_is(x->type.dims[axis], 1)) {
            n_long++;
            long_axis = axis;
        }
    }
    if (n_long <= 1) {
        nt_lower_output(l, 0, emit_softmax(l, x, long_axis));
        return;
    }
    nt_ir_value *rows = emit_softmax(l, nt_emit_flatten(l, x, first), 1);
    nt_lower_output(l, 0, nt_emit_reshape_like(l, rows, x));
}

void nt_lower_keep_all(nt_lower *l, nt_dtype mask_dtype)
{
    nt_ir_value *x = nt_lower_input(l, 0);
    nt_lower_output(l, 0, x);
    if (nt_lower_wants(l, 1)) {
        nt_ir_value *one = nt_lower_scalar(l, mask_dtype, 1);
        nt_lower_output(l, 1, nt_emit_binary(l, "Expand", one, nt_emit_shape(l, x)));
    }
}
