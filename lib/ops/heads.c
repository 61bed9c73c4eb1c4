#include "ops/heads.h"

nt_status nt_read_heads(nt_dim_pool *pool, const nt_ir_node *node, size_t index, const char *count_name,
                        nt_shape *heads)
{
    NT_TRY(nt_expect_rank(node, index, 3, NT_HEADS_RANK));
    const nt_type *type = nt_input_type(node, index);
    const nt_attr *count = nt_rule_attr(node, count_name);
    if (type->rank == NT_HEADS_RANK) {
        nt_shape_of(type, heads);
        if (count && count->i != 0 && nt_dim_conflict(type->dims[NT_HEADS_COUNT], nt_dim_of(count->i)))
            return nt_fail(NT_ERR_SHAPE, "%s is %" PRId64 ", but input %zu has shape %s", count_name,
                           count->i, index, nt_type_format(pool, type).text);
        return NT_OK;
    }
    if (!count || count->i < 1 || count->i > INT32_MAX)
        return nt_fail(NT_ERR_GRAPH, "input %zu has rank 3, so %s must be a number of heads", index,
                       count_name);
    nt_dim width = type->dims[2];
    if (nt_dim_is_constant(width) && width.value % count->i != 0)
        return nt_fail(NT_ERR_SHAPE, "input %zu has shape %s, which can't form %" PRId64 " heads", index,
                       nt_type_format(pool, type).text, count->i);
    nt_dim size = nt_dim_div(pool, width, nt_dim_of(count->i));
    *heads = (nt_shape){ NT_HEADS_RANK, { type->dims[0], nt_dim_of(count->i), type->dims[1], size } };
    return NT_OK;
}

void nt_pack_heads(nt_dim_pool *pool, nt_shape *heads)
{
    nt_dim width = nt_dim_mul(pool, heads->dims[NT_HEADS_COUNT], heads->dims[NT_HEADS_SIZE]);
    *heads = (nt_shape){ 3, { heads->dims[NT_HEADS_BATCH], heads->dims[NT_HEADS_STEPS], width } };
}

nt_status nt_check_heads(const nt_ir_node *node, const nt_shape *q, const nt_shape *k, const nt_shape *v)
{
    if (nt_dim_conflict(q->dims[NT_HEADS_BATCH], k->dims[NT_HEADS_BATCH]) ||
        nt_dim_conflict(q->dims[NT_HEADS_SIZE], k->dims[NT_HEADS_SIZE]))
        return nt_fail_inputs(node, 0, 1, "differ in their batch or the size of a head");
    for (int axis = 0; axis < NT_HEADS_SIZE; axis++) {
        if (nt_dim_conflict(k->dims[axis], v->dims[axis]))
            return nt_fail_inputs(node, 1, 2, "differ in their batch, heads or steps");
    }
    nt_dim queries = q->dims[NT_HEADS_COUNT];
    nt_dim keys = k->dims[NT_HEADS_COUNT];
    if (nt_dim_is(keys, 0) ||
        (nt_dim_is_constant(queries) && nt_dim_is_constant(keys) && queries.value % keys.value != 0))
        return nt_fail_inputs(node, 0, 1, "must have a whole number of query heads for each key head");
    return NT_OK;
}

nt_heads nt_heads_of(const nt_view *view, const nt_attr *count)
{
    if (!view)
        return (nt_heads){ 0 };
    if (view->rank == NT_HEADS_RANK)
        return (nt_heads){ view, (size_t)view->dims[1], (size_t)view->dims[2], (size_t)view->dims[3] };
    return (nt_heads){ view, (size_t)count->i, (size_t)view->dims[1], (size_t)(view->dims[2] / count->i) };
}

size_t nt_head_start(const nt_heads *heads, size_t batch, size_t head, size_t step)
{
    if (heads->view->rank == NT_HEADS_RANK)
        return ((batch * heads->count + head) * heads->steps + step) * heads->size;
    return ((batch * heads->steps + step) * heads->count + head) * heads->size;
}

void nt_head_load(const nt_heads *heads, size_t batch, size_t head, size_t step, double *numbers)
{
    const nt_view *view = heads->view;
    if (heads->size > 0)
        nt_numbers_load(view->dtype, view->data, nt_head_start(heads, batch, head, step), 1, heads->size,
                        numbers);
}

void nt_head_store(const nt_heads *heads, size_t batch, size_t head, size_t step, const double *numbers)
{
    size_t start = nt_head_start(heads, batch, head, step);
    for (size_t i = 0; i < heads->size; i++)
        nt_view_set_number(heads->view, start + i, numbers[i]);
}
