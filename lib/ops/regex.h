/* Regular expressions in RE2's syntax, on UTF-8. A match takes time linear in the text. */
#ifndef NT_OPS_REGEX_H
#define NT_OPS_REGEX_H

#include <nettransform/types.h>

#include "base/arena.h"

typedef struct nt_regex nt_regex;

/* It lives in the arena. NT_ERR_UNSUPPORTED names syntax that we lack, and NT_ERR_GRAPH what is wrong. */
nt_status nt_regex_compile(nt_arena *arena, nt_string pattern, nt_regex **regex);

/* Whether it matches the whole text. One thread at a time. */
bool nt_regex_matches(nt_regex *regex, nt_string text);

/* The rest is between the parser and the matcher. */

typedef enum nt_term_kind {
    NT_TERM_SET,    /* one character */
    NT_TERM_ALL,    /* each part in turn */
    NT_TERM_ANY,    /* one of the parts */
    NT_TERM_REPEAT, /* of its one part */
    NT_TERM_TEXT_START,
    NT_TERM_TEXT_END,
    NT_TERM_LINE_START,
    NT_TERM_LINE_END,
    NT_TERM_WORD_EDGE,
    NT_TERM_NO_WORD_EDGE
} nt_term_kind;

typedef struct nt_code_range {
    uint32_t first;
    uint32_t last;
} nt_code_range;

typedef struct nt_term {
    nt_term_kind kind;
    nt_list parts; /* of nt_term; for a set, of nt_code_range */
    bool is_negated;
    bool ignores_case;
    int least;
    int most; /* or NT_UNKNOWN */
} nt_term;

nt_status nt_regex_parse(nt_arena *arena, nt_string pattern, nt_term **term);

#endif
