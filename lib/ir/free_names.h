/* The names that a graph takes from outside, through any depth of nested bodies. */
#ifndef NT_IR_FREE_NAMES_H
#define NT_IR_FREE_NAMES_H

#include "ir/model.h"

/* A name that the net reads and doesn't write first. */
typedef struct nt_free_name {
    const char *name;
    bool is_new; /* its first reader was not read from a file */
} nt_free_name;

/* Lists the nt_free_name entries of a graph. In Caffe2 a write counts only from where it stands. */
nt_status nt_find_free_names(nt_arena *arena, nt_format format, const nt_net_graph *graph, nt_list *names);

/* The op's next attribute that holds graphs, from *position on; NULL if there is none. */
const nt_attr *nt_next_graphs(const nt_net_op *op, size_t *position);

#endif
