/* Seeded random numbers that are the same on every platform. */
#ifndef NT_TESTS_RANDOM_H
#define NT_TESTS_RANDOM_H

#include <stddef.h>
#include <stdint.h>

/* From 0 to `count` - 1. `state` starts as any seed. */
static inline size_t random_below(uint64_t *state, size_t count)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (size_t)(*state >> 33) % count;
}

#endif
