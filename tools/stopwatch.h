/* Times a call, even one that is quicker than reading the clock. */
#ifndef NT_TOOLS_STOPWATCH_H
#define NT_TOOLS_STOPWATCH_H

#include "console.h"

/* Set `call` and `state`, and leave the rest zero. */
typedef struct stopwatch {
    outcome (*call)(void *state);
    void *state;
    size_t calls_per_timing;
} stopwatch;

/* The mean time of `calls_per_timing` calls in a row, or of one until the watch is calibrated. */
outcome stopwatch_time(const stopwatch *watch, double *ms);

/* Makes at least `n_timings` timings to warm up, and chooses a number of calls that dwarfs the clock's cost.
 */
outcome stopwatch_calibrate(stopwatch *watch, size_t n_timings);

#endif
