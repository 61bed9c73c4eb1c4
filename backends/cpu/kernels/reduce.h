/* Reductions of floats. The extremes are NaNs if any element is. */
#ifndef NT_CPU_REDUCE_H
#define NT_CPU_REDUCE_H

#include <math.h>
#include <stddef.h>

typedef enum nt_cpu_reduction {
    NT_CPU_TOTAL,
    NT_CPU_LARGEST,
    NT_CPU_LEAST
} nt_cpu_reduction;

/* The result for no elements. */
static inline float nt_cpu_identity_of(nt_cpu_reduction op)
{
    if (op == NT_CPU_TOTAL)
        return 0;
    return op == NT_CPU_LARGEST ? -INFINITY : INFINITY;
}

typedef float nt_cpu_reduce_row_kernel(nt_cpu_reduction op, const float *in, size_t count);

/* Reduces each of `width` columns, over rows that are `pitch` apart. */
typedef void nt_cpu_reduce_columns_kernel(nt_cpu_reduction op, const float *in, size_t rows, size_t pitch,
                                          float *out, size_t width);

#endif
