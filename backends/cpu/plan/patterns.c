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

static nt_status match_kept_mean(const nt_cpu_compiler *compiler, const nt_node *mean, bool *matches)
{
    *matches = false;
    return nt_cpu_int_attr(mean, "keepdims", 1) != 0 ? nt_cpu_match_row_mean(compiler, mean, matches) : NT_OK;
}

/* The nodes of d / Sqrt(ReduceMean(d ^ 2) + epsilon). */
typedef struct root_mean_square {
    const nt_node *nodes[6];
    size_t n_nodes; /* 0 if there is no match */
    double epsilon;
} root_mean_square;

static nt_status match_any_square(const nt_cpu_compiler *compiler, const nt_node *node, bool *matches)
{
    *matches = nt_node_is(node, "Mul") && node->inputs[0] == node->inputs[1];
    return nt_node_is(node, "Pow") ? nt_cpu_match_square(compiler, node, matches) : NT_OK;
}

/* Adds the nodes that divide `d` by the result of `root`: a Div, or a product with the reciprocal. */
static nt_status match_division(const nt_cpu_compiler *compiler, const nt_value *d, const nt_node *root,
                                root_mean_square *rms, bool *matches)
{
    const nt_node *next = nt_cpu_only_reader(compiler, root->outputs[0]);
    bool is_div = next && nt_node_is(next, "Div") && next->inputs[1] == root->outputs[0];
    *matches = is_div && next->inputs[0] == d;
    rms->nodes[rms->n_nodes++] = next;
    if (*matches || !next)
        return NT_OK;
    double dividend = nt_node_is(next, "Reciprocal") ? 1 : NAN;
    if (is_div)
        NT_CPU_TRY(scalar_operand(compiler, next, root->outputs[0], &dividend));
    const nt_node *product = dividend == 1 ? nt_cpu_follower(compiler, next, "Mul") : NULL;
    *matches = product && nt_cpu_other_input(product, next->outputs[0]) == d;
    rms->nodes[rms->n_nodes++] = product;
    return NT_OK;
}

static nt_status match_root_mean_square(const nt_cpu_compiler *compiler, const nt_node *square,
                                        root_mean_square *found)
{
    const nt_node *mean = nt_cpu_follower(compiler, square, "ReduceMean");
    const nt_node *guard = nt_cpu_follower(compiler, mean, "Add");
    const nt_node *root = nt_cpu_follower(compiler, guard, "Sqrt");
    if (!root)
        return NT_OK;
    root_mean_square rms = { .nodes = { square, mean, guard, root }, .n_nodes = 4 };
    bool is_square = false;
    bool is_row_mean = false;
    bool divides = false;
    NT_CPU_TRY(match_any_square(compiler, square, &is_square));
    NT_CPU_TRY(match_kept_mean(compiler, mean, &is_row_mean));
    NT_CPU_TRY(scalar_operand(compiler, guard, mean->outputs[0], &rms.epsilon));
    if (is_square)
        NT_CPU_TRY(match_division(compiler, square->inputs[0], root, &rms, &divides));
    if (divides && is_row_mean && !isnan(rms.epsilon))
        *found = rms;
    return NT_OK;
}

/* The same for d = x - ReduceMean(x), which must have no other use. It claims the Sub. */
static nt_status match_centred(nt_cpu_compiler *compiler, const nt_node *mean, root_mean_square *found)
{
    const nt_node *centre = nt_cpu_follower(compiler, mean, "Sub");
    if (!centre || centre->inputs[0] != mean->inputs[0])
        return NT_OK;
    const nt_cpu_usage *usage = &compiler->usage[centre->outputs[0]->index];
    const nt_node *square = usage->reader;
    if (!square || !compiler->is_pending[square->index] || square->inputs[0] != centre->outputs[0] ||
        usage->reads != (nt_node_is(square, "Mul") ? 3 : 2))
        return NT_OK;
    bool is_row_mean = false;
    NT_CPU_TRY(match_kept_mean(compiler, mean, &is_row_mean));
    if (is_row_mean)
        NT_CPU_TRY(match_root_mean_square(compiler, square, found));
    if (found->n_nodes > 0)
        nt_cpu_claim(compiler, &centre, 1);
    return NT_OK;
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
    *found = (nt_cpu_layer_norm){ .centres = nt_node_is(first, "ReduceMean") };
    root_mean_square rms = { .n_nodes = 0 };
    NT_CPU_TRY(found->centres ? match_centred(compiler, first, &rms)
                              : match_root_mean_square(compiler, first, &rms));
    if (rms.n_nodes == 0)
        return NT_OK;

    nt_cpu_claim(compiler, rms.nodes, rms.n_nodes);
    const nt_node *last = rms.nodes[rms.n_nodes - 1];
    const nt_node *idle_cast = nt_cpu_follower(compiler, last, "Cast");
    if (idle_cast && nt_cpu_is_float_node(idle_cast)) {
        nt_cpu_claim(compiler, &idle_cast, 1);
        last = idle_cast;
    }
    found->epsilon = (float)rms.epsilon;
    found->scale = fuse_row_operand(compiler, &last, "Mul");
    found->shift = fuse_row_operand(compiler, &last, "Add");
    found->result = last->outputs[0];
    return NT_OK;
}
