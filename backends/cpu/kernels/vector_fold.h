/* Reducing the lanes of a vector to one float, by halves. */
#ifndef NT_CPU_VECTOR_FOLD_H
#define NT_CPU_VECTOR_FOLD_H

#include "backends/cpu/kernels/vector.h"

/* Each lane changes places with the one `distance` away. It compiles to one shuffle. */
INLINE vec vec_exchange(vec x, int distance)
{
#ifdef __clang__
    vec exchanged = x;
    UNROLL
    for (int i = 0; i < LANES; i++)
        exchanged[i] = x[i ^ distance];
    return exchanged;
#else
    vec_mask order = { 0 };
    UNROLL
    for (int i = 0; i < LANES; i++)
        order[i] = i ^ distance;
    return __builtin_shuffle(x, order);
#endif
}

enum {
    FOLDS = LANES == 16 ? 4 : LANES / 4 + 1
};

INLINE float vec_fold_sum(vec x)
{
    UNROLL
    for (int fold = 1; fold <= FOLDS; fold++)
        x += vec_exchange(x, LANES >> fold);
    return x[0];
}

/* It may miss a NaN. */
INLINE float vec_fold_max(vec x)
{
    UNROLL
    for (int fold = 1; fold <= FOLDS; fold++)
        x = vec_at_least(x, vec_exchange(x, LANES >> fold));
    return x[0];
}

#endif
