#include "check/sample.h"

#include <math.h>

#include "base/error.h"

enum {
    GUARD_BYTES = 256,
    GUARD = 0xCB,
    /* Repeated, they are far from any result in every type but the 8-bit ones, and they differ in those. */
    FILLER = 0x7B,
    OTHER_FILLER = 0xF6
};

static void release_tensor(void *tensor)
{
    nt_tensor_release(tensor);
}

static nt_status make_guarded(nt_context *ctx, nt_arena *arena, nt_dtype dtype, int rank, const int64_t *dims,
                              nt_guarded *made)
{
    size_t count = 1;
    for (int i = 0; i < rank; i++)
        count *= (size_t)dims[i];
    size_t bytes = nt_dtype_bytes(dtype, count);
    unsigned char *block = nt_arena_alloc(arena, GUARD_BYTES + bytes + GUARD_BYTES, 1);
    if (!block)
        return NT_ERR_MEMORY;
    memset(block, GUARD, GUARD_BYTES + bytes + GUARD_BYTES);
    *made = (nt_guarded){ .data = block + GUARD_BYTES, .bytes = bytes };
    NT_TRY(nt_tensor_wrap(ctx, dtype, rank, dims, made->data, &made->tensor));
    return nt_arena_defer(arena, release_tensor, made->tensor);
}

/* From 0 up to 1, by a linear congruential generator. */
static double next_fraction(uint64_t *random)
{
    *random = *random * 6364136223846793005U + 1442695040888963407U;
    return (double)(*random >> 11) * 0x1p-53;
}

static double draw(const nt_form_operand *operand, uint64_t *random)
{
    double fraction = next_fraction(random);
    if (operand->dtype == NT_BOOL)
        return fraction < 0.5;
    static const double not_finite[] = { INFINITY, -INFINITY, NAN };
    if (nt_dtype_in(operand->dtype, NT_FLOATS) && operand->is_not_finite && fraction < 0.3)
        return not_finite[(int)(fraction * 10) % 3];
    if (nt_dtype_in(operand->dtype, NT_FLOATS))
        return operand->low + fraction * (operand->high - operand->low);
    double low = nt_dtype_in(operand->dtype, NT_UNSIGNED) ? fmax(operand->low, 0) : operand->low;
    double high = operand->dtype == NT_INT8 ? fmin(operand->high, INT8_MAX) : operand->high;
    return floor(low + fraction * (high - low + 1));
}

nt_status nt_guarded_operand(nt_context *ctx, nt_arena *arena, const nt_form_operand *operand,
                             nt_form_sizes sizes, uint64_t *random, nt_guarded *made)
{
    int64_t dims[NT_FORM_MAX_ITEMS];
    nt_form_dims(operand, sizes, dims);
    NT_TRY(make_guarded(ctx, arena, operand->dtype, operand->rank, dims, made));
    size_t count = nt_tensor_view(made->tensor)->count;
    for (size_t i = 0; i < count; i++) {
        double number = i < operand->n_elements ? operand->elements[i] : draw(operand, random);
        nt_number_store(operand->dtype, made->data, i, number);
    }
    made->original = nt_arena_copy(arena, made->data, made->bytes, 1);
    return made->original ? NT_OK : NT_ERR_MEMORY;
}

nt_status nt_guarded_output(nt_context *ctx, nt_arena *arena, const nt_view *expected, nt_guarded *made)
{
    return make_guarded(ctx, arena, expected->dtype, expected->rank, expected->dims, made);
}

void nt_guarded_refill(nt_guarded *output)
{
    output->filler = output->filler == FILLER ? OTHER_FILLER : FILLER;
    memset(output->data, output->filler, output->bytes);
}

static bool is_all(const unsigned char *bytes, size_t count, unsigned char value)
{
    return count == 0 || (bytes[0] == value && memcmp(bytes, bytes + 1, count - 1) == 0);
}

static nt_status judge_guards(const nt_guarded *guarded)
{
    if (!is_all(guarded->data - GUARD_BYTES, GUARD_BYTES, GUARD))
        return nt_fail(NT_ERR_BACKEND, "bytes before its start were overwritten");
    if (!is_all(guarded->data + guarded->bytes, GUARD_BYTES, GUARD))
        return nt_fail(NT_ERR_BACKEND, "bytes past its end were overwritten");
    return NT_OK;
}

nt_shape_text nt_element_place(const nt_view *view, size_t element)
{
    int64_t position[NT_MAX_RANK];
    for (int i = view->rank; i-- > 0;) {
        position[i] = (int64_t)(element % (size_t)view->dims[i]);
        element /= (size_t)view->dims[i];
    }
    return nt_shape_format(view->rank, position);
}

nt_status nt_judge_operand(const nt_guarded *operand)
{
    NT_TRY(judge_guards(operand));
    if (memcmp(operand->data, operand->original, operand->bytes) == 0)
        return NT_OK;
    size_t byte = 0;
    while (operand->data[byte] == operand->original[byte])
        byte++;
    const nt_view *view = nt_tensor_view(operand->tensor);
    nt_shape_text position = nt_element_place(view, byte / nt_dtype_bytes(view->dtype, 1));
    return nt_fail(NT_ERR_BACKEND, "element %s was overwritten", position.text);
}

double nt_default_tolerance(nt_dtype dtype)
{
    switch (dtype) {
    case NT_FLOAT64:
        return 1e-9;
    case NT_FLOAT32:
        return 1e-4;
    case NT_FLOAT16:
        return 1e-2;
    case NT_BFLOAT16:
        return 8e-2;
    default:
        return 0;
    }
}

static bool is_close(nt_dtype dtype, double got, double expected, nt_tolerance tolerance)
{
    if (!nt_dtype_in(dtype, NT_FLOATS))
        return tolerance.rounds && nt_dtype_bytes(dtype, 1) == 1 && fabs(got - expected) <= 1;
    if (!isfinite(expected))
        return isnan(expected) ? isnan(got) : got == expected;
    double allowed =
        tolerance.scale * fmax(nt_default_tolerance(dtype), nt_default_tolerance(tolerance.dtype));
    return fabs(got - expected) <= allowed * (1 + fabs(expected));
}

static nt_status judge_element(const nt_guarded *output, const nt_view *expected, size_t i,
                               nt_tolerance tolerance)
{
    size_t size = nt_dtype_bytes(expected->dtype, 1);
    const unsigned char *bytes = output->data + i * size;
    if (memcmp(bytes, (const unsigned char *)expected->data + i * size, size) == 0)
        return NT_OK;
    double got = expected->dtype == NT_BOOL ? *bytes : nt_number_load(expected->dtype, output->data, i);
    double wanted = nt_number_load(expected->dtype, expected->data, i);
    if (is_close(expected->dtype, got, wanted, tolerance))
        return NT_OK;

    nt_shape_text position = nt_element_place(expected, i);
    int digits = size == sizeof(double) ? 17 : 9;
    if (is_all(bytes, size, output->filler))
        return nt_fail(NT_ERR_BACKEND, "element %s was left unwritten, and should be %.*g", position.text,
                       digits, wanted);
    return nt_fail(NT_ERR_BACKEND, "element %s is %.*g, and should be %.*g", position.text, digits, got,
                   digits, wanted);
}

nt_status nt_judge_output(const nt_guarded *output, const nt_view *expected, nt_tolerance tolerance)
{
    NT_TRY(judge_guards(output));
    const nt_view *got = nt_tensor_view(output->tensor);
    nt_shape_text shape = nt_shape_format(got->rank, got->dims);
    nt_shape_text expected_shape = nt_shape_format(expected->rank, expected->dims);
    if (got->dtype != expected->dtype || strcmp(shape.text, expected_shape.text) != 0)
        return nt_fail(NT_ERR_BACKEND, "it is %s%s, and should be %s%s", nt_dtype_name(got->dtype),
                       shape.text, nt_dtype_name(expected->dtype), expected_shape.text);
    if (output->bytes == 0 || memcmp(output->data, expected->data, output->bytes) == 0)
        return NT_OK;
    for (size_t i = 0; i < expected->count; i++)
        NT_TRY(judge_element(output, expected, i, tolerance));
    return NT_OK;
}
