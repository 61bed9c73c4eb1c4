/* The ways to compute a two-dimensional convolution. All are layers on channels-last data. */
#ifndef NT_CPU_CONV_H
#define NT_CPU_CONV_H

#include "backends/cpu/steps/layer.h"

/* The weights as the graph has them: [group][column][channel][tap]. */
typedef struct nt_cpu_filters {
    const float *data;
    const float *scale; /* for each output channel, or NULL */
    size_t groups;
    size_t columns;  /* output channels in each group */
    size_t channels; /* input channels in each group */
    size_t taps;
} nt_cpu_filters;

typedef struct nt_cpu_conv_method {
    /* Whether it can compute the node, and should. NULL if it always can. */
    bool (*suits)(const nt_node *node, const nt_cpu_filters *filters);

    /* The layer's weights, in the program's memory; NULL if out of memory. */
    const float *(*pack)(nt_cpu_compiler *compiler, const nt_cpu_filters *filters);
    nt_cpu_op op;
} nt_cpu_conv_method;

extern const nt_cpu_conv_method nt_cpu_conv_depthwise;
extern const nt_cpu_conv_method nt_cpu_conv_winograd;
extern const nt_cpu_conv_method nt_cpu_conv_winograd_2x2;
extern const nt_cpu_conv_method nt_cpu_conv_direct;

/* Packs one panel as [tap][channel][panel_width]. It starts at output channel `first` and has `count` of
 * them. */
void nt_cpu_pack_filter_panel(const nt_cpu_kernels *kernels, const nt_cpu_filters *filters, size_t first,
                              size_t count, float *panel);

#endif
