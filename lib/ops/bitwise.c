/* Operators on the bits of elements. */
#include "ops/arithmetic.h"
#include "ops/broadcast.h"
#include "ops/narrow.h"

static uint64_t and_bits(uint64_t a, uint64_t b)
{
    return a & b;
}

static uint64_t or_bits(uint64_t a, uint64_t b)
{
    return a | b;
}

static uint64_t xor_bits(uint64_t a, uint64_t b)
{
    return a ^ b;
}

static const nt_arithmetic conjunction = { .on_unsigned = and_bits };
static const nt_arithmetic disjunction = { .on_unsigned = or_bits };
static const nt_arithmetic difference = { .on_unsigned = xor_bits };

#define BITWISE                                                                                              \
    .inputs = { 2, 2 }, .outputs = { 1, 1 }, .dtypes = NT_SIGNED | NT_UNSIGNED, .infer = nt_infer_broadcast, \
    .reference = nt_run_binary

const nt_op nt_op_bitwise_and = { .name = "BitwiseAnd", BITWISE, .variant = &conjunction };
const nt_op nt_op_bitwise_or = { .name = "BitwiseOr", BITWISE, .variant = &disjunction };
const nt_op nt_op_bitwise_xor = { .name = "BitwiseXor", BITWISE, .variant = &difference };

static nt_status run_bitwise_not(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    for (size_t i = 0; i < x->count; i++)
        nt_view_set_integer(call->outputs[0], i, ~nt_view_integer(x, i));
    return NT_OK;
}

const nt_op nt_op_bitwise_not = {
    .name = "BitwiseNot",
    .inputs = { 1, 1 },
    .outputs = { 1, 1 },
    .dtypes = NT_SIGNED | NT_UNSIGNED,
    .infer = nt_infer_same,
    .reference = run_bitwise_not,
};

/* BitShift */

static uint64_t shift_left(uint64_t a, uint64_t b)
{
    return b < 64 ? a << b : 0;
}

static uint64_t shift_right(uint64_t a, uint64_t b)
{
    return b < 64 ? a >> b : 0;
}

static nt_status run_bit_shift(const nt_kernel_call *call)
{
    bool goes_left = strcmp(nt_kernel_attr(call, "direction")->s, "LEFT") == 0;
    nt_arithmetic shift = { .on_unsigned = goes_left ? shift_left : shift_right };
    nt_combine(&shift, call->outputs[0], call->inputs[0], call->inputs[1]);
    return NT_OK;
}

const nt_op nt_op_bit_shift = {
    .name = "BitShift",
    .inputs = { 2, 2 },
    .outputs = { 1, 1 },
    .dtypes = NT_UNSIGNED,
    .attrs = NT_RULES({ .attr = { .name = "direction", .kind = NT_ATTR_STRING },
                        .use = NT_USE_REQUIRED,
                        .choices = (const char *const[]){ "LEFT", "RIGHT", NULL } }),
    .infer = nt_infer_broadcast,
    .reference = run_bit_shift,
};

/* BitCast */

static nt_status infer_bit_cast(nt_ir_graph *graph, nt_ir_node *node)
{
    (void)graph;
    const nt_type *x = nt_input_type(node, 0);
    nt_dtype dtype;
    NT_TRY(nt_attr_dtype(nt_rule_attr(node, "to"), node->op->dtypes, &dtype));
    if (nt_dtype_describe(dtype).bits != nt_dtype_describe(x->dtype).bits)
        return nt_fail(NT_ERR_SHAPE, "%s and %s differ in width", nt_dtype_name(x->dtype),
                       nt_dtype_name(dtype));
    return nt_ir_value_set_type(node->outputs[0], dtype, x->rank, x->dims);
}

static nt_status run_bit_cast(const nt_kernel_call *call)
{
    const nt_view *y = call->outputs[0];
    if (y->dtype != NT_BOOL)
        return nt_run_copy(call);
    /* Backends rely on a bool being 0 or 1. */
    nt_convert(NT_UINT8, call->inputs[0]->data, NT_BOOL, y->data, y->count);
    return NT_OK;
}

const nt_op nt_op_bit_cast = {
    .name = "BitCast",
    .inputs = { 1, 1 },
    .outputs = { 1, 1 },
    .dtypes = NT_CONVERTIBLE | NT_NARROW | NT_ONLY(NT_COMPLEX64) | NT_ONLY(NT_COMPLEX128),
    .attrs = NT_RULES(NT_RULE("to", NT_ATTR_INT, NT_USE_REQUIRED)),
    .infer = infer_bit_cast,
    .reference = run_bit_cast,
};
