/* Reading and writing UTF-8. */
#ifndef NT_BASE_UTF8_H
#define NT_BASE_UTF8_H

#include <stddef.h>
#include <stdint.h>

enum {
    NT_UTF8_MAX_BYTES = 4,
    NT_LAST_CODE_POINT = 0x10FFFF
};

/* The length of the character that starts `size` bytes; 0 if there is none, or it is not valid. */
size_t nt_utf8_decode(const char *text, size_t size, uint32_t *code);

/* Returns how many bytes it wrote. */
size_t nt_utf8_encode(uint32_t code, char *text);

#endif
