/* Inputs for a benchmark, where the user gives none. */
#ifndef NT_TOOLS_MADE_UP_H
#define NT_TOOLS_MADE_UP_H

#include "inputs.h"
#include "json.h"

/* Adds a tensor for each input of the predictor that has none. The same net always gets the same values. */
outcome make_up_inputs(const job *j, input_set *inputs);

/* The member "inputs": the name, type and shape of each, whether given or made up. */
void json_inputs(json *out, const input_set *inputs);

#endif
