#include "backends/cpu/plan/chain_nodes.h"

#include <stdlib.h>

#include "backends/cpu/plan/match.h"
#include "backends/cpu/steps/steps.h"

typedef struct translation translation;

typedef struct rule {
    const char *op;
    size_t (*write)(translation *t);
    bool takes_integers;
    union {
        nt_cpu_unary_op unary;
        nt_cpu_binary_op binary;
        float (*function)(float x);
    };
} rule;

struct translation {
    nt_cpu_coder *coder;
    const nt_cpu_compiler *compiler;
    const nt_node *node;
    const rule *rule;
    nt_status status;
};

static size_t operand(translation *t, size_t index)
{
    return nt_cpu_code_value(t->coder, t->node->inputs[index]);
}

static size_t with_constant(translation *t, nt_cpu_binary_op op, size_t x, float constant)
{
    return nt_cpu_code_binary(t->coder, op, x, nt_cpu_code_constant(t->coder, x, constant));
}

static size_t write_unary(translation *t)
{
    return nt_cpu_code_unary(t->coder, t->rule->unary, operand(t, 0));
}

static size_t write_library_call(translation *t)
{
    nt_cpu_instruction call = { NT_CPU_DO_LIBRARY, NT_FLOAT32, .n_operands = 1,
                                .function = t->rule->function };
    call.operands[0] = operand(t, 0);
    return nt_cpu_code_add(t->coder, call);
}

/* For any number of operands. */
static size_t write_binary(translation *t)
{
    size_t result = operand(t, 0);
    for (size_t i = 1; i < t->node->n_inputs; i++)
        result = nt_cpu_code_binary(t->coder, t->rule->binary, result, operand(t, i));
    return result;
}

static size_t write_swapped(translation *t)
{
    size_t first = operand(t, 0);
    return nt_cpu_code_binary(t->coder, t->rule->binary, operand(t, 1), first);
}

static size_t write_mean(translation *t)
{
    return with_constant(t, NT_CPU_DIV, write_binary(t), (float)t->node->n_inputs);
}

static size_t write_negation(translation *t)
{
    return with_constant(t, NT_CPU_MUL, operand(t, 0), -1);
}

static size_t write_abs(translation *t)
{
    size_t x = operand(t, 0);
    if (t->node->inputs[0]->dtype == NT_FLOAT32)
        return nt_cpu_code_unary(t->coder, NT_CPU_ABS, x);
    return nt_cpu_code_binary(t->coder, NT_CPU_MAX, x, with_constant(t, NT_CPU_MUL, x, -1));
}

static size_t write_reciprocal(translation *t)
{
    size_t x = operand(t, 0);
    return nt_cpu_code_binary(t->coder, NT_CPU_DIV, nt_cpu_code_constant(t->coder, x, 1), x);
}

static size_t write_not(translation *t)
{
    return with_constant(t, NT_CPU_EQUAL, operand(t, 0), 0);
}

static size_t write_is_nan(translation *t)
{
    size_t x = operand(t, 0);
    return nt_cpu_code_binary(t->coder, NT_CPU_UNEQUAL, x, x);
}

static size_t write_is_inf(translation *t)
{
    size_t x = operand(t, 0);
    float above = nt_cpu_int_attr(t->node, "detect_positive", 1) ? INFINITY : NAN;
    float below = nt_cpu_int_attr(t->node, "detect_negative", 1) ? -INFINITY : NAN;
    size_t is_above = with_constant(t, NT_CPU_EQUAL, x, above);
    return nt_cpu_code_binary(t->coder, NT_CPU_ADD, is_above, with_constant(t, NT_CPU_EQUAL, x, below));
}

static size_t write_with_alpha(translation *t)
{
    return with_constant(t, t->rule->binary, operand(t, 0), nt_cpu_float_attr(t->node, "alpha", 0));
}

static size_t write_selu(translation *t)
{
    return with_constant(t, NT_CPU_MUL, write_with_alpha(t), nt_cpu_float_attr(t->node, "gamma", 0));
}

/* The defaults are HardSwish's, which has no attributes. */
static size_t write_hard_sigmoid(translation *t)
{
    size_t scaled =
        with_constant(t, NT_CPU_MUL, operand(t, 0), nt_cpu_float_attr(t->node, "alpha", 1.0F / 6));
    size_t line = with_constant(t, NT_CPU_ADD, scaled, nt_cpu_float_attr(t->node, "beta", 0.5F));
    return nt_cpu_code_clamp(t->coder, line, (nt_cpu_clamp){ 0, 1 }, true);
}

static size_t write_hard_swish(translation *t)
{
    size_t gate = write_hard_sigmoid(t);
    return nt_cpu_code_binary(t->coder, NT_CPU_MUL, operand(t, 0), gate);
}

static size_t write_gelu(translation *t)
{
    bool is_exact = strcmp(nt_node_attr(t->node, "approximate")->s, "none") == 0;
    return nt_cpu_code_unary(t->coder, is_exact ? NT_CPU_GELU : NT_CPU_TANH_GELU, operand(t, 0));
}

static size_t write_clip(translation *t)
{
    const nt_value *in = t->node->inputs[0];
    size_t x = operand(t, 0);
    nt_cpu_clamp clamp;
    bool is_constant = false;
    t->status = nt_cpu_match_clamp(t->compiler, t->node, &clamp, &is_constant);
    if (is_constant) {
        /* A Cast may share the instruction of its input. */
        bool is_own = in->producer && !nt_node_is(in->producer, "Cast");
        return nt_cpu_code_clamp(t->coder, x, clamp, is_own && t->compiler->usage[in->index].reads == 1);
    }
    if (nt_node_input(t->node, 1))
        x = nt_cpu_code_binary(t->coder, NT_CPU_MAX, x, operand(t, 1));
    return nt_node_input(t->node, 2) ? nt_cpu_code_binary(t->coder, NT_CPU_MIN, x, operand(t, 2)) : x;
}

static size_t write_power(translation *t)
{
    size_t x = operand(t, 0);
    double exponent = NAN;
    t->status = nt_cpu_read_scalar(t->compiler, t->node->inputs[1], &exponent);
    if (exponent == 2 || exponent == 3) {
        size_t square = nt_cpu_code_unary(t->coder, NT_CPU_SQUARE, x);
        return exponent == 2 ? square : nt_cpu_code_binary(t->coder, NT_CPU_MUL, square, x);
    }
    size_t y = operand(t, 1);
    nt_cpu_instruction power = { NT_CPU_DO_POWER, NT_FLOAT32, .n_operands = 2, .operands = { x, y } };
    return nt_cpu_code_add(t->coder, power);
}

static size_t write_where(translation *t)
{
    nt_cpu_instruction select = { NT_CPU_DO_SELECT, nt_cpu_working_dtype(t->node->outputs[0]->dtype),
                                  .n_operands = 3 };
    for (size_t i = 0; i < 3; i++)
        select.operands[i] = operand(t, i);
    return nt_cpu_code_add(t->coder, select);
}

static size_t write_cast(translation *t)
{
    const nt_value *in = t->node->inputs[0];
    nt_dtype to = t->node->outputs[0]->dtype;
    if (to == NT_BOOL)
        return with_constant(t, NT_CPU_UNEQUAL, operand(t, 0), 0);
    return nt_cpu_code_convert(t->coder, to == NT_FLOAT32 ? nt_cpu_code_stored(t->coder, in) : operand(t, 0),
                               to);
}

/* In the order of strcmp. */
static const rule rules[] = {
    { "Abs", write_abs, .takes_integers = true },
    { "Add", write_binary, true, .binary = NT_CPU_ADD },
    { "And", write_binary, .binary = NT_CPU_MUL },
    { "Cast", write_cast, .takes_integers = true },
    { "Ceil", write_library_call, .function = ceilf },
    { "Clip", write_clip, .takes_integers = true },
    { "Cos", write_library_call, .function = cosf },
    { "Div", write_binary, .binary = NT_CPU_DIV },
    { "Elu", write_with_alpha, .binary = NT_CPU_ELU },
    { "Equal", write_binary, true, .binary = NT_CPU_EQUAL },
    { "Erf", write_unary, .unary = NT_CPU_ERF },
    { "Exp", write_unary, .unary = NT_CPU_EXP },
    { "Floor", write_library_call, .function = floorf },
    { "Gelu", .write = write_gelu },
    { "Greater", write_swapped, true, .binary = NT_CPU_LESS },
    { "GreaterOrEqual", write_swapped, true, .binary = NT_CPU_LESS_OR_EQUAL },
    { "HardSigmoid", .write = write_hard_sigmoid },
    { "HardSwish", .write = write_hard_swish },
    { "IsInf", .write = write_is_inf },
    { "IsNaN", .write = write_is_nan },
    { "LeakyRelu", write_with_alpha, .binary = NT_CPU_PRELU },
    { "Less", write_binary, true, .binary = NT_CPU_LESS },
    { "LessOrEqual", write_binary, true, .binary = NT_CPU_LESS_OR_EQUAL },
    { "Log", write_unary, .unary = NT_CPU_LOG },
    { "Max", write_binary, true, .binary = NT_CPU_MAX },
    { "Mean", write_mean, .binary = NT_CPU_ADD },
    { "Min", write_binary, true, .binary = NT_CPU_MIN },
    { "Mul", write_binary, true, .binary = NT_CPU_MUL },
    { "Neg", write_negation, .takes_integers = true },
    { "Not", .write = write_not },
    { "Or", write_binary, .binary = NT_CPU_MAX },
    { "PRelu", write_binary, .binary = NT_CPU_PRELU },
    { "Pow", .write = write_power },
    { "Reciprocal", .write = write_reciprocal },
    { "Relu", .write = write_clip },
    { "Round", write_library_call, .function = nearbyintf },
    { "Selu", write_selu, .binary = NT_CPU_ELU },
    { "Sigmoid", write_unary, .unary = NT_CPU_SIGMOID },
    { "Sin", write_library_call, .function = sinf },
    { "Softplus", write_unary, .unary = NT_CPU_SOFTPLUS },
    { "Sqrt", write_unary, .unary = NT_CPU_SQRT },
    { "Sub", write_binary, true, .binary = NT_CPU_SUB },
    { "Sum", write_binary, .binary = NT_CPU_ADD },
    { "Tanh", write_unary, .unary = NT_CPU_TANH },
    { "Where", write_where, .takes_integers = true },
    { "Xor", write_binary, .binary = NT_CPU_UNEQUAL },
};

static int by_op(const void *op, const void *listed)
{
    return strcmp(op, ((const rule *)listed)->op);
}

static const rule *rule_for(const nt_node *node)
{
    return bsearch(node->op, rules, sizeof rules / sizeof *rules, sizeof *rules, by_op);
}

bool nt_cpu_can_chain(const nt_node *node)
{
    const rule *found = rule_for(node);
    if (!found || nt_cpu_is_view(node) || nt_cpu_working_dtype(node->outputs[0]->dtype) == NT_UNDEFINED)
        return false;
    for (size_t i = 0; i < node->n_inputs; i++) {
        nt_dtype working = node->inputs[i] ? nt_cpu_working_dtype(node->inputs[i]->dtype) : NT_FLOAT32;
        bool may_be_integer = found->takes_integers || (found->write == write_power && i == 1);
        if (working == NT_UNDEFINED || (working == NT_INT64 && !may_be_integer))
            return false;
    }
    return true;
}

nt_status nt_cpu_code_node(nt_cpu_coder *coder, const nt_cpu_compiler *compiler, const nt_node *node)
{
    translation t = { coder, compiler, node, rule_for(node), NT_OK };
    nt_cpu_code_define(coder, node->outputs[0], t.rule->write(&t));
    return t.status;
}
