/* What the ONNX and Caffe2 writers share.
 *
 * A writer builds a tree of messages that points into the IR, the tensors and the messages that were read. It
 * copies a message that was read only to edit it, and never copies a weight. */
#ifndef NT_FORMATS_WRITER_H
#define NT_FORMATS_WRITER_H

#include "formats/reader.h"
#include "ir/free_names.h"

typedef struct nt_writer {
    nt_arena *arena;
    nt_workspace *ws;
    const nt_model *model;
    const nt_model_file *file; /* never NULL; zeroed for a net that wasn't read */
    bool is_binary; /* the result is not shown as text, so it may hold fields that are packed already */

    nt_list cuts;                /* the model's Onnxifi ops, at any depth */
    bool keeps_cuts;             /* they are the file's own, so its messages for them still hold */
    nt_list markers;             /* of nt_marker */
    nt_list free_names;          /* of nt_free_name, in order of first use */
    nt_name_map hints;           /* of nt_port */
    struct nt_onnx_writer *onnx; /* while an ONNX model is written */
} nt_writer;

nt_status nt_writer_init(nt_writer *w, nt_arena *arena, nt_workspace *ws, const nt_model *model);

/* Maps the names of a list of nt_named_tensor, or of nt_net_port, to its items. */
nt_status nt_writer_index_tensors(nt_writer *w, const nt_list *tensors, nt_name_map *map);
nt_status nt_writer_index_ports(nt_writer *w, const nt_list *ports, nt_name_map *map);

/* What the workspace holds under that name, kept until the writer is done; NULL if nothing. */
nt_status nt_writer_find_tensor(nt_writer *w, const char *name, nt_tensor **tensor);

/* Lists, as nt_named_tensor, the weights that the net reads and that `stored` lacks. */
nt_status nt_writer_new_weights(nt_writer *w, const nt_name_map *stored, nt_list *weights);

/* Whether the file's encoding of `loaded`, which may be NULL, still serves for `current`. */
bool nt_is_as_loaded(const nt_named_tensor *loaded, const nt_tensor *current);

/* A shallow copy of `original`, or an empty message if that is NULL. NULL if out of memory. */
void *nt_message_edit(nt_arena *arena, const ProtobufCMessageDescriptor *descriptor, const void *original);

/* The same, appended to a list. */
void *nt_message_append(nt_arena *arena, nt_list *list, const ProtobufCMessageDescriptor *descriptor,
                        const void *original);

/* Lists `entries`, with `ours` in place of those that `is_ours` picks: where the first of them was, or else
 * at the end. So markers keep their place from one save to the next. */
nt_status nt_replace_entries(nt_arena *arena, nt_list entries, bool (*is_ours)(const void *entry),
                             const nt_list *ours, nt_list *result);

/* NULL if out of memory. */
ProtobufCBinaryData *nt_binary_strings(nt_arena *arena, const nt_attr *attr);

static inline ProtobufCBinaryData nt_binary(const void *data, size_t size)
{
    return (ProtobufCBinaryData){ .len = size, .data = (uint8_t *)data };
}

/* A repeated field of messages or strings, seen as a list. Nothing may be pushed onto it. */
static inline nt_list nt_list_of(const void *items, size_t count)
{
    return (nt_list){ (void **)items, count };
}

/* Points the repeated field `name` of a message at a list's items. */
#define NT_SET_LIST(message, name, list)                                                                     \
    ((message)->name = (void *)(list).items, (message)->n_##name = (list).count)

#endif
