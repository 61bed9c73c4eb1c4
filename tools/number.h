/* The elements of a tensor of any plain numeric type. */
#ifndef NT_TOOLS_NUMBER_H
#define NT_TOOLS_NUMBER_H

#include "json.h"

/* An element, kept exact: a double can't hold every 64-bit integer. */
typedef struct number {
    enum {
        NUMBER_UNREADABLE,
        NUMBER_REAL,
        NUMBER_SIGNED,
        NUMBER_UNSIGNED
    } kind;
    double real; /* set for every kind */
    int64_t whole;
    uint64_t natural;
} number;

number real_number(double value);

/* A bool is unsigned. Types that are neither plain floats nor whole bytes of integers are unreadable. */
number number_at(const nt_view *view, size_t i);

/* `digits` are those of a real. */
void json_number(json *out, const char *key, number value, int digits);

#endif
