#ifndef NT_TOOLS_MEDIAN_H
#define NT_TOOLS_MEDIAN_H

#include <stdlib.h>

static inline int by_rising_time(const void *a, const void *b)
{
    double first = *(const double *)a;
    double second = *(const double *)b;
    return (first > second) - (first < second);
}

/* `count` is at least 1. */
static inline double sort_for_median(double *times, size_t count)
{
    qsort(times, count, sizeof *times, by_rising_time);
    return (times[(count - 1) / 2] + times[count / 2]) / 2;
}

#endif
