/* In the sized graph, the inputs whose data decides a shape are constants, and so is the result of Shape. So
 * whatever a shape rule reads can be folded. */
#include "backend/sizing.h"

#include <inttypes.h>

#include "base/error.h"
#include "ops/op.h"

static bool has_deciding_output(const nt_node *node, const bool *is_deciding)
{
    for (size_t i = 0; i < node->n_outputs; i++) {
        if (node->outputs[i] && is_deciding[node->outputs[i]->index])
            return true;
    }
    return false;
}

static bool reads_only_shape(const nt_ir_node *node)
{
    return node->op && node->op->flags & NT_OP_READS_ONLY_SHAPE;
}

const bool *nt_find_deciding_values(nt_arena *arena, const nt_subgraph *compiled)
{
    bool *is_deciding = nt_arena_alloc(arena, compiled->graph.n_values, sizeof *is_deciding);
    for (size_t n = compiled->graph.n_nodes; is_deciding && n-- > 0;) {
        const nt_node *node = compiled->graph.nodes[n];
        const nt_ir_node *core = compiled->nodes.items[n];
        bool all_decide = has_deciding_output(node, is_deciding) && !reads_only_shape(core);
        for (size_t i = 0; i < node->n_inputs; i++) {
            if (node->inputs[i] && (all_decide || nt_is_shape_operand(core, i)))
                is_deciding[node->inputs[i]->index] = true;
        }
    }
    return is_deciding;
}

/* Only a backend that failed to allocate a foreign node's output as it was typed can give it another rank. */
static nt_status bind_input(nt_ir_value *value, const nt_value *compiled, const nt_view *input,
                            bool is_deciding)
{
    if (input->dtype != compiled->dtype || input->rank != compiled->rank)
        return nt_fail(NT_ERR_BACKEND, "'%s' came as %s%s, but must be %s of rank %d", compiled->name,
                       nt_dtype_name(input->dtype), nt_shape_format(input->rank, input->dims).text,
                       nt_dtype_name(compiled->dtype), compiled->rank);
    return is_deciding ? nt_ir_value_copy_constant(value, input)
                       : nt_ir_value_set_shape(value, input->dtype, input->rank, input->dims);
}

static nt_ir_value **twins_of(nt_ir_graph *sized, const nt_value *const *values, size_t count)
{
    nt_ir_value **twins = nt_arena_alloc(&sized->arena, count, sizeof(nt_ir_value *));
    for (size_t i = 0; twins && i < count; i++)
        twins[i] = values[i] ? sized->values.items[values[i]->index] : NULL;
    return twins;
}

/* The size stays symbolic unless it is that of an input. */
static nt_dim size_from_inputs(const nt_ir_node *compiled, const nt_ir_node *node, nt_dim dim)
{
    for (size_t i = 0; i < compiled->n_inputs; i++) {
        const nt_ir_value *input = compiled->inputs[i];
        for (int axis = 0; input && axis < input->type.rank; axis++) {
            if (nt_dim_equal(input->type.dims[axis], dim) && axis < node->inputs[i]->type.rank)
                return node->inputs[i]->type.dims[axis];
        }
    }
    return dim;
}

static nt_status append_foreign(nt_ir_graph *sized, const nt_ir_node *compiled, nt_ir_node *node)
{
    for (size_t i = 0; i < node->n_outputs; i++) {
        if (!node->outputs[i])
            continue;
        const nt_type *type = &compiled->outputs[i]->type;
        nt_dim dims[NT_MAX_RANK];
        int rank = type->rank;
        for (int axis = 0; axis < type->rank; axis++) {
            dims[axis] = size_from_inputs(compiled, node, type->dims[axis]);
            rank = nt_dim_is_constant(dims[axis]) ? rank : NT_UNKNOWN;
        }
        NT_TRY(nt_ir_value_set_type(node->outputs[i], type->dtype, rank, dims));
    }
    return nt_list_push(&sized->arena, &sized->nodes, node);
}

/* A backend relies on the compiled sizes and bounds, so no run may break them. */
static nt_status check_promise(const nt_value *promised, const nt_ir_value *value)
{
    if (promised->rank == NT_UNKNOWN)
        return NT_OK;
    if (promised->producer->is_foreign && value->type.dtype != promised->dtype)
        return nt_fail(NT_ERR_SHAPE, "'%s' comes to type %s in this run, but must be %s", promised->name,
                       nt_dtype_name(value->type.dtype), nt_dtype_name(promised->dtype));
    int64_t dims[NT_MAX_RANK];
    if (value->type.rank != promised->rank || !nt_type_static_dims(&value->type, dims))
        return nt_fail(NT_ERR_SHAPE, "the shape of '%s' does not follow from this run's inputs",
                       promised->name);
    for (int axis = 0; axis < promised->rank; axis++) {
        int64_t bound = promised->bounds[axis];
        bool is_fixed = promised->dims[axis] != NT_UNKNOWN;
        if (is_fixed ? dims[axis] != bound : bound != NT_UNKNOWN && dims[axis] > bound)
            return nt_fail(NT_ERR_SHAPE, "'%s' comes to %s in this run, but axis %d must be %s%" PRId64,
                           promised->name, nt_shape_format(promised->rank, dims).text, axis,
                           is_fixed ? "" : "at most ", bound);
    }
    return NT_OK;
}

static nt_status size_node(nt_ir_graph *sized, const nt_ir_node *compiled, const nt_node *described)
{
    nt_ir_node *node = nt_arena_copy(&sized->arena, compiled, 1, sizeof *node);
    if (!node)
        return NT_ERR_MEMORY;
    node->inputs = twins_of(sized, described->inputs, described->n_inputs);
    node->outputs = twins_of(sized, described->outputs, described->n_outputs);
    if (!node->inputs || !node->outputs)
        return NT_ERR_MEMORY;
    NT_TRY(node->op ? nt_op_append(sized, node) : append_foreign(sized, compiled, node));
    for (size_t i = 0; i < node->n_outputs; i++) {
        if (!node->outputs[i])
            continue;
        if (node->op || node->outputs[i]->type.rank != NT_UNKNOWN)
            NT_TRY(check_promise(described->outputs[i], node->outputs[i]));
        if (reads_only_shape(node))
            node->outputs[i]->is_constant = true;
    }
    return NT_OK;
}

nt_status nt_size_graph(const nt_subgraph *compiled, const bool *is_deciding, const nt_view *const *inputs,
                        nt_ir_graph *sized)
{
    const nt_graph *graph = &compiled->graph;
    for (size_t i = 0; i < graph->n_values; i++) {
        nt_ir_value *origin = compiled->values.items[i];
        nt_ir_value *value = nt_ir_value_create(sized);
        if (!value)
            return NT_ERR_MEMORY;
        value->name = origin->name;
        if (origin->is_constant)
            nt_ir_value_stand_for(value, origin);
        else if (i < graph->n_inputs)
            NT_TRY(bind_input(value, graph->inputs[i], inputs[i], is_deciding[i]));
    }
    for (size_t i = 0; i < graph->n_nodes; i++) {
        nt_status status = size_node(sized, compiled->nodes.items[i], graph->nodes[i]);
        if (status != NT_OK)
            return nt_error_wrap(status, "%s", nt_net_op_label(graph->nodes[i]->source).text);
    }
    return NT_OK;
}
