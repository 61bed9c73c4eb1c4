/* Which operators there are, and what is asked of them all. */
#include <inttypes.h>

#include "backends/opencl/ops/op.h"

static const nt_cl_op view = { .role = NT_CL_VIEW, .shape_inputs = 1 << 1 };
static const nt_cl_op sizes = { .role = NT_CL_SIZES };

static const struct {
    const char *name;
    const nt_cl_op *op;
} table[] = {
    { "AveragePool", &nt_cl_pool },
    { "Concat", &nt_cl_concat },
    { "ConstantOfShape", &sizes },
    { "Conv", &nt_cl_conv },
    { "Expand", &nt_cl_expand },
    { "Flatten", &view },
    { "Gather", &nt_cl_gather },
    { "Gemm", &nt_cl_gemm },
    { "GlobalAveragePool", &nt_cl_reduce },
    { "GlobalMaxPool", &nt_cl_reduce },
    { "Identity", &view },
    { "LayerNormalization", &nt_cl_layer_normalization },
    { "LogSoftmax", &nt_cl_softmax },
    { "MatMul", &nt_cl_matmul },
    { "MaxPool", &nt_cl_pool },
    { "Pad", &nt_cl_pad },
    { "Range", &sizes },
    { "ReduceMax", &nt_cl_reduce },
    { "ReduceMean", &nt_cl_reduce },
    { "ReduceSum", &nt_cl_reduce },
    { "Reshape", &view },
    { "Shape", &sizes },
    { "Size", &sizes },
    { "Slice", &nt_cl_slice },
    { "Softmax", &nt_cl_softmax },
    { "Split", &nt_cl_split },
    { "Squeeze", &view },
    { "Transpose", &nt_cl_transpose },
    { "Unsqueeze", &view },
};

const nt_cl_op *nt_cl_op_of(const nt_node *node)
{
    for (size_t i = 0; i < NT_CL_COUNT_OF(table); i++) {
        if (nt_node_is(node, table[i].name))
            return table[i].op;
    }
    return nt_cl_is_elementwise(node) ? &nt_cl_chain : NULL;
}

const nt_cl_op *nt_cl_op_of_step(const nt_cl_step *step)
{
    return step->head ? nt_cl_op_of(step->head) : &nt_cl_chain;
}

const nt_value *nt_cl_data_input(const nt_node *node, size_t index)
{
    const nt_cl_op *op = nt_cl_op_of(node);
    bool is_shape = index < 8 * sizeof op->shape_inputs && op->shape_inputs >> index & 1;
    return is_shape || op->role == NT_CL_SIZES ? NULL : nt_node_input(node, index);
}

static nt_status check_value(const nt_offer *offer, const nt_node *node, const nt_value *value)
{
    if (!value)
        return NT_OK;
    size_t bits = nt_dtype_describe(value->dtype).bits;
    if (value->quantization)
        return nt_refuse(offer, "it has no kernels for quantized tensors");
    if (nt_cl_op_of(node)->role == NT_CL_HEAD && value->dtype != NT_FLOAT32)
        return nt_refuse(offer, "it has %s for float32 only, not %s", node->op, nt_dtype_name(value->dtype));
    if (bits < 8 || bits > 64 || value->dtype == NT_STRING || nt_dtype_is_container(value->dtype))
        return nt_refuse(offer, "it can't hold the type %s", nt_dtype_name(value->dtype));
    if (value->rank > NT_CL_MAX_RANK)
        return nt_refuse(offer, "a tensor has rank %d, and its kernels take up to %d", value->rank,
                         NT_CL_MAX_RANK);
    if (value->count > NT_CL_MAX_ELEMENTS)
        return nt_refuse(offer, "a tensor has %" PRId64 " elements, and its kernels can index %d",
                         value->count, NT_CL_MAX_ELEMENTS);
    return NT_OK;
}

static nt_status supports_node(const nt_offer *offer, const nt_node *node)
{
    const nt_cl_op *op = nt_cl_op_of(node);
    if (!op)
        return nt_refuse(offer, "it has no kernel for %s", node->op);
    for (size_t i = 1; op->role == NT_CL_HEAD && i < node->n_outputs; i++) {
        if (node->outputs[i])
            return nt_refuse(offer, "it computes only the first output of %s", node->op);
    }
    for (size_t i = 0; i < node->n_inputs; i++)
        NT_CL_TRY(check_value(offer, node, nt_cl_data_input(node, i)));
    for (size_t i = 0; i < node->n_outputs; i++)
        NT_CL_TRY(check_value(offer, node, node->outputs[i]));
    return op->check ? op->check(offer, node) : NT_OK;
}

nt_status nt_cl_supports(void *self, const nt_offer *offer)
{
    (void)self;
    return nt_offer_each_node(offer, supports_node);
}
