/* The operators that the backend takes. */
#ifndef NT_CL_OP_H
#define NT_CL_OP_H

#include "backends/opencl/plan.h"
#include "kernel_sources.h"

enum {
    NT_CL_MAX_ELEMENTS = 1 << 30 /* kernels index with 32 bits, which is much faster on a GPU */
};

typedef enum nt_cl_role {
    NT_CL_ELEMENTWISE, /* a formula in a chain */
    NT_CL_HEAD,        /* it computes float32 in a kernel of its own, and a chain may follow it there */
    NT_CL_MOVE,        /* it copies elements of any type */
    NT_CL_VIEW,        /* its result has the bytes of its input */
    NT_CL_SIZES        /* its result follows from sizes, so the device never runs it */
} nt_cl_role;

typedef struct nt_cl_op {
    nt_cl_role role;
    unsigned shape_inputs; /* a bit for each input whose data only decides a shape */
    nt_status (*check)(const nt_offer *offer, const nt_node *node); /* may be NULL */

    /* For a head, the formula that its kernel's result goes through first; NULL for none. */
    const char *(*finishing)(const nt_node *node);
    nt_status (*build)(nt_cl_compiler *c, nt_cl_step *step);

    /* Records the step's commands. `head` is sized, and the result is not empty. */
    nt_status (*plan)(nt_cl_planner *p, const nt_node *head);
} nt_cl_op;

extern const nt_cl_op nt_cl_chain;
extern const nt_cl_op nt_cl_gemm, nt_cl_matmul, nt_cl_conv, nt_cl_pool;
extern const nt_cl_op nt_cl_reduce, nt_cl_softmax, nt_cl_layer_normalization;
extern const nt_cl_op nt_cl_concat, nt_cl_expand, nt_cl_gather, nt_cl_pad, nt_cl_slice, nt_cl_split,
    nt_cl_transpose;

/* table.c */

nt_status nt_cl_supports(void *self, const nt_offer *offer);

/* NULL if it has no kernel. */
const nt_cl_op *nt_cl_op_of(const nt_node *node);
const nt_cl_op *nt_cl_op_of_step(const nt_cl_step *step);

/* NULL unless the device would read that input. */
const nt_value *nt_cl_data_input(const nt_node *node, size_t index);

/* elementwise.c */

/* An expression in OpenCL C. $N is input N, #N the same along the channel axis, and {name} a float attribute.
 */
typedef struct nt_cl_formula {
    const char *text;
    bool is_variadic; /* it is applied to each further input in turn */
    const char *fault;
} nt_cl_formula;

bool nt_cl_is_elementwise(const nt_node *node);

/* NULL text if there is none for the node's types. */
nt_cl_formula nt_cl_formula_of(const nt_node *node);

/* The type that a chain holds such elements in; NULL if it can't. */
const char *nt_cl_type_name(nt_dtype dtype);

/* product.c */

/* Writes a step's result from a product that is [filters, images, plane]. */
void nt_cl_record_epilogue(nt_cl_planner *p, nt_cl_home *product, size_t filters, size_t images,
                           size_t plane);

/* shapes.c */

typedef struct nt_cl_list {
    size_t count;
    int64_t items[2 * NT_CL_MAX_RANK];
} nt_cl_list;

/* Axes with two sets of strides, slowest first, that are walked together. */
typedef struct nt_cl_axes {
    int rank;
    int64_t sizes[NT_CL_MAX_RANK];
    int64_t strides[2][NT_CL_MAX_RANK];
} nt_cl_axes;

size_t nt_cl_bytes_of(const nt_value *value);
size_t nt_cl_span(const nt_value *value, int begin, int end);

/* The axes of a dense tensor, with its strides twice. */
nt_cl_axes nt_cl_axes_of(const nt_value *value);

/* Drops axes of size 1, and merges those that follow each other evenly in both sets. */
void nt_cl_make_walks(const nt_cl_axes *axes, nt_cl_walk walks[2]);

/* An input that decides a shape; empty if it is omitted. */
nt_status nt_cl_read_list(const nt_cl_planner *p, const nt_node *node, size_t input, nt_cl_list *list);

/* Item `index` of a list of axes, made non-negative; with an empty list, `index` itself. */
int nt_cl_listed_axis(const nt_cl_list *axes, size_t index, int rank);

#endif
