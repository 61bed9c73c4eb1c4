/* Recognising attention: two MatMuls with a Softmax between them, and what exporters put around those. */
#ifndef NT_CPU_PLAN_ATTENTION_H
#define NT_CPU_PLAN_ATTENTION_H

#include "backends/cpu/plan/trail.h"

/* The batches of matrices that it reads. Any mask may be omitted. */
enum {
    NT_CPU_QUERIES,
    NT_CPU_KEYS,
    NT_CPU_VALUES,
    NT_CPU_FIRST_MASK,
    NT_CPU_RESULT_MASK = NT_CPU_FIRST_MASK + NT_CPU_MOST_MASKS,
    NT_CPU_ATTENTION_OPERANDS
};

enum {
    NT_CPU_MOST_SCALES = 4
};

typedef struct nt_cpu_attention_operand {
    nt_cpu_trail trail;
    nt_cpu_mask_kind mask_kind;
    const nt_value *filler; /* a scalar, for a mask of bools */
} nt_cpu_attention_operand;

typedef struct nt_cpu_scale {
    const nt_value *scalar;
    bool divides;
} nt_cpu_scale;

typedef struct nt_cpu_attention {
    nt_cpu_attention_operand operands[NT_CPU_ATTENTION_OPERANDS];
    nt_cpu_scale scales[NT_CPU_MOST_SCALES]; /* of the queries, the keys or their product */
    size_t n_scales;
    bool zeroes_nans;
    const nt_value *weights; /* what the Softmax gives */
    const nt_value *heads;   /* [..., query, value_size] */
    const nt_value *result;  /* `heads`, or a Transpose of it that keeps its last axis; NULL if no match */
} nt_cpu_attention;

/* Claims the nodes around `softmax` if they make up attention. Since most come before it, it must be tried
 * ahead of other steps. */
nt_status nt_cpu_fuse_attention(nt_cpu_compiler *compiler, const nt_node *softmax, nt_cpu_attention *found);

#endif
