/* Writing a chain's instructions. Each function gives the index of the instruction that has its result. */
#ifndef NT_CPU_CHAIN_CODE_H
#define NT_CPU_CHAIN_CODE_H

#include "backends/cpu/plan/compiler.h"
#include "backends/cpu/steps/chain.h"

enum {
    NT_CPU_LONGEST_CHAIN = 24 /* in nodes */
};

typedef struct nt_cpu_coder {
    nt_cpu_arena temporary;
    nt_cpu_instruction *code;
    size_t length;
    const nt_value **inputs;
    size_t n_inputs;

    /* The first few values that the code has read or made. */
    struct nt_cpu_coded_value {
        const nt_value *value;
        size_t instruction;
    } known[4 * NT_CPU_LONGEST_CHAIN];
    size_t n_known;
} nt_cpu_coder;

/* Makes room for the code of these nodes. The caller frees `temporary`, even after a failure. */
nt_status nt_cpu_coder_begin(nt_cpu_coder *coder, nt_host *host, const nt_node *const *nodes, size_t count);

/* Adds the step that starts at the node `first`. Its last instruction has made `result`. */
nt_status nt_cpu_coder_finish(nt_cpu_coder *coder, nt_cpu_compiler *compiler, const nt_node *first,
                              const nt_value *result);

/* NT_UNDEFINED for a type that chains don't take. */
nt_dtype nt_cpu_working_dtype(nt_dtype dtype);

/* A value in its own type, though a bool may be a float. One that the chain doesn't make becomes an input. */
size_t nt_cpu_code_stored(nt_cpu_coder *coder, const nt_value *value);

/* The same in its working type. */
size_t nt_cpu_code_value(nt_cpu_coder *coder, const nt_value *value);
void nt_cpu_code_define(nt_cpu_coder *coder, const nt_value *value, size_t result);

/* In the type of the instruction `like`. */
size_t nt_cpu_code_constant(nt_cpu_coder *coder, size_t like, float number);

size_t nt_cpu_code_add(nt_cpu_coder *coder, nt_cpu_instruction instruction);
size_t nt_cpu_code_unary(nt_cpu_coder *coder, nt_cpu_unary_op op, size_t x);
size_t nt_cpu_code_binary(nt_cpu_coder *coder, nt_cpu_binary_op op, size_t a, size_t b);
size_t nt_cpu_code_convert(nt_cpu_coder *coder, size_t x, nt_dtype dtype);

/* With `is_only_reader`, a binary instruction `x` may apply the clamp itself. */
size_t nt_cpu_code_clamp(nt_cpu_coder *coder, size_t x, nt_cpu_clamp clamp, bool is_only_reader);

#endif
