#include "json.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "progress.h"
#include "text.h"

/* A NUL follows the `size` bytes. */
static void write_bytes(const json *j, const char *s, size_t size)
{
    putc_unlocked('"', j->stream);
    for (const char *end = s + size; s < end;) {
        size_t length = utf8_length(s);
        unsigned char first = (unsigned char)*s;
        if (length == 0)
            fputs_unlocked("\\ufffd", j->stream);
        else if (first == '"' || first == '\\')
            fprintf(j->stream, "\\%c", first);
        else if (first < 0x20 || first == 0x7F)
            fprintf(j->stream, "\\u%04x", first);
        else if (first == 0xC2) /* among these are the C1 controls, which a terminal would obey */
            fprintf(j->stream, "\\u%04x", (unsigned char)s[1]);
        else
            fwrite_unlocked(s, 1, length, j->stream);
        s += length > 0 ? length : 1;
    }
    putc_unlocked('"', j->stream);
}

static void write_string(const json *j, const char *s)
{
    write_bytes(j, s, strlen(s));
}

static void begin_value(json *j, const char *key)
{
    if (j->needs_comma)
        fputs_unlocked(", ", j->stream);
    if (key) {
        write_string(j, key);
        fputs_unlocked(": ", j->stream);
    }
    j->needs_comma = true;
}

static void begin_container(json *j, const char *key, char bracket)
{
    begin_value(j, key);
    putc_unlocked(bracket, j->stream);
    j->needs_comma = false;
}

static void end_container(json *j, char bracket)
{
    putc_unlocked(bracket, j->stream);
    j->needs_comma = true;
}

void json_begin_object(json *j, const char *key)
{
    begin_container(j, key, '{');
}

void json_end_object(json *j)
{
    end_container(j, '}');
}

void json_begin_array(json *j, const char *key)
{
    begin_container(j, key, '[');
}

void json_end_array(json *j)
{
    end_container(j, ']');
}

json json_start(void)
{
    return json_start_on(stdout);
}

json json_start_on(FILE *stream)
{
    progress_clear();
    json j = { .stream = stream };
    json_begin_object(&j, NULL);
    return j;
}

json json_start_from(const char *object)
{
    json j = json_start();
    fwrite_unlocked(object + strlen("{"), 1, strlen(object) - strlen("{}"), j.stream);
    j.needs_comma = true;
    return j;
}

void json_finish(json *j)
{
    json_end_object(j);
    putc_unlocked('\n', j->stream);
}

void json_text(json *j, const char *key, const char *value)
{
    begin_value(j, key);
    if (value)
        write_string(j, value);
    else
        fputs_unlocked("null", j->stream);
}

void json_bytes(json *j, const char *key, nt_string value)
{
    begin_value(j, key);
    write_bytes(j, value.data, value.size);
}

void json_texts(json *j, const char *key, const char *const *values, size_t count)
{
    json_begin_array(j, key);
    for (size_t i = 0; i < count; i++)
        json_text(j, NULL, values[i]);
    json_end_array(j);
}

void json_bool(json *j, const char *key, bool value)
{
    begin_value(j, key);
    fputs_unlocked(value ? "true" : "false", j->stream);
}

void json_int(json *j, const char *key, int64_t value)
{
    begin_value(j, key);
    fprintf(j->stream, "%" PRId64, value);
}

void json_ints(json *j, const char *key, const int64_t *values, size_t count)
{
    json_begin_array(j, key);
    for (size_t i = 0; i < count; i++)
        json_int(j, NULL, values[i]);
    json_end_array(j);
}

void json_count(json *j, const char *key, uint64_t value)
{
    begin_value(j, key);
    fprintf(j->stream, "%" PRIu64, value);
}

void json_float(json *j, const char *key, double value, int digits)
{
    if (isnan(value)) {
        json_text(j, key, "NaN");
    } else if (isinf(value)) {
        json_text(j, key, value > 0 ? "Infinity" : "-Infinity");
    } else {
        begin_value(j, key);
        fprintf(j->stream, "%.*g", digits, value);
    }
}

void json_milliseconds(json *j, const char *key, double value)
{
    begin_value(j, key);
    fprintf(j->stream, "%.6f", value);
}

static void json_quantization(json *j, const nt_quantization *q)
{
    json_begin_object(j, "quantization");
    json_begin_array(j, "scales");
    for (size_t i = 0; i < q->count; i++)
        json_float(j, NULL, q->scales[i], FLT_DECIMAL_DIG);
    json_end_array(j);
    json_begin_array(j, "zero_points");
    for (size_t i = 0; i < q->count; i++)
        json_int(j, NULL, q->zero_points[i]);
    json_end_array(j);
    if (q->count > 1)
        json_int(j, "axis", q->axis);
    json_end_object(j);
}

void json_port_members(json *j, const nt_port *port)
{
    if (port->name)
        json_text(j, "name", port->name);
    json_text(j, "type", port->dtype == NT_UNDEFINED ? NULL : nt_dtype_name(port->dtype));
    if (port->quantization)
        json_quantization(j, port->quantization);
    if (port->item) {
        json_begin_object(j, "item");
        json_port_members(j, port->item);
        json_end_object(j);
    }
    if (port->rank == NT_UNKNOWN) {
        json_text(j, "shape", NULL);
        return;
    }

    json_begin_array(j, "shape");
    for (int axis = 0; axis < port->rank; axis++) {
        if (port->dims[axis] == NT_UNKNOWN)
            json_text(j, NULL, port_symbol(port, axis));
        else
            json_int(j, NULL, port->dims[axis]);
    }
    json_end_array(j);
}

void json_view_members(json *j, const char *name, const nt_view *view)
{
    nt_port port = port_of_view(name, view);
    json_port_members(j, &port);
}
