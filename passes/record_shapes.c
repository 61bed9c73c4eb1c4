/* Records the shapes that a saved Caffe2 cut carries for the real Caffe2: those of every value, and those of
 * each partition's outputs at each smaller batch, to which Caffe2 trims them. */
#include <inttypes.h>
#include <stdlib.h>

#include "passes/pass.h"

/* Past this Caffe2 is left to infer them, as the table would dwarf the net. */
enum {
    LARGEST_TABULATED_BATCH = 4096
};

nt_status nt_describe_edge(const nt_lowered *lowered, nt_arena *arena, const nt_edge *edge, nt_port *port)
{
    const nt_ir_value *value = nt_edge_value(lowered, edge);
    nt_port described = { .name = edge->name, .rank = NT_UNKNOWN };
    if (value)
        NT_TRY(nt_type_describe(&lowered->graph->arena, lowered->graph->dims, &value->type, &described));
    return nt_port_copy(arena, &described, port);
}

/* What comes from outside, by name, and then the rest by their writers: a cut changes neither. */
static int by_origin(const void *left, const void *right)
{
    const nt_edge *a = *(const nt_edge *const *)left;
    const nt_edge *b = *(const nt_edge *const *)right;
    int64_t a_position = a->writer ? a->writer->op->net_pos : NT_UNKNOWN;
    int64_t b_position = b->writer ? b->writer->op->net_pos : NT_UNKNOWN;
    if (a_position != b_position)
        return a_position < b_position ? -1 : 1;
    return strcmp(a->name, b->name);
}

/* Most nets are in that order but for the names from outside, and sorting them would be slow. */
static void sort_edges(const nt_list *edges, const nt_edge **sorted)
{
    size_t count = 0;
    for (size_t i = 0; i < edges->count; i++) {
        if (!((const nt_edge *)edges->items[i])->writer)
            sorted[count++] = edges->items[i];
    }
    size_t n_unsorted = count;
    for (size_t i = 0; i < edges->count; i++) {
        if (!((const nt_edge *)edges->items[i])->writer)
            continue;
        sorted[count++] = edges->items[i];
        if (count > 1 && n_unsorted < edges->count && by_origin(&sorted[count - 2], &sorted[count - 1]) > 0)
            n_unsorted = edges->count;
    }
    qsort(sorted, n_unsorted, sizeof(nt_edge *), by_origin);
}

static bool have_same_type(const nt_ir_value *a, const nt_ir_value *b)
{
    bool same = a && b && a->type.dtype == b->type.dtype && a->type.rank == b->type.rank &&
                a->type.quantization == b->type.quantization && a->type.item == b->type.item;
    for (int axis = 0; same && axis < a->type.rank; axis++)
        same = nt_dim_equal(a->type.dims[axis], b->type.dims[axis]);
    return same;
}

nt_status nt_record_all_shapes(nt_rewrite *rw, nt_model *model)
{
    const nt_lowered *lowered = rw->lowered;
    size_t count = lowered->flow.edges.count;
    nt_port *shapes = nt_arena_alloc(&model->arena, count, sizeof *shapes);
    const nt_edge **edges = nt_arena_alloc(&rw->arena, count, sizeof(nt_edge *));
    if (!shapes || !edges)
        return NT_ERR_MEMORY;
    sort_edges(&lowered->flow.edges, edges);
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && have_same_type(nt_edge_value(lowered, edges[i - 1]), nt_edge_value(lowered, edges[i])))
            shapes[i] = shapes[i - 1];
        else
            NT_TRY(nt_describe_edge(lowered, &model->arena, edges[i], &shapes[i]));
        shapes[i].name = edges[i]->name;
    }
    model->shapes = shapes;
    model->n_shapes = count;
    return NT_OK;
}

typedef struct batch_sizes {
    int64_t real;
    int64_t largest;
} batch_sizes;

static nt_range range_at_batch(const void *argument, const char *symbol, nt_range range)
{
    const batch_sizes *batch = argument;
    nt_dim_type type = nt_dim_type_of(symbol);
    if (type == NT_DIM_BATCH)
        return nt_range_between(batch->real, batch->real);
    if (nt_dim_type_follows_batch(type) && range.most != INT64_MAX && range.most % batch->largest == 0)
        range.most = range.most / batch->largest * batch->real;
    return range;
}

static bool fits(const nt_port *given, const nt_port *bound)
{
    bool does_fit = given->rank == bound->rank;
    for (int axis = 0; does_fit && axis < given->rank; axis++)
        does_fit = bound->dims[axis] >= 0 ? given->dims[axis] == bound->dims[axis]
                                          : given->dims[axis] <= bound->bounds[axis];
    return does_fit;
}

/* A later hint for one size replaces an earlier, so only the first that is met counts. */
static nt_status apply_given(const nt_rewrite *rw, const nt_port *port, int64_t *table)
{
    const nt_batch_hint *hint = rw->hints ? nt_name_map_get(&rw->hints->by_batch, port->name) : NULL;
    for (; hint; hint = hint->earlier) {
        if (!fits(&hint->shape, port))
            return nt_fail(NT_ERR_SHAPE, "'%s' is given as %s at batch %" PRId64 ", but is at most %s",
                           port->name, nt_shape_format(hint->shape.rank, hint->shape.dims).text,
                           hint->batch_size, nt_shape_format(port->rank, port->bounds).text);
        int64_t *row =
            hint->batch_size < rw->model->max_batch_size ? table + (hint->batch_size - 1) * port->rank : NULL;
        if (row && port->rank > 0 && row[0] == NT_UNKNOWN)
            memcpy(row, hint->shape.dims, (size_t)port->rank * sizeof *row);
    }
    return NT_OK;
}

static nt_status tabulate(nt_rewrite *rw, const nt_edge *edge, const nt_port *port, const int64_t **result)
{
    batch_sizes batch = { .largest = rw->model->max_batch_size };
    size_t count = (size_t)(batch.largest - 1) * (size_t)port->rank;
    int64_t *table = nt_arena_alloc(&rw->model->arena, count, sizeof *table);
    if (!table)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < count; i++)
        table[i] = NT_UNKNOWN;
    NT_TRY(apply_given(rw, port, table));

    const nt_dim *dims = nt_edge_value(rw->lowered, edge)->type.dims;
    int64_t *size = table;
    for (batch.real = 1; batch.real < batch.largest; batch.real++) {
        for (int axis = 0; axis < port->rank; axis++, size++) {
            int64_t most = nt_dim_range_if(dims[axis], range_at_batch, &batch).most;
            if (*size == NT_UNKNOWN)
                *size = most < 0 ? 0 : most;
        }
    }
    *result = table;
    return NT_OK;
}

static bool can_tabulate(const nt_port *port)
{
    bool can = port->rank != NT_UNKNOWN;
    for (int axis = 0; can && axis < port->rank; axis++)
        can = port->bounds[axis] != NT_UNKNOWN;
    return can;
}

nt_status nt_record_batch_shapes(nt_rewrite *rw, const nt_stage *stage, nt_net_op *op)
{
    int64_t largest = rw->model->max_batch_size;
    bool can = largest > 1 && largest <= LARGEST_TABULATED_BATCH &&
               largest == nt_hint_set_bound(&rw->model->hints, NT_BATCH_SYMBOL);
    for (size_t i = 0; can && i < stage->outputs.count; i++)
        can = can_tabulate(&op->output_ports[i]);
    if (!can)
        return NT_OK;
    const int64_t **tables = nt_arena_alloc(&rw->model->arena, stage->outputs.count, sizeof *tables);
    if (!tables)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < stage->outputs.count; i++)
        NT_TRY(tabulate(rw, stage->outputs.items[i], &op->output_ports[i], &tables[i]));
    ((nt_op_detail *)op->detail)->batch_shapes = tables;
    return NT_OK;
}
