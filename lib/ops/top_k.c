/* TopK. The result is always sorted, which `sorted=0` permits too. */
#include <math.h>

#include "ops/arithmetic.h"

static nt_status infer_top_k(nt_ir_graph *graph, nt_ir_node *node)
{
    NT_TRY(nt_expect_vector(node, 1, nt_dim_of(1)));
    nt_int_list k;
    NT_TRY(nt_read_list(node, 1, 1, &k));
    int axis = (int)nt_rule_attr(node, "axis")->i;
    nt_shape shape;
    nt_shape_of(nt_input_type(node, 0), &shape);
    nt_dim size = shape.dims[axis];
    nt_dim kept = k.items ? k.items[0] : nt_dim_fresh(graph->dims, nt_bound_of(size));
    if (nt_dim_most(kept) < 0 || nt_dim_least(kept) > nt_dim_most(size))
        return nt_fail(NT_ERR_SHAPE, "k is %s, but axis %d has size %s", nt_dim_text(graph->dims, kept), axis,
                       nt_dim_text(graph->dims, size));
    shape.dims[axis] = kept;
    NT_TRY(nt_set_output(node, 1, NT_INT64, &shape));
    return nt_set_result(node, &shape);
}

/* The best elements of one line so far, as offsets in `x`, in a heap with the worst of them on top. */
typedef struct ranking {
    const nt_view *x;
    nt_order winning;
    size_t *heap;
} ranking;

/* NaN is the largest of all, and a tie goes to the earlier element. */
static bool ranks_before(const ranking *r, size_t a, size_t b)
{
    nt_order order = nt_compare(r->x, a, r->x, b);
    if (order == NT_UNORDERED) {
        if (!isnan(nt_view_number(r->x, a)))
            order = NT_LESS;
        else
            order = isnan(nt_view_number(r->x, b)) ? NT_EQUAL : NT_GREATER;
    }
    return order == NT_EQUAL ? a < b : order == r->winning;
}

/* Puts `element` in the place of the heap's item `at`, and lets it sink. */
static void sink(const ranking *r, size_t count, size_t at, size_t element)
{
    for (size_t child = 2 * at + 1; child < count; child = 2 * at + 1) {
        if (child + 1 < count && ranks_before(r, r->heap[child], r->heap[child + 1]))
            child++;
        if (!ranks_before(r, element, r->heap[child]))
            break;
        r->heap[at] = r->heap[child];
        at = child;
    }
    r->heap[at] = element;
}

/* Leaves the best `k` in `heap`, best first. */
static void rank_line(const ranking *r, size_t first, size_t size, size_t inner, size_t k)
{
    for (size_t i = k; i-- > 0;)
        sink(r, k, i, first + i * inner);
    for (size_t i = k; i < size; i++) {
        if (ranks_before(r, first + i * inner, r->heap[0]))
            sink(r, k, 0, first + i * inner);
    }
    for (size_t last = k - 1; last > 0; last--) {
        size_t worst = r->heap[0];
        sink(r, last, 0, r->heap[last]);
        r->heap[last] = worst;
    }
}

static nt_status run_top_k(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    const nt_view *values = call->outputs[0];
    const nt_view *indices = nt_kernel_output(call, 1);
    int axis = (int)nt_kernel_attr(call, "axis")->i;
    size_t size = (size_t)x->dims[axis];
    size_t k = (size_t)values->dims[axis];
    if (k == 0 || values->count == 0)
        return NT_OK;
    ranking r = { .x = x,
                  .winning = nt_kernel_attr(call, "largest")->i ? NT_GREATER : NT_LESS,
                  .heap = nt_alloc(call->allocator, k, sizeof *r.heap) };
    if (!r.heap)
        return NT_ERR_MEMORY;

    size_t inner = nt_view_span(x, axis + 1, x->rank);
    size_t width = nt_view_element_size(x);
    for (size_t line = 0; line < values->count / k; line++) {
        size_t first = nt_line_start(line, size, inner);
        rank_line(&r, first, size, inner, k);
        for (size_t i = 0; i < k; i++) {
            size_t to = nt_line_start(line, k, inner) + i * inner;
            memcpy((char *)values->data + to * width, (const char *)x->data + r.heap[i] * width, width);
            if (indices)
                nt_view_set_integer(indices, to, (int64_t)((r.heap[i] - first) / inner));
        }
    }
    nt_free(call->allocator, r.heap);
    return NT_OK;
}

const nt_op nt_op_top_k = {
    .name = "TopK",
    .inputs = { 2, 2 },
    .outputs = { 1, 2 },
    NT_TAKES_LIST,
    .dtypes = NT_NUMBERS,
    .attrs = NT_RULES(NT_RULE_INT("axis", -1, NT_USE_AXIS), NT_RULE_SWITCH("largest", 1),
                      NT_RULE_SWITCH("sorted", 1)),
    .infer = infer_top_k,
    .reference = run_top_k,
};
