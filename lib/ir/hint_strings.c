/* The two formats of Caffe2's flag onnxifi_shape_hints: "a:4,2;b:4" and the later "a,4,2#b,4,int64". */
#include <strings.h>

#include "base/error.h"
#include "ir/hints.h"
#include "ir/tensor.h"

typedef struct hint_format {
    const char *between_items;
    char after_name;
    bool has_types;
    const char *pattern;
} hint_format;

static const hint_format older = { ";", ':', false, "NAME:D0,D1" };
static const hint_format later = { "#", ',', true, "NAME,D0,D1[,TYPE]" };

/* A lone "a:4,2" could be either. It is taken as the older, as a name seldom ends in a colon and a number. */
static nt_status tell_format(const char *text, const hint_format **format)
{
    if (strchr(text, '#') && strchr(text, ';'))
        return nt_fail(NT_ERR_ARGUMENT, "shape hints are separated by '#' or by ';', but these have both");
    const char *first_comma = text + strcspn(text, ",");
    const char *colon = memrchr(text, ':', (size_t)(first_comma - text));
    bool starts_as_older =
        colon && nt_span_to_count(nt_span_trimmed(colon + 1, first_comma), &(int64_t){ 0 });
    *format = strchr(text, ';') || (starts_as_older && !strchr(text, '#')) ? &older : &later;
    return NT_OK;
}

static nt_status parse_type(nt_span word, nt_dtype *dtype)
{
    bool is_byte = word.size == strlen("byte") && strncasecmp(word.start, "byte", word.size) == 0;
    *dtype = is_byte ? NT_UINT8 : nt_dtype_named(word);
    if (*dtype == NT_UNDEFINED || *dtype == NT_STRING)
        return nt_fail(NT_ERR_ARGUMENT,
                       "'%.*s' is neither a size nor a type of numbers, such as float or int64",
                       nt_span_width(word), word.start);
    return NT_OK;
}

typedef struct parsed_shape {
    nt_bound_shape shape;
    int64_t dims[NT_MAX_RANK];
    nt_dim_type dim_types[NT_MAX_RANK];
} parsed_shape;

static nt_status parse_sizes(const hint_format *format, const char *cursor, parsed_shape *parsed)
{
    nt_bound_shape *shape = &parsed->shape;
    nt_span word;
    while (nt_next_item(&cursor, &word)) {
        int64_t size;
        bool is_size = nt_span_to_count(word, &size);
        if (!is_size && !cursor && format->has_types)
            return parse_type(word, &shape->dtype);
        if (!is_size)
            return nt_fail(NT_ERR_ARGUMENT, "expected %s, but '%.*s' is not a size", format->pattern,
                           nt_span_width(word), word.start);
        if (shape->rank == NT_MAX_RANK)
            return nt_fail(NT_ERR_ARGUMENT, "expected at most %d sizes", NT_MAX_RANK);
        parsed->dim_types[shape->rank] = shape->rank == 0 ? NT_DIM_BATCH : NT_DIM_CONSTANT;
        parsed->dims[shape->rank++] = size;
    }
    return NT_OK;
}

static nt_status parse_item(nt_arena *arena, const hint_format *format, nt_span span, nt_list *shapes)
{
    const char *item = nt_arena_strndup(arena, span.start, span.size);
    parsed_shape *parsed = nt_arena_alloc(arena, 1, sizeof *parsed);
    if (!item || !parsed)
        return NT_ERR_MEMORY;
    const char *end_of_name = strchr(item, format->after_name);
    if (!end_of_name)
        return nt_fail(NT_ERR_ARGUMENT, "expected %s", format->pattern);
    nt_span trimmed = nt_span_trimmed(item, end_of_name);
    const char *name = nt_arena_strndup(arena, trimmed.start, trimmed.size);
    if (!name)
        return NT_ERR_MEMORY;
    parsed->shape =
        (nt_bound_shape){ .struct_size = sizeof parsed->shape,
                          .name = name,
                          .dtype = format->has_types && strstr(name, "int8") ? NT_UINT8 : NT_FLOAT32,
                          .dims = parsed->dims,
                          .dim_types = parsed->dim_types };
    NT_TRY(parse_sizes(format, end_of_name + 1, parsed));
    NT_TRY(nt_bound_shape_check(&parsed->shape));
    return nt_list_push(arena, shapes, &parsed->shape);
}

static nt_status parse(nt_shape_hints *hints, const char *text, nt_arena *arena)
{
    const hint_format *format = NULL;
    nt_list shapes = { 0 };
    NT_TRY(tell_format(text, &format));
    while (*text) {
        const char *end = text + strcspn(text, format->between_items);
        nt_span item = nt_span_trimmed(text, end);
        nt_status status = item.size > 0 ? parse_item(arena, format, item, &shapes) : NT_OK;
        if (status != NT_OK)
            return nt_error_wrap(status, "shape hint '%.*s'", nt_span_width(item), item.start);
        text = *end ? end + 1 : end;
    }
    return nt_shape_hints_add_first_of_each(hints, &shapes, arena);
}

nt_status nt_shape_hints_parse_caffe2(nt_shape_hints *hints, const char *text)
{
    NT_REQUIRE(hints);
    NT_REQUIRE(text);
    nt_arena arena;
    nt_arena_init(&arena, &hints->arena.allocator);
    nt_status status = parse(hints, text, &arena);
    nt_arena_clear(&arena);
    return status;
}
