/* Finds the nodes that matter, and counts the reads of each value. */
#include "backends/cpu/plan/compiler.h"
#include "backends/cpu/plan/precompute.h"
#include "backends/cpu/steps/steps.h"

static bool has_used_output(const nt_cpu_compiler *compiler, const nt_node *node, size_t first)
{
    for (size_t i = first; i < node->n_outputs; i++) {
        if (node->outputs[i] && compiler->usage[node->outputs[i]->index].reads > 0)
            return true;
    }
    return false;
}

void nt_cpu_find_live_nodes(nt_cpu_compiler *compiler)
{
    const nt_graph *graph = compiler->graph;
    for (size_t i = 0; i < graph->n_outputs; i++)
        compiler->usage[graph->outputs[i]->index].reads++;

    for (size_t n = graph->n_nodes; n-- > 0;) {
        const nt_node *node = graph->nodes[n];
        compiler->is_pending[n] = has_used_output(compiler, node, 0);
        if (!compiler->is_pending[n] || nt_cpu_only_measures(node))
            continue;
        /* The sized graph has a view's shape already, so whatever computes it is not needed. */
        size_t n_read = nt_cpu_is_view(node) ? 1 : node->n_inputs;
        for (size_t i = 0; i < n_read; i++) {
            if (!node->inputs[i])
                continue;
            compiler->usage[node->inputs[i]->index].reads++;
            compiler->usage[node->inputs[i]->index].reader = node;
        }
    }
}

const nt_node *nt_cpu_only_reader(const nt_cpu_compiler *compiler, const nt_value *value)
{
    const nt_cpu_usage *usage = &compiler->usage[value->index];
    bool is_only = usage->reads == 1 && usage->reader && compiler->is_pending[usage->reader->index];
    return is_only ? usage->reader : NULL;
}

bool nt_cpu_has_one_result(const nt_cpu_compiler *compiler, const nt_node *node)
{
    return !has_used_output(compiler, node, 1);
}
