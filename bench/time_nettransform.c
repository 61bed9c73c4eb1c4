/* Our contender. It takes the arguments of `nettransform run`. */
#include "command.h"
#include "outputs.h"
#include "turns.h"

static outcome contend(const job *j, const input_set *inputs, double start_ms)
{
    output_set outputs = outputs_create(j);
    stopwatch watch = { .call = outputs_recompute, .state = &(computation){ j, inputs, &outputs } };
    outcome result = take_turns(watch, start_ms);

    const char *folder = arguments_get(j->args, FLAG_OUTPUT_DIR);
    for (size_t i = 0; folder && i < outputs.count && result == OUTCOME_DONE; i++)
        result = save_answer(outputs.bindings[i].tensor, folder, i);
    outputs_free(&outputs);
    return result;
}

static outcome load_and_contend(const arguments *args)
{
    double start_ms = now_ms();
    job j;
    input_set inputs = { 0 };
    outcome result = job_start(&j, args);
    if (result == OUTCOME_DONE)
        result = inputs_prepare(&j, &inputs);
    if (result == OUTCOME_DONE)
        result = contend(&j, &inputs, start_ms);
    inputs_free(&inputs);
    job_end(&j);
    return result;
}

int main(int argc, char **argv)
{
    arguments args;
    outcome result = arguments_parse(run_command.name, run_command.groups, argv + 1, (size_t)argc - 1, &args);
    if (result == OUTCOME_DONE)
        result = load_and_contend(&args);
    arguments_free(&args);
    return (int)result;
}
