/* What the ONNX and Caffe2 readers share. The IR points into the unpacked messages, which the model keeps. */
#ifndef NT_FORMATS_READER_H
#define NT_FORMATS_READER_H

#include "formats/data_files.h"
#include "formats/markers.h"
#include "formats/unpack.h"

/* A model's `file`. That of a graph, op or port is its message. */
typedef struct nt_model_file {
    const ProtobufCMessage *message;
    nt_list cuts;             /* the Onnxifi ops that were read from it */
    bool has_markers;         /* a cut that Caffe2 saved has none */
    const nt_net_graph *init; /* a Caffe2 net's init net, with the weights as initializers; or NULL */
    nt_list placeholders;     /* of nt_named_tensor: its other results, which stand in for inputs */
    nt_data_files data_files;
} nt_model_file;

typedef struct nt_reader {
    nt_arena *arena; /* the model's */
    nt_arena *scratch;
    nt_unpacker unpacker;
    nt_model *model;     /* NULL for a tensor file */
    nt_model_file *file; /* likewise */
    nt_name_map
        *uncalled; /* the functions of ONNX cuts that no node has called yet; NULL where none may be */
    const nt_data_finder *finder;
    size_t dense_bytes;  /* of the sparse tensors that it has read */
    bool is_handed_over; /* by an ONNXIFI client */
    nt_name_map types;   /* of the ops so far */
} nt_reader;

/* `mapping` may be NULL, and then all is copied. */
nt_reader nt_reader_create(nt_arena *arena, nt_arena *scratch, nt_tensor *mapping);

static inline nt_bytes nt_bytes_of(ProtobufCBinaryData data)
{
    return (nt_bytes){ data.data, data.len };
}

/* An op and what belongs to it, in one allocation. */
typedef struct nt_read_op {
    nt_net_op op;
    nt_op_detail detail;
    nt_attr attrs[];
} nt_read_op;

/* An op with no attributes yet, and room for `max_attrs`. NULL if out of memory. */
nt_read_op *nt_reader_new_op(nt_reader *r, const void *file, size_t max_attrs);

/* Gives ops of one type one string, which then stays in the cache through every pass. */
nt_status nt_reader_share_type(nt_reader *r, nt_read_op *op);

/* Adds an opaque attribute for the caller to fill in. */
nt_status nt_read_op_add_attr(nt_read_op *op, const char *name, nt_attr **attr);

/* Makes the op an Onnxifi op of the model, once it has its body. */
nt_status nt_reader_finish_cut(nt_reader *r, nt_read_op *op, nt_bytes backend, const nt_list *body);

/* Each gives an attribute its kind and value. */
nt_status nt_read_string(nt_reader *r, ProtobufCBinaryData string, nt_attr *attr);
nt_status nt_read_strings(nt_reader *r, const ProtobufCBinaryData *strings, size_t count, nt_attr *attr);

/* For the op's last attribute; `kind` is NT_ATTR_INTS or NT_ATTR_FLOATS. */
nt_status nt_read_numbers(nt_reader *r, nt_read_op *op, size_t max_attrs, nt_attr_kind kind,
                          const void *items, size_t count);

/* `tensor` is NULL for one that can't be read, and the attribute stays opaque. */
nt_status nt_read_tensor_attr(nt_reader *r, nt_tensor *tensor, nt_attr *attr);

/* A port with no type. NULL if out of memory. */
nt_net_port *nt_reader_new_port(nt_reader *r, const char *name, const void *file);

/* Adds an nt_marker to the list if `key` is a model's marker. */
nt_status nt_reader_collect_marker(nt_reader *r, nt_list *markers, const char *key,
                                   ProtobufCBinaryData value);

/* A tensor's elements as a message holds them: bytes, or a list of numbers. */
typedef struct nt_stored_data {
    const void *items;
    size_t count;
    size_t item_size; /* 1 for bytes */
    size_t used_size; /* the low bytes of each item that count: a float16 comes in an int32 */
} nt_stored_data;

/* Checks the data against the shape. The arena keeps the tensor, which may be misaligned. */
nt_status nt_read_tensor_data(nt_reader *r, nt_dtype dtype, size_t rank, const int64_t *dims,
                              nt_stored_data data, nt_tensor **tensor);

#endif
