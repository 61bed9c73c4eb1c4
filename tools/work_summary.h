/* The figures of a report, for a terminal. */
#ifndef NT_TOOLS_WORK_SUMMARY_H
#define NT_TOOLS_WORK_SUMMARY_H

#include <nettransform/report.h>

#include "text.h"

/* "1.2 MFLOP (40%), 8.2 kB in, 4.1 kB out" */
void text_add_partition_work(text *t, const nt_report *report, const nt_partition *partition);

/* The FLOPs of a run, and the share of each backend and of the host. */
void print_work(const nt_report *report);

/* The op types whose support would save partitions, if there are any. */
void print_blockers(const nt_report *report);

#endif
