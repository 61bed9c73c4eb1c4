/* Writes one JSON object to standard output or a file. Each `key` is NULL inside an array. */
#ifndef NT_TOOLS_JSON_H
#define NT_TOOLS_JSON_H

#include <stdio.h>

#include <nettransform/types.h>

typedef struct json {
    FILE *stream;
    bool needs_comma;
} json;

json json_start(void);
json json_start_on(FILE *stream);
void json_finish(json *j);

/* Starts with the members of `object`, which has some. */
json json_start_from(const char *object);

void json_begin_object(json *j, const char *key);
void json_end_object(json *j);
void json_begin_array(json *j, const char *key);
void json_end_array(json *j);

/* NULL becomes null, and each byte that is not valid UTF-8 becomes U+FFFD. */
void json_text(json *j, const char *key, const char *value);
void json_bytes(json *j, const char *key, nt_string value);
void json_texts(json *j, const char *key, const char *const *values, size_t count);

void json_bool(json *j, const char *key, bool value);
void json_int(json *j, const char *key, int64_t value);
void json_ints(json *j, const char *key, const int64_t *values, size_t count);
void json_count(json *j, const char *key, uint64_t value);

/* JSON has no numbers that aren't finite, so those are the strings "NaN", "Infinity" and "-Infinity". */
void json_float(json *j, const char *key, double value, int digits);
void json_milliseconds(json *j, const char *key, double value);

/* The members "name", "type", "shape" and any "quantization" or "item", in the object that is open. */
void json_port_members(json *j, const nt_port *port);
void json_view_members(json *j, const char *name, const nt_view *view);

#endif
