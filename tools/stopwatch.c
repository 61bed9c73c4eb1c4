#include "stopwatch.h"

#include "job.h"

enum {
    MAX_CALLS_PER_TIMING = 1024
};

static const double least_timing_ms = 0.005;

outcome stopwatch_time(const stopwatch *watch, double *ms)
{
    size_t n_calls = watch->calls_per_timing > 0 ? watch->calls_per_timing : 1;
    outcome result = OUTCOME_DONE;
    double start = now_ms();
    for (size_t i = 0; i < n_calls && result == OUTCOME_DONE; i++)
        result = watch->call(watch->state);
    *ms = (now_ms() - start) / (double)n_calls;
    return result;
}

outcome stopwatch_calibrate(stopwatch *watch, size_t n_timings)
{
    watch->calls_per_timing = 1;
    for (size_t n_long_enough = 0; n_long_enough < n_timings;) {
        double ms = 0;
        outcome result = stopwatch_time(watch, &ms);
        if (result != OUTCOME_DONE)
            return result;
        bool is_too_short = ms * (double)watch->calls_per_timing < least_timing_ms;
        if (is_too_short && watch->calls_per_timing < MAX_CALLS_PER_TIMING) {
            watch->calls_per_timing *= 2;
            n_long_enough = 0;
        } else {
            n_long_enough++;
        }
    }
    return OUTCOME_DONE;
}
