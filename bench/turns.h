/* A contender's side of the talk with versus/contender.py. Each line holds one number of milliseconds.
 *
 * A contender first prints how long it took to its first answer. Then, for each line that it reads, it runs
 * for about that long and prints the median time of a call. When its input ends, it saves its last answer. */
#ifndef NT_BENCH_TURNS_H
#define NT_BENCH_TURNS_H

#include "job.h"
#include "stopwatch.h"

/* `start_ms` is the now_ms() from before the model was loaded. */
outcome take_turns(stopwatch watch, double start_ms);

outcome save_answer(const nt_tensor *output, const char *folder, size_t index);

#endif
