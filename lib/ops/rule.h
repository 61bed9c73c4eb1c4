/* What shape rules are written with. */
#ifndef NT_OPS_RULE_H
#define NT_OPS_RULE_H

#include <inttypes.h>

#include "base/checked.h"
#include "base/error.h"
#include "ir/attr.h"
#include "ops/table.h"

/* An operator that only moves elements moves strings too. */
static inline nt_dtypes nt_op_shared_dtypes(const nt_op *op)
{
    return op->dtypes | (op->flags & NT_OP_MOVES_DATA ? NT_ONLY(NT_STRING) : 0);
}

/* 0 if that input shares the operator's `dtypes`. */
static inline nt_dtypes nt_op_own_dtypes(const nt_op *op, size_t index)
{
    return index < NT_MAX_TYPED_OPERANDS ? op->operand_dtypes[index] : 0;
}

static inline bool nt_has_input(const nt_ir_node *node, size_t index)
{
    return index < node->n_inputs && node->inputs[index];
}

static inline const nt_type *nt_input_type(const nt_ir_node *node, size_t index)
{
    return &node->inputs[index]->type;
}

/* NULL only for an optional attribute. */
static inline const nt_attr *nt_rule_attr(const nt_ir_node *node, const char *name)
{
    return nt_attr_find(node->attrs, node->n_attrs, name);
}

/* Both add or replace an attribute that the descriptor lists. The second copies the items. */
void nt_set_attr(nt_ir_node *node, nt_attr attr);
nt_status nt_set_ints_attr(nt_ir_graph *graph, nt_ir_node *node, const char *name, const int64_t *items,
                           size_t count);

/* Whether an int attribute is the number of one of those types. */
static inline bool nt_attr_is_dtype_in(const nt_attr *attr, nt_dtypes set)
{
    return attr->i > 0 && attr->i < INT8_MAX && nt_dtype_in((nt_dtype)attr->i, set);
}

/* Fails as unsupported, naming an int attribute and its value. */
nt_status nt_refuse_attr(const nt_attr *attr);

/* The type that an int attribute names; unsupported unless it is one of `allowed`. */
nt_status nt_attr_dtype(const nt_attr *attr, nt_dtypes allowed, nt_dtype *dtype);

/* A shape being worked out. */
typedef struct nt_shape {
    int rank; /* or NT_UNKNOWN */
    nt_dim dims[NT_MAX_RANK];
} nt_shape;

void nt_shape_of(const nt_type *type, nt_shape *shape);

/* Fails above NT_MAX_RANK. NT_UNKNOWN is fine. */
nt_status nt_shape_set_rank(nt_shape *shape, int64_t rank);

/* For sizes that depend on unknown data: a new symbol on each axis. `rank` and `bound` may be NT_UNKNOWN. */
nt_status nt_shape_of_fresh(nt_dim_pool *pool, int64_t rank, int64_t bound, nt_shape *shape);

/* Does nothing if that output is omitted. */
nt_status nt_set_output(nt_ir_node *node, size_t index, nt_dtype dtype, const nt_shape *shape);

/* Gives output 0 the element type of input 0. */
nt_status nt_set_result(nt_ir_node *node, const nt_shape *shape);

/* The rule of an operator whose result has the type and shape of input 0. */
nt_status nt_infer_same(nt_ir_graph *graph, nt_ir_node *node);

/* The most that `dim` can be, or NT_UNKNOWN. */
int64_t nt_bound_of(nt_dim dim);

/* The largest bound of any axis, and at least 1; or NT_UNKNOWN. */
int64_t nt_widest_bound(const nt_type *type);

/* The sizes that input `index` lists, or new symbols where they are not known. Negative ones are refused. */
nt_status nt_read_shape(nt_dim_pool *pool, const nt_ir_node *node, size_t index, nt_shape *shape);

/* Rounds up. `divisor` is positive. */
nt_dim nt_dim_ceil_div(nt_dim_pool *pool, nt_dim dim, int64_t divisor);

/* How many multiples of a step of either sign, but not 0, lie from 0 up to but not at `distance`. */
nt_dim nt_dim_count_steps(nt_dim_pool *pool, nt_dim distance, int64_t step);

/* Turns an axis from -rank to rank - 1 into one from 0. */
nt_status nt_resolve_axis(int64_t axis, int rank, int *resolved);

/* Checks of an input; each passes an omitted one. A scalar may have axes of size 1. */
nt_status nt_expect_rank(const nt_ir_node *node, size_t index, int least, int most);
nt_status nt_expect_scalar(const nt_ir_node *node, size_t index);
nt_status nt_expect_vector(const nt_ir_node *node, size_t index, nt_dim length);
nt_status nt_expect_dims(const nt_ir_node *node, size_t index, const nt_dim *dims, int rank);

/* Fails with "inputs A [..] and B [..] PROBLEM". */
nt_status nt_fail_inputs(const nt_ir_node *node, size_t a, size_t b, const char *problem);

/* An operand that is a list of integers. */
typedef struct nt_int_list {
    int64_t count;       /* or NT_UNKNOWN */
    const nt_dim *items; /* NULL if they are not known */
} nt_int_list;

/* Fails if it is longer than `limit`. An omitted input is an empty list. */
nt_status nt_read_list(const nt_ir_node *node, size_t index, size_t limit, nt_int_list *list);

/* An operand that lists axes, each once. */
typedef struct nt_axes {
    int count;     /* or NT_UNKNOWN */
    bool is_known; /* whether the members below are set */
    int items[NT_MAX_RANK];
    uint32_t mask;
} nt_axes;

/* The list has at most `rank` items. */
nt_status nt_axes_from_list(const nt_int_list *list, int rank, nt_axes *axes);

/* An omitted input is an empty list. */
nt_status nt_read_axes(const nt_ir_node *node, size_t index, int rank, nt_axes *axes);

/* The same, but an omitted input stands for the first `count` axes. */
nt_status nt_read_axes_or_first(const nt_ir_node *node, size_t index, int rank, int64_t count, nt_axes *axes);

static inline bool nt_mask_has(uint32_t mask, int axis)
{
    return (mask >> axis & 1) != 0;
}

#endif
