#include "lower/onnx.h"

#include "ops/rule.h"

enum {
    FIRST_OPSET = 6,
    LAST_OPSET = 27
};

void nt_onnx_lower(nt_lower *l)
{
    const nt_onnx_forms *forms = l->variant;
    if (l->opset < FIRST_OPSET || l->opset > LAST_OPSET)
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "opset %lld is not supported, only %d to %d",
                      (long long)l->opset, FIRST_OPSET, LAST_OPSET);
    else if (forms && l->opset < forms->since)
        forms->older(l);
    else if (forms && forms->current)
        forms->current(l);
    else
        nt_onnx_forward_as_is(l);
}

void nt_onnx_require_attr(nt_lower *l, const char *name)
{
    if (!nt_lower_attr(l, name))
        nt_lower_fail(l, NT_ERR_GRAPH, "lacks the attribute '%s'", name);
}

nt_ir_value *nt_onnx_only_input(nt_lower *l, nt_dtypes allowed)
{
    nt_lower_expect_inputs(l, 1, 1);
    nt_onnx_expect_dtype(l, 0, allowed);
    return nt_lower_input(l, 0);
}

nt_dtype nt_onnx_result_dtype(nt_lower *l)
{
    nt_attr given = nt_attr_int("dtype", nt_lower_int(l, "dtype", nt_lower_input(l, 0)->type.dtype));
    nt_dtype dtype = NT_FLOAT32;
    if (l->status == NT_OK)
        nt_lower_check(l, nt_attr_dtype(&given, NT_CONVERTIBLE, &dtype));
    return dtype;
}

void nt_onnx_expect_dtype(nt_lower *l, size_t index, nt_dtypes allowed)
{
    const nt_ir_value *x = nt_lower_optional(l, index);
    if (x && !nt_dtype_in(x->type.dtype, allowed))
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "type %s is not supported for input %zu",
                      nt_dtype_name(x->type.dtype), index);
}

void nt_onnx_expect_same_dtype(nt_lower *l, size_t index, size_t like)
{
    const nt_ir_value *x = nt_lower_optional(l, index);
    nt_dtype needed = nt_lower_input(l, like)->type.dtype;
    if (x && x->type.dtype != needed)
        nt_lower_fail(l, NT_ERR_SHAPE, "input %zu is %s, but must be %s like input %zu", index,
                      nt_dtype_name(x->type.dtype), nt_dtype_name(needed), like);
}

void nt_onnx_take_unread_attrs(nt_lower *l, nt_emit_spec *spec)
{
    const nt_net_op *op = l->op;
    if (op->n_attrs == 0)
        return;
    nt_attr *attrs = nt_lower_alloc(l, op->n_attrs, sizeof *attrs);
    if (!attrs)
        return;
    nt_lower_attr(l, "consumed_inputs"); /* a hint about memory, which outlived opset 5 in some files */
    for (size_t i = 0; i < op->n_attrs; i++) {
        if (!l->attr_was_read[i])
            attrs[spec->n_attrs++] = op->attrs[i];
        l->attr_was_read[i] = true;
    }
    spec->attrs = attrs;
}

void nt_onnx_forward(nt_lower *l, nt_ir_value *const *inputs, size_t count)
{
    nt_emit_spec spec = { .op = l->op->type, .inputs = inputs, .n_inputs = count };
    nt_onnx_take_unread_attrs(l, &spec);
    size_t n_outputs = l->op->n_outputs;
    if (n_outputs <= 1) {
        nt_lower_output(l, 0, nt_emit(l, spec));
        return;
    }

    bool *wanted = nt_lower_alloc(l, n_outputs, sizeof *wanted);
    nt_ir_value **outputs = nt_lower_alloc(l, n_outputs, sizeof(nt_ir_value *));
    if (!wanted || !outputs)
        return;
    /* The number of a Split's outputs is part of its meaning. */
    bool needs_all = strcmp(l->op->type, "Split") == 0;
    for (size_t i = 0; i < n_outputs; i++)
        wanted[i] = needs_all || nt_lower_wants(l, i);
    nt_emit_many(l, spec, wanted, outputs, n_outputs);
    for (size_t i = 0; i < n_outputs; i++) {
        if (wanted[i])
            nt_lower_output(l, i, outputs[i]);
    }
}

void nt_onnx_forward_as_is(nt_lower *l)
{
    nt_onnx_forward(l, l->inputs, l->op->n_inputs);
}

static bool has_negative(const nt_axis_list *axes)
{
    for (size_t i = 0; i < axes->count; i++) {
        if (axes->items[i] < 0)
            return true;
    }
    return false;
}

void nt_onnx_forward_with_axes(nt_lower *l, size_t index, int rank)
{
    nt_ir_value *operand = nt_lower_optional(l, index);
    nt_axis_list axes;
    if (!operand || !nt_lower_known_list(l, operand, &axes) || !has_negative(&axes)) {
        nt_onnx_forward_as_is(l);
        return;
    }
    size_t count = l->op->n_inputs;
    nt_ir_value **inputs = nt_lower_alloc(l, count, sizeof(nt_ir_value *));
    if (!inputs)
        return;
    for (size_t i = 0; i < count; i++)
        inputs[i] = l->inputs[i];
    nt_lower_normalize_axes(l, &axes, rank);
    inputs[index] = nt_emit_cast(l, nt_lower_int64s(l, axes.items, axes.count), operand->type.dtype);
    nt_onnx_forward(l, inputs, count);
}
