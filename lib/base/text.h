/* Writing text into a fixed buffer, and reading comma-separated lists. None of it depends on the locale. */
#ifndef NT_BASE_TEXT_H
#define NT_BASE_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#include <nettransform/status.h>

/* vsnprintf, in the C locale. */
int nt_format_list(char *text, size_t capacity, const char *format, va_list arguments) NT_PRINTF(3, 0);

/* Text that doesn't fit is cut at a whole UTF-8 character, and nothing is added after that. */
typedef struct nt_text_buffer {
    char *text;
    size_t capacity;
    size_t size;
    bool is_cut;
} nt_text_buffer;

/* `capacity` counts the NUL, and is at least 1. */
nt_text_buffer nt_text_begin(char *text, size_t capacity);
void nt_text_append(nt_text_buffer *buffer, const char *format, ...) NT_PRINTF(2, 3);
void nt_text_append_list(nt_text_buffer *buffer, const char *format, va_list arguments) NT_PRINTF(2, 0);

/* Part of a string; no NUL need follow it. */
typedef struct nt_span {
    const char *start;
    size_t size;
} nt_span;

/* The text from `start` up to `end`, without the blanks around it. */
nt_span nt_span_trimmed(const char *start, const char *end);

/* The precision for "%.*s" that quotes a span in a message, and leaves room for the rest. */
int nt_span_width(nt_span span);

/* Whether it is decimal digits alone, and fits. */
bool nt_span_to_count(nt_span span, int64_t *count);

/* A cursor for nt_next_item. Blank text has no items; "a," has two, the second empty. */
const char *nt_first_item(const char *text);

/* Takes the text up to the next comma, trimmed. Returns false past the last item. */
bool nt_next_item(const char **cursor, nt_span *item);

#endif
