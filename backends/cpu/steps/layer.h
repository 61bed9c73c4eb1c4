/* A layer is a step that multiplies its input by packed weights and applies an epilogue: a Gemm, a MatMul or
 * any kind of convolution, with what was fused into it. */
#ifndef NT_CPU_LAYER_H
#define NT_CPU_LAYER_H

#include "backends/cpu/plan/fusion.h"

enum {
    NT_CPU_LAYER_INPUT,
    NT_CPU_LAYER_RESIDUAL /* may be omitted */
};

typedef struct nt_cpu_layer {
    const float *weights; /* in the form that the step's op wants, with the tail's scale folded in */
    size_t groups;
    size_t depth;   /* the weights of each output channel */
    size_t columns; /* the output channels of each group */
    const float *bias;
    nt_cpu_clamp clamp;
    nt_cpu_activation activation;
} nt_cpu_layer;

/* `layer` needs only its weights and sizes. */
nt_status nt_cpu_add_layer(nt_cpu_compiler *compiler, const nt_cpu_op *op, const nt_node *node,
                           nt_cpu_layer layer, const nt_cpu_tail *tail);

/* For the whole output. */
nt_cpu_epilogue nt_cpu_layer_epilogue(const nt_cpu_job *job);

#endif
