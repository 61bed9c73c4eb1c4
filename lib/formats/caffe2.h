/* Reading and writing Caffe2 nets. */
#ifndef NT_FORMATS_CAFFE2_H
#define NT_FORMATS_CAFFE2_H

#include "formats/caffe2.pb-c.h"
#include "formats/writer.h"

/* Arguments of an Onnxifi op that both directions use. */
#define NT_CAFFE2_CUT_NET "onnx_model"
#define NT_CAFFE2_CUT_WEIGHTS "initializers"
#define NT_CAFFE2_CUT_INPUTS "input_names"
#define NT_CAFFE2_CUT_OUTPUTS "output_names"
#define NT_CAFFE2_CUT_SOURCE "nettransform.netdef" /* the ops, where the net is an ONNX model */
#define NT_CAFFE2_CUT_USE_ONNX "use_onnx"

/* caffe2_read.c */

/* Fills the reader's model. */
nt_status nt_caffe2_read(nt_reader *r, nt_bytes bytes);

/* Reads an init net, without running it. */
nt_status nt_caffe2_read_init(nt_reader *r, nt_bytes bytes, nt_net_graph *init);

/* The first argument of that name, or NULL. */
const NtCaffe2__Arg *nt_caffe2_find_arg(NtCaffe2__Arg *const *args, size_t count, const char *name);

/* Whether an op's argument is a marker, and so no attribute of the IR. */
bool nt_caffe2_is_net_pos(const void *arg);
bool nt_caffe2_is_op_marker(const void *arg); /* any other */

/* caffe2_hints.c */

/* Gives a net that Caffe2 transformed or annotated a hint for each input that it has a shape record for. */
nt_status nt_caffe2_take_recorded_shapes(nt_reader *r, nt_workspace *ws);

typedef struct nt_onnxifi_load {
    nt_weight_supplier supply;
    void *user;
} nt_onnxifi_load;

/* The same for a net that was embedded in an Onnxifi op; see nt_net_load_onnxifi. */
nt_status nt_caffe2_take_input_shapes(nt_reader *r, nt_workspace *ws, const nt_onnxifi_load *hand_over);

/* placeholders.c */

/* Sorts what an init net `made` into `weights` and the file's placeholders. Both hold nt_named_tensor. */
nt_status nt_caffe2_set_placeholders_aside(nt_reader *r, const nt_list *made, const char *weight_names,
                                           nt_list *weights);

/* caffe2_tensor.c */

/* UNDEFINED for a type that Caffe2 lacks. */
NtCaffe2__Dtype nt_caffe2_dtype(nt_dtype dtype);
nt_dtype nt_dtype_from_caffe2(NtCaffe2__Dtype theirs);

/* The arena keeps the tensor. It is NULL for one that is only carried along, such as a shape without data. */
nt_status nt_caffe2_read_tensor(nt_reader *r, const NtCaffe2__Tensor *message, nt_tensor **tensor);

nt_status nt_caffe2_write_tensor(nt_arena *arena, const nt_view *view, NtCaffe2__Tensor **message);

/* A copy of a tensor's elements, which may be misaligned, as another type. NULL if out of memory. */
void *nt_caffe2_convert(nt_arena *arena, const nt_view *view, nt_dtype dtype);

/* caffe2_write.c */

nt_status nt_caffe2_write(nt_writer *w, const ProtobufCMessage **message);

/* Each appends a message to a list. nt_caffe2_add_op takes any op but an Onnxifi op. */
nt_status nt_caffe2_add_op(nt_writer *w, nt_list *ops, const nt_net_op *op);
nt_status nt_caffe2_add_arg(nt_writer *w, nt_list *args, nt_attr attr);

/* An op with one output, at most one input, and the arguments in the list. */
nt_status nt_caffe2_add_simple_op(nt_writer *w, nt_list *ops, const char *type, const char *input,
                                  const char *output, nt_list args);

/* caffe2_write_cut.c */

/* Lists the messages of the writer's Onnxifi ops. */
nt_status nt_caffe2_write_cuts(nt_writer *w, nt_list *ops);

/* Some ops of a net, none of them with a nested graph. */
typedef struct nt_caffe2_part {
    nt_list ops;           /* of nt_net_op */
    const nt_port *inputs; /* the weights come last */
    size_t n_inputs;
    size_t n_weights;
    const nt_port *outputs;
    size_t n_outputs;
} nt_caffe2_part;

/* The NetDef that Caffe2 would show an ONNXIFI library. Fails if an input's shape can't be recorded. */
nt_status nt_caffe2_write_part(nt_arena *arena, const nt_model *model, const nt_caffe2_part *part,
                               nt_string *bytes);

/* caffe2_write_shapes.c */

bool nt_caffe2_has_bound_shape(const nt_port *port);

nt_dim_type nt_caffe2_dim_type(const nt_port *port, int axis);

/* Appends two arguments, with a record for each port that has a bound shape. `ports` may be NULL. */
nt_status nt_caffe2_add_shapes(nt_writer *w, nt_list *args, const char *plain_name,
                               const char *quantized_name, const nt_port *ports, size_t count);

/* caffe2_write_init.c */

nt_status nt_caffe2_write_init(nt_writer *w, const ProtobufCMessage **message);

#endif
