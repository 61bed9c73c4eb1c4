/* --quantize NAME:SCALE,ZERO_POINT */
#ifndef NT_TOOLS_QUANTIZE_FLAG_H
#define NT_TOOLS_QUANTIZE_FLAG_H

#include "job.h"

/* Checks the flag's form. */
outcome quantize_flag_check(const argument *given);

/* Adds every such flag to the job's hints, once they have their shapes. */
outcome quantize_flags_apply(job *j);

#endif
