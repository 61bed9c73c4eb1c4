/* One core node as the ONNX node of the same name, in a form and a type that ONNX Runtime has a kernel for.
 */
#include <math.h>

#include "base/checked.h"
#include "base/error.h"
#include "formats/export.h"
#include "formats/export_builder.h"
#include "lower/lower.h"

static bool is_op(const nt_ir_node *node, const char *name)
{
    return strcmp(node->op_name, name) == 0;
}

static nt_dtype input_dtype(const nt_ir_node *node, size_t index)
{
    return index < node->n_inputs && node->inputs[index] ? node->inputs[index]->type.dtype : NT_UNDEFINED;
}

/* Attributes */

static bool has_default_value(const nt_op *op, const nt_attr *attr)
{
    const nt_attr_rule *rule = op->attrs;
    while (rule->attr.name && strcmp(rule->attr.name, attr->name) != 0)
        rule++;
    if (!rule->attr.name || rule->use & (NT_USE_REQUIRED | NT_USE_OPTIONAL))
        return false;
    if (attr->kind == NT_ATTR_INT)
        return attr->i == rule->attr.i;
    return attr->kind == NT_ATTR_STRING && strcmp(attr->s, rule->attr.s) == 0;
}

static bool is_all_ones(const nt_attr *list)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->ints[i] != 1)
            return false;
    }
    return true;
}

static bool is_written(const nt_ir_node *node, const nt_attr *attr)
{
    /* These two came after the opset, with types that it lacks. */
    if (is_op(node, "Range") || (is_op(node, "Cast") && strcmp(attr->name, "round_mode") == 0))
        return false;
    /* ONNX Runtime fuses a quantized pooling into an operator that rejects this attribute. */
    if (is_op(node, "AveragePool") && strcmp(attr->name, "dilations") == 0)
        return !is_all_ones(attr);
    const nt_attr *auto_pad = nt_attr_find(node->attrs, node->n_attrs, "auto_pad");
    if (auto_pad && strcmp(attr->name, "pads") == 0)
        return strcmp(auto_pad->s, "NOTSET") == 0;
    return is_op(node, "TfIdfVectorizer") ||
           !has_default_value(node->op, attr); /* ONNX gives its mode none */
}

static void choose_attrs(nt_builder *b, const nt_ir_node *node, nt_build_spec *spec)
{
    nt_attr *attrs = nt_build_alloc(b, node->n_attrs + 1, sizeof *attrs);
    if (!attrs)
        return;
    for (size_t i = 0; i < node->n_attrs; i++) {
        if (is_written(node, &node->attrs[i]))
            attrs[spec->n_attrs++] = node->attrs[i];
    }
    if (is_op(node, "Split") && node->n_inputs == 1 && !nt_attr_find(attrs, spec->n_attrs, "num_outputs"))
        attrs[spec->n_attrs++] = nt_attr_int("num_outputs", (int64_t)node->n_outputs);
    spec->attrs = attrs;
}

/* Types */

enum {
    SINGLE = NT_ONLY(NT_FLOAT32) | NT_ONLY(NT_FLOAT16), /* ONNX Runtime widens float16 by itself */
    REALS = SINGLE | NT_ONLY(NT_FLOAT64),
    COMMON = REALS | NT_INDICES,
    BYTES = NT_ONLY(NT_INT8) | NT_ONLY(NT_UINT8),
    BUT_SHORTS = COMMON | BYTES | NT_ONLY(NT_UINT32) | NT_ONLY(NT_UINT64),
    BUT_BFLOAT16 = NT_CONVERTIBLE & ~NT_ONLY(NT_BFLOAT16)
};

/* The types that ONNX Runtime's CPU kernels take, for each operator that lacks some. */
static const struct {
    nt_dtypes dtypes;
    const char *ops; /* each between spaces */
} kernels[] = {
    { SINGLE,
      " Acos Asin Atan AveragePool Conv ConvTranspose Cos Cosh Elu Erf Gelu GlobalAveragePool "
      "GlobalMaxPool HardSigmoid HardSwish InstanceNormalization LRN LeakyRelu LpPool Mean PRelu Selu "
      "Sinh Softplus Softsign Tan ThresholdedRelu " },
    { REALS, " BatchNormalization Ceil Exp Floor Gemm LayerNormalization Log LogSoftmax Reciprocal Round "
             "Sigmoid Sin Softmax Sqrt Sum Tanh " },
    { SINGLE, " Col2Im GlobalLpPool MaxRoiPool MaxUnpool RotaryEmbedding " },
    { SINGLE | BYTES | NT_ONLY(NT_INT32), " Resize " },
    { SINGLE, " Acosh Asinh Atanh Det " },
    { NT_ONLY(NT_FLOAT32), " Celu " },
    { NT_UNSIGNED & ~NT_ONLY(NT_UINT16), " BitShift " },
    { REALS | NT_ONLY(NT_INT64) | NT_ONLY(NT_BOOL), " Trilu " },
    { REALS | BYTES, " MaxPool " },
    { REALS | NT_ONLY(NT_INT8) | NT_ONLY(NT_INT32), " Relu " },
    { COMMON, " CumSum Pow ReduceL1 ReduceL2 ReduceMean ReduceProd ReduceSum " },
    { COMMON & ~NT_ONLY(NT_FLOAT16), " Range " },
    { COMMON | NT_ONLY(NT_UINT8), " Where " },
    { COMMON | BYTES, " ArgMax ArgMin TopK " },
    { COMMON | BYTES | NT_ONLY(NT_BOOL), " ReduceMax ReduceMin " },
    { BUT_SHORTS, " Clip MatMul Max Min " },
    { BUT_SHORTS | NT_ONLY(NT_BOOL), " Pad " },
    { BUT_BFLOAT16 & ~NT_ONLY(NT_FLOAT16), " ScatterElements ScatterND " },
    { BUT_BFLOAT16,
      " Abs Add Div Equal Expand Greater GreaterOrEqual Less LessOrEqual Mod Mul Neg Size Sub Tile " },
};

static nt_dtypes kernel_dtypes(const char *op)
{
    char word[64];
    nt_text_buffer buffer = nt_text_begin(word, sizeof word);
    nt_text_append(&buffer, " %s ", op);
    for (size_t i = 0; i < NT_COUNT_OF(kernels); i++) {
        if (strstr(kernels[i].ops, word))
            return kernels[i].dtypes;
    }
    return NT_ANY_DTYPE;
}

/* An integer type that no type of the kernel's holds exactly stays as it is. */
static nt_dtype working_dtype(nt_dtype dtype, nt_dtypes available)
{
    if (nt_dtype_in(dtype, available) || !nt_dtype_in(dtype, NT_CONVERTIBLE))
        return dtype;
    if (nt_dtype_in(dtype, NT_FLOATS))
        return NT_FLOAT32;
    size_t bits = nt_dtype_describe(dtype).bits;
    nt_dtype wider = bits < 32 && nt_dtype_in(NT_INT32, available) ? NT_INT32 : NT_INT64;
    if (!nt_dtype_in(wider, available) && nt_dtype_in(dtype, NT_UNSIGNED))
        wider = NT_UINT64;
    return bits < 64 && nt_dtype_in(wider, available) ? wider : dtype;
}

/* Empty batches */

/* Whether a MatMul may broadcast an axis of `x` to a size of 0, which ONNX Runtime's doesn't do. */
static bool may_shrink_to_nothing(const nt_type *x, const nt_type *other)
{
    for (int back = 3; back <= other->rank; back++) {
        nt_dim size = back <= x->rank ? x->dims[x->rank - back] : nt_dim_of(1);
        nt_dim other_size = other->dims[other->rank - back];
        if (nt_dim_is(size, 1) && nt_dim_least(other_size) <= 0)
            return true;
    }
    return false;
}

static const char *expand_to_batch_of(nt_builder *b, const char *x, const char *other)
{
    const char *batch =
        nt_build(b, (nt_build_spec){ .op = "Shape", NT_NAMES(other), NT_WITH(nt_attr_int("end", -2)) });
    const char *matrix = nt_build_int64s(b, (int64_t[]){ 1, 1 }, 2);
    const char *shape = nt_build(
        b, (nt_build_spec){ .op = "Concat", NT_NAMES(batch, matrix), NT_WITH(nt_attr_int("axis", 0)) });
    return nt_build_binary(b, "Expand", x, shape);
}

/* A plain matrix on the right is the common case, and needs no help. */
static void write_matmul(nt_builder *b, const nt_named_node *named)
{
    const nt_type *left = &named->node->inputs[0]->type;
    const nt_type *right = &named->node->inputs[1]->type;
    const char *x = named->inputs[0];
    const char *y = named->inputs[1];
    const char *vector_axis = NULL;
    if (right->rank == 1 && left->rank > 1) {
        vector_axis = nt_build_int64s(b, &(int64_t){ -1 }, 1);
        y = nt_build_binary(b, "Unsqueeze", y, vector_axis);
    } else if (left->rank == 1 && right->rank > 2) {
        vector_axis = nt_build_int64s(b, &(int64_t){ -2 }, 1);
        x = nt_build_binary(b, "Unsqueeze", x, vector_axis);
    }
    if (may_shrink_to_nothing(left, right))
        x = expand_to_batch_of(b, x, y);
    if (right->rank > 2 && may_shrink_to_nothing(right, left))
        y = expand_to_batch_of(b, y, x);

    nt_build_spec product = { .op = "MatMul", NT_NAMES(x, y) };
    if (!vector_axis) {
        nt_build_into(b, product, named->outputs, 1);
        return;
    }
    const char *matrices = nt_build(b, product);
    nt_build_into(b, (nt_build_spec){ .op = "Squeeze", NT_NAMES(matrices, vector_axis) }, named->outputs, 1);
}

static bool may_be_empty(const nt_type *type)
{
    for (int axis = 0; axis < type->rank; axis++) {
        if (nt_dim_least(type->dims[axis]) <= 0)
            return true;
    }
    return false;
}

/* 1 where an int64 is 0, and else 0. */
static const char *mark_zeros(nt_builder *b, const char *sizes)
{
    return nt_build_cast(b, nt_build_binary(b, "Equal", sizes, nt_build_scalar(b, NT_INT64, 0)), NT_INT64);
}

/* ONNX Runtime's TopK crashes on an empty tensor. So an empty axis gets one element, and loses it again. */
static void write_top_k(nt_builder *b, const nt_named_node *named)
{
    static const int64_t origin[NT_MAX_RANK];
    const nt_ir_node *node = named->node;
    const char *zeros = nt_build_int64s(b, origin, (size_t)node->inputs[0]->type.rank);
    const char *shape = nt_build_unary(b, "Shape", named->inputs[0]);
    const char *missing = mark_zeros(b, shape);
    const char *pads = nt_build(
        b, (nt_build_spec){ .op = "Concat", NT_NAMES(zeros, missing), NT_WITH(nt_attr_int("axis", 0)) });
    const char *padded = nt_build_binary(b, "Pad", named->inputs[0], pads);

    const char *best[2];
    for (size_t i = 0; i < NT_COUNT_OF(best); i++)
        best[i] = nt_build_name(b, "TopK");
    nt_build_spec top_k = { .op = "TopK", NT_NAMES(padded, named->inputs[1]) };
    choose_attrs(b, node, &top_k);
    nt_build_into(b, top_k, best, NT_COUNT_OF(best));
    for (size_t i = 0; i < node->n_outputs && i < NT_COUNT_OF(best); i++)
        nt_build_into(b, (nt_build_spec){ .op = "Slice", NT_NAMES(best[i], zeros, shape) },
                      &named->outputs[i], 1);
}

/* The extreme of no integers is the type's opposite limit, where ONNX Runtime gives 0. */
static void write_integer_extreme(nt_builder *b, const nt_named_node *named)
{
    const nt_ir_node *node = named->node;
    nt_dtype dtype = input_dtype(node, 0);
    bool is_max = is_op(node, "ReduceMax");
    nt_build_spec reduce = { .op = node->op_name, .inputs = named->inputs, .n_inputs = node->n_inputs };
    choose_attrs(b, node, &reduce);
    const char *extreme = nt_build(b, reduce);

    int64_t storage[2] = { 0 };
    nt_number_store(dtype, storage, 0, is_max ? INFINITY : -INFINITY);
    nt_number_store(dtype, storage, 1, is_max ? -INFINITY : INFINITY);
    const char *limits = nt_build_constant(b, dtype, 1, &(int64_t){ 2 }, storage);
    limits = nt_build_cast(b, limits, working_dtype(dtype, kernel_dtypes(node->op_name)));
    const char *is_empty = mark_zeros(b, nt_build_unary(b, "Size", named->inputs[0]));
    const char *limit = nt_build_binary(b, "Gather", limits, is_empty);
    nt_build_into(b, (nt_build_spec){ .op = is_max ? "Min" : "Max", NT_NAMES(extreme, limit) },
                  named->outputs, 1);
}

/* Integers */

/* ONNX Runtime's fmod rounds 64-bit integers to doubles. */
static void write_remainder(nt_builder *b, const nt_named_node *named)
{
    const char *quotient = nt_build_binary(b, "Div", named->inputs[0], named->inputs[1]);
    const char *multiple = nt_build_binary(b, "Mul", quotient, named->inputs[1]);
    nt_build_into(b, (nt_build_spec){ .op = "Sub", NT_NAMES(named->inputs[0], multiple) }, named->outputs, 1);
}

static void write_relu_as_max(nt_builder *b, const nt_named_node *named)
{
    const char *zero = nt_build_scalar(b, NT_INT64, 0);
    nt_build_into(b, (nt_build_spec){ .op = "Max", NT_NAMES(named->inputs[0], zero) }, named->outputs, 1);
}

enum {
    CONV_WEIGHT_ZEROS = 3
};

/* ONNX Runtime takes one zero point for all of the weights. So each channel's is taken off afterwards, times
 * the sum of the window. */
static void write_conv_integer_by_channel(nt_builder *b, const nt_named_node *named)
{
    const nt_type *weights = &named->node->inputs[1]->type;
    const char *operands[] = { named->inputs[0], named->inputs[1], named->inputs[2] };
    nt_build_spec conv = { .op = "ConvInteger", .inputs = operands, .n_inputs = NT_COUNT_OF(operands) };
    choose_attrs(b, named->node, &conv);
    const char *products = nt_build(b, conv);
    const char *one = nt_build_scalar(b, weights->dtype, 1);
    operands[1] = nt_build_binary(b, "Expand", one, nt_build_unary(b, "Shape", named->inputs[1]));
    const char *sums = nt_build(b, conv);

    const char *zeros = nt_build_cast(b, named->inputs[CONV_WEIGHT_ZEROS], NT_INT32);
    const char *excess = nt_build_binary(b, "Mul", sums, nt_build_column(b, zeros, weights->rank - 1));
    nt_build_into(b, (nt_build_spec){ .op = "Sub", NT_NAMES(products, excess) }, named->outputs, 1);
}

/* ONNX Runtime would fuse it into a quantized Softmax, in which a share of 1 can wrap round to 0. */
static void write_softmax_by_logs(nt_builder *b, const nt_named_node *named)
{
    nt_build_spec logs = { .op = "LogSoftmax", .inputs = named->inputs, .n_inputs = 1 };
    choose_attrs(b, named->node, &logs);
    const char *exponents = nt_build(b, logs);
    nt_build_into(b, (nt_build_spec){ .op = "Exp", NT_NAMES(exponents) }, named->outputs, 1);
}

/* ONNX Runtime moves a DequantizeLinear past the nodes that only rearrange its result. */
static bool is_dequantized(const nt_ir_value *value)
{
    const nt_ir_node *node = value->producer;
    while (node && node->op && node->op->flags & NT_OP_MOVES_DATA && node->n_inputs > 0)
        node = node->inputs[0]->producer;
    return node && is_op(node, "DequantizeLinear");
}

/* Nodes */

typedef void node_writer(nt_builder *b, const nt_named_node *named);

/* NULL if ONNX Runtime gets the node right as it is. */
static node_writer *detour_for(const nt_ir_node *node)
{
    nt_dtype dtype = input_dtype(node, 0);
    bool is_integer = nt_dtype_in(dtype, NT_SIGNED | NT_UNSIGNED);
    if (is_op(node, "MatMul"))
        return write_matmul;
    if (is_op(node, "TopK") && may_be_empty(&node->inputs[0]->type))
        return write_top_k;
    if ((is_op(node, "ReduceMax") || is_op(node, "ReduceMin")) && is_integer &&
        may_be_empty(&node->inputs[0]->type))
        return write_integer_extreme;
    if (is_op(node, "Mod") && is_integer && nt_attr_find(node->attrs, node->n_attrs, "fmod")->i)
        return write_remainder;
    if (is_op(node, "Softmax") && is_dequantized(node->inputs[0]))
        return write_softmax_by_logs;
    if (is_op(node, "Relu") && dtype == NT_INT64)
        return write_relu_as_max;
    if (is_op(node, "ConvInteger") && node->n_inputs > CONV_WEIGHT_ZEROS &&
        node->inputs[CONV_WEIGHT_ZEROS]->type.rank == 1)
        return write_conv_integer_by_channel;
    return NULL;
}

static void write_as_typed(nt_builder *b, const nt_named_node *named)
{
    const nt_ir_node *node = named->node;
    node_writer *detour = b->is_for_backend ? NULL : detour_for(node);
    if (detour) {
        detour(b, named);
        return;
    }
    if (is_op(node, "ScatterND") && nt_export_reducing_scatter(b, named))
        return;
    /* A float16 Cast that changes nothing confuses ONNX Runtime's own widening. */
    nt_build_spec spec = { .op = "Identity", .inputs = named->inputs, .n_inputs = node->n_inputs };
    if (!is_op(node, "Cast") || node->inputs[0]->type.dtype != node->outputs[0]->type.dtype) {
        spec.op = node->op_name;
        choose_attrs(b, node, &spec);
    }
    nt_build_into(b, spec, named->outputs, node->n_outputs);
}

static bool opset_lacks_float64(const nt_ir_node *node)
{
    return input_dtype(node, 0) == NT_FLOAT64 && (is_op(node, "Celu") || is_op(node, "RotaryEmbedding"));
}

static void write_standard(nt_builder *b, const nt_named_node *named)
{
    const nt_ir_node *node = named->node;
    nt_dtypes available = kernel_dtypes(node->op_name);
    if (b->is_for_backend)
        available |= NT_ONLY(NT_FLOAT64);
    size_t first_data = is_op(node, "Where") ? 1 : 0;
    for (size_t i = first_data; i < node->n_inputs; i++) {
        nt_dtype dtype = input_dtype(node, i);
        if (working_dtype(dtype, available) != dtype)
            named->inputs[i] = nt_build_cast(b, named->inputs[i], working_dtype(dtype, available));
    }

    /* Only a first output ever has the type of the data. */
    nt_dtype data = input_dtype(node, first_data);
    bool casts_back =
        working_dtype(data, available) != data && node->outputs[0] && node->outputs[0]->type.dtype == data;
    const char *result = named->outputs[0];
    if (casts_back)
        named->outputs[0] = nt_build_name(b, node->op_name);

    write_as_typed(b, named);
    if (casts_back)
        nt_build_into(
            b, (nt_build_spec){ .op = "Cast", NT_NAMES(named->outputs[0]), NT_WITH(nt_attr_int("to", data)) },
            &result, 1);
}

static bool is_newer_than_opset(const char *op)
{
    return strcmp(op, "BitCast") == 0 || strcmp(op, "CumProd") == 0 || strcmp(op, "LinearAttention") == 0 ||
           strcmp(op, "TensorScatter") == 0;
}

void nt_export_node(nt_builder *b, const nt_named_node *named)
{
    const char *op = named->node->op_name;
    if (nt_export_expansion(b, named))
        return;
    if (is_newer_than_opset(op))
        nt_build_check(b, nt_fail(NT_ERR_UNSUPPORTED, "opset %d has no %s", NT_EXPORT_OPSET, op));
    else if (b->is_for_backend && opset_lacks_float64(named->node))
        nt_build_check(b, nt_fail(NT_ERR_UNSUPPORTED, "opset %d has no float64 %s", NT_EXPORT_OPSET, op));
    else if (nt_onnx_lowering(NULL, op))
        write_standard(b, named);
    else
        nt_build_check(b, nt_fail(NT_ERR_UNSUPPORTED, "ONNX has nothing that expresses %s", op));
}
