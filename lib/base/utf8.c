#include "base/utf8.h"

#include <stdbool.h>

static const uint32_t least_by_length[] = { 0, 0, 0x80, 0x800, 0x10000 };

size_t nt_utf8_decode(const char *text, size_t size, uint32_t *code)
{
    const unsigned char *bytes = (const unsigned char *)text;
    if (size == 0)
        return 0;
    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t length = 2 + (size_t)(bytes[0] >= 0xE0) + (size_t)(bytes[0] >= 0xF0);
    if (bytes[0] < 0xC0 || bytes[0] >= 0xF8 || length > size)
        return 0;
    *code &= 0x7FU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3F);
    }
    bool is_surrogate = *code >= 0xD800 && *code <= 0xDFFF;
    return *code < least_by_length[length] || *code > NT_LAST_CODE_POINT || is_surrogate ? 0 : length;
}

size_t nt_utf8_encode(uint32_t code, char *text)
{
    static const unsigned char first_by_length[] = { 0, 0, 0xC0, 0xE0, 0xF0 };
    size_t length = NT_UTF8_MAX_BYTES;
    while (length > 1 && code < least_by_length[length])
        length--;
    for (size_t i = length - 1; i > 0; i--, code >>= 6)
        text[i] = (char)(0x80 | (code & 0x3F));
    text[0] = (char)(first_by_length[length] | code);
    return length;
}
