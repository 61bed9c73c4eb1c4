/* Putting new ops in front of a net, and having the net's ops read their results in place of its inputs. */
#ifndef NT_PASSES_INSERT_H
#define NT_PASSES_INSERT_H

#include "passes/names.h"
#include "passes/pass.h"

typedef struct nt_inserter {
    nt_rewrite *rw;
    nt_names names;
    int64_t next_position;
    const char *node_name; /* for the ops that are added from now on; may be NULL */
    nt_list added;
} nt_inserter;

/* `most_ops` is how many may be added. */
nt_status nt_inserter_begin(nt_rewrite *rw, size_t most_ops, nt_inserter *inserter);

/* Takes a free name like the one that the format gives. */
nt_status nt_insert_name(nt_inserter *inserter, const char **name, const char *format, ...) NT_PRINTF(3, 4);

/* Adds a copy of the op, at `position`. */
nt_status nt_insert_op(nt_inserter *inserter, const nt_net_op *op, int64_t position, bool is_pinned);

/* Adds the format's op that converts between float32 and float16. The one to float16 is pinned to the host,
 * and in Caffe2 it clips. */
nt_status nt_insert_conversion(nt_inserter *inserter, const char *input, const char *output, nt_dtype to);

/* Makes the reader take `name` where it took the edge. */
nt_status nt_redirect_reader(nt_inserter *inserter, const nt_vertex *reader, const nt_edge *edge,
                             const char *name);

/* Puts the added ops first, and lowers the net again. */
nt_status nt_inserter_finish(nt_inserter *inserter);

#endif
