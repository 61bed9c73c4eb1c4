/* The table of what the check tries. */
#ifndef NT_CHECK_CASES_H
#define NT_CHECK_CASES_H

#include "ops/convert.h"

enum {
    NT_CASE_CAFFE2 = 1 << 0,
    NT_CASE_CHAINS = 1 << 1,     /* its result can stand in for its first operand */
    NT_CASE_ROUNDS = 1 << 2,     /* its 8-bit results are rounded, and may be off by one */
    NT_CASE_NOT_EMPTY = 1 << 3,  /* it means nothing for an empty batch */
    NT_CASE_NOT_FINITE = 1 << 4, /* its floats include infinities and NaN */

    /* Its operands are quantized: marked so in Caffe2, and in ONNX dequantized ahead of the op, whose result
     * is quantized. */
    NT_CASE_QUANTIZED = 1 << 5
};

/* `text` lists the op's operands and attributes, between spaces:
 *
 *   [n,a,3]         an input of the type being tried. n, a and b take many sizes, and n is the batch
 *   int64[4]        one of a fixed type
 *   [n](1,5)        one whose elements lie in that range
 *   w:[3,3]         a weight
 *   int64[2]{0,-1}  a constant with those elements
 *   _               an omitted operand
 *   axis=1          an attribute: an integer, a float with a point, a [list] of integers, or a string
 *   >2              the number of outputs, if it isn't 1 */
typedef struct nt_case {
    const char *op;
    nt_dtypes dtypes;
    unsigned flags;
    const char *text;
} nt_case;

/* NULL past the last. The cases of one op and format are adjacent. */
const nt_case *nt_case_at(size_t index);

/* Whether a case is of the op with that name, or stands for that core operator. */
bool nt_case_covers(const nt_case *c, const char *op);

#endif
