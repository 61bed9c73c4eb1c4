/* Tensors of attention heads: [batch, heads, steps, size], or packed as [batch, steps, heads * size]. */
#ifndef NT_OPS_HEADS_H
#define NT_OPS_HEADS_H

#include "ops/kernel.h"
#include "ops/rule.h"

enum {
    NT_HEADS_BATCH,
    NT_HEADS_COUNT,
    NT_HEADS_STEPS,
    NT_HEADS_SIZE,
    NT_HEADS_RANK
};

/* The inputs of Attention. */
enum {
    NT_ATTENTION_QUERY,
    NT_ATTENTION_KEY,
    NT_ATTENTION_VALUE,
    NT_ATTENTION_MASK,
    NT_ATTENTION_PAST_KEY,
    NT_ATTENTION_PAST_VALUE,
    NT_ATTENTION_LENGTHS
};

/* The four sizes of an input in either form. A packed one needs the attribute `count_name`. */
nt_status nt_read_heads(nt_dim_pool *pool, const nt_ir_node *node, size_t index, const char *count_name,
                        nt_shape *heads);

/* Turns those four into the packed form's three. */
void nt_pack_heads(nt_dim_pool *pool, nt_shape *heads);

/* Fails unless queries, keys and values, which are the first three inputs, go together. */
nt_status nt_check_heads(const nt_ir_node *node, const nt_shape *q, const nt_shape *k, const nt_shape *v);

typedef struct nt_heads {
    const nt_view *view;
    size_t count;
    size_t steps;
    size_t size;
} nt_heads;

/* `count` is the attribute that a packed tensor needs. A NULL view has no steps. */
nt_heads nt_heads_of(const nt_view *view, const nt_attr *count);

/* Where one head's vector for one step begins. */
size_t nt_head_start(const nt_heads *heads, size_t batch, size_t head, size_t step);

/* Reads or writes that vector. */
void nt_head_load(const nt_heads *heads, size_t batch, size_t head, size_t step, double *numbers);
void nt_head_store(const nt_heads *heads, size_t batch, size_t head, size_t step, const double *numbers);

#endif
