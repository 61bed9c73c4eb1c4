#include "ir/item_type.h"

#include "base/error.h"

/* A type whose sizes may be edited. */
typedef struct draft {
    nt_type type;
    nt_dim dims[];
} draft;

/* NULL if out of memory. */
static draft *new_draft(nt_ir_graph *graph, const nt_type *from)
{
    size_t rank = from->rank > 0 ? (size_t)from->rank : 0;
    draft *made = nt_arena_alloc(&graph->arena, 1, sizeof *made + rank * sizeof(nt_dim));
    if (!made)
        return NULL;
    made->type =
        (nt_type){ .dtype = from->dtype, .rank = from->rank, .dims = made->dims, .item = from->item };
    for (size_t axis = 0; from->dims && axis < rank; axis++)
        made->dims[axis] = from->dims[axis];
    return made;
}

nt_status nt_ir_value_set_container(nt_ir_value *value, nt_dtype dtype, nt_dim length, const nt_type *item)
{
    NT_TRY(nt_ir_value_set_type(value, dtype, 1, &length));
    value->type.item = item;
    return NT_OK;
}

nt_status nt_type_of_item(nt_ir_graph *graph, const nt_type *container, nt_type *type)
{
    *type = (nt_type){ .rank = NT_UNKNOWN };
    if (!container->item)
        return NT_OK;
    draft *made = new_draft(graph, container->item);
    if (!made)
        return NT_ERR_MEMORY;
    for (int axis = 0; axis < made->type.rank; axis++) {
        if (nt_dim_equal(made->dims[axis], NT_RAGGED))
            made->dims[axis] = nt_dim_fresh(graph->dims, NT_UNKNOWN);
    }
    *type = made->type;
    return nt_dim_pool_take_status(graph->dims);
}

nt_status nt_item_type_merge(nt_ir_graph *graph, const nt_type *a, const nt_type *b, const nt_type **merged)
{
    *merged = NULL;
    if (!a || !b || a->dtype != b->dtype)
        return NT_OK;
    draft *made = new_draft(graph, a);
    if (!made)
        return NT_ERR_MEMORY;
    made->type.rank = a->rank == b->rank ? a->rank : NT_UNKNOWN;
    if (nt_dtype_is_container(a->dtype))
        NT_TRY(nt_item_type_of_both(graph, a, b, &made->type.item));
    bool is_wider = made->type.rank != a->rank || made->type.item != a->item;
    for (int axis = 0; axis < made->type.rank; axis++) {
        if (!nt_dim_equal(a->dims[axis], b->dims[axis]) && !nt_dim_equal(a->dims[axis], NT_RAGGED)) {
            made->dims[axis] = NT_RAGGED;
            is_wider = true;
        }
    }
    *merged = is_wider ? &made->type : a;
    return NT_OK;
}

static bool is_empty(const nt_type *container)
{
    return container->rank == 1 && nt_dim_is(container->dims[0], 0);
}

nt_status nt_item_type_of_both(nt_ir_graph *graph, const nt_type *a, const nt_type *b, const nt_type **merged)
{
    if (!is_empty(a) && !is_empty(b))
        return nt_item_type_merge(graph, a->item, b->item, merged);
    *merged = is_empty(b) ? a->item : b->item;
    return NT_OK;
}

nt_status nt_item_type_loosen(nt_ir_graph *graph, const nt_type *item, const nt_type **loose)
{
    *loose = NULL;
    if (!item)
        return NT_OK;
    draft *made = new_draft(graph, item);
    if (!made)
        return NT_ERR_MEMORY;
    for (int axis = 0; axis < item->rank; axis++)
        made->dims[axis] = nt_dim_is_constant(item->dims[axis]) ? item->dims[axis] : NT_RAGGED;
    *loose = &made->type;
    return nt_item_type_loosen(graph, item->item, &made->type.item);
}

nt_status nt_item_type_of_port(nt_ir_graph *graph, const nt_port *port, const nt_type **item)
{
    *item = NULL;
    if (!port)
        return NT_OK;
    draft *made = new_draft(graph, &(nt_type){ .dtype = port->dtype, .rank = port->rank });
    if (!made)
        return NT_ERR_MEMORY;
    int64_t sizes[NT_MAX_RANK];
    for (int axis = 0; axis < port->rank; axis++) {
        made->dims[axis] = nt_dim_of(port->dims[axis]);
        sizes[axis] = port->dims[axis] == NT_UNKNOWN ? 1 : port->dims[axis];
    }
    if (port->rank != NT_UNKNOWN && port->dtype != NT_UNDEFINED)
        NT_TRY(nt_shape_measure(port->dtype, port->rank, sizes, NULL, NULL));
    *item = &made->type;
    return nt_item_type_of_port(graph, port->item, &made->type.item);
}
