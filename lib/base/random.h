/* Pseudo-random numbers, for sampling and not for secrets. A stream is just its state, which may start as any
 * number. */
#ifndef NT_BASE_RANDOM_H
#define NT_BASE_RANDOM_H

#include <math.h>
#include <stdint.h>

/* SplitMix64, scaled to [0, 1). */
static inline double nt_random_unit(uint64_t *state)
{
    *state += 0x9e3779b97f4a7c15U;
    uint64_t bits = *state;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return (double)((bits ^ (bits >> 31)) >> 11) * 0x1p-53;
}

/* Two independent standard normal numbers, by the Box-Muller transform. */
static inline void nt_random_normals(uint64_t *state, double pair[2])
{
    double radius = sqrt(-2 * log(1 - nt_random_unit(state)));
    double angle = 2 * M_PI * nt_random_unit(state);
    pair[0] = radius * cos(angle);
    pair[1] = radius * sin(angle);
}

#endif
