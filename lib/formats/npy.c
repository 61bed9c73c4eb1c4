#include "formats/npy.h"

#include "base/checked.h"
#include "base/error.h"
#include "formats/identify.h"
#include "formats/markers.h"

enum {
    MAGIC_SIZE = sizeof NT_NPY_MAGIC - 1,
    VERSION_SIZE = 2,
    NEWEST_VERSION = 3,
    DATA_ALIGNMENT = 64
};

static const char *const type_codes[] = {
    [NT_FLOAT16] = "f2",   [NT_FLOAT32] = "f4",     [NT_FLOAT64] = "f8", [NT_INT8] = "i1",
    [NT_INT16] = "i2",     [NT_INT32] = "i4",       [NT_INT64] = "i8",   [NT_UINT8] = "u1",
    [NT_UINT16] = "u2",    [NT_UINT32] = "u4",      [NT_UINT64] = "u8",  [NT_BOOL] = "b1",
    [NT_COMPLEX64] = "c8", [NT_COMPLEX128] = "c16",
};

typedef struct npy_header {
    nt_dtype dtype;
    bool is_big_endian;
    bool has_order;
    bool is_column_major;
    int rank;
    int64_t dims[NT_MAX_RANK];
} npy_header;

/* The header is a Python dictionary. Each of these takes a part off the front of the text. */

static void take_spaces(nt_bytes *text)
{
    while (text->size > 0 && *text->data && strchr(" \t\r\n", *text->data))
        *text = nt_bytes_after(*text, 1);
}

static bool take(nt_bytes *text, const char *word)
{
    take_spaces(text);
    if (!nt_bytes_start_with(*text, word))
        return false;
    *text = nt_bytes_after(*text, strlen(word));
    return true;
}

static bool take_string(nt_bytes *text, nt_bytes *string)
{
    if (!take(text, "'") && !take(text, "\""))
        return false;
    const uint8_t *end = memchr(text->data, text->data[-1], text->size);
    if (!end)
        return false;
    *string = (nt_bytes){ text->data, (size_t)(end - text->data) };
    *text = nt_bytes_after(*text, string->size + 1);
    return true;
}

static bool take_size(nt_bytes *text, int64_t *size)
{
    take_spaces(text);
    nt_bytes digits = { text->data, 0 };
    while (digits.size < text->size && text->data[digits.size] >= '0' && text->data[digits.size] <= '9')
        digits.size++;
    *text = nt_bytes_after(*text, digits.size);
    take(text, "L"); /* Python 2's long */
    return nt_parse_count(digits, size);
}

static bool equals(nt_bytes string, const char *word)
{
    return string.size == strlen(word) && nt_bytes_start_with(string, word);
}

static nt_status malformed(void)
{
    return nt_fail(NT_ERR_FORMAT, "the .npy header is malformed");
}

static nt_status take_dtype(nt_bytes *text, npy_header *header)
{
    nt_bytes descr;
    if (take(text, "["))
        return nt_fail(NT_ERR_UNSUPPORTED,
                       "it is a structured array, and only arrays of numbers can be read");
    if (!take_string(text, &descr))
        return malformed();
    nt_bytes code = descr;
    header->is_big_endian = take(&code, ">");
    if (!header->is_big_endian && !take(&code, "<") && !take(&code, "|"))
        take(&code, "=");
    for (size_t dtype = 0; dtype < NT_COUNT_OF(type_codes); dtype++) {
        if (type_codes[dtype] && equals(code, type_codes[dtype])) {
            header->dtype = (nt_dtype)dtype;
            return NT_OK;
        }
    }
    if (take(&code, "O"))
        return nt_fail(NT_ERR_UNSUPPORTED, "it holds Python objects, and only arrays of numbers can be read");
    if (take(&code, "U") || take(&code, "S"))
        return nt_fail(NT_ERR_UNSUPPORTED, "it holds strings, and only arrays of numbers can be read");
    return nt_fail(NT_ERR_UNSUPPORTED, "NumPy's type '%.*s' is not supported",
                   (int)(descr.size < 16 ? descr.size : 16), (const char *)descr.data);
}

static nt_status take_shape(nt_bytes *text, npy_header *header)
{
    if (!take(text, "("))
        return malformed();
    header->rank = 0;
    for (bool may_continue = true; !take(text, ")"); may_continue = take(text, ",")) {
        if (header->rank == NT_MAX_RANK)
            return nt_fail(NT_ERR_UNSUPPORTED, "it has more than %d axes", NT_MAX_RANK);
        if (!may_continue || !take_size(text, &header->dims[header->rank++]))
            return malformed();
    }
    return NT_OK;
}

static nt_status take_entry(nt_bytes *text, npy_header *header)
{
    nt_bytes key;
    if (!take_string(text, &key) || !take(text, ":"))
        return malformed();
    if (equals(key, "descr"))
        return take_dtype(text, header);
    if (equals(key, "shape"))
        return take_shape(text, header);
    header->is_column_major = take(text, "True");
    header->has_order = equals(key, "fortran_order") && (header->is_column_major || take(text, "False"));
    return header->has_order ? NT_OK : malformed();
}

static nt_status parse_header(nt_bytes text, npy_header *header)
{
    *header = (npy_header){ .rank = NT_UNKNOWN };
    if (!take(&text, "{"))
        return malformed();
    for (bool may_continue = true; !take(&text, "}"); may_continue = take(&text, ","))
        NT_TRY(may_continue ? take_entry(&text, header) : malformed());
    return header->dtype != NT_UNDEFINED && header->has_order && header->rank != NT_UNKNOWN ? NT_OK
                                                                                            : malformed();
}

/* Leaves the data in `rest`. */
static nt_status take_header(nt_bytes *rest, npy_header *header)
{
    size_t length_at = MAGIC_SIZE + VERSION_SIZE;
    int version = rest->size > MAGIC_SIZE ? rest->data[MAGIC_SIZE] : 1;
    if (version < 1 || version > NEWEST_VERSION)
        return nt_fail(NT_ERR_UNSUPPORTED, "version %d of the .npy format is not supported", version);
    size_t text_at = length_at + (version == 1 ? sizeof(uint16_t) : sizeof(uint32_t));
    uint32_t length = 0;
    if (rest->size >= text_at)
        memcpy(&length, rest->data + length_at, text_at - length_at);
    if (rest->size < text_at || length > rest->size - text_at)
        return nt_fail(NT_ERR_FORMAT, "the file is truncated: it ends inside the .npy header");
    NT_TRY(parse_header((nt_bytes){ rest->data + text_at, length }, header));
    *rest = nt_bytes_after(*rest, text_at + length);
    return NT_OK;
}

static void copy_transposed(const uint8_t *from, const nt_view *to)
{
    size_t size = nt_dtype_bytes(to->dtype, 1);
    size_t strides[NT_MAX_RANK] = { 0 };
    int64_t index[NT_MAX_RANK] = { 0 };
    for (int axis = 0; axis < to->rank; axis++)
        strides[axis] = axis == 0 ? size : strides[axis - 1] * (size_t)to->dims[axis - 1];

    size_t offset = 0;
    for (size_t i = 0; i < to->count; i++) {
        memcpy((uint8_t *)to->data + i * size, from + offset, size);
        for (int axis = to->rank - 1; axis >= 0; axis--) {
            offset += strides[axis];
            if (++index[axis] < to->dims[axis])
                break;
            offset -= strides[axis] * (size_t)to->dims[axis];
            index[axis] = 0;
        }
    }
}

static void swap_bytes(uint8_t *data, size_t size, nt_dtype dtype)
{
    bool is_complex = dtype == NT_COMPLEX64 || dtype == NT_COMPLEX128;
    size_t width = nt_dtype_bytes(dtype, 1) / (is_complex ? 2 : 1);
    for (size_t at = 0; at < size; at += width) {
        for (size_t low = at, high = at + width - 1; low < high; low++, high--) {
            uint8_t byte = data[low];
            data[low] = data[high];
            data[high] = byte;
        }
    }
}

nt_status nt_npy_read(const nt_allocator *allocator, nt_bytes bytes, nt_tensor **tensor)
{
    npy_header header;
    size_t size;
    NT_TRY(take_header(&bytes, &header));
    if (nt_shape_measure(header.dtype, header.rank, header.dims, NULL, &size) != NT_OK)
        return NT_ERR_FORMAT;
    if (size != bytes.size)
        return nt_fail(NT_ERR_FORMAT, "the file is %s: %s%s takes %zu bytes, but it has %zu",
                       size > bytes.size ? "truncated" : "too long", nt_dtype_name(header.dtype),
                       nt_shape_format(header.rank, header.dims).text, size, bytes.size);

    NT_TRY(nt_tensor_new(allocator, header.dtype, header.rank, header.dims, tensor));
    uint8_t *data = (*tensor)->view.data;
    if (header.is_column_major)
        copy_transposed(bytes.data, &(*tensor)->view);
    else if (size > 0)
        memcpy(data, bytes.data, size);
    if (header.is_big_endian)
        swap_bytes(data, size, header.dtype);
    for (size_t i = 0; header.dtype == NT_BOOL && i < size; i++)
        data[i] = data[i] != 0;
    return NT_OK;
}

nt_status nt_npy_header(nt_arena *arena, const nt_view *view, nt_bytes *header)
{
    const char *code = (size_t)view->dtype < NT_COUNT_OF(type_codes) ? type_codes[view->dtype] : NULL;
    if (!code)
        return nt_fail(NT_ERR_UNSUPPORTED, "a .npy file can't hold the type %s; the format pb can",
                       nt_dtype_name(view->dtype));
    nt_shape_text shape = nt_shape_format(view->rank, view->dims);
    const char *text =
        nt_arena_printf(arena, "{'descr': '%c%s', 'fortran_order': False, 'shape': (%.*s%s), }",
                        nt_dtype_bytes(view->dtype, 1) == 1 ? '|' : '<', code, (int)strlen(shape.text) - 2,
                        shape.text + 1, view->rank == 1 ? "," : "");
    if (!text)
        return NT_ERR_MEMORY;

    size_t text_at = MAGIC_SIZE + VERSION_SIZE + sizeof(uint16_t);
    size_t size = (text_at + strlen(text) + DATA_ALIGNMENT) / DATA_ALIGNMENT * DATA_ALIGNMENT;
    size_t length = size - text_at;
    char *bytes = nt_arena_printf(arena, NT_NPY_MAGIC "....%-*s\n", (int)length - 1, text);
    if (!bytes)
        return NT_ERR_MEMORY;
    const uint8_t version_and_length[] = { 1, 0, (uint8_t)length, (uint8_t)(length >> 8) };
    memcpy(bytes + MAGIC_SIZE, version_and_length, sizeof version_and_length);
    *header = (nt_bytes){ (const uint8_t *)bytes, size };
    return NT_OK;
}
