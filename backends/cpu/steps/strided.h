/* Reading an array of any type in the order of a dense one: what broadcasts, slices and tiles all do. */
#ifndef NT_CPU_STRIDED_H
#define NT_CPU_STRIDED_H

#include "backends/cpu/steps/walk.h"

/* Only the first stride of each axis is used. One that goes backwards has wrapped around. */
typedef struct nt_cpu_strided {
    nt_cpu_walk outer;
    nt_cpu_walk_axis inner;
    size_t first; /* the element where the walk begins */
    size_t element_bytes;
} nt_cpu_strided;

nt_cpu_strided nt_cpu_strided_along(const nt_cpu_walk *walk, nt_dtype dtype);

/* Goes through `sized` in the order of its memory, with `strides` for each of its axes. */
nt_cpu_strided nt_cpu_strided_over(const nt_value *sized, nt_cpu_layout layout, const size_t *strides,
                                   nt_dtype dtype);

/* Copies `count` elements, from position `begin` of the walk, to the start of `to`. */
void nt_cpu_strided_copy(const nt_cpu_strided *strided, const void *from, size_t begin, size_t count,
                         void *to);

void nt_cpu_fill(void *to, size_t count, const void *element, size_t element_bytes);

/* 0 for a type whose elements can't be moved as bytes. */
size_t nt_cpu_element_bytes(nt_dtype dtype);

#endif
