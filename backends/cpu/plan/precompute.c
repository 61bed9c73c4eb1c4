#include "backends/cpu/plan/precompute.h"

/* The core computes these values on its plain kernels, and each plan keeps them. So larger ones, in elements,
 * are left to the runs. */
enum {
    LARGEST_RESULT = 64 * 1024,
    LARGEST_FACTOR = 4 * 1024
};

typedef struct pruning {
    const nt_graph *sized;
    nt_cpu_plan *plan;
    bool *follows_sizes; /* by value */
    bool *is_needed;     /* by slot */
} pruning;

bool nt_cpu_only_measures(const nt_node *node)
{
    return nt_node_is(node, "Shape") || nt_node_is(node, "Size");
}

static bool is_product(const nt_node *node)
{
    return strstr(node->op, "MatMul") || strstr(node->op, "Conv") || nt_node_is(node, "Gemm");
}

static bool node_follows_sizes(const pruning *p, const nt_node *node)
{
    bool reads_sizes = false;
    int64_t largest = 0;
    for (size_t i = 0; i < node->n_inputs; i++) {
        const nt_value *input = node->inputs[i];
        if (!input)
            continue;
        if (!input->is_constant && !p->follows_sizes[input->index])
            return nt_cpu_only_measures(node);
        reads_sizes = reads_sizes || !input->is_constant;
        largest = input->count > largest ? input->count : largest;
    }
    return reads_sizes && !(largest > LARGEST_FACTOR && is_product(node));
}

static void find_what_follows_sizes(pruning *p)
{
    for (size_t n = 0; n < p->sized->n_nodes; n++) {
        const nt_node *node = p->sized->nodes[n];
        if (!node_follows_sizes(p, node))
            continue;
        for (size_t i = 0; i < node->n_outputs; i++) {
            if (node->outputs[i])
                p->follows_sizes[node->outputs[i]->index] = node->outputs[i]->count <= LARGEST_RESULT;
        }
    }
}

/* What the core won't compute (a random value) or can't (an index is out of range) is left to its step. */
static nt_status try_precomputing(pruning *p, nt_cpu_operand result, bool *is_done)
{
    const nt_value *value = p->sized->values[result.value->index];
    *is_done = false;
    if (!p->follows_sizes[value->index] || result.layout != NT_CPU_PLAIN || value->output_index != NT_UNKNOWN)
        return NT_OK;
    nt_status status = nt_value_data(p->sized, value, &p->plan->precomputed[value->index]);
    *is_done = status == NT_OK;
    return status == NT_ERR_MEMORY ? status : NT_OK;
}

static nt_status prune_step(pruning *p, const nt_cpu_step *step, nt_cpu_step_plan *plan)
{
    bool is_done = true;
    for (size_t i = 0; is_done && i < step->n_outputs; i++) {
        if (step->outputs[i].value && p->is_needed[nt_cpu_slot(step->outputs[i])])
            NT_CPU_TRY(try_precomputing(p, step->outputs[i], &is_done));
    }
    if (is_done) {
        plan->action = NT_CPU_SKIP;
        return NT_OK;
    }
    for (size_t i = 0; i < step->n_outputs; i++) {
        if (step->outputs[i].value && step->outputs[i].layout == NT_CPU_PLAIN)
            p->plan->precomputed[step->outputs[i].value->index] = NULL;
    }
    for (size_t i = 0; i < step->n_inputs; i++) {
        if (step->inputs[i].value)
            p->is_needed[nt_cpu_slot(step->inputs[i])] = true;
    }
    return NT_OK;
}

static nt_status prune(pruning *p, const nt_cpu_program *program)
{
    if (!p->plan->precomputed || !p->follows_sizes || !p->is_needed)
        return NT_ERR_MEMORY;
    find_what_follows_sizes(p);
    for (size_t i = 0; i < p->sized->n_outputs; i++)
        p->is_needed[nt_cpu_slot((nt_cpu_operand){ p->sized->outputs[i], NT_CPU_PLAIN })] = true;
    for (size_t s = program->n_steps; s-- > 0;)
        NT_CPU_TRY(prune_step(p, &program->steps[s], &p->plan->steps[s]));
    return NT_OK;
}

nt_status nt_cpu_precompute(const nt_cpu_program *program, const nt_graph *sized, nt_cpu_plan *plan)
{
    nt_cpu_arena temporary = { .host = sized->host };
    plan->precomputed = nt_cpu_arena_array(&plan->arena, sized->n_values, sizeof *plan->precomputed);
    pruning p = { .sized = sized, .plan = plan };
    p.follows_sizes = nt_cpu_arena_array(&temporary, sized->n_values, sizeof(bool));
    p.is_needed = nt_cpu_arena_array(&temporary, sized->n_values * NT_CPU_LAYOUTS, sizeof(bool));
    nt_status status = prune(&p, program);
    nt_cpu_arena_free(temporary);
    return status;
}

nt_status nt_cpu_read_list(const nt_cpu_sizing *sizing, size_t input, nt_cpu_list *list)
{
    const nt_value *value = nt_node_input(sizing->graph->nodes[sizing->step->node->index], input);
    list->count = value ? nt_cpu_min((size_t)value->count, sizeof list->items / sizeof *list->items) : 0;
    if (list->count == 0)
        return NT_OK;
    const void *data = NULL;
    NT_CPU_TRY(nt_value_data(sizing->graph, value, &data));
    for (size_t i = 0; i < list->count; i++)
        list->items[i] = value->dtype == NT_INT64 ? ((const int64_t *)data)[i] : ((const int32_t *)data)[i];
    nt_value_data_done(sizing->graph, value);
    return NT_OK;
}

int nt_cpu_listed_axis(const nt_cpu_list *axes, size_t index, int rank)
{
    if (axes->count == 0)
        return (int)index;
    return (int)(axes->items[index] < 0 ? axes->items[index] + rank : axes->items[index]);
}
