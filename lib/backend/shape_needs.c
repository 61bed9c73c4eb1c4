#include "backend/shape_needs.h"

#include "base/error.h"

bool nt_graph_has_fixed_sizes(const nt_graph *graph)
{
    for (size_t i = 0; i < graph->n_values; i++) {
        if (graph->values[i]->count == NT_UNKNOWN)
            return false;
    }
    return true;
}

bool nt_values_may_be_empty(const nt_list *values)
{
    for (size_t i = 0; i < values->count; i++) {
        const nt_ir_value *value = values->items[i];
        for (int axis = 0; axis < value->type.rank; axis++) {
            if (nt_dim_least(value->type.dims[axis]) <= 0)
                return true;
        }
    }
    return false;
}

static nt_status check_never_empty(const nt_graph *graph)
{
    for (size_t i = 0; i < graph->n_values; i++) {
        const nt_value *value = graph->values[i];
        for (int axis = 0; axis < value->rank; axis++) {
            if (value->bounds[axis] == 0)
                return nt_fail(NT_ERR_UNSUPPORTED, "it takes no empty tensors, and '%s' is always empty",
                               value->name);
        }
    }
    return NT_OK;
}

static bool is_size_of_input(const nt_ir_node *node, nt_dim dim)
{
    for (size_t i = 0; i < node->n_inputs; i++) {
        for (int axis = 0; node->inputs[i] && axis < node->inputs[i]->type.rank; axis++) {
            if (nt_dim_equal(node->inputs[i]->type.dims[axis], dim))
                return true;
        }
    }
    return false;
}

static bool is_sized_before_it_runs(const nt_ir_node *foreign, const nt_type *type)
{
    for (int axis = 0; axis < type->rank; axis++) {
        if (!nt_dim_is_constant(type->dims[axis]) && !is_size_of_input(foreign, type->dims[axis]))
            return false;
    }
    return type->rank != NT_UNKNOWN;
}

/* A run's sizes reach neither a body nor every result of a foreign node. */
static nt_status check_foreign(const nt_node *described, const nt_ir_node *node)
{
    for (size_t i = 0; i < described->n_bodies; i++) {
        if (!nt_graph_has_fixed_sizes(described->bodies[i]->graph))
            return nt_fail(NT_ERR_UNSUPPORTED, "it needs every size before a run, and those of '%s' vary",
                           described->bodies[i]->attribute);
    }
    for (size_t i = 0; i < node->n_outputs; i++) {
        if (node->outputs[i] && !is_sized_before_it_runs(node, &node->outputs[i]->type))
            return nt_fail(NT_ERR_UNSUPPORTED,
                           "it needs every size before a run, and only a run tells that of '%s'",
                           described->outputs[i]->name);
    }
    return NT_OK;
}

nt_status nt_check_shape_needs(uint64_t backend_flags, const nt_graph *graph)
{
    if (!(backend_flags & (NT_BACKEND_FIXED_SHAPES | NT_BACKEND_NO_EMPTY_TENSORS)))
        return NT_OK;
    for (size_t i = 0; i < graph->n_nodes; i++) {
        const nt_ir_node *node = nt_subgraph_of(graph)->nodes.items[i];
        if (!node->op)
            NT_TRY(check_foreign(graph->nodes[i], node));
    }
    return backend_flags & NT_BACKEND_NO_EMPTY_TENSORS ? check_never_empty(graph) : NT_OK;
}
