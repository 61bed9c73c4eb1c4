/* Estimates of what one run does, from sizes at their bounds. docs/report.md has the formulas. */
#ifndef NT_EVAL_WORK_H
#define NT_EVAL_WORK_H

#include "eval/lowered.h"

/* Every figure is finite, and so is any sum of them. */
typedef struct nt_work {
    double flops;      /* a multiply-add is 2 */
    double bytes_read; /* weights included; of a table, only the rows that are looked up */
    double bytes_written;
    double weight_bytes; /* the whole of each constant that it reads, even if other ops read it too */
    bool
        is_guess; /* a size has no bound and was taken as 1, a shape is unknown, or a loop was counted once */
} nt_work;

/* All zero for a folded op. An op with nested graphs includes them. */
nt_work nt_work_of_op(const nt_lowered *lowered, const nt_lowered_op *op);

/* The same, where a symbol with no bound counts as `unbounded_size`. */
nt_work nt_work_assuming(const nt_lowered *lowered, const nt_lowered_op *op, int64_t unbounded_size);

/* The arithmetic of one core node; 0 for one that only moves data. */
double nt_node_flops(const nt_ir_node *node);

void nt_work_add(nt_work *sum, nt_work part);

/* The size of a value, constant or not; 0 for NULL or an unknown type. A symbol with no bound counts as
 * `unbounded_size`. *is_guess is set if the result rests on either, and is otherwise left alone. */
double nt_value_bytes(const nt_ir_value *value, int64_t unbounded_size, bool *is_guess);

static inline double nt_edge_bytes(const nt_lowered *lowered, const nt_edge *edge, bool *is_guess)
{
    return nt_value_bytes(nt_edge_value(lowered, edge), 1, is_guess);
}

#endif
