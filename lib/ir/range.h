/* Interval arithmetic for the bounds of symbolic sizes. */
#ifndef NT_IR_RANGE_H
#define NT_IR_RANGE_H

#include <stdint.h>

/* A `least` of INT64_MIN and a `most` of INT64_MAX stand for no limit. A result that doesn't fit widens. */
typedef struct nt_range {
    int64_t least;
    int64_t most;
} nt_range;

nt_range nt_range_between(int64_t least, int64_t most);
nt_range nt_range_add(nt_range a, nt_range b);
nt_range nt_range_mul(nt_range a, nt_range b);
nt_range nt_range_min(nt_range a, nt_range b);
nt_range nt_range_max(nt_range a, nt_range b);

/* Rounding down, for any divisor in `b` but 0. */
nt_range nt_range_div(nt_range a, nt_range b);

/* `b` is not 0, and the quotient fits. */
static inline int64_t nt_divide_rounding_down(int64_t a, int64_t b)
{
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

#endif
