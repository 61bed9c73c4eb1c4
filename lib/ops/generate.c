/* Operators that make a tensor out of a shape or a few scalars. */
#include <math.h>

#include "ops/kernel.h"
#include "ops/narrow.h"
#include "ops/track.h"

/* Shape and Size */

static int64_t clamp_axis(int64_t axis, int rank)
{
    if (axis < 0)
        return axis < -rank ? 0 : axis + rank;
    return axis > rank ? rank : axis;
}

static nt_status infer_shape(nt_ir_graph *graph, nt_ir_node *node)
{
    (void)graph;
    const nt_type *x = nt_input_type(node, 0);
    const nt_attr *given_end = nt_rule_attr(node, "end");
    int64_t start = clamp_axis(nt_rule_attr(node, "start")->i, x->rank);
    int64_t end = given_end ? clamp_axis(given_end->i, x->rank) : x->rank;
    if (end < start)
        end = start;
    nt_set_attr(node, nt_attr_int("start", start));
    nt_set_attr(node, nt_attr_int("end", end));

    int64_t length = end - start;
    NT_TRY(nt_ir_value_set_shape(node->outputs[0], NT_INT64, 1, &length));
    return nt_track_write(node->outputs[0], length > 0 ? x->dims + start : NULL);
}

static nt_status run_shape(const nt_kernel_call *call)
{
    size_t start = (size_t)nt_kernel_attr(call, "start")->i;
    for (size_t i = 0; i < call->outputs[0]->count; i++)
        nt_view_set_integer(call->outputs[0], i, call->inputs[0]->dims[start + i]);
    return NT_OK;
}

#define MEASURES                                                                                             \
    .inputs = { 1, 1 }, .outputs = { 1, 1 }, .flags = NT_OP_READS_ONLY_SHAPE, .dtypes = NT_ANY_DTYPE

const nt_op nt_op_shape = {
    .name = "Shape",
    MEASURES,
    .attrs = NT_RULES(NT_RULE_INT("start", 0, NT_USE_DEFAULT), NT_RULE("end", NT_ATTR_INT, NT_USE_OPTIONAL)),
    .infer = infer_shape,
    .reference = run_shape,
};

static nt_status infer_size(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_type *x = nt_input_type(node, 0);
    NT_TRY(nt_ir_value_set_shape(node->outputs[0], NT_INT64, 0, NULL));
    nt_dim count = nt_dim_product(graph->dims, x->dims, x->rank);
    return nt_track_write(node->outputs[0], &count);
}

static nt_status run_size(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    nt_view_set_integer(call->outputs[0], 0, (int64_t)nt_view_span(x, 0, x->rank));
    return NT_OK;
}

const nt_op nt_op_size = { .name = "Size", MEASURES, .infer = infer_size, .reference = run_size };

/* ConstantOfShape */

static nt_status add_default_value(nt_ir_graph *graph, nt_ir_node *node)
{
    nt_tensor *zero;
    NT_TRY(nt_tensor_new(&graph->arena.allocator, NT_FLOAT32, 1, (const int64_t[]){ 1 }, &zero));
    NT_TRY(nt_arena_keep_tensor(&graph->arena, zero));
    nt_view_set_number(&zero->view, 0, 0);
    nt_set_attr(node, (nt_attr){ .name = "value", .kind = NT_ATTR_TENSOR, .tensor = &zero->view });
    return NT_OK;
}

static nt_status infer_constant_of_shape(nt_ir_graph *graph, nt_ir_node *node)
{
    if (!nt_rule_attr(node, "value"))
        NT_TRY(add_default_value(graph, node));
    const nt_view *value = nt_rule_attr(node, "value")->tensor;
    if (!nt_dtype_in(value->dtype, NT_WHOLE_BYTES | NT_PACKED))
        return nt_fail(NT_ERR_UNSUPPORTED, "type %s is not supported for 'value'",
                       nt_dtype_name(value->dtype));
    if (value->count != 1)
        return nt_fail(NT_ERR_GRAPH, "attribute 'value' has %zu elements, but must have one", value->count);

    nt_shape shape;
    NT_TRY(nt_read_shape(graph->dims, node, 0, &shape));
    NT_TRY(nt_set_output(node, 0, value->dtype, &shape));
    if (!nt_track_applies(node))
        return NT_OK;
    nt_dim elements[NT_MAX_TRACKED];
    for (size_t i = 0; i < NT_MAX_TRACKED; i++)
        elements[i] = nt_dim_of(nt_view_integer(value, 0));
    return nt_track_write(node->outputs[0], elements);
}

static nt_status run_constant_of_shape(const nt_kernel_call *call)
{
    const nt_view *y = call->outputs[0];
    const void *element = nt_kernel_attr(call, "value")->tensor->data;
    if (nt_dtype_in(y->dtype, NT_PACKED))
        nt_fill_packed(y, element);
    else
        nt_fill(y->data, y->count, element, nt_view_element_size(y));
    return NT_OK;
}

const nt_op nt_op_constant_of_shape = {
    .name = "ConstantOfShape",
    .inputs = { 1, 1 },
    .outputs = { 1, 1 },
    .shape_operands = NT_OPERAND(0),
    .dtypes = NT_ONLY(NT_INT64),
    .attrs = NT_RULES(NT_RULE("value", NT_ATTR_TENSOR, NT_USE_OPTIONAL)),
    .infer = infer_constant_of_shape,
    .reference = run_constant_of_shape,
};

/* Range */

enum {
    START,
    LIMIT,
    DELTA,
    N_RANGE_INPUTS
};

typedef struct range_operand {
    bool is_known;
    nt_dim integer;
    double number;
} range_operand;

static nt_status read_range_operand(nt_ir_node *node, size_t index, range_operand *operand)
{
    NT_TRY(nt_expect_scalar(node, index));
    nt_ir_value *value = node->inputs[index];
    *operand = (range_operand){ .is_known = value->elements || value->is_constant };
    if (value->elements) {
        operand->integer = value->elements[0];
    } else if (value->is_constant) {
        const nt_view *view;
        NT_TRY(nt_ir_value_pin(value, &view));
        operand->integer = nt_dim_of(nt_view_integer(view, 0));
        operand->number = nt_view_number(view, 0);
        nt_ir_value_unpin(value);
    }
    return NT_OK;
}

static nt_status count_floats(const range_operand *operands, nt_dim *length)
{
    double start = operands[START].number;
    double limit = operands[LIMIT].number;
    double delta = operands[DELTA].number;
    double steps = delta == 0 ? NAN : ceil((limit - start) / delta);
    if (!(steps < 0x1p62))
        return nt_fail(NT_ERR_DATA, "a range from %g to %g by %g has no usable length", start, limit, delta);
    *length = nt_dim_of(steps > 0 ? (int64_t)steps : 0);
    return NT_OK;
}

static nt_status count_integers(nt_dim_pool *pool, const range_operand *operands, nt_dim *length)
{
    int64_t delta = operands[DELTA].integer.value;
    if (delta == 0)
        return nt_fail(NT_ERR_DATA, "delta is 0");
    nt_dim low = operands[delta > 0 ? START : LIMIT].integer;
    nt_dim high = operands[delta > 0 ? LIMIT : START].integer;
    if (nt_dim_most(high) <= nt_dim_least(low))
        *length = nt_dim_of(0);
    else
        *length = nt_dim_count_steps(pool, nt_dim_sub(pool, high, low), delta);
    return NT_OK;
}

static nt_status infer_range(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_attr *stash_type = nt_rule_attr(node, "stash_type");
    if (stash_type->i != NT_FLOAT32 && stash_type->i != NT_FLOAT64)
        return nt_refuse_attr(stash_type);

    range_operand operands[N_RANGE_INPUTS];
    bool is_known = true;
    for (size_t i = 0; i < N_RANGE_INPUTS; i++) {
        NT_TRY(read_range_operand(node, i, &operands[i]));
        is_known = is_known && operands[i].is_known;
    }
    nt_dtype dtype = nt_input_type(node, START)->dtype;
    nt_dim length;
    if (!is_known || !nt_dim_is_constant(operands[DELTA].integer))
        length = nt_dim_fresh(graph->dims, NT_UNKNOWN);
    else if (nt_dtype_in(dtype, NT_FLOATS))
        NT_TRY(count_floats(operands, &length));
    else
        NT_TRY(count_integers(graph->dims, operands, &length));
    return nt_ir_value_set_type(node->outputs[0], dtype, 1, &length);
}

static nt_status run_range(const nt_kernel_call *call)
{
    const nt_view *start = call->inputs[START];
    const nt_view *delta = call->inputs[DELTA];
    const nt_view *y = call->outputs[0];
    for (size_t i = 0; i < y->count; i++) {
        if (nt_dtype_in(y->dtype, NT_FLOATS))
            nt_view_set_number(y, i, nt_view_number(start, 0) + (double)i * nt_view_number(delta, 0));
        else
            nt_view_set_integer(y, i, nt_view_integer(start, 0) + (int64_t)i * nt_view_integer(delta, 0));
    }
    return NT_OK;
}

const nt_op nt_op_range = {
    .name = "Range",
    .inputs = { N_RANGE_INPUTS, N_RANGE_INPUTS },
    .outputs = { 1, 1 },
    .shape_operands = NT_OPERAND(START) | NT_OPERAND(LIMIT) | NT_OPERAND(DELTA),
    .dtypes = NT_FLOATS | NT_INDICES | NT_ONLY(NT_INT16),
    .attrs = NT_RULES(NT_RULE_INT("stash_type", NT_FLOAT32, NT_USE_DEFAULT)),
    .infer = infer_range,
    .reference = run_range,
};
