/* Growing text, for writing a report out. So that writers read as what they write, a failure is kept in
 * `status`, and later calls do nothing. */
#ifndef NT_PASSES_REPORT_TEXT_H
#define NT_PASSES_REPORT_TEXT_H

#include "base/memory.h"

/* Set `allocator` and zero the rest. */
typedef struct nt_writing {
    const nt_allocator *allocator;
    char *text;
    size_t size;
    size_t capacity;
    nt_status status;
} nt_writing;

void nt_write_bytes(nt_writing *w, const char *bytes, size_t size);

/* For short, fixed phrases and numbers; not for names. */
void nt_write_format(nt_writing *w, const char *format, ...) NT_PRINTF(2, 3);

static inline void nt_write(nt_writing *w, const char *text)
{
    nt_write_bytes(w, text, strlen(text));
}

/* Hands the text over, for nt_free; or frees it and fails. */
nt_status nt_writing_finish(nt_writing *w, char **text);

/* Takes one character from text that is not at its end. A byte that is not valid UTF-8 gives U+FFFD. */
uint32_t nt_take_character(const char **text);

void nt_write_character(nt_writing *w, uint32_t code);

static inline bool nt_is_control_character(uint32_t code)
{
    return code < 0x20 || (code >= 0x7F && code < 0xA0);
}

#endif
