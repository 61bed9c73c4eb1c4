/* Symbolic sizes: integer expressions over named symbols, kept in a normal form. */
#ifndef NT_IR_DIM_H
#define NT_IR_DIM_H

#include "base/arena.h"
#include "ir/range.h"

/* A constant if `expr` is NULL. Equal expressions of one pool are one pointer. */
typedef struct nt_dim {
    int64_t value; /* 0 if `expr` is set */
    const struct nt_expr *expr;
} nt_dim;

/* Owns expressions. So that shape rules read as arithmetic, no operation returns a status: one that fails (no
 * memory, overflow, division by zero) gives 0, and nt_dim_pool_take_status reports it. An expression that
 * would grow too large to be useful becomes a fresh symbol with the same bound. */
typedef struct nt_dim_pool nt_dim_pool;

/* Lives in `arena`. NULL if out of memory. */
nt_dim_pool *nt_dim_pool_create(nt_arena *arena);

/* The first failure since the last call, with its message set; or NT_OK. */
nt_status nt_dim_pool_take_status(nt_dim_pool *pool);

static inline nt_dim nt_dim_of(int64_t value)
{
    return (nt_dim){ .value = value };
}

static inline bool nt_dim_is_constant(nt_dim dim)
{
    return dim.expr == NULL;
}

static inline bool nt_dim_is(nt_dim dim, int64_t value)
{
    return !dim.expr && dim.value == value;
}

/* Equal whatever the symbols are. */
static inline bool nt_dim_equal(nt_dim a, nt_dim b)
{
    return a.expr == b.expr && a.value == b.value;
}

/* Different whatever the symbols are. Only constants conflict: the rest is checked when a run gives sizes. */
static inline bool nt_dim_conflict(nt_dim a, nt_dim b)
{
    return !a.expr && !b.expr && a.value != b.value;
}

/* A symbol stands for a size from 0 to `bound`, which may be NT_UNKNOWN. The first use of a name sets its
 * bound. */
nt_dim nt_dim_symbol(nt_dim_pool *pool, const char *name, int64_t bound);

/* A new symbol, called "?1", "?2" and so on. */
nt_dim nt_dim_fresh(nt_dim_pool *pool, int64_t bound);

nt_dim nt_dim_add(nt_dim_pool *pool, nt_dim a, nt_dim b);
nt_dim nt_dim_sub(nt_dim_pool *pool, nt_dim a, nt_dim b);
nt_dim nt_dim_mul(nt_dim_pool *pool, nt_dim a, nt_dim b);

/* Rounds down, and cancels where it can: (384*b*s) / (32*b*s) is 12, and (4*n + 6) / 2 is 2*n + 3. */
nt_dim nt_dim_div(nt_dim_pool *pool, nt_dim a, nt_dim b);

/* Both pick a side where the ranges decide it: max(n, 0) is n, and min(n, INT64_MAX) is n. */
nt_dim nt_dim_min(nt_dim_pool *pool, nt_dim a, nt_dim b);
nt_dim nt_dim_max(nt_dim_pool *pool, nt_dim a, nt_dim b);

/* 1 for no dims. */
nt_dim nt_dim_product(nt_dim_pool *pool, const nt_dim *dims, int count);

/* What it can be at the least and at the most; INT64_MIN and INT64_MAX stand for no limit. Constant time. */
int64_t nt_dim_least(nt_dim dim);
int64_t nt_dim_most(nt_dim dim);

/* What it could be if each symbol had the range that `narrow` gives for its name and its own range. */
nt_range nt_dim_range_if(nt_dim dim,
                         nt_range (*narrow)(const void *argument, const char *symbol, nt_range range),
                         const void *argument);

/* The name if `dim` is just a symbol; else NULL. */
const char *nt_dim_symbol_name(nt_dim dim);

/* "7", "batch", "4*n + 4", "min(s, 512)". It lives as long as the pool; an expression's text is made once. */
const char *nt_dim_text(nt_dim_pool *pool, nt_dim dim);

#endif
