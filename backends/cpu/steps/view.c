/* Nodes that only change a shape. */
#include "backends/cpu/steps/steps.h"

static bool keeps_shape(const nt_node *node)
{
    static const char *const idle_with_one_input[] = { "Clip", "Identity", "Max", "Mean", "Min", "Sum" };
    for (size_t i = 0; node->n_inputs == 1 && i < sizeof idle_with_one_input / sizeof(char *); i++) {
        if (nt_node_is(node, idle_with_one_input[i]))
            return true;
    }
    return nt_node_is(node, "Cast") && node->inputs[0]->dtype == node->outputs[0]->dtype;
}

bool nt_cpu_is_view(const nt_node *node)
{
    return keeps_shape(node) || nt_node_is(node, "Reshape") || nt_node_is(node, "Flatten") ||
           nt_node_is(node, "Squeeze") || nt_node_is(node, "Unsqueeze");
}

static nt_status prepare_view(const nt_cpu_sizing *sizing)
{
    sizing->plan->action = NT_CPU_VIEW;
    return NT_OK;
}

static const nt_cpu_op view = { .name = "view", .prepare = prepare_view };

nt_status nt_cpu_select_view(nt_cpu_compiler *compiler, const nt_node *node)
{
    nt_cpu_step_draft draft = { .op = &view,
                                .node = node,
                                .rule = keeps_shape(node) ? NT_CPU_FOLLOWS_INPUTS : NT_CPU_NEEDS_PLAIN,
                                .inputs = node->inputs,
                                .n_inputs = 1 };
    return nt_cpu_add_step(compiler, &draft);
}
