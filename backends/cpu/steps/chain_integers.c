/* A chain's instructions on integers, and its conversions. */
#include "backends/cpu/steps/chain.h"

static int64_t integer_at(nt_cpu_block block, size_t index)
{
    return ((const int64_t *)block.data)[block.repeats ? 0 : index];
}

/* Overflow wraps around. */
static inline int64_t combined(nt_cpu_binary_op op, int64_t a, int64_t b)
{
    switch (op) {
    case NT_CPU_ADD:
        return (int64_t)((uint64_t)a + (uint64_t)b);
    case NT_CPU_SUB:
        return (int64_t)((uint64_t)a - (uint64_t)b);
    case NT_CPU_MUL:
        return (int64_t)((uint64_t)a * (uint64_t)b);
    case NT_CPU_MIN:
        return b < a ? b : a;
    case NT_CPU_MAX:
        return a < b ? b : a;
    case NT_CPU_EQUAL:
        return a == b;
    case NT_CPU_UNEQUAL:
        return a != b;
    case NT_CPU_LESS:
        return a < b;
    default:
        return a <= b;
    }
}

void nt_cpu_combine_integers(nt_cpu_binary_op op, nt_cpu_block a, nt_cpu_block b, void *out, size_t count)
{
    if (nt_cpu_is_comparison(op)) {
        for (size_t i = 0; i < count; i++)
            ((float *)out)[i] = (float)(int)combined(op, integer_at(a, i), integer_at(b, i));
        return;
    }
    for (size_t i = 0; i < count; i++)
        ((int64_t *)out)[i] = combined(op, integer_at(a, i), integer_at(b, i));
}

void nt_cpu_select_integers(const nt_cpu_block operands[3], int64_t *out, size_t count)
{
    const float *condition = operands[0].data;
    for (size_t i = 0; i < count; i++)
        out[i] = integer_at(operands[condition[operands[0].repeats ? 0 : i] != 0 ? 1 : 2], i);
}

/* The four below are inlined with a constant type. */

static inline int64_t load(nt_dtype dtype, const void *data, size_t index)
{
    switch (dtype) {
    case NT_BOOL:
        return ((const uint8_t *)data)[index] != 0;
    case NT_UINT8:
        return ((const uint8_t *)data)[index];
    case NT_INT8:
        return ((const int8_t *)data)[index];
    case NT_INT32:
        return ((const int32_t *)data)[index];
    default:
        return ((const int64_t *)data)[index];
    }
}

static inline void widen(nt_dtype from, const void *restrict in, nt_dtype to, void *restrict out,
                         size_t count)
{
    if (to == NT_INT64) {
        for (size_t i = 0; i < count; i++)
            ((int64_t *)out)[i] = load(from, in, i);
        return;
    }
    for (size_t i = 0; i < count; i++)
        ((float *)out)[i] = from == NT_INT64 ? (float)load(from, in, i) : (float)(int32_t)load(from, in, i);
}

static inline void store(nt_dtype dtype, void *data, size_t index, int64_t integer)
{
    if (dtype == NT_INT64)
        ((int64_t *)data)[index] = integer;
    else if (dtype == NT_INT32)
        ((uint32_t *)data)[index] = (uint32_t)integer;
    else
        ((uint8_t *)data)[index] = (uint8_t)integer;
}

/* A float that is out of range gives the nearest integer of the type, and a NaN gives 0. */
static inline void saturate(const float *in, nt_dtype to, int64_t least, int64_t most, void *out,
                            size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int64_t integer = 0;
        if (in[i] >= (float)most)
            integer = most;
        else if (in[i] <= (float)least)
            integer = least;
        else if (!isnan(in[i]))
            integer = (int64_t)in[i];
        store(to, out, i, integer);
    }
}

static void convert_floats(const float *restrict in, nt_dtype to, void *restrict out, size_t count)
{
    if (to == NT_BOOL) {
        for (size_t i = 0; i < count; i++)
            ((uint8_t *)out)[i] = in[i] != 0;
    } else if (to == NT_INT64) {
        saturate(in, NT_INT64, INT64_MIN, INT64_MAX, out, count);
    } else if (to == NT_INT32) {
        saturate(in, NT_INT32, INT32_MIN, INT32_MAX, out, count);
    } else {
        saturate(in, NT_UINT8, to == NT_INT8 ? INT8_MIN : 0, to == NT_INT8 ? INT8_MAX : UINT8_MAX, out,
                 count);
    }
}

void nt_cpu_convert(nt_dtype from, const void *in, nt_dtype to, void *out, size_t count)
{
    if (from == NT_FLOAT32) {
        convert_floats(in, to, out, count);
    } else if (from == NT_BOOL) {
        widen(NT_BOOL, in, NT_FLOAT32, out, count);
    } else if (from == NT_UINT8) {
        widen(NT_UINT8, in, to, out, count);
    } else if (from == NT_INT8) {
        widen(NT_INT8, in, to, out, count);
    } else if (from == NT_INT32) {
        widen(NT_INT32, in, to, out, count);
    } else if (to == NT_FLOAT32) {
        widen(NT_INT64, in, NT_FLOAT32, out, count);
    } else {
        for (size_t i = 0; i < count; i++)
            store(to, out, i, ((const int64_t *)in)[i]);
    }
}
