/* A glance at a tensor: its first values, and its least, greatest and mean. Types that are neither plain
 * floats nor whole bytes of integers have none. */
#ifndef NT_TOOLS_SUMMARY_H
#define NT_TOOLS_SUMMARY_H

#include <nettransform/tensor.h>

#include "json.h"

void print_summary(const nt_tensor *tensor);

/* Members of the object that is open. */
void json_summary_members(json *out, const nt_tensor *tensor);

#endif
