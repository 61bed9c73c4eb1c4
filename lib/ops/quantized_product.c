/* Convolutions and matrix products of quantized numbers. Each borrows the rule and the kernel of its float
 * operator, which it runs in float64, where these sums are exact. */
#include "ops/broadcast.h"
#include "ops/quantize.h"
#include "ops/window.h"

/* Where an operator has a factor's operands. A scale of 0 means none. */
typedef struct factor {
    size_t data;
    size_t scale;
    size_t zero_point;
} factor;

typedef struct product_form {
    const nt_op *real;
    factor factors[2];
    factor result; /* with no scale, the result is the sums in int32 */
    size_t bias;   /* or 0 */
} product_form;

static bool is_conv(const product_form *form)
{
    return form->real == &nt_op_conv;
}

/* A vector has a number for each row of the left matrix, or each column of the right. A tensor of higher
 * rank broadcasts to the factor, and has size 1 along the axis that is summed. */
static nt_status check_matrix_parameter(const nt_ir_node *node, size_t index, size_t data, bool is_left)
{
    const nt_type *parameter = nt_input_type(node, index);
    const nt_type *matrix = nt_input_type(node, data);
    if (matrix->rank == 1)
        return nt_expect_scalar(node, index);
    if (parameter->rank == 1)
        return nt_expect_vector(node, index, matrix->dims[matrix->rank - (is_left ? 2 : 1)]);
    if (nt_dim_conflict(parameter->dims[parameter->rank - (is_left ? 1 : 2)], nt_dim_of(1)))
        return nt_fail_inputs(node, data, index, "don't agree: it varies along the axis that is summed");
    return nt_expect_broadcast_to(node, index, matrix);
}

/* A scale or a zero point. */
static nt_status check_parameter(const nt_ir_node *node, size_t index, size_t side)
{
    const product_form *form = node->op->variant;
    size_t data = form->factors[side].data;
    if (index == 0 || !nt_has_input(node, index) || nt_type_is_single(nt_input_type(node, index)))
        return NT_OK;
    if (!is_conv(form))
        return check_matrix_parameter(node, index, data, side == 0);
    return side == 0 ? nt_expect_scalar(node, index)
                     : nt_expect_vector(node, index, nt_input_type(node, data)->dims[0]);
}

static nt_status infer_product(nt_ir_graph *graph, nt_ir_node *node)
{
    const product_form *form = node->op->variant;
    nt_ir_value *operands[] = { node->inputs[form->factors[0].data], node->inputs[form->factors[1].data] };
    nt_ir_node real = *node;
    real.inputs = operands;
    real.n_inputs = NT_COUNT_OF(operands);
    NT_TRY(form->real->infer(graph, &real));
    node->attrs = real.attrs;
    node->n_attrs = real.n_attrs;

    for (size_t side = 0; side < NT_COUNT_OF(form->factors); side++) {
        const factor *f = &form->factors[side];
        NT_TRY(nt_expect_zero_point_of(node, f->zero_point, f->data));
        NT_TRY(check_parameter(node, f->scale, side));
        NT_TRY(check_parameter(node, f->zero_point, side));
    }
    if (form->bias)
        NT_TRY(nt_expect_vector(node, form->bias, operands[1]->type.dims[0]));
    nt_shape shape;
    nt_shape_of(&node->outputs[0]->type, &shape);
    if (!form->result.scale)
        return nt_set_output(node, 0, NT_INT32, &shape);
    NT_TRY(nt_expect_scalar(node, form->result.scale));
    NT_TRY(nt_expect_scalar(node, form->result.zero_point));
    return nt_set_output(node, 0, nt_input_type(node, form->result.zero_point)->dtype, &shape);
}

/* The element of `parameter` that goes with an element of `tensor`. A vector lies along `axis`, and
 * anything else is broadcast. `lacking` is how far from the end `tensor` lacks an axis, or 0. */
static size_t place_in(const nt_view *parameter, const nt_view *tensor, size_t element, int axis, int lacking)
{
    if (!parameter || parameter->count == 1)
        return 0;
    if (parameter->rank == 1)
        return element / nt_view_span(tensor, axis + 1, tensor->rank) % parameter->count;
    size_t place = 0;
    size_t stride = 1;
    int next = tensor->rank - 1;
    for (int back = 1; back <= parameter->rank; back++) {
        size_t size = (size_t)parameter->dims[parameter->rank - back];
        size_t extent = back == lacking ? 1 : (size_t)tensor->dims[next--];
        place += element % extent % size * stride;
        element /= extent;
        stride *= size;
    }
    return place;
}

static void subtract_zero_points(const nt_kernel_call *call, size_t side, const nt_view *centered)
{
    const product_form *form = call->op->variant;
    const nt_view *data = call->inputs[form->factors[side].data];
    const nt_view *zero_points = nt_kernel_input(call, form->factors[side].zero_point);
    int axis = is_conv(form) ? 0 : data->rank - 2 + (int)side;
    for (size_t i = 0; i < data->count; i++) {
        int64_t zero_point = nt_level_load(zero_points, place_in(zero_points, data, i, axis, 0));
        nt_view_set_number(centered, i, (double)(nt_view_integer(data, i) - zero_point));
    }
}

/* The scale of one factor at an element of the result, which lacks an axis if the other is a vector. */
static double scale_at(const nt_kernel_call *call, size_t side, size_t element)
{
    const product_form *form = call->op->variant;
    const nt_view *y = call->outputs[0];
    const nt_view *scales = call->inputs[form->factors[side].scale];
    bool by_vector = call->inputs[form->factors[1 - side].data]->rank == 1;
    int axis = side == 0 && !by_vector ? y->rank - 2 : y->rank - 1;
    int lacking = by_vector ? (int)side + 1 : 0;
    return nt_view_number(scales, place_in(scales, y, element, is_conv(form) ? 1 : axis, lacking));
}

static void write_result(const nt_kernel_call *call, const double *sums)
{
    const product_form *form = call->op->variant;
    const nt_view *y = call->outputs[0];
    const nt_view *bias = form->bias ? nt_kernel_input(call, form->bias) : NULL;
    for (size_t i = 0; i < y->count; i++) {
        if (!form->result.scale) {
            nt_view_set_integer(y, i, (int64_t)sums[i]);
            continue;
        }
        double sum = sums[i] + (double)nt_level_load(bias, place_in(bias, y, i, 1, 0));
        double ratio =
            scale_at(call, 0, i) * scale_at(call, 1, i) / nt_view_number(call->inputs[form->result.scale], 0);
        nt_level_store(y, i, sum * ratio, nt_level_load(call->inputs[form->result.zero_point], 0));
    }
}

static nt_status multiply(const nt_kernel_call *call, nt_view *centered, nt_view *sums)
{
    const product_form *form = call->op->variant;
    for (size_t side = 0; side < NT_COUNT_OF(form->factors); side++) {
        NT_TRY(nt_scratch_view(call, NT_FLOAT64, call->inputs[form->factors[side].data], &centered[side]));
        subtract_zero_points(call, side, &centered[side]);
    }
    NT_TRY(nt_scratch_view(call, NT_FLOAT64, call->outputs[0], sums));
    nt_kernel_call real = *call;
    real.op = form->real;
    real.inputs = (const nt_view *[]){ &centered[0], &centered[1] };
    real.n_inputs = 2;
    real.outputs = (const nt_view *[]){ sums };
    NT_TRY(form->real->reference(&real));
    write_result(call, sums->data);
    return NT_OK;
}

static nt_status run_product(const nt_kernel_call *call)
{
    nt_view centered[2] = { 0 };
    nt_view sums = { 0 };
    nt_status status = multiply(call, centered, &sums);
    nt_free(call->allocator, centered[0].data);
    nt_free(call->allocator, centered[1].data);
    nt_free(call->allocator, sums.data);
    return status;
}

enum {
    FLOAT32 = NT_ONLY(NT_FLOAT32)
};

const nt_op nt_op_conv_integer = {
    .name = "ConvInteger",
    .inputs = { 2, 4 },
    .outputs = { 1, 1 },
    .dtypes = NT_BYTE_LEVELS,
    .operand_dtypes = { NT_BYTE_LEVELS, NT_BYTE_LEVELS, NT_BYTE_LEVELS, NT_BYTE_LEVELS },
    .attrs = NT_RULES(NT_WINDOW_RULES(NT_USE_OPTIONAL), NT_RULE_INT("group", 1, NT_USE_DEFAULT)),
    .variant = &(const product_form){ .real = &nt_op_conv, .factors = { { 0, 0, 2 }, { 1, 0, 3 } } },
    .infer = infer_product,
    .reference = run_product,
};

const nt_op nt_op_matmul_integer = {
    .name = "MatMulInteger",
    .inputs = { 2, 4 },
    .outputs = { 1, 1 },
    .dtypes = NT_BYTE_LEVELS,
    .operand_dtypes = { NT_BYTE_LEVELS, NT_BYTE_LEVELS, NT_BYTE_LEVELS, NT_BYTE_LEVELS },
    .variant = &(const product_form){ .real = &nt_op_matmul, .factors = { { 0, 0, 2 }, { 1, 0, 3 } } },
    .infer = infer_product,
    .reference = run_product,
};

const nt_op nt_op_qlinear_conv = {
    .name = "QLinearConv",
    .inputs = { 8, 9 },
    .outputs = { 1, 1 },
    .dtypes = NT_ONLY(NT_INT32), /* the bias */
    .operand_dtypes = { NT_BYTE_LEVELS, FLOAT32, NT_BYTE_LEVELS, NT_BYTE_LEVELS, FLOAT32, NT_BYTE_LEVELS,
                        FLOAT32, NT_BYTE_LEVELS },
    .attrs = NT_RULES(NT_WINDOW_RULES(NT_USE_OPTIONAL), NT_RULE_INT("group", 1, NT_USE_DEFAULT)),
    .variant = &(const product_form){ &nt_op_conv, { { 0, 1, 2 }, { 3, 4, 5 } }, { 0, 6, 7 }, 8 },
    .infer = infer_product,
    .reference = run_product,
};

const nt_op nt_op_qlinear_matmul = {
    .name = "QLinearMatMul",
    .inputs = { 8, 8 },
    .outputs = { 1, 1 },
    .dtypes = NT_SCALES,
    .operand_dtypes = { NT_BYTE_LEVELS, 0, NT_BYTE_LEVELS, NT_BYTE_LEVELS, 0, NT_BYTE_LEVELS, 0,
                        NT_BYTE_LEVELS },
    .variant = &(const product_form){ &nt_op_matmul, { { 0, 1, 2 }, { 3, 4, 5 } }, { 0, 6, 7 }, 0 },
    .infer = infer_product,
    .reference = run_product,
};
