#include "backends/cpu/plan/chains.h"

#include "backends/cpu/plan/match.h"
#include "backends/cpu/plan/patterns.h"
#include "backends/cpu/steps/steps.h"

enum {
    MOST_SEARCHED_INPUTS = 8 /* of a node; a wider one ends the chain, which keeps the search linear */
};

typedef struct members {
    const nt_node *nodes[NT_CPU_LONGEST_CHAIN];
    size_t count;
} members;

static bool are_all_readers(const nt_cpu_compiler *compiler, const members *m, const nt_value *value)
{
    size_t reads = 0;
    for (size_t n = 0; n < m->count; n++) {
        for (size_t i = 0; i < nt_cpu_min(m->nodes[n]->n_inputs, MOST_SEARCHED_INPUTS); i++)
            reads += m->nodes[n]->inputs[i] == value;
    }
    return reads == compiler->usage[value->index].reads;
}

/* A result that is broadcast would be computed many times over, so it is left to a step of its own. */
static bool can_join(const nt_cpu_compiler *compiler, const members *m, const nt_value *value)
{
    return m->count < NT_CPU_LONGEST_CHAIN && value && value->producer &&
           compiler->is_pending[value->producer->index] &&
           nt_cpu_same_shape(value, m->nodes[0]->outputs[0]) && are_all_readers(compiler, m, value);
}

/* Leaves them in the graph's order. */
static void claim_members(nt_cpu_compiler *compiler, members *m)
{
    nt_cpu_claim(compiler, m->nodes, 1);
    for (size_t n = 0; n < m->count; n++) {
        for (size_t i = 0; i < nt_cpu_min(m->nodes[n]->n_inputs, MOST_SEARCHED_INPUTS); i++) {
            const nt_value *input = m->nodes[n]->inputs[i];
            if (can_join(compiler, m, input)) {
                m->nodes[m->count++] = input->producer;
                nt_cpu_claim(compiler, &input->producer, 1);
            }
        }
    }
    for (size_t n = 1; n < m->count; n++) {
        const nt_node *node = m->nodes[n];
        size_t place = n;
        for (; place > 0 && m->nodes[place - 1]->index > node->index; place--)
            m->nodes[place] = m->nodes[place - 1];
        m->nodes[place] = node;
    }
}

nt_status nt_cpu_select_chain(nt_cpu_compiler *compiler, const nt_node *last)
{
    members m = { { last }, 1 };
    claim_members(compiler, &m);
    nt_cpu_coder coder;
    nt_status status = nt_cpu_coder_begin(&coder, compiler->graph->host, m.nodes, m.count);
    for (size_t n = 0; status == NT_OK && n < m.count; n++)
        status = nt_cpu_code_node(&coder, compiler, m.nodes[n]);
    if (status == NT_OK)
        status = nt_cpu_coder_finish(&coder, compiler, m.nodes[0], last->outputs[0]);
    nt_cpu_arena_free(coder.temporary);
    return status;
}

static nt_status add_gelu(nt_cpu_compiler *compiler, const nt_node *first, const nt_value *x,
                          const nt_cpu_gelu *gelu)
{
    nt_cpu_claim(compiler, gelu->nodes, gelu->n_nodes);
    nt_cpu_coder coder;
    nt_status status = nt_cpu_coder_begin(&coder, compiler->graph->host, &first, 1);
    if (status == NT_OK) {
        nt_cpu_code_unary(&coder, gelu->is_tanh ? NT_CPU_TANH_GELU : NT_CPU_GELU,
                          nt_cpu_code_value(&coder, x));
        status = nt_cpu_coder_finish(&coder, compiler, first, gelu->result);
    }
    nt_cpu_arena_free(coder.temporary);
    return status;
}

nt_status nt_cpu_select_decomposed_gelu(nt_cpu_compiler *compiler, const nt_node *node)
{
    const nt_value *x = node->inputs[node->inputs[0]->is_constant ? 1 : 0];
    nt_cpu_gelu gelu;
    NT_CPU_TRY(nt_cpu_match_gelu(compiler, x, &gelu));
    for (size_t i = 0; gelu.result && i < gelu.n_nodes; i++) {
        if (gelu.nodes[i] == node)
            return add_gelu(compiler, node, x, &gelu);
    }
    return NT_OK;
}
