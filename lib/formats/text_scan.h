/* The tokens of protobuf's text format. */
#ifndef NT_FORMATS_TEXT_SCAN_H
#define NT_FORMATS_TEXT_SCAN_H

#include "base/text.h"
#include "formats/input.h"

typedef enum nt_token_kind {
    NT_TOKEN_END,
    NT_TOKEN_WORD,   /* a name or a number, without its sign */
    NT_TOKEN_STRING, /* from its opening quote up to its closing one, or to the end of the line */
    NT_TOKEN_SYMBOL  /* any other character */
} nt_token_kind;

typedef struct nt_scanner {
    const char *begin; /* after any byte order mark */
    const char *end;
    nt_token_kind kind;
    nt_span token;
} nt_scanner;

/* Stands at the first token. */
nt_scanner nt_scanner_begin(nt_bytes text);
void nt_scanner_advance(nt_scanner *s);

bool nt_scanner_is_at(const nt_scanner *s, char symbol);

/* Advances if the token is that symbol. */
bool nt_scanner_accept(nt_scanner *s, char symbol);

/* Both count from 1, and a column counts characters. */
typedef struct nt_text_position {
    size_t line;
    size_t column;
} nt_text_position;

nt_text_position nt_scanner_position(const nt_scanner *s, const char *at);

/* Sets the message to "line L, column C: " and the rest. */
void nt_scanner_set_error(const nt_scanner *s, const char *at, const char *format, ...) NT_PRINTF(3, 4);
#define nt_fail_at(s, at, ...) (nt_scanner_set_error((s), (at), __VA_ARGS__), NT_ERR_FORMAT)

/* Fails with "expected WHAT, but found TOKEN". */
nt_status nt_scanner_fail_expecting(const nt_scanner *s, const char *what);

/* Decodes the token, a string, into `bytes`, which has room for as many as the token has. */
nt_status nt_scanner_decode_string(const nt_scanner *s, uint8_t *bytes, size_t *size);

/* Whether it is a decimal, octal or hexadecimal number that fits. */
bool nt_span_to_unsigned(nt_span word, uint64_t *value);

#endif
