/* Lowers one op, written down as a table row, into a graph of its own. */
#ifndef NT_TESTS_LOWER_FIXTURE_H
#define NT_TESTS_LOWER_FIXTURE_H

#include "lower/lower.h"

enum {
    MAX_OPERANDS = 5,
    CAFFE2 = 0 /* in place of an opset */
};

typedef struct op_row {
    const char *type;
    int64_t opset;
    const char *inputs[MAX_OPERANDS]; /* float32 shapes with a digit or a symbol for each axis: "n3" */
    nt_attr attrs[MAX_OPERANDS];
    size_t n_extra_outputs; /* which nothing reads */
} op_row;

#define INT(key, value)                                                                                      \
    {                                                                                                        \
        .name = (key), .kind = NT_ATTR_INT, .i = (value)                                                     \
    }
#define FLOAT(key, value)                                                                                    \
    {                                                                                                        \
        .name = (key), .kind = NT_ATTR_FLOAT, .f = (value)                                                   \
    }
#define STRING(key, text)                                                                                    \
    {                                                                                                        \
        .name = (key), .kind = NT_ATTR_STRING, .count = sizeof(text) - 1, .s = (text)                        \
    }
#define INTS(key, ...)                                                                                       \
    {                                                                                                        \
        .name = (key), .kind = NT_ATTR_INTS, .count = sizeof((int64_t[]){ __VA_ARGS__ }) / sizeof(int64_t),  \
        .ints = (const int64_t[])                                                                            \
        {                                                                                                    \
            __VA_ARGS__                                                                                      \
        }                                                                                                    \
    }

/* It points into itself and into the row, so neither may move. */
typedef struct fixture {
    nt_ir_graph *graph;
    nt_net_op op;
    nt_op_detail detail;
    nt_ir_value *inputs[MAX_OPERANDS];
    bool is_read[MAX_OPERANDS];
    nt_lower lower;
} fixture;

void fixture_open(fixture *f, const op_row *row, const nt_allocator *allocator);
nt_status fixture_lower(fixture *f);
void fixture_close(fixture *f);

/* The core operators that are left to run, in order: "Flatten Gemm". It lives as long as the graph. */
const char *fixture_nodes(fixture *f);

#endif
