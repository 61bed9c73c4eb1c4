#include "text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "console.h"

enum {
    MAX_LISTED_NAMES = 8
};

static void reserve(text *t, size_t capacity)
{
    if (capacity <= t->capacity)
        return;
    char *data = realloc(t->data, 2 * capacity);
    if (!data)
        exit_out_of_memory();
    t->data = data;
    t->capacity = 2 * capacity;
}

void text_add_v(text *t, const char *format, va_list arguments)
{
    va_list trial;
    va_copy(trial, arguments);
    int length = vsnprintf(NULL, 0, format, trial);
    va_end(trial);
    if (length < 0)
        exit_out_of_memory();

    reserve(t, t->size + (size_t)length + 1);
    vsnprintf(t->data + t->size, t->capacity - t->size, format, arguments);
    t->size += (size_t)length;
}

void text_add(text *t, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_add_v(t, format, arguments);
    va_end(arguments);
}

const char *text_get(const text *t)
{
    return t->data ? t->data : "";
}

void text_free(text *t)
{
    free(t->data);
    *t = (text){ 0 };
}

void text_add_names(text *t, const char *const *names, size_t count)
{
    size_t listed = count < MAX_LISTED_NAMES ? count : MAX_LISTED_NAMES;
    for (size_t i = 0; i < listed; i++)
        text_add(t, "%s%s", i > 0 ? ", " : "", names[i]);
    if (count == 0)
        text_add(t, "none");
    if (count > listed)
        text_add(t, " and %zu more", count - listed);
}

const char *port_symbol(const nt_port *port, int axis)
{
    bool varies = port->dims[axis] == NT_UNKNOWN;
    return varies && port->dim_names ? port->dim_names[axis] : NULL;
}

static void add_dim(text *t, const nt_port *port, int axis)
{
    const char *symbol = port_symbol(port, axis);
    if (port->dims[axis] != NT_UNKNOWN)
        text_add(t, "%" PRId64, port->dims[axis]);
    else
        text_add(t, "%s", symbol ? symbol : "?");
}

static void add_container(text *t, const nt_port *port)
{
    text_add(t, "%s", nt_dtype_name(port->dtype));
    if (port->rank == 1 && port->dims[0] != NT_UNKNOWN)
        text_add(t, " of %" PRId64 " item%s", port->dims[0], plural((size_t)port->dims[0]));
    if (port->item) {
        text_add(t, " (");
        text_add_port(t, port->item);
        text_add(t, ")");
    }
}

static void add_type_and_shape(text *t, const nt_port *port)
{
    if (nt_dtype_is_container(port->dtype)) {
        add_container(t, port);
        return;
    }
    bool has_type = port->dtype != NT_UNDEFINED;
    if (has_type)
        text_add(t, "%s ", nt_dtype_name(port->dtype));
    if (port->rank == NT_UNKNOWN) {
        text_add(t, "%s", has_type ? "of any shape" : "any type and shape");
        return;
    }

    text_add(t, "[");
    for (int axis = 0; axis < port->rank; axis++) {
        if (axis > 0)
            text_add(t, ",");
        add_dim(t, port, axis);
    }
    text_add(t, "]");
}

void text_add_port(text *t, const nt_port *port)
{
    add_type_and_shape(t, port);
    const nt_quantization *q = port->quantization;
    if (q && q->count == 1)
        text_add(t, " (scale %g, zero point %" PRId32 ")", (double)q->scales[0], q->zero_points[0]);
    else if (q)
        text_add(t, " (%zu scales and zero points along axis %d)", q->count, q->axis);
}

nt_port port_of_view(const char *name, const nt_view *view)
{
    return (nt_port){ .name = name,
                      .dtype = view->dtype,
                      .rank = view->rank,
                      .dims = view->dims,
                      .quantization = view->quantization };
}

void text_add_view(text *t, const nt_view *view)
{
    nt_port port = port_of_view(NULL, view);
    text_add_port(t, &port);
}

const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

size_t utf8_length(const char *s)
{
    static const uint32_t least_by_length[] = { 0, 0, 0x80, 0x800, 0x10000 };
    const unsigned char *bytes = (const unsigned char *)s;
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xC0 || bytes[0] >= 0xF8)
        return 0;

    size_t length = 2 + (bytes[0] >= 0xE0) + (bytes[0] >= 0xF0);
    uint32_t code = bytes[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3F);
    }
    bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code < least_by_length[length] || code > 0x10FFFF || is_surrogate ? 0 : length;
}
