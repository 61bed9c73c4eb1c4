/* Proving that the rows of a graph don't mix.
 *
 * A symbol of size n cuts each value that has it into n rows: equal stretches of one axis. The rows are apart
 * if row r of each result depends only on row r of the inputs and on values without rows, and neither on r
 * nor on n. Then rows may be added, dropped or joined with those of another run. */
#ifndef NT_BACKEND_ROWS_H
#define NT_BACKEND_ROWS_H

#include "backend/subgraph.h"

typedef struct nt_row_proof {
    /* Set by the caller. A row may then own a stretch of a ragged input, so rows can be joined but not added.
     */
    bool allows_ragged;

    /* NULL unless the rows are proved apart. Otherwise as the graph's values: the axis that has the rows, or
     * NT_UNKNOWN. On an input its size is the symbol, and elsewhere a multiple of that. An input or output
     * without rows doesn't depend on the symbol. */
    const int *axes;
    const int64_t *lengths; /* as the inputs: for a ragged one, the input that divides it; else NT_UNKNOWN */
    const nt_value *obstacle; /* where the proof failed; may be NULL */
} nt_row_proof;

/* It adds to `pool`, which is that of the graph's sizes, so no other thread may be using that. */
nt_status nt_follow_rows(nt_arena *arena, nt_dim_pool *pool, const nt_subgraph *graph, nt_dim symbol,
                         nt_row_proof *result);

#endif
