#include "outputs.h"
#include "progress.h"

#include <stdlib.h>

output_set outputs_create(const job *j)
{
    size_t count = nt_predictor_output_count(j->predictor);
    return (output_set){ j->predictor, allocate(count, sizeof(nt_binding)), count, NULL };
}

outcome outputs_compute(const job *j, const input_set *inputs, output_set *outputs)
{
    nt_run_options options = { .struct_size = sizeof options,
                               .cancel = j->cancel,
                               .profile = outputs->profile };
    outcome result = check(nt_predictor_run(j->predictor, inputs->bindings, inputs->count, outputs->bindings,
                                            outputs->count, &options));
    if (result != OUTCOME_DONE && !progress_is_interrupted())
        inputs_explain_failure(j, inputs);
    return result;
}

outcome outputs_recompute(void *state)
{
    const computation *c = state;
    return outputs_compute(c->job, c->inputs, c->outputs);
}

const char *output_name(const output_set *outputs, size_t index)
{
    return nt_predictor_output_at(outputs->predictor, index)->name;
}

void outputs_free(output_set *outputs)
{
    for (size_t i = 0; i < outputs->count; i++)
        nt_tensor_release(outputs->bindings[i].tensor);
    free(outputs->bindings);
}
