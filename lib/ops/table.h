/* The descriptors of the core operators. To add one, define it in its family's file and list it in table.def.
 */
#ifndef NT_OPS_TABLE_H
#define NT_OPS_TABLE_H

#include "ops/op.h"

#define NT_CORE_OP(id) extern const nt_op nt_op_##id;
#include "ops/table.def"
#undef NT_CORE_OP

/* For descriptors: .attrs = NT_RULES(NT_RULE_INT("axis", 0, NT_USE_AXIS), NT_RULE_SWITCH("keepdims", 1)) */
/* clang-format off */
#define NT_RULES(...) ((const nt_attr_rule[]){ __VA_ARGS__, NT_RULES_END })
#define NT_RULES_END { .attr = { .name = NULL } }
#define NT_RULE(key, attr_kind, how) { .attr = { .name = (key), .kind = (attr_kind) }, .use = (how) }
#define NT_RULE_INT(key, value, how) \
    { .attr = { .name = (key), .kind = NT_ATTR_INT, .i = (value) }, .use = (how) }
#define NT_RULE_SWITCH(key, value) NT_RULE_INT(key, value, NT_USE_SWITCH)
#define NT_RULE_FLOAT(key, value) { .attr = { .name = (key), .kind = NT_ATTR_FLOAT, .f = (value) } }

/* The first choice is the default. */
#define NT_RULE_CHOICE(key, first, ...) \
    { .attr = { .name = (key), .kind = NT_ATTR_STRING, .count = sizeof(first) - 1, .s = (first) }, \
      .choices = (const char *const[]){ first, __VA_ARGS__, NULL } }
/* clang-format on */

/* Input 1 is a list of int64 that decides the result's shape. */
#define NT_TAKES_LIST .shape_operands = NT_OPERAND(1), .operand_dtypes = { [1] = NT_ONLY(NT_INT64) }

#endif
