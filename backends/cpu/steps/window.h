/* The geometry that convolutions and pools share. */
#ifndef NT_CPU_WINDOW_H
#define NT_CPU_WINDOW_H

#include "backends/cpu/step.h"

/* True for float32 on two spatial axes, with strides, dilations and pads of an ordinary size. */
bool nt_cpu_has_simple_window(const nt_node *node);

/* The same, of any type. */
bool nt_cpu_has_simple_geometry(const nt_node *node);

/* True if the node has no such list of integers, or each of them is `value`. */
bool nt_cpu_attr_is_all(const nt_node *node, const char *name, int64_t value);

nt_cpu_window nt_cpu_window_of(const nt_cpu_sizing *sizing);

/* For steps on the window kernel. `row` has the op and its constants, and the whole output's epilogue. */
nt_status nt_cpu_prepare_window(const nt_cpu_sizing *sizing);
void nt_cpu_run_window_rows(const nt_cpu_job *job, nt_cpu_window_row row, nt_cpu_range range);
void nt_cpu_for_window_rows(const nt_cpu_job *job, nt_cpu_range_task *task);

#endif
