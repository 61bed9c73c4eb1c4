/* Names and symbols are arbitrary, so each has the tail of a key, or a value, to itself and needs no quoting.
 */
#include "formats/markers.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/name_map.h"
#include "base/text.h"
#include "ir/quantization.h"

#define VERSION_KEY "nettransform.format_version"
#define BATCH_KEY "nettransform.max_batch_size"
#define SEQ_KEY "nettransform.max_seq_size"
#define TIMEOUT_KEY "nettransform.timeout"
#define SHAPE_PREFIX "nettransform.shape."               /* NAME = TYPE[D0,D1] */
#define SYMBOL_PREFIX "nettransform.symbol."             /* AXIS.NAME = SYMBOL */
#define BOUND_PREFIX "nettransform.bound."               /* SYMBOL = N */
#define QUANTIZATION_PREFIX "nettransform.quantization." /* NAME = AXIS,SCALE_BITS,ZERO_POINT,... */

enum {
    FORMAT_VERSION = 1,
    SCALE_DIGITS = 8,
    PAIR_TEXT_SIZE = sizeof ",3f800000,-2147483648"
};

/* What follows the prefix, or NULL if the key has another. */
static const char *after(const char *key, const char *prefix)
{
    return strncmp(key, prefix, strlen(prefix)) == 0 ? key + strlen(prefix) : NULL;
}

bool nt_is_model_marker(const char *key)
{
    return key && (strcmp(key, VERSION_KEY) == 0 || strcmp(key, BATCH_KEY) == 0 ||
                   strcmp(key, SEQ_KEY) == 0 || strcmp(key, TIMEOUT_KEY) == 0 || after(key, SHAPE_PREFIX) ||
                   after(key, SYMBOL_PREFIX) || after(key, BOUND_PREFIX) || after(key, QUANTIZATION_PREFIX));
}

bool nt_parse_count(nt_bytes text, int64_t *count)
{
    bool has_leading_zero = text.size > 1 && text.data[0] == '0';
    return !has_leading_zero && nt_span_to_count((nt_span){ (const char *)text.data, text.size }, count);
}

static nt_bytes bytes_of(const char *text, size_t size)
{
    return (nt_bytes){ (const uint8_t *)text, size };
}

static nt_status malformed(void)
{
    return nt_fail(NT_ERR_FORMAT, "it is malformed");
}

static nt_status read_count(nt_bytes value, int64_t *count)
{
    return nt_parse_count(value, count) ? NT_OK : malformed();
}

static nt_status read_text(nt_arena *arena, nt_bytes value, const char **text)
{
    if (value.size > 0 && memchr(value.data, 0, value.size))
        return malformed();
    *text = value.size > 0 ? nt_arena_strndup(arena, (const char *)value.data, value.size) : "";
    return *text ? NT_OK : NT_ERR_MEMORY;
}

static bool parse_dtype(const char *text, size_t size, nt_dtype *dtype)
{
    for (int number = NT_UNDEFINED; number <= NT_INT2; number++) {
        *dtype = (nt_dtype)number;
        if (strlen(nt_dtype_name(*dtype)) == size && memcmp(nt_dtype_name(*dtype), text, size) == 0)
            return true;
    }
    return false;
}

/* `text` follows the opening bracket. */
static bool parse_dims(const char *text, int64_t *dims, int *rank)
{
    *rank = 0;
    if (strcmp(text, "]") == 0)
        return true;
    while (*rank < NT_MAX_RANK) {
        size_t size = strcspn(text, ",]");
        int64_t *dim = &dims[(*rank)++];
        *dim = NT_UNKNOWN;
        if (!(size == 1 && *text == '?') && !nt_parse_count(bytes_of(text, size), dim))
            return false;
        if (text[size] != ',')
            return strcmp(text + size, "]") == 0;
        text += size + 1;
    }
    return false;
}

typedef struct marker_reader {
    nt_model *model;
    nt_arena *scratch;
} marker_reader;

static nt_status read_shape(marker_reader *r, const char *name, nt_bytes value)
{
    const char *text;
    NT_TRY(read_text(r->scratch, value, &text));
    nt_port shape = { .struct_size = sizeof shape, .name = name, .rank = NT_UNKNOWN };
    int64_t dims[NT_MAX_RANK];
    size_t type_size = strcspn(text, "[");
    if (!parse_dtype(text, type_size, &shape.dtype) ||
        (text[type_size] && !parse_dims(text + type_size + 1, dims, &shape.rank)))
        return malformed();

    shape.dims = dims;
    return nt_hint_set_put_shape(&r->model->arena, &r->model->hints, &shape);
}

static nt_status read_symbol(marker_reader *r, const char *axis_and_name, nt_bytes value)
{
    size_t size = strcspn(axis_and_name, ".");
    const nt_port *shape =
        axis_and_name[size] ? nt_hint_set_shape(&r->model->hints, axis_and_name + size + 1) : NULL;
    int64_t axis;
    if (!shape || !nt_parse_count(bytes_of(axis_and_name, size), &axis) || axis >= shape->rank)
        return nt_fail(NT_ERR_FORMAT, "it names no axis of a shape hint");
    return read_text(&r->model->arena, value, (const char **)&shape->dim_names[axis]);
}

static bool parse_scale(nt_span item, float *scale)
{
    if (item.size != SCALE_DIGITS || strspn(item.start, "0123456789abcdef") != SCALE_DIGITS)
        return false;
    uint32_t bits = (uint32_t)strtoul(item.start, NULL, 16);
    memcpy(scale, &bits, sizeof *scale);
    return true;
}

static bool parse_int32(nt_span item, int32_t *number)
{
    bool is_negative = item.size > 0 && *item.start == '-';
    int64_t magnitude = 0;
    if (!nt_parse_count(bytes_of(item.start + is_negative, item.size - is_negative), &magnitude) ||
        magnitude > (int64_t)INT32_MAX + is_negative)
        return false;
    *number = (int32_t)(is_negative ? -magnitude : magnitude);
    return true;
}

static nt_status parse_quantization(nt_arena *arena, const char *text, nt_quantization *q)
{
    size_t most = strlen(text) / SCALE_DIGITS + 1;
    float *scales = nt_arena_alloc(arena, most, sizeof *scales);
    int32_t *zero_points = nt_arena_alloc(arena, most, sizeof *zero_points);
    if (!scales || !zero_points)
        return NT_ERR_MEMORY;
    const char *cursor = nt_first_item(text);
    nt_span item;
    int32_t axis = 0;
    if (!nt_next_item(&cursor, &item) || !parse_int32(item, &axis))
        return malformed();
    *q = (nt_quantization){ sizeof *q, 0, scales, zero_points, axis };
    for (; nt_next_item(&cursor, &item); q->count++) {
        if (!parse_scale(item, &scales[q->count]) || !nt_next_item(&cursor, &item) ||
            !parse_int32(item, &zero_points[q->count]))
            return malformed();
    }
    return NT_OK;
}

static nt_status read_quantization(marker_reader *r, const char *name, nt_bytes value)
{
    nt_port *shape = (nt_port *)nt_hint_set_shape(&r->model->hints, name);
    if (!shape)
        return nt_fail(NT_ERR_FORMAT, "it names no shape hint");
    const char *text;
    nt_quantization given;
    nt_quantization checked;
    NT_TRY(read_text(r->scratch, value, &text));
    NT_TRY(parse_quantization(r->scratch, text, &given));
    if (nt_quantization_read(&given, shape->dtype, shape->rank, shape->dims, &checked) != NT_OK)
        return NT_ERR_FORMAT;
    return nt_quantization_copy(&r->model->arena, &checked, &shape->quantization);
}

static nt_status read_bound(nt_model *model, const char *symbol, nt_bytes value)
{
    int64_t bound;
    NT_TRY(read_count(value, &bound));
    return nt_hint_set_put_bound(&model->arena, &model->hints, symbol, bound);
}

static nt_status read_version(marker_reader *r, const nt_marker *marker)
{
    if (strcmp(marker->key, VERSION_KEY) != 0)
        return NT_OK;
    int64_t version;
    NT_TRY(read_count(marker->value, &version));
    if (version > FORMAT_VERSION)
        return nt_fail(NT_ERR_UNSUPPORTED,
                       "a newer library saved this net, in format version %" PRId64
                       "; this one reads version %d",
                       version, FORMAT_VERSION);
    r->model->is_transformed = true;
    return version > 0 ? NT_OK : malformed();
}

static nt_status read_setting(marker_reader *r, const nt_marker *marker)
{
    if (!r->model->is_transformed)
        return nt_fail(NT_ERR_FORMAT, "there is no " VERSION_KEY " to go with it");
    if (strcmp(marker->key, BATCH_KEY) == 0)
        return read_count(marker->value, &r->model->max_batch_size);
    if (strcmp(marker->key, SEQ_KEY) == 0)
        return read_count(marker->value, &r->model->max_seq_size);
    if (strcmp(marker->key, TIMEOUT_KEY) == 0)
        return read_count(marker->value, &r->model->timeout_ms);
    const char *name = after(marker->key, SHAPE_PREFIX);
    if (name)
        return read_shape(r, name, marker->value);
    const char *symbol = after(marker->key, BOUND_PREFIX);
    return symbol ? read_bound(r->model, symbol, marker->value) : NT_OK;
}

static nt_status read_hint_detail(marker_reader *r, const nt_marker *marker)
{
    const char *name = after(marker->key, QUANTIZATION_PREFIX);
    if (name)
        return read_quantization(r, name, marker->value);
    const char *axis_and_name = after(marker->key, SYMBOL_PREFIX);
    return axis_and_name ? read_symbol(r, axis_and_name, marker->value) : NT_OK;
}

static nt_status read_each(marker_reader *r, const nt_list *markers,
                           nt_status (*read)(marker_reader *r, const nt_marker *marker))
{
    for (size_t i = 0; i < markers->count; i++) {
        const nt_marker *marker = markers->items[i];
        nt_status status = read(r, marker);
        if (status != NT_OK)
            return nt_error_wrap(status, "marker '%s'", marker->key);
    }
    return NT_OK;
}

nt_status nt_markers_read(nt_model *model, const nt_list *markers, nt_arena *scratch)
{
    marker_reader r = { .model = model, .scratch = scratch };
    NT_TRY(read_each(&r, markers, read_version));

    nt_name_map keys = { .arena = scratch };
    for (size_t i = 0; i < markers->count; i++) {
        const nt_marker *marker = markers->items[i];
        if (nt_name_map_get(&keys, marker->key))
            return nt_fail(NT_ERR_FORMAT, "marker '%s' is given twice", marker->key);
        NT_TRY(nt_name_map_put(&keys, marker->key, marker));
    }
    NT_TRY(read_each(&r, markers, read_setting));
    return read_each(&r, markers, read_hint_detail);
}

/* A NULL key or value is a failed allocation. */
static nt_status add(nt_arena *arena, nt_list *markers, const char *key, const char *value)
{
    nt_marker *marker = key && value ? nt_arena_alloc(arena, 1, sizeof *marker) : NULL;
    if (!marker)
        return NT_ERR_MEMORY;
    *marker = (nt_marker){ key, bytes_of(value, strlen(value)) };
    return nt_list_push(arena, markers, marker);
}

static nt_status add_count(nt_arena *arena, nt_list *markers, const char *key, int64_t count)
{
    return add(arena, markers, key, nt_arena_printf(arena, "%" PRId64, count));
}

static const char *format_shape(nt_arena *arena, const nt_port *shape)
{
    if (shape->rank == NT_UNKNOWN)
        return nt_dtype_name(shape->dtype);
    char dims[NT_SHAPE_TEXT_SIZE];
    nt_text_buffer text = nt_text_begin(dims, sizeof dims);
    for (int axis = 0; axis < shape->rank; axis++) {
        const char *comma = axis > 0 ? "," : "";
        if (shape->dims[axis] < 0)
            nt_text_append(&text, "%s?", comma);
        else
            nt_text_append(&text, "%s%" PRId64, comma, shape->dims[axis]);
    }
    return nt_arena_printf(arena, "%s[%s]", nt_dtype_name(shape->dtype), dims);
}

static const char *format_quantization(nt_arena *arena, const nt_quantization *q)
{
    char *room = nt_arena_alloc(arena, q->count + 1, PAIR_TEXT_SIZE);
    if (!room)
        return NULL;
    nt_text_buffer text = nt_text_begin(room, (q->count + 1) * PAIR_TEXT_SIZE);
    nt_text_append(&text, "%d", q->axis);
    for (size_t i = 0; i < q->count; i++) {
        uint32_t bits;
        memcpy(&bits, &q->scales[i], sizeof bits);
        nt_text_append(&text, ",%08" PRIx32 ",%" PRId32, bits, q->zero_points[i]);
    }
    return room;
}

static nt_status add_shape(nt_arena *arena, nt_list *markers, const nt_port *shape)
{
    const char *key = nt_arena_printf(arena, SHAPE_PREFIX "%s", shape->name);
    NT_TRY(add(arena, markers, key, format_shape(arena, shape)));
    if (shape->quantization) {
        key = nt_arena_printf(arena, QUANTIZATION_PREFIX "%s", shape->name);
        NT_TRY(add(arena, markers, key, format_quantization(arena, shape->quantization)));
    }
    for (int axis = 0; axis < shape->rank; axis++) {
        if (!shape->dim_names[axis])
            continue;
        key = nt_arena_printf(arena, SYMBOL_PREFIX "%d.%s", axis, shape->name);
        NT_TRY(add(arena, markers, key, shape->dim_names[axis]));
    }
    return NT_OK;
}

nt_status nt_markers_write(const nt_model *model, nt_arena *arena, nt_list *markers)
{
    NT_TRY(add_count(arena, markers, VERSION_KEY, FORMAT_VERSION));
    if (model->max_batch_size > 0)
        NT_TRY(add_count(arena, markers, BATCH_KEY, model->max_batch_size));
    if (model->max_seq_size > 0)
        NT_TRY(add_count(arena, markers, SEQ_KEY, model->max_seq_size));
    if (model->timeout_ms > 0)
        NT_TRY(add_count(arena, markers, TIMEOUT_KEY, model->timeout_ms));
    for (size_t i = 0; i < model->hints.shapes.count; i++)
        NT_TRY(add_shape(arena, markers, model->hints.shapes.items[i]));
    for (size_t i = 0; i < model->hints.bounds.count; i++) {
        const nt_bound *bound = model->hints.bounds.items[i];
        NT_TRY(add_count(arena, markers, nt_arena_printf(arena, BOUND_PREFIX "%s", bound->symbol),
                         bound->bound));
    }
    return NT_OK;
}
