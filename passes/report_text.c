#include "passes/report_text.h"

#include "base/error.h"
#include "base/text.h"
#include "base/utf8.h"

enum {
    FIRST_CAPACITY = 4096,
    PHRASE_SIZE = 512,
    REPLACEMENT_CHARACTER = 0xFFFD
};

static nt_status make_room(nt_writing *w, size_t size)
{
    if (size < w->capacity - w->size)
        return NT_OK;
    size_t half = w->size + size + FIRST_CAPACITY;
    char *larger = nt_alloc(w->allocator, 2, half);
    if (!larger)
        return NT_ERR_MEMORY;
    if (w->text)
        memcpy(larger, w->text, w->size);
    nt_free(w->allocator, w->text);
    w->text = larger;
    w->capacity = 2 * half;
    return NT_OK;
}

void nt_write_bytes(nt_writing *w, const char *bytes, size_t size)
{
    if (w->status == NT_OK)
        w->status = make_room(w, size);
    if (w->status != NT_OK)
        return;
    memcpy(w->text + w->size, bytes, size);
    w->size += size;
}

void nt_write_format(nt_writing *w, const char *format, ...)
{
    char phrase[PHRASE_SIZE];
    nt_text_buffer buffer = nt_text_begin(phrase, sizeof phrase);
    va_list arguments;
    va_start(arguments, format);
    nt_text_append_list(&buffer, format, arguments);
    va_end(arguments);
    nt_write_bytes(w, phrase, buffer.size);
}

nt_status nt_writing_finish(nt_writing *w, char **text)
{
    *text = w->status == NT_OK ? w->text : NULL;
    if (w->status != NT_OK)
        nt_free(w->allocator, w->text);
    return w->status;
}

uint32_t nt_take_character(const char **text)
{
    size_t available = 1;
    while (available < NT_UTF8_MAX_BYTES && (*text)[available])
        available++;
    uint32_t code = 0;
    size_t length = nt_utf8_decode(*text, available, &code);
    *text += length > 0 ? length : 1;
    return length > 0 ? code : REPLACEMENT_CHARACTER;
}

void nt_write_character(nt_writing *w, uint32_t code)
{
    char bytes[NT_UTF8_MAX_BYTES];
    nt_write_bytes(w, bytes, nt_utf8_encode(code, bytes));
}
