#include "turns.h"

#include "median.h"
#include "text.h"

enum {
    MAX_TIMINGS = 100000
};

static outcome reply(double ms)
{
    print_line("%.9f", ms);
    return finish_output();
}

static outcome take_turn(const stopwatch *watch, double budget_ms)
{
    static double times[MAX_TIMINGS];
    size_t count = 0;
    outcome result = OUTCOME_DONE;
    double end_ms = now_ms() + budget_ms;
    do {
        result = stopwatch_time(watch, &times[count++]);
    } while (result == OUTCOME_DONE && count < MAX_TIMINGS && now_ms() < end_ms);
    return result == OUTCOME_DONE ? reply(sort_for_median(times, count)) : result;
}

outcome take_turns(stopwatch watch, double start_ms)
{
    outcome result = watch.call(watch.state);
    double first_answer_ms = now_ms() - start_ms;
    if (result == OUTCOME_DONE)
        result = stopwatch_calibrate(&watch, 2);
    if (result == OUTCOME_DONE)
        result = reply(first_answer_ms);

    char line[64];
    while (result == OUTCOME_DONE && fgets(line, sizeof line, stdin))
        result = take_turn(&watch, strtod(line, NULL));
    return result;
}

outcome save_answer(const nt_tensor *output, const char *folder, size_t index)
{
    text path = { 0 };
    text_add(&path, "%s/output_%zu.npy", folder, index);
    nt_status status = nt_tensor_save(output, "", NT_TENSOR_NPY, text_get(&path));
    text_free(&path);
    return check(status);
}
