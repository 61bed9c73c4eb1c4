/* Comparisons, Boolean operators and Where. */
#include "ops/arithmetic.h"
#include "ops/broadcast.h"
#include "ops/walk.h"

static nt_status infer_comparison(nt_ir_graph *graph, nt_ir_node *node)
{
    nt_shape shape;
    NT_TRY(nt_broadcast_inputs(graph, node, &shape));
    return nt_set_output(node, 0, NT_BOOL, &shape);
}

/* Strings are only ever tested for equality. */
static nt_order order_of(const nt_view *a, size_t i, const nt_view *b, size_t k)
{
    if (a->dtype != NT_STRING)
        return nt_compare(a, i, b, k);
    return nt_string_equal(nt_view_string(a, i), nt_view_string(b, k)) ? NT_EQUAL : NT_LESS;
}

/* The variant is the set of orders that give true. */
static nt_status run_comparison(const nt_kernel_call *call)
{
    const unsigned *accepted = call->op->variant;
    const nt_view *y = call->outputs[0];
    const nt_view *a = call->inputs[0];
    const nt_view *b = call->inputs[1];
    nt_walk walk;
    for (nt_walk_views(&walk, y, (const nt_view *[]){ y, a, b }, 3); walk.length > 0; nt_walk_next(&walk)) {
        for (size_t i = 0; i < walk.length; i++) {
            nt_order order = order_of(a, nt_walk_at(&walk, 1, i), b, nt_walk_at(&walk, 2, i));
            nt_view_set_integer(y, nt_walk_at(&walk, 0, i), (order & *accepted) != 0);
        }
    }
    return NT_OK;
}

#define COMPARISON(orders)                                                                                   \
    .inputs = { 2, 2 }, .outputs = { 1, 1 }, .infer = infer_comparison, .reference = run_comparison,         \
    .variant = (const unsigned[])                                                                            \
    {                                                                                                        \
        orders                                                                                               \
    }

const nt_op nt_op_equal = { .name = "Equal",
                            .dtypes = NT_CONVERTIBLE | NT_ONLY(NT_STRING),
                            COMPARISON(NT_EQUAL) };
const nt_op nt_op_less = { .name = "Less", .dtypes = NT_NUMBERS, COMPARISON(NT_LESS) };
const nt_op nt_op_greater = { .name = "Greater", .dtypes = NT_NUMBERS, COMPARISON(NT_GREATER) };
const nt_op nt_op_less_or_equal = {
    .name = "LessOrEqual",
    .dtypes = NT_NUMBERS,
    COMPARISON(NT_LESS | NT_EQUAL),
};
const nt_op nt_op_greater_or_equal = {
    .name = "GreaterOrEqual",
    .dtypes = NT_NUMBERS,
    COMPARISON(NT_GREATER | NT_EQUAL),
};
const nt_op nt_op_xor = { .name = "Xor", .dtypes = NT_ONLY(NT_BOOL), COMPARISON(NT_LESS | NT_GREATER) };

#define CONNECTIVE(arithmetic)                                                                               \
    .inputs = { 2, 2 }, .outputs = { 1, 1 }, .dtypes = NT_ONLY(NT_BOOL), .infer = nt_infer_broadcast,        \
    .reference = nt_run_binary, .variant = (arithmetic)

const nt_op nt_op_and = { .name = "And", CONNECTIVE(&nt_minimum) };
const nt_op nt_op_or = { .name = "Or", CONNECTIVE(&nt_maximum) };

static nt_status run_not(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    for (size_t i = 0; i < x->count; i++)
        nt_view_set_integer(call->outputs[0], i, !nt_view_integer(x, i));
    return NT_OK;
}

const nt_op nt_op_not = {
    .name = "Not",
    .inputs = { 1, 1 },
    .outputs = { 1, 1 },
    .dtypes = NT_ONLY(NT_BOOL),
    .infer = nt_infer_same,
    .reference = run_not,
};

/* PyTorch writes expand(shape) as Expand(Where(Equal(shape, -1), 1, shape)), so a Where looks through an
 * Equal. */
static nt_status track_where(nt_ir_node *node)
{
    const nt_ir_node *test = node->inputs[0]->producer;
    nt_tracked result;
    if (!test || test->op != &nt_op_equal || test->is_folded || !nt_track_measure(node->outputs[0], &result))
        return NT_OK;

    nt_ir_value *values[] = { test->inputs[0], test->inputs[1], node->inputs[1], node->inputs[2] };
    nt_tracked operands[NT_COUNT_OF(values)];
    for (size_t k = 0; k < NT_COUNT_OF(values); k++) {
        NT_TRY(nt_track_read(values[k], &operands[k]));
        if (!operands[k].elements)
            return NT_OK;
    }
    nt_dim elements[NT_MAX_TRACKED];
    for (size_t i = 0; i < result.count; i++) {
        nt_dim a = nt_track_broadcast_element(&operands[0], &result, i);
        nt_dim b = nt_track_broadcast_element(&operands[1], &result, i);
        bool are_equal = nt_dim_equal(a, b);
        if (!are_equal && nt_dim_least(a) <= nt_dim_most(b) && nt_dim_least(b) <= nt_dim_most(a))
            return NT_OK;
        elements[i] = nt_track_broadcast_element(&operands[are_equal ? 2 : 3], &result, i);
    }
    return nt_track_write(node->outputs[0], elements);
}

static nt_status infer_where(nt_ir_graph *graph, nt_ir_node *node)
{
    nt_shape shape;
    NT_TRY(nt_broadcast_inputs(graph, node, &shape));
    NT_TRY(nt_set_output(node, 0, nt_input_type(node, 1)->dtype, &shape));
    NT_TRY(nt_dim_pool_take_status(graph->dims));
    return track_where(node);
}

static nt_status run_where(const nt_kernel_call *call)
{
    const nt_view *y = call->outputs[0];
    size_t size = nt_view_element_size(y);
    char *to = y->data;
    nt_walk walk;
    for (nt_walk_views(&walk, y, call->inputs, 3); walk.length > 0; nt_walk_next(&walk)) {
        for (size_t i = 0; i < walk.length; i++, to += size) {
            size_t chosen = nt_view_integer(call->inputs[0], nt_walk_at(&walk, 0, i)) ? 1 : 2;
            const char *from = call->inputs[chosen]->data;
            memcpy(to, from + nt_walk_at(&walk, chosen, i) * size, size);
        }
    }
    return NT_OK;
}

const nt_op nt_op_where = {
    .name = "Where",
    .inputs = { 3, 3 },
    .outputs = { 1, 1 },
    .dtypes = NT_WHOLE_BYTES | NT_ONLY(NT_STRING),
    .operand_dtypes = { NT_ONLY(NT_BOOL) },
    .infer = infer_where,
    .reference = run_where,
};
