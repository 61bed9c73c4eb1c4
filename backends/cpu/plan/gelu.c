/* Exporters order and group GELU's arithmetic in many ways, so it is multiplied out and then compared. */
#include "backends/cpu/plan/match.h"
#include "backends/cpu/plan/patterns.h"

enum {
    X_POWERS = 4,
    S_POWERS = 2
};

/* A polynomial in x, and in s: the result of the Erf or Tanh. */
typedef struct polynomial {
    double terms[S_POWERS][X_POWERS];
} polynomial;

typedef struct expansion {
    const nt_cpu_compiler *compiler;
    const nt_value *x;
    const nt_value *s; /* NULL in the argument of the Erf or Tanh */
    nt_cpu_gelu *gelu;
    nt_status status;
} expansion;

static const polynomial erf_argument = { { { 0, 0.7071067812 } } };
static const polynomial tanh_argument = { { { 0, 0.7978845608, 0, 0.7978845608 * 0.044715 } } };
static const polynomial gated = { { { 0, 0.5 }, { 0, 0.5 } } };

/* It equals nothing, and neither does what is made from it. */
static const polynomial unknown = { { { NAN } } };

static polynomial constant(double value)
{
    return (polynomial){ { { value } } };
}

static polynomial sum_of(polynomial a, polynomial b)
{
    for (int s = 0; s < S_POWERS; s++) {
        for (int x = 0; x < X_POWERS; x++)
            a.terms[s][x] += b.terms[s][x];
    }
    return a;
}

static polynomial times_term(polynomial a, double factor, int s_power, int x_power)
{
    polynomial product = constant(0);
    for (int s = 0; s < S_POWERS; s++) {
        for (int x = 0; x < X_POWERS; x++) {
            double term = a.terms[s][x] * factor;
            if (s + s_power < S_POWERS && x + x_power < X_POWERS)
                product.terms[s + s_power][x + x_power] = term;
            else if (term != 0)
                return unknown;
        }
    }
    return product;
}

static polynomial product_of(polynomial a, polynomial b)
{
    polynomial product = constant(0);
    for (int s = 0; s < S_POWERS; s++) {
        for (int x = 0; x < X_POWERS; x++)
            product = sum_of(product, times_term(a, b.terms[s][x], s, x));
    }
    return product;
}

/* But for the rounding of a few constants to floats. */
static bool is_same(polynomial got, polynomial wanted)
{
    bool same = true;
    for (int s = 0; s < S_POWERS; s++) {
        for (int x = 0; x < X_POWERS; x++)
            same = same && fabs(got.terms[s][x] - wanted.terms[s][x]) <= 1e-6 * wanted.terms[s][x];
    }
    return same;
}

/* NaN unless `value` is a constant scalar that leaves the shape of x alone. */
static double scalar_of(expansion *e, const nt_value *value)
{
    double scalar = NAN;
    if (e->status == NT_OK && value->rank <= e->x->rank)
        e->status = nt_cpu_read_scalar(e->compiler, value, &scalar);
    return scalar;
}

static bool take(expansion *e, const nt_node *node)
{
    nt_cpu_gelu *gelu = e->gelu;
    if (gelu->n_nodes == NT_CPU_MOST_GELU_NODES || !e->compiler->is_pending[node->index])
        return false;
    gelu->nodes[gelu->n_nodes++] = node;
    for (size_t i = 0; i < node->n_inputs; i++)
        gelu->reads += node->inputs[i] == e->x;
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): each level takes one of a few nodes
static polynomial expand(expansion *e, const nt_value *value, bool is_result)
{
    if (value == e->x)
        return (polynomial){ { { 0, 1 } } };
    if (value == e->s)
        return (polynomial){ { { 0 }, { 1 } } };
    const nt_node *node = value->producer;
    if (!node)
        return constant(scalar_of(e, value));
    bool is_private = is_result || e->compiler->usage[value->index].reads == 1;
    if (!is_private || node->n_inputs != 2 || !take(e, node))
        return unknown;

    polynomial first = expand(e, node->inputs[0], false);
    if (nt_node_is(node, "Add"))
        return sum_of(first, expand(e, node->inputs[1], false));
    if (nt_node_is(node, "Mul"))
        return product_of(first, expand(e, node->inputs[1], false));
    if (nt_node_is(node, "Div"))
        return product_of(first, constant(1 / scalar_of(e, node->inputs[1])));
    double exponent = nt_node_is(node, "Pow") ? scalar_of(e, node->inputs[1]) : NAN;
    if (exponent != 2 && exponent != 3)
        return unknown;
    return product_of(product_of(first, first), exponent == 3 ? first : constant(1));
}

static nt_status match_between(const nt_cpu_compiler *compiler, const nt_value *x, const nt_node *curve,
                               const nt_node *last, nt_cpu_gelu *found)
{
    nt_cpu_gelu gelu = { .result = last->outputs[0], .is_tanh = nt_node_is(curve, "Tanh") };
    expansion e = { .compiler = compiler, .x = x, .gelu = &gelu };
    if (!take(&e, curve) ||
        !is_same(expand(&e, curve->inputs[0], false), gelu.is_tanh ? tanh_argument : erf_argument))
        return e.status;
    e.s = curve->outputs[0];
    if (is_same(expand(&e, gelu.result, true), gated))
        *found = gelu;
    return e.status;
}

/* Follows sole readers from `node`, through an Erf or Tanh, until they complete a GELU. */
static nt_status match_along(const nt_cpu_compiler *compiler, const nt_value *x, const nt_node *node,
                             nt_cpu_gelu *found)
{
    const nt_node *curve = NULL;
    for (int i = 0; i < NT_CPU_MOST_GELU_NODES && node && node->outputs[0] && !found->result; i++) {
        if (curve)
            NT_CPU_TRY(match_between(compiler, x, curve, node, found));
        else if (nt_node_is(node, "Erf") || nt_node_is(node, "Tanh"))
            curve = node;
        node = nt_cpu_only_reader(compiler, node->outputs[0]);
    }
    return NT_OK;
}

static nt_cpu_gelu whole_gelu(const nt_node *node)
{
    const nt_attr *approximate = nt_node_attr(node, "approximate");
    return (nt_cpu_gelu){ .result = node->outputs[0],
                          .is_tanh = approximate && strcmp(approximate->s, "tanh") == 0,
                          .reads = 1,
                          .nodes = { node },
                          .n_nodes = 1 };
}

nt_status nt_cpu_match_gelu(const nt_cpu_compiler *compiler, const nt_value *x, nt_cpu_gelu *found)
{
    *found = (nt_cpu_gelu){ 0 };
    size_t n_tried = x->dtype == NT_FLOAT32 ? nt_cpu_min(x->n_readers, NT_CPU_MOST_GELU_NODES) : 0;
    for (size_t i = 0; i < n_tried && !found->result; i++) {
        const nt_node *reader = x->readers[i];
        if (!compiler->is_pending[reader->index])
            continue;
        if (nt_node_is(reader, "Gelu"))
            *found = whole_gelu(reader);
        else
            NT_CPU_TRY(match_along(compiler, x, reader, found));
    }
    return NT_OK;
}
