/* Fusing the nodes that follow a step into it. A node is taken only if it is the sole use of the result so
 * far, so nothing that another node or the caller needs is ever fused away. */
#ifndef NT_CPU_FUSION_H
#define NT_CPU_FUSION_H

#include "backends/cpu/plan/compiler.h"

/* result = activation(clamp(x * scale + shift + residual)), where x is what the step computes by itself. */
typedef struct nt_cpu_tail {
    const nt_value *result;
    int axis; /* of the channels */
    size_t channels;
    float *scale; /* one for each channel, in the program's memory; NULL for all ones */
    float *shift; /* likewise; NULL for all zeros */
    const nt_value *residual;
    nt_cpu_clamp clamp;
    nt_cpu_activation activation; /* only layers apply one */
} nt_cpu_tail;

static inline nt_cpu_tail nt_cpu_tail_of(const nt_value *result, int axis, size_t channels)
{
    return (nt_cpu_tail){ .result = result, .axis = axis, .channels = channels, .clamp = NT_CPU_NO_CLAMP };
}

/* True if `constant` has one element, or one for each channel, when it is broadcast against the result. */
bool nt_cpu_is_per_channel(const nt_cpu_tail *tail, const nt_value *constant);

/* Starts the tail with x * factor + bias * bias_factor. `bias` is NULL, or a constant with one element or one
 * for each channel. */
nt_status nt_cpu_tail_start(nt_cpu_compiler *compiler, nt_cpu_tail *tail, float factor, const nt_value *bias,
                            float bias_factor);

/* Takes `node`, which reads the result, if it is a BatchNormalization or arithmetic with a constant for each
 * channel. If so, the tail's result becomes the node's. */
nt_status nt_cpu_fuse_affine_node(nt_cpu_compiler *compiler, nt_cpu_tail *tail, const nt_node *node);

/* Takes as many such nodes as follow. */
nt_status nt_cpu_fuse_affine(nt_cpu_compiler *compiler, nt_cpu_tail *tail);

/* Takes a Relu or Clip, if one follows. */
nt_status nt_cpu_fuse_clamp(nt_cpu_compiler *compiler, nt_cpu_tail *tail);

/* Takes all that the epilogue of a product can do: affine nodes, a residual Add, a clamp and an activation.
 */
nt_status nt_cpu_fuse_epilogue(nt_cpu_compiler *compiler, nt_cpu_tail *tail);

#endif
