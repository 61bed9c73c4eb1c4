#include "ir/range.h"

#include "base/checked.h"

static int64_t lesser(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t greater(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static bool is_infinite(int64_t limit)
{
    return limit == INT64_MIN || limit == INT64_MAX;
}

/* Only the outer side of a range may be infinite, so opposite infinities never meet in a sum. */
nt_range nt_range_between(int64_t least, int64_t most)
{
    return (nt_range){ .least = lesser(least, INT64_MAX - 1), .most = greater(most, INT64_MIN + 1) };
}

static int64_t add_limits(int64_t a, int64_t b)
{
    int64_t sum = 0;
    if (is_infinite(a) || is_infinite(b))
        return is_infinite(a) ? a : b;
    if (nt_add_i64(a, b, &sum))
        return sum;
    return a < 0 ? INT64_MIN : INT64_MAX;
}

static int64_t multiply_limits(int64_t a, int64_t b)
{
    int64_t product = 0;
    if (a == 0 || b == 0)
        return 0;
    if (!is_infinite(a) && !is_infinite(b) && nt_mul_i64(a, b, &product))
        return product;
    return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
}

/* `b` is positive. */
static int64_t divide_limits(int64_t a, int64_t b)
{
    return is_infinite(a) ? a : nt_divide_rounding_down(a, b);
}

nt_range nt_range_add(nt_range a, nt_range b)
{
    return nt_range_between(add_limits(a.least, b.least), add_limits(a.most, b.most));
}

nt_range nt_range_mul(nt_range a, nt_range b)
{
    int64_t corners[] = { multiply_limits(a.least, b.least), multiply_limits(a.least, b.most),
                          multiply_limits(a.most, b.least), multiply_limits(a.most, b.most) };
    return nt_range_between(lesser(lesser(corners[0], corners[1]), lesser(corners[2], corners[3])),
                            greater(greater(corners[0], corners[1]), greater(corners[2], corners[3])));
}

nt_range nt_range_min(nt_range a, nt_range b)
{
    return nt_range_between(lesser(a.least, b.least), lesser(a.most, b.most));
}

nt_range nt_range_max(nt_range a, nt_range b)
{
    return nt_range_between(greater(a.least, b.least), greater(a.most, b.most));
}

nt_range nt_range_div(nt_range a, nt_range b)
{
    if (b.least < 0) /* a quotient is no further from 0 than its dividend */
        return nt_range_mul(a, nt_range_between(-1, 1));
    int64_t smallest = greater(b.least, 1);
    int64_t largest = greater(b.most, 1);
    return nt_range_between(divide_limits(a.least, a.least < 0 ? smallest : largest),
                            divide_limits(a.most, a.most < 0 ? largest : smallest));
}
