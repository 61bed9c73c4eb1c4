/* The ops that ONNX Runtime's quantizer leaves in a file. Products are summed in integers; the rest is the
 * real operator between a DequantizeLinear and a QuantizeLinear. */
#include "lower/microsoft.h"

static void expect_one_scale(nt_lower *l, size_t index)
{
    const nt_type *type = &nt_lower_input(l, index)->type;
    if (type->rank > 1 || (type->rank == 1 && nt_dim_conflict(type->dims[0], nt_dim_of(1))))
        nt_lower_fail(l, NT_ERR_SHAPE, "input %zu must be a single scale", index);
}

/* The input at `index`, whose scale and zero point follow it. */
static nt_ir_value *emit_real_input(nt_lower *l, size_t index)
{
    expect_one_scale(l, index + 1);
    return nt_emit(l, (nt_emit_spec){ .op = "DequantizeLinear",
                                      NT_INPUTS(nt_lower_input(l, index), nt_lower_input(l, index + 1),
                                                nt_lower_optional(l, index + 2)) });
}

/* Quantizes by the scale at `index` and the zero point after it. Without that, the levels are of `dtype`. */
static void set_quantized_output(nt_lower *l, nt_ir_value *real, size_t index, nt_dtype dtype)
{
    expect_one_scale(l, index);
    nt_ir_value *given = nt_lower_optional(l, index + 1);
    nt_ir_value *zero_point = given ? given : nt_lower_scalar(l, dtype, 0);
    nt_emit_spec spec = { .op = "QuantizeLinear", NT_INPUTS(real, nt_lower_input(l, index), zero_point) };
    nt_lower_output(l, 0, nt_emit(l, spec));
}

static nt_dtype dtype_of_input(nt_lower *l, size_t index)
{
    return nt_lower_input(l, index)->type.dtype;
}

static nt_ir_value *emit_channels_first(nt_lower *l, nt_ir_value *x, bool are_last)
{
    return are_last && x->type.rank > 2 ? nt_emit_move_axis(l, x, x->type.rank - 1, 1) : x;
}

static nt_ir_value *emit_channels_back(nt_lower *l, nt_ir_value *x, bool are_last)
{
    return are_last && x->type.rank > 2 ? nt_emit_move_axis(l, x, 1, x->type.rank - 1) : x;
}

static void lower_unary(nt_lower *l)
{
    nt_emit_spec spec = { .op = nt_microsoft_core_op(l), NT_INPUTS(emit_real_input(l, 0)) };
    set_quantized_output(l, nt_emit_with_unread_attrs(l, spec), 3, dtype_of_input(l, 0));
}

static void lower_binary(nt_lower *l)
{
    nt_ir_value *a = emit_real_input(l, 0);
    nt_ir_value *result = nt_emit_binary(l, nt_microsoft_core_op(l), a, emit_real_input(l, 3));
    set_quantized_output(l, result, 6, dtype_of_input(l, 0));
}

static void lower_pool(nt_lower *l)
{
    bool are_last = nt_lower_int(l, "channels_last", 0);
    nt_ir_value *x = emit_channels_first(l, emit_real_input(l, 0), are_last);
    nt_ir_value *y =
        nt_emit_with_unread_attrs(l, (nt_emit_spec){ .op = nt_microsoft_core_op(l), NT_INPUTS(x) });
    set_quantized_output(l, emit_channels_back(l, y, are_last), 3, dtype_of_input(l, 0));
}

static void lower_nhwc_max_pool(nt_lower *l)
{
    nt_ir_value *x = emit_channels_first(l, nt_lower_input(l, 0), true);
    nt_ir_value *y = nt_emit_with_unread_attrs(l, (nt_emit_spec){ .op = "MaxPool", NT_INPUTS(x) });
    nt_lower_output(l, 0, emit_channels_back(l, y, true));
}

static void lower_conv(nt_lower *l)
{
    bool are_last = nt_lower_int(l, "channels_last", 0);
    nt_ir_value *inputs[9] = { emit_channels_first(l, nt_lower_input(l, 0), are_last) };
    for (size_t i = 1; i < NT_COUNT_OF(inputs); i++)
        inputs[i] = nt_lower_optional(l, i);
    nt_ir_value *y = nt_emit_with_unread_attrs(
        l, (nt_emit_spec){ .op = "QLinearConv", .inputs = inputs, .n_inputs = NT_COUNT_OF(inputs) });
    nt_lower_output(l, 0, emit_channels_back(l, y, are_last));
}

/* The attribute `opset` says which Softmax it was made from. Before 13 that covered the later axes too. */
static void lower_softmax(nt_lower *l)
{
    if (!nt_lower_attr(l, "opset"))
        nt_lower_fail(l, NT_ERR_GRAPH, "attribute 'opset' is missing");
    nt_ir_value *x = emit_real_input(l, 0);
    int axis = nt_lower_axis(l, nt_lower_int(l, "axis", -1), x->type.rank);
    bool flattens = nt_lower_int(l, "opset", 0) < 13 && axis < x->type.rank - 1;
    nt_ir_value *rows = flattens ? nt_emit_flatten(l, x, axis) : x;
    nt_attr along = nt_attr_int("axis", flattens ? 1 : axis);
    nt_ir_value *y = nt_emit(l, (nt_emit_spec){ .op = "Softmax", NT_INPUTS(rows), NT_ATTRS(along) });
    set_quantized_output(l, flattens ? nt_emit_reshape_like(l, y, x) : y, 3, dtype_of_input(l, 0));
}

static void lower_concat(nt_lower *l)
{
    if ((l->op->n_inputs - 2) % 3 != 0)
        nt_lower_fail(l, NT_ERR_GRAPH, "each tensor needs a scale and a zero point");
    size_t count = (l->op->n_inputs - 2) / 3;
    nt_ir_value **parts = nt_lower_alloc(l, count, sizeof(nt_ir_value *));
    if (!parts)
        return;
    for (size_t i = 0; i < count; i++)
        parts[i] = emit_real_input(l, 2 + 3 * i);
    nt_emit_spec spec = { .op = "Concat", .inputs = parts, .n_inputs = count };
    set_quantized_output(l, nt_emit_with_unread_attrs(l, spec), 0, dtype_of_input(l, 2));
}

static void lower_where(nt_lower *l)
{
    nt_ir_value *if_true = emit_real_input(l, 1);
    nt_ir_value *chosen = nt_emit_where(l, nt_lower_input(l, 0), if_true, emit_real_input(l, 4));
    set_quantized_output(l, chosen, 7, dtype_of_input(l, 1));
}

/* Products */

static nt_ir_value *emit_integer_product(nt_lower *l, nt_quantized_factor a, nt_quantized_factor b)
{
    return nt_emit(l, (nt_emit_spec){ .op = "MatMulInteger",
                                      NT_INPUTS(a.levels, b.levels, a.zero_point, b.zero_point) });
}

/* Sums would overflow float16, so they are scaled in float32. */
static nt_ir_value *emit_scaled(nt_lower *l, nt_ir_value *sums, nt_ir_value *a_scale, nt_ir_value *b_scale)
{
    nt_ir_value *wide = nt_emit_cast(l, a_scale, NT_FLOAT32);
    nt_ir_value *scale = nt_emit_binary(l, "Mul", wide, nt_emit_cast(l, b_scale, NT_FLOAT32));
    nt_ir_value *real = nt_emit_binary(l, "Mul", nt_emit_cast(l, sums, NT_FLOAT32), scale);
    return nt_emit_cast(l, real, a_scale->type.dtype);
}

nt_ir_value *nt_emit_real_product(nt_lower *l, nt_quantized_factor a, nt_quantized_factor b)
{
    return emit_scaled(l, emit_integer_product(l, a, b), a.scale, b.scale);
}

static nt_quantized_factor factor_at(nt_lower *l, size_t levels, size_t scale, size_t zero_point)
{
    return (nt_quantized_factor){ nt_lower_input(l, levels), nt_lower_input(l, scale),
                                  nt_lower_optional(l, zero_point) };
}

static void lower_matmul_to_float(nt_lower *l)
{
    nt_quantized_factor a = factor_at(l, 0, 2, 4);
    nt_lower_output(l, 0, nt_emit_plus_optional(l, nt_emit_real_product(l, a, factor_at(l, 1, 3, 5)), 6));
}

static void lower_dynamic_matmul(nt_lower *l)
{
    nt_ir_value *parts[3];
    nt_emit_many(l, (nt_emit_spec){ .op = "DynamicQuantizeLinear", NT_INPUTS(nt_lower_input(l, 0)) }, NULL,
                 parts, NT_COUNT_OF(parts));
    nt_quantized_factor a = { parts[0], parts[1], parts[2] };
    nt_lower_output(l, 0, nt_emit_plus_optional(l, nt_emit_real_product(l, a, factor_at(l, 1, 2, 3)), 4));
}

static void lower_gemm(nt_lower *l)
{
    nt_lower_expect_rank_of(l, 0, 2);
    nt_lower_expect_rank_of(l, 3, 2);
    expect_one_scale(l, 1);
    nt_quantized_factor a = factor_at(l, 0, 1, 2);
    nt_quantized_factor b = factor_at(l, 3, 4, 5);
    if (nt_lower_int(l, "transA", 0))
        a.levels = nt_emit_matrix_transpose(l, a.levels);
    if (nt_lower_int(l, "transB", 0))
        b.levels = nt_emit_matrix_transpose(l, b.levels);
    nt_ir_value *sums = nt_emit_plus_optional(l, emit_integer_product(l, a, b), 6);
    nt_ir_value *a_scale = nt_emit_with_scalar(l, "Mul", a.scale, nt_lower_float(l, "alpha", 1));
    nt_ir_value *real = emit_scaled(l, sums, a_scale, b.scale);
    if (nt_lower_optional(l, 7) || nt_lower_optional(l, 8))
        set_quantized_output(l, real, 7, nt_lower_input(l, 8)->type.dtype);
    else
        nt_lower_output(l, 0, real);
}

/* MatMulNBits, whose weights are a row of blocks for each column, with a scale for each block. */

static nt_ir_value *emit_in_shape(nt_lower *l, nt_ir_value *x, const int64_t *sizes, size_t rank)
{
    return nt_emit_binary(l, "Reshape", x, nt_lower_int64s(l, sizes, rank));
}

/* The first `length` columns of a matrix. */
static nt_ir_value *emit_first_columns(nt_lower *l, nt_ir_value *x, int64_t length)
{
    if (x->type.rank == 2 && nt_dim_is(x->type.dims[1], length))
        return x;
    nt_ir_value *start = nt_lower_int64s(l, (int64_t[]){ 0 }, 1);
    nt_ir_value *end = nt_lower_int64s(l, &length, 1);
    nt_ir_value *axis = nt_lower_int64s(l, (int64_t[]){ 1 }, 1);
    return nt_emit(l, (nt_emit_spec){ .op = "Slice", NT_INPUTS(x, start, end, axis) });
}

/* A uint8 matrix of `rows` rows, from bytes that hold their first level in the low bits. */
static nt_ir_value *emit_unpacked(nt_lower *l, nt_ir_value *bytes, int64_t rows, int64_t bits)
{
    if (bits < 8) {
        uint8_t places[4];
        int64_t count = 8 / bits;
        for (int64_t i = 0; i < count; i++)
            places[i] = (uint8_t)(1 << (i * bits));
        nt_ir_value *column = emit_in_shape(l, bytes, (int64_t[]){ -1, 1 }, 2);
        nt_ir_value *high =
            nt_emit_binary(l, "Div", column, nt_lower_constant(l, NT_UINT8, 1, &count, places));
        bytes = nt_emit_with_scalar(l, "Mod", high, 1 << bits);
    }
    return emit_in_shape(l, bytes, (int64_t[]){ rows, -1 }, 2);
}

static void lower_matmul_n_bits(nt_lower *l)
{
    int64_t depth = nt_lower_int(l, "K", 0);
    int64_t columns = nt_lower_int(l, "N", 0);
    int64_t block = nt_lower_int(l, "block_size", 0);
    int64_t bits = nt_lower_int(l, "bits", 4);
    nt_lower_attr(l, "accuracy_level"); /* it only allows less precision */
    if (depth < 1 || columns < 1 || block < 1)
        nt_lower_fail(l, NT_ERR_GRAPH, "K, N and block_size must be positive");
    if (bits != 2 && bits != 4 && bits != 8)
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "bits = %lld is not supported", (long long)bits);
    if (nt_lower_optional(l, 4))
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "the input g_idx is not supported");
    if (l->status != NT_OK)
        return;

    nt_dtype dtype = dtype_of_input(l, 0);
    int64_t blocks = (depth - 1) / block + 1;
    const int64_t by_block[] = { columns, blocks, 1 };
    nt_ir_value *zero = nt_lower_optional(l, 3);
    if (zero && zero->type.dtype == NT_UINT8)
        zero = emit_first_columns(l, emit_unpacked(l, zero, columns, bits), blocks);
    zero = zero ? emit_in_shape(l, nt_emit_cast(l, zero, dtype), by_block, 3)
                : nt_lower_scalar(l, dtype, 1 << (bits - 1));
    nt_ir_value *levels = emit_unpacked(l, nt_lower_input(l, 1), columns, bits);
    levels = emit_in_shape(l, levels, (int64_t[]){ columns, blocks, block }, 3);
    nt_ir_value *steps = nt_emit_binary(l, "Sub", nt_emit_cast(l, levels, dtype), zero);
    nt_ir_value *real = nt_emit_binary(l, "Mul", steps, emit_in_shape(l, nt_lower_input(l, 2), by_block, 3));
    real = emit_first_columns(l, emit_in_shape(l, real, (int64_t[]){ columns, -1 }, 2), depth);
    nt_ir_value *y = nt_emit_binary(l, "MatMul", nt_lower_input(l, 0), nt_emit_matrix_transpose(l, real));
    nt_lower_output(l, 0, nt_emit_plus_optional(l, y, 5));
}

static const nt_microsoft_form add = { lower_binary, 7, 8, "Add" };
static const nt_microsoft_form as_in_onnx = { nt_onnx_forward_as_is, 2, 3, NULL };
static const nt_microsoft_form average_pool = { lower_pool, 4, 5, "AveragePool" };
static const nt_microsoft_form concat = { lower_concat, 5, SIZE_MAX, NULL };
static const nt_microsoft_form conv = { lower_conv, 8, 9, NULL };
static const nt_microsoft_form dynamic_matmul = { lower_dynamic_matmul, 3, 5, NULL };
static const nt_microsoft_form gemm = { lower_gemm, 5, 9, NULL };
static const nt_microsoft_form global_pool = { lower_pool, 5, 5, "GlobalAveragePool" };
static const nt_microsoft_form leaky_relu = { lower_unary, 4, 5, "LeakyRelu" };
static const nt_microsoft_form matmul_n_bits = { lower_matmul_n_bits, 3, 6, NULL };
static const nt_microsoft_form matmul_to_float = { lower_matmul_to_float, 4, 7, NULL };
static const nt_microsoft_form mul = { lower_binary, 7, 8, "Mul" };
static const nt_microsoft_form nhwc_max_pool = { lower_nhwc_max_pool, 1, 1, NULL };
static const nt_microsoft_form sigmoid = { lower_unary, 4, 5, "Sigmoid" };
static const nt_microsoft_form softmax = { lower_softmax, 5, 5, NULL };
static const nt_microsoft_form where = { lower_where, 9, 9, NULL };

static const nt_lowering lowerings[] = {
    { "DequantizeLinear", nt_microsoft_lower, &as_in_onnx },
    { "DynamicQuantizeMatMul", nt_microsoft_lower, &dynamic_matmul },
    { "MatMulIntegerToFloat", nt_microsoft_lower, &matmul_to_float },
    { "MatMulNBits", nt_microsoft_lower, &matmul_n_bits },
    { "NhwcMaxPool", nt_microsoft_lower, &nhwc_max_pool },
    { "QGemm", nt_microsoft_lower, &gemm },
    { "QLinearAdd", nt_microsoft_lower, &add },
    { "QLinearAveragePool", nt_microsoft_lower, &average_pool },
    { "QLinearConcat", nt_microsoft_lower, &concat },
    { "QLinearConv", nt_microsoft_lower, &conv },
    { "QLinearGlobalAveragePool", nt_microsoft_lower, &global_pool },
    { "QLinearLeakyRelu", nt_microsoft_lower, &leaky_relu },
    { "QLinearMul", nt_microsoft_lower, &mul },
    { "QLinearSigmoid", nt_microsoft_lower, &sigmoid },
    { "QLinearSoftmax", nt_microsoft_lower, &softmax },
    { "QLinearWhere", nt_microsoft_lower, &where },
    { "QuantizeLinear", nt_microsoft_lower, &as_in_onnx },
};

const nt_lowering_table nt_microsoft_quantized_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
