/* A Pad that puts zeros around an image becomes padding of the convolution or average that reads it. */
#include "backends/cpu/plan/match.h"
#include "backends/cpu/plan/merge.h"
#include "backends/cpu/steps/steps.h"
#include "backends/cpu/steps/window.h"

enum {
    PAD_DATA,
    PAD_SIZES,
    PAD_VALUE,
    PAD_AXES
};

enum {
    RANK = 4,
    WIDEST_BORDER = 16
};

static bool takes_zeros_as_padding(const nt_cpu_step *step)
{
    const nt_node *node = step->node;
    if (step->op == &nt_cpu_op_reference || step->n_inputs == 0 ||
        step->inputs[0].value != nt_node_input(node, 0))
        return false;
    if (nt_node_is(node, "Conv"))
        return !nt_cpu_attr_is_all(node, "kernel_shape", 1);
    return nt_node_is(node, "AveragePool") && nt_cpu_counts_padding(node);
}

static bool pads_every_axis_by_constants(const nt_node *pad)
{
    return nt_node_is(pad, "Pad") && pad->inputs[PAD_DATA]->rank == RANK &&
           pad->inputs[PAD_DATA]->dtype == NT_FLOAT32 && pad->inputs[PAD_SIZES]->is_constant &&
           !nt_node_input(pad, PAD_AXES) && strcmp(nt_node_attr(pad, "mode")->s, "constant") == 0;
}

static nt_status match_border(const nt_cpu_compiler *compiler, const nt_node *pad, nt_cpu_border *border,
                              bool *matches)
{
    double value = 0;
    if (nt_node_input(pad, PAD_VALUE))
        NT_CPU_TRY(nt_cpu_read_scalar(compiler, pad->inputs[PAD_VALUE], &value));
    const void *data = NULL;
    NT_CPU_TRY(nt_value_data(compiler->graph, pad->inputs[PAD_SIZES], &data));
    const int64_t *sizes = data;
    *matches = value == 0;
    for (int i = 0; i < 2 * RANK; i++)
        *matches = *matches && sizes[i] >= 0 && sizes[i] <= (i % RANK < 2 ? 0 : WIDEST_BORDER);
    for (int axis = 0; axis < 2; axis++) {
        border->before[axis] = (uint8_t)sizes[2 + axis];
        border->after[axis] = (uint8_t)sizes[RANK + 2 + axis];
    }
    nt_value_data_done(compiler->graph, pad->inputs[PAD_SIZES]);
    return NT_OK;
}

nt_status nt_cpu_merge_padding(nt_cpu_compiler *compiler, nt_cpu_step *step)
{
    nt_cpu_step *pad = takes_zeros_as_padding(step) ? nt_cpu_feeding_step(compiler, step) : NULL;
    if (!pad || pad->n_nodes != 1 || !pads_every_axis_by_constants(pad->node))
        return NT_OK;
    nt_cpu_border border;
    bool matches = false;
    NT_CPU_TRY(match_border(compiler, pad->node, &border, &matches));
    if (!matches)
        return NT_OK;
    step->border = border;
    step->inputs[0].value = pad->node->inputs[PAD_DATA];
    return nt_cpu_absorb_step(compiler, step, pad);
}
