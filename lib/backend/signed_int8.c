/* Subtracting 128 from levels and zero points alike leaves the real numbers as they were. */
#include "backend/signed_int8.h"

#include "backend/blocks.h"
#include "base/checked.h"
#include "base/error.h"
#include "eval/fold.h"
#include "ir/quantization.h"
#include "ops/op.h"

enum {
    SHIFT = 128
};

/* For a byte, adding and subtracting 128 are the same. */
static void shift_bytes(void *target, const void *source, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ((uint8_t *)target)[i] = ((const uint8_t *)source)[i] ^ SHIFT;
}

/* The pairs must be the caller's own. */
static void shift_zero_points(const nt_quantization *quantization, int32_t by)
{
    int32_t *zero_points = (int32_t *)quantization->zero_points;
    for (size_t i = 0; i < quantization->count; i++)
        zero_points[i] = (int32_t)((uint32_t)zero_points[i] + (uint32_t)by);
}

static nt_status run_shift(const nt_kernel_call *call)
{
    shift_bytes(call->outputs[0]->data, call->inputs[0]->data, call->inputs[0]->count);
    return NT_OK;
}

/* It is only ever folded, so a weight is shifted when the backend reads it, and not for an offer. */
static const nt_op shift_op = { .name = "Shift", .reference = run_shift };

static bool needs_shift(const nt_ir_value *value)
{
    return value && value->type.dtype == NT_UINT8 && value->type.quantization;
}

static nt_status fold_from(nt_ir_graph *graph, nt_ir_value *twin, nt_ir_value *constant)
{
    nt_ir_value *operands[] = { nt_ir_value_create(graph), twin };
    nt_ir_value **kept = nt_arena_copy(&graph->arena, operands, 2, sizeof(nt_ir_value *));
    twin->producer = nt_arena_alloc(&graph->arena, 1, sizeof *twin->producer);
    if (!operands[0] || !kept || !twin->producer)
        return NT_ERR_MEMORY;
    nt_ir_value_stand_for(operands[0], constant);
    *twin->producer = (nt_ir_node){
        .op = &shift_op, .inputs = kept, .n_inputs = 1, .outputs = kept + 1, .n_outputs = 1, .is_folded = true
    };
    return NT_OK;
}

static nt_status make_twin(nt_ir_graph *graph, nt_ir_value *value, nt_ir_value **result)
{
    nt_ir_value *twin = nt_ir_value_create(graph);
    if (!twin)
        return NT_ERR_MEMORY;
    *result = twin;
    twin->name = value->name;
    twin->type = value->type;
    twin->type.dtype = NT_INT8;
    twin->is_constant = value->is_constant;
    twin->follows_shapes = value->follows_shapes;
    NT_TRY(nt_quantization_copy(&graph->arena, value->type.quantization, &twin->type.quantization));
    shift_zero_points(twin->type.quantization, -SHIFT);
    return value->is_constant ? fold_from(graph, twin, value) : NT_OK;
}

static void destroy_graph(void *graph)
{
    nt_ir_graph_destroy(graph);
}

nt_status nt_signed_make_twins(nt_arena *arena, nt_subgraph *subgraph)
{
    nt_list *values = &subgraph->values;
    size_t first = 0;
    while (first < values->count && !needs_shift(values->items[first]))
        first++;
    if (first == values->count)
        return NT_OK;

    bool *is_shifted = nt_arena_alloc(arena, values->count, sizeof *is_shifted);
    if (!is_shifted)
        return NT_ERR_MEMORY;
    nt_ir_graph *twins = NULL;
    NT_TRY(nt_ir_graph_create(&arena->allocator, nt_eval_fold, &twins));
    NT_TRY(nt_arena_defer(arena, destroy_graph, twins));
    for (size_t i = first; i < values->count; i++) {
        is_shifted[i] = needs_shift(values->items[i]);
        nt_ir_value *twin = values->items[i];
        if (is_shifted[i])
            NT_TRY(make_twin(twins, values->items[i], &twin));
        values->items[i] = twin;
    }
    subgraph->is_shifted = is_shifted;
    return NT_OK;
}

/* An operator whose meaning survives the shift, provided that these operands are all shifted or all not. */
typedef struct shift_rule {
    const char *op;
    uint32_t groups[3]; /* bits of inputs, and RESULT */
} shift_rule;

enum {
    RESULT = 1 << 9
};

static const shift_rule rules[] = {
    { "ConvInteger", { NT_OPERAND(0) | NT_OPERAND(2), NT_OPERAND(1) | NT_OPERAND(3) } },
    { "DequantizeLinear", { NT_OPERAND(0) | NT_OPERAND(2) } },
    { "MatMulInteger", { NT_OPERAND(0) | NT_OPERAND(2), NT_OPERAND(1) | NT_OPERAND(3) } },
    { "QLinearConv",
      { NT_OPERAND(0) | NT_OPERAND(2), NT_OPERAND(3) | NT_OPERAND(5), NT_OPERAND(7) | RESULT } },
    { "QLinearMatMul",
      { NT_OPERAND(0) | NT_OPERAND(2), NT_OPERAND(3) | NT_OPERAND(5), NT_OPERAND(7) | RESULT } },
    { "QuantizeLinear", { NT_OPERAND(2) | RESULT } },
};

/* These only pick levels, so every uint8 operand goes together. */
static const char *const picking_ops[] = { "Clip",    "Concat",  "Flatten", "Identity",
                                           "MaxPool", "Reshape", "Shape",   "Transpose" };

static bool is_shifted_value(const bool *is_shifted, const nt_value *value)
{
    return value && is_shifted[value->index];
}

static bool shifts_together(const bool *is_shifted, const nt_node *node, uint32_t group)
{
    uint32_t shifted = is_shifted_value(is_shifted, node->outputs[0]) ? RESULT : 0;
    for (size_t i = 0; i < node->n_inputs; i++)
        shifted |= is_shifted_value(is_shifted, node->inputs[i]) ? NT_OPERAND(i) : 0;
    return (shifted & group) == 0 || (shifted & group) == group;
}

static bool has_operand_of(const nt_node *node, nt_dtype dtype)
{
    for (size_t i = 0; i < node->n_inputs + node->n_outputs; i++) {
        const nt_value *value = i < node->n_inputs ? node->inputs[i] : node->outputs[i - node->n_inputs];
        if (value && value->dtype == dtype)
            return true;
    }
    return false;
}

static bool survives_shift(const bool *is_shifted, const nt_node *node)
{
    /* A foreign result of unknown type might be int8 that nothing shifts back. */
    if (node->is_foreign)
        return !has_operand_of(node, NT_UNDEFINED);
    for (size_t i = 0; i < NT_COUNT_OF(picking_ops); i++) {
        if (nt_node_is(node, picking_ops[i]))
            return !has_operand_of(node, NT_UINT8);
    }
    for (size_t i = 0; i < NT_COUNT_OF(rules); i++) {
        if (!nt_node_is(node, rules[i].op))
            continue;
        bool survives = true;
        for (size_t k = 0; k < NT_COUNT_OF(rules[i].groups); k++)
            survives &= shifts_together(is_shifted, node, rules[i].groups[k]);
        return survives;
    }
    return false;
}

nt_status nt_signed_check(const nt_subgraph *subgraph)
{
    const bool *is_shifted = subgraph->is_shifted;
    for (size_t i = 0; is_shifted && i < subgraph->graph.n_values; i++) {
        const nt_value *value = subgraph->graph.values[i];
        for (size_t k = 0; is_shifted[i] && k < value->n_readers; k++) {
            if (!survives_shift(is_shifted, value->readers[k]))
                return nt_fail(NT_ERR_UNSUPPORTED,
                               "it needs signed int8, and %s takes quantized '%s' as plain uint8",
                               value->readers[k]->op, value->name);
        }
    }
    return NT_OK;
}

static nt_view signed_view(const nt_view *input, const nt_value *value)
{
    nt_view view = *input;
    view.dtype = NT_INT8;
    view.quantization = value->quantization;
    return view;
}

nt_status nt_signed_retype(nt_arena *arena, const nt_subgraph *compiled, const nt_view *const **inputs)
{
    size_t count = compiled->graph.n_inputs;
    const nt_view **retyped = nt_arena_alloc(arena, count, sizeof(nt_view *));
    nt_view *views = nt_arena_alloc(arena, count, sizeof *views);
    if (!retyped || !views)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        views[i] = signed_view((*inputs)[i], compiled->graph.inputs[i]);
        retyped[i] = compiled->is_shifted[i] ? &views[i] : (*inputs)[i];
    }
    *inputs = retyped;
    return NT_OK;
}

nt_status nt_signed_plan_inputs(nt_arena *arena, const nt_subgraph *sized, nt_signed_plan *plan,
                                size_t *scratch_bytes)
{
    const nt_graph *graph = &sized->graph;
    plan->data_offsets = nt_arena_alloc(arena, graph->n_inputs, sizeof *plan->data_offsets);
    if (!plan->data_offsets)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < graph->n_inputs; i++) {
        if (sized->compiled->is_shifted[i])
            NT_TRY(nt_reserve_block(scratch_bytes, (size_t)graph->inputs[i]->count, &plan->data_offsets[i]));
    }
    size_t view_bytes = graph->n_inputs * (sizeof(nt_view) + sizeof(nt_view *));
    return nt_reserve_block(scratch_bytes, view_bytes, &plan->views_offset);
}

void nt_signed_shift_inputs(const nt_signed_plan *plan, nt_call *call)
{
    const nt_graph *graph = call->graph;
    const bool *is_shifted = nt_subgraph_of(graph)->compiled->is_shifted;
    if (graph->n_inputs == 0)
        return;
    nt_view *views = (nt_view *)((char *)call->scratch + plan->views_offset);
    const nt_view **inputs = (const nt_view **)(views + graph->n_inputs);
    for (size_t i = 0; i < graph->n_inputs; i++) {
        inputs[i] = call->inputs[i];
        if (!is_shifted[i])
            continue;
        views[i] = signed_view(call->inputs[i], graph->inputs[i]);
        views[i].data = (char *)call->scratch + plan->data_offsets[i];
        shift_bytes(views[i].data, call->inputs[i]->data, views[i].count);
        inputs[i] = &views[i];
    }
    call->inputs = inputs;
}

void nt_signed_restore_outputs(const nt_call *call)
{
    const nt_graph *graph = call->graph;
    const bool *is_shifted = nt_subgraph_of(graph)->compiled->is_shifted;
    for (size_t i = 0; i < graph->n_outputs; i++) {
        if (!is_shifted[graph->outputs[i]->index])
            continue;
        nt_view *view = &((nt_tensor *)call->outputs[i])->view;
        shift_bytes(view->data, view->data, view->count);
        view->dtype = NT_UINT8;
        if (view->quantization)
            shift_zero_points(view->quantization, SHIFT);
    }
}
