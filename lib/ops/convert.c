#include "ops/convert.h"

#include <math.h>

#include "ops/narrow.h"

/* A binary float that is laid out as IEEE 754's are. */
typedef struct float_format {
    int exponent_bits;
    int fraction_bits;
} float_format;

static const float_format float16_format = { 5, 10 };
static const float_format bfloat16_format = { 8, 7 };

enum {
    DOUBLE_FRACTION_BITS = 52,
    DOUBLE_BIAS = 1023
};

static double power_of_two(int exponent)
{
    uint64_t bits = (uint64_t)(exponent + DOUBLE_BIAS) << DOUBLE_FRACTION_BITS;
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

static inline double decode_float(float_format format, uint32_t bits)
{
    uint32_t unit = 1U << format.fraction_bits;
    int top_exponent = (1 << format.exponent_bits) - 1;
    int exponent = (int)(bits >> format.fraction_bits) & top_exponent;
    uint32_t fraction = bits & (unit - 1);
    int offset = top_exponent / 2 + format.fraction_bits;

    double magnitude;
    if (exponent == top_exponent)
        magnitude = fraction ? NAN : INFINITY;
    else if (exponent == 0)
        magnitude = fraction * power_of_two(1 - offset);
    else
        magnitude = (unit + fraction) * power_of_two(exponent - offset);
    return bits >> (format.exponent_bits + format.fraction_bits) ? -magnitude : magnitude;
}

static uint64_t shift_to_nearest_even(uint64_t bits, int shift)
{
    if (shift >= 64)
        return 0;
    uint64_t just_under_half = (UINT64_C(1) << (shift - 1)) - 1;
    return (bits + just_under_half + (bits >> shift & 1)) >> shift;
}

static inline uint32_t encode_float(float_format format, double number)
{
    uint32_t sign = signbit(number) ? 1U << (format.exponent_bits + format.fraction_bits) : 0;
    int top_exponent = (1 << format.exponent_bits) - 1;
    uint32_t infinity = (uint32_t)top_exponent << format.fraction_bits;
    if (isnan(number))
        return sign | infinity | 1U << (format.fraction_bits - 1);

    double magnitude = fabs(number);
    uint64_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    uint64_t unit = UINT64_C(1) << DOUBLE_FRACTION_BITS;
    uint64_t significand = unit | (bits & (unit - 1));
    int exponent = (int)(bits >> DOUBLE_FRACTION_BITS) - DOUBLE_BIAS + top_exponent / 2;
    int shift = DOUBLE_FRACTION_BITS - format.fraction_bits;
    if (exponent < 1) {
        shift += 1 - exponent;
        exponent = 1;
    }
    /* The significand's leading bit, and any carry from rounding, add to the exponent. */
    uint64_t code =
        ((uint64_t)(exponent - 1) << format.fraction_bits) + shift_to_nearest_even(significand, shift);
    return sign | (code < infinity ? (uint32_t)code : infinity);
}

int64_t nt_integer_load(nt_dtype dtype, const void *data, size_t index)
{
    switch (dtype) {
    case NT_BOOL:
        return ((const uint8_t *)data)[index] != 0;
    case NT_INT8:
        return ((const int8_t *)data)[index];
    case NT_UINT8:
        return ((const uint8_t *)data)[index];
    case NT_INT16:
        return ((const int16_t *)data)[index];
    case NT_UINT16:
        return ((const uint16_t *)data)[index];
    case NT_INT32:
        return ((const int32_t *)data)[index];
    case NT_UINT32:
        return ((const uint32_t *)data)[index];
    case NT_INT64:
    case NT_UINT64:
        return ((const int64_t *)data)[index];
    default:
        return nt_dtype_in(dtype, NT_PACKED_INTEGERS) ? (int64_t)nt_narrow_load(dtype, data, index) : 0;
    }
}

void nt_integer_store(nt_dtype dtype, void *data, size_t index, int64_t integer)
{
    switch (dtype) {
    case NT_BOOL:
        ((uint8_t *)data)[index] = integer != 0;
        break;
    case NT_INT8:
    case NT_UINT8:
        ((uint8_t *)data)[index] = (uint8_t)integer;
        break;
    case NT_INT16:
    case NT_UINT16:
        ((uint16_t *)data)[index] = (uint16_t)integer;
        break;
    case NT_INT32:
    case NT_UINT32:
        ((uint32_t *)data)[index] = (uint32_t)integer;
        break;
    case NT_INT64:
    case NT_UINT64:
        ((int64_t *)data)[index] = integer;
        break;
    default:
        break;
    }
}

double nt_number_load(nt_dtype dtype, const void *data, size_t index)
{
    switch (dtype) {
    case NT_FLOAT32:
        return ((const float *)data)[index];
    case NT_FLOAT64:
        return ((const double *)data)[index];
    case NT_FLOAT16:
        return decode_float(float16_format, ((const uint16_t *)data)[index]);
    case NT_BFLOAT16:
        return decode_float(bfloat16_format, ((const uint16_t *)data)[index]);
    case NT_UINT64:
        return (double)((const uint64_t *)data)[index];
    default:
        if (nt_dtype_in(dtype, NT_NARROW))
            return nt_narrow_load(dtype, data, index);
        return (double)nt_integer_load(dtype, data, index);
    }
}

static int64_t saturate(nt_dtype dtype, double number)
{
    bool is_signed = nt_dtype_in(dtype, NT_SIGNED);
    int value_bits = (int)nt_dtype_describe(dtype).bits - is_signed;
    double limit = power_of_two(value_bits);
    uint64_t most = value_bits == 64 ? UINT64_MAX : (uint64_t)limit - 1;
    if (isnan(number))
        return 0;
    if (number >= limit)
        return (int64_t)most;
    if (!is_signed)
        return number > 0 ? (int64_t)(uint64_t)number : 0;
    return number > -limit ? (int64_t)number : -(int64_t)most - 1;
}

void nt_number_store(nt_dtype dtype, void *data, size_t index, double number)
{
    switch (dtype) {
    case NT_FLOAT32:
        ((float *)data)[index] = (float)number;
        break;
    case NT_FLOAT64:
        ((double *)data)[index] = number;
        break;
    case NT_FLOAT16:
        ((uint16_t *)data)[index] = (uint16_t)encode_float(float16_format, number);
        break;
    case NT_BFLOAT16:
        ((uint16_t *)data)[index] = (uint16_t)encode_float(bfloat16_format, number);
        break;
    case NT_BOOL:
        ((uint8_t *)data)[index] = number != 0;
        break;
    default:
        if (nt_dtype_in(dtype, NT_SIGNED | NT_UNSIGNED))
            nt_integer_store(dtype, data, index, saturate(dtype, number));
    }
}

void nt_numbers_load(nt_dtype dtype, const void *data, size_t first, size_t step, size_t count,
                     double *numbers)
{
    for (size_t i = 0; i < count; i++)
        numbers[i] = nt_number_load(dtype, data, first + i * step);
}

/* Bits that a double can't hold leave a 1 in its last place, so that a narrower float still rounds right. */
static double round_to_odd(int64_t integer, bool is_signed)
{
    bool is_negative = is_signed && integer < 0;
    uint64_t magnitude = is_negative ? 0 - (uint64_t)integer : (uint64_t)integer;
    uint64_t last_place = UINT64_C(1) << (63 - DOUBLE_FRACTION_BITS);
    if (magnitude >> (DOUBLE_FRACTION_BITS + 1) && magnitude % last_place)
        magnitude = (magnitude - magnitude % last_place) | last_place;
    return is_negative ? -(double)magnitude : (double)magnitude;
}

void nt_convert(nt_dtype from, const void *source, nt_dtype to, void *target, size_t count)
{
    if (from == to && count > 0) {
        memcpy(target, source, nt_dtype_bytes(from, count));
    } else if (nt_dtype_in(from, NT_FLOATS | (NT_NARROW & ~NT_PACKED_INTEGERS)) || to == NT_FLOAT64) {
        for (size_t i = 0; i < count; i++)
            nt_number_store(to, target, i, nt_number_load(from, source, i));
    } else if (nt_dtype_in(to, NT_FLOATS)) {
        for (size_t i = 0; i < count; i++)
            nt_number_store(to, target, i, round_to_odd(nt_integer_load(from, source, i), from != NT_UINT64));
    } else {
        for (size_t i = 0; i < count; i++)
            nt_integer_store(to, target, i, nt_integer_load(from, source, i));
    }
}
