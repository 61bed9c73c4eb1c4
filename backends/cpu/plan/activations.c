#include "backends/cpu/plan/activations.h"

#include <float.h>

#include "backends/cpu/plan/match.h"
#include "backends/cpu/plan/patterns.h"

enum {
    MOST_NODES = 4
};

/* Nodes that each read the result of the one before, and have no other reader. */
typedef struct chain {
    const nt_node *nodes[MOST_NODES];
    size_t count;
    nt_cpu_activation activation;
} chain;

static const nt_value *result_of(const chain *c)
{
    return c->nodes[c->count - 1]->outputs[0];
}

static nt_cpu_activation activation_of(const nt_node *node)
{
    float alpha = nt_cpu_float_attr(node, "alpha", 1);
    if (nt_node_is(node, "LeakyRelu"))
        return (nt_cpu_activation){ NT_CPU_ACTIVATE_LEAKY_RELU, alpha, 0 };
    if (nt_node_is(node, "HardSigmoid"))
        return (nt_cpu_activation){ NT_CPU_ACTIVATE_HARD_SIGMOID, alpha, nt_cpu_float_attr(node, "beta", 0) };
    if (nt_node_is(node, "HardSwish"))
        return (nt_cpu_activation){ NT_CPU_ACTIVATE_HARD_SWISH, 1.0F / 6, 0.5F };
    if (nt_node_is(node, "Sigmoid"))
        return (nt_cpu_activation){ .kind = NT_CPU_ACTIVATE_SIGMOID };
    return (nt_cpu_activation){ .kind =
                                    nt_node_is(node, "Tanh") ? NT_CPU_ACTIVATE_TANH : NT_CPU_NO_ACTIVATION };
}

/* Takes the Mul of the chain's result by `x`, if one follows. */
static bool extend_by_product(const nt_cpu_compiler *compiler, chain *c, const nt_value *x)
{
    const nt_node *product = nt_cpu_follower(compiler, c->nodes[c->count - 1], "Mul");
    if (!product || nt_cpu_other_input(product, result_of(c)) != x)
        return false;
    c->nodes[c->count++] = product;
    return true;
}

/* The operand of `node` that is not `known`, if it is a constant scalar that keeps the shape; else NaN. */
static nt_status read_operand(const nt_cpu_compiler *compiler, const nt_node *node, const nt_value *known,
                              double *scalar)
{
    const nt_value *other = nt_cpu_other_input(node, known);
    *scalar = NAN;
    return other->rank <= known->rank ? nt_cpu_read_scalar(compiler, other, scalar) : NT_OK;
}

/* Takes a Mul or a Div by a constant, if one follows, and then sets `factor`. */
static nt_status extend_by_scaling(const nt_cpu_compiler *compiler, chain *c, double *factor)
{
    const nt_node *node = nt_cpu_only_reader(compiler, result_of(c));
    bool divides = node && nt_node_is(node, "Div") && node->inputs[0] == result_of(c);
    double scalar = NAN;
    if (divides || (node && nt_node_is(node, "Mul")))
        NT_CPU_TRY(read_operand(compiler, node, result_of(c), &scalar));
    if (!isnan(scalar)) {
        *factor = divides ? 1 / scalar : scalar;
        c->nodes[c->count++] = node;
    }
    return NT_OK;
}

/* x * Clip(x + 3, 0, 6) / 6, from the Add. The division may come ahead of the product. */
static nt_status match_clipped_swish(const nt_cpu_compiler *compiler, chain *c, const nt_value *x)
{
    const nt_node *clip = nt_cpu_follower(compiler, c->nodes[0], "Clip");
    if (!clip)
        return NT_OK;
    c->nodes[c->count++] = clip;
    nt_cpu_clamp limits = NT_CPU_NO_CLAMP;
    bool is_clamp = false;
    double shift = NAN;
    double factor = NAN;
    NT_CPU_TRY(nt_cpu_match_clamp(compiler, clip, &limits, &is_clamp));
    NT_CPU_TRY(read_operand(compiler, c->nodes[0], x, &shift));
    NT_CPU_TRY(extend_by_scaling(compiler, c, &factor));
    if (!extend_by_product(compiler, c, x))
        return NT_OK;
    if (isnan(factor))
        NT_CPU_TRY(extend_by_scaling(compiler, c, &factor));
    if (shift == 3 && limits.low == 0 && limits.high == 6 && fabs(6 * factor - 1) <= FLT_EPSILON)
        c->activation = (nt_cpu_activation){ NT_CPU_ACTIVATE_HARD_SWISH, 1.0F / 6, 0.5F };
    return NT_OK;
}

/* `x` times a gate that is a function of it. */
static nt_status match_gated(const nt_cpu_compiler *compiler, chain *c, const nt_value *x)
{
    if (nt_node_is(c->nodes[0], "Add"))
        return match_clipped_swish(compiler, c, x);
    nt_cpu_activation gate = activation_of(c->nodes[0]);
    bool is_hard = gate.kind == NT_CPU_ACTIVATE_HARD_SIGMOID;
    if ((is_hard || gate.kind == NT_CPU_ACTIVATE_SIGMOID) && extend_by_product(compiler, c, x)) {
        c->activation = gate;
        c->activation.kind = is_hard ? NT_CPU_ACTIVATE_HARD_SWISH : NT_CPU_ACTIVATE_SILU;
    }
    return NT_OK;
}

nt_status nt_cpu_fuse_activation(nt_cpu_compiler *compiler, nt_cpu_tail *tail)
{
    const nt_value *x = tail->result;
    const nt_cpu_usage *usage = &compiler->usage[x->index];
    if (!usage->reader || !compiler->is_pending[usage->reader->index])
        return NT_OK;

    nt_cpu_gelu gelu;
    NT_CPU_TRY(nt_cpu_match_gelu(compiler, x, &gelu));
    if (gelu.result && gelu.reads == usage->reads) {
        nt_cpu_claim(compiler, gelu.nodes, gelu.n_nodes);
        tail->activation.kind = gelu.is_tanh ? NT_CPU_ACTIVATE_TANH_GELU : NT_CPU_ACTIVATE_GELU;
        tail->result = gelu.result;
        return NT_OK;
    }

    chain c = { .nodes = { usage->reader }, .count = 1 };
    if (usage->reads == 1)
        c.activation = activation_of(usage->reader);
    else if (usage->reads == 2)
        NT_CPU_TRY(match_gated(compiler, &c, x));
    if (c.activation.kind != NT_CPU_NO_ACTIVATION) {
        nt_cpu_claim(compiler, c.nodes, c.count);
        tail->activation = c.activation;
        tail->result = result_of(&c);
    }
    return NT_OK;
}
