/* Pooling. A window that sees nothing has the maximum -inf, at index -1, and the mean NaN. */
#include <math.h>

#include "ops/window.h"

/* The second output, if there is one, is MaxPool's indices. */
static nt_status infer_pool(nt_ir_graph *graph, nt_ir_node *node)
{
    nt_shape shape;
    NT_TRY(nt_window_infer(graph, node, &shape));
    NT_TRY(nt_set_output(node, 1, NT_INT64, &shape));
    return nt_set_result(node, &shape);
}

/* NaN beats every number. */
static bool exceeds(double number, double peak)
{
    return number > peak || (isnan(number) && !isnan(peak));
}

static size_t to_column_major(const nt_window *window, size_t offset)
{
    size_t transposed = 0;
    for (int axis = window->rank - 1; axis >= 0; axis--) {
        size_t size = (size_t)window->input[axis];
        transposed = transposed * size + offset % size;
        offset /= size;
    }
    return transposed;
}

static nt_status run_max_pool(const nt_kernel_call *call)
{
    const nt_view *y = call->outputs[0];
    const nt_view *indices = nt_kernel_output(call, 1);
    bool is_column_major = nt_kernel_attr(call, "storage_order")->i;
    nt_window window = nt_window_of(call);
    for (size_t i = 0; i < y->count; i++) {
        size_t plane = i / window.output_plane * window.input_plane;
        double peak = -INFINITY;
        int64_t index = -1;
        nt_taps taps;
        for (bool more = nt_taps_start(&taps, &window, i % window.output_plane); more;
             more = nt_taps_next(&taps)) {
            double number = nt_view_number(call->inputs[0], plane + taps.in_input);
            if (index >= 0 && !exceeds(number, peak))
                continue;
            peak = number;
            index = (int64_t)(plane +
                              (is_column_major ? to_column_major(&window, taps.in_input) : taps.in_input));
        }
        nt_view_set_number(y, i, peak);
        if (indices)
            nt_view_set_integer(indices, i, index);
    }
    return NT_OK;
}

const nt_op nt_op_max_pool = {
    .name = "MaxPool",
    .inputs = { 1, 1 },
    .outputs = { 1, 2 },
    .dtypes = NT_FLOATS | NT_ONLY(NT_INT8) | NT_ONLY(NT_UINT8),
    .attrs = NT_RULES(NT_WINDOW_RULES(NT_USE_REQUIRED), NT_RULE_SWITCH("ceil_mode", 0),
                      NT_RULE_SWITCH("storage_order", 0)),
    .infer = infer_pool,
    .reference = run_max_pool,
};

static nt_status run_average_pool(const nt_kernel_call *call)
{
    const nt_view *y = call->outputs[0];
    bool counts_pads = nt_kernel_attr(call, "count_include_pad")->i;
    nt_window window = nt_window_of(call);
    for (size_t i = 0; i < y->count; i++) {
        size_t plane = i / window.output_plane * window.input_plane;
        double sum = 0;
        double count = 0;
        nt_taps taps;
        for (bool more = nt_taps_start(&taps, &window, i % window.output_plane); more;
             more = nt_taps_next(&taps)) {
            sum += nt_view_number(call->inputs[0], plane + taps.in_input);
            count++;
        }
        nt_view_set_number(y, i, sum / (counts_pads ? taps.n_padded : count));
    }
    return NT_OK;
}

const nt_op nt_op_average_pool = {
    .name = "AveragePool",
    .inputs = { 1, 1 },
    .outputs = { 1, 1 },
    .dtypes = NT_FLOATS,
    .attrs = NT_RULES(NT_WINDOW_RULES(NT_USE_REQUIRED), NT_RULE_SWITCH("ceil_mode", 0),
                      NT_RULE_SWITCH("count_include_pad", 0)),
    .infer = infer_pool,
    .reference = run_average_pool,
};

static nt_status infer_global_pool(nt_ir_graph *graph, nt_ir_node *node)
{
    (void)graph;
    NT_TRY(nt_expect_rank(node, 0, 2, NT_MAX_RANK));
    nt_shape shape;
    nt_shape_of(nt_input_type(node, 0), &shape);
    for (int axis = 2; axis < shape.rank; axis++)
        shape.dims[axis] = nt_dim_of(1);
    return nt_set_result(node, &shape);
}

static nt_status run_global_max_pool(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    size_t size = nt_view_span(x, 2, x->rank);
    for (size_t plane = 0; plane < call->outputs[0]->count; plane++) {
        double peak = -INFINITY;
        for (size_t i = 0; i < size; i++) {
            double number = nt_view_number(x, plane * size + i);
            if (exceeds(number, peak))
                peak = number;
        }
        nt_view_set_number(call->outputs[0], plane, peak);
    }
    return NT_OK;
}

static nt_status run_global_average_pool(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    size_t size = nt_view_span(x, 2, x->rank);
    for (size_t plane = 0; plane < call->outputs[0]->count; plane++) {
        double sum = 0;
        for (size_t i = 0; i < size; i++)
            sum += nt_view_number(x, plane * size + i);
        nt_view_set_number(call->outputs[0], plane, sum / (double)size);
    }
    return NT_OK;
}

#define GLOBAL_POOL .inputs = { 1, 1 }, .outputs = { 1, 1 }, .dtypes = NT_FLOATS, .infer = infer_global_pool

const nt_op nt_op_global_max_pool = {
    .name = "GlobalMaxPool",
    GLOBAL_POOL,
    .reference = run_global_max_pool,
};

const nt_op nt_op_global_average_pool = {
    .name = "GlobalAveragePool",
    GLOBAL_POOL,
    .reference = run_global_average_pool,
};

/* LpPool and GlobalLpPool */

static nt_status infer_lp_pool(nt_ir_graph *graph, nt_ir_node *node)
{
    int64_t p = nt_rule_attr(node, "p")->i;
    if (p < 1)
        return nt_fail(NT_ERR_GRAPH, "p is %" PRId64 ", but must be at least 1", p);
    return nt_rule_attr(node, "kernel_shape") ? infer_pool(graph, node) : infer_global_pool(graph, node);
}

static nt_status run_lp_pool(const nt_kernel_call *call)
{
    const nt_view *y = call->outputs[0];
    double p = (double)nt_kernel_attr(call, "p")->i;
    nt_window window = nt_window_of(call);
    for (size_t i = 0; i < y->count; i++) {
        size_t plane = i / window.output_plane * window.input_plane;
        double powers = 0;
        nt_taps taps;
        for (bool more = nt_taps_start(&taps, &window, i % window.output_plane); more;
             more = nt_taps_next(&taps))
            powers += pow(fabs(nt_view_number(call->inputs[0], plane + taps.in_input)), p);
        nt_view_set_number(y, i, pow(powers, 1 / p));
    }
    return NT_OK;
}

const nt_op nt_op_lp_pool = {
    .name = "LpPool",
    .inputs = { 1, 1 },
    .outputs = { 1, 1 },
    .dtypes = NT_FLOATS,
    .attrs = NT_RULES(NT_WINDOW_RULES(NT_USE_REQUIRED), NT_RULE_SWITCH("ceil_mode", 0),
                      NT_RULE_INT("p", 2, NT_USE_DEFAULT)),
    .infer = infer_lp_pool,
    .reference = run_lp_pool,
};

static nt_status run_global_lp_pool(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    double p = (double)nt_kernel_attr(call, "p")->i;
    size_t size = nt_view_span(x, 2, x->rank);
    for (size_t plane = 0; plane < call->outputs[0]->count; plane++) {
        double powers = 0;
        for (size_t i = 0; i < size; i++)
            powers += pow(fabs(nt_view_number(x, plane * size + i)), p);
        nt_view_set_number(call->outputs[0], plane, pow(powers, 1 / p));
    }
    return NT_OK;
}

const nt_op nt_op_global_lp_pool = {
    .name = "GlobalLpPool",
    .inputs = { 1, 1 },
    .outputs = { 1, 1 },
    .dtypes = NT_FLOATS,
    .attrs = NT_RULES(NT_RULE_INT("p", 2, NT_USE_DEFAULT)),
    .infer = infer_lp_pool,
    .reference = run_global_lp_pool,
};
