/* Core graphs written as formulas, and their results as text, so that a test is one line.
 *
 *     float32[n,4]          an input. The symbols n and m have the bounds 8 and 5; others have none
 *     int8[2]{1,-2}         a constant
 *     {1,2}  and  7         an int64 list and scalar
 *     _                     an omitted input
 *     Op(x, y, axis=1)      a node. Attributes are 1, 0.5, [1,2], 'text' or a constant with a type
 *     Op#101(x)             a node with several outputs, where a 0 omits one; the formula goes on with the
 * first
 *
 * A result reads as an input or a constant does, with its elements if they are constant or tracked. A new
 * symbol is "?", or "?<=8" with a bound. */
#ifndef NT_TESTS_OPS_FORMULA_H
#define NT_TESTS_OPS_FORMULA_H

#include "base/checked.h"
#include "ops/op.h"
#include "tests/support/suite.h"

typedef struct text {
    char chars[1024];
} text;

NT_PRINTF(2, 3) void append(text *to, const char *format, ...);

/* The graph folds lazily, with the reference kernels. */
nt_ir_graph *new_graph(void);

/* The formula's last node. */
nt_ir_node *build(nt_ir_graph *graph, const char *formula);

/* "axis=1 pads=[0,0]", in order of name. */
text describe_attrs(const nt_ir_node *node);

typedef struct example {
    const char *formula;
    const char *result; /* the outputs, with spaces between; or words of the message */
    nt_status status;
} example;

/* Checks it with each allocation failing in turn, and then with none failing. */
void check_example(const example *e);

TCase *checks_tests(void);
TCase *convert_tests(void);
TCase *kernel_tests(void);
TCase *symbol_tests(void);

#endif
