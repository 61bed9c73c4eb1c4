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

/* True only if a convolution or a pool has no padding at any size. */
bool nt_cpu_has_no_padding(const nt_node *node);

/* True if an AveragePool counts whatever padding it has. */
bool nt_cpu_counts_padding(const nt_node *pool);

/* Its padding includes the step's border. */
nt_cpu_window nt_cpu_window_of(const nt_cpu_sizing *sizing);

/* Keeps the window as what the step has prepared. */
nt_status nt_cpu_prepare_window(const nt_cpu_sizing *sizing);

#endif
