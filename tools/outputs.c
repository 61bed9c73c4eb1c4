#include "outputs.h"

#include <stdlib.h>

output_set outputs_create(const job *j)
{
    size_t count = nt_predictor_output_count(j->predictor);
    return (output_set){ j->predictor, allocate(count, sizeof(nt_binding)), count };
}

outcome outputs_compute(const job *j, const input_set *inputs, output_set *outputs)
{
    outcome result = check(nt_predictor_run(j->predictor, inputs->bindings, inputs->count, outputs->bindings,
                                            outputs->count, NULL));
    if (result != OUTCOME_DONE)
        inputs_explain_failure(j, inputs);
    return result;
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
