/* Finds embedding bags: the SparseLengths operators, and a Gather whose rows are then added up. */
#include "backends/cpu/plan/match.h"
#include "backends/cpu/steps/bags.h"
#include "backends/cpu/steps/steps.h"

enum {
    MOST_NODES = 5
};

typedef struct found_bags {
    nt_cpu_bag_form form;
    const nt_value *inputs[NT_CPU_BAG_INPUTS];
    const nt_node *nodes[MOST_NODES]; /* the last gives the result */
    size_t n_nodes;
} found_bags;

static nt_status add_bags(nt_cpu_compiler *compiler, const found_bags *found)
{
    nt_cpu_step_draft draft = { .op = &nt_cpu_op_bags,
                                .node = found->nodes[0],
                                .rule = NT_CPU_NEEDS_PLAIN,
                                .inputs = found->inputs,
                                .n_inputs = NT_CPU_BAG_INPUTS,
                                .result = found->nodes[found->n_nodes - 1]->outputs[0],
                                .compiled = &found->form,
                                .compiled_size = sizeof found->form };
    nt_cpu_claim(compiler, found->nodes, found->n_nodes);
    return nt_cpu_add_step(compiler, &draft);
}

static nt_cpu_row_format format_of(const nt_node *node)
{
    switch (nt_cpu_int_attr(node, "bits", 0)) {
    case 8:
        return NT_CPU_ROW_8_BIT;
    case 4:
        return NT_CPU_ROW_4_BIT;
    case 2:
        return NT_CPU_ROW_2_BIT;
    default:
        return node->inputs[NT_CPU_BAG_TABLE]->dtype == NT_FLOAT16 ? NT_CPU_ROW_FLOAT16 : NT_CPU_ROW_FLOAT32;
    }
}

/* The pending `op` that makes the value, if the value has one use. */
static const nt_node *leader(const nt_cpu_compiler *compiler, const nt_value *value, const char *op)
{
    const nt_node *producer = value->producer;
    bool matches = producer && compiler->is_pending[producer->index] && nt_node_is(producer, op) &&
                   nt_cpu_only_reader(compiler, value);
    return matches ? producer : NULL;
}

/* True if `column` has the first `axes` sizes of `whole`, and then a 1 for each of its other axes. */
static bool is_column_of(const nt_value *column, const nt_value *whole, int axes)
{
    bool fits = column->rank == whole->rank;
    for (int axis = 0; fits && axis < column->rank; axis++)
        fits = axis < axes ? nt_cpu_same_size(column, axis, whole, axis) : column->dims[axis] == 1;
    return fits;
}

/* A mean comes as sums / Unsqueeze(Max(Cast(lengths), 1)). */
static nt_status match_mean(const nt_cpu_compiler *compiler, found_bags *found)
{
    const nt_value *sums = found->nodes[0]->outputs[0];
    const nt_node *div = nt_cpu_follower(compiler, found->nodes[0], "Div");
    if (!div || div->inputs[0] != sums || !is_column_of(div->inputs[1], sums, 1))
        return NT_OK;
    const nt_node *unsqueeze = leader(compiler, div->inputs[1], "Unsqueeze");
    const nt_node *max = unsqueeze ? leader(compiler, unsqueeze->inputs[0], "Max") : NULL;
    const nt_node *cast = max && max->n_inputs == 2 ? leader(compiler, max->inputs[0], "Cast") : NULL;
    if (!cast || cast->inputs[0] != found->inputs[NT_CPU_BAG_LENGTHS])
        return NT_OK;
    double least = 0;
    NT_CPU_TRY(nt_cpu_read_scalar(compiler, max->inputs[1], &least));
    found->form.is_mean = least == 1;
    const nt_node *const fused[] = { cast, max, unsqueeze, div };
    for (size_t i = 0; found->form.is_mean && i < sizeof fused / sizeof *fused; i++)
        found->nodes[found->n_nodes++] = fused[i];
    return NT_OK;
}

/* It takes every such node, which nt_cpu_is_ragged relies on. */
nt_status nt_cpu_select_sparse_lengths(nt_cpu_compiler *compiler, const nt_node *node)
{
    found_bags found = { .form.format = format_of(node), .nodes = { node }, .n_nodes = 1 };
    for (size_t i = 0; i < NT_CPU_BAG_INPUTS; i++)
        found.inputs[i] = nt_node_input(node, i);
    NT_CPU_TRY(match_mean(compiler, &found));
    return add_bags(compiler, &found);
}

/* Takes the next node if it is an `op` that gives float32. */
static const nt_node *take_follower(const nt_cpu_compiler *compiler, found_bags *found, const char *op)
{
    const nt_node *follower = nt_cpu_follower(compiler, found->nodes[found->n_nodes - 1], op);
    if (!follower || follower->outputs[0]->dtype != NT_FLOAT32)
        return NULL;
    found->nodes[found->n_nodes++] = follower;
    return follower;
}

/* Gather, a Cast from float16, a Mul by a weight for each index, and a ReduceSum or ReduceMean along the last
 * axis of the indices. The middle two are optional. */
nt_status nt_cpu_select_gathered_bags(nt_cpu_compiler *compiler, const nt_node *node)
{
    const nt_value *table = node->inputs[0];
    const nt_value *indices = node->inputs[1];
    found_bags found = {
        .form.format = format_of(node), .inputs = { table, indices }, .nodes = { node }, .n_nodes = 1
    };
    if (nt_cpu_int_attr(node, "axis", 0) != 0 || indices->rank == 0)
        return NT_OK;
    if (table->dtype != NT_FLOAT32 &&
        !(table->dtype == NT_FLOAT16 && take_follower(compiler, &found, "Cast")))
        return NT_OK;
    const nt_value *rows = found.nodes[found.n_nodes - 1]->outputs[0];
    const nt_node *mul = take_follower(compiler, &found, "Mul");
    if (mul) {
        found.inputs[NT_CPU_BAG_WEIGHTS] = nt_cpu_other_input(mul, rows);
        if (!is_column_of(found.inputs[NT_CPU_BAG_WEIGHTS], rows, indices->rank))
            return NT_OK;
    }
    const nt_node *reduce = take_follower(compiler, &found, "ReduceSum");
    found.form.is_mean = !reduce;
    if (!reduce)
        reduce = take_follower(compiler, &found, "ReduceMean");
    if (!reduce || !nt_node_input(reduce, 1))
        return NT_OK;
    double axis = NAN;
    NT_CPU_TRY(nt_cpu_read_scalar(compiler, reduce->inputs[1], &axis));
    bool is_along_bags = axis == indices->rank - 1 || axis == indices->rank - 1 - rows->rank;
    return is_along_bags ? add_bags(compiler, &found) : NT_OK;
}
