/* The core graph: typed values and core operators, which every op of a net lowers to. */
#ifndef NT_IR_CORE_GRAPH_H
#define NT_IR_CORE_GRAPH_H

#include <pthread.h>

#include "ir/dim.h"
#include "ir/tensor.h"

/* Integer tensors up to this size are tracked symbolically. */
enum {
    NT_MAX_TRACKED = 64
};

typedef struct nt_ir_graph nt_ir_graph;
typedef struct nt_ir_node nt_ir_node;

typedef struct nt_type {
    nt_dtype dtype;
    int rank; /* or NT_UNKNOWN */
    const nt_dim *dims;
    const nt_quantization *quantization; /* of a Caffe2 quantized tensor. No shape rule reads or sets it */
    const struct nt_type *item;          /* of a sequence or optional, or NULL; see item_type.h */
} nt_type;

typedef struct nt_ir_value {
    nt_ir_graph *graph;
    size_t id;        /* its place in graph->values */
    const char *name; /* NULL inside a lowering */
    nt_type type;
    nt_ir_node *producer;

    /* For a small int32 or int64 tensor of constant shape: its elements, if a shape rule could work them out.
     * Constants don't have them here; nt_ir_value_elements serves both. */
    const nt_dim *elements;

    bool is_constant;    /* stored, or computed from constants when it is first read */
    bool follows_shapes; /* its data is fixed once the net's input shapes are; true of constants too */

    /* A constant's data; see nt_ir_value_pin. */
    nt_tensor *stored;          /* a weight as given, perhaps misaligned */
    struct nt_ir_value *origin; /* or the constant of another graph that this one stands for */
    nt_tensor *readable;
    size_t pins;
    struct nt_upload *uploads; /* its copies in device memory */
} nt_ir_value;

struct nt_ir_node {
    const struct nt_op *op; /* NULL for a foreign node */
    const char *op_name;
    nt_ir_value **inputs; /* NULL for an omitted one; none of those come last */
    size_t n_inputs;
    nt_ir_value **outputs; /* likewise */
    size_t n_outputs;
    const nt_attr *attrs;
    size_t n_attrs;
    const nt_net_op *source;
    const struct nt_control *control; /* of a foreign node that has nested graphs */
    bool is_folded;                   /* its outputs are constants */
};

struct nt_ir_graph {
    nt_arena arena;
    nt_dim_pool *dims;
    nt_list values;     /* of nt_ir_value */
    nt_list nodes;      /* of nt_ir_node, each after those that it reads from */
    nt_list broadcasts; /* lib/ops's: the symbols that it has made for broadcasts of two others */

    /* A rule or lowering sets this as it fails with NT_ERR_UNSUPPORTED, if it could go on given constant
     * sizes. Its op then stays on the host, and is lowered again when a run has them. */
    bool needs_sizes;

    pthread_mutex_t lock;                  /* guards the constants' `readable` and `pins` */
    nt_status (*fold)(nt_ir_value *value); /* lib/eval's: computes `readable`, with the lock held */
};

static inline bool nt_type_is_known(const nt_type *type)
{
    return type->dtype != NT_UNDEFINED && type->rank != NT_UNKNOWN;
}

/* If the rank and every size are constants, writes them to `dims` (which may be NULL) and returns true. */
bool nt_type_static_dims(const nt_type *type, int64_t *dims);

/* Describes a type to callers and backends, in all of `port` but its name. The pool must outlive the port. */
nt_status nt_type_describe(nt_arena *arena, nt_dim_pool *pool, const nt_type *type, nt_port *port);

/* "[batch,3]", for messages. */
nt_shape_text nt_type_format(nt_dim_pool *pool, const nt_type *type);

nt_status nt_ir_graph_create(const nt_allocator *allocator, nt_status (*fold)(nt_ir_value *value),
                             nt_ir_graph **graph);
void nt_ir_graph_destroy(nt_ir_graph *graph);

/* A value of unknown type. NULL if out of memory. */
nt_ir_value *nt_ir_value_create(nt_ir_graph *graph);

/* Both copy `dims`, and check the rank and that constant sizes are not negative and don't overflow. */
nt_status nt_ir_value_set_type(nt_ir_value *value, nt_dtype dtype, int rank, const nt_dim *dims);
nt_status nt_ir_value_set_shape(nt_ir_value *value, nt_dtype dtype, int rank, const int64_t *dims);

/* Makes `value` a constant, and takes a reference to `tensor`. */
nt_status nt_ir_value_set_constant(nt_ir_value *value, nt_tensor *tensor);

/* The same with a copy of the view. */
nt_status nt_ir_value_copy_constant(nt_ir_value *value, const nt_view *view);

/* Makes `value` the same constant as `origin`, whose graph must outlive its own. */
void nt_ir_value_stand_for(nt_ir_value *value, nt_ir_value *origin);

/* The aligned data of a constant, read or folded now if need be. It is valid until the matching unpin, or
 * else for the life of the graph. Safe from any thread. */
nt_status nt_ir_value_pin(nt_ir_value *value, const nt_view **view);
void nt_ir_value_unpin(nt_ir_value *value);

/* The constant that has the data: itself, unless it stands for another. */
nt_ir_value *nt_ir_value_holder(nt_ir_value *value);

/* Pin and unpin for a caller that has the graph's lock already. */
nt_status nt_ir_value_pin_locked(nt_ir_value *value, const nt_view **view);
void nt_ir_value_unpin_locked(nt_ir_value *value);

/* The elements of an int32 or int64 value that is tracked, or is a constant of up to `limit` elements.
 * Otherwise *elements is NULL. */
nt_status nt_ir_value_elements(nt_ir_value *value, size_t limit, const nt_dim **elements, size_t *count);

#endif
