#include "backend/row_rules.h"

#include "ops/heads.h"

static int rows_of(const nt_row_step *s, size_t operand)
{
    const nt_value *input = nt_node_input(s->node, operand);
    return input ? s->axes[input->index] : NT_UNKNOWN;
}

static const nt_type *type_of(const nt_row_step *s, size_t operand)
{
    return &s->core->inputs[operand]->type;
}

static int64_t int_attr(const nt_row_step *s, const char *name)
{
    const nt_attr *attr = nt_node_attr(s->node, name);
    return attr ? attr->i : 0;
}

/* Whether the operand has rows, on an axis as long as the result's. */
static bool carries_rows(const nt_row_step *s, size_t operand)
{
    int axis = rows_of(s, operand);
    return axis != NT_UNKNOWN && nt_dim_equal(type_of(s, operand)->dims[axis], s->result->dims[s->axis]);
}

static bool alone_has_rows(const nt_row_step *s, size_t operand)
{
    for (size_t i = 0; i < s->node->n_inputs; i++) {
        if ((rows_of(s, i) != NT_UNKNOWN) != (i == operand))
            return false;
    }
    return operand < s->node->n_inputs;
}

/* Broadcast to the result, it gives each row its own row, or the same as every other. */
static bool lines_up(const nt_row_step *s, size_t operand)
{
    if (!nt_node_input(s->node, operand))
        return true;
    const nt_type *type = type_of(s, operand);
    int axis = s->axis - (s->result->rank - type->rank);
    if (rows_of(s, operand) != NT_UNKNOWN)
        return rows_of(s, operand) == axis && carries_rows(s, operand);
    return axis < 0 || nt_dim_is(type->dims[axis], 1);
}

static bool elementwise(const nt_row_step *s)
{
    for (size_t i = 0; i < s->node->n_inputs; i++) {
        if (!lines_up(s, i))
            return false;
    }
    return true;
}

/* For operators that change the size of any axis that they work along, unless they leave it as it is. */
static bool keeps_size(const nt_row_step *s)
{
    return alone_has_rows(s, 0) && carries_rows(s, 0);
}

static bool keeps_axis(const nt_row_step *s)
{
    return keeps_size(s) && rows_of(s, 0) == s->axis;
}

static bool per_image(const nt_row_step *s)
{
    /* A second output counts places from the first image, or holds statistics of them all. */
    return keeps_axis(s) && s->axis == 0 && s->node->n_outputs == 1 && !int_attr(s, "training_mode");
}

static bool along_other_axis(const nt_row_step *s)
{
    return keeps_size(s) && rows_of(s, 0) != int_attr(s, "axis");
}

static bool before_axis(const nt_row_step *s)
{
    return s->axis < int_attr(s, "axis") && keeps_axis(s) && elementwise(s);
}

static bool concat(const nt_row_step *s)
{
    for (size_t i = 0; i < s->node->n_inputs; i++) {
        if (rows_of(s, i) != s->axis || !carries_rows(s, i))
            return false;
    }
    return s->axis != int_attr(s, "axis");
}

/* The elements keep their order, so a row stays whole if as many stretches come before it. */
static bool reshape(const nt_row_step *s)
{
    return alone_has_rows(s, 0) && nt_dim_equal(nt_dim_product(s->pool, type_of(s, 0)->dims, rows_of(s, 0)),
                                                nt_dim_product(s->pool, s->result->dims, s->axis));
}

static bool expand(const nt_row_step *s)
{
    return lines_up(s, 0);
}

static bool uniform(const nt_row_step *s)
{
    (void)s;
    return true;
}

static bool gather(const nt_row_step *s)
{
    return along_other_axis(s) || (alone_has_rows(s, 1) && carries_rows(s, 1));
}

static bool quantize(const nt_row_step *s)
{
    if (!keeps_axis(s) || int_attr(s, "block_size") != 0)
        return false;
    return s->node->inputs[1]->count == 1 || s->axis != int_attr(s, "axis");
}

static bool matmul(const nt_row_step *s)
{
    if (type_of(s, 0)->rank < 2 || type_of(s, 1)->rank < 2)
        return keeps_axis(s) && s->axis < type_of(s, 0)->rank - 1 && type_of(s, 1)->rank == 1;
    if (s->axis < s->result->rank - 2)
        return elementwise(s);
    size_t operand = s->axis == s->result->rank - 2 ? 0 : 1;
    return alone_has_rows(s, operand) && lines_up(s, operand);
}

static bool gemm(const nt_row_step *s)
{
    size_t operand = (size_t)s->axis;
    int axis = int_attr(s, operand == 0 ? "transA" : "transB") ? 1 - s->axis : s->axis;
    return rows_of(s, operand) == axis && carries_rows(s, operand) && rows_of(s, 1 - operand) == NT_UNKNOWN &&
           lines_up(s, 2);
}

/* The mask broadcasts to the four axes of the scores, and every other operand starts with the batch. */
static bool attention(const nt_row_step *s)
{
    for (size_t i = 0; i < s->node->n_inputs; i++) {
        if (!s->node->inputs[i])
            continue;
        const nt_type *type = type_of(s, i);
        bool has_batch_axis = i != NT_ATTENTION_MASK || type->rank == 4;
        bool is_shared = rows_of(s, i) == NT_UNKNOWN &&
                         (!has_batch_axis || (i == NT_ATTENTION_MASK && nt_dim_is(type->dims[0], 1)));
        if (!is_shared && !(has_batch_axis && rows_of(s, i) == 0 && carries_rows(s, i)))
            return false;
    }
    return s->axis == 0;
}

static bool is_one_for_all(const nt_row_step *s, size_t operand)
{
    const nt_value *input = nt_node_input(s->node, operand);
    return !input || input->count == 1;
}

static bool left_rows_by_matrix(const nt_row_step *s, size_t matrix)
{
    return keeps_axis(s) && s->axis < type_of(s, 0)->rank - 1 && type_of(s, matrix)->rank == 2;
}

static bool matmul_integer(const nt_row_step *s)
{
    return left_rows_by_matrix(s, 1) && is_one_for_all(s, 2);
}

static bool qlinear_matmul(const nt_row_step *s)
{
    return left_rows_by_matrix(s, 3) && is_one_for_all(s, 1) && is_one_for_all(s, 2) &&
           is_one_for_all(s, 6) && is_one_for_all(s, 7);
}

/* NULL unless the operand is a short constant. */
static const nt_dim *constant_list(const nt_row_step *s, size_t operand, size_t *count)
{
    const nt_dim *elements = NULL;
    if (!s->node->inputs[operand]->is_constant ||
        nt_ir_value_elements(s->core->inputs[operand], NT_MAX_TRACKED, &elements, count) != NT_OK)
        return NULL;
    return elements;
}

static bool spares_axis(const nt_row_step *s, size_t axes_operand)
{
    size_t count = 0;
    const nt_dim *axes = constant_list(s, axes_operand, &count);
    for (size_t i = 0; axes && i < count; i++) {
        if (nt_dim_is(axes[i], s->axis) || nt_dim_is(axes[i], s->axis - s->result->rank))
            return false;
    }
    return axes != NULL;
}

static bool cumulative(const nt_row_step *s)
{
    return keeps_axis(s) && spares_axis(s, 1);
}

/* With steps of 1, a slice that is as long as its axis is all of it. */
static bool slice(const nt_row_step *s)
{
    if (!keeps_axis(s) || !s->node->inputs[1]->is_constant)
        return false;
    if (!nt_node_input(s->node, 4) || (nt_node_input(s->node, 3) && spares_axis(s, 3)))
        return true;
    size_t count = 0;
    const nt_dim *steps = constant_list(s, 4, &count);
    for (size_t i = 0; steps && i < count; i++) {
        if (!nt_dim_is(steps[i], 1))
            return false;
    }
    return steps != NULL;
}

/* The size alone won't do: pads of 1 and -1 shift the rows. */
static bool pad(const nt_row_step *s)
{
    if (!keeps_axis(s) || !s->node->inputs[1]->is_constant)
        return false;
    if (nt_node_input(s->node, 3))
        return spares_axis(s, 3);
    size_t count = 0;
    const nt_dim *pads = constant_list(s, 1, &count);
    return pads && nt_dim_is(pads[s->axis], 0);
}

typedef struct rule {
    bool (*holds)(const nt_row_step *s);
    const char *operators; /* each between spaces */
} rule;

static const rule rules[] = {
    { elementwise, " Abs Acos Acosh Add And Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot BitwiseOr"
                   " BitwiseXor Cast Ceil Celu Clip Cos Cosh Div Elu Equal Erf Exp Floor Gelu Greater"
                   " GreaterOrEqual HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu Less LessOrEqual Log"
                   " Max Mean Min Mod Mul Neg Not Or PRelu Pow Reciprocal Relu Round Selu Sigmoid Sign Sin"
                   " Sinh Softplus Sqrt Sub Sum Tan Tanh ThresholdedRelu Where Xor " },
    { per_image, " AveragePool BatchNormalization Conv ConvInteger ConvTranspose GlobalAveragePool"
                 " GlobalLpPool GlobalMaxPool GroupNormalization InstanceNormalization LRN LpPool MaxPool"
                 " QLinearConv " },
    { keeps_size, " ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum Tile Transpose " },
    { along_other_axis, " ArgMax ArgMin LogSoftmax Softmax Split TopK " },
    { before_axis, " LayerNormalization RMSNormalization " },
    { reshape, " Flatten Reshape Squeeze Unsqueeze " },
    { quantize, " DequantizeLinear QuantizeLinear " },
    { cumulative, " CumProd CumSum " },
    { attention, " Attention " },
    { keeps_axis, " CheckRange " },
    { concat, " Concat " },
    { uniform, " ConstantOfShape " },
    { expand, " Expand " },
    { gather, " Gather " },
    { gemm, " Gemm " },
    { matmul, " MatMul " },
    { matmul_integer, " MatMulInteger " },
    { pad, " Pad " },
    { qlinear_matmul, " QLinearMatMul " },
    { slice, " Slice " },
};

static bool lists(const char *operators, const char *name)
{
    for (const char *at = strstr(operators, name); at; at = strstr(at + 1, name)) {
        if (at[-1] == ' ' && at[strlen(name)] == ' ')
            return true;
    }
    return false;
}

bool nt_step_keeps_rows_apart(const nt_row_step *step)
{
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++) {
        if (lists(rules[i].operators, step->node->op))
            return rules[i].holds(step);
    }
    return false;
}
