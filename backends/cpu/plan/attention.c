#include "backends/cpu/plan/attention.h"

#include "backends/cpu/plan/match.h"

enum {
    MOST_NODES = NT_CPU_MOST_MASKS + NT_CPU_MOST_SCALES + 7
};

typedef struct search {
    const nt_cpu_compiler *compiler;
    nt_cpu_attention found;
    const nt_node *nodes[MOST_NODES]; /* from the first product on */
    size_t n_nodes;
} search;

static void take(search *s, const nt_node *node)
{
    s->nodes[s->n_nodes++] = node;
}

static bool is_scalar_beside(const nt_value *scalar, const nt_value *other)
{
    return scalar->count == 1 && scalar->dtype == NT_FLOAT32 && scalar->rank <= other->rank;
}

/* If `node` multiplies or divides by a scalar, notes that and gives its other operand. Otherwise NULL. */
static const nt_value *take_scale(search *s, const nt_node *node)
{
    bool divides = nt_node_is(node, "Div");
    if ((!divides && !nt_node_is(node, "Mul")) || s->found.n_scales == NT_CPU_MOST_SCALES)
        return NULL;
    for (size_t side = 0; side < (divides ? 1U : 2U); side++) {
        if (is_scalar_beside(node->inputs[1 - side], node->inputs[side])) {
            s->found.scales[s->found.n_scales++] = (nt_cpu_scale){ node->inputs[1 - side], divides };
            return node->inputs[side];
        }
    }
    return NULL;
}

/* True if `node` masks its input `side`, which is then described in `mask`. */
static bool match_mask(const nt_node *node, size_t side, nt_cpu_attention_operand *mask)
{
    if (nt_node_is(node, "Add") && side < 2) {
        *mask = (nt_cpu_attention_operand){ nt_cpu_trail_of(node->inputs[1 - side]), NT_CPU_MASK_ADDS, NULL };
        return true;
    }
    if (!nt_node_is(node, "Where") || side == 0 ||
        !is_scalar_beside(node->inputs[3 - side], node->inputs[side]))
        return false;
    *mask = (nt_cpu_attention_operand){ nt_cpu_trail_of(node->inputs[0]),
                                        side == 1 ? NT_CPU_MASK_KEEPS : NT_CPU_MASK_HIDES,
                                        node->inputs[3 - side] };
    return true;
}

static bool is_matrix_product(const nt_node *node)
{
    return node && nt_node_is(node, "MatMul") && node->inputs[0]->rank >= 2 && node->inputs[1]->rank >= 2;
}

/* The pending node that makes `value`, if that has just one use. */
static const nt_node *private_producer(const search *s, const nt_value *value)
{
    const nt_node *node = value->producer;
    return node && s->compiler->is_pending[node->index] && nt_cpu_only_reader(s->compiler, value) ? node
                                                                                                  : NULL;
}

/* Matches the first product and the scales after it, if they make `scores`. */
static bool match_product(search *s, const nt_value *scores)
{
    const nt_node *node = private_producer(s, scores);
    while (node && !is_matrix_product(node)) {
        scores = take_scale(s, node);
        if (!scores)
            return false;
        take(s, node);
        node = private_producer(s, scores);
    }
    if (!node)
        return false;
    take(s, node);
    s->found.operands[NT_CPU_QUERIES].trail = nt_cpu_trail_of(node->inputs[0]);
    s->found.operands[NT_CPU_KEYS].trail = nt_cpu_trail_of(node->inputs[1]);
    return true;
}

/* The same with up to `masks` masks after them. Either operand of an Add may be the scores. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than `masks`
static bool match_scores(search *s, const nt_value *scores, size_t masks)
{
    size_t n_nodes = s->n_nodes;
    size_t n_scales = s->found.n_scales;
    if (match_product(s, scores))
        return true;
    s->n_nodes = n_nodes;
    s->found.n_scales = n_scales;

    const nt_node *node = masks > 0 ? private_producer(s, scores) : NULL;
    for (size_t side = 0; node && side < node->n_inputs; side++) {
        nt_cpu_attention_operand mask;
        if (match_mask(node, side, &mask) && match_scores(s, node->inputs[side], masks - 1)) {
            s->found.operands[NT_CPU_FIRST_MASK + masks - 1] = mask;
            take(s, node);
            return true;
        }
    }
    return false;
}

/* Takes Where(IsNaN(weights), 0, weights), and makes `*weights` its result. */
static nt_status take_guard(search *s, const nt_value **weights)
{
    const nt_cpu_usage *usage = &s->compiler->usage[(*weights)->index];
    const nt_node *test = usage->reader;
    if (usage->reads != 2 || !test || !nt_node_is(test, "IsNaN") || !s->compiler->is_pending[test->index])
        return NT_OK;
    const nt_node *choice = nt_cpu_follower(s->compiler, test, "Where");
    if (!choice || choice->inputs[2] != *weights || !is_scalar_beside(choice->inputs[1], *weights))
        return NT_OK;
    double replacement = NAN;
    NT_CPU_TRY(nt_cpu_read_scalar(s->compiler, choice->inputs[1], &replacement));
    if (replacement == 0) {
        take(s, test);
        take(s, choice);
        s->found.zeroes_nans = true;
        *weights = choice->outputs[0];
    }
    return NT_OK;
}

/* Takes a Where that blanks some results, and then the Transpose that puts the heads side by side. */
static void take_ending(search *s, const nt_node *last)
{
    nt_cpu_attention *a = &s->found;
    const nt_node *choice = nt_cpu_follower(s->compiler, last, "Where");
    if (choice &&
        match_mask(choice, choice->inputs[1] == last->outputs[0] ? 1 : 2, &a->operands[NT_CPU_RESULT_MASK])) {
        take(s, choice);
        last = choice;
    }
    a->heads = last->outputs[0];
    a->result = a->heads;
    const nt_node *merge = nt_cpu_follower(s->compiler, last, "Transpose");
    if (merge && nt_node_attr(merge, "perm")->ints[a->heads->rank - 1] == a->heads->rank - 1) {
        take(s, merge);
        a->result = merge->outputs[0];
    }
}

static void extend_trail(search *s, nt_cpu_trail *trail, bool takes_scales)
{
    while (trail->length > 0) {
        nt_cpu_trail_extend(s->compiler, trail);
        const nt_node *node = takes_scales ? nt_cpu_trail_next(s->compiler, trail) : NULL;
        const nt_value *unscaled = node ? take_scale(s, node) : NULL;
        if (!unscaled)
            return;
        trail->values[trail->length++] = unscaled;
    }
}

nt_status nt_cpu_fuse_attention(nt_cpu_compiler *compiler, const nt_node *softmax, nt_cpu_attention *found)
{
    found->result = NULL;
    const nt_value *weights = softmax->outputs[0];
    search s = { .compiler = compiler, .found.weights = weights };
    if (!nt_cpu_is_float_node(softmax) || nt_cpu_int_attr(softmax, "axis", 0) != weights->rank - 1 ||
        !match_scores(&s, softmax->inputs[0], NT_CPU_MOST_MASKS))
        return NT_OK;
    NT_CPU_TRY(take_guard(&s, &weights));
    const nt_node *mix = nt_cpu_only_reader(compiler, weights);
    if (!is_matrix_product(mix) || mix->inputs[0] != weights)
        return NT_OK;
    take(&s, mix);
    s.found.operands[NT_CPU_VALUES].trail = nt_cpu_trail_of(mix->inputs[1]);
    take_ending(&s, mix);

    nt_cpu_claim(compiler, s.nodes, s.n_nodes);
    for (size_t i = 0; i < NT_CPU_ATTENTION_OPERANDS; i++) {
        extend_trail(&s, &s.found.operands[i].trail, i == NT_CPU_QUERIES || i == NT_CPU_KEYS);
        nt_cpu_trail_bypass(compiler, &s.found.operands[i].trail);
    }
    for (size_t i = 0; i < s.found.n_scales; i++) /* a node that was bypassed may still read it too */
        compiler->usage[s.found.scales[i].scalar->index].reads++;
    *found = s.found;
    return NT_OK;
}
