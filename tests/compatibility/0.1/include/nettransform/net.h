/* Nets: loading, saving, walking and building Caffe2 and ONNX graphs.
 *
 * A loader gives NT_ERR_IO if a file can't be read, NT_ERR_FORMAT if it is damaged, nested too deeply or
 * no net, NT_ERR_GRAPH for a malformed net, and NT_ERR_UNSUPPORTED for a newer format version or past
 * another limit. Saving gives NT_ERR_IO, or NT_ERR_UNSUPPORTED for what the format can't hold.
 * nt_net_check gives NT_ERR_GRAPH. Only the calls under "Building" change a net. */
#ifndef NETTRANSFORM_NET_H
#define NETTRANSFORM_NET_H

#include "workspace.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct nt_net nt_net;

/* Loads an ONNX model or a Caffe2 net, binary or text as its content shows, and puts its weights into `ws`.
 * It never overwrites a tensor there: a name that is taken by a different tensor is an error. The file is
 * mapped, so replace it only by renaming another over it, or set the option mmap=0. */
NT_API nt_status nt_net_load(nt_workspace *ws, const char *path, nt_net **net);

/* A file, or bytes in memory, which are copied. */
typedef struct nt_source {
    const char *path; /* with `data`, only a name for messages, and optional */
    const void *data;
    size_t size;
} nt_source;

/* The longer form. `init` is the init net of a Caffe2 net; it and `options` may be NULL. */
NT_API nt_status nt_net_load_from(nt_workspace *ws, const nt_source *model, const nt_source *init,
                                  const nt_options *options, nt_net **net);

/* Gives the whole of the data file that an ONNX model calls `location`, as a uint8 tensor in host memory. The
 * library takes over that reference, and weights point into the tensor. The path is never absolute, and has
 * no "..". */
typedef nt_status (*nt_data_resolver)(void *user, const char *location, nt_tensor **content);

/* Loads a model whose external data comes from `resolve`, and not from its folder. That is called once for
 * each location, before this returns. `options` may be NULL. */
NT_API nt_status nt_net_load_resolving(nt_workspace *ws, const nt_source *model, nt_data_resolver resolve,
                                       void *user, const nt_options *options, nt_net **net);

/* Saves in the net's own format, with the weights that `ws` now holds. A Caffe2 net's weights go to
 * `init_path`, or nowhere if that is NULL; for an ONNX model it must be NULL. A file is replaced whole or not
 * at all, and is protobuf text if its name ends in .pbtxt, .prototxt, .pb_txt, .textproto or .txtpb. An ONNX
 * model's large weights may go to a data file beside it, as the context's option external_data says. */
NT_API nt_status nt_net_save(nt_workspace *ws, const nt_net *net, const char *path, const char *init_path);

NT_API void nt_net_release(nt_net *net);

/* Fails if the net has a cycle, or reads a name that is neither an input, a result nor in `ws`. */
NT_API nt_status nt_net_check(nt_workspace *ws, const nt_net *net);

/* What it is given is valid only during the call. */
typedef void (*nt_unsupported_visitor)(void *user, const nt_net_op *op, const char *reason);

/* Visits each op that the library can't run by itself, though a backend may: those in nested graphs too, and
 * those of a local function once for each call. An op whose input types only a run tells is judged by its own
 * type alone. So are all if the net has another fault, such as shapes that don't fit, which is then returned.
 * Large weights are not read. */
NT_API nt_status nt_net_each_unsupported_op(nt_workspace *ws, const nt_net *net, nt_unsupported_visitor visit,
                                            void *user);

/* Walking. What these return is valid until the net is changed or released; each is NULL past the end. */

NT_API nt_format nt_net_format(const nt_net *net);
NT_API const char *nt_net_name(const nt_net *net); /* "" if it has none */
NT_API size_t nt_net_op_count(const nt_net *net);
NT_API const nt_net_op *nt_net_op_at(const nt_net *net, size_t index);

/* Visits every op once: those of the net, of its nested graphs and of its local functions. An Onnxifi op
 * comes before those that it holds. */
NT_API void nt_net_each_op(const nt_net *net, void (*visit)(void *user, const nt_net_op *op), void *user);

/* As declared, so the inputs may include weights. A predictor lists those that a run needs. */
NT_API const nt_port *nt_net_input_at(const nt_net *net, size_t index);
NT_API const nt_port *nt_net_output_at(const nt_net *net, size_t index);

/* The shape hint that a transform recorded for `name`, or NULL. */
NT_API const nt_port *nt_net_shape_hint(const nt_net *net, const char *name);

typedef struct nt_opset {
    const char *domain;
    int64_t version;
} nt_opset;

NT_API const nt_opset *nt_net_opset_at(const nt_net *net, size_t index);

/* Building. Weights go into a workspace, under the names that ops read. */

/* An empty net. An ONNX one imports opset 21 until nt_net_set_opset says otherwise. */
NT_API nt_status nt_net_create(nt_context *ctx, nt_format format, const char *name, nt_net **net);
NT_API nt_status nt_net_set_opset(nt_net *net, const char *domain, int64_t version);

/* `shape` is "D0,D1[,TYPE]" as in nt_shape_hints_parse, float32 by default, or NULL if nothing is known. */
NT_API nt_status nt_net_add_input(nt_net *net, const char *name, const char *shape);
NT_API nt_status nt_net_add_output(nt_net *net, const char *name, const char *shape);

/* Appends a copy of `op`. A string attribute with a `count` of 0 is measured with strlen. */
NT_API nt_status nt_net_add_op(nt_net *net, const nt_net_op *op);

#ifdef __cplusplus
}
#endif

#endif
