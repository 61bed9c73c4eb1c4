/* Proving that the rows of a graph don't mix.
 *
 * A symbol of size n cuts each value that has it into n rows: equal stretches of one axis. The rows are apart
 * if row r of each result depends only on row r of the inputs and on values without rows, and neither on r
 * nor on n. Then rows may be added, dropped or joined with those of another run. */
#ifndef NT_BACKEND_ROWS_H
#define NT_BACKEND_ROWS_H

#include "backend/subgraph.h"

/* Sets *axes to NULL unless it proves the rows apart. Otherwise they are as the graph's values: the axis that
 * has the rows, or NT_UNKNOWN. On an input its size is the symbol, and elsewhere a multiple of that. An input
 * or output without rows doesn't depend on the symbol.
 *
 * It adds to `pool`, which is that of the graph's sizes, so no other thread may be using that. */
nt_status nt_follow_rows(nt_arena *arena, nt_dim_pool *pool, const nt_subgraph *graph, nt_dim symbol,
                         const int **axes);

#endif
