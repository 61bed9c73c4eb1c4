/* Printing what `verify` has found. */
#ifndef NT_TOOLS_VERDICT_H
#define NT_TOOLS_VERDICT_H

#include "inputs.h"

void print_verdict(const job *j, const input_set *inputs, const nt_verify_config *config,
                   const nt_verification *found);
void print_verdict_as_json(const job *j, const input_set *inputs, const nt_verification *found);

#endif
