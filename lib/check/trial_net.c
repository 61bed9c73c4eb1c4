#include "check/trial_net.h"

#include "base/error.h"

enum {
    MAX_OPS = 3,
    MAX_OUTPUTS = 3 /* of one op */
};

const char *const nt_operand_names[NT_FORM_MAX_ITEMS] = { "x0", "x1", "x2", "x3", "x4",
                                                          "x5", "x6", "x7", "x8", "x9" };
static const char *const result_names[MAX_OPS][MAX_OUTPUTS] = { { "y0", "y1", "y2" },
                                                                { "z0", "z1", "z2" },
                                                                { "last0", "last1", "last2" } };

static const nt_form_sizes bounds = { { 6, 40, 12 } };

nt_role nt_trial_role(const nt_trial *t, size_t index)
{
    const nt_form_operand *operand = &t->form->operands[index];
    nt_wiring wiring = t->layout->wiring;
    if (operand->is_omitted || (wiring == NT_WIRING_SAME_OPERAND && index == 1))
        return NT_ROLE_NONE;
    if (operand->n_elements > 0 || (wiring == NT_WIRING_WEIGHTS && index > 0))
        return NT_ROLE_WEIGHT;
    return operand->is_weight && wiring != NT_WIRING_NO_WEIGHTS ? NT_ROLE_WEIGHT : NT_ROLE_INPUT;
}

const char *nt_trial_describe(const nt_trial *t, nt_form_sizes sizes)
{
    const char *text = "";
    for (size_t i = 0; i < t->form->n_operands && text; i++) {
        const nt_form_operand *operand = &t->form->operands[i];
        const char *comma = i > 0 ? ", " : "";
        const char *shape = nt_form_shape_text(t->arena, operand, sizes);
        if (!shape)
            return NULL;
        if (operand->is_omitted)
            text = nt_arena_printf(t->arena, "%s%snone", text, comma);
        else
            text = nt_arena_printf(t->arena, "%s%s%s%s[%s]", text, comma,
                                   nt_trial_role(t, i) == NT_ROLE_WEIGHT ? "weight " : "",
                                   nt_dtype_name(operand->dtype), shape);
    }
    return text;
}

typedef struct quantization {
    float scale;
    int32_t zero_point;
} quantization;

/* That of a bias, which is int32, is the product of the other two. */
static quantization quantization_of(nt_dtype dtype)
{
    return (quantization){ dtype == NT_INT32 ? 0.02F * 0.02F : 0.02F, dtype == NT_UINT8 ? 9 : 0 };
}

static nt_status mark_quantized(nt_trial *t, size_t index, const char *shape)
{
    unsigned flags = t->form->source->flags;
    if (!(flags & NT_CASE_QUANTIZED) || !(flags & NT_CASE_CAFFE2))
        return NT_OK;
    quantization q = quantization_of(t->form->operands[index].dtype);
    nt_quantization mark = { sizeof mark, 1, &q.scale, &q.zero_point, 0 };
    if (!shape)
        return nt_tensor_set_quantization(t->weights[index].tensor, &mark);
    const char *hint = nt_arena_printf(t->arena, "%s:%s", nt_operand_names[index], shape);
    if (!hint)
        return NT_ERR_MEMORY;
    NT_TRY(nt_shape_hints_parse(t->hints, hint));
    return nt_shape_hints_quantize(t->hints, nt_operand_names[index], &mark);
}

static nt_status add_operand(nt_trial *t, size_t index)
{
    const nt_form_operand *operand = &t->form->operands[index];
    if (nt_trial_role(t, index) == NT_ROLE_WEIGHT) {
        nt_guarded *weight = &t->weights[index];
        NT_TRY(nt_guarded_operand(t->bench->ctx, t->arena, operand, t->layout->sizes, &t->random, weight));
        NT_TRY(mark_quantized(t, index, NULL));
        return nt_workspace_set(t->ws, nt_operand_names[index], weight->tensor);
    }
    const char *dims = nt_form_shape_text(t->arena, operand, t->layout->sizes);
    const char *shape =
        dims ? nt_arena_printf(t->arena, "%s%s%s", dims, *dims ? "," : "", nt_dtype_name(operand->dtype))
             : NULL;
    if (!shape)
        return NT_ERR_MEMORY;
    NT_TRY(mark_quantized(t, index, shape));
    return nt_net_add_input(t->net, nt_operand_names[index], shape);
}

static nt_status add_own_op(nt_trial *t, const char *const *inputs, const char *const *outputs)
{
    const nt_form *form = t->form;
    return nt_net_add_op(t->net, &(nt_net_op){ .struct_size = sizeof(nt_net_op),
                                               .type = form->source->op,
                                               .inputs = inputs,
                                               .n_inputs = form->n_operands,
                                               .outputs = outputs,
                                               .n_outputs = form->n_outputs,
                                               .attrs = form->attrs,
                                               .n_attrs = form->n_attrs });
}

static nt_status add_output(nt_trial *t, const char *name)
{
    t->output_names[t->n_outputs++] = name;
    return nt_net_add_output(t->net, name, NULL);
}

static nt_status add_op(nt_trial *t, size_t index, const char *first_input, bool gives_outputs)
{
    const nt_form *form = t->form;
    const char *inputs[NT_FORM_MAX_ITEMS] = { first_input };
    for (size_t i = 1; i < form->n_operands; i++)
        inputs[i] = form->operands[i].is_omitted ? "" : nt_operand_names[i];
    if (t->layout->wiring == NT_WIRING_SAME_OPERAND)
        inputs[1] = first_input;
    NT_TRY(add_own_op(t, inputs, result_names[index]));
    for (size_t i = 0; i < form->n_outputs && gives_outputs; i++)
        NT_TRY(add_output(t, result_names[index][i]));
    return NT_OK;
}

static nt_status add_scalar(nt_trial *t, const char *name, nt_dtype dtype, double number)
{
    nt_tensor *tensor = NULL;
    NT_TRY(nt_tensor_create(t->bench->ctx, dtype, 0, NULL, &tensor));
    nt_number_store(dtype, nt_tensor_data(tensor), 0, number);
    nt_status status = nt_workspace_set(t->ws, name, tensor);
    nt_tensor_release(tensor);
    return status;
}

static nt_status add_conversion(nt_trial *t, const char *type, const char *from, const char *to,
                                nt_dtype dtype, quantization q)
{
    const char *inputs[] = { from, nt_arena_printf(t->arena, "%s_scale", from),
                             nt_arena_printf(t->arena, "%s_zero", from) };
    if (!to || !inputs[1] || !inputs[2])
        return NT_ERR_MEMORY;
    NT_TRY(add_scalar(t, inputs[1], NT_FLOAT32, q.scale));
    NT_TRY(add_scalar(t, inputs[2], dtype, q.zero_point));
    return nt_net_add_op(t->net, &(nt_net_op){ .struct_size = sizeof(nt_net_op),
                                               .type = type,
                                               .inputs = inputs,
                                               .n_inputs = 3,
                                               .outputs = &to,
                                               .n_outputs = 1 });
}

static nt_status add_quantized_unit(nt_trial *t)
{
    const char *reals[NT_FORM_MAX_ITEMS] = { NULL };
    for (size_t i = 0; i < t->form->n_operands; i++) {
        nt_dtype dtype = t->form->operands[i].dtype;
        reals[i] = nt_arena_printf(t->arena, "%s_real", nt_operand_names[i]);
        NT_TRY(add_conversion(t, "DequantizeLinear", nt_operand_names[i], reals[i], dtype,
                              quantization_of(dtype)));
    }
    t->main_op = t->form->n_operands;
    NT_TRY(add_own_op(t, reals, result_names[0]));
    quantization q = { 0.1F, t->form->dtype == NT_UINT8 ? 100 : -5 };
    NT_TRY(add_conversion(t, "QuantizeLinear", result_names[0][0], result_names[1][0], t->form->dtype, q));
    return add_output(t, result_names[1][0]);
}

static nt_status add_ops(nt_trial *t, nt_format format)
{
    if (format == NT_FORMAT_ONNX && (t->form->source->flags & NT_CASE_QUANTIZED))
        return add_quantized_unit(t);
    nt_wiring wiring = t->layout->wiring;
    NT_TRY(add_op(t, 0, nt_operand_names[0], true));
    if (wiring == NT_WIRING_TWINS)
        return add_op(t, 1, nt_operand_names[0], true);
    if (wiring != NT_WIRING_CHAIN && wiring != NT_WIRING_CUT_CHAIN)
        return NT_OK;
    NT_TRY(add_op(t, 1, result_names[0][0], false));
    NT_TRY(add_op(t, 2, result_names[1][0], true));
    return wiring == NT_WIRING_CUT_CHAIN ? nt_blocklist_add_range(t->blocklist, 1, 1) : NT_OK;
}

bool nt_trial_varies(const nt_trial *t, size_t symbol)
{
    return t->form->uses_symbol[symbol] && t->layout->sizes.of[symbol] == NT_UNKNOWN;
}

/* The oldest of opsets 22 to 27 that has the op as the cases use it, as a backend may pass the op on. */
static int64_t opset_for(const char *op)
{
    static const struct {
        const char *op;
        int64_t opset;
    } newer[] = { { "Attention", 23 },      { "RMSNormalization", 23 }, { "RotaryEmbedding", 23 },
                  { "TensorScatter", 24 },  { "BitCast", 26 },          { "CumProd", 26 },
                  { "LinearAttention", 27 } };
    for (size_t i = 0; i < sizeof newer / sizeof newer[0]; i++) {
        if (strcmp(newer[i].op, op) == 0)
            return newer[i].opset;
    }
    return 22;
}

nt_status nt_trial_build(nt_trial *t, nt_format format)
{
    nt_context *ctx = t->bench->ctx;
    NT_TRY(nt_workspace_create(ctx, &t->ws));
    NT_TRY(nt_shape_hints_create(ctx, &t->hints));
    NT_TRY(nt_blocklist_create(ctx, &t->blocklist));
    NT_TRY(nt_net_create(ctx, format, "check", &t->net));
    if (format == NT_FORMAT_ONNX)
        NT_TRY(nt_net_set_opset(t->net, "", opset_for(t->form->source->op)));
    for (size_t i = 0; i < t->form->n_operands; i++) {
        if (nt_trial_role(t, i) != NT_ROLE_NONE)
            NT_TRY(add_operand(t, i));
    }
    for (size_t i = 0; i < NT_FORM_SYMBOLS; i++) {
        if (nt_trial_varies(t, i))
            NT_TRY(nt_shape_hints_bound(t->hints, nt_form_symbol_names[i], bounds.of[i]));
    }
    return add_ops(t, format);
}
