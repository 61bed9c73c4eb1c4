#include "backends/cpu/plan/patterns.h"

#include "backends/cpu/plan/match.h"

/* The operand of an arithmetic node that is not `before`, if it is a constant scalar that
 * leaves the shape alone. Otherwise NaN. */
static nt_status scalar_operand(const nt_cpu_compiler *compiler, const nt_node *node, const nt_value *before,
                                double *scalar)
{
    const nt_value *other = nt_cpu_other_input(node, before);
    *scalar = NAN;
    return other->rank <= before->rank ? nt_cpu_read_scalar(compiler, other, scalar) : NT_OK;
}

nt_status nt_cpu_fuse_gelu(nt_cpu_compiler *compiler, const nt_node *first, const nt_value **result)
{
    nt_cpu_gelu gelu;
    NT_CPU_TRY(nt_cpu_match_gelu(compiler, first->inputs[0], &gelu));
    *result = NULL;
    for (size_t i = 0; i < gelu.n_nodes && !gelu.is_tanh; i++) {
        if (gelu.nodes[i] == first)
            *result = gelu.result;
    }
    if (*result)
        nt_cpu_claim(compiler, gelu.nodes, gelu.n_nodes);
    return NT_OK;
}

static nt_status match_kept_mean(const nt_cpu_compiler *compiler, const nt_node *mean, bool *matches)
{
    *matches = false;
    return nt_cpu_int_attr(mean, "keepdims", 1) != 0 ? nt_cpu_match_row_mean(compiler, mean, matches) : NT_OK;
}

/* The Pow that comes first among exactly two readers of the deviation. */
static const nt_node *squaring_of(const nt_cpu_compiler *compiler, const nt_node *centre)
{
    const nt_value *deviation = centre->outputs[0];
    if (compiler->usage[deviation->index].reads != 2)
        return NULL;
    const nt_node *reader = compiler->usage[deviation->index].reader;
    bool matches = nt_node_is(reader, "Pow") && reader->inputs[0] == deviation;
    return matches && compiler->is_pending[reader->index] ? reader : NULL;
}

/* Takes the `op` that reads `*last`, if its other operand has one element for each of a row's. */
static const nt_value *fuse_row_operand(nt_cpu_compiler *compiler, const nt_node **last, const char *op)
{
    const nt_value *rows = (*last)->outputs[0];
    const nt_node *node = nt_cpu_follower(compiler, *last, op);
    const nt_value *operand = node ? nt_cpu_other_input(node, rows) : NULL;
    if (!operand || !nt_cpu_is_row_of(operand, rows, rows->rank - 1))
        return NULL;
    nt_cpu_claim(compiler, &node, 1);
    *last = node;
    return operand;
}

nt_status nt_cpu_fuse_layer_norm(nt_cpu_compiler *compiler, const nt_node *first, nt_cpu_layer_norm *found)
{
    *found = (nt_cpu_layer_norm){ 0 };
    const nt_node *centre = nt_cpu_follower(compiler, first, "Sub");
    if (!centre)
        return NT_OK;
    const nt_node *square = squaring_of(compiler, centre);
    const nt_node *variance = nt_cpu_follower(compiler, square, "ReduceMean");
    const nt_node *guard = nt_cpu_follower(compiler, variance, "Add");
    const nt_node *root = nt_cpu_follower(compiler, guard, "Sqrt");
    const nt_node *divide = nt_cpu_follower(compiler, root, "Div");
    if (!divide || centre->inputs[0] != first->inputs[0] || divide->inputs[0] != centre->outputs[0])
        return NT_OK;

    bool is_row_mean = false;
    bool is_square = false;
    bool is_row_variance = false;
    double epsilon = 0;
    NT_CPU_TRY(match_kept_mean(compiler, first, &is_row_mean));
    NT_CPU_TRY(nt_cpu_match_square(compiler, square, &is_square));
    NT_CPU_TRY(match_kept_mean(compiler, variance, &is_row_variance));
    NT_CPU_TRY(scalar_operand(compiler, guard, variance->outputs[0], &epsilon));
    if (!is_row_mean || !is_square || !is_row_variance || isnan(epsilon))
        return NT_OK;

    nt_cpu_claim(compiler, (const nt_node *[]){ centre, square, variance, guard, root, divide }, 6);
    const nt_node *last = divide;
    found->epsilon = (float)epsilon;
    found->scale = fuse_row_operand(compiler, &last, "Mul");
    found->shift = fuse_row_operand(compiler, &last, "Add");
    found->result = last->outputs[0];
    return NT_OK;
}
