#include "backend/subgraph.h"

#include "backend/bodies.h"
#include "backend/claims.h"
#include "backend/signed_int8.h"
#include "base/checked.h"
#include "base/error.h"
#include "ops/op.h"

enum {
    FEW_VALUES = 16 /* so many are searched in their list, as an offer's are; the rest are mapped */
};

typedef struct builder {
    nt_arena *arena;
    nt_subgraph *result;
    nt_dim_pool *dims;
    nt_name_map *indices; /* of listed_value, by address. NULL where a value's id is its index */
    const nt_ir_value *first_listed[FEW_VALUES];
    size_t n_listed;
    nt_value *values;
    nt_node *nodes;
} builder;

typedef struct listed_value {
    const nt_ir_value *value;
    size_t index;
} listed_value;

/* The count of listed values, if it is not among them. */
static size_t find_listed(const builder *b, const nt_ir_value *value)
{
    size_t count = b->n_listed;
    for (size_t i = 0; i < count && i < FEW_VALUES; i++) {
        if (b->first_listed[i] == value)
            return i;
    }
    const listed_value *listed =
        nt_name_map_get_bytes(b->indices, (const void *)&value, sizeof(nt_ir_value *));
    return listed ? listed->index : count;
}

static nt_status list_value(builder *b, const nt_ir_value *value)
{
    if (!value || find_listed(b, value) < b->n_listed)
        return NT_OK;
    NT_TRY(nt_list_push(b->arena, &b->result->values, value));
    size_t index = b->n_listed++;
    if (index < FEW_VALUES) {
        b->first_listed[index] = value;
        return NT_OK;
    }
    listed_value *listed =
        nt_arena_copy(b->indices->arena, &(listed_value){ value, index }, 1, sizeof *listed);
    if (!listed)
        return NT_ERR_MEMORY;
    return nt_name_map_put_bytes(b->indices, (const void *)&listed->value, sizeof(nt_ir_value *), listed);
}

static nt_status list_node(builder *b, const nt_ir_node *node)
{
    for (size_t i = 0; i < node->n_inputs; i++)
        NT_TRY(list_value(b, node->inputs[i]));
    for (size_t i = 0; i < node->n_outputs; i++)
        NT_TRY(list_value(b, node->outputs[i]));
    return nt_list_push(b->arena, &b->result->nodes, node);
}

static nt_status list_region(builder *b, const nt_region *region)
{
    const nt_lowered *lowered = region->lowered;
    for (size_t i = 0; i < region->inputs.count; i++)
        NT_TRY(list_value(b, nt_edge_value(lowered, region->inputs.items[i])));
    for (size_t i = 0; i < region->constants.count; i++)
        NT_TRY(list_value(b, nt_edge_value(lowered, region->constants.items[i])));
    for (size_t i = 0; i < region->vertices.count; i++) {
        const nt_vertex *vertex = region->vertices.items[i];
        nt_list nodes = nt_nodes_of_op(lowered, &lowered->ops[vertex->index]);
        for (size_t n = 0; n < nodes.count; n++) {
            const nt_ir_node *node = nodes.items[n];
            if (!node->is_folded)
                NT_TRY(list_node(b, node));
        }
    }
    return NT_OK;
}

static nt_value *public_value(const builder *b, const nt_ir_value *value)
{
    if (!value)
        return NULL;
    return &b->values[b->indices ? find_listed(b, value) : value->id];
}

static int64_t count_of(const nt_port *type)
{
    int64_t count = type->rank == NT_UNKNOWN ? NT_UNKNOWN : 1;
    for (int axis = 0; axis < type->rank; axis++) {
        if (type->dims[axis] == NT_UNKNOWN || !nt_mul_i64(count, type->dims[axis], &count))
            return NT_UNKNOWN;
    }
    return count;
}

static nt_status describe_value(const builder *b, size_t index)
{
    const nt_ir_value *value = b->result->values.items[index];
    const nt_ir_value *compiled = b->result->compiled->values.items[index];
    nt_port type = { 0 };
    NT_TRY(nt_type_describe(b->arena, b->dims, &value->type, &type));
    b->values[index] = (nt_value){ .struct_size = sizeof(nt_value),
                                   .index = index,
                                   .name = compiled->name ? compiled->name : "",
                                   .dtype = type.dtype,
                                   .rank = type.rank,
                                   .dims = type.dims,
                                   .bounds = type.bounds,
                                   .dim_names = type.dim_names,
                                   .count = count_of(&type),
                                   .is_constant = compiled->is_constant,
                                   .input_index = NT_UNKNOWN,
                                   .output_index = NT_UNKNOWN,
                                   .quantization = compiled->type.quantization };
    return NT_OK;
}

static nt_status describe_node(const builder *b, nt_host *host, size_t index)
{
    const nt_ir_node *node = b->result->nodes.items[index];
    const nt_value **operands =
        nt_arena_alloc(b->arena, node->n_inputs + node->n_outputs, sizeof(nt_value *));
    if (!operands)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < node->n_inputs; i++) {
        nt_value *input = public_value(b, node->inputs[i]);
        if (input)
            input->n_readers++;
        operands[i] = input;
    }
    for (size_t i = 0; i < node->n_outputs; i++) {
        nt_value *output = public_value(b, node->outputs[i]);
        if (output)
            output->producer = &b->nodes[index];
        operands[node->n_inputs + i] = output;
    }
    b->nodes[index] = (nt_node){ .struct_size = sizeof(nt_node),
                                 .index = index,
                                 .op = node->op_name,
                                 .is_foreign = !node->op || node->op->flags & NT_OP_CUSTOM,
                                 .inputs = operands,
                                 .n_inputs = node->n_inputs,
                                 .outputs = operands + node->n_inputs,
                                 .n_outputs = node->n_outputs,
                                 .attrs = node->attrs,
                                 .n_attrs = node->n_attrs,
                                 .source = node->source };
    if (!node->control)
        return NT_OK;
    if (b->result->compiled == b->result)
        return nt_describe_bodies(b->arena, host, node->control, &b->nodes[index]);
    b->nodes[index].bodies = b->result->compiled->graph.nodes[index]->bodies;
    b->nodes[index].n_bodies = b->result->compiled->graph.nodes[index]->n_bodies;
    return NT_OK;
}

/* Each value's n_readers has been counted. */
static nt_status link_readers(const builder *b)
{
    for (size_t v = 0; v < b->result->values.count; v++) {
        nt_value *value = &b->values[v];
        value->readers = nt_arena_alloc(b->arena, value->n_readers, sizeof(nt_node *));
        if (!value->readers)
            return NT_ERR_MEMORY;
        value->n_readers = 0;
    }
    for (size_t n = 0; n < b->result->nodes.count; n++) {
        const nt_node *node = &b->nodes[n];
        for (size_t i = 0; i < node->n_inputs; i++) {
            nt_value *input = node->inputs[i] ? &b->values[node->inputs[i]->index] : NULL;
            if (input)
                ((const nt_node **)input->readers)[input->n_readers++] = node;
        }
    }
    return NT_OK;
}

/* Describes the listed values and nodes. The graph's inputs are its first values; its outputs are left NULL.
 */
static nt_status describe(builder *b, nt_host *host, size_t n_inputs, size_t n_outputs)
{
    size_t n_values = b->result->values.count;
    size_t n_nodes = b->result->nodes.count;
    b->values = nt_arena_alloc(b->arena, n_values, sizeof *b->values);
    b->nodes = nt_arena_alloc(b->arena, n_nodes, sizeof *b->nodes);
    const nt_value **values = nt_arena_alloc(b->arena, n_values + n_outputs, sizeof(nt_value *));
    const nt_node **nodes = nt_arena_alloc(b->arena, n_nodes, sizeof(nt_node *));
    if (!b->values || !b->nodes || !values || !nodes)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < n_values; i++) {
        NT_TRY(describe_value(b, i));
        if (i < n_inputs)
            b->values[i].input_index = (int64_t)i;
        values[i] = &b->values[i];
    }
    for (size_t i = 0; i < n_nodes; i++) {
        NT_TRY(describe_node(b, host, i));
        nodes[i] = &b->nodes[i];
    }
    b->result->graph = (nt_graph){ .struct_size = sizeof(nt_graph),
                                   .host = host,
                                   .nodes = nodes,
                                   .n_nodes = n_nodes,
                                   .values = values,
                                   .n_values = n_values,
                                   .inputs = values,
                                   .n_inputs = n_inputs,
                                   .outputs = values + n_values,
                                   .n_outputs = n_outputs };
    return link_readers(b);
}

static void set_output(const builder *b, size_t index, nt_value *value)
{
    value->output_index = (int64_t)index;
    ((const nt_value **)b->result->graph.outputs)[index] = value;
}

static void unpin_all(void *object)
{
    const nt_subgraph *subgraph = object;
    for (size_t i = 0; i < subgraph->values.count; i++) {
        for (size_t pins = subgraph->pins[i]; pins > 0; pins--)
            nt_ir_value_unpin(subgraph->values.items[i]);
    }
}

static nt_status build(builder *b, nt_host *host, uint64_t backend_flags, const nt_region *region)
{
    nt_subgraph *result = b->result;
    result->compiled = result;
    result->region = *region;
    NT_TRY(list_region(b, region));
    if (backend_flags & NT_BACKEND_SIGNED_INT8)
        NT_TRY(nt_signed_make_twins(b->arena, result));
    NT_TRY(describe(b, host, region->inputs.count, region->outputs.count));
    for (size_t i = 0; i < region->outputs.count; i++)
        set_output(b, i, public_value(b, nt_edge_value(region->lowered, region->outputs.items[i])));
    NT_TRY(nt_describe_groups(b->arena, &region->claims, &result->graph));
    result->pins = nt_arena_alloc(b->arena, result->values.count, sizeof *result->pins);
    return result->pins ? nt_arena_defer(b->arena, unpin_all, result) : NT_ERR_MEMORY;
}

nt_status nt_subgraph_build(nt_arena *arena, nt_host *host, uint64_t backend_flags, const nt_region *region,
                            const nt_subgraph **subgraph)
{
    nt_arena temporary;
    nt_arena_init(&temporary, &arena->allocator);
    builder b = { .arena = arena,
                  .result = nt_arena_alloc(arena, 1, sizeof *b.result),
                  .dims = region->lowered->graph->dims,
                  .indices = &(nt_name_map){ .arena = &temporary } };
    nt_status status = b.result ? build(&b, host, backend_flags, region) : NT_ERR_MEMORY;
    nt_arena_clear(&temporary);
    *subgraph = b.result;
    return status;
}

static nt_status describe_twin(builder *b, nt_host *host, const nt_subgraph *compiled)
{
    NT_TRY(describe(b, host, compiled->graph.n_inputs, compiled->graph.n_outputs));
    for (size_t i = 0; i < compiled->graph.n_outputs; i++)
        set_output(b, i, &b->values[compiled->graph.outputs[i]->index]);
    b->result->graph.groups = compiled->graph.groups;
    b->result->graph.n_groups = compiled->graph.n_groups;
    return NT_OK;
}

nt_status nt_subgraph_build_sized(nt_ir_graph *sized, nt_host *host, const nt_subgraph *compiled,
                                  const nt_subgraph **subgraph)
{
    const nt_subgraph twin = { .values = sized->values, .nodes = sized->nodes, .compiled = compiled };
    builder b = { .arena = &sized->arena,
                  .result = nt_arena_copy(&sized->arena, &twin, 1, sizeof twin),
                  .dims = sized->dims };
    if (!b.result)
        return NT_ERR_MEMORY;
    *subgraph = b.result;
    return describe_twin(&b, host, compiled);
}

nt_status nt_subgraph_build_fixed(nt_arena *arena, nt_ir_graph *sized, nt_host *host,
                                  const nt_subgraph *outline, const nt_subgraph **subgraph)
{
    nt_subgraph *fixed = nt_arena_copy(arena, outline, 1, sizeof *outline);
    if (!fixed)
        return NT_ERR_MEMORY;
    fixed->compiled = fixed;
    fixed->nodes = sized->nodes;
    fixed->values = (nt_list){ 0 };
    for (size_t i = 0; i < outline->values.count; i++) {
        nt_ir_value *value = outline->values.items[i];
        if (!value->is_constant) {
            const nt_quantization *quantization = value->type.quantization;
            value = sized->values.items[i];
            value->type.quantization = quantization;
            value->is_constant = false; /* sizing folds what follows from shapes; a backend computes it */
        }
        NT_TRY(nt_list_push(arena, &fixed->values, value));
    }
    NT_TRY(describe_twin(&(builder){ .arena = arena, .result = fixed, .dims = sized->dims }, host, outline));
    *subgraph = fixed;
    fixed->pins = nt_arena_alloc(arena, fixed->values.count, sizeof *fixed->pins);
    return fixed->pins ? nt_arena_defer(arena, unpin_all, fixed) : NT_ERR_MEMORY;
}

static bool is_constant_of(const nt_subgraph *subgraph, const nt_value *value)
{
    const nt_graph *compiled = &subgraph->compiled->graph;
    return value && value->is_constant && value->index < compiled->n_values &&
           (subgraph->graph.values[value->index] == value || compiled->values[value->index] == value);
}

nt_status nt_subgraph_check_constant(const nt_subgraph *subgraph, const nt_value *value)
{
    if (!is_constant_of(subgraph, value))
        return nt_fail(NT_ERR_ARGUMENT, "'%s' is not a constant of this graph", value ? value->name : "");
    return NT_OK;
}

/* Sizing has folded it, though the compiled graph has it as a result or an input. */
static bool follows_from_sizes(const nt_subgraph *subgraph, const nt_value *value)
{
    return subgraph->compiled != subgraph && value && !value->is_constant &&
           value->index < subgraph->graph.n_values && subgraph->graph.values[value->index] == value &&
           ((const nt_ir_value *)subgraph->values.items[value->index])->is_constant;
}

nt_status nt_subgraph_pin(const nt_subgraph *subgraph, const nt_value *value, const nt_view **view)
{
    /* This pin ends with the sized graph. */
    if (follows_from_sizes(subgraph, value))
        return nt_ir_value_pin(subgraph->values.items[value->index], view);
    NT_TRY(nt_subgraph_check_constant(subgraph, value));
    NT_TRY(nt_ir_value_pin(subgraph->compiled->values.items[value->index], view));
    subgraph->compiled->pins[value->index]++;
    return NT_OK;
}

void nt_subgraph_unpin(const nt_subgraph *subgraph, const nt_value *value)
{
    if (!is_constant_of(subgraph, value))
        return;
    /* A call too many must not take another program's pin. */
    atomic_size_t *pins = &subgraph->compiled->pins[value->index];
    size_t count = *pins;
    while (count > 0 && !atomic_compare_exchange_weak(pins, &count, count - 1))
        continue;
    if (count > 0)
        nt_ir_value_unpin(subgraph->compiled->values.items[value->index]);
}
