#include "lower/expansions.h"

#include "base/error.h"
#include "lower/layers.h"

static nt_ir_value *emit_mean(nt_lower *l, nt_ir_value *x, nt_ir_value *axes)
{
    return nt_emit_binary(l, "ReduceMean", x, axes);
}

static void expand_layer_normalization(nt_lower *l)
{
    nt_ir_value *input = nt_lower_input(l, 0);
    nt_axis_list last = { 0 };
    for (int64_t axis = nt_lower_int(l, "axis", 0); axis < input->type.rank; axis++)
        last.items[last.count++] = axis;
    nt_ir_value *axes = nt_lower_int64s(l, last.items, last.count);

    nt_ir_value *x = nt_emit_cast(l, input, (nt_dtype)nt_lower_int(l, "stash_type", NT_FLOAT32));
    nt_ir_value *mean = emit_mean(l, x, axes);
    nt_ir_value *centered = nt_emit_binary(l, "Sub", x, mean);
    nt_ir_value *variance = emit_mean(l, nt_emit_binary(l, "Mul", centered, centered), axes);
    nt_ir_value *deviation =
        nt_emit_unary(l, "Sqrt", nt_emit_with_scalar(l, "Add", variance, nt_lower_float(l, "epsilon", 0)));
    nt_ir_value *y = nt_emit_cast(l, nt_emit_binary(l, "Div", centered, deviation), input->type.dtype);
    y = nt_emit_binary(l, "Mul", y, nt_lower_input(l, 1));
    nt_lower_output(l, 0, nt_lower_optional(l, 2) ? nt_emit_binary(l, "Add", y, nt_lower_input(l, 2)) : y);
    if (nt_lower_wants(l, 1))
        nt_lower_output(l, 1, mean);
    if (nt_lower_wants(l, 2))
        nt_lower_output(l, 2, nt_emit_unary(l, "Reciprocal", deviation));
}

static const nt_lowering expansions[] = {
    { "Attention", nt_expand_attention, NULL },
    { "GroupNormalization", nt_expand_group_normalization, NULL },
    { "InstanceNormalization", nt_expand_group_normalization, NULL },
    { "LayerNormalization", expand_layer_normalization, NULL },
    { "RMSNormalization", nt_expand_rms_normalization, NULL },
    { "RotaryEmbedding", nt_expand_rotary_embedding, NULL },
};

const nt_lowering *nt_expansion_of(const nt_ir_node *node)
{
    for (size_t i = 0; node->op && !node->is_folded && i < NT_COUNT_OF(expansions); i++) {
        if (strcmp(node->op->name, expansions[i].type) == 0)
            return &expansions[i];
    }
    return NULL;
}

static void replace_operands(nt_ir_value **operands, size_t count, const nt_lower *l, const nt_ir_node *whole)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; operands[i] && k < whole->n_outputs; k++) {
            if (operands[i] == l->outputs[k] && whole->outputs[k])
                operands[i] = whole->outputs[k];
        }
    }
}

nt_status nt_expand_node(nt_ir_graph *graph, const nt_ir_node *node, nt_list *nodes)
{
    size_t most = node->n_inputs > node->n_outputs ? node->n_inputs : node->n_outputs;
    const char **names = nt_arena_alloc(&graph->arena, most, sizeof *names);
    bool *is_read = nt_arena_alloc(&graph->arena, node->n_outputs, sizeof *is_read);
    if (!names || !is_read)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < most; i++)
        names[i] = "";
    for (size_t i = 0; i < node->n_outputs; i++)
        is_read[i] = node->outputs[i] != NULL;
    const nt_net_op op = { .type = node->op_name,
                           .inputs = names,
                           .n_inputs = node->n_inputs,
                           .outputs = names,
                           .n_outputs = node->n_outputs,
                           .attrs = node->attrs,
                           .n_attrs = node->n_attrs,
                           .detail = &(nt_op_detail){ 0 } };
    nt_lower l = { .graph = graph, .op = &op, .inputs = node->inputs, .is_read = is_read };
    size_t first = graph->nodes.count;
    nt_status status = nt_lower_with(&l, nt_expansion_of(node), NT_FORMAT_ONNX);
    for (size_t n = first; n < graph->nodes.count; n++)
        ((nt_ir_node *)graph->nodes.items[n])->source = node->source;
    NT_TRY(status);
    for (size_t n = first; n < graph->nodes.count; n++) {
        nt_ir_node *part = graph->nodes.items[n];
        replace_operands(part->inputs, part->n_inputs, &l, node);
        replace_operands(part->outputs, part->n_outputs, &l, node);
        NT_TRY(nt_list_push(&graph->arena, nodes, part));
    }
    return NT_OK;
}
