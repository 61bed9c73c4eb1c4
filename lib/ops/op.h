/* Core operators: each is a descriptor, a shape rule and a plain reference kernel. */
#ifndef NT_OPS_OP_H
#define NT_OPS_OP_H

#include "ir/core_graph.h"
#include "ops/convert.h"

/* One run of a reference kernel. The node has been through nt_op_infer with these very shapes, so its
 * attributes are in normal form and the shapes agree. The outputs are allocated, and overlap nothing. */
typedef struct nt_kernel_call {
    const nt_attr *attrs;
    size_t n_attrs;
    const nt_view *const *inputs; /* NULL for an omitted one */
    size_t n_inputs;
    const nt_view *const *outputs; /* likewise */
    size_t n_outputs;
    const nt_allocator *allocator;
    const struct nt_op *op;

    /* For a custom op; both are NULL when a node is folded. */
    const nt_net_op *source;
    struct nt_call *run;
} nt_kernel_call;

enum {
    NT_OP_NEVER_FOLD = 1 << 0,       /* random, or a Dequantize */
    NT_OP_READS_ONLY_SHAPE = 1 << 1, /* its result depends on its input's shape, not on its data */
    NT_OP_MOVES_DATA = 1 << 2, /* it only copies elements or writes zeros, so tracked elements pass through */
    NT_OP_CUSTOM = 1 << 3, /* a user's, whose rule checks types and attributes. Backends see it as foreign */
    NT_OP_SIZES_ITSELF = 1 << 4 /* it is interpreted, and its kernel resizes its outputs */
};

#define NT_VARIADIC SIZE_MAX /* as an arity's `max` */
#define NT_OPERAND(index) (1U << (index))

enum {
    NT_MAX_TYPED_OPERANDS = 8
};

typedef enum nt_attr_use {
    NT_USE_DEFAULT = 0, /* if it is absent, the rule's value is filled in */
    NT_USE_REQUIRED = 1 << 0,
    NT_USE_OPTIONAL = 1 << 1, /* it stays absent, unless the shape rule works it out */
    NT_USE_AXIS = 1 << 2,     /* an axis of input 0, made non-negative */
    NT_USE_SWITCH = 1 << 3    /* 0 or 1 */
} nt_attr_use;

typedef struct nt_attr_rule {
    nt_attr attr;               /* its name, its kind and any default */
    uint32_t use;               /* of nt_attr_use */
    const char *const *choices; /* what a string may be, up to a NULL */
} nt_attr_rule;

typedef struct nt_arity {
    size_t min;
    size_t max;
} nt_arity;

typedef struct nt_op {
    const char *name;
    uint32_t core_version; /* the NT_CORE_VERSION that added it; 0 for the first */
    uint32_t flags;
    nt_arity inputs;
    nt_arity outputs;

    /* Bit i is set if the data of input i decides an output's shape. The rule must give constant sizes
     * whenever those inputs are constants and all input sizes are. */
    uint32_t shape_operands;

    /* Sets the type of each output, and may track its elements or put the attributes in normal form. Every
     * input has a known type and rank. An output's rank may be left unknown if it hangs on a size that is not
     * a constant. */
    nt_status (*infer)(nt_ir_graph *graph, nt_ir_node *node);
    nt_status (*reference)(const nt_kernel_call *call);

    /* An input with an entry in `operand_dtypes` has one of those types. All others share one of `dtypes`. */
    nt_dtypes dtypes;
    nt_dtypes operand_dtypes[NT_MAX_TYPED_OPERANDS];

    const nt_attr_rule *attrs; /* every attribute that it takes, up to one with no name; NULL for none */
    const void *variant;       /* lets one rule or kernel serve several operators */
} nt_op;

/* Whether the node has that input, and its data decides the shape of an output. */
static inline bool nt_is_shape_operand(const nt_ir_node *node, size_t index)
{
    return node->op && node->inputs[index] && index < 8 * sizeof node->op->shape_operands &&
           (node->op->shape_operands & NT_OPERAND(index)) != 0;
}

/* Whether it reads or writes strings, a sequence or an optional. It is then neither folded nor compiled, and
 * the outputs that its kernel gets are the views of tensors. */
bool nt_node_is_interpreted(const nt_ir_node *node);

/* NULL if there is no such core operator. */
const nt_op *nt_op_find(const char *name);

/* The operators in order of name; NULL past the last. */
const nt_op *nt_op_at(size_t index);

/* Checks the node against its descriptor, puts its attributes in normal form (in a new array in the graph's
 * arena; doing so twice changes nothing) and runs the shape rule. NT_ERR_UNSUPPORTED means that the node is
 * valid but uses a type or attribute that we don't run; NT_ERR_SHAPE and NT_ERR_GRAPH that it is wrong. */
nt_status nt_op_infer(nt_ir_graph *graph, nt_ir_node *node);

/* Appends a node whose `op`, inputs, outputs and attributes are set, infers it, and marks which of its
 * outputs are constants or follow from shapes. */
nt_status nt_op_append(nt_ir_graph *graph, nt_ir_node *node);

#endif
