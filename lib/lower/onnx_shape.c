/* ONNX's constants, and the ops that rearrange or reduce axes. */
#include "lower/onnx.h"

static nt_ir_value *emit_constant(nt_lower *l, const nt_attr *value)
{
    int64_t length = (int64_t)value->count;
    bool is_tensor = strcmp(value->name, "value") == 0 || strcmp(value->name, "sparse_value") == 0;
    if (is_tensor && value->kind == NT_ATTR_TENSOR)
        return nt_lower_tensor(l, nt_attr_tensor(value));
    if (strcmp(value->name, "value_float") == 0 && value->kind == NT_ATTR_FLOAT)
        return nt_lower_constant(l, NT_FLOAT32, 0, NULL, &value->f);
    if (strcmp(value->name, "value_floats") == 0 && value->kind == NT_ATTR_FLOATS)
        return nt_lower_constant(l, NT_FLOAT32, 1, &length, value->floats);
    if (strcmp(value->name, "value_int") == 0 && value->kind == NT_ATTR_INT)
        return nt_lower_constant(l, NT_INT64, 0, NULL, &value->i);
    if (strcmp(value->name, "value_ints") == 0 && value->kind == NT_ATTR_INTS)
        return nt_lower_int64s(l, value->ints, value->count);
    if (strcmp(value->name, "value_string") == 0 && value->kind == NT_ATTR_STRING)
        return nt_lower_constant(l, NT_STRING, 0, NULL, &(nt_string){ value->s, value->count });
    if (strcmp(value->name, "value_strings") == 0 && value->kind == NT_ATTR_STRINGS)
        return nt_lower_constant(l, NT_STRING, 1, &length, value->strings);
    nt_lower_fail(l, NT_ERR_UNSUPPORTED, "'%s' is not a dense tensor, the only kind of constant supported",
                  value->name);
    return nt_lower_int64s(l, NULL, 0);
}

static void lower_constant(nt_lower *l)
{
    nt_lower_expect_inputs(l, 0, 0);
    if (l->op->n_attrs != 1) {
        nt_lower_fail(l, NT_ERR_GRAPH, "has %zu attributes, and needs exactly one value", l->op->n_attrs);
        return;
    }
    l->attr_was_read[0] = true;
    nt_lower_output(l, 0, emit_constant(l, &l->op->attrs[0]));
}

/* What a list attribute has become: an operand. */
static nt_ir_value *list_operand(nt_lower *l, const char *name)
{
    size_t count = 0;
    nt_onnx_require_attr(l, name);
    const int64_t *items = nt_lower_ints(l, name, &count);
    return nt_lower_int64s(l, items, count);
}

/* Likewise for `axes`; NULL if there are none. */
static nt_ir_value *axes_operand(nt_lower *l, int rank)
{
    nt_axis_list axes = nt_lower_axis_list(l, "axes");
    nt_lower_normalize_axes(l, &axes, rank);
    return axes.count > 0 ? nt_lower_int64s(l, axes.items, axes.count) : NULL;
}

/* Squeeze and the reductions. */
static void lower_on_axes(nt_lower *l)
{
    nt_onnx_forward_with_axes(l, 1, nt_lower_input(l, 0)->type.rank);
}

static void lower_legacy_on_axes(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    nt_ir_value *x = nt_lower_input(l, 0);
    nt_onnx_forward(l, (nt_ir_value *[]){ x, axes_operand(l, x->type.rank) }, 2);
}

/* Unsqueeze counts its axes in the result. */
static void lower_unsqueeze(nt_lower *l)
{
    nt_axis_list axes;
    nt_lower_known_list(l, nt_lower_input(l, 1), &axes);
    nt_onnx_forward_with_axes(l, 1, nt_lower_input(l, 0)->type.rank + (int)axes.count);
}

static void lower_legacy_unsqueeze(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    nt_onnx_require_attr(l, "axes");
    nt_ir_value *x = nt_lower_input(l, 0);
    nt_axis_list axes = nt_lower_axis_list(l, "axes");
    nt_lower_normalize_axes(l, &axes, x->type.rank + (int)axes.count);
    nt_onnx_forward(l, (nt_ir_value *[]){ x, nt_lower_int64s(l, axes.items, axes.count) }, 2);
}

static void lower_slice_or_pad(nt_lower *l)
{
    nt_onnx_forward_with_axes(l, 3, nt_lower_input(l, 0)->type.rank);
}

static void lower_legacy_slice(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    nt_ir_value *x = nt_lower_input(l, 0);
    nt_ir_value *starts = list_operand(l, "starts");
    nt_ir_value *ends = list_operand(l, "ends");
    nt_onnx_forward(l, (nt_ir_value *[]){ x, starts, ends, axes_operand(l, x->type.rank) }, 4);
}

static void lower_legacy_pad(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    nt_ir_value *x = nt_lower_input(l, 0);
    nt_ir_value *pads = list_operand(l, "pads");
    nt_ir_value *value = NULL;
    if (nt_lower_attr(l, "value"))
        value = nt_lower_scalar(l, x->type.dtype, nt_lower_float(l, "value", 0));
    nt_onnx_forward(l, (nt_ir_value *[]){ x, pads, value }, 3);
}

/* The sizes are an attribute until opset 13. Without them the parts are equal. */
static void lower_legacy_split(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, l->opset < 13 ? 1 : 2);
    nt_ir_value *x = nt_lower_input(l, 0);
    nt_ir_value *sizes = nt_lower_optional(l, 1);
    if (l->opset < 13 && nt_lower_attr(l, "split"))
        sizes = list_operand(l, "split");
    if (sizes && nt_dim_is(nt_span_size(l, nt_span_from(sizes, 0)), 0))
        sizes = NULL;
    int axis = nt_lower_axis(l, nt_lower_int(l, "axis", 0), x->type.rank);
    nt_ir_value **parts = nt_emit_split(l, x, axis, sizes);
    for (size_t i = 0; parts && i < l->op->n_outputs; i++)
        nt_lower_output(l, i, parts[i]);
}

static void lower_legacy_top_k(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    if (!nt_lower_attr(l, "k"))
        nt_lower_fail(l, NT_ERR_GRAPH, "lacks the attribute 'k'");
    nt_ir_value *k = nt_lower_int64s(l, (int64_t[]){ nt_lower_int(l, "k", 0) }, 1);
    nt_onnx_forward(l, (nt_ir_value *[]){ nt_lower_input(l, 0), k }, 2);
}

static const nt_onnx_forms axes_from_13 = { lower_on_axes, 13, lower_legacy_on_axes };
static const nt_onnx_forms axes_from_18 = { lower_on_axes, 18, lower_legacy_on_axes };
static const nt_onnx_forms constant = { .current = lower_constant };
static const nt_onnx_forms pad = { lower_slice_or_pad, 11, lower_legacy_pad };
static const nt_onnx_forms slice = { lower_slice_or_pad, 10, lower_legacy_slice };
static const nt_onnx_forms split = { .since = 18, .older = lower_legacy_split };
static const nt_onnx_forms top_k = { .since = 10, .older = lower_legacy_top_k };
static const nt_onnx_forms unsqueeze = { lower_unsqueeze, 13, lower_legacy_unsqueeze };

static const nt_lowering lowerings[] = {
    { "ArgMax", nt_onnx_lower, NULL },
    { "ArgMin", nt_onnx_lower, NULL },
    { "Compress", nt_onnx_lower, NULL },
    { "Concat", nt_onnx_lower, NULL },
    { "Constant", nt_onnx_lower, &constant },
    { "ConstantOfShape", nt_onnx_lower, NULL },
    { "CumSum", nt_onnx_lower, NULL },
    { "Expand", nt_onnx_lower, NULL },
    { "Flatten", nt_onnx_lower, NULL },
    { "Gather", nt_onnx_lower, NULL },
    { "GatherND", nt_onnx_lower, NULL },
    { "Pad", nt_onnx_lower, &pad },
    { "Range", nt_onnx_lower, NULL },
    { "ReduceMax", nt_onnx_lower, &axes_from_18 },
    { "ReduceMean", nt_onnx_lower, &axes_from_18 },
    { "ReduceMin", nt_onnx_lower, &axes_from_18 },
    { "ReduceProd", nt_onnx_lower, &axes_from_18 },
    { "ReduceSum", nt_onnx_lower, &axes_from_13 },
    { "Reshape", nt_onnx_lower, NULL },
    { "ScatterND", nt_onnx_lower, NULL },
    { "Shape", nt_onnx_lower, NULL },
    { "Size", nt_onnx_lower, NULL },
    { "Slice", nt_onnx_lower, &slice },
    { "Split", nt_onnx_lower, &split },
    { "Squeeze", nt_onnx_lower, &axes_from_13 },
    { "Tile", nt_onnx_lower, NULL },
    { "TopK", nt_onnx_lower, &top_k },
    { "Transpose", nt_onnx_lower, NULL },
    { "Unsqueeze", nt_onnx_lower, &unsqueeze },
};

const nt_lowering_table nt_onnx_shape_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
