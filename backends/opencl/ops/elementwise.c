/* The operators of a chain, as formulas. They treat NaN, overflow and division as the reference kernels do.
 */
#include "backends/opencl/ops/op.h"

/* By the type of the last input. Integers are int32 and int64, and wrap around. */
typedef struct row {
    const char *op;
    const char *floats;
    const char *integers;
    const char *bools;
} row;

static const row rows[] = {
    { "Abs", "fabs($0)", "abs($0)", NULL },
    { "Add", "$0 + $1", "(ulong)$0 + $1", NULL },
    { "And", NULL, NULL, "$0 && $1" },
    { "BatchNormalization", "($0 - #3) / sqrt(#4 + {epsilon}) * #1 + #2", NULL, NULL },
    { "Ceil", "ceil($0)", NULL, NULL },
    { "Cos", "cos($0)", NULL, NULL },
    { "Div", "$0 / $1", "divide_integers($0, $1, ELEMENTS(uint, fault), step)", NULL },
    { "Elu", "$0 < 0 ? {alpha} * expm1($0) : $0", NULL, NULL },
    { "Equal", "$0 == $1", "$0 == $1", "$0 == $1" },
    { "Erf", "erf($0)", NULL, NULL },
    { "Exp", "exp($0)", NULL, NULL },
    { "Floor", "floor($0)", NULL, NULL },
    { "Gelu", "0.5f * $0 * erfc(-$0 * M_SQRT1_2_F)", NULL, NULL },
    { "Greater", "$0 > $1", "$0 > $1", NULL },
    { "GreaterOrEqual", "$0 >= $1", "$0 >= $1", NULL },
    { "HardSigmoid", "smaller(larger({alpha} * $0 + {beta}, 0), 1)", NULL, NULL },
    { "HardSwish", "$0 * smaller(larger($0 / 6 + 0.5f, 0), 1)", NULL, NULL },
    { "IsNaN", "isnan($0) != 0", NULL, NULL },
    { "LeakyRelu", "$0 < 0 ? {alpha} * $0 : $0", NULL, NULL },
    { "Less", "$0 < $1", "$0 < $1", NULL },
    { "LessOrEqual", "$0 <= $1", "$0 <= $1", NULL },
    { "Log", "log($0)", NULL, NULL },
    { "Max", "larger($0, $1)", "max($0, $1)", NULL },
    { "Min", "smaller($0, $1)", "min($0, $1)", NULL },
    { "Mul", "$0 * $1", "(ulong)$0 * $1", NULL },
    { "Neg", "-$0", "0 - (ulong)$0", NULL },
    { "Not", NULL, NULL, "!$0" },
    { "Or", NULL, NULL, "$0 || $1" },
    { "PRelu", "$0 < 0 ? $1 * $0 : $0", NULL, NULL },
    { "Pow", "$1 == 2 ? $0 * $0 : pow($0, $1)", NULL, NULL },
    { "Reciprocal", "1 / $0", NULL, NULL },
    { "Relu", "$0 < 0 ? 0 : $0", NULL, NULL },
    { "Sigmoid", "1 / (1 + exp(-$0))", NULL, NULL },
    { "Sin", "sin($0)", NULL, NULL },
    { "Softplus", "larger($0, 0) + log1p(exp(-fabs($0)))", NULL, NULL },
    { "Sqrt", "sqrt($0)", NULL, NULL },
    { "Sub", "$0 - $1", "(ulong)$0 - $1", NULL },
    { "Sum", "$0 + $1", NULL, NULL },
    { "Tanh", "tanh($0)", NULL, NULL },
    { "Where", "$0 ? $1 : $2", "$0 ? $1 : $2", "$0 ? $1 : $2" },
};

static const row *row_of(const nt_node *node)
{
    for (size_t i = 0; i < NT_CL_COUNT_OF(rows); i++) {
        if (nt_node_is(node, rows[i].op))
            return &rows[i];
    }
    return NULL;
}

bool nt_cl_is_elementwise(const nt_node *node)
{
    return row_of(node) || nt_node_is(node, "Cast") || nt_node_is(node, "Clip");
}

const char *nt_cl_type_name(nt_dtype dtype)
{
    switch (dtype) {
    case NT_FLOAT32:
    case NT_FLOAT16:
        return "float";
    case NT_INT32:
        return "int";
    case NT_INT64:
        return "long";
    case NT_UINT8:
    case NT_BOOL:
        return "uchar";
    default:
        return NULL;
    }
}

static const char *cast_formula(nt_dtype from, nt_dtype to)
{
    bool is_from_float = from == NT_FLOAT32 || from == NT_FLOAT16;
    switch (to) {
    case NT_BOOL:
        return "$0 != 0";
    case NT_FLOAT16:
        return "round_to_half($0)";
    case NT_INT32:
        return is_from_float ? "isnan($0) ? 0 : convert_int_sat($0)" : "$0";
    case NT_INT64:
        return is_from_float ? "isnan($0) ? 0 : convert_long_sat($0)" : "$0";
    case NT_UINT8:
        return is_from_float ? "isnan($0) ? 0 : convert_uchar_sat($0)" : "$0";
    default:
        return "$0";
    }
}

static const char *clip_formula(const nt_node *node)
{
    if (nt_node_input(node, 2))
        return nt_node_input(node, 1) ? "smaller(larger($0, $1), $2)" : "smaller($0, $2)";
    return nt_node_input(node, 1) ? "larger($0, $1)" : "$0";
}

static const char *float_formula(const nt_node *node)
{
    for (size_t i = nt_node_is(node, "Where") ? 1 : 0; i < node->n_inputs; i++) {
        if (node->inputs[i] && node->inputs[i]->dtype != NT_FLOAT32)
            return NULL;
    }
    if (nt_node_is(node, "Gelu") && strcmp(nt_node_attr(node, "approximate")->s, "tanh") == 0)
        return "0.5f * $0 * (1 + tanh(0.7978845608f * ($0 + 0.044715f * $0 * $0 * $0)))";
    return nt_node_is(node, "Clip") ? clip_formula(node) : row_of(node)->floats;
}

nt_cl_formula nt_cl_formula_of(const nt_node *node)
{
    const nt_cl_op *op = nt_cl_op_of(node);
    if (op->role != NT_CL_ELEMENTWISE)
        return (nt_cl_formula){ .text = op->finishing ? op->finishing(node) : "head" };
    nt_dtype dtype = node->inputs[node->n_inputs - 1]->dtype;
    if (nt_node_is(node, "Cast"))
        return (nt_cl_formula){ .text = cast_formula(dtype, node->outputs[0]->dtype) };

    const row *r = row_of(node);
    bool is_variadic = nt_node_is(node, "Sum") || nt_node_is(node, "Max") || nt_node_is(node, "Min");
    if (r && (dtype == NT_INT32 || dtype == NT_INT64))
        return (nt_cl_formula){ r->integers, is_variadic,
                                nt_node_is(node, "Div") ? "integer division by zero" : NULL };
    return (nt_cl_formula){ r && dtype == NT_BOOL ? r->bools : float_formula(node), is_variadic, NULL };
}

static nt_status check_chain(const nt_offer *offer, const nt_node *node)
{
    const char *first = nt_dtype_name(node->inputs[0]->dtype);
    const char *last = nt_dtype_name(node->inputs[node->n_inputs - 1]->dtype);
    nt_dtype result = node->outputs[0]->dtype;
    if (nt_node_is(node, "Cast") && !(nt_cl_type_name(node->inputs[0]->dtype) && nt_cl_type_name(result)))
        return nt_refuse(offer, "it has no Cast from %s to %s", first, nt_dtype_name(result));
    if (!nt_cl_formula_of(node).text)
        return strcmp(first, last) == 0
                   ? nt_refuse(offer, "it has no %s for %s", node->op, first)
                   : nt_refuse(offer, "it has no %s for %s and %s", node->op, first, last);
    if (node->n_inputs > NT_CL_MAX_OPERANDS)
        return nt_refuse(offer, "it has %zu inputs, and a kernel takes up to %d", node->n_inputs,
                         NT_CL_MAX_OPERANDS);
    if (nt_node_is(node, "BatchNormalization") && node->inputs[0]->rank < 2)
        return nt_refuse(offer, "its input has no channel axis");
    return NT_OK;
}

static nt_status build_chain(nt_cl_compiler *c, nt_cl_step *step)
{
    step->name = "elementwise";
    return nt_cl_build_with_chain(c, step, nt_cl_source_elementwise);
}

static nt_status plan_chain(nt_cl_planner *p, const nt_node *head)
{
    (void)head;
    size_t count = (size_t)p->graph->values[p->step->result->index]->count;
    nt_cl_record_kernel(p, p->step->kernel, count);
    nt_cl_pass_number(p, count);
    nt_cl_pass_chain(p);
    return NT_OK;
}

const nt_cl_op nt_cl_chain = {
    .role = NT_CL_ELEMENTWISE, .check = check_chain, .build = build_chain, .plan = plan_chain
};
