/* What reference kernels are written with. */
#ifndef NT_OPS_KERNEL_H
#define NT_OPS_KERNEL_H

#include "base/error.h"
#include "ir/held.h"
#include "ops/op.h"

/* NULL if it is omitted. */
static inline const nt_view *nt_kernel_input(const nt_kernel_call *call, size_t index)
{
    return index < call->n_inputs ? call->inputs[index] : NULL;
}

static inline const nt_view *nt_kernel_output(const nt_kernel_call *call, size_t index)
{
    return index < call->n_outputs ? call->outputs[index] : NULL;
}

/* The tensor of an interpreted node's output. */
static inline nt_tensor *nt_kernel_tensor(const nt_kernel_call *call, size_t index)
{
    return (nt_tensor *)nt_kernel_output(call, index);
}

static inline const nt_attr *nt_kernel_attr(const nt_kernel_call *call, const char *name)
{
    return nt_attr_find(call->attrs, call->n_attrs, name);
}

static inline double nt_view_number(const nt_view *view, size_t index)
{
    return nt_number_load(view->dtype, view->data, index);
}

static inline void nt_view_set_number(const nt_view *view, size_t index, double number)
{
    nt_number_store(view->dtype, view->data, index, number);
}

static inline int64_t nt_view_integer(const nt_view *view, size_t index)
{
    return nt_integer_load(view->dtype, view->data, index);
}

static inline void nt_view_set_integer(const nt_view *view, size_t index, int64_t integer)
{
    nt_integer_store(view->dtype, view->data, index, integer);
}

static inline size_t nt_view_element_size(const nt_view *view)
{
    return nt_dtype_describe(view->dtype).bits / 8;
}

/* The product of the sizes from axis `first` up to, but not with, axis `end`. */
size_t nt_view_span(const nt_view *view, int first, int end);

/* A tensor is a set of lines along an axis of `size`, with elements `inner` apart. This is where one begins.
 */
static inline size_t nt_line_start(size_t line, size_t size, size_t inner)
{
    return line / inner * size * inner + line % inner;
}

/* Item `index` of a list of axes, made non-negative; `index` itself if `axes` is NULL. */
int nt_view_axis(const nt_view *axes, size_t index, int rank);

/* An index from -size up to, but not at, size. A negative one counts from the end. */
static inline size_t nt_index_from_start(int64_t index, int64_t size)
{
    return (size_t)(index < 0 ? index + size : index);
}

/* Copies `count` elements between views of one type, of whole bytes. */
static inline void nt_copy_elements(const nt_view *target, size_t to, const nt_view *source, size_t from,
                                    size_t count)
{
    size_t size = nt_view_element_size(target);
    memcpy((char *)target->data + to * size, (const char *)source->data + from * size, count * size);
}

/* Fails unless each index is from `least` up to, but not at, `size`. */
nt_status nt_check_indices(const nt_view *indices, int64_t least, int64_t size);

/* A rank-0 view of `element`. */
nt_view nt_scalar_view(nt_dtype dtype, void *element);

/* A view with the shape of `like`, on uninitialised memory. Give its `data` to nt_free. */
nt_status nt_scratch_view(const nt_kernel_call *call, nt_dtype dtype, const nt_view *like, nt_view *scratch);

/* Copies one element of `size` bytes to each of `count` places. */
void nt_fill(void *target, size_t count, const void *element, size_t size);

double nt_dot(const double *a, const double *b, size_t count);

/* Whether every output is empty or omitted. */
bool nt_kernel_makes_nothing(const nt_kernel_call *call);

/* The kernel of an operator whose result has the bytes of input 0. */
nt_status nt_run_copy(const nt_kernel_call *call);

#endif
