/* For each operator, when it keeps rows apart; see rows.h. */
#ifndef NT_BACKEND_ROW_RULES_H
#define NT_BACKEND_ROW_RULES_H

#include "backend/subgraph.h"

/* A core node with one of its outputs, which has the rows on `axis`. */
typedef struct nt_row_step {
    const nt_node *node;
    const nt_ir_node *core;
    const int *axes; /* as the graph's values; set for the node's inputs */
    nt_dim_pool *pool;
    const nt_type *result;
    int axis;
} nt_row_step;

/* False for an operator that has no rule, and for an operand that can't be read. */
bool nt_step_keeps_rows_apart(const nt_row_step *step);

#endif
