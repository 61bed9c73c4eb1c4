/* Element types: sets of them, and reading, writing and converting elements by Cast's rules. */
#ifndef NT_OPS_CONVERT_H
#define NT_OPS_CONVERT_H

#include <nettransform/types.h>

/* A set of types, with a bit for each. */
typedef uint32_t nt_dtypes;

#define NT_ONLY(dtype) ((nt_dtypes)1 << (dtype))

enum {
    NT_FLOATS = NT_ONLY(NT_FLOAT16) | NT_ONLY(NT_BFLOAT16) | NT_ONLY(NT_FLOAT32) | NT_ONLY(NT_FLOAT64),
    NT_INDICES = NT_ONLY(NT_INT32) | NT_ONLY(NT_INT64),
    NT_SIGNED = NT_ONLY(NT_INT8) | NT_ONLY(NT_INT16) | NT_INDICES,
    NT_UNSIGNED = NT_ONLY(NT_UINT8) | NT_ONLY(NT_UINT16) | NT_ONLY(NT_UINT32) | NT_ONLY(NT_UINT64),
    NT_NUMBERS = NT_FLOATS | NT_SIGNED | NT_UNSIGNED,
    NT_WIDE_NUMBERS = NT_FLOATS | NT_INDICES | NT_ONLY(NT_UINT32) | NT_ONLY(NT_UINT64),
    NT_CONVERTIBLE = NT_NUMBERS | NT_ONLY(NT_BOOL), /* what the functions below take */
    NT_WHOLE_BYTES = NT_CONVERTIBLE | NT_ONLY(NT_COMPLEX64) | NT_ONLY(NT_COMPLEX128) |
                     NT_ONLY(NT_FLOAT8E4M3FN) | NT_ONLY(NT_FLOAT8E4M3FNUZ) | NT_ONLY(NT_FLOAT8E5M2) |
                     NT_ONLY(NT_FLOAT8E5M2FNUZ) | NT_ONLY(NT_FLOAT8E8M0),
    NT_SEQUENCES = 1 << 29, /* the containers' own numbers are too large for a set */
    NT_OPTIONALS = 1 << 30,
    NT_ANY_DTYPE = NT_ONLY(NT_INT2 + 1) - NT_ONLY(NT_FLOAT32)
};

static inline bool nt_dtype_in(nt_dtype dtype, nt_dtypes set)
{
    if (nt_dtype_is_container(dtype))
        return (set & (dtype == NT_SEQUENCE ? NT_SEQUENCES : NT_OPTIONALS)) != 0;
    return (uint32_t)dtype < 32 && (NT_ONLY(dtype) & set) != 0;
}

/* In all of these `data` is aligned for its type. A type outside NT_CONVERTIBLE is not written, and reads as
 * 0 unless it is a narrow one (narrow.h). */

double nt_number_load(nt_dtype dtype, const void *data, size_t index);

/* A float type rounds to nearest even. An integer type truncates, saturates, and takes NaN as 0. */
void nt_number_store(nt_dtype dtype, void *data, size_t index, double number);

/* Reads `count` elements that lie `step` apart. */
void nt_numbers_load(nt_dtype dtype, const void *data, size_t first, size_t step, size_t count,
                     double *numbers);

/* For integer types and bool, and exact: a uint64 above INT64_MAX travels as its bits. Storing drops the high
 * bits. */
int64_t nt_integer_load(nt_dtype dtype, const void *data, size_t index);
void nt_integer_store(nt_dtype dtype, void *data, size_t index, int64_t integer);

/* Casts `count` elements, rounding at most once. */
void nt_convert(nt_dtype from, const void *source, nt_dtype to, void *target, size_t count);

#endif
