/* The exporter: the core graph of a lowered net, or of some of its ops, as a standard ONNX model. */
#ifndef NT_FORMATS_EXPORT_H
#define NT_FORMATS_EXPORT_H

#include <protobuf-c/protobuf-c.h>

#include "base/options.h"
#include "eval/lowered.h"

enum {
    NT_EXPORT_OPSET = 23,
    NT_EXPORT_IR_VERSION = 11
};

typedef struct nt_export_spec {
    const char *name; /* the graph's; may be NULL */
    nt_list vertices; /* of nt_vertex, in order. Those that no output needs are dropped */
    nt_list inputs;   /* of nt_edge. Any other constant that the ops read is embedded */
    nt_list outputs;  /* of nt_edge */

    /* Optional, as `inputs` and `outputs`: the types to declare in place of the inferred ones. */
    const nt_port *input_ports;
    const nt_port *output_ports;

    bool is_for_backend; /* the nodes are those that a backend gets, and `lowered` is only read */
} nt_export_spec;

/* The ModelProto points into `lowered` and pins its constants, so clear `arena` before that is destroyed.
 * NT_ERR_UNSUPPORTED names the first op that can't be exported. The cost follows the part, not the net. */
nt_status nt_export_part(nt_arena *arena, const nt_lowered *lowered, const nt_export_spec *spec,
                         const ProtobufCMessage **model);

/* The same, serialized into `arena`, which may outlive `lowered`. */
nt_status nt_export_part_bytes(nt_arena *arena, const nt_lowered *lowered, const nt_export_spec *spec,
                               nt_string *bytes);

/* NT_ERR_UNSUPPORTED, with the reason, if a part that holds this op could not be exported. */
nt_status nt_export_check_op(const nt_lowered *lowered, const nt_vertex *vertex);

/* The whole net, with its weights. The file is written whole or not at all. */
nt_status nt_export_file(const nt_lowered *lowered, const nt_settings *settings, const char *path);

#endif
