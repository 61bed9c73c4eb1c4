#include "ops/broadcast.h"

/* Looking back only so far keeps a walk over the net linear. A miss merely costs one more symbol. */
enum {
    REMEMBERED_BROADCASTS = 64
};

typedef struct broadcast_symbol {
    nt_dim a;
    nt_dim b;
    nt_dim result;
} broadcast_symbol;

static bool is_part(const broadcast_symbol *symbol, nt_dim dim)
{
    return nt_dim_equal(dim, symbol->a) || nt_dim_equal(dim, symbol->b) || nt_dim_equal(dim, symbol->result);
}

/* Either may be 1, and 0 with 1 is 0, so the result is not their maximum. */
static nt_status broadcast_symbols(nt_ir_graph *graph, nt_dim a, nt_dim b, nt_dim *result)
{
    const nt_list *made = &graph->broadcasts;
    for (size_t age = 1; age <= made->count && age <= REMEMBERED_BROADCASTS; age++) {
        const broadcast_symbol *symbol = made->items[made->count - age];
        if (is_part(symbol, a) && is_part(symbol, b)) {
            *result = symbol->result;
            return NT_OK;
        }
    }
    broadcast_symbol *symbol = nt_arena_alloc(&graph->arena, 1, sizeof *symbol);
    if (!symbol)
        return NT_ERR_MEMORY;
    *result = nt_dim_fresh(graph->dims, nt_bound_of(nt_dim_most(a) > nt_dim_most(b) ? a : b));
    *symbol = (broadcast_symbol){ a, b, *result };
    return nt_list_push(&graph->arena, &graph->broadcasts, symbol);
}

/* Whether `dim` is the result in every run in which the two broadcast at all. */
static bool decides(nt_dim dim, nt_dim other)
{
    return nt_dim_equal(dim, other) || nt_dim_is(other, 1) || nt_dim_least(dim) > 1 || nt_dim_is(dim, 0);
}

/* A slice of a table of positions has min(seq, 512) rows. Against seq, that gives seq or an error. */
static bool is_capped(nt_dim_pool *pool, nt_dim capped, nt_dim dim)
{
    int64_t cap = nt_bound_of(capped);
    return cap >= 1 && nt_dim_equal(capped, nt_dim_min(pool, dim, nt_dim_of(cap)));
}

static nt_status broadcast_sizes(nt_ir_graph *graph, nt_dim a, nt_dim b, nt_dim *result)
{
    if (nt_dim_is_constant(b) && decides(b, a)) {
        *result = b;
        return NT_OK;
    }
    bool is_a = decides(a, b);
    if (is_a || decides(b, a) || is_capped(graph->dims, a, b)) {
        *result = is_a ? a : b;
        return NT_OK;
    }
    *result = a;
    return is_capped(graph->dims, b, a) ? NT_OK : broadcast_symbols(graph, a, b, result);
}

static nt_dim size_from_end(const nt_dim *dims, int rank, int place)
{
    return place <= rank ? dims[rank - place] : nt_dim_of(1);
}

static nt_shape_text shape_text(nt_ir_graph *graph, const nt_dim *dims, int rank)
{
    return nt_type_format(graph->dims, &(nt_type){ .rank = rank, .dims = dims });
}

nt_status nt_broadcast_with(nt_ir_graph *graph, nt_shape *shape, const nt_dim *dims, int rank)
{
    for (int place = 1; place <= rank && place <= shape->rank; place++) {
        nt_dim a = shape->dims[shape->rank - place];
        nt_dim b = dims[rank - place];
        if (nt_dim_conflict(a, b) && a.value != 1 && b.value != 1)
            return nt_fail(NT_ERR_SHAPE, "shapes %s and %s don't broadcast",
                           shape_text(graph, shape->dims, shape->rank).text,
                           shape_text(graph, dims, rank).text);
    }
    int widest = rank > shape->rank ? rank : shape->rank;
    for (int place = 1; place <= widest; place++) {
        NT_TRY(broadcast_sizes(graph, size_from_end(shape->dims, shape->rank, place),
                               size_from_end(dims, rank, place), &shape->dims[widest - place]));
    }
    shape->rank = widest;
    return NT_OK;
}

nt_status nt_broadcast_inputs(nt_ir_graph *graph, const nt_ir_node *node, nt_shape *shape)
{
    nt_shape_of(nt_input_type(node, 0), shape);
    for (size_t i = 1; i < node->n_inputs; i++) {
        const nt_type *type = nt_input_type(node, i);
        NT_TRY(nt_broadcast_with(graph, shape, type->dims, type->rank));
    }
    return NT_OK;
}

nt_status nt_expect_broadcast_to(const nt_ir_node *node, size_t index, const nt_type *target)
{
    if (!nt_has_input(node, index))
        return NT_OK;
    const nt_type *type = nt_input_type(node, index);
    bool fits = type->rank <= target->rank;
    for (int place = 1; fits && place <= type->rank; place++) {
        nt_dim size = type->dims[type->rank - place];
        fits = nt_dim_is(size, 1) || !nt_dim_conflict(size, target->dims[target->rank - place]);
    }
    if (fits)
        return NT_OK;
    nt_dim_pool *pool = node->inputs[index]->graph->dims;
    return nt_fail(NT_ERR_SHAPE, "input %zu has shape %s, which doesn't broadcast to %s", index,
                   nt_type_format(pool, type).text, nt_type_format(pool, target).text);
}

nt_status nt_infer_broadcast(nt_ir_graph *graph, nt_ir_node *node)
{
    nt_shape shape;
    NT_TRY(nt_broadcast_inputs(graph, node, &shape));
    return nt_set_result(node, &shape);
}
