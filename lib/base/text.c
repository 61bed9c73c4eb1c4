#include "base/text.h"

#include <stdio.h>
#include <string.h>

#include "base/checked.h"
#include "base/plain_locale.h"

enum {
    MAX_QUOTED = 100
};

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

static size_t character_size(char first_byte)
{
    unsigned char byte = (unsigned char)first_byte;
    if (byte >= 0xF0)
        return 4;
    if (byte >= 0xE0)
        return 3;
    return byte >= 0xC0 ? 2 : 1;
}

/* `size`, less the bytes of a last character that is incomplete. */
static size_t whole_characters(const char *text, size_t size)
{
    for (size_t back = 1; back <= 3 && back <= size; back++) {
        if (!continues_character(text[size - back]))
            return character_size(text[size - back]) > back ? size - back : size;
    }
    return size;
}

int nt_format_list(char *text, size_t capacity, const char *format, va_list arguments)
{
    locale_t before = nt_locale_enter();
    int size = vsnprintf(text, capacity, format, arguments);
    nt_locale_leave(before);
    return size;
}

nt_text_buffer nt_text_begin(char *text, size_t capacity)
{
    text[0] = '\0';
    return (nt_text_buffer){ .text = text, .capacity = capacity };
}

void nt_text_append_list(nt_text_buffer *buffer, const char *format, va_list arguments)
{
    if (buffer->is_cut)
        return;
    size_t room = buffer->capacity - buffer->size;
    int wanted = nt_format_list(buffer->text + buffer->size, room, format, arguments);
    if (wanted >= 0 && (size_t)wanted < room) {
        buffer->size += (size_t)wanted;
        return;
    }
    if (wanted >= 0)
        buffer->size = whole_characters(buffer->text, buffer->capacity - 1);
    buffer->text[buffer->size] = '\0';
    buffer->is_cut = true;
}

void nt_text_append(nt_text_buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    nt_text_append_list(buffer, format, arguments);
    va_end(arguments);
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

nt_span nt_span_trimmed(const char *start, const char *end)
{
    while (start < end && is_blank(*start))
        start++;
    while (start < end && is_blank(end[-1]))
        end--;
    return (nt_span){ .start = start, .size = (size_t)(end - start) };
}

int nt_span_width(nt_span span)
{
    return (int)(span.size <= MAX_QUOTED ? span.size : whole_characters(span.start, MAX_QUOTED));
}

bool nt_span_to_count(nt_span span, int64_t *count)
{
    *count = 0;
    for (size_t i = 0; i < span.size; i++) {
        char digit = span.start[i];
        if (digit < '0' || digit > '9')
            return false;
        if (!nt_mul_i64(*count, 10, count) || !nt_add_i64(*count, digit - '0', count))
            return false;
    }
    return span.size > 0;
}

const char *nt_first_item(const char *text)
{
    while (is_blank(*text))
        text++;
    return *text ? text : NULL;
}

bool nt_next_item(const char **cursor, nt_span *item)
{
    if (!*cursor)
        return false;
    const char *end = *cursor + strcspn(*cursor, ",");
    *item = nt_span_trimmed(*cursor, end);
    *cursor = *end ? end + 1 : NULL;
    return true;
}
