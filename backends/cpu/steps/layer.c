#include "backends/cpu/steps/layer.h"

nt_status nt_cpu_add_layer(nt_cpu_compiler *compiler, const nt_cpu_op *op, const nt_node *node,
                           nt_cpu_layer layer, const nt_cpu_tail *tail)
{
    layer.bias = tail->shift;
    layer.clamp = tail->clamp;
    layer.activation = tail->activation;
    const nt_value *inputs[] = {
        [NT_CPU_LAYER_INPUT] = node->inputs[0], [NT_CPU_LAYER_RESIDUAL] = tail->residual
    };
    nt_cpu_step_draft draft = { .op = op,
                                .node = node,
                                .rule = nt_node_is(node, "Conv") ? NT_CPU_NEEDS_CHANNELS_LAST
                                                                 : NT_CPU_NEEDS_PLAIN,
                                .inputs = inputs,
                                .n_inputs = 2,
                                .result = tail->result,
                                .compiled = &layer,
                                .compiled_size = sizeof layer };
    return nt_cpu_add_step(compiler, &draft);
}

nt_cpu_epilogue nt_cpu_layer_epilogue(const nt_cpu_job *job)
{
    const nt_cpu_layer *layer = job->step->compiled;
    return (nt_cpu_epilogue){ layer->bias, nt_cpu_input(job, NT_CPU_LAYER_RESIDUAL), layer->clamp,
                              layer->activation };
}
