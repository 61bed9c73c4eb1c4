/* Caffe2 turns most ops into ONNX by copying their arguments, whether or not ONNX has them. */
#include "formats/onnx.h"

#include "lower/lower.h"

static bool is_text(ProtobufCBinaryData bytes, const char *text)
{
    return bytes.len == strlen(text) && nt_bytes_start_with(nt_bytes_of(bytes), text);
}

/* One that asks for what ONNX doesn't do stays, so that the op is refused. */
static bool changes_nothing(const NtOnnx__Attribute *attribute)
{
    if (!attribute->name)
        return false;
    if (strcmp(attribute->name, "order") == 0)
        return is_text(attribute->s, "NCHW");
    if (strcmp(attribute->name, "is_test") == 0)
        return attribute->i != 0;
    return nt_caffe2_attr_is_inert(attribute->name);
}

void nt_onnx_forgive_caffe2(const NtOnnx__Model *message)
{
    if (!is_text(message->producer_name, "caffe2"))
        return;
    for (size_t i = 0; i < message->graph->n_node; i++) {
        NtOnnx__Node *node = message->graph->node[i];
        size_t n_kept = 0;
        for (size_t k = 0; k < node->n_attribute; k++) {
            if (!changes_nothing(node->attribute[k]))
                node->attribute[n_kept++] = node->attribute[k];
        }
        node->n_attribute = n_kept;
    }
}
