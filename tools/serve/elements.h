/* The elements of tensors, as the protocol writes them in JSON and in binary. */
#ifndef NT_SERVE_ELEMENTS_H
#define NT_SERVE_ELEMENTS_H

#include <jansson.h>

#include <nettransform/tensor.h>

#include "serve/reply.h"

/* "FP32"; NULL if the protocol has no such type. */
const char *protocol_type_name(nt_dtype dtype);
nt_dtype protocol_type_named(const char *name);

/* These give what is wrong, or NULL. */
const char *element_read(nt_tensor *tensor, size_t index, const json_t *value);
const char *elements_read_strings(nt_tensor *tensor, nt_string bytes);
const char *elements_check(const nt_view *view);

void elements_write(json *out, const nt_view *view);
size_t elements_binary_size(const nt_view *view);
void elements_write_binary(FILE *stream, const nt_view *view);

#endif
