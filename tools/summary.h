/* A glance at a tensor: its first values, and its least, greatest and mean. Types that are neither plain
 * floats nor whole bytes of integers have none. */
#ifndef NT_TOOLS_SUMMARY_H
#define NT_TOOLS_SUMMARY_H

#include "json.h"

void print_summary(const nt_view *view);

/* Members of the object that is open. */
void json_summary_members(json *out, const nt_view *view);

#endif
