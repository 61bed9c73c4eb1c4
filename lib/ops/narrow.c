#include "ops/narrow.h"

#include <math.h>

#include "base/checked.h"

/* Bits */

static unsigned code_mask(size_t bits)
{
    return bits < 8 ? (1U << bits) - 1 : UINT8_MAX;
}

static unsigned load_code(nt_dtype dtype, const void *data, size_t index)
{
    size_t bits = nt_dtype_describe(dtype).bits;
    return (((const uint8_t *)data)[index * bits / 8] >> (index * bits % 8)) & code_mask(bits);
}

static void store_code(const nt_view *view, size_t index, uint64_t code)
{
    size_t bits = nt_dtype_describe(view->dtype).bits;
    size_t shift = index * bits % 8;
    uint8_t *byte = (uint8_t *)view->data + index * bits / 8;
    *byte = (uint8_t)((shift ? *byte : 0) | (code & code_mask(bits)) << shift);
}

/* Floats with a sign, an exponent and a fraction */

typedef struct small_format {
    unsigned sign; /* its bit */
    int fraction_bits;
    int bias;
    unsigned largest;  /* the code of the largest finite number. Those above are infinity or NaN */
    unsigned overflow; /* the code of a number that is too large, unless it saturates */
    unsigned nan;      /* if this is `sign`, there is no negative zero; if 0, no NaN */
} small_format;

static small_format format_of(nt_dtype dtype)
{
    switch (dtype) {
    case NT_FLOAT8E4M3FN:
        return (small_format){ 0x80, 3, 7, .largest = 0x7e, .overflow = 0x7f, .nan = 0x7f };
    case NT_FLOAT8E4M3FNUZ:
        return (small_format){ 0x80, 3, 8, .largest = 0x7f, .overflow = 0x80, .nan = 0x80 };
    case NT_FLOAT8E5M2:
        return (small_format){ 0x80, 2, 15, .largest = 0x7b, .overflow = 0x7c, .nan = 0x7e };
    case NT_FLOAT8E5M2FNUZ:
        return (small_format){ 0x80, 2, 16, .largest = 0x7f, .overflow = 0x80, .nan = 0x80 };
    default:
        return (small_format){ 0x8, 1, 1, .largest = 0x7, .overflow = 0x7, .nan = 0 };
    }
}

static double decode_small(small_format format, unsigned code)
{
    if (code == format.sign && format.nan == format.sign)
        return NAN;
    unsigned rest = code & (format.sign - 1);
    unsigned unit = 1U << format.fraction_bits;
    int exponent = (int)(rest / unit);
    int offset = format.bias + format.fraction_bits;
    double magnitude;
    if (rest > format.largest)
        magnitude = rest == format.overflow && rest != format.nan ? INFINITY : NAN;
    else if (exponent == 0)
        magnitude = ldexp(rest, 1 - offset);
    else
        magnitude = ldexp(unit + rest % unit, exponent - offset);
    return code & format.sign ? -magnitude : magnitude;
}

static unsigned encode_small(small_format format, double number, bool saturates)
{
    unsigned sign = signbit(number) ? format.sign : 0;
    if (isnan(number))
        return sign | format.nan;

    /* No format reaches 2^17. The significand's leading bit, and any carry, add to the exponent. */
    double magnitude = fmin(fabs(number), 0x1p17);
    int exponent = ilogb(fmax(magnitude, ldexp(1, 1 - format.bias)));
    unsigned significand = (unsigned)nearbyint(ldexp(magnitude, format.fraction_bits - exponent));
    unsigned code = ((unsigned)(exponent + format.bias - 1) << format.fraction_bits) + significand;
    if (code > format.largest)
        return sign | (saturates ? format.largest : format.overflow);
    return code == 0 && format.nan == format.sign ? 0 : sign | code;
}

/* float8e8m0, which is a power of two or NaN */

enum {
    POWER_BIAS = 127,
    POWER_NAN = 0xff
};

static unsigned encode_power(double number, nt_rounding rounding)
{
    double magnitude = fmin(fmax(fabs(number), 0x1p-127), 0x1p127);
    if (isnan(number) || (!rounding.saturates && magnitude != fabs(number)))
        return POWER_NAN;
    int exponent = ilogb(magnitude);
    double significand = ldexp(magnitude, -exponent);
    if (rounding.mode == NT_ROUND_UP)
        exponent += significand > 1;
    else if (rounding.mode == NT_ROUND_NEAREST)
        exponent += significand >= 1.5;
    return (unsigned)(exponent + POWER_BIAS);
}

/* Numbers */

double nt_narrow_load(nt_dtype dtype, const void *data, size_t index)
{
    if (!nt_dtype_in(dtype, NT_NARROW))
        return 0;
    unsigned code = load_code(dtype, data, index);
    switch (dtype) {
    case NT_UINT4:
    case NT_UINT2:
        return code;
    case NT_INT4:
        return (int)(code ^ 8) - 8;
    case NT_INT2:
        return (int)(code ^ 2) - 2;
    case NT_FLOAT8E8M0:
        return code == POWER_NAN ? NAN : ldexp(1, (int)code - POWER_BIAS);
    default:
        return decode_small(format_of(dtype), code);
    }
}

void nt_narrow_store(const nt_view *view, size_t index, double number, nt_rounding rounding)
{
    if (nt_dtype_in(view->dtype, NT_PACKED_INTEGERS))
        store_code(view, index, isfinite(number) ? (uint64_t)(int64_t)fmod(number, 16) : 0);
    else if (view->dtype == NT_FLOAT8E8M0)
        store_code(view, index, encode_power(number, rounding));
    else
        store_code(view, index, encode_small(format_of(view->dtype), number, rounding.saturates));
}

void nt_narrow_convert(const nt_view *y, const nt_view *x, nt_rounding rounding)
{
    /* A double would lose the low bits of a large integer. */
    bool keeps_low_bits =
        nt_dtype_in(y->dtype, NT_PACKED_INTEGERS) && nt_dtype_in(x->dtype, NT_SIGNED | NT_UNSIGNED);
    for (size_t i = 0; i < y->count; i++) {
        if (keeps_low_bits)
            store_code(y, i, (uint64_t)nt_view_integer(x, i));
        else
            nt_narrow_store(y, i, nt_view_number(x, i), rounding);
    }
}

/* Moving packed elements */

void nt_fill_packed(const nt_view *view, const void *element)
{
    for (size_t i = 0; i < view->count; i++)
        store_code(view, i, load_code(view->dtype, element, 0));
}

/* Fills in those of `spread` that are needed, and leaves them for the caller to free. */
static nt_status run_spread(const nt_kernel_call *call, nt_status (*kernel)(const nt_kernel_call *call),
                            nt_view *spread, nt_view *result)
{
    const nt_view *inputs[NT_MAX_TYPED_OPERANDS];
    for (size_t k = 0; k < call->n_inputs; k++) {
        const nt_view *x = call->inputs[k];
        inputs[k] = x;
        if (!x || !nt_dtype_in(x->dtype, NT_PACKED))
            continue;
        NT_TRY(nt_scratch_view(call, NT_UINT8, x, &spread[k]));
        for (size_t i = 0; i < x->count; i++)
            nt_view_set_integer(&spread[k], i, load_code(x->dtype, x->data, i));
        inputs[k] = &spread[k];
    }
    const nt_view *y = call->outputs[0];
    NT_TRY(nt_scratch_view(call, NT_UINT8, y, result));
    nt_kernel_call on_bytes = *call;
    on_bytes.inputs = inputs;
    on_bytes.outputs = (const nt_view *[]){ result };
    NT_TRY(kernel(&on_bytes));
    for (size_t i = 0; i < y->count; i++)
        store_code(y, i, (uint64_t)nt_view_integer(result, i));
    return NT_OK;
}

nt_status nt_run_unpacked(const nt_kernel_call *call, nt_status (*kernel)(const nt_kernel_call *call))
{
    if (!nt_dtype_in(call->outputs[0]->dtype, NT_PACKED))
        return kernel(call);
    nt_view spread[NT_MAX_TYPED_OPERANDS] = { 0 };
    nt_view result = { 0 };
    nt_status status = run_spread(call, kernel, spread, &result);
    for (size_t k = 0; k < NT_COUNT_OF(spread); k++)
        nt_free(call->allocator, spread[k].data);
    nt_free(call->allocator, result.data);
    return status;
}
