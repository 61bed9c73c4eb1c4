/* Elementwise nodes as one step: a list of instructions that is run on one small block after another.
 *
 * Arithmetic is done in two working types. Booleans are floats, 0 or 1, and every integer is an int64. */
#ifndef NT_CPU_CHAIN_H
#define NT_CPU_CHAIN_H

#include "backends/cpu/step.h"

typedef enum nt_cpu_instruction_kind {
    NT_CPU_DO_INPUT,    /* nothing: it stands for one of the step's inputs */
    NT_CPU_DO_CONSTANT, /* likewise, for a scalar */
    NT_CPU_DO_UNARY,
    NT_CPU_DO_BINARY,
    NT_CPU_DO_SELECT,  /* the second operand where the first is not 0, and elsewhere the third */
    NT_CPU_DO_LIBRARY, /* a function of the C library */
    NT_CPU_DO_POWER,
    NT_CPU_DO_CONVERT
} nt_cpu_instruction_kind;

typedef struct nt_cpu_instruction {
    nt_cpu_instruction_kind kind;
    nt_dtype dtype; /* of the result */
    size_t n_operands;
    size_t operands[3]; /* earlier instructions */
    union {
        size_t input;
        float number;
        int64_t integer;
        nt_cpu_unary_op unary;
        nt_cpu_binary_op binary;
        float (*function)(float x);
    };
    nt_cpu_clamp clamp; /* NT_CPU_CLAMP's, or what a binary op on floats applies to its result */
    size_t buffer;      /* for the result, unless it is the last and so the step's output */
} nt_cpu_instruction;

typedef struct nt_cpu_chain {
    const nt_cpu_instruction *code;
    size_t length;
    size_t n_buffers;
} nt_cpu_chain;

extern const nt_cpu_op nt_cpu_op_chain;

/* An operand for the length of a block. */
typedef struct nt_cpu_block {
    const void *data;
    bool repeats; /* its one element stands for all */
} nt_cpu_block;

/* The instructions that need no vector kernel. `out` may be the very same memory as an operand of its type
 * that doesn't repeat. */

/* Writes floats for a comparison. */
void nt_cpu_combine_integers(nt_cpu_binary_op op, nt_cpu_block a, nt_cpu_block b, void *out, size_t count);
void nt_cpu_select_integers(const nt_cpu_block operands[3], int64_t *out, size_t count);

/* Between a type and its working type, or from an integer to float32 or back. */
void nt_cpu_convert(nt_dtype from, const void *in, nt_dtype to, void *out, size_t count);

#endif
