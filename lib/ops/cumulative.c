/* Running totals along an axis. */
#include "ops/arithmetic.h"
#include "ops/rule.h"

static nt_status infer_cumulative(nt_ir_graph *graph, nt_ir_node *node)
{
    NT_TRY(nt_expect_rank(node, 0, 1, NT_MAX_RANK));
    NT_TRY(nt_expect_scalar(node, 1));
    return nt_infer_same(graph, node);
}

static void total_line(const nt_kernel_call *call, size_t start, size_t size, size_t inner)
{
    const nt_view *x = call->inputs[0];
    const nt_view *y = call->outputs[0];
    bool is_exclusive = nt_kernel_attr(call, "exclusive")->i;
    bool is_reversed = nt_kernel_attr(call, "reverse")->i;
    bool is_float = nt_dtype_in(x->dtype, NT_FLOATS);
    const nt_arithmetic *f = call->op->variant;
    uint64_t integer = f == &nt_multiplication;
    double number = (double)integer;
    for (size_t step = 0; step < size; step++) {
        size_t at = start + (is_reversed ? size - 1 - step : step) * inner;
        if (is_float) {
            double next = f->on_floats(number, nt_view_number(x, at));
            nt_view_set_number(y, at, is_exclusive ? number : next);
            number = next;
        } else {
            uint64_t next = f->on_unsigned(integer, (uint64_t)nt_view_integer(x, at));
            nt_view_set_integer(y, at, (int64_t)(is_exclusive ? integer : next));
            integer = next;
        }
    }
}

static nt_status run_cumulative(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    int64_t given = nt_view_integer(call->inputs[1], 0);
    if (given < -x->rank || given >= x->rank)
        return nt_fail(NT_ERR_DATA, "axis %" PRId64 " is out of range for rank %d", given, x->rank);
    if (x->count == 0)
        return NT_OK;

    int axis = nt_view_axis(call->inputs[1], 0, x->rank);
    size_t size = (size_t)x->dims[axis];
    size_t inner = nt_view_span(x, axis + 1, x->rank);
    for (size_t line = 0; line < x->count / size; line++)
        total_line(call, nt_line_start(line, size, inner), size, inner);
    return NT_OK;
}

static const nt_attr_rule cumulative_attrs[] = {
    NT_RULE_SWITCH("exclusive", 0),
    NT_RULE_SWITCH("reverse", 0),
    NT_RULES_END,
};

#define CUMULATIVE                                                                                           \
    .inputs = { 2, 2 }, .outputs = { 1, 1 }, .dtypes = NT_WIDE_NUMBERS,                                      \
    .operand_dtypes = { [1] = NT_INDICES }, .attrs = cumulative_attrs, .infer = infer_cumulative,            \
    .reference = run_cumulative

const nt_op nt_op_cum_sum = { .name = "CumSum", CUMULATIVE, .variant = &nt_addition };
const nt_op nt_op_cum_prod = { .name = "CumProd", CUMULATIVE, .variant = &nt_multiplication };
