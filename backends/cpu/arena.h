/* Memory that is freed all at once. */
#ifndef NT_CPU_ARENA_H
#define NT_CPU_ARENA_H

#include <nettransform/backend.h>

/* The unused end of a block. */
typedef struct nt_cpu_spare {
    char *start;
    size_t bytes;
} nt_cpu_spare;

typedef struct nt_cpu_arena {
    nt_host *host;
    void *blocks; /* the newest; each starts with a pointer to the one before */
    nt_cpu_spare small;
    nt_cpu_spare medium;
    size_t medium_total; /* of all requests that were too large for `small` and under a huge page */
} nt_cpu_arena;

/* Zeroed; NULL if out of memory, and only then. */
void *nt_cpu_arena_array(nt_cpu_arena *arena, size_t count, size_t size);
void *nt_cpu_arena_copy(nt_cpu_arena *arena, const void *data, size_t size);

/* Uninitialised, and aligned to a cache line. */
float *nt_cpu_arena_floats(nt_cpu_arena *arena, size_t count);

/* By value, since an arena may live in its own memory. */
void nt_cpu_arena_free(nt_cpu_arena arena);

/* Sizes that overflow become SIZE_MAX, which no allocation satisfies. */
static inline size_t nt_cpu_times(size_t a, size_t b)
{
    size_t product = 0;
    return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

static inline size_t nt_cpu_plus(size_t a, size_t b)
{
    return a > SIZE_MAX - b ? SIZE_MAX : a + b;
}

#endif
