/* The narrow types: floats of 8 and 4 bits, and integers of 4 and 2. */
#ifndef NT_OPS_NARROW_H
#define NT_OPS_NARROW_H

#include "ops/kernel.h"

enum {
    NT_BYTE_FLOATS = NT_ONLY(NT_FLOAT8E4M3FN) | NT_ONLY(NT_FLOAT8E4M3FNUZ) | NT_ONLY(NT_FLOAT8E5M2) |
                     NT_ONLY(NT_FLOAT8E5M2FNUZ), /* those with a sign and a fraction */
    NT_PACKED_INTEGERS = NT_ONLY(NT_INT4) | NT_ONLY(NT_UINT4) | NT_ONLY(NT_INT2) | NT_ONLY(NT_UINT2),
    NT_PACKED = NT_PACKED_INTEGERS | NT_ONLY(NT_FLOAT4E2M1),
    NT_NARROW = NT_BYTE_FLOATS | NT_ONLY(NT_FLOAT8E8M0) | NT_PACKED
};

/* Cast's attributes `round_mode`, which bears only on float8e8m0, and `saturate`. */
typedef struct nt_rounding {
    enum {
        NT_ROUND_UP,
        NT_ROUND_DOWN,
        NT_ROUND_NEAREST
    } mode;
    bool saturates;
} nt_rounding;

/* Exact. 0 for any other type. */
double nt_narrow_load(nt_dtype dtype, const void *data, size_t index);

/* Packed elements must be stored in order, as the first of a byte clears the rest. An integer type truncates,
 * and drops the high bits. */
void nt_narrow_store(const nt_view *view, size_t index, double number, nt_rounding rounding);

/* Casts to a narrow type, rounding at most once. */
void nt_narrow_convert(const nt_view *y, const nt_view *x, nt_rounding rounding);

/* Runs a kernel that only moves whole bytes to its one output, with packed operands spread to a byte each. */
nt_status nt_run_unpacked(const nt_kernel_call *call, nt_status (*kernel)(const nt_kernel_call *call));

/* Sets each element of a packed tensor to the first of `element`. */
void nt_fill_packed(const nt_view *view, const void *element);

#endif
