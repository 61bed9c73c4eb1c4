/* Values that follow from sizes and constants alone are computed once, with the plan for those sizes. */
#ifndef NT_CPU_PRECOMPUTE_H
#define NT_CPU_PRECOMPUTE_H

#include "backends/cpu/step.h"

/* Fills in `plan->precomputed`, and skips each step that no output still depends on. */
nt_status nt_cpu_precompute(const nt_cpu_program *program, const nt_graph *sized, nt_cpu_plan *plan);

/* True of Shape and Size, which read no data. */
bool nt_cpu_only_measures(const nt_node *node);

typedef struct nt_cpu_list {
    size_t count;
    int64_t items[2 * NT_MAX_RANK];
} nt_cpu_list;

/* Reads an input of the step's node that decides the result's shape, such as a Slice's starts. It need not be
 * an operand of the step. An omitted one gives an empty list. */
nt_status nt_cpu_read_list(const nt_cpu_sizing *sizing, size_t input, nt_cpu_list *list);

/* Item `index` of a list of axes, made non-negative; `index` itself if the list is empty. */
int nt_cpu_listed_axis(const nt_cpu_list *axes, size_t index, int rank);

#endif
