/* A graph as a serialized model, for a backend whose compiler reads ONNX or Caffe2's NetDef. */
#ifndef NETTRANSFORM_SERIALIZE_H
#define NETTRANSFORM_SERIALIZE_H

#include "backend.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    /* A Caffe2 net's ops come as its file had them, in a NetDef with the arguments that Caffe2 adds:
     * `input_shape_info`, `output_shape_info`, their quantized twins, and `initializers`. Every input needs
     * a bounded shape. Without this, and for an ONNX net, the core nodes come as ONNX at opset 23. */
    NT_SERIALIZE_NETDEF = 1 << 0,
    /* An ONNX model states the bound of a size that has one, and not its name. A NetDef always does. */
    NT_SERIALIZE_BOUNDS = 1 << 1,
    /* The weights' data is read. Without this each `data` is NULL, which is all that `supports` needs. */
    NT_SERIALIZE_WEIGHT_DATA = 1 << 2
};

/* Types and quantization are the net's own, whatever NT_BACKEND_SIGNED_INT8 does to the graph. */
typedef struct nt_serialized {
    size_t struct_size;
    nt_format format;
    nt_string bytes;
    const char *const *input_names;  /* in the model, as graph->inputs */
    const char *const *output_names; /* likewise, as graph->outputs */

    /* The model's other inputs. An ONNX model embeds weights of up to 64 elements instead, as they may decide
     * shapes, and has scales and zero points as operands, so its weights have no `quantization`. */
    const char *const *weight_names;
    const nt_view *const *weights;
    size_t n_weights;
} nt_serialized;

/* Serializes an offer's graph, a compiled one or a sized one, with that graph's sizes, from any thread. An op
 * that the format can't express is NT_ERR_UNSUPPORTED with a reason, which `supports` may return as it is.
 * Release the result while the graph is still valid. */
static inline nt_status nt_graph_serialize(const nt_graph *graph, uint64_t flags, const nt_serialized **model)
{
    return graph->host->api->serialize(graph, flags, model);
}

/* `model` may be NULL. */
static inline void nt_serialized_release(const nt_graph *graph, const nt_serialized *model)
{
    graph->host->api->release_serialized(model);
}

#ifdef __cplusplus
}
#endif

#endif
