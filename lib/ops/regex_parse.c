/* From a pattern to its terms. */
#include "base/checked.h"
#include "base/error.h"
#include "base/utf8.h"
#include "ops/regex.h"

enum {
    MAX_DEPTH = 100,
    MAX_REPEATS = 1000 /* as in RE2 */
};

enum {
    IGNORES_CASE = 1 << 0,
    MULTI_LINE = 1 << 1,
    DOT_TAKES_NEWLINE = 1 << 2
};

static const char flag_letters[] = "imsU"; /* the last swaps greed, which a full match can't see */

/* Each lists pairs of a first and a last character, in order. */
static const struct {
    const char *name;
    const char *pairs;
} classes[] = {
    { "\\d", "09" },           { "\\s", "\t\n\f\r  " },     { "\\w", "09AZ__az" },
    { "[:alnum:]", "09AZaz" }, { "[:alpha:]", "AZaz" },     { "[:blank:]", "\t\t  " },
    { "[:digit:]", "09" },     { "[:graph:]", "!~" },       { "[:lower:]", "az" },
    { "[:print:]", " ~" },     { "[:punct:]", "!/:@[`{~" }, { "[:space:]", "\t\r  " },
    { "[:upper:]", "AZ" },     { "[:word:]", "09AZ__az" },  { "[:xdigit:]", "09AFaf" },
};

static const struct {
    const char *text;
    nt_term_kind kind;
    nt_term_kind multi_line_kind;
} anchors[] = {
    { "^", NT_TERM_TEXT_START, NT_TERM_LINE_START },   { "$", NT_TERM_TEXT_END, NT_TERM_LINE_END },
    { "\\A", NT_TERM_TEXT_START, NT_TERM_TEXT_START }, { "\\z", NT_TERM_TEXT_END, NT_TERM_TEXT_END },
    { "\\b", NT_TERM_WORD_EDGE, NT_TERM_WORD_EDGE },   { "\\B", NT_TERM_NO_WORD_EDGE, NT_TERM_NO_WORD_EDGE },
};

typedef struct parser {
    nt_arena *arena;
    const char *start; /* a NUL follows the pattern */
    const char *at;
    const char *end;
    unsigned flags;
    int depth;
} parser;

static nt_status fail(const parser *p, nt_status status, const char *problem)
{
    return nt_fail(status, "at byte %td of the pattern, '%.8s': %s", p->at - p->start, p->at, problem);
}

static bool is_at(const parser *p, const char *text)
{
    return strncmp(p->at, text, strlen(text)) == 0;
}

static bool take(parser *p, const char *text)
{
    bool is_there = is_at(p, text);
    p->at += is_there ? strlen(text) : 0;
    return is_there;
}

static nt_status new_term(const parser *p, nt_term_kind kind, nt_term **term)
{
    nt_term made = { .kind = kind, .ignores_case = p->flags & IGNORES_CASE };
    *term = nt_arena_copy(p->arena, &made, 1, sizeof made);
    return *term ? NT_OK : NT_ERR_MEMORY;
}

/* Sets */

static nt_status add_range(const parser *p, nt_term *set, uint32_t first, uint32_t last)
{
    const nt_code_range *range = nt_arena_copy(p->arena, &(nt_code_range){ first, last }, 1, sizeof *range);
    return range ? nt_list_push(p->arena, &set->parts, range) : NT_ERR_MEMORY;
}

static nt_status add_pairs(const parser *p, nt_term *set, const char *pairs, bool is_negated)
{
    uint32_t next = 0;
    for (const unsigned char *pair = (const unsigned char *)pairs; *pair; pair += 2) {
        NT_TRY(is_negated ? add_range(p, set, next, pair[0] - 1U) : add_range(p, set, pair[0], pair[1]));
        next = pair[1] + 1U;
    }
    return is_negated ? add_range(p, set, next, NT_LAST_CODE_POINT) : NT_OK;
}

/* NULL if no class is next. Those with names are only classes between brackets. */
static const char *take_class(parser *p, bool is_in_brackets, bool *is_negated)
{
    for (size_t i = 0; i < NT_COUNT_OF(classes); i++) {
        const char *name = classes[i].name;
        const char capital[] = { '\\', (char)(name[1] - 'a' + 'A'), 0 };
        *is_negated = *name == '\\' && take(p, capital);
        if (*is_negated || ((*name == '\\' || is_in_brackets) && take(p, name)))
            return classes[i].pairs;
    }
    return NULL;
}

/* NT_UNKNOWN if no digit is next. It stops once the number is beyond any use. */
static int take_number(parser *p, int base, size_t most_digits)
{
    static const char digits[] = "0123456789abcdef";
    int number = NT_UNKNOWN;
    for (; most_digits > 0 && number <= NT_LAST_CODE_POINT; most_digits--, p->at++) {
        const char *digit =
            memchr(digits, *p->at >= 'A' && *p->at <= 'F' ? *p->at - 'A' + 'a' : *p->at, (size_t)base);
        if (!digit)
            break;
        number = (number == NT_UNKNOWN ? 0 : number * base) + (int)(digit - digits);
    }
    return number;
}

static nt_status take_hexadecimal(parser *p, uint32_t *code)
{
    bool has_braces = take(p, "{");
    const char *first = p->at;
    int number = take_number(p, 16, has_braces ? SIZE_MAX : 2);
    if (number < 0 || number > NT_LAST_CODE_POINT || (has_braces ? !take(p, "}") : p->at != first + 2))
        return fail(p, NT_ERR_GRAPH, "\\x needs two hexadecimal digits, or a code point in braces");
    *code = (uint32_t)number;
    return NT_OK;
}

static nt_status take_character(parser *p, uint32_t *code)
{
    static const char letters[] = "afnrtv";
    static const char controls[] = "\a\f\n\r\t\v";
    if (take(p, "\\x"))
        return take_hexadecimal(p, code);
    if (*p->at == '\\') {
        char escaped = p->at[1];
        const char *letter = memchr(letters, escaped, sizeof letters - 1);
        if (!letter && (!escaped || !strchr(" !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~", escaped)))
            return fail(p, NT_ERR_UNSUPPORTED, "this escape is not supported");
        *code = (unsigned char)(letter ? controls[letter - letters] : escaped);
        p->at += 2;
        return NT_OK;
    }
    size_t length = nt_utf8_decode(p->at, (size_t)(p->end - p->at), code);
    p->at += length;
    return length > 0 ? NT_OK : fail(p, NT_ERR_GRAPH, "a character of UTF-8 is missing");
}

static nt_status parse_member(parser *p, nt_term *set, bool is_in_brackets)
{
    bool is_negated = false;
    const char *pairs = take_class(p, is_in_brackets, &is_negated);
    if (pairs)
        return add_pairs(p, set, pairs, is_negated);
    if (is_in_brackets && is_at(p, "[:") && strstr(p->at, ":]"))
        return fail(p, NT_ERR_UNSUPPORTED, "this class is not supported");
    uint32_t first = 0;
    NT_TRY(take_character(p, &first));
    uint32_t last = first;
    if (is_in_brackets && !is_at(p, "-]") && take(p, "-"))
        NT_TRY(take_character(p, &last));
    if (last < first)
        return fail(p, NT_ERR_GRAPH, "the range before this runs backwards");
    if (set->ignores_case && last >= 0x80)
        return fail(p, NT_ERR_UNSUPPORTED, "ignoring case is not supported for characters beyond ASCII");
    return add_range(p, set, first, last);
}

static nt_status parse_set(parser *p, nt_term **set)
{
    NT_TRY(new_term(p, NT_TERM_SET, set));
    if (take(p, ".")) {
        (*set)->is_negated = true;
        return p->flags & DOT_TAKES_NEWLINE ? NT_OK : add_range(p, *set, '\n', '\n');
    }
    if (!take(p, "["))
        return parse_member(p, *set, false);
    (*set)->is_negated = take(p, "^");
    do {
        if (p->at == p->end)
            return fail(p, NT_ERR_GRAPH, "a ] is missing");
        NT_TRY(parse_member(p, *set, true));
    } while (!take(p, "]"));
    return NT_OK;
}

/* Groups */

static nt_status parse_choices(parser *p, nt_term **choices);

static void take_flags(parser *p)
{
    for (bool is_cleared = false;; p->at++) {
        const char *letter = memchr(flag_letters, *p->at, sizeof flag_letters - 1);
        if (!letter && (is_cleared || *p->at != '-'))
            return;
        unsigned flag = letter ? 1U << (letter - flag_letters) : 0;
        is_cleared = is_cleared || !letter;
        p->flags = is_cleared ? p->flags & ~flag : p->flags | flag;
    }
}

/* After its parenthesis. One that only sets flags, for the rest of the group around it, gives no term. */
static nt_status parse_group(parser *p, nt_term **group)
{
    unsigned outer_flags = p->flags;
    if (take(p, "?P<") || take(p, "?<")) {
        p->at += strspn(p->at, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
        if (!take(p, ">"))
            return fail(p, NT_ERR_UNSUPPORTED, "this kind of group is not supported");
    } else if (take(p, "?")) {
        take_flags(p);
        if (take(p, ")"))
            return NT_OK;
        if (!take(p, ":"))
            return fail(p, NT_ERR_UNSUPPORTED, "this kind of group is not supported");
    }
    if (++p->depth > MAX_DEPTH)
        return fail(p, NT_ERR_UNSUPPORTED, "groups are nested too deeply");
    NT_TRY(parse_choices(p, group));
    p->depth--;
    p->flags = outer_flags;
    return take(p, ")") ? NT_OK : fail(p, NT_ERR_GRAPH, "a ) is missing");
}

static nt_status parse_atom(parser *p, nt_term **atom)
{
    for (size_t i = 0; i < NT_COUNT_OF(anchors); i++) {
        if (take(p, anchors[i].text))
            return new_term(p, p->flags & MULTI_LINE ? anchors[i].multi_line_kind : anchors[i].kind, atom);
    }
    return take(p, "(") ? parse_group(p, atom) : parse_set(p, atom);
}

/* A brace that starts no count is a plain character. */
static bool take_repeat(parser *p, int *least, int *most)
{
    *least = *p->at == '+';
    *most = *p->at == '?' ? 1 : NT_UNKNOWN;
    if (take(p, "*") || take(p, "+") || take(p, "?"))
        return true;
    const char *before = p->at;
    if (take(p, "{")) {
        *least = take_number(p, 10, SIZE_MAX);
        *most = take(p, ",") ? take_number(p, 10, SIZE_MAX) : *least;
        if (*least != NT_UNKNOWN && take(p, "}"))
            return true;
    }
    p->at = before;
    return false;
}

static nt_status parse_repeated(parser *p, nt_term **term)
{
    int least = 0;
    int most = 0;
    if (take_repeat(p, &least, &most))
        return fail(p, NT_ERR_GRAPH, "the repeat before this has nothing to repeat");
    NT_TRY(parse_atom(p, term));
    if (!*term || !take_repeat(p, &least, &most))
        return NT_OK;
    if (least > MAX_REPEATS || most > MAX_REPEATS || (most != NT_UNKNOWN && most < least))
        return fail(p, NT_ERR_GRAPH, "the counts before this must rise, and be at most 1000");
    take(p, "?"); /* greed makes no difference to a full match */
    const nt_term *atom = *term;
    NT_TRY(new_term(p, NT_TERM_REPEAT, term));
    (*term)->least = least;
    (*term)->most = most;
    return nt_list_push(p->arena, &(*term)->parts, atom);
}

static nt_status parse_choices(parser *p, nt_term **choices)
{
    NT_TRY(new_term(p, NT_TERM_ANY, choices));
    do {
        nt_term *choice = NULL;
        NT_TRY(new_term(p, NT_TERM_ALL, &choice));
        NT_TRY(nt_list_push(p->arena, &(*choices)->parts, choice));
        while (p->at < p->end && *p->at != '|' && *p->at != ')') {
            nt_term *part = NULL;
            NT_TRY(parse_repeated(p, &part));
            if (part)
                NT_TRY(nt_list_push(p->arena, &choice->parts, part));
        }
    } while (take(p, "|"));
    return NT_OK;
}

nt_status nt_regex_parse(nt_arena *arena, nt_string pattern, nt_term **term)
{
    const char *text = nt_arena_strndup(arena, pattern.data, pattern.size);
    if (!text)
        return NT_ERR_MEMORY;
    parser p = { .arena = arena, .start = text, .at = text, .end = text + pattern.size };
    NT_TRY(parse_choices(&p, term));
    return p.at == p.end ? NT_OK : fail(&p, NT_ERR_GRAPH, "this ) closes nothing");
}
