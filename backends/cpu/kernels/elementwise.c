/* Kernels in which each output element depends on one element of each operand. */
#include "backends/cpu/kernels/vector_math.h"

INLINE vec apply_unary(nt_cpu_unary_op op, nt_cpu_clamp clamp, vec x)
{
    switch (op) {
    case NT_CPU_SQUARE:
        return x * x;
    case NT_CPU_SQRT:
        return vec_sqrt(x);
    case NT_CPU_EXP:
        return vec_exp(x);
    case NT_CPU_SIGMOID:
        return vec_sigmoid(x);
    case NT_CPU_TANH:
        return vec_tanh(x);
    case NT_CPU_ERF:
        return vec_erf(x);
    case NT_CPU_GELU:
        return vec_gelu(x);
    case NT_CPU_TANH_GELU:
        return vec_tanh_gelu(x);
    case NT_CPU_ABS:
        return vec_abs(x);
    case NT_CPU_LOG:
        return vec_log(x);
    case NT_CPU_SOFTPLUS:
        return vec_softplus(x);
    default:
        return vec_clamp(x, clamp);
    }
}

INLINE void map_unary(nt_cpu_unary_op op, nt_cpu_clamp clamp, const float *in, float *out, size_t count)
{
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        vec_store(out + i, apply_unary(op, clamp, vec_load(in + i)));
    if (i < count)
        vec_store_first(out + i, apply_unary(op, clamp, vec_load_first(in + i, count - i)), count - i);
}

void VARIANT(unary)(nt_cpu_unary_op op, nt_cpu_clamp clamp, const float *in, float *out, size_t count)
{
    UNROLL
    for (int each = NT_CPU_CLAMP; each < NT_CPU_UNARY_OPS; each++) {
        if (op == (nt_cpu_unary_op)each)
            map_unary((nt_cpu_unary_op)each, clamp, in, out, count);
    }
}

/* Reads a stream without a branch: one that repeats goes over the same vector again and again. */
typedef struct reader {
    const float *data;
    size_t index_mask;
} reader;

INLINE reader reader_of(nt_cpu_stream stream, float repeated[LANES])
{
    if (!stream.repeats)
        return (reader){ stream.data, SIZE_MAX };
    vec_store(repeated, vec_splat(*stream.data));
    return (reader){ repeated, 0 };
}

INLINE vec read_at(reader from, size_t index, size_t lanes)
{
    return vec_load_first(from.data + (index & from.index_mask), lanes);
}

INLINE vec one_where(vec_mask condition)
{
    return vec_select(condition, vec_splat(1), vec_splat(0));
}

INLINE vec apply_binary(nt_cpu_binary_op op, vec a, vec b)
{
    switch (op) {
    case NT_CPU_SUB:
        return a - b;
    case NT_CPU_MUL:
        return a * b;
    case NT_CPU_DIV:
        return a / b;
    case NT_CPU_MIN:
        return vec_min(a, b);
    case NT_CPU_MAX:
        return vec_max(a, b);
    case NT_CPU_PRELU:
        return vec_select(a < 0.0F, a * b, a);
    case NT_CPU_ELU:
        return vec_select(a < 0.0F, vec_expm1(a) * b, a);
    case NT_CPU_EQUAL:
        return one_where(a == b);
    case NT_CPU_UNEQUAL:
        return one_where(a != b);
    case NT_CPU_LESS:
        return one_where(a < b);
    case NT_CPU_LESS_OR_EQUAL:
        return one_where(a <= b);
    default:
        return a + b;
    }
}

INLINE void map_binary(nt_cpu_binary_op op, nt_cpu_clamp clamp, reader a, reader b, float *out, size_t count)
{
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        vec_store(out + i, vec_clamp(apply_binary(op, read_at(a, i, LANES), read_at(b, i, LANES)), clamp));
    if (i < count) {
        vec last = apply_binary(op, read_at(a, i, count - i), read_at(b, i, count - i));
        vec_store_first(out + i, vec_clamp(last, clamp), count - i);
    }
}

void VARIANT(binary)(nt_cpu_binary_op op, nt_cpu_clamp clamp, nt_cpu_stream a, nt_cpu_stream b, float *out,
                     size_t count)
{
    float repeated[2][LANES];
    reader left = reader_of(a, repeated[0]);
    reader right = reader_of(b, repeated[1]);
    UNROLL
    for (int each = NT_CPU_ADD; each < NT_CPU_BINARY_OPS; each++) {
        if (op == (nt_cpu_binary_op)each)
            map_binary((nt_cpu_binary_op)each, clamp, left, right, out, count);
    }
}

INLINE void select_vector(const reader from[3], float *out, size_t i, size_t lanes)
{
    vec_mask condition = read_at(from[0], i, lanes) != 0.0F;
    vec y = vec_select(condition, read_at(from[1], i, lanes), read_at(from[2], i, lanes));
    vec_store_first(out + i, y, lanes);
}

void VARIANT(select)(nt_cpu_stream condition, nt_cpu_stream if_not_zero, nt_cpu_stream if_zero, float *out,
                     size_t count)
{
    float repeated[3][LANES];
    const reader from[3] = { reader_of(condition, repeated[0]), reader_of(if_not_zero, repeated[1]),
                             reader_of(if_zero, repeated[2]) };
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        select_vector(from, out, i, LANES);
    if (i < count)
        select_vector(from, out, i, count - i);
}

INLINE void affine_vector(reader scale, reader shift, nt_cpu_clamp clamp, const float *in, float *out,
                          size_t i, size_t lanes)
{
    vec y = vec_load_first(in + i, lanes) * read_at(scale, i, lanes) + read_at(shift, i, lanes);
    vec_store_first(out + i, vec_clamp(y, clamp), lanes);
}

void VARIANT(affine)(nt_cpu_stream scale, nt_cpu_stream shift, nt_cpu_clamp clamp, const float *in,
                     float *out, size_t count)
{
    float repeated[2][LANES];
    reader factors = reader_of(scale, repeated[0]);
    reader terms = reader_of(shift, repeated[1]);
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        affine_vector(factors, terms, clamp, in, out, i, LANES);
    if (i < count)
        affine_vector(factors, terms, clamp, in, out, i, count - i);
}
