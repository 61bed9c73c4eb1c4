/* Reading and writing ONNX. */
#ifndef NT_FORMATS_ONNX_H
#define NT_FORMATS_ONNX_H

#include "formats/onnx.pb-c.h"
#include "formats/writer.h"

#define NT_ONNX_CUT_DOMAIN "nettransform"
#define NT_ONNX_CUT_PREFIX NT_CUT_TYPE "_"

/* The first version of ONNX's IR with each feature. */
enum {
    NT_IR_WITH_OPSETS = 3,
    NT_IR_WITH_HIDDEN_INITIALIZERS = 4, /* before it, each had to be an input too */
    NT_IR_WITH_NODE_METADATA = 10
};

/* Whether a node's or function's domain and name are those of a saved Onnxifi op. Either may be NULL. */
static inline bool nt_onnx_names_cut(const char *domain, const char *name)
{
    return domain && name && strcmp(domain, NT_ONNX_CUT_DOMAIN) == 0 &&
           strncmp(name, NT_ONNX_CUT_PREFIX, strlen(NT_ONNX_CUT_PREFIX)) == 0;
}

/* onnx_read.c */

/* Fills the reader's model. */
nt_status nt_onnx_read(nt_reader *r, nt_bytes bytes);

/* onnx_sparse.c */

/* The arena keeps the tensor. It is NULL for a kind that is only carried along, or one that is too large. */
nt_status nt_onnx_read_sparse(nt_reader *r, const NtOnnx__SparseTensor *message, nt_tensor **dense);

/* onnx_tensor.c */

/* The arena keeps the tensor. It is NULL for a kind that is only carried along, such as a segment. */
nt_status nt_onnx_read_tensor(nt_reader *r, const NtOnnx__Tensor *message, nt_tensor **tensor);

/* The same, but it fails on such a kind. */
nt_status nt_onnx_require_tensor(nt_reader *r, const NtOnnx__Tensor *message, nt_tensor **tensor);

/* `name` may be NULL. */
nt_status nt_onnx_write_tensor(nt_arena *arena, const nt_view *view, const char *name,
                               NtOnnx__Tensor **message);

/* onnx_container.c */

/* The arena keeps the result. */
nt_status nt_onnx_read_sequence(nt_reader *r, const NtOnnx__Sequence *message, nt_tensor **tensor);
nt_status nt_onnx_read_optional(nt_reader *r, const NtOnnx__Optional *message, nt_tensor **tensor);

nt_status nt_onnx_write_container(nt_arena *arena, const nt_view *view, const char *name,
                                  const ProtobufCMessage **message);

/* onnx_write_graph.c */

/* The node of any op but an Onnxifi op. */
nt_status nt_onnx_write_node(nt_writer *w, const nt_net_op *op, NtOnnx__Node **node);

/* A graph with its name and ports; its nodes and initializers are still the file's. */
nt_status nt_onnx_start_graph(nt_writer *w, const nt_net_graph *graph, NtOnnx__Graph **message);

/* Each appends a message to a list. */
nt_status nt_onnx_add_value(nt_writer *w, nt_list *values, const nt_port *port);
nt_status nt_onnx_add_attribute(nt_writer *w, nt_list *attributes, const nt_attr *attr);
nt_status nt_onnx_add_entry(nt_writer *w, nt_list *entries, const char *key, nt_bytes value);
nt_status nt_onnx_add_count(nt_writer *w, nt_list *entries, const char *key, int64_t count);

/* onnx_write.c */

nt_status nt_onnx_write(nt_writer *w, const ProtobufCMessage **message);

/* Lists a node for each op of a graph. An Onnxifi op also adds its function to the model. */
nt_status nt_onnx_write_nodes(nt_writer *w, const nt_net_graph *graph, nt_list *nodes);

/* Whether an op at any depth is of that domain. An Onnxifi op itself is of none. */
bool nt_onnx_graph_uses_domain(const nt_net_graph *graph, const char *domain);

/* onnx_from_caffe2.c */

/* Edits a model that Caffe2's ONNXIFI transform made, so that it keeps ONNX's rules. Leaves any other alone.
 */
void nt_onnx_forgive_caffe2(const NtOnnx__Model *message);

#endif
