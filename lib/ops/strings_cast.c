/* Numbers as text, and text as numbers. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/plain_locale.h"
#include "ops/strings.h"

enum {
    NUMBER_TEXT_SIZE = 32
};

/* Eight digits, as ONNX Runtime writes. */
static nt_status write_number(const nt_view *x, size_t index, nt_tensor *y)
{
    char text[NUMBER_TEXT_SIZE];
    nt_text_buffer buffer = nt_text_begin(text, sizeof text);
    double number = nt_view_number(x, index);
    if (x->dtype == NT_UINT64)
        nt_text_append(&buffer, "%" PRIu64, (uint64_t)nt_view_integer(x, index));
    else if (!nt_dtype_in(x->dtype, NT_FLOATS))
        nt_text_append(&buffer, "%" PRId64, nt_view_integer(x, index));
    else if (isnan(number))
        nt_text_append(&buffer, "NaN");
    else if (isinf(number))
        nt_text_append(&buffer, "%sINF", number < 0 ? "-" : "");
    else
        nt_text_append(&buffer, "%.8g", number);
    return nt_tensor_set_string(y, index, text, buffer.size);
}

/* A double can't hold every 64-bit integer. */
static bool read_integer(const char *text, size_t size, const nt_view *y, size_t index)
{
    char *end = NULL;
    errno = 0;
    bool is_natural = y->dtype == NT_UINT64 && !strchr(text, '-');
    int64_t integer = is_natural ? (int64_t)strtoull(text, &end, 10) : strtoll(text, &end, 10);
    if (errno != 0 || end != text + size)
        return false;
    nt_view_set_integer(y, index, integer);
    return true;
}

static nt_status read_number(nt_arena *arena, nt_string string, const nt_view *y, size_t index)
{
    const char *text = nt_arena_strndup(arena, string.data, string.size);
    if (!text)
        return NT_ERR_MEMORY;
    char *end = NULL;
    double number = strtod(text, &end);
    if (string.size == 0 || end != text + string.size)
        return nt_fail(NT_ERR_DATA, "element %zu is '%.*s', which is not a number", index,
                       nt_span_width((nt_span){ text, string.size }), text);
    if (!nt_dtype_in(y->dtype, NT_SIGNED | NT_UNSIGNED) || !read_integer(text, string.size, y, index))
        nt_view_set_number(y, index, number);
    return NT_OK;
}

static nt_status cast_elements(nt_arena *arena, const nt_view *x, nt_tensor *y)
{
    for (size_t i = 0; i < x->count; i++)
        NT_TRY(x->dtype == NT_STRING ? read_number(arena, nt_view_string(x, i), &y->view, i)
                                     : write_number(x, i, y));
    return NT_OK;
}

nt_status nt_run_string_cast(const nt_kernel_call *call)
{
    if (call->inputs[0]->dtype == call->outputs[0]->dtype)
        return nt_run_copy(call);
    locale_t before = nt_locale_enter();
    if (!before)
        return nt_fail(NT_ERR_MEMORY, "out of memory for the C locale");
    nt_arena arena;
    nt_arena_init(&arena, call->allocator);
    nt_status status = cast_elements(&arena, call->inputs[0], nt_kernel_tensor(call, 0));
    nt_locale_leave(before);
    nt_arena_clear(&arena);
    return status;
}
