#include "ops/rule.h"

void nt_set_attr(nt_ir_node *node, nt_attr attr)
{
    /* nt_op_infer has just made this array, with room for every attribute of the operator. */
    nt_attr *attrs = (nt_attr *)node->attrs;
    const nt_attr *old = nt_rule_attr(node, attr.name);
    attrs[old ? (size_t)(old - attrs) : node->n_attrs++] = attr;
}

nt_status nt_set_ints_attr(nt_ir_graph *graph, nt_ir_node *node, const char *name, const int64_t *items,
                           size_t count)
{
    const int64_t *copy = nt_arena_copy(&graph->arena, items, count, sizeof *items);
    if (!copy)
        return NT_ERR_MEMORY;
    nt_set_attr(node, nt_attr_ints(name, copy, count));
    return NT_OK;
}

nt_status nt_refuse_attr(const nt_attr *attr)
{
    return nt_fail(NT_ERR_UNSUPPORTED, "%s = %" PRId64 " is not supported", attr->name, attr->i);
}

nt_status nt_attr_dtype(const nt_attr *attr, nt_dtypes allowed, nt_dtype *dtype)
{
    *dtype = attr->i > NT_UNDEFINED && attr->i <= NT_INT2 ? (nt_dtype)attr->i : NT_UNDEFINED;
    if (*dtype == NT_UNDEFINED)
        return nt_refuse_attr(attr);
    if (!nt_dtype_in(*dtype, allowed))
        return nt_fail(NT_ERR_UNSUPPORTED, "%s = %s is not supported", attr->name, nt_dtype_name(*dtype));
    return NT_OK;
}

void nt_shape_of(const nt_type *type, nt_shape *shape)
{
    shape->rank = type->rank;
    for (int axis = 0; axis < type->rank; axis++)
        shape->dims[axis] = type->dims[axis];
}

nt_status nt_shape_set_rank(nt_shape *shape, int64_t rank)
{
    if (rank > NT_MAX_RANK)
        return nt_fail(NT_ERR_UNSUPPORTED, "a result of rank %" PRId64 " is not supported; the most is %d",
                       rank, NT_MAX_RANK);
    shape->rank = (int)rank;
    return NT_OK;
}

nt_status nt_shape_of_fresh(nt_dim_pool *pool, int64_t rank, int64_t bound, nt_shape *shape)
{
    NT_TRY(nt_shape_set_rank(shape, rank));
    for (int axis = 0; axis < shape->rank; axis++)
        shape->dims[axis] = nt_dim_fresh(pool, bound);
    return NT_OK;
}

nt_status nt_set_output(nt_ir_node *node, size_t index, nt_dtype dtype, const nt_shape *shape)
{
    if (index >= node->n_outputs || !node->outputs[index])
        return NT_OK;
    return nt_ir_value_set_type(node->outputs[index], dtype, shape->rank, shape->dims);
}

nt_status nt_set_result(nt_ir_node *node, const nt_shape *shape)
{
    return nt_set_output(node, 0, nt_input_type(node, 0)->dtype, shape);
}

nt_status nt_infer_same(nt_ir_graph *graph, nt_ir_node *node)
{
    (void)graph;
    node->outputs[0]->type = *nt_input_type(node, 0);
    return NT_OK;
}

int64_t nt_bound_of(nt_dim dim)
{
    int64_t most = nt_dim_most(dim);
    if (most == INT64_MAX)
        return NT_UNKNOWN;
    return most < 0 ? 0 : most;
}

int64_t nt_widest_bound(const nt_type *type)
{
    int64_t widest = 1;
    for (int axis = 0; axis < type->rank; axis++) {
        int64_t bound = nt_bound_of(type->dims[axis]);
        if (bound == NT_UNKNOWN)
            return NT_UNKNOWN;
        if (bound > widest)
            widest = bound;
    }
    return widest;
}

nt_dim nt_dim_ceil_div(nt_dim_pool *pool, nt_dim dim, int64_t divisor)
{
    /* Adding divisor - 1 first could overflow. */
    nt_dim below = nt_dim_div(pool, nt_dim_sub(pool, dim, nt_dim_of(1)), nt_dim_of(divisor));
    return nt_dim_add(pool, below, nt_dim_of(1));
}

nt_dim nt_dim_count_steps(nt_dim_pool *pool, nt_dim distance, int64_t step)
{
    int64_t stride = step == INT64_MIN ? INT64_MAX : imaxabs(step);
    return nt_dim_ceil_div(pool, nt_dim_max(pool, distance, nt_dim_of(0)), stride);
}

nt_status nt_resolve_axis(int64_t axis, int rank, int *resolved)
{
    if (axis < -rank || axis >= rank)
        return nt_fail(NT_ERR_SHAPE, "axis %" PRId64 " is out of range for rank %d", axis, rank);
    *resolved = (int)(axis < 0 ? axis + rank : axis);
    return NT_OK;
}

static nt_shape_text input_text(const nt_ir_node *node, size_t index)
{
    return nt_type_format(node->inputs[index]->graph->dims, nt_input_type(node, index));
}

nt_status nt_expect_rank(const nt_ir_node *node, size_t index, int least, int most)
{
    if (!nt_has_input(node, index))
        return NT_OK;
    int rank = nt_input_type(node, index)->rank;
    if (rank >= least && rank <= most)
        return NT_OK;
    const char *limit = rank < least ? "at least " : "at most ";
    return nt_fail(NT_ERR_SHAPE, "input %zu has shape %s, but its rank must be %s%d", index,
                   input_text(node, index).text, least == most ? "" : limit, rank < least ? least : most);
}

nt_status nt_expect_scalar(const nt_ir_node *node, size_t index)
{
    if (!nt_has_input(node, index))
        return NT_OK;
    const nt_type *type = nt_input_type(node, index);
    for (int axis = 0; axis < type->rank; axis++) {
        if (nt_dim_conflict(type->dims[axis], nt_dim_of(1)))
            return nt_fail(NT_ERR_SHAPE, "input %zu has shape %s, but must be a scalar", index,
                           input_text(node, index).text);
    }
    return NT_OK;
}

nt_status nt_expect_vector(const nt_ir_node *node, size_t index, nt_dim length)
{
    return nt_expect_dims(node, index, &length, 1);
}

nt_status nt_expect_dims(const nt_ir_node *node, size_t index, const nt_dim *dims, int rank)
{
    if (!nt_has_input(node, index))
        return NT_OK;
    const nt_type *type = nt_input_type(node, index);
    bool fits = type->rank == rank;
    for (int axis = 0; axis < rank && fits; axis++)
        fits = !nt_dim_conflict(type->dims[axis], dims[axis]);
    if (fits)
        return NT_OK;
    nt_type wanted = { .dtype = type->dtype, .rank = rank, .dims = dims };
    return nt_fail(NT_ERR_SHAPE, "input %zu has shape %s, but must have %s", index,
                   input_text(node, index).text,
                   nt_type_format(node->inputs[index]->graph->dims, &wanted).text);
}

nt_status nt_fail_inputs(const nt_ir_node *node, size_t a, size_t b, const char *problem)
{
    return nt_fail(NT_ERR_SHAPE, "inputs %zu %s and %zu %s %s", a, input_text(node, a).text, b,
                   input_text(node, b).text, problem);
}

nt_status nt_read_list(const nt_ir_node *node, size_t index, size_t limit, nt_int_list *list)
{
    static const nt_dim no_items[1];
    *list = (nt_int_list){ .count = 0, .items = no_items };
    if (!nt_has_input(node, index))
        return NT_OK;

    /* Exporters write a scalar for a list of one, and other runtimes take it. */
    NT_TRY(nt_expect_rank(node, index, 0, 1));
    const nt_type *type = nt_input_type(node, index);
    nt_dim length = type->rank == 0 ? nt_dim_of(1) : type->dims[0];
    if (!nt_dim_is_constant(length)) {
        *list = (nt_int_list){ .count = NT_UNKNOWN };
        return NT_OK;
    }
    if ((uint64_t)length.value > limit)
        return nt_fail(NT_ERR_SHAPE, "input %zu has %" PRId64 " items, but can have at most %zu", index,
                       length.value, limit);
    list->count = length.value;
    size_t count;
    return list->count == 0 ? NT_OK : nt_ir_value_elements(node->inputs[index], limit, &list->items, &count);
}

nt_status nt_axes_from_list(const nt_int_list *list, int rank, nt_axes *axes)
{
    *axes = (nt_axes){ .count = (int)list->count };
    if (!list->items)
        return NT_OK;
    for (int i = 0; i < axes->count; i++) {
        if (!nt_dim_is_constant(list->items[i]))
            return NT_OK;
        NT_TRY(nt_resolve_axis(list->items[i].value, rank, &axes->items[i]));
        if (nt_mask_has(axes->mask, axes->items[i]))
            return nt_fail(NT_ERR_SHAPE, "axis %d is given twice", axes->items[i]);
        axes->mask |= 1U << axes->items[i];
    }
    axes->is_known = true;
    return NT_OK;
}

nt_status nt_read_axes(const nt_ir_node *node, size_t index, int rank, nt_axes *axes)
{
    nt_int_list list;
    NT_TRY(nt_read_list(node, index, (size_t)rank, &list));
    return nt_axes_from_list(&list, rank, axes);
}

nt_status nt_read_axes_or_first(const nt_ir_node *node, size_t index, int rank, int64_t count, nt_axes *axes)
{
    if (nt_has_input(node, index))
        return nt_read_axes(node, index, rank, axes);
    *axes = (nt_axes){ .count = (int)count, .is_known = count != NT_UNKNOWN };
    for (int i = 0; i < axes->count; i++) {
        axes->items[i] = i;
        axes->mask |= 1U << i;
    }
    return NT_OK;
}

nt_status nt_read_shape(nt_dim_pool *pool, const nt_ir_node *node, size_t index, nt_shape *shape)
{
    nt_int_list list;
    NT_TRY(nt_read_list(node, index, NT_MAX_TRACKED, &list));
    if (!list.items)
        return nt_shape_of_fresh(pool, list.count, NT_UNKNOWN, shape);
    NT_TRY(nt_shape_set_rank(shape, list.count));
    for (int axis = 0; axis < shape->rank; axis++) {
        shape->dims[axis] = list.items[axis];
        if (nt_dim_is_constant(list.items[axis]) && list.items[axis].value < 0)
            return nt_fail(NT_ERR_SHAPE, "input %zu holds %" PRId64 ", but can't be negative", index,
                           list.items[axis].value);
    }
    return NT_OK;
}
