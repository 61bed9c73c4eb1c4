/* Gives each live node to a step: the first fast path that claims it, or else a chain or the reference
 * kernel. */
#include <stdlib.h>

#include "backends/cpu/plan/chains.h"
#include "backends/cpu/steps/steps.h"

/* Where an operator has several, the most specific comes first. */
static const struct {
    const char *op;
    nt_cpu_selector *select;
} fast_paths[] = {
    { "Add", nt_cpu_select_int8_add },
    { "ArgMax", nt_cpu_select_arg_extreme },
    { "ArgMin", nt_cpu_select_arg_extreme },
    { "AveragePool", nt_cpu_select_int8_pool },
    { "AveragePool", nt_cpu_select_pool },
    { "BatchNormalization", nt_cpu_select_affine },
    { "Clip", nt_cpu_select_level_clip },
    { "Concat", nt_cpu_select_int8_concat },
    { "Concat", nt_cpu_select_interaction },
    { "Concat", nt_cpu_select_concat },
    { "ConstantOfShape", nt_cpu_select_fill },
    { "Conv", nt_cpu_select_int8_unit },
    { "Conv", nt_cpu_select_conv },
    { "ConvInteger", nt_cpu_select_integer_product },
    { "CumSum", nt_cpu_select_running_total },
    { "DequantizeLinear", nt_cpu_select_requantize },
    { "DequantizeLinear", nt_cpu_select_dequantize },
    { "Div", nt_cpu_select_decomposed_gelu },
    { "DynamicQuantizeLinear", nt_cpu_select_dynamic_quantize },
    { "Expand", nt_cpu_select_expand },
    { "Gather", nt_cpu_select_gathered_bags },
    { "Gather", nt_cpu_select_gather },
    { "GatherElements", nt_cpu_select_gather },
    { "GatherND", nt_cpu_select_gather },
    { "Gemm", nt_cpu_select_int8_unit },
    { "Gemm", nt_cpu_select_dense },
    { "Gemm", nt_cpu_select_matmul },
    { "GlobalAveragePool", nt_cpu_select_int8_pool },
    { "GlobalAveragePool", nt_cpu_select_image_mean },
    { "LRN", nt_cpu_select_lrn },
    { "LayerNormalization", nt_cpu_select_layer_norm },
    { "LogSoftmax", nt_cpu_select_softmax },
    { "MatMul", nt_cpu_select_int8_unit },
    { "MatMul", nt_cpu_select_dense },
    { "MatMul", nt_cpu_select_matmul },
    { "MatMulInteger", nt_cpu_select_integer_product },
    { "MaxPool", nt_cpu_select_int8_pool },
    { "MaxPool", nt_cpu_select_pool },
    { "Mul", nt_cpu_select_decomposed_layer_norm },
    { "Mul", nt_cpu_select_affine },
    { "Mul", nt_cpu_select_decomposed_gelu },
    { "Pad", nt_cpu_select_pad },
    { "Pow", nt_cpu_select_decomposed_layer_norm },
    { "Pow", nt_cpu_select_decomposed_gelu },
    { "QLinearConv", nt_cpu_select_qlinear_product },
    { "QLinearMatMul", nt_cpu_select_qlinear_product },
    { "QuantizeLinear", nt_cpu_select_quantize },
    { "Range", nt_cpu_select_range },
    { "ReduceMax", nt_cpu_select_reduce },
    { "ReduceMean", nt_cpu_select_decomposed_layer_norm },
    { "ReduceMean", nt_cpu_select_image_mean },
    { "ReduceMean", nt_cpu_select_mean },
    { "ReduceMean", nt_cpu_select_reduce },
    { "ReduceMin", nt_cpu_select_reduce },
    { "ReduceSum", nt_cpu_select_reduce },
    { "Reshape", nt_cpu_select_channel_shuffle },
    { "Shape", nt_cpu_select_measure },
    { "Size", nt_cpu_select_measure },
    { "Slice", nt_cpu_select_slice },
    { "Softmax", nt_cpu_select_softmax },
    { "SparseLengthsSum", nt_cpu_select_sparse_lengths },
    { "SparseLengthsSumRowwise", nt_cpu_select_sparse_lengths },
    { "Split", nt_cpu_select_split },
    { "Sum", nt_cpu_select_int8_add },
    { "Tile", nt_cpu_select_tile },
    { "Transpose", nt_cpu_select_transpose },
    { "Trilu", nt_cpu_select_triangle },
};

static nt_cpu_operand *make_operands(nt_cpu_compiler *compiler, const nt_value *const *values, size_t count)
{
    nt_cpu_operand *operands = nt_cpu_arena_array(&compiler->program->arena, count, sizeof *operands);
    for (size_t i = 0; operands && i < count; i++)
        operands[i].value = values[i];
    return operands;
}

void nt_cpu_claim(nt_cpu_compiler *compiler, const nt_node *const *nodes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (compiler->is_pending[nodes[i]->index])
            compiler->claimed[compiler->n_claimed++] = nodes[i]->index;
        compiler->is_pending[nodes[i]->index] = false;
    }
}

static nt_status place_step(nt_cpu_compiler *compiler, const nt_cpu_step *step, const nt_node *last)
{
    compiler->latest = &compiler->steps[last->index];
    *compiler->latest = *step;
    nt_cpu_claim(compiler, &step->node, 1);
    return step->inputs && step->outputs ? NT_OK : NT_ERR_MEMORY;
}

nt_status nt_cpu_add_step(nt_cpu_compiler *compiler, const nt_cpu_step_draft *draft)
{
    const nt_value *result = draft->result ? draft->result : draft->node->outputs[0];
    nt_cpu_operand output = { result, draft->result_layout };
    nt_cpu_step step = { .op = draft->op,
                         .node = draft->node,
                         .rule = draft->rule,
                         .inputs = make_operands(compiler, draft->inputs, draft->n_inputs),
                         .n_inputs = draft->n_inputs,
                         .outputs = nt_cpu_arena_copy(&compiler->program->arena, &output, sizeof output),
                         .n_outputs = 1 };
    if (draft->compiled) {
        step.compiled = nt_cpu_arena_copy(&compiler->program->arena, draft->compiled, draft->compiled_size);
        if (!step.compiled)
            return NT_ERR_MEMORY;
    }
    return place_step(compiler, &step, result->producer);
}

nt_status nt_cpu_add_whole_node(nt_cpu_compiler *compiler, const nt_cpu_op *op, const nt_node *node,
                                nt_cpu_layout_rule rule)
{
    nt_cpu_step step = { .op = op,
                         .node = node,
                         .rule = rule,
                         .inputs = make_operands(compiler, node->inputs, node->n_inputs),
                         .n_inputs = node->n_inputs,
                         .outputs = make_operands(compiler, node->outputs, node->n_outputs),
                         .n_outputs = node->n_outputs };
    return place_step(compiler, &step, node);
}

static nt_status select_step(nt_cpu_compiler *compiler, const nt_node *node)
{
    const bool *is_pending = &compiler->is_pending[node->index];
    if (nt_cpu_has_one_result(compiler, node) || nt_node_is(node, "Split") ||
        nt_node_is(node, "DynamicQuantizeLinear")) {
        for (size_t i = 0; *is_pending && i < sizeof fast_paths / sizeof *fast_paths; i++) {
            if (nt_node_is(node, fast_paths[i].op))
                NT_CPU_TRY(fast_paths[i].select(compiler, node));
        }
    }
    if (!*is_pending || nt_cpu_can_chain(node))
        return NT_OK;
    return nt_cpu_is_view(node) ? nt_cpu_select_view(compiler, node)
                                : nt_cpu_select_reference(compiler, node);
}

static int by_rising_index(const void *a, const void *b)
{
    size_t first = *(const size_t *)a;
    size_t second = *(const size_t *)b;
    return (first > second) - (first < second);
}

/* Tells the step that `select` adds, if it adds one, which nodes it has claimed. */
static nt_status try_selector(nt_cpu_compiler *compiler, nt_cpu_selector *select, const nt_node *node)
{
    size_t first = compiler->n_claimed;
    NT_CPU_TRY(select(compiler, node));
    if (compiler->n_claimed == first)
        return NT_OK;
    compiler->latest->nodes = &compiler->claimed[first];
    compiler->latest->n_nodes = compiler->n_claimed - first;
    qsort(&compiler->claimed[first], compiler->latest->n_nodes, sizeof(size_t), by_rising_index);
    return NT_OK;
}

nt_status nt_cpu_select_steps(nt_cpu_compiler *compiler)
{
    const nt_graph *graph = compiler->graph;
    for (size_t n = 0; n < graph->n_nodes; n++) {
        if (compiler->is_pending[n] && nt_node_is(graph->nodes[n], "Softmax"))
            NT_CPU_TRY(try_selector(compiler, nt_cpu_select_attention, graph->nodes[n]));
    }
    for (size_t n = 0; n < graph->n_nodes; n++) {
        if (compiler->is_pending[n])
            NT_CPU_TRY(try_selector(compiler, select_step, graph->nodes[n]));
    }
    for (size_t n = graph->n_nodes; n-- > 0;) {
        if (compiler->is_pending[n])
            NT_CPU_TRY(try_selector(compiler, nt_cpu_select_chain, graph->nodes[n]));
    }
    return NT_OK;
}
