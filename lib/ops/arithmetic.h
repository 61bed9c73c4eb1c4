/* Elementwise functions of two numbers, which reductions and activations are built from too. */
#ifndef NT_OPS_ARITHMETIC_H
#define NT_OPS_ARITHMETIC_H

#include "ops/kernel.h"
#include "ops/track.h"

typedef struct nt_arithmetic {
    double (*on_floats)(double a, double b);
    uint64_t (*on_unsigned)(uint64_t a, uint64_t b);
    int64_t (*on_signed)(int64_t a, int64_t b); /* NULL where `on_unsigned` gives the same bits */
    nt_track_formula on_sizes;                  /* NULL if tracked elements stop here */
} nt_arithmetic;

/* Integers wrap, and NaN wins a maximum or minimum. An integer divisor must not be 0. */
extern const nt_arithmetic nt_addition;
extern const nt_arithmetic nt_multiplication;
extern const nt_arithmetic nt_division;
extern const nt_arithmetic nt_maximum;
extern const nt_arithmetic nt_minimum;

/* What a scatter's attribute `reduction` names; NULL for "none". The second fails if the data's type has no
 * such arithmetic. */
const nt_arithmetic *nt_scatter_reduction(const char *name);
nt_status nt_check_scatter_reduction(const nt_ir_node *node);

/* y = f(a, b), with `a` and `b` broadcast to `y`. `a` may be `y`. The types may differ in width. */
void nt_combine(const nt_arithmetic *f, const nt_view *y, const nt_view *a, const nt_view *b);

/* total = f(total, element) for each element of `x`, with `total` broadcast to `x`. */
void nt_accumulate(const nt_arithmetic *f, const nt_view *total, const nt_view *x);

/* The kernel of an operator whose variant is an nt_arithmetic. */
nt_status nt_run_binary(const nt_kernel_call *call);

typedef enum nt_order {
    NT_LESS = 1 << 0,
    NT_EQUAL = 1 << 1,
    NT_GREATER = 1 << 2,
    NT_UNORDERED = 1 << 3 /* one is NaN */
} nt_order;

/* How element `i` of `a` compares with element `j` of `b`, which has the same type. */
nt_order nt_compare(const nt_view *a, size_t i, const nt_view *b, size_t j);

#endif
