#include "formats/text_scan.h"

#include "base/error.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    NOT_A_DIGIT = 16,
    MAX_CODE_POINT = 0x10FFFF,
    HIGH_SURROGATES = 0xD800,
    LOW_SURROGATES = 0xDC00,
    SURROGATES_END = 0xE000
};

static unsigned digit_value(char c)
{
    if (c >= '0' && c <= '9')
        return (unsigned)(c - '0');
    char lower = (char)(c | 0x20);
    return lower >= 'a' && lower <= 'f' ? (unsigned)(lower - 'a' + 10) : NOT_A_DIGIT;
}

static bool is_word_character(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '.';
}

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

static const char *skip_blanks_and_comments(const char *at, const char *end)
{
    for (bool in_comment = false; at < end; at++) {
        in_comment = *at == '#' || (in_comment && *at != '\n' && *at != '\r');
        if (!in_comment && *at != ' ' && (*at < '\t' || *at > '\r'))
            break;
    }
    return at;
}

static const char *end_of_word(const char *at, const char *end)
{
    bool is_number = *at == '.' || digit_value(*at) < 10;
    for (at++; at < end; at++) {
        bool is_exponent_sign = is_number && (*at == '-' || *at == '+') && (at[-1] == 'e' || at[-1] == 'E');
        if (!is_word_character(*at) && !is_exponent_sign)
            break;
    }
    return at;
}

static const char *end_of_string(const char *at, const char *end)
{
    char quote = *at++;
    for (; at < end && *at != '\n'; at++) {
        if (*at == quote)
            return at + 1;
        if (*at == '\\' && at + 1 < end && at[1] != '\n')
            at++;
    }
    return at;
}

void nt_scanner_advance(nt_scanner *s)
{
    const char *start = skip_blanks_and_comments(s->token.start + s->token.size, s->end);
    const char *end = start;
    if (start == s->end) {
        s->kind = NT_TOKEN_END;
    } else if (is_word_character(*start)) {
        s->kind = NT_TOKEN_WORD;
        end = end_of_word(start, s->end);
    } else if (*start == '"' || *start == '\'') {
        s->kind = NT_TOKEN_STRING;
        end = end_of_string(start, s->end);
    } else {
        s->kind = NT_TOKEN_SYMBOL;
        for (end++; end < s->end && continues_character(*end);)
            end++;
    }
    s->token = (nt_span){ start, (size_t)(end - start) };
}

nt_scanner nt_scanner_begin(nt_bytes text)
{
    if (nt_bytes_start_with(text, BYTE_ORDER_MARK))
        text = nt_bytes_after(text, strlen(BYTE_ORDER_MARK));
    const char *begin = (const char *)text.data;
    nt_scanner s = { .begin = begin, .end = begin + text.size, .token = { begin, 0 } };
    nt_scanner_advance(&s);
    return s;
}

bool nt_scanner_is_at(const nt_scanner *s, char symbol)
{
    return s->kind == NT_TOKEN_SYMBOL && s->token.size == 1 && *s->token.start == symbol;
}

bool nt_scanner_accept(nt_scanner *s, char symbol)
{
    bool is_there = nt_scanner_is_at(s, symbol);
    if (is_there)
        nt_scanner_advance(s);
    return is_there;
}

nt_text_position nt_scanner_position(const nt_scanner *s, const char *at)
{
    nt_text_position position = { 1, 1 };
    for (const char *c = s->begin; c < at; c++) {
        if (*c == '\n')
            position = (nt_text_position){ position.line + 1, 1 };
        else if (!continues_character(*c))
            position.column++;
    }
    return position;
}

void nt_scanner_set_error(const nt_scanner *s, const char *at, const char *format, ...)
{
    char message[NT_MESSAGE_SIZE];
    nt_text_buffer buffer = nt_text_begin(message, sizeof message);
    va_list arguments;
    va_start(arguments, format);
    nt_text_append_list(&buffer, format, arguments);
    va_end(arguments);
    nt_text_position position = nt_scanner_position(s, at);
    nt_error_set("line %zu, column %zu: %s", position.line, position.column, message);
}

nt_status nt_scanner_fail_expecting(const nt_scanner *s, const char *what)
{
    const char *at = s->token.start;
    if (s->kind == NT_TOKEN_END)
        return nt_fail_at(s, at, "expected %s, but the text ends", what);
    if ((unsigned char)*at < ' ')
        return nt_fail_at(s, at, "expected %s, but found the byte 0x%02x", what, (unsigned)*at);
    const char *quote = s->kind == NT_TOKEN_STRING ? "" : "'";
    return nt_fail_at(s, at, "expected %s, but found %s%.*s%s", what, quote, nt_span_width(s->token), at,
                      quote);
}

/* Takes from `least` to `most` digits. */
static bool take_digits(const char **at, const char *end, unsigned base, int least, int most, uint32_t *value)
{
    int count = 0;
    for (*value = 0; count < most && *at < end && digit_value(**at) < base; count++)
        *value = *value * base + digit_value(*(*at)++);
    return count >= least;
}

/* `at` stands at the 'u' or 'U'. Two \u escapes may be the halves of one character. */
static bool take_code_point(const char **at, const char *end, uint32_t *point)
{
    int digits = *(*at)++ == 'u' ? 4 : 8;
    if (!take_digits(at, end, 16, digits, digits, point))
        return false;
    if (*point < HIGH_SURROGATES || *point >= SURROGATES_END)
        return *point <= MAX_CODE_POINT;
    if (*point >= LOW_SURROGATES || end - *at < 2 || memcmp(*at, "\\u", 2) != 0)
        return false;
    *at += 2;
    uint32_t low;
    if (!take_digits(at, end, 16, 4, 4, &low) || low < LOW_SURROGATES || low >= SURROGATES_END)
        return false;
    *point = 0x10000 + ((*point - HIGH_SURROGATES) << 10) + (low - LOW_SURROGATES);
    return true;
}

static uint8_t *put_utf8(uint8_t *out, uint32_t point)
{
    static const uint8_t first_bits[] = { 0x00, 0xC0, 0xE0, 0xF0 };
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *out++ = (uint8_t)(first_bits[more] | point >> (6 * more));
    while (more-- > 0)
        *out++ = (uint8_t)(0x80 | ((point >> (6 * more)) & 0x3F));
    return out;
}

/* `at` stands after the backslash, and before `end`. */
static bool take_escape(const char **at, const char *end, uint8_t **out)
{
    static const char letters[] = "abfnrtv?\\'\"";
    static const char meanings[] = "\a\b\f\n\r\t\v?\\'\"";
    char first = **at;
    const char *letter = first ? strchr(letters, first) : NULL;
    uint32_t value = 0;
    bool is_valid = true;
    if (first == 'u' || first == 'U') {
        is_valid = take_code_point(at, end, &value);
        *out = is_valid ? put_utf8(*out, value) : *out;
        return is_valid;
    }
    if (letter) {
        (*at)++;
        value = (uint8_t)meanings[letter - letters];
    } else if (first == 'x' || first == 'X') {
        (*at)++;
        is_valid = take_digits(at, end, 16, 1, 2, &value);
    } else {
        is_valid = take_digits(at, end, 8, 1, 3, &value) && value <= UINT8_MAX;
    }
    *(*out)++ = (uint8_t)value;
    return is_valid;
}

nt_status nt_scanner_decode_string(const nt_scanner *s, uint8_t *bytes, size_t *size)
{
    const char *end = s->token.start + s->token.size;
    uint8_t *out = bytes;
    for (const char *at = s->token.start + 1; at < end;) {
        const char *start = at++;
        if (*start == *s->token.start) {
            *size = (size_t)(out - bytes);
            return NT_OK;
        }
        if (*start != '\\' || at == end)
            *out++ = (uint8_t)*start;
        else if (!take_escape(&at, end, &out))
            return nt_fail_at(s, start, "this escape is not valid (a backslash itself is written \\\\)");
    }
    return nt_fail_at(s, s->token.start, "this string is not closed on its line");
}

bool nt_span_to_unsigned(nt_span word, uint64_t *value)
{
    bool has_prefix = word.size > 1 && word.start[0] == '0';
    bool is_hex = has_prefix && (word.start[1] == 'x' || word.start[1] == 'X');
    unsigned base = has_prefix ? 8 : 10;
    base = is_hex ? 16 : base;
    size_t first = is_hex ? 2 : 0;
    *value = 0;
    for (size_t i = first; i < word.size; i++) {
        unsigned digit = digit_value(word.start[i]);
        if (digit >= base || *value > (UINT64_MAX - digit) / base)
            return false;
        *value = *value * base + digit;
    }
    return word.size > first;
}
