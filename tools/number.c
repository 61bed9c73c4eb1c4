#include "number.h"

#include <math.h>

number real_number(double value)
{
    return (number){ .kind = NUMBER_REAL, .real = value };
}

static number signed_number(int64_t value)
{
    return (number){ .kind = NUMBER_SIGNED, .real = (double)value, .whole = value };
}

static number unsigned_number(uint64_t value)
{
    return (number){ .kind = NUMBER_UNSIGNED, .real = (double)value, .natural = value };
}

/* Decodes a 16-bit float of the IEEE kind, whose exponent takes the bits between sign and mantissa. */
static number short_float(uint16_t bits, int mantissa_bits)
{
    int top_exponent = 0x7FFF >> mantissa_bits;
    int exponent = (bits & 0x7FFF) >> mantissa_bits;
    int mantissa = bits & ((1 << mantissa_bits) - 1);
    int scale = -top_exponent / 2 - mantissa_bits;

    double magnitude = 0;
    if (exponent == top_exponent)
        magnitude = mantissa != 0 ? NAN : INFINITY;
    else if (exponent == 0)
        magnitude = ldexp(mantissa, 1 + scale);
    else
        magnitude = ldexp(mantissa + (1 << mantissa_bits), exponent + scale);
    return real_number(bits & 0x8000 ? -magnitude : magnitude);
}

number number_at(const nt_view *view, size_t i)
{
    const void *data = view->data;
    switch (view->dtype) {
    case NT_FLOAT16:
        return short_float(((const uint16_t *)data)[i], 10);
    case NT_BFLOAT16:
        return short_float(((const uint16_t *)data)[i], 7);
    case NT_FLOAT32:
        return real_number(((const float *)data)[i]);
    case NT_FLOAT64:
        return real_number(((const double *)data)[i]);
    case NT_INT8:
        return signed_number(((const int8_t *)data)[i]);
    case NT_INT16:
        return signed_number(((const int16_t *)data)[i]);
    case NT_INT32:
        return signed_number(((const int32_t *)data)[i]);
    case NT_INT64:
        return signed_number(((const int64_t *)data)[i]);
    case NT_BOOL:
    case NT_UINT8:
        return unsigned_number(((const uint8_t *)data)[i]);
    case NT_UINT16:
        return unsigned_number(((const uint16_t *)data)[i]);
    case NT_UINT32:
        return unsigned_number(((const uint32_t *)data)[i]);
    case NT_UINT64:
        return unsigned_number(((const uint64_t *)data)[i]);
    default:
        return (number){ .kind = NUMBER_UNREADABLE };
    }
}

void json_number(json *out, const char *key, number value, int digits)
{
    if (value.kind == NUMBER_SIGNED)
        json_int(out, key, value.whole);
    else if (value.kind == NUMBER_UNSIGNED)
        json_count(out, key, value.natural);
    else
        json_float(out, key, value.real, digits);
}
