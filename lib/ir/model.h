/* The net level of the IR: ops as their file had them, with whatever it takes to save that file again.
 *
 * A model never changes once it is shared. To edit one, derive another: it shares every op, port and string
 * with its base, and replaces those that change. So a snapshot is one more reference, and a failed transform
 * has nothing to undo. Members called `file` belong to lib/formats; they are NULL on what was not read from a
 * file, and are carried along when something is copied. */
#ifndef NT_IR_MODEL_H
#define NT_IR_MODEL_H

#include <stdatomic.h>

#include <nettransform/net.h>

#include "ir/hints.h"
#include "ir/workspace.h"

#define NT_CUT_TYPE "Onnxifi"

typedef struct nt_net_port {
    nt_port port;
    const char *value; /* the name that ops use; not port.name only for an output that overwrites an input */
    const void *file;
} nt_net_port;

/* Every op has one. */
typedef struct nt_op_detail {
    const void *file;

    /* NULL, or for each attribute NULL or the tensor that holds its `floats` or `ints`. Through it a long
     * list, such as a GivenTensorFill's, becomes a weight without a copy. */
    nt_tensor *const *attr_storage;

    /* For ONNX. Each array is NULL, or has an item for each attribute, which may be NULL. */
    const void *const *attr_files;
    const char *const *attr_references; /* inside a function: the attribute of the call that it stands for */
    const char *overload;
    const struct nt_net_graph *instance; /* of a call: the function's ops, bound to it by the passes */

    const char *node_name; /* from a Caffe2 op's device_option; NULL if it has none */
    const nt_net_op *cut;  /* in a predictor's snapshot, the Onnxifi op that it was taken out of */

    bool is_pinned; /* it must stay on the host: the front half of the fp16 merge */

    /* A Caffe2 If or While is scoped once its operands list all that its bodies read and write. Those use the
     * names of its outputs, the first n_seeded of which start as its inputs from 1 on. If they write a
     * While's condition, that is its output number `condition`, and its input 0 is omitted. */
    bool is_scoped;
    bool writes_condition;
    size_t n_seeded;
    size_t condition;

    /* An Onnxifi op's body uses the same names as the net around it. Its inputs are all that the body reads
     * from outside, with the weights last. */
    size_t n_weights;

    /* NULL, or for each output its sizes at each batch from 1 up to but not at max_batch_size, a row for
     * each. */
    const int64_t *const *batch_shapes;

    nt_string
        onnx_model; /* the partition as a serialized ModelProto, if a transform with use_onnx=1 made it */
} nt_op_detail;

/* The main graph, or a body nested in an attribute. */
typedef struct nt_net_graph {
    const char *name; /* may be NULL */
    nt_list ops;      /* of nt_net_op */
    nt_list inputs;   /* of nt_net_port */
    nt_list outputs;  /* of nt_net_port */
    nt_list declared; /* of nt_net_port: the types that the file gives for other values */
    nt_list
        initializers; /* of nt_named_tensor; the tensor is NULL for a kind that is kept but can't be read */
    const void *file;
} nt_net_graph;

/* A model-local function. */
typedef struct nt_function {
    const char *domain;
    const char *name;
    const char *overload; /* may be NULL */
    nt_list inputs;       /* of names */
    nt_list outputs;
    nt_list ops;
    nt_list opsets;
    const nt_net_op *defaults; /* only its attributes mean anything */
} nt_function;

/* Options of a transform that only the real Caffe2 acts on, when it runs the saved cut. */
typedef struct nt_hand_over {
    const char *model_id; /* may be NULL */
    bool keeps_padding;   /* adjust_batch=0 */
    bool asks_batch_size; /* use_onnxifi_batch_size=1 */
} nt_hand_over;

typedef struct nt_model {
    atomic_size_t references;
    nt_arena arena;
    struct nt_model *base; /* kept alive, as this one points into it */

    nt_format format;
    nt_net_graph graph;
    nt_list opsets;    /* of nt_opset */
    nt_list functions; /* of nt_function; never edited */
    const void *file;

    bool is_transformed;
    nt_hint_set hints; /* those of its transforms, with the batch and sequence options turned into bounds */
    int64_t max_batch_size; /* the options of its last transform, or 0 */
    int64_t max_seq_size;
    int64_t timeout_ms;

    /* The rest is for Caffe2. */
    nt_list cpu_partitions; /* of names: the entries of partition_info that have no device */
    nt_hand_over hand_over;
    const nt_port *shapes; /* of every value, as its last transform found them; or NULL */
    size_t n_shapes;
} nt_model;

struct nt_net {
    nt_context *ctx;
    nt_model *model;
};

nt_status nt_model_create(const nt_allocator *allocator, nt_format format, nt_model **model);

/* An equal model that may be edited: its lists (ops, ports, opsets, hints) are its own, and their items are
 * shared. */
nt_status nt_model_derive(nt_model *base, nt_model **model);

nt_model *nt_model_retain(nt_model *model);
void nt_model_release(nt_model *model);

/* The version that the model imports, or 0. NULL, "" and "ai.onnx" all mean ONNX's own domain. */
int64_t nt_model_opset(const nt_model *model, const char *domain);
bool nt_domain_is_default(const char *domain);
bool nt_domain_equal(const char *a, const char *b);

/* A deep copy of the members of `op` that a user sets, with no net_pos and an empty detail, in the model's
 * arena. The caller may edit it and its detail until the model is shared. It is not added to any list. */
nt_status nt_model_new_op(nt_model *model, const nt_net_op *op, nt_net_op **copy);

/* An op that may be edited in place of a shared one: it has its own detail and arrays of names, and shares
 * the rest. */
typedef struct nt_op_draft {
    nt_net_op op;
    nt_op_detail detail;
    const char **inputs;
    const char **outputs;
} nt_op_draft;

/* Replaces the op at `index` of a list that is the model's own with a draft of it. */
nt_status nt_model_edit_op(nt_model *model, nt_list *ops, size_t index, nt_op_draft **draft);

/* Gives the draft its own copies of its nested graphs, which may be edited like the model's, and lists them.
 * Their ops are still shared. */
nt_status nt_model_edit_graphs(nt_model *model, nt_op_draft *draft, nt_arena *arena, nt_list *graphs);

/* Appends a port with no type. */
nt_status nt_model_add_port(nt_model *model, nt_list *ports, const char *name);

/* A deep copy of attributes; tensors are cloned and kept by the arena. Opaque and graph ones are refused. */
nt_status nt_attrs_copy(nt_arena *arena, const nt_attr *attrs, size_t count, nt_attr **copy);

typedef struct nt_op_label {
    char text[256];
} nt_op_label;

/* How messages name an op: "op 3 'conv1' (Conv)", leaving out a position or name that it lacks. */
nt_op_label nt_net_op_label(const nt_net_op *op);

/* Wraps a model in a handle, taking over the caller's reference to it; on failure that is released. */
nt_status nt_net_from_model(nt_context *ctx, nt_model *model, nt_net **net);

#endif
