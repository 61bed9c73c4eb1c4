/* Fuses what follows a Conv, chooses how to compute it, and packs its weights for that. */
#include "backends/cpu/steps/conv.h"

#include "backends/cpu/plan/match.h"
#include "backends/cpu/plan/weights.h"
#include "backends/cpu/steps/steps.h"
#include "backends/cpu/steps/window.h"

void nt_cpu_pack_filter_panel(const nt_cpu_kernels *kernels, const nt_cpu_filters *filters, size_t first,
                              size_t count, float *panel)
{
    nt_cpu_matrix one_tap = { .depth = filters->channels,
                              .columns = count,
                              .depth_stride = filters->taps,
                              .column_stride = filters->channels * filters->taps,
                              .scale = filters->scale ? filters->scale + first : NULL };
    for (size_t tap = 0; tap < filters->taps; tap++) {
        one_tap.data = filters->data + first * one_tap.column_stride + tap;
        kernels->pack(&one_tap, panel + tap * filters->channels * kernels->panel_width, 0);
    }
}

static const nt_cpu_conv_method *choose_method(const nt_node *node, const nt_cpu_filters *filters)
{
    if (nt_cpu_conv_depthwise.suits(node, filters))
        return &nt_cpu_conv_depthwise;
    if (nt_cpu_conv_winograd.suits(node, filters))
        return &nt_cpu_conv_winograd;
    return nt_cpu_conv_winograd_2x2.suits(node, filters) ? &nt_cpu_conv_winograd_2x2 : &nt_cpu_conv_direct;
}

nt_status nt_cpu_select_conv(nt_cpu_compiler *compiler, const nt_node *node)
{
    const nt_value *weights = node->inputs[1];
    const nt_value *bias = nt_node_input(node, 2);
    if (!nt_cpu_has_simple_window(node) || !nt_cpu_is_any_weight(weights) ||
        (bias && !nt_cpu_is_any_weight(bias)))
        return NT_OK;
    nt_cpu_tail tail = nt_cpu_tail_of(node->outputs[0], 1, (size_t)weights->dims[0]);
    NT_CPU_TRY(nt_cpu_tail_start(compiler, &tail, 1, bias, 1));
    NT_CPU_TRY(nt_cpu_fuse_epilogue(compiler, &tail));

    nt_cpu_open_weight open;
    NT_CPU_TRY(nt_cpu_weight_open(compiler, weights, &open));
    size_t groups = (size_t)nt_cpu_int_attr(node, "group", 1);
    nt_cpu_filters filters = { .data = open.data,
                               .scale = tail.scale,
                               .groups = groups,
                               .columns = tail.channels / groups,
                               .channels = (size_t)weights->dims[1],
                               .taps = nt_cpu_extent(weights, 2, 4) };
    const nt_cpu_conv_method *method = choose_method(node, &filters);
    nt_cpu_layer layer = { .weights = method->pack(compiler, &filters),
                           .groups = groups,
                           .depth = filters.channels * filters.taps,
                           .columns = filters.columns };
    nt_cpu_weight_close(compiler, &open);
    nt_cpu_weight_absorbed(compiler, weights);
    return layer.weights ? nt_cpu_add_layer(compiler, &method->op, node, layer, &tail) : NT_ERR_MEMORY;
}
