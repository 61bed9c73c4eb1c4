/* Binary tensors are little-endian, as every machine that the library runs on is. */
#include "serve/elements.h"

#include <float.h>
#include <math.h>

#include "number.h"

static const char *const type_names[] = {
    [NT_BOOL] = "BOOL",     [NT_UINT8] = "UINT8",   [NT_UINT16] = "UINT16", [NT_UINT32] = "UINT32",
    [NT_UINT64] = "UINT64", [NT_INT8] = "INT8",     [NT_INT16] = "INT16",   [NT_INT32] = "INT32",
    [NT_INT64] = "INT64",   [NT_FLOAT16] = "FP16",  [NT_FLOAT32] = "FP32",  [NT_FLOAT64] = "FP64",
    [NT_STRING] = "BYTES",  [NT_BFLOAT16] = "BF16",
};

enum {
    N_TYPE_NAMES = sizeof type_names / sizeof *type_names
};

const char *protocol_type_name(nt_dtype dtype)
{
    return (size_t)dtype < N_TYPE_NAMES ? type_names[dtype] : NULL;
}

nt_dtype protocol_type_named(const char *name)
{
    for (size_t i = 0; i < N_TYPE_NAMES; i++) {
        if (type_names[i] && strcmp(type_names[i], name) == 0)
            return (nt_dtype)i;
    }
    return NT_UNDEFINED;
}

static bool is_signed(nt_dtype dtype)
{
    return dtype == NT_INT8 || dtype == NT_INT16 || dtype == NT_INT32 || dtype == NT_INT64;
}

/* The words are those that we write for such numbers. */
static bool read_real(const json_t *value, double *real)
{
    const char *word = json_is_string(value) ? json_string_value(value) : "";
    *real = json_number_value(value);
    if (strcmp(word, "NaN") == 0)
        *real = NAN;
    else if (strcmp(word, "Infinity") == 0 || strcmp(word, "-Infinity") == 0)
        *real = word[0] == '-' ? -INFINITY : INFINITY;
    else
        return json_is_number(value);
    return true;
}

static const char *read_float(const nt_view *view, size_t index, const json_t *value)
{
    double real = 0;
    if (!read_real(value, &real))
        return "is not a number";
    if (view->dtype == NT_FLOAT64) {
        ((double *)view->data)[index] = real;
        return NULL;
    }
    ((float *)view->data)[index] = (float)real;
    return isfinite(real) && isinf((float)real) ? "is out of its type's range" : NULL;
}

static const char *read_integer(const nt_view *view, size_t index, const json_t *value)
{
    const double exact_below = 0x1p53;
    double real = json_real_value(value);
    bool is_whole_real = json_is_real(value) && real == floor(real) && fabs(real) < exact_below;
    if (!json_is_integer(value) && !is_whole_real)
        return "is not an integer";
    int64_t integer = is_whole_real ? (int64_t)real : json_integer_value(value);
    size_t size = nt_dtype_bytes(view->dtype, 1);
    int64_t most =
        size == sizeof integer ? INT64_MAX : (INT64_C(1) << (8 * size - is_signed(view->dtype))) - 1;
    if (integer > most || integer < (is_signed(view->dtype) ? -most - 1 : 0))
        return "is out of its type's range";
    memcpy((char *)view->data + index * size, &integer, size);
    return NULL;
}

const char *element_read(nt_tensor *tensor, size_t index, const json_t *value)
{
    const nt_view *view = nt_tensor_view(tensor);
    switch (view->dtype) {
    case NT_FLOAT32:
    case NT_FLOAT64:
        return read_float(view, index, value);
    case NT_FLOAT16:
    case NT_BFLOAT16:
        return "has 16 bits, and such floats must be sent as binary data";
    case NT_BOOL: {
        bool is_bit = json_is_integer(value) && (uint64_t)json_integer_value(value) <= 1;
        ((bool *)view->data)[index] = json_is_true(value) || json_integer_value(value) != 0;
        return json_is_boolean(value) || is_bit ? NULL : "is not true or false";
    }
    case NT_STRING:
        if (!json_is_string(value))
            return "is not a string";
        return nt_tensor_set_string(tensor, index, json_string_value(value), json_string_length(value)) ==
                       NT_OK
                   ? NULL
                   : "doesn't fit in memory";
    default:
        return read_integer(view, index, value);
    }
}

/* Each is its 32-bit length, and then its bytes. */
const char *elements_read_strings(nt_tensor *tensor, nt_string bytes)
{
    for (size_t i = 0; i < nt_tensor_view(tensor)->count; i++) {
        uint32_t size = 0;
        if (bytes.size >= sizeof size)
            memcpy(&size, bytes.data, sizeof size);
        if (bytes.size < sizeof size + size)
            return "ends inside a string";
        if (nt_tensor_set_string(tensor, i, bytes.data + sizeof size, size) != NT_OK)
            return "doesn't fit in memory";
        bytes = (nt_string){ bytes.data + sizeof size + size, bytes.size - sizeof size - size };
    }
    return bytes.size == 0 ? NULL : "goes on after its last string";
}

const char *elements_check(const nt_view *view)
{
    for (size_t i = 0; view->dtype == NT_BOOL && i < view->count; i++) {
        if (((const unsigned char *)view->data)[i] > 1)
            return "has a BOOL that is neither 0 nor 1";
    }
    return NULL;
}

void elements_write(json *out, const nt_view *view)
{
    int digits = view->dtype == NT_FLOAT64 ? DBL_DECIMAL_DIG : FLT_DECIMAL_DIG;
    for (size_t i = 0; i < view->count; i++) {
        if (view->dtype == NT_BOOL)
            json_bool(out, NULL, ((const bool *)view->data)[i]);
        else if (view->dtype == NT_STRING)
            json_bytes(out, NULL, ((const nt_string *)view->data)[i]);
        else
            json_number(out, NULL, number_at(view, i), digits);
    }
}

size_t elements_binary_size(const nt_view *view)
{
    if (view->dtype != NT_STRING)
        return nt_dtype_bytes(view->dtype, view->count);
    size_t size = 0;
    for (size_t i = 0; i < view->count; i++)
        size += sizeof(uint32_t) + ((const nt_string *)view->data)[i].size;
    return size;
}

void elements_write_binary(FILE *stream, const nt_view *view)
{
    if (view->dtype != NT_STRING && view->count > 0)
        fwrite(view->data, 1, elements_binary_size(view), stream);
    for (size_t i = 0; view->dtype == NT_STRING && i < view->count; i++) {
        nt_string string = ((const nt_string *)view->data)[i];
        fwrite(&(uint32_t){ (uint32_t)string.size }, sizeof(uint32_t), 1, stream);
        fwrite(string.data, 1, string.size, stream);
    }
}
