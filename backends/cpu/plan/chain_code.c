#include "backends/cpu/plan/chain_code.h"

/* Bounds on a node's code. An operand is read, converted and combined. */
enum {
    INSTRUCTIONS_PER_OPERAND = 3,
    INSTRUCTIONS_PER_NODE = 8
};

nt_status nt_cpu_coder_begin(nt_cpu_coder *coder, nt_host *host, const nt_node *const *nodes, size_t count)
{
    size_t n_operands = 0;
    for (size_t i = 0; i < count; i++)
        n_operands += nodes[i]->n_inputs;
    size_t longest = n_operands * INSTRUCTIONS_PER_OPERAND + count * INSTRUCTIONS_PER_NODE;
    *coder = (nt_cpu_coder){ .temporary.host = host };
    coder->code = nt_cpu_arena_array(&coder->temporary, longest, sizeof *coder->code);
    coder->inputs = nt_cpu_arena_array(&coder->temporary, n_operands, sizeof *coder->inputs);
    return coder->code && coder->inputs ? NT_OK : NT_ERR_MEMORY;
}

nt_dtype nt_cpu_working_dtype(nt_dtype dtype)
{
    if (dtype == NT_FLOAT32 || dtype == NT_BOOL)
        return NT_FLOAT32;
    bool is_integer = dtype == NT_INT64 || dtype == NT_INT32 || dtype == NT_INT8 || dtype == NT_UINT8;
    return is_integer ? NT_INT64 : NT_UNDEFINED;
}

size_t nt_cpu_code_add(nt_cpu_coder *coder, nt_cpu_instruction instruction)
{
    instruction.clamp = NT_CPU_NO_CLAMP;
    coder->code[coder->length] = instruction;
    return coder->length++;
}

size_t nt_cpu_code_constant(nt_cpu_coder *coder, size_t like, float number)
{
    nt_cpu_instruction constant = { .kind = NT_CPU_DO_CONSTANT, .dtype = coder->code[like].dtype };
    if (constant.dtype == NT_INT64)
        constant.integer = (int64_t)number;
    else
        constant.number = number;
    return nt_cpu_code_add(coder, constant);
}

size_t nt_cpu_code_unary(nt_cpu_coder *coder, nt_cpu_unary_op op, size_t x)
{
    nt_cpu_instruction unary = { NT_CPU_DO_UNARY, NT_FLOAT32, .n_operands = 1, .operands = { x },
                                 .unary = op };
    return nt_cpu_code_add(coder, unary);
}

size_t nt_cpu_code_binary(nt_cpu_coder *coder, nt_cpu_binary_op op, size_t a, size_t b)
{
    nt_dtype dtype = nt_cpu_is_comparison(op) ? NT_FLOAT32 : coder->code[a].dtype;
    nt_cpu_instruction binary = { NT_CPU_DO_BINARY, dtype, .n_operands = 2, .operands = { a, b },
                                  .binary = op };
    return nt_cpu_code_add(coder, binary);
}

size_t nt_cpu_code_convert(nt_cpu_coder *coder, size_t x, nt_dtype dtype)
{
    nt_cpu_instruction convert = { NT_CPU_DO_CONVERT, dtype, .n_operands = 1, .operands = { x } };
    return coder->code[x].dtype == dtype ? x : nt_cpu_code_add(coder, convert);
}

size_t nt_cpu_code_clamp(nt_cpu_coder *coder, size_t x, nt_cpu_clamp clamp, bool is_only_reader)
{
    const nt_cpu_instruction *before = &coder->code[x];
    bool has_clamp = before->clamp.low != -INFINITY || before->clamp.high != INFINITY;
    if (!is_only_reader || before->kind != NT_CPU_DO_BINARY || has_clamp)
        x = nt_cpu_code_unary(coder, NT_CPU_CLAMP, x);
    coder->code[x].clamp = clamp;
    return x;
}

/* A value that is not remembered is only read again. A node may have any number of inputs, so those leave
 * room for the results. */
static void remember(nt_cpu_coder *coder, const nt_value *value, size_t instruction, size_t room_to_leave)
{
    if (coder->n_known + room_to_leave < sizeof coder->known / sizeof *coder->known)
        coder->known[coder->n_known++] = (struct nt_cpu_coded_value){ value, instruction };
}

size_t nt_cpu_code_stored(nt_cpu_coder *coder, const nt_value *value)
{
    for (size_t i = 0; i < coder->n_known; i++) {
        if (coder->known[i].value == value)
            return coder->known[i].instruction;
    }
    nt_cpu_instruction read = { NT_CPU_DO_INPUT, value->dtype, .input = coder->n_inputs };
    coder->inputs[coder->n_inputs++] = value;
    remember(coder, value, coder->length, NT_CPU_LONGEST_CHAIN);
    return nt_cpu_code_add(coder, read);
}

size_t nt_cpu_code_value(nt_cpu_coder *coder, const nt_value *value)
{
    return nt_cpu_code_convert(coder, nt_cpu_code_stored(coder, value), nt_cpu_working_dtype(value->dtype));
}

/* Narrowing an integer at once makes it wrap around as its own type does. */
void nt_cpu_code_define(nt_cpu_coder *coder, const nt_value *value, size_t result)
{
    remember(coder, value,
             value->dtype == NT_BOOL ? result : nt_cpu_code_convert(coder, result, value->dtype), 0);
}

/* A buffer is free once its last reader has run, so no instruction writes over its own operand. */
static nt_status assign_buffers(nt_cpu_coder *coder, size_t *n_buffers)
{
    size_t *reads_left = nt_cpu_arena_array(&coder->temporary, 2 * coder->length, sizeof(size_t));
    if (!reads_left)
        return NT_ERR_MEMORY;
    size_t *free_buffers = reads_left + coder->length;
    size_t n_free = 0;
    for (size_t i = 0; i < coder->length; i++) {
        for (size_t k = 0; k < coder->code[i].n_operands; k++)
            reads_left[coder->code[i].operands[k]]++;
    }
    for (size_t i = 0; i + 1 < coder->length; i++) {
        nt_cpu_instruction *instruction = &coder->code[i];
        if (instruction->n_operands > 0)
            instruction->buffer = n_free > 0 ? free_buffers[--n_free] : (*n_buffers)++;
        for (size_t k = 0; k < instruction->n_operands; k++) {
            const nt_cpu_instruction *operand = &coder->code[instruction->operands[k]];
            if (--reads_left[instruction->operands[k]] == 0 && operand->n_operands > 0)
                free_buffers[n_free++] = operand->buffer;
        }
    }
    return NT_OK;
}

/* Only floats are converted between layouts. */
static nt_cpu_layout_rule rule_of(const nt_cpu_coder *coder, const nt_value *result)
{
    bool can_follow = result->dtype == NT_FLOAT32 && result->rank == 4;
    for (size_t i = 0; i < coder->n_inputs; i++)
        can_follow = can_follow && (coder->inputs[i]->dtype == NT_FLOAT32 || coder->inputs[i]->rank < 4);
    return can_follow ? NT_CPU_FOLLOWS_INPUTS : NT_CPU_NEEDS_PLAIN;
}

nt_status nt_cpu_coder_finish(nt_cpu_coder *coder, nt_cpu_compiler *compiler, const nt_node *first,
                              const nt_value *result)
{
    nt_cpu_code_convert(coder, coder->length - 1, result->dtype);
    nt_cpu_chain chain = { .length = coder->length };
    NT_CPU_TRY(assign_buffers(coder, &chain.n_buffers));
    chain.code =
        nt_cpu_arena_copy(&compiler->program->arena, coder->code, coder->length * sizeof *chain.code);
    if (!chain.code)
        return NT_ERR_MEMORY;
    nt_cpu_step_draft draft = { .op = &nt_cpu_op_chain,
                                .node = first,
                                .rule = rule_of(coder, result),
                                .inputs = coder->inputs,
                                .n_inputs = coder->n_inputs,
                                .result = result,
                                .compiled = &chain,
                                .compiled_size = sizeof chain };
    return nt_cpu_add_step(compiler, &draft);
}
