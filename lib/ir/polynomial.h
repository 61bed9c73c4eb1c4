/* The normal form of a symbolic size: a polynomial, with integer coefficients, over atoms. Private to dim.c.
 */
#ifndef NT_IR_POLYNOMIAL_H
#define NT_IR_POLYNOMIAL_H

#include "base/text.h"
#include "ir/dim.h"
#include "ir/range.h"

enum {
    NT_MAX_DEGREE = 8,
    NT_MAX_TERMS = 32
};

typedef enum nt_atom_kind {
    NT_ATOM_SYMBOL,
    NT_ATOM_FLOOR,
    NT_ATOM_MIN,
    NT_ATOM_MAX
} nt_atom_kind;

/* What a polynomial can't take apart. Its text and range are worked out once, so nothing recurses. */
typedef struct nt_atom {
    nt_atom_kind kind;
    nt_dim operands[2]; /* unless it is a symbol */
    const char *text;
    size_t serial; /* orders atoms that have the same text */
    nt_range range;
} nt_atom;

typedef struct nt_term {
    int64_t coefficient;                   /* never 0 */
    const nt_atom *factors[NT_MAX_DEGREE]; /* in order, and then NULLs */
} nt_term;

/* Terms go by falling degree and then by their factors' text, so a constant comes last. Once either flag is
 * set, the terms mean nothing. */
typedef struct nt_polynomial {
    size_t n_terms;
    bool is_too_large;
    bool has_overflowed;
    nt_term terms[NT_MAX_TERMS];
} nt_polynomial;

/* Makes it 0. */
void nt_polynomial_init(nt_polynomial *p);

static inline bool nt_polynomial_is_valid(const nt_polynomial *p)
{
    return !p->is_too_large && !p->has_overflowed;
}

/* The coefficient may be 0. */
void nt_polynomial_add_term(nt_polynomial *sum, const nt_term *term);

/* sum += a * b, where `sum` is not `a`. */
void nt_polynomial_add_multiple(nt_polynomial *sum, const nt_polynomial *a, const nt_term *b);

/* Whether `divisor`, which is not 0, goes into `dividend` with no remainder. */
bool nt_polynomial_divide(const nt_polynomial *dividend, const nt_polynomial *divisor,
                          nt_polynomial *quotient);

/* The greatest common divisor of `start`, which is not negative, and the coefficients of the first `n_terms`.
 * It is 1 if that would be 0 or would not fit. */
int64_t nt_polynomial_common_factor(const nt_polynomial *p, size_t n_terms, int64_t start);

nt_range nt_polynomial_range(const nt_polynomial *p);
void nt_polynomial_write(const nt_polynomial *p, nt_text_buffer *buffer);

#endif
