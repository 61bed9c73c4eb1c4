/* Unique: the distinct elements of a tensor, or its distinct slices along an axis. */
#include <math.h>
#include <stdlib.h>

#include "ops/arithmetic.h"

enum {
    DISTINCT,
    FIRST_PLACES,
    INVERSE,
    COUNTS
};

/* A tensor as [blocks, count, width], of which the middle axis is compared. */
typedef struct slices {
    const nt_view *x;
    size_t blocks;
    size_t count;
    size_t width;
} slices;

static slices slices_of(const nt_view *x, const nt_attr *axis)
{
    int first = axis ? (int)axis->i : 0;
    int end = axis ? first + 1 : x->rank;
    return (slices){ x, x->count > 0 ? nt_view_span(x, 0, first) : 0, nt_view_span(x, first, end),
                     nt_view_span(x, end, x->rank) };
}

typedef struct entry {
    const slices *of; /* qsort passes nothing else to its comparison */
    size_t place;
    size_t first_place; /* of a slice that is equal to this one */
} entry;

/* NaNs are equal, and come last. */
static int compare_elements(const nt_view *x, size_t i, size_t j)
{
    nt_order order = nt_compare(x, i, x, j);
    if (order == NT_UNORDERED)
        return (isnan(nt_view_number(x, i)) != 0) - (isnan(nt_view_number(x, j)) != 0);
    return (order == NT_GREATER) - (order == NT_LESS);
}

static int compare_slices(const entry *a, const entry *b)
{
    const slices *s = a->of;
    for (size_t i = 0; i < s->blocks * s->width; i++) {
        size_t start = nt_line_start(i, s->count, s->width);
        int order = compare_elements(s->x, start + a->place * s->width, start + b->place * s->width);
        if (order != 0)
            return order;
    }
    return 0;
}

static int compare_places(size_t a, size_t b)
{
    return (a > b) - (a < b);
}

static int by_value(const void *left, const void *right)
{
    const entry *a = left;
    const entry *b = right;
    int order = compare_slices(a, b);
    return order != 0 ? order : compare_places(a->place, b->place);
}

static int by_first_place(const void *left, const void *right)
{
    const entry *a = left;
    const entry *b = right;
    int order = compare_places(a->first_place, b->first_place);
    return order != 0 ? order : compare_places(a->place, b->place);
}

/* An entry for each slice, in order of value, and the first of equal ones first. Give them to nt_free. */
static nt_status group_slices(const nt_allocator *allocator, const slices *s, entry **grouped)
{
    size_t bytes;
    NT_TRY(nt_shape_measure(NT_UINT8, 2, (int64_t[]){ (int64_t)s->count, sizeof(entry) }, NULL, &bytes));
    entry *entries = nt_alloc_buffer(allocator, bytes);
    if (!entries)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < s->count; i++)
        entries[i] = (entry){ s, i, i };
    qsort(entries, s->count, sizeof *entries, by_value);
    for (size_t i = 1; i < s->count; i++) {
        if (compare_slices(&entries[i - 1], &entries[i]) == 0)
            entries[i].first_place = entries[i - 1].first_place;
    }
    *grouped = entries;
    return NT_OK;
}

static nt_status count_distinct(nt_ir_value *x, const nt_attr *axis, nt_dim *count)
{
    const nt_view *view;
    NT_TRY(nt_ir_value_pin(x, &view));
    slices s = slices_of(view, axis);
    const nt_allocator *allocator = &x->graph->arena.allocator;
    entry *entries = NULL;
    nt_status status = group_slices(allocator, &s, &entries);
    *count = nt_dim_of(0);
    for (size_t i = 0; entries && i < s.count; i++)
        count->value += entries[i].place == entries[i].first_place;
    nt_free(allocator, entries);
    nt_ir_value_unpin(x);
    return status;
}

static nt_status infer_unique(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_type *x = nt_input_type(node, 0);
    const nt_attr *axis = nt_rule_attr(node, "axis");
    nt_shape all = { 1, { axis ? x->dims[axis->i] : nt_dim_product(graph->dims, x->dims, x->rank) } };
    nt_shape distinct = { .rank = 1 };
    if (node->inputs[0]->is_constant)
        NT_TRY(count_distinct(node->inputs[0], axis, &distinct.dims[0]));
    else
        distinct.dims[0] = nt_dim_fresh(graph->dims, nt_bound_of(all.dims[0]));
    NT_TRY(nt_set_output(node, FIRST_PLACES, NT_INT64, &distinct));
    NT_TRY(nt_set_output(node, INVERSE, NT_INT64, &all));
    NT_TRY(nt_set_output(node, COUNTS, NT_INT64, &distinct));
    if (!axis)
        return nt_set_result(node, &distinct);
    nt_shape shape;
    nt_shape_of(x, &shape);
    shape.dims[axis->i] = distinct.dims[0];
    return nt_set_result(node, &shape);
}

static void set_if_wanted(const nt_kernel_call *call, size_t output, size_t index, size_t number)
{
    if (nt_kernel_output(call, output))
        nt_view_set_integer(call->outputs[output], index, (int64_t)number);
}

/* Writes group `number`, whose entries begin at `first`, and returns how many it has. */
static size_t write_group(const nt_kernel_call *call, size_t number, const entry *first, const entry *end)
{
    const slices *s = first->of;
    const nt_view *y = call->outputs[DISTINCT];
    for (size_t block = 0; block < s->blocks; block++) {
        nt_copy_elements(y, block * (y->count / s->blocks) + number * s->width, s->x,
                         (block * s->count + first->place) * s->width, s->width);
    }
    size_t count = 0;
    for (const entry *e = first; e < end && e->first_place == first->place; e++, count++)
        set_if_wanted(call, INVERSE, e->place, number);
    set_if_wanted(call, FIRST_PLACES, number, first->place);
    set_if_wanted(call, COUNTS, number, count);
    return count;
}

static nt_status run_unique(const nt_kernel_call *call)
{
    slices s = slices_of(call->inputs[0], nt_kernel_attr(call, "axis"));
    entry *entries;
    NT_TRY(group_slices(call->allocator, &s, &entries));
    if (!nt_kernel_attr(call, "sorted")->i)
        qsort(entries, s.count, sizeof *entries, by_first_place);
    for (size_t done = 0, number = 0; done < s.count; number++)
        done += write_group(call, number, entries + done, entries + s.count);
    nt_free(call->allocator, entries);
    return NT_OK;
}

const nt_op nt_op_unique = {
    .name = "Unique",
    .inputs = { 1, 1 },
    .outputs = { 1, 4 },
    .shape_operands = NT_OPERAND(0),
    .dtypes = NT_CONVERTIBLE,
    .attrs =
        NT_RULES(NT_RULE("axis", NT_ATTR_INT, NT_USE_OPTIONAL | NT_USE_AXIS), NT_RULE_SWITCH("sorted", 1)),
    .infer = infer_unique,
    .reference = run_unique,
};
