/* Growing strings, and the phrases that several commands share. */
#ifndef NT_TOOLS_TEXT_H
#define NT_TOOLS_TEXT_H

#include <stdarg.h>

#include <nettransform/status.h>
#include <nettransform/types.h>

/* Starts zeroed. */
typedef struct text {
    char *data;
    size_t size;
    size_t capacity;
} text;

void text_add(text *t, const char *format, ...) NT_PRINTF(2, 3);
void text_add_v(text *t, const char *format, va_list arguments) NT_PRINTF(2, 0);

/* Never NULL; valid until the text changes. */
const char *text_get(const text *t);

/* Leaves it empty, and ready for use. */
void text_free(text *t);

/* "a, b, c and 12 more", or "none". */
void text_add_names(text *t, const char *const *names, size_t count);

/* "float32 [batch,3]", leaving out what is not known. */
void text_add_port(text *t, const nt_port *port);
void text_add_view(text *t, const nt_view *view);

nt_port port_of_view(const char *name, const nt_view *view);

/* "s" unless `count` is 1. */
const char *plural(size_t count);

/* The symbol or expression of an axis whose size varies, or NULL. */
const char *port_symbol(const nt_port *port, int axis);

/* The bytes in the UTF-8 character that `s` starts with, or 0 if it is not valid. */
size_t utf8_length(const char *s);

#endif
