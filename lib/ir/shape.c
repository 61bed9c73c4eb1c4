/* Element types and constant shapes. */
#include <inttypes.h>

#include "base/checked.h"
#include "base/error.h"
#include "base/text.h"
#include "ir/tensor.h"

static nt_status check_rank(int rank)
{
    if (rank < 0)
        return nt_fail(NT_ERR_SHAPE, "rank %d is negative", rank);
    if (rank > NT_MAX_RANK)
        return nt_fail(NT_ERR_UNSUPPORTED, "rank %d is above the limit of %d", rank, NT_MAX_RANK);
    return NT_OK;
}

nt_status nt_shape_measure(nt_dtype dtype, int rank, const int64_t *dims, size_t *count, size_t *bytes)
{
    size_t bits = nt_dtype_describe(dtype).bits;
    if (bits == 0)
        return nt_fail(NT_ERR_UNSUPPORTED, "tensors of element type %d (%s) are not supported", (int)dtype,
                       nt_dtype_name(dtype));
    NT_TRY(check_rank(rank));
    if (nt_dtype_is_container(dtype) && rank != 1)
        return nt_fail(NT_ERR_SHAPE, "a tensor is needed, not a sequence or an optional");
    if (rank > 0 && !dims)
        return nt_fail(NT_ERR_ARGUMENT, "the rank is %d, but `dims` is NULL", rank);

    int64_t most = PTRDIFF_MAX / (int64_t)((bits + 7) / 8);
    int64_t product = 1;
    bool is_empty = false;
    for (int i = 0; i < rank; i++) {
        if (dims[i] < 0)
            return nt_fail(NT_ERR_SHAPE, "shape %s has a negative size", nt_shape_format(rank, dims).text);
        if (dims[i] == 0)
            is_empty = true;
        else if (!nt_mul_i64(product, dims[i], &product) || product > most)
            return nt_fail(NT_ERR_SHAPE, "shape %s is too large", nt_shape_format(rank, dims).text);
    }
    size_t elements = is_empty ? 0 : (size_t)product;
    if (count)
        *count = elements;
    if (bytes)
        *bytes = nt_dtype_bytes(dtype, elements);
    return NT_OK;
}

nt_shape_text nt_shape_format(int rank, const int64_t *dims)
{
    nt_shape_text result;
    nt_text_buffer buffer = nt_text_begin(result.text, sizeof result.text);
    nt_text_append(&buffer, "[");
    for (int i = 0; i < rank; i++)
        nt_text_append(&buffer, "%s%" PRId64, i ? "," : "", dims[i]);
    nt_text_append(&buffer, "]");
    return result;
}

static bool equals_in_any_case(nt_span text, const char *lower_case)
{
    if (strlen(lower_case) != text.size)
        return false;
    for (size_t i = 0; i < text.size; i++) {
        char c = text.start[i];
        if ((c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c) != lower_case[i])
            return false;
    }
    return true;
}

nt_dtype nt_dtype_named(nt_span name)
{
    if (equals_in_any_case(name, "float"))
        return NT_FLOAT32;
    if (equals_in_any_case(name, "double"))
        return NT_FLOAT64;
    if (equals_in_any_case(name, "half"))
        return NT_FLOAT16;
    for (nt_dtype dtype = NT_FLOAT32; nt_dtype_is_defined(dtype); dtype++) {
        if (equals_in_any_case(name, nt_dtype_name(dtype)))
            return dtype;
    }
    return NT_UNDEFINED;
}

nt_status nt_dtype_parse(const char *name, nt_dtype *dtype)
{
    NT_REQUIRE(name);
    NT_REQUIRE(dtype);
    *dtype = nt_dtype_named((nt_span){ .start = name, .size = strlen(name) });
    if (*dtype == NT_UNDEFINED)
        return nt_fail(NT_ERR_ARGUMENT, "'%s' is not an element type, such as float32, int64 or bool", name);
    return NT_OK;
}
